/*
 * unlogged.c
 *	  Tells the feed which pages of unlogged and temporary tables have changed.
 *
 * No WAL names those pages. An index knows where its new rows are, but hears of no deletion. So a
 * writer finds the pages of those itself, before it commits. An update counts as a deletion here.
 *
 * The rows that the executor is given to modify are only a guess: it may go on to a later version,
 * and there are other ways to write. But the heap counts each deletion for the statistics views. If
 * the guessed pages show as many, there are no others. Otherwise the feed names the whole table.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "lib/qunique.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/pgstat_internal.h"

#include "compat.h"
#include "init.h"
#include "store/context.h"
#include "store/visibility/feed.h"
#include "store/visibility/heap.h"
#include "store/visibility/unlogged.h"

/* A transaction that modifies more pages than this costs each reader a sweep. */
#define MOST_GUESSES 1024

typedef struct Guess
{
	Oid table;
	BlockNumber block;
} Guess;

/* Stands between a ModifyTable node and the plan that gives it rows. */
typedef struct Tap
{
	dlist_node node;
	MemoryContextCallback callback;
	const ModifyTableState *modify;
	ExecProcNodeMtd next_row;
	AttrNumber tid_column;
} Tap;

static bool preloaded;
static ExecutorStart_hook_type next_start_hook;
static dlist_head taps = DLIST_STATIC_INIT(taps);

/* Of the current transaction. */
static Guess guesses[MOST_GUESSES];
static size_t nguesses;
static bool was_uncounted; /* track_counts has been off */
static bool announced;

/* C code can delete a row without opening the indexes, and thus without loading this library. */
bool
gx_writers_announce(Relation table)
{
	return RelationUsesLocalBuffers(table) || (preloaded && !RelationIsPermanent(table));
}

static bool
needs_announcing(Relation table)
{
	return gx_writers_announce(table) && table->rd_rel->relkind == RELKIND_RELATION &&
		   table->rd_rel->relhasindex && table->rd_tableam == GetHeapamTableAmRoutine();
}

static bool
is_counted(void)
{
	was_uncounted |= !pgstat_track_counts;
	return !was_uncounted;
}

static void
add_guess(Oid table, const ItemPointerData *tid)
{
	Guess guess = {table, ItemPointerGetBlockNumberNoCheck(tid)};

	if (ItemPointerIsValid(tid) && nguesses < MOST_GUESSES &&
		(nguesses == 0 || memcmp(&guess, &guesses[nguesses - 1], sizeof(guess)) != 0))
		guesses[nguesses++] = guess;
}

static void
guess_page(const Tap *tap, TupleTableSlot *row)
{
	const ResultRelInfo *first = tap->modify->resultRelInfo;
	Oid table = RelationGetRelid(first->ri_RelationDesc);
	bool isnull;
	Datum tid;

	/* The slot is empty again, but keeps the TID of the row that the previous one collided with. */
	if (first->ri_onConflict != NULL)
		add_guess(table,
				  &((HeapTupleTableSlot *) first->ri_onConflict->oc_Existing)->tupdata.t_self);
	if (TupIsNull(row) || tap->tid_column == InvalidAttrNumber)
		return;
	if (tap->modify->mt_resultOidAttno != InvalidAttrNumber)
		table = DatumGetObjectId(slot_getattr(row, tap->modify->mt_resultOidAttno, &isnull));
	tid = slot_getattr(row, tap->tid_column, &isnull);
	if (!isnull)
		add_guess(table, (ItemPointer) DatumGetPointer(tid));
}

static TupleTableSlot *
pass_row(PlanState *source)
{
	const Tap *tap = dlist_head_element(Tap, node, &taps);
	Relation modified;
	TupleTableSlot *row;

	while (outerPlanState(tap->modify) != source)
		tap = dlist_container(Tap, node, tap->node.next);

	/* A function that opens a table with track_counts off stops its counts for the caller too. */
	modified = tap->modify->resultRelInfo[tap->modify->mt_lastResultIndex].ri_RelationDesc;
	was_uncounted |= !modified->pgstat_enabled && needs_announcing(modified);
	row = tap->next_row(source);
	guess_page(tap, row);
	return row;
}

static void
remove_tap(void *arg)
{
	dlist_delete(&((Tap *) arg)->node);

	/* Another library's callback has run a statement after ours. */
	if (announced)
		gx_feed_announce(NULL, NULL);
}

static void
add_tap(const PlanState *plan)
{
	const ModifyTableState *modify = (const ModifyTableState *) plan;

	for (int i = 0; IsA(plan, ModifyTableState) && i < modify->mt_nrels; i++)
	{
		const ResultRelInfo *target = &modify->resultRelInfo[i];
		PlanState *source = outerPlanState(plan);
		Tap *tap;

		if ((target->ri_RowIdAttNo == InvalidAttrNumber && target->ri_onConflict == NULL) ||
			!needs_announcing(target->ri_RelationDesc))
			continue;
		tap = MemoryContextAlloc(plan->state->es_query_cxt, sizeof(Tap));
		*tap = (Tap){.modify = modify,
					 .next_row = source->ExecProcNodeReal,
					 .tid_column = target->ri_RowIdAttNo};
		dlist_push_head(&taps, &tap->node);
		gx_on_reset(plan->state->es_query_cxt, &tap->callback, remove_tap, tap);
		ExecSetExecProcNode(source, pass_row);
		return;
	}
}

