// SPDX-License-Identifier: GPL-2.0
/* Clients attach to each device in the order they registered, and detach in reverse. */
#include "core.h"

DECLARE_RWSEM(ib_clients_lock);
static struct ib_client *clients[BITS_PER_LONG];	/* oldest first */
static unsigned int client_count;
static unsigned long ids_in_use;

static bool is_attached(struct ib_device *device, const struct ib_client *client)
{
	lockdep_assert_held(&device->client_data_rwsem);
	return test_bit(client->client_id, &ib_core_of(device)->clients);
}

static void set_ipoib(struct ib_device *device, struct ib_client *client)
{
	guard(rwsem_write)(&ib_core_of(device)->ipoib_lock);
	ib_core_of(device)->ipoib = client;
}

/* The counted IPoIB netdev that a connection request is for, or NULL. */
struct net_device *ib_get_net_dev_by_params(struct ib_device *device, u32 port, u16 pkey,
					    const union ib_gid *gid, const struct sockaddr *addr)
{
	struct ib_client *ipoib;

	guard(rwsem_read)(&ib_core_of(device)->ipoib_lock);
	ipoib = ib_core_of(device)->ipoib;
	if (!ipoib)
		return NULL;
	return ipoib->get_net_dev_by_params(device, port, pkey, gid, addr,
					    ib_get_client_data(device, ipoib));
}

/* A client whose add() fails goes without the device, and harms neither it nor other clients. */
static int attach(struct ib_device *device, struct ib_client *client)
{
	int err;

	lockdep_assert_held(&ib_clients_lock);
	guard(rwsem_write)(&device->client_data_rwsem);
	/* So that ib_set_client_data() cannot fail. */
	err = xa_reserve(&device->client_data, client->client_id, GFP_KERNEL);
	if (err)
		return err;
	err = client->add ? client->add(device) : 0;
	if (!err) {
		set_bit(client->client_id, &ib_core_of(device)->clients);
		if (client->get_net_dev_by_params)
			set_ipoib(device, client);
		return 0;
	}
	xa_erase(&device->client_data, client->client_id);
	if (err != -EOPNOTSUPP)
		ibdev_notice(device, "client %s goes without this device: %pe\n", client->name,
			     ERR_PTR(err));
	return 0;
}

static void detach(struct ib_device *device, struct ib_client *client)
{
	lockdep_assert_held(&ib_clients_lock);
	guard(rwsem_write)(&device->client_data_rwsem);
	if (!test_and_clear_bit(client->client_id, &ib_core_of(device)->clients))
		return;
	if (client->get_net_dev_by_params)
		set_ipoib(device, NULL);
	if (client->remove)
		client->remove(device, ib_get_client_data(device, client));
	xa_erase(&device->client_data, client->client_id);
}

/* After a failure, ib_clients_detach() follows. */
int ib_clients_attach(struct ib_device *device)
{
	int err = 0;

	lockdep_assert_held(&ib_clients_lock);
	for (unsigned int i = 0; i < client_count && !err; i++)
		err = attach(device, clients[i]);
	return err;
}

void ib_clients_detach(struct ib_device *device)
{
	lockdep_assert_held(&ib_clients_lock);
	for (unsigned int i = client_count; i--;)
		detach(device, clients[i]);
}

void ib_clients_rename(struct ib_device *device)
{
	guard(rwsem_read)(&ib_clients_lock);
	guard(rwsem_read)(&device->client_data_rwsem);
	for (unsigned int i = 0; i < client_count; i++)
		if (clients[i]->rename && is_attached(device, clients[i]))
			clients[i]->rename(device, ib_get_client_data(device, clients[i]));
}

/* Asks the client called @name for its character device: its global one, without @device. */
int ib_client_get_chardev(struct ib_device *device, const char *name,
			  struct ib_client_nl_info *info)
{
	struct ib_client *client = NULL;

	guard(rwsem_read)(&ib_clients_lock);
	for (unsigned int i = 0; i < client_count; i++)
		if (!strcmp(clients[i]->name, name))
			client = clients[i];
	if (!client)
		return -EOPNOTSUPP;
	if (!device)
		return client->get_global_nl_info ? client->get_global_nl_info(info) : -EOPNOTSUPP;

	guard(rwsem_read)(&device->client_data_rwsem);
	if (!client->get_nl_info || !is_attached(device, client))
		return -EOPNOTSUPP;
	return client->get_nl_info(device, ib_get_client_data(device, client), info);
}

static void remove_client(struct ib_client *client)
{
	struct ib_device *device;
	unsigned int kept = 0;

	lockdep_assert_held_write(&ib_clients_lock);
	for (unsigned long index = 0; (device = ib_device_get_next(&index)); index++) {
		detach(device, client);
		ib_device_put(device);
	}
	for (unsigned int i = 0; i < client_count; i++)
		if (clients[i] != client)
			clients[kept++] = clients[i];
	client_count = kept;
	__clear_bit(client->client_id, &ids_in_use);
}

int ib_register_client(struct ib_client *client)
{
	struct ib_device *device;
	int err = 0;

	guard(rwsem_write)(&ib_clients_lock);
	if (client_count == ARRAY_SIZE(clients))
		return -ENOSPC;
	client->client_id = ffz(ids_in_use);
	__set_bit(client->client_id, &ids_in_use);
	clients[client_count++] = client;

	for (unsigned long index = 0; !err && (device = ib_device_get_next(&index)); index++) {
		err = attach(device, client);
		ib_device_put(device);
	}
	if (err)
		remove_client(client);
	return err;
}
EXPORT_SYMBOL_GPL(ib_register_client);

void ib_unregister_client(struct ib_client *client)
{
	guard(rwsem_write)(&ib_clients_lock);
	remove_client(client);
}
EXPORT_SYMBOL_GPL(ib_unregister_client);

void ib_set_client_data(struct ib_device *device, struct ib_client *client, void *data)
{
	xa_store(&device->client_data, client->client_id, data, GFP_KERNEL | __GFP_NOFAIL);
}
EXPORT_SYMBOL_GPL(ib_set_client_data);
