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

#include <type_traits>

#include "graph/factor/team.cuh"

#define TILE_ROWS 16
#define TILE_COLUMNS 8

/* Lists hold 16 bits, since planes have at most GX_MAX_CLIQUE_MEMBERS rows. This is -1 there. */
#define NO_MEMBER UINT32_MAX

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
	return __funnelshift_lc(~0u, 0, max((int) (end - word * 32), 0));
}

/* The words for a list of candidates, which is filled up to a whole strip. */
GX_INLINE uint32_t
gx_tile_list_words(const GxLocalSum *work)
{
	return GX_ROUND_UP(work->most_rows, TILE_ROWS) / 2;
}

/* A warp lists a set's members, and returns how many there are. */
template <int depth>
static __device__ __forceinline__ uint32_t
list_members(const GxCandidates &set, int16_t *list)
{
	uint32_t lane = threadIdx.x % GX_WARP;
	uint32_t count = 0;

	for (uint32_t first = 0; first * 32 < set.end; first += GX_WARP)
	{
		uint32_t own =
			(first + lane) * 32 < set.end ? gx_candidate_word(&set, first + lane, depth) : 0;

		for (uint32_t word = 0, rest = gx_warp_vote(own != 0); rest != 0; word++, rest /= 2)
		{
			uint32_t bits = gx_warp_read(own, word);

			if ((bits >> lane & 1) != 0)
				list[count + __popc(bits & ((1u << lane) - 1))] =
					(int16_t) ((first + word) * 32 + lane);
			count += __popc(bits);
		}
	}
	if (count + lane < GX_ROUND_UP(count, TILE_ROWS))
		list[count + lane] = -1;
	return count;
}

/* The candidates of the chain's last two vertices, and of the leaf, given the first depth. */
template <int depth>
struct Tiles
{
	const GxNeighbourhood &around;
	const GxLocalNode &second;
	const GxLocalNode &leaf;
	GxCandidates leaves;
	int16_t *lists[2];
	uint32_t lengths[2];

	/* A chunk of the rows of 16 members, in the planes to the leaf and to the second vertex. */
	struct Strip
	{
		uint32_t leaves[4];
		uint32_t edges[4];
	};

	/* The strips keep the second vertex before a twin. The leaf's order is left to tile_weight. */
	__device__ __forceinline__ Tiles(const GxLocalSum *work, const GxNeighbourhood &around,
									 const GxLocalRole *role, const uint32_t *bound)
		: around(around), second(role->chain[depth + 1]), leaf(role->leaves[0]),
		  leaves(gx_candidates(&around, &leaf, bound, depth))
	{
		GxCandidates firsts = gx_candidates(&around, &role->chain[depth], bound, depth);
		GxCandidates seconds = gx_candidates(&around, &second, bound, depth);
		uint32_t words = gx_tile_list_words(work);
		bool same = firsts.mask == seconds.mask;

		seconds.end = second.descends ? firsts.end : around.rows;
		leaves.end = leaf.descends ? seconds.end : leaves.end;
		for (int i = 0; i < depth; i++)
			same &= firsts.rows[i] == seconds.rows[i];
		same &= firsts.end == seconds.end;
		lists[0] = (int16_t *) (around.space + (work->space + threadIdx.x / GX_WARP * 2 * words));
		lists[1] = same ? lists[0] : lists[0] + (size_t) 2 * words;
		__syncwarp();
		lengths[0] = lengths[1] = list_members<depth>(firsts, lists[0]);
		if (!same && lengths[0] > 0)
			lengths[1] = list_members<depth>(seconds, lists[1]);
		__syncwarp();
	}

	/* This lane's words of a chunk of the leaf's candidates. */
	__device__ __forceinline__ uint2 load_leaves(uint32_t chunk) const
	{
		auto load = [&](uint32_t word)
		{ return word * 32 < leaves.end ? gx_candidate_word(&leaves, word, depth) : 0; };

		return make_uint2(load(chunk + threadIdx.x % 4), load(chunk + threadIdx.x % 4 + 4));
	}

	/* This lane's first word of a chunk of a row. NO_MEMBER has some other member's row. */
	__device__ __forceinline__ const uint32_t *words_of(uint32_t plane, uint32_t member,
														uint32_t chunk) const
	{
		return gx_plane_row(&around, plane, 0) +
			   (threadIdx.x % 4 + min(member, around.rows - 1) * around.stride + chunk);
	}

