/*
 * evict.c
 *	  Decides what leaves the cache: outdated entries, and the longest unused when memory is short.
 */
#include "core/clock.h"
#include "engine/entries.h"
#include "engine/heap.h"

/* How long an unused entry stays once it is outdated, for the cursors that may still need it. */
#define GRACE (2 * GX_SECOND)

/* How long a structure for one snapshot, and the demand for an absent blob, are remembered. */
#define VARIANT_LIFE (5 * GX_SECOND)
#define DEMAND_LIFE (600 * GX_SECOND)

/* How long one that lingers is, so that a query now and then need not build it anew. */
#define LINGERING_LIFE (600 * GX_SECOND)

/*
 * A structure keeps its device memory until it has been unused for this many times its build. So
 * queries that compete for the memory spend at most a tenth of the time on rebuilding.
 */
#define IDLE_BUILDS 10
#define LONG_IDLE_TIME (5 * GX_SECOND)

/*
 * One tidying goes round the indexes and the entries until it has passed so many that stay. Its
 * cost therefore follows what is dropped, and not the size of the cache.
 */
#define INDEXES_PER_TIDYING 192
#define ENTRIES_PER_TIDYING 768

/* Requests get a turn at the lock after so many entries. */
#define ENTRIES_PER_LOCK 64

static bool
has_lost_a_source(const GxCacheEntry *entry)
{
	for (int i = 0; i < entry->nfrom; i++)
		if (!gx_id_equal(entry->from[i], (GxId){0, 0}) && gx_entry_find(entry->from[i]) == NULL)
			return true;
	return false;
}

static bool
holds_device_memory(const GxCacheEntry *entry)
{
	return entry->device_bytes > 0;
}

static bool
is_idle(const GxCacheEntry *entry)
{
	return holds_device_memory(entry) &&
		   gx_now() - entry->used_at >= IDLE_BUILDS * entry->build_time;
}

static bool
is_long_idle(const GxCacheEntry *entry)
{
	return is_idle(entry) && gx_now() - entry->used_at > LONG_IDLE_TIME;
}

/* The device memory that a new structure could have, by evicting only what is long idle. */
static uint64_t
device_room(GxGpuUsage device)
{
	const GxCacheEntry *entry;

	TAILQ_FOREACH(entry, &gx_entries.by_age, by_age)
		device.room += entry->pins == 0 && is_long_idle(entry) ? entry->device_bytes : 0;
	return device.room;
}

/* What one tidying knows. */
typedef struct Tidying
{
	int64_t now;
	GxGpuUsage device;
	uint64_t room; /* device_room(), which few entries need; UINT64_MAX until one does */
} Tidying;

/* Whether a structure in use has spilled to the host, and would by now fit twice over. */
static bool
would_fit(const GxCacheEntry *entry, Tidying *tidying)
{
	if (entry->spilled_bytes == 0 || tidying->now - entry->used_at > LONG_IDLE_TIME ||
		tidying->now - entry->built_at < IDLE_BUILDS * entry->build_time)
		return false;
	if (tidying->room == UINT64_MAX)
		tidying->room = device_room(tidying->device);
	return entry->spilled_bytes < tidying->room / 2 ||
		   (entry->unpaged_bytes > 0 &&
			entry->unpaged_bytes < (tidying->room + tidying->device.frames) / 2);
}

static bool
is_outdated(const GxCacheEntry *entry, Tidying *tidying)
{
	int64_t idle = tidying->now - entry->used_at;

	if (entry->is_blob)
		return entry->loader == NULL && idle > GRACE &&
			   (!gx_entry_is_current(entry) || (!entry->ready && idle > DEMAND_LIFE));

	/* One that would fit is dropped so that its next use builds it on the device. */
	return entry->discarded ||
		   (entry->has_variant && idle > (entry->lingers ? LINGERING_LIFE : VARIANT_LIFE)) ||
		   has_lost_a_source(entry) || would_fit(entry, tidying);
}

/* Checks the entries whose turn it is, and returns how many of them stay. */
static size_t
check_entries(size_t count, Tidying *tidying)
{
	GxEntryList removed = TAILQ_HEAD_INITIALIZER(removed);
	GxCacheEntry *entry;
	size_t kept = 0;

	pthread_mutex_lock(&gx_entries.lock);
	for (; count > 0 && (entry = gx_entry_next_to_check()) != NULL; count--)
	{
		if (entry->pins > 0 || !is_outdated(entry, tidying) || !gx_entry_remove(entry, &removed))
			kept++;
	}
	pthread_mutex_unlock(&gx_entries.lock);
	gx_entries_free(&removed);
	return kept;
}

void
gx_cache_tidy(void)
{
	Tidying tidying = {gx_now(), gx_gpu_usage(), UINT64_MAX};
	size_t left = gx_entries.count;

	gx_forget_dropped_indexes(INDEXES_PER_TIDYING);
	for (size_t kept = 0, count; left > 0 && kept < ENTRIES_PER_TIDYING; left -= count)
	{
		count = GX_MIN(left, ENTRIES_PER_LOCK);
		kept += check_entries(count, &tidying);
	}
	gx_make_host_room(0);
}

/* Drops the longest unused entry that passes a test; false if there is none. */
static bool
evict_one(bool (*test)(const GxCacheEntry *entry))
{
	GxEntryList removed = TAILQ_HEAD_INITIALIZER(removed);
	GxCacheEntry *entry;
	bool found;

	pthread_mutex_lock(&gx_entries.lock);
	TAILQ_FOREACH(entry, &gx_entries.by_age, by_age)
		if (entry->pins == 0 && (test == NULL || test(entry)) && gx_entry_remove(entry, &removed))
			break;
	found = entry != NULL;
	pthread_mutex_unlock(&gx_entries.lock);
	gx_entries_free(&removed);
	return found;
}

static bool
holds_host_memory(const GxCacheEntry *entry)
{
	return entry->host_bytes > 0;
}

bool
gx_cache_evict_device(GxEviction eviction)
{
	return evict_one(eviction == GX_EVICT_ANY	 ? holds_device_memory
					 : eviction == GX_EVICT_IDLE ? is_idle
												 : is_long_idle);
}

bool
gx_make_host_room(uint64_t size)
{
	uint64_t limit = gx_entries.host_limit;

	while (gx_cache_host_bytes() + gx_working_bytes() + gx_heap_spare_bytes() + size > limit)
	{
		if (gx_heap_drop_spares(0))
			continue;
		if (gx_working_bytes() + size > limit || !evict_one(holds_host_memory))
			return gx_cache_host_bytes() + gx_working_bytes() + size <= limit;
	}
	return true;
}

void
gx_cache_set_host_limit(uint64_t bytes)
{
	gx_entries.host_limit = bytes;
}

uint64_t
gx_cache_host_limit(void)
{
	return gx_entries.host_limit;
}

void
gx_cache_clear(void)
{
	while (evict_one(NULL))
		;
}
