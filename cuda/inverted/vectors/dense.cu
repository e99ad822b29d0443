/*
 * dense.cu
 *	  Screens dense vectors by their codes.
 *
 * A warp owns a group of rows for a team of needles, and a lane 8 of the rows for an eighth of the
 * needles. Under conditions a warp owns a span of tiles, and packs the rows that pass into groups.
 * The teams of a group run side by side, so that its codes leave memory once. Bound by memory
 * bandwidth up to about 64 needles, and then by the loads of the needles.
 */
#include <cub/warp/warp_scan.cuh>

#include "inverted/vectors/entry.cuh"
#include "inverted/vectors/multiply.cuh"

#define THREADS 64
#define WARPS (THREADS / GX_WARP)
#define LANE_ROWS (2 * GX_VEC_OCTETS)

/* Under conditions, spans grow until a multiprocessor has only so many. */
#define RESIDENT_WARPS 16

/* A lane's rows of a group. */
struct Group
{
	uint32_t slot; /* of its span, among those of the launch */
	uint32_t places[LANE_ROWS];
	uint32_t wanted; /* a bit for each place that has a row */
	GxVecRowTerms terms[LANE_ROWS];
};

/* The rows that some search admits in a span of tiles. A lane has the bits of one tile. */
struct Span
{
	uint32_t first; /* row */
	uint32_t bits;
	uint32_t before; /* how many rows the lanes before have */
	uint32_t count;

	/* The row that has so many before it. */
	__device__ uint32_t row(uint32_t rank) const
	{
		uint32_t lane = 0, bit = 0;

		for (uint32_t half = GX_WARP / 2; half > 0; half /= 2)
			lane += __shfl_sync(GX_ALL_LANES, before, lane + half) <= rank ? half : 0;

		uint32_t word = __shfl_sync(GX_ALL_LANES, bits, lane);
		uint32_t left = rank - __shfl_sync(GX_ALL_LANES, before, lane);

		for (uint32_t half = 16; half > 0; half /= 2)
			bit += (uint32_t) __popc(word & ((1u << (bit + half)) - 1)) <= left ? half : 0;
		return rank < count ? first + lane * GX_VEC_GROUP_ROWS + bit : GX_VEC_NO_ROW;
	}
};

/*
 * The bits of the lane's tile, among a power of two of them. Lanes that have the same tile share
 * the bitmaps out.
 */
static __device__ __forceinline__ uint32_t
admitted_bits(const GxVecWave &wave, const GxVecSegment &segment, uint32_t first, uint32_t tiles)
{
	uint32_t lane = threadIdx.x % GX_WARP;
	uint32_t row = first + (lane & (tiles - 1)) * GX_VEC_GROUP_ROWS;
	uint32_t bits = 0;

	if (wave.nbitmaps == 0)
		return gx_vec_live_rows(segment.rows, row);
	for (uint32_t i = lane / tiles; i < wave.nbitmaps; i += GX_WARP / tiles)
		bits |= wave.bitmaps[i][(segment.first_place() + row) / 32];
	for (uint32_t half = GX_WARP / 2; half >= tiles; half /= 2)
		bits |= __shfl_xor_sync(GX_ALL_LANES, bits, half);
	return bits;
}

static __device__ Span
open_span(uint32_t first, uint32_t tiles, uint32_t bits)
{
	typedef cub::WarpScan<uint32_t> Scan;
	__shared__ Scan::TempStorage storage[WARPS];
	Span span = {first, threadIdx.x % GX_WARP < tiles ? bits : 0};

	Scan(storage[threadIdx.x / GX_WARP]).ExclusiveSum(__popc(span.bits), span.before, span.count);
	return span;
}

