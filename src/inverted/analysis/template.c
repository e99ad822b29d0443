/*
 * template.c
 *	  The text search template gpu_folding.
 *
 * Such a dictionary folds a word as its language expects, and hands it to another one, the stemmer.
 * For a compound or a pair (see parser.c) it returns the whole and the first part.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "miscadmin.h"
#include "tsearch/ts_cache.h"
#include "tsearch/ts_type.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/varlena.h"

#include "inverted/analysis/files.h"
#include "inverted/analysis/parser.h"
#include "inverted/analysis/template.h"
#include "inverted/analysis/unicode.h"

/* Added to the stemmer's numbers of variants, so that a query takes these as alternatives. */
#define ACCENTED_VARIANTS 0x4000
#define JOINED_VARIANTS 0x8000

typedef struct Language
{
	const char *name;
	GxFolding folding;

	/*
	 * Its stemmer knows endings by their accents. A word with accents is then stemmed both with
	 * and without them, so that its other forms find it, and so does the word typed without.
	 */
	bool accented_endings;
} Language;

/* An accent stays where it makes another letter of the alphabet. Other languages lose them all. */
static const Language languages[] = {{"catalan", {u""}, true},
									 {"danish", {u"æøå"}},
									 {"esperanto", {u"ĉĝĥĵŝŭ"}},
									 {"estonian", {u"šžõäöü"}},
									 {"finnish", {u"åäö"}},
									 {"french", {u""}, true},
									 {"hungarian", {u"áéíóöőúüű"}},
									 {"irish", {u""}, true},
									 {"italian", {u""}, true},
									 {"lithuanian", {u"ąčęėįšųūž"}},
									 {"norwegian", {u"æøå"}},
									 {"polish", {u"ąćęłńóśźż"}},
									 {"portuguese", {u""}, true},
									 {"romanian", {u""}, true},
									 {"serbian", {u"čćđšž"}},
									 {"spanish", {u"ñ"}, true},
									 {"swedish", {u"åäö"}},
									 {"turkish", {u"çğıöşü", true}},
									 {NULL, {u""}}};

struct GxFoldingDictionary
{
	const Language *language;
	DefElem *stemmer_name;

	/* Read at the first use: not every language's files can be read in every encoding. */
	Oid stemmer;
	StopList stop_words; /* the stemmer's, folded */
};

/* A word while its lexemes are appended. */
typedef struct Word
{
	GxToken token;
	GxFolded folded;
	GxLexemeRole role;
	bool stemmed;
} Word;

PG_FUNCTION_INFO_V1(gx_folding_init);
PG_FUNCTION_INFO_V1(gx_folding_lexize);

static const Language *
find_language(const char *name)
{
	const Language *language = languages;

	while (language->name != NULL && pg_strcasecmp(language->name, name) != 0)
		language++;
	return language;
}

Datum
gx_folding_init(PG_FUNCTION_ARGS)
{
	GxFoldingDictionary *dictionary = palloc0(sizeof(GxFoldingDictionary));
	ListCell *cell;

	dictionary->language = find_language("");
	foreach(cell, (List *) PG_GETARG_POINTER(0))
	{
		DefElem *option = lfirst(cell);

		if (strcmp(option->defname, "language") == 0)
			dictionary->language = find_language(defGetString(option));
		else if (strcmp(option->defname, "dictionary") == 0)
			dictionary->stemmer_name = copyObject(option);
		else
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("unrecognized gpu_folding parameter: \"%s\"", option->defname));
	}

	/* Otherwise an index would depend on the search_path of whoever writes to it. */
	if (dictionary->stemmer_name == NULL || list_length(textToQualifiedNameList(cstring_to_text(
												defGetString(dictionary->stemmer_name)))) < 2)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("gpu_folding needs the parameter \"dictionary\", with its schema"),
				errhint("For example, dictionary = pg_catalog.english_stem."));
	PG_RETURN_POINTER(dictionary);
}

