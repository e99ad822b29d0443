/*
 * join_paths.cu
 *	  Finds where paths of variable length end, for all the sources of a batch at once.
 *
 * A pair is a source and a vertex that it reaches, as one key. A hop replaces the pairs by their
 * neighbours, then sorts them and drops repeats; past the least length it keeps the old ones too.
 * In each kernel a thread owns one pair, and the sorts bound the speed.
 */
#include "graph/join.cuh"
#include "primitives.cuh"

#define THREADS 256
#define FIRST_PAIRS (1u << 16)

/* Two arrays of pairs, their positions, and what a sort takes. */
#define PAIR_BYTES (4 * sizeof(uint64_t))

struct Search
{
	GxJoin *join;
	int width; /* bits of a vertex */
	uint64_t capacity;
	uint64_t count;
	uint64_t *pairs;
	uint64_t *spare;
	uint64_t *positions;
};

static __device__ __forceinline__ uint64_t
thread_number()
{
	return (uint64_t) blockIdx.x * THREADS + threadIdx.x;
}

static __global__ void
sources_kernel(const __grid_constant__ GxStepWork work, int depth, Search search)
{
	uint32_t row = work.first_row + (uint32_t) thread_number();
	uint32_t bound[GX_PATTERN_MAX_VERTICES];

	if (row >= work.end_row)
		return;
	work.ancestry.load(row, work.program.steps[work.step].depth, depth, bound, 1);
	search.spare[thread_number()] = (uint64_t) bound[depth] << search.width | bound[depth];
}

static __device__ __forceinline__ uint32_t
end_of(const Search &search, uint64_t pair)
{
	return (uint32_t) (pair & (((uint64_t) 1 << search.width) - 1));
}

static __global__ void
degrees_kernel(Search search, GxAdjacency adjacency)
{
	uint64_t pair = thread_number();

	if (pair <= search.count)
		search.positions[pair] =
			pair < search.count ? gx_degree(&adjacency, end_of(search, search.pairs[pair])) : 0;
}

static __global__ void
hop_kernel(Search search, GxAdjacency adjacency, uint64_t total)
{
	uint64_t made = thread_number();

	if (made >= total)
		return;

	uint32_t from = gx_lower_bound_wide(search.positions, 0, (uint32_t) search.count, made + 1) - 1;
	uint32_t vertex = end_of(search, search.pairs[from]);

	search.spare[made] =
		search.pairs[from] - vertex +
		adjacency.neighbours[adjacency.offsets[vertex] + made - search.positions[from]];
}

static __global__ void
split_kernel(Search search, uint32_t *sources, uint32_t *ends)
{
	uint64_t pair = thread_number();

	if (pair >= search.count)
		return;
	sources[pair] = (uint32_t) (search.pairs[pair] >> search.width);
	ends[pair] = end_of(search, search.pairs[pair]);
}

/* Makes the distinct ones among so many spare pairs the search's pairs. */
static void
keep_distinct(Search *search, uint64_t count)
{
	GxJoin *join = search->join;

	search->count = 0;
	if (count == 0)
		return;
	gx_sort(join->lane, search->spare, count, 2 * search->width);
	gx_unique(join->lane, search->spare, search->pairs, count, search->positions);
	gx_run_fetch(join->run, &search->count, search->positions, sizeof(uint64_t));
}

/* Takes every pair one hop further. Returns the pairs that this needs room for. */
static uint64_t
hop(Search *search, const GxAdjacency *adjacency, bool keep)
{
	GxLane *lane = search->join->lane;
	uint64_t kept = keep ? search->count : 0;
	uint64_t total;

	gx_launch(lane, degrees_kernel, search->count / THREADS + 1, THREADS, 0, *search, *adjacency);
	gx_exclusive_sum(lane, search->positions, search->positions, search->count + 1);
	gx_run_fetch(search->join->run, &total, search->positions + search->count, sizeof(total));
	if (total + kept > search->capacity)
		return total + kept;
	gx_launch(lane, hop_kernel, GX_CEIL_DIV(total, THREADS), THREADS, 0, *search, *adjacency,
			  total);
	gx_copy(lane, search->spare + total, search->pairs, kept * sizeof(uint64_t));
	keep_distinct(search, total + kept);
	return total + kept;
}

