/*
 * totals.h
 *	  What becomes of a whole match: the totals of its group, and its rank among the best.
 *
 * A group's keys are packed into one number, a digit for each. All threads share one table of
 * groups, which is direct if it has a slot for each such number, and otherwise hashed.
 *
 * The best k are found without a heap. Each row or group offers its rank to one of many strips,
 * which keep their greatest. The k-th greatest of those is a threshold that k of them reach.
 */
#ifndef GX_GRAPH_ROWJOIN_TOTALS_H
#define GX_GRAPH_ROWJOIN_TOTALS_H

#ifdef __CUDACC__
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#endif

#include "core/graph/csr/device.h"
#include "core/graph/rowjoin/plan.h"

#define GX_NO_GROUP UINT64_MAX
#define GX_MAX_PROBES 128

/* The request's end, with the digits of its keys. A key's last digit is NULL. */
typedef struct GxRowGoal
{
	uint32_t end;
	uint32_t noutputs;
	uint8_t outputs[GX_ROW_MAX_INPUTS];
	GxRowBest best;
	GxGroupSet set;
	GxKey lows[GX_GROUP_MAX_KEYS];
	uint64_t radices[GX_GROUP_MAX_KEYS];
} GxRowGoal;

typedef struct GxRowTotals
{
	uint64_t *flags; /* followed by the strips, and then by the slots */
	uint64_t *slots; /* each is its group's number + 1, or 0, and then the totals */
	uint64_t threshold;
	uint32_t nstrips; /* 0, or a power of two */
	uint32_t nslots;  /* a power of two, unless direct */
	uint32_t words;	  /* of a slot */
	bool direct;
} GxRowTotals;

/* Greater ranks come first. Values that tie in rank need not be equal. */
typedef struct GxRowRanks
{
	uint64_t best;
	uint64_t worst;
} GxRowRanks;

GX_INLINE GxRowRanks
gx_ranks_of(GxRowBest order, GxInterval value)
{
	uint32_t kind = order.descending ? GX_MEASURE_MAX : GX_MEASURE_MIN;
	uint64_t low = gx_measure_extreme(kind, (uint64_t) value.low);
	uint64_t high = gx_measure_extreme(kind, (uint64_t) value.high);
	uint64_t null = order.nulls_first ? UINT64_MAX : 0;
	GxRowRanks ranks = {GX_MAX(low, high), GX_MIN(low, high)};

	if (!(value.may & GX_MAY_BE_VALUE))
		ranks.best = ranks.worst = null;
	else if (value.may & GX_MAY_BE_NULL)
	{
		ranks.best = GX_MAX(ranks.best, null);
		ranks.worst = GX_MIN(ranks.worst, null);
	}
	return ranks;
}

/* Returns the old value. */
GX_INLINE uint64_t
gx_atomic_swap_if(uint64_t *address, uint64_t expected, uint64_t value)
{
#ifdef __CUDA_ARCH__
	return atomicCAS((unsigned long long *) address, expected, value);
#else
	__atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_RELAXED,
								__ATOMIC_RELAXED);
	return expected;
#endif
}

GX_INLINE uint64_t
gx_atomic_read(const uint64_t *address)
{
#ifdef __CUDA_ARCH__
	return *(const volatile uint64_t *) address;
#else
	return __atomic_load_n(address, __ATOMIC_RELAXED);
#endif
}

/* Folds one total into another that threads share. */
GX_INLINE void
gx_atomic_fold(uint32_t kind, uint64_t *total, uint64_t other)
{
	if (other == 0)
		return;
	if (!gx_measure_is_float(kind) && !gx_measure_is_extreme(kind))
		gx_atomic_add_wide(total, other);
#ifdef __CUDA_ARCH__
	else if (gx_measure_is_float(kind))
		atomicAdd((double *) total, gx_measure_float(other));
#endif
	else
		for (uint64_t old = gx_atomic_read(total), seen; gx_measure_fold(kind, old, other) != old;
			 old = seen)
			if ((seen = gx_atomic_swap_if(total, old, gx_measure_fold(kind, old, other))) == old)
				break;
}

/* Of two flags, the greater makes the other moot. */
GX_INLINE void
gx_totals_flag(const GxRowTotals *totals, uint64_t flag)
{
	gx_atomic_fold(GX_MEASURE_MAX, totals->flags, flag);
}

GX_INLINE void
gx_offer_rank(const GxRowTotals *totals, uint64_t item, uint64_t rank)
{
	if (rank > totals->threshold)
		gx_atomic_fold(GX_MEASURE_MAX, &totals->flags[1 + (gx_mix(item) & (totals->nstrips - 1))],
					   rank);
}

