/*
 * entries.c
 *	  The table behind the cache: look-up by id, age order, pins and byte counts.
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/clock.h"
#include "engine/entries.h"

#define BUCKETS 16384

/* An entry that was touched this recently keeps its place in the order of age. */
#define TOUCH_TIME GX_MILLISECOND

/* The pins of a removed entry, which stay negative however many jobs try for one. */
#define REMOVED (INT_MIN / 2)

GxEntries gx_entries = {.lock = GX_BRIEF_LOCK,
						.by_age = TAILQ_HEAD_INITIALIZER(gx_entries.by_age),
						.by_check = TAILQ_HEAD_INITIALIZER(gx_entries.by_check),
						.host_limit = UINT64_MAX / 2};

static LIST_HEAD(, GxDerived) buckets[BUCKETS];

/* For each bucket, the entry that was last pinned under the lock. */
static GxCacheEntry *_Atomic hints[BUCKETS];

/* Removed entries, whose memory is to be reused. */
static GxEntryList vacant = TAILQ_HEAD_INITIALIZER(vacant);

static size_t
bucket_of(GxId id)
{
	return gx_mix(id.high + id.low) % BUCKETS;
}

GxCacheEntry *
gx_entry_find(GxId id)
{
	GxCacheEntry *entry;

	LIST_FOREACH(entry, &buckets[bucket_of(id)], in_bucket)
		if (gx_id_equal(entry->id, id) && !entry->discarded)
			return entry;
	return NULL;
}

static GxCacheEntry *
blank_entry(void)
{
	GxCacheEntry *entry = TAILQ_FIRST(&vacant);

	if (entry == NULL)
	{
		entry = aligned_alloc(_Alignof(GxCacheEntry), sizeof *entry);
		return entry != NULL ? memset(entry, 0, sizeof *entry) : NULL;
	}
	TAILQ_REMOVE(&vacant, entry, by_age);
	memset((char *) entry + offsetof(GxCacheEntry, id), 0,
		   sizeof *entry - offsetof(GxCacheEntry, id));

	/* Not a store, since a job with a stale hint may be about to take its refused pin back. */
	entry->pins -= REMOVED;
	return entry;
}

GxCacheEntry *
gx_entry_add(GxId id, const char *kind, int nfrom)
{
	GxId *from = malloc(GX_MAX(nfrom, 1) * sizeof(GxId));
	GxCacheEntry *entry = from != NULL ? blank_entry() : NULL;

	if (entry == NULL)
	{
		free(from);
		return NULL;
	}
	entry->from = from;
	entry->id = id;
	entry->kind = kind;
	entry->nfrom = nfrom;
	entry->used_at = gx_now();
	LIST_INSERT_HEAD(&buckets[bucket_of(id)], entry, in_bucket);
	TAILQ_INSERT_TAIL(&gx_entries.by_age, entry, by_age);
	TAILQ_INSERT_TAIL(&gx_entries.by_check, entry, by_check);
	gx_entries.count++;
	return entry;
}

GxCacheEntry *
gx_entry_next_to_check(void)
{
	GxCacheEntry *entry = TAILQ_FIRST(&gx_entries.by_check);

	if (entry != NULL)
	{
		TAILQ_REMOVE(&gx_entries.by_check, entry, by_check);
		TAILQ_INSERT_TAIL(&gx_entries.by_check, entry, by_check);
	}
	return entry;
}

void
gx_entry_set_loader(GxCacheEntry *entry, const void *connection)
{
	GX_ASSERT(connection == NULL || (entry->is_blob && !entry->ready));
	if (entry->loader != NULL)
		LIST_REMOVE(entry, in_loading);
	entry->loader = connection;
	if (connection != NULL)
		LIST_INSERT_HEAD(&gx_entries.loading, entry, in_loading);
}

void
gx_entry_touch(GxCacheEntry *entry)
{
	entry->used_at = gx_now();
	TAILQ_REMOVE(&gx_entries.by_age, entry, by_age);
	TAILQ_INSERT_TAIL(&gx_entries.by_age, entry, by_age);
}

static GxCacheEntry *
give_to_scope(GxCacheEntry *pinned, GxPin *pin)
{
	GxScope *scope = gx_current_scope();

	*pin = (GxPin){scope->pins, pinned};
	scope->pins = pin;
	return pinned;
}

void
gx_entry_pin(GxCacheEntry *entry, GxPin *pin)
{
	entry->pins++;
	hints[bucket_of(entry->id)] = give_to_scope(entry, pin);
}

GxCacheEntry *
gx_entry_try_pin(GxId id, GxPin *pin)
{
	GxCacheEntry *entry = hints[bucket_of(id)];

	if (entry == NULL)
		return NULL;

	/* Only an entry that is both pinned and ready keeps its id. */
	if (entry->pins++ >= 0 && entry->ready && gx_id_equal(entry->id, id))
		return give_to_scope(entry, pin);
	entry->pins--;
	return NULL;
}

