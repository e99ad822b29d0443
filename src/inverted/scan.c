/*
 * scan.c
 *	  Index scans and bitmap scans of a gpu index. Ranked scans and counts are in exec/,
 *	  whose cost estimate also rules out index-only scans.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "inverted/scan.h"
#include "inverted/search.h"

/* A plain scan may stop after a few rows. */
#define FIRST_PIECE 512

/* TIDs handed to a bitmap at once. */
#define BITMAP_BATCH 256

typedef struct ScanOpaque
{
	MemoryContext context; /* reset by each rescan */
	GxSearcher *searcher;
	GxCursor cursor;
	bool started;
	bool recheck;
	GxInvHit *hits;
	size_t nhits;
	size_t next;
} ScanOpaque;

static IndexScanDesc
begin_scan(Relation index, int nkeys, int norderbys)
{
	IndexScanDesc description = RelationGetIndexScan(index, nkeys, norderbys);
	ScanOpaque *scan = palloc0(sizeof(ScanOpaque));

	scan->context =
		AllocSetContextCreate(CurrentMemoryContext, "gpu index scan", ALLOCSET_DEFAULT_SIZES);
	description->opaque = scan;
	return description;
}

static void
close_searcher(ScanOpaque *scan)
{
	if (scan->searcher != NULL)
		gx_searcher_close(scan->searcher);
	scan->searcher = NULL;
}

static void
rescan(IndexScanDesc description, ScanKey keys, int nkeys, ScanKey orderbys, int norderbys)
{
	ScanOpaque *scan = description->opaque;

	if (keys != NULL && description->numberOfKeys > 0)
		memcpy(description->keyData, keys, description->numberOfKeys * sizeof(ScanKeyData));

	/* One view holds every row that an MVCC snapshot sees. Other snapshots see later rows too. */
	if (!IsMVCCSnapshot(description->xs_snapshot))
		close_searcher(scan);
	MemoryContextReset(scan->context);
	scan->started = false;
	scan->nhits = scan->next = 0;
}

static void
end_scan(IndexScanDesc description)
{
	ScanOpaque *scan = description->opaque;

	close_searcher(scan);
	MemoryContextDelete(scan->context);
	pfree(scan);
}

static void
start_scan(IndexScanDesc description, uint64 first_piece)
{
	ScanOpaque *scan = description->opaque;
	MemoryContext outer = MemoryContextSwitchTo(GetMemoryChunkContext(scan));

	if (scan->searcher == NULL)
		scan->searcher =
			gx_searcher_open((GxLeaf){description->indexRelation, description->heapRelation},
							 description->xs_snapshot);
	MemoryContextSwitchTo(scan->context);
	scan->recheck = !gx_cursor_open_rows(&scan->cursor, scan->searcher, description->keyData,
										 description->numberOfKeys, 0, first_piece);

	/* Such a snapshot may see a new row in a slot that VACUUM freed after the view was opened. */
	scan->recheck |= !IsMVCCSnapshot(description->xs_snapshot);
	MemoryContextSwitchTo(outer);
	scan->started = true;
	pgstat_count_index_scan(description->indexRelation);
	gx_count_index_search(description);
}

/* Returns false at the end. */
static bool
next_piece(ScanOpaque *scan)
{
	MemoryContext outer = MemoryContextSwitchTo(scan->context);

	scan->nhits = gx_cursor_next(&scan->cursor, &scan->hits);
	scan->next = 0;
	MemoryContextSwitchTo(outer);
	return scan->nhits > 0;
}

static bool
get_tuple(IndexScanDesc description, ScanDirection direction)
{
	ScanOpaque *scan = description->opaque;

	if (!scan->started)
		start_scan(description, FIRST_PIECE);
	if (scan->next == scan->nhits && !next_piece(scan))
		return false;
	gx_tid_to_pointer(gx_inv_tid(scan->hits[scan->next++].tagged), &description->xs_heaptid);
	description->xs_recheck = scan->recheck;
	return true;
}

static int64
get_bitmap(IndexScanDesc description, TIDBitmap *bitmap)
{
	ScanOpaque *scan = description->opaque;
	int64 total = 0;

	start_scan(description, UINT64_MAX);
	while (next_piece(scan))
	{
		while (scan->next < scan->nhits)
		{
			ItemPointerData pointers[BITMAP_BATCH];
			int count = (int) Min(scan->nhits - scan->next, BITMAP_BATCH);

			for (int i = 0; i < count; i++)
				gx_tid_to_pointer(gx_inv_tid(scan->hits[scan->next++].tagged), &pointers[i]);
			tbm_add_tuples(bitmap, pointers, count, scan->recheck);
		}
		total += (int64) scan->nhits;
	}
	return total;
}

void
gx_scan_callbacks(IndexAmRoutine *routine)
{
	routine->ambeginscan = begin_scan;
	routine->amrescan = rescan;
	routine->amgettuple = get_tuple;
	routine->amgetbitmap = get_bitmap;
	routine->amendscan = end_scan;
}
