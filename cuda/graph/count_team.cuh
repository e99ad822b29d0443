/*
 * count_team.cuh
 *	  How a team (a thread, a warp or a block, by the task's level) counts one task's cliques.
 *
 * The team finds the edges among the pivot's members. For members in the core it tests bits of
 * the core's matrix, 32 by 32 at a time, which the L2 cache bounds. For the others it reads their
 * lists against a filter of the members, which memory bandwidth bounds. Cliques larger than
 * triangles are then counted in shared memory (count_matrix.cuh).
 */
#ifndef GX_GRAPH_COUNT_TEAM_CUH
#define GX_GRAPH_COUNT_TEAM_CUH

#include <type_traits>

#include "graph/count_matrix.cuh"

#define WARP_FILTER_WORDS 256
#define BLOCK_FILTER_WORDS 512
#define CORE_LOADS 8   /* that a lane has in flight */
#define LIST_READERS 8 /* lanes that share a list, 16 bytes each */

enum Goal
{
	SUPPORT,
	TRIADS, /* triangles with weights */
	TRIANGLES,
	FOUR_CLIQUES,
	LARGE_CLIQUES
};

/* What all the teams of a launch read. */
struct Job
{
	GxCliqueCount work;
	GxCliquePass pass;
	const volatile int *canceled;

	template <Goal goal>
	__device__ __forceinline__ uint32_t size() const
	{
		return goal == LARGE_CLIQUES ? work.size : goal == FOUR_CLIQUES ? 4 : 3;
	}

	/* An entry of a pivot's list. */
	__device__ __forceinline__ uint32_t member(uint32_t entry) const
	{
		return __ldg(work.lists.neighbours + entry);
	}

	template <Goal goal>
	__device__ __forceinline__ bool is_distant(uint32_t member) const
	{
		return goal >= FOUR_CLIQUES && member >= pass.end_vertex;
	}

	/* The entries that this pass reads of the list of a pivot's member. */
	template <Goal goal>
	__device__ __forceinline__ GxStretch list_of(uint32_t entry, uint32_t member) const
	{
		const uint32_t *offsets = is_distant<goal>(member) ? pass.distant_offsets : pass.offsets;
		bool read =
			is_distant<goal>(member)
				? (pass.marks[entry / 32] >> entry % 32 & 1) != 0
				: member >= max(work.core.vertices, pass.first_vertex) && member < pass.end_vertex;

		return read ? GxStretch{__ldg(offsets + member), __ldg(offsets + member + 1)}
					: GxStretch{0, 0};
	}

	__device__ __forceinline__ void mark(uint32_t entry) const
	{
		if (pass.marks != NULL)
			atomicOr(&pass.marks[entry / 32], 1u << entry % 32);
	}
};

/* Where the parts of a team's workspace start, in words. The two filters are first. */
struct Layout
{
	uint32_t members;
	uint32_t begins; /* of the members' lists */
	uint32_t ends;
	uint32_t matrix;
	uint32_t stacks;
	uint32_t stack_words; /* for each warp */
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
	layout.stack_words = size > 4 ? (size - 4) * (capacity / 32) : 0;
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
		if (goal == SUPPORT && hits > 0)
			atomicAdd(job.work.support + first + column, (uint32_t) hits);
		if (goal == SUPPORT && row_word != 0)
			atomicAdd(job.work.support + first + band * 32 + lane, __popc(row_word));
	}

	/* Deals the tiles of the triangle to the warps in turn. */
	__device__ __forceinline__ void probe_core()
	{
		uint32_t chunk = rank() / GX_WARP;

		for (uint32_t band = first_row / 32; band * 32 < in_core; chunk -= ++band)
			for (; chunk <= band; chunk += threads() / GX_WARP)
				probe_tile(band, chunk);
	}

	/* Looks up a vertex that passed the filter, from an entry of a row's list. */
	__device__ __forceinline__ void confirm(uint32_t row, uint32_t entry, uint32_t vertex)
	{
		const uint32_t *members = space + layout.members;
		uint32_t column = gx_lower_bound(members, 0, row, vertex);

		if (members[column] != vertex)
			return;
		triangles += goal == TRIADS
						 ? gx_triad_weight(&job.work, pivot, first + row, first + column, entry)
						 : 1;
		if (goal == TRIANGLES)
			job.mark(first + row);
		if (goal >= FOUR_CLIQUES)
			atomicOr(&space[layout.matrix + gx_matrix_row(row) + column / 32], 1u << column % 32);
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
		if (goal < FOUR_CLIQUES)
			return goal == SUPPORT ? 0 : triangles;
		sync();

		GxMatrixSearch search = {
			space + layout.matrix, space + layout.stacks + warp * layout.stack_words,
			(layout.begins - layout.members) / 32, job.canceled, threadIdx.x % GX_WARP};

		search.search_rows(own + warp * slices + slice, count, threads() / GX_WARP * slices,
						   job.size<goal>() - 2);
		return search.found;
	}
};

