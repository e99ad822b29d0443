/*
 * rank.c
 *	  Finds a query's best rows on the CPU.
 *
 * This is MaxScore, a window at a time. Terms are ordered by the most they can earn. In each
 * window, the weakest terms whose bounds there add up to less than the threshold are optional: a
 * row that holds only those cannot enter. The other, essential, lists are read whole and give
 * the candidates, and the optional lists are searched only for the candidates still in reach.
 *
 * Rows that score 0 or NULL are found afterwards, in TID order, if there is room for them.
 * Probes have no lists, so a query with probes scores every row that matches.
 */
#include "core/inverted/cpu/best.h"
#include "core/inverted/cpu/match.h"
#include "core/inverted/sort.h"

/* Covers the rounding of sums of bounds. */
#define MARGIN (1 + 1e-9)

/* Which rows a pass over a segment offers. */
typedef enum Pass
{
	SCORED,
	ZERO,
	NULLS,
	ALL
} Pass;

typedef struct Scorer
{
	GxInvCursor cursor;
	const GxInvPart *part;
	const GxInvArray *lengths;
	int64_t *points; /* the part's */
	float weight;
	double most;  /* it adds to any row's score */
	double bound; /* on what it and all weaker terms add in this window */
} Scorer;

typedef struct Ranker
{
	GxInvScope scope;
	GxInvBest best;
	const GxInvPart *parts;
	int64_t *points; /* for each part, for each row of the window; zero between windows */

	Pass pass;
	GxInvMatcher matcher;
	Scorer *scorers; /* the weakest first */
	uint32_t nscorers;
	uint32_t nullable; /* a bit for each part that makes some scores NULL */

	GxInvWindow window;
	uint64_t bits[GX_INV_WINDOW_WORDS];			 /* of the candidates; also zero between windows */
	uint16_t candidates[GX_INV_WINDOW_ROWS + 1]; /* offsets in the window */
	uint32_t ncandidates;
	bool sorted;
} Ranker;

static double
score_bound(const Scorer *scorer, GxInvBound bound)
{
	float points = scorer->weight * gx_inv_bound_saturation(scorer->part, bound);

	return MARGIN * gx_inv_score_add(0, scorer->part, (int64_t) points);
}

/* Returns false if the segment lacks the term. */
static bool
open_scorer(const Ranker *ranker, const GxInvTerm *term, Scorer *scorer)
{
	const GxInvScope *scope = &ranker->scope;
	GxInvCursor *cursor = &scorer->cursor;

	gx_inv_cursor_open(cursor, scope->reader,
					   gx_inv_lookup(scope->reader, term->column,
									 gx_inv_request_text(scope->request, term->text)));
	if (cursor->rows == 0)
		return false;
	scorer->part = &ranker->parts[term->part];
	scorer->lengths = &scope->reader->columns[term->column].values;
	scorer->points = ranker->points + (size_t) term->part * GX_INV_WINDOW_ROWS;
	scorer->weight = term->weight;
	scorer->most = score_bound(
		scorer, cursor->table == NULL ? cursor->block.bound : cursor->table[cursor->nblocks].bound);
	return true;
}

static void
open_scorers(Ranker *ranker)
{
	const GxInvScope *scope = &ranker->scope;
	const GxInvTerm *terms = &scope->request->terms[scope->query->first_term];
	Scorer *found = GX_INV_TAKE(scope->arena, Scorer, scope->query->nterms);
	GxInvKeyed *order = GX_INV_TAKE(scope->arena, GxInvKeyed, scope->query->nterms);
	uint32_t count = 0;

	for (uint32_t i = 0; i < scope->query->nterms && ranker->pass != NULLS; i++)
	{
		if (terms[i].part == GX_INV_NO_PART || !open_scorer(ranker, &terms[i], &found[count]))
			continue;
		order[count] = (GxInvKeyed){gx_inv_double_key(found[count].most), count};
		count++;
	}
	gx_inv_sort(order, count, NULL, NULL);
	ranker->scorers = GX_INV_TAKE(scope->arena, Scorer, count);
	ranker->nscorers = count;
	for (uint32_t i = 0; i < count; i++)
		ranker->scorers[i] = found[order[i].item];
}

