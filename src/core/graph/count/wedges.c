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

typedef enum Reading
{
	TALLY, /* the far ends, list each once, and return how many were listed */
	TALLY_WEIGHTS,
	SUM_TALLIES /* of the far ends, times the weights */
} Reading;

/* Reads a pivot's wedges. Each caller's constant removes the other readings. */
static inline __attribute__((always_inline)) uint64_t
read_wedges(const GxWedgeCount *work, const GxWedgeSide *side, uint32_t pivot, uint32_t *counters,
			uint32_t *ends, Reading reading)
{
	bool weighted = reading != TALLY;
	const uint32_t *far = side->far.neighbours;
	uint64_t result = 0;
	uint64_t unchecked = 0;

	for (uint32_t near = side->near.offsets[pivot]; near < side->near.offsets[pivot + 1]; near++)
	{
		uint32_t middle = side->near.neighbours[near];
		uint64_t weight = weighted ? gx_weight_at(side->near_weights, near) : 1;
		uint32_t bound = weight != 0 ? gx_wedge_bound(work, pivot, middle) : 0;
		uint32_t last = side->far.offsets[middle + 1];

		gx_prefetch_lists(&side->near, near, &side->far, 0);
		for (uint32_t entry = side->far.offsets[middle]; entry < last && far[entry] < bound;
			 entry++)
		{
			uint64_t wedges = weighted ? weight * gx_weight_at(side->far_weights, entry) : 1;
			uint32_t end = far[entry];

			if (reading == SUM_TALLIES)
				/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): gx_alloc gives no NULL */
				result += wedges * counters[end];
			else
			{
				ends[result] = end;
				result += counters[end] == 0 && wedges != 0;
				counters[end] += (uint32_t) wedges;
			}
		}
		unchecked += gx_degree(&side->far, middle);
		if (unchecked > WEDGES_PER_CHECK)
		{
			gx_check_cancel();
			unchecked = 0;
		}
	}
	return result;
}

static uint64_t
choose_wedges(const GxWedgeCount *work, uint32_t pivot, uint32_t *counters, uint32_t *ends)
{
	uint64_t nends = read_wedges(work, &work->tallied, pivot, counters, ends, TALLY);
	uint32_t size = work->size;
	uint64_t sum = 0;

	for (uint32_t i = 0; i < nends; i++)
	{
		uint64_t wedges = counters[ends[i]];

		sum = gx_saturating_add(sum, size == 2 ? wedges * (wedges - 1) / 2
											   : gx_choose((uint32_t) wedges, size));
		counters[ends[i]] = 0;
	}
	return sum;
}

static uint64_t
close_wedges(const GxWedgeCount *work, uint32_t pivot, uint32_t *counters, uint32_t *ends)
{
	uint64_t nends = read_wedges(work, &work->tallied, pivot, counters, ends, TALLY_WEIGHTS);
	uint64_t sum =
		nends > 0 ? read_wedges(work, &work->closing, pivot, counters, ends, SUM_TALLIES) : 0;

	for (uint32_t i = 0; i < nends; i++)
		counters[ends[i]] = 0;
	return sum * gx_weight_at(work->pivot_weights, pivot);
}

/* Items are tasks, and a pivot's first stands for all of its list. */
static void
count_pivots(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Count *count = arg;
	const GxWedgeCount *work = count->work;
	const GxAdjacency *near = &work->tallied.near;
	uint32_t *counters = count->counters[thread];
	uint32_t *ends;
	uint64_t sum = 0;

	if (counters == NULL)
		counters = count->counters[thread] = GX_NEW_ZERO(uint32_t, 2 * (size_t) near->vertices);
	ends = counters + near->vertices;
	for (const GxTask *task = near->tasks + begin; task < near->tasks + end; task++)
	{
		if (task->begin == near->offsets[task->vertex] &&
			gx_degree(near, task->vertex) >= gx_fewest_wedges(work) &&
			gx_weight_at(work->pivot_weights, task->vertex) != 0)
			sum = gx_saturating_add(sum, (gx_wedges_close(work) ? close_wedges : choose_wedges)(
											 work, task->vertex, counters, ends));
	}
	gx_total_add(work->total, (uint32_t) thread * 8, sum);
}

void
gx_count_wedges_cpu(GxCsrDevice *device, const GxWedgeCount *work)
{
	Count count = {work, GX_NEW_ZERO(uint32_t *, gx_thread_count())};

	gx_parallel_tasks(&work->tallied.near, count_pivots, &count);
	for (int thread = 0; thread < gx_thread_count(); thread++)
		gx_free(count.counters[thread]);
}
