/*
 * lexicon.c
 *	  Runs a configuration's parser and dictionaries, and remembers their answers.
 *
 * The cache maps a token, or a short stretch of several tokens, to its lexemes. It is emptied
 * between documents when it has grown too large, or when any text search object has changed.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "nodes/value.h"
#include "tsearch/ts_cache.h"
#include "tsearch/ts_public.h"
#include "tsearch/ts_utils.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "inverted/lexicon.h"

#define MAX_CACHE_BYTES ((size_t) 32 << 20)
#define FIRST_SLOTS 256
#define ARENA_BLOCK 8000
#define MAX_CACHED_STRETCH 48
#define TYPICAL_ENTRY 44 /* bytes */

/* A cached lexeme. Its bytes follow, and then padding to 4 bytes. */
typedef struct Output
{
	uint32 hash;
	uint32 size;
	uint16 step; /* position, from the one before the entry's text */
	uint16 variant;
	bool prefix;
	char bytes[FLEXIBLE_ARRAY_MEMBER];
} Output;

/* A token or a stretch. Its bytes follow, then padding to 4 bytes, then its outputs. */
typedef struct Entry
{
	uint32 hash;
	int32 type;
	uint16 size;
	uint16 steps; /* positions used */
	uint16 noutputs;
	bool wants_next; /* a dictionary asked for the next token; there are no outputs */
	char bytes[FLEXIBLE_ARRAY_MEMBER];
} Entry;

struct GxLexicon
{
	GxLexicon *next;
	Oid config;
	uint64 catalog_version;
	bool standard;
	MemoryContext context; /* holds the rest */
	Entry **slots;		   /* open addressing, at most half full */
	size_t nslots;
	size_t nentries;
	char *arena;
	size_t arena_left;
	size_t bytes;
};

typedef struct Parser
{
	TSParserCacheEntry *methods;
	Datum state;
} Parser;

static GxLexicon *lexicons;
static uint64 catalog_version; /* 0 until the callbacks are registered */

static void
note_catalog_change(Datum arg, int cache, uint32 hash)
{
	catalog_version++;
}

static void
watch_catalogs(void)
{
	static const int caches[] = {TSCONFIGOID, TSCONFIGMAP, TSDICTOID, TSTEMPLATEOID, TSPARSEROID};

	for (size_t i = 0; i < lengthof(caches); i++)
		CacheRegisterSyscacheCallback(caches[i], note_catalog_change, 0);
	catalog_version = 1;
}

/* The dictionaries for a token type, or NULL if it is not indexed. */
static const ListDictionary *
dictionaries_for(const GxLexicon *lexicon, int type)
{
	TSConfigCacheEntry *config = lookup_ts_config_cache(lexicon->config);

	if (type <= 0 || type >= config->lenmap || config->map[type].len == 0)
		return NULL;
	return &config->map[type];
}

/* Empties the cache and rereads the configuration. */
static void
reset_lexicon(GxLexicon *lexicon)
{
	uint64 version = catalog_version;
	Oid parser = lookup_ts_config_cache(lexicon->config)->prsId;

	lexicon->catalog_version = 0;
	MemoryContextReset(lexicon->context);
	lexicon->slots = MemoryContextAllocZero(lexicon->context, FIRST_SLOTS * sizeof(Entry *));
	lexicon->nslots = FIRST_SLOTS;
	lexicon->nentries = 0;
	lexicon->arena_left = 0;
	lexicon->bytes = 0;
	lexicon->standard = lookup_ts_parser_cache(parser)->tokenOid == F_PRSD_NEXTTOKEN &&
						dictionaries_for(lexicon, GX_TOKEN_BLANK) == NULL;
	lexicon->catalog_version = version;
}

GxLexicon *
gx_lexicon_open(Oid config)
{
	size_t limit = Min(MAX_CACHE_BYTES, (size_t) maintenance_work_mem * 1024 / 4);
	GxLexicon *lexicon = lexicons;

	if (catalog_version == 0)
		watch_catalogs();
	while (lexicon != NULL && lexicon->config != config)
		lexicon = lexicon->next;
	if (lexicon == NULL)
	{
		lookup_ts_config_cache(config);
		lexicon = MemoryContextAllocZero(TopMemoryContext, sizeof(GxLexicon));
		lexicon->config = config;
		lexicon->context =
			AllocSetContextCreate(TopMemoryContext, "gpu_index lexicon", ALLOCSET_DEFAULT_SIZES);
		lexicon->next = lexicons;
		lexicons = lexicon;
	}
	if (lexicon->catalog_version != catalog_version ||
		lexicon->bytes + lexicon->nslots * sizeof(Entry *) > limit)
		reset_lexicon(lexicon);
	return lexicon;
}

