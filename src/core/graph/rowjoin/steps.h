/*
 * steps.h
 *	  The steps of a row join (csr/device.h says how steps run), for host and device.
 *
 * A batch has a state and a count for each candidate of one node. The count is that of the
 * candidate's own candidates at the next node, and 0 if it failed. After a prefix sum of the
 * counts, the next batch is any stretch of those, and each finds its parent by a binary search. So
 * no hub is left to one thread, and the order is the same on every device.
 *
 * Few of the candidates that could close a cycle do. Those are first sifted by a short loop over a
 * Bloom filter, and the batch has only the ones that remain.
 */
#ifndef GX_GRAPH_ROWJOIN_STEPS_H
#define GX_GRAPH_ROWJOIN_STEPS_H

#include "core/graph/rowjoin/device.h"
#include "core/graph/rowjoin/totals.h"

GX_BEGIN_C

#define GX_SIEVE_BITS 32

typedef struct GxRowBatch
{
	uint32_t *states;
	uint64_t *offsets; /* size for each child, and then their total */
	uint32_t size;
} GxRowBatch;

typedef struct GxRowStep
{
	GxRowPlan plan;
	GxRowBatch parents; /* its offsets are those of this node alone */
	GxRowBatch batch;
	GxRowBatch sieve; /* unless its size is 0, each state has a bit for some candidates */
	uint64_t first;	  /* the candidates at hand */
	uint64_t end;
	uint32_t node;
	uint64_t *filter; /* the node's, if the sieve is to use that */
	uint32_t run;	  /* that is being put in it */
	GxRowTotals totals;
	GxKey *cells;
} GxRowStep;

/* The last parent whose candidates start at or before this one. from is 0, or shortly before it. */
GX_INLINE uint32_t
gx_batch_parent(const GxRowBatch *parents, uint32_t from, uint64_t candidate)
{
	uint32_t step = from > 0 || parents->offsets[1] > candidate ? 1 : parents->size;

	for (; step < parents->size - from && parents->offsets[from + step] <= candidate; step *= 4)
		from += step;
	return gx_lower_bound_wide(parents->offsets, from + 1,
							   from + GX_MIN(step, parents->size - from), candidate + 1) -
		   1;
}

GX_INLINE uint32_t *
gx_batch_state(const GxRowPlan *plan, const GxRowBatch *batch, uint32_t item)
{
	return batch->states + (size_t) item * (GX_STATE_ROWS + plan->ntables);
}

/* Fills a node's filter. Items are the rows of a run of its closing table. */
GX_INLINE void
gx_step_filter_pairs(const GxRowStep *step, uint32_t begin, uint32_t end)
{
	const GxRowFilter filter = step->plan.nodes[step->node].filter;
	const GxKey *values = step->plan.inputs[filter.input].columns[step->run].values;
	const GxKey *ids = step->plan.inputs[filter.id_input].columns[step->run].values;
	const GxKey *keys = step->plan.inputs[filter.key_input].columns[step->run].values;

	for (uint32_t row = begin; row < end; row++)
		if (values[row] >= filter.low && values[row] <= filter.high)
			gx_pairs_add(step->filter, filter.words - 1, gx_pair_hash(ids[row], keys[row]));
}

/* Fills the sieve of a root that scans its table. Items are its states. */
GX_INLINE void
gx_step_sift_scan(const GxRowStep *step, uint32_t begin, uint32_t end)
{
	const GxRowFilter filter = step->plan.nodes->filter;
	const GxInputView *view = &step->plan.inputs[filter.input];
	const GxKey *values = view->columns->values;
	uint64_t run_end = view->ends[0];

	for (uint32_t item = begin; item < end; item++)
	{
		uint64_t at = step->first + (uint64_t) item * GX_SIEVE_BITS;
		uint32_t count = (uint32_t) GX_MIN(step->end - at, (uint64_t) GX_SIEVE_BITS), kept = 0;

		for (uint32_t bit = 0; bit < count; bit++, at++)
			kept |= (uint32_t) (at >= run_end || (uint64_t) values[at] - (uint64_t) filter.low <=
													 (uint64_t) filter.high - (uint64_t) filter.low)
					<< bit;
		step->sieve.states[item] = kept;
		step->sieve.offsets[item] = gx_popcount(kept);
	}
}

