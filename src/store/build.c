/*
 * build.c
 *	  Builds an index, in parallel if it can.
 *
 * A process turns a range of heap blocks into one run, spilling and merging smaller runs if the
 * range does not fit in its memory. Alone, it takes the whole table and writes into the index. In
 * parallel, each writes its ranges to a shared file, and the leader merges those.
 */
#include "postgres.h"

#include <fcntl.h>

#include "access/genam.h"
#include "access/parallel.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "commands/progress.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "pgstat.h"
#include "storage/procarray.h"
#include "storage/sharedfileset.h"
#include "storage/spin.h"
#include "tcop/tcopprot.h"
#include "utils/snapmgr.h"

#include "store/runs.h"

#define PHASE_SCAN 2
#define PHASE_MERGE 3

#define KEY_BUILD UINT64CONST(0x6770750000000001)
#define KEY_QUERY UINT64CONST(0x6770750000000002)

/* Blocks scanned between reports of progress. */
#define STEP_BLOCKS 256

/* The least memory, in kB, that is worth a process. */
#define PROCESS_MEMORY 2048

/* What the processes of a build share. */
typedef struct Build
{
	Oid heap;
	Oid index;
	bool concurrent;
	BlockNumber blocks;
	TransactionId horizon; /* every snapshot sees the transactions that committed before it */
	int processes;
	size_t memory; /* for each process */
	SharedFileSet files;

	slock_t mutex; /* guards the rest */
	BlockNumber next_block;
	BlockNumber blocks_done;
	double heap_rows;
	double index_rows;
	bool broken_hot_chain;
} Build;

/* One process's part in a build. */
typedef struct Scanner
{
	GxRunMaker maker;
	GxRunOutput spill; /* for the runs of the current range */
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
		case PHASE_SCAN:
			return "scanning table";
		case PHASE_MERGE:
			return "writing segments";
		default:
			return NULL;
	}
}

static void
write_run(GxRunMaker *maker, GxRunOutput *output)
{
	gx_run_write(maker, gx_output_begin(output));
	gx_output_end(output, maker->first_block, maker->rows);
}

static void
spill_run(GxRunMaker *maker)
{
	Scanner *scanner = (Scanner *) maker;

	if (!scanner->spilled)
		gx_output_to_file(&scanner->spill, OpenTemporaryFile(false));
	scanner->spilled = true;
	write_run(maker, &scanner->spill);
}

static void
report_blocks(Build *build, BlockNumber count)
{
	BlockNumber done;

	SpinLockAcquire(&build->mutex);
	done = build->blocks_done += count;
	SpinLockRelease(&build->mutex);
	if (!IsParallelWorker())
		pgstat_progress_update_param(PROGRESS_SCAN_BLOCKS_DONE, done);
}

/* Adds a finished scan's totals to the build's. */
static void
report_rows(Build *build, const GxRunMaker *maker)
{
	SpinLockAcquire(&build->mutex);
	build->heap_rows += maker->heap_rows;
	build->index_rows += maker->index_rows;
	build->broken_hot_chain |= maker->info->ii_BrokenHotChain;
	SpinLockRelease(&build->mutex);
}

