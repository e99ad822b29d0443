/*
 * loosen.c
 *	  Lets the words of a plain search stand for those that are spelled nearly so.
 *
 * A word becomes a pattern, which no dictionary of an index has a part in. So whether a row matches
 * depends on that row alone.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "common/string.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"

#include "core/inverted/regex.h"
#include "core/inverted/verify.h"
#include "inverted/analysis/lexicon.h"
#include "inverted/analysis/loosen.h"
#include "inverted/analysis/parsed.h"

/* The characters that a word needs for one typo, and for two. */
#define ONE_TYPO_LENGTH 4
#define TWO_TYPOS_LENGTH 7

#define MAX_PATTERNS 64

static int
typos_for(const GxLexeme *word, int most)
{
	uint32 length = gx_inv_characters((const uint8 *) word->spelled, word->spelled_size);

	if (length > GX_INV_MAX_TYPED)
		return 0;
	return Min(most, (length >= ONE_TYPO_LENGTH) + (length >= TWO_TYPOS_LENGTH));
}

/* Appends a copy of a lexeme that outlives the next analysis. Only a pattern needs its spelling. */
static GxLexeme *
add_copy(GxLexemeList *list, GxLexeme lexeme)
{
	lexeme.bytes = memcpy(palloc(lexeme.size), lexeme.bytes, lexeme.size);
	gx_lexemes_reserve(list, 1);
	list->items[list->count] = lexeme;
	return &list->items[list->count++];
}

/* A pattern for a word's spelling, and for a lexeme too unless that is NULL. */
static GxLexeme
make_pattern(const GxLexeme *word, const GxLexeme *own, bool prefix, int typos)
{
	GxLexeme pattern = own != NULL ? *own : *word;
	char *text = palloc(word->spelled_size + 1 + (own != NULL ? own->size : 0));

	memcpy(text, word->spelled, word->spelled_size);
	text[word->spelled_size] = '\0';
	if (own != NULL)
		memcpy(text + word->spelled_size + 1, own->bytes, own->size);
	pattern.bytes = text;
	pattern.size = word->spelled_size + (own != NULL ? 1 + own->size : 0);
	pattern.prefix = false;
	pattern.pattern = gx_pattern_code(prefix ? GX_INV_SPELLING_PREFIX : GX_INV_SPELLING, typos);

	/* Alone, it is one more variant of its word. */
	if (own == NULL)
		pattern.variant = PG_UINT16_MAX;
	return pattern;
}

/* An operand has less than 2 kB. A longer word stands for itself. */
static bool
fits_pattern(const GxLexeme *word, const GxLexeme *own)
{
	return word->spelled_size > 0 && word->spelled_size + 1 + own->size < MAXSTRLEN && !own->prefix;
}

/* What the lexemes of one position become. */
typedef struct Word
{
	const GxLexeme *first;
	const GxLexeme *end;
	const GxLexeme *joined; /* the compound that it begins, which is the last of them; or NULL */
	bool prefix;
	int typos;
} Word;

static void
add_both(GxLoosened *loosened, GxLexeme lexeme)
{
	GxLexeme *copy = add_copy(&loosened->matched, lexeme);

	gx_lexemes_reserve(&loosened->scored, 1);
	loosened->scored.items[loosened->scored.count++] = *copy;
}

static void
add_word(GxLoosened *loosened, Word word)
{
	bool single = word.end - word.first == 1 + (word.joined != NULL) && word.first != word.joined;
	bool loose = (word.prefix || word.typos > 0) && fits_pattern(word.first, word.first);

	if (single && !loose && word.joined != NULL && fits_pattern(word.joined, word.first))
	{
		/* A compound written solid is rare. It scores as its first part, and not far above that. */
		add_copy(&loosened->matched, *word.first);
		add_copy(&loosened->matched, *word.joined);
		add_copy(&loosened->scored, make_pattern(word.joined, word.first, false, 0));
		return;
	}
	single |= word.end - word.first == 1;
	for (const GxLexeme *at = word.first; at < word.end; at++)
		add_both(loosened, loose && single && at == word.first
							   ? make_pattern(at, at, word.prefix, word.typos)
							   : *at);
	if (loose && !single)
		add_both(loosened, make_pattern(word.first, NULL, word.prefix, word.typos));
}

