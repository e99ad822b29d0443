/*
 * lexicon.c
 *	  Remembers what a configuration's parser and dictionaries make of words.
 *
 * The cache maps a token, or a short stretch of several tokens, to its lexemes. It is emptied
 * between documents when it has grown too large, or when any text search object has changed.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "tsearch/ts_cache.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "inverted/analysis/lexicon.h"

#define MAX_CACHE_BYTES ((size_t) 32 << 20)
#define FIRST_SLOTS 256
#define ARENA_BLOCK 8000
#define MAX_CACHED_STRETCH 48
#define TYPICAL_ENTRY 56 /* bytes */

/* Tokens up to this size are hashed and compared in two words, without a branch. */
#define HEAD_BYTES 16

/* A token as it is looked up. */
typedef struct Probe
{
	uint64 head[2]; /* its first bytes, and then zeros */
	uint32 hash;
} Probe;

/* A cached lexeme. Its bytes follow, then its spelling if that differs, then padding to 4 bytes. */
typedef struct Output
{
	uint32 hash;
	uint16 size;
	uint16 spelled; /* from the start of bytes */
	uint16 spelled_size;
	uint16 source; /* from the start of the entry's text */
	uint16 source_size;
	uint16 step; /* position, from the one before the entry's text */
	uint16 variant;
	bool prefix : 1;
	bool uncounted : 1;
	uint8 role;
	char bytes[FLEXIBLE_ARRAY_MEMBER];
} Output;

StaticAssertDecl(sizeof(Output) >= HEAD_BYTES, "the arena's padding covers both overreads");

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
	GxParserKind parser;
	GxSpelling spelling;
	bool has_stop_words;   /* some entry has */
	MemoryContext context; /* holds the rest */
	Entry **slots;		   /* open addressing, at most half full */
	size_t nslots;
	size_t nentries;
	char *arena;
	size_t arena_left;
	size_t bytes;
};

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

uint64
gx_text_catalog_version(void)
{
	if (catalog_version == 0)
		watch_catalogs();
	return catalog_version;
}

/* Empties the cache and rereads the configuration. */
static void
reset_lexicon(GxLexicon *lexicon)
{
	uint64 version = catalog_version;

	lexicon->catalog_version = 0;
	MemoryContextReset(lexicon->context);
	lexicon->slots = MemoryContextAllocZero(lexicon->context, FIRST_SLOTS * sizeof(Entry *));
	lexicon->nslots = FIRST_SLOTS;
	lexicon->nentries = 0;
	lexicon->arena_left = 0;
	lexicon->bytes = 0;
	lexicon->has_stop_words = false;
	lexicon->parser = gx_config_parser(lexicon->config);
	lexicon->spelling = gx_config_spelling(lexicon->config);
	lexicon->catalog_version = version;
}

GxLexicon *
gx_lexicon_open(Oid config)
{
	size_t limit = Min(MAX_CACHE_BYTES, (size_t) maintenance_work_mem * 1024 / 4);
	GxLexicon *lexicon = lexicons;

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
	if (lexicon->catalog_version != gx_text_catalog_version() ||
		lexicon->bytes + lexicon->nslots * sizeof(Entry *) > limit)
		reset_lexicon(lexicon);
	return lexicon;
}

GxParserKind
gx_lexicon_parser(const GxLexicon *lexicon)
{
	return lexicon->parser;
}

GxSpelling
gx_lexicon_spelling(const GxLexicon *lexicon)
{
	return lexicon->spelling;
}

static inline size_t
entry_head_size(size_t size)
{
	return TYPEALIGN(4, offsetof(Entry, bytes) + size);
}

static inline size_t
output_size(size_t spelled, size_t spelled_size)
{
	return TYPEALIGN(4, offsetof(Output, bytes) + spelled + spelled_size);
}

static inline size_t
spelling_offset(const GxLexeme *lexeme)
{
	return lexeme->spelled == lexeme->bytes ? 0 : lexeme->size;
}

