/*
 * shared.h
 *	  The memory that all backends share. It goes when the server stops or crashes.
 */
#ifndef GX_STORE_SHARED_H
#define GX_STORE_SHARED_H

#include "access/xlogdefs.h"
#include "port/atomics.h"
#include "storage/lwlock.h"
#include "storage/spin.h"

#include "store/store.h"

#define GX_FEED_ENTRIES ((uint64) 1 << 17)
#define GX_SHARED_SLOTS 4096
#define GX_PIECE_SLOTS 1024
#define GX_PIECE_BYTES ((uint64) 2 << 20)
#define GX_RELAYS 64
#define GX_RELAY_WORDS 2047
#define GX_MEMO_KEYS 32768
#define GX_MEMO_WAYS 4

/* The heap pages that have changed; see visibility/feed.c. */
typedef struct GxFeed
{
	LWLock lock;			  /* held to read the WAL, and for the next two fields */
	XLogRecPtr next_record;	  /* the first that has not been read */
	TimeLineID timeline;	  /* 0 at the start */
	pg_atomic_uint64 covered; /* every record that ends by this LSN has been read */
	pg_atomic_uint64 credit;  /* bytes of WAL that have been paid for since */
	slock_t adding;			  /* held to move the head */
	pg_atomic_uint64 head;	  /* the position of the next entry, which only grows */
	pg_atomic_uint64 entries[GX_FEED_ENTRIES]; /* a hash of the file, and the block */
} GxFeed;

/* Indexes whose ids collide share a slot, which costs them some time and nothing else. */
typedef struct GxSharedSlot
{
	pg_atomic_uint32 publications;	 /* of masks; see visibility/publish.c */
	pg_atomic_uint32 lookups;		 /* in the heap, for want of a mask */
	pg_atomic_uint64 building_until; /* a large piece of the log; see read/pieces.c */
} GxSharedSlot;

/* See visibility/relay.c. Indexes whose ids collide share one too. */
typedef struct GxRelay
{
	pg_atomic_uint32 sequence; /* odd while it is being written */
	uint64 words[GX_RELAY_WORDS];
} GxRelay;

typedef struct GxSharedPiece
{
	GxId id;
	uint64 position; /* among all the bytes that the ring has had */
	uint64 size;
} GxSharedPiece;

/* The latest pieces of pending logs; see read/pieces.c. */
typedef struct GxPieceRing
{
	LWLock lock;
	uint64 head;
	GxSharedPiece slots[GX_PIECE_SLOTS]; /* by id */
	uint8 bytes[GX_PIECE_BYTES];
} GxPieceRing;

/* See inverted/statistics/memo.h. */
typedef struct GxSharedCount
{
	pg_atomic_uint64 tag;
	pg_atomic_uint64 count;
} GxSharedCount;

typedef struct GxShared
{
	GxSharedCount counts[GX_MEMO_KEYS][GX_MEMO_WAYS]; /* first, so that a key has one cache line */
	GxId run;					/* tells files of this run of the server from older ones */
	pg_atomic_uint64 tidied_at; /* when old files were last removed, as a time_t */
	GxSharedSlot slots[GX_SHARED_SLOTS];
	GxRelay relays[GX_RELAYS];
	GxFeed feed;
	GxPieceRing pieces;
} GxShared;

extern GxShared *gx_shared(void);

static inline GxSharedSlot *
gx_shared_slot(const GxView *view)
{
	return &gx_shared()->slots[view->id.low % GX_SHARED_SLOTS];
}

#endif
