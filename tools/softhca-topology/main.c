// SPDX-License-Identifier: GPL-2.0
/* softhca-topology: checks a topology file, and writes it in the form that softhca.ko reads. */
#include <endian.h>
#include <err.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "fabric.h"

static const char usage[] =
	"usage: softhca-topology [-o OUTPUT] FILE\n"
	"\n"
	"Checks FILE, an InfiniBand subnet as ibnetdiscover prints it or ibsim reads it, and counts\n"
	"its parts. A FILE of - is the standard input.\n"
	"\n"
	"  -o, --output OUTPUT  write the subnet for softhca.ko's parameter 'topology'\n";

static const struct option long_options[] = {
	{ "help", no_argument, NULL, 'h' },
	{ "output", required_argument, NULL, 'o' },
	{}
};

static unsigned int place_of(const struct fabric *fabric, const struct node *node)
{
	return node->is_switch ? node->index : fabric->switches + node->index;
}

static struct softhca_topology_node encode(const struct fabric *fabric, const struct node *node)
{
	struct softhca_topology_node record = {
		.guid = htobe64(node->guid),
		.system_guid = htobe64(node->system_guid),
		.vendor_id = htobe32(node->is_switch ? node->vendor_id : 0),
		.device_id = htobe16(node->is_switch ? node->device_id : 0),
		.ports = node->port_count,
	};

	memcpy(record.name, node->name, sizeof(record.name));
	memcpy(record.description, node->description, sizeof(record.description));
	for (unsigned int number = 1; number <= node->port_count; number++) {
		const struct port *port = &node->ports[number];

		if (!node->is_switch)
			record.port_guids[number - 1] = htobe64(port->guid);
		if (!port->peer)
			continue;
		record.peers[number].node = place_of(fabric, port->peer);
		record.peers[number].port = port->peer_port;
	}
	return record;
}

static void write_subnet(const struct fabric *fabric, const char *path)
{
	static struct softhca_topology_node records[MOST_NODES];
	const struct softhca_topology header = {
		.magic = SOFTHCA_TOPOLOGY_MAGIC,
		.switches = htobe32(fabric->switches),
		.cards = htobe32(fabric->cards),
	};
	FILE *file = fopen(path, "w");
	const struct node *node;

	for_each_node(node, fabric)
		records[place_of(fabric, node)] = encode(fabric, node);
	if (!file || !fwrite(&header, sizeof(header), 1, file) ||
	    !fwrite(records, sizeof(*records) * (fabric->switches + fabric->cards), 1, file) ||
	    fclose(file))
		err(EXIT_TROUBLE, "cannot write %s", path);
}

int main(int argc, char **argv)
{
	static struct fabric fabric;
	const char *output = NULL;
	FILE *file;
	int option;

	while ((option = getopt_long(argc, argv, "ho:", long_options, NULL)) == 'o')
		output = optarg;
	if (option != -1 || optind != argc - 1) {
		fputs(usage, option == 'h' ? stdout : stderr);
		return option == 'h' ? EXIT_SUCCESS : EXIT_TROUBLE;
	}
	file_name = argv[optind];
	file = strcmp(file_name, "-") ? fopen(file_name, "r") : stdin;
	if (!file)
		err(EXIT_TROUBLE, "cannot read %s", file_name);

	parse(&fabric, file);
	resolve(&fabric);
	if (output)
		write_subnet(&fabric, output);
	printf("cards %u, switches %u, cables %u\n", fabric.cards, fabric.switches, fabric.cables);
	return EXIT_SUCCESS;
}
