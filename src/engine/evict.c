/*
 * evict.c
 *	  Decides what leaves the cache: outdated entries, and the longest unused when memory is short.
 */
#include <stdlib.h>
#include <sys/stat.h>

#include "core/clock.h"
#include "engine/entries.h"
#include "engine/heap.h"

/* How long an unused entry stays once it is outdated, for the cursors that may still need it. */
#define GRACE (2 * GX_SECOND)

/* How long a structure for one snapshot, and the demand for an absent blob, are remembered. */
#define VARIANT_LIFE (5 * GX_SECOND)
#define DEMAND_LIFE (600 * GX_SECOND)

/*
 * A structure keeps its device memory until it has been unused for this many times its build. So
 * queries that compete for the memory spend at most a tenth of the time on rebuilding.
 */
#define BUILDS_OF_REST 10
#define LONG_IDLE_TIME (5 * GX_SECOND)

/* An index as the latest request described it. */
typedef struct Index
{
	struct Index *next;
	GxIndexName name;
	uint32_t ncurrent;
	GxId mask; /* from the latest request that had one */
	GxId current[];
} Index;

static Index *indexes;

/* The link that points at an index, or the NULL one at the list's end. */
static Index **
find_index(const GxIndexName *name)
{
	Index **link = &indexes;

	while (*link != NULL &&
		   ((*link)->name.index != name->index || (*link)->name.database != name->database))
		link = &(*link)->next;
	return link;
}

static void
forget_index(Index **link)
{
	Index *index = *link;

	*link = index->next;
	free(index);
}

void
gx_cache_note_index(const GxRequestIndex *described, const GxId *current)
{
	size_t size = described->ncurrent * sizeof(GxId);
	Index **known;
	Index *index;

	pthread_mutex_lock(&gx_entries.lock);
	known = find_index(&described->name);
	if ((*known == NULL || (*known)->ncurrent != described->ncurrent ||
		 strcmp((*known)->name.path, described->name.path) != 0 ||
		 memcmp((*known)->current, current, size) != 0) &&
		(index = malloc(sizeof *index + size)) != NULL)
	{
		GxId mask = *known != NULL ? (*known)->mask : (GxId){0, 0};

		if (*known != NULL)
			forget_index(known);
		*index = (Index){indexes, described->name, described->ncurrent, mask};
		memcpy(index->current, current, size);
		indexes = index;
		known = &indexes;
	}
	if (*known != NULL && described->mask.size > 0)
		(*known)->mask = described->mask.id;
	pthread_mutex_unlock(&gx_entries.lock);
}

/* DROP, REINDEX and TRUNCATE all empty or remove the file, on a standby too. */
static void
forget_dropped_indexes(void)
{
	for (Index **link = &indexes; *link != NULL;)
	{
		struct stat status;

		if (stat((*link)->name.path, &status) != 0 || status.st_size == 0)
			forget_index(link);
		else
			link = &(*link)->next;
	}
}

static bool
is_current(const GxCacheEntry *blob)
{
	const Index *index = *find_index(&blob->index);

	for (uint32_t i = 0; index != NULL && i < index->ncurrent; i++)
		if (gx_id_equal(index->current[i], blob->id))
			return true;
	return index != NULL && gx_id_equal(index->mask, blob->id);
}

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
		   gx_now() - entry->used_at >= BUILDS_OF_REST * entry->build_time;
}

static bool
is_long_idle(const GxCacheEntry *entry)
{
	return is_idle(entry) && gx_now() - entry->used_at > LONG_IDLE_TIME;
}

/* Whether a structure in use has spilled to the host, and would by now fit twice over. */
static bool
would_fit(const GxCacheEntry *entry, int64_t now, GxGpuUsage device)
{
	if (now - entry->used_at > LONG_IDLE_TIME ||
		now - entry->built_at < BUILDS_OF_REST * entry->build_time)
		return false;
	return (entry->spilled_bytes > 0 && entry->spilled_bytes < device.room / 2) ||
		   (entry->stranded_bytes > 0 && entry->stranded_bytes < (device.room + device.frames) / 2);
}

static bool
is_outdated(const GxCacheEntry *entry, int64_t now, GxGpuUsage device)
{
	int64_t idle = now - entry->used_at;

	if (entry->is_blob)
		return entry->loader == NULL && idle > GRACE &&
			   (!is_current(entry) || (!entry->ready && idle > DEMAND_LIFE));
	return (entry->has_variant && idle > VARIANT_LIFE) || has_lost_a_source(entry) ||
		   would_fit(entry, now, device);
}

void
gx_cache_tidy(void)
{
	GxEntryList doomed = TAILQ_HEAD_INITIALIZER(doomed);
	GxGpuUsage device = gx_gpu_usage();
	int64_t now = gx_now();
	GxCacheEntry *next;

	pthread_mutex_lock(&gx_entries.lock);
	forget_dropped_indexes();
	TAILQ_FOREACH(next, &gx_entries.by_age, by_age)
		device.room += next->pins == 0 && is_long_idle(next) ? next->device_bytes : 0;
	for (GxCacheEntry *entry = TAILQ_FIRST(&gx_entries.by_age); entry != NULL; entry = next)
	{
		next = TAILQ_NEXT(entry, by_age);
		if (entry->pins == 0 && is_outdated(entry, now, device))
			gx_entry_remove(entry, &doomed);
	}
	pthread_mutex_unlock(&gx_entries.lock);
	gx_entries_free(&doomed);
	gx_make_host_room(0);
}

/* Drops the longest unused entry that passes a test; false if there is none. */
static bool
evict_one(bool (*test)(const GxCacheEntry *entry))
{
	GxEntryList doomed = TAILQ_HEAD_INITIALIZER(doomed);
	GxCacheEntry *entry;
	bool found;

	pthread_mutex_lock(&gx_entries.lock);
	TAILQ_FOREACH(entry, &gx_entries.by_age, by_age)
		if (entry->pins == 0 && (test == NULL || test(entry)))
			break;
	found = entry != NULL;
	if (found)
		gx_entry_remove(entry, &doomed);
	pthread_mutex_unlock(&gx_entries.lock);
	gx_entries_free(&doomed);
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
