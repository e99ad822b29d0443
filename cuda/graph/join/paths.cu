/*
 * paths.cu
 *	  Finds where paths end, by a breadth-first search from all the sources of a batch at once.
 *
 * A hop appends the pairs that it sees for the first time, and the next hop starts from those. Up
 * to a path's least length, each hop forgets what the earlier ones saw. At the end one sort turns
 * the pairs into lists.
 *
 * A warp owns a run of a hop and a lane an entry, bound by random reads of the pairs seen. While
 * the frontier is narrow, one block makes many hops in one launch, bound by the latency of memory.
 */
#include "graph/join/hop.cuh"

#define FIRST_PAIRS (1u << 16)

/* A list entry, two arrays of pairs, their positions, two hashed slots, and what a sort takes. */
#define PAIR_BYTES (sizeof(uint32_t) + 6 * sizeof(uint64_t))

/* The new pairs that a warp gathers before it appends them. */
#define GATHERED 128

/* A search that has made some hops and is still narrow is left to one block for many more. */
#define NARROW_AFTER 4
#define NARROW_HOPS 1024
#define NARROW_PAIRS 4096
#define NARROW_DEGREE 32
#define NARROW_THREADS 1024
#define NARROW_LANES 4 /* to a pair */

/* A set of pairs: a bit for each, or where that would take more memory a hash table. */
struct Seen
{
	unsigned long long *words;
	uint64_t size;
	bool hashed;

	/* Returns whether a pair was missing, and adds it if asked. */
	__device__ __forceinline__ bool lacks(uint64_t pair, bool add) const
	{
		if (!hashed)
		{
			uint32_t *word = (uint32_t *) words + pair / 32;
			uint32_t bit = 1u << pair % 32;

			if (!add)
				return (*(volatile uint32_t *) word & bit) == 0;
			return (*word & bit) == 0 && (atomicOr(word, bit) & bit) == 0;
		}
		for (uint64_t slot = (gx_mix(pair) >> 32) * size >> 32;;
			 slot = slot + 1 == size ? 0 : slot + 1)
		{
			unsigned long long held = *(volatile unsigned long long *) &words[slot];

			if (held == 0 && add)
				held = atomicCAS(&words[slot], 0ull, (unsigned long long) pair + 1);
			if (held == 0 || held == pair + 1)
				return held == 0;
		}
	}
};

/* How far a search has come. The next hop starts from the pairs from first on. */
struct Progress
{
	uint32_t first;
	uint32_t count;
	uint32_t hops;
};

struct Search
{
	GxSources sources;
	GxLists lists;
	Seen seen;
	GxGoal goal;
	uint64_t *pairs;
	uint64_t *spare;
	uint64_t *positions;
	uint64_t capacity;
	uint64_t possible; /* pairs */
	Progress progress;
	Progress *reported; /* on the device */

	__device__ __forceinline__ uint64_t goal_of(uint64_t pair) const
	{
		uint32_t place = sources.place_of(pair);

		return sources.pair(place, gx_goal_of(goal, sources.vertices[place]));
	}

	/* Whether a pair's source has yet to reach its goal. */
	__device__ __forceinline__ bool goes_on(uint64_t pair) const
	{
		return !gx_goal_is_set(goal) || seen.lacks(goal_of(pair), false);
	}

	__device__ __forceinline__ GxRange list_of(uint64_t pair) const
	{
		return goes_on(pair) ? gx_lists_range(&lists, sources.end_of(pair)) : GxRange{0, 0};
	}

	/* The most pairs that there can be after so many candidates for one. */
	__host__ __device__ uint64_t at_most(uint64_t candidates) const
	{
		return GX_MIN(candidates, possible);
	}
};

/* A thread owns a source, which a path of no edges reaches. */
static __global__ void
stay_kernel(Search search)
{
	if (gx_hop_thread() < search.sources.count)
		search.seen.lacks(search.pairs[gx_hop_thread()], true);
}

/* Appends what a warp has gathered. */
static __device__ __forceinline__ void
append(const Search &search, const uint64_t *gathered, uint32_t count)
{
	uint32_t lane = threadIdx.x % GX_WARP;
	uint32_t first = lane == 0 && count > 0 ? atomicAdd(&search.reported->count, count) : 0;

	__syncwarp();
	first = __shfl_sync(GX_ALL_LANES, first, 0);
	for (uint32_t i = lane; i < count; i += GX_WARP)
		search.pairs[first + i] = gathered[i];
	__syncwarp();
}

