/* SPDX-License-Identifier: GPL-2.0 */
#ifndef FAIL_NTH_H
#define FAIL_NTH_H

int fail_nth_open(void);
void fail_nth_arm(int fd, unsigned int n);
/* Returns how far off the fault was, 0 if it had been drawn, or -1 if looking drew it. */
int fail_nth_disarm(int fd);

#endif
