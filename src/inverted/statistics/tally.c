/*
 * tally.c
 *	  Brings a sum over the visible rows of an index's large segments up to date, by the rows that
 *	  have flipped since any backend last had it.
 *
 * A value in the memo is of use only to a backend whose history has its state. One that queries
 * less often than others commit misses most states, so each sum is also kept for the anchor.
 */
#include "postgres.h"

#include "core/inverted/expand.h"
#include "inverted/statistics/memo.h"
#include "inverted/statistics/tally.h"

/* The values at anchors have ways of their own, which the frequent others do not overwrite. */
static GxId
anchor_key(const GxTally *tally)
{
	return gx_id_extend(tally->key, 0);
}

GxDatedSum
gx_tally_recall(const GxTally *tally)
{
	const GxHistory *history = tally->history;
	GxMemos memos = gx_memo_read(tally->key);
	GxDatedSum latest = {0};
	int way = gx_history_find(history, memos.states, GX_MEMO_WAYS, &latest.flips);

	if (way >= 0)
		latest.sum = memos.counts[way];
	for (const GxMoment *anchor = history->anchors; anchor < history->anchors + GX_ANCHORS;
		 anchor++)
	{
		uint64 sum;

		if (anchor->flips > latest.flips && gx_memo_find(anchor_key(tally), anchor->state, &sum))
			latest = (GxDatedSum){sum, anchor->flips};
	}
	return latest;
}

/* Keeps the flips of the rows that the policy passes. Returns false if that cannot be told here. */
static bool
keep_permitted(const GxCensus *census, GxFlip *flips, uint32 *nflips)
{
	const GxInvRequest *policy;
	uint32 kept = 0;

	if (census->description == NULL)
		return true;
	policy = &census->description->policy->request;
	if (!gx_policy_is_by_values(policy))
		return false;
	for (uint32 i = 0; i < *nflips; i++)
		if (gx_policy_passes(policy, &census->readers[flips[i].segment], flips[i].row))
			flips[kept++] = flips[i];
	*nflips = kept;
	return true;
}

/*
 * Adds what the flips in one segment do to a group's count. Returns false if that takes more
 * look-ups than are left in a budget.
 */
static bool
add_group_flips(const GxTally *tally, int segment, const GxFlip *flips, uint32 nflips,
				int64 *budget, int64 *change)
{
	const GxInvReader *reader = &tally->census->readers[segment];
	uint32 rows[GX_MAX_FLIPS];
	bool visible[GX_MAX_FLIPS];
	bool held[GX_MAX_FLIPS];
	uint32 nrows = 0;

	for (const GxFlip *flip = flips; flip < flips + nflips; flip++)
	{
		rows[nrows] = flip->row;
		visible[nrows] = flip->visible;
		held[nrows] = false;
		nrows += flip->segment == segment;
	}
	for (uint32 i = 0; nrows > 0 && i < tally->group->nterms; i++)
	{
		const GxGroupTerm *term = &tally->group->terms[i];
		int column = term->column + tally->census->shift;
		GxInvSpan span;

		if (gx_inv_goes_by_spelling(term->pattern.kind))
			return false;
		span = gx_inv_expand(reader, column, &term->pattern).span;
		if ((*budget -= (int64) span.count * nrows) < 0)
			return false;
		for (uint32 number = span.first; number < span.first + span.count; number++)
			gx_inv_list_probe(reader, gx_inv_entry(reader, column, number, NULL), rows, nrows,
							  held);
	}
	for (uint32 i = 0; i < nrows; i++)
		*change += held[i] ? (visible[i] ? 1 : -1) : 0;
	return true;
}

/* The values of a text column are its lengths. */
static int64
share_of_total(const GxTally *tally, const GxFlip *flip)
{
	const GxInvReader *reader = &tally->census->readers[flip->segment];
	const GxInvArray *lengths = &reader->columns[tally->column].values;
	int64 length = (int64) gx_inv_value(reader, lengths, flip->row);

	return tally->tallied == GX_TALLY_LENGTH ? length : !gx_inv_null(reader, lengths, flip->row);
}

/* Takes a value forward or back to the time when there had been so many flips. */
static bool
move_to(const GxTally *tally, uint64 to, GxDatedSum *value)
{
	GxFlip flips[GX_MAX_FLIPS];
	uint32 nflips =
		gx_history_flips(tally->history, Min(value->flips, to), Max(value->flips, to), flips);
	int64 budget = GX_MAX_FLIPS;
	int64 change = 0;

	if (nflips > 0 && !keep_permitted(tally->census, flips, &nflips))
		return false;
	for (uint32 i = 0; tally->tallied != GX_TALLY_GROUP && i < nflips; i++)
		change += (flips[i].visible ? 1 : -1) * share_of_total(tally, &flips[i]);
	for (int i = 0; tally->tallied == GX_TALLY_GROUP && nflips > 0 && i < tally->history->nlarge;
		 i++)
		if (!add_group_flips(tally, i, flips, nflips, &budget, &change))
			return false;
	*value = (GxDatedSum){value->sum + (to > value->flips ? change : -change), to};
	return true;
}

/* Gives the memo the value at the latest anchor, and goes on from there if that is nearer. */
static void
share_at_anchor(const GxTally *tally, GxDatedSum *value)
{
	GxMoment anchor = tally->history->anchors[0];
	GxDatedSum anchored = *value;
	uint64 sum;

	if (!gx_history_reaches(tally->history, anchor.flips) ||
		gx_memo_find(anchor_key(tally), anchor.state, &sum) ||
		!move_to(tally, anchor.flips, &anchored))
		return;
	gx_memo_write(anchor_key(tally), anchor.state, anchored.sum);
	if (anchored.flips > value->flips)
		*value = anchored;
}

bool
gx_tally_update(const GxTally *tally, GxDatedSum *value)
{
	const GxHistory *history = tally->history;
	uint64 sum;

	if (!gx_history_reaches(history, value->flips))
		return false;
	share_at_anchor(tally, value);
	if (!move_to(tally, history->nflips, value))
		return false;
	if (!gx_memo_find(tally->key, history->state, &sum))
		gx_memo_write(tally->key, history->state, value->sum);
	return true;
}
