/*
 * parallel.c
 *	  The processes of a build, which work in rounds and pass their results through files.
 *
 * Each member writes one file a round: its runs, then a GxRun for each, then the size of those.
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

#define KEY_ROSTER UINT64CONST(0x6770750000000001)
#define KEY_PLAN UINT64CONST(0x6770750000000002)
#define KEY_QUERY UINT64CONST(0x6770750000000003)

/* What the members share. */
typedef struct Roster
{
	SharedFileSet files;
	Barrier barrier; /* its phase is the round */
	int planned;

	slock_t mutex; /* guards the rest */
	int members;
	int round; /* that next_task belongs to */
	uint32 next_task;
} Roster;

static GxCrew *
create(void *plan)
{
	GxCrew *crew = palloc(sizeof(GxCrew));

	*crew = (GxCrew){.size = 1, .plan = plan, .context = CurrentMemoryContext};
	return crew;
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
launch_workers(GxCrew *crew, size_t plan_size)
{
	const char *query = debug_query_string != NULL ? debug_query_string : "";
	ParallelContext *parallel = crew->parallel;
	Roster *roster;
	void *plan;

	shm_toc_estimate_chunk(&parallel->estimator, sizeof(Roster));
	shm_toc_estimate_chunk(&parallel->estimator, plan_size);
	shm_toc_estimate_chunk(&parallel->estimator, strlen(query) + 1);
	shm_toc_estimate_keys(&parallel->estimator, 3);
	InitializeParallelDSM(parallel);
	if (parallel->seg == NULL)
		return false;

	share(parallel->toc, KEY_QUERY, query, strlen(query) + 1);
	plan = share(parallel->toc, KEY_PLAN, crew->plan, plan_size);
	roster = share(parallel->toc, KEY_ROSTER,
				   &(Roster){.planned = parallel->nworkers + 1, .members = 1}, sizeof(Roster));
	SharedFileSetInit(&roster->files, parallel->seg);
	SpinLockInit(&roster->mutex);
	BarrierInit(&roster->barrier, 0);
	BarrierAttach(&roster->barrier);
	LaunchParallelWorkers(parallel);
	if (parallel->nworkers_launched == 0)
		return false;

	ereport(DEBUG1, errmsg_internal("building with %d workers", parallel->nworkers_launched));
	crew->roster = roster;
	crew->plan = plan;
	crew->size = roster->planned;
	return true;
}

GxCrew *
gx_crew_launch(const char *function, int workers, void *plan, size_t size)
{
	GxCrew *crew = create(plan);

	if (workers == 0)
		return crew;
	EnterParallelMode();
	crew->parallel = CreateParallelContext("$libdir/gpu_index", function, workers);
	if (!launch_workers(crew, size))
		gx_crew_dismiss(crew);
	return crew;
}

void
gx_crew_dismiss(GxCrew *crew)
{
	if (crew->parallel == NULL)
		return;
	WaitForParallelWorkersToFinish(crew->parallel);
	DestroyParallelContext(crew->parallel);
	ExitParallelMode();
	crew->parallel = NULL;
}

GxCrew *
gx_crew_join(dsm_segment *segment, shm_toc *toc)
{
	GxCrew *crew = create(shm_toc_lookup(toc, KEY_PLAN, false));
	Roster *roster = shm_toc_lookup(toc, KEY_ROSTER, false);

	debug_query_string = shm_toc_lookup(toc, KEY_QUERY, false);
	pgstat_report_activity(STATE_RUNNING, debug_query_string);
	SharedFileSetAttach(&roster->files, segment);
	if (BarrierAttach(&roster->barrier) > 0)
	{
		BarrierDetach(&roster->barrier);
		return NULL;
	}
	SpinLockAcquire(&roster->mutex);
	crew->member = roster->members++;
	SpinLockRelease(&roster->mutex);
	crew->roster = roster;
	crew->size = roster->planned;
	return crew;
}

uint32
gx_crew_take(GxCrew *crew)
{
	Roster *roster = crew->roster;
	uint32 task;

	if (roster == NULL)
		return crew->next_task++;
	SpinLockAcquire(&roster->mutex);
	task = roster->round == crew->round ? roster->next_task : 0;
	roster->round = crew->round;
	roster->next_task = task + 1;
	SpinLockRelease(&roster->mutex);
	return task;
}

static char *
file_name(const GxCrew *crew, int member)
{
	return psprintf("round%d.%d", crew->round, member);
}

GxSink *
gx_crew_begin_run(GxCrew *crew)
{
	if (crew->spool == NULL)
	{
		MemoryContext outer = MemoryContextSwitchTo(crew->context);

		crew->file = crew->roster == NULL
						 ? gx_temporary_file()
						 : FileSetCreate(&crew->roster->files.fs, file_name(crew, crew->member));
		crew->spool = gx_spool_create(crew->file);

		/* Allocating now keeps the directory in this context, wherever it is when it grows. */
		gx_buffer_init(&crew->directory);
		gx_buffer_extend(&crew->directory, 0);
		MemoryContextSwitchTo(outer);
	}
	crew->sink = gx_spool_begin(crew->spool, &crew->offset);
	return crew->sink;
}

void
gx_crew_end_run(GxCrew *crew, uint32 order, uint32 rows)
{
	GxRun run = {crew->offset, crew->sink->size, order, rows, NULL};

	gx_sink_write(&crew->directory.sink, &run, sizeof(run));
}

static void
finish_file(GxCrew *crew)
{
	GxSink *sink = gx_crew_begin_run(crew);

	gx_sink_write(sink, crew->directory.bytes, crew->directory.sink.size);
	gx_sink_write(sink, &crew->directory.sink.size, sizeof(uint64));
	gx_spool_finish(crew->spool);
	gx_free(crew->directory.bytes);
	crew->spool = NULL;
}

/* Maps and closes a file, and appends its runs. */
static void
map_runs(File file, GxBuffer *runs)
{
	uint64 size;
	const uint8 *bytes = gx_file_map(file, &size);
	const uint8 *end = bytes + size - sizeof(uint64);

	for (const GxRun *run = (const GxRun *) (end - *(const uint64 *) end);
		 run < (const GxRun *) end; run++)
	{
		GxRun *mapped = gx_buffer_extend(runs, sizeof(GxRun));

		*mapped = *run;
		mapped->bytes = bytes + run->offset;
	}
}

static int
compare_runs(const void *a, const void *b)
{
	const GxRun *left = a;
	const GxRun *right = b;

	if (left->order != right->order)
		return left->order < right->order ? -1 : 1;
	return (left->offset > right->offset) - (left->offset < right->offset);
}

GxRun *
gx_crew_gather(GxCrew *crew, size_t *count)
{
	Roster *roster = crew->roster;
	GxBuffer runs;

	finish_file(crew);
	gx_buffer_init(&runs);
	gx_buffer_extend(&runs, 0);
	if (roster == NULL)
		map_runs(crew->file, &runs);
	else
	{
		FileClose(crew->file);
		BarrierArriveAndWait(&roster->barrier, PG_WAIT_EXTENSION);
		crew->size = roster->members;
		for (int member = 0; member < crew->size; member++)
			map_runs(FileSetOpen(&roster->files.fs, file_name(crew, member), O_RDONLY), &runs);
	}
	crew->round++;
	crew->next_task = 0;
	*count = runs.sink.size / sizeof(GxRun);
	qsort(runs.bytes, *count, sizeof(GxRun), compare_runs);
	return (GxRun *) runs.bytes;
}
