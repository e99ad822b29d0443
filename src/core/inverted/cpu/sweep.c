/*
 * sweep.c
 *	  Ranks, on the CPU, by very many short lists, such as those of a prefix.
 *
 * Visiting each list in each window would cost more than all their postings. So a sweep takes a
 * stretch of many windows at once. It finds their matches, prunes those by levels if they are many,
 * and then has each list add its points to the candidates that are left.
 */
#include "core/inverted/cpu/bounds.h"

/* Stretches grow by this factor, up to a size whose levels stay in the second-level cache. */
#define GROWTH 6
#define FIRST_STRETCH 8192
#define LONGEST_STRETCH (32 * GX_INV_WINDOW_ROWS)

/* Candidates are pruned by levels if they are more than one row in this many. */
#define SIFTED_SHARE 32

/* A sweep pays with more lists than this, if they average fewer postings in a window than this. */
#define LEAST_LISTS 64
#define MOST_POSTINGS 32

typedef struct Sweep
{
	GxInvRanker *ranker;
	GxInvWindow stretch;
	uint64_t *bits;	  /* of the candidates */
	uint32_t *before; /* how many precede each word of those */
	uint8_t *levels;
	GxBuffer points; /* for each candidate, for each part */
} Sweep;

bool
gx_inv_sweep_pays(const GxInvRanker *ranker)
{
	uint64_t windows = GX_CEIL_DIV(ranker->scope.reader->segment->rows, GX_INV_WINDOW_ROWS);
	uint64_t postings = 0;

	for (uint32_t i = 0; i < ranker->nscorers; i++)
		postings += ranker->scorers[i].cursor.rows;
	return ranker->nscorers > LEAST_LISTS && postings < MOST_POSTINGS * windows * ranker->nscorers;
}

/* The stretch's window that starts at an offset. */
static GxInvWindow
window_at(const Sweep *sweep, uint32_t offset)
{
	return gx_inv_window(&sweep->ranker->scope, sweep->stretch.first + offset,
						 GX_MIN(sweep->stretch.words * 64 - offset, GX_INV_WINDOW_ROWS));
}

GX_INV_HOT static void
accumulate_stretch(Sweep *sweep, double threshold)
{
	const GxInvRanker *ranker = sweep->ranker;
	const GxInvWindow *stretch = &sweep->stretch;
	double scale = gx_inv_level_scale(threshold);

	memset(sweep->levels, 0, (size_t) stretch->words * 64);
	for (GxInvScorer *scorer = ranker->scorers; scorer < ranker->scorers + ranker->nscorers;
		 scorer++)
	{
		float whole = gx_inv_whole_level(ranker, scorer, scale);
		uint8_t grades[GX_INV_GRADES];

		gx_inv_cursor_seek(&scorer->cursor, stretch->first);
		for (GxInvCursor ahead = scorer->cursor; ahead.row < stretch->end;)
		{
			gx_inv_grade_block(scorer->part, whole, ahead.block.bound, grades);
			gx_inv_raise_levels(sweep->levels, &ahead, stretch, grades);
		}
		gx_check_cancel();
	}
	for (size_t i = 0, least = gx_inv_level(threshold * scale); i < stretch->words; i++)
		sweep->bits[i] &= gx_inv_reaching(sweep->levels + 64 * i, (uint8_t) least);
}

GX_INV_HOT static void
add_list(const Sweep *sweep, GxInvScorer *scorer)
{
	const GxInvScope *scope = &sweep->ranker->scope;
	int64_t *points = (int64_t *) sweep->points.bytes + (scorer->part - sweep->ranker->parts);
	GxInvCursor *cursor = &scorer->cursor;
	uint32_t offsets[GX_INV_BLOCK_ROWS];

	for (gx_inv_cursor_seek(cursor, sweep->stretch.first); cursor->row < sweep->stretch.end;)
	{
		uint32_t stop = gx_inv_read_offsets(cursor, &sweep->stretch, offsets);

		for (uint32_t i = cursor->posting; i < stop; i++)
		{
			uint64_t word = sweep->bits[offsets[i] / 64] << (63 - offsets[i] % 64);
			int64_t *sum;

			if (word >> 63 == 0)
				continue;
			sum = points + (size_t) (sweep->before[offsets[i] / 64] + gx_popcount(word) - 1) *
							   scope->query->nparts;

			/* Only a damaged list, which repeats a row, can overflow. */
			gx_inv_expect(!__builtin_add_overflow(
				*sum,
				gx_inv_posting_points(scope->reader, scorer, i, sweep->stretch.first + offsets[i]),
				sum));
		}
		gx_inv_cursor_step_to(cursor, stop);
	}
}

