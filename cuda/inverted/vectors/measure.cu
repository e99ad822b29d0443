/*
 * measure.cu
 *	  Measures the rows that a screen let through: first the most promising, which raises the
 *	  floor, and then all that may still reach it.
 *
 * A warp owns a row, and a lane every 32nd of its elements. Bound by the latency of reading a row.
 */
#include "inverted/vectors/search.cuh"

/* Half as many while that gives each leader a warp, since they find room sooner. */
#define RAISE_THREADS 1024

#define MEASURE_THREADS 128
#define DIGITS 256

/* Elements that a lane loads before it adds them. */
#define IN_FLIGHT 12

struct Sums
{
	GxVecSums row;
	double needle_square;
};

/* element(i) and needle(i) give the i-th pair. */
template <typename Element, typename Needle>
static __device__ __forceinline__ Sums
warp_sums(int metric, uint32_t count, Element element, Needle needle)
{
	GxVecSums sums = {};
	double needle_square = 0;

	for (uint32_t first = threadIdx.x % GX_WARP; first < count; first += IN_FLIGHT * GX_WARP)
	{
		float elements[IN_FLIGHT], needles[IN_FLIGHT];

#pragma unroll
		for (uint32_t i = 0; i < IN_FLIGHT; i++)
		{
			bool exists = first + i * GX_WARP < count;

			elements[i] = exists ? element(first + i * GX_WARP) : 0;
			needles[i] = exists ? needle(first + i * GX_WARP) : 0;
		}
#pragma unroll
		for (uint32_t i = 0; i < IN_FLIGHT; i++)
		{
			gx_vec_add(metric, elements[i], needles[i], &sums.product, &sums.magnitude,
					   &sums.square);
			needle_square += (double) needles[i] * needles[i];
		}
	}
	return {{gx_vec_warp_sum(sums.product), gx_vec_warp_sum(sums.magnitude),
			 gx_vec_warp_sum(sums.square)},
			gx_vec_warp_sum(needle_square)};
}

template <int TYPE>
static __device__ __forceinline__ Sums
dense_sums(int metric, GxVecValue row, GxVecValue needle)
{
	needle.arrays = nullptr;
	return warp_sums(
		metric, row.count, [&](uint32_t d) { return gx_vec_element(TYPE, &row, d); },
		[&](uint32_t d) { return gx_vec_element(TYPE, &needle, d); });
}

static __device__ GxVecBounds
measure(const GxVecWave &wave, uint32_t q, const GxVecSegment &segment, uint32_t place)
{
	GxVecSpace space = wave.space;
	GxVecValue row = gx_vec_device_value(segment.rows, space, place - segment.first_place());
	GxVecValue needle = wave.searches[q].needle;
	Sums sums;

	if (!row.present)
		return gx_vec_known(GX_INV_NULL_SCORE);
	if (space.type == GX_VEC_SPARSE)
		sums = warp_sums(
			GX_VEC_PRODUCT, row.count, [&](uint32_t i) { return gx_vec_weights(&row)[i]; },
			[&](uint32_t i) { return gx_vec_sparse_element(&needle, gx_vec_indices(&row)[i]); });
	else if (row.arrays != nullptr)
		sums = dense_sums<GX_VEC_FLOAT>(space.metric, row, needle);
	else if (space.type == GX_VEC_FLOAT)
		sums = dense_sums<GX_VEC_FLOAT>(space.metric, {row.bytes, nullptr, 0, row.count}, needle);
	else
		sums = dense_sums<GX_VEC_HALF>(space.metric, {row.bytes, nullptr, 0, row.count}, needle);
	return gx_vec_bounds(space, sums.row, sums.needle_square, needle.count);
}

/* A number that orders like an entry's reach; 0 unless the row is after the resume point. */
static __device__ uint32_t
entry_key(GxVecEntry entry, float ceiling)
{
	uint32_t bits = __float_as_uint(entry.reach);

	if (!(entry.reach < ceiling && entry.reach > -HUGE_VALF))
		return 0;
	return bits >> 31 ? ~bits : bits | 1u << 31;
}

/* The key of the last of the best entries, and how many of those have just that key. */
struct Cut
{
	uint32_t key;
	uint32_t ties;
};

