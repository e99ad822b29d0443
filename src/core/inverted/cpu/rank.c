/*
 * rank.c
 *	  Finds a query's best rows on the CPU.
 *
 * A first pass, in maxscore.c or sweep.c, finds the rows that score. Those that score 0 or NULL
 * are found afterwards, in TID order, if there is room for them. Probes have no lists, so a query
 * with probes takes one pass over every row that matches.
 */
#include <float.h>

#include "core/inverted/cpu/ranker.h"
#include "core/inverted/cpu/unite.h"

/* Probes go through the accumulator if more than one row in this many is a candidate. */
#define SIFTED_SHARE 64

/* A probe with more ranges is taken to span them all. */
#define MOST_SIFTED_RANGES 4

double
gx_inv_ranker_threshold(GxInvRanker *ranker, uint32_t row)
{
	GxInvSorter *sorter = ranker->sorter;

	if (sorter == NULL)
		return gx_inv_best_threshold(ranker->best, &ranker->scope, row);
	return gx_inv_sorter_narrow(sorter, row) ? sorter->threshold : 2 * sorter->highest;
}

void
gx_inv_open_scorers(GxInvRanker *ranker)
{
	const GxInvScope *scope = &ranker->scope;
	const GxInvTerm *terms = &scope->request->terms[scope->query->first_term];
	uint32_t next = 0;

	ranker->scorers = GX_INV_TAKE(scope->arena, GxInvScorer, scope->query->nterms);
	ranker->nscorers = 0;
	for (uint32_t i = 0; i < scope->query->nterms && ranker->pass != GX_INV_NULL_ROWS; i++)
	{
		GxInvScorer *scorer = &ranker->scorers[ranker->nscorers];

		if (terms[i].part == GX_INV_NO_PART)
			continue;
		if (terms[i].kind != GX_INV_WHOLE)
			gx_inv_open_united(&scorer->cursor, scope, terms[i].column,
							   gx_inv_scope_expand(scope, i));
		else
			gx_inv_cursor_open(
				&scorer->cursor, scope->reader,
				gx_inv_lookup_next(scope->reader, terms[i].column,
								   gx_inv_request_text(scope->request, terms[i].text), &next));
		scorer->part = &ranker->parts[terms[i].part];
		scorer->lengths = &scope->reader->columns[terms[i].column].values;
		scorer->weight = terms[i].weight;
		ranker->nscorers += scorer->cursor.rows > 0;
	}
}

void
gx_inv_clear_points(GxInvRanker *ranker)
{
	for (size_t part = 0; part < ranker->scope.query->nparts; part++)
	{
		for (uint32_t i = 0; i < ranker->ncandidates; i++)
			ranker->points[part * GX_INV_WINDOW_ROWS + ranker->candidates[i]] = 0;
	}
}

GX_INV_HOT void
gx_inv_score_candidates(GxInvRanker *ranker, GxInvScorer *scorer)
{
	int64_t *points = ranker->points + (scorer->part - ranker->parts) * GX_INV_WINDOW_ROWS;
	uint32_t first = ranker->window.first;
	GxInvFinder finder;

	gx_inv_finder_init(&finder, &scorer->cursor, &ranker->window, ranker->bits, ranker->candidates,
					   ranker->ncandidates);
	while (gx_inv_finder_next(&finder))
	{
		for (uint32_t i = 0; i < finder.count; i++)
			points[finder.offsets[i]] += gx_inv_posting_points(
				ranker->scope.reader, scorer, finder.postings[i], first + finder.offsets[i]);
	}
}

static bool
score_is_null(const GxInvRanker *ranker, uint32_t row)
{
	const GxInvReader *reader = ranker->scope.reader;

	for (uint32_t parts = ranker->nullable; parts != 0; parts &= parts - 1)
	{
		const GxInvArray *values =
			&reader->columns[ranker->parts[gx_lowest_bit(parts)].column].values;

		gx_inv_touch(reader, values, row, row);
		if (gx_inv_null(reader, values, row))
			return true;
	}
	return false;
}

bool
gx_inv_offer_candidates(GxInvRanker *ranker)
{
	bool tail = (ranker->scope.query->flags & GX_INV_TAIL) != 0;
	bool room = true;

	if (ranker->sorter != NULL)
	{
		gx_inv_offer_sorted(ranker);
		return true;
	}
	for (uint32_t i = 0; i < ranker->ncandidates; i++)
	{
		uint32_t row = ranker->window.first + ranker->candidates[i];
		double score = gx_inv_candidate_score(ranker, ranker->candidates[i]);
		GxInvRankPass pass = score == 0 ? GX_INV_ZERO_ROWS : GX_INV_SCORED_ROWS;

		if (score < ranker->best->threshold)
			continue;
		if (score_is_null(ranker, row))
		{
			pass = GX_INV_NULL_ROWS;
			score = GX_INV_NULL_SCORE;
		}
		if (ranker->pass == GX_INV_ALL_ROWS ? tail || pass == GX_INV_SCORED_ROWS
											: ranker->pass == pass)
			room &= gx_inv_best_offer(ranker->best, &ranker->scope, row, score);
	}
	return room;
}

