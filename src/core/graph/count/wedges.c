/*
 * wedges.c
 *	  Counts wedges on CPU threads, with a counter for every vertex on each thread.
 */
#include "core/graph/count/cpu.h"

#define WEDGES_PER_CHECK (1 << 20)

typedef struct Count
{
	const GxWedgeCount *work;
	uint32_t **counters; /* by thread; all zero between pivots */
} Count;

/* Tallies the far ends of a pivot's wedges, and lists each once. Returns how many it listed. */
static uint32_t
tally_ends(const GxWedgeCount *work, uint32_t pivot, uint32_t *counters, uint32_t *ends)
{
	const uint32_t *far = work->far.neighbours;
	uint32_t nends = 0;
	uint64_t unchecked = 0;

	for (uint32_t near = work->near.offsets[pivot]; near < work->near.offsets[pivot + 1]; near++)
	{
		uint32_t middle = work->near.neighbours[near];
		uint32_t bound = gx_wedge_bound(work, pivot, middle);
		uint32_t last = work->far.offsets[middle + 1];

		gx_prefetch_lists(&work->near, near, &work->far, 0);
		for (uint32_t entry = work->far.offsets[middle]; entry < last && far[entry] < bound;
			 entry++)
		{
			uint32_t end = far[entry];

			ends[nends] = end;
			nends += counters[end]++ == 0;
		}
		unchecked += gx_degree(&work->far, middle);
		if (unchecked > WEDGES_PER_CHECK)
		{
			gx_check_cancel();
			unchecked = 0;
		}
	}
	return nends;
}

/* Items are tasks, and a pivot's first stands for all of its list. */
static void
count_pivots(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Count *count = arg;
	const GxWedgeCount *work = count->work;
	uint32_t *counters = count->counters[thread];
	uint32_t *ends;
	uint64_t sum = 0;

	if (counters == NULL)
		counters = count->counters[thread] =
			GX_NEW_ZERO(uint32_t, 2 * (size_t) work->near.vertices);
	ends = counters + work->near.vertices;
	for (const GxTask *task = work->near.tasks + begin; task < work->near.tasks + end; task++)
	{
		uint32_t pivot = task->vertex;
		bool counts =
			task->begin == work->near.offsets[pivot] && gx_degree(&work->near, pivot) >= work->size;
		uint32_t nends = counts ? tally_ends(work, pivot, counters, ends) : 0;

		for (uint32_t i = 0; i < nends; i++)
		{
			uint64_t wedges = counters[ends[i]];

			sum = gx_saturating_add(sum, work->size == 2 ? wedges * (wedges - 1) / 2
														 : gx_choose(wedges, work->size));
			counters[ends[i]] = 0;
		}
	}
	gx_total_add(work->total, (uint32_t) thread * 8, sum);
}

void
gx_count_wedges_cpu(GxCsrDevice *device, const GxWedgeCount *work)
{
	Count count = {work, GX_NEW_ZERO(uint32_t *, gx_thread_count())};

	gx_parallel_tasks(&work->near, count_pivots, &count);
	for (int thread = 0; thread < gx_thread_count(); thread++)
		gx_free(count.counters[thread]);
}
