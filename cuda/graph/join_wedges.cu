/*
 * join_wedges.cu
 *	  Tallies the wedges of all the sources of a batch, each into a table of its own.
 *
 * Two hops lead from the sources to the middles and on to the ends. The second runs source by
 * source, so a table is in the cache while it is filled.
 */
#include "graph/join_hop.cuh"

/* A table has a counter for every vertex if that takes at most so many words for each wedge. */
#define DENSE_WORDS 16
#define HASHED_WORDS 4

#define MIDDLE_BYTES (2 * sizeof(uint64_t))

struct EverySource
{
	__device__ bool goes_on(uint64_t pair) const
	{
		return true;
	}
};

struct AllowedMiddles
{
	GxSources sources;
	GxJoinStep leaf;
	const uint32_t *masks;

	__device__ bool goes_on(uint64_t pair) const
	{
		return gx_wedge_allows(&leaf, masks, sources.vertices[sources.place_of(pair)],
							   sources.end_of(pair));
	}
};

/* A warp owns a run of the first hop, and writes its pairs in order. Bound by memory. */
static __global__ void
middles_kernel(GxHop hop, uint64_t *middles)
{
	gx_hop_run(hop,
			   [=](bool valid, uint64_t position, uint64_t pair)
			   {
				   if (valid)
					   middles[position] = pair;
			   });
}

/* A thread owns a source, and reserves the words of its table. */
static __global__ void
reserve_kernel(GxHop first, GxHop second, uint32_t vertices, unsigned long long *reserved)
{
	uint64_t place = gx_hop_thread();

	if (place >= first.count)
		return;

	uint64_t wedges =
		second.positions[first.positions[place + 1]] - second.positions[first.positions[place]];
	uint32_t words = wedges * DENSE_WORDS >= vertices ? vertices : (uint32_t) wedges * HASHED_WORDS;
	uint32_t begin = words == 0 ? 0 : (uint32_t) atomicAdd(reserved, (unsigned long long) words);

	first.sources.ranges[first.sources.vertices[place]] = {begin, begin + words};
}

static __device__ __forceinline__ void
tally(uint32_t *words, GxRange table, uint32_t vertices, uint32_t end)
{
	uint32_t word = table.begin + end;

	if (table.end - table.begin != vertices)
	{
		for (word = gx_wedge_home(table, end);; word = gx_wedge_next(table, word))
		{
			uint32_t holder = atomicCAS(&words[word], 0, end + 1);

			/* A slot's counter leaves out the wedge that claimed it. */
			if (holder == 0)
				return;
			if (holder == end + 1)
				break;
		}
		word++;
	}
	atomicAdd(&words[word], 1);
}

/* A warp owns a run of the second hop, and a thread a wedge at a time. Bound by the atomics. */
static __global__ void
tally_kernel(GxHop hop, uint32_t *words, uint32_t vertices)
{
	uint32_t place = GX_NO_VERTEX;
	GxRange table = {};

	gx_hop_run(hop,
			   [&](bool valid, uint64_t position, uint64_t pair)
			   {
				   if (!valid)
					   return;
				   if (place != hop.sources.place_of(pair))
				   {
					   place = hop.sources.place_of(pair);
					   table = hop.sources.ranges[hop.sources.vertices[place]];
				   }
				   tally(words, table, vertices, hop.sources.end_of(pair));
			   });
}

static GxHop
new_hop(GxJoin *join, const GxSources &sources, const GxLists &lists, const uint64_t *pairs,
		uint64_t count)
{
	return {sources, lists, pairs, (uint32_t) count, gx_scratch<uint64_t>(join->lane, count + 1)};
}

uint64_t
gx_tally_wedges(GxJoin *join, const GxSources &sources, const GxJoinStep *leaf, uint64_t room)
{
	GxLane *lane = join->lane;
	GxCheck *checks = &join->checks[leaf->first_check];
	uint32_t vertices = join->work.program.vertices.count;
	uint64_t *starts = gx_scratch<uint64_t>(lane, sources.count);
	GxHop first = new_hop(join, sources, checks[GX_WEDGE_NEAR].lists, starts, sources.count);
	uint64_t words;

	gx_hop_start(join, sources, starts);
	gx_hop_measure(join, &first, EverySource{});
	if (first.entries * MIDDLE_BYTES > room && sources.count > 1)
		return first.entries * MIDDLE_BYTES;

	uint64_t *middles = gx_scratch<uint64_t>(lane, first.entries);
	GxHop second = new_hop(join, sources, checks[GX_WEDGE_ONWARD].lists, middles, first.entries);
	unsigned long long *reserved = gx_scratch<unsigned long long>(lane, 1);

	gx_fill(lane, reserved, 0, sizeof(*reserved));
	gx_hop_launch(join, middles_kernel, gx_hop_threads(first), first, middles);
	gx_hop_measure(join, &second, AllowedMiddles{sources, *leaf, join->work.program.masks});
	gx_hop_launch(join, reserve_kernel, sources.count, first, second, vertices, reserved);
	gx_run_fetch(join->run, &words, reserved, sizeof(words));

	uint64_t needed = first.entries * MIDDLE_BYTES + words * sizeof(uint32_t);

	if (needed > room && sources.count > 1)
		return needed;

	uint32_t *tables = gx_scratch<uint32_t>(lane, words);

	gx_fill(lane, tables, 0, words * sizeof(uint32_t));
	gx_hop_launch(join, tally_kernel, gx_hop_threads(second), second, tables, vertices);
	checks[GX_WEDGE_ENDS].lists = {nullptr, sources.ranges, tables, nullptr, nullptr, vertices};
	return needed;
}
