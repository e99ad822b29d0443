/*
 * update.c
 *	  Brings a mask from an earlier snapshot to this one, by looking at the pages that may differ.
 *
 * Those are the unsettled pages, and the ones that have changed. The feed names the latter if it
 * can. Otherwise a sweep visits every page that is not all-visible, and reads the rows of those
 * whose LSN has moved. docs/storage.md argues that nothing is missed.
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "lib/qunique.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "store/visibility/map.h"
#include "store/visibility/state.h"
#include "store/visibility/unlogged.h"

/* A table with no more pages than this that are not all-visible is swept, and needs no feed. */
#define FEW_PAGES 8

/* Sweeping a page costs about as much as reading so much WAL, and so many pages as one fsync. */
#define PAGE_WAL_BYTES 1024
#define FSYNC_PAGES 2048

/* This much WAL is read without asking what a sweep would cost. */
#define SMALL_LAG ((uint64) 64 * 1024)

#define ST_SORT sort_blocks
#define ST_ELEMENT_TYPE BlockNumber
#define ST_COMPARE(a, b) ((*(a) > *(b)) - (*(a) < *(b)))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static bool
is_file_of(GxFile file, Relation relation)
{
	return memcmp(&file, &GX_FILE(relation), sizeof(GxFile)) == 0;
}

/* Whether a state is about this index and table, under this snapshot or an earlier one. */
bool
gx_state_precedes(const GxMaskState *state, const GxView *view, Relation heap, Snapshot snapshot)
{
	return state != NULL && gx_id_equal(state->progress.index, view->id) &&
		   is_file_of(state->progress.index_file, view->index) &&
		   is_file_of(state->progress.heap_file, heap) &&
		   gx_horizon_precedes(state->horizon, snapshot);
}

static void
add_block(GxUpdate *update, BlockNumber block)
{
	gx_sink_write(&update->blocks.sink, &block, sizeof(block));
}

static void
add_uncertain(GxUpdate *update, const GxSettledMask *mask)
{
	for (BlockNumber block = gx_mask_next_uncertain(mask, 0); block < mask->blocks;
		 block = gx_mask_next_uncertain(mask, block + 1))
		add_block(update, block);
}

static uint32
sweep_cost(GxUpdate *update)
{
	if (update->uncertain == NULL)
		update->uncertain = gx_uncertain_pages(update->heap);
	return update->uncertain->nuncertain;
}

/*
 * The feed reads only WAL that is flushed. Makes sure that the rest hides nothing from this query,
 * or returns false if a sweep is the cheaper way.
 */
static bool
cover_unflushed(GxUpdate *update)
{
	XLogRecPtr end = gx_wal_end();
	XLogRecPtr needed = end;

	if (RecoveryInProgress() || gx_wal_readable() >= end)
		return true;

	/* Of what others have not committed, only new rows matter, and the index names those. */
	if (gx_view_add_new_blocks(update->view, update->progress.view, &update->blocks))
		needed = gx_horizon_needed_lsn(update->earlier->horizon, update->snapshot, end);
	if (gx_wal_readable() >= needed)
		return true;
	if (enableFsync && sweep_cost(update) <= FSYNC_PAGES)
		return false;
	XLogFlush(needed);
	return true;
}

/* Brings the feed up to date with the WAL, unless a sweep is the cheaper way. */
static bool
cover_logged(GxUpdate *update)
{
	XLogRecPtr readable;
	uint64 budget = SMALL_LAG;

	if (!cover_unflushed(update))
		return false;
	readable = gx_wal_readable();
	if (gx_feed_lag(readable) > budget)
		budget = (uint64) sweep_cost(update) * PAGE_WAL_BYTES;
	return gx_feed_advance(readable, budget);
}

/* Adds the pages of a table without WAL that nobody has announced yet. */
static bool
cover_unlogged(GxUpdate *update)
{
	(void) gx_view_add_new_blocks(update->view, update->progress.view, &update->blocks);
	return gx_own_deletions(update->heap, &update->blocks);
}

/* A session is its temporary table's only writer, so others' commits must cost it no sweep. */
static bool
wants_feed(Relation heap, uint32 doubtful)
{
	return gx_feed_serves(heap) && (doubtful > FEW_PAGES || RelationUsesLocalBuffers(heap));
}

static bool
follow_feed(GxUpdate *update)
{
	/* Under SERIALIZABLE, a write that is still under way is a conflict that must be seen. */
	if (!wants_feed(update->heap, update->progress.doubtful) ||
		update->progress.feed.position == 0 || IsolationIsSerializable() ||
		!gx_feed_holds(update->progress.feed))
		return false;
	return (RelationIsPermanent(update->heap) ? cover_logged(update) : cover_unlogged(update)) &&
		   gx_feed_collect(update->heap, &update->progress.feed, &update->blocks);
}

