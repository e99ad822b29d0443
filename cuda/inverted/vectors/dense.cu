/*
 * dense.cu
 *	  Screens dense vectors by their codes.
 *
 * A warp owns a group of rows for a team of needles, and a lane 8 of the rows for an eighth of the
 * needles. The teams of a group run side by side, so that its codes leave memory once. Bound by
 * memory bandwidth up to about 64 needles, and then by the tensor cores.
 */
#include "inverted/vectors/multiply.cuh"

#define THREADS 64
#define WARPS (THREADS / GX_WARP)
#define LANE_ROWS (2 * GX_VEC_OCTETS)

/* The group of rows that a warp screens. */
struct Group
{
	uint32_t slot;	/* among those of the launch */
	uint32_t place; /* of its first row */
	uint32_t wanted;
	GxVecRowTerms terms[LANE_ROWS];
};

/* The rows that some search admits. */
static __device__ uint32_t
wanted_rows(const GxVecWave &wave, const GxVecSegment &segment, uint32_t first)
{
	uint32_t wanted = 0;

	if (wave.nbitmaps == 0)
		return gx_vec_live_rows(segment.rows, first);
	for (uint32_t i = threadIdx.x % GX_WARP; i < wave.nbitmaps; i += GX_WARP)
		wanted |= wave.bitmaps[i][(segment.first_place() + first) / 32];
	for (int half = GX_WARP / 2; half > 0; half /= 2)
		wanted |= __shfl_xor_sync(GX_ALL_LANES, wanted, half);
	return wanted;
}

static __device__ uint32_t
admitted_rows(const GxVecWave &wave, uint32_t q, const Group &group)
{
	const uint32_t *admitted = wave.searches[q].admitted;

	return admitted == nullptr ? group.wanted : admitted[group.place / 32];
}

/* Enters, for each needle, the group's best row that lies after the resume point. */
template <int BANDS>
static __device__ __forceinline__ void
enter_best(const GxVecWave &wave, const Group &group, GxVecProducts<BANDS> &products,
		   const GxVecCoded *coded, uint32_t first)
{
#pragma unroll
	for (int n = 0; n < 2 * BANDS; n++)
	{
		uint32_t q = min(first + products.needle(n), wave.count - 1);
		uint32_t admitted = admitted_rows(wave, q, group);
		GxVecCoded needle = coded[q];
		GxVecEntry best = {-HUGE_VALF, 0};

#pragma unroll
		for (int r = 0; r < LANE_ROWS; r++)
		{
			float reach = gx_vec_reach(group.terms[r], needle.terms, products.of(n, r));

			if ((admitted >> products.row(r) & 1) && reach > best.reach && reach < needle.ceiling)
				best = {reach, group.place + products.row(r)};
		}
		for (int half = 2; half > 0; half /= 2)
		{
			GxVecEntry other = {__shfl_xor_sync(GX_ALL_LANES, best.reach, half),
								__shfl_xor_sync(GX_ALL_LANES, best.place, half)};

			best = other.reach > best.reach ? other : best;
		}
		if (threadIdx.x % 4 == 0 && q == first + products.needle(n))
			wave.searches[q].entries[group.slot] = {gx_vec_above(best.reach + needle.offset),
													best.place};
	}
}

/* A row that may reach a needle's floor. */
struct Passed
{
	uint32_t q;
	uint32_t row;
	float reach;

	__device__ void enter(const GxVecWave &wave, const Group &group, const GxVecCoded *coded) const
	{
		if (q < wave.count && (admitted_rows(wave, q, group) >> row & 1) &&
			!(gx_vec_is_past_numbers(&wave.searches[q].query) && isfinite(reach + coded[q].offset)))
			wave.add_entry(q, {gx_vec_above(reach + coded[q].offset), group.place + row});
	}
};

