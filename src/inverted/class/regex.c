/*
 * regex.c
 *	  Finds the runs of characters that a string must hold to match a regular expression.
 *
 * Rows are rechecked, so leaving a requirement out is always safe. Classes, optional parts and
 * look-around add none, and syntax that is not understood here drops them all. A choice
 * among plain strings, as in "at(er|ch)s" or "gr[ae]y", would cut a run short, so the expression is
 * read once for each way to choose.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "inverted/class/trigram.h"

/* Well within GX_INV_MAX_DEPTH, at two operators for each group. */
#define MAX_NESTING 24

#define MAX_VARIANTS 16

/* Characters that may have a meaning in a group or in brackets. */
#define SPECIAL "\\^$.[]()*+?{|-"

/* A run, or else all or any of some other requirements. NULL requires nothing. */
typedef struct Requirement
{
	GxCharacters run;
	GxInvOp op;
	List *operands;
} Requirement;

typedef struct Parser
{
	const pg_wchar *at;
	const pg_wchar *end;
	int nesting;
	bool gave_up;
	uint32 variant;	  /* has a digit for each choice */
	uint32 variants;  /* of the choices so far */
	GxCharacters run; /* being read; finished runs lie before it in the same array */
} Parser;

typedef enum Repeat
{
	ONCE,
	AT_LEAST_ONCE,
	OPTIONAL
} Repeat;

static Requirement *parse_alternatives(Parser *parser);

static pg_wchar
peek(const Parser *parser)
{
	return parser->at < parser->end ? *parser->at : 0;
}

static bool
is_one_of(pg_wchar character, const char *set)
{
	return character != 0 && character < 0x80 && strchr(set, (int) character) != NULL;
}

/* Passes some ASCII characters if they come next. */
static bool
take(Parser *parser, const char *text)
{
	const pg_wchar *at = parser->at;

	for (; *text != '\0'; text++)
		if (at == parser->end || *at++ != (pg_wchar) *text)
			return false;
	parser->at = at;
	return true;
}

static void
give_up(Parser *parser)
{
	parser->gave_up = true;
	parser->at = parser->end;
}

static void
skip_past(Parser *parser, const char *text)
{
	while (parser->at < parser->end && !take(parser, text))
		parser->at++;
}

static Repeat
parse_repeat(Parser *parser)
{
	Repeat repeat = OPTIONAL;

	if (take(parser, "+"))
		repeat = AT_LEAST_ONCE;
	else if (take(parser, "{"))
	{
		if (is_one_of(peek(parser), "123456789"))
			repeat = AT_LEAST_ONCE;
		else if (peek(parser) != '0')
			give_up(parser);
		skip_past(parser, "}");
	}
	else if (!take(parser, "*") && !take(parser, "?"))
		return ONCE;
	take(parser, "?");
	return repeat;
}

/* Passes the rest of a bracket expression. */
static void
skip_bracket(Parser *parser)
{
	take(parser, "^");
	take(parser, "]");
	while (parser->at < parser->end && !take(parser, "]"))
	{
		if (take(parser, "[:"))
			skip_past(parser, ":]");
		else if (take(parser, "[.") || take(parser, "[=") || take(parser, "\\c"))
			give_up(parser);
		else if (!take(parser, "\\") || parser->at < parser->end)
			parser->at++;
	}
}

static Requirement *
combine(GxInvOp op, List *operands)
{
	Requirement *requirement;

	if (list_length(operands) < 2)
		return operands == NIL ? NULL : linitial(operands);
	requirement = palloc0(sizeof(Requirement));
	requirement->op = op;
	requirement->operands = operands;
	return requirement;
}

static void
extend_run(Parser *parser, pg_wchar character, int times)
{
	while (times-- > 0)
		parser->run.items[parser->run.count++] = character;
}

/* Adds the current run to a list, if it tells anything, and starts another. */
static List *
end_run(Parser *parser, List *operands)
{
	GxCharacters run = parser->run;
	Requirement *requirement;

	parser->run = (GxCharacters){run.items + run.count, 0};
	if (run.count < 2 || (run.count == 2 && run.items[0] == GX_TRIGRAM_MARK))
		return operands;
	requirement = palloc0(sizeof(Requirement));
	requirement->run = run;
	return lappend(operands, requirement);
}

static List *
parse_literal(Parser *parser, pg_wchar character, List *operands)
{
	Repeat repeat = parse_repeat(parser);

	extend_run(parser, character, repeat != OPTIONAL);
	if (repeat != ONCE)
		operands = end_run(parser, operands);
	extend_run(parser, character, repeat == AT_LEAST_ONCE);
	return operands;
}