/* The most that a term adds to the score of a row of the window. */
static double
window_bound(const Scorer *scorer, const GxInvWindow *window)
{
	const GxInvCursor *cursor = &scorer->cursor;
	GxInvBound bound = GX_INV_EMPTY_BOUND;

	if (cursor->row >= window->end)
		return 0;
	if (cursor->table == NULL || (uint64_t) cursor->rows * 8 > cursor->segment->rows)
		return scorer->most;
	for (uint32_t i = gx_inv_cursor_find_block(cursor, cursor->number, window->begin);
		 i < cursor->nblocks && cursor->table[i].first_row < window->end; i++)
		gx_inv_bound_widen(&bound, cursor->table[i].bound);
	return score_bound(scorer, bound);
}

/* Keeps the postings of the candidates, from first up to stop, and returns where they then end. */
static inline uint32_t
keep_candidate_postings(const Ranker *ranker, GxInvDecoded *decoded, uint32_t first, uint32_t stop)
{
	uint32_t kept = first;

	for (uint32_t i = first; i < stop; i++)
	{
		uint32_t row = decoded->rows[i];

		decoded->rows[kept] = row;
		decoded->frequencies[kept] = decoded->frequencies[i];
		kept += gx_bit_test(ranker->bits, row - ranker->window.first);
	}
	return kept;
}

/* Adds the points of some postings to their rows, which become candidates if they are not yet. */
static inline void
add_postings(Ranker *ranker, const Scorer *scorer, const uint32_t *rows,
			 const uint32_t *frequencies, uint32_t count)
{
	const GxInvPart part = *scorer->part;
	uint32_t lengths[GX_INV_BLOCK_ROWS];
	float points[GX_INV_BLOCK_ROWS];
	uint32_t first = ranker->window.first;
	uint32_t ncandidates = ranker->ncandidates;

	gx_inv_lengths(ranker->scope.reader, scorer->lengths, rows, count, lengths);
	for (uint32_t i = 0; i < count; i++)
		points[i] = gx_inv_unrounded_points(&part, scorer->weight, frequencies[i], lengths[i]);
	for (uint32_t i = 0; i < count; i++)
	{
		uint32_t offset = rows[i] - first;

		ranker->candidates[ncandidates] = (uint16_t) offset;
		ncandidates += !gx_bit_test(ranker->bits, offset);
		gx_bit_set(ranker->bits, offset);
		scorer->points[offset] += (int64_t) points[i];
	}
	ranker->ncandidates = ncandidates;
}

/* Whether no row of the cursor's block can enter, whatever the other terms add in this window. */
static inline bool
block_is_out_of_reach(const Ranker *ranker, const Scorer *scorer)
{
	double others = ranker->scorers[ranker->nscorers - 1].bound - scorer->bound +
					(scorer == ranker->scorers ? 0 : scorer[-1].bound);

	return others < ranker->best.threshold &&
		   MARGIN * (others + score_bound(scorer, scorer->cursor.block.bound)) <
			   ranker->best.threshold;
}

/* Scores a list's postings in the window: all that are in reach, or only those of the candidates.
 */
GX_INV_HOT static void
score_list(Ranker *ranker, Scorer *scorer, bool all)
{
	const GxInvWindow *window = &ranker->window;
	GxInvCursor *cursor = &scorer->cursor;
	GxInvDecoded decoded;

	if (gx_inv_cursor_seek(cursor, window->begin) < window->end)
		gx_inv_touch(ranker->scope.reader, scorer->lengths, cursor->row, window->end - 1);
	while (cursor->row < window->end)
	{
		uint32_t first = cursor->posting;
		uint32_t stop = gx_inv_window_stop(window, cursor);

		if (!all || stop - first < 4 || !block_is_out_of_reach(ranker, scorer))
		{
			uint32_t end;

			gx_inv_cursor_decode(cursor, stop, &decoded);
			gx_inv_expect(decoded.rows[stop - 1] < window->end);
			end = all ? stop : keep_candidate_postings(ranker, &decoded, first, stop);
			add_postings(ranker, scorer, decoded.rows + first, decoded.frequencies + first,
						 end - first);
		}
		gx_inv_cursor_step_to(cursor, stop);
	}
}