/* Enters, for each needle, the best row of a tile's only group that lies after the resume point. */
template <int BANDS>
static __device__ __forceinline__ void
enter_best(const GxVecWave &wave, const Group &group, GxVecProducts<BANDS> &products,
		   const GxVecCoded *coded, uint32_t first, uint32_t tile)
{
#pragma unroll
	for (int n = 0; n < 2 * BANDS; n++)
	{
		uint32_t q = min(first + products.needle(n), wave.count - 1);
		const uint32_t *bitmap = wave.searches[q].admitted;
		uint32_t admitted = bitmap == nullptr ? GX_ALL_LANES : bitmap[tile];
		GxVecCoded needle = coded[q];
		GxVecEntry best = {-HUGE_VALF, 0};

#pragma unroll
		for (int r = 0; r < LANE_ROWS; r++)
		{
			float reach = gx_vec_reach(group.terms[r], needle.terms, products.of(n, r));

			if ((group.wanted >> r & admitted >> group.places[r] % 32 & 1) && reach > best.reach &&
				reach < needle.ceiling)
				best = {reach, group.places[r]};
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

/* A lane holds its latest row back, so that the warp seldom waits for memory more than once. */
template <int BANDS>
static __device__ __forceinline__ void
enter_all(const GxVecWave &wave, const Group &group, GxVecProducts<BANDS> &products,
		  const GxVecCoded *coded, uint32_t first)
{
	GxVecPassed held = {UINT32_MAX};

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
			passed |= (reaches[r] >= floor) << r;
		for (passed &= group.wanted; passed != 0; passed &= passed - 1)
		{
			int own = __ffs(passed) - 1;

			held.enter(wave, coded);
#pragma unroll
			for (int r = 0; r < LANE_ROWS; r++)
				held = r == own ? GxVecPassed{q, group.places[r], reaches[r]} : held;
		}
	}
	held.enter(wave, coded);
}

/* Reads the terms of a lane's rows, from the row that each lane has given the group. */
static __device__ __forceinline__ Group
open_group(const GxVecSegment &segment, uint32_t steps, uint32_t slot, uint32_t first,
		   uint32_t own_row)
{
	uint32_t end = segment.rows.end_row;

	/* A sampled tile may lie past the end. */
	const GxVecRowTerms *terms =
		(const GxVecRowTerms *) segment.screen.at(gx_vec_terms_offset(steps, end, min(first, end)));
	Group group = {slot};

#pragma unroll
	for (int r = 0; r < LANE_ROWS; r++)
	{
		uint32_t row = __shfl_sync(GX_ALL_LANES, own_row, GxVecProducts<1>::row(r));

		group.wanted |= (row != GX_VEC_NO_ROW) << r;
		group.places[r] = segment.first_place() + row;
		if (row != GX_VEC_NO_ROW)
			group.terms[r] = terms[row - first];
	}
	return group;
}

enum Mode
{
	SAMPLE,
	WHOLE,
	PACKED
};

template <int BANDS, int DEPTH, Mode MODE>
static __global__ void
__launch_bounds__(THREADS, BANDS <= 2	? RESIDENT_WARPS / WARPS
						   : BANDS == 4 ? 6
										: 1)
	screen_codes(const __grid_constant__ GxVecWave wave, uint32_t span_tiles)
{
	gx_follow();

	uint32_t slot = blockIdx.x / wave.nteams * WARPS + threadIdx.x / GX_WARP;
	uint32_t team = blockIdx.x % wave.nteams;
	uint32_t tiles = MODE == PACKED ? span_tiles : 1;
	uint32_t tile = slot * (MODE == SAMPLE ? wave.stride : tiles);
	uint32_t lane = threadIdx.x % GX_WARP;

	if (tile >= wave.ntiles)
		return;

	uint32_t s = wave.segment_of_tile(tile);
	const GxVecSegment &segment = wave.segments[s];
	const GxVecCoded *coded = wave.coded + s * wave.count;
	uint32_t steps = gx_vec_code_steps(wave.space);
	uint32_t first = (tile - segment.first_tile) * GX_VEC_GROUP_ROWS;
	uint32_t bits = admitted_bits(wave, segment, first, tiles);
	auto screen = [&](uint32_t row)
	{
		GxVecProducts<BANDS> products = {};

		if (MODE != SAMPLE || bits != 0)
			gx_vec_multiply<BANDS, DEPTH>(products, segment.screen, steps, first, row,
										  wave.team_codes(s, team));

		Group group = open_group(segment, steps, slot, first, row);

		if (MODE == SAMPLE)
			enter_best(wave, group, products, coded, team * wave.team_size, tile);
		else
			enter_all(wave, group, products, coded, team * wave.team_size);
	};

	if (MODE == PACKED)
	{
		Span span = open_span(first, tiles, bits);

		for (uint32_t done = 0; done < span.count; done += GX_VEC_GROUP_ROWS)
			screen(span.row(done + lane));
	}
	else if (MODE == SAMPLE || bits != 0)
		screen(bits >> lane & 1 ? first + lane : GX_VEC_NO_ROW);
}

template <int BANDS, int DEPTH>
static void
launch(GxCudaStream *stream, const GxVecWave *wave, bool sample)
{
	uint32_t tiles = 1;

	if (wave->team_size != BANDS * GX_VEC_BAND_NEEDLES)
		return;
	while (wave->nbitmaps > 0 && !wave->paged && tiles < GX_WARP &&
		   wave->ntiles / tiles > (uint32_t) (RESIDENT_WARPS * stream->multiprocessors))
		tiles *= 2;

	uint64_t blocks = GX_CEIL_DIV(sample ? wave->nsampled : wave->ntiles / tiles, WARPS);

	gx_launch<true>(stream,
					sample		 ? screen_codes<BANDS, DEPTH, SAMPLE>
					: tiles == 1 ? screen_codes<BANDS, DEPTH, WHOLE>
								 : screen_codes<BANDS, DEPTH, PACKED>,
					blocks * wave->nteams, THREADS, 0, *wave, tiles);
}

void
gx_vec_launch_dense(GxCudaStream *stream, const GxVecWave *wave, bool sample)
{
	if (!sample && gx_vec_launch_hopper(stream, wave))
		return;
	launch<1, 3>(stream, wave, sample);
	launch<2, 3>(stream, wave, sample);
	launch<4, 3>(stream, wave, sample);
	launch<8, 3>(stream, wave, sample);
}
