/*
 * team.cuh
 *	  How a team (a warp or a block, by the task's level) counts one task's cliques.
 *
 * The team finds the edges among the pivot's members. For members in the core it tests bits of
 * the core's matrix, 32 by 32 at a time, which the L2 cache bounds. For the others it reads their
 * lists against a filter of the members, which memory bandwidth bounds. Cliques larger than
 * triangles are then counted in shared memory (matrix.cuh).
 */
#ifndef GX_GRAPH_COUNT_TEAM_CUH
#define GX_GRAPH_COUNT_TEAM_CUH

#include <type_traits>

#include "graph/count/job.cuh"
#include "graph/count/matrix.cuh"

#define WARP_FILTER_WORDS 256
#define BLOCK_FILTER_WORDS 512
#define CORE_LOADS 8   /* that a lane has in flight */
#define LIST_READERS 8 /* lanes that share a list, 16 bytes each */

/* Where the parts of a team's workspace start, in words. The two filters are first. */
struct Layout
{
	uint32_t members;
	uint32_t begins; /* of the members' lists */
	uint32_t ends;
	uint32_t matrix;
	uint32_t stacks;
	uint32_t stack_words; /* for each warp: a list of members, then sets */
	uint32_t words;
};

/* capacity, in members, is a multiple of 32. */
GX_INLINE Layout
lay_out(uint32_t capacity, uint32_t warps, uint32_t size)
{
	Layout layout;

	layout.members = (warps == 1 ? WARP_FILTER_WORDS : BLOCK_FILTER_WORDS) * 3 / 2;
	layout.begins = layout.members + capacity;
	layout.ends = layout.begins + capacity;
	layout.matrix = layout.ends + capacity;
	layout.stacks = layout.matrix + (size > 3 ? gx_matrix_row(capacity) : 0);
	layout.stack_words = size > 4 ? capacity + (size > 5 ? size - 4 : 0) * (capacity / 32) : 0;
	layout.words = GX_ROUND_UP(layout.stacks + warps * layout.stack_words, 4);
	return layout;
}

/* A warp or a block at work on one task. */
template <Goal goal, bool whole_block>
struct Team
{
	const Job &job;
	uint32_t *space;
	Layout layout;
	uint32_t first;		/* the entry of the first member */
	uint32_t count;		/* of members */
	uint32_t first_row; /* whose edges are needed */
	uint32_t in_core;	/* members before those whose lists are read */
	uint32_t pivot;
	std::conditional_t<goal == TRIADS, uint64_t, uint32_t> triangles; /* found by this thread */

	static constexpr uint32_t filter_words = whole_block ? BLOCK_FILTER_WORDS : WARP_FILTER_WORDS;

	static __device__ __forceinline__ uint32_t rank()
	{
		return whole_block ? threadIdx.x : threadIdx.x % GX_WARP;
	}

	static __device__ __forceinline__ uint32_t threads()
	{
		return whole_block ? blockDim.x : GX_WARP;
	}

	static __device__ __forceinline__ void sync()
	{
		if (whole_block)
			__syncthreads();
		else
			__syncwarp();
	}

	/* A second filter, half as large, spares most of the searches that the first lets through. */
	static __device__ __forceinline__ uint32_t second_bit(uint32_t vertex)
	{
		return filter_words * 32 + __umulhi(vertex * 0x9E3779B1u, filter_words * 16);
	}

