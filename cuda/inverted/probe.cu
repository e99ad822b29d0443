/*
 * probe.cu
 *	  Finds the best rows of searches made of probes, by counting.
 *
 * In a tile's rows by value (order.cu), a probe's range is a posting list. Its rows get the probe's
 * weight added to their counters in shared memory. Weights are counted in steps of their greatest
 * common divisor, so counters are exact and usually a byte wide. Only rows whose counter reaches
 * the search's rising threshold are looked at again.
 *
 * A block owns a tile at a time, a warp a probe's list in it, and a lane eight postings. Bound by
 * the atomics in shared memory, or for narrow ranges by the searches for their ends.
 */
#include "inverted/top.cuh"

#define THREADS GX_INV_TOP_THREADS
#define WARPS (THREADS / GX_WARP)

/* Two threads find the two ends of a probe's list. */
#define PROBES_AT_ONCE (THREADS / 2)

/* A lane loads this many runs of postings before it counts them. */
#define IN_FLIGHT 4
#define RUN_POSTINGS ((int) (sizeof(uint4) / sizeof(uint16_t)))

struct Tile : GxInvTile
{
	/* The rows of the tile that have counters now: all, unless counters are wide. */
	uint32_t first_counted;
	uint32_t counted;
};

/* Where a probe's list starts or ends; NULL if it is empty. */
static __device__ const uint16_t *
find_end(const GxInvSearch &search, const Tile &tile, const GxInvFilter &probe, bool upper)
{
	const GxInvDeviceSegment &segment = search.segments[tile.s];
	const GxInvDeviceColumn &column = segment.layout->columns[probe.column];

	if (probe.nranges == 0 || probe.element > column.stored.nelements)
		return nullptr;

	GxInvArray array =
		probe.element == 0 ? column.stored.values : column.elements[probe.element - 1];
	GxInvRange range = search.ranges[probe.first_range];
	size_t dimension = column.first_dimension + max(probe.element, 1) - 1;
	const uint16_t *order = segment.order + dimension * segment.end_row + tile.begin;

	return order + gx_first_where(tile.rows,
								  [&](uint32_t i)
								  {
									  uint32_t row = tile.begin + __ldg(&order[i]);
									  uint64_t value = array.base + segment.code(array, row);

									  return segment.null(array, row) ||
											 (upper ? value > range.high : value >= range.low);
								  });
}

/* A borrow may cross between packed counters on the way, but none is left at the end. */
template <typename Counter>
static __device__ void
count_row(uint32_t counter, int64_t steps)
{
	if constexpr (sizeof(Counter) == 8)
		atomicAdd((unsigned long long *) gx_shared_memory() + counter, (unsigned long long) steps);
	else
		atomicAdd((uint32_t *) gx_shared_memory() + counter * sizeof(Counter) / 4,
				  (uint32_t) steps << (counter * sizeof(Counter) % 4 * 8));
}

/* Counts those postings of a run, which starts at first in its list, that have counters. */
template <typename Counter>
static __device__ void
count_run(const Tile &tile, uint4 run, int first, int count, int64_t steps)
{
	uint32_t pairs[] = {run.x, run.y, run.z, run.w};
	auto row = [&](int i) { return pairs[i / 2] >> i % 2 * 16 & UINT16_MAX; };

	if (first >= 0 && first + RUN_POSTINGS <= count && tile.counted == tile.rows)
	{
#pragma unroll
		for (int i = 0; i < RUN_POSTINGS; i++)
			count_row<Counter>(row(i), steps);
		return;
	}
#pragma unroll
	for (int i = 0; i < RUN_POSTINGS; i++)
		if ((uint32_t) (first + i) < (uint32_t) count && row(i) - tile.first_counted < tile.counted)
			count_row<Counter>(row(i) - tile.first_counted, steps);
}

