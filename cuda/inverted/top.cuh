/*
 * top.cuh
 *	  The best rows that one block has seen of a ranked search.
 *
 * Two thresholds rise as rows are found. The block's own is its limit-th best row, exact down to
 * the TID, so ties cannot flood it. The search's is a bin of a histogram of estimates, into which
 * every block counts the rows it keeps; so a block profits from what the others have found. Against
 * ties, which share a bin, the search also keeps a bar: about the best of the blocks' thresholds.
 */
#ifndef GX_INVERTED_TOP_CUH
#define GX_INVERTED_TOP_CUH

#include "inverted/batch.cuh"

#include <cub/warp/warp_scan.cuh>

#define GX_INV_TOP_THREADS 256
#define GX_INV_TOP_BLOCKS 4 /* on a multiprocessor */

/* So few hits are sorted by counting, for each, those that come before it. */
#define GX_INV_COUNTED_HITS (GX_INV_TOP_THREADS / 4)

/* Covers the rounding in an estimate, which is a sum of floats. */
#define GX_INV_ESTIMATE_ERROR 1e-5f

/* How many rows a block gathers before it sorts them and keeps the best. */
GX_INLINE uint32_t
gx_inv_top_slack(uint32_t limit)
{
	return limit + limit / 2 + 1;
}

/* The shared memory that a block needs for them. */
static inline size_t
gx_inv_top_size(uint32_t limit)
{
	return (gx_inv_top_slack(limit) + GX_INV_TOP_THREADS) * sizeof(GxInvHit);
}

/* Launches a method's kernel, if the wave has such searches, with each one's share of blocks. */
static inline void
gx_inv_launch_top(GxInvWave *wave, GxInvMethod method,
				  void (*kernel)(const GxInvSearch *, uint32_t, const volatile int *),
				  size_t shared = 0)
{
	if (wave->by_method[method] > 0)
		gx_launch(wave->stream, kernel, (uint64_t) wave->count * wave->workers, GX_INV_TOP_THREADS,
				  shared + gx_inv_top_size(wave->most_rows), wave->uploaded, wave->count,
				  wave->stream->canceled);
}

/*
 * A word that orders hits roughly: by the score as a float, and if that is exact by the heap page,
 * or by the start of a tie-break. Otherwise that is left open, and counts as the first or the last.
 */
static __device__ inline unsigned long long
gx_inv_rank_key(const GxInvSearch &search, const GxInvHit &hit, bool at_best)
{
	float score = (float) hit.score + 0.0f;
	uint32_t bits = __float_as_uint(score);
	uint32_t rest = search.sorted() && (search.query.nkeys > 1 || hit.tie != GX_INV_CERTAIN)
						? (uint32_t) (hit.tie >> 32)
						: ~GX_TID_BLOCK(gx_inv_tid(hit.tagged));

	if (score != hit.score)
		rest = at_best ? UINT32_MAX : 0;
	return (unsigned long long) (score < 0 ? ~bits : bits | 1u << 31) << 32 | rest;
}

struct GxInvScored
{
	double score;
	uint32_t s;
	uint32_t row;
	uint64_t tie; /* if the search is sorted */
};

/* Some rows of segment s, on which a block works. */
struct GxInvTile
{
	uint32_t s;
	uint32_t begin;
	uint32_t rows;
};

/*
 * Cuts a search's segments into tiles of so many rows, which its blocks take in turn, and calls
 * visit for each of this block's after a barrier. Blocks of different searches go through the same
 * tiles together, which keeps those in the L2 cache.
 */
template <typename Visit>
static __device__ __forceinline__ void
gx_inv_each_tile(const GxInvSearch &search, uint32_t nsearches, uint32_t rows,
				 const volatile int *canceled, Visit visit)
{
	uint32_t number = blockIdx.x / nsearches; /* of the next tile, from the segment's first */

	for (uint32_t s = 0; s < search.nsegments; s++)
	{
		uint32_t first = search.segments[s].first_row;
		uint32_t count = search.segments[s].end_row - first;
		uint32_t tiles = GX_CEIL_DIV(count, rows);

		for (; number < tiles; number += gridDim.x / nsearches)
		{
			if (__syncthreads_or(threadIdx.x == 0 && *canceled != 0))
				return;
			visit(GxInvTile{s, first + number * rows, min(count - number * rows, rows)});
		}
		number -= tiles;
	}
}

