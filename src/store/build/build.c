/*
 * build.c
 *	  Builds an index, in parallel if it can.
 *
 * Each process of the build turns ranges of heap blocks into runs that fit in its share of the
 * memory, and then all merge the runs. A table that makes one run goes straight into the index.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "commands/progress.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "pgstat.h"
#include "storage/spin.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "store/build/build.h"
#include "store/build/parallel.h"
#include "store/build/runs.h"
#include "store/context.h"
#include "store/pages/blob.h"
#include "store/pages/meta.h"
#include "store/settings.h"

/* Blocks that are scanned and reported at a time. */
#define STEP_BLOCKS 256

/* The least memory, in kB, that is worth a process. */
#define PROCESS_MEMORY 2048

typedef struct Totals
{
	BlockNumber blocks;
	double heap_rows;
	double index_rows;
	bool broken_hot_chain;
} Totals;

/* What the processes of a build share. */
typedef struct Build
{
	Oid heap;
	Oid index;
	bool concurrent;
	BlockNumber blocks;
	size_t memory;

	slock_t mutex; /* guards the totals */
	Totals totals;
} Build;

/* One process's part in the scan. */
typedef struct Scanner
{
	GxRunMaker maker;
	GxParallelBuild *parallel;
	bool spilled;
} Scanner;

PGDLLEXPORT void gx_build_worker(dsm_segment *segment, shm_toc *toc);

char *
gx_build_phase_name(int64 phase)
{
	switch (phase)
	{
		case PROGRESS_CREATEIDX_SUBPHASE_INITIALIZE:
			return "initializing";
		case GX_PHASE_SCAN:
			return "scanning table";
		case GX_PHASE_MERGE:
			return "merging runs";
		case GX_PHASE_WRITE:
			return "writing segments";
		default:
			return NULL;
	}
}

static void
spill_run(GxRunMaker *maker)
{
	Scanner *scanner = (Scanner *) maker;

	gx_run_write(maker, gx_parallel_build_begin_run(scanner->parallel));
	gx_parallel_build_end_run(scanner->parallel, maker->first_block, maker->rows);
	scanner->spilled = true;
}

/* Scans a few blocks, and adds what it found to the build's totals. */
static void
scan_step(Scanner *scanner, BlockNumber first, BlockNumber count)
{
	GxRunMaker *maker = &scanner->maker;
	Build *build = scanner->parallel->plan;
	BlockNumber done;

	maker->heap_rows = maker->index_rows = 0;
	gx_runs_scan(maker, first, count);

	/* No lock keeps a configuration from being altered meanwhile. */
	gx_analysis_note_rows(maker->index);

	SpinLockAcquire(&build->mutex);
	done = build->totals.blocks += count;
	build->totals.heap_rows += maker->heap_rows;
	build->totals.index_rows += maker->index_rows;
	build->totals.broken_hot_chain |= maker->info->ii_BrokenHotChain;
	SpinLockRelease(&build->mutex);
	pgstat_progress_update_param(PROGRESS_SCAN_BLOCKS_DONE, done);
}

/*
 * Takes the next range of blocks, and returns its size. Ranges shrink, so that all processes end
 * together, but stay few, since a run ends with each.
 */
static BlockNumber
take_range(GxParallelBuild *parallel, BlockNumber *first)
{
	BlockNumber blocks = ((Build *) parallel->plan)->blocks;
	BlockNumber shares = parallel->size > 1 ? parallel->size + 2 : 1;
	BlockNumber count = 0;

	*first = 0;
	for (uint32 ranges = gx_parallel_build_take(parallel) + 1; ranges > 0; ranges--)
	{
		*first += count;
		count = Min(blocks - *first, Max(blocks / (8 * shares) + 1, (blocks - *first) / shares));
	}
	return count;
}

/* Does this process's share of the scan. Alone, it leaves its last run under way. */
static void
scan_ranges(Scanner *scanner)
{
	BlockNumber first;
	BlockNumber count;

	gx_runs_start(&scanner->maker);
	while ((count = take_range(scanner->parallel, &first)) > 0)
	{
		for (uint64 done = 0; done < count; done += STEP_BLOCKS)
			scan_step(scanner, first + done, Min(STEP_BLOCKS, count - done));
		if (scanner->parallel->size > 1)
			gx_runs_cut(&scanner->maker);
	}
}

static void
write_only_run(GxRunMaker *maker)
{
	GxSink *out = gx_blob_begin(maker->index);
	GxManifestEntry entry = {.rows = maker->rows};

	pgstat_progress_update_param(PROGRESS_CREATEIDX_SUBPHASE, GX_PHASE_WRITE);
	gx_run_write(maker, out);
	entry.data = gx_blob_end(out);
	gx_meta_publish(maker->index, &(GxChange){.added = &entry});
}

/* Does all of one process's work. setup has a maker's first four fields. */
static void
take_part(GxParallelBuild *parallel, const GxRunMaker *setup)
{
	Build *build = parallel->plan;
	Scanner scanner = {.maker = *setup, .parallel = parallel};
	const GxSortedRun *runs;
	size_t count;

	scanner.maker.memory = build->memory / parallel->size;
	scanner.maker.emit = spill_run;
	scan_ranges(&scanner);
	if (parallel->size == 1 && !scanner.spilled)
	{
		if (scanner.maker.rows > 0)
			write_only_run(&scanner.maker);
		return;
	}
	gx_runs_cut(&scanner.maker);
	runs = gx_parallel_build_gather(parallel, &count);
	pgstat_progress_update_param(PROGRESS_SCAN_BLOCKS_DONE, build->blocks);
	gx_combine_runs(parallel, setup->index, runs, count, scanner.maker.memory);
}

