/*
 * job.cuh
 *	  What a launch of the clique kernels counts, and which lists it reads.
 */
#ifndef GX_GRAPH_COUNT_JOB_CUH
#define GX_GRAPH_COUNT_JOB_CUH

#include "graph/count/count.cuh"

enum Goal
{
	SUPPORT,
	TRIADS,	  /* triangles with weights */
	DIRECTED, /* the same, where directions alone give them */
	CORNERS,  /* the triangles on each vertex */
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

	__device__ __forceinline__ void add_corners(uint32_t vertex, uint32_t triangles) const
	{
		atomicAdd(work.support + gx_corner_place(vertex, blockIdx.x), triangles);
	}

	__device__ __forceinline__ void mark(uint32_t entry) const
	{
		if (pass.marks != NULL)
			atomicOr(&pass.marks[entry / 32], 1u << entry % 32);
	}
};

#endif
