// SPDX-License-Identifier: GPL-2.0
/*
 * Card drivers, and the slots that their cards are plugged into.
 *
 * A slot outlives its device: after a sysfs "remove" the card is still there for a
 * rescan to find. It is emptied when its module goes, when its link is deleted, or
 * when one of its netdevs is unregistered. The PCI rescan lock guards the slots;
 * their netdevs change under RTNL as well.
 */
#include <linux/rtnetlink.h>

#include "../internal.h"

static struct softhca_slot slots[SOFTHCA_SLOTS];
/* Those that are offered. It is fixed before any card's module loads. */
static unsigned int slot_count = 32;

void softhca_slots_extend(unsigned int count)
{
	slot_count = clamp(count, slot_count, SOFTHCA_SLOTS);
}

static bool slot_uses(const struct softhca_slot *slot, const struct net_device *netdev)
{
	for (unsigned int i = 0; i < slot->netdev_ports; i++)
		if (slot->netdevs[i] == netdev)
			return true;
	return false;
}

static void slot_drop_netdevs(struct softhca_slot *slot)
{
	rtnl_lock();
	while (slot->netdev_ports)
		dev_put(slot->netdevs[--slot->netdev_ports]);
	WRITE_ONCE(slot->unplug_pending, false);
	rtnl_unlock();
}

static int slot_hold_netdev(struct softhca_slot *slot, struct net_device *netdev)
{
	const struct softhca_slot *other;

	ASSERT_RTNL();
	if (netdev && netdev->reg_state != NETREG_REGISTERED)
		return -ENODEV;
	/* Two ports with the same addresses could not be told apart. */
	for (other = slots; other < slots + slot_count; other++) {
		if (netdev && slot_uses(other, netdev)) {
			netdev_notice(netdev, "already carries an emulated RDMA port\n");
			return -EEXIST;
		}
	}
	dev_hold(netdev);
	slot->netdevs[slot->netdev_ports++] = netdev;
	return 0;
}

static void slot_empty(struct softhca_slot *slot)
{
	softhca_pci_eject(slot->index);
	slot_drop_netdevs(slot);
	slot->card = NULL;
}

static void unplug_pending_slots(struct work_struct *work)
{
	struct softhca_slot *slot;

	pci_lock_rescan_remove();
	for (slot = slots; slot < slots + slot_count; slot++)
		if (slot->card && READ_ONCE(slot->unplug_pending))
			slot_empty(slot);
	pci_unlock_rescan_remove();
}

static DECLARE_WORK(unplug_work, unplug_pending_slots);

static void slot_unplug_later(struct softhca_slot *slot)
{
	WRITE_ONCE(slot->unplug_pending, true);
	queue_work(system_dfl_wq, &unplug_work);
}

/* A device that goes while its driver is still bound was removed by "rdma link delete". */
void softhca_slot_device_gone(struct softhca_slot *slot)
{
	if (READ_ONCE(slot->dev))
		slot_unplug_later(slot);
}

static int netdev_changed(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *netdev = netdev_notifier_info_to_dev(info);
	struct softhca_slot *slot;

	for (slot = slots; slot < slots + slot_count; slot++) {
		if (!slot_uses(slot, netdev))
			continue;
		softhca_ports_follow(netdev);
		/* A move to another namespace sends this event too. */
		if (event == NETDEV_UNREGISTER && netdev->reg_state != NETREG_REGISTERED)
			slot_unplug_later(slot);
	}
	return NOTIFY_DONE;
}

static struct notifier_block netdev_notifier = { .notifier_call = netdev_changed };

static int card_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	int index = softhca_pci_slot_of(pdev);
	struct softhca_slot *slot;
	struct softhca_dev *dev;

	if (index < 0 || pdev->driver != &slots[index].card->driver)
		return -ENODEV;
	slot = &slots[index];
	/* ibdev2netdev tells cards apart by this address. Without flags, nothing claims it. */
	pdev->resource[0].start = (resource_size_t)(index + 1) << 32;
	dev = softhca_dev_add(slot, pdev);
	slot->probe_error = PTR_ERR_OR_ZERO(dev);
	if (!slot->probe_error)
		WRITE_ONCE(slot->dev, dev);
	return slot->probe_error;
}

