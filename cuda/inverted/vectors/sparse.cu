/*
 * sparse.cu
 *	  Screens sparse vectors by their posting lists; see postings.h.
 *
 * A block owns a tile for one search, and sums its rows' points in shared memory. The warps take
 * turns at runs of postings, through all the needle's lists. Bound by the latency of those runs.
 */
#include "inverted/vectors/search.cuh"

#define THREADS 512
#define WARPS (THREADS / GX_WARP)
#define IN_FLIGHT 4
#define RUN (IN_FLIGHT * GX_WARP)
#define TILE_GROUPS (GX_VEC_TILE_ROWS / GX_VEC_GROUP_ROWS)

/* The host makes the lists, and sends them in pieces of about this size. */
#define PIECE_BYTES ((uint64_t) 128 << 20)

struct Source
{
	GxCudaStream *stream;
	const GxInvReader *reader;
	GxVecSpace space;
};

static void *
make_postings(GxDerived *into, void *arg)
{
	const Source *source = (const Source *) arg;
	GxCudaStream *stream = source->stream;
	GxVecPostings plan = gx_vec_postings_plan(source->reader, source->space);
	const GxVecTile *tiles = plan.tiles;
	GxVecScreened *lists = (GxVecScreened *) gx_derived_alloc(into, sizeof(GxVecScreened));
	uint8_t *bytes;

	lists->size = tiles[plan.ntiles].present;
	lists->paged = gx_paged_create(stream, into, lists->size, &bytes);
	for (uint32_t first = 0, end = 0; first < plan.ntiles; first = end)
	{
		while (end < plan.ntiles && tiles[end].present - tiles[first].present < PIECE_BYTES)
			end++;

		size_t size = tiles[end].present - tiles[first].present;
		uint8_t *piece = GX_NEW(uint8_t, size);

		gx_vec_postings_write(&plan, first, end - first, piece);
		gx_copy(stream, bytes + tiles[first].present, piece, size);
		gx_sync(stream);
		gx_free(piece);
	}
	gx_copy(stream, bytes, tiles, plan.ntiles * sizeof(GxVecTile));
	gx_sync(stream);
	return lists;
}

const GxVecScreened *
gx_vec_cache_postings(GxCudaStream *stream, GxJob *job, const GxInvReader *reader, GxVecSpace space)
{
	GxDerivedKey key = gx_vec_derived_key("vector postings", reader, space);
	Source source = {stream, reader, space};

	return (const GxVecScreened *) gx_derive(job, &key, make_postings, &source);
}

struct List
{
	uint32_t begin;
	uint32_t end;
	float factor;
};

/* A tile, as one search sees it. */
struct Tile
{
	const GxVecSearch &search;
	const GxVecSegment &segment;
	GxPagedView bytes;
	GxVecTile lists;
	uint32_t first; /* row */
	float worth;
	uint32_t *points;

	template <typename T>
	__device__ T item(uint64_t array, uint32_t i) const
	{
		return __ldg((const T *) bytes.at(array + (uint64_t) i * sizeof(T)));
	}

	__device__ uint32_t admitted(uint32_t group) const
	{
		uint32_t row = first + group * GX_VEC_GROUP_ROWS;

		if (search.admitted == nullptr || row >= segment.rows.end_row)
			return gx_vec_live_rows(segment.rows, row);
		return search.admitted[(segment.first_place() + row) / 32];
	}
};

static __device__ void
add_run(const Tile &tile, List list)
{
	int32_t postings[IN_FLIGHT];
	uint32_t first = list.begin + threadIdx.x % GX_WARP;

#pragma unroll
	for (uint32_t i = 0; i < IN_FLIGHT; i++)
		if (first + i * GX_WARP < list.end)
			postings[i] = tile.item<int32_t>(tile.lists.postings, first + i * GX_WARP);
#pragma unroll
	for (uint32_t i = 0; i < IN_FLIGHT; i++)
		if (first + i * GX_WARP < list.end)
			atomicAdd(&tile.points[gx_vec_posting_row(postings[i])],
					  gx_vec_points(postings[i], list.factor));
}

static __device__ void
add_points(const Tile &tile)
{
	__shared__ List lists[THREADS];
	GxVecValue needle = tile.search.needle;
	uint32_t skipped = threadIdx.x / GX_WARP; /* runs before this warp's next */

	for (uint32_t row = threadIdx.x; row < GX_VEC_TILE_ROWS; row += THREADS)
		tile.points[row] = 0;
	for (uint32_t first = 0; first < needle.count; first += THREADS)
	{
		uint32_t count = min(needle.count - first, (uint32_t) THREADS);

		if (threadIdx.x < count)
		{
			uint32_t bucket =
				gx_vec_indices(&needle)[first + threadIdx.x] & (tile.lists.buckets - 1);

			lists[threadIdx.x] = {tile.item<uint32_t>(tile.lists.starts, bucket),
								  tile.item<uint32_t>(tile.lists.starts, bucket + 1),
								  gx_vec_factor(gx_vec_weights(&needle)[first + threadIdx.x],
												tile.search.needle_total)};
		}
		__syncthreads();
		for (uint32_t i = 0; i < count; i++)
		{
			List list = lists[i];
			uint32_t runs = GX_CEIL_DIV(list.end - list.begin, RUN);

			for (; skipped < runs; skipped += WARPS)
				add_run(tile, {list.begin + skipped * RUN, list.end, list.factor});
			skipped -= runs;
		}
		__syncthreads();
	}
}

