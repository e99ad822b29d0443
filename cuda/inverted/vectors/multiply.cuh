/*
 * multiply.cuh
 *	  Multiplies the codes of a group of rows by those of a team of needles, on tensor cores.
 *
 * Both lie in memory as the instruction wants its operands in registers, so a warp's loads are
 * contiguous and nothing passes through shared memory. The rows stream past the first-level cache,
 * and the needles stay in it. The order of the dimensions within a step does not matter, as long
 * as both sides have the same.
 *
 * Lane 4 g + t gets the products of needles g and g + 8 of each band of 16, with rows 2 t and
 * 2 t + 1 of each 8. See "Matrix Fragments for mma.m16n8k32" in the PTX manual.
 */
#ifndef GX_INVERTED_VECTORS_MULTIPLY_CUH
#define GX_INVERTED_VECTORS_MULTIPLY_CUH

#include "inverted/vectors/search.cuh"

#define GX_VEC_NO_ROW UINT32_MAX
#define GX_VEC_BAND_NEEDLES 16
#define GX_VEC_OCTETS (GX_VEC_GROUP_ROWS / 8)

/* A step of a group's codes lies together, row after row. All the rows' terms follow the codes. */
#define GX_VEC_GROUP_STEP (GX_VEC_GROUP_ROWS * GX_VEC_STEP)

GX_INLINE uint64_t
gx_vec_code_offset(uint32_t steps, uint32_t row, uint32_t d)
{
	return ((uint64_t) (row / GX_VEC_GROUP_ROWS) * steps + d / GX_VEC_STEP) * GX_VEC_GROUP_STEP +
		   row % GX_VEC_GROUP_ROWS * GX_VEC_STEP + d % GX_VEC_STEP;
}

GX_INLINE uint64_t
gx_vec_terms_offset(uint32_t steps, uint32_t rows, uint32_t row)
{
	return gx_vec_code_offset(steps, GX_ROUND_UP(rows, GX_VEC_GROUP_ROWS), 0) +
		   (uint64_t) row * sizeof(GxVecRowTerms);
}

/* Where a code of a team's needle lies: by step, band, half of the step, lane and register. */
GX_INLINE uint32_t
gx_vec_needle_offset(uint32_t team_size, uint32_t needle, uint32_t d)
{
	uint32_t band = d / GX_VEC_STEP * (team_size / GX_VEC_BAND_NEEDLES) + needle / 16;
	uint32_t lane = needle % 8 * 4 + d / 16 % 4;

	return ((band * 2 + d / 8 % 2) * GX_WARP + lane) * 16 + d / 4 % 2 * 8 + needle / 8 % 2 * 4 +
		   d % 4;
}

template <int BANDS>
struct GxVecProducts
{
	int32_t sums[BANDS][GX_VEC_OCTETS][4];

	/* A lane's needles and rows are numbered from 0, and these give their numbers in the warp. */
	static __device__ uint32_t needle(int own)
	{
		return own * 8 + threadIdx.x % GX_WARP / 4;
	}

	static __device__ uint32_t row(int own)
	{
		return own / 2 * 8 + threadIdx.x % 4 * 2 + own % 2;
	}

	__device__ int32_t &of(int needle, int row)
	{
		return sums[needle / 2][row / 2][needle % 2 * 2 + row % 2];
	}
};

#ifdef __CUDACC__

static __device__ __forceinline__ void
gx_vec_mma(int32_t (&sums)[4], uint4 needles, uint32_t low, uint32_t high)
{
#if __CUDA_ARCH__ >= 800
	asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32"
		" {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
		: "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
		: "r"(needles.x), "r"(needles.y), "r"(needles.z), "r"(needles.w), "r"(low), "r"(high));
#else
	auto quarter = [](int32_t &first, int32_t &second, uint32_t a, uint32_t b)
	{
		asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
			: "+r"(first), "+r"(second)
			: "r"(a), "r"(b));
	};

	quarter(sums[0], sums[1], needles.x, low);
	quarter(sums[2], sums[3], needles.y, low);
	quarter(sums[0], sums[1], needles.z, high);
	quarter(sums[2], sums[3], needles.w, high);
