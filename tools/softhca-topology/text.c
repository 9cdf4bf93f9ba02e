// SPDX-License-Identifier: GPL-2.0
/* The file's lines, and how one is refused. */
#include <err.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "fabric.h"

#define LONGEST_LINE	4096
#define BYTE_ORDER_MARK	"\xef\xbb\xbf"

const char *file_name;
unsigned long line_number;

void refuse_at(unsigned long line, const char *format, ...)
{
	va_list arguments;

	if (line)
		fprintf(stderr, "%s:%lu: ", file_name, line);
	else
		fprintf(stderr, "%s: ", file_name);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	exit(EXIT_WRONG_FILE);
}

/* Not getline(), which would take any amount of memory for a file without line ends. */
const char *read_line(FILE *file)
{
	static char line[LONGEST_LINE + 1];
	size_t length = 0;
	int c;

	line_number++;
	while (c = getc(file), c != EOF && c != '\n' && c != '\r') {
		if (!c)
			refuse("there is a NUL byte; save the file as plain text, not as UTF-16");
		if (length == LONGEST_LINE)
			refuse("the line is longer than %d bytes", LONGEST_LINE);
		line[length++] = c;
	}
	if (c == '\r') {
		int next = getc(file);

		if (next != '\n')
			ungetc(next, file);
	}
	if (ferror(file))
		err(EXIT_TROUBLE, "cannot read %s", file_name);
	if (c == EOF && !length)
		return NULL;
	line[length] = '\0';
	if (!strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		return line + strlen(BYTE_ORDER_MARK);
	return line;
}