const GxLexemeList *
gx_regex_words(const char *text)
{
	GxLexemeList *list = palloc0(sizeof(GxLexemeList));

	/* An expression reads characters as UTF-8 has them, which would cut these in wrong places. */
	if (pg_database_encoding_max_length() > 1 && GetDatabaseEncoding() != PG_UTF8 &&
		!pg_is_ascii(text))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a regular expression for a word must be ASCII in encoding \"%s\"",
					   GetDatabaseEncodingName()));
	gx_lexemes_reserve(list, MAX_PATTERNS);
	for (size_t size; (size = strcspn(text += strspn(text, GX_SPACES), GX_SPACES)) > 0;
		 text += size)
	{
		if (list->count == MAX_PATTERNS)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("a search may have at most %d regular expressions", MAX_PATTERNS));
		gx_free(gx_inv_regex_compile((GxInvText){(const uint8 *) text, size}));
		list->items[list->count++] =
			(GxLexeme){.bytes = text,
					   .size = size,
					   .position = ++list->position,
					   .pattern = gx_pattern_code(GX_INV_SPELLING_REGEX, 0)};
	}
	return list;
}

GxLexeme
gx_last_word(Oid config, const char *text, size_t size)
{
	const GxLexemeList *list = gx_word_lexemes(config, text, size);
	const GxLexeme *last = list->items + list->count;
	Oid simple;

	while (last > list->items && last[-1].position == list->position)
		last--;
	if (last < list->items + list->count)
		return *last;

	/* PostgreSQL's own dictionaries tell nothing of a stop word. */
	simple = get_ts_config_oid(list_make2(makeString("pg_catalog"), makeString("simple")), false);
	if (list->position == 0 || config == simple)
		return (GxLexeme){0};
	return gx_last_word(simple, text, size);
}

/*
 * A stop word at the end may be the start of another word. It may also be complete, and the index
 * does not have it, so only gpu_any asks for it beside other words.
 */
static void
add_stop_prefix(GxLoosened *loosened, Oid config, const GxPlain *plain, uint32 position)
{
	GxLexeme word = gx_last_word(config, plain->words, plain->size);
	GxLexeme pattern;

	if (!fits_pattern(&word, &word))
		return;
	pattern = make_pattern(&word, NULL, true, 0);
	pattern.position = position;
	pattern.role = GX_WORD;
	pattern.source = NULL;
	add_copy(&loosened->scored, pattern);
	if (plain->kind == GX_PLAIN_ANY || loosened->matched.count == 0)
		add_copy(&loosened->matched, pattern);
}

GxLoosened
gx_loosen_words(Oid config, const GxPlain *plain, const GxLexemeList *list)
{
	const GxLexeme *end = list->items + list->count;
	bool ends_in_word =
		list->count > 0 && end[-1].position + (end[-1].role == GX_PAIR) == list->position;
	GxLoosened loosened = {0};
	int with_typos = 0;

	/* A phrase's last two stop words are one lexeme, which the second's completions do not have. */
	if (plain->prefix && list->count > 1 && end[-1].role == GX_STOP &&
		end[-1].position + 1 == list->position)
		end--;
	for (Word word = {.end = list->items}; word.end < end;)
	{
		word = (Word){word.end, word.end};
		while (word.end < end && word.end->position == word.first->position)
			word.end++;
		word.joined = word.end[-1].role == GX_JOINED ? word.end - 1 : NULL;
		word.prefix = plain->prefix && word.end == end && ends_in_word;
		word.typos = typos_for(word.first, plain->typos);
		if (word.typos > 0 && ++with_typos > MAX_PATTERNS)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("a search may have at most %d words with typos", MAX_PATTERNS));
		add_word(&loosened, word);
	}
	if (plain->prefix && !ends_in_word && list->position > 0)
		add_stop_prefix(&loosened, config, plain, list->position);
	return loosened;
}
