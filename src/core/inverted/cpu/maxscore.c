/*
 * maxscore.c
 *	  Finds, on the CPU, the rows that may enter a ranking, by block-max MaxScore.
 *
 * The threshold is the score that a row needs to enter the best so far. Terms are ordered by the
 * most they can earn. In each window, the weakest terms whose bounds there add up to less than the
 * threshold are optional: a row that holds only those cannot enter. The others are essential.
 *
 * The essential lists, and the optional ones that are cheaper to read than to search, are added up
 * in the accumulator. Rows that are in reach then are searched for in the remaining lists, and
 * those that stay in reach are scored exactly.
 *
 * The accumulator reads no lengths: a posting counts for the most that its frequency earns in its
 * block. Every bound is rounded up, so pruning never changes the result.
 */
#include "core/inverted/cpu/bounds.h"
#include "core/inverted/cpu/cost.h"
#include "core/inverted/sort.h"

/* So many postings go through the accumulator in the time that one candidate takes. */
#define POSTINGS_PER_CANDIDATE 8

/* Of the postings that are too weak on their own, about this share meet others and come out. */
#define MEETING_SHARE (1.0 / 64)

/* Few postings earn more than this many times what is usual. */
#define UNUSUAL 1.25

/* Candidates are not pruned after a list with fewer postings than one for each this many. */
#define CANDIDATES_PER_POSTING 16

/* What a window's count of candidates still weighs one window later. */
#define FADING 0.9

/* The first window is small, since there is no threshold yet. */
#define FIRST_SPAN 512

typedef struct Term
{
	GxInvScorer *scorer;
	GxInvCursor cursor; /* runs ahead of the scorer's */
	uint32_t block;		/* no earlier one reaches the window */
	double usual;		/* that it adds to a row of average length */
	double most;		/* that it adds to any row's score */
	double bound;		/* on what it and all weaker terms add in this window */
} Term;

typedef struct Search
{
	GxInvRanker *ranker;
	Term *terms; /* the weakest first */
	uint32_t nterms;
	GxInvEstimate match;
	uint32_t span;
	double survivors; /* rows that would come out of the accumulator, as in late windows */
	double scale;	  /* the window's levels to a score of 1 */
} Search;

static double
block_bound(const GxInvRanker *ranker, const GxInvScorer *scorer, GxInvBound bound)
{
	return gx_inv_score_bound(ranker, scorer, gx_inv_bound_saturation(scorer->part, bound));
}

static Term
open_term(const GxInvRanker *ranker, GxInvScorer *scorer)
{
	const GxInvColumn *column = &ranker->scope.reader->columns[scorer->part->column];
	const GxInvCursor *cursor = &scorer->cursor;
	double average = (double) column->total_length / GX_MAX(column->values.present, 1);
	Term term = {scorer, *cursor};

	term.usual = gx_inv_score_bound(
		ranker, scorer, gx_inv_saturation(scorer->part, 1, (uint32_t) fmin(average, INT32_MAX)));

	/* A skip table's last entry spans the whole list. */
	term.most = block_bound(ranker, scorer,
							cursor->table == NULL ? cursor->block.bound
												  : cursor->table[cursor->nblocks].bound);
	return term;
}

static void
open_terms(Search *search)
{
	GxInvRanker *ranker = search->ranker;
	Term *opened = GX_INV_TAKE(ranker->scope.arena, Term, ranker->nscorers);
	GxInvKeyed *order = GX_INV_TAKE(ranker->scope.arena, GxInvKeyed, ranker->nscorers);

	for (uint32_t i = 0; i < ranker->nscorers; i++)
	{
		opened[i] = open_term(ranker, &ranker->scorers[i]);
		order[i] = (GxInvKeyed){gx_inv_double_key(opened[i].most), i};
	}
	gx_inv_sort(order, ranker->nscorers, NULL, NULL);
	search->nterms = ranker->nscorers;
	search->terms = GX_INV_TAKE(ranker->scope.arena, Term, search->nterms);
	for (uint32_t i = 0; i < search->nterms; i++)
		search->terms[i] = opened[order[i].item];
}

