/*
 * across.c
 *	  A search of several columns at once, in which each word or phrase may stand in any of them.
 *
 * Configurations may make trees of different shapes from one text. So where the columns differ in
 * theirs, the text is first cut into units, which are what stands between spaces or in quotation
 * marks. Each configuration then analyzes each unit, and any of their results may match.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "inverted/analysis/across.h"
#include "inverted/analysis/lexicon.h"
#include "inverted/analysis/match.h"
#include "inverted/analysis/plain.h"
#include "inverted/tsquery.h"

StaticAssertDecl(INDEX_MAX_KEYS <= 32, "a step has a bit for each column");

/* What each configuration makes of a unit. */
typedef struct Unit
{
	bool is_word; /* in some configuration */
	bool is_stop; /* in some */
	GxParsed parsed[FLEXIBLE_ARRAY_MEMBER];
} Unit;

typedef struct Builder
{
	GxAcross *across;
	GxBuffer steps;
	int nconfigs;
	Oid configs[INDEX_MAX_KEYS];	/* the distinct ones */
	uint32 columns[INDEX_MAX_KEYS]; /* that have each */
	List *units;
	bool keeps_stops;
} Builder;

static void
add_step(Builder *builder, GxAcrossStep step)
{
	gx_sink_write(&builder->steps.sink, &step, sizeof(step));
}

static void add_unit(Builder *builder, const Unit *unit);

/* With no columns, the tree's operands are the numbers of units. */
static void
add_item(Builder *builder, const GxParsed *search, const QueryItem *item, uint32 columns)
{
	uint32 unused;

	check_stack_depth();
	if (item->type == QI_VAL && columns == 0)
		add_unit(builder, list_nth(builder->units,
								   (int) strtol(GETOPERAND(search->tree) + item->qoperand.distance,
												NULL, 10)));
	else if (item->type == QI_VAL || item->qoperator.oper == OP_PHRASE)
		add_step(builder,
				 (GxAcrossStep){GX_INV_TERM, 0, search->slop, search->tree, item, columns});
	else
	{
		GxInvOp op = gx_tsquery_operator(&item->qoperator, &unused);

		if (op != GX_INV_NOT)
			add_item(builder, search, item + item->qoperator.left, columns);
		add_item(builder, search, item + 1, columns);
		add_step(builder, (GxAcrossStep){op, op == GX_INV_NOT ? 1 : 2});
	}
}

static void
add_search(Builder *builder, const GxParsed *search, uint32 columns)
{
	const QueryItem *chain = GETQUERY(search->tree);

	if (search->tree->size == 0)
		add_step(builder, (GxAcrossStep){GX_INV_OR, 0});
	else if (search->at_least == 0)
		add_item(builder, search, chain, columns);
	else
	{
		for (int i = 0; i < search->nwords; i++)
			add_item(builder, search, gx_search_next_word(search, i, &chain), columns);
		add_step(builder, (GxAcrossStep){GX_INV_AT_LEAST, search->nwords, search->at_least});
	}
}

static void
add_unit(Builder *builder, const Unit *unit)
{
	for (int i = 0; i < builder->nconfigs; i++)
		add_search(builder, &unit->parsed[i], builder->columns[i]);
	add_step(builder, (GxAcrossStep){GX_INV_OR, builder->nconfigs});
}

/*
 * Adds a unit to the list, or returns false to leave it out. A stop word of one column cannot be
 * insisted on, since the row may well have it there.
 */
static bool
take_unit(Builder *builder, const GxPlain *plain, const char *text, size_t size)
{
	Unit *unit = palloc0(offsetof(Unit, parsed) + builder->nconfigs * sizeof(GxParsed));

	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < builder->nconfigs; i++)
	{
		Oid config = builder->configs[i];

		unit->parsed[i] =
			plain != NULL ? gx_parse_plain(config, plain)
						  : gx_search_unpack(gx_search_of_tree(gx_websearch(config, text, size)));
		unit->is_word |= unit->parsed[i].tree->size > 0;
		unit->is_stop |= unit->parsed[i].tree->size == 0 ||
						 (plain != NULL && plain->prefix &&
						  gx_search_lexemes(config, text, size, false)->count == 0);
	}
	if (!unit->is_word || (unit->is_stop && !builder->keeps_stops))
		return false;
	builder->units = lappend(builder->units, unit);
	return true;
}

/* A GxUnitTaker. */
static int
take_websearch_unit(const char *text, size_t size, void *arg)
{
	Builder *builder = arg;

	return take_unit(builder, NULL, text, size) ? list_length(builder->units) - 1 : -1;
}

static void
add_websearch(Builder *builder, const char *text)
{
	GxParsed outline = {
		gx_websearch_outline(builder->configs[0], text, take_websearch_unit, builder)};

	add_search(builder, &outline, 0);
}

static bool
is_listed(List *texts, const char *text)
{
	ListCell *cell;

	foreach(cell, texts)
		if (pg_strcasecmp(lfirst(cell), text) == 0)
			return true;
	return false;
}

