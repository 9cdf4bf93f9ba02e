// SPDX-License-Identifier: GPL-2.0
/* A card's files in sysfs, and its device for management datagrams. */
#include "oracle.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <rdma/ib_user_mad.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

static void say_text(const char *text, size_t length)
{
	say("'");
	for (size_t i = 0; i < length; i++)
		putchar(text[i] == '\n' ? '$' : text[i]);
	putchar('\'');
}

static int open_file(const char *name, int flags)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), DEVICE_DIR "%s", card->name, name);
	return open(path, flags);
}

static void read_file(const char *name)
{
	int fd = open_file(name, O_RDONLY);
	struct stat status;
	char text[256];
	ssize_t length;

	say("%s", name);
	if (!outcome(fd < 0 ? errno : 0))
		return;
	OK(fstat(fd, &status));
	say("mode %o", status.st_mode);
	length = read(fd, text, sizeof(text));
	if (outcome(length < 0 ? errno : 0))
		say_text(text, length);
	OK(close(fd));
}

REQUEST(sysfs_list, 2)
{
	const char *name = ANY_TEXT(".", "ports", "ports/1", "ports/1/gid_attrs",
				    "ports/1/counters", "ports/1/hw_counters", "hw_counters",
				    "device/infiniband_verbs", "device/infiniband_mad");
	struct dirent **entries;
	char path[PATH_MAX];
	int count;

	say("%s", name);
	snprintf(path, sizeof(path), DEVICE_DIR "%s", card->name, name);
	count = scandir(path, &entries, NULL, alphasort);
	if (!outcome(count < 0 ? errno : 0))
		return;
	for (int i = 0; i < count; i++) {
		say("%s", entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
}

REQUEST(sysfs_read, 8)
{
	unsigned int port = any_port(), index = MOSTLY(random_below(8), 31, 32, 127, 128, 255, 256);
	char name[64];

	if (one_in(4))
		strcpy(name, ANY_TEXT("node_type", "node_guid", "sys_image_guid", "fw_ver",
				      "node_desc", "uevent", "hw_rev", "board_id"));
	else if (one_in(2))
		snprintf(name, sizeof(name), "ports/%u/%s", port,
			 ANY_TEXT("state", "phys_state", "lid", "lid_mask_count", "sm_lid", "sm_sl",
				  "cap_mask", "rate", "link_layer"));
	else
		snprintf(name, sizeof(name), "ports/%u/%s/%u", port,
			 ANY_TEXT("pkeys", "gids", "gid_attrs/types", "gid_attrs/ndevs"), index);
	read_file(name);
}

REQUEST(sysfs_write, 2)
{
	const char *name = ANY_TEXT("node_desc", "node_desc", "ports/1/hw_counters/lifespan",
				    "ports/1/hw_counters/lifespan", "fw_ver", "ports/1/state");
	char long_text[80] = {};
	const char *text;
	int fd;

	memset(long_text, 'x', 63 + random_below(3));
	text = ANY_TEXT("0", "12\n", "010", "0x10", "-1", "10000", "10001", "99999999999",
			"rack 7\n", long_text);
	say_text(text, strlen(text));
	fd = open_file(name, O_WRONLY);
	if (outcome(fd < 0 ? errno : 0)) {
		outcome(write(fd, text, strlen(text)) < 0 ? errno : 0);
		OK(close(fd));
	}
	read_file(name);
}

/* QP 0 is left out: under the kernel's core the cards have no subnet management. */
REQUEST(umad, 3)
{
	struct ib_user_mad_reg_req2 agent = { .mgmt_class_version = 1 };
	int fd = open("/dev/infiniband/umad0", O_RDWR | O_NONBLOCK);
	struct ib_user_mad_hdr packet[8] = {};
	uint32_t id = ANY(0, 0, 1, 32);
	size_t size;

	CHECK(fd >= 0);
	agent.qpn = MOSTLY(1, 2);
	agent.mgmt_class = ANY(0, 0x09, 0x30);
	agent.flags = MOSTLY(0, 2, 0x100);
	agent.oui = MOSTLY(0x123456, 0x1000000);
	say("QP %u class %#x flags %#x OUI %#x", agent.qpn, agent.mgmt_class, agent.flags,
	    agent.oui);
	outcome(ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &agent) ? errno : 0);
	say("id %u flags %#x", agent.id, agent.flags);
	outcome(ioctl(fd, IB_USER_MAD_ENABLE_PKEY) ? errno : 0);

	size = ANY(0, 55, 56, 64, 64 + 24, 64 + 256);
	say("read %zu", size);
	outcome(read(fd, packet, size) < 0 ? errno : 0);
	packet->id = ANY(5, 32);
	say("write as agent %u", packet->id);
	outcome(write(fd, packet, size) < 0 ? errno : 0);
	say("unregister %u", id);
	outcome(ioctl(fd, IB_USER_MAD_UNREGISTER_AGENT, &id) ? errno : 0);
	OK(close(fd));
}
