/*
 * run.c
 *	  The CPU executor: cuts a job into tasks, runs them on threads and writes the reply.
 */
#include "core/inverted/cpu/scope.h"

/* A count is spread over threads in ranges of at least this many rows. */
#define RANGE_ROWS (1 << 18)

typedef struct Worker
{
	GxInvArena arena;
	GxInvCollector collector;
} Worker;

/* Some rows of one segment. */
typedef struct Range
{
	uint32_t segment;
	uint32_t begin;
	uint32_t end;
} Range;

/* Where a share's hits and groups lie, in buffers that may yet move. */
typedef struct Place
{
	const GxInvCollector *collector;
	size_t hits;
	size_t groups;
} Place;

/* Each query has a task, and a share, for each range. */
typedef struct Run
{
	GxInvRequest request;
	const GxInvReader *readers;
	int nsegments;
	Range *ranges;
	size_t nranges;
	Worker *workers;
	GxInvShare *shares;
	Place *places;
} Run;

static void
cut_ranges(Run *run)
{
	uint32_t output = run->request.header.output;
	bool spread = (output == GX_INV_COUNT || output == GX_INV_GROUPS) &&
				  run->request.nqueries < (uint32_t) gx_thread_count();
	uint32_t most = spread ? (uint32_t) gx_thread_count() : 1;

	run->ranges = GX_NEW(Range, (size_t) run->nsegments * most);
	for (int i = 0; i < (gx_inv_is_ranked(output) ? GX_MIN(run->nsegments, 1) : run->nsegments);
		 i++)
	{
		uint32_t rows = run->readers[i].segment->rows;
		uint32_t step = GX_MAX(GX_CEIL_DIV(rows, most), RANGE_ROWS);

		for (uint32_t begin = 0; begin < rows; begin += step)
			run->ranges[run->nranges++] = (Range){i, begin, GX_MIN(begin + step, rows)};
	}
}

static void
collect(const Run *run, GxInvScope *scope, GxInvCollector *out)
{
	switch (run->request.header.output)
	{
		case GX_INV_ROWS:
			if (scope->query->flags & GX_INV_RESUME)
				scope->begin = gx_inv_row_after(scope->reader, scope->query->after_tid);
			if (scope->begin < scope->end)
				gx_inv_collect_rows(scope, out);
			break;
		case GX_INV_COUNT:
			gx_inv_collect_count(scope, out);
			break;
		case GX_INV_GROUPS:
			gx_inv_collect_groups(scope, out);
			break;
		case GX_INV_NEAREST:
			if (scope->query->flags & GX_INV_VECTORS)
				gx_inv_collect_vectors(scope, run->nsegments, out);
			else
				gx_inv_collect_nearest(scope, run->nsegments, out);
			break;
		default:
			gx_inv_collect_top(scope, run->nsegments, out);
	}
}

static void
run_tasks(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Run *run = arg;
	Worker *worker = &run->workers[thread];
	GxInvCollector *out = &worker->collector;

	for (uint64_t task = begin; task < end; task++)
	{
		uint32_t query = (uint32_t) (task / run->nranges);
		Range range = run->ranges[task % run->nranges];
		GxInvScope scope = {&run->request,
							&run->request.queries[query],
							&run->readers[range.segment],
							&worker->arena,
							range.begin,
							range.end};
		Place place = {out, out->hits.sink.size, out->groups.sink.size};

		out->count = 0;
		collect(run, &scope, out);
		gx_inv_arena_reset(&worker->arena);
		run->places[task] = place;
		run->shares[task] = (GxInvShare){
			query, range.segment, out->count,
			.nhits = (uint32_t) ((out->hits.sink.size - place.hits) / sizeof(GxInvHit)),
			.ngroups = (uint32_t) ((out->groups.sink.size - place.groups) / sizeof(GxInvGroup))};
	}
}

static void
run_queries(GxJob *job, Run *run)
{
	int nworkers = gx_thread_count();
	size_t ntasks = run->request.nqueries * run->nranges;

	run->workers = GX_NEW_ZERO(Worker, nworkers);
	run->shares = GX_NEW(GxInvShare, ntasks);
	run->places = GX_NEW(Place, ntasks);
	for (int i = 0; i < nworkers; i++)
	{
		gx_buffer_init(&run->workers[i].collector.hits);
		gx_buffer_init(&run->workers[i].collector.groups);
	}

	/* The segments of one query go together, unless they are worth a thread each. */
	gx_parallel_for(ntasks, run->nranges > (size_t) run->nsegments ? 1 : GX_MAX(run->nranges, 1),
					run_tasks, run);
	for (size_t i = 0; i < ntasks; i++)
	{
		const Place *place = &run->places[i];

		if (run->shares[i].nhits > 0)
			run->shares[i].hits = (const GxInvHit *) (place->collector->hits.bytes + place->hits);
		if (run->shares[i].ngroups > 0)
			run->shares[i].groups =
				(const GxInvGroup *) (place->collector->groups.bytes + place->groups);
	}
	gx_inv_reply_write(job, &run->request, run->readers, run->shares, ntasks);

	for (int i = 0; i < nworkers; i++)
	{
		gx_free(run->workers[i].arena.chunk);
		gx_free(run->workers[i].collector.hits.bytes);
		gx_free(run->workers[i].collector.groups.bytes);
		gx_free(run->workers[i].collector.points);
	}
	gx_free(run->places);
	gx_free(run->shares);
	gx_free(run->workers);
}

void
gx_inverted_run(GxJob *job)
{
	Run run = {.nsegments = job->nsegments};
	GxInvReader *readers = gx_inv_job_open(job, &run.request);

	run.readers = readers;
	if (run.request.header.output == GX_INV_POSTINGS)
		gx_inv_run_postings(job, &run.request, readers);
	else
	{
		cut_ranges(&run);
		run_queries(job, &run);
	}
	gx_free(run.ranges);
	gx_free(readers);
}
