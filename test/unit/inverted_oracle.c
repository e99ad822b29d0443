/*
 * inverted_oracle.c
 *	  Answers a query by looking at every row of a model table.
 *
 * Phrases are evaluated on explicit sets of end positions, unlike the code under test.
 */
#include <stdlib.h>

#include "inverted_model.h"

/* The positions at which a part of a phrase ends; if negated, those at which it does not. */
typedef struct Ends
{
	uint32_t *positions; /* in any order, perhaps repeated */
	uint32_t count;
	uint32_t width;
	bool negated;
	bool undecided;
} Ends;

/* A key is its row's only token. */
static uint32_t
row_tokens(const ModelRow *row, int column, ModelToken *key, const ModelToken **tokens)
{
	*key = (ModelToken){row->category, 0, 0};
	*tokens = column == CATEGORY ? key : row->tokens[column];
	return column == CATEGORY ? !row->null[CATEGORY] : row->ntokens[column];
}

/* A byte of 0xC0 or more takes the continuation bytes that follow it. */
static uint32_t
split_characters(GxInvText text, uint32_t *characters)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < text.size; i++)
	{
		if (count > 0 && characters[count - 1] >= 0xC0 && text.bytes[i] >> 6 == 2)
			characters[count - 1] = characters[count - 1] << 8 | text.bytes[i];
		else
			characters[count++] = text.bytes[i];
	}
	return count;
}