GX_INV_HOT static void
list_candidates(Ranker *ranker)
{
	uint32_t count = 0;

	GX_INV_EACH_BIT(offset, &ranker->window, ranker->bits)
	{
		ranker->candidates[count++] = (uint16_t) offset;
	}
	ranker->ncandidates = count;
	ranker->sorted = true;
}

/* Adds a term's points to the candidates. */
GX_INV_HOT static void
score_candidates(Ranker *ranker, Scorer *scorer)
{
	GxInvCursor *cursor = &scorer->cursor;

	if (!gx_inv_window_seeks(&ranker->window, cursor, ranker->ncandidates))
	{
		score_list(ranker, scorer, false);
		return;
	}
	if (!ranker->sorted && ranker->ncandidates > 1)
		list_candidates(ranker);
	for (uint32_t i = 0; i < ranker->ncandidates; i++)
	{
		uint32_t row = ranker->window.first + ranker->candidates[i];

		if (gx_inv_cursor_seek(cursor, row) != row)
			continue;
		scorer->points[ranker->candidates[i]] +=
			gx_inv_points(scorer->part, scorer->weight, gx_inv_cursor_frequency(cursor),
						  (uint32_t) gx_inv_value(ranker->scope.reader, scorer->lengths, row));
	}
}

/* A row's score from the points it has so far. */
static inline double
score_of(const GxInvPart *parts, size_t nparts, const int64_t *points, uint32_t offset)
{
	double score = 0;

	for (size_t i = 0; i < nparts; i++)
		score = gx_inv_score_add(score, &parts[i], points[i * GX_INV_WINDOW_ROWS + offset]);
	return score;
}

/* Clears a row's points, unless they are to be kept. */
static inline void
keep_points(size_t nparts, int64_t *points, uint32_t offset, bool keep)
{
	for (size_t i = 0; i < nparts; i++)
		points[i * GX_INV_WINDOW_ROWS + offset] &= -(int64_t) keep;
}

static inline void
prune_parts(Ranker *ranker, const GxInvPart *parts, size_t nparts, double needed)
{
	uint64_t kept_bits[GX_INV_WINDOW_WORDS] = {0};
	int64_t *points = ranker->points;
	uint32_t count = ranker->ncandidates;
	uint32_t kept = 0;

	for (uint32_t i = 0; i < count; i++)
	{
		uint16_t offset = ranker->candidates[i];
		bool keep =
			gx_bit_test(ranker->bits, offset) & (score_of(parts, nparts, points, offset) >= needed);

		keep_points(nparts, points, offset, keep);
		ranker->candidates[kept] = offset;
		kept += keep;
	}
	for (uint32_t i = 0; i < kept; i++)
		gx_bit_set(kept_bits, ranker->candidates[i]);
	memcpy(ranker->bits, kept_bits, sizeof(kept_bits));
	ranker->ncandidates = kept;
}

/* Drops the candidates whose bits were cleared, and those that rest more cannot bring in reach. */
GX_INV_HOT static void
prune(Ranker *ranker, double rest)
{
	double needed = ranker->best.threshold / MARGIN - rest;

	/* A lone part is copied, so that it stays in registers. */
	if (ranker->scope.query->nparts == 1)
		prune_parts(ranker, (GxInvPart[]){ranker->parts[0]}, 1, needed);
	else
		prune_parts(ranker, ranker->parts, ranker->scope.query->nparts, needed);
}

static bool
score_is_null(const Ranker *ranker, uint32_t row)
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

/* Offers the candidates that belong to the pass, and clears them. False if one was too low. */
static bool
offer_candidates(Ranker *ranker)
{
	bool tail = (ranker->scope.query->flags & GX_INV_TAIL) != 0;
	size_t nparts = ranker->scope.query->nparts;
	bool room = true;

	for (uint32_t i = 0; i < ranker->ncandidates; i++)
	{
		uint32_t row = ranker->window.first + ranker->candidates[i];
		double score = score_of(ranker->parts, nparts, ranker->points, ranker->candidates[i]);
		bool null;
		Pass pass;

		keep_points(nparts, ranker->points, ranker->candidates[i], false);
		gx_inv_keep_bit(ranker->bits, ranker->candidates[i], false);
		if (score < ranker->best.threshold)
			continue;
		null = score_is_null(ranker, row);
		pass = null ? NULLS : score == 0 ? ZERO : SCORED;
		if (ranker->pass == ALL ? tail || pass == SCORED : ranker->pass == pass)
			room &= gx_inv_best_offer(&ranker->best, &ranker->scope, row,
									  null ? GX_INV_NULL_SCORE : score);
	}
	ranker->ncandidates = 0;
	return room;
}

