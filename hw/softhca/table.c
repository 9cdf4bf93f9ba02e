// SPDX-License-Identifier: GPL-2.0
/*
 * Objects by number. The core frees an object as soon as its destroy verb returns, so
 * what a lookup finds under RCU is a small entry that counts the object's users.
 */
#include <linux/wait_bit.h>

#include "internal.h"

struct softhca_entry {
	atomic_t users;		/* 0 until published; then 1 plus the lookups in progress */
	u32 number;
	void *object;
	struct rcu_head rcu;
};

void softhca_table_init(struct softhca_table *table, u32 first, u32 count)
{
	xa_init_flags(&table->entries, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	/* The last number of all is the multicast QP's. */
	table->numbers = XA_LIMIT(first, min(first + count, SOFTHCA_NUMBER_MASK) - 1);
}

/* Numbers go round, so that a stale packet or key seldom meets a new owner. */
int softhca_table_alloc(struct softhca_table *table, u32 *number, void *value)
{
	int err = xa_alloc_cyclic(&table->entries, number, value, table->numbers, &table->next,
				  GFP_KERNEL);

	return err < 0 ? -ENOMEM : 0;
}

struct softhca_entry *softhca_table_reserve(struct softhca_table *table, u32 *number)
{
	struct softhca_entry *entry __free(kfree) = kzalloc(sizeof(*entry), GFP_KERNEL_ACCOUNT);

	if (!entry || softhca_table_alloc(table, &entry->number, entry))
		return ERR_PTR(-ENOMEM);
	*number = entry->number;
	return_ptr(entry);
}

/* For one of the numbers that the table never hands out. */
struct softhca_entry *softhca_table_reserve_at(struct softhca_table *table, u32 number)
{
	struct softhca_entry *entry __free(kfree) = kzalloc(sizeof(*entry), GFP_KERNEL);
	int err;

	if (!entry)
		return ERR_PTR(-ENOMEM);
	entry->number = number;
	err = xa_insert(&table->entries, number, entry, GFP_KERNEL);
	return err ? ERR_PTR(err) : no_free_ptr(entry);
}

void softhca_entry_publish(struct softhca_entry *entry, void *object)
{
	entry->object = object;
	atomic_set_release(&entry->users, 1);
}

void *softhca_table_get(struct softhca_table *table, u32 number)
{
	struct softhca_entry *entry;

	guard(rcu)();
	entry = xa_load(&table->entries, number);
	return entry && atomic_inc_not_zero(&entry->users) ? entry->object : NULL;
}

void softhca_entry_put(struct softhca_entry *entry)
{
	if (atomic_dec_and_test(&entry->users))
		wake_up_var(&entry->users);
}
EXPORT_SYMBOL_GPL(softhca_entry_put);

/* Nobody who found the object here is still using it when this returns. */
void softhca_table_remove(struct softhca_table *table, struct softhca_entry *entry)
{
	/* The number stays taken until then, so that it cannot mean two objects. */
	xa_store(&table->entries, entry->number, NULL, GFP_KERNEL);
	if (entry->object)
		atomic_dec(&entry->users);
	wait_var_event(&entry->users, !atomic_read_acquire(&entry->users));
	xa_erase(&table->entries, entry->number);
	kfree_rcu(entry, rcu);
}