	__device__ __forceinline__ Strip load_strip(const uint32_t (&rows)[2], uint32_t chunk,
												uint2 allowed) const
	{
		Strip strip;

#pragma unroll
		for (uint32_t i = 0; i < 2; i++)
		{
			const uint32_t *to_leaf = words_of(leaf.planes[depth], rows[i], chunk);
			const uint32_t *to_second = words_of(second.planes[depth], rows[i], chunk);

			strip.leaves[i] = to_leaf[0] & allowed.x;
			strip.leaves[2 + i] = to_leaf[4] & allowed.y;
			strip.edges[i] = to_second[0];
			strip.edges[2 + i] = to_second[4];
		}
		if (second.descends)
			for (uint32_t i = 0; i < 4; i++)
				strip.edges[i] &= bits_before(rows[i % 2], chunk + i / 2 * 4 + threadIdx.x % 4);
		return strip;
	}

	/* A column that has only the member's own bit picks its edges out of the strip. */
	__device__ __forceinline__ void multiply(const Strip &strip, uint32_t member, uint32_t chunk,
											 uint32_t (&counts)[4], uint32_t (&edges)[4]) const
	{
		const uint32_t *words = words_of(leaf.planes[depth + 1], member, chunk);
		uint32_t bit = member - (chunk + threadIdx.x % 4) * 32;

		count_common(counts, strip.leaves, {words[0], words[4]});
		count_common(edges, strip.edges,
					 {__funnelshift_lc(0, 1, bit), __funnelshift_lc(0, 1, bit - 128)});
	}

	/*
	 * Gives visit this lane's share of the sum below each of its rows, in every step-th strip from
	 * one on. Rows of so many chunks are held in registers. With 0 they may be of any length.
	 */
	template <int held, typename Visit>
	__device__ __forceinline__ void sum_strips_of(uint32_t strip, uint32_t step, Visit visit) const
	{
		uint32_t group = threadIdx.x % GX_WARP / 4;
		uint32_t bits = max(leaves.end, around.rows);
		uint2 allowed[2];

		for (int i = 0; i < held; i++)
			allowed[i] = load_leaves(i * GX_ROW_CHUNK);
		for (uint32_t place = strip * TILE_ROWS; place < lengths[0]; place += step * TILE_ROWS)
		{
			uint32_t rows[2] = {(uint32_t) lists[0][place + group],
								(uint32_t) lists[0][place + group + TILE_ROWS / 2]};
			uint32_t end = second.descends ? min(place + TILE_ROWS, lengths[1]) : lengths[1];
			std::conditional_t<held == 0, uint64_t, uint32_t> sums[2] = {0};
			Strip strips[2];

			for (int i = 0; i < held; i++)
				strips[i] = load_strip(rows, i * GX_ROW_CHUNK, allowed[i]);
#pragma unroll(held == 1 ? 2 : 1)
			for (uint32_t tile = 0; tile < end; tile += TILE_COLUMNS)
			{
				uint32_t member = (uint32_t) lists[1][tile + group];
				uint32_t counts[4] = {0};
				uint32_t edges[4] = {0};

				for (int i = 0; i < held; i++)
					multiply(strips[i], member, i * GX_ROW_CHUNK, counts, edges);
				for (uint32_t chunk = 0; held == 0 && chunk * 32 < bits; chunk += GX_ROW_CHUNK)
					multiply(load_strip(rows, chunk, load_leaves(chunk)), member, chunk, counts,
							 edges);
				for (uint32_t i = 0; i < 4; i++)
					sums[i / 2] += (uint64_t) (counts[i] * edges[i]) *
								   (held == 0 && leaf.copies == 2 ? counts[i] : 1);
			}
			visit(rows, rows[0] != NO_MEMBER ? sums[0] : 0, rows[1] != NO_MEMBER ? sums[1] : 0);
		}
	}

	template <typename Visit>
	__device__ __forceinline__ void sum_strips(uint32_t strip, uint32_t step, Visit visit) const
	{
		uint32_t chunks = GX_CEIL_DIV(max(leaves.end, around.rows), GX_ROW_CHUNK * 32);

		if (lengths[0] == 0 || lengths[1] == 0)
			return;
		if (chunks > 2 || leaf.copies > 1)
			sum_strips_of<0>(strip, step, visit);
		else if (chunks == 2)
			sum_strips_of<2>(strip, step, visit);
		else
			sum_strips_of<1>(strip, step, visit);
	}
};

