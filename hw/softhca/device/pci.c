// SPDX-License-Identifier: GPL-2.0
/*
 * PCI buses that exist only as configuration space. Providers and UCX recognise a
 * card by its PCI id, and sysfs "remove" and "rescan" become a real hot-plug.
 */
#include <linux/bitfield.h>
#include <linux/pci-ecam.h>
#include <linux/unaligned.h>

#include "../internal.h"

/* Far from any real domain, yet within the 16 bits that IOMMU drivers keep. */
#define FIRST_DOMAIN	0x50f7
#define BUS_SLOTS	32
#define BUSES		DIV_ROUND_UP(SOFTHCA_SLOTS, BUS_SLOTS)

/* Changed under the PCI rescan lock. */
static struct {
	const struct softhca_card *card;
	u8 header[PCI_CFG_SPACE_SIZE];
} sockets[SOFTHCA_SLOTS];

/* Likewise. Each is a root bus, and is made for its first card. */
static struct pci_bus *buses[BUSES];
static struct resource bus_numbers[BUSES];

#ifdef CONFIG_X86
static struct pci_sysdata sysdata = { .node = NUMA_NO_NODE };

static void set_domain(struct pci_host_bridge *bridge, int domain)
{
	sysdata.domain = domain;
}
#else
/* Under ACPI, the PCI core takes any bus's sysdata for one of these. */
static struct pci_config_window sysdata;

static void set_domain(struct pci_host_bridge *bridge, int domain)
{
	bridge->domain_nr = domain;
}
#endif

static unsigned int slot_at(const struct pci_bus *bus, unsigned int devfn)
{
	return bus->number * BUS_SLOTS + PCI_SLOT(devfn);
}

static int read_config(struct pci_bus *on, unsigned int devfn, int where, int size, u32 *value)
{
	unsigned int slot = slot_at(on, devfn);
	__le32 bytes = 0;

	if (PCI_FUNC(devfn) || !READ_ONCE(sockets[slot].card)) {
		PCI_SET_ERROR_RESPONSE(value);
		return PCIBIOS_DEVICE_NOT_FOUND;
	}
	if (where + size <= PCI_CFG_SPACE_SIZE)
		memcpy(&bytes, &sockets[slot].header[where], min(size, 4));
	*value = le32_to_cpu(bytes);
	return PCIBIOS_SUCCESSFUL;
}

/* Every register is read-only, so the BARs size as absent. */
static int write_config(struct pci_bus *on, unsigned int devfn, int where, int size, u32 value)
{
	return PCIBIOS_SUCCESSFUL;
}

static struct pci_ops config_ops = {
	.read = read_config,
	.write = write_config,
};

/* Returns -ENODEV for a device on any other bus. */
int softhca_pci_slot_of(const struct pci_dev *pdev)
{
	if (pdev->bus->sysdata != &sysdata)
		return -ENODEV;
	return slot_at(pdev->bus, pdev->devfn);
}

/* Each time a device appears, rescans included, or the real card's driver would probe it. */
static int reserve_for_our_driver(struct notifier_block *block, unsigned long action, void *device)
{
	struct device *dev = device;
	int slot = softhca_pci_slot_of(to_pci_dev(dev));
	const char *driver;

	if (action != BUS_NOTIFY_ADD_DEVICE || slot < 0)
		return NOTIFY_DONE;
	driver = sockets[slot].card->driver.name;
	return notifier_from_errno(device_set_driver_override(dev, driver));
}

static struct notifier_block bus_notifier = { .notifier_call = reserve_for_our_driver };

/* An endpoint whose link has trained to all that it can do. */
static void add_express_capability(u8 *header, const struct softhca_card *card)
{
	u16 link = FIELD_PREP(PCI_EXP_LNKSTA_CLS, card->pcie_generation) |
		   FIELD_PREP(PCI_EXP_LNKSTA_NLW, card->pcie_lanes);
	u8 *express = &header[PCI_STD_HEADER_SIZEOF];

	put_unaligned_le16(PCI_STATUS_CAP_LIST, &header[PCI_STATUS]);
	header[PCI_CAPABILITY_LIST] = express - header;
	express[PCI_CAP_LIST_ID] = PCI_CAP_ID_EXP;
	put_unaligned_le16(FIELD_PREP(PCI_EXP_FLAGS_VERS, 2), &express[PCI_EXP_FLAGS]);
	put_unaligned_le16(link, &express[PCI_EXP_LNKCAP]);
	put_unaligned_le16(link, &express[PCI_EXP_LNKSTA]);
	express[PCI_EXP_LNKCAP2] = GENMASK(card->pcie_generation, 1);
	express[PCI_EXP_LNKCTL2] = card->pcie_generation;
}