static void
start_executor(QueryDesc *description, int flags)
{
	ListCell *cell;

	(next_start_hook != NULL ? next_start_hook : standard_ExecutorStart)(description, flags);
	(void) is_counted();
	add_tap(description->planstate);

	/* The top node of a rule's action is in this list too. */
	foreach(cell, description->estate->es_auxmodifytables)
		if (lfirst(cell) != description->planstate)
			add_tap(lfirst(cell));
}

/* The rows that this transaction has deleted from a table, but for those that it rolled back. */
static int64
counted_deletions(Oid table)
{
	int64 count = 0;

	for (const PgStat_SubXactStatus *level =
			 pgstat_get_xact_stack_level(GetCurrentTransactionNestLevel());
		 level != NULL; level = level->prev)
		for (const PgStat_TableXactStatus *counts = level->first; counts; counts = counts->next)
			if (GX_COUNTED_TABLE(counts) == table)
				count += counts->tuples_updated + counts->tuples_deleted;
	return count;
}

static int
deletions_on(Relation heap, BlockNumber block)
{
	Buffer buffer = ReadBuffer(heap, block);
	Page page = BufferGetPage(buffer);
	int count = 0;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	for (size_t offset = FirstOffsetNumber; offset <= PageGetMaxOffsetNumber(page); offset++)
	{
		ItemId item = PageGetItemId(page, offset);

		count += ItemIdIsNormal(item) && TransactionIdIsCurrentTransactionId(gx_row_deleter(
											 (HeapTupleHeader) PageGetItem(page, item)));
	}
	UnlockReleaseBuffer(buffer);
	return count;
}

static int
compare_guesses(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(Guess));
}

/* Appends the guessed pages of a table that have deletions, and says whether those are so many. */
static bool
find_deletions(Relation heap, int64 count, GxBuffer *blocks)
{
	/* The table may have been rewritten since a guess. */
	BlockNumber end = RelationGetNumberOfBlocks(heap);

	if (nguesses == MOST_GUESSES)
		return false;
	qsort(guesses, nguesses, sizeof(Guess), compare_guesses);
	nguesses = qunique(guesses, nguesses, sizeof(Guess), compare_guesses);
	for (const Guess *guess = guesses; guess < guesses + nguesses; guess++)
		if (guess->table == RelationGetRelid(heap) && guess->block < end)
		{
			count -= deletions_on(heap, guess->block);
			gx_sink_write(&blocks->sink, &guess->block, sizeof(BlockNumber));
		}
	return count == 0;
}

bool
gx_own_deletions(Relation heap, GxBuffer *blocks)
{
	int64 count;

	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return true;

	/* A parallel worker has neither its leader's counts nor its guesses. */
	if (IsParallelWorker() || !is_counted())
		return false;
	count = counted_deletions(RelationGetRelid(heap));
	return count == 0 || find_deletions(heap, count, blocks);
}

void
gx_announce_pages(Relation index, const GxBuffer *blocks)
{
	Relation heap;

	if (!gx_writers_announce(index))
		return;
	heap = relation_open(index->rd_index->indrelid, NoLock);
	gx_feed_announce(heap, blocks);
	relation_close(heap, NoLock);
}

static void
announce_table(Oid table, int64 count)
{
	Relation heap;
	GxBuffer blocks;

	/* The transaction may have dropped it, and has given up its lock if it is a catalog. */
	if (get_rel_relkind(table) != RELKIND_RELATION ||
		get_rel_persistence(table) == RELPERSISTENCE_PERMANENT)
		return;
	heap = relation_open(table, AccessShareLock);
	if (needs_announcing(heap))
	{
		gx_buffer_init(&blocks);
		gx_feed_announce(heap, find_deletions(heap, count, &blocks) ? &blocks : NULL);
	}
	relation_close(heap, NoLock);
}

static void
announce(void)
{
	if (!is_counted())
	{
		gx_feed_announce(NULL, NULL);
		return;
	}

	/* Every subtransaction has ended. */
	for (const PgStat_TableXactStatus *counts = pgstat_get_xact_stack_level(1)->first;
		 counts != NULL; counts = counts->next)
		if (counts->tuples_updated + counts->tuples_deleted > 0)
			announce_table(GX_COUNTED_TABLE(counts),
						   counts->tuples_updated + counts->tuples_deleted);
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	announced = event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE;
	if (announced && TransactionIdIsValid(GetTopTransactionIdIfAny()))
		announce();
	else if (!announced)
	{
		nguesses = 0;
		was_uncounted = !pgstat_track_counts;
	}
}

void
gx_unlogged_init(void)
{
	/* The library may be loaded in mid-statement. */
	(void) is_counted();
	preloaded = process_shared_preload_libraries_in_progress;
	next_start_hook = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
	RegisterXactCallback(on_transaction_event, NULL);
}
