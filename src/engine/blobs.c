/*
 * blobs.c
 *	  Brings blobs into the cache: when one is worth loading, and which backend loads it.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/clock.h"
#include "engine/entries.h"

/* A blob is loaded once its absence has cost an eighth of the load, at a gigabyte a second. */
#define BYTES_PER_MICROSECOND_OF_DEMAND 8000

/* Another backend may take over a load after this long, plus the time at 50 MB a second. */
#define LOAD_PATIENCE (2 * GX_SECOND)
#define LOAD_TIME_PER_BYTE 20

/* Others wait for the load of a blob of up to this size, until it has taken this long. */
#define SHORT_LOAD_BYTES ((uint64_t) 4 << 20)
#define SHORT_LOAD_TIME (10 * GX_MILLISECOND)

#define BLOB_ALIGNMENT 128

typedef struct Mapping
{
	GxHolding holding;
	void *bytes;
} Mapping;

static GxBlobState
want(GxCacheEntry *entry, double cost, const void *connection)
{
	int64_t patience = LOAD_PATIENCE + (int64_t) entry->size * LOAD_TIME_PER_BYTE;
	int64_t waited = gx_now() - entry->used_at;

	if (entry->loader != NULL && entry->loader != connection && waited < patience)
		return entry->size <= SHORT_LOAD_BYTES && waited < SHORT_LOAD_TIME ? GX_ARRIVING
																		   : GX_ABSENT;
	gx_entry_touch(entry);
	entry->demand += cost;

	/* Written so that a cost of NaN loads nothing. */
	if (!(entry->demand * BYTES_PER_MICROSECOND_OF_DEMAND >= (double) entry->size))
		return GX_ABSENT;
	gx_entry_set_loader(entry, connection);
	return GX_WANTED;
}

static void
make_ready(GxCacheEntry *entry, GxHolding *holding, void *bytes)
{
	gx_entry_hold(entry, holding);
	gx_entry_touch(entry);
	entry->value = bytes;
	gx_entry_set_loader(entry, NULL);
	entry->ready = true;
}

static void
free_copy(GxHolding *holding)
{
	free(holding);
}

/* Makes a small blob ready, unless memory is out. */
static void
copy_in(GxCacheEntry *entry, const void *bytes)
{
	size_t size = sizeof(GxHolding) + BLOB_ALIGNMENT + entry->size + GX_BLOB_SLACK;
	GxHolding *holding = calloc(1, size);
	uint8_t *room;

	if (holding == NULL)
		return;
	*holding = (GxHolding){.release = free_copy, .host_bytes = size};
	room = (uint8_t *) (holding + 1);
	make_ready(entry, holding,
			   memcpy(room + -(uintptr_t) room % BLOB_ALIGNMENT, bytes, entry->size));
}

GxBlobState
gx_cache_find(const GxIndexName *index, const GxBlobName *name, const void *enclosed, double cost,
			  const void *connection, GxBlob *blob)
{
	GxPin *pin = GX_NEW(GxPin, 1);
	GxBlobState presence = GX_ABSENT;
	GxCacheEntry *entry = gx_entry_try_pin(name->id, pin);
	bool matches;

	if (entry != NULL && entry->is_blob && entry->size == name->size &&
		entry->index.index == index->index && entry->index.database == index->database)
	{
		*blob = (GxBlob){.id = name->id, .size = name->size, .bytes = entry->value};
		return GX_PRESENT;
	}
	pin = GX_NEW(GxPin, 1);
	pthread_mutex_lock(&gx_entries.lock);
	entry = gx_entry_find(name->id);
	if (entry == NULL && (entry = gx_entry_add(name->id, "segment", 0)) != NULL)
	{
		entry->is_blob = true;
		entry->size = name->size;
	}
	matches = entry != NULL && entry->is_blob && entry->size == name->size;
	if (matches)
	{
		entry->index = *index;
		if (!entry->ready && enclosed != NULL)
			copy_in(entry, enclosed);
		presence = entry->ready ? GX_PRESENT : want(entry, cost, connection);
	}
	if (presence == GX_PRESENT)
	{
		gx_entry_pin(entry, pin);
		*blob = (GxBlob){.id = name->id, .size = name->size, .bytes = entry->value};
	}
	pthread_mutex_unlock(&gx_entries.lock);
	if (!matches)
		gx_fail(GX_ERROR_MEMORY, "the engine could not cache a segment");
	return presence;
}

static void
unmap(GxHolding *holding)
{
	munmap(((Mapping *) holding)->bytes, holding->host_bytes);
	free(holding);
}

static uint64_t
whole_pages(uint64_t size)
{
	return GX_ROUND_UP(size, (uint64_t) getpagesize());
}

/* The mapped size of a blob that is still to be loaded, or 0. */
static uint64_t
awaited_size(const GxCacheEntry *entry)
{
	return entry != NULL && entry->is_blob && !entry->ready ? entry->size + GX_BLOB_SLACK : 0;
}

uint64_t
gx_cache_awaited_bytes(const GxId *ids, size_t count)
{
	static uint64_t sums;
	uint64_t bytes = 0;

	pthread_mutex_lock(&gx_entries.lock);
	sums++;
	for (size_t i = 0; i < count; i++)
	{
		GxCacheEntry *entry = gx_entry_find(ids[i]);

		if (entry != NULL && entry->last_sum != sums)
		{
			entry->last_sum = sums;
			bytes += whole_pages(awaited_size(entry));
		}
	}
	pthread_mutex_unlock(&gx_entries.lock);
	return bytes;
}

bool
gx_cache_store(GxId id, int fd)
{
	Mapping *mapping;
	GxCacheEntry *entry;
	uint64_t size;

	pthread_mutex_lock(&gx_entries.lock);
	size = awaited_size(gx_entry_find(id));
	pthread_mutex_unlock(&gx_entries.lock);
	if (size == 0)
		return true;
	if (size > gx_cache_host_limit() || (mapping = malloc(sizeof *mapping)) == NULL)
		return false;
	*mapping = (Mapping){{.release = unmap, .host_bytes = whole_pages(size)},
						 gx_shared_map(fd, size, false)};
	if (mapping->bytes == NULL)
	{
		free(mapping);
		return false;
	}

	pthread_mutex_lock(&gx_entries.lock);
	entry = gx_entry_find(id);
	if (awaited_size(entry) == size)
		make_ready(entry, &mapping->holding, mapping->bytes);
	else
		unmap(&mapping->holding);
	pthread_mutex_unlock(&gx_entries.lock);
	return true;
}

void
gx_cache_cancel_loads(const void *connection)
{
	GxCacheEntry *next;

	pthread_mutex_lock(&gx_entries.lock);
	for (GxCacheEntry *entry = LIST_FIRST(&gx_entries.loading); entry != NULL; entry = next)
	{
		next = LIST_NEXT(entry, in_loading);
		if (entry->loader == connection)
			gx_entry_set_loader(entry, NULL);
	}
	pthread_mutex_unlock(&gx_entries.lock);
}