/* Adds a probe to the accumulator. A NULL may pass for a value, which only loosens the bound. */
static void
accumulate_probe(GxInvRanker *ranker, const GxInvCheck *probe, uint8_t level)
{
	const void *codes = gx_inv_window_codes(ranker->scope.reader, probe->array, &ranker->window);
	uint32_t step = probe->nranges > MOST_SIFTED_RANGES ? probe->nranges : 1;

	for (uint32_t i = 0; i < probe->nranges; i += step)
		gx_inv_accumulate_range(
			&ranker->accumulator, &ranker->window, codes, probe->array->width,
			(GxInvRange){probe->ranges[i].low, probe->ranges[i + step - 1].high}, level);
}

/* Whether only probes for ranges score, so that a row's level bounds its score. */
static bool
probes_can_accumulate(const GxInvRanker *ranker, const GxInvCheck *probes)
{
	for (uint32_t i = 0; i < ranker->scope.query->nprobes; i++)
	{
		if (probes[i].filter->test != GX_INV_IN)
			return false;
	}
	return ranker->pass == GX_INV_ALL_ROWS && ranker->nscorers == 0 && ranker->parts->factor == 1;
}

/* The least score with which a row enters while there is no threshold: above 0 unless zeros do. */
static double
least_score(const GxInvRanker *ranker, const GxInvCheck *probes)
{
	for (uint32_t i = 0; i < ranker->scope.query->nprobes; i++)
	{
		if (probes[i].filter->weight < 0)
			return GX_INV_NULL_SCORE;
	}
	return ranker->scope.query->flags & GX_INV_TAIL ? GX_INV_NULL_SCORE : DBL_MIN;
}

/* Lists the matches whose probes may earn them a threshold that is above 0. */
static uint32_t
accumulate_probes(GxInvRanker *ranker, const GxInvCheck *probes, double threshold)
{
	double scale = gx_inv_level_scale(threshold);
	uint32_t kept = 0;
	uint32_t count;

	for (uint32_t i = 0; i < ranker->scope.query->nprobes; i++)
	{
		if (probes[i].filter->weight > 0)
			accumulate_probe(ranker, &probes[i],
							 gx_inv_level(probes[i].filter->weight * ranker->parts->unit * scale));
	}
	count = gx_inv_accumulator_drain(&ranker->accumulator, &ranker->window,
									 gx_inv_level(threshold * scale), ranker->candidates,
									 ranker->levels);
	for (uint32_t i = 0; i < count; i++)
	{
		ranker->candidates[kept] = ranker->candidates[i];
		kept += gx_bit_test(ranker->bits, ranker->candidates[i]);
	}
	return kept;
}

static void
add_probe(GxInvRanker *ranker, const GxInvCheck *probe)
{
	uint16_t passing[GX_INV_WINDOW_ROOM];
	uint32_t count = ranker->ncandidates;

	memcpy(passing, ranker->candidates, count * sizeof(uint16_t));
	count = gx_inv_check_rows(ranker->scope.reader, probe, &ranker->window, passing, count);
	for (uint32_t i = 0; i < count; i++)
		ranker->points[passing[i]] += (int64_t) probe->filter->weight;
}

/* Scores every matching row, until those of the pass can no longer enter. */
GX_INV_HOT static void
rank_every_row(GxInvRanker *ranker)
{
	const GxInvScope *scope = &ranker->scope;
	const GxInvWindow *window = &ranker->window;
	const GxInvCheck *probes = gx_inv_checks(scope, scope->query->nfilters, scope->query->nprobes);
	bool accumulates = probes_can_accumulate(ranker, probes);
	double least = accumulates ? least_score(ranker, probes) : GX_INV_NULL_SCORE;

	for (uint32_t span = accumulates && ranker->best->full ? GX_INV_WINDOW_ROWS : 64;
		 gx_inv_match_step(&ranker->matcher, span, &ranker->window, ranker->bits);
		 span = GX_MIN(2 * span, GX_INV_WINDOW_ROWS))
	{
		double threshold = fmax(gx_inv_best_threshold(ranker->best, scope, window->begin), least);

		if (accumulates && threshold > 0 &&
			gx_inv_window_count(window, ranker->bits) * SIFTED_SHARE > window->words * 64)
			ranker->ncandidates = accumulate_probes(ranker, probes, threshold);
		else
			ranker->ncandidates = gx_inv_window_list(window, ranker->bits, ranker->candidates);
		gx_inv_clear_points(ranker);
		for (uint32_t i = 0; i < ranker->nscorers && ranker->ncandidates > 0; i++)
			gx_inv_score_candidates(ranker, &ranker->scorers[i]);
		for (uint32_t i = 0; i < scope->query->nprobes && ranker->ncandidates > 0; i++)
			add_probe(ranker, &probes[i]);
		if (ranker->pass == GX_INV_ALL_ROWS)
			gx_inv_offer_candidates(ranker);
		else if (!gx_inv_offer_candidates(ranker) || threshold > 0)
			return;
	}
}

