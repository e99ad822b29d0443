/*
 * run.c
 *	  The CPU executor: cuts a job into tasks, runs them on threads and writes the reply.
 */
#include "core/inverted/cpu/best.h"
#include "core/inverted/cpu/schedule.h"
#include "core/inverted/vectors/search.h"
#include "core/inverted/words.h"

typedef struct Worker
{
	GxInvArena arena;
	GxInvCollector collector;
	GxBuffer heaps[GX_INV_MAX_BAND];
} Worker;

/* Where a share's hits and cells lie, in buffers that may yet move. */
typedef struct Place
{
	const GxInvCollector *collector;
	size_t hits;
	size_t cells;
} Place;

/* Each slice of a query has a share for each segment, or one if it is ranked. */
typedef struct Run
{
	GxInvRequest request;
	const GxInvReader *readers;
	int nsegments;
	GxInvSchedule schedule;
	int nshares;
	GxInvDerived *derived;
	const uint64_t **hidden;
	GxInvLoader *loaders;
	GxInvFloor *floors; /* for each query */
	Worker *workers;
	GxInvShare *shares;
	Place *places;
} Run;

static GxInvScope
open_scope(const Run *run, uint32_t query, uint32_t slice, uint32_t nslices, Worker *worker)
{
	return (GxInvScope){.request = &run->request,
						.query = &run->request.queries[query],
						.readers = run->readers,
						.nsegments = run->nsegments,
						.derived = run->derived,
						.hidden = run->hidden,
						.loaders = run->loaders,
						.arena = &worker->arena,
						.slice = slice,
						.nslices = nslices,
						.floor = &run->floors[query]};
}

static Place
begin_share(GxInvCollector *out)
{
	out->count = 0;
	return (Place){out, out->hits.sink.size, out->cells.sink.size};
}

/* Records what has been collected since the share began. */
static void
end_share(const Run *run, uint32_t query, int segment, uint32_t slice, Place place)
{
	size_t number = ((size_t) query * run->nshares + segment) * run->schedule.nslices + slice;
	const GxInvCollector *out = place.collector;

	run->places[number] = place;
	run->shares[number] =
		(GxInvShare){query,
					 segment,
					 out->count,
					 .nhits = (uint32_t) ((out->hits.sink.size - place.hits) / sizeof(GxInvHit)),
					 .overflowed = out->overflowed,
					 .nwords = (out->cells.sink.size - place.cells) / sizeof(uint64_t)};
}

static void
rank_tile(const GxInvScope *scope, GxInvBest *best, GxInvCollector *out)
{
	if (scope->request->header.output == GX_INV_TOP)
		gx_inv_rank_top(scope, best, &out->points);
	else
		gx_inv_rank_nearest(scope, best);
}