/* Numbers the candidates, and returns how many there are. */
GX_INV_HOT static uint32_t
number_candidates(Sweep *sweep)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < sweep->stretch.words; i++)
	{
		sweep->before[i] = count;
		count += gx_popcount(sweep->bits[i]);
	}
	return count;
}

/* Hands the candidates and their points to the ranker, a window at a time. */
static void
offer_stretch(const Sweep *sweep)
{
	GxInvRanker *ranker = sweep->ranker;
	const int64_t *points = (const int64_t *) sweep->points.bytes;

	for (uint32_t offset = 0; offset < sweep->stretch.words * 64; offset += GX_INV_WINDOW_ROWS)
	{
		ranker->window = window_at(sweep, offset);
		ranker->ncandidates =
			gx_inv_window_list(&ranker->window, sweep->bits + offset / 64, ranker->candidates);
		for (uint32_t i = 0; i < ranker->ncandidates; i++)
		{
			for (size_t part = 0; part < ranker->scope.query->nparts; part++)
				ranker->points[part * GX_INV_WINDOW_ROWS + ranker->candidates[i]] = *points++;
		}
		gx_inv_offer_candidates(ranker);
	}
}

static void
sweep_stretch(Sweep *sweep)
{
	GxInvRanker *ranker = sweep->ranker;
	double threshold = gx_inv_ranker_threshold(ranker, sweep->stretch.first);
	size_t size;

	for (uint32_t offset = 0; offset < sweep->stretch.words * 64; offset += GX_INV_WINDOW_ROWS)
	{
		GxInvWindow window = window_at(sweep, offset);

		gx_inv_window_fill(&window, sweep->bits + offset / 64);
		if (ranker->sorter != NULL)
			gx_inv_sorter_screen(ranker->sorter, &window, sweep->bits + offset / 64);
		gx_inv_match_window(&ranker->matcher, &window, sweep->bits + offset / 64);
	}
	if (threshold > 0 && number_candidates(sweep) > sweep->stretch.words * 64 / SIFTED_SHARE)
		accumulate_stretch(sweep, threshold);
	size = (size_t) number_candidates(sweep) * ranker->scope.query->nparts * sizeof(int64_t);
	if (size == 0)
		return;
	sweep->points.sink.size = 0;
	memset(gx_buffer_extend(&sweep->points, size), 0, size);
	for (uint32_t i = 0; i < ranker->nscorers; i++)
	{
		add_list(sweep, &ranker->scorers[i]);
		gx_check_cancel();
	}
	offer_stretch(sweep);
}

void
gx_inv_rank_by_sweep(GxInvRanker *ranker)
{
	const GxInvScope *scope = &ranker->scope;
	size_t words = GX_BITMAP_WORDS(GX_MIN(scope->end - scope->begin, LONGEST_STRETCH));
	bool dense = ranker->matcher.root.rows > scope->reader->segment->rows / SIFTED_SHARE;
	uint32_t span = dense && !ranker->best->full ? FIRST_STRETCH : LONGEST_STRETCH;
	Sweep sweep = {ranker, .bits = GX_INV_TAKE(scope->arena, uint64_t, words),
				   .before = GX_INV_TAKE(scope->arena, uint32_t, words),
				   .levels = GX_INV_TAKE(scope->arena, uint8_t, words * 64)};

	for (uint32_t row = scope->begin; row < scope->end; row = sweep.stretch.end)
	{
		sweep.stretch = gx_inv_window(scope, row, span);
		sweep_stretch(&sweep);
		span = GX_MIN(span * GROWTH, LONGEST_STRETCH);
	}
	gx_free(sweep.points.bytes);
}
