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

#include "inverted/fetch.h"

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
	Relation heap;
	Snapshot snapshot;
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

/* The line pointer of a hit, or NULL if the page has no such line. */
static inline ItemId
line_of(Page page, const GxInvHit *hit)
{
	OffsetNumber offset = GX_TID_OFFSET(gx_inv_tid(hit->tagged));

	if (offset < FirstOffsetNumber || offset > PageGetMaxOffsetNumber(page))
		return NULL;
	return PageGetItemId(page, offset);
}

GxFetcher *
gx_fetcher_open(Relation heap, Snapshot snapshot, TupleTableSlot *slot)
{
	GxFetcher *fetcher = memset(palloc(sizeof(GxFetcher)), 0, offsetof(GxFetcher, versions));

	fetcher->heap = heap;
	fetcher->snapshot = snapshot;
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
	if (PrefetchBuffer(fetcher->heap, MAIN_FORKNUM, block).initiated_io)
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
	OffsetNumber offset = GX_TID_OFFSET(gx_inv_tid(first->tagged));
	Buffer buffer = ReadBuffer(fetcher->heap, block_of(first));
	PageHeader page = (PageHeader) BufferGetPage(buffer);

	__builtin_prefetch(page);
	__builtin_prefetch(page->pd_linp + Min(offset, MaxHeapTuplesPerPage) - 1);
	for (; hit < fetcher->end && hit - first < MaxHeapTuplesPerPage &&
		   block_of(hit) == block_of(first);
		 hit++)
		if (fetcher->end - hit > DISK_DISTANCE)
			ask_disk(fetcher, hit + DISK_DISTANCE);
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
		ItemId line = line_of(page, hit);

		if (line == NULL)
			continue;
		__builtin_prefetch(page + ItemIdGetOffset(line) % BLCKSZ);
		__builtin_prefetch(page + (ItemIdGetOffset(line) + SizeofHeapTupleHeader + 16) % BLCKSZ);
	}
}

/* The offset of the version of a hit's row that the snapshot sees, on its locked page. */
static inline OffsetNumber
find_version(GxFetcher *fetcher, Buffer buffer, const GxInvHit *hit)
{
	Page page = BufferGetPage(buffer);
	ItemId line = line_of(page, hit);
	ItemPointerData pointer;
	HeapTupleData tuple;

	if (line != NULL && ItemIdIsNormal(line) && PageIsAllVisible(page) &&
		!fetcher->snapshot->takenDuringRecovery)
		return GX_TID_OFFSET(gx_inv_tid(hit->tagged));
	gx_tid_to_pointer(gx_inv_tid(hit->tagged), &pointer);
	if (!heap_hot_search_buffer(&pointer, fetcher->heap, buffer, fetcher->snapshot, &tuple, NULL,
								true))
		return InvalidOffsetNumber;
	return ItemPointerGetOffsetNumber(&pointer);
}

/* Moves each page on by a stage. The ring fills gradually, since a scan may stop at its first row.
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
		heap_page_prune_opt(fetcher->heap, staged->buffer);
	LockBuffer(staged->buffer, BUFFER_LOCK_SHARE);
	for (const GxInvHit *hit = staged->first; hit < staged->end; hit++)
		fetcher->versions[hit - staged->first] = find_version(fetcher, staged->buffer, hit);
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
		pgstat_count_heap_fetch(fetcher->heap);
		return hit;
	}
	return NULL;
}

uint64
gx_fetcher_count(const GxFetcher *fetcher)
{
	return fetcher->count;
}
