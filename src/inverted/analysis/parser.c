/*
 * parser.c
 *	  The text search parser gpu_parser.
 *
 * A word is a run of letters and digits with their marks, as in Unicode's word boundaries
 * (https://www.unicode.org/reports/tr29/), tailored for search: all punctuation parts words, except
 * a point between digits or initials. So the parts of a path or an address are words. In a script
 * that does not set off its words, each character is a token, and a search for several is a phrase.
 *
 * Words that are also written solid, as those of "Wi-Fi" are, make a compound, and two characters
 * in a row make a pair. A parser cannot give two tokens one position, but a dictionary can do so
 * with two lexemes. The compound or pair therefore stands in the place of its first part, and the
 * dictionary returns both. That part follows as a head, which takes no position:
 *
 *	token		compound "Wi-Fi"	head "Wi"	blank "-"	word "Fi"
 *	lexemes		wifi:1 wi:1									fi:2
 *
 * No token reaches across ASCII white space or depends on what lies beyond it; see tokenize.c.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/fmgrprotos.h"

#include "inverted/analysis/parser.h"
#include "inverted/analysis/unicode.h"

/* Far below the size at which to_tsvector complains of a token. */
#define MAX_BLANK 256

/* Characters. Nobody types a longer chain solid, such as a UUID. */
#define MAX_COMPOUND 32

/* Fewer digits around a hyphen are a range or a score, and more are a code or a telephone number.
 */
#define MIN_JOINED_DIGITS 6

typedef struct Parser
{
	const char *at;
	const char *end;
	const char *chain_end; /* the words before this have been looked at as a compound */
	int head_size;		   /* of the next token, if that is a head */
} Parser;

PG_FUNCTION_INFO_V1(gx_parser_start);
PG_FUNCTION_INFO_V1(gx_parser_next);
PG_FUNCTION_INFO_V1(gx_parser_end);
PG_FUNCTION_INFO_V1(gx_parser_types);
PG_FUNCTION_INFO_V1(gx_parser_headline);

static inline bool
starts_word(GxChar character)
{
	return character.class == GX_CHAR_LETTER || character.class == GX_CHAR_DIGIT;
}

static inline const char *
skip_marks(const char *at, const char *end)
{
	for (GxChar next; (next = gx_char_at(at, end)).class == GX_CHAR_MARK;)
		at += next.size;
	return at;
}

/* Passes the "++" of C++ or the "#" of C#. */
static const char *
skip_language_suffix(const char *at, const char *end)
{
	GxChar first = gx_char_at(at, end);
	GxChar second = gx_char_at(at + first.size, end);
	const char *after = at + first.size + (first.code == '+' ? second.size : 0);

	if (first.code != '#' && (first.code != '+' || second.code != '+'))
		return at;
	return gx_char_at(after, end).class == GX_CHAR_LETTER ? at : after;
}

/* Passes a letter that is a word by itself. Returns NULL if there is none. */
static const char *
skip_initial(const char *at, const char *end)
{
	GxChar first = gx_char_at(at, end);

	if (first.class != GX_CHAR_LETTER)
		return NULL;
	at = skip_marks(at + first.size, end);
	return starts_word(gx_char_at(at, end)) ? NULL : at;
}

/* Passes the further letters of an abbreviation such as "U.S.A", from the end of the first. */
static const char *
skip_initials(const char *at, const char *end)
{
	for (const char *next; gx_char_at(at, end).code == '.'; at = next)
		if ((next = skip_initial(at + gx_char_at(at, end).size, end)) == NULL)
			break;
	return at;
}

