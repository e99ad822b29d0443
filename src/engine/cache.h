/*
 * cache.h
 *	  The engine's cache of blobs and of the structures derived from them.
 *
 * A job pins what it uses until its scope ends, and nothing pinned is dropped.
 */
#ifndef GX_CACHE_H
#define GX_CACHE_H

#include "engine/host.h"
#include "engine/protocol.h"
#include "gpu.h"

/* Records which blobs are current in an index, so that the others can be dropped. */
extern void gx_cache_note_index(const GxRequestIndex *index, const GxId *current);

typedef enum GxBlobState
{
	GX_PRESENT,
	GX_WANTED,	 /* the caller's connection is now the one expected to load it */
	GX_ARRIVING, /* another connection should have loaded it in a few milliseconds */
	GX_ABSENT
} GxBlobState;

/*
 * Pins a blob and fills in *blob if it is cached. Otherwise adds cost, in microseconds, to what
 * its absence has cost so far, which decides when it is worth loading. Unless NULL, enclosed has
 * the blob's bytes, which are then cached at once.
 */
extern GxBlobState gx_cache_find(const GxIndexName *index, const GxBlobName *name,
								 const void *enclosed, double cost, const void *connection,
								 GxBlob *blob);

/* The memory that some wanted blobs, which may repeat, will take. */
extern uint64_t gx_cache_awaited_bytes(const GxId *ids, size_t count);

/* Takes in a wanted blob from a shared file. Returns false if there is no room. */
extern bool gx_cache_store(GxId id, int fd);

/* Lets other connections load what this one was expected to. */
extern void gx_cache_cancel_loads(const void *connection);

/* Unpins everything that the scope used. */
extern void gx_cache_release(GxScope *scope);

extern void gx_cache_set_host_limit(uint64_t bytes);
extern uint64_t gx_cache_host_bytes(void);

/*
 * Evicts until size more bytes fit under the host limit, beside the cache and all working memory;
 * false if they cannot. It can wait for a kernel, so the main thread never calls it.
 */
extern bool gx_make_host_room(uint64_t size);

/*
 * Drops what belongs to dropped indexes or replaced segments, or exceeds the host limit. A large
 * cache takes several calls to go through.
 */
extern void gx_cache_tidy(void);

/* Drops everything that is not pinned. */
extern void gx_cache_clear(void);

/* Appends a GxResidentRow for each entry. */
extern void gx_cache_list(GxBuffer *rows);

#endif