int
model_typos(GxInvText typed, GxInvText word, bool prefix)
{
	uint32_t a[MODEL_MAX_SPELLING], b[MODEL_MAX_SPELLING];
	uint32_t m = split_characters(typed, a);
	uint32_t n = split_characters(word, b);
	int cells[MODEL_MAX_SPELLING + 1][MODEL_MAX_SPELLING + 1];
	int nearest = INT32_MAX;

	for (uint32_t i = 0; i <= m; i++)
		for (uint32_t j = 0; j <= n; j++)
		{
			int best = (int) (i + j);

			if (i > 0 && j > 0)
				best = GX_MIN(GX_MIN(cells[i - 1][j], cells[i][j - 1]) + 1,
							  cells[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = GX_MIN(best, cells[i - 2][j - 2] + 1);
			cells[i][j] = best;
			if (i == m && (prefix || j == n))
				nearest = GX_MIN(nearest, best);
		}
	return nearest;
}

static bool
spelling_matches(const ModelTable *table, const ModelNode *term, ModelToken token)
{
	GxInvText typed = {term->text.bytes, (uint32_t) strlen((const char *) term->text.bytes)};
	uint8_t room[MODEL_MAX_SPELLING];
	GxInvText spelling = model_spelling(table, token, room);

	if (typed.size < term->text.size &&
		gx_inv_text_compare(
			table->words[token.word],
			(GxInvText){typed.bytes + typed.size + 1, term->text.size - typed.size - 1}) == 0)
		return true;
	if (term->typos == 0)
		return (spelling.size == typed.size ||
				(spelling.size > typed.size && term->kind == GX_INV_SPELLING_PREFIX)) &&
			   memcmp(spelling.bytes, typed.bytes, typed.size) == 0;
	return spelling.size > 0 && spelling.size + 2 * term->typos >= typed.size &&
		   model_typos(typed, spelling, term->kind == GX_INV_SPELLING_PREFIX) <= term->typos;
}

static bool
token_matches(const ModelTable *table, const ModelNode *term, ModelToken token)
{
	GxInvText word = table->words[token.word];

	if (gx_inv_goes_by_spelling(term->kind))
		return spelling_matches(table, term, token);
	return (term->kind == GX_INV_PREFIX ? word.size >= term->text.size
										: word.size == term->text.size) &&
		   memcmp(word.bytes, term->text.bytes, term->text.size) == 0 &&
		   (term->weights == 0 || token.position == 0 || (term->weights >> token.weight & 1));
}

static uint32_t
count_tokens(const ModelTable *table, const ModelRow *row, const ModelNode *term)
{
	const ModelToken *tokens;
	ModelToken key;
	uint32_t count = 0;

	for (uint32_t i = row_tokens(row, term->column, &key, &tokens); i-- > 0;)
		count += token_matches(table, term, tokens[i]);
	return count;
}

uint32_t
model_frequency(const ModelTable *table, const ModelRow *row, int column, GxInvText term)
{
	return count_tokens(table, row, &(ModelNode){GX_INV_TERM, column, term});
}

static Ends
term_ends(const ModelTable *table, const ModelRow *row, const ModelNode *term)
{
	const ModelToken *tokens;
	ModelToken key;
	uint32_t count = row_tokens(row, term->column, &key, &tokens);
	Ends ends = {0};

	for (uint32_t i = 0; i < count; i++)
	{
		if (!token_matches(table, term, tokens[i]))
			continue;
		if (ends.positions == NULL)
			ends.positions = GX_NEW(uint32_t, count);
		ends.undecided |= tokens[i].position == 0;
		ends.positions[ends.count++] = tokens[i].position;
	}
	return ends;
}

static bool
nowhere(const Ends *ends)
{
	return ends->count == 0 && !ends->negated && !ends->undecided;
}

static bool
ends_at(const Ends *ends, int64_t position)
{
	for (uint32_t i = 0; i < ends->count; i++)
	{
		if (ends->positions[i] == position)
			return !ends->negated;
	}
	return ends->negated;
}

static Ends
join_ends(const ModelNode *node, const Ends *sides)
{
	bool any = node->op == GX_INV_OR;
	uint32_t widths[2] = {nowhere(&sides[0]) ? 0 : sides[0].width,
						  nowhere(&sides[1]) ? 0 : sides[1].width};
	uint32_t offsets[2] = {node->distance + widths[1], 0};
	Ends ends = {.width = widths[0] + offsets[0]};

	if (nowhere(&sides[0]) + nowhere(&sides[1]) > any)
		return (Ends){0};
	if (sides[0].undecided || sides[1].undecided)
		return (Ends){.undecided = true};
	if (node->op != GX_INV_PHRASE)
	{
		ends.width = GX_MAX(widths[0], widths[1]);
		offsets[0] = ends.width - widths[0];
		offsets[1] = ends.width - widths[1];
	}
	ends.negated = sides[0].negated + sides[1].negated > !any;
	ends.positions = GX_NEW(uint32_t, sides[0].count + sides[1].count);
	for (int side = 0; side < 2; side++)
	{
		for (uint32_t i = 0; i < sides[side].count; i++)
		{
			int64_t end = sides[side].positions[i] + offsets[side];

			if ((ends_at(&sides[0], end - offsets[0]) + ends_at(&sides[1], end - offsets[1]) >
				 !any) != ends.negated)
				ends.positions[ends.count++] = (uint32_t) end;
		}
	}
	return ends;
}

static Ends
phrase_ends(const ModelTable *table, const ModelRow *row, const ModelNode *node)
{
	Ends sides[2];
	Ends ends;

	if (node->op == GX_INV_TERM)
		return term_ends(table, row, node);
	sides[0] = phrase_ends(table, row, &node->operands[0]);
	if (node->op == GX_INV_NOT)
	{
		sides[0].negated = !sides[0].negated;
		return sides[0];
	}
	sides[1] = phrase_ends(table, row, &node->operands[1]);
	ends = join_ends(node, sides);
	gx_free(sides[0].positions);
	gx_free(sides[1].positions);
	return ends;
}

typedef struct Placed
{
	Ends ends;
	uint32_t position;
} Placed;

static bool
covers(const Ends *ends, const Ends *other)
{
	for (uint32_t i = 0; i < other->count; i++)
		if (other->positions[i] > 0 && !ends_at(ends, other->positions[i]))
			return false;
	return true;
}

/* Whether the words of a left-deep phrase can all be placed, the last from low to high. */
static bool
can_place(const ModelTable *table, const ModelRow *row, const ModelNode *node, int64_t low,
		  int64_t high, Placed *placed, uint32_t nplaced)
{
	bool last = node->op != GX_INV_PHRASE;
	Placed *own = &placed[nplaced];
	bool fits = false;

	/* Words that cannot be placed by themselves are not tried beside each place of this one. */
	if (!last && !can_place(table, row, &node->operands[0], low - node->distance,
							high - node->distance, own, 0))
		return false;
	own->ends = term_ends(table, row, last ? node : &node->operands[1]);
	for (uint32_t i = 0; i < own->ends.count && !fits; i++)
	{
		own->position = own->ends.positions[i];
		fits = own->position >= GX_MAX(low, 1) && own->position <= high;
		for (const Placed *other = placed; other < own && fits; other++)
			fits = other->position != own->position || !covers(&own->ends, &other->ends) ||
				   !covers(&other->ends, &own->ends);
		fits = fits && (last || can_place(table, row, &node->operands[0], low - node->distance,
										  high - node->distance, placed, nplaced + 1));
	}
	gx_free(own->ends.positions);
	return fits;
}

static bool
passes(const ModelTable *table, const ModelRow *row, const ModelFilter *filter)
{
	uint32_t element = (uint32_t) filter->element;
	bool null = row->null[filter->column] ||
				(element > 0 && (element > row->nelements || row->null_element[element - 1]));
	bool inside = false;

	if (null || filter->test == GX_INV_IS_NULL)
		return null && filter->test == GX_INV_IS_NULL;
	for (const GxInvRange *range = filter->ranges; range < filter->ranges + filter->nranges;
		 range++)
	{
		uint64_t value = element > 0 ? row->elements[element - 1] : row->price;

		if (filter->column == CATEGORY)
			inside |=
				gx_inv_text_compare(table->words[range->low], table->words[row->category]) <= 0 &&
				gx_inv_text_compare(table->words[row->category], table->words[range->high]) <= 0;
		else
			inside |= range->low <= value && value <= range->high;
	}
	return inside == (filter->test == GX_INV_IN);
}

/* Tries every range of starts that begins at one of the row's tokens, for one of the words. */
static bool
matches_with_slop(const ModelTable *table, const ModelRow *row, const ModelNode *phrase)
{
	Placed placed[MODEL_MAX_SLOPPY];

	for (uint32_t i = 0; i < row->ntokens[phrase->column]; i++)
	{
		int64_t low = row->tokens[phrase->column][i].position;

		for (const ModelNode *node = phrase; node != NULL; node = node->operands)
		{
			if (can_place(table, row, phrase, low, low + phrase->quantity, placed, 0))
				return true;
			low += node->distance;
		}
	}
	return false;
}

/* fits[j] says whether the pattern so far matches the name's first j letters. */
static bool
is_like(ModelName name, ModelName pattern)
{
	bool fits[MODEL_MAX_NAME + 1] = {true};

	for (const uint8_t *letter = pattern.letters; letter < pattern.letters + pattern.length;
		 letter++)
	{
		for (uint32_t j = 1; j <= name.length && *letter == MODEL_ANY_RUN; j++)
			fits[j] |= fits[j - 1];
		for (uint32_t j = name.length + 1; j-- > 0 && *letter != MODEL_ANY_RUN;)
			fits[j] = j > 0 && fits[j - 1] &&
					  (*letter == MODEL_ANY_LETTER || *letter == name.letters[j - 1]);
	}
	return fits[name.length];
}

static bool
shares_enough(const ModelNode *node, uint32_t shared, uint32_t length)
{
	uint32_t wholes[] = {0, length, node->count, length + node->count - shared};

	if (node->quantity == GX_INV_WHOLE_ROW)
		return shared == length;
	return node->eighths == 0 ||
		   (shared > 0 && 8 * shared >= node->eighths * wholes[node->quantity]);
}

static bool
matches(const ModelTable *table, const ModelRow *row, const ModelNode *node)
{
	uint32_t matched = 0;

	if (node->op == GX_INV_PHRASE && node->quantity > 0)
		return matches_with_slop(table, row, node);
	if (node->op == GX_INV_PHRASE)
	{
		Ends ends = phrase_ends(table, row, node);

		gx_free(ends.positions);
		return !ends.undecided && !nowhere(&ends);
	}
	for (uint32_t i = 0; i < node->count; i++)
		matched += matches(table, row, &node->operands[i]);
	switch (node->op)
	{
		case GX_INV_TERM:
			return count_tokens(table, row, node) > 0;
		case GX_INV_TEST:
			return passes(table, row, node->filter);
		case GX_INV_PRESENT:
			return !row->null[node->column];
		case GX_INV_WITHIN:
			return !row->null[TAGS] && shares_enough(node, matched, row->length[TAGS]);
		case GX_INV_LIKE:
			return !row->null[NAME] && is_like(row->name, node->pattern);
		case GX_INV_NOT:
			return matched == 0;
		case GX_INV_AT_LEAST:
			return matched >= node->quantity;
		default:
			return node->op == GX_INV_OR ? matched > 0 : matched == node->count;
	}
}

/* As a sequential scan would work it out. */
int64_t
model_points(const ModelTable *table, const ModelRow *row, const ModelPart *part)
{
	int column = (int) part->part.column;
	int64_t points = 0;

	for (uint32_t i = 0; i < part->count + part->npatterns; i++)
	{
		uint32_t frequency =
			i >= part->count ? count_tokens(table, row, &part->patterns[i - part->count])
							 : model_frequency(table, row, column, table->words[part->words[i]]);

		if (frequency > 0)
			points += gx_inv_points(&part->part, part->weights[i], frequency, row->length[column]);
	}
	return points;
}

static double
score_of(const ModelTable *table, const ModelRow *row, const ModelQuery *query)
{
	double score = 0;

	for (const ModelPart *part = query->parts; part < query->parts + query->nparts; part++)
	{
		int64_t points = model_points(table, row, part);

		if (row->null[part->part.column] && !part->part.null_is_zero)
			return GX_INV_NULL_SCORE;
		for (uint32_t i = query->nfilters; i < query->nfilters + query->nprobes; i++)
			points +=
				passes(table, row, &query->filters[i]) ? (int64_t) query->filters[i].weight : 0;
		score += part->part.factor * gx_inv_part_score(&part->part, points);
	}
	return score;
}

static int
edit_distance(ModelName one, ModelName other)
{
	int cells[MODEL_MAX_NAME + 1];

	for (uint32_t j = 0; j <= other.length; j++)
		cells[j] = (int) j;
	for (uint32_t i = 0; i < one.length; i++)
	{
		int diagonal = cells[0]++;

		for (uint32_t j = 1; j <= other.length; j++)
		{
			int replaced = diagonal + (one.letters[i] != other.letters[j - 1]);

			diagonal = cells[j];
			cells[j] = GX_MIN(replaced, GX_MIN(cells[j], cells[j - 1]) + 1);
		}
	}
	return cells[other.length];
}

/* Gives a matching row its score, and says whether the output takes it. */
static bool
takes(const ModelTable *table, const ModelBatch *batch, const ModelQuery *query,
	  const ModelRow *row, GxInvHit *hit)
{
	bool resumes = (query->flags & GX_INV_RESUME) != 0;

	if (query->program != NULL &&
		(batch->header.flags & GX_INV_WANT_FREQUENCY || batch->header.output == GX_INV_POSTINGS))
		hit->score = count_tokens(table, row, query->program);
	if (!gx_inv_is_ranked(batch->header.output))
		return !resumes || row->tid > query->after_tid;
	if (batch->header.output == GX_INV_TOP)
	{
		hit->score = score_of(table, row, query);
		if (!(query->flags & GX_INV_TAIL) && (hit->score == 0 || hit->score == GX_INV_NULL_SCORE))
			return false;
	}
	else if (row->null[NAME])
		return false;
	else
		hit->score = -edit_distance(query->needle, row->name);
	return !resumes || hit->score < query->after_score ||
		   (hit->score == query->after_score && row->tid > query->after_tid);
}

static int
compare_hits(const void *one, const void *other)
{
	const GxInvHit *a = one;
	const GxInvHit *b = other;

	if (a->score != b->score)
		return a->score > b->score ? -1 : 1;
	return GX_INV_ORDER(gx_inv_tid(a->tagged), gx_inv_tid(b->tagged));
}

GxInvHit *
model_hits(const ModelTable *table, const ModelBatch *batch, const ModelQuery *query,
		   uint32_t *count)
{
	GxInvHit *hits = GX_NEW(GxInvHit, table->nrows);

	*count = 0;
	for (const ModelRow *row = table->rows; row < table->rows + table->nrows; row++)
	{
		GxSight sight = batch->mask == NULL ? GX_VISIBLE : gx_page_mask_test(batch->mask, row->tid);
		GxInvHit hit = {row->tid | (sight == GX_UNSURE ? GX_INV_UNSURE : 0)};
		bool wanted = !row->dead && sight != GX_HIDDEN;

		for (uint32_t i = 0; i < query->nfilters; i++)
			wanted = wanted && passes(table, row, &query->filters[i]);
		if (!wanted || (query->program != NULL && !matches(table, row, query->program)) ||
			!takes(table, batch, query, row, &hit))
			continue;
		if (batch->header.flags & GX_INV_WANT_IDS)
		{
			hit.tagged |= row->null_id ? GX_INV_NULL_ID : 0;
			hit.id = row->null_id ? 0 : row->id;
		}
		hits[(*count)++] = hit;
	}
	if (gx_inv_is_ranked(batch->header.output))
		qsort(hits, *count, sizeof(GxInvHit), compare_hits);
	return hits;
}