bool
gx_lexicon_is_standard(const GxLexicon *lexicon)
{
	return lexicon->standard;
}

/* Makes room for more lexemes. A list stays in the context of its first allocation. */
static inline void
reserve(GxLexemeList *list, size_t more)
{
	if (unlikely(list->count + more > list->capacity))
	{
		size_t capacity = 2 * (list->count + more);
		size_t size = capacity * sizeof(GxLexeme);

		list->items = list->items == NULL ? palloc(size) : repalloc_huge(list->items, size);
		list->capacity = capacity;
	}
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

/* Appends a dictionary's answer, which is empty for a stop word. */
static void
append_answer(GxLexemeList *list, const TSLexeme *answer)
{
	list->position++;
	for (; answer->lexeme != NULL; answer++)
	{
		size_t size = strlen(answer->lexeme);

		if (exceeds_limit(size))
			continue;
		if (answer->flags & TSL_ADDPOS)
			list->position++;
		reserve(list, 1);
		list->items[list->count++] = (GxLexeme){.bytes = answer->lexeme,
												.size = size,
												.hash = gx_lexeme_hash(answer->lexeme, size),
												.position = list->position,
												.variant = answer->nvariant,
												.prefix = (answer->flags & TSL_PREFIX) != 0};
	}
}

static inline size_t
entry_head_size(size_t size)
{
	return TYPEALIGN(4, offsetof(Entry, bytes) + size);
}

static inline size_t
output_size(size_t size)
{
	return TYPEALIGN(4, offsetof(Output, bytes) + size);
}

/* Appends an entry's lexemes. */
static inline bool
append_entry(GxLexemeList *list, const Entry *entry)
{
	const char *at = (const char *) entry + entry_head_size(entry->size);

	reserve(list, entry->noutputs);
	for (int i = 0; i < entry->noutputs; i++)
	{
		const Output *output = (const Output *) at;

		list->items[list->count++] = (GxLexeme){.bytes = output->bytes,
												.size = output->size,
												.hash = output->hash,
												.position = list->position + output->step,
												.variant = output->variant,
												.prefix = output->prefix};
		at += output_size(output->size);
	}
	list->position += entry->steps;
	list->has_phrases |= entry->steps > 1;
	return !entry->wants_next;
}

static inline const Entry *
find_entry(const GxLexicon *lexicon, const GxToken *token, uint32 hash)
{
	for (size_t slot = hash;; slot++)
	{
		const Entry *entry = lexicon->slots[slot & (lexicon->nslots - 1)];

		if (entry == NULL ||
			(entry->hash == hash && entry->size == token->size && entry->type == token->type &&
			 memcmp(entry->bytes, token->bytes, token->size) == 0))
			return entry;
	}
}

static void
place_entry(Entry **slots, size_t nslots, Entry *entry)
{
	size_t slot = entry->hash;

	while (slots[slot & (nslots - 1)] != NULL)
		slot++;
	slots[slot & (nslots - 1)] = entry;
}

static void
grow_slots(GxLexicon *lexicon)
{
	size_t nslots = 2 * lexicon->nslots;
	Entry **slots = MemoryContextAllocExtended(lexicon->context, nslots * sizeof(Entry *),
											   MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);

	for (size_t i = 0; i < lexicon->nslots; i++)
		if (lexicon->slots[i] != NULL)
			place_entry(slots, nslots, lexicon->slots[i]);
	pfree(lexicon->slots);
	lexicon->slots = slots;
	lexicon->nslots = nslots;
}

/* Memory that lasts until the cache is emptied, without a chunk header. */
static void *
arena_alloc(GxLexicon *lexicon, size_t size)
{
	if (size > lexicon->arena_left)
	{
		size_t block = Max(size, ARENA_BLOCK);

		lexicon->arena = MemoryContextAlloc(lexicon->context, block);
		lexicon->arena_left = block;
		lexicon->bytes += block;
	}
	lexicon->arena_left -= size;
	return lexicon->arena + lexicon->arena_left;
}

/* Caches the lexemes of a token or a stretch; NULL stands for one that wants the next token. */
static const Entry *
add_entry(GxLexicon *lexicon, const GxToken *token, const GxLexemeList *list)
{
	size_t size = token->size;
	size_t count = list != NULL ? list->count : 0;
	size_t total = entry_head_size(size);
	Entry *entry;
	char *at;

	if (list != NULL && (count > PG_UINT16_MAX || list->position > PG_UINT16_MAX))
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("a text search dictionary returned too many lexemes for one word"),
						errdetail("The limit is %d.", PG_UINT16_MAX)));
	if (2 * lexicon->nentries >= lexicon->nslots)
		grow_slots(lexicon);
	for (size_t i = 0; i < count; i++)
		total += output_size(list->items[i].size);
	entry = arena_alloc(lexicon, total);
	entry->hash = gx_lexeme_hash(token->bytes, size);
	entry->type = token->type;
	entry->size = size;
	entry->steps = list != NULL ? list->position : 0;
	entry->noutputs = count;
	entry->wants_next = list == NULL;
	memcpy(entry->bytes, token->bytes, size);
	at = (char *) entry + entry_head_size(size);
	for (size_t i = 0; i < count; i++)
	{
		const GxLexeme *lexeme = &list->items[i];
		Output *output = (Output *) at;

		output->hash = lexeme->hash;
		output->size = lexeme->size;
		output->step = lexeme->position;
		output->variant = lexeme->variant;
		output->prefix = lexeme->prefix;
		memcpy(output->bytes, lexeme->bytes, lexeme->size);
		at += output_size(lexeme->size);
	}
	place_entry(lexicon->slots, lexicon->nslots, entry);
	lexicon->nentries++;
	return entry;
}