/* A group's rows, as bits. */
struct Group
{
	uint32_t admitted;
	uint32_t present;
};

static __device__ GxVecEntry
entry_of(const Tile &tile, Group group, uint32_t row)
{
	return {gx_vec_sparse_reach(group.present >> row % 32 & 1, tile.points[row], tile.worth),
			tile.segment.first_place() + tile.first + row};
}

/* A thread owns a group. Each starts at another row, so that they read different banks. */
static __device__ void
enter_best(const GxVecWave &wave, const Tile &tile, Group group, uint32_t slot)
{
	float ceiling = tile.search.ceiling(wave.space);
	GxVecEntry best = {-HUGE_VALF, 0};

	for (uint32_t i = 0; i < GX_VEC_GROUP_ROWS; i++)
	{
		uint32_t bit = (threadIdx.x + i) % 32;
		GxVecEntry entry = entry_of(tile, group, threadIdx.x * GX_VEC_GROUP_ROWS + bit);

		if ((group.admitted >> bit & 1) && entry.reach > best.reach && entry.reach < ceiling)
			best = entry;
	}
	tile.search.entries[slot * TILE_GROUPS + threadIdx.x] = best;
}

/* Rows that score 0 go by TID, so only a tile's first can matter. One warp finds them. */
static __device__ void
enter_zeros(const GxVecWave &wave, uint32_t q, const Tile &tile, const Group *groups)
{
	const GxInvQuery *query = &tile.search.query;
	uint64_t entered = 0;

	for (uint32_t row = threadIdx.x; row < GX_VEC_TILE_ROWS && entered < query->limit;
		 row += GX_WARP)
	{
		GxVecEntry entry = entry_of(tile, groups[row / 32], row);
		bool zero = (groups[row / 32].admitted >> row % 32 & 1) && entry.reach == 0 &&
					gx_vec_is_new(query, 0, tile.segment.rows.tid(tile.first + row));
		uint32_t zeros = __ballot_sync(GX_ALL_LANES, zero);

		if (zero && entered + __popc(zeros & ((1u << threadIdx.x) - 1)) < query->limit)
			wave.add_entry(q, entry);
		entered += __popc(zeros);
	}
}

static __global__ void
__launch_bounds__(THREADS, 2048 / THREADS / 2)
	screen_postings(const __grid_constant__ GxVecWave wave, bool sample)
{
	__shared__ uint32_t points[GX_VEC_TILE_ROWS];
	__shared__ Group groups[TILE_GROUPS];

	gx_follow();

	uint32_t q = blockIdx.x % wave.count;
	uint32_t slot = blockIdx.x / wave.count;
	uint32_t number = sample ? slot * wave.stride : slot;
	const GxVecSearch &search = wave.searches[q];
	const GxVecSegment &segment = wave.segments[wave.segment_of_tile(number)];
	uint32_t own = number - segment.first_tile;
	GxVecTile lists = *(const GxVecTile *) segment.screen.at(own * sizeof(GxVecTile));
	Tile tile = {search,
				 segment,
				 segment.screen,
				 lists,
				 own * GX_VEC_TILE_ROWS,
				 gx_vec_point_worth(&lists, search.needle_total, search.needle.count),
				 points};

	if (threadIdx.x < TILE_GROUPS)
		groups[threadIdx.x] = {tile.admitted(threadIdx.x),
							   tile.item<uint32_t>(lists.present, threadIdx.x)};
	add_points(tile);
	__syncthreads();
	if (sample)
	{
		if (threadIdx.x < TILE_GROUPS)
			enter_best(wave, tile, groups[threadIdx.x], slot);
		return;
	}

	float floor = gx_vec_below(wave.progress[q].floor);

	for (uint32_t row = threadIdx.x; row < GX_VEC_TILE_ROWS; row += THREADS)
	{
		GxVecEntry entry = entry_of(tile, groups[row / 32], row);

		if (entry.reach >= floor && entry.reach != 0 &&
			(groups[row / 32].admitted >> row % 32 & 1) &&
			!(gx_vec_is_past_numbers(&search.query) && isfinite(entry.reach)))
			wave.add_entry(q, entry);
	}
	if (threadIdx.x < GX_WARP && floor <= 0 && gx_vec_is_new(&search.query, 0, UINT64_MAX))
		enter_zeros(wave, q, tile, groups);
}

void
gx_vec_launch_sparse(GxCudaStream *stream, const GxVecWave *wave, bool sample)
{
	uint64_t tiles = sample ? wave->nsampled / TILE_GROUPS : wave->ntiles;

	gx_launch<true>(stream, screen_postings, tiles * wave->count, THREADS, 0, *wave, sample);
}