	/* Copies the members, and for those outside the core prepares the filter and the bounds. */
	__device__ __forceinline__ void load_members()
	{
		uint32_t *members = space + layout.members;

		for (uint32_t i = rank(); i < count; i += threads())
		{
			GxStretch list = job.list_of<goal>(first + i, members[i] = job.member(first + i));

			/* No list of a member in the core is read, so its bounds can hold its row and dyad. */
			if (goal == DIRECTED && members[i] < job.work.core.vertices)
				list = {2 * gx_core_row(members[i]),
						job.work.dyads[first + i] % (uint32_t) GX_DYAD_LESS};
			space[layout.begins + i] = list.begin;
			space[layout.ends + i] = list.end;
		}
		sync();
		if (goal < FOUR_CLIQUES && members[count - 1] >= job.pass.end_vertex)
			count = gx_lower_bound(members, 0, count, job.pass.end_vertex);
		in_core =
			gx_lower_bound(members, 0, count, max(job.work.core.vertices, job.pass.first_vertex));
		if (in_core == count)
			return;
		for (uint32_t i = rank(); i < layout.members / 4; i += threads())
			((uint4 *) space)[i] = make_uint4(0, 0, 0, 0);
		if (goal >= FOUR_CLIQUES)
			for (uint32_t i = gx_matrix_row(in_core) + rank(); i < gx_matrix_row(count);
				 i += threads())
				space[layout.matrix + i] = 0;
		sync();
		for (uint32_t i = rank(); i < count; i += threads())
		{
			uint32_t second = second_bit(members[i]);

			atomicOr(&space[members[i] / 32 % filter_words], 1u << members[i] % 32);
			atomicOr(&space[second / 32], 1u << second % 32);
		}
		sync();
	}

	/* No list of a member in the core is read, so its begin is 0, and free to count triangles. */
	__device__ __forceinline__ uint32_t *corners() const
	{
		return space + layout.begins;
	}

	__device__ __forceinline__ void report_corners()
	{
		sync();
		for (uint32_t i = rank(); i < in_core; i += threads())
			if (corners()[i] != 0)
				job.add_corners(space[layout.members + i], corners()[i]);
		if ((triangles = gx_warp_total(triangles)) != 0 && rank() % GX_WARP == 0)
			job.add_corners(pivot, (uint32_t) triangles);
	}

	/* A warp tests 32 rows against 32 columns. A lane owns a column, and keeps one row's word. */
	__device__ __forceinline__ void probe_tile(uint32_t band, uint32_t chunk)
	{
		const GxCore &core = job.work.core;
		const uint32_t *members = space + layout.members;
		uint32_t lane = threadIdx.x % GX_WARP;
		uint32_t rows = min(in_core - band * 32, 32u);
		uint32_t column = chunk * 32 + lane;
		uint32_t vertex = column < in_core ? members[column] : 0;
		uint32_t bit = 1u << vertex % 32;
		uint32_t row_start = lane < rows ? gx_core_row(members[band * 32 + lane]) : 0;
		uint32_t skipped = chunk < band ? 0 : lane + 1; /* rows not after this column */
		uint32_t tested = rows > skipped ? rows - skipped : 0;
		uint32_t row_word = 0;
		decltype(triangles) hits = 0;

		for (uint32_t base = 0; base < rows; base += CORE_LOADS)
		{
			uint32_t places[CORE_LOADS];
			uint32_t words[CORE_LOADS];

#pragma unroll
			for (uint32_t i = 0; i < CORE_LOADS; i++)
			{
				places[i] = __shfl_sync(GX_ALL_LANES, row_start, base + i) + vertex / 32;
				words[i] = base + i - skipped < tested ? __ldg(core.bits + places[i]) : 0;
			}
#pragma unroll
			for (uint32_t i = 0; i < CORE_LOADS; i++)
			{
				bool hit = (words[i] & bit) != 0;
				uint32_t word =
					goal == TRIANGLES || goal == TRIADS ? 0 : __ballot_sync(GX_ALL_LANES, hit);
				uint32_t entry = 0;

				if (lane == base + i)
					row_word = word;
				if (goal <= TRIADS && hit)
					entry = __ldg(core.entries + places[i]) + __popc(words[i] & (bit - 1));
				if (goal == SUPPORT && hit)
					atomicAdd(job.pass.support + entry, 1);
				hits += goal == TRIADS && hit
							? gx_triad_weight(&job.work, pivot, first + band * 32 + base + i,
											  first + column, entry)
							: hit;
			}
		}
		triangles += hits;
		if (goal >= FOUR_CLIQUES && lane < rows)
			space[layout.matrix + gx_matrix_row(band * 32 + lane) + chunk] = row_word;
		if (goal == CORNERS && hits > 0)
			atomicAdd(corners() + column, (uint32_t) hits);
		if (goal == CORNERS && row_word != 0)
			atomicAdd(corners() + band * 32 + lane, __popc(row_word));
		if (goal == SUPPORT && hits > 0)
			atomicAdd(job.work.support + first + column, (uint32_t) hits);
		if (goal == SUPPORT && row_word != 0)
			atomicAdd(job.work.support + first + band * 32 + lane, __popc(row_word));
	}

