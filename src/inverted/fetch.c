/*
 * fetch.c
 *	  Reads the table's rows behind a list of hits.
 *
 * Cache misses bound the speed, so each page passes three stages: it is pinned, and its line
 * pointers start to load; its rows start to load; it is locked, once for all its adjacent hits.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"

#include "compat.h"
#include "inverted/fetch.h"
#include "store/visibility/heap.h"

/* The most pages that are pinned at once. */
#define STAGED_PAGES 4

/* How many hits ahead pages are asked of the disk. */
#define DISK_DISTANCE 16

/* A pinned page, and its adjacent hits. */
typedef struct StagedPage
{
	Buffer buffer;
	const GxInvHit *first;
	const GxInvHit *end;
} StagedPage;

struct GxFetcher
{
	GxHeapReader reader;
	TupleTableSlot *slot;
	uint64 count;
	uint64 cached_pages; /* found in shared buffers since the last that was not */

	const GxInvHit *next;
	const GxInvHit *unstaged;
	const GxInvHit *end;
	StagedPage staged[STAGED_PAGES]; /* a ring */
	uint64 pinned;					 /* pages that have entered it */
	uint64 unpinned;

	const StagedPage *current;					 /* the oldest in the ring, or NULL */
	OffsetNumber versions[MaxHeapTuplesPerPage]; /* of its hits; invalid if none is visible */
	HeapTupleData tuple;
};

static inline BlockNumber
block_of(const GxInvHit *hit)
{
	return GX_TID_BLOCK(gx_inv_tid(hit->tagged));
}

static inline OffsetNumber
offset_of(const GxInvHit *hit)
{
	return GX_TID_OFFSET(gx_inv_tid(hit->tagged));
}

/* Where a hit's line pointer is, if the page has such a line. It is within the page anyway. */
static inline ItemId
line_of(Page page, const GxInvHit *hit)
{
	return ((PageHeader) page)->pd_linp + (offset_of(hit) - 1U) % (MaxHeapTuplesPerPage + 1);
}

GxFetcher *
gx_fetcher_open(Relation heap, Snapshot snapshot, TupleTableSlot *slot)
{
	GxFetcher *fetcher = memset(palloc(sizeof(GxFetcher)), 0, offsetof(GxFetcher, versions));

	fetcher->reader = gx_heap_begin(heap, snapshot, 0);
	fetcher->slot = slot;
	fetcher->tuple.t_tableOid = RelationGetRelid(heap);
	return fetcher;
}

static void
unpin_page(GxFetcher *fetcher)
{
	ReleaseBuffer(fetcher->staged[fetcher->unpinned++ % STAGED_PAGES].buffer);
	fetcher->current = NULL;
}

void
gx_fetcher_start(GxFetcher *fetcher, const GxInvHit *hits, size_t count)
{
	while (fetcher->unpinned < fetcher->pinned)
		unpin_page(fetcher);
	fetcher->next = fetcher->unstaged = hits;
	fetcher->end = count > 0 ? hits + count : hits;
}

/* Starts reading a later hit's page from disk, for as long as some pages turn out to need that. */
static void
ask_disk(GxFetcher *fetcher, const GxInvHit *hit)
{
	BlockNumber block = block_of(hit);

	if (block == block_of(hit - 1) ||
		(fetcher->cached_pages > DISK_DISTANCE && block % DISK_DISTANCE != 0))
		return;
	if (PrefetchBuffer(fetcher->reader.heap, MAIN_FORKNUM, block).initiated_io)
		fetcher->cached_pages = 0;
	else
		fetcher->cached_pages++;
}

/* Adds the next hits' page to the ring. */
static void
pin_page(GxFetcher *fetcher)
{
	const GxInvHit *first = fetcher->unstaged;
	const GxInvHit *hit = first;
	Buffer buffer = ReadBuffer(fetcher->reader.heap, block_of(first));
	Page page = BufferGetPage(buffer);

	__builtin_prefetch(page);
	for (; hit < fetcher->end && hit - first < MaxHeapTuplesPerPage &&
		   block_of(hit) == block_of(first);
		 hit++)
	{
		__builtin_prefetch(line_of(page, hit));
		if (fetcher->end - hit > DISK_DISTANCE)
			ask_disk(fetcher, hit + DISK_DISTANCE);
	}
	fetcher->staged[fetcher->pinned++ % STAGED_PAGES] = (StagedPage){buffer, first, hit};
	fetcher->unstaged = hit;
}

/* Reads line pointers without a lock, which at worst loads the wrong bytes of the page. */
static void
load_rows(const StagedPage *staged)
{
	Page page = BufferGetPage(staged->buffer);

	for (const GxInvHit *hit = staged->first; hit < staged->end; hit++)
	{
		ItemIdData line = *line_of(page, hit);

		__builtin_prefetch(page + line.lp_off % BLCKSZ);
		__builtin_prefetch(page + (line.lp_off + Min(line.lp_len, 64)) % BLCKSZ);
		__builtin_prefetch(page + (line.lp_off + line.lp_len - 1U) % BLCKSZ);
	}
}

/*
 * Moves each page on by a stage. The ring fills gradually, since a scan may stop at its first row.
 */
static void
turn_page(GxFetcher *fetcher)
{
	const StagedPage *staged;

	CHECK_FOR_INTERRUPTS();
	if (fetcher->current != NULL)
		unpin_page(fetcher);
	while (fetcher->unstaged < fetcher->end &&
		   fetcher->pinned - fetcher->unpinned < Min(fetcher->unpinned + 1, STAGED_PAGES))
		pin_page(fetcher);
	if (fetcher->pinned - fetcher->unpinned > 1)
		load_rows(&fetcher->staged[(fetcher->unpinned + 1) % STAGED_PAGES]);

	staged = fetcher->current = &fetcher->staged[fetcher->unpinned % STAGED_PAGES];
	if (!PageIsAllVisible(BufferGetPage(staged->buffer)))
		gx_prune_if_useful(fetcher->reader.heap, staged->buffer);
	fetcher->reader.buffer = staged->buffer;
	LockBuffer(staged->buffer, BUFFER_LOCK_SHARE);
	for (const GxInvHit *hit = staged->first; hit < staged->end; hit++)
		fetcher->versions[hit - staged->first] = gx_heap_find(&fetcher->reader, offset_of(hit));
	LockBuffer(staged->buffer, BUFFER_LOCK_UNLOCK);
}

const GxInvHit *
gx_fetcher_next(GxFetcher *fetcher)
{
	while (fetcher->next < fetcher->end)
	{
		const GxInvHit *hit = fetcher->next++;
		OffsetNumber version;
		ItemId line;
		Page page;

		if (fetcher->current == NULL || hit == fetcher->current->end)
			turn_page(fetcher);
		fetcher->count++;
		version = fetcher->versions[hit - fetcher->current->first];
		if (version == InvalidOffsetNumber)
			continue;
		page = BufferGetPage(fetcher->current->buffer);
		line = PageGetItemId(page, version);
		fetcher->tuple.t_data = (HeapTupleHeader) PageGetItem(page, line);
		fetcher->tuple.t_len = ItemIdGetLength(line);
		ItemPointerSet(&fetcher->tuple.t_self, block_of(hit), version);
		ExecStoreBufferHeapTuple(&fetcher->tuple, fetcher->slot, fetcher->current->buffer);
		pgstat_count_heap_fetch(fetcher->reader.heap);
		return hit;
	}
	return NULL;
}

uint64
gx_fetcher_count(const GxFetcher *fetcher)
{
	return fetcher->count;
}
