/*
 * similarity.c
 *	  pg_trgm's similarities, as conditions and as orders.
 *
 * If a query has q trigrams and a row r, of which they share c, then their similarity is
 * c / (q + r - c). That rises with c / (q + r), which is BM25 with k1 = b = 1 and avgdl = q, but
 * for a factor. So the ranked search finds the nearest strings as it is. No part of the row is more
 * similar than c / q.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_collation_d.h"
#include "lib/qunique.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "tsearch/ts_locale.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/pg_crc.h"

#include "compat.h"
#include "core/inverted/reader.h"
#include "inverted/analysis/samples.h"
#include "inverted/condition.h"
#include "inverted/field.h"
#include "inverted/similar/similarity.h"

#define TRIGRAM_SIZE 3

/* Similarities whose terms' product is below this differ by more than twice the margin. */
#define MAX_RANKED_PRODUCT 1e6

/* Each is its bytes, in the low end of a number. */
typedef struct Trigrams
{
	uint32 *items;
	size_t count;
	size_t capacity;
} Trigrams;

#define ST_SORT sort_trigrams
#define ST_ELEMENT_TYPE uint32
#define ST_COMPARE(a, b) GX_INV_ORDER(*(a), *(b))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static inline int
character_size(const char *character)
{
	return IS_HIGHBIT_SET(*character) ? pg_encoding_mblen(GetDatabaseEncoding(), character) : 1;
}

static inline bool
is_word_character(const char *character)
{
	return IS_HIGHBIT_SET(*character)
			   ? gx_trgm_is_alphanumeric(character)
			   : (uint8) ((*character | 0x20) - 'a') < 26 || (uint8) (*character - '0') < 10;
}

/* pg_trgm hashes wide characters, and counts trigrams that collide as one. So must this. */
static inline uint32
trigram_of(const char *bytes, size_t size)
{
	uint32 trigram = 0;

	if (size == TRIGRAM_SIZE)
	{
		memcpy(&trigram, bytes, TRIGRAM_SIZE);
		return trigram;
	}
	INIT_LEGACY_CRC32(trigram);
	COMP_LEGACY_CRC32(trigram, bytes, size);
	FIN_LEGACY_CRC32(trigram);
	return trigram & 0xFFFFFF;
}

/* Replaces a string by a word in lower case, with two spaces before it and one after. */
static void
pad_word(StringInfo padded, const char *word, int size)
{
	bool plain = true;

	resetStringInfo(padded);
	appendStringInfoSpaces(padded, 2);
	for (int i = 0; i < size; i++)
	{
		plain &= !IS_HIGHBIT_SET(word[i]) && word[i] != 'I'; /* which loses its dot in Turkish */
		appendStringInfoCharMacro(padded, (char) (word[i] | 0x20));
	}
	if (!plain)
	{
		char *lower = gx_trgm_lower(word, size);

		padded->len = 2;
		appendStringInfoString(padded, lower);
		pfree(lower);
	}
	appendStringInfoCharMacro(padded, ' ');
}

static void
add_trigrams(Trigrams *trigrams, const StringInfoData *padded)
{
	const char *first = padded->data;
	const char *end = first + padded->len;

	CHECK_FOR_INTERRUPTS();
	if (trigrams->count + padded->len > trigrams->capacity)
	{
		trigrams->capacity = 2 * (trigrams->count + padded->len);
		trigrams->items = repalloc_huge(trigrams->items, trigrams->capacity * sizeof(uint32));
	}
	for (const char *after = first + 2; after < end; first += character_size(first))
	{
		after += character_size(after);
		trigrams->items[trigrams->count++] = trigram_of(first, after - first);
	}
}

static int
compare_trigrams(const void *a, const void *b)
{
	return GX_INV_ORDER(*(const uint32 *) a, *(const uint32 *) b);
}

/* The distinct trigrams of a text. */
static Trigrams
trigrams_of(Datum text)
{
	GxTermBytes string = gx_varlena_key(text);
	const char *at = string.bytes;
	const char *end = at + string.size;
	Trigrams trigrams = {GX_NEW(uint32, 64), 0, 64};
	StringInfoData padded;

	initStringInfo(&padded);
	while (at < end)
	{
		const char *word = at;

		while (at < end && is_word_character(at))
			at += character_size(at);
		if (at == word)
		{
			at += character_size(at);
			continue;
		}
		pad_word(&padded, word, (int) (at - word));
		add_trigrams(&trigrams, &padded);
	}
	pfree(padded.data);
	sort_trigrams(trigrams.items, trigrams.count);
	trigrams.count = qunique(trigrams.items, trigrams.count, sizeof(uint32), compare_trigrams);
	return trigrams;
}

static void
encode_word_trigrams(const GxColumn *column, Datum value, StringInfo record)
{
	Trigrams trigrams = trigrams_of(value);

	for (size_t i = 0; i < trigrams.count; i++)
		gx_field_token(record, (GxTermBytes){&trigrams.items[i], TRIGRAM_SIZE}, 0, 0);
	gx_field_length(record, (uint32) trigrams.count);
}

const GxClass gx_word_trigram_class = {.kind = GX_INV_TERMS, .encode = encode_word_trigrams};

