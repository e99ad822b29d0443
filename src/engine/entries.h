/*
 * entries.h
 *	  The table behind the cache; shared by blobs.c, derive.c, evict.c and indexes.c.
 *
 * A job over a table that is being written uses some tens of entries, so it pins and unpins the
 * ready ones without the lock. It finds one through a hint, which may be stale. That is safe since
 * an entry's memory is only ever reused for another entry, and a removed one refuses pins.
 */
#ifndef GX_ENTRIES_H
#define GX_ENTRIES_H

#include <sys/queue.h>

#include "engine/cache.h"
#include "gpu.h"

/* A blob, or a structure derived from blobs. */
struct GxDerived
{
	/* Jobs reach these through hints at any time. The rest is cleared when the memory is reused. */
	_Alignas(64) atomic_int pins; /* negative once it is removed */
	atomic_bool ready;

	_Alignas(64) GxId id;
	LIST_ENTRY(GxDerived) in_bucket;
	TAILQ_ENTRY(GxDerived) by_age;
	TAILQ_ENTRY(GxDerived) by_check;
	const char *kind;
	GxIndexName index;
	bool discarded; /* failed, or a spare. Kernels may use it until its builder's pin goes */
	atomic_int_fast64_t used_at;
	void *value;
	GxHolding *holdings;
	uint64_t device_bytes;
	uint64_t host_bytes;
	uint64_t spilled_bytes; /* on the host for want of device memory */
	uint64_t unpaged_bytes; /* of those, the ones that are not paged either */

	/* for a blob */
	bool is_blob;
	uint64_t size;
	double demand;		/* the microseconds that its absence has cost */
	const void *loader; /* the connection that is to load it, or NULL */
	LIST_ENTRY(GxDerived) in_loading;
	uint64_t last_sum; /* the latest call of gx_cache_awaited_bytes that counted it */

	/* for a derived structure */
	int64_t built_at;
	int64_t build_time;
	bool has_variant;
	bool lingers; /* it is the latest of a series whose keys say so */
	bool has_series;
	GxId series; /* with the kind folded in */
	LIST_ENTRY(GxDerived) in_series;
	int nfrom;
	GxId *from;
};

typedef struct GxDerived GxCacheEntry;
typedef TAILQ_HEAD(GxEntryList, GxDerived) GxEntryList;

#define GX_SERIES_LISTS 4096

typedef LIST_HEAD(GxSeriesList, GxDerived) GxSeriesList;

typedef struct GxEntries
{
	pthread_mutex_t lock; /* guards all this and every entry; atomics may be read without it */
	GxEntryList by_age;	  /* the longest unused first */
	GxEntryList by_check; /* in the order in which tidying comes to them */
	LIST_HEAD(, GxDerived) loading;		  /* those with a loader */
	GxSeriesList serial[GX_SERIES_LISTS]; /* those with a series, by its id */
	atomic_size_t count;
	atomic_uint_fast64_t host_bytes;
	atomic_uint_fast64_t host_limit;
} GxEntries;

extern GxEntries gx_entries;

typedef struct GxPin
{
	struct GxPin *next;
	GxCacheEntry *entry;
} GxPin;

/* Pins a ready entry without the lock. Returns NULL if that takes the lock, or cannot be done. */
extern GxCacheEntry *gx_entry_try_pin(GxId id, GxPin *pin);

/* These need the lock, and never fail the job. gx_entry_add gives NULL if memory is out. */
extern GxCacheEntry *gx_entry_find(GxId id);
extern GxCacheEntry *gx_entry_add(GxId id, const char *kind, int nfrom);
extern void gx_entry_touch(GxCacheEntry *entry);
extern void gx_entry_pin(GxCacheEntry *entry, GxPin *pin);
extern void gx_entry_hold(GxCacheEntry *entry, GxHolding *holding);
extern void gx_entry_set_loader(GxCacheEntry *entry, const void *connection);

/* Gives each entry in turn, round and round; NULL if there are none. */
extern GxCacheEntry *gx_entry_next_to_check(void);

/* Whether the latest request about a blob's index still named the blob. */
extern bool gx_entry_is_current(const GxCacheEntry *blob);

/*
 * Moves an entry from the table to a list, which gx_entries_free takes once the lock is gone.
 * Returns false, and does nothing, if it is pinned.
 */
extern bool gx_entry_remove(GxCacheEntry *entry, GxEntryList *removed);
extern void gx_entries_free(GxEntryList *removed);

/* Takes the lock, and checks indexes in turn until so many have proved to exist, or all. */
extern void gx_forget_dropped_indexes(size_t most_kept);

#endif