/* The most that a term adds to the score of a row of the window. */
static double
window_bound(const GxInvRanker *ranker, Term *term)
{
	const GxInvCursor *cursor = &term->cursor;
	GxInvBound bound = GX_INV_EMPTY_BOUND;

	if (cursor->row >= ranker->window.end)
		return 0;

	/* A dense list has so many blocks in a window that their bound is about that of the list. */
	if (cursor->table == NULL || (uint64_t) cursor->rows * 8 > cursor->segment->rows)
		return term->most;
	term->block = gx_inv_cursor_find_block(cursor, term->block, ranker->window.begin);
	for (uint32_t i = term->block;
		 i < cursor->nblocks && cursor->table[i].first_row < ranker->window.end; i++)
		gx_inv_bound_widen(&bound, cursor->table[i].bound);
	return block_bound(ranker, term->scorer, bound);
}

/* Sets the window's bounds, and returns the number of optional terms. */
static uint32_t
bound_window(Search *search)
{
	uint32_t optional = 0;
	double sum = 0;

	for (Term *term = search->terms; term < search->terms + search->nterms; term++)
	{
		/* The sums only rise, so the optional terms are the first ones. */
		term->bound = sum += window_bound(search->ranker, term);
		optional += sum < search->ranker->threshold;
	}
	return optional;
}

/* The most that the count weakest terms add in this window. */
static inline double
weakest_bound(const Search *search, uint32_t count)
{
	return count == 0 ? 0 : search->terms[count - 1].bound;
}

/* The rows in the lists of all but the count weakest terms. */
static double
rows_above(const Search *search, uint32_t count)
{
	double rows = 0;

	for (uint32_t i = count; i < search->nterms; i++)
		rows += search->terms[i].cursor.rows;
	return rows;
}

/* How many of the optional terms are cheaper to search for candidates than to accumulate. */
static uint32_t
count_searched(const Search *search, uint32_t optional)
{
	double read = rows_above(search, optional);
	double passing = read; /* postings that would come out of the accumulator on their own */
	uint32_t weakest = optional;

	/* Reading one more list raises the level that rows need, so fewer are searched for. */
	for (; optional > 0; optional--)
	{
		double needed = search->ranker->threshold - weakest_bound(search, optional);

		for (; weakest < search->nterms && search->terms[weakest].usual * UNUSUAL < needed;
			 weakest++)
			passing -= search->terms[weakest].cursor.rows;
		if (search->terms[optional - 1].cursor.rows >
			(passing + read * MEETING_SHARE) * POSTINGS_PER_CANDIDATE)
			break;
		read += search->terms[optional - 1].cursor.rows;
	}
	return optional;
}

/* Puts a list in the accumulator, but for the blocks that the other terms cannot bring in reach. */
GX_INV_HOT static void
accumulate_term(Search *search, uint32_t number)
{
	GxInvRanker *ranker = search->ranker;
	Term *term = &search->terms[number];
	GxInvCursor *cursor = &term->cursor;

	/* All the terms, less this one: its own share is the step between two running sums. */
	double others =
		weakest_bound(search, search->nterms) - term->bound + weakest_bound(search, number);
	uint8_t least = gx_inv_level((ranker->threshold - others) * search->scale);
	float whole = gx_inv_whole_level(ranker, term->scorer, search->scale);
	bool alone = ranker->accumulator.nlogged == 0;

	for (gx_inv_cursor_seek(cursor, ranker->window.begin); cursor->row < ranker->window.end;)
	{
		uint8_t grades[GX_INV_GRADES];

		/* A skipped block that runs past the window stays, as the next window has other bounds. */
		if (gx_inv_grade_block(term->scorer->part, whole, cursor->block.bound, grades) >= least)
			gx_inv_accumulate_block(&ranker->accumulator, cursor, &ranker->window, grades, alone);
		else if (cursor->block.last_row < ranker->window.end)
			gx_inv_cursor_next_block(cursor);
		else
			break;
	}
}