/* Sets the window's bounds, and returns the number of optional terms. */
static uint32_t
bound_window(Ranker *ranker)
{
	uint32_t optional = 0;
	double sum = 0;

	for (uint32_t i = 0; i < ranker->nscorers; i++)
	{
		sum += window_bound(&ranker->scorers[i], &ranker->window);
		ranker->scorers[i].bound = sum;
		optional += sum < ranker->best.threshold;
	}
	return optional;
}

/* Whether it is cheaper to take the candidates from the matcher than from the essential lists. */
static bool
matching_is_cheaper(const Ranker *ranker, uint32_t optional)
{
	uint64_t essential_rows = 0;

	for (uint32_t i = optional; i < ranker->nscorers; i++)
		essential_rows += ranker->scorers[i].cursor.rows;
	return ranker->matcher.passing * 2 <= (double) essential_rows &&
		   essential_rows > ranker->scope.end / 128;
}

/* Adds the points of the weakest terms, strongest first, dropping candidates where that pays. */
static void
score_optional_terms(Ranker *ranker, uint32_t optional)
{
	for (Scorer *scorer = ranker->scorers + optional;
		 scorer-- > ranker->scorers && ranker->ncandidates > 0;)
	{
		if (scorer->cursor.row >= ranker->window.end)
			continue;
		if ((uint64_t) scorer->cursor.rows * GX_INV_WINDOW_ROWS * 4 >
			(uint64_t) ranker->ncandidates * ranker->scope.end)
			prune(ranker, scorer->bound);
		if (ranker->ncandidates > 0)
			score_candidates(ranker, scorer);
	}
}

static void
rank_window(Ranker *ranker)
{
	uint32_t optional = bound_window(ranker);

	if (optional == ranker->nscorers)
		return;
	if (matching_is_cheaper(ranker, optional))
	{
		gx_inv_window_fill(&ranker->window, ranker->bits);
		gx_inv_match_window(&ranker->matcher, &ranker->window, ranker->bits);
		list_candidates(ranker);
		score_optional_terms(ranker, ranker->nscorers);
		offer_candidates(ranker);
		return;
	}

	ranker->sorted = optional + 1 == ranker->nscorers;
	for (uint32_t i = optional; i < ranker->nscorers; i++)
		score_list(ranker, &ranker->scorers[i], true);
	score_optional_terms(ranker, optional);
	if (ranker->ncandidates > 0)
		prune(ranker, 0);
	if (ranker->ncandidates == 0)
		return;
	gx_inv_match_window(&ranker->matcher, &ranker->window, ranker->bits);
	prune(ranker, 0);
	offer_candidates(ranker);
}

/* Moves to the next window in which a term that is essential anywhere occurs; false at the end. */
static bool
next_scored_window(Ranker *ranker)
{
	uint32_t from = gx_inv_match_next(&ranker->matcher, ranker->window.end);
	uint32_t row = GX_INV_END;
	uint64_t essential_rows = 0;
	double sum = 0;

	for (uint32_t i = 0; i < ranker->nscorers && from < ranker->scope.end; i++)
	{
		Scorer *scorer = &ranker->scorers[i];

		sum += scorer->most;
		if (sum < ranker->best.threshold)
			continue;
		gx_inv_cursor_seek(&scorer->cursor, from);
		row = GX_MIN(row, scorer->cursor.row);
		essential_rows += scorer->cursor.rows;
	}
	if (row >= ranker->scope.end)
		return false;
	ranker->window =
		gx_inv_window(&ranker->scope, row, gx_inv_window_span(&ranker->scope, essential_rows));
	return true;
}