	/*
	 * The same for weights by direction, which the core gives without finding the entry. A lane
	 * gathers its column's edges as bits, and then weighs all rows of one kind at once.
	 */
	__device__ __forceinline__ void probe_directed_tile(uint32_t band, uint32_t chunk)
	{
		const uint4 *starts = (const uint4 *) (space + layout.begins + band * 32);
		uint32_t lane = threadIdx.x % GX_WARP;
		uint32_t rows = min(in_core - band * 32, 32u);
		uint32_t column = chunk * 32 + lane;
		uint32_t vertex = column < in_core ? space[layout.members + column] : 0;
		uint32_t dyad = lane < rows ? space[layout.ends + band * 32 + lane] : 0;
		uint64_t weights =
			column < in_core ? job.work.directed_weights[space[layout.ends + column]] : 0;
		uint32_t of_dyad[GX_DYAD_LESS];
		uint32_t tested = 0;
		uint32_t pairs[2] = {0, 0}; /* of the even rows, and of the odd ones */

#pragma unroll
		for (uint32_t kind = 1; kind < GX_DYAD_LESS; kind++)
		{
			of_dyad[kind] = __ballot_sync(GX_ALL_LANES, dyad == kind);
			tested |= (uint16_t) (weights >> 16 * kind) != 0 ? of_dyad[kind] : 0;
		}

		auto load = [&](uint32_t start)
		{ return __ldg(job.work.directions + (start + vertex / 16)); };

		tested &= chunk < band ? ~0u : ~1u << lane;
#pragma unroll 1 /* unrolled, it makes ptxas 13.0 run out of predicate registers */
		for (uint32_t base = 0; base < rows; base += CORE_LOADS, tested >>= CORE_LOADS)
		{
			uint32_t words[CORE_LOADS];

#pragma unroll
			for (uint32_t i = 0; i < CORE_LOADS; i += 4)
			{
				uint4 four = starts[(base + i) / 4];

				words[i] = (tested >> i & 1) != 0 ? load(four.x) : 0;
				words[i + 1] = (tested >> i & 2) != 0 ? load(four.y) : 0;
				words[i + 2] = (tested >> i & 4) != 0 ? load(four.z) : 0;
				words[i + 3] = (tested >> i & 8) != 0 ? load(four.w) : 0;
			}
#pragma unroll
			for (uint32_t i = 0; i < CORE_LOADS; i++)
				pairs[i % 2] = __funnelshift_r(pairs[i % 2], words[i] >> vertex % 16 * 2, 2);
		}

		/* The rows' bits came in from the top. */
		uint32_t missing = (32 - GX_ROUND_UP(rows, CORE_LOADS)) % 32;
		uint32_t out = ((pairs[0] & 0x55555555) | (pairs[1] << 1 & 0xAAAAAAAA)) >> missing;
		uint32_t in = ((pairs[0] >> 1 & 0x55555555) | (pairs[1] & 0xAAAAAAAA)) >> missing;

#pragma unroll
		for (uint32_t kind = 1; kind < GX_DYAD_LESS; kind++)
#pragma unroll
			for (uint32_t between = 1; between < GX_DYAD_LESS && of_dyad[kind] != 0; between++)
				triangles += (uint32_t) (weights >> (16 * kind + 4 * between)) % 16 *
							 __popc(of_dyad[kind] & ((between & GX_DYAD_OUT) != 0 ? out : ~out) &
									((between & GX_DYAD_IN) != 0 ? in : ~in));
	}

	/* Deals the tiles of the triangle to the warps in turn. */
	__device__ __forceinline__ void probe_core()
	{
		uint32_t chunk = rank() / GX_WARP;

		for (uint32_t band = first_row / 32; band * 32 < in_core; chunk -= ++band)
			for (; chunk <= band; chunk += threads() / GX_WARP)
				if (goal == DIRECTED)
					probe_directed_tile(band, chunk);
				else
					probe_tile(band, chunk);
	}

