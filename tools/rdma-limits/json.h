/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Writes JSON on one line. A library for it would be preloaded into programs that have
 * their own, and the common ones share symbol names. @key is NULL outside an object.
 */
#ifndef JSON_H
#define JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json {
	FILE *file;
	bool needs_comma;
};

void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);
/* An empty or absent string, and UNKNOWN, are written as null. */
void json_string(struct json *json, const char *key, const char *text);
void json_number(struct json *json, const char *key, uint64_t number);
void json_bool(struct json *json, const char *key, bool value);

#endif