/* The cliques of size members in a matrix of at most 8 by 8 bits. */
static __device__ uint32_t
count_small_cliques(uint64_t matrix, uint32_t count, uint32_t size)
{
	uint32_t cliques = 0;

	if ((uint32_t) __popcll(matrix) < size * (size - 1) / 2)
		return 0;
	for (uint32_t set = 0; set < 1u << count; set++)
	{
		uint32_t missing = (uint32_t) __popc(set) != size;

		for (uint32_t row = 1; row < count && missing == 0; row++)
			if ((set >> row & 1) != 0)
				missing = set & ((1u << row) - 1) & ~(uint32_t) (matrix >> 8 * row);
		cliques += missing == 0;
	}
	return cliques;
}

/* A row of the matrix of a thread's task, if this pass reads the member's list. */
template <Goal goal>
static __device__ __forceinline__ uint32_t
search_small_row(const Job &job, uint32_t first, uint32_t row)
{
	uint32_t member = job.member(first + row);
	const uint32_t *lists =
		job.is_distant<goal>(member) ? job.pass.distant_neighbours : job.pass.neighbours;
	GxStretch list = job.list_of<goal>(first + row, member);
	uint32_t bits = 0;

	for (uint32_t column = 0; column < row && list.begin < list.end; column++)
	{
		uint32_t vertex = job.member(first + column);

		list.begin = gx_lower_bound(lists, list.begin, list.end, vertex);
		bits |= (uint32_t) (list.begin < list.end && lists[list.begin] == vertex) << column;
	}
	if (goal == TRIANGLES && bits != 0)
		job.mark(first + row);
	return bits;
}

/* The rows of the members in the core. Unrolled, so that all of its loads are in flight at once. */
static __device__ __forceinline__ uint64_t
probe_small_rows(const Job &job, uint32_t first, uint32_t count)
{
	const GxCore &core = job.work.core;
	uint32_t members[GX_THREAD_TASK];
	uint64_t matrix = 0;

#pragma unroll
	for (uint32_t i = 0; i < GX_THREAD_TASK; i++)
		members[i] = i < count ? job.member(first + i) : GX_NO_VERTEX;
#pragma unroll
	for (uint32_t row = 1; row < GX_THREAD_TASK; row++)
#pragma unroll
		for (uint32_t column = 0; column < row; column++)
		{
			const uint32_t *word = core.bits + gx_core_row(members[row]) + members[column] / 32;
			uint64_t bits = members[row] < core.vertices ? __ldg(word) : 0;

			matrix |= (bits >> members[column] % 32 & 1) << (8 * row + column);
		}
	return matrix;
}

/* Adds the support of a thread's triangles, or returns their weight. */
template <Goal goal>
static __device__ __forceinline__ uint64_t
visit_small_edges(const Job &job, GxTask task, uint64_t matrix)
{
	const GxCliqueCount &work = job.work;
	const GxCliquePass &pass = job.pass;
	uint64_t weight = 0;

	for (; matrix != 0; matrix &= matrix - 1)
	{
		uint32_t later = task.begin + gx_lowest_bit(matrix) / 8;
		uint32_t earlier = task.begin + gx_lowest_bit(matrix) % 8;
		uint32_t member = job.member(later);
		uint32_t between = member < work.core.vertices
							   ? gx_core_entry(&work.core, gx_core_row(member), job.member(earlier))
							   : gx_lower_bound(pass.neighbours, pass.offsets[member],
												pass.offsets[member + 1], job.member(earlier));

		if (goal == TRIADS)
			weight += gx_triad_weight(&work, task.vertex, later, earlier, between);
		else
		{
			atomicAdd(work.support + later, 1);
			atomicAdd(work.support + earlier, 1);
			atomicAdd(pass.support + between, 1);
		}
	}
	return weight;
}

/* A thread looks up each pair of its few members. */
template <Goal goal>
static __device__ __forceinline__ uint64_t
run_thread_task(const Job &job, GxTask task)
{
	const GxCliqueCount &work = job.work;
	uint32_t count = work.lists.offsets[task.vertex + 1] - task.begin;

	if (count < job.size<goal>() - 1)
		return 0;

	uint64_t matrix = job.pass.first_vertex == 0 ? probe_small_rows(job, task.begin, count) : 0;

	for (uint32_t row = 1; row < count; row++)
		matrix |= (uint64_t) search_small_row<goal>(job, task.begin, row) << 8 * row;
	if (goal <= TRIADS)
		return visit_small_edges<goal>(job, task, matrix);
	return goal == TRIANGLES ? __popcll(matrix)
							 : count_small_cliques(matrix, count, job.size<goal>() - 1);
}

#endif
