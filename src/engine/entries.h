/*
 * entries.h
 *	  The table behind the cache; shared by blobs.c, derive.c and evict.c.
 */
#ifndef GX_ENTRIES_H
#define GX_ENTRIES_H

#include <sys/queue.h>

#include "engine/cache.h"
#include "gpu.h"

/* A blob, or a structure derived from blobs. */
struct GxDerived
{
	LIST_ENTRY(GxDerived) in_bucket;
	TAILQ_ENTRY(GxDerived) by_age;
	GxId id;
	const char *kind;
	GxIndexName index;
	bool ready;
	bool failed; /* freed with its builder's pin, since kernels may still use its memory */
	int pins;
	int64_t used_at;
	void *value;
	GxHolding *holdings;
	uint64_t device_bytes;
	uint64_t host_bytes;
	uint64_t spilled_bytes;	 /* on the host for want of device memory */
	uint64_t stranded_bytes; /* of those, the ones that are not paged either */

	/* for a blob */
	bool is_blob;
	uint64_t size;
	double demand;
	const void *loader;
	uint64_t last_sum; /* the latest call of gx_cache_awaited_bytes that counted it */

	/* for a derived structure */
	int64_t built_at;
	int64_t build_time;
	bool has_variant;
	int nfrom;
	GxId from[];
};

typedef struct GxDerived GxCacheEntry;
typedef TAILQ_HEAD(GxEntryList, GxDerived) GxEntryList;

typedef struct GxEntries
{
	pthread_mutex_t lock;			 /* guards all of this, and every entry */
	GxEntryList by_age;				 /* the longest unused first */
	atomic_uint_fast64_t host_bytes; /* these two may be read without the lock */
	atomic_uint_fast64_t host_limit;
} GxEntries;

extern GxEntries gx_entries;

typedef struct GxPin
{
	struct GxPin *next;
	GxCacheEntry *entry;
} GxPin;

/* These need the lock, and never fail the job. gx_entry_add gives NULL if memory is out. */
extern GxCacheEntry *gx_entry_find(GxId id);
extern GxCacheEntry *gx_entry_add(GxId id, const char *kind, int nfrom);
extern void gx_entry_touch(GxCacheEntry *entry);
extern void gx_entry_pin(GxCacheEntry *entry, GxPin *pin);
extern void gx_entry_hold(GxCacheEntry *entry, GxHolding *holding);

/* Moves an entry from the table to a list, which gx_entries_free takes once the lock is gone. */
extern void gx_entry_remove(GxCacheEntry *entry, GxEntryList *doomed);
extern void gx_entries_free(GxEntryList *doomed);

#endif