/*
 * Finds how to bring a state, which may be NULL or of no use, to the update's snapshot. Returns the
 * number of pages that this will visit, unsettled ones aside.
 */
size_t
gx_update_plan(GxUpdate *update, const GxMaskState *earlier)
{
	update->trusted = gx_state_precedes(earlier, update->view, update->heap, update->snapshot);
	update->earlier = earlier != NULL ? earlier : gx_state_create(gx_part_empty());
	update->progress =
		(GxProgress){update->view->id, GX_FILE(update->view->index), GX_FILE(update->heap)};
	update->uncertain = NULL;
	gx_buffer_init(&update->blocks);
	if (update->trusted && gx_feed_serves(update->heap))
		update->progress = update->earlier->progress;
	update->followed = follow_feed(update);
	return update->followed ? update->blocks.sink.size / sizeof(BlockNumber) : sweep_cost(update);
}

/*
 * The pages of a plan that it may be better to do without: those of a sweep, or else those that the
 * next query would have to read again, such as the pages with the reader's own writes.
 */
size_t
gx_update_avoidable(const GxUpdate *update)
{
	const GxMaskState *earlier = update->earlier;
	size_t pages = 0;

	if (!update->followed)
		return update->uncertain->nuncertain;
	for (uint32 i = 0; i < earlier->progress.nunsettled; i++)
		pages += earlier->unsettled[i].awaited == GX_AWAITS_MORE;
	return pages > 0 && gx_horizon_equals(earlier->horizon, update->snapshot) ? 0 : pages;
}

/* Lists the pages that are not all-visible, and those on which the earlier mask hides rows. */
static void
plan_sweep(GxUpdate *update)
{
	const GxPageMask *mask = &update->earlier->mask;

	/* The map is read again, because a page that changed before the mark must be in it. */
	if (wants_feed(update->heap, update->uncertain->nuncertain))
	{
		update->progress.feed = gx_feed_mark();
		update->uncertain = gx_uncertain_pages(update->heap);
	}
	update->progress.doubtful = update->uncertain->nuncertain;
	update->blocks.sink.size = 0;
	add_uncertain(update, update->uncertain);
	for (BlockNumber block = gx_mask_next_uncertain(mask->settled, 0);
		 block < mask->settled->blocks; block = gx_mask_next_uncertain(mask->settled, block + 1))
		if (!gx_settled_is_uncertain(update->uncertain, block))
			add_block(update, block);
	for (uint32 i = 0; i < mask->nrecent; i++)
		if (!gx_settled_is_uncertain(update->uncertain, *gx_recent_page(mask, i)))
			add_block(update, *gx_recent_page(mask, i));
}

/* The visit to the pages that an update lists. */
typedef struct Visit
{
	const GxUpdate *update;
	XLogRecPtr seen_lsn; /* of the earlier state */
	bool same_snapshot;
	GxHeapReader reader;
	const GxUnsettledPage *next; /* of the earlier state's unsettled pages */
	const GxUnsettledPage *end;
	GxBuffer unsettled; /* of the new state */
	GxBuffer changes;	/* of GxPageRows */
} Visit;

/* Whether an unsettled page that has not changed looks as it did to the earlier snapshot. */
static bool
looks_the_same(const Visit *visit, const GxUnsettledPage *page)
{
	if (IsolationIsSerializable())
		return false;
	return visit->same_snapshot || (page->awaited != GX_AWAITS_MORE &&
									!TransactionIdIsCurrentTransactionId(page->awaited) &&
									XidInMVCCSnapshot(page->awaited, visit->update->snapshot));
}

/* Keeps the unsettled pages before a block, which need no visit, and returns the block's own. */
static const GxUnsettledPage *
pass_unsettled(Visit *visit, BlockNumber block)
{
	for (; visit->next < visit->end && visit->next->block < block; visit->next++)
		gx_sink_write(&visit->unsettled.sink, visit->next, sizeof(GxUnsettledPage));
	return visit->next < visit->end && visit->next->block == block ? visit->next++ : NULL;
}

static void
note_sight(Visit *visit, BlockNumber block, const GxPageSight *sight)
{
	GxPageRows page = {block, {GX_ALL_ROWS}};
	GxPageRows before;

	if (!sight->all_visible)
		memcpy(page.rows, sight->rows, sizeof(page.rows));
	gx_mask_rows(&visit->update->earlier->mask, block, &before);
	if (memcmp(before.rows, page.rows, sizeof(page.rows)) != 0)
		gx_sink_write(&visit->changes.sink, &page, sizeof(page));
	if (TransactionIdIsValid(sight->awaited))
		gx_sink_write(&visit->unsettled.sink, &(GxUnsettledPage){block, sight->awaited},
					  sizeof(GxUnsettledPage));
}

