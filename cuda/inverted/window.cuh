/*
 * window.cuh
 *	  The rows that one warp matches.
 */
#ifndef GX_INVERTED_WINDOW_CUH
#define GX_INVERTED_WINDOW_CUH

#include "inverted/batch.cuh"

/* The rows of one segment that a warp works on. */
struct GxInvWindowRows
{
	const GxInvSearch &search;
	const GxInvDeviceSegment &segment;
	uint32_t s;
	uint32_t begin;
	uint32_t *bitmap; /* the warp's own, in shared memory */
	const volatile int *canceled;

	/* A word for each row, the warp's own; only if the wave asked for row_words. */
	__device__ uint32_t *row_words() const
	{
		return (uint32_t *) gx_shared_memory() + threadIdx.x / GX_WARP * GX_INV_WARP_ROWS;
	}

	__device__ void clear_row_words() const
	{
		__syncwarp();
		for (uint32_t i = threadIdx.x % GX_WARP; i < GX_INV_WARP_ROWS; i += GX_WARP)
			row_words()[i] = 0;
		__syncwarp();
	}

	/* The first of this lane's 64 rows. */
	__device__ uint32_t own_row() const
	{
		return begin + threadIdx.x % GX_WARP * 64;
	}

	/* This lane's rows from row on. */
	__device__ uint64_t rows_from(uint32_t row) const
	{
		uint32_t skipped = row - min(row, own_row());

		return skipped >= 64 ? 0 : ~(uint64_t) 0 << skipped;
	}

	/* The lane's rows for which test holds. */
	template <typename Test>
	__device__ uint64_t keep(uint64_t rows, Test test) const
	{
		for (uint64_t left = rows; left != 0; left &= left - 1)
			if (!test(own_row() + gx_lowest_bit(left)))
				rows &= ~(left & -left);
		return rows;
	}
};

#endif
