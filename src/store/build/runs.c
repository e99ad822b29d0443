/*
 * runs.c
 *	  Turns a table's rows into runs: segments that each fit in a memory budget.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "store/build/runs.h"

void
gx_runs_start(GxRunMaker *maker)
{
	maker->method = gx_store_method(maker->index);
	maker->run_context =
		AllocSetContextCreate(CurrentMemoryContext, "gpu_index run", ALLOCSET_DEFAULT_SIZES);
	maker->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "gpu_index row", ALLOCSET_DEFAULT_SIZES);
	initStringInfo(&maker->record);
}

void
gx_run_write(GxRunMaker *maker, GxSink *out)
{
	MemoryContext outer = MemoryContextSwitchTo(maker->run_context);

	maker->method->format->finish(maker->builder, out);
	MemoryContextSwitchTo(outer);
}

void
gx_runs_cut(GxRunMaker *maker)
{
	MemoryContext outer;

	if (maker->rows == 0)
		return;
	outer = MemoryContextSwitchTo(MemoryContextGetParent(maker->run_context));
	maker->emit(maker);
	MemoryContextSwitchTo(outer);
	maker->rows = 0;
	MemoryContextReset(maker->run_context);
}

/*
 * A run ends between blocks, so that runs cover disjoint ranges of TIDs. Only a block of huge
 * rows, which would take it far past the budget, is split.
 */
static bool
run_is_full(const GxRunMaker *maker, BlockNumber block)
{
	if (block == maker->block)
		return maker->needed >= maker->memory;
	return maker->needed >= maker->memory - maker->memory / 8 ||
		   maker->rows > GX_SEGMENT_MAX_ROWS - MaxHeapTuplesPerPage;
}

static void
add_row(Relation index, ItemPointer tid, Datum *values, bool *isnull, bool alive, void *arg)
{
	GxRunMaker *maker = arg;
	const GxStoreMethod *method = maker->method;
	BlockNumber block = ItemPointerGetBlockNumber(tid);
	MemoryContext outer = CurrentMemoryContext;

	if (run_is_full(maker, block))
		gx_runs_cut(maker);
	maker->block = block;
	maker->index_rows++;

	MemoryContextSwitchTo(maker->row_context);
	resetStringInfo(&maker->record);
	method->encode(index, values, isnull, &maker->record);

	MemoryContextSwitchTo(maker->run_context);
	if (maker->rows++ == 0)
	{
		maker->builder = method->format->begin(method->schema(index));
		maker->first_block = block;
	}
	maker->needed = method->format->add(maker->builder, gx_tid_from_pointer(tid),
										maker->record.data, maker->record.len);
	MemoryContextSwitchTo(outer);
	MemoryContextReset(maker->row_context);
}

static bool
all_visible(Relation heap, BlockNumber first, BlockNumber count)
{
	Buffer map = InvalidBuffer;
	BlockNumber seen = 0;

	while (seen < count && VM_ALL_VISIBLE(heap, first + seen, &map))
		seen++;
	if (BufferIsValid(map))
		ReleaseBuffer(map);
	return seen == count;
}

void
gx_runs_scan(GxRunMaker *maker, BlockNumber first, BlockNumber count)
{
	IndexInfo *info = maker->info;
	bool concurrent = info->ii_Concurrent;
	Snapshot snapshot = maker->snapshot;
	TableScanDesc scan;

	/*
	 * The build's lock keeps all-visible pages so, and any snapshot sees all their rows. A scan
	 * with a snapshot, which only a concurrent build may pass, does not lock the page for each row.
	 */
	if (!concurrent && ActiveSnapshotSet() && !IsolationIsSerializable() &&
		all_visible(maker->heap, first, count))
	{
		snapshot = GetActiveSnapshot();
		info->ii_Concurrent = true;
	}
	scan = table_beginscan_strat(maker->heap, snapshot, 0, NULL, true, false);
	heap_setscanlimits(scan, first, count);
	maker->heap_rows +=
		table_index_build_scan(maker->heap, maker->index, info, true, false, add_row, maker, scan);
	info->ii_Concurrent = concurrent;
}
