/*
 * tiles.cuh
 *	  Sums the counted roles of local.h as masked products of bit matrices, on tensor cores.
 *
 * A warp binds all of the chain but its last two vertices, and lists the candidates of those. A
 * tile pairs 16 of the first with 8 of the second. One product gives the leaf's candidates for each
 * pair, and another whether the pair is an edge. Bound by the instructions around the products.
 *
 * Lane 4 g + t holds words t and t + 4 of each chunk of rows g and g + 8, and of column g. It gets
 * the counts of those rows for columns 2 t and 2 t + 1. See "Matrix Fragments for mma.m16n8k256" in
 * the PTX manual.
 */
#ifndef GX_GRAPH_FACTOR_TILES_CUH
#define GX_GRAPH_FACTOR_TILES_CUH

#include "graph/factor/team.cuh"

#define TILE_ROWS 16
#define TILE_COLUMNS 8

/* Adds the bits that each row has in common with each column. */
static __device__ __forceinline__ void
count_common(uint32_t (&counts)[4], const uint32_t (&rows)[4], const uint32_t (&columns)[2])
{
#if __CUDA_ARCH__ >= 800 && __CUDA_ARCH__ < 1000
	asm("mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc"
		" {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
		: "+r"(counts[0]), "+r"(counts[1]), "+r"(counts[2]), "+r"(counts[3])
		: "r"(rows[0]), "r"(rows[1]), "r"(rows[2]), "r"(rows[3]), "r"(columns[0]), "r"(columns[1]));
#else
	uint32_t quad = threadIdx.x % GX_WARP / 4 * 4;

#pragma unroll
	for (uint32_t word = 0; word < GX_ROW_CHUNK; word++)
	{
		uint32_t upper = gx_warp_read(rows[word / 4 * 2], quad + word % 4);
		uint32_t lower = gx_warp_read(rows[word / 4 * 2 + 1], quad + word % 4);

#pragma unroll
		for (uint32_t i = 0; i < 2; i++)
		{
			uint32_t column =
				gx_warp_read(columns[word / 4], threadIdx.x % 4 * 8 + i * 4 + word % 4);

			counts[i] += __popc(upper & column);
			counts[2 + i] += __popc(lower & column);
		}
	}
#endif
}

/* The bits of a word that stand for members before one. */
static __device__ __forceinline__ uint32_t
bits_before(uint32_t end, uint32_t word)
{
	return (uint32_t) ((1ull << min(max((int) (end - word * 32), 0), 32)) - 1);
}

/* The candidates of the chain's last two vertices, and of the leaf, given the first depth. */
template <int depth>
struct Tiles
{
	const GxNeighbourhood &around;
	const GxLocalNode *nodes; /* the last two */
	const GxLocalNode &leaf;
	GxCandidates leaves;
	uint32_t *lists[2];
	uint32_t lengths[2];

	/* A chunk of the rows of 16 members, in the planes to the leaf and to the next vertex. */
	struct Strip
	{
		uint32_t leaves[4];
		uint32_t edges[4];
	};

	/* A twin's order is kept by the strips, so the second list and the leaf disregard it. */
	__device__ __forceinline__ void list_candidates(const uint32_t *bound)
	{
		uint32_t lane = threadIdx.x % GX_WARP;
		GxCandidates sets[2] = {gx_candidates(&around, &nodes[0], bound, depth),
								gx_candidates(&around, &nodes[1], bound, depth)};

		sets[1].end = nodes[1].descends ? sets[0].end : around.rows;
		leaves = gx_candidates(&around, &leaf, bound, depth);
		leaves.end = leaf.descends ? sets[1].end : leaves.end;
		__syncwarp();
#pragma unroll
		for (int i = 0; i < 2; i++)
		{
			lengths[i] = 0;
			for (uint32_t member = lane; member - lane < sets[i].end; member += GX_WARP)
			{
				bool listed = (gx_whole_word(&sets[i], member / 32, depth) >> lane & 1) != 0 &&
							  member < sets[i].end;
				uint32_t bits = gx_warp_vote(listed);

				if (listed)
					lists[i][lengths[i] + __popc(bits & ((1u << lane) - 1))] = member;
				lengths[i] += __popc(bits);
			}
		}
		__syncwarp();
	}