static void
add_plain(Builder *builder, const GxPlain *plain)
{
	const char *spaces = gx_plain_is_positional(plain) ? "" : GX_SPACES;
	char *words = gx_plain_search(plain->words, plain->size);
	bool counts = plain->kind == GX_PLAIN_ANY && plain->quantity > 1;
	List *seen = NIL;
	ListCell *cell;

	/* This checks the limits of the whole. */
	(void) gx_parse_plain(builder->configs[0], plain);
	builder->keeps_stops |= plain->kind != GX_PLAIN_ALL && !counts;
	for (char *at = words + strspn(words, spaces); *at != '\0';)
	{
		GxPlain unit = *plain;

		unit.size = strcspn(at, spaces);
		unit.words = pnstrdup(at, unit.size);
		at += unit.size + strspn(at + unit.size, spaces);
		unit.prefix &= *at == '\0';
		unit.quantity = counts ? 1 : unit.quantity;
		if (counts && !unit.prefix && is_listed(seen, unit.words))
			continue;
		seen = lappend(seen, unconstify(char *, unit.words));
		(void) take_unit(builder, &unit, unit.words, unit.size);
	}
	foreach(cell, builder->units)
		add_unit(builder, lfirst(cell));
	if (builder->units == NIL)
		add_step(builder, (GxAcrossStep){GX_INV_OR, 0});
	else
		add_step(builder, (GxAcrossStep){counts						   ? GX_INV_AT_LEAST
										 : plain->kind == GX_PLAIN_ALL ? GX_INV_AND
																	   : GX_INV_OR,
										 list_length(builder->units), plain->quantity});
}

static void
add_text(Builder *builder, const char *text)
{
	GxPlain plain;

	builder->steps.sink.size = 0;
	if (gx_plain_read(&plain, text, strlen(text)))
		add_plain(builder, &plain);
	else
		add_websearch(builder, text);
}

static void
add_column(Builder *builder, int column, Oid config)
{
	int number = 0;

	while (number < builder->nconfigs && builder->configs[number] != config)
		number++;
	builder->nconfigs = Max(builder->nconfigs, number + 1);
	builder->configs[number] = builder->across->configs[column] = config;
	builder->columns[number] |= 1u << column;
}

void
gx_check_across_columns(int ncolumns)
{
	if (ncolumns < 1 || ncolumns > INDEX_MAX_KEYS)
		ereport(ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS),
				errmsg("a search must have between 1 and %d columns", INDEX_MAX_KEYS));
}

GxAcross *
gx_across(Oid config, const GxPackedSearch *packed, int ncolumns)
{
	GxParsed search = gx_search_unpack(packed);
	Builder builder = {palloc(sizeof(GxAcross))};

	gx_check_across_columns(ncolumns);
	Assert(search.nconfigs == 0 || search.nconfigs == ncolumns);
	for (int i = 0; i < ncolumns; i++)
		add_column(&builder, i, i < search.nconfigs ? search.configs[i] : config);
	gx_buffer_init(&builder.steps);
	if (search.plain == NULL || search.nconfigs == 0)
		add_search(&builder, &search, PG_UINT32_MAX >> (32 - ncolumns));
	else
	{
		add_text(&builder, search.plain);
		builder.keeps_stops = true;
		if (builder.units == NIL)
			add_text(&builder, search.plain);
	}
	builder.across->ncolumns = ncolumns;
	builder.across->steps = (GxAcrossStep *) builder.steps.bytes;
	builder.across->nsteps = builder.steps.sink.size / sizeof(GxAcrossStep);
	return builder.across;
}

void
gx_across_begin(GxAcross *across)
{
	for (uint32 i = 0; i < across->nsteps; i++)
		across->steps[i].found = false;
}

void
gx_across_look(GxAcross *across, int column, const GxLexemeList *lexemes)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(lexemes->items));
	GxMatcher matcher = {gx_document_of(lexemes)};

	for (GxAcrossStep *step = across->steps; step < across->steps + across->nsteps; step++)
	{
		if (step->found || (step->columns >> column & 1) == 0)
			continue;
		if (matcher.query != step->tree)
			matcher = (GxMatcher){matcher.document, step->tree, step->quantity};
		step->found = gx_item_matches(&matcher, step->item);
	}
	MemoryContextSwitchTo(caller);
}

bool
gx_across_matches(const GxAcross *across)
{
	bool *stack = palloc0(across->nsteps);
	uint32 depth = 0;
	bool matches;

	for (const GxAcrossStep *step = across->steps; step < across->steps + across->nsteps; step++)
	{
		uint32 held = step->found;

		for (uint32 i = 0; i < step->count; i++)
			held += stack[--depth];
		stack[depth++] = step->op == GX_INV_NOT		   ? held == 0
						 : step->op == GX_INV_AND	   ? held == step->count
						 : step->op == GX_INV_AT_LEAST ? held >= (uint32) step->quantity
													   : held > 0;
	}
	matches = stack[0];
	pfree(stack);
	return matches;
}
