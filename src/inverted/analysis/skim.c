/*
 * skim.c
 *	  Analyzes only the places of a text where some lexemes can be.
 *
 * Some configurations only fold a word and change its ending. A lexeme's beginning then stands in
 * the text, unless the word has other characters than ASCII. A vector search finds both kinds of
 * place in a thirtieth of the time of analysis. What lies between the spaces around a place is
 * analyzed; tokenize.c says why that is exact.
 */
#include "postgres.h"

#include "inverted/analysis/lexicon.h"
#include "inverted/analysis/skim.h"
#include "inverted/analysis/unicode.h"

/* The English stemmer adds or changes at most two letters, the last ones, and only to these. */
#define STEMMED_LETTERS "eily"
#define MAX_STEMMED 2

#define LOWER_CASE 0x20

/* The vector search compares so many bytes of a beginning. */
#define COMPARED 3

/* Fewer bytes between two places are analyzed along with them. */
#define MIN_SKIPPED 16

typedef uint8 Bytes __attribute__((vector_size(16)));

/* What stands in any word of ASCII that gives a lexeme, but for case and a compound's joints. */
typedef struct Beginning
{
	Bytes first[COMPARED]; /* each byte in lower case, in all slots; past the end, all ones */
	Bytes fill[COMPARED];  /* what is ORed into the text to compare it with that */
	const char *bytes;
	size_t size;
} Beginning;

typedef struct Skimmer
{
	GxLexicon *lexicon;
	const char *text;
	const char *end;
	bool own_parser;
	int count;
	Beginning beginnings[GX_MAX_SOUGHT];
} Skimmer;

/* Returns false if nothing is known of how a lexeme is spelled. */
static bool
add_beginning(Skimmer *skimmer, GxSought word, bool stemmed)
{
	Beginning *beginning = &skimmer->beginnings[skimmer->count++];
	size_t size = 0;

	/* Two stop words begin with the first. */
	if (skimmer->own_parser && word.size > 0 && word.bytes[0] == '"')
		word = (GxSought){word.bytes + 1, word.size - 1};
	for (int i = 0; stemmed && i < MAX_STEMMED && word.size > 1; i++)
		word.size -= strchr(STEMMED_LETTERS, word.bytes[word.size - 1]) != NULL;
	while (size < word.size && (int8) word.bytes[size] > ' ')
		size++;
	beginning->bytes = word.bytes;
	beginning->size = size;
	for (size_t i = 0; i < COMPARED; i++)
	{
		beginning->fill[i] = (Bytes){0} + (uint8) (i < size ? LOWER_CASE : 0xFF);
		beginning->first[i] = beginning->fill[i] | (uint8) (i < size ? word.bytes[i] : 0);
	}
	return size > 0;
}

/* Of a byte or of a vector: whether it may be one of those that gpu_parser joins words over. */
#define MAY_JOIN(bytes) ((((bytes) >= '&') & ((bytes) <= '.')) | ((bytes) == '_'))

static bool
begins_at(const Skimmer *skimmer, const char *at, const Beginning *beginning)
{
	for (size_t i = 0; i < beginning->size; i++, at++)
	{
		char wanted = (char) (beginning->bytes[i] | LOWER_CASE);

		if (i > 0 && at < skimmer->end && (*at | LOWER_CASE) != wanted && MAY_JOIN(*at))
			at++;
		if (at == skimmer->end || (*at | LOWER_CASE) != wanted)
			return false;
	}
	return true;
}

static bool
is_place(const Skimmer *skimmer, const char *at)
{
	if (IS_HIGHBIT_SET(*at))
		return true;

	/* Only the default parser starts a token in the middle of letters and digits. */
	if (skimmer->own_parser && at > skimmer->text && !IS_HIGHBIT_SET(at[-1]) &&
		gx_char_at(at - 1, at).class != GX_CHAR_BLANK)
		return false;
	for (int i = 0; i < skimmer->count; i++)
		if (begins_at(skimmer, at, &skimmer->beginnings[i]))
			return true;
	return false;
}

/* The top bit of each of 16 bytes where a place may be. One before them and COMPARED - 1 after are
 * readable. */
static inline void
find_candidates(const Skimmer *skimmer, const char *at, uint64 *halves)
{
	Bytes before, first, second, third;
	Bytes found = {0};
	Bytes joins_second, joins_third;

	memcpy(&before, at - 1, sizeof(Bytes));
	memcpy(&first, at, sizeof(Bytes));
	memcpy(&second, at + 1, sizeof(Bytes));
	memcpy(&third, at + 2, sizeof(Bytes));
	joins_second = (Bytes) MAY_JOIN(second);
	joins_third = (Bytes) MAY_JOIN(third);
	for (const Beginning *word = skimmer->beginnings; word < skimmer->beginnings + skimmer->count;
		 word++)
		found |=
			(Bytes) ((first | LOWER_CASE) == word->first[0]) &
			(joins_second | ((Bytes) ((second | word->fill[1]) == word->first[1]) &
							 (joins_third | (Bytes) ((third | word->fill[2]) == word->first[2]))));

	/* As in is_place, which would meet most false candidates in the middle of a word. */
	if (skimmer->own_parser)
		found &= (Bytes) ((before | LOWER_CASE) - 'a' > 'z' - 'a');
	found = (found | first) & HIGHBIT;
	memcpy(halves, &found, sizeof(Bytes));
}