static int free_domain(void)
{
	DECLARE_BITMAP(used, 64) = {};
	struct pci_bus *other = NULL;
	unsigned int n;

	while ((other = pci_find_next_bus(other))) {
		n = pci_domain_nr(other) - FIRST_DOMAIN;
		if (n < 64)
			__set_bit(n, used);
	}
	return FIRST_DOMAIN + find_first_zero_bit(used, 64);
}

static void free_bridge(struct pci_host_bridge *bridge)
{
	/* Or newer kernels would give the number back to an allocator that it is not from. */
	bridge->domain_nr = PCI_DOMAIN_NR_NOT_SET;
	pci_free_host_bridge(bridge);
}

static int add_root_bus(unsigned int number)
{
	struct pci_host_bridge *bridge = pci_alloc_host_bridge(0);
	int err;

	if (!bridge)
		return -ENOMEM;
	bridge->ops = &config_ops;
	bridge->sysdata = &sysdata;
	bridge->busnr = number;
	bus_numbers[number] = DEFINE_RES_NAMED(number, 1, KBUILD_MODNAME, IORESOURCE_BUS);
	pci_add_resource(&bridge->windows, &bus_numbers[number]);
	set_domain(bridge, number ? pci_domain_nr(buses[0]) : free_domain());
	err = pci_scan_root_bus_bridge(bridge);
	if (err) {
		free_bridge(bridge);
		return err;
	}
	buses[number] = bridge->bus;
	return 0;
}

/* The card's driver has been probed when this returns. Needs the PCI rescan lock. */
int softhca_pci_insert(unsigned int slot, const struct softhca_card *card, u16 class)
{
	u8 *header = sockets[slot].header;
	unsigned int number = slot / BUS_SLOTS;
	struct pci_dev *pdev;
	int err;

	err = buses[number] ? 0 : add_root_bus(number);
	if (err)
		return err;
	put_unaligned_le16(card->pci_vendor, &header[PCI_VENDOR_ID]);
	put_unaligned_le16(card->pci_device, &header[PCI_DEVICE_ID]);
	put_unaligned_le16(card->pci_vendor, &header[PCI_SUBSYSTEM_VENDOR_ID]);
	put_unaligned_le16(card->pci_device, &header[PCI_SUBSYSTEM_ID]);
	put_unaligned_le16(class, &header[PCI_CLASS_DEVICE]);
	header[PCI_REVISION_ID] = card->pci_revision;
	add_express_capability(header, card);
	WRITE_ONCE(sockets[slot].card, card);

	pdev = pci_scan_single_device(buses[number], PCI_DEVFN(slot % BUS_SLOTS, 0));
	if (!pdev)
		return -ENOMEM;
	pci_bus_add_device(pdev);
	return 0;
}

/* Needs the PCI rescan lock. */
void softhca_pci_eject(unsigned int slot)
{
	struct pci_bus *bus = buses[slot / BUS_SLOTS];
	struct pci_dev *pdev = bus ? pci_get_slot(bus, PCI_DEVFN(slot % BUS_SLOTS, 0)) : NULL;

	if (pdev)
		pci_stop_and_remove_bus_device(pdev);
	pci_dev_put(pdev);
	WRITE_ONCE(sockets[slot].card, NULL);
}

int softhca_pci_init(void)
{
	int err;

	err = bus_register_notifier(&pci_bus_type, &bus_notifier);
	if (err)
		return err;
	pci_lock_rescan_remove();
	err = add_root_bus(0);
	pci_unlock_rescan_remove();
	if (err)
		bus_unregister_notifier(&pci_bus_type, &bus_notifier);
	return err;
}

static void remove_root_bus(struct pci_bus *bus)
{
	struct pci_host_bridge *bridge = to_pci_host_bridge(bus->bridge);

	pci_lock_rescan_remove();
	pci_stop_root_bus(bus);
	pci_remove_root_bus(bus);
	pci_unlock_rescan_remove();
	free_bridge(bridge);
}

void softhca_pci_exit(void)
{
	for (unsigned int number = 0; number < BUSES; number++)
		if (buses[number])
			remove_root_bus(buses[number]);
	bus_unregister_notifier(&pci_bus_type, &bus_notifier);
}