/* Writes the rows of a range of blocks to output. */
static void
build_range(const GxRunMaker *setup, Build *build, BlockNumber first, BlockNumber count,
			GxRunOutput *output)
{
	MemoryContext outer = gx_scratch_begin();
	Scanner scanner = {.maker = *setup};
	GxRunMaker *maker = &scanner.maker;
	BufferAccessStrategy strategy =
		build->blocks > (uint32) NBuffers / 4 ? GetAccessStrategy(BAS_BULKWRITE) : NULL;

	maker->emit = spill_run;
	maker->memory = build->memory;
	gx_runs_start(maker);
	for (uint64 done = 0; done < count; done += STEP_BLOCKS)
	{
		gx_mark_visible(maker->heap, first + done, Min(STEP_BLOCKS, count - done), build->horizon,
						strategy);
		gx_runs_scan(maker, first + done, Min(STEP_BLOCKS, count - done));
		report_blocks(build, Min(STEP_BLOCKS, count - done));
	}
	report_rows(build, maker);

	if (output->index != NULL)
		pgstat_progress_update_param(PROGRESS_CREATEIDX_SUBPHASE, PHASE_MERGE);
	if (scanner.spilled)
	{
		GxBuffer runs;

		gx_runs_cut(maker);
		gx_buffer_init(&runs);
		gx_runs_map(gx_output_finish(&scanner.spill), &runs);
		gx_runs_merge(maker->method->format, &runs, build->memory, output);
	}
	else if (maker->rows > 0)
		write_run(maker, output);
	gx_scratch_end(outer);
}

/*
 * Takes the next range. Ranges shrink, so that all processes end together, but stay few, since
 * each is an input of the last merge, which the leader does alone.
 */
static BlockNumber
take_range(Build *build, BlockNumber *first)
{
	BlockNumber shares = build->processes + 2;
	BlockNumber least = build->blocks / (4 * shares) + 1;
	BlockNumber left;
	BlockNumber count;

	SpinLockAcquire(&build->mutex);
	*first = build->next_block;
	left = build->blocks - *first;
	count = Min(left, Max(least, left / shares));
	build->next_block += count;
	SpinLockRelease(&build->mutex);
	return count;
}

static char *
file_name(int worker)
{
	return psprintf("runs%d", worker);
}

/* Does one process's share of a parallel build. */
static void
build_ranges(const GxRunMaker *setup, Build *build)
{
	GxRunOutput output;
	BlockNumber first;
	BlockNumber count;

	gx_output_to_file(&output, FileSetCreate(&build->files.fs, file_name(ParallelWorkerNumber)));
	while ((count = take_range(build, &first)) > 0)
		build_range(setup, build, first, count, &output);
	FileClose(gx_output_finish(&output));
}

void
gx_build_worker(dsm_segment *segment, shm_toc *toc)
{
	Build *build = shm_toc_lookup(toc, KEY_BUILD, false);
	LOCKMODE heap_lock = build->concurrent ? ShareUpdateExclusiveLock : ShareLock;
	LOCKMODE index_lock = build->concurrent ? RowExclusiveLock : AccessExclusiveLock;
	GxRunMaker setup = {0};

	debug_query_string = shm_toc_lookup(toc, KEY_QUERY, false);
	pgstat_report_activity(STATE_RUNNING, debug_query_string);
	SharedFileSetAttach(&build->files, segment);

	setup.heap = table_open(build->heap, heap_lock);
	setup.index = index_open(build->index, index_lock);
	setup.info = BuildIndexInfo(setup.index);
	setup.info->ii_Concurrent = build->concurrent;
	setup.snapshot = build->concurrent ? GetActiveSnapshot() : SnapshotAny;
	build_ranges(&setup, build);
	index_close(setup.index, index_lock);
	table_close(setup.heap, heap_lock);
}

/* Starts workers on a copy of the plan in shared memory; NULL if there is no such memory. */
static Build *
launch_workers(ParallelContext *context, const Build *plan)
{
	const char *query = debug_query_string != NULL ? debug_query_string : "";
	Build *build;

	shm_toc_estimate_chunk(&context->estimator, sizeof(Build));
	shm_toc_estimate_chunk(&context->estimator, strlen(query) + 1);
	shm_toc_estimate_keys(&context->estimator, 2);
	InitializeParallelDSM(context);
	if (context->seg == NULL)
		return NULL;

	build = shm_toc_allocate(context->toc, sizeof(Build));
	*build = *plan;
	SpinLockInit(&build->mutex);
	SharedFileSetInit(&build->files, context->seg);
	build->processes = context->nworkers + 1;
	build->memory = plan->memory / build->processes;
	shm_toc_insert(context->toc, KEY_BUILD, build);
	shm_toc_insert(
		context->toc, KEY_QUERY,
		memcpy(shm_toc_allocate(context->toc, strlen(query) + 1), query, strlen(query) + 1));
	LaunchParallelWorkers(context);
	return build;
}