static TSLexeme *
ask_dictionary(Oid dictionary, const GxToken *token, DictSubState *state)
{
	TSDictionaryCacheEntry *methods = lookup_ts_dictionary_cache(dictionary);

	state->getnext = false;
	return (TSLexeme *) DatumGetPointer(FunctionCall4(
		&methods->lexize, PointerGetDatum(methods->dictData), PointerGetDatum(token->bytes),
		Int32GetDatum(token->size), PointerGetDatum(state)));
}

/*
 * Offers a token to its dictionaries, from number *next on, until one knows it or wants the
 * following token. In that case state->getnext is set, and *next is that dictionary's number.
 */
static TSLexeme *
ask_dictionaries(const GxLexicon *lexicon, GxToken token, int *next, DictSubState *state)
{
	const ListDictionary *dictionaries;

	*state = (DictSubState){0};
	for (; (dictionaries = dictionaries_for(lexicon, token.type)) && *next < dictionaries->len;
		 ++*next)
	{
		TSLexeme *answer;

		state->private_state = NULL;
		answer = ask_dictionary(dictionaries->dictIds[*next], &token, state);
		if (state->getnext || (answer != NULL && (answer->flags & TSL_FILTER) == 0))
			return answer;
		if (answer != NULL)
		{
			token.bytes = answer->lexeme;
			token.size = (int) strlen(answer->lexeme);
		}
	}
	return NULL;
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

/* Whether to_tsvector skips a token for its length. */
static bool
is_too_long(size_t size)
{
	return size == MAXSTRLEN ? !server_keeps_longest_token() : exceeds_limit(size);
}

static const Entry *
learn_token(GxLexicon *lexicon, const GxToken *token)
{
	GxLexemeList list = {0};
	DictSubState state;
	int next = 0;
	const TSLexeme *answer = ask_dictionaries(lexicon, *token, &next, &state);

	if (state.getnext)
		return add_entry(lexicon, token, NULL);
	if (answer != NULL)
		append_answer(&list, answer);
	return add_entry(lexicon, token, &list);
}

static Parser
start_parser(const GxLexicon *lexicon, const char *text, size_t size)
{
	Parser parser;

	parser.methods = lookup_ts_parser_cache(lookup_ts_config_cache(lexicon->config)->prsId);
	parser.state =
		FunctionCall2(&parser.methods->prsstart, PointerGetDatum(text), Int32GetDatum((int) size));
	return parser;
}

/* Gets the next token that has dictionaries. At the end, gives the parser's closing token. */
static bool
next_token(const GxLexicon *lexicon, Parser *parser, GxToken *token)
{
	do
	{
		CHECK_FOR_INTERRUPTS();
		token->type = DatumGetInt32(FunctionCall3(&parser->methods->prstoken, parser->state,
												  PointerGetDatum(&token->bytes),
												  PointerGetDatum(&token->size)));
		if (token->type <= 0)
			return false;
	} while (dictionaries_for(lexicon, token->type) == NULL || is_too_long(token->size));
	return true;
}

static void
end_parser(Parser *parser)
{
	FunctionCall1(&parser->methods->prsend, parser->state);
}

static bool
parse_stretch(GxLexicon *lexicon, const GxToken *stretch, GxLexemeList *list)
{
	Parser parser = start_parser(lexicon, stretch->bytes, stretch->size);
	GxToken token = {0};
	bool done = true;

	while (done && next_token(lexicon, &parser, &token))
		done = gx_lexicon_add_tokens(lexicon, &token, 1, list);
	end_parser(&parser);
	return done;
}

/* Appends the lexemes of a token that is not in the cache. */
static pg_noinline bool
add_unknown(GxLexicon *lexicon, const GxToken *token, GxLexemeList *list)
{
	GxLexemeList own = {0};

	if (token->type != GX_TOKEN_STRETCH)
		return is_too_long(token->size) || append_entry(list, learn_token(lexicon, token));
	if (token->size > MAX_CACHED_STRETCH)
		return parse_stretch(lexicon, token, list);
	return append_entry(
		list, add_entry(lexicon, token, parse_stretch(lexicon, token, &own) ? &own : NULL));
}

/* Three passes, so that the cache misses of a batch overlap: slots, then entries, then use. */
bool
gx_lexicon_add_tokens(GxLexicon *lexicon, const GxToken *tokens, int count, GxLexemeList *list)
{
	uint32 hashes[GX_TOKEN_BATCH];

	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < count; i++)
	{
		hashes[i] = gx_lexeme_hash(tokens[i].bytes, tokens[i].size);
		__builtin_prefetch(&lexicon->slots[hashes[i] & (lexicon->nslots - 1)]);
	}
	for (int i = 0; i < count; i++)
	{
		uintptr_t entry = (uintptr_t) lexicon->slots[hashes[i] & (lexicon->nslots - 1)];

		__builtin_prefetch((const void *) entry);
		__builtin_prefetch((const void *) (entry + TYPICAL_ENTRY));
	}
	for (int i = 0; i < count; i++)
	{
		const Entry *entry = find_entry(lexicon, &tokens[i], hashes[i]);

		if (!(entry != NULL ? append_entry(list, entry) : add_unknown(lexicon, &tokens[i], list)))
			return false;
	}
	return true;
}

