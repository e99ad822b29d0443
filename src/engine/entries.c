/*
 * entries.c
 *	  The table behind the cache: look-up by id, age order, pins and byte counts.
 */
#include <stdio.h>
#include <stdlib.h>

#include "core/clock.h"
#include "engine/entries.h"

#define BUCKETS 16384

/* An entry that was touched this recently keeps its place in the order of age. */
#define TOUCH_TIME (100 * GX_MICROSECOND)

/*
 * A job takes the lock for each segment and structure, briefly, so waiters spin before they sleep.
 */
#ifdef PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP
#define LOCK_INITIALIZER PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP
#else
#define LOCK_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#endif

GxEntries gx_entries = {.lock = LOCK_INITIALIZER,
						.by_age = TAILQ_HEAD_INITIALIZER(gx_entries.by_age),
						.by_check = TAILQ_HEAD_INITIALIZER(gx_entries.by_check),
						.host_limit = UINT64_MAX / 2};

static LIST_HEAD(, GxDerived) buckets[BUCKETS];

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
		if (gx_id_equal(entry->id, id) && !entry->failed)
			return entry;
	return NULL;
}

GxCacheEntry *
gx_entry_add(GxId id, const char *kind, int nfrom)
{
	GxCacheEntry *entry = calloc(1, sizeof *entry + nfrom * sizeof(GxId));

	if (entry == NULL)
		return NULL;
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

void
gx_entry_pin(GxCacheEntry *entry, GxPin *pin)
{
	GxScope *scope = gx_current_scope();

	entry->pins++;
	*pin = (GxPin){scope->pins, entry};
	scope->pins = pin;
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

void
gx_entry_remove(GxCacheEntry *entry, GxEntryList *removed)
{
	GX_ASSERT(entry->pins == 0 && gx_entries.host_bytes >= entry->host_bytes);
	gx_entry_set_loader(entry, NULL);
	if (entry->has_series)
		LIST_REMOVE(entry, in_series);
	LIST_REMOVE(entry, in_bucket);
	TAILQ_REMOVE(&gx_entries.by_check, entry, by_check);
	gx_entries.count--;
	TAILQ_REMOVE(&gx_entries.by_age, entry, by_age);
	TAILQ_INSERT_TAIL(removed, entry, by_age);
	gx_entries.host_bytes -= entry->host_bytes;
}

void
gx_entries_free(GxEntryList *removed)
{
	GxCacheEntry *next_entry;
	GxHolding *next_holding;

	for (GxCacheEntry *entry = TAILQ_FIRST(removed); entry != NULL; entry = next_entry)
	{
		next_entry = TAILQ_NEXT(entry, by_age);
		for (GxHolding *holding = entry->holdings; holding != NULL; holding = next_holding)
		{
			next_holding = holding->next;
			holding->release(holding);
		}
		free(entry);
	}
}

void
gx_cache_release(GxScope *scope)
{
	GxEntryList removed = TAILQ_HEAD_INITIALIZER(removed);
	int64_t now = gx_now();

	pthread_mutex_lock(&gx_entries.lock);
	for (GxPin *pin = scope->pins; pin != NULL; pin = pin->next)
	{
		GX_ASSERT(pin->entry->pins > 0);
		pin->entry->pins--;
		if (pin->entry->failed)
			gx_entry_remove(pin->entry, &removed);
		else if (now - pin->entry->used_at > TOUCH_TIME)
			gx_entry_touch(pin->entry);
	}
	scope->pins = NULL;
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