static void card_remove(struct pci_dev *pdev)
{
	struct softhca_slot *slot = &slots[softhca_pci_slot_of(pdev)];
	struct softhca_dev *dev = slot->dev;

	WRITE_ONCE(slot->dev, NULL);
	ib_unregister_device(&dev->ib);
	put_device(&dev->ib.dev);
}

static int slot_fill(struct softhca_slot *slot, struct net_device *const *netdevs,
		     unsigned int ports)
{
	u16 class = slot->network->pci_class ?: slot->card->pci_class;
	int err = 0;

	/* Stands if the driver is never probed. */
	slot->probe_error = -ENODEV;

	rtnl_lock();
	for (unsigned int i = 0; i < ports && !err; i++)
		err = slot_hold_netdev(slot, netdevs[i]);
	rtnl_unlock();

	if (!err)
		err = softhca_pci_insert(slot->index, slot->card, class);
	if (!err)
		err = slot->probe_error;
	if (err)
		slot_empty(slot);
	return err;
}

int softhca_card_plug(struct softhca_card *card, const struct softhca_network *network,
		      const char *name, struct net_device *const *netdevs, unsigned int ports)
{
	struct softhca_slot *slot;
	int err = -ENOSPC;

	if (WARN_ON(ports > SOFTHCA_MAX_PORTS))
		return -EINVAL;
	/* A link that was just deleted must have let go of its netdev. */
	flush_work(&unplug_work);

	pci_lock_rescan_remove();
	for (slot = slots; slot < slots + slot_count; slot++)
		if (!slot->card)
			break;
	if (slot < slots + slot_count) {
		slot->card = card;
		slot->network = network;
		strscpy(slot->name, name ?: card->name_format);
		err = slot_fill(slot, netdevs, ports);
	} else {
		pr_notice("%s: all %u slots are in use\n", card->driver.name, slot_count);
	}
	pci_unlock_rescan_remove();
	return err;
}
EXPORT_SYMBOL_GPL(softhca_card_plug);

static void driver_withdraw(struct softhca_card *card)
{
	struct softhca_slot *slot;

	pci_lock_rescan_remove();
	for (slot = slots; slot < slots + slot_count; slot++)
		if (slot->card == card)
			slot_empty(slot);
	pci_unlock_rescan_remove();
	pci_unregister_driver(&card->driver);
}

int __softhca_card_register(struct softhca_card *card, const struct softhca_network *network,
			    unsigned int count, struct module *owner, const char *module_name)
{
	int err;

	if (count > slot_count) {
		pr_err("%s: cards=%u is out of range (0 to %u)\n", module_name, count, slot_count);
		return -EINVAL;
	}

	/* No id table: only the override that our own bus sets leads here. */
	card->driver.name = module_name;
	card->driver.probe = card_probe;
	card->driver.remove = card_remove;
	err = __pci_register_driver(&card->driver, owner, module_name);
	if (err)
		return err;

	while (count-- && !err)
		err = softhca_card_plug(card, network, NULL, NULL, 0);
	if (err)
		driver_withdraw(card);
	else if (card->link.type)
		rdma_link_register(&card->link);
	return err;
}
EXPORT_SYMBOL_GPL(__softhca_card_register);

void softhca_card_unregister(struct softhca_card *card)
{
	if (card->link.type)
		rdma_link_unregister(&card->link);
	driver_withdraw(card);
}
EXPORT_SYMBOL_GPL(softhca_card_unregister);

int softhca_slots_init(void)
{
	for (unsigned int i = 0; i < SOFTHCA_SLOTS; i++)
		slots[i].index = i;
	return register_netdevice_notifier(&netdev_notifier);
}

void softhca_slots_exit(void)
{
	unregister_netdevice_notifier(&netdev_notifier);
	flush_work(&unplug_work);
}
