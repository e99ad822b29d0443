/*
 * matrix.cuh
 *	  Counts the cliques in a pivot's bit matrix, a warp at a time.
 *
 * Row i has a bit for each earlier member adjacent to member i. Rows come in bands of 32 with an
 * odd stride, so lanes that read one word of consecutive rows never meet in a bank.
 */
#ifndef GX_GRAPH_COUNT_MATRIX_CUH
#define GX_GRAPH_COUNT_MATRIX_CUH

#include "graph/count/count.cuh"

/* A search polls for a cancel once in this many sets. */
#define GX_SETS_PER_POLL 1024

/* The words of a set that a lane keeps in registers. */
#define GX_HELD_WORDS 12

/* The word at which a row starts. */
GX_INLINE uint32_t
gx_matrix_row(uint32_t row)
{
	uint32_t band = row / 32;

	return 32 * (band * (band + 1) / 2 + band / 2) + row % 32 * ((band + 1) | 1);
}

/* One warp's depth-first search. All lanes follow the same path, and split the last levels. */
struct GxMatrixSearch
{
	const uint32_t *matrix;
	uint32_t *list;	 /* a word for each member */
	uint32_t *stack; /* a set for each level */
	uint32_t stride; /* words from one set to the next */
	const volatile int *canceled;
	uint32_t lane;
	uint32_t sets;	/* visited so far */
	uint64_t found; /* this lane's share */

	/* This lane's share of the edges within a set: it takes one row of each band. */
	__device__ __forceinline__ uint32_t edges_within(const uint32_t *set, uint32_t words) const
	{
		uint32_t edges = 0;

		for (uint32_t band = 0; band < words; band++)
			if ((set[band] >> lane & 1) != 0)
			{
				const uint32_t *row = matrix + gx_matrix_row(band * 32 + lane);

				for (uint32_t word = 0; word <= band; word++)
					edges += __popc(set[word] & row[word]);
			}
		return edges;
	}

	/* Lists a set's members, each as the start of its row times 32, plus its bit. */
	__device__ __forceinline__ uint32_t list_members(const uint32_t *set, uint32_t words) const
	{
		uint32_t count = 0;

		__syncwarp();
		for (uint32_t band = 0; band < words; band++)
		{
			uint32_t bits = set[band];

			if ((bits >> lane & 1) != 0)
				list[count + __popc(bits & ((1u << lane) - 1))] =
					gx_matrix_row(band * 32 + lane) * 32 + lane;
			count += __popc(bits);
		}
		__syncwarp();
		return count;
	}

	/*
	 * This lane's share of the triangles that end at the 32 listed members before end. It holds
	 * the neighbours of one, while all lanes read the row of each earlier member together.
	 */
	__device__ __forceinline__ uint32_t triangles_before(const uint32_t *set, uint32_t end) const
	{
		uint32_t own = lane < end ? list[end - 1 - lane] / 32 : 0;
		uint32_t held[GX_HELD_WORDS];
		uint32_t triangles = 0;
		uint32_t next = 0;

		auto neighbours = [&](uint32_t band) {
			return own >= gx_matrix_row(band * 32) && lane < end ? set[band] & matrix[own + band]
																 : 0;
		};

#pragma unroll
		for (uint32_t band = 0; band < GX_HELD_WORDS; band++)
		{
			if (next + 1 >= end)
				return triangles;
			held[band] = neighbours(band);
#pragma unroll 2
			for (uint32_t last = min(next + __popc(set[band]), end - 1); next < last; next++)
			{
				uint32_t member = list[next];
				uint32_t common = 0;

#pragma unroll
				for (uint32_t word = 0; word <= band; word++)
					common += __popc(held[word] & matrix[member / 32 + word]);
				triangles += (held[band] >> member % 32 & 1) != 0 ? common : 0;
			}
		}
		for (uint32_t band = GX_HELD_WORDS; next + 1 < end; band++)
			for (uint32_t last = min(next + __popc(set[band]), end - 1); next < last; next++)
				if ((neighbours(band) >> list[next] % 32 & 1) != 0)
					for (uint32_t word = 0; word <= band; word++)
						triangles +=
							__popc(set[word] & matrix[own + word] & matrix[list[next] / 32 + word]);
		return triangles;
	}

	__device__ __forceinline__ void count_triangles(const uint32_t *set, uint32_t words,
													uint32_t optional)
	{
		uint32_t population = list_members(set, words);

		if (optional > 0)
			found = gx_saturating_add(
				found, (uint64_t) optional * edges_within(set, words) +
						   (lane == 0 ? gx_optional_triangles(optional, population) : 0));
		for (int end = (int) population; end >= 3; end -= GX_WARP)
		{
			if (end > 32 * GX_HELD_WORDS && __any_sync(GX_ALL_LANES, *canceled))
				return;
			found = gx_saturating_add(found, triangles_before(set, end));
		}
	}