/* The first place from here on, or the end of the text. */
static const char *
find_place(const Skimmer *skimmer, const char *at)
{
	for (; at < skimmer->end; at += sizeof(Bytes))
	{
		size_t left = skimmer->end - at;
		char padded[1 + sizeof(Bytes) + COMPARED - 1];
		const char *bytes = at;
		uint64 halves[2];

		if (unlikely(at == skimmer->text || left < sizeof(padded) - 1))
			bytes = memcpy((char *) memset(padded, ' ', sizeof(padded)) + 1, at,
						   Min(left, sizeof(padded) - 1));
		find_candidates(skimmer, bytes, halves);
		if (likely((halves[0] | halves[1]) == 0))
			continue;
		for (size_t half = 0; half < 2; half++)
			for (uint64 bits = halves[half]; bits != 0; bits &= bits - 1)
			{
				size_t offset = 8 * half + gx_lowest_bit(bits) / 8;

				if (offset < left && is_place(skimmer, at + offset))
					return at + offset;
			}
	}
	return skimmer->end;
}

static const char *
next_space(const char *at, const char *end)
{
	while (at < end && !gx_is_space((uint8) *at))
		at++;
	return at;
}

/* Analyzes on from a place for so many positions, if the next is that far. Returns where it ends.
 */
static const char *
add_following(const Skimmer *skimmer, const char *at, const char *next, uint32 reach,
			  GxLexemeList *list)
{
	for (uint32 last = list->position + reach; at < next && list->position < last;)
	{
		const char *start = at;

		at = next_space(at + 1, next);
		gx_add_spaced_text(skimmer->lexicon, start, at, list);
	}
	return at;
}

/* The space before a place, or else the start of what is left. */
static const char *
space_before(const char *place, const char *start, const char *end)
{
	while (place > start && place < end && !gx_is_space((uint8) *place))
		place--;
	return place;
}

static void
add_places(const Skimmer *skimmer, const char *place, uint32 reach, GxLexemeList *list)
{
	const char *end = skimmer->end;
	const char *start = space_before(place, skimmer->text, end);

	while (place < end)
	{
		const char *stop = next_space(place, end);
		const char *next;

		place = find_place(skimmer, stop);
		next = space_before(place, stop, end);
		if (next - stop < MIN_SKIPPED && place < end)
			continue;
		gx_add_spaced_text(skimmer->lexicon, start, stop, list);

		/* What is skipped takes a position, so that no two stop words meet across it. */
		if (add_following(skimmer, stop, next, reach, list) < next)
			list->position++;
		start = next;
	}
}

/* Returns false if the configuration, the text or the words allow no skim. */
static bool
open_skimmer(Skimmer *skimmer, Oid config, const char *text, size_t size, const GxSought *words,
			 int count)
{
	GxLexicon *lexicon = gx_lexicon_open(config);
	GxSpelling spelling = gx_lexicon_spelling(lexicon);

	skimmer->lexicon = lexicon;
	skimmer->text = text;
	skimmer->end = text + size;
	skimmer->own_parser = gx_lexicon_parser(lexicon) == GX_PARSER_OWN;
	skimmer->count = 0;
	if (spelling == GX_SPELLING_ANY || count > GX_MAX_SOUGHT)
		return false;
	for (int i = 0; i < count; i++)
		if (!add_beginning(skimmer, words[i], spelling == GX_SPELLING_STEMMED))
			return false;
	return true;
}

const GxLexemeList *
gx_skim(Oid config, const char *text, size_t size, const GxSought *words, int count, uint32 reach)
{
	Skimmer skimmer;
	GxLexemeList *list;
	const char *place;

	if (!open_skimmer(&skimmer, config, text, size, words, count))
		return gx_lexemes(config, text, size);
	place = find_place(&skimmer, text);

	/* Only a tag reaches across white space. */
	if (place < skimmer.end && !skimmer.own_parser && memchr(text, '<', size) != NULL)
		return gx_lexemes(config, text, size);
	list = gx_lexemes_begin();
	add_places(&skimmer, place, reach, list);
	return gx_pair_stop_words(list);
}

bool
gx_may_hold(Oid config, const char *text, size_t size, const GxSought *words, int count)
{
	Skimmer skimmer;

	return !open_skimmer(&skimmer, config, text, size, words, count) ||
		   find_place(&skimmer, text) < skimmer.end;
}