GX_INLINE uint64_t *
gx_totals_slot(const GxRowTotals *totals, uint64_t slot)
{
	return totals->slots + slot * totals->words;
}

/* Where a group is sought after so many other slots. */
GX_INLINE uint64_t *
gx_totals_probe(const GxRowTotals *totals, uint64_t group, int probe)
{
	return gx_totals_slot(totals,
						  totals->direct ? group : (gx_mix(group) + probe) & (totals->nslots - 1));
}

/* Returns NULL if the table is too full. */
GX_INLINE uint64_t *
gx_totals_find(const GxRowTotals *totals, uint64_t group)
{
	for (int probe = 0; probe < GX_MAX_PROBES; probe++)
	{
		uint64_t *words = gx_totals_probe(totals, group, probe);
		uint64_t held = gx_atomic_read(words);

		if (held == 0)
			held = gx_atomic_swap_if(words, 0, group + 1);
		if (held == 0 || held == group + 1)
			return words + 1;
	}
	gx_totals_flag(totals, GX_GROUPS_TOO_MANY);
	return NULL;
}

/* On the GPU, the lanes of a warp that have one group first add up among themselves. */
GX_INLINE void
gx_totals_add(const GxRowTotals *totals, const GxGroupSet *set, uint64_t group, const uint64_t *own)
{
#ifdef __CUDA_ARCH__
	namespace cg = cooperative_groups;
	auto peers = cg::labeled_partition(cg::coalesced_threads(), (unsigned long long) group);
	uint64_t *shared = peers.thread_rank() == 0 ? gx_totals_find(totals, group) : NULL;
#else
	uint64_t *shared = gx_totals_find(totals, group);
#endif

	for (uint32_t i = 0; i < gx_group_totals(set); i++)
	{
		uint32_t kind = gx_total_kind(set, i);
		uint64_t total = own[i];

#ifdef __CUDA_ARCH__
		if (peers.size() > 1)
			total =
				cg::reduce(peers, total,
						   [kind](uint64_t a, uint64_t b) { return gx_measure_fold(kind, a, b); });
#endif
		if (shared != NULL)
			gx_atomic_fold(kind, &shared[i], total);
	}
}

/*
 * Gives a match's group and, unless own is NULL, what it adds to each total. Returns false if one
 * of those values is not certain.
 */
GX_INLINE bool
gx_match_group(const GxRowPlan *plan, const GxRowMatch *match, uint64_t *group, uint64_t *own)
{
	const GxRowGoal *goal = plan->goal;

	*group = 0;
	for (uint32_t i = 0; i < goal->set.nkeys; i++)
	{
		GxInterval key = gx_match_evaluate(plan, match, goal->set.keys[i]);
		uint64_t digit = (uint64_t) key.low - (uint64_t) goal->lows[i];

		if (!gx_is_certain(key) || (key.may == GX_MAY_BE_VALUE && digit >= goal->radices[i] - 1))
			return false;
		*group =
			*group * goal->radices[i] + (key.may == GX_MAY_BE_NULL ? goal->radices[i] - 1 : digit);
	}
	for (uint32_t i = 0; i < goal->set.nmeasures; i++)
	{
		GxMeasure measure = goal->set.measures[i];
		GxInterval filter = gx_exactly(1), value = filter;

		if (measure.filter != GX_NO_INPUT)
			filter = gx_match_evaluate(plan, match, measure.filter);
		if (measure.input != GX_NO_INPUT && gx_may_be_true(filter))
			value = gx_match_evaluate(plan, match, measure.input);
		if (!gx_is_certain(filter) || !gx_is_certain(value))
			return false;
		if (own != NULL)
			own[1 + i] = gx_measure_row(measure.kind, value.low,
										gx_may_be_true(filter) && value.may == GX_MAY_BE_VALUE);
	}
	if (own != NULL)
		own[0] = 1;
	return true;
}

/* A group's ranks. A total of 0 may stand for NULL. */
GX_INLINE GxRowRanks
gx_slot_ranks(const GxRowTotals *totals, const GxRowGoal *goal, uint32_t slot)
{
	uint32_t kind = gx_total_kind(&goal->set, goal->best.total);
	uint64_t total = gx_totals_slot(totals, slot)[1 + goal->best.total];
	GxInterval value = gx_exactly(
		(int64_t) (gx_measure_is_extreme(kind) ? gx_measure_extreme(kind, total) : total));

	if (gx_measure_is_float(kind))
		value = gx_exactly(gx_float8_ordinal(gx_measure_float(total)));
	return gx_ranks_of(goal->best, total == 0 ? gx_hull(value, gx_null()) : value);
}

#endif