/* Takes the candidates from the lists of all but the searched terms. */
static void
accumulate_window(Search *search, uint32_t searched)
{
	GxInvRanker *ranker = search->ranker;
	double needed = ranker->threshold - weakest_bound(search, searched);

	/* With no threshold yet, any posting takes its row to the top level. */
	search->scale = needed > 0 ? gx_inv_level_scale(ranker->threshold) : HUGE_VAL;
	for (uint32_t i = searched; i < search->nterms; i++)
		accumulate_term(search, i);
	ranker->ncandidates = gx_inv_accumulator_drain(&ranker->accumulator, &ranker->window,
												   gx_inv_level(needed * search->scale),
												   ranker->candidates, ranker->levels);
}

/* Drops the candidates that their levels, their points and rest more cannot bring in reach. */
GX_INV_HOT static void
prune(Search *search, double rest)
{
	GxInvRanker *ranker = search->ranker;
	double needed = ranker->threshold / GX_INV_SUM_MARGIN - rest;
	double unit = 1 / search->scale;
	uint32_t kept = 0;

	for (uint32_t i = 0; i < ranker->ncandidates; i++)
	{
		uint16_t offset = ranker->candidates[i];
		uint8_t level = ranker->levels[offset];

		/* The top level stands for any higher sum. | and not ||, so that the loop has no branch. */
		bool keep = (level == GX_INV_TOP_LEVEL) |
					(level * unit + gx_inv_candidate_score(ranker, offset) >= needed);

		gx_inv_keep_bit(ranker->bits, offset, keep);
		ranker->candidates[kept] = offset;
		kept += keep;
	}
	ranker->ncandidates = kept;
}

/* Adds the points of the count weakest terms, strongest first, dropping candidates on the way. */
static void
search_terms(Search *search, uint32_t count)
{
	GxInvRanker *ranker = search->ranker;

	gx_inv_clear_points(ranker);
	while (count-- > 0 && ranker->ncandidates > 0)
	{
		GxInvScorer *scorer = search->terms[count].scorer;

		gx_inv_score_candidates(ranker, scorer);

		/* Pruning is a pass over the candidates, which a rare list does not repay. */
		if (count == 0 ||
			(uint64_t) scorer->cursor.rows * GX_INV_WINDOW_ROWS * CANDIDATES_PER_POSTING >
				(uint64_t) ranker->ncandidates * scorer->cursor.segment->rows)
			prune(search, weakest_bound(search, count));
	}
}

/* Takes the candidates from the matcher, and searches every list for them. */
static void
rank_matches(Search *search)
{
	GxInvRanker *ranker = search->ranker;

	gx_inv_window_fill(&ranker->window, ranker->bits);
	if (ranker->sorter != NULL)
		gx_inv_sorter_screen(ranker->sorter, &ranker->window, ranker->bits);
	gx_inv_match_window(&ranker->matcher, &ranker->window, ranker->bits);
	ranker->ncandidates = gx_inv_window_list(&ranker->window, ranker->bits, ranker->candidates);
	for (uint32_t i = 0; i < ranker->ncandidates; i++)
		ranker->levels[ranker->candidates[i]] = 0;
	search->scale = 1;
	search_terms(search, search->nterms);
}

