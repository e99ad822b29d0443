/*
 * codes.cu
 *	  Codes a segment's dense vectors, and the needles of a wave; see codes.h.
 *
 * A warp owns a row, and a block a needle. Rows are bound by the rate of double precision, and
 * needles by the latency of three passes.
 */
#include "inverted/gather.cuh"
#include "inverted/vectors/multiply.cuh"

#define THREADS 128
#define WARPS (THREADS / GX_WARP)
#define NEEDLE_THREADS 256

/* The needles of a team take a thread's registers for their sums, and stay in the cache. */
#define MOST_TEAM_SIZE 128
#define MOST_TEAM_BYTES (128 * 1024)

/* Combines a value from each of the SIZE threads that share a vector, and gives all the result. */
template <int SIZE, typename Combine>
static __device__ double
reduce(double value, Combine combine)
{
	__shared__ double shares[NEEDLE_THREADS / GX_WARP];

	for (int half = GX_WARP / 2; half > 0; half /= 2)
		value = combine(value, __shfl_xor_sync(GX_ALL_LANES, value, half));
	if (SIZE == GX_WARP)
		return value;
	if (threadIdx.x % GX_WARP == 0)
		shares[threadIdx.x / GX_WARP] = value;
	__syncthreads();
	value = shares[0];
	for (int i = 1; i < SIZE / GX_WARP; i++)
		value = combine(value, shares[i]);
	__syncthreads();
	return value;
}

template <int SIZE>
static __device__ double
sum(double value)
{
	return reduce<SIZE>(value, [](double a, double b) { return a + b; });
}

template <int SIZE>
static __device__ GxVecMoments
find_moments(GxVecSpace space, const GxVecValue &value, GxVecCenter center)
{
	GxVecMoments own = gx_vec_moments(space, &value, center.elements, threadIdx.x % SIZE, SIZE);

	return {sum<SIZE>(own.square), sum<SIZE>(own.along)};
}

/* Calls store(dimension, code) for a thread's share, and returns the scale. */
template <int SIZE, typename Store>
static __device__ float
find_codes(GxVecSpace space, const GxVecValue &value, GxVecCenter center, GxVecFit fit,
		   GxVecLoss *loss, Store store)
{
	uint32_t first = threadIdx.x % SIZE;
	float scale =
		(float) reduce<SIZE>(gx_vec_scale(space, &value, center.elements, fit, first, SIZE),
							 [](double a, double b) { return fmax(a, b); });
	GxVecLoss own = {};

	for (uint32_t d = first; d < gx_vec_code_steps(space) * GX_VEC_STEP; d += SIZE)
		store(d, (int8_t) gx_vec_code(space, &value, center.elements, fit, scale, d, &own));
	*loss = {sum<SIZE>(own.square), sum<SIZE>(own.error)};
	return scale;
}

static __global__ void
__launch_bounds__(THREADS)
	code_rows(GxInvDeviceSegment segment, GxVecSpace space, GxVecCenter center, uint8_t *out)
{
	uint32_t row = blockIdx.x * WARPS + threadIdx.x / GX_WARP;
	uint32_t steps = gx_vec_code_steps(space);
	GxVecValue value =
		row < segment.end_row ? gx_vec_device_value(segment, space, row) : GxVecValue{};
	GxVecMoments moments = find_moments<GX_WARP>(space, value, center);
	GxVecLoss loss;
	float scale = find_codes<GX_WARP>(space, value, center, gx_vec_row_fit(space, moments), &loss,
									  [&](uint32_t d, int8_t code)
									  { out[gx_vec_code_offset(steps, row, d)] = code; });

	if (threadIdx.x % GX_WARP == 0)
		*(GxVecRowTerms *) (out + gx_vec_terms_offset(steps, segment.end_row, row)) =
			gx_vec_row_terms(space, moments, center.square, scale, loss);
}

struct Coding
{
	GxCudaStream *stream;
	GxJob *job;
	const GxInvReader *reader;
	GxVecSpace space;
};