/* A lane holds its latest row back, so that the warp seldom waits for memory more than once. */
template <int BANDS>
static __device__ __forceinline__ void
enter_all(const GxVecWave &wave, const Group &group, GxVecProducts<BANDS> &products,
		  const GxVecCoded *coded, uint32_t first)
{
	Passed held = {UINT32_MAX};

#pragma unroll
	for (int n = 0; n < 2 * BANDS; n++)
	{
		uint32_t q = first + products.needle(n);
		const GxVecCoded *needle = &coded[min(q, wave.count - 1)];
		GxVecNeedleTerms terms = needle->terms;
		float floor = needle->floor;
		float reaches[LANE_ROWS];
		float most = -HUGE_VALF;
		uint32_t passed = 0;

#pragma unroll
		for (int r = 0; r < LANE_ROWS; r++)
			most = fmaxf(most, reaches[r] = gx_vec_reach(group.terms[r], terms, products.of(n, r)));
		if (most < floor || q >= wave.count)
			continue;
#pragma unroll
		for (int r = 0; r < LANE_ROWS; r++)
			passed |= (reaches[r] >= floor ? group.wanted >> products.row(r) & 1 : 0) << r;
		for (; passed != 0; passed &= passed - 1)
		{
			int own = __ffs(passed) - 1;

			held.enter(wave, group, coded);
			held = {q, products.row(own)};
#pragma unroll
			for (int r = 0; r < LANE_ROWS; r++)
				held.reach = r == own ? reaches[r] : held.reach;
		}
	}
	held.enter(wave, group, coded);
}

template <int BANDS, int DEPTH, bool SAMPLE>
static __global__ void
__launch_bounds__(THREADS) screen_codes(const __grid_constant__ GxVecWave wave)
{
	Group group = {blockIdx.x / wave.nteams * WARPS + threadIdx.x / GX_WARP};
	uint32_t team = blockIdx.x % wave.nteams;
	uint32_t tile = SAMPLE ? group.slot * wave.stride : group.slot;

	if (tile >= wave.ntiles)
		return;

	uint32_t s = wave.segment_of_tile(tile);
	const GxVecSegment &segment = wave.segments[s];
	uint32_t first = (tile - segment.first_tile) * GX_VEC_GROUP_ROWS;
	uint32_t steps = gx_vec_code_steps(wave.space);
	GxPagedView codes = segment.screen;
	GxVecProducts<BANDS> products = {};

	group.place = segment.first_place() + first;
	group.wanted = wanted_rows(wave, segment, first);
	if (!SAMPLE && group.wanted == 0)
		return;

	const GxVecRowTerms *terms =
		(const GxVecRowTerms *) codes.at(gx_vec_terms_offset(steps, segment.rows.end_row, first));

	if (group.wanted != 0)
		gx_vec_multiply<BANDS, DEPTH>(products, codes, gx_vec_code_offset(steps, first, 0), steps,
									  group.wanted,
									  wave.needle_codes + (size_t) (s * wave.nteams + team) *
															  wave.team_size * steps * GX_VEC_STEP);
#pragma unroll
	for (int r = 0; r < LANE_ROWS; r++)
		group.terms[r] = terms[products.row(r)];
	if (SAMPLE)
		enter_best(wave, group, products, wave.coded + s * wave.count, team * wave.team_size);
	else
		enter_all(wave, group, products, wave.coded + s * wave.count, team * wave.team_size);
}

template <int BANDS, int DEPTH>
static void
launch(GxCudaStream *stream, const GxVecWave *wave, bool sample)
{
	uint64_t blocks = GX_CEIL_DIV(sample ? wave->nsampled : wave->ntiles, WARPS);

	if (wave->team_size == BANDS * GX_VEC_BAND_NEEDLES)
		gx_launch(stream,
				  sample ? screen_codes<BANDS, DEPTH, true> : screen_codes<BANDS, DEPTH, false>,
				  blocks * wave->nteams, THREADS, 0, *wave);
}

void
gx_vec_launch_dense(GxCudaStream *stream, const GxVecWave *wave, bool sample)
{
	launch<1, 3>(stream, wave, sample);
	launch<2, 3>(stream, wave, sample);
	launch<4, 3>(stream, wave, sample);
	launch<8, 3>(stream, wave, sample);
}