/* Makes a check's lists in so many pairs. Returns 0, or a number of pairs that did not fit. */
static uint64_t
follow(GxJoin *join, GxCheck *check, uint64_t capacity)
{
	GxLane *lane = join->lane;
	const GxStepWork &work = join->work;
	const GxEdgeRoute *path = &join->run->query.routes[check->route];
	uint32_t *lists = gx_scratch<uint32_t>(lane, 2 * capacity);
	size_t mark = gx_scratch_mark(lane);
	Search search = {join, gx_bit_width(work.program.vertices.count), capacity};
	uint32_t rows = work.end_row - work.first_row;

	search.spare = (uint64_t *) lists;
	search.pairs = gx_scratch<uint64_t>(lane, capacity);
	search.positions = gx_scratch<uint64_t>(lane, capacity + 1);
	gx_launch(lane, sources_kernel, GX_CEIL_DIV(rows, THREADS), THREADS, 0, work, check->source,
			  search);
	keep_distinct(&search, rows);
	for (uint32_t hops = 0;
		 search.count > 0 && (hops < path->max_length || path->max_length == GX_PATH_UNBOUNDED);
		 hops++)
	{
		bool keep = hops >= path->min_length;
		uint64_t before = search.count;
		uint64_t needed = hop(&search, join->run->adjacencies[check->route], keep);

		if (needed > capacity)
			return needed;
		if (keep && search.count == before)
			break;
	}
	gx_launch(lane, split_kernel, GX_CEIL_DIV(search.count, THREADS), THREADS, 0, search, lists,
			  lists + capacity);
	check->lists = {nullptr, lists, lists + capacity, nullptr, nullptr, (uint32_t) search.count};
	gx_scratch_release(lane, mark);
	return 0;
}

static uint64_t
follow_all(GxJoin *join, const GxJoinStep *step, uint64_t capacity)
{
	uint64_t needed = 0;

	for (uint32_t i = step->first_check; i < step->first_check + step->nchecks && needed == 0; i++)
		if (join->checks[i].path)
			needed = follow(join, &join->checks[i], capacity);
	return needed;
}

void
gx_join_follow_paths(GxJoin *join)
{
	GxStepWork *work = &join->work;
	const GxJoinStep *step = &work->program.steps[work->step];
	GxPathSizes *sizes = &join->path_sizes[work->step];
	size_t mark = gx_scratch_mark(join->lane);
	uint64_t most = GX_MIN(gx_scratch_room(join->lane) / 2 / PAIR_BYTES / step->nchecks,
						   4 * (uint64_t) join->batch_limit);
	uint32_t left = work->end_row - work->first_row;
	uint64_t rows = sizes->rows > 0 ? sizes->rows : join->batch_rows[work->step] / GX_GROUP_ROWS;

	for (most = GX_MAX(most, GX_BLOCK_TASK);; gx_scratch_release(join->lane, mark))
	{
		uint64_t needed;

		rows = GX_MIN(GX_MIN(rows, most), left);
		work->end_row = work->first_row + (uint32_t) rows;
		sizes->pairs = GX_MAX(GX_MAX(sizes->pairs, rows), GX_MIN(FIRST_PAIRS, most));
		needed = follow_all(join, step, sizes->pairs);
		if (needed == 0)
			break;

		/* One source's paths are followed whatever they take, which the graph's size bounds. */
		if (needed > most && rows > 1)
			rows = GX_MAX(GX_MIN(rows / 2, rows * most / needed), 1);
		sizes->pairs = needed > most && work->end_row - work->first_row == 1
						   ? 2 * needed
						   : GX_MAX(sizes->pairs, GX_MIN(4 * needed, most));
	}
	if (rows < left)
		sizes->rows = (uint32_t) (rows + (sizes->pairs < most ? rows : GX_CEIL_DIV(rows, 8)));
	gx_join_upload_checks(join);
}
