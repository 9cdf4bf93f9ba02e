// SPDX-License-Identifier: GPL-2.0
/* Turns the lines into records. Each take_*() moves its cursor past what it took, and blanks. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "fabric.h"

#define MELLANOX		0x0002c9
#define SWITCH_IB		0xcb20
/* Unless the file says otherwise, a card has the GUID that its slot gives it. */
#define CARD_GUID_STEP		0x10
#define OTHER_SWITCHES_GUID	(SOFTHCA_TOPOLOGY_FIRST_GUID + 0x10000)

struct parser {
	struct fabric *fabric;
	struct node *open;	/* the record that cables may still be added to */
	/* From the lines before a record. 0 if there was none. */
	uint64_t vendor_id, device_id, system_guid, switch_guid, card_guid;
};

static const char *skip_blanks(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

static bool at_end(const char *text)
{
	return !*text || *text == '#';
}

static _Noreturn void missing(const char *what, const char *text)
{
	char shown[24] = "";

	if (at_end(text))
		refuse("expected %s before the end of the line", what);
	for (size_t i = 0; text[i] && i < sizeof(shown) - 1; i++)
		shown[i] = isspace((unsigned char)text[i]) ? ' ' :
			   isprint((unsigned char)text[i]) ? text[i] : '?';
	refuse("expected %s at '%s'%s", what, shown,
	       isascii(*text) ? "" : ", which starts with a character that is not ASCII");
}

static bool take_sign(const char **text, char sign)
{
	if (**text != sign)
		return false;
	*text = skip_blanks(*text + 1);
	return true;
}

static void need_sign(const char **text, char sign)
{
	if (!take_sign(text, sign))
		missing((char[]){ '\'', sign, '\'', 0 }, *text);
}

static bool take_word(const char **text, const char *word)
{
	size_t length = strlen(word);

	if (strncasecmp(*text, word, length) || isalpha((unsigned char)(*text)[length]))
		return false;
	*text = skip_blanks(*text + length);
	return true;
}

/* In @base, even after a zero, or hexadecimal after 0x. */
static uint64_t take_number(const char **text, int base, const char *what, uint64_t least,
			    uint64_t most)
{
	const char *start = *text;
	uint64_t value;
	char *end;

	errno = 0;
	value = strtoull(start, &end, strncasecmp(start, "0x", 2) ? base : 16);
	if (!isxdigit((unsigned char)*start) || end == start || isalnum((unsigned char)*end))
		missing(what, start);
	if (errno || value < least || value > most)
		refuse(base == 10 ? "%s must be from %" PRIu64 " to %" PRIu64 ", and is %.*s" :
				    "%s must be from %#" PRIx64 " to %#" PRIx64 ", and is %.*s",
		       what, least, most, (int)(end - start), start);
	*text = skip_blanks(end);
	return value;
}

static void take_name(const char **text, char *name)
{
	const char *start = *text + 1;
	size_t length;

	if (**text != '"')
		missing("a name in double quotes", *text);
	length = strcspn(start, "\"");
	if (!start[length])
		refuse("the name lacks its closing quote");
	if (!length || length > SOFTHCA_TOPOLOGY_TEXT)
		refuse("a name has from 1 to %d bytes, and this has %zu", SOFTHCA_TOPOLOGY_TEXT,
		       length);
	for (size_t i = 0; i < length; i++)
		if (iscntrl((unsigned char)start[i]))
			refuse("the name holds a control character");
	memcpy(name, start, length);
	*text = skip_blanks(start + length + 1);
}

/* A GUID in brackets, or 0 if none follows. */
static uint64_t take_port_guid(const char **text)
{
	uint64_t guid;

	if (!take_sign(text, '('))
		return 0;
	guid = take_number(text, 16, "the port's GUID", 0, UINT64_MAX);
	need_sign(text, ')');
	return guid;
}

/* "[3]", and perhaps the number that the port has on its chassis, as in "[ext 7]". */
static unsigned int take_port(const char **text)
{
	unsigned int number;

	need_sign(text, '[');
	number = take_number(text, 10, "the port's number", 1, SOFTHCA_TOPOLOGY_SWITCH_PORTS);
	need_sign(text, ']');
	if (take_sign(text, '[')) {
		if (!take_word(text, "ext"))
			missing("'ext'", *text);
		take_number(text, 10, "the port's external number", 0, UINT32_MAX);
		need_sign(text, ']');
	}
	return number;
}

/* Width, speeds and virtual lanes. Every link here is as fast as its cards. */
static void skip_link_options(const char **text)
{
	while (take_word(text, "w") || take_word(text, "s") || take_word(text, "e") ||
	       take_word(text, "v")) {
		need_sign(text, '=');
		take_number(text, 10, "the link's setting", 0, UINT32_MAX);
	}
}

static void parse_cable(struct node *node, const char **text)
{
	unsigned int number = take_port(text);
	struct cable *cable;

	if (!node)
		refuse("this cable is in no record; a blank line ends one");
	if (number > node->port_count)
		refuse("\"%s\" has no port %u, as line %lu gives it %u", node->name, number,
		       node->line, node->port_count);
	cable = &node->ports[number].listed;
	if (cable->line)
		refuse("port %u of \"%s\" is already on line %lu", number, node->name, cable->line);
	cable->line = line_number;
	cable->near_guid = take_port_guid(text);
	take_name(text, cable->name);
	cable->port = **text == '[' ? take_port(text) : 1;
	cable->far_guid = take_port_guid(text);
	skip_link_options(text);
}

struct node *find_node(struct fabric *fabric, const char *name)
{
	struct node *node;

	for_each_node(node, fabric)
		if (!strcmp(node->name, name))
			return node;
	return NULL;
}

/* ibnetdiscover puts it in quotes at the start of the comment, and escapes nothing. */
static void describe(struct node *node, const char *comment)
{
	const char *last = strrchr(comment, '"');

	if (take_sign(&comment, '#') && *comment == '"' && last > comment)
		snprintf(node->description, sizeof(node->description), "%.*s",
			 (int)(last - comment - 1), comment + 1);
	else
		strcpy(node->description, node->name);
}

/* A GUID that the file gives is counted on for the records that have none. */
static void identify(struct parser *parser, struct node *node)
{
	uint64_t *given = node->is_switch ? &parser->switch_guid : &parser->card_guid;

	if (*given) {
		node->guid = *given;
		*given += node->is_switch ? 1 : 1 + node->port_count;
	} else if (!node->is_switch) {
		node->guid = SOFTHCA_TOPOLOGY_FIRST_GUID + CARD_GUID_STEP * (node->index + 1);
	} else {
		node->guid = node->index ? OTHER_SWITCHES_GUID + node->index :
					   SOFTHCA_TOPOLOGY_FIRST_GUID;
	}
	node->system_guid = parser->system_guid ? parser->system_guid : node->guid;
	node->vendor_id = parser->vendor_id ? parser->vendor_id : MELLANOX;
	node->device_id = parser->device_id ? parser->device_id : SWITCH_IB;
	parser->system_guid = 0;
}

static void parse_header(struct parser *parser, bool is_switch, const char **text)
{
	struct fabric *fabric = parser->fabric;
	struct node *node = &fabric->nodes[fabric->switches + fabric->cards], *other;
	unsigned int *count = is_switch ? &fabric->switches : &fabric->cards;

	if (*count == (is_switch ? SOFTHCA_TOPOLOGY_SWITCHES : SOFTHCA_TOPOLOGY_CARDS))
		refuse("a subnet has at most %u %s", *count, is_switch ? "switches" : "cards");
	if (is_switch)
		node->port_count = take_number(text, 10, "a switch's number of ports", 1,
					       SOFTHCA_TOPOLOGY_SWITCH_PORTS);
	else
		node->port_count = take_number(text, 10, "a card's number of ports", 1,
					       SOFTHCA_TOPOLOGY_CARD_PORTS);
	take_name(text, node->name);
	other = find_node(fabric, node->name);
	if (other)
		refuse("\"%s\" already has a record, on line %lu", node->name, other->line);

	node->line = line_number;
	node->is_switch = is_switch;
	node->index = (*count)++;
	describe(node, *text);
	identify(parser, node);
	parser->open = node;
}

static bool take_setting(const char **text, const char *name, uint64_t *value, uint64_t most)
{
	if (!take_word(text, name))
		return false;
	need_sign(text, '=');
	*value = take_number(text, 16, name, 0, most);
	take_port_guid(text);
	return true;
}

static bool parse_setting(struct parser *parser, const char **text)
{
	return take_setting(text, "vendid", &parser->vendor_id, 0xffffff) ||
	       take_setting(text, "devid", &parser->device_id, UINT16_MAX) ||
	       take_setting(text, "sysimgguid", &parser->system_guid, UINT64_MAX) ||
	       take_setting(text, "switchguid", &parser->switch_guid, UINT64_MAX) ||
	       take_setting(text, "caguid", &parser->card_guid, UINT64_MAX) ||
	       take_setting(text, "hcaguid", &parser->card_guid, UINT64_MAX);
}

static void parse_line(struct parser *parser, const char *text)
{
	if (*text == '#')
		return;
	if (*text != '[')
		parser->open = NULL;
	/* The headings of "ibnetdiscover --grouping" */
	if (!*text || take_word(&text, "Chassis") || take_word(&text, "Non-Chassis") ||
	    take_word(&text, "Hostname"))
		return;

	if (*text == '[')
		parse_cable(parser->open, &text);
	else if (take_word(&text, "Switch"))
		parse_header(parser, true, &text);
	else if (take_word(&text, "Hca") || take_word(&text, "Ca"))
		parse_header(parser, false, &text);
	else if (take_word(&text, "Rt") || take_word(&text, "rtguid"))
		refuse("routers are not modelled; remove this record and the cables to it");
	else if (take_word(&text, "include") || take_word(&text, "do"))
		refuse("ibsim's 'include' and 'do' are not taken; put all records into one file");
	else if (!parse_setting(parser, &text))
		missing("Switch, Hca, Ca, or a cable as in [1] \"name\"[1]", text);
	if (!at_end(text))
		missing("the end of the line or a '#'", text);
}

void parse(struct fabric *fabric, FILE *file)
{
	struct parser parser = { .fabric = fabric };
	const char *line;

	while ((line = read_line(file)))
		parse_line(&parser, skip_blanks(line));
	if (!fabric->cards)
		refuse_at(0, "there is no Hca or Ca record, and so no card");
}
