/*
 * similarity.h
 *	  pg_trgm's similarities, as conditions and as orders.
 *
 * pg_trgm cuts a string into words first, so its trigrams are not those of gpu_trgm_ops. They
 * lie in that column's companion, whose lengths count the distinct ones.
 */
#ifndef GX_SIMILARITY_H
#define GX_SIMILARITY_H

#include "inverted/search.h"

/* Strategies of gx_trigram_class. Such a key's operand is the OID of pg_trgm's function. */
typedef enum GxSimilarity
{
	GX_SIMILAR = 8,		  /* the whole strings */
	GX_HAS_SIMILAR_PART,  /* the argument, and any stretch of the column */
	GX_HAS_SIMILAR_WORDS, /* the argument, and whole words of the column */
	GX_IS_SIMILAR_PART,	  /* the column, and any stretch of the argument */
	GX_IS_SIMILAR_WORDS
} GxSimilarity;

/* For all but the first, the index has only a bound. */
#define GX_LOSSY_SIMILARITIES (15u << GX_HAS_SIMILAR_PART)

extern const GxClass gx_word_trigram_class;

/* Changes when the server would cut or fold words otherwise. */
extern uint64 gx_word_trigram_fingerprint(void);

/* A class's write, for a column that has the companion. */
extern bool gx_similarity_write(const GxColumn *column, const ScanKeyData *key, Datum argument,
								GxInvWriter *writer);

/* Whether the strings are short enough for scores to keep unequal similarities apart. */
extern bool gx_similarity_ranks(GxSearcher *searcher, const GxColumn *column, Datum argument);

/*
 * Writes a part. For GX_SIMILAR its scores are in the order of the similarities. For the next two a
 * score is a bound: no row that scores less has a similarity above it plus GX_SIMILARITY_MARGIN.
 */
extern void gx_similarity_write_part(GxInvWriter *writer, const GxColumn *column,
									 GxSimilarity similarity, Datum argument);

/* More than any rounding error, and less than the gap between two similarities. */
#define GX_SIMILARITY_MARGIN 4e-7

#endif