static List *
parse_group(Parser *parser, List *operands)
{
	bool looks =
		take(parser, "?=") || take(parser, "?!") || take(parser, "?<=") || take(parser, "?<!");
	Requirement *inner;

	if ((!looks && !take(parser, "?:") && peek(parser) == '?') || parser->nesting == MAX_NESTING)
		give_up(parser);
	parser->nesting++;
	inner = parse_alternatives(parser);
	parser->nesting--;
	take(parser, ")");
	if (parse_repeat(parser) == OPTIONAL || looks || inner == NULL)
		return operands;
	return lappend(operands, inner);
}

/* How many plain strings a group or brackets choose from, whose opening has been read; or 0. */
static uint32
count_choices(const Parser *parser, pg_wchar closing)
{
	const pg_wchar *at = parser->at;
	uint32 bars = 0;

	for (; at < parser->end && (!is_one_of(*at, SPECIAL) || (closing == ')' && *at == '|')); at++)
		bars += *at == '|';
	if (at == parser->end || *at != closing || (at + 1 < parser->end && is_one_of(at[1], "*+?{")))
		return 0;
	return closing == ')' ? bars + 1 : (uint32) (at - parser->at);
}

/* Reads such a choice, and continues the run with this variant's string. */
static bool
take_choice(Parser *parser, pg_wchar closing)
{
	uint32 count = count_choices(parser, closing);
	uint32 chosen;

	if (count == 0 || count > MAX_VARIANTS / parser->variants)
		return false;
	chosen = parser->variant / parser->variants % count;
	parser->variants *= count;
	for (uint32 number = 0; *parser->at != closing; parser->at++)
	{
		extend_run(parser, *parser->at, number == chosen && *parser->at != '|');
		number += closing == ']' || *parser->at == '|';
	}
	parser->at++;
	return true;
}

/* Reads one atom with its quantifier. */
static List *
parse_atom(Parser *parser, List *operands)
{
	pg_wchar character = *parser->at++;

	if (character == '\\' && is_one_of(peek(parser), " !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"))
		return parse_literal(parser, *parser->at++, operands);
	if (!is_one_of(character, "\\^$.[(*+?{"))
		return parse_literal(parser, character, operands);
	if (is_one_of(character, "([") && take_choice(parser, character == '(' ? ')' : ']'))
		return operands;
	extend_run(parser, GX_TRIGRAM_MARK, character == '$' ? GX_TRIGRAM_PADDING : 0);
	operands = end_run(parser, operands);
	extend_run(parser, GX_TRIGRAM_MARK, character == '^' ? GX_TRIGRAM_PADDING : 0);
	if (character == '(')
		return parse_group(parser, operands);
	if (character == '[')
		skip_bracket(parser);
	else if (character == '\\' && is_one_of(peek(parser), "dswDSWmMyYAZabBefnrtv"))
		parser->at++;
	else if (!is_one_of(character, "^$."))
		give_up(parser);
	parse_repeat(parser);
	return operands;
}

static Requirement *
parse_alternatives(Parser *parser)
{
	List *alternatives = NIL;

	do
	{
		List *operands = NIL;

		CHECK_FOR_INTERRUPTS();
		while (parser->at < parser->end && peek(parser) != '|' && peek(parser) != ')')
			operands = parse_atom(parser, operands);
		alternatives = lappend(alternatives, combine(GX_INV_AND, end_run(parser, operands)));
	} while (take(parser, "|"));
	return list_member_ptr(alternatives, NULL) ? NULL : combine(GX_INV_OR, alternatives);
}

static void
write_requirement(GxInvWriter *writer, const GxColumn *column, const Requirement *requirement)
{
	ListCell *cell;

	if (requirement->operands == NIL)
	{
		gx_inv_write_operator(writer, GX_INV_AND,
							  gx_trigrams_write(writer, column, requirement->run));
		return;
	}
	foreach(cell, requirement->operands)
		write_requirement(writer, column, lfirst(cell));
	gx_inv_write_operator(writer, requirement->op, list_length(requirement->operands));
}

uint32
gx_regex_write(GxInvWriter *writer, const GxColumn *column, GxCharacters regex)
{
	List *variants = NIL;
	Parser parser;

	do
	{
		Requirement *requirement;

		parser = (Parser){.at = regex.items,
						  .end = regex.items + regex.count,
						  .variant = list_length(variants),
						  .variants = 1,
						  .run = {GX_NEW(pg_wchar, (size_t) regex.count * GX_TRIGRAM_PADDING), 0}};
		take(&parser, "(?i)");
		requirement = parse_alternatives(&parser);
		if (requirement == NULL || parser.gave_up || parser.at < parser.end)
			return 0;
		variants = lappend(variants, requirement);
	} while (parser.variant + 1 < parser.variants);
	write_requirement(writer, column, combine(GX_INV_OR, variants));
	return 1;
}