/* Looks at the next page in the reader's queue. */
static void
read_page(Visit *visit, BlockNumber block, const GxUnsettledPage *unsettled)
{
	bool known = !XLogRecPtrIsInvalid(visit->seen_lsn) &&
				 (unsettled == NULL || looks_the_same(visit, unsettled));
	GxPageSight sight;

	gx_heap_next(&visit->reader);

	/* The exact read takes a spinlock, which all backends would want for a page that just changed.
	 */
	known = known && PageGetLSN(BufferGetPage(visit->reader.buffer)) <= visit->seen_lsn &&
			BufferGetLSNAtomic(visit->reader.buffer) <= visit->seen_lsn;
	if (!known)
		gx_heap_survey(&visit->reader, &sight);
	gx_heap_release(&visit->reader);

	if (!known)
		note_sight(visit, block, &sight);
	else if (unsettled != NULL)
		gx_sink_write(&visit->unsettled.sink, unsettled, sizeof(GxUnsettledPage));
}

/* Which of some pages must be read: the others are all-visible, or the table has lost them. */
static bool *
choose_reads(const GxUpdate *update, const BlockNumber *blocks, size_t count)
{
	bool *reads = GX_NEW(bool, count);
	BlockNumber end = update->followed ? RelationGetNumberOfBlocks(update->heap) : 0;
	Buffer map = InvalidBuffer;

	for (size_t i = 0; i < count; i++)
		reads[i] = update->followed
					   ? blocks[i] < end && !VM_ALL_VISIBLE(update->heap, blocks[i], &map)
					   : gx_settled_is_uncertain(update->uncertain, blocks[i]);
	if (BufferIsValid(map))
		ReleaseBuffer(map);
	return reads;
}

static void
visit_pages(Visit *visit, const BlockNumber *blocks, size_t count)
{
	const GxUpdate *update = visit->update;
	const bool *reads = choose_reads(update, blocks, count);
	size_t ahead = 0;

	visit->reader = gx_heap_begin(update->heap, update->snapshot, count);
	for (size_t i = 0; i < count; i++)
	{
		const GxUnsettledPage *unsettled = pass_unsettled(visit, blocks[i]);

		for (; ahead < count && gx_heap_can_queue(&visit->reader); ahead++)
			if (reads[ahead])
				gx_heap_queue(&visit->reader, GX_TID(blocks[ahead], FirstOffsetNumber));
		if (reads[i])
			read_page(visit, blocks[i], unsettled);
		else
			note_sight(visit, blocks[i], &(GxPageSight){.all_visible = true});
	}
	gx_heap_end(&visit->reader);
}

static Visit
begin_visit(const GxUpdate *update)
{
	const GxMaskState *earlier = update->earlier;
	Visit visit = {.update = update};

	gx_buffer_init(&visit.unsettled);
	gx_buffer_init(&visit.changes);
	if (!update->trusted || !(update->followed || RelationNeedsWAL(update->heap)))
		return visit;
	if (RelationNeedsWAL(update->heap))
		visit.seen_lsn = earlier->progress.feed.lsn;
	if (earlier->progress.nunsettled == 0)
		return visit;
	visit.same_snapshot = gx_horizon_equals(earlier->horizon, update->snapshot);
	visit.next = earlier->unsettled;
	visit.end = earlier->unsettled + earlier->progress.nunsettled;
	return visit;
}

static int
compare_blocks(const void *a, const void *b)
{
	return (*(const BlockNumber *) a > *(const BlockNumber *) b) -
		   (*(const BlockNumber *) a < *(const BlockNumber *) b);
}

/* Carries out a plan. The new state is not yet held. */
GxMaskState *
gx_update_apply(GxUpdate *update)
{
	Visit visit = begin_visit(update);
	GxMaskState *state;
	BlockNumber *blocks;
	size_t count;

	if (!update->followed)
		plan_sweep(update);
	for (const GxUnsettledPage *page = visit.next; page < visit.end; page++)
		if (!looks_the_same(&visit, page))
			add_block(update, page->block);
	blocks = (BlockNumber *) update->blocks.bytes;
	count = update->blocks.sink.size / sizeof(BlockNumber);
	if (count > 0)
	{
		sort_blocks(blocks, count);
		visit_pages(&visit, blocks, qunique(blocks, count, sizeof(BlockNumber), compare_blocks));
	}
	(void) pass_unsettled(&visit, InvalidBlockNumber);

	update->progress.nunsettled = visit.unsettled.sink.size / sizeof(GxUnsettledPage);
	update->progress.view = gx_view_mark(update->view, update->progress.view);
	state = gx_state_change(update->earlier, (const GxPageRows *) visit.changes.bytes,
							visit.changes.sink.size / sizeof(GxPageRows));
	gx_state_describe(state, &update->progress, gx_horizon_of(update->snapshot),
					  (const GxUnsettledPage *) visit.unsettled.bytes);
	return state;
}