	/* Past its end a list reads as GX_NO_VERTEX, which has no edges. */
	__device__ __forceinline__ uint32_t listed(int list, uint32_t place) const
	{
		return place < lengths[list] ? lists[list][place] : GX_NO_VERTEX;
	}

	__device__ __forceinline__ Strip load_strip(const uint32_t (&rows)[2], uint32_t chunk) const
	{
		Strip strip;

#pragma unroll
		for (uint32_t i = 0; i < 4; i++)
		{
			uint32_t word = chunk + i / 2 * 4 + threadIdx.x % 4;
			uint32_t row = rows[i % 2];
			bool exists = row != GX_NO_VERTEX && word < around.words;

			strip.leaves[i] = exists ? gx_plane_row(&around, leaf.planes[depth], row)[word] &
										   gx_whole_word(&leaves, word, depth) &
										   bits_before(leaves.end, word)
									 : 0;
			strip.edges[i] = exists ? gx_plane_row(&around, nodes[1].planes[depth], row)[word] : 0;
			strip.edges[i] &= nodes[1].descends ? bits_before(row, word) : ~0u;
		}
		return strip;
	}

	/* A column with the member's bit alone picks its edges out of the strip. */
	__device__ __forceinline__ void multiply(const Strip &strip, uint32_t column, uint32_t chunk,
											 uint32_t (&counts)[4], uint32_t (&edges)[4]) const
	{
		const uint32_t *row =
			gx_plane_row(&around, leaf.planes[depth + 1], min(column, around.rows - 1));
		uint32_t words[2];
		uint32_t own[2];

#pragma unroll
		for (uint32_t i = 0; i < 2; i++)
		{
			uint32_t word = chunk + i * 4 + threadIdx.x % 4;

			own[i] = column / 32 == word ? 1u << column % 32 : 0;
			words[i] =
				row[word] & (leaf.descends && column / 32 <= word ? own[i] - (own[i] != 0) : ~0u);
		}
		count_common(counts, strip.leaves, words);
		count_common(edges, strip.edges, own);
	}

	/* Adds this lane's share of the sums below its two rows of the strip that starts at a place. */
	__device__ __forceinline__ void sum_strip(uint32_t place, uint32_t (&rows)[2],
											  uint64_t (&sums)[2]) const
	{
		uint32_t group = threadIdx.x % GX_WARP / 4;
		uint32_t end = nodes[1].descends ? min(place + TILE_ROWS, lengths[1]) : lengths[1];
		uint32_t bits = max(leaves.end, around.rows);

		rows[0] = listed(0, place + group);
		rows[1] = listed(0, place + group + TILE_ROWS / 2);

		const Strip first = load_strip(rows, 0);

		for (uint32_t tile = 0; tile < end; tile += TILE_COLUMNS)
		{
			uint32_t column = listed(1, tile + group);
			uint32_t counts[4] = {0};
			uint32_t edges[4] = {0};

			multiply(first, column, 0, counts, edges);
			for (uint32_t chunk = GX_ROW_CHUNK; chunk * 32 < bits; chunk += GX_ROW_CHUNK)
				multiply(load_strip(rows, chunk), column, chunk, counts, edges);
#pragma unroll
			for (uint32_t i = 0; i < 4; i++)
				sums[i / 2] +=
					(uint64_t) counts[i] * (leaf.copies == 2 ? counts[i] * edges[i] : edges[i]);
		}
	}
};

template <int depth>
static __device__ __forceinline__ Tiles<depth>
open_tiles(const GxLocalSum *work, const GxNeighbourhood &around, const GxLocalRole *role,
		   const uint32_t *bound)
{
	uint32_t *lists = around.space + (work->space + threadIdx.x / GX_WARP * 2 * work->most_rows);
	Tiles<depth> tiles = {
		around, role->chain + depth, role->leaves[0], {}, {lists, lists + work->most_rows}};

	tiles.list_candidates(bound);
	return tiles;
}

