/*
 * order.h
 *	  Sort keys as ranks, by which executors find the best rows of a sorted search.
 *
 * A rank is a score, which stands for the first key, and a tie-break, whose bit fields stand for
 * the others. Higher ranks come first. Neither holds every value, and the column program may know a
 * key only within bounds. So a row has two ranks: the highest and the lowest that it may deserve.
 * After the first key that is not certain, they are filled with ones and with zeros.
 *
 * Executors return rows by their highest ranks. The backend computes their keys, and lets a row
 * out once its lowest rank reaches the last rank that it has read: no later row can then precede
 * it. Rows whose keys may raise an error rank above all, so the backend meets them first.
 */
#ifndef GX_INVERTED_ORDER_H
#define GX_INVERTED_ORDER_H

#include <float.h>

#include "core/inverted/inputs.h"
#include "core/inverted/reply.h"

GX_BEGIN_C

/* The tie-break's lowest bits are no key's. This puts certain keys between the two fillings. */
#define GX_INV_SPARE_BITS 2
#define GX_INV_CERTAIN 1
#define GX_INV_TIE_BITS (64 - GX_INV_SPARE_BITS)

typedef struct GxInvRank
{
	double score;
	uint64_t tie;
} GxInvRank;

GX_INLINE bool
gx_inv_rank_reaches(GxInvRank rank, GxInvRank other)
{
	return rank.score > other.score || (rank.score == other.score && rank.tie >= other.tie);
}

/* The score for one value of the first key. Clears *certain if other values get it too. */
GX_INLINE double
gx_inv_key_score(const GxInvExpression *key, int64_t ordinal, bool *certain)
{
	/* The greatest floats are kept for NULL. */
	int64_t most = key->flags & GX_INV_KEY_FLOAT ? GX_FLOAT8_INFINITY - 2 : (int64_t) 1 << 53;
	double number = key->flags & GX_INV_KEY_FLOAT
						? gx_float8_of(GX_MAX(GX_MIN(ordinal, most), -most))
						: (double) ordinal;

	*certain &= ordinal >= -most && ordinal <= most;
	return key->flags & GX_INV_KEY_DESCENDING ? number : 0.0 - number;
}

/* An ordinal as a number that is higher for the values that come first. */
GX_INLINE int64_t
gx_inv_key_merit(const GxInvExpression *key, int64_t ordinal)
{
	return key->flags & GX_INV_KEY_DESCENDING ? ordinal : ~ordinal;
}

/* The same as gx_inv_key_score for a later key's field. Its two ends are kept for NULL. */
GX_INLINE uint64_t
gx_inv_key_field(const GxInvExpression *key, int64_t ordinal, bool *certain)
{
	int64_t merit = gx_inv_key_merit(key, ordinal);
	uint64_t excess = merit < key->least ? 0 : (uint64_t) merit - (uint64_t) key->least;
	uint64_t field = GX_MIN(excess >> key->shift, ((uint64_t) 1 << key->bits) - 3);

	*certain &= merit >= key->least && field << key->shift == excess;
	return field + 1;
}

/* The highest or the lowest rank of a row whose keys lie in some intervals. */
GX_INLINE GxInvRank
gx_inv_rank_of(const GxInvExpression *keys, uint32_t nkeys, const GxInterval *values, bool highest)
{
	GxInvRank rank = {0, 0};
	uint32_t left = 64; /* bits of the tie-break */
	bool certain = true;

	for (uint32_t i = 0; i < nkeys; i++)
	{
		const GxInvExpression *key = &keys[i];
		bool first = (key->flags & GX_INV_KEY_NULLS_FIRST) != 0;
		bool high = ((key->flags & GX_INV_KEY_DESCENDING) != 0) == highest;
		int64_t ordinal = high ? values[i].high : values[i].low;
		bool null = (values[i].may & GX_MAY_BE_NULL) &&
					(first == highest || !(values[i].may & GX_MAY_BE_VALUE));

		if (values[i].may & GX_MAY_FAIL)
		{
			rank.score = highest ? HUGE_VAL : -HUGE_VAL;
			rank.tie = highest ? UINT64_MAX : 0;
			return rank;
		}
		certain &= i == 0 || key->bits > 0;
		if (!certain)
			continue;
		certain = gx_is_certain(values[i]);
		if (i == 0)
		{
			rank.score = !null	 ? gx_inv_key_score(key, ordinal, &certain)
						 : first ? DBL_MAX
								 : -DBL_MAX;
			continue;
		}
		left -= key->bits;
		rank.tie |= (!null	 ? gx_inv_key_field(key, ordinal, &certain)
					 : first ? ((uint64_t) 1 << key->bits) - 1
							 : 0)
					<< left;
	}
	rank.tie |= certain ? GX_INV_CERTAIN : highest ? UINT64_MAX >> (64 - left) : 0;
	return rank;
}