/* Appends an entry's lexemes. Most have one or none, so one is written before that is known. */
static inline bool
append_entry(GxLexemeList *list, const Entry *entry, const GxToken *token)
{
	const char *at = (const char *) entry + entry_head_size(entry->size);
	GxLexeme *item;

	gx_lexemes_reserve(list, entry->noutputs + 1);
	item = list->items + list->count;
	list->count += entry->noutputs;
	do
	{
		const Output *output = (const Output *) at;

		*item++ = (GxLexeme){.bytes = output->bytes,
							 .size = output->size,
							 .hash = output->hash,
							 .position = list->position + output->step,
							 .variant = output->variant,
							 .prefix = output->prefix,
							 .uncounted = output->uncounted,
							 .role = output->role,
							 .spelled = output->bytes + output->spelled,
							 .spelled_size = output->spelled_size,
							 .source = token->bytes + output->source,
							 .source_size = output->source_size};
		at += output_size(output->spelled, output->spelled_size);
	} while (item < list->items + list->count);
	list->position += entry->steps;
	list->has_phrases |= entry->steps > 1;
	return !entry->wants_next;
}

/* Reads HEAD_BYTES bytes, and clears all but so many. */
static inline void
read_head(const char *bytes, size_t size, uint64 *head)
{
	static const uint8 ones[2 * HEAD_BYTES] = {[0 ... HEAD_BYTES - 1] = 0xFF};
	uint64 mask[2];

	memcpy(mask, ones + HEAD_BYTES - Min(size, HEAD_BYTES), HEAD_BYTES);
	memcpy(head, bytes, HEAD_BYTES);
	head[0] &= mask[0];
	head[1] &= mask[1];
}

static inline Probe
make_probe(const GxToken *token, const char *limit)
{
	Probe probe = {0};

	if (limit != NULL && limit - token->bytes >= HEAD_BYTES)
		read_head(token->bytes, token->size, probe.head);
	else
		memcpy(probe.head, token->bytes, Min(token->size, HEAD_BYTES));
	probe.hash = token->size > HEAD_BYTES
					 ? gx_lexeme_hash(token->bytes, token->size)
					 : (uint32) gx_mix(probe.head[0] + probe.head[1] * 0x9E3779B97F4A7C15);
	return probe;
}

static inline bool
is_entry_of(const Entry *entry, const GxToken *token, const Probe *probe)
{
	uint64 head[2];

	if (entry->hash != probe->hash || entry->size != token->size || entry->type != token->type)
		return false;
	if (token->size > HEAD_BYTES)
		return memcmp(entry->bytes, token->bytes, token->size) == 0;
	read_head(entry->bytes, entry->size, head);
	return head[0] == probe->head[0] && head[1] == probe->head[1];
}

