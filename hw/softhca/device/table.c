// SPDX-License-Identifier: GPL-2.0
/*
 * Objects by number. The core frees an object as soon as its destroy verb returns, so
 * what a lookup finds under RCU is a small entry that counts the object's users.
 */
#include <linux/wait_bit.h>

#include "../internal.h"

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
int softhca_table_add(struct softhca_table *table, u32 *number)
{
	if (xa_alloc_cyclic(&table->entries, number, number, table->numbers, &table->next,
			    GFP_KERNEL) < 0)
		return -ENOMEM;
	rcu_assign_pointer(table->newest[(u8)*number], number);
	return 0;
}

/* The number stays taken. */
static void table_hide(struct softhca_table *table, u32 *number)
{
	cmpxchg(&table->newest[(u8)*number], RCU_INITIALIZER(number), NULL);
	xa_store(&table->entries, *number, NULL, GFP_KERNEL);
}

/* The object must last for another grace period. */
void softhca_table_erase(struct softhca_table *table, u32 *number)
{
	table_hide(table, number);
	xa_erase(&table->entries, *number);
}

struct softhca_entry *softhca_table_reserve(struct softhca_table *table, u32 *number)
{
	struct softhca_entry *entry __free(kfree) = kzalloc(sizeof(*entry), GFP_KERNEL_ACCOUNT);

	if (!entry || softhca_table_add(table, &entry->number))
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
	err = xa_insert(&table->entries, number, &entry->number, GFP_KERNEL);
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
	u32 *found;

	guard(rcu)();
	found = softhca_table_find(table, number);
	if (!found)
		return NULL;
	entry = container_of(found, struct softhca_entry, number);
	return atomic_inc_not_zero(&entry->users) ? entry->object : NULL;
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
	/* Not erased until then, so that the number cannot mean two objects. */
	table_hide(table, &entry->number);
	if (entry->object)
		atomic_dec(&entry->users);
	wait_var_event(&entry->users, !atomic_read_acquire(&entry->users));
	xa_erase(&table->entries, entry->number);
	kfree_rcu(entry, rcu);
}
