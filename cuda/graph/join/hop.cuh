/*
 * hop.cuh
 *	  Takes all the sources of a batch one edge further at once, for paths and for wedges.
 *
 * A pair is a source's place among the batch's sources, and a vertex that it has reached. The lists
 * of some pairs' vertices are laid end to end and cut into equal runs, one to a warp.
 *
 * A lane owns one entry of its warp's run at a time. Bound by what each caller does with the entry.
 */
#ifndef GX_GRAPH_JOIN_HOP_CUH
#define GX_GRAPH_JOIN_HOP_CUH

#include "graph/join/join.cuh"
#include "primitives.cuh"

#define GX_HOP_THREADS 256
#define GX_HOP_WARPS (GX_HOP_THREADS / GX_WARP)

/* The distinct vertices that the work's rows bind at one depth. */
struct GxSources
{
	uint32_t *vertices;
	GxRange *ranges; /* by vertex; the caller sets those of the sources */
	uint32_t count;
	int width; /* bits of a vertex */

	__device__ __forceinline__ uint64_t pair(uint32_t place, uint32_t vertex) const
	{
		return (uint64_t) place << width | vertex;
	}

	__device__ __forceinline__ uint32_t place_of(uint64_t pair) const
	{
		return (uint32_t) (pair >> width);
	}

	__device__ __forceinline__ uint32_t end_of(uint64_t pair) const
	{
		return (uint32_t) (pair & (((uint64_t) 1 << width) - 1));
	}
};

struct GxHop
{
	GxSources sources;
	GxLists lists;
	const uint64_t *pairs;
	uint32_t count;
	uint64_t *positions; /* [count + 1]: the entries before each pair's */
	uint64_t entries;
	uint32_t run; /* entries to a warp */
	const volatile int *canceled;
};

static __device__ __forceinline__ uint64_t
gx_hop_thread()
{
	return (uint64_t) blockIdx.x * GX_HOP_THREADS + threadIdx.x;
}

/* Launches a thread for each of so many items. */
template <typename... Params, typename... Args>
static void
gx_hop_launch(GxJoin *join, void (*kernel)(Params...), uint64_t items, Args... args)
{
	gx_launch(join->stream, kernel, GX_CEIL_DIV(items, GX_HOP_THREADS), GX_HOP_THREADS, 0, args...);
}

/* A thread owns a pair, and writes the length of its list, or 0 unless the pair goes on. */
template <typename Rule>
static __global__ void
gx_hop_lengths_kernel(GxHop hop, Rule rule)
{
	uint64_t number = gx_hop_thread();
	GxRange range = {};

	if (number < hop.count && rule.goes_on(hop.pairs[number]))
		range = gx_lists_range(&hop.lists, hop.sources.end_of(hop.pairs[number]));
	if (number <= hop.count)
		hop.positions[number] = range.end - range.begin;
}

/* Fills in a hop's positions, entries and run. */
void gx_hop_add_up(GxJoin *join, GxHop *hop);

template <typename Rule>
static void
gx_hop_measure(GxJoin *join, GxHop *hop, const Rule &rule)
{
	gx_hop_launch(join, gx_hop_lengths_kernel<Rule>, hop->count + 1ull, *hop, rule);
	gx_hop_add_up(join, hop);
}

/* The threads that a measured hop's kernel needs. */
static inline uint64_t
gx_hop_threads(const GxHop &hop)
{
	return GX_CEIL_DIV(hop.entries, hop.run) * GX_WARP;
}

/* The pair that has a position, searched in strides that double from an earlier pair. */
static __device__ __forceinline__ uint32_t
gx_hop_seek(const GxHop &hop, uint32_t earlier, uint32_t stride, uint64_t position)
{
	for (; stride < hop.count - earlier && hop.positions[earlier + stride] <= position; stride *= 2)
		earlier += stride;
	return gx_lower_bound_wide(hop.positions, earlier + 1,
							   earlier + GX_MIN(stride, hop.count - earlier), position + 1) -
		   1;
}

/* All lanes call visit(valid, position, pair) together, for each new pair of the warp's run. */
template <typename Visit>
static __device__ __forceinline__ void
gx_hop_run(const GxHop &hop, Visit visit)
{
	uint64_t first = gx_hop_thread() / GX_WARP * hop.run;
	uint64_t end = GX_MIN(first + hop.run, hop.entries);
	uint64_t next = 0; /* where the entries of the next pair start */
	uint64_t start = 0;
	uint32_t number = 0;
	uint32_t shift = 0; /* from a position to its entry */

	if (__any_sync(GX_ALL_LANES, threadIdx.x % GX_WARP == 0 && *hop.canceled != 0))
		return;
	for (; first < end; first += GX_WARP)
	{
		uint64_t position = first + threadIdx.x % GX_WARP;
		bool valid = position < end;

		if (valid && position >= next)
		{
			number = gx_hop_seek(hop, number, next == 0 ? hop.count : 1, position);

			uint32_t vertex = hop.sources.end_of(hop.pairs[number]);

			next = hop.positions[number + 1];
			start = hop.pairs[number] - vertex;
			shift = hop.lists.offsets[vertex + 1] - (uint32_t) next;
		}
		visit(valid, position,
			  valid ? start + gx_lists_entry(&hop.lists, (uint32_t) position + shift) : 0);
	}
}

/* hop.cu: finds the sources at a depth, and writes the pair of each with itself. */
GxSources gx_hop_sources(GxJoin *join, int depth);
void gx_hop_start(GxJoin *join, const GxSources &sources, uint64_t *pairs);

/*
 * paths.cu, wedges.cu: make a check's lists. They return the bytes that they need, and
 * give up as soon as that is more than room, unless there is one source.
 */
uint64_t gx_follow_path(GxJoin *join, const GxSources &sources, GxCheck *check, uint64_t room);
uint64_t gx_tally_wedges(GxJoin *join, const GxSources &sources, const GxJoinStep *leaf,
						 uint64_t room);

#endif