/* Every thread of the block holds an equal copy, and calls the methods that change it. */
struct GxInvTop
{
	const GxInvSearch &search;
	GxInvHit *hits; /* in shared memory, as is *taken */
	uint32_t *taken;
	uint32_t limit;
	uint32_t count;
	bool full; /* hits[limit - 1] is the block's threshold */

	/* A barrier must follow. */
	__device__ GxInvTop(const GxInvSearch &search, void *memory)
		: search(search), hits((GxInvHit *) memory), limit((uint32_t) search.query.limit), count(0),
		  full(false)
	{
		__shared__ uint32_t shared_taken;

		taken = &shared_taken;
		if (threadIdx.x == 0)
			shared_taken = 0;
	}

	/* The search's threshold. Threads may see different ones. */
	__device__ uint32_t floor_bin() const
	{
		return *(volatile uint32_t *) &search.progress->floor_bin;
	}

	/* A row whose estimate is below this is not among the best. */
	__device__ float least_estimate(uint32_t least_bin) const
	{
		float own = !full ? 0
					: search.ceilings != nullptr
						? (float) search.bin(hits[limit - 1].score) / GX_INV_SCORE_BINS
						: (float) (hits[limit - 1].score * search.scale);

		return fmaxf(own, (float) least_bin / GX_INV_SCORE_BINS) - GX_INV_ESTIMATE_ERROR;
	}

	__device__ bool improved_by(const GxInvHit &hit) const
	{
		return !full || !gx_inv_hit_before(&hits[limit - 1], &hit, search.sorted());
	}

	__device__ bool clears_bar(const GxInvHit &hit) const
	{
		return gx_inv_rank_key(search, hit, true) >= __ldcg(&search.progress->bar);
	}

	/* Whether a row has the threshold's score, and yet comes after it. */
	__device__ bool loses_tie(const GxInvScored &scored) const
	{
		if (!full || scored.score != hits[limit - 1].score)
			return false;
		if (search.sorted() && scored.tie != hits[limit - 1].tie)
			return scored.tie < hits[limit - 1].tie;
		return search.segments[scored.s].tid(scored.row) > gx_inv_tid(hits[limit - 1].tagged);
	}

	/* Whether a score alone does not rule a row out. */
	__device__ bool within_reach(double score, uint32_t least_bin) const
	{
		return search.bin(score) >= least_bin && !(full && score < hits[limit - 1].score);
	}

	/* Completes the hit of a row, if the search wants it and it may be among the best. */
	__device__ bool qualifies(const GxInvScored &scored, GxInvHit *hit) const
	{
		hit->score = scored.score;
		if (!within_reach(scored.score, 0) ||
			!gx_inv_identify(search.segments[scored.s], search.mask, search.header.flags,
							 scored.row, hit))
			return false;
		if (search.sorted())
			hit->tie = scored.tie;
		return improved_by(*hit) && clears_bar(*hit) &&
			   gx_inv_is_after_resume(&search.query, hit, search.sorted());
	}

	/* Four threads count for one hit. That takes two barriers, where a network takes up to 21. */
	__device__ void sort_by_counting() const
	{
		uint32_t own = threadIdx.x / 4;
		GxInvHit hit = own < count ? hits[own] : GxInvHit{};
		uint32_t place = 0;

		for (uint32_t i = threadIdx.x % 4; own < count && i < count; i += 4)
			place += i < own ? !gx_inv_hit_before(&hit, &hits[i], search.sorted())
							 : gx_inv_hit_before(&hits[i], &hit, search.sorted());
		place += __shfl_xor_sync(GX_ALL_LANES, place, 1);
		place += __shfl_xor_sync(GX_ALL_LANES, place, 2);
		__syncthreads();
		if (own < count && threadIdx.x % 4 == 0)
			hits[place] = hit;
		__syncthreads();
	}

	/* A bitonic sort whose comparators all point one way, so that any count will do. */
	__device__ void sort_by_network() const
	{
		for (uint32_t size = 2; size / 2 < count; size *= 2)
			for (uint32_t stride = size / 2; stride > 0; stride /= 2)
			{
				for (uint32_t pair = threadIdx.x; pair < count; pair += GX_INV_TOP_THREADS)
				{
					uint32_t low = 2 * pair - (pair & (stride - 1));
					uint32_t high = stride == size / 2 ? low ^ (size - 1) : low + stride;

					if (high < count && gx_inv_hit_before(&hits[high], &hits[low], search.sorted()))
					{
						GxInvHit better = hits[high];

						hits[high] = hits[low];
						hits[low] = better;
					}
				}
				__syncthreads();
			}
	}

