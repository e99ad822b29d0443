/*
 * parsed.c
 *	  Turns the words of a plain search into trees.
 *
 * A word is what the configuration gives for one position: any of its variants, each with all its
 * lexemes. The parts of a compound are words of their own, and each is also found in the compound
 * written solid.
 */
#include "postgres.h"

#include "inverted/analysis/lexicon.h"
#include "inverted/analysis/loosen.h"
#include "inverted/analysis/parsed.h"
#include "inverted/analysis/plain.h"
#include "inverted/analysis/tree.h"
#include "inverted/analyze.h"

#define MAX_LEXEMES 10000

/* Where a TSQuery has the number of its items. */
#define PLAIN_MARK (-1)
#define GIVEN_MARK (-2)

/*
 * Followed by any configurations, by the tree and the scored words, each padded to 4 bytes, and by
 * any text with a zero.
 */
struct GxPackedSearch
{
	int32 vl_len_;
	int32 mark;
	int32 slop;
	int32 at_least;
	int32 nwords;
	int32 nconfigs;
};

/* Followed by the search itself, and then by the numbers, unaligned. */
typedef struct WithGiven
{
	int32 vl_len_;
	int32 mark;
} WithGiven;

/* Some consecutive lexemes. */
typedef struct Run
{
	const GxLexeme *first;
	const GxLexeme *end;
} Run;

static Run
word_at(const GxLexeme *first, const GxLexemeList *list)
{
	Run word = {first, first};

	while (word.end < list->items + list->count && word.end->position == first->position)
		word.end++;
	return word;
}

static void
push_word(GxTreeBuilder *builder, Run word)
{
	const GxLexeme *variant = word.first;

	for (const GxLexeme *at = word.first; at < word.end; at++)
	{
		gx_tree_push(builder, at);
		if (at > variant)
			gx_tree_join(builder, OP_AND, 0);
		if (at + 1 < word.end && at[1].variant == variant->variant)
			continue;
		if (variant > word.first)
			gx_tree_join(builder, OP_OR, 0);
		variant = at + 1;
	}
}

/*
 * Sets the tree and the slop. gpu_near is a phrase whose words are meant to stand at one position,
 * or if ordered at consecutive ones. What that takes from their own distances is added to the slop.
 */
static void
make_phrase(GxParsed *search, const GxLexemeList *list, const GxPlain *plain)
{
	GxTreeBuilder builder;
	int slop = plain->quantity;

	gx_tree_begin(&builder);
	for (Run word = word_at(list->items, list); word.first < word.end;
		 word = word_at(word.end, list))
	{
		push_word(&builder, word);
		if (word.first > list->items)
		{
			int typed = (int) (word.first->position - word.first[-1].position);
			int distance = plain->kind == GX_PLAIN_PHRASE ? typed : plain->kind == GX_PLAIN_ORDERED;

			gx_tree_join(&builder, OP_PHRASE, distance);
			search->slop = slop += typed - distance;
		}
	}
	if (slop > GX_INV_MAX_QUANTITY)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("the words of gpu_near may span at most %d positions", GX_INV_MAX_QUANTITY + 1));
	if (search->slop > 0 && plain->kind == GX_PLAIN_ORDERED)
		search->slop |= GX_INV_IN_ORDER;
	search->tree = gx_tree_finish(&builder);
}

static bool
same_lexeme(const GxLexeme *a, const GxLexeme *b)
{
	return a->hash == b->hash && a->pattern == b->pattern && a->size == b->size &&
		   memcmp(a->bytes, b->bytes, a->size) == 0;
}

/* Whether an earlier word has the same lexemes. */
static bool
is_repeat(Run word, const GxLexemeList *list)
{
	for (Run other = word_at(list->items, list); other.first < word.first;
		 other = word_at(other.end, list))
	{
		bool same = other.end - other.first == word.end - word.first;

		for (ptrdiff_t i = 0; same && i < word.end - word.first; i++)
			same = same_lexeme(&word.first[i], &other.first[i]);
		if (same)
			return true;
	}
	return false;
}

/* The compound written solid that a word begins, or else that of which it is a later part. */
static const GxLexeme *
compound_of(Run word, const GxLexeme *last)
{
	for (const GxLexeme *at = word.first; at < word.end; at++)
		if (at->role == GX_JOINED)
			return at;
	return last != NULL && word.first->source != NULL &&
				   word.first->source < last->source + last->source_size
			   ? last
			   : NULL;
}

static int
count_distinct_words(const GxLexemeList *list)
{
	int count = 0;

	for (Run word = word_at(list->items, list); word.first < word.end;
		 word = word_at(word.end, list))
		count += !is_repeat(word, list);
	return count;
}

/* A chain of one operator over the distinct words. */
static TSQuery
make_chain(const GxLexemeList *list, int op)
{
	const GxLexeme *compound = NULL;
	GxTreeBuilder builder;

	gx_tree_begin(&builder);
	for (Run word = word_at(list->items, list); word.first < word.end;
		 word = word_at(word.end, list))
	{
		compound = compound_of(word, compound);
		if (is_repeat(word, list))
			continue;
		push_word(&builder, word);
		if (compound != NULL && compound < word.first)
		{
			gx_tree_push(&builder, compound);
			gx_tree_join(&builder, OP_OR, 0);
		}
		if (word.first > list->items)
			gx_tree_join(&builder, op, 0);
	}
	return gx_tree_finish(&builder);
}