/* What the sieve of a node with a closing child reads. */
typedef struct GxSifter
{
	const GxKey *values;	/* of the node's first list */
	const GxRowList *lists; /* of the closing child, whose later ones have filters of their own */
	const uint64_t *pairs;
	uint32_t mask;
	uint32_t nfilters;
	GxRowTerm own; /* the half of the pair that a candidate gives */
	GxRowTerm other;
	bool by_id; /* that is the id */
} GxSifter;

GX_INLINE GxSifter
gx_sifter_of(const GxRowStep *step)
{
	const GxRowPlan *plan = &step->plan;
	const GxRowNode *node = &plan->nodes[step->node];
	const GxRowAccess *closing = &plan->nodes[node->closing].access;
	const GxRowList *list = &plan->lists[node->access.lists.first];
	GxSifter sifter;

	sifter.lists = &plan->lists[closing->lists.first];
	sifter.pairs = step->filter != NULL ? step->filter : sifter.lists->pairs;
	sifter.mask = step->filter != NULL ? node->filter.words - 1 : sifter.lists->pair_mask;
	sifter.nfilters = step->filter != NULL ? 1 : closing->lists.count;
	sifter.by_id = gx_access_lists(&node->access, closing->id.input);
	sifter.own = sifter.by_id ? closing->id : closing->lows[0];
	sifter.other = sifter.by_id ? closing->lows[0] : closing->id;
	sifter.values = sifter.own.input == node->access.key_input ? list->keys : list->far_ends;
	return sifter;
}

/* What a parent's candidates share. Those of the later runs are few, and are all kept. */
typedef struct GxSiftedParent
{
	GxKey known;	   /* the other half of the pair */
	uint64_t run_end;  /* of those in the first run */
	uint32_t to_entry; /* from their numbers; it wraps around */
} GxSiftedParent;

GX_INLINE GxSiftedParent
gx_sifted_parent(const GxRowStep *step, const GxSifter *sifter, uint32_t parent)
{
	const uint32_t *state = gx_batch_state(&step->plan, &step->parents, parent);
	uint64_t first = step->parents.offsets[parent];
	GxRowMatch match = gx_match_of(state + GX_STATE_ROWS);
	GxSiftedParent sifted = {
		gx_term_sum(sifter->other, gx_match_value(&step->plan, &match, sifter->other.input).value),
		first + state[GX_STATE_COUNT], state[GX_STATE_BEGIN] - (uint32_t) first};

	return sifted;
}

GX_INLINE bool
gx_sifter_keeps(const GxSifter *sifter, GxSiftedParent parent, uint64_t candidate)
{
	GxKey value;
	uint64_t hash;
	bool keeps;

	if (candidate >= parent.run_end)
		return true;
	value = gx_term_sum(sifter->own, sifter->values[(uint32_t) candidate + parent.to_entry]);
	hash = gx_pair_hash(sifter->by_id ? value : parent.known, sifter->by_id ? parent.known : value);
	keeps = gx_pairs_may_have(sifter->pairs, sifter->mask, hash);
	for (uint32_t run = 1; run < sifter->nfilters; run++)
		keeps |= gx_pairs_may_have(sifter->lists[run].pairs, sifter->lists[run].pair_mask, hash);
	return keeps;
}

