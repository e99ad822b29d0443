/*
 * regex.c
 *	  Regular expressions for whole words.
 *
 * A place is one character or class of the expression, with repetitions written out. Bit p of a
 * state says that the word so far can end at place p. Place 0 lies before the word.
 */
#include "core/inverted/regex.h"
#include "core/inverted/verify.h"

#define MAX_PLACES 64
#define MAX_RANGES 256
#define MAX_NESTING 16

/* Bounds the parser's work, which nested repetitions of nothing would multiply. */
#define MAX_STEPS 4096

#define NO_BOUND UINT32_MAX

/* Characters beyond ASCII, as gx_inv_next_character packs them, which keeps their order. */
typedef struct Range
{
	uint32_t low;
	uint32_t high;
	uint64_t place;
} Range;

struct GxInvRegex
{
	uint64_t ascii[128]; /* the places that name each character */
	uint64_t negated;	 /* those that take just the characters that they do not name */
	uint64_t last;
	uint64_t follow[MAX_PLACES];
	uint32_t nplaces;
	uint32_t nstart;
	uint8_t start[MAX_PLACES];
	uint32_t nranges;
	Range ranges[MAX_RANGES];
};

/* A subexpression. */
typedef struct Piece
{
	uint64_t first;
	uint64_t last;
	bool empty; /* it matches no characters too */
} Piece;

typedef struct Parser
{
	GxInvRegex *regex;
	GxInvText text;
	uint32_t at;
	uint32_t depth;
	uint32_t steps;
} Parser;

static void
expect(bool holds, const char *problem)
{
	if (!holds)
		gx_fail(GX_ERROR_INVALID, "invalid regular expression: %s", problem);
}

static void
expect_room(bool holds)
{
	if (!holds)
		gx_fail(GX_ERROR_LIMIT, "a regular expression may have at most %d characters and classes",
				MAX_PLACES - 1);
}

static int
peek(const Parser *parser)
{
	return parser->at < parser->text.size ? parser->text.bytes[parser->at] : 0;
}

static bool
accept(Parser *parser, int character)
{
	bool found = peek(parser) == character;

	parser->at += found;
	return found;
}

static uint32_t
lowered(uint32_t character)
{
	return character - 'A' < 26 ? character + ('a' - 'A') : character;
}

static void
add_range(GxInvRegex *regex, uint32_t low, uint32_t high, uint64_t place)
{
	for (uint32_t character = low; character <= GX_MIN(high, 127); character++)
		regex->ascii[lowered(character)] |= place;
	if (high < 128)
		return;
	expect_room(regex->nranges < MAX_RANGES);
	regex->ranges[regex->nranges++] = (Range){low, high, place};
}

/* Reads a character. If that is \d or \w, adds those to a place, and returns 0. */
static uint32_t
read_character(Parser *parser, uint64_t place)
{
	bool escaped = accept(parser, '\\');
	uint32_t character;

	expect(peek(parser) != 0, "it ends too early");
	character = gx_inv_next_character(parser->text.bytes, parser->text.size, &parser->at);
	if (!escaped || (lowered(character) - 'a' >= 26 && character - '0' >= 10))
		return character;
	expect(character == 'd' || character == 'w', "only \\d and \\w are known");
	add_range(parser->regex, '0', '9', place);
	if (character == 'w')
	{
		add_range(parser->regex, '_', '_', place);
		add_range(parser->regex, 'a', 'z', place);
		add_range(parser->regex, 128, UINT32_MAX, place);
	}
	return 0;
}

static void
read_class(Parser *parser, uint64_t place)
{
	parser->regex->negated |= accept(parser, '^') ? place : 0;
	do
	{
		uint32_t low = read_character(parser, place);
		uint32_t high = low;

		expect(low != '[' || peek(parser) != ':', "named classes are not known");
		if (peek(parser) == '-' && parser->at + 1 < parser->text.size &&
			parser->text.bytes[parser->at + 1] != ']')
		{
			parser->at++;
			high = read_character(parser, place);
			expect(low != 0 && low <= high, "a range is reversed");
		}
		if (low != 0)
			add_range(parser->regex, low, high, place);
	} while (!accept(parser, ']'));
}

static Piece read_choice(Parser *parser);

static Piece
read_atom(Parser *parser)
{
	uint64_t place;
	uint32_t character;

	expect_room(++parser->steps <= MAX_STEPS);
	if (accept(parser, '('))
	{
		Piece group;

		expect(!accept(parser, '?') || accept(parser, ':'), "only (?: is known");
		group = read_choice(parser);
		expect(accept(parser, ')'), "a parenthesis is not closed");
		return group;
	}
	expect(strchr("*+?{", peek(parser)) == NULL, "there is nothing to repeat");
	expect(strchr("^$", peek(parser)) == NULL, "it matches whole words, and needs no ^ or $");
	expect_room(parser->regex->nplaces < MAX_PLACES);
	place = (uint64_t) 1 << parser->regex->nplaces++;
	if (accept(parser, '.'))
		parser->regex->negated |= place;
	else if (accept(parser, '['))
		read_class(parser, place);
	else if ((character = read_character(parser, place)) != 0)
		add_range(parser->regex, character, character, place);
	return (Piece){place, place, false};
}

static void
link_places(GxInvRegex *regex, uint64_t from, uint64_t to)
{
	for (; from != 0; from &= from - 1)
		regex->follow[gx_lowest_bit(from)] |= to;
}