static inline const Entry *
find_entry(const GxLexicon *lexicon, const GxToken *token, const Probe *probe)
{
	for (size_t slot = probe->hash;; slot++)
	{
		const Entry *entry = lexicon->slots[slot & (lexicon->nslots - 1)];

		if (entry == NULL || is_entry_of(entry, token, probe))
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

/* Memory that lasts until the cache is emptied, without a chunk header. It may be overread. */
static void *
arena_alloc(GxLexicon *lexicon, size_t size)
{
	if (size > lexicon->arena_left)
	{
		size_t block = Max(size, ARENA_BLOCK);

		lexicon->arena = MemoryContextAllocZero(lexicon->context, block + sizeof(Output));
		lexicon->arena_left = block;
		lexicon->bytes += block;
	}
	lexicon->arena_left -= size;
	return lexicon->arena + lexicon->arena_left;
}

/* Returns the size of what it wrote. */
static size_t
write_output(Output *output, const GxLexeme *lexeme, const GxToken *token)
{
	Assert(lexeme->source >= token->bytes && lexeme->source < token->bytes + token->size);
	output->hash = lexeme->hash;
	output->size = lexeme->size;
	output->spelled = spelling_offset(lexeme);
	output->spelled_size = lexeme->spelled_size;
	output->source = lexeme->source - token->bytes;
	output->source_size = lexeme->source_size;
	output->step = lexeme->position;
	output->variant = lexeme->variant;
	output->prefix = lexeme->prefix;
	output->uncounted = lexeme->uncounted;
	output->role = lexeme->role;
	memcpy(output->bytes, lexeme->bytes, lexeme->size);
	memcpy(output->bytes + output->spelled, lexeme->spelled, lexeme->spelled_size);
	return output_size(output->spelled, output->spelled_size);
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
		total += output_size(spelling_offset(&list->items[i]), list->items[i].spelled_size);
	entry = arena_alloc(lexicon, total);
	entry->hash = make_probe(token, NULL).hash;
	entry->type = token->type;
	entry->size = size;
	entry->steps = list != NULL ? list->position : 0;
	entry->noutputs = count;
	entry->wants_next = list == NULL;
	memcpy(entry->bytes, token->bytes, size);
	at = (char *) entry + entry_head_size(size);
	for (size_t i = 0; i < count; i++)
	{
		at += write_output((Output *) at, &list->items[i], token);
		lexicon->has_stop_words |= list->items[i].role == GX_STOP;
	}
	place_entry(lexicon->slots, lexicon->nslots, entry);
	lexicon->nentries++;
	return entry;
}

static bool
parse_stretch(GxLexicon *lexicon, const GxToken *stretch, GxLexemeList *list)
{
	GxToken *tokens = gx_tokens_read(lexicon->config, stretch->bytes, stretch->size);
	bool done = true;

	for (const GxToken *token = tokens; done && token->type > 0; token++)
		done = gx_lexicon_add_tokens(lexicon, token, 1, NULL, list);
	pfree(tokens);
	return done;
}

/* Appends the lexemes of a token that is not in the cache. */
static pg_noinline bool
add_unknown(GxLexicon *lexicon, const GxToken *token, GxLexemeList *list)
{
	bool stretch = token->type == GX_TOKEN_STRETCH;
	GxLexemeList own = {0};
	const Entry *entry;
	bool done;

	if (stretch && token->size > MAX_CACHED_STRETCH)
		return parse_stretch(lexicon, token, list);
	if (gx_token_too_long(token->size))
		return true;
	done = stretch ? parse_stretch(lexicon, token, &own)
				   : gx_token_lexize(lexicon->config, token, &own);
	entry = add_entry(lexicon, token, done ? &own : NULL);
	gx_free(own.items);
	return append_entry(list, entry, token);
}

/* Three passes, so that the cache misses of a batch overlap: slots, then entries, then use. */
bool
gx_lexicon_add_tokens(GxLexicon *lexicon, const GxToken *tokens, int count, const char *limit,
					  GxLexemeList *list)
{
	Probe probes[GX_TOKEN_BATCH];

	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < count; i++)
	{
		probes[i] = make_probe(&tokens[i], limit);
		__builtin_prefetch(&lexicon->slots[probes[i].hash & (lexicon->nslots - 1)]);
	}
	for (int i = 0; i < count; i++)
	{
		uintptr_t entry = (uintptr_t) lexicon->slots[probes[i].hash & (lexicon->nslots - 1)];

		__builtin_prefetch((const void *) entry);
		__builtin_prefetch((const void *) (entry + TYPICAL_ENTRY));
	}
	for (int i = 0; i < count; i++)
	{
		const Entry *entry = find_entry(lexicon, &tokens[i], &probes[i]);

		if (!(entry != NULL ? append_entry(list, entry, &tokens[i])
							: add_unknown(lexicon, &tokens[i], list)))
			return false;
	}
	list->has_stop_words |= lexicon->has_stop_words;
	return true;
}

void
gx_lexicon_add_text(GxLexicon *lexicon, const char *text, size_t size, GxLexemeList *list)
{
	const GxToken *token = gx_tokens_read(lexicon->config, text, size);

	while (token->type > 0)
	{
		if (gx_lexicon_add_tokens(lexicon, token, 1, NULL, list))
			token++;
		else
			token += gx_phrase_lexize(lexicon->config, token, list);
	}
}
