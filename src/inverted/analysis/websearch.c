/*
 * websearch.c
 *	  websearch_to_tsquery on the analyzer's lexemes.
 */
#include "postgres.h"

#include "tsearch/ts_utils.h"
#include "utils/guc.h"

#include "compat.h"
#include "inverted/analyze.h"
#include "inverted/analysis/lexicon.h"
#include "inverted/analysis/tree.h"

/* The time that parse_tsquery takes grows with the square of the text. */
#define MAX_SEARCH (256 * 1024)

/* And with the square of the operands. A tree of so many would be too deep for the stack anyway. */
#define MAX_OPERANDS 50000

/* parse_tsquery keeps pending negations on a stack of 32, and fails if that is full. */
#define MAX_NEGATIONS 16

/* Far from every limit that parse_tsquery checks. */
#define MAX_PLAIN_SEARCH 1000

typedef struct Search
{
	Oid config;
	const char *text;
	size_t size;
	GxUnitTaker take; /* for an outline */
	void *arg;
	size_t operands;
} Search;

static void
count_operands(Search *search, size_t count)
{
	search->operands += count;
	if (search->operands > MAX_OPERANDS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("search has too many words"),
				errdetail("The limit is %d.", MAX_OPERANDS));
}

static bool
is_ascii_letter(char character)
{
	return (uint8) ((character | 0x20) - 'a') <= 'z' - 'a';
}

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

/* Pushes some lexemes as a phrase, with a placeholder for each inner stop word. */
static void
push_sequence(TSQueryParserState state, const GxLexeme *first, const GxLexeme *end, int16 weight,
			  bool prefix)
{
	const GxLexeme *at = push_position(state, first, end, weight, prefix);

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

/* The lexemes of a compound written solid, if a word of a query is just that compound. */
static const GxLexeme *
find_joined(const GxLexemeList *list, const GxLexeme **end)
{
	const GxLexeme *last = list->items + list->count - 1;
	const GxLexeme *first = list->items;

	while (first < last && first->role != GX_JOINED && first[1].position == first->position)
		first++;
	if (first->role != GX_JOINED || last->source >= first->source + first->source_size)
		return NULL;
	for (*end = first; *end <= last && (*end)->role == GX_JOINED;)
		++*end;
	return first;
}

/* parse_tsquery copies an unquoted word, and leaves a quoted phrase where it is. */
static bool
is_quoted(const Search *search, const char *text)
{
	return text > search->text && text <= search->text + search->size;
}

static void
push_unit(GxParseArgument argument, TSQueryParserState state, char *text, int size, int16 weight,
		  bool prefix)
{
	Search *search = (Search *) argument;
	char *unit = psprintf(is_quoted(search, text) ? "\"%.*s\"" : "%.*s", size, text);
	int number = search->take(unit, strlen(unit), search->arg);
	char *operand = psprintf("%d", number);

	count_operands(search, 1);
	if (number < 0)
		pushStop(state);
	else
		pushValue(state, operand, (int) strlen(operand), 0, false);
}

/*
 * Pushes a word or a quoted phrase of a query. An unquoted compound is found in parts or solid. If
 * it starts or ends with a stop word, the other parts would find too much, as "shirt" for
 * "T-shirt".
 */
static void
push_phrase(GxParseArgument argument, TSQueryParserState state, char *text, int size, int16 weight,
			bool prefix)
{
	Search *search = (Search *) argument;
	bool quoted = is_quoted(search, text);
	const GxLexemeList *list = gx_search_lexemes(search->config, text, size, quoted);
	const GxLexeme *end = list->items + list->count;
	const GxLexeme *joined, *after;

	/* Each stop word within a phrase is an operand too. */
	count_operands(
		search, list->count == 0 ? 1 : Max(list->count, end[-1].position - list->items->position));
	if (list->count == 0)
		pushStop(state);
	else if (quoted || (joined = find_joined(list, &after)) == NULL)
		push_sequence(state, list->items, end, weight, prefix);
	else if (joined == list->items ||
			 end[-1].source + end[-1].source_size < joined->source + joined->source_size ||
			 after == end)
		push_sequence(state, joined, after, weight, prefix);
	else
	{
		push_sequence(state, list->items, end, weight, prefix);
		push_sequence(state, joined, after, weight, prefix);
		pushOperator(state, OP_OR, 0);
	}
}

/* parse_tsquery would part "AT&T". To gpu_parser, an underscore joins words as well. */
static void
keep_ampersands(char *text)
{
	for (char *at = text; (at = strchr(at, '&')) != NULL; at++)
		if (at > text && is_ascii_letter(at[-1]) && is_ascii_letter(at[1]))
			*at = '_';
}

/* Blanks pairs in a long row of dashes before a word, such as a rule in pasted text. */
static void
limit_negations(char *text)
{
	char *last = NULL; /* the latest of them */
	int pending = 0;   /* -1 within a word */

	for (char *at = text; *at != '\0'; at++)
	{
		if (*at == '"')
			pending = 0;
		else if (*at != '-')
			pending = strchr(" \t\n\v\f\r!&|()<:", *at) != NULL ? Max(pending, 0) : -1;
		else if (pending >= 0 && ++pending <= MAX_NEGATIONS)
			last = at;
		else if (pending > MAX_NEGATIONS)
		{
			*last = *at = ' ';
			pending -= 2;
		}
	}
}

static TSQuery
parse_search(Oid config, const char *text, size_t size, GxUnitTaker take, void *arg)
{
	char *input = gx_plain_search(text, size);
	Search search = {config, input, strlen(input), take, arg};
	int level = client_min_messages;
	TSQuery query;

	limit_negations(input);
	if (gx_lexicon_parser(gx_lexicon_open(config)) == GX_PARSER_OWN)
		keep_ampersands(input);

	/* The notice about an empty query would repeat for each plan, row and partition. */
	client_min_messages = Max(level, WARNING);
	PG_TRY();
	{
		query = gx_parse_tsquery(input, take != NULL ? push_unit : push_phrase, &search, P_TSQ_WEB);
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
		if (i < size && is_ascii_letter(text[i]))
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

void
gx_check_search_size(size_t size)
{
	if (size > MAX_SEARCH)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("search text is too long"),
						errdetail("It has %zu bytes, and the limit is %d.", size, MAX_SEARCH),
						errhint("To look up many words, use gpu_postings.")));
}

TSQuery
gx_websearch(Oid config, const char *text, size_t size)
{
	gx_check_search_size(size);
	if (size <= MAX_PLAIN_SEARCH && lacks_syntax(text, size))
	{
		const GxLexemeList *list = gx_search_lexemes(config, text, size, false);

		if (has_lexeme_per_word(list))
			return gx_tree_of_list(list, OP_AND);
	}
	return parse_search(config, text, size, NULL, NULL);
}

TSQuery
gx_websearch_outline(Oid config, const char *text, GxUnitTaker take, void *arg)
{
	return parse_search(config, text, strlen(text), take, arg);
}