/* A warp owns a run of a hop, and a thread an entry at a time. Bound by reading the seen set. */
static __global__ void
spread_kernel(const __grid_constant__ Search search, const __grid_constant__ GxHop hop)
{
	__shared__ uint64_t by_warp[GX_HOP_WARPS][GATHERED];
	uint64_t *gathered = by_warp[threadIdx.x / GX_WARP];
	uint32_t count = 0;

	gx_hop_run(hop,
			   [&](bool valid, uint64_t position, uint64_t pair)
			   {
				   uint32_t lane = threadIdx.x % GX_WARP;
				   uint32_t fresh =
					   __ballot_sync(GX_ALL_LANES, valid && search.seen.lacks(pair, true));

				   if (GX_HAS(fresh, lane))
					   gathered[count + __popc(fresh & ((1u << lane) - 1))] = pair;
				   count += __popc(fresh);
				   if (count > GATHERED - GX_WARP)
				   {
					   append(search, gathered, count);
					   count = 0;
				   }
			   });
	append(search, gathered, count);
}

/* A thread owns a pair, and makes the last hop to its goal alone. Bound by a binary search. */
static __global__ void
arrive_kernel(const __grid_constant__ Search search, const uint64_t *pairs, uint32_t count)
{
	if (gx_hop_thread() >= count)
		return;

	uint64_t from = pairs[gx_hop_thread()];
	uint64_t goal = search.goal_of(from);

	if (gx_lists_find(&search.lists, search.list_of(from), search.sources.end_of(goal)) !=
			GX_NO_ENTRY &&
		search.seen.lacks(goal, true))
		search.pairs[atomicAdd(&search.reported->count, 1)] = goal;
}

/* Whether one block can make the next hop soon, and within the capacity. */
static __device__ __forceinline__ bool
is_narrow(const Search &search, Progress at)
{
	uint32_t width = at.count - at.first;
	bool wide = width == 0 || width > NARROW_PAIRS ||
				search.at_most(at.count + (uint64_t) width * NARROW_DEGREE) > search.capacity;

	for (uint32_t i = at.first + threadIdx.x; i < at.count && !wide; i += NARROW_THREADS)
	{
		GxRange range = gx_lists_range(&search.lists, search.sources.end_of(search.pairs[i]));

		wide = range.end - range.begin > NARROW_DEGREE;
	}
	return !__syncthreads_or(wide);
}

/* One block makes hop after hop, and a few threads own a pair. Bound by the latency of memory. */
static __global__ void
__launch_bounds__(NARROW_THREADS)
	narrow_search_kernel(const __grid_constant__ Search search, uint32_t last_hop)
{
	__shared__ uint32_t count;
	Progress at = search.progress;

	if (threadIdx.x == 0)
		count = at.count;
	while (at.hops < last_hop && is_narrow(search, at))
	{
		for (uint32_t i = at.first + threadIdx.x / NARROW_LANES; i < at.count;
			 i += NARROW_THREADS / NARROW_LANES)
		{
			uint64_t from = search.pairs[i];
			GxRange range = search.list_of(from);

			for (uint32_t entry = range.begin + threadIdx.x % NARROW_LANES; entry < range.end;
				 entry += NARROW_LANES)
			{
				uint64_t pair =
					from - search.sources.end_of(from) + gx_lists_entry(&search.lists, entry);

				if (search.seen.lacks(pair, true))
					search.pairs[atomicAdd(&count, 1)] = pair;
			}
		}
		__syncthreads();
		at = {at.count, count, at.hops + 1};
	}
	if (threadIdx.x == 0)
		*search.reported = at;
}

/* A thread owns one of the sorted pairs, and notes where a source's list starts or ends. */
static __global__ void
lists_kernel(GxSources sources, const uint64_t *pairs, uint32_t count, uint32_t *ends)
{
	uint64_t number = gx_hop_thread();

	if (number >= count)
		return;

	uint32_t place = sources.place_of(pairs[number]);
	GxRange *range = &sources.ranges[sources.vertices[place]];

	ends[number] = sources.end_of(pairs[number]);
	if (number == 0 || sources.place_of(pairs[number - 1]) != place)
		range->begin = (uint32_t) number;
	if (number + 1 == count || sources.place_of(pairs[number + 1]) != place)
		range->end = (uint32_t) number + 1;
}

static void
forget(GxJoin *join, const Search *search)
{
	gx_fill(join->stream, search->seen.words, 0, search->seen.size * sizeof(uint64_t));
}

/* Makes one hop, which replaces the pairs or adds to them. Returns the capacity that it needs. */
static uint64_t
spread(GxJoin *join, Search *search, bool replaces, bool last)
{
	Progress *at = &search->progress;
	GxHop hop = {search->sources, search->lists, search->pairs + at->first, at->count - at->first,
				 search->positions};
	bool arrives = last && gx_goal_is_set(search->goal);
	uint32_t kept = replaces ? 0 : at->count;
	uint64_t needed;

	if (replaces)
		forget(join, search);
	if (!arrives)
		gx_hop_measure(join, &hop, *search);
	needed = search->at_most(kept + (arrives ? search->sources.count : hop.entries));
	if (needed > search->capacity)
		return needed;
	if (replaces)
	{
		uint64_t *old = search->pairs;

		search->pairs = search->spare;
		search->spare = old;
		gx_fill(join->stream, search->reported, 0, sizeof(Progress));
	}
	if (arrives)
		gx_hop_launch(join, arrive_kernel, hop.count, *search, hop.pairs, hop.count);
	else
		gx_hop_launch(join, spread_kernel, gx_hop_threads(hop), *search, hop);
	*at = {kept, gx_csr_fetch(join->run->device->csr, &search->reported->count), at->hops + 1};
	return needed;
}

