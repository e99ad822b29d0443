/*
 * phrase.cuh
 *	  Tests a window's candidate rows against a phrase. A lane tests its own rows.
 *
 * A whole term is sought in its list for each row. A prefix, or any other pattern, has too many
 * lists for that, so the warp first walks them all, and chains to each candidate the postings that
 * it has there.
 */
#ifndef GX_INVERTED_PHRASE_CUH
#define GX_INVERTED_PHRASE_CUH

#include "inverted/window.cuh"

/* How many postings of prefixes a warp can chain at once. */
#define GX_INV_HOLDERS 4096

/* How many whole terms are remembered while one row is tested. */
#define GX_INV_REMEMBERED 4

struct GxInvHolder
{
	GxInvPositions positions;
	GxInvChosen spelled;
	uint32_t term; /* the prefix */
	uint32_t next; /* in the row's chain, from 1; 0 ends it */

	__device__ uint32_t position(const GxInvNode *node, uint32_t least) const
	{
		return gx_inv_next_spelled(positions.words, &positions.found, &spelled, node->weights,
								   least);
	}
};

struct GxInvPhraseMemory
{
	GxInvPhraseState *states; /* for each thread, to test phrases that are not plain */
	uint32_t nodes;			  /* how many each has */
	GxInvHolder *holders;	  /* for each warp */
};

/* A row that is being tested. */
struct GxInvPhraseRow
{
	const GxInvSearch *search;
	uint32_t s;
	uint32_t row;
	const GxInvHolder *holders; /* NULL if the row's postings of prefixes were too many to chain */
	uint32_t chain;
	uint32_t terms[GX_INV_REMEMBERED];
	GxInvPositions positions[GX_INV_REMEMBERED];

	__device__ GxInvPositions find(const GxInvList &list) const
	{
		GxInvPosting posting;

		return list.find(row, &posting) ? list.positions(search->segments[s], posting)
										: GxInvPositions{};
	}

	__device__ uint32_t next_of_prefix(const GxInvNode *node, uint32_t least) const
	{
		GxInvSpan span = search->prefix(node->arg, s);
		uint32_t lowest = GX_INV_END;

		for (uint32_t i = 0; holders == nullptr && i < span.count; i++)
		{
			GxInvStepList own = search->member(node->arg, s, i, 0);
			GxInvPosting posting;

			if (own.list.find(row, &posting))
				lowest = min(lowest, GxInvHolder{own.list.positions(search->segments[s], posting),
												 own.spelled(search->segments[s], posting)}
										 .position(node, least));
		}
		for (uint32_t link = chain; link != 0; link = holders[link - 1].next)
			if (holders[link - 1].term == node->arg)
				lowest = min(lowest, holders[link - 1].position(node, least));
		return lowest;
	}
};

/* A GxInvNextPosition. */
static __device__ __attribute__((noinline)) uint32_t
gx_inv_phrase_next(void *arg, const GxInvNode *node, uint32_t least)
{
	GxInvPhraseRow *at = (GxInvPhraseRow *) arg;
	uint32_t slot = node->arg % GX_INV_REMEMBERED;

	if (at->terms[slot] != node->arg)
	{
		if (at->search->terms[node->arg].kind != GX_INV_WHOLE)
			return at->next_of_prefix(node, least);
		at->terms[slot] = node->arg;
		at->positions[slot] = at->find(at->search->list(node->arg, at->s));
	}
	return at->positions[slot].next(node->weights, least);
}

/* A phrase's nodes, and the working memory of the lane that tests it. */
struct GxInvPhraseTest
{
	const GxInvWindowRows &window;
	const GxInvNode *nodes;
	uint32_t count;
	const GxInvPhraseState *shifts; /* NULL unless it is plain */
	GxInvPhraseState *state;
	GxInvHolder *holders;

	__device__ bool is_prefix(uint32_t node) const
	{
		return nodes[node].op == GX_INV_TERM &&
			   window.search.terms[nodes[node].arg].kind != GX_INV_WHOLE;
	}

	/* Chains go by term, so one serves all the nodes that name it. */
	__device__ bool is_repeat(uint32_t node) const
	{
		for (uint32_t i = 0; i < node; i++)
			if (nodes[i].op == GX_INV_TERM && nodes[i].arg == nodes[node].arg)
				return true;
		return false;
	}

	__device__ bool has_prefix() const
	{
		for (uint32_t i = 0; i < count; i++)
			if (is_prefix(i))
				return true;
		return false;
	}

