/*
 * tokenize.c
 *	  Finds a text's lexemes without running PostgreSQL's parser where its answer is plain.
 *
 * Three facts about the default parser make that exact. Between tokens it skips all ASCII but
 * letters, digits, signed numbers and what may open a tag, an entity or a path. A run of letters,
 * or of digits, is a whole token if punctuation that joins nothing follows it. And only a tag
 * reaches across white space. Whatever these do not settle goes to the parser: up to the next
 * white space, or to the end of the text if a tag may start there.
 *
 * The same holds of gpu_parser, which skips all ASCII but letters and digits, and has no tags.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "inverted/analysis/lexicon.h"

#define LETTER 0x01
#define DIGIT 0x02
#define SPACE 0x04
#define BREAK 0x08	 /* ends a word or a number, whatever follows */
#define JOINER 0x10	 /* ends one if a BREAK follows */
#define SKIPPED 0x20 /* starts no token after other punctuation */
#define SIGN 0x40	 /* starts a token only if a digit follows */
#define TAG 0x80

/* The first block of scratch holds these and a short text's terms, so that needs no malloc. */
#define FIRST_LEXEMES 128
#define SCRATCH_BLOCK ((size_t) 32 << 10)

static uint8 parser_classes[GX_PARSER_OTHER][256];
static MemoryContext scratch;

static void
classify(uint8 *classes, const char *characters, uint8 class)
{
	for (; *characters != '\0'; characters++)
		classes[(uint8) *characters] |= class;
}