static void *
make_codes(GxDerived *into, void *arg)
{
	const Coding *coding = (const Coding *) arg;
	GxCudaStream *stream = coding->stream;
	GxVecSpace space = coding->space;
	uint32_t rows = coding->reader->segment->rows;
	uint32_t padded = GX_ROUND_UP(rows, GX_VEC_GROUP_ROWS);
	GxVecScreened *codes = (GxVecScreened *) gx_derived_alloc(into, sizeof(GxVecScreened));
	float *center = gx_resident<float>(stream, into, space.dimensions);
	float *staged = gx_staging<float>(stream, space.dimensions);
	uint8_t *bytes;

	/* Every search reads the codes, so they get their memory before the segment does. */
	codes->size = gx_vec_terms_offset(gx_vec_code_steps(space), rows, padded);
	codes->paged = gx_paged_create(stream, into, codes->size, &bytes);
	codes->center = {center, gx_vec_center(coding->reader, space, staged).square};
	gx_copy(stream, center, staged, space.dimensions * sizeof(float));

	const GxInvCached *cached = gx_inv_cache_segment(stream, coding->job, coding->reader);
	GxInvDeviceSegment segment = {
		gx_paged_prepare(stream, cached->paged, gx_inv_new_activity(coding->reader)),
		cached->layout};

	segment.end_row = rows;
	gx_launch(stream, code_rows, padded / WARPS, THREADS, 0, segment, space, codes->center, bytes);
	gx_sync(stream);
	return codes;
}

const GxVecScreened *
gx_vec_cache_codes(GxCudaStream *stream, GxJob *job, const GxInvReader *reader, GxVecSpace space)
{
	GxDerivedKey key = gx_vec_derived_key("vector codes", reader, space);
	Coding coding = {stream, job, reader, space};

	return (const GxVecScreened *) gx_derive(job, &key, make_codes, &coding);
}

/* A block codes a needle for one segment. */
static __global__ void
__launch_bounds__(NEEDLE_THREADS) code_needles(const __grid_constant__ GxVecWave wave)
{
	gx_follow();

	uint32_t q = blockIdx.x % wave.count;
	uint32_t s = blockIdx.x / wave.count;
	GxVecSpace space = wave.space;
	GxVecValue needle = wave.searches[q].needle;
	GxVecCenter center = wave.segments[s].center;
	int8_t *team = wave.team_codes(s, q / wave.team_size);
	GxVecMoments moments = find_moments<NEEDLE_THREADS>(space, needle, center);
	GxVecCoded coded = {};
	GxVecLoss loss;
	float scale = find_codes<NEEDLE_THREADS>(
		space, needle, center, gx_vec_needle_fit(space, moments, center.square), &loss,
		[&](uint32_t d, int8_t code)
		{ team[gx_vec_needle_offset(wave.team_size, q % wave.team_size, d)] = code; });

	if (threadIdx.x > 0)
		return;
	coded.terms = gx_vec_needle_terms(space, moments, center.square, scale, loss, &coded.offset);
	coded.ceiling = (float) (wave.searches[q].ceiling(space) - coded.offset);
	wave.coded[blockIdx.x] = coded;
}

void
gx_vec_launch_needles(GxCudaStream *stream, GxVecWave *wave)
{
	size_t width = (size_t) gx_vec_code_steps(wave->space) * GX_VEC_STEP;

	wave->team_size = GX_VEC_BAND_NEEDLES;
	while (wave->team_size < GX_MIN(wave->count, MOST_TEAM_SIZE) &&
		   2 * wave->team_size * width <= MOST_TEAM_BYTES)
		wave->team_size *= 2;
	wave->nteams = GX_CEIL_DIV(wave->count, wave->team_size);
	wave->coded = gx_scratch<GxVecCoded>(stream, (size_t) wave->nsegments * wave->count);
	wave->needle_codes =
		gx_scratch<int8_t>(stream, width * wave->nsegments * wave->nteams * wave->team_size);
	gx_launch<true>(stream, code_needles, (uint64_t) wave->nsegments * wave->count, NEEDLE_THREADS,
					0, *wave);
}