	__device__ bool holds(uint32_t row, bool chained) const
	{
		GxInvPhraseRow at;

		at.search = &window.search;
		at.s = window.s;
		at.row = row;
		at.holders = chained ? holders : nullptr;
		at.chain = chained ? window.row_words()[row - window.begin] : 0;
		for (uint32_t &term : at.terms)
			term = UINT32_MAX;
		if (shifts != nullptr)
			return gx_inv_plain_phrase_matches(nodes, count, shifts, gx_inv_phrase_next, &at);
		return *window.canceled == 0 &&
			   gx_inv_phrase_matches(nodes, count, state, gx_inv_phrase_next, &at);
	}

	/* Chains a prefix's postings to the window's candidates from begin to end. */
	__device__ void chain_prefix(const GxInvNode &node, uint32_t begin, uint32_t end,
								 uint32_t *taken) const
	{
		GxInvSpan span = window.search.prefix(node.arg, window.s);
		auto chain =
			[&](const GxInvList &list, uint32_t wanted, const GxInvPosting &posting, uint32_t row)
		{
			uint32_t offset = row - window.begin;

			if ((window.bitmap[offset / 32] >> (offset % 32) & 1) == 0)
				return;

			uint32_t place = atomicAdd(taken, 1u);

			if (place < GX_INV_HOLDERS)
				holders[place] = {list.positions(window.segment, posting),
								  GxInvStepList{list, wanted}.spelled(window.segment, posting),
								  node.arg, atomicExch(&window.row_words()[offset], place + 1)};
		};

		for (uint32_t i = threadIdx.x % GX_WARP; i < GX_ROUND_UP(span.count, GX_WARP); i += GX_WARP)
		{
			GxInvStepList own =
				i < span.count ? window.search.member(node.arg, window.s, i, 0) : GxInvStepList{};

			gx_inv_walk(own.list, own.wanted, begin, end, chain);
		}
	}

	/* The same for all the prefixes. Returns whether there was room. */
	__device__ bool chain_prefixes(uint64_t candidates, uint32_t begin, uint32_t end) const
	{
		__shared__ uint32_t all_taken[GX_WARP];
		uint32_t *taken = &all_taken[threadIdx.x / GX_WARP];

		__syncwarp();
		((uint64_t *) window.bitmap)[threadIdx.x % GX_WARP] = candidates;
		*taken = 0;
		window.clear_row_words();
		for (uint32_t i = 0; i < count; i++)
			if (is_prefix(i) && !is_repeat(i))
				chain_prefix(nodes[i], begin, end, taken);
		__syncwarp();
		return *taken <= GX_INV_HOLDERS;
	}
};

/* Which of the lane's rows hold the phrase of a GX_INV_KEEP_PLAIN or GX_INV_KEEP_PHRASE. */
static __device__ inline uint64_t
gx_inv_phrase_rows(const GxInvWindowRows &window, const GxInvStep &step,
				   const GxInvPhraseMemory &memory, uint64_t rows)
{
	size_t thread = (size_t) blockIdx.x * blockDim.x + threadIdx.x;
	uint32_t count = window.search.nodes[step.arg].span;
	uint32_t first = step.arg + 1 - count;
	GxInvPhraseTest test = {window,
							window.search.nodes + first,
							count,
							step.action == GX_INV_KEEP_PLAIN ? window.search.shifts + first
															 : nullptr,
							memory.states + thread * memory.nodes,
							memory.holders + thread / GX_WARP * GX_INV_HOLDERS};
	bool prefixes = memory.holders != nullptr && test.has_prefix();
	uint64_t kept = 0;

	/* The whole window at once, unless the chains overflow; then ever fewer rows. */
	for (uint32_t begin = window.begin, span = GX_INV_WARP_ROWS;
		 begin < window.begin + GX_INV_WARP_ROWS;)
	{
		uint64_t candidates = rows & window.rows_from(begin) & ~window.rows_from(begin + span);
		bool any = __any_sync(GX_ALL_LANES, candidates != 0);
		bool chained = any && prefixes && test.chain_prefixes(candidates, begin, begin + span);

		if (any && prefixes && !chained && span > 1)
		{
			span /= 2;
			continue;
		}
		kept |= window.keep(candidates, [&](uint32_t row) { return test.holds(row, chained); });
		begin += span;
	}
	return kept;
}

#endif