/* Fills the sieve of a node with a closing child. Items are its states. */
GX_INLINE void
gx_step_sift_rows(const GxRowStep *step, uint32_t begin, uint32_t end)
{
	const GxSifter sifter = gx_sifter_of(step);
	GxSiftedParent sifted = {0, 0, 0};
	uint64_t parent_end = 0;

	for (uint32_t item = begin, parent = 0; item < end; item++)
	{
		uint64_t at = step->first + (uint64_t) item * GX_SIEVE_BITS;
		uint32_t count = (uint32_t) GX_MIN(step->end - at, (uint64_t) GX_SIEVE_BITS), kept = 0;

		for (uint32_t bit = 0; bit < count; bit++, at++)
		{
			if (at >= parent_end)
			{
				parent = gx_batch_parent(&step->parents, parent, at);
				parent_end = step->parents.offsets[parent + 1];
				sifted = gx_sifted_parent(step, &sifter, parent);
			}
			kept |= (uint32_t) gx_sifter_keeps(&sifter, sifted, at) << bit;
		}
		step->sieve.states[item] = kept;
		step->sieve.offsets[item] = gx_popcount(kept);
	}
}

/* The candidate that an item of the batch stands for. *word is where the last one was found. */
GX_INLINE uint64_t
gx_item_candidate(const GxRowStep *step, uint32_t item, uint32_t *word)
{
	uint32_t kept;

	if (step->sieve.size == 0)
		return step->first + item;
	*word = gx_batch_parent(&step->sieve, *word, item);
	kept = step->sieve.states[*word];
	for (uint32_t before = (uint32_t) step->sieve.offsets[*word]; before < item; before++)
		kept &= kept - 1;
	return step->first + (uint64_t) *word * GX_SIEVE_BITS + gx_lowest_bit(kept);
}

/* Opens the child that has the fewest candidates, and returns which that is. */
GX_INLINE uint32_t
gx_open_child(const GxRowPlan *plan, const GxRowMatch *match, const GxRowNode *node,
			  GxRowOpening *least)
{
	uint32_t chosen = 0;

	for (uint32_t child = 0; child < node->nchildren && (child == 0 || least->count > 0); child++)
	{
		GxRowOpening opening =
			gx_match_open(plan, match, &plan->nodes[node->children[child]].access);

		if (child == 0 || opening.count < least->count)
		{
			*least = opening;
			chosen = child;
		}
	}
	return chosen;
}

GX_INLINE bool
gx_passes_probes(const GxRowPlan *plan, const GxRowMatch *match, const GxRowNode *node)
{
	for (uint32_t i = 0; !plan->plain && i < node->probes.count; i++)
	{
		const GxRowAccess *access = &plan->nodes[node->probes.first + i].access;

		if (gx_match_probe(*plan, *match, access) != (access->role == GX_ROLE_EXISTS))
			return false;
	}
	return true;
}

/* A candidate that has passed, and where it goes on. */
typedef struct GxRowOutcome
{
	GxRowMatch match;
	GxRowOpening next;
	uint32_t child;
	bool doubtful;
} GxRowOutcome;

/* Visibility comes last, since it seldom fails and costs a scattered read. */
GX_INLINE bool
gx_try_candidate(const GxRowStep *step, uint32_t parent, uint64_t candidate, GxRowOutcome *outcome)
{
	const GxRowPlan *plan = &step->plan;
	const GxRowNode *node = &plan->nodes[step->node];
	const uint32_t *state = gx_batch_state(plan, &step->parents, parent);
	GxEntryRange base = {state[GX_STATE_BEGIN], state[GX_STATE_COUNT]};
	GxRowMatch *match = &outcome->match;
	uint32_t run = 0;

	*match = gx_match_of(state + GX_STATE_ROWS);
	match->row = GX_NO_ROW;
	if (base.begin != GX_NO_ROW)
		run = gx_match_pick(plan, match, &node->access, base,
							(uint32_t) (candidate - step->parents.offsets[parent]));
	match->table = node->access.table;
	outcome->doubtful = state[GX_STATE_DOUBTFUL] != 0;
	outcome->next.count = 1;
	if (match->row != GX_NO_ROW && !gx_match_passes(plan, match, &node->access, &outcome->doubtful))
		return false;
	outcome->child = gx_open_child(plan, match, node, &outcome->next);
	return outcome->next.count > 0 && gx_passes_probes(plan, match, node) &&
		   (match->row == GX_NO_ROW || gx_row_is_visible(plan, match->table, run, match->row));
}