/* Runs are aligned, so the first and the last reach beyond the list. */
template <typename Counter>
static __device__ void
count_list(const Tile &tile, const uint16_t *rows, int count, int64_t steps)
{
	const int stride = GX_WARP * RUN_POSTINGS;
	int skipped = (int) ((uintptr_t) rows % sizeof(uint4) / sizeof(uint16_t));

	for (int first = (int) threadIdx.x % GX_WARP * RUN_POSTINGS - skipped; first < count;
		 first += IN_FLIGHT * stride)
	{
		uint4 runs[IN_FLIGHT] = {};

#pragma unroll
		for (int i = 0, at = first; i < IN_FLIGHT; i++, at += stride)
			if (at < count)
				runs[i] = __ldg((const uint4 *) (rows + at));
#pragma unroll
		for (int i = 0, at = first; i < IN_FLIGHT; i++, at += stride)
			if (at < count)
				count_run<Counter>(tile, runs[i], at, count, steps);
	}
}

struct Lists
{
	const uint16_t *ends[PROBES_AT_ONCE][2];
	int64_t steps[PROBES_AT_ONCE];
};

/* Fills the counters. A warp counts a probe's list. */
template <typename Counter>
static __device__ void
count_probes(const GxInvSearch &search, const Tile &tile, Lists *lists)
{
	const GxInvFilter *probes = search.filters + search.query.nfilters;
	uint64_t biases = search.counter_bias * (UINT64_MAX / (Counter) UINT64_MAX);

	for (uint32_t i = threadIdx.x; i < GX_CEIL_DIV(tile.counted * sizeof(Counter), 8); i += THREADS)
		((uint64_t *) gx_shared_memory())[i] = biases;
	for (uint32_t first = 0; first < search.query.nprobes; first += PROBES_AT_ONCE)
	{
		uint32_t count = min(search.query.nprobes - first, (uint32_t) PROBES_AT_ONCE);
		uint32_t own = threadIdx.x / 2;

		if (own < count)
			lists->ends[own][threadIdx.x % 2] =
				find_end(search, tile, probes[first + own], threadIdx.x % 2);
		if (THREADS - 1 - threadIdx.x < count)
			lists->steps[THREADS - 1 - threadIdx.x] =
				(int64_t) probes[first + THREADS - 1 - threadIdx.x].weight / search.counter_step;
		__syncthreads();
		for (uint32_t i = threadIdx.x / GX_WARP; i < count; i += WARPS)
			count_list<Counter>(tile, lists->ends[i][0],
								(int) (lists->ends[i][1] - lists->ends[i][0]), lists->steps[i]);
		__syncthreads();
	}
}

/* No row whose counter is lower can be among the best. */
static __device__ uint64_t
least_counter(const GxInvTop &top, uint32_t least_bin)
{
	const GxInvSearch &search = top.search;
	double step = gx_inv_score_add(0, search.parts, search.counter_step) * search.scale;
	float estimate = top.least_estimate(least_bin);

	if (estimate > 0)
		return search.counter_bias + (uint64_t) ceil(estimate / step);
	return search.counter_bias == 0 && (search.query.flags & GX_INV_TAIL) == 0;
}

/* A thread's way through its counters, which lie THREADS apart. */
struct Cursor
{
	uint32_t next;
	uint32_t offered; /* ahead of its turn */
	uint64_t least;	  /* lower ones would lose their ties */
};

/* Scores the row of a counter. Returns whether it may be among the best. */
template <typename Counter>
static __device__ bool
score_row(const GxInvTop &top, const Tile &tile, uint32_t i, uint32_t least_bin,
		  GxInvScored *scored)
{
	const GxInvSearch &search = top.search;
	int64_t points = (int64_t) (((const Counter *) gx_shared_memory())[i] - search.counter_bias) *
					 search.counter_step;

	scored->row = tile.begin + tile.first_counted + i;
	scored->score = gx_inv_row_score(search, tile.s, scored->row, [&](uint32_t) { return points; });
	return gx_inv_score_wanted(search, scored->score) &&
		   top.within_reach(scored->score, least_bin) &&
		   gx_inv_row_admitted(search, tile.s, scored->row);
}