static GxToken
read_word(const char *start, const char *end)
{
	const char *at = start;
	GxChar next, last = {0};
	int letters = 0, digits = 0;
	bool ascii = true;

	for (;; at += next.size, last = next)
	{
		next = gx_char_at(at, end);
		if (!starts_word(next) && next.class != GX_CHAR_MARK &&
			!(next.code == '.' && last.class == GX_CHAR_DIGIT &&
			  gx_char_at(at + next.size, end).class == GX_CHAR_DIGIT))
			break;
		letters += next.class == GX_CHAR_LETTER;
		digits += next.class == GX_CHAR_DIGIT;
		ascii &= !IS_HIGHBIT_SET(*at);
	}
	if (digits > 0)
		return (GxToken){start, (int) (at - start),
						 letters > 0 ? GX_TOKEN_NUMWORD : GX_TOKEN_UNSIGNED};
	if (letters == 1 && skip_initials(at, end) > at)
		return (GxToken){start, (int) (skip_initials(at, end) - start), GX_TOKEN_WORD};
	if (letters == 1 && skip_language_suffix(at, end) > at)
		return (GxToken){start, (int) (skip_language_suffix(at, end) - start), GX_TOKEN_NUMWORD};
	return (GxToken){start, (int) (at - start), ascii ? GX_TOKEN_ASCII_WORD : GX_TOKEN_WORD};
}

GxToken
gx_plain_token(const char *start, const char *end)
{
	GxChar first = gx_char_at(start, end);
	const char *at = start + first.size;
	GxChar next = gx_char_at(at, end);

	if (starts_word(first))
		return read_word(start, end);
	if (first.class == GX_CHAR_FLAG && next.class == GX_CHAR_FLAG)
		at += next.size;
	if (first.class > GX_CHAR_MARK)
		return (GxToken){start, (int) (skip_marks(at, end) - start),
						 first.class == GX_CHAR_UNSPACED ? GX_TOKEN_CHARACTER : GX_TOKEN_SYMBOL};
	for (; next.class <= GX_CHAR_MARK && at < end && at - start < MAX_BLANK;
		 next = gx_char_at(at, end))
		at += next.size;
	return (GxToken){start, (int) (at - start), GX_TOKEN_BLANK};
}

/* How many letters or digits a word starts with. Marks do not count. */
static int
count_leading(GxToken word, GxCharClass class)
{
	const char *end = word.bytes + word.size;
	int count = 0;

	for (const char *at = word.bytes; gx_char_at(at, end).class == class; count++)
		at = skip_marks(at + gx_char_at(at, end).size, end);
	return count;
}

/* Whether two words are also written without the character between them. */
static bool
joins(GxToken left, pg_wchar joint, GxToken right)
{
	switch (joint)
	{
		case ',': /* 1,000 */
			return left.type == GX_TOKEN_UNSIGNED && count_leading(right, GX_CHAR_DIGIT) == 3;
		case '\'': /* O'Brien */
			return left.type <= GX_TOKEN_WORD && right.type <= GX_TOKEN_WORD;
		default:
			return joint == '-' || joint == '_' || joint == '&';
	}
}

static int
count_characters(const char *at, const char *end)
{
	int count = 0;

	for (; at < end; count++)
		at = skip_marks(at + gx_char_at(at, end).size, end);
	return count;
}

/* The size of the compound that a word begins, or 0. */
static int
read_compound(Parser *parser, GxToken first)
{
	bool numeric = first.type == GX_TOKEN_UNSIGNED;
	int digits = count_leading(first, GX_CHAR_DIGIT);
	const char *at = first.bytes + first.size;
	GxToken last = first;

	for (pg_wchar before = 0; before != '\'';)
	{
		GxChar joint = gx_char_at(at, parser->end);
		GxToken next;

		/* An apostrophe joins just two words, so "Wi-Fi's" and "l'arc-en-ciel" keep compounds. */
		if (joint.code == ' ' || (joint.code == '\'' && before != 0) ||
			!starts_word(gx_char_at(at + joint.size, parser->end)))
			break;
		next = read_word(at + joint.size, parser->end);
		if (!joins(last, joint.code, next))
			break;
		numeric &= next.type == GX_TOKEN_UNSIGNED && joint.code != ',';
		digits += count_leading(next, GX_CHAR_DIGIT);
		before = joint.code;
		last = next;
		at = last.bytes + last.size;
		parser->chain_end = before == '\'' ? last.bytes : at;
	}
	if (last.bytes == first.bytes || (numeric && digits < MIN_JOINED_DIGITS) ||
		count_characters(first.bytes, at) > MAX_COMPOUND)
		return 0;
	return (int) (at - first.bytes);
}

