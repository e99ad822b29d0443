/*
 * trigram.c
 *	  The operator class gpu_trgm_ops, for LIKE, ILIKE, = and regular expressions.
 *
 * Trigrams find candidates. LIKE and = are then decided against the stored string, and so is ILIKE
 * where case is a simple matter. The rest is rechecked in the table. The column's companion serves
 * pg_trgm's operators; see similar/similarity.h.
 */
#include "postgres.h"

#include "access/reloptions.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/formatting.h"

#include "inverted/class/caseless.h"
#include "inverted/class/trigram.h"
#include "inverted/class/value.h"
#include "inverted/field.h"
#include "inverted/similar/similarity.h"

#define LIKE_STRATEGY 1
#define ILIKE_STRATEGY 2
#define EQUAL_STRATEGY 3
#define REGEX_STRATEGY 4
#define IREGEX_STRATEGY 5

/* More trigrams of one run would cost more than the candidates they rule out. */
#define MAX_RUN_TRIGRAMS 24

#define FOLD_CACHE_SIZE 16384

typedef struct Fold
{
	Oid collation;
	pg_wchar from;
	pg_wchar to;
} Fold;

GxCharacters
gx_characters(GxTermBytes string)
{
	pg_wchar *items = GX_NEW(pg_wchar, (size_t) string.size + 2 * (size_t) GX_TRIGRAM_PADDING);

	items += GX_TRIGRAM_PADDING;
	return (GxCharacters){items, pg_mb2wchar_with_len(string.bytes, items, (int) string.size)};
}

GxCharacters
gx_characters_pad(GxCharacters characters)
{
	for (int i = 0; i < GX_TRIGRAM_PADDING; i++)
		characters.items[-1 - i] = characters.items[characters.count + i] = GX_TRIGRAM_MARK;
	return (GxCharacters){characters.items - GX_TRIGRAM_PADDING,
						  characters.count + 2 * GX_TRIGRAM_PADDING};
}

static GxCharacters
change_case(char *(*change)(const char *, size_t, Oid), pg_wchar character, Oid collation)
{
	char bytes[MAX_MULTIBYTE_CHAR_LEN + 1];
	char *changed = change(bytes, pg_wchar2mb_with_len(&character, bytes, 1), collation);

	return gx_characters((GxTermBytes){changed, strlen(changed)});
}

/* Going through upper case unites letters with several lower forms, such as the Greek sigma. */
static pg_wchar
work_out_fold(pg_wchar character, Oid collation)
{
	pg_wchar lower = change_case(str_tolower, character, collation).items[0];
	GxCharacters upper = change_case(str_toupper, lower, collation);

	if (upper.count != 1)
		return lower;
	if (upper.items[0] < 0x80)
		return pg_ascii_tolower(upper.items[0]);
	return change_case(str_tolower, upper.items[0], collation).items[0];
}

static inline pg_wchar
fold(pg_wchar character, Oid collation)
{
	static Fold cache[FOLD_CACHE_SIZE];
	Fold *cached = &cache[character % FOLD_CACHE_SIZE];

	if (character < 0x80)
		return character - 'A' < 26 ? character | 0x20 : character;
	if (cached->from != character || cached->collation != collation)
	{
		pg_wchar folded = work_out_fold(character, collation);

		*cached = (Fold){collation, character, folded};
	}
	return cached->to;
}

GxTermBytes
gx_trigram(const GxColumn *column, const pg_wchar *characters, int count, uint8 *room)
{
	uint8 *at = room;

	for (int i = 0; i < count; i++)
		at = gx_record_number(at, fold(characters[i], column->collation));
	return (GxTermBytes){room, at - room};
}

