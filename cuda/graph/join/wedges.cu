/*
 * wedges.cu
 *	  Tallies the wedges of all the sources of a batch, each into a table of its own.
 *
 * Hops lead from the sources through the middles to the ends. The last one runs source by
 * source, so a table is in the cache while it is filled.
 *
 * A warp owns a run of a hop, and a lane a wedge at a time. Bound by the atomics on the tables.
 */
#include "graph/join/hop.cuh"

/* A table has a counter for every vertex if that takes at most so many words for each wedge. */
#define DENSE_WORDS 16
#define HASHED_WORDS 4

#define MIDDLE_BYTES (2 * sizeof(uint64_t))

/* Those of each hop so far. Through them, a source's place leads to its stretch of the last hop. */
struct Positions
{
	const uint64_t *of[3];
	int hops;
};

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

/* A warp owns a run of a hop, and writes its pairs in order. Bound by memory. */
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
reserve_kernel(GxSources sources, Positions positions, uint32_t vertices,
			   unsigned long long *reserved)
{
	uint64_t place = gx_hop_thread();
	uint64_t first = place;
	uint64_t end = place + 1;

	if (place >= sources.count)
		return;
	for (int hop = 0; hop < positions.hops; hop++)
	{
		first = positions.of[hop][first];
		end = positions.of[hop][end];
	}

	uint32_t words = (end - first) * DENSE_WORDS >= vertices
						 ? vertices
						 : (uint32_t) (end - first) * HASHED_WORDS;
	uint32_t begin = words == 0 ? 0 : (uint32_t) atomicAdd(reserved, (unsigned long long) words);

	sources.ranges[sources.vertices[place]] = {begin, begin + words};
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

/* A warp owns a run of the last hop, and a thread a wedge at a time. Bound by the atomics. */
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

/* Measures the next hop, from so many pairs along some lists. */
template <typename Rule>
static GxHop
next_hop(GxJoin *join, Positions *positions, GxHop hop, const Rule &rule)
{
	positions->of[positions->hops++] = hop.positions =
		gx_scratch<uint64_t>(join->stream, hop.count + 1ull);
	gx_hop_measure(join, &hop, rule);
	return hop;
}

uint64_t
gx_tally_wedges(GxJoin *join, const GxSources &sources, const GxJoinStep *leaf, uint64_t room)
{
	GxCudaStream *stream = join->stream;
	const GxProgram *program = &join->work.program;
	GxCheck *checks = &join->checks[leaf->first_check];
	uint64_t *pairs = gx_scratch<uint64_t>(stream, sources.count);
	unsigned long long *reserved = gx_scratch<unsigned long long>(stream, 1);
	Positions positions = {};
	uint64_t needed = 0;
	uint64_t words;
	GxHop hop;

	gx_fill(stream, reserved, 0, sizeof(*reserved));
	gx_hop_start(join, sources, pairs);
	hop = next_hop(join, &positions, {sources, checks[GX_WEDGE_NEAR].lists, pairs, sources.count},
				   EverySource{});
	for (const GxJoinStep *middle = leaf + gx_wedges_are_long(program, leaf); middle >= leaf;
		 middle--)
	{
		const GxLists &lists = checks[middle == leaf ? GX_WEDGE_ONWARD : GX_WEDGE_ACROSS].lists;

		needed += hop.entries * MIDDLE_BYTES;
		if (needed > room && sources.count > 1)
			return needed;
		pairs = gx_scratch<uint64_t>(stream, hop.entries);
		gx_hop_launch(join, middles_kernel, gx_hop_threads(hop), hop, pairs);
		hop = next_hop(join, &positions, {sources, lists, pairs, (uint32_t) hop.entries},
					   AllowedMiddles{sources, *middle, program->masks});
	}
	gx_hop_launch(join, reserve_kernel, sources.count, sources, positions, program->vertices.count,
				  reserved);
	gx_run_fetch(join->run, &words, reserved, sizeof(words));
	needed += words * sizeof(uint32_t);
	if (needed > room && sources.count > 1)
		return needed;

	uint32_t *tables = gx_scratch<uint32_t>(stream, words);

	gx_fill(stream, tables, 0, words * sizeof(uint32_t));
	gx_hop_launch(join, tally_kernel, gx_hop_threads(hop), hop, tables, program->vertices.count);
	checks[GX_WEDGE_ENDS].lists = {nullptr, sources.ranges, tables,
								   nullptr, nullptr,		program->vertices.count};
	return needed;
}