/* Moves on to the thread's next row that may be among the best. */
template <typename Counter>
static __device__ bool
next_row(const GxInvTop &top, const Tile &tile, Cursor *cursor, GxInvScored *scored)
{
	const Counter *counters = (const Counter *) gx_shared_memory();
	uint32_t least_bin = top.floor_bin();

	cursor->least = max(cursor->least, least_counter(top, least_bin));
	while (cursor->least <= (Counter) UINT64_MAX)
	{
		uint32_t i = cursor->next;

		while (i < tile.counted && counters[i] < (Counter) cursor->least)
			i += THREADS;
		cursor->next = i + THREADS;
		if (i >= tile.counted)
			break;
		if (i == cursor->offered || !score_row<Counter>(top, tile, i, least_bin, scored))
			continue;
		if (!top.loses_tie(*scored))
			return true;

		/* A NULL ranks below the other rows that have its counter. */
		if (scored->score != GX_INV_NULL_SCORE)
			cursor->least = (uint64_t) counters[i] + 1;
	}
	return false;
}

/* Gives a search that has no threshold yet a good one: each thread offers its highest counter. */
template <typename Counter>
static __device__ uint32_t
offer_highest(GxInvTop *top, const Tile &tile)
{
	const Counter *counters = (const Counter *) gx_shared_memory();
	GxInvScored scored = {0, tile.s, 0};
	uint32_t best = threadIdx.x;
	Counter highest = 0;

	for (uint32_t i = threadIdx.x; i < tile.counted; i += THREADS)
		if (counters[i] > highest)
			highest = counters[best = i];
	top->offer(best < tile.counted && score_row<Counter>(*top, tile, best, 0, &scored), scored);
	return best;
}

/* Counts a tile, in as many pieces as its counters need to fit in size bytes. */
template <typename Counter>
static __device__ void
search_tile(GxInvTop *top, Tile tile, uint32_t size, Lists *lists)
{
	for (tile.first_counted = 0; tile.first_counted < tile.rows; tile.first_counted += tile.counted)
	{
		GxInvScored scored = {0, tile.s, 0};
		Cursor cursor = {threadIdx.x, GX_INV_END, 0};

		tile.counted = min(tile.rows - tile.first_counted, size / (uint32_t) sizeof(Counter));
		count_probes<Counter>(top->search, tile, lists);
		if (!top->full && __syncthreads_or(top->floor_bin() == 0))
			cursor.offered = offer_highest<Counter>(top, tile);
		while (top->offer(next_row<Counter>(*top, tile, &cursor, &scored), scored))
			;
	}
}

static __global__ void
__launch_bounds__(THREADS, GX_INV_TOP_BLOCKS)
	probe_searches(const GxInvSearch *searches, uint32_t nsearches, uint32_t size,
				   const volatile int *canceled)
{
	__shared__ Lists lists;
	const GxInvSearch &search = gx_inv_share_search(&searches[blockIdx.x % nsearches]);

	if (search.method != GX_INV_PROBE)
		return;

	GxInvTop top(search, (uint8_t *) gx_shared_memory() + size);

	gx_inv_each_tile(search, nsearches, GX_INV_TILE_ROWS, canceled,
					 [&](GxInvTile tile)
					 {
						 if (search.counter_bytes == 1)
							 search_tile<uint8_t>(&top, {tile}, size, &lists);
						 else if (search.counter_bytes == 2)
							 search_tile<uint16_t>(&top, {tile}, size, &lists);
						 else if (search.counter_bytes == 4)
							 search_tile<uint32_t>(&top, {tile}, size, &lists);
						 else
							 search_tile<uint64_t>(&top, {tile}, size, &lists);
					 });
	top.hand_in();
}

void
gx_inv_launch_probe(GxInvWave *wave)
{
	size_t hits = gx_inv_top_size(wave->most_rows);
	uint32_t size = GX_INV_TILE_ROWS;

	while (size + hits + 2 * sizeof(Lists) > wave->stream->shared_limit)
		size /= 2;
	if (wave->by_method[GX_INV_PROBE] > 0)
		gx_launch(wave->stream, probe_searches, (uint64_t) wave->count * wave->workers, THREADS,
				  size + hits, wave->uploaded, wave->count, size, wave->stream->canceled);
}