/* Scores every matching row, until those of the pass can no longer enter. */
static void
rank_every_row(Ranker *ranker)
{
	const GxInvScope *scope = &ranker->scope;
	const GxInvCheck *probes = gx_inv_checks(scope, scope->query->nfilters, scope->query->nprobes);
	uint32_t span = 64;

	for (; gx_inv_match_step(&ranker->matcher, span, &ranker->window, ranker->bits);
		 span = GX_MIN(2 * span, GX_INV_WINDOW_ROWS))
	{
		list_candidates(ranker);
		if (ranker->ncandidates == 0)
			continue;
		for (uint32_t i = 0; i < ranker->nscorers; i++)
			score_candidates(ranker, &ranker->scorers[i]);
		for (uint32_t i = 0; i < scope->query->nprobes; i++)
			gx_inv_probe_window(scope->reader, &probes[i], &ranker->window, ranker->bits,
								ranker->points);
		if (!offer_candidates(ranker) && ranker->pass != ALL)
			return;
	}
}

/* The score of all the rows of the pass for zeros, or for NULLs. */
static double
tail_score(Pass pass)
{
	return pass == ZERO ? 0 : GX_INV_NULL_SCORE;
}

static void
rank_segment(Ranker *ranker, const GxInvReader *reader)
{
	const GxInvQuery *query = ranker->scope.query;
	bool tail = ranker->pass == ZERO || ranker->pass == NULLS;

	ranker->scope.reader = reader;
	ranker->scope.begin = 0;
	ranker->scope.end = reader->segment->rows;
	if (tail && (query->flags & GX_INV_RESUME) && query->after_score == tail_score(ranker->pass))
		ranker->scope.begin = gx_inv_row_after(reader, query->after_tid);
	ranker->nullable = 0;
	for (uint32_t i = 0; i < query->nparts; i++)
	{
		if (!ranker->parts[i].null_is_zero &&
			reader->columns[ranker->parts[i].column].values.present < reader->segment->rows)
			ranker->nullable |= 1u << i;
	}
	if (ranker->scope.begin == ranker->scope.end ||
		(ranker->pass == NULLS && ranker->nullable == 0))
		return;

	open_scorers(ranker);
	if (ranker->pass == SCORED && ranker->nscorers == 0)
		return;
	gx_inv_matcher_init(&ranker->matcher, &ranker->scope);
	ranker->window = (GxInvWindow){0};
	if (ranker->pass != SCORED)
		rank_every_row(ranker);
	while (ranker->pass == SCORED && next_scored_window(ranker))
	{
		rank_window(ranker);
		gx_check_cancel();
	}
}

static bool
pass_is_needed(const Ranker *ranker, Pass pass)
{
	const GxInvQuery *query = ranker->scope.query;
	bool resumes = (query->flags & GX_INV_RESUME) != 0;

	if (query->nprobes > 0 || pass == ALL)
		return query->nprobes > 0 && pass == ALL;
	if (pass == SCORED)
		return !resumes || query->after_score > 0;
	return (query->flags & GX_INV_TAIL) && !ranker->best.full &&
		   (!resumes || query->after_score >= tail_score(pass));
}

void
gx_inv_collect_top(const GxInvScope *scope, int nsegments, GxInvCollector *out)
{
	Ranker ranker;

	if (out->nparts < scope->query->nparts)
	{
		gx_free(out->points);
		out->nparts = scope->query->nparts;
		out->points = GX_NEW_ZERO(int64_t, (size_t) out->nparts * GX_INV_WINDOW_ROWS);
	}
	ranker.scope = *scope;
	ranker.best = gx_inv_best(out);
	ranker.parts = &scope->request->parts[scope->query->first_part];
	ranker.points = out->points;
	ranker.ncandidates = 0;
	memset(ranker.bits, 0, sizeof(ranker.bits));
	for (ranker.pass = SCORED; ranker.pass <= ALL; ranker.pass++)
	{
		if (!pass_is_needed(&ranker, ranker.pass))
			continue;
		for (int i = 0; i < nsegments; i++)
		{
			rank_segment(&ranker, scope->reader + i);
			gx_inv_arena_reset(scope->arena);
		}
	}
}