/* Stop words count in an exact phrase, and in one that has nothing else. */
static const GxLexemeList *
lexemes_of(Oid config, const GxPlain *plain)
{
	char *words = gx_plain_search(plain->words, plain->size);
	bool phrase = plain->kind == GX_PLAIN_PHRASE;
	const GxLexemeList *list = plain->regex ? gx_regex_words(words)
											: gx_search_lexemes(config, words, strlen(words),
																phrase && plain->quantity == 0);

	if (list->count == 0 && phrase)
		list = gx_search_lexemes(config, words, strlen(words), true);
	if (list->count > MAX_LEXEMES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("search has too many words"),
				errdetail("It has %zu, and the limit is %d.", list->count, MAX_LEXEMES));
	return list;
}

GxParsed
gx_parse_plain(Oid config, const GxPlain *plain)
{
	const GxLexemeList *list = lexemes_of(config, plain);
	GxLoosened loosened = {*list, *list};
	GxParsed search = {0};

	if (!plain->regex && (!gx_plain_is_positional(plain) || plain->typos > 0 || plain->prefix))
		loosened = gx_loosen_words(config, plain, list);
	search.scored = gx_tree_of_list(&loosened.scored, OP_OR);
	list = &loosened.matched;
	if (gx_plain_is_positional(plain))
	{
		make_phrase(&search, list, plain);
		return search;
	}
	if (plain->kind == GX_PLAIN_ANY && plain->quantity > 1 && list->count > 0)
	{
		search.at_least = plain->quantity;
		search.nwords = count_distinct_words(list);
	}
	search.tree = make_chain(list, plain->kind == GX_PLAIN_ALL ? OP_AND : OP_OR);
	return search;
}

static GxPackedSearch *
pack(GxParsed search, const char *text, size_t size)
{
	size_t tree_size = INTALIGN(VARSIZE(search.tree));
	size_t scored_size = INTALIGN(VARSIZE(search.scored));
	size_t head = sizeof(GxPackedSearch) + search.nconfigs * sizeof(Oid);
	size_t total = head + tree_size + scored_size + (text != NULL ? size + 1 : 0);
	GxPackedSearch *packed = palloc0(total);
	char *at = (char *) packed + head;

	*packed = (GxPackedSearch){
		0, PLAIN_MARK, search.slop, search.at_least, search.nwords, search.nconfigs};
	SET_VARSIZE(packed, total);
	if (search.nconfigs > 0)
		memcpy(packed + 1, search.configs, search.nconfigs * sizeof(Oid));
	memcpy(at, search.tree, VARSIZE(search.tree));
	memcpy(at + tree_size, search.scored, VARSIZE(search.scored));
	if (text != NULL)
		memcpy(at + tree_size + scored_size, text, size);
	return packed;
}

GxPackedSearch *
gx_search_across(const Oid *configs, int count, const char *text, size_t size, TSQuery tree)
{
	TSQuery empty = gx_tree_of_list(&(GxLexemeList){0}, OP_OR);

	gx_check_search_size(size);
	return pack(
		(GxParsed){tree != NULL ? tree : empty, empty, .configs = configs, .nconfigs = count}, text,
		size);
}

static const GxPackedSearch *
without_given(const GxPackedSearch *search)
{
	return search->mark == GIVEN_MARK ? (const void *) ((const WithGiven *) search + 1) : search;
}

const GxPackedSearch *
gx_search_with_given(const GxPackedSearch *search, GxGiven given)
{
	const GxPackedSearch *bare = without_given(search);
	size_t size = given.count * sizeof(int64);
	WithGiven *packed;

	if (given.numbers == NULL)
		return search;
	packed = palloc(sizeof(WithGiven) + VARSIZE(bare) + size);
	SET_VARSIZE(packed, sizeof(WithGiven) + VARSIZE(bare) + size);
	packed->mark = GIVEN_MARK;
	memcpy(packed + 1, bare, VARSIZE(bare));
	memcpy((char *) (packed + 1) + VARSIZE(bare), given.numbers, size);
	return (const GxPackedSearch *) packed;
}

GxGiven
gx_search_given(const GxPackedSearch *search)
{
	const GxPackedSearch *bare = without_given(search);
	const char *numbers = (const char *) bare + VARSIZE(bare);
	size_t size = (const char *) search + VARSIZE(search) - numbers;

	if (bare == search)
		return (GxGiven){0};
	return (GxGiven){memcpy(palloc(size), numbers, size), (int) (size / sizeof(int64))};
}

GxParsed
gx_search_unpack(const GxPackedSearch *packed)
{
	const GxPackedSearch *search = without_given(packed);
	GxParsed parsed = {(TSQuery) search, (TSQuery) search};

	if (search->mark != PLAIN_MARK)
		return parsed;
	parsed = (GxParsed){NULL,
						NULL,
						search->slop,
						search->at_least,
						search->nwords,
						NULL,
						(const Oid *) (search + 1),
						search->nconfigs};
	parsed.tree = (TSQuery) (parsed.configs + parsed.nconfigs);
	parsed.scored = (TSQuery) ((char *) parsed.tree + INTALIGN(VARSIZE(parsed.tree)));
	parsed.plain = (const char *) parsed.scored + INTALIGN(VARSIZE(parsed.scored));
	if (parsed.plain == (const char *) search + VARSIZE(search))
		parsed.plain = NULL;
	return parsed;
}

bool
gx_search_is_plain(const char *text, size_t size)
{
	return gx_plain_read(&(GxPlain){0}, text, size);
}

static const GxPackedSearch *
parse_bare(Oid config, const char *text, size_t size)
{
	GxPlain plain;

	if (!gx_plain_read(&plain, text, size))
		return (GxPackedSearch *) gx_websearch(config, text, size);
	gx_check_search_size(plain.size);
	return pack(gx_parse_plain(config, &plain), text, size);
}

const GxPackedSearch *
gx_search_parse(Oid config, const char *text, size_t size)
{
	GxGiven given = gx_given_read(&text, &size);

	return gx_search_with_given(parse_bare(config, text, size), given);
}