/* The score of all the rows of the pass for zeros, or for NULLs. */
static double
tail_score(GxInvRankPass pass)
{
	return pass == GX_INV_ZERO_ROWS ? 0 : GX_INV_NULL_SCORE;
}

static void
begin_windows(GxInvRanker *ranker)
{
	gx_inv_matcher_init(&ranker->matcher, &ranker->scope);
	gx_inv_accumulator_init(&ranker->accumulator, gx_inv_widest_window(&ranker->scope));
	ranker->window = (GxInvWindow){0};
}

void
gx_inv_rank_scored(GxInvRanker *ranker)
{
	if (ranker->nscorers == 0)
		return;
	begin_windows(ranker);
	if (ranker->matcher.root.rows > 0 && gx_inv_sweep_pays(ranker))
		gx_inv_rank_by_sweep(ranker);
	else
		gx_inv_rank_by_terms(ranker);
}

static void
rank_segment(GxInvRanker *ranker)
{
	GxInvScope *scope = &ranker->scope;
	const GxInvQuery *query = scope->query;
	bool tail = ranker->pass == GX_INV_ZERO_ROWS || ranker->pass == GX_INV_NULL_ROWS;

	if (tail && query->after_score == tail_score(ranker->pass))
		gx_inv_scope_resume(scope);
	ranker->nullable = 0;
	for (uint32_t i = 0; i < query->nparts; i++)
	{
		if (!ranker->parts[i].null_is_zero &&
			scope->reader->columns[ranker->parts[i].column].values.present <
				scope->reader->segment->rows)
			ranker->nullable |= 1u << i;
	}
	if (scope->begin >= scope->end || (ranker->pass == GX_INV_NULL_ROWS && ranker->nullable == 0))
		return;

	gx_inv_open_scorers(ranker);
	if (ranker->pass == GX_INV_SCORED_ROWS)
	{
		gx_inv_rank_scored(ranker);
		return;
	}
	begin_windows(ranker);
	rank_every_row(ranker);
}

static bool
pass_is_needed(const GxInvRanker *ranker, GxInvRankPass pass)
{
	const GxInvQuery *query = ranker->scope.query;
	bool resumes = (query->flags & GX_INV_RESUME) != 0;

	if (query->nprobes > 0 || pass == GX_INV_ALL_ROWS)
		return query->nprobes > 0 && pass == GX_INV_ALL_ROWS;
	if (pass == GX_INV_SCORED_ROWS)
		return !resumes || query->after_score > 0;
	return (query->flags & GX_INV_TAIL) && ranker->best->threshold <= tail_score(pass) &&
		   (!resumes || query->after_score >= tail_score(pass));
}

void
gx_inv_rank_top(const GxInvScope *scope, GxInvBest *best, GxBuffer *points)
{
	GxInvRanker ranker;

	points->sink.size = 0;
	ranker.scope = *scope;
	ranker.best = best;
	ranker.sorter = NULL;
	ranker.parts = &scope->request->parts[scope->query->first_part];
	ranker.points = gx_buffer_extend(points, (size_t) scope->query->nparts * GX_INV_WINDOW_ROWS *
												 sizeof(int64_t));
	if (scope->request->header.flags & GX_INV_SORTED)
	{
		gx_inv_rank_sorted(&ranker);
		return;
	}
	for (ranker.pass = GX_INV_SCORED_ROWS; ranker.pass <= GX_INV_ALL_ROWS; ranker.pass++)
	{
		if (!pass_is_needed(&ranker, ranker.pass))
			continue;
		for (int i = 0; i < scope->nsegments; i++)
		{
			if (gx_inv_scope_enter(&ranker.scope, i))
				rank_segment(&ranker);
		}
	}
}
