/* SPDX-License-Identifier: GPL-2.0 */
/* Differences between point releases of Linux 6.12, told apart by feature. */
#ifndef SOFTHCA_COMPAT_H
#define SOFTHCA_COMPAT_H

#include <linux/pci.h>

/* The override has moved from struct pci_dev to struct device; Kbuild looks for the new call. */
static inline int softhca_set_driver_override(struct pci_dev *pdev, const char *driver)
{
#ifdef HAVE_DEVICE_SET_DRIVER_OVERRIDE
	return device_set_driver_override(&pdev->dev, driver);
#else
	return driver_set_override(&pdev->dev, &pdev->driver_override, driver, strlen(driver));
#endif
}

#endif /* SOFTHCA_COMPAT_H */