GxTermBytes
gx_stored_string(GxTermBytes string)
{
	const uint8 *bytes = string.bytes;
	uint8 *converted, *at;

	if (GetDatabaseEncoding() == PG_UTF8)
		return string;
	if (pg_database_encoding_max_length() > 1)
	{
		const char *result = pg_server_to_any(string.bytes, (int) string.size, PG_UTF8);

		return result == string.bytes ? string : (GxTermBytes){result, strlen(result)};
	}

	/*
	 * Only equality of characters matters, so each byte may stand for the code point of its value.
	 */
	at = converted = gx_alloc(2 * (size_t) string.size);
	for (uint32 i = 0; i < string.size; i++)
		at += pg_utf_mblen(unicode_to_utf8(bytes[i], at));
	return (GxTermBytes){converted, at - converted};
}

static void
encode_trigrams(const GxColumn *column, Datum value, StringInfo record)
{
	GxTermBytes string = gx_varlena_key(value);
	GxCharacters characters = gx_characters(string);
	GxCharacters padded = gx_characters_pad(characters);
	uint8 room[GX_TRIGRAM_ROOM];

	for (uint32 i = 0; i + 2 < padded.count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		gx_field_token(record, gx_trigram(column, padded.items + i, 3, room), 0, 0);
	}
	gx_field_length(record, characters.count);
	gx_field_bytes(record, gx_stored_string(string));
}

/* Thanks to the padding, any two adjacent characters start a trigram. */
uint32
gx_trigrams_write(GxInvWriter *writer, const GxColumn *column, GxCharacters run)
{
	uint32 count = run.count < 3 ? run.count / 2 : Min(run.count - 2, MAX_RUN_TRIGRAMS);
	uint8 room[GX_TRIGRAM_ROOM];

	for (uint32 i = 0; i < count; i++)
	{
		uint64 start = count == 1 ? 0 : (uint64) i * (run.count - 3) / (count - 1);
		GxTermBytes term = gx_trigram(column, run.items + start, (int) Min(run.count, 3), room);

		gx_inv_write_term(writer, column->number, term.bytes, term.size, run.count < 3, 0);
	}
	return count;
}

/* Writes the operands for the literal runs of a pattern, and returns their number. */
static uint32
write_runs(GxInvWriter *writer, const GxColumn *column, GxTermBytes pattern, bool any_case)
{
	GxCharacters padded = gx_characters_pad(gx_characters(pattern));
	GxCharacters run = {padded.items, 0}; /* overwrites the part that has been read */
	uint32 shortest = any_case ? 2 : 3;	  /* a prefix costs more than testing stored strings */
	bool dots = any_case && gx_drops_dots(column->collation);
	uint32 count = 0;

	for (uint32 i = 0; i < padded.count; i++)
	{
		bool wild = padded.items[i] == '%' || padded.items[i] == '_';

		i += padded.items[i] == '\\';
		wild |= any_case && gx_is_combining_mark(padded.items[i]);
		if (!wild)
			run.items[run.count++] = padded.items[i];
		if (!wild && i + 1 < padded.count && !(dots && gx_may_precede_dot(padded.items[i])))
			continue;
		if (run.count >= shortest && (run.count > 2 || run.items[0] != GX_TRIGRAM_MARK))
			count += gx_trigrams_write(writer, column, run);
		run.count = 0;
	}
	return count;
}

static bool
ends_in_escape(GxTermBytes pattern)
{
	uint32 size = pattern.size;

	while (size > 0 && ((const char *) pattern.bytes)[size - 1] == '\\')
		size--;
	return (pattern.size - size) % 2 == 1;
}

/* The LIKE pattern that matches only this string. */
static GxTermBytes
quote_pattern(GxTermBytes string)
{
	const char *bytes = string.bytes;
	char *pattern = gx_alloc(2 * (size_t) string.size);
	uint32 size = 0;

	for (uint32 i = 0; i < string.size; i++)
	{
		if (bytes[i] == '%' || bytes[i] == '_' || bytes[i] == '\\')
			pattern[size++] = '\\';
		pattern[size++] = bytes[i];
	}
	return (GxTermBytes){pattern, size};
}

