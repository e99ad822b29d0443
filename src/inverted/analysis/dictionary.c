/*
 * dictionary.c
 *	  Runs a configuration's parser and dictionaries as to_tsvector does, with unlimited positions.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_ts_dict.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "nodes/value.h"
#include "tsearch/ts_cache.h"
#include "tsearch/ts_utils.h"
#include "utils/fmgroids.h"
#include "utils/formatting.h"
#include "utils/syscache.h"

#include "inverted/analysis/dictionary.h"
#include "inverted/analysis/files.h"
#include "inverted/analysis/parser.h"
#include "inverted/analysis/template.h"

/* The dictionaries for a token type, or NULL if it is not indexed. */
static const ListDictionary *
dictionaries_for(Oid config, int type)
{
	TSConfigCacheEntry *entry = lookup_ts_config_cache(config);

	if (type <= 0 || type >= entry->lenmap || entry->map[type].len == 0)
		return NULL;
	return &entry->map[type];
}

/* Gives to_tsvector's notice for a word that is too long. */
static bool
exceeds_limit(size_t size)
{
	if (size <= MAXSTRLEN)
		return false;
	ereport(NOTICE,
			(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("word is too long to be indexed"),
			 errdetail("Words longer than %d characters are ignored.", MAXSTRLEN)));
	return true;
}

/* Minor releases differ over a token of exactly MAXSTRLEN bytes, so the server is asked. */
static bool
server_keeps_longest_token(void)
{
	Oid simple =
		get_ts_config_oid(list_make2(makeString("pg_catalog"), makeString("simple")), false);
	ParsedText parsed = {.words = palloc(sizeof(ParsedWord)), .lenwords = 1};

	parsetext(simple, &parsed, memset(palloc(MAXSTRLEN), 'x', MAXSTRLEN), MAXSTRLEN);
	return parsed.curwords > 0;
}

bool
gx_token_too_long(size_t size)
{
	return size == MAXSTRLEN ? !server_keeps_longest_token() : exceeds_limit(size);
}

/* Appends a dictionary's answer for some tokens, which is empty for a stop word. */
static void
append_answer(GxLexemeList *list, const TSLexeme *answer, const GxToken *tokens, size_t count)
{
	const GxToken *last = &tokens[count - 1];
	const char *lowered =
		count == 1 ? str_tolower(tokens->bytes, tokens->size, DEFAULT_COLLATION_OID) : NULL;

	list->position++;
	for (; answer->lexeme != NULL; answer++)
	{
		size_t size = strlen(answer->lexeme);
		const char *spelled =
			lowered != NULL && strcmp(lowered, answer->lexeme) != 0 ? lowered : answer->lexeme;

		if (exceeds_limit(size))
			continue;
		if (answer->flags & TSL_ADDPOS)
			list->position++;
		gx_lexemes_reserve(list, 1);
		list->items[list->count++] =
			(GxLexeme){.bytes = answer->lexeme,
					   .size = size,
					   .hash = gx_lexeme_hash(answer->lexeme, size),
					   .position = list->position,
					   .variant = answer->nvariant,
					   .spelled = spelled,
					   .spelled_size = strlen(spelled),
					   .source = tokens->bytes,
					   .source_size = last->bytes + last->size - tokens->bytes,
					   .prefix = (answer->flags & TSL_PREFIX) != 0};
	}
}

TSLexeme *
gx_dictionary_ask(Oid dictionary, const GxToken *token, DictSubState *state)
{
	TSDictionaryCacheEntry *methods = lookup_ts_dictionary_cache(dictionary);

	state->getnext = false;
	return (TSLexeme *) DatumGetPointer(FunctionCall4(
		&methods->lexize, PointerGetDatum(methods->dictData), PointerGetDatum(token->bytes),
		Int32GetDatum(token->size), PointerGetDatum(state)));
}