static void
load_stemmer(GxFoldingDictionary *dictionary)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(dictionary));
	Oid stemmer = gx_option_dictionary(dictionary->stemmer_name, false);
	StopList *words = &dictionary->stop_words;
	ListCell *cell;

	foreach(cell, gx_dictionary_options(stemmer))
		if (strcmp(lfirst_node(DefElem, cell)->defname, "stopwords") == 0)
			readstoplist(defGetString(lfirst(cell)), words, NULL);
	for (char **word = words->stop; word < words->stop + words->len; word++)
		*word = gx_fold(&dictionary->language->folding, *word, strlen(*word)).plain;
	if (words->len > 0)
		qsort(words->stop, words->len, sizeof(char *), pg_qsort_strcmp);
	dictionary->stemmer = stemmer;
	MemoryContextSwitchTo(caller);
}

/* Copies a word, but not the points of an abbreviation. Returns the end of the copy. */
static char *
copy_solid(char *to, const GxToken *word)
{
	const char *end = word->bytes + word->size;
	GxChar next;

	for (const char *at = word->bytes; at < end; at += next.size)
		if ((next = gx_char_at(at, end)).code != '.' || word->type != GX_TOKEN_WORD)
			to = (char *) memcpy(to, at, next.size) + next.size;
	return to;
}

static GxFolded
fold_token(const GxFoldingDictionary *dictionary, const GxToken *token)
{
	const char *end = token->bytes + token->size;
	const char *at = token->bytes;
	char *symbol;

	if (token->type == GX_TOKEN_WORD)
	{
		char *solid = palloc(token->size);

		return gx_fold(&dictionary->language->folding, solid, copy_solid(solid, token) - solid);
	}
	if (token->type != GX_TOKEN_SYMBOL)
		return gx_fold(&dictionary->language->folding, token->bytes, token->size);
	while (gx_char_at(at, end).class > GX_CHAR_MARK)
		at += gx_char_at(at, end).size;
	symbol = pnstrdup(token->bytes, at - token->bytes);
	return (GxFolded){symbol, symbol};
}

static bool
is_stop_word(GxFoldingDictionary *dictionary, const GxToken *token)
{
	return searchstoplist(&dictionary->stop_words, fold_token(dictionary, token).plain);
}

/*
 * Appends a lexeme of a word, unless its position has that already. A position counts once towards
 * a document's length, however many ways it is read. A lone letter or digit, which is mostly an
 * initial, a list's number or the rest of a contraction, is found but makes no text longer.
 */
static void
append_lexeme(GxLexemeList *list, const Word *word, const char *bytes, uint16 variant)
{
	size_t size = strlen(bytes);
	const char *spelled = strcmp(bytes, word->folded.plain) == 0 ? bytes : word->folded.plain;
	bool uncounted = word->role == GX_STOP || size == 1;

	/* Folding can make a word longer, or leave nothing of it. */
	if (size == 0 || size >= MAXSTRLEN || strlen(spelled) >= MAXSTRLEN)
		return;
	for (size_t i = list->count; i > 0 && list->items[i - 1].position == list->position; i--)
	{
		if (list->items[i - 1].size == size && memcmp(list->items[i - 1].bytes, bytes, size) == 0)
			return;
		uncounted |= !list->items[i - 1].uncounted;
	}
	gx_lexemes_reserve(list, 1);
	list->items[list->count++] = (GxLexeme){.bytes = bytes,
											.size = size,
											.hash = gx_lexeme_hash(bytes, size),
											.position = list->position,
											.variant = variant,
											.uncounted = uncounted,
											.role = word->role,
											.spelled = spelled,
											.spelled_size = strlen(spelled),
											.source = word->token.bytes,
											.source_size = word->token.size};
}

/* Returns false if the stemmer does not know this spelling of a word. */
static bool
append_stems(const GxFoldingDictionary *dictionary, const Word *word, const char *spelling,
			 uint16 variants, GxLexemeList *list)
{
	GxToken token = {spelling, (int) strlen(spelling)};
	const TSLexeme *stem = gx_dictionary_ask(dictionary->stemmer, &token, &(DictSubState){0});

	if (stem == NULL)
		return false;
	for (; stem->lexeme != NULL; stem++)
		append_lexeme(
			list, word,
			variants & ACCENTED_VARIANTS
				? gx_fold(&dictionary->language->folding, stem->lexeme, strlen(stem->lexeme)).plain
				: stem->lexeme,
			variants + stem->nvariant);
	return true;
}

