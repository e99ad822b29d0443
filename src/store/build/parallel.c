/*
 * parallel.c
 *	  The processes of a build, which work in rounds and pass their results through files.
 *
 * Each member writes one file a round: its runs, then a GxSortedRun for each, then the size of
 * those.
 */
#include "postgres.h"

#include <fcntl.h>

#include "access/xact.h"
#include "pgstat.h"
#include "storage/barrier.h"
#include "storage/sharedfileset.h"
#include "storage/spin.h"
#include "tcop/tcopprot.h"

#include "store/build/parallel.h"
#include "store/write/spool.h"

#define KEY_SHARED UINT64CONST(0x6770750000000001)
#define KEY_PLAN UINT64CONST(0x6770750000000002)
#define KEY_QUERY UINT64CONST(0x6770750000000003)

/* What the members share. */
typedef struct SharedState
{
	SharedFileSet files;
	Barrier barrier; /* its phase is the round */
	int planned;

	slock_t mutex; /* guards the rest */
	int members;
	int round; /* that next_task belongs to */
	uint32 next_task;
} SharedState;

static GxParallelBuild *
create(void *plan)
{
	GxParallelBuild *parallel = palloc(sizeof(GxParallelBuild));

	*parallel = (GxParallelBuild){.size = 1, .plan = plan, .context = CurrentMemoryContext};
	return parallel;
}

static void *
share(shm_toc *toc, uint64 key, const void *bytes, size_t size)
{
	void *copy = memcpy(shm_toc_allocate(toc, size), bytes, size);

	shm_toc_insert(toc, key, copy);
	return copy;
}

/* Starts the workers of a parallel context, and returns whether there are any. */
static bool
launch_workers(GxParallelBuild *parallel, size_t plan_size)
{
	const char *query = debug_query_string != NULL ? debug_query_string : "";
	ParallelContext *context = parallel->workers;
	SharedState *shared;
	void *plan;

	shm_toc_estimate_chunk(&context->estimator, sizeof(SharedState));
	shm_toc_estimate_chunk(&context->estimator, plan_size);
	shm_toc_estimate_chunk(&context->estimator, strlen(query) + 1);
	shm_toc_estimate_keys(&context->estimator, 3);
	InitializeParallelDSM(context);
	if (context->seg == NULL)
		return false;

	share(context->toc, KEY_QUERY, query, strlen(query) + 1);
	plan = share(context->toc, KEY_PLAN, parallel->plan, plan_size);
	shared =
		share(context->toc, KEY_SHARED,
			  &(SharedState){.planned = context->nworkers + 1, .members = 1}, sizeof(SharedState));
	SharedFileSetInit(&shared->files, context->seg);
	SpinLockInit(&shared->mutex);
	BarrierInit(&shared->barrier, 0);
	BarrierAttach(&shared->barrier);
	LaunchParallelWorkers(context);
	if (context->nworkers_launched == 0)
		return false;

	ereport(DEBUG1, errmsg_internal("building with %d workers", context->nworkers_launched));
	parallel->shared = shared;
	parallel->plan = plan;
	parallel->size = shared->planned;
	return true;
}

GxParallelBuild *
gx_parallel_build_launch(const char *function, int workers, void *plan, size_t size)
{
	GxParallelBuild *parallel = create(plan);

	if (workers == 0)
		return parallel;
	EnterParallelMode();
	parallel->workers = CreateParallelContext("$libdir/gpu_index", function, workers);
	if (!launch_workers(parallel, size))
		gx_parallel_build_dismiss(parallel);
	return parallel;
}

void
gx_parallel_build_dismiss(GxParallelBuild *parallel)
{
	if (parallel->workers == NULL)
		return;
	WaitForParallelWorkersToFinish(parallel->workers);
	DestroyParallelContext(parallel->workers);
	ExitParallelMode();
	parallel->workers = NULL;
}

GxParallelBuild *
gx_parallel_build_join(dsm_segment *segment, shm_toc *toc)
{
	GxParallelBuild *parallel = create(shm_toc_lookup(toc, KEY_PLAN, false));
	SharedState *shared = shm_toc_lookup(toc, KEY_SHARED, false);

	debug_query_string = shm_toc_lookup(toc, KEY_QUERY, false);
	pgstat_report_activity(STATE_RUNNING, debug_query_string);
	SharedFileSetAttach(&shared->files, segment);
	if (BarrierAttach(&shared->barrier) > 0)
	{
		BarrierDetach(&shared->barrier);
		return NULL;
	}
	SpinLockAcquire(&shared->mutex);
	parallel->member = shared->members++;
	SpinLockRelease(&shared->mutex);
	parallel->shared = shared;
	parallel->size = shared->planned;
	return parallel;
}