	__device__ void sort_and_cut()
	{
		if (count <= GX_INV_COUNTED_HITS)
			sort_by_counting();
		else
			sort_by_network();
		full = count >= limit;
		count = min(count, limit);
		if (full && threadIdx.x == 0)
			atomicMax(&search.progress->bar, gx_inv_rank_key(search, hits[limit - 1], false));
	}

	/* Takes a hit from each thread that has one, and sorts once there are enough. */
	__device__ void keep(bool have, const GxInvHit &hit, uint32_t enough)
	{
		if (have)
			hits[atomicAdd(taken, 1u)] = hit;
		count += __syncthreads_count(have);
		if (count >= enough)
		{
			if (threadIdx.x == 0 && count > limit)
				*taken = limit;
			sort_and_cut();
		}
	}

	/* One warp finds the highest bin that has enough rows in it and above. */
	__device__ void raise_floor() const
	{
		typedef cub::WarpScan<uint32_t> Scan;
		__shared__ Scan::TempStorage storage;
		uint32_t first = GX_INV_SCORE_BINS - 8 * (threadIdx.x + 1);
		uint4 low = __ldcg((const uint4 *) &search.progress->bins[first]);
		uint4 high = __ldcg((const uint4 *) &search.progress->bins[first + 4]);
		uint32_t bins[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
		uint32_t above = low.x + low.y + low.z + low.w + high.x + high.y + high.z + high.w;

		Scan(storage).ExclusiveSum(above, above);
#pragma unroll
		for (int i = 7; i >= 0; i--)
		{
			if (above < limit && above + bins[i] >= limit)
				atomicMax(&search.progress->floor_bin, first + i);
			above += bins[i];
		}
	}

	/*
	 * Whether this thread has the best score among a few neighbours. The block has enough such
	 * groups to fill its limit.
	 */
	__device__ bool leads(bool have, double score) const
	{
		uint32_t lanes =
			min(GX_INV_TOP_THREADS >> gx_bit_width(gx_inv_top_slack(limit) - 1), GX_WARP);
		uint32_t lane = threadIdx.x % GX_WARP;
		uint32_t own =
			have ? (__float_as_uint((float) search.height(score)) | (GX_WARP - 1)) - lane : 0;
		uint32_t best = own;

		for (uint32_t step = 1; step < lanes; step *= 2)
			best = max(best, __shfl_xor_sync(GX_ALL_LANES, best, step));
		return have && own == best;
	}

	/*
	 * Considers a row from each thread that has one, and tells the search's other blocks of those
	 * kept. No row may be offered twice. Of many rows the likeliest go first: most others then fall
	 * to the threshold, before their TIDs are read and without being sorted. Returns whether any
	 * thread had a row.
	 */
	__device__ bool offer(bool have, const GxInvScored &scored)
	{
		uint32_t offered = __syncthreads_count(have);

		if (offered == 0)
			return false;
		for (int turn = offered > 2 * gx_inv_top_slack(limit) ? 0 : 1; turn < 2; turn++)
		{
			bool now = turn == 0 ? leads(have, scored.score) : have;
			GxInvHit hit;
			bool kept = now && qualifies(scored, &hit);

			have &= !now;
			keep(kept, hit, turn == 0 ? limit : gx_inv_top_slack(limit));
			if (kept && improved_by(hit))
				atomicAdd(&search.progress->bins[search.bin(hit.score)], 1u);
		}
		__syncthreads();
		if (threadIdx.x < GX_WARP)
			raise_floor();
		return true;
	}

	/* Leaves the block's best rows in the search's pool. */
	__device__ void hand_in()
	{
		if (count == 0)
			return;
		if (count > limit)
		{
			__syncthreads();
			sort_and_cut();
		}

		uint32_t least_bin = floor_bin();

		for (uint32_t i = threadIdx.x; i < count; i += GX_INV_TOP_THREADS)
			if (search.bin(hits[i].score) >= least_bin && clears_bar(hits[i]))
				search.pool[atomicAdd(&search.progress->pooled, 1u)] = hits[i];
	}
};

#endif