static bool
append_word(GxFoldingDictionary *dictionary, Word word, GxLexemeList *list)
{
	uint16 variants = word.role == GX_JOINED ? JOINED_VARIANTS : 0;
	bool known;

	if (word.stemmed && searchstoplist(&dictionary->stop_words, word.folded.plain))
	{
		if (word.role == GX_JOINED)
			return true;
		word.role = GX_STOP;
		list->has_stop_words = true;
	}
	if (!word.stemmed || word.role == GX_STOP)
	{
		append_lexeme(list, &word, word.folded.plain, variants);
		return true;
	}
	known = append_stems(dictionary, &word, word.folded.plain, variants, list);
	if (word.folded.accented != word.folded.plain &&
		(dictionary->language->accented_endings || !known))
		known |= append_stems(dictionary, &word, word.folded.accented, variants + ACCENTED_VARIANTS,
							  list);
	return known;
}

/* Appends the lexemes of a compound or a pair written solid. */
static void
append_whole(GxFoldingDictionary *dictionary, const GxToken *whole, GxToken first,
			 GxLexemeList *list)
{
	const char *end = whole->bytes + whole->size;
	bool elided = gx_char_at(first.bytes + first.size, end).code == '\'';
	Word word = {*whole, .role = first.type == GX_TOKEN_CHARACTER ? GX_PAIR : GX_JOINED, true};
	char *solid = palloc(whole->size);
	char *solid_end = solid;

	for (GxToken part = first; part.size > 0; part = gx_plain_token(part.bytes + part.size, end))
	{
		if (part.type == GX_TOKEN_BLANK)
			continue;

		/* "We'll" is not "well", and "l'eau" is no word of its own. */
		if (elided && is_stop_word(dictionary, &part))
			return;
		word.stemmed &= part.type <= GX_TOKEN_WORD;
		solid_end = copy_solid(solid_end, &part);
	}
	word.folded = gx_fold(&dictionary->language->folding, solid, solid_end - solid);
	(void) append_word(dictionary, word, list);
}

bool
gx_folding_analyze(GxFoldingDictionary *dictionary, const GxToken *token, GxLexemeList *list)
{
	GxToken first = gx_plain_token(token->bytes, token->bytes + token->size);
	Word word = {first, fold_token(dictionary, &first), GX_WORD, first.type <= GX_TOKEN_WORD};

	check_stack_depth();
	if (!OidIsValid(dictionary->stemmer))
		load_stemmer(dictionary);
	list->position++;
	if (first.type != GX_TOKEN_BLANK && !append_word(dictionary, word, list))
	{
		list->position--;
		return false;
	}
	if (first.size < token->size)
		append_whole(dictionary, token, first, list);
	return true;
}

Datum
gx_folding_lexize(PG_FUNCTION_ARGS)
{
	GxToken token = {PG_GETARG_POINTER(1), PG_GETARG_INT32(2)};
	GxLexemeList list = {0};
	TSLexeme *answer, *at;

	if (!gx_folding_analyze((GxFoldingDictionary *) PG_GETARG_POINTER(0), &token, &list))
		PG_RETURN_POINTER(NULL);
	at = answer = palloc0((list.count + 1) * sizeof(TSLexeme));
	for (size_t i = 0; i < list.count; i++)
		if (list.items[i].role != GX_STOP)
			*at++ = (TSLexeme){list.items[i].variant, 0, unconstify(char *, list.items[i].bytes)};
	gx_free(list.items);
	PG_RETURN_POINTER(answer);
}

GxFoldingDictionary *
gx_folding_dictionary(Oid dictionary)
{
	const TSDictionaryCacheEntry *entry = lookup_ts_dictionary_cache(dictionary);

	return entry->lexize.fn_addr == gx_folding_lexize ? entry->dictData : NULL;
}

Oid
gx_folding_ascii_stemmer(GxFoldingDictionary *dictionary)
{
	if (!OidIsValid(dictionary->stemmer))
		load_stemmer(dictionary);
	return dictionary->language->folding.dotless_i ? InvalidOid : dictionary->stemmer;
}