uint32
gx_parallel_build_take(GxParallelBuild *parallel)
{
	SharedState *shared = parallel->shared;
	uint32 task;

	if (shared == NULL)
		return parallel->next_task++;
	SpinLockAcquire(&shared->mutex);
	task = shared->round == parallel->round ? shared->next_task : 0;
	shared->round = parallel->round;
	shared->next_task = task + 1;
	SpinLockRelease(&shared->mutex);
	return task;
}

static char *
file_name(const GxParallelBuild *parallel, int member)
{
	return psprintf("round%d.%d", parallel->round, member);
}

GxSink *
gx_parallel_build_begin_run(GxParallelBuild *parallel)
{
	if (parallel->spool == NULL)
	{
		MemoryContext outer = MemoryContextSwitchTo(parallel->context);

		parallel->file =
			parallel->shared == NULL
				? gx_temporary_file()
				: FileSetCreate(&parallel->shared->files.fs, file_name(parallel, parallel->member));
		parallel->spool = gx_spool_create(parallel->file);

		/* Allocating now keeps the directory in this context, wherever it is when it grows. */
		gx_buffer_init(&parallel->directory);
		gx_buffer_extend(&parallel->directory, 0);
		MemoryContextSwitchTo(outer);
	}
	parallel->sink = gx_spool_begin(parallel->spool, &parallel->offset);
	return parallel->sink;
}

void
gx_parallel_build_end_run(GxParallelBuild *parallel, uint32 order, uint32 rows)
{
	GxSortedRun run = {parallel->offset, parallel->sink->size, order, rows, NULL};

	gx_sink_write(&parallel->directory.sink, &run, sizeof(run));
}

static void
finish_file(GxParallelBuild *parallel)
{
	GxSink *sink = gx_parallel_build_begin_run(parallel);

	gx_sink_write(sink, parallel->directory.bytes, parallel->directory.sink.size);
	gx_sink_write(sink, &parallel->directory.sink.size, sizeof(uint64));
	gx_spool_finish(parallel->spool);
	gx_free(parallel->directory.bytes);
	parallel->spool = NULL;
}

/* Maps and closes a file, and appends its runs. */
static void
map_runs(File file, GxBuffer *runs)
{
	uint64 size;
	const uint8 *bytes = gx_file_map(file, &size);
	const uint8 *end = bytes + size - sizeof(uint64);

	for (const GxSortedRun *run = (const GxSortedRun *) (end - *(const uint64 *) end);
		 run < (const GxSortedRun *) end; run++)
	{
		GxSortedRun *mapped = gx_buffer_extend(runs, sizeof(GxSortedRun));

		*mapped = *run;
		mapped->bytes = bytes + run->offset;
	}
}

static int
compare_runs(const void *a, const void *b)
{
	const GxSortedRun *left = a;
	const GxSortedRun *right = b;

	if (left->order != right->order)
		return left->order < right->order ? -1 : 1;
	return (left->offset > right->offset) - (left->offset < right->offset);
}

GxSortedRun *
gx_parallel_build_gather(GxParallelBuild *parallel, size_t *count)
{
	SharedState *shared = parallel->shared;
	GxBuffer runs;

	finish_file(parallel);
	gx_buffer_init(&runs);
	gx_buffer_extend(&runs, 0);
	if (shared == NULL)
		map_runs(parallel->file, &runs);
	else
	{
		FileClose(parallel->file);
		BarrierArriveAndWait(&shared->barrier, PG_WAIT_EXTENSION);
		parallel->size = shared->members;
		for (int member = 0; member < parallel->size; member++)
			map_runs(FileSetOpen(&shared->files.fs, file_name(parallel, member), O_RDONLY), &runs);
	}
	parallel->round++;
	parallel->next_task = 0;
	*count = runs.sink.size / sizeof(GxSortedRun);
	qsort(runs.bytes, *count, sizeof(GxSortedRun), compare_runs);
	return (GxSortedRun *) runs.bytes;
}
