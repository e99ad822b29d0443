/*
 * join_paths.cu
 *	  Finds where paths and wedges end, for all the sources of a batch at once.
 *
 * A pair is a source and a vertex that it reaches, as one key. A hop replaces the pairs by their
 * neighbours. For a path it then sorts them and drops repeats, and past the least length it keeps
 * the old ones too. Wedges are two hops, sorted with their repeats. In each kernel a thread owns
 * one pair, and the sorts bound the speed.
 */
#include "graph/join.cuh"
#include "primitives.cuh"

#define THREADS 256
#define FIRST_PAIRS (1u << 16)

/* Two arrays of pairs, their positions, and what a sort takes. */
#define PAIR_BYTES (4 * sizeof(uint64_t))

/* One try at a step's lists. It fails once it needs more pairs than its capacity. */
struct Search
{
	GxJoin *join;
	int width; /* bits of a vertex */
	uint64_t capacity;
	uint64_t needed;
	uint64_t sources; /* the most that any check had */

	uint64_t count;
	uint64_t *pairs;
	uint64_t *spare;
	uint64_t *positions;

	__device__ uint32_t source_of(uint64_t pair) const
	{
		return (uint32_t) (pairs[pair] >> width);
	}

	__device__ uint32_t end_of(uint64_t pair) const
	{
		return (uint32_t) (pairs[pair] & (((uint64_t) 1 << width) - 1));
	}
};

static __device__ __forceinline__ uint64_t
thread_number()
{
	return (uint64_t) blockIdx.x * THREADS + threadIdx.x;
}

template <typename... Params, typename... Args>
static void
for_each(const Search *search, uint64_t count, void (*kernel)(Search, Params...), Args... args)
{
	gx_launch(search->join->lane, kernel, GX_CEIL_DIV(count, THREADS), THREADS, 0, *search,
			  args...);
}

static __global__ void
sources_kernel(Search search, const __grid_constant__ GxStepWork work, int depth)
{
	uint32_t row = work.first_row + (uint32_t) thread_number();
	uint32_t bound[GX_PATTERN_MAX_VERTICES];

	if (row >= work.end_row)
		return;
	work.ancestry.load(row, work.program.steps[work.step].depth, depth, bound, 1);
	search.spare[thread_number()] = (uint64_t) bound[depth] << search.width | bound[depth];
}

/* Unless wedged is 0, the pairs end at the middles of that step's wedges. */
static __global__ void
degrees_kernel(Search search, GxLists lists, const __grid_constant__ GxProgram program, int wedged)
{
	uint64_t pair = thread_number();
	GxRange range = {};

	if (pair < search.count &&
		(wedged == 0 || gx_wedge_allows(&program, &program.steps[wedged], search.source_of(pair),
										search.end_of(pair))))
		range = gx_lists_range(&lists, search.end_of(pair));
	if (pair <= search.count)
		search.positions[pair] = range.end - range.begin;
}

static __global__ void
hop_kernel(Search search, GxLists lists, uint64_t total)
{
	uint64_t made = thread_number();

	if (made >= total)
		return;

	uint32_t from = gx_lower_bound_wide(search.positions, 0, (uint32_t) search.count, made + 1) - 1;
	uint32_t vertex = search.end_of(from);
	uint32_t entry = lists.offsets[vertex] + (uint32_t) (made - search.positions[from]);

	search.spare[made] = search.pairs[from] - vertex + gx_lists_entry(&lists, entry);
}

static __global__ void
split_kernel(Search search, uint32_t *sources, uint32_t *ends)
{
	uint64_t pair = thread_number();

	if (pair >= search.count)
		return;
	sources[pair] = search.source_of(pair);
	ends[pair] = search.end_of(pair);
}

