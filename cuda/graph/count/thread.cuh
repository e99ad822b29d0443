/*
 * thread.cuh
 *	  How a thread counts the cliques of a task of the lowest level.
 *
 * The edges among its members fit in one word, as a matrix of 8 by 8 bits. It is bound by the
 * latency of its look-ups.
 */
#ifndef GX_GRAPH_COUNT_THREAD_CUH
#define GX_GRAPH_COUNT_THREAD_CUH

#include "graph/count/job.cuh"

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

		if (goal == CORNERS)
		{
			job.add_corners(task.vertex, 1);
			job.add_corners(member, 1);
			job.add_corners(job.member(earlier), 1);
			continue;
		}

		uint32_t between = member < work.core.vertices
							   ? gx_core_entry(&work.core, gx_core_row(member), job.member(earlier))
							   : gx_lower_bound(pass.neighbours, pass.offsets[member],
												pass.offsets[member + 1], job.member(earlier));

		if (goal != SUPPORT)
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
	if (goal < TRIANGLES)
		return visit_small_edges<goal>(job, task, matrix);
	return goal == TRIANGLES ? __popcll(matrix)
							 : count_small_cliques(matrix, count, job.size<goal>() - 1);
}

#endif