static Piece
join(GxInvRegex *regex, Piece a, Piece b)
{
	link_places(regex, a.last, b.first);
	return (Piece){a.first | (a.empty ? b.first : 0), b.last | (b.empty ? a.last : 0),
				   a.empty && b.empty};
}

static uint32_t
read_number(Parser *parser)
{
	uint32_t number = 0;

	expect((uint32_t) peek(parser) - '0' < 10, "a count is missing");
	for (; (uint32_t) peek(parser) - '0' < 10; parser->at++)
		expect_room((number = 10 * number + peek(parser) - '0') < MAX_PLACES);
	return number;
}

static void
read_bounds(Parser *parser, uint32_t *least, uint32_t *most)
{
	int sign = peek(parser);

	*least = sign != '*' && sign != '?';
	*most = sign == '*' || sign == '+' ? NO_BOUND : 1;
	if (accept(parser, '*') || accept(parser, '+') || accept(parser, '?') || !accept(parser, '{'))
		return;
	*least = *most = read_number(parser);
	if (accept(parser, ','))
		*most = peek(parser) == '}' ? NO_BOUND : read_number(parser);
	expect(accept(parser, '}') && *least <= *most, "a count is malformed");
}

/* Each further copy of a repeated atom needs places of its own, so the atom is read again. */
static Piece
read_repeated(Parser *parser)
{
	uint32_t begin = parser->at;
	Piece copy = read_atom(parser);
	Piece whole = {0, 0, true};
	uint32_t least, most, copies, end;

	read_bounds(parser, &least, &most);
	end = parser->at;
	copies = most == NO_BOUND ? GX_MAX(least, 1) : most;
	for (uint32_t i = 0; i < copies; i++)
	{
		parser->at = begin;
		copy = i > 0 ? read_atom(parser) : copy;
		copy.empty |= i >= least;
		if (most == NO_BOUND && i + 1 == copies)
			link_places(parser->regex, copy.last, copy.first);
		whole = join(parser->regex, whole, copy);
	}
	parser->at = end;
	return whole;
}

static Piece
read_choice(Parser *parser)
{
	Piece choice = {0};

	expect(++parser->depth <= MAX_NESTING, "it is nested too deeply");
	do
	{
		Piece run = {0, 0, true};

		while (peek(parser) != 0 && peek(parser) != '|' && peek(parser) != ')')
			run = join(parser->regex, run, read_repeated(parser));
		choice =
			(Piece){choice.first | run.first, choice.last | run.last, choice.empty || run.empty};
	} while (accept(parser, '|'));
	parser->depth--;
	return choice;
}

/* The only character that some places take, if there is one and it is ASCII; else 0. */
static uint8_t
only_character(const GxInvRegex *regex, uint64_t places)
{
	uint32_t only = 0;

	for (uint32_t i = 0; i < regex->nranges; i++)
		if (regex->ranges[i].place & places)
			return 0;
	for (uint32_t character = 1; character < 128; character++)
		if (regex->ascii[character] & places)
			only = only == 0 ? character : 128;
	return (regex->negated & places) != 0 || only == 128 ? 0 : (uint8_t) only;
}

static inline uint64_t
following(const GxInvRegex *regex, uint64_t state)
{
	uint64_t next = 0;

	for (; state != 0; state &= state - 1)
		next |= regex->follow[gx_lowest_bit(state)];
	return next;
}

GxInvRegex *
gx_inv_regex_compile(GxInvText expression)
{
	GxInvRegex *regex = memset(gx_alloc(sizeof(GxInvRegex)), 0, offsetof(GxInvRegex, ranges));
	Parser parser = {regex, expression};

	regex->nplaces = 1;
	regex->last = join(regex, (Piece){1, 1, false}, read_choice(&parser)).last;
	expect(parser.at == expression.size, "a parenthesis is not opened");
	for (uint64_t state = 1; (state & regex->last) == 0 && regex->nstart < MAX_PLACES;
		 regex->nstart++)
	{
		state = following(regex, state);
		if ((regex->start[regex->nstart] = only_character(regex, state)) == 0)
			break;
	}
	return regex;
}

bool
gx_inv_regex_matches(const GxInvRegex *regex, GxInvText word)
{
	uint64_t state = 1;

	for (uint32_t at = 0; at < word.size && state != 0;)
	{
		uint32_t character = gx_inv_next_character(word.bytes, word.size, &at);
		uint64_t named = character < 128 ? regex->ascii[character] : 0;

		for (uint32_t i = 0; character >= 128 && i < regex->nranges; i++)
			if (regex->ranges[i].low <= character && character <= regex->ranges[i].high)
				named |= regex->ranges[i].place;
		state = following(regex, state) & (named ^ regex->negated);
	}
	return word.size > 0 && (state & regex->last) != 0;
}

GxInvText
gx_inv_regex_start(const GxInvRegex *regex)
{
	return (GxInvText){regex->start, regex->nstart};
}

bool
gx_inv_regex_needs(const GxInvRegex *regex, uint8_t character)
{
	uint64_t avoided = 0;
	uint64_t reached = 1;

	for (uint64_t left = regex->ascii[character]; left != 0; left &= left - 1)
		avoided |= only_character(regex, left & -left) != 0 ? left & -left : 0;
	for (uint64_t more = 1; avoided != 0 && more != 0; reached |= more)
		more = following(regex, more) & ~avoided & ~reached;
	return avoided != 0 && (reached & regex->last) == 0;
}