/* Follows count operands that find candidates with the test of their stored strings. */
static bool
write_verification(GxInvWriter *writer, const GxColumn *column, GxTermBytes pattern, uint32 count)
{
	gx_inv_write_like(writer, column->number, pattern.bytes, pattern.size);
	gx_inv_write_operator(writer, GX_INV_AND, count + 1);
	return true;
}

static bool
write_like(GxInvWriter *writer, const GxColumn *column, GxTermBytes pattern)
{
	return write_verification(writer, column, gx_stored_string(pattern),
							  write_runs(writer, column, pattern, false));
}

static void
describe_trigrams(GxColumn *column)
{
	gx_require_deterministic(column);
	column->lossy_strategies = 1 << REGEX_STRATEGY | 1 << IREGEX_STRATEGY | GX_LOSSY_SIMILARITIES;
	if (!gx_lowers_each_character(column->collation))
		column->lossy_strategies |= 1 << ILIKE_STRATEGY;
}

/* Joins the operands that find candidates for a recheck; with none, every string is one. */
static bool
write_candidates(GxInvWriter *writer, const GxColumn *column, uint32 count)
{
	if (count == 0)
		gx_inv_write_present(writer, column->number);
	else
		gx_inv_write_operator(writer, GX_INV_AND, count);
	return false;
}

static bool
write_ilike(GxInvWriter *writer, const GxColumn *column, GxTermBytes pattern)
{
	char *lower = str_tolower(pattern.bytes, pattern.size, column->collation);
	bool exact = (column->lossy_strategies >> ILIKE_STRATEGY & 1) == 0;
	uint32 count = write_runs(writer, column, (GxTermBytes){lower, strlen(lower)}, true);

	if (GetDatabaseEncoding() != PG_UTF8)
		return write_candidates(writer, column, count);
	return write_verification(writer, column, gx_caseless_pattern(lower, column->collation, exact),
							  count) &&
		   exact;
}

static bool
write_trigrams(const GxColumn *column, const ScanKeyData *key, Datum argument, GxInvWriter *writer)
{
	GxTermBytes pattern = gx_varlena_key(argument);

	if (key->sk_strategy >= GX_SIMILAR)
		return gx_similarity_write(column, key, argument, writer);
	if (key->sk_strategy == EQUAL_STRATEGY)
		return write_like(writer, column, quote_pattern(pattern));
	if (key->sk_strategy == REGEX_STRATEGY || key->sk_strategy == IREGEX_STRATEGY)
	{
		/* An invalid expression fails here, whatever rows there are. */
		DirectFunctionCall2Coll(textregexeq, column->collation, CStringGetTextDatum(""), argument);
		return write_candidates(writer, column,
								gx_regex_write(writer, column, gx_characters(pattern)));
	}
	if (ends_in_escape(pattern))
		return write_candidates(writer, column, 0); /* the recheck raises PostgreSQL's error */
	return key->sk_strategy == LIKE_STRATEGY ? write_like(writer, column, pattern)
											 : write_ilike(writer, column, pattern);
}

typedef struct Options
{
	int32 vl_len_;
	bool similarity;
} Options;

PG_FUNCTION_INFO_V1(gx_trigram_options);

Datum
gx_trigram_options(PG_FUNCTION_ARGS)
{
	local_relopts *options = (local_relopts *) PG_GETARG_POINTER(0);

	init_local_reloptions(options, sizeof(Options));
	add_local_bool_reloption(options, "similarity", "Serves pg_trgm's operators", true,
							 offsetof(Options, similarity));
	PG_RETURN_VOID();
}

/* The class has no options until the extension has been updated. */
static const GxClass *
similarity_class(Relation index, const GxColumn *column)
{
	const Options *options = (Options *) RelationGetIndexAttOptions(index, false)[column->number];

	return options == NULL || options->similarity ? &gx_word_trigram_class : NULL;
}

const GxClass gx_trigram_class = {.kind = GX_INV_STORED,
								  .describe = describe_trigrams,
								  .encode = encode_trigrams,
								  .write = write_trigrams,
								  .companion = similarity_class};

GX_CLASS_FUNCTION(gx_trigram_class);