/* The database's locale cannot change during a session. */
uint64
gx_word_trigram_fingerprint(void)
{
	static uint64 known;

	if (known == 0)
	{
		Trigrams trigrams = trigrams_of(CStringGetTextDatum(gx_sample_letters()));
		uint64 hash = 0;

		for (size_t i = 0; i < trigrams.count; i++)
			hash = gx_mix(hash + trigrams.items[i]);
		known = hash | 1;
	}
	return known;
}

/* The least float that reaches pg_trgm's threshold, which is a double. */
static float
least_similarity(GxSimilarity similarity, Oid function)
{
	FmgrInfo unused;
	double threshold;

	/* This loads the library that defines the settings. */
	fmgr_info(function, &unused);
	threshold =
		gx_real_setting(similarity == GX_SIMILAR ? "pg_trgm.similarity_threshold"
						: similarity == GX_HAS_SIMILAR_PART || similarity == GX_IS_SIMILAR_PART
							? "pg_trgm.word_similarity_threshold"
							: "pg_trgm.strict_word_similarity_threshold");
	return (float) threshold >= threshold ? (float) threshold : nextafterf((float) threshold, 2);
}

bool
gx_similarity_write(const GxColumn *column, const ScanKeyData *key, Datum argument,
					GxInvWriter *writer)
{
	GxSimilarity similarity = key->sk_strategy;
	Trigrams trigrams = trigrams_of(argument);
	GxInvShareOf whole = similarity == GX_SIMILAR		   ? GX_INV_OF_UNION
						 : similarity < GX_IS_SIMILAR_PART ? GX_INV_OF_QUERY
														   : GX_INV_OF_ROW;

	for (size_t i = 0; i < trigrams.count; i++)
		gx_inv_write_term(writer, column->companion, &trigrams.items[i], TRIGRAM_SIZE, false, 0);
	gx_inv_write_within(
		writer, column->companion, (uint32) trigrams.count, whole,
		least_similarity(similarity, DatumGetObjectId(gx_key_operand(key, 0).value)));
	return similarity == GX_SIMILAR;
}

typedef struct Longest
{
	int column;
	uint64 length;
} Longest;

static void
find_longest(const GxView *view, void *arg)
{
	Longest *longest = arg;
	const GxInvReader *readers = gx_inv_open(view->segments, view->nsegments);

	for (int i = 0; i < view->nsegments; i++)
	{
		const GxInvArray *lengths;

		gx_inv_expect((uint32) longest->column < readers[i].directory->ncolumns);
		lengths = &readers[i].columns[longest->column].values;
		if (lengths->present > 0)
			longest->length = Max(longest->length, lengths->base + lengths->max_code);
	}
}

/* Whether a row that the searcher's policy passes has at least so many terms in a column. */
static bool
has_long_row(GxSearcher *searcher, int column, uint64 length)
{
	GxInvWriter writer;
	GxCursor cursor;
	void *request;
	size_t size;

	gx_inv_writer_init(&writer, GX_INV_ROWS, 0);
	gx_inv_query_begin(&writer);
	writer.query.limit = 1;
	(void) gx_conditions_write(&writer, searcher->description, NULL, 0);
	gx_inv_write_filter(&writer, column, GX_INV_IN);
	gx_inv_write_range(&writer, length, UINT64_MAX);
	gx_inv_query_end(&writer);
	request = gx_inv_writer_finish(&writer, NULL, &size);
	gx_cursor_open(&cursor, searcher, request, size);
	return gx_cursor_next(&cursor, &(GxInvHit *){NULL}) > 0;
}

bool
gx_similarity_ranks(GxSearcher *searcher, const GxColumn *column, Datum argument)
{
	double count = (double) trigrams_of(argument).count;
	double too_long = ceil(MAX_RANKED_PRODUCT / Max(count, 1) - count);
	Longest longest = {column->companion};

	if (too_long <= 0)
		return false;
	gx_searcher_read(searcher, find_longest, &longest);

	/* The rows that a scan reads must not tell how long a hidden one is. */
	return (double) longest.length < too_long ||
		   (searcher->policy != NULL && !has_long_row(searcher, longest.column, (uint64) too_long));
}

void
gx_similarity_write_part(GxInvWriter *writer, const GxColumn *column, GxSimilarity similarity,
						 Datum argument)
{
	Trigrams trigrams = trigrams_of(argument);
	double count = (double) Max(trigrams.count, 1);
	double *shares = GX_NEW(double, trigrams.count);
	float *weights = GX_NEW(float, trigrams.count);
	GxInvPart part;

	Assert(similarity < GX_IS_SIMILAR_PART);
	for (size_t i = 0; i < trigrams.count; i++)
		shares[i] = 1 / count;
	gx_inv_part_init(&part, column->companion, similarity == GX_SIMILAR, 1, count, shares,
					 (uint32) trigrams.count, weights);
	gx_inv_write_part(writer, &part);
	for (size_t i = 0; i < trigrams.count; i++)
		gx_inv_write_scored(writer, &trigrams.items[i], TRIGRAM_SIZE, weights[i]);
}