/* Searches until a hop needs more than the capacity. Returns the most that one needed. */
static uint64_t
search_path(GxJoin *join, Search *search, const GxEdgeRoute *path)
{
	uint32_t last_hop = path->max_length == GX_PATH_UNBOUNDED ? UINT32_MAX : path->max_length;
	Progress *at = &search->progress;
	uint64_t needed = search->sources.count;
	bool ran_narrow = false;

	*at = {0, search->sources.count, 0};
	gx_hop_start(join, search->sources, search->pairs);
	if (path->min_length == 0)
	{
		forget(join, search);
		gx_copy(join->stream, search->reported, at, sizeof(*at));
		gx_hop_launch(join, stay_kernel, search->sources.count, *search);
	}
	while (at->first < at->count && at->hops < last_hop && needed <= search->capacity)
	{
		ran_narrow = !ran_narrow && at->hops >= GX_MAX(path->min_length, NARROW_AFTER) &&
					 at->count - at->first <= NARROW_PAIRS;
		if (ran_narrow)
		{
			gx_launch(join->stream, narrow_search_kernel, 1, NARROW_THREADS, 0, *search,
					  at->hops + GX_MIN(last_hop - at->hops, NARROW_HOPS));
			gx_run_fetch(join->run, at, search->reported, sizeof(*at));
		}
		else
		{
			uint64_t pairs =
				spread(join, search, at->hops < path->min_length, at->hops + 1 == last_hop);

			needed = GX_MAX(needed, pairs);
		}
	}
	return GX_MAX(needed, at->count);
}

static void
allocate(GxCudaStream *stream, Search *search)
{
	uint64_t bitmap_words =
		GX_BITMAP_WORDS((uint64_t) search->sources.count << search->sources.width);

	search->seen.hashed = bitmap_words > 2 * search->capacity;
	search->seen.size = GX_MIN(bitmap_words, 2 * search->capacity);
	search->seen.words = gx_scratch<unsigned long long>(stream, search->seen.size);
	search->pairs = gx_scratch<uint64_t>(stream, search->capacity);
	search->spare = gx_scratch<uint64_t>(stream, search->capacity);
	search->positions = gx_scratch<uint64_t>(stream, search->capacity + 1);
	search->reported = gx_scratch<Progress>(stream, 1);
}

/* Makes a check's lists if they fit the search's capacity. Returns the capacity needed. */
static uint64_t
try_search(GxJoin *join, Search *search, GxCheck *check)
{
	GxCudaStream *stream = join->stream;
	const GxSources &sources = search->sources;
	uint32_t *ends = gx_scratch<uint32_t>(stream, search->capacity);
	size_t mark = gx_scratch_mark(stream);
	uint64_t needed;

	allocate(stream, search);
	needed = search_path(join, search, &join->run->query.routes[check->route]);
	if (needed <= search->capacity && search->progress.count > 0)
	{
		gx_sort(stream, search->pairs, search->progress.count,
				sources.width + gx_bit_width(sources.count - 1));
		gx_hop_launch(join, lists_kernel, search->progress.count, sources, search->pairs,
					  search->progress.count, ends);
	}
	check->lists = {nullptr, sources.ranges, ends};
	gx_scratch_release(stream, mark);
	return needed;
}

uint64_t
gx_follow_path(GxJoin *join, const GxSources &sources, GxCheck *check, uint64_t room)
{
	const GxProgram *program = &join->work.program;
	uint64_t *capacity = &join->path_sizes[join->work.step].pairs;
	Search search = {sources, join->run->lists[check->route]};
	size_t mark = gx_scratch_mark(join->stream);
	uint64_t needed = GX_MAX(sources.count, 1);
	uint64_t most;

	search.goal = gx_path_goal(&program->steps[join->work.step], join->checks, check);
	search.possible = (uint64_t) sources.count * program->vertices.count;
	most = sources.count > 1 ? search.at_most(room / PAIR_BYTES) : GX_MAX(search.possible, 1);

	/* Capacity costs time only where it is hashed, and starting again always does. */
	if (search.possible <= room / PAIR_BYTES)
		*capacity = GX_MAX(*capacity, search.possible);
	while (needed > search.capacity && needed <= most)
	{
		gx_scratch_release(join->stream, mark);
		*capacity = search.capacity =
			GX_MIN(GX_MAX(GX_MAX(*capacity, FIRST_PAIRS), 4 * needed), most);
		needed = try_search(join, &search, check);
	}
	return needed * PAIR_BYTES;
}