/* Here a thread owns a vertex. */
static __global__ void
offsets_kernel(Search search, uint32_t vertices, uint32_t *offsets)
{
	uint64_t vertex = thread_number();

	if (vertex <= vertices)
		offsets[vertex] =
			gx_lower_bound_wide(search.pairs, 0, (uint32_t) search.count, vertex << search.width);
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

/* Writes the pairs one hop further, then so many old ones, as spare. Returns their number. */
static uint64_t
hop(Search *search, const GxLists &lists, int wedged, uint64_t kept)
{
	GxJoin *join = search->join;
	uint64_t total;

	for_each(search, search->count + 1, degrees_kernel, lists, join->work.program, wedged);
	gx_exclusive_sum(join->lane, search->positions, search->positions, search->count + 1);
	gx_run_fetch(join->run, &total, search->positions + search->count, sizeof(total));
	search->needed = GX_MAX(search->needed, total + kept);
	if (search->needed > search->capacity)
		return 0;
	for_each(search, total, hop_kernel, lists, total);
	gx_copy(join->lane, search->spare + total, search->pairs, kept * sizeof(uint64_t));
	return total + kept;
}

static void
follow_path(Search *search, int route)
{
	const GxRun *run = search->join->run;
	const GxEdgeRoute *path = &run->query.routes[route];

	for (uint32_t hops = 0;
		 search->count > 0 && (hops < path->max_length || path->max_length == GX_PATH_UNBOUNDED);
		 hops++)
	{
		uint64_t kept = hops >= path->min_length ? search->count : 0;

		keep_distinct(search, hop(search, gx_lists_of(run->adjacencies[route]), 0, kept));
		if (search->count == kept)
			break;
	}
}

static void
follow_wedges(Search *search, int wedged)
{
	GxJoin *join = search->join;
	const GxCheck *checks = &join->checks[join->work.program.steps[wedged].first_check];

	for (int check = GX_WEDGE_NEAR; check <= GX_WEDGE_ONWARD; check += GX_WEDGE_ONWARD)
	{
		uint64_t *old = search->pairs;

		search->count = hop(search, checks[check].lists, check == GX_WEDGE_NEAR ? 0 : wedged, 0);
		search->pairs = search->spare;
		search->spare = old;
	}
	if (search->count > 0)
		gx_sort(join->lane, search->pairs, search->count, 2 * search->width);
}

/* Makes the lists of a path, or of a wedged step. They take the place of the spare pairs. */
static void
make_lists(Search *search, GxCheck *check, int wedged)
{
	GxLane *lane = search->join->lane;
	const GxStepWork &work = search->join->work;
	uint32_t rows = work.end_row - work.first_row;
	uint32_t vertices = work.program.vertices.count;
	uint32_t *lists = gx_scratch<uint32_t>(lane, 2 * search->capacity);
	size_t mark = gx_scratch_mark(lane);

	search->spare = (uint64_t *) lists;
	search->pairs = gx_scratch<uint64_t>(lane, search->capacity);
	search->positions = gx_scratch<uint64_t>(lane, search->capacity + 1);
	for_each(search, rows, sources_kernel, work, check->source);
	keep_distinct(search, rows);
	search->sources = GX_MAX(search->sources, search->count);
	if (wedged != 0)
		follow_wedges(search, wedged);
	else
		follow_path(search, check->route);

	check->lists = {nullptr, lists,	  lists + search->capacity,
					nullptr, nullptr, (uint32_t) search->count};
	for_each(search, search->count, split_kernel, lists, lists + search->capacity);
	if (vertices < search->count)
	{
		for_each(search, vertices + 1, offsets_kernel, vertices, lists);
		check->lists.offsets = lists;
	}
	gx_scratch_release(lane, mark);
}

static Search
try_search(GxJoin *join, const GxJoinStep *step, uint64_t capacity)
{
	const GxProgram *program = &join->work.program;
	Search search = {join, gx_bit_width(program->vertices.count), capacity};

	for (uint32_t i = step->first_check; i < step->first_check + step->nchecks; i++)
		if (join->checks[i].path && search.needed <= capacity)
			make_lists(&search, &join->checks[i], 0);
	gx_for_each_child(child, program, step)
		if (child->wedged && search.needed <= capacity)
			make_lists(&search, &join->checks[child->first_check + GX_WEDGE_ENDS],
					   (int) (child - program->steps));
	return search;
}

void
gx_join_follow_paths(GxJoin *join)
{
	GxStepWork *work = &join->work;
	GxPathSizes *sizes = &join->path_sizes[work->step];
	size_t mark = gx_scratch_mark(join->lane);
	uint64_t most = GX_MAX(GX_MIN(gx_scratch_room(join->lane) / 4 / PAIR_BYTES,
								  4 * (uint64_t) join->batch_limits[work->step]),
						   GX_BLOCK_TASK);
	uint64_t left = GX_MIN(work->end_row - work->first_row, most);
	Search search;

	if (sizes->rows == 0)
		*sizes = {join->batch_rows[work->step] / GX_GROUP_ROWS, GX_MIN(FIRST_PAIRS, most)};
	do
	{
		uint64_t rows = GX_MIN(sizes->rows, left);

		gx_scratch_release(join->lane, mark);
		work->end_row = work->first_row + (uint32_t) rows;
		search = try_search(join, &work->program.steps[work->step], GX_MAX(sizes->pairs, rows));

		/* One source gets whatever room it takes, which the graph's size bounds. */
		sizes->pairs = GX_MAX(sizes->pairs, GX_MIN(4 * search.needed, most));
		if (search.sources == 1 && search.needed > sizes->pairs)
			sizes->pairs = 2 * search.needed;
		if (search.needed > sizes->pairs)
			sizes->rows = GX_MAX(GX_MIN(rows / 2, rows * most / search.needed), 1);
		else if (rows == sizes->rows && (search.sources == 1 || 2 * search.needed < most))
			sizes->rows *= 2;
	} while (search.needed > search.capacity);
	gx_join_upload_checks(join);
}
