/*
 * websearch.c
 *	  websearch_to_tsquery on the analyzer's lexemes.
 */
#include "postgres.h"

#include "tsearch/ts_utils.h"
#include "utils/guc.h"
#include "utils/pg_crc.h"

#include "compat.h"
#include "inverted/analyze.h"
#include "inverted/analysis/lexicon.h"

/* The time that parse_tsquery takes grows with the square of the text. */
#define MAX_SEARCH (256 * 1024)

/* Far from every limit that parse_tsquery checks. */
#define MAX_PLAIN_SEARCH 1000

/* Pushes the lexemes of one position: any variant, each with all its parts. */
static const GxLexeme *
push_position(TSQueryParserState state, const GxLexeme *first, const GxLexeme *end, int16 weight,
			  bool prefix)
{
	const GxLexeme *variant = first;
	const GxLexeme *at = first;

	while (at < end && at->position == first->position)
	{
		pushValue(state, unconstify(char *, at->bytes), (int) at->size, weight,
				  prefix || at->prefix);
		if (at > variant)
			pushOperator(state, OP_AND, 0);
		at++;
		if (at == end || at->position != first->position || at->variant != variant->variant)
		{
			if (variant > first)
				pushOperator(state, OP_OR, 0);
			variant = at;
		}
	}
	return at;
}

/* Pushes a word or a quoted phrase of a query, with a placeholder for each inner stop word. */
static void
push_phrase(GxParseArgument config, TSQueryParserState state, char *text, int size, int16 weight,
			bool prefix)
{
	const GxLexemeList *list = gx_lexemes(*(const Oid *) config, text, size);
	const GxLexeme *end = list->items + list->count;
	const GxLexeme *at;

	if (list->count == 0)
	{
		pushStop(state);
		return;
	}
	at = push_position(state, list->items, end, weight, prefix);
	while (at < end)
	{
		for (uint32 gap = at[-1].position + 1; gap < at->position; gap++)
		{
			pushStop(state);
			pushOperator(state, OP_PHRASE, 1);
		}
		at = push_position(state, at, end, weight, prefix);
		pushOperator(state, OP_PHRASE, 1);
	}
}

static TSQuery
parse_search(Oid config, const char *text, size_t size)
{
	char *input = pnstrdup(text, size);
	int level = client_min_messages;
	TSQuery query;

	/* The notice about an empty query would repeat for each plan, row and partition. */
	client_min_messages = Max(level, WARNING);
	PG_TRY();
	{
		query = gx_parse_tsquery(input, push_phrase, &config, P_TSQ_WEB);
	}
	PG_FINALLY();
	{
		client_min_messages = level;
	}
	PG_END_TRY();
	pfree(input);
	return query;
}

/* Whether a search is only ASCII words and spaces, without the word "or". */
static bool
lacks_syntax(const char *text, size_t size)
{
	size_t word = 0;

	for (size_t i = 0; i <= size; i++)
	{
		if (i < size && (uint8) ((text[i] | 0x20) - 'a') <= 'z' - 'a')
			continue;
		if ((i < size && text[i] != ' ') ||
			(i - word == 2 && pg_strncasecmp(text + word, "or", 2) == 0))
			return false;
		word = i + 1;
	}
	return true;
}

static bool
has_lexeme_per_word(const GxLexemeList *list)
{
	for (size_t i = 1; i < list->count; i++)
		if (list->items[i - 1].position == list->items[i].position)
			return false;
	return !list->has_phrases;
}

/*
 * The AND of some lexemes, as parse_tsquery lays it out: each operator precedes its right operand.
 */
static TSQuery
make_conjunction(const GxLexemeList *list)
{
	int nitems = Max(2 * (int) list->count - 1, 0);
	size_t size = COMPUTESIZE(nitems, 0);
	uint32 offset = 0;
	TSQuery query;

	for (size_t i = 0; i < list->count; i++)
		size += list->items[i].size + 1;
	query = palloc0(size);
	SET_VARSIZE(query, size);
	query->size = nitems;
	for (size_t i = 0; i < list->count; i++)
	{
		const GxLexeme *lexeme = &list->items[i];
		QueryItem *item = GETQUERY(query) + nitems - Max(2 * i, 1);
		pg_crc32 crc;

		INIT_LEGACY_CRC32(crc);
		COMP_LEGACY_CRC32(crc, lexeme->bytes, lexeme->size);
		FIN_LEGACY_CRC32(crc);
		item->qoperand = (QueryOperand){.type = QI_VAL,
										.prefix = lexeme->prefix,
										.valcrc = (int32) crc,
										.length = lexeme->size,
										.distance = offset};
		if (i > 0)
			item[-1].qoperator = (QueryOperator){.type = QI_OPR, .oper = OP_AND, .left = 2};
		memcpy(GETOPERAND(query) + offset, lexeme->bytes, lexeme->size);
		offset += lexeme->size + 1;
	}
	return query;
}

TSQuery
gx_websearch(Oid config, const char *text, size_t size)
{
	if (size > MAX_SEARCH)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("search text is too long"),
						errdetail("It has %zu bytes, and the limit is %d.", size, MAX_SEARCH),
						errhint("To look up many words, use gpu_postings.")));
	if (size <= MAX_PLAIN_SEARCH && lacks_syntax(text, size))
	{
		const GxLexemeList *list = gx_lexemes(config, text, size);

		if (has_lexeme_per_word(list))
			return make_conjunction(list);
	}
	return parse_search(config, text, size);
}