	/* Looks up a vertex that passed the filter, from an entry of a row's list. */
	__device__ __forceinline__ void confirm(uint32_t row, uint32_t entry, uint32_t vertex)
	{
		const uint32_t *members = space + layout.members;
		uint32_t column = gx_lower_bound(members, 0, row, vertex);

		if (members[column] != vertex)
			return;
		triangles += goal == TRIADS || goal == DIRECTED
						 ? gx_triad_weight(&job.work, pivot, first + row, first + column, entry)
						 : 1;
		if (goal == TRIANGLES)
			job.mark(first + row);
		if (goal >= FOUR_CLIQUES)
			atomicOr(&space[layout.matrix + gx_matrix_row(row) + column / 32], 1u << column % 32);
		if (goal == CORNERS)
		{
			job.add_corners(members[row], 1);
			job.add_corners(vertex, 1);
		}
		if (goal == SUPPORT)
		{
			atomicAdd(job.work.support + first + row, 1);
			atomicAdd(job.work.support + first + column, 1);
			atomicAdd(job.pass.support + entry, 1);
		}
	}

	__device__ __forceinline__ uint32_t passes(uint32_t vertex) const
	{
		return space[vertex / 32 % filter_words] >> vertex % 32 & 1;
	}

	/* Groups of lanes read the lists of the members outside the core, in aligned pieces. */
	__device__ __forceinline__ void scan_lists()
	{
		uint32_t row = max(max(in_core, first_row), 1u) + rank() / LIST_READERS;

		for (; row < count; row += threads() / LIST_READERS)
		{
			uint32_t begin = space[layout.begins + row];
			uint32_t end = space[layout.ends + row];
			bool distant = job.is_distant<goal>(space[layout.members + row]);
			const uint32_t *lists = distant ? job.pass.distant_neighbours : job.pass.neighbours;
			uint32_t alignment = distant || job.pass.distant ? GX_DISTANT_ALIGNMENT : 4;

			for (uint32_t entry = (begin & ~(alignment - 1)) + rank() % LIST_READERS * 4;
				 entry < end; entry += LIST_READERS * 4)
			{
				uint4 four = __ldg((const uint4 *) (lists + entry));
				uint32_t passed = passes(four.x) | passes(four.y) << 1 | passes(four.z) << 2 |
								  passes(four.w) << 3;

				for (; passed != 0; passed &= passed - 1)
				{
					uint32_t i = __ffs(passed) - 1;
					uint32_t vertex =
						i < 2 ? (i == 0 ? four.x : four.y) : (i == 2 ? four.z : four.w);
					uint32_t second = second_bit(vertex);

					if ((space[second / 32] >> second % 32 & 1) != 0 &&
						entry + i - begin < end - begin)
						confirm(row, entry + i, vertex);
				}
			}
		}
	}

	/* Returns this thread's share of the count. */
	__device__ __forceinline__ uint64_t run(GxTask task, uint32_t slice, uint32_t slices)
	{
		uint32_t own = task.begin - first;
		uint32_t warp = rank() / GX_WARP;

		pivot = task.vertex;
		first_row = goal >= FOUR_CLIQUES ? 0 : own;
		load_members();
		if (job.pass.first_vertex == 0)
			probe_core();
		scan_lists();
		if (goal == CORNERS)
			report_corners();
		if (goal < FOUR_CLIQUES)
			return goal == SUPPORT || goal == CORNERS ? 0 : triangles;
		sync();

		uint32_t capacity = layout.begins - layout.members;
		uint32_t *list = space + layout.stacks + warp * layout.stack_words;
		GxMatrixSearch search = {space + layout.matrix, list,		  list + capacity,
								 capacity / 32,			job.canceled, threadIdx.x % GX_WARP};

		search.search_rows(own + warp * slices + slice, count, threads() / GX_WARP * slices,
						   job.size<goal>() - 2);
		return search.found;
	}
};

#endif