/* Scans with workers, maps their runs, and adds their totals to the plan, unless none can start. */
static bool
scan_in_parallel(const GxRunMaker *setup, Build *plan, int workers, GxBuffer *runs)
{
	ParallelContext *context;
	Build *build;
	bool launched;

	EnterParallelMode();
	context = CreateParallelContext("$libdir/gpu_index", "gx_build_worker", workers);
	build = launch_workers(context, plan);
	launched = build != NULL && context->nworkers_launched > 0;
	if (launched)
	{
		ereport(DEBUG1, errmsg_internal("scanning with %d workers", context->nworkers_launched));
		build_ranges(setup, build);
		WaitForParallelWorkersToFinish(context);
		for (int worker = -1; worker < context->nworkers_launched; worker++)
			gx_runs_map(FileSetOpen(&build->files.fs, file_name(worker), O_RDONLY), runs);
		plan->heap_rows = build->heap_rows;
		plan->index_rows = build->index_rows;
		plan->broken_hot_chain = build->broken_hot_chain;
	}
	DestroyParallelContext(context);
	ExitParallelMode();
	return launched;
}

/*
 * The planner says whether workers are safe and the table is large enough. Its count suits a
 * sort, which needs 32 MB for each and gains little from many, so the count here is our own.
 */
static int
plan_workers(const Build *plan, Relation heap)
{
	int workers = max_parallel_maintenance_workers;

	if (IsInParallelMode() || !ActiveSnapshotSet() || plan->blocks == 0 ||
		plan_create_index_workers(plan->heap, plan->index) == 0)
		return 0;
	if (RelationGetParallelWorkers(heap, -1) >= 0)
		workers = Min(workers, RelationGetParallelWorkers(heap, -1));
	else
		workers = (int) Min((BlockNumber) workers,
							1 + plan->blocks / Max(min_parallel_table_scan_size, 1));
	return Min(workers, maintenance_work_mem / PROCESS_MEMORY - 1);
}

static void
build_segments(const GxRunMaker *setup, Build *plan)
{
	MemoryContext outer = gx_scratch_begin();
	int workers = plan_workers(plan, setup->heap);
	GxRunOutput output;
	GxBuffer runs;

	pgstat_progress_update_param(PROGRESS_CREATEIDX_SUBPHASE, PHASE_SCAN);
	pgstat_progress_update_param(PROGRESS_SCAN_BLOCKS_TOTAL, plan->blocks);
	gx_output_to_index(&output, setup->index);
	gx_buffer_init(&runs);
	if (workers > 0 && scan_in_parallel(setup, plan, workers, &runs))
	{
		pgstat_progress_update_param(PROGRESS_SCAN_BLOCKS_DONE, plan->blocks);
		pgstat_progress_update_param(PROGRESS_CREATEIDX_SUBPHASE, PHASE_MERGE);
		gx_runs_merge(gx_store_method(setup->index)->format, &runs, plan->memory, &output);
	}
	else
		build_range(setup, plan, 0, plan->blocks, &output);
	gx_scratch_end(outer);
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
	plan.horizon = GetOldestNonRemovableTransactionId(heap);
	SpinLockInit(&plan.mutex);
	build_segments(&setup, &plan);
	if (plan.concurrent)
		PopActiveSnapshot();

	info->ii_BrokenHotChain |= plan.broken_hot_chain;
	pgstat_progress_update_param(PROGRESS_CREATEIDX_TUPLES_DONE, (int64) plan.index_rows);
	result->heap_tuples = plan.heap_rows;
	result->index_tuples = plan.index_rows;
	return result;
}