static GxToken
next_token(Parser *parser)
{
	const char *at = parser->at;
	GxToken token = {at, parser->head_size, GX_TOKEN_HEAD};
	int size;

	parser->head_size = 0;
	if (token.size == 0)
		token = gx_plain_token(at, parser->end);
	if (token.type == GX_TOKEN_CHARACTER &&
		gx_char_at(at + token.size, parser->end).class == GX_CHAR_UNSPACED)
	{
		parser->head_size = token.size;
		return (GxToken){at, token.size + gx_plain_token(at + token.size, parser->end).size,
						 GX_TOKEN_PAIR};
	}
	if (token.type != GX_TOKEN_HEAD && at >= parser->chain_end &&
		starts_word(gx_char_at(at, parser->end)) && (size = read_compound(parser, token)) > 0)
	{
		parser->head_size = token.size;
		return (GxToken){at, size, GX_TOKEN_COMPOUND};
	}
	parser->at += token.size;
	return token;
}

Datum
gx_parser_start(PG_FUNCTION_ARGS)
{
	Parser *parser = palloc(sizeof(Parser));
	const char *text = PG_GETARG_POINTER(0);

	*parser = (Parser){.at = text, .end = text + PG_GETARG_INT32(1), .chain_end = text};
	PG_RETURN_POINTER(parser);
}

Datum
gx_parser_next(PG_FUNCTION_ARGS)
{
	Parser *parser = (Parser *) PG_GETARG_POINTER(0);
	GxToken token = {parser->at};

	CHECK_FOR_INTERRUPTS();
	if (parser->at < parser->end)
		token = next_token(parser);
	*(const char **) PG_GETARG_POINTER(1) = token.bytes;
	*(int *) PG_GETARG_POINTER(2) = token.size;
	PG_RETURN_INT32(token.type);
}

Datum
gx_parser_end(PG_FUNCTION_ARGS)
{
	pfree(PG_GETARG_POINTER(0));
	PG_RETURN_VOID();
}

Datum
gx_parser_types(PG_FUNCTION_ARGS)
{
	static const LexDescr types[] = {
		{GX_TOKEN_ASCII_WORD, "asciiword", "Word, all ASCII"},
		{GX_TOKEN_WORD, "word", "Word, all letters"},
		{GX_TOKEN_NUMWORD, "numword", "Word with digits or signs"},
		{GX_TOKEN_CHARACTER, "character", "Character of a script without spaces between words"},
		{GX_TOKEN_SYMBOL, "symbol", "Emoji, or a new character"},
		{GX_TOKEN_HEAD, "head", "First part of the compound or pair before it"},
		{GX_TOKEN_BLANK, "blank", "Space and punctuation"},
		{GX_TOKEN_PAIR, "pair", "Character and the next one"},
		{GX_TOKEN_COMPOUND, "compound", "Words that are also written solid"},
		{GX_TOKEN_UNSIGNED, "number", "Number"}};
	LexDescr *copy = palloc0(sizeof(types) + sizeof(LexDescr));

	/* The caller frees the strings. */
	for (size_t i = 0; i < lengthof(types); i++)
		copy[i] = (LexDescr){types[i].lexid, pstrdup(types[i].alias), pstrdup(types[i].descr)};
	PG_RETURN_POINTER(copy);
}

/* The default parser's function, after each head has taken over the match of the token before it.
 */
Datum
gx_parser_headline(PG_FUNCTION_ARGS)
{
	HeadlineParsedText *text = (HeadlineParsedText *) PG_GETARG_POINTER(0);

	for (int i = 1; i < text->curwords; i++)
		if (text->words[i].type == GX_TOKEN_HEAD)
		{
			text->words[i].item = text->words[i - 1].item;
			text->words[i].pos = text->words[i - 1].pos;
		}
	return prsd_headline(fcinfo);
}