/* A leaf that is a twin is taken in each of its places among the last two vertices. */
static __device__ __forceinline__ uint64_t
tile_weight(const GxNeighbourhood &around, const GxLocalRole *role)
{
	uint32_t places = !role->leaves[0].descends ? 1 : role->chain[role->depth - 1].descends ? 3 : 2;

	return role->times / places * gx_root_weight(&around, role);
}

/* This lane's share of the sum below the chain's first so many vertices, which leave two. */
template <int depth>
static __device__ __forceinline__ uint64_t
sum_below(const GxLocalSum *work, const GxNeighbourhood &around, const GxLocalRole *role,
		  const uint32_t *bound)
{
	uint64_t sum = 0;

	Tiles<depth>(work, around, role, bound)
		.sum_strips(
			0, 1, [&](const uint32_t *, uint64_t upper, uint64_t lower) { sum += upper + lower; });
	return sum;
}

/* A chain of two is one product, whose strips the warps take in turn. */
static __device__ __forceinline__ uint64_t
sum_strips(const GxLocalSum *work, const GxTeam *team, const GxNeighbourhood &around,
		   const GxLocalRole *role, uint64_t times)
{
	bool by_row = role->output > GX_OUTPUT_ROOT || role->chain[0].weights != NULL;
	uint64_t total = 0;

	/* Of the four lanes that share two rows, the first two end up with one each. */
	auto report = [&](const uint32_t *rows, uint64_t upper, uint64_t lower)
	{
		bool odd = threadIdx.x % 2 != 0;
		uint32_t row = odd ? rows[1] : rows[0];
		uint64_t sum = upper + lower;

		if (by_row)
		{
			sum = (odd ? lower : upper) + __shfl_xor_sync(GX_ALL_LANES, odd ? upper : lower, 1);
			sum += __shfl_xor_sync(GX_ALL_LANES, sum, 2);
			if (sum == 0 || threadIdx.x % 4 >= 2)
				return;
			sum *= gx_member_weight(work, &around, role->chain, nullptr, 0, row);
			gx_report_row(work, &around, role, row, sum * times);
		}
		total += sum;
	};

	Tiles<0>(work, around, role, nullptr)
		.sum_strips(team->rank / GX_WARP, team->size / GX_WARP, report);
	return total * times;
}

/* In a longer chain, a warp owns a binding of the first vertex. */
template <int length>
static __device__ __forceinline__ uint64_t
sum_rows(const GxLocalSum *work, const GxTeam *team, const GxNeighbourhood &around,
		 const GxLocalRole *role, uint64_t times)
{
	uint64_t total = 0;

	/* A root with fewer rows than this is done within some milliseconds. */
	auto stops = [&] {
		return around.rows > (length == 3 ? 1024 : 256) && gx_warp_vote(gx_thread_stops(team)) != 0;
	};

	gx_for_each_warp(row, team, 0, around.rows)
	{
		uint64_t weight = times * gx_first_weight(work, &around, role->chain, row);
		uint32_t bound[2] = {row};
		GxCandidates set = gx_candidates(&around, role->chain + 1, bound, 1);
		uint64_t sum = 0;

		if (weight == 0)
			continue;
		if (stops())
			break;
		if (length == 3)
			sum = sum_below<1>(work, around, role, bound);
		for (uint32_t word = 0; length > 3 && word * 32 < set.end; word++)
			for (uint32_t bits = gx_candidate_word(&set, word, 1); bits != 0 && !stops();
				 bits &= bits - 1)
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

/* Each warp has two lists, after the space that the work names. */
template <int length>
static __device__ __forceinline__ void
gx_step_sum_tiles(const GxLocalSum *work, const GxTeam *team)
{
	GxNeighbourhood around;

	for (uint32_t next = team->number; gx_next_root(work, team, &next, &around);)
		for (const GxLocalRole *role = work->roles; role < work->roles + work->nroles; role++)
		{
			uint64_t times = tile_weight(around, role);

			if (times != 0)
				gx_report_root(work, team, &around, role,
							   length == 2 ? sum_strips(work, team, around, role, times)
										   : sum_rows<length>(work, team, around, role, times));
		}
}

#endif