#endif
}

/*
 * Adds the products of a row from each lane, or none where that gives GX_VEC_NO_ROW. The rows lie
 * in the group that starts at base, or in later ones if the codes are not paged. DEPTH steps are on
 * their way at any time.
 */
template <int BANDS, int DEPTH>
static __device__ __forceinline__ void
gx_vec_multiply(GxVecProducts<BANDS> &products, GxPagedView codes, uint32_t steps, uint32_t base,
				uint32_t own_row, const int8_t *needle_codes)
{
	uint32_t lane = threadIdx.x % GX_WARP;
	const uint4 *needles = (const uint4 *) needle_codes + lane;
	uint64_t start = gx_vec_code_offset(steps, base, 0);
	uint32_t offsets[GX_VEC_OCTETS];
	uint4 rows[DEPTH][GX_VEC_OCTETS] = {};
	auto load = [&](uint4(&octets)[GX_VEC_OCTETS], uint32_t step)
	{
		if (step >= steps)
			return;

		const uint8_t *from = codes.at(start + step * GX_VEC_GROUP_STEP);

#pragma unroll
		for (int n = 0; n < GX_VEC_OCTETS; n++)
			if (offsets[n] != GX_VEC_NO_ROW)
				octets[n] = __ldcg((const uint4 *) (from + offsets[n]));
	};

#pragma unroll
	for (int n = 0; n < GX_VEC_OCTETS; n++)
	{
		uint32_t row = __shfl_sync(GX_ALL_LANES, own_row, n * 8 + lane / 4);

		offsets[n] = row == GX_VEC_NO_ROW
						 ? row
						 : (uint32_t) gx_vec_code_offset(steps, row - base, lane % 4 * 16);
	}
#pragma unroll
	for (int d = 0; d < DEPTH; d++)
		load(rows[d], d);
	for (uint32_t first = 0; first < steps; first += DEPTH)
	{
#pragma unroll
		for (int d = 0; d < DEPTH; d++)
		{
			if (first + d >= steps)
				break;
#pragma unroll
			for (int band = 0; band < BANDS; band++)
			{
				uint4 low = __ldg(needles + band * 2 * GX_WARP);
				uint4 high = __ldg(needles + (band * 2 + 1) * GX_WARP);

#pragma unroll
				for (int n = 0; n < GX_VEC_OCTETS; n++)
					gx_vec_mma(products.sums[band][n], low, rows[d][n].x, rows[d][n].y);
#pragma unroll
				for (int n = 0; n < GX_VEC_OCTETS; n++)
					gx_vec_mma(products.sums[band][n], high, rows[d][n].z, rows[d][n].w);
			}
			needles += BANDS * 2 * GX_WARP;
			load(rows[d], first + d + DEPTH);
		}
	}
}

#else

/* The same integers for the emulator, which has no tensor cores. */
template <int BANDS, int DEPTH>
static void
gx_vec_multiply(GxVecProducts<BANDS> &products, GxPagedView codes, uint32_t steps, uint32_t base,
				uint32_t own_row, const int8_t *needle_codes)
{
	for (int r = 0; r < 2 * GX_VEC_OCTETS; r++)
	{
		uint32_t number = __shfl_sync(GX_ALL_LANES, own_row, products.row(r));

		for (uint32_t d = 0; number != GX_VEC_NO_ROW && d < steps * GX_VEC_STEP; d += 4)
			for (int q = 0; q < 2 * BANDS; q++)
			{
				const uint8_t *row = codes.at(gx_vec_code_offset(steps, number, d));
				uint32_t at =
					gx_vec_needle_offset(BANDS * GX_VEC_BAND_NEEDLES, products.needle(q), d);

				for (int i = 0; i < 4; i++)
					products.of(q, r) += (int8_t) row[i] * needle_codes[at + i];
			}
	}
}

#endif

#endif
