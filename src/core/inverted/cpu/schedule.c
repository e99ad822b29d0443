/*
 * schedule.c
 *	  Chooses how the CPU executor cuts a job's queries into tasks for threads.
 */
#include "core/inverted/cpu/schedule.h"
#include "core/inverted/cpu/cost.h"
#include "core/inverted/loader.h"

/*
 * A slice is worth a thread if it takes this many microseconds. Each repeats some work, which
 * counts for less while no other job wants the thread.
 */
#define SLICE_COST 150
#define IDLE_SLICE_COST 30

/* Microseconds for one group of one slice. */
#define MERGE_COST 0.03

#define TASKS_PER_THREAD 2

/* So many bytes of columns stay in the second-level cache. */
#define TILE_BYTES (640 * 1024)

/* The bytes that a query reads of every row, if it scans columns and reads no lists; else 0. */
static uint64_t
scanned_bytes(const GxInvRequest *request, const GxInvQuery *query, const GxInvReader *reader)
{
	const GxInvFilter *probes = request->filters + query->first_filter + query->nfilters;
	uint64_t bytes = 0;

	if (!gx_inv_is_ranked(request->header.output) || query->nterms > 0)
		return 0;
	for (uint32_t i = 0; i < query->nprobes; i++)
		bytes += gx_inv_filter_array(reader, &probes[i])->width / 8;
	return bytes;
}

/* Enough for every thread to have a few tasks, as long as each is worth it. */
static uint32_t
choose_slices(const GxInvRequest *request, const GxInvReader *readers, int nsegments,
			  uint32_t nbands)
{
	uint32_t most = GX_CEIL_DIV(TASKS_PER_THREAD * (uint32_t) gx_thread_count(), nbands);
	double least = gx_threads_are_idle() ? IDLE_SLICE_COST : SLICE_COST;
	double cost;

	if (gx_thread_count() == 1 || most == 1)
		return 1;
	cost = gx_inv_shared_cost(request, readers, nsegments) / nbands;

	/* One thread merges the groups, and each slice may count them all. */
	if (request->header.output == GX_INV_GROUPS)
		most = (uint32_t) fmin(
			most, sqrt(cost / ((gx_inv_most_groups(request, readers) + 1) * MERGE_COST)));
	return (uint32_t) fmax(fmin(cost / least, most), 1);
}

GxInvSchedule
gx_inv_schedule(const GxInvRequest *request, const GxInvReader *readers, int nsegments)
{
	GxInvSchedule schedule = {1, 1, 1};
	uint64_t bytes;

	if (nsegments == 0 || request->nqueries == 0)
		return schedule;

	/* The first query and the first segment, which is the largest, stand for the rest. */
	bytes = request->nqueries == 1
				? 0
				: scanned_bytes(request, request->queries, readers) * readers->segment->rows;
	if (bytes > TILE_BYTES)
		schedule.band = GX_MIN(request->nqueries, GX_INV_MAX_BAND);
	schedule.nslices =
		choose_slices(request, readers, nsegments, GX_CEIL_DIV(request->nqueries, schedule.band));
	schedule.ntiles = (uint32_t) GX_MIN(bytes / schedule.nslices / TILE_BYTES + 1,
										readers->segment->rows / 1024 + 1);
	return schedule;
}