/* The first warp finds the digit in which the cut falls. A lane owns eight digits. */
static __device__ void
choose_digit(const uint32_t *counts, int shift, Cut *cut)
{
	uint32_t top = DIGITS - 1 - threadIdx.x * (DIGITS / GX_WARP);
	uint32_t wanted = cut->ties;
	uint32_t own = 0;

	for (uint32_t i = 0; i < DIGITS / GX_WARP; i++)
		own += counts[top - i];

	uint32_t above = own;

	for (uint32_t distance = 1; distance < GX_WARP; distance *= 2)
	{
		uint32_t earlier = __shfl_up_sync(GX_ALL_LANES, above, distance);

		above += threadIdx.x >= distance ? earlier : 0;
	}
	above -= own;
	__syncwarp();
	if (above >= wanted || above + own < wanted)
		return;
	for (; above + counts[top] < wanted; top--)
		above += counts[top];
	*cut = {cut->key | top << shift, wanted - above};
}

/* A radix select. */
static __device__ void
find_cut(const GxVecEntry *entries, uint32_t count, float ceiling, Cut *cut)
{
	__shared__ uint32_t counts[DIGITS];

	for (int shift = 24; shift >= 0; shift -= 8)
	{
		if (threadIdx.x < DIGITS)
			counts[threadIdx.x] = 0;
		__syncthreads();
		for (uint32_t i = threadIdx.x; i < count; i += blockDim.x)
		{
			uint32_t key = entry_key(entries[i], ceiling);

			if ((key ^ cut->key) >> shift < DIGITS)
				atomicAdd(&counts[key >> shift & (DIGITS - 1)], 1u);
		}
		__syncthreads();
		if (threadIdx.x < GX_WARP)
			choose_digit(counts, shift, cut);
		__syncthreads();
	}
}

/* Lists the places of the best limit entries; false if there are not so many. */
static __device__ bool
list_leaders(const GxVecSearch &search, uint32_t count, float ceiling)
{
	__shared__ Cut cut;
	__shared__ uint32_t listed, tied;

	if (search.query.limit > count)
		return false;
	if (threadIdx.x == 0)
	{
		cut = {0, (uint32_t) search.query.limit};
		listed = tied = 0;
	}
	find_cut(search.entries, count, ceiling, &cut);
	for (uint32_t i = threadIdx.x; i < count && cut.key > 0; i += blockDim.x)
	{
		uint32_t key = entry_key(search.entries[i], ceiling);

		if (key > cut.key || (key == cut.key && atomicAdd(&tied, 1u) < cut.ties))
			search.leaders[atomicAdd(&listed, 1u)] = search.entries[i].place;
	}
	__syncthreads();
	return cut.key > 0;
}

/* A block owns a search. Any limit rows give a floor: the lowest of their bounds. */
static __global__ void
__launch_bounds__(RAISE_THREADS) raise_floors(const __grid_constant__ GxVecWave wave, bool sample)
{
	__shared__ double lows[RAISE_THREADS / GX_WARP];

	gx_follow();

	uint32_t q = blockIdx.x;
	const GxVecSearch &search = wave.searches[q];
	GxVecProgress *progress = &wave.progress[q];
	uint32_t count = sample ? wave.nsampled : min(progress->nentries, search.entry_room);
	double floor = sample ? search.known_floor : progress->floor;
	bool enough = list_leaders(search, count, search.ceiling(wave.space));
	double low = enough ? HUGE_VAL : floor;

	for (uint32_t i = threadIdx.x / GX_WARP; enough && i < search.query.limit;
		 i += blockDim.x / GX_WARP)
	{
		uint32_t place = search.leaders[i];

		low = fmin(low, measure(wave, q, wave.segments[wave.segment_of_place(place)], place).low);
	}
	if (threadIdx.x % GX_WARP == 0)
		lows[threadIdx.x / GX_WARP] = low;
	__syncthreads();
	for (uint32_t warp = 0; warp < blockDim.x / GX_WARP; warp++)
		low = fmin(low, lows[warp]);
	floor = fmax(floor, low);
	if (sample && wave.coded != nullptr && threadIdx.x < wave.nsegments)
	{
		GxVecCoded *coded = &wave.coded[threadIdx.x * wave.count + q];

		coded->floor = gx_vec_below(gx_vec_least_key(wave.space, floor) - coded->offset);
	}
	if (threadIdx.x > 0)
		return;
	progress->floor = floor;
	progress->nentries = sample ? 0 : progress->nentries;
	progress->nfound = progress->nended = 0;
}

