// SPDX-License-Identifier: GPL-2.0
/* The file "cables" in debugfs, which lists them, and pulls or plugs one. */
#include <linux/seq_file.h>

#include "subnet.h"

static const char *state_of(const struct subnet_port *port)
{
	if (port->pulled)
		return "pulled";
	switch (min(port->state, port->peer->state)) {
	case IB_PORT_DOWN:
		return "disabled";
	case IB_PORT_INIT:
		return "initializing";
	case IB_PORT_ARMED:
		return "armed";
	default:
		return "active";
	}
}

static void show_cables(struct seq_file *out)
{
	rtnl_lock();
	for (unsigned int i = 0; i < subnet.port_count; i++) {
		const struct subnet_port *port = &subnet.ports[i], *peer = port->peer;

		if (peer && port < peer && subnet_is_present(port) && subnet_is_present(peer))
			seq_printf(out, SUBNET_PORT_FORMAT " " SUBNET_PORT_FORMAT " %s\n",
				   SUBNET_PORT_ARGS(port), SUBNET_PORT_ARGS(peer), state_of(port));
	}
	rtnl_unlock();
}

static bool is_called(const char *field, const char *name)
{
	return strlen(name) <= SOFTHCA_TOPOLOGY_TEXT &&
	       !strncmp(field, name, SOFTHCA_TOPOLOGY_TEXT);
}

/* A card also answers to the name of its record. */
static struct subnet_port *find_port(const char *name, u8 number)
{
	struct subnet_port *found = NULL;

	for (unsigned int i = 0; i < subnet.port_count; i++) {
		struct subnet_port *port = &subnet.ports[i];

		if (port->number != number)
			continue;
		if (is_called(subnet_node_name(port), name))
			return port;
		if (is_called(port->node->record->name, name))
			found = port;
	}
	return found;
}

static int set_cable(const char *name, u8 number, bool pulled)
{
	struct subnet_port *port = find_port(name, number);

	ASSERT_RTNL();
	if (!port || !port->peer) {
		pr_notice("softhca: cables refused: there is no cable at %s[%u]\n", name, number);
		return -EINVAL;
	}
	port->pulled = pulled;
	port->peer->pulled = pulled;
	subnet_link_update(port);
	return 0;
}

/* Takes NAME[PORT] and "up" or "down". The name may be in quotes, as in a topology file. */
static int store_cable(char *text)
{
	char *bracket = strrchr(text, '['), *name, *digits = NULL;
	const char *action = "";
	u8 number;
	int err;

	if (bracket) {
		*bracket++ = '\0';
		digits = strsep(&bracket, "]");
		action = bracket ? skip_spaces(bracket) : "";
	}
	name = strim(text);
	if (*name == '"')
		name = strsep(&(char *){ name + 1 }, "\"");
	if (!*name || !digits || kstrtou8(digits, 10, &number) ||
	    (strcasecmp(action, "up") && strcasecmp(action, "down"))) {
		pr_notice("softhca: cables refused: expected NAME[PORT] and 'up' or 'down'\n");
		return -EINVAL;
	}
	rtnl_lock();
	err = set_cable(name, number, strcasecmp(action, "up"));
	rtnl_unlock();
	return err;
}

const struct softhca_control subnet_cables = { "cables", show_cables, store_cable };