static void
initialize(void)
{
	uint8 *standard = parser_classes[GX_PARSER_DEFAULT];
	uint8 *own = parser_classes[GX_PARSER_OWN];

	classify(standard, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", LETTER);
	classify(standard, "0123456789", DIGIT);
	classify(standard, " \t\n\v\f\r", SPACE | BREAK | SKIPPED);
	classify(standard, "!\"$%()*;=>?[\\]^`{|}", BREAK | SKIPPED);
	memcpy(own, standard, sizeof(parser_classes[0]));
	classify(standard, "#',", BREAK | SKIPPED);
	classify(standard, ".:-", JOINER);
	classify(standard, ".:@_~", SKIPPED);
	classify(standard, "-+", SIGN);
	classify(standard, "<", TAG);
	classify(own, "/:<@~", BREAK | SKIPPED);
	classify(own, ".,'-_&", JOINER | SKIPPED);
	classify(own, "+#", SKIPPED);
	scratch = AllocSetContextCreate(TopMemoryContext, "gpu_index tokens", SCRATCH_BLOCK,
									SCRATCH_BLOCK, ALLOCSET_DEFAULT_MAXSIZE);
}

/* The class of a character; the end of the text counts as white space. */
static inline uint8
class_at(const uint8 *classes, const char *at, const char *end)
{
	return at < end ? classes[(uint8) *at] : SPACE | BREAK;
}

/* Passes characters that belong to no token. */
static inline const char *
skip_blanks(const uint8 *classes, const char *at, const char *end)
{
	while (at < end &&
		   ((classes[(uint8) *at] & SKIPPED) ||
			((classes[(uint8) *at] & SIGN) && !(class_at(classes, at + 1, end) & DIGIT))))
		at++;
	return at;
}

/* Whether a run of letters or digits that stops here is a whole token. */
static inline bool
ends_token(const uint8 *classes, const char *at, const char *end)
{
	uint8 class = class_at(classes, at, end);

	return (class & BREAK) || ((class & JOINER) && (class_at(classes, at + 1, end) & BREAK));
}

/* The end of the stretch that the parser must see in one piece. */
static const char *
stretch_end(const uint8 *classes, const char *at, const char *end)
{
	for (; !(class_at(classes, at, end) & SPACE); at++)
		if ((classes[(uint8) *at] & TAG) && !(class_at(classes, at + 1, end) & (SPACE | DIGIT)))
			return end;
	return at;
}

/* The top bit of each of eight characters that is no letter. */
static inline uint64
non_letters(const char *at)
{
	const uint64 each = UINT64CONST(0x0101010101010101);
	uint64 word, folded;

	memcpy(&word, at, sizeof(word));
	folded = (word | each * 0x20) & each * 0x7F;
	return (~(folded + each * (0x80 - 'a')) | (folded + each * (0x7F - 'z')) | word) & each * 0x80;
}

/* Passes up to 15 letters without a branch that depends on their number. 16 bytes are readable. */
static inline const char *
pass_letters(const char *at)
{
	uint64 first = non_letters(at);
	uint64 second = non_letters(at + 8) | UINT64CONST(1) << 63;
	uint64 all = -(uint64) (first == 0);

	return at + (all & 8) + gx_lowest_bit(first | (second & all)) / 8;
}

/* The token or stretch that starts here. */
static inline GxToken
read_token(const uint8 *classes, const char *start, const char *end)
{
	uint8 class = classes[(uint8) *start] & (LETTER | DIGIT);
	const char *at = end - start >= 16 ? pass_letters(start) : start;

	while (at < end && (classes[(uint8) *at] & class))
		at++;
	if (at == start || !ends_token(classes, at, end))
		return (GxToken){start, (int) (stretch_end(classes, at, end) - start), GX_TOKEN_STRETCH};
	return (GxToken){start, (int) (at - start),
					 class == LETTER ? GX_TOKEN_ASCII_WORD : GX_TOKEN_UNSIGNED};
}

/* Returns false on meeting a word that may begin a dictionary's phrase. */
static bool
add_standard_text(GxLexicon *lexicon, const char *at, const char *end, GxLexemeList *list)
{
	const uint8 *classes = parser_classes[gx_lexicon_parser(lexicon)];

	/* Only at the very start do these open a path of the default parser. */
	if (gx_lexicon_parser(lexicon) == GX_PARSER_OWN || (at < end && *at != '.' && *at != '~'))
		at = skip_blanks(classes, at, end);
	while (at < end)
	{
		GxToken tokens[GX_TOKEN_BATCH];
		int count = 0;

		for (; at < end && count < GX_TOKEN_BATCH; count++)
		{
			tokens[count] = read_token(classes, at, end);
			at = skip_blanks(classes, at + tokens[count].size, end);
		}
		if (!gx_lexicon_add_tokens(lexicon, tokens, count, end, list))
			return false;
	}
	return true;
}

GxLexemeList *
gx_lexemes_begin(void)
{
	static GxLexemeList list;

	if (scratch == NULL)
		initialize();
	MemoryContextReset(scratch);
	list = (GxLexemeList){.items = MemoryContextAlloc(scratch, FIRST_LEXEMES * sizeof(GxLexeme)),
						  .capacity = FIRST_LEXEMES};
	return &list;
}

void
gx_add_spaced_text(GxLexicon *lexicon, const char *at, const char *end, GxLexemeList *list)
{
	MemoryContext outer = MemoryContextSwitchTo(scratch);

	Assert(gx_lexicon_spelling(lexicon) != GX_SPELLING_ANY);
	(void) add_standard_text(lexicon, at, end, list);
	MemoryContextSwitchTo(outer);
}

GxLexemeList *
gx_word_lexemes(Oid config, const char *text, size_t size)
{
	GxLexicon *lexicon = gx_lexicon_open(config);
	GxLexemeList *list = gx_lexemes_begin();
	MemoryContext outer = MemoryContextSwitchTo(scratch);

	if (gx_lexicon_parser(lexicon) == GX_PARSER_OTHER ||
		!add_standard_text(lexicon, text, text + size, list))
	{
		list->count = 0;
		list->position = 0;
		list->has_phrases = true;
		gx_lexicon_add_text(lexicon, text, size, list);
	}
	MemoryContextSwitchTo(outer);
	return list;
}