static bool
handles_type(const GxLexicon *lexicon, Oid dictionary, int type)
{
	const ListDictionary *dictionaries = dictionaries_for(lexicon, type);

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
match_phrase(const GxLexicon *lexicon, Oid dictionary, const GxToken *tokens, DictSubState *state,
			 TSLexeme **answer)
{
	size_t used = 1;

	for (size_t i = 1; state->getnext && !state->isend; i++)
	{
		TSLexeme *longer;

		state->isend = tokens[i].type <= 0;
		if (!state->isend && !handles_type(lexicon, dictionary, tokens[i].type))
		{
			/* PostgreSQL drops even a complete shorter match here. */
			*answer = NULL;
			return 1;
		}
		longer = ask_dictionary(dictionary, &tokens[i], state);
		if (longer != NULL)
		{
			*answer = longer;
			used = state->isend ? i : i + 1;
		}
	}
	return used;
}

/* Appends the lexemes for the first of the tokens, and returns how many tokens they stand for. */
static size_t
add_phrase(const GxLexicon *lexicon, const GxToken *tokens, GxLexemeList *list)
{
	for (int next = 0;; next++)
	{
		DictSubState state;
		TSLexeme *answer = ask_dictionaries(lexicon, tokens[0], &next, &state);
		bool phrase = state.getnext;
		size_t used = 1;

		if (phrase)
			used = match_phrase(lexicon, dictionaries_for(lexicon, tokens[0].type)->dictIds[next],
								tokens, &state, &answer);
		if (answer != NULL)
			append_answer(list, answer);
		if (answer != NULL || !phrase)
			return used;
	}
}

/* Every token of a text, then the closing one. */
static GxToken *
read_tokens(const GxLexicon *lexicon, const char *text, size_t size)
{
	Parser parser = start_parser(lexicon, text, size);
	size_t capacity = 64;
	GxToken *tokens = palloc(capacity * sizeof(GxToken));
	GxToken token = {0};

	for (size_t count = 0;; count++)
	{
		bool more = next_token(lexicon, &parser, &token);

		if (count == capacity)
			tokens = repalloc_huge(tokens, (capacity *= 2) * sizeof(GxToken));
		if (!more)
		{
			tokens[count] = (GxToken){.bytes = ""};
			break;
		}
		/* A parser may hand out tokens in a buffer of its own. */
		tokens[count] = token;
		if (token.bytes < text || token.bytes >= text + size)
			tokens[count].bytes = pnstrdup(token.bytes, token.size);
	}
	end_parser(&parser);
	return tokens;
}

void
gx_lexicon_add_text(GxLexicon *lexicon, const char *text, size_t size, GxLexemeList *list)
{
	const GxToken *token = read_tokens(lexicon, text, size);

	while (token->type > 0)
	{
		if (gx_lexicon_add_tokens(lexicon, token, 1, list))
			token++;
		else
			token += add_phrase(lexicon, token, list);
	}
}
