/*
 * screen.c
 *	  Tells whether a text holds a lexeme, from the few places where it is spelled.
 *
 * Some configurations only lower a token's case and change its ending. A lexeme's beginning then
 * stands in the text, where a vector search finds it in a hundredth of the time of analysis. Only
 * the characters around such a place are analyzed; tokenize.c says why that is exact.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "inverted/analysis/lexicon.h"
#include "inverted/analyze.h"

/* After so many places that hold other words, it is cheaper to analyze the whole text. */
#define MAX_FALSE_PLACES 6

/* The English stemmer adds or changes at most two letters, the last ones, and only to these. */
#define STEMMED_LETTERS "eily"
#define MAX_STEMMED 2

/*
 * In UTF-8, one byte of each character whose lower case has an ASCII letter: U+0130 and U+212A, and
 * in Lithuanian U+00CC, U+00CD and U+0128. The last is of U+0307, which Turkish drops after an I.
 */
#define TELLTALE_BYTES "\xC4\xAA\x8C\x8D\x87"

#define LOWER_CASE 0x20

typedef uint8 Bytes __attribute__((vector_size(16)));

static inline Bytes
load_bytes(const char *at)
{
	Bytes bytes;

	memcpy(&bytes, at, sizeof(bytes));
	return bytes;
}

static inline uint64
fold_bytes(Bytes bytes)
{
	uint64 halves[2];

	memcpy(halves, &bytes, sizeof(halves));
	return halves[0] | halves[1];
}

/* Whether a text may have other ASCII characters, or other neighbors among them, in lower case. */
static bool
may_lower_to_ascii(const char *text, size_t size)
{
	Bytes bits = {0};
	size_t at = 0;

	for (; at + sizeof(Bytes) <= size; at += sizeof(Bytes))
		bits |= load_bytes(text + at);
	for (; at < size; at++)
		bits[0] |= (uint8) text[at];
	if (fold_bytes(bits & HIGHBIT) == 0)
		return false;
	for (const char *byte = TELLTALE_BYTES; *byte != '\0'; byte++)
		if (memchr(text, *byte, size) != NULL)
			return true;
	return GetDatabaseEncoding() != PG_UTF8;
}

bool
gx_screen_open(GxScreen *screen, Oid config, const char *text, size_t size)
{
	GxSpelling spelling = gx_lexicon_spelling(gx_lexicon_open(config));

	*screen = (GxScreen){config, text, text + size, spelling == GX_SPELLING_STEMMED};
	return spelling != GX_SPELLING_ANY && !may_lower_to_ascii(text, size);
}

/* How many bytes of a lexeme, or of a prefix of lexemes, stand in any text that holds it. */
static size_t
spelled_size(const GxScreen *screen, const char *lexeme, size_t size)
{
	size_t spelled = 0;

	for (int i = 0; screen->stemmed && i < MAX_STEMMED && size > 1; i++)
		size -= strchr(STEMMED_LETTERS, lexeme[size - 1]) != NULL;
	while (spelled < size && !IS_HIGHBIT_SET(lexeme[spelled]))
		spelled++;
	return spelled;
}

static inline bool
is_spelled_at(const char *at, const char *word, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if ((at[i] | LOWER_CASE) != (word[i] | LOWER_CASE))
			return false;
	return true;
}

/* The first place where a word stands in any case, or NULL. Its two ends rule out most places. */
static const char *
find_place(const char *at, const char *end, const char *word, size_t size)
{
	uint8 first = word[0] | LOWER_CASE;
	uint8 last = word[size - 1] | LOWER_CASE;

	while ((size_t) (end - at) >= size)
	{
		size_t places = Min(end - at - size + 1, sizeof(Bytes));

		if (places < sizeof(Bytes) ||
			fold_bytes((Bytes) (((load_bytes(at) | LOWER_CASE) == first) &
								((load_bytes(at + size - 1) | LOWER_CASE) == last))) != 0)
			for (size_t i = 0; i < places; i++)
				if (is_spelled_at(at + i, word, size))
					return at + i;
		at += places;
	}
	return NULL;
}

static bool
lists_lexeme(const GxLexemeList *list, const char *lexeme, size_t size, bool prefix)
{
	for (const GxLexeme *at = list->items; at < list->items + list->count; at++)
		if ((prefix ? at->size >= size : at->size == size) && memcmp(at->bytes, lexeme, size) == 0)
			return true;
	return false;
}

GxVerdict
gx_screen_test(const GxScreen *screen, const char *lexeme, size_t size, bool prefix)
{
	size_t spelled = spelled_size(screen, lexeme, size);
	const char *at = screen->text;

	for (int places = 0; spelled > 0 && places < MAX_FALSE_PLACES; places++)
	{
		const char *place = find_place(at, screen->end, lexeme, spelled);
		const char *start = place;

		if (place == NULL)
			return GX_NO;
		while (start > screen->text && *start != ' ')
			start--;
		at = memchr(place + 1, ' ', screen->end - place - 1);
		at = at != NULL ? at : screen->end;

		/* Only a tag reaches across white space. */
		if (memchr(screen->text, '<', at - screen->text) != NULL)
			break;
		if (lists_lexeme(gx_lexemes(screen->config, start, at - start), lexeme, size, prefix))
			return GX_YES;
	}
	return GX_MAYBE;
}