void
gx_vec_launch_raise(GxCudaStream *stream, const GxVecWave *wave, bool sample)
{
	int threads = wave->most_rows > RAISE_THREADS / 2 / GX_WARP ? RAISE_THREADS : RAISE_THREADS / 2;

	GX_ASSERT(wave->nsegments <= RAISE_THREADS / 2);
	gx_launch<true>(stream, raise_floors, wave->count, threads, 0, *wave, sample);
}

static __device__ void
hand_in(const GxVecWave &wave, uint32_t q, uint32_t place)
{
	const GxVecSearch &search = wave.searches[q];
	uint32_t s = wave.segment_of_place(place);
	const GxVecSegment &segment = wave.segments[s];
	GxVecCandidate found = {{}, measure(wave, q, segment, place), s, place - segment.first_place()};

	if (threadIdx.x % GX_WARP > 0 || found.bounds.high < wave.progress[q].floor)
		return;
	gx_inv_identify(segment.rows, search.mask, search.flags, found.row, &found.hit);
	if (!gx_vec_is_new(&search.query, found.bounds.low, gx_inv_tid(found.hit.tagged)))
		return;

	uint32_t slot = atomicAdd(&wave.progress[q].nfound, 1u);

	if (slot < search.found_room)
		search.found[slot] = found;
}

/* Neighbouring entries go to different warps of a search, since they may well pass together. */
static __device__ void
measure_share(const GxVecWave &wave, uint32_t q, const volatile int *canceled)
{
	uint32_t nwarps = gridDim.x / wave.count * (MEASURE_THREADS / GX_WARP);
	uint32_t warp = (blockIdx.x / wave.count * MEASURE_THREADS + threadIdx.x) / GX_WARP;
	const GxVecSearch &search = wave.searches[q];
	uint32_t count = wave.progress[q].nentries;
	float least = gx_vec_below(gx_vec_least_key(wave.space, wave.progress[q].floor));

	for (uint64_t first = warp; first < count && count <= search.entry_room;
		 first += (uint64_t) nwarps * GX_WARP)
	{
		uint64_t own = first + (uint64_t) nwarps * (threadIdx.x % GX_WARP);
		GxVecEntry entry = own < count ? search.entries[own] : GxVecEntry{};

		if (first > warp && __any_sync(GX_ALL_LANES, *canceled != 0))
			return;

		/* A reach is NaN if neither the needle nor the row has codes. */
		for (uint32_t lanes = __ballot_sync(GX_ALL_LANES, own < count && !(entry.reach < least));
			 lanes != 0; lanes &= lanes - 1)
			hand_in(wave, q, __shfl_sync(GX_ALL_LANES, entry.place, __ffs(lanes) - 1));
	}
}

/* A search's last block reports its progress, sooner than a copy would. */
static __global__ void
__launch_bounds__(MEASURE_THREADS)
	measure_entries(const __grid_constant__ GxVecWave wave, const volatile int *canceled,
					GxVecProgress *reports)
{
	uint32_t q = blockIdx.x % wave.count;
	GxVecProgress *progress = &wave.progress[q];

	gx_follow();
	measure_share(wave, q, canceled);
	__syncthreads();
	if (threadIdx.x > 0)
		return;
	__threadfence();
	if (atomicAdd(&progress->nended, 1u) + 1 < gridDim.x / wave.count)
		return;
	__threadfence();
	reports[q] = {progress->floor, progress->nentries, atomicAdd(&progress->nfound, 0u)};
}

void
gx_vec_launch_measure(GxCudaStream *stream, const GxVecWave *wave, GxVecProgress *reports)
{
	uint64_t blocks =
		GX_CEIL_DIV((wave->count == 1 ? 4 : 16) * stream->multiprocessors, wave->count);

	gx_launch<true>(stream, measure_entries, blocks * wave->count, MEASURE_THREADS, 0, *wave,
					stream->canceled, reports);
}