static void
run_ranked(const Run *run, uint32_t first, uint32_t slice, Worker *worker)
{
	uint32_t count = GX_MIN(run->schedule.band, run->request.nqueries - first);
	uint32_t ntiles = run->schedule.ntiles;
	GxInvScope scopes[GX_INV_MAX_BAND];
	GxInvBest bests[GX_INV_MAX_BAND];

	for (uint32_t i = 0; i < count; i++)
	{
		scopes[i] =
			open_scope(run, first + i, slice * ntiles, run->schedule.nslices * ntiles, worker);
		bests[i] = gx_inv_best(&worker->heaps[i]);
	}
	for (uint32_t tile = 0; tile < ntiles; tile++)
	{
		for (uint32_t i = 0; i < count; scopes[i++].slice++)
			rank_tile(&scopes[i], &bests[i], &worker->collector);
	}
	for (uint32_t i = 0; i < count; i++)
	{
		Place place = begin_share(&worker->collector);

		gx_inv_best_finish(&bests[i], &scopes[i], &worker->collector.hits);
		end_share(run, first + i, 0, slice, place);
	}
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
run_unranked(const Run *run, uint32_t query, uint32_t slice, Worker *worker)
{
	GxInvScope scope = open_scope(run, query, slice, run->schedule.nslices, worker);

	for (int segment = 0; segment < run->nsegments; segment++)
	{
		Place place = begin_share(&worker->collector);

		if (gx_inv_scope_enter(&scope, segment))
			collect_segment(&scope, &worker->collector);
		end_share(run, query, segment, slice, place);
	}
}

static void
run_tasks(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Run *run = arg;

	for (uint64_t task = begin; task < end; task++)
	{
		uint32_t query = (uint32_t) (task / run->schedule.nslices) * run->schedule.band;
		uint32_t slice = (uint32_t) (task % run->schedule.nslices);

		if (gx_inv_is_ranked(run->request.header.output))
			run_ranked(run, query, slice, &run->workers[thread]);
		else
			run_unranked(run, query, slice, &run->workers[thread]);
	}
}

static void
free_worker(Worker *worker, uint32_t band)
{
	gx_inv_arena_reset(&worker->arena);
	gx_free(worker->arena.chunk);
	gx_free(worker->collector.hits.bytes);
	gx_free(worker->collector.cells.bytes);
	gx_free(worker->collector.points.bytes);
	for (uint32_t i = 0; i < band; i++)
		gx_free(worker->heaps[i].bytes);
}

/* The workers' buffers start as zeros: they are only ever extended, never used as sinks. */
static void
run_queries(GxJob *job, Run *run)
{
	size_t nslices = run->nsegments == 0 ? 0 : run->schedule.nslices;
	size_t ntasks = GX_CEIL_DIV(run->request.nqueries, run->schedule.band) * nslices;
	size_t nshares = run->request.nqueries * nslices * run->nshares;
	bool ranked = gx_inv_is_ranked(run->request.header.output);
	int nworkers = ntasks > 1 ? gx_thread_count() : 1;

	run->derived = gx_inv_derive(job, &run->request, run->readers);
	run->hidden = gx_inv_derive_hidden(job, &run->request, run->readers);
	run->loaders = gx_inv_open_loaders(job, &run->request, run->readers);
	run->floors = GX_NEW(GxInvFloor, run->request.nqueries);
	for (uint32_t i = 0; i < run->request.nqueries; i++)
		run->floors[i] = gx_inv_floor(run->request.queries[i].limit, ranked ? nslices : 1);
	run->workers = GX_NEW_ZERO(Worker, nworkers);
	run->shares = GX_NEW(GxInvShare, nshares);
	run->places = GX_NEW(Place, nshares);
	gx_parallel_for(ntasks, 1, run_tasks, run);
	for (size_t i = 0; i < nshares; i++)
	{
		const Place *place = &run->places[i];

		if (run->shares[i].nhits > 0)
			run->shares[i].hits = (const GxInvHit *) (place->collector->hits.bytes + place->hits);
		if (run->shares[i].nwords > 0)
			run->shares[i].cells = (uint64_t *) (place->collector->cells.bytes + place->cells);
	}
	gx_inv_reply_write(job, &run->request, run->readers, run->shares, nshares);

	for (int i = 0; i < nworkers; i++)
		free_worker(&run->workers[i], run->schedule.band);
	for (uint32_t i = 0; i < run->request.nqueries; i++)
		gx_inv_floor_free(&run->floors[i]);
	gx_free(run->places);
	gx_free(run->shares);
	gx_free(run->workers);
	gx_free(run->floors);
	gx_free(run->derived);
	gx_free(run->hidden);
	gx_free(run->loaders);
}

void
gx_inv_run_scheduled(GxJob *job, const GxInvSchedule *schedule)
{
	Run run = {.nsegments = job->nsegments};
	GxInvReader *readers = gx_inv_job_open(job, NULL, &run.request);

	run.readers = readers;
	if (run.request.header.output == GX_INV_POSTINGS)
		gx_inv_run_postings(job, &run.request, readers);
	else if (run.request.header.output == GX_INV_WORDS)
		gx_inv_run_words(job, &run.request, readers);
	else if (run.request.header.output == GX_INV_DISTANCES)
		gx_vec_run(job, &run.request, readers);
	else
	{
		run.schedule =
			schedule != NULL ? *schedule : gx_inv_schedule(&run.request, readers, run.nsegments);
		run.nshares = gx_inv_is_ranked(run.request.header.output) ? 1 : run.nsegments;
		run_queries(job, &run);
	}
	gx_free(readers);
}

void
gx_inverted_run(GxJob *job)
{
	gx_inv_run_scheduled(job, NULL);
}