/* Takes the candidates from the accumulator, and puts them to the cheapest tests first. */
static void
rank_accumulated(Search *search, uint32_t searched)
{
	GxInvRanker *ranker = search->ranker;
	const GxInvScope *scope = &ranker->scope;

	GX_ASSERT(searched < search->nterms);
	accumulate_window(search, searched);

	/* A moving average, scaled from the window to the segment, for rank_window's choice. */
	search->survivors += (double) ranker->ncandidates * scope->reader->segment->rows /
						 GX_MAX(ranker->window.end - ranker->window.first, GX_INV_WINDOW_ROWS / 8) *
						 (1 - FADING);
	for (uint32_t i = 0; i < scope->query->nfilters && ranker->ncandidates > 0; i++)
		ranker->ncandidates =
			gx_inv_check_rows(scope->reader, &ranker->matcher.checks[i], &ranker->window,
							  ranker->candidates, ranker->ncandidates);
	if (ranker->ncandidates == 0)
		return;
	for (uint32_t i = 0; i < GX_MIN(ranker->ncandidates, 4 * GX_INV_HITS_AHEAD); i++)
		gx_inv_prefetch(scope->reader, search->terms[searched].scorer->lengths,
						ranker->window.first + ranker->candidates[i]);
	gx_inv_window_mark(&ranker->window, ranker->candidates, ranker->ncandidates, ranker->bits);
	if (ranker->sorter != NULL && ranker->sorter->screens != 0)
	{
		gx_inv_sorter_screen(ranker->sorter, &ranker->window, ranker->bits);
		ranker->ncandidates = gx_inv_window_list(&ranker->window, ranker->bits, ranker->candidates);
	}
	search_terms(search, searched);
	if (ranker->ncandidates > 0 && (scope->query->nnodes > 0 || scope->reader->segment->dead > 0))
	{
		gx_inv_match_program(&ranker->matcher, &ranker->window, ranker->bits);
		ranker->ncandidates = gx_inv_window_list(&ranker->window, ranker->bits, ranker->candidates);
	}

	/* Levels were only bounds, so the accumulated terms are now scored for the few rows left. */
	for (uint32_t i = searched; i < search->nterms && ranker->ncandidates > 0; i++)
		gx_inv_score_candidates(ranker, search->terms[i].scorer);
}

static void
rank_window(Search *search)
{
	GxInvRanker *ranker = search->ranker;
	uint32_t optional = bound_window(search);

	if (optional == search->nterms)
		return;

	/* A selective program or filter gives fewer candidates than the lists would. */
	if (gx_inv_matching_cost(search->match, search->nterms) <
		gx_inv_accumulating_cost(rows_above(search, optional),
								 ranker->threshold > 0 ? search->survivors : HUGE_VAL))
		rank_matches(search);
	else
		rank_accumulated(search, count_searched(search, optional));
	search->survivors *= FADING;
	gx_inv_offer_candidates(ranker);
}

/* Moves to the next window in which a term that is essential anywhere occurs; false at the end. */
static bool
next_window(Search *search)
{
	GxInvRanker *ranker = search->ranker;
	uint32_t from =
		gx_inv_match_next(&ranker->matcher, GX_MAX(ranker->window.end, ranker->scope.begin));
	uint32_t row = GX_INV_END;
	uint64_t essential_rows = 0;
	double sum = 0;

	if (from >= ranker->scope.end)
		return false;
	ranker->threshold = gx_inv_ranker_threshold(ranker, from);
	for (Term *term = search->terms; term < search->terms + search->nterms; term++)
	{
		sum += term->most;
		if (sum < ranker->threshold)
			continue;
		gx_inv_cursor_seek(&term->cursor, from);
		row = GX_MIN(row, term->cursor.row);
		essential_rows += term->cursor.rows;
	}
	if (row >= ranker->scope.end)
		return false;

	/* Each window has a price for every term, so with many terms none is small. */
	essential_rows = GX_MIN(essential_rows, ranker->matcher.root.rows);
	ranker->window = gx_inv_window(
		&ranker->scope, row,
		GX_MIN(search->span, gx_inv_window_span(&ranker->scope, essential_rows * search->nterms)));
	search->span = GX_MIN(2 * search->span, GX_INV_WINDOW_ROWS);
	return true;
}

void
gx_inv_rank_by_terms(GxInvRanker *ranker)
{
	const GxInvScope *scope = &ranker->scope;
	Search search = {ranker,
					 .match = gx_inv_estimate_match(scope->request, scope->query, scope->readers,
													(uint32_t) (scope->reader - scope->readers)),
					 .span = ranker->best->full ? GX_INV_WINDOW_ROWS : FIRST_SPAN};

	open_terms(&search);
	while (next_window(&search))
	{
		rank_window(&search);
		gx_check_cancel();
	}
}
