// SPDX-License-Identifier: GPL-2.0
/*
 * The QPs and CQs that a polling period covers. Each has a word that changes with every doorbell,
 * so an idle one costs the poller a single load. Those that find no place keep their doorbells,
 * and a QP that rings often takes the place of another.
 */
#include "uar.h"

#define FEWEST_PLACES	8U

struct softhca_place {
	const u32 *word;	/* NULL if the place is free */
	u32 *holder;		/* in the queue: its place, counted from 1 */
	u32 seen;
	u32 queue : 31;
	u32 due : 1;		/* whatever the word says */
};

static bool grow(struct softhca_roster *roster)
{
	u32 room = max(2 * roster->room, FEWEST_PLACES);
	struct softhca_place *places;

	if (room > SOFTHCA_ROSTER_PLACES)
		return false;
	places = kvcalloc(room, sizeof(*places), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!places)
		return false;
	if (roster->places)
		memcpy(places, roster->places, roster->room * sizeof(*places));
	kvfree(roster->places);
	roster->places = places;
	roster->room = room;
	return true;
}

static struct softhca_place *free_place(struct softhca_roster *roster)
{
	if (roster->listed == roster->room && !grow(roster))
		return NULL;
	while (roster->places[roster->first_free].word)
		roster->first_free++;
	roster->listed++;
	roster->end = max(roster->end, roster->first_free + 1);
	return &roster->places[roster->first_free];
}

static void fill(struct softhca_roster *roster, struct softhca_place *place,
		 const struct softhca_listing *listing)
{
	*place = (struct softhca_place){ listing->word, listing->holder, 0, listing->queue, true };
	WRITE_ONCE(*listing->holder, place - roster->places + 1);
}

/* Returns false if it stays unlisted. */
bool softhca_roster_add(struct softhca_roster *roster, const struct softhca_listing *listing)
{
	struct softhca_place *place = free_place(roster);

	if (place)
		fill(roster, place, listing);
	else
		roster->unlisted++;
	return place;
}

void softhca_roster_remove(struct softhca_roster *roster, u32 holder)
{
	if (!holder) {
		roster->unlisted--;
		return;
	}
	roster->places[holder - 1].word = NULL;
	roster->listed--;
	roster->first_free = min(roster->first_free, holder - 1);
	while (roster->end && !roster->places[roster->end - 1].word)
		roster->end--;
}

/* For an unlisted queue. Returns true if another, *@evicted, has lost its place to it. */
bool softhca_roster_promote(struct softhca_roster *roster, const struct softhca_listing *listing,
			    u32 *evicted)
{
	struct softhca_place *place;

	roster->unlisted--;
	if (softhca_roster_add(roster, listing) || !roster->room)
		return false;
	place = &roster->places[roster->evictions++ % roster->room];
	*evicted = place->queue;
	WRITE_ONCE(*place->holder, 0);
	fill(roster, place, listing);
	return true;
}

/* Returns true, and *@queue, if the one at @index has rung since the last call, or is due. */
bool softhca_roster_has_news(struct softhca_roster *roster, u32 index, u32 *queue)
{
	struct softhca_place *place;
	u32 word;

	if (index >= roster->end)
		return false;
	place = &roster->places[index];
	if (!place->word)
		return false;
	/* What was posted before the word changed is read after this. */
	word = smp_load_acquire(place->word);
	if (word == place->seen && !place->due)
		return false;
	place->seen = word;
	place->due = false;
	*queue = place->queue;
	return true;
}

void softhca_roster_make_due(struct softhca_roster *roster, u32 index)
{
	if (index < roster->end)
		roster->places[index].due = true;
}