/* Asks a dictionary that tells more than a TSLexeme holds, about a token that may be filtered. */
static bool
ask_folding(Oid dictionary, const GxToken *token, const GxToken *source, GxLexemeList *list)
{
	size_t first = list->count;
	bool known = gx_folding_analyze(gx_folding_dictionary(dictionary), token, list);

	for (size_t i = first; i < list->count && token->bytes != source->bytes; i++)
	{
		list->items[i].source = source->bytes;
		list->items[i].source_size = source->size;
	}
	return known;
}

/*
 * Offers a token to its dictionaries, from number *next on, until one knows it or wants the
 * following token. In the first case its lexemes are appended. In the second state->getnext is
 * set, *next is that dictionary's number, and the result is its answer so far.
 */
static TSLexeme *
ask_dictionaries(Oid config, const GxToken *source, int *next, DictSubState *state,
				 GxLexemeList *list)
{
	const ListDictionary *dictionaries;
	GxToken token = *source;

	*state = (DictSubState){0};
	for (; (dictionaries = dictionaries_for(config, token.type)) && *next < dictionaries->len;
		 ++*next)
	{
		Oid dictionary = dictionaries->dictIds[*next];
		TSLexeme *answer;

		if (gx_folding_dictionary(dictionary) != NULL)
		{
			if (ask_folding(dictionary, &token, source, list))
				break;
			continue;
		}
		state->private_state = NULL;
		answer = gx_dictionary_ask(dictionary, &token, state);
		if (state->getnext)
			return answer;
		if (answer != NULL && (answer->flags & TSL_FILTER) == 0)
		{
			append_answer(list, answer, source, 1);
			break;
		}
		if (answer != NULL)
		{
			token.bytes = answer->lexeme;
			token.size = (int) strlen(answer->lexeme);
		}
	}
	return NULL;
}

static bool
handles_type(Oid config, Oid dictionary, int type)
{
	const ListDictionary *dictionaries = dictionaries_for(config, type);

	for (int i = 0; dictionaries != NULL && i < dictionaries->len; i++)
		if (dictionaries->dictIds[i] == dictionary)
			return true;
	return false;
}

/*
 * Feeds the tokens after the first to a dictionary that asked for them. *answer is its answer to
 * the first alone. Leaves there the longest match, if any, and returns how many tokens that took.
 */
static size_t
match_phrase(Oid config, Oid dictionary, const GxToken *tokens, DictSubState *state,
			 TSLexeme **answer)
{
	size_t used = 1;

	for (size_t i = 1; state->getnext && !state->isend; i++)
	{
		TSLexeme *longer;

		state->isend = tokens[i].type <= 0;
		if (!state->isend && !handles_type(config, dictionary, tokens[i].type))
		{
			/* PostgreSQL drops even a complete shorter match here. */
			*answer = NULL;
			return 1;
		}
		longer = gx_dictionary_ask(dictionary, &tokens[i], state);
		if (longer != NULL)
		{
			*answer = longer;
			used = state->isend ? i : i + 1;
		}
	}
	return used;
}

size_t
gx_phrase_lexize(Oid config, const GxToken *tokens, GxLexemeList *list)
{
	for (int next = 0;; next++)
	{
		DictSubState state;
		TSLexeme *answer = ask_dictionaries(config, tokens, &next, &state, list);
		size_t used;

		if (!state.getnext)
			return 1;
		used = match_phrase(config, dictionaries_for(config, tokens[0].type)->dictIds[next], tokens,
							&state, &answer);
		if (answer != NULL)
		{
			append_answer(list, answer, tokens, used);
			return used;
		}
	}
}

bool
gx_token_lexize(Oid config, const GxToken *token, GxLexemeList *list)
{
	DictSubState state;

	(void) ask_dictionaries(config, token, &(int){0}, &state, list);
	return !state.getnext;
}

