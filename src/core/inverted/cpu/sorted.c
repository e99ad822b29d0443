/*
 * sorted.c
 *	  Finds the best rows of a sorted search on the CPU.
 *
 * If the keys read scores, rank.c finds the rows that have one, under the sorter's threshold. All
 * other rows are matched a window at a time, and screened by the sorter's box.
 *
 * Tables are often in the order of a date. Asked for the newest rows, a search from the start would
 * find each row better than all before it. So it then goes back from the end, in growing stretches.
 */
#include "core/inverted/cpu/ranker.h"

#define FIRST_STRETCH GX_INV_ZONE_ROWS
#define GROWTH 4

/* The box goes first if the program may match more than one row in this many. */
#define SCREENED_FIRST 16

void
gx_inv_offer_sorted(GxInvRanker *ranker)
{
	int64_t points[GX_INV_MAX_PARTS];

	for (uint32_t i = 0; i < ranker->ncandidates; i++)
	{
		uint32_t offset = ranker->candidates[i];

		if (ranker->pass != GX_INV_ALL_ROWS)
		{
			double sum = gx_inv_candidate_score(ranker, offset);

			if (sum < ranker->sorter->threshold || (sum == 0) != (ranker->pass == GX_INV_ZERO_ROWS))
				continue;
			for (size_t part = 0; part < ranker->scope.query->nparts; part++)
				points[part] = ranker->points[part * GX_INV_WINDOW_ROWS + offset];
		}
		gx_inv_sorter_offer(ranker->sorter, ranker->window.first + offset, points);
	}
}

static void
sort_window(GxInvRanker *ranker)
{
	const GxInvWindow *window = &ranker->window;
	bool dense = ranker->matcher.root.rows > ranker->scope.reader->segment->rows / SCREENED_FIRST;

	gx_inv_window_fill(window, ranker->bits);
	if (dense)
		gx_inv_sorter_screen(ranker->sorter, window, ranker->bits);
	gx_inv_match_window(&ranker->matcher, window, ranker->bits);
	if (!dense)
		gx_inv_sorter_screen(ranker->sorter, window, ranker->bits);
	ranker->ncandidates = gx_inv_window_list(window, ranker->bits, ranker->candidates);
	if (ranker->pass == GX_INV_ZERO_ROWS)
	{
		gx_inv_clear_points(ranker);
		for (uint32_t i = 0; i < ranker->nscorers && ranker->ncandidates > 0; i++)
			gx_inv_score_candidates(ranker, &ranker->scorers[i]);
	}
	gx_inv_offer_sorted(ranker);
}

/* Windows start small, since the box is whole until the best are enough. */
static void
sort_matches(GxInvRanker *ranker)
{
	const GxInvScope *scope = &ranker->scope;
	uint32_t widest = gx_inv_window_span(scope, ranker->matcher.root.rows);
	uint32_t span = 64;

	for (uint32_t row = scope->begin; gx_inv_sorter_narrow(ranker->sorter, row);
		 row = ranker->window.end)
	{
		row = gx_inv_sorter_next(ranker->sorter, row);
		if (row >= scope->end || (row = gx_inv_match_next(&ranker->matcher, row)) >= scope->end)
			return;
		gx_check_cancel();
		ranker->window = gx_inv_window(scope, row, span);
		sort_window(ranker);
		span = GX_MIN(2 * span, widest);
	}
}

/* Offers the scope's rows that belong to the pass. */
static void
sort_scope(GxInvRanker *ranker)
{
	const GxInvScope *scope = &ranker->scope;
	bool scored = ranker->pass == GX_INV_SCORED_ROWS;

	gx_inv_sorter_init(ranker->sorter, scope, ranker->best,
					   scored ? gx_inv_highest_score(scope->request, scope->query) : 0);
	if (!gx_inv_sorter_narrow(ranker->sorter, scope->begin))
		return;
	gx_inv_arena_reset(scope->arena);
	if (ranker->pass != GX_INV_ALL_ROWS)
		gx_inv_open_scorers(ranker);
	if (scored)
	{
		gx_inv_rank_scored(ranker);
		return;
	}
	gx_inv_matcher_init(&ranker->matcher, scope);
	sort_matches(ranker);
}

/* The end of the last word of the scope's rows that has a match; the scope's start if none has. */
static uint32_t
end_of_matches(GxInvRanker *ranker)
{
	const GxInvScope *scope = &ranker->scope;
	GxInvWindow window = {0};
	uint32_t end = scope->begin;

	gx_inv_arena_reset(scope->arena);
	gx_inv_matcher_init(&ranker->matcher, scope);
	while (gx_inv_match_step(&ranker->matcher, gx_inv_window_span(scope, ranker->matcher.root.rows),
							 &window, ranker->bits))
	{
		uint32_t words = window.words;

		while (words > 0 && ranker->bits[words - 1] == 0)
			words--;
		end = words > 0 ? GX_MIN(window.first + 64 * words, window.end) : end;
	}
	return end;
}

/* Where the newest rows do not match, the stretches start small again at the last that does. */
static void
sort_backwards(GxInvRanker *ranker)
{
	GxInvScope *scope = &ranker->scope;
	uint32_t first = scope->begin;
	uint64_t span = FIRST_STRETCH;

	while (scope->end > first)
	{
		uint32_t end = scope->end;

		scope->begin = end - first > span ? (uint32_t) (end - span) / 64 * 64 : first;
		if (span > GX_INV_WINDOW_ROWS && ranker->best->threshold == GX_INV_NULL_SCORE)
		{
			scope->end = end_of_matches(ranker);
			span = scope->end == scope->begin ? span * GROWTH : FIRST_STRETCH;
			continue;
		}
		sort_scope(ranker);
		scope->end = scope->begin;
		span *= GROWTH;
	}
}

static void
sort_segments(GxInvRanker *ranker, bool backwards)
{
	int count = ranker->scope.nsegments;

	for (int i = 0; i < count; i++)
	{
		if (!gx_inv_scope_enter(&ranker->scope, backwards ? count - 1 - i : i))
			continue;
		if (backwards)
			sort_backwards(ranker);
		else
			sort_scope(ranker);
	}
}

void
gx_inv_rank_sorted(GxInvRanker *ranker)
{
	const GxInvScope *scope = &ranker->scope;
	bool tail = (scope->query->flags & GX_INV_TAIL) != 0;
	bool backwards = gx_inv_later_rows_are_better(scope, scope->readers);
	GxInvSorter sorter;

	ranker->sorter = &sorter;
	if (tail && !gx_inv_reads_scores(scope->request, scope->query))
	{
		ranker->pass = GX_INV_ALL_ROWS;
		sort_segments(ranker, backwards);
	}
	else
		for (ranker->pass = GX_INV_SCORED_ROWS;
			 ranker->pass <= (tail ? GX_INV_ZERO_ROWS : GX_INV_SCORED_ROWS); ranker->pass++)
			sort_segments(ranker, backwards);
	ranker->sorter = NULL;
}
