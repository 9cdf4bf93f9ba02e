/* SPDX-License-Identifier: GPL-2.0 */
/* Objects by number. */
#ifndef SOFTHCA_TABLE_H
#define SOFTHCA_TABLE_H

#include <softhca/engine.h>

void softhca_table_init(struct softhca_table *table, u32 first, u32 count);
/* Sets *@number, a member of the object, which can be found from then on. */
int softhca_table_add(struct softhca_table *table, u32 *number);
void softhca_table_erase(struct softhca_table *table, u32 *number);

/* Under RCU, or with bottom halves off. */
static inline u32 *softhca_table_find(struct softhca_table *table, u32 number)
{
	u32 *found = rcu_dereference_check(table->newest[(u8)number], rcu_read_lock_bh_held());

	return likely(found && *found == number) ? found : xa_load(&table->entries, number);
}

/* For the objects that the core frees: */
struct softhca_entry *softhca_table_reserve(struct softhca_table *table, u32 *number);
struct softhca_entry *softhca_table_reserve_at(struct softhca_table *table, u32 number);
void softhca_entry_publish(struct softhca_entry *entry, void *object);
void *softhca_table_get(struct softhca_table *table, u32 number);
void softhca_table_remove(struct softhca_table *table, struct softhca_entry *entry);

#endif /* SOFTHCA_TABLE_H */
