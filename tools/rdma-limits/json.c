// SPDX-License-Identifier: GPL-2.0
#include "json.h"
#include "units.h"

/* The length of the well-formed UTF-8 sequence at @text, or 0. */
static unsigned int sequence_length(const unsigned char *text)
{
	static const uint32_t least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	unsigned int length = __builtin_clz(~((uint32_t)*text << 24));
	uint32_t code;

	if (length < 2 || length > 4)
		return !length;
	code = *text & 0x7f >> length;
	for (unsigned int i = 1; i < length; i++) {
		if (text[i] >> 6 != 2)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	return code >= least[length] && code <= 0x10ffff && code >> 11 != 0x1b ? length : 0;
}

static void quote(FILE *file, const char *string)
{
	const unsigned char *text = (const unsigned char *)string;

	fputc('"', file);
	while (*text) {
		unsigned int length = sequence_length(text);

		if (!length)
			fputs("\\ufffd", file);
		else if (*text < ' ' || *text == '"' || *text == '\\')
			fprintf(file, "\\u%04x", *text);
		else
			fwrite(text, 1, length, file);
		text += length ?: 1;
	}
	fputc('"', file);
}

static void begin_value(struct json *json, const char *key)
{
	if (json->needs_comma)
		fputc(',', json->file);
	json->needs_comma = true;
	if (key) {
		quote(json->file, key);
		fputc(':', json->file);
	}
}

void json_open(struct json *json, const char *key, char bracket)
{
	begin_value(json, key);
	fputc(bracket, json->file);
	json->needs_comma = false;
}

void json_close(struct json *json, char bracket)
{
	fputc(bracket, json->file);
	json->needs_comma = true;
}

void json_string(struct json *json, const char *key, const char *text)
{
	begin_value(json, key);
	if (text && *text)
		quote(json->file, text);
	else
		fputs("null", json->file);
}

void json_number(struct json *json, const char *key, uint64_t number)
{
	begin_value(json, key);
	fputs(number == UNKNOWN ? "null" : number_text(number), json->file);
}

void json_bool(struct json *json, const char *key, bool value)
{
	begin_value(json, key);
	fputs(value ? "true" : "false", json->file);
}