/*
 * The highest rank of the rows whose inputs lie in some intervals. Returns false if none of them
 * meets the conditions. expressions are the query's, and instructions the request's.
 */
GX_INLINE bool
gx_inv_rank_inputs(const GxInvQuery *query, const GxInvExpression *expressions,
				   const GxInstruction *instructions, const GxInterval *inputs, GxInvRank *rank)
{
	GxInterval keys[GX_INV_MAX_KEYS];

	for (uint32_t i = query->nexpressions; i-- > 0;)
	{
		GxInterval value = gx_inv_evaluate(instructions, &expressions[i], inputs);

		if (i < query->nkeys)
			keys[i] = value;
		else if (!gx_may_be_true(value))
			return false;
	}
	*rank = gx_inv_rank_of(expressions, query->nkeys, keys, true);
	return true;
}

/* Whether a row of a sorted search lies past the point at which its query resumes. */
GX_INLINE bool
gx_inv_is_after_resume(const GxInvQuery *query, const GxInvHit *hit, bool sorted)
{
	GxInvHit after = {query->after_tid};

	after.tie = query->after_tie;
	after.score = query->after_score;
	return (query->flags & GX_INV_RESUME) == 0 || gx_inv_hit_before(&after, hit, sorted);
}

/* The rest is for the host. */

/* What is known of the inputs of many rows. */
typedef struct GxInvBox
{
	const GxInvRequest *request;
	const GxInvQuery *query;
	GxInterval inputs[GX_PROGRAM_MAX_INPUTS];
	GxInvRange codes[GX_PROGRAM_MAX_INPUTS]; /* behind those that are values, in one segment */
	uint32_t nulls;							 /* a bit for each part whose column may be NULL */
} GxInvBox;

/* The box of a segment's rows that pass a query's filters, but for its scores. False if none do. */
extern bool gx_inv_box_open(GxInvBox *box, const GxInvRequest *request, const GxInvQuery *query,
							const GxInvReader *reader);

/* Widens a box to hold another segment's. Its codes then mean nothing. */
extern void gx_inv_box_widen(GxInvBox *box, const GxInvBox *other);

/* Gives an input that is no score the values of some codes, and NULL if it may be that. */
extern void gx_inv_box_set(GxInvBox *box, const GxInvReader *reader, uint32_t input,
						   GxInvRange codes, bool null);

/* Sets the scores: of the rows whose parts add up to more than 0 and at most a sum, or else to 0.
 */
extern void gx_inv_box_score(GxInvBox *box, double sum);

static inline bool
gx_inv_box_rank(const GxInvBox *box, GxInvRank *rank)
{
	return gx_inv_rank_inputs(box->query, box->request->expressions + box->query->first_expression,
							  box->request->instructions, box->inputs, rank);
}

/* Whether some input of a query is a score. */
extern bool gx_inv_reads_scores(const GxInvRequest *request, const GxInvQuery *query);

/* No row's parts add up to more by their terms. */
extern double gx_inv_highest_score(const GxInvRequest *request, const GxInvQuery *query);

/*
 * Gives a later key a field for a range, or the bits that are left, and returns how many are left
 * then. Values outside the range keep their order too, but more of them tie.
 */
extern uint32_t gx_inv_fit_key(GxInvExpression *key, GxInterval range, uint32_t left);

/* Fits the later keys of a finished request's queries into the tie-break, for some segments. */
extern void gx_inv_fit_keys(void *request, size_t size, const GxInvReader *readers, int nsegments);

/* Appends the scores of a sorted query's hits to a buffer; see GX_INV_SORTED. */
extern void gx_inv_score_hits(const GxInvRequest *request, const GxInvQuery *query,
							  const GxInvReader *readers, int nsegments, const GxInvHit *hits,
							  uint32_t count, GxBuffer *out);

GX_END_C

#endif
