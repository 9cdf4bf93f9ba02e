// SPDX-License-Identifier: GPL-2.0
/* Misbehaves when told to, so that the test runner can prove that it notices. */
#include <linux/module.h>
#include <linux/slab.h>

static bool warn;
module_param(warn, bool, 0);
MODULE_PARM_DESC(warn, "Raise a kernel warning");

static unsigned int leaks;
module_param(leaks, uint, 0);
MODULE_PARM_DESC(leaks, "Lose this many allocations");

static int __init faulty_init(void)
{
	WARN_ON(warn);
	for (unsigned int i = 0; i < leaks; i++) {
		u32 *lost = kzalloc(sizeof(*lost), GFP_KERNEL);

		if (!lost)
			return -ENOMEM;
		WRITE_ONCE(*lost, i + 1);
	}
	return 0;
}
module_init(faulty_init);

static void __exit faulty_exit(void)
{
}
module_exit(faulty_exit);

MODULE_DESCRIPTION("Deliberate faults for the test runner's own test");
MODULE_LICENSE("GPL");
