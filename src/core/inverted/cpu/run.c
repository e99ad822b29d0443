/*
 * run.c
 *	  The CPU executor: cuts a job into tasks, runs them on threads and writes the reply.
 */
#include "core/inverted/cpu/cost.h"
#include "core/inverted/cpu/scope.h"

/* A slice is worth waking a thread for if it takes this many microseconds. */
#define SLICE_COST 150

/* A smaller segment goes to one slice whole. */
#define SLICED_ROWS 8192

typedef struct Worker
{
	GxInvArena arena;
	GxInvCollector collector;
} Worker;

/* Where a share's hits and groups lie, in buffers that may yet move. */
typedef struct Place
{
	const GxInvCollector *collector;
	size_t hits;
	size_t groups;
} Place;

/* Each slice of a query is a task. It has a share for each segment, or one if it is ranked. */
typedef struct Run
{
	GxInvRequest request;
	const GxInvReader *readers;
	int nsegments;
	uint32_t nslices;
	int nshares; /* of a task */
	GxInvDerived *derived;
	double *floors; /* for each query */
	Worker *workers;
	GxInvShare *shares;
	Place *places;
} Run;

bool
gx_inv_scope_enter(GxInvScope *scope, int segment)
{
	uint32_t rows = scope->readers[segment].segment->rows;
	uint64_t step = GX_ROUND_UP(GX_CEIL_DIV(rows, scope->nslices), 64);

	gx_inv_arena_reset(scope->arena);
	scope->reader = &scope->readers[segment];
	scope->begin = 0;
	scope->end = (uint32_t) segment % scope->nslices == scope->slice ? rows : 0;
	if (rows >= SLICED_ROWS)
	{
		scope->begin = (uint32_t) GX_MIN(step * scope->slice, rows);
		scope->end = (uint32_t) GX_MIN(scope->begin + step, rows);
	}
	return scope->begin < scope->end;
}

/* Slices a few long queries, so that each thread has about two tasks. */
static uint32_t
choose_slices(const Run *run)
{
	uint32_t threads = (uint32_t) gx_thread_count();
	uint32_t nqueries = run->request.nqueries;

	if (threads == 1 || nqueries == 0 || nqueries >= 2 * threads)
		return 1;
	return (uint32_t) fmax(fmin(gx_inv_shared_cost(&run->request, run->readers, run->nsegments) /
									nqueries / SLICE_COST,
								GX_CEIL_DIV(2 * threads, nqueries)),
						   1);
}

static void
collect_ranked(const Run *run, const GxInvScope *scope, GxInvCollector *out)
{
	if (run->request.header.output == GX_INV_TOP)
		gx_inv_collect_top(scope, run->nsegments, out);
	else if (scope->query->flags & GX_INV_VECTORS)
		gx_inv_collect_vectors(scope, run->nsegments, out);
	else
		gx_inv_collect_nearest(scope, run->nsegments, out);
}

static void
collect_segment(GxInvScope *scope, GxInvCollector *out)
{
	if (scope->request->header.output == GX_INV_COUNT)
		gx_inv_collect_count(scope, out);
	else if (scope->request->header.output == GX_INV_GROUPS)
		gx_inv_collect_groups(scope, out);
	else
	{
		gx_inv_scope_resume(scope);
		if (scope->begin < scope->end)
			gx_inv_collect_rows(scope, out);
	}
}

static void
run_task(const Run *run, uint32_t query, uint32_t slice, Worker *worker)
{
	GxInvCollector *out = &worker->collector;
	GxInvScope scope = {&run->request,	&run->request.queries[query],
						run->readers,	run->derived,
						&worker->arena, slice,
						run->nslices,	&run->floors[query]};

	for (int i = 0; i < run->nshares; i++)
	{
		size_t number = ((size_t) query * run->nshares + i) * run->nslices + slice;
		Place place = {out, out->hits.sink.size, out->groups.sink.size};

		out->count = 0;
		if (gx_inv_is_ranked(run->request.header.output))
			collect_ranked(run, &scope, out);
		else if (gx_inv_scope_enter(&scope, i))
			collect_segment(&scope, out);
		run->places[number] = place;
		run->shares[number] = (GxInvShare){
			query, i, out->count,
			.nhits = (uint32_t) ((out->hits.sink.size - place.hits) / sizeof(GxInvHit)),
			.ngroups = (uint32_t) ((out->groups.sink.size - place.groups) / sizeof(GxInvGroup))};
	}
}

static void
run_tasks(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Run *run = arg;

	for (uint64_t task = begin; task < end; task++)
		run_task(run, (uint32_t) (task / run->nslices), (uint32_t) (task % run->nslices),
				 &run->workers[thread]);
}

static void
run_queries(GxJob *job, Run *run)
{
	size_t ntasks = (size_t) run->request.nqueries * run->nslices;
	size_t nshares = ntasks * run->nshares;
	int nworkers = ntasks > 1 ? gx_thread_count() : 1;

	run->derived = gx_inv_derive(job, &run->request, run->readers);
	run->floors = GX_NEW(double, run->request.nqueries);
	for (uint32_t i = 0; i < run->request.nqueries; i++)
		run->floors[i] = GX_INV_NULL_SCORE;
	run->workers = GX_NEW_ZERO(Worker, nworkers);
	run->shares = GX_NEW(GxInvShare, nshares);
	run->places = GX_NEW(Place, nshares);
	for (int i = 0; i < nworkers; i++)
	{
		gx_buffer_init(&run->workers[i].collector.hits);
		gx_buffer_init(&run->workers[i].collector.groups);
	}

	gx_parallel_for(ntasks, 1, run_tasks, run);
	for (size_t i = 0; i < nshares; i++)
	{
		const Place *place = &run->places[i];

		if (run->shares[i].nhits > 0)
			run->shares[i].hits = (const GxInvHit *) (place->collector->hits.bytes + place->hits);
		if (run->shares[i].ngroups > 0)
			run->shares[i].groups =
				(const GxInvGroup *) (place->collector->groups.bytes + place->groups);
	}
	gx_inv_reply_write(job, &run->request, run->readers, run->shares, nshares);

	for (int i = 0; i < nworkers; i++)
	{
		gx_inv_arena_reset(&run->workers[i].arena);
		gx_free(run->workers[i].arena.chunk);
		gx_free(run->workers[i].collector.hits.bytes);
		gx_free(run->workers[i].collector.groups.bytes);
		gx_free(run->workers[i].collector.points);
	}
	gx_free(run->places);
	gx_free(run->shares);
	gx_free(run->workers);
	gx_free(run->floors);
	gx_free(run->derived);
}

void
gx_inv_run_sliced(GxJob *job, uint32_t nslices)
{
	Run run = {.nsegments = job->nsegments};
	GxInvReader *readers = gx_inv_job_open(job, &run.request);

	run.readers = readers;
	if (run.request.header.output == GX_INV_POSTINGS)
		gx_inv_run_postings(job, &run.request, readers);
	else
	{
		run.nslices = nslices > 0 ? nslices : choose_slices(&run);
		run.nshares =
			gx_inv_is_ranked(run.request.header.output) ? GX_MIN(run.nsegments, 1) : run.nsegments;
		run_queries(job, &run);
	}
	gx_free(readers);
}

void
gx_inverted_run(GxJob *job)
{
	gx_inv_run_sliced(job, 0);
}