/* Whether a whole match is listed. One that competes for the best keeps its rank for a range. */
GX_INLINE bool
gx_match_is_listed(const GxRowStep *step, uint64_t candidate, GxRowOutcome *outcome)
{
	const GxRowGoal *goal = step->plan.goal;
	GxRowRanks ranks;
	uint64_t group;

	if (goal->end == GX_END_DOUBTFUL_ROWS)
		return outcome->doubtful || !gx_match_group(&step->plan, &outcome->match, &group, NULL);
	if (goal->best.count == 0)
		return true;
	ranks = gx_ranks_of(goal->best, outcome->doubtful
										? gx_unknown()
										: gx_match_evaluate(&step->plan, &outcome->match, 0));
	gx_offer_rank(&step->totals, candidate, ranks.worst);
	outcome->next.base.begin = (uint32_t) ranks.best;
	outcome->next.base.count = (uint32_t) (ranks.best >> 32);
	return ranks.best >= step->totals.threshold;
}

/* Fills a batch. Items are candidates. */
GX_INLINE void
gx_step_extend_rows(const GxRowStep *step, uint32_t begin, uint32_t end)
{
	const GxRowPlan *plan = &step->plan;
	uint32_t nchildren = plan->nodes[step->node].nchildren;

	for (uint32_t item = begin, parent = 0, word = 0; item < end; item++)
	{
		uint64_t candidate = gx_item_candidate(step, item, &word);
		uint32_t *state = gx_batch_state(plan, &step->batch, item);
		GxRowOutcome outcome = {gx_match_of(NULL)};
		bool passed;

		parent = gx_batch_parent(&step->parents, parent, candidate);
		passed = gx_try_candidate(step, parent, candidate, &outcome) &&
				 (nchildren > 0 || gx_match_is_listed(step, candidate, &outcome));
		for (uint32_t child = 0; child < GX_MAX(nchildren, 1u); child++)
			step->batch.offsets[(size_t) child * step->batch.size + item] =
				passed && child == outcome.child ? outcome.next.count : 0;
		if (!passed)
			continue;
		state[GX_STATE_BEGIN] = outcome.next.base.begin;
		state[GX_STATE_COUNT] = outcome.next.base.count;
		state[GX_STATE_DOUBTFUL] = outcome.doubtful;
		for (uint32_t table = 0; table < plan->ntables; table++)
			state[GX_STATE_ROWS + table] = gx_match_row(&outcome.match, table);
	}
}

/* Adds the whole matches among a leaf's candidates to their groups. */
GX_INLINE void
gx_step_total_rows(const GxRowStep *step, uint32_t begin, uint32_t end)
{
	const GxGroupSet *set = &step->plan.goal->set;
	uint64_t held[1 + GX_GROUP_MAX_MEASURES], own[1 + GX_GROUP_MAX_MEASURES];
	uint64_t held_group = GX_NO_GROUP, group;

	/* The join will start over, and a full table is slow to search. */
	if (!step->totals.direct && gx_atomic_read(step->totals.flags) == GX_GROUPS_TOO_MANY)
		return;
	for (uint32_t item = begin, parent = 0; item < end; item++)
	{
		GxRowOutcome outcome = {gx_match_of(NULL)};

		parent = gx_batch_parent(&step->parents, parent, step->first + item);
		if (!gx_try_candidate(step, parent, step->first + item, &outcome))
			continue;
		if (outcome.doubtful || !gx_match_group(&step->plan, &outcome.match, &group, own))
		{
			gx_totals_flag(&step->totals, GX_GROUPS_DOUBTFUL);
			continue;
		}
#ifndef __CUDA_ARCH__
		/* An atomic addition would wait for its slot, and let nothing else be read meanwhile. */
		if (group != held_group)
			__builtin_prefetch(gx_totals_probe(&step->totals, group, 0), 1);
#endif
		if (group != held_group && held_group != GX_NO_GROUP)
			gx_totals_add(&step->totals, set, held_group, held);
		for (uint32_t i = 0; i < gx_group_totals(set); i++)
			/* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): a held group has totals */
			held[i] = group == held_group ? gx_measure_fold(gx_total_kind(set, i), held[i], own[i])
										  : own[i];
		held_group = group;
	}
	if (held_group != GX_NO_GROUP)
		gx_totals_add(&step->totals, set, held_group, held);
}

