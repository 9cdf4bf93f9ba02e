// SPDX-License-Identifier: GPL-2.0
/* Has the debug kernel fail this thread's Nth allocation or user copy from now. */
#include "fail_nth.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FAIL_NTH	"/proc/thread-self/fail-nth"

int fail_nth_open(void)
{
	int fd = open(FAIL_NTH, O_RDWR);

	if (fd < 0)
		err(EXIT_FAILURE, FAIL_NTH);
	return fd;
}

void fail_nth_arm(int fd, unsigned int n)
{
	char text[16];

	if (pwrite(fd, text, sprintf(text, "%u", n), 0) < 0)
		err(EXIT_FAILURE, FAIL_NTH);
}

/* Keeps errno, which belongs to the call that met the fault. */
int fail_nth_disarm(int fd)
{
	int error = errno;
	char left[16] = "";
	ssize_t length = pread(fd, left, sizeof(left) - 1, 0);

	/* The write copies from user memory, and so may draw the fault. */
	while (pwrite(fd, "0", 1, 0) < 0)
		;
	errno = error;
	return length > 0 ? atoi(left) : -1;
}