void
gx_build_worker(dsm_segment *segment, shm_toc *toc)
{
	GxParallelBuild *parallel = gx_parallel_build_join(segment, toc);
	const Build *build;
	GxRunMaker setup = {0};

	if (parallel == NULL)
		return;
	build = parallel->plan;
	setup.heap = table_open(build->heap, build->concurrent ? ShareUpdateExclusiveLock : ShareLock);
	setup.index =
		index_open(build->index, build->concurrent ? RowExclusiveLock : AccessExclusiveLock);
	setup.info = BuildIndexInfo(setup.index);
	setup.info->ii_Concurrent = build->concurrent;
	setup.snapshot = build->concurrent ? GetActiveSnapshot() : SnapshotAny;
	take_part(parallel, &setup);
	index_close(setup.index, NoLock);
	table_close(setup.heap, NoLock);
}

/* Long values, such as vectors, leave little of themselves in the table. */
static uint64
toast_blocks(Relation heap)
{
	Relation toast;
	BlockNumber blocks;

	if (!OidIsValid(heap->rd_rel->reltoastrelid))
		return 0;
	toast = table_open(heap->rd_rel->reltoastrelid, AccessShareLock);
	blocks = RelationGetNumberOfBlocks(toast);
	table_close(toast, AccessShareLock);
	return blocks;
}

/*
 * Whether the planner finds workers safe and the table large enough. It leaves out TOAST, where
 * nearly all of a table of long documents lies, so that is taken off the least size.
 */
static bool
may_have_workers(const Build *plan, BlockNumber toast)
{
	int least = (int) Max((int64) min_parallel_table_scan_size - toast, 0);
	int level = NewGUCNestLevel();
	int workers;

	(void) set_config_option("min_parallel_table_scan_size", psprintf("%d", least), PGC_USERSET,
							 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	workers = plan_create_index_workers(plan->heap, plan->index);
	AtEOXact_GUC(true, level);
	return workers > 0;
}

/*
 * The planner's count suits a sort, which needs 32 MB for each worker and gains little from many,
 * so the count here is our own.
 */
static int
plan_workers(const Build *plan, Relation heap)
{
	int workers = max_parallel_maintenance_workers;
	BlockNumber toast = toast_blocks(heap);

	if (IsInParallelMode() || !ActiveSnapshotSet() || plan->blocks == 0 ||
		!may_have_workers(plan, toast))
		return 0;
	if (RelationGetParallelWorkers(heap, -1) >= 0)
		workers = Min(workers, RelationGetParallelWorkers(heap, -1));
	else
		workers = (int) Min((uint64) workers, 1 + ((uint64) plan->blocks + toast) /
													  Max(min_parallel_table_scan_size, 1));
	return Min(workers, Max(maintenance_work_mem / PROCESS_MEMORY - 1, 0));
}

static Totals
build_segments(const GxRunMaker *setup, Build *plan)
{
	MemoryContext outer = gx_scratch_begin();
	GxParallelBuild *parallel = gx_parallel_build_launch(
		"gx_build_worker", plan_workers(plan, setup->heap), plan, sizeof(Build));
	Totals totals;

	pgstat_progress_update_param(PROGRESS_CREATEIDX_SUBPHASE, GX_PHASE_SCAN);
	pgstat_progress_update_param(PROGRESS_SCAN_BLOCKS_TOTAL, plan->blocks);
	take_part(parallel, setup);
	totals = ((Build *) parallel->plan)->totals;
	gx_parallel_build_dismiss(parallel);
	gx_scratch_end(outer);
	return totals;
}

IndexBuildResult *
gx_build(Relation heap, Relation index, IndexInfo *info)
{
	IndexBuildResult *result = palloc(sizeof(IndexBuildResult));
	GxRunMaker setup = {.heap = heap, .index = index, .info = info, .snapshot = SnapshotAny};
	Build plan = {.heap = RelationGetRelid(heap),
				  .index = RelationGetRelid(index),
				  .concurrent = info->ii_Concurrent,
				  .memory = gx_maintenance_memory()};
	Totals totals;

	if (heap->rd_tableam != GetHeapamTableAmRoutine())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("index \"%s\" needs a table that uses the heap access method",
					   RelationGetRelationName(index)));
	(void) gx_store_method(index)->schema(index);
	gx_meta_create(index, MAIN_FORKNUM);

	/* Workers inherit the active snapshot. Blocks are counted after it is taken. */
	if (plan.concurrent)
	{
		PushActiveSnapshot(GetTransactionSnapshot());
		setup.snapshot = GetActiveSnapshot();
	}
	plan.blocks = RelationGetNumberOfBlocks(heap);
	if (plan.blocks > 0)
		gx_analysis_note_rows(index);
	SpinLockInit(&plan.mutex);
	totals = build_segments(&setup, &plan);
	if (plan.concurrent)
		PopActiveSnapshot();

	info->ii_BrokenHotChain |= totals.broken_hot_chain;
	pgstat_progress_update_param(PROGRESS_CREATEIDX_TUPLES_DONE, (int64) totals.index_rows);
	result->heap_tuples = totals.heap_rows;
	result->index_tuples = totals.index_rows;
	return result;
}