void
gx_entry_hold(GxCacheEntry *entry, GxHolding *holding)
{
	holding->next = entry->holdings;
	entry->holdings = holding;
	entry->device_bytes += holding->device_bytes;
	entry->host_bytes += holding->host_bytes;
	entry->spilled_bytes += holding->spilled ? holding->host_bytes : 0;
	entry->unpaged_bytes += holding->spilled && holding->placed == NULL ? holding->host_bytes : 0;
	gx_entries.host_bytes += holding->host_bytes;
}

bool
gx_entry_remove(GxCacheEntry *entry, GxEntryList *removed)
{
	if (!atomic_compare_exchange_strong(&entry->pins, &(int){0}, REMOVED))
		return false;
	GX_ASSERT(gx_entries.host_bytes >= entry->host_bytes);
	entry->ready = false;
	gx_entry_set_loader(entry, NULL);
	if (entry->has_series)
		LIST_REMOVE(entry, in_series);
	LIST_REMOVE(entry, in_bucket);
	TAILQ_REMOVE(&gx_entries.by_check, entry, by_check);
	gx_entries.count--;
	TAILQ_REMOVE(&gx_entries.by_age, entry, by_age);
	TAILQ_INSERT_TAIL(removed, entry, by_age);
	gx_entries.host_bytes -= entry->host_bytes;
	return true;
}

void
gx_entries_free(GxEntryList *removed)
{
	GxCacheEntry *entry;
	GxHolding *next;

	if (TAILQ_EMPTY(removed))
		return;
	TAILQ_FOREACH(entry, removed, by_age)
	{
		for (GxHolding *holding = entry->holdings; holding != NULL; holding = next)
		{
			next = holding->next;
			holding->release(holding);
		}
		free(entry->from);
	}
	pthread_mutex_lock(&gx_entries.lock);
	TAILQ_CONCAT(&vacant, removed, by_age);
	pthread_mutex_unlock(&gx_entries.lock);
}

static bool
needs_lock(const GxCacheEntry *entry, int64_t now)
{
	return entry->discarded || now - entry->used_at > TOUCH_TIME;
}

void
gx_cache_release(GxScope *scope)
{
	GxEntryList removed = TAILQ_HEAD_INITIALIZER(removed);
	int64_t now = gx_now();
	GxPin *pin = scope->pins;

	scope->pins = NULL;
	for (; pin != NULL && !needs_lock(pin->entry, now); pin = pin->next)
		pin->entry->pins--;
	if (pin == NULL)
		return;

	/* The rest are touched together, so that they next need the lock together. */
	pthread_mutex_lock(&gx_entries.lock);
	for (; pin != NULL; pin = pin->next)
	{
		GX_ASSERT(pin->entry->pins > 0);
		gx_entry_touch(pin->entry);
		pin->entry->pins--;
		if (pin->entry->discarded)
			gx_entry_remove(pin->entry, &removed);
	}
	pthread_mutex_unlock(&gx_entries.lock);
	gx_entries_free(&removed);
}

uint64_t
gx_cache_host_bytes(void)
{
	return gx_entries.host_bytes;
}

static GxResidentRow
describe(const GxCacheEntry *entry)
{
	GxResidentRow row = {.database = entry->index.database,
						 .index = entry->index.index,
						 .device_bytes = entry->device_bytes,
						 .host_bytes = entry->host_bytes};

	snprintf(row.kind, sizeof row.kind, "%s", entry->kind);
	for (const GxHolding *holding = entry->holdings; holding != NULL; holding = holding->next)
	{
		if (holding->placed == NULL)
			continue;
		row.device_bytes += holding->placed->resident * GX_PARTITION_SIZE;
		row.traffic.migrated_bytes += holding->placed->traffic.migrated_bytes;
		row.traffic.zero_copy_bytes += holding->placed->traffic.zero_copy_bytes;
	}
	return row;
}

/* Fills up to capacity rows, and returns how many there are. */
static size_t
describe_all(GxResidentRow *rows, size_t capacity)
{
	const GxCacheEntry *entry;
	size_t count = 0;

	pthread_mutex_lock(&gx_entries.lock);
	TAILQ_FOREACH(entry, &gx_entries.by_age, by_age)
		if (entry->ready && count++ < capacity)
			rows[count - 1] = describe(entry);
	pthread_mutex_unlock(&gx_entries.lock);
	return count;
}

void
gx_cache_list(GxBuffer *rows)
{
	size_t capacity = describe_all(NULL, 0);
	GxResidentRow *found = GX_NEW(GxResidentRow, capacity);
	size_t count = describe_all(found, capacity);

	gx_sink_write(&rows->sink, found, GX_MIN(count, capacity) * sizeof *found);
}