/* This lane's share of the sum below the chain's first so many vertices, which leave two. */
template <int depth>
static __device__ __forceinline__ uint64_t
sum_below(const GxLocalSum *work, const GxNeighbourhood &around, const GxLocalRole *role,
		  const uint32_t *bound)
{
	const Tiles<depth> tiles = open_tiles<depth>(work, around, role, bound);
	uint64_t sums[2] = {0};
	uint32_t rows[2];

	for (uint32_t place = 0; place < tiles.lengths[0] && tiles.lengths[1] > 0; place += TILE_ROWS)
		tiles.sum_strip(place, rows, sums);
	return sums[0] + sums[1];
}

/* A chain of two is one product, whose strips the warps take in turn. */
static __device__ __forceinline__ uint64_t
sum_strips(const GxLocalSum *work, const GxTeam *team, const GxNeighbourhood &around,
		   const GxLocalRole *role, uint64_t times)
{
	const Tiles<0> tiles = open_tiles<0>(work, around, role, nullptr);
	uint64_t total = 0;

	gx_for_each_warp(strip, team, 0, GX_CEIL_DIV(tiles.lengths[0], TILE_ROWS))
	{
		uint64_t sums[2] = {0};
		uint32_t rows[2];

		tiles.sum_strip(strip * TILE_ROWS, rows, sums);

		/* Of the four lanes that share two rows, the first two end up with one each. */
		bool second = threadIdx.x % 2 != 0;
		uint32_t row = second ? rows[1] : rows[0];
		uint64_t sum = (second ? sums[1] : sums[0]) +
					   __shfl_xor_sync(GX_ALL_LANES, second ? sums[0] : sums[1], 1);

		sum += __shfl_xor_sync(GX_ALL_LANES, sum, 2);
		if (sum == 0 || threadIdx.x % 4 >= 2)
			continue;
		sum *= times * gx_first_weight(work, &around, role->chain, row);
		gx_report_row(work, &around, role, row, sum);
		total += sum;
	}
	return total;
}

/* In a longer chain, a warp owns a binding of the first vertex. */
template <int length>
static __device__ __forceinline__ uint64_t
sum_rows(const GxLocalSum *work, const GxTeam *team, const GxNeighbourhood &around,
		 const GxLocalRole *role, uint64_t times)
{
	uint64_t total = 0;

	gx_for_each_warp(row, team, 0, around.rows)
	{
		uint64_t weight = times * gx_first_weight(work, &around, role->chain, row);
		uint32_t bound[2] = {row};
		GxCandidates set = gx_candidates(&around, role->chain + 1, bound, 1);
		uint64_t sum = 0;

		if (weight == 0)
			continue;
		if ((length > 3 || around.rows > 1024) && gx_warp_vote(gx_thread_stops(team)) != 0)
			break;
		if (length == 3)
			sum = sum_below<1>(work, around, role, bound);
		for (uint32_t word = 0; length > 3 && word * 32 < set.end; word++)
			for (uint32_t bits = gx_candidate_word(&set, word, 1); bits != 0; bits &= bits - 1)
			{
				bound[1] = word * 32 + gx_first_bit(bits);
				sum += sum_below<2>(work, around, role, bound);
			}
		sum *= weight;
		total += sum;
		if (role->output > GX_OUTPUT_ROOT && (sum = gx_warp_total(sum)) != 0 && gx_lane(team) == 0)
			gx_report_row(work, &around, role, row, sum);
	}
	return total;
}

/* Each warp has two lists of most_rows members, after the space that the work names. */
template <int length>
static __device__ __forceinline__ void
gx_step_sum_tiles(const GxLocalSum *work, const GxTeam *team)
{
	GxNeighbourhood around;

	for (uint32_t next = team->number; gx_next_root(work, team, &next, &around);)
		for (const GxLocalRole *role = work->roles; role < work->roles + work->nroles; role++)
		{
			uint64_t times = gx_root_weight(&around, role);

			if (times != 0)
				gx_report_root(work, team, &around, role,
							   length == 2 ? sum_strips(work, team, around, role, times)
										   : sum_rows<length>(work, team, around, role, times));
		}
}

#endif