/* Counts again the listed matches of parents that reach the threshold. Items are those. */
GX_INLINE void
gx_step_prune_rows(const GxRowStep *step, uint32_t begin, uint32_t end)
{
	for (uint32_t item = begin; item < end; item++)
	{
		const uint32_t *state = gx_batch_state(&step->plan, &step->parents, item);

		step->batch.offsets[item] = step->parents.offsets[item + 1] > step->parents.offsets[item] &&
									((uint64_t) state[GX_STATE_COUNT] << 32 |
									 state[GX_STATE_BEGIN]) >= step->totals.threshold;
	}
}

/* An output as stored. */
GX_INLINE GxKey
gx_output_cell(const GxRowPlan *plan, const GxRowMatch *match, uint32_t input, GxRowValue value)
{
	const GxInputView *view = &plan->inputs[input];
	const GxRunView *run = &plan->runs[view->table * GX_ROW_MAX_RUNS];
	uint64_t place = (uint64_t) value.value;

	if (value.mark != 0 || !view->is_place)
		return value.mark == GX_MARK_MINUS_ZERO ? GX_MINUS_ZERO : value.value;
	while (match->rows[view->table] >= run->end)
		run++;
	return (GxKey) (plan->members[run->first_member + (place >> 48)].part << 48 |
					place << 16 >> 16);
}

/* Writes the cells of the listed matches of parents. Items are those. */
GX_INLINE void
gx_step_write_matches(const GxRowStep *step, uint32_t begin, uint32_t end)
{
	const GxRowGoal *goal = step->plan.goal;

	for (uint32_t item = begin, parent = 0; item < end; item++)
	{
		GxKey *cells = step->cells + (size_t) item * (goal->noutputs + 1);
		const uint32_t *state;
		GxRowMatch match;
		uint64_t flags;

		parent = gx_batch_parent(&step->parents, parent, item);
		state = gx_batch_state(&step->plan, &step->parents, parent);
		match = gx_match_of(state + GX_STATE_ROWS);
		flags = state[GX_STATE_DOUBTFUL] ? GX_ROW_DOUBTFUL : 0;
		for (uint32_t i = 0; i < goal->noutputs; i++)
		{
			GxRowValue value = gx_match_value(&step->plan, &match, goal->outputs[i]);

			cells[i] = gx_output_cell(&step->plan, &match, goal->outputs[i], value);
			flags |= (uint64_t) (value.mark == GX_MARK_NULL) << i;
		}
		cells[goal->noutputs] = (GxKey) flags;
	}
}

/* Items are the slots of the table of groups, in this step and the next. */
GX_INLINE void
gx_step_rank_groups(const GxRowStep *step, uint32_t begin, uint32_t end)
{
	for (uint32_t slot = begin; slot < end; slot++)
		if (*gx_totals_slot(&step->totals, slot) != 0)
			gx_offer_rank(&step->totals, slot,
						  gx_slot_ranks(&step->totals, step->plan.goal, slot).worst);
}

/* Copies the groups that reach the threshold to cells, after their number, as far as they fit. */
GX_INLINE void
gx_step_collect_groups(const GxRowStep *step, uint32_t begin, uint32_t end)
{
	const GxRowTotals *totals = &step->totals;

	for (uint32_t slot = begin; slot < end; slot++)
	{
		const uint64_t *words = gx_totals_slot(totals, slot);
		uint32_t at;

		if (*words == 0 || (totals->threshold > 0 &&
							gx_slot_ranks(totals, step->plan.goal, slot).best < totals->threshold))
			continue;
		at = gx_atomic_add((uint32_t *) step->cells, 1);
		for (uint32_t i = 0; i < totals->words && at < step->batch.size; i++)
			step->cells[1 + (size_t) at * totals->words + i] = (GxKey) words[i];
	}
}

GX_END_C

#endif