	/* Counts the cliques of a set and some optional members, unless that needs a search. */
	__device__ __forceinline__ bool settle(const uint32_t *set, uint32_t words, uint32_t size,
										   uint32_t optional)
	{
		uint32_t population = 0;

		if (size == 3)
		{
			count_triangles(set, words, optional);
			return true;
		}
		for (uint32_t word = 0; word < words; word++)
			population += __popc(set[word]);
		if (population + optional < size)
			return true;
		if (gx_warp_total(edges_within(set, words)) < gx_choose(population, 2))
			return false;
		if (lane == 0)
			found = gx_saturating_add(found, gx_choose(population + optional, size));
		return true;
	}

	/* The members in one word of a set that are adjacent to one outside it, before or after it. */
	__device__ __forceinline__ uint32_t adjacent_word(const uint32_t *set, uint32_t word,
													  uint32_t member) const
	{
		uint32_t bits = word <= member / 32 ? set[word] & matrix[gx_matrix_row(member) + word] : 0;

		if (word >= member / 32)
			bits |= __ballot_sync(
				GX_ALL_LANES,
				(set[word] >> lane & 1) != 0 &&
					(matrix[gx_matrix_row(word * 32 + lane) + member / 32] >> member % 32 & 1) !=
						0);
		return bits;
	}

	/* Takes a member out of a set, and returns it. */
	__device__ __forceinline__ int take(uint32_t *set, uint32_t word, uint32_t bit) const
	{
		__syncwarp();
		if (lane == 0)
			set[word] ^= 1u << bit;
		__syncwarp();
		return (int) (word * 32 + bit);
	}

	/* Both return -1 if there is no such member. */
	__device__ __forceinline__ int take_first(uint32_t *set, uint32_t words) const
	{
		for (uint32_t word = 0; word < words; word++)
			if (set[word] != 0)
				return take(set, word, __ffs(set[word]) - 1);
		return -1;
	}

	__device__ __forceinline__ int take_last_apart(uint32_t *set, uint32_t words,
												   uint32_t member) const
	{
		for (uint32_t word = words; word-- > member / 32;)
		{
			uint32_t apart = set[word] != 0 ? set[word] & ~adjacent_word(set, word, member) : 0;

			if (apart != 0)
				return take(set, word, 31 - __clz(apart));
		}
		return -1;
	}

	/* Counts the cliques of size members in the stack's first set. Lane d keeps depth d's state. */
	__device__ __forceinline__ void pivot(uint32_t words, uint32_t size)
	{
		uint32_t *set = stack;
		int first = take_first(set, words);
		uint32_t optional = 0;
		uint32_t depth = 0;
		int kept_first = 0;
		uint32_t kept_optional = 0;

		while (++sets % GX_SETS_PER_POLL != 0 || !__any_sync(GX_ALL_LANES, *canceled))
		{
			int member = take_last_apart(set, words, first);
			uint32_t used = 0;

			if (member < 0)
			{
				optional++;
				if ((first = take_first(set, words)) >= 0)
					continue;
				if (lane == 0)
					found = gx_saturating_add(found, gx_choose(optional, size - depth));
				if (depth == 0)
					return;
				set -= stride;
				first = __shfl_sync(GX_ALL_LANES, kept_first, (int) --depth);
				optional = __shfl_sync(GX_ALL_LANES, kept_optional, (int) depth);
				continue;
			}
			for (uint32_t word = 0; word < words; word++)
			{
				uint32_t bits = set[word] != 0 ? adjacent_word(set, word, member) : 0;

				if (lane == 0)
					set[stride + word] = bits;
				used = bits != 0 ? word + 1 : used;
			}
			__syncwarp();
			if (settle(set + stride, used, size - depth - 1, optional))
				continue;
			if (lane == depth++)
			{
				kept_first = first;
				kept_optional = optional;
			}
			set += stride;
			first = take_first(set, words);
		}
	}

	/* Counts the cliques of size members in a row. */
	__device__ __forceinline__ void search(uint32_t row, uint32_t size)
	{
		const uint32_t *set = matrix + gx_matrix_row(row);
		uint32_t words = row / 32 + 1;

		if (size == 2)
			found = gx_saturating_add(found, edges_within(set, words));
		if (size == 2 || settle(set, words, size, 0))
			return;
		__syncwarp();
		for (uint32_t word = lane; word < words; word += GX_WARP)
			stack[word] = set[word];
		__syncwarp();
		pivot(words, size);
	}

	/* Counts in every step-th row from first to end. Rows too sparse for a clique cost little. */
	__device__ __forceinline__ void search_rows(uint32_t first, uint32_t end, uint32_t step,
												uint32_t size)
	{
		for (; first < end; first += GX_WARP * step)
		{
			uint32_t row = first + lane * step;
			uint32_t population = 0;

			for (uint32_t word = 0; row < end && word <= row / 32 && population < size; word++)
				population += __popc(matrix[gx_matrix_row(row) + word]);
			for (uint32_t rows = __ballot_sync(GX_ALL_LANES, population >= size); rows != 0;
				 rows &= rows - 1)
			{
				if ((size > 2 || end > GX_BLOCK_TASK) && __any_sync(GX_ALL_LANES, *canceled))
					return;
				search(first + (__ffs(rows) - 1) * step, size);
			}
		}
	}
};

#endif