GxToken *
gx_tokens_read(Oid config, const char *text, size_t size)
{
	TSParserCacheEntry *parser = lookup_ts_parser_cache(lookup_ts_config_cache(config)->prsId);
	Datum state =
		FunctionCall2(&parser->prsstart, PointerGetDatum(text), Int32GetDatum((int) size));
	size_t capacity = 16, count = 0;
	GxToken *tokens = palloc(capacity * sizeof(GxToken));
	GxToken token = {0};

	while ((token.type =
				DatumGetInt32(FunctionCall3(&parser->prstoken, state, PointerGetDatum(&token.bytes),
											PointerGetDatum(&token.size)))) > 0)
	{
		CHECK_FOR_INTERRUPTS();
		if (dictionaries_for(config, token.type) == NULL || gx_token_too_long(token.size))
			continue;

		/* A parser may hand out tokens in a buffer of its own. */
		if (token.bytes < text || token.bytes >= text + size)
			token.bytes = pnstrdup(token.bytes, token.size);
		tokens[count++] = token;
		if (count == capacity)
			tokens = repalloc_huge(tokens, (capacity *= 2) * sizeof(GxToken));
	}
	tokens[count] = (GxToken){.bytes = ""};
	FunctionCall1(&parser->prsend, state);
	return tokens;
}

GxParserKind
gx_config_parser(Oid config)
{
	const TSParserCacheEntry *parser =
		lookup_ts_parser_cache(lookup_ts_config_cache(config)->prsId);

	if (dictionaries_for(config, GX_TOKEN_BLANK) != NULL)
		return GX_PARSER_OTHER;
	if (parser->tokenOid == F_PRSD_NEXTTOKEN)
		return GX_PARSER_DEFAULT;
	return parser->prstoken.fn_addr == gx_parser_next ? GX_PARSER_OWN : GX_PARSER_OTHER;
}

List *
gx_config_dictionaries(Oid config)
{
	const TSConfigCacheEntry *entry = lookup_ts_config_cache(config);
	List *used = NIL;

	for (int type = 1; type < entry->lenmap; type++)
		for (int i = 0; i < entry->map[type].len; i++)
			used = list_append_unique_oid(used, entry->map[type].dictIds[i]);
	return used;
}

/* Whether a dictionary is Snowball's for English. */
static bool
stems_english(Oid dictionary)
{
	HeapTuple tuple = SearchSysCache1(TSDICTOID, ObjectIdGetDatum(dictionary));
	Oid snowball =
		get_ts_template_oid(list_make2(makeString("pg_catalog"), makeString("snowball")), true);
	bool english = false;
	ListCell *cell;

	if (!HeapTupleIsValid(tuple))
		return false;
	if (((Form_pg_ts_dict) GETSTRUCT(tuple))->dicttemplate == snowball)
		foreach(cell, gx_dictionary_options(dictionary))
			english |= strcmp(lfirst_node(DefElem, cell)->defname, "language") == 0 &&
					   strcmp(defGetString(lfirst(cell)), "english") == 0;
	ReleaseSysCache(tuple);
	return english;
}

static GxSpelling
dictionary_spelling(Oid dictionary, GxParserKind parser)
{
	GxFoldingDictionary *folding = gx_folding_dictionary(dictionary);

	/* With the default parser, gpu_folding would join words over any character. */
	if (folding != NULL && parser == GX_PARSER_OWN)
		dictionary = gx_folding_ascii_stemmer(folding);
	if (!OidIsValid(dictionary))
		return GX_SPELLING_ANY;
	if (lookup_ts_dictionary_cache(dictionary)->lexizeOid == F_DSIMPLE_LEXIZE)
		return GX_SPELLING_LOWERED;
	return stems_english(dictionary) ? GX_SPELLING_STEMMED : GX_SPELLING_ANY;
}

GxSpelling
gx_config_spelling(Oid config)
{
	GxParserKind parser = gx_config_parser(config);
	GxSpelling spelling = parser == GX_PARSER_OTHER ? GX_SPELLING_ANY : GX_SPELLING_LOWERED;
	ListCell *cell;

	foreach(cell, gx_config_dictionaries(config))
		if (spelling != GX_SPELLING_ANY)
			spelling = Max(spelling, dictionary_spelling(lfirst_oid(cell), parser));
	return spelling;
}
