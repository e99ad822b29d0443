/*
 * text.c
 *	  The operator classes for searchable text and for tsvector.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "tsearch/ts_utils.h"

#include "inverted/field.h"
#include "inverted/analysis/across.h"
#include "inverted/analyze.h"
#include "inverted/condition.h"
#include "inverted/rank/query.h"
#include "inverted/tsquery.h"

static void
write_item(GxInvWriter *writer, int column, TSQuery query, const QueryItem *item)
{
	GxInvOp op;
	uint32 arg;

	check_stack_depth();
	if (item->type == QI_VAL)
	{
		GxInvPattern pattern = gx_operand_pattern(query, &item->qoperand);

		gx_inv_write_pattern(writer, column, &pattern, gx_operand_weights(&item->qoperand));
		return;
	}
	op = gx_tsquery_operator(&item->qoperator, &arg);
	if (op != GX_INV_NOT)
		write_item(writer, column, query, item + item->qoperator.left);
	write_item(writer, column, query, item + 1);
	gx_inv_write_operator(writer, op, arg);
}

void
gx_search_write(GxInvWriter *writer, int column, const GxPackedSearch *packed)
{
	GxParsed search = gx_search_unpack(packed);
	TSQuery query = search.tree;
	const QueryItem *chain = GETQUERY(query);

	if (query->size == 0)
	{
		gx_inv_write_operator(writer, GX_INV_OR, 0);
		return;
	}
	if (search.at_least > 0)
	{
		for (int i = 0; i < search.nwords; i++)
			write_item(writer, column, query, gx_search_next_word(&search, i, &chain));
		gx_inv_write_at_least(writer, search.at_least, search.nwords);
		return;
	}
	write_item(writer, column, query, GETQUERY(query));
	gx_inv_write_slop(writer, search.slop);
	if (!tsquery_requires_match(GETQUERY(query)))
	{
		gx_inv_write_present(writer, column);
		gx_inv_write_operator(writer, GX_INV_AND, 2);
	}
}

static void
write_across_leaf(GxInvWriter *writer, const GxAcrossStep *step, const int16 *columns)
{
	for (uint32 left = step->columns; left != 0; left &= left - 1)
	{
		int column = columns[gx_lowest_bit(left)];

		write_item(writer, column, step->tree, step->item);
		gx_inv_write_slop(writer, step->quantity);
		if (tsquery_requires_match(unconstify(QueryItem *, step->item)))
			continue;
		gx_inv_write_present(writer, column);
		gx_inv_write_operator(writer, GX_INV_AND, 2);
	}
	gx_inv_write_operator(writer, GX_INV_OR, gx_popcount(step->columns));
}

/* Leaves out the rows in which all of some columns are NULL. */
static void
write_any_present(GxInvWriter *writer, const int2vector *columns)
{
	for (int i = 0; i < columns->dim1; i++)
		gx_inv_write_present(writer, columns->values[i]);
	gx_inv_write_operator(writer, GX_INV_OR, columns->dim1);
}

static void
write_across_operator(GxInvWriter *writer, const GxAcrossStep *step)
{
	if (step->op == GX_INV_AT_LEAST)
		gx_inv_write_at_least(writer, step->quantity, step->count);
	else
		gx_inv_write_operator(writer, step->op, step->count);
}

static bool
write_across(GxInvWriter *writer, const GxDescription *description, const int2vector *columns,
			 const GxTextQuery *query, bool negated)
{
	const GxAcross *across = gx_across(query->config, gx_text_query_search(query), columns->dim1);
	bool negates = negated;

	for (int i = 0; i < columns->dim1; i++)
		if (across->configs[i] != description->columns[columns->values[i]].config)
		{
			write_any_present(writer, columns);
			return false;
		}
	for (const GxAcrossStep *step = across->steps; step < across->steps + across->nsteps; step++)
	{
		negates |= step->op == GX_INV_NOT;
		if (step->op == GX_INV_TERM)
			write_across_leaf(writer, step, columns->values);
		else
			write_across_operator(writer, step);
	}
	if (negated)
		gx_inv_write_operator(writer, GX_INV_NOT, 1);
	if (negates)
	{
		write_any_present(writer, columns);
		gx_inv_write_operator(writer, GX_INV_AND, 2);
	}
	return true;
}

bool
gx_across_write(GxInvWriter *writer, const GxDescription *description, const ScanKeyData *key)
{
	const int2vector *columns = (int2vector *) DatumGetPointer(gx_key_operand(key, 0).value);
	GxArguments arguments = gx_key_arguments(key);
	bool exact = true;

	for (int i = 0; i < arguments.count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		exact &=
			write_across(writer, description, columns, DatumGetGxTextQuery(arguments.values[i]),
						 (key->sk_flags & GX_SK_NOT) != 0);
	}
	gx_inv_write_operator(writer, GX_INV_OR, arguments.count);
	return exact;
}

/* A pair of stop words is no word, so its spelling is empty. */
static void
encode_lexeme(const GxLexeme *lexeme, StringInfo record)
{
	GxTermBytes term = gx_field_check((GxTermBytes){lexeme->bytes, lexeme->size});

	if (lexeme->spelled == lexeme->bytes && lexeme->role != GX_STOP)
		gx_field_token(record, term, lexeme->position, 0);
	else
		gx_field_written(record,
						 gx_record_word(gx_field_room(record, term.size + lexeme->spelled_size),
										term.bytes, term.size, lexeme->spelled,
										lexeme->spelled_size, lexeme->position));
}

static void
encode_text(const GxColumn *column, Datum value, StringInfo record)
{
	const GxLexemeList *list =
		gx_value_lexemes(column->config, column->is_array ? TEXTARRAYOID : TEXTOID, value);
	uint32 length = 0;

	record->data[record->len - 1] = GX_RECORD_SPELLED;
	for (const GxLexeme *lexeme = list->items; lexeme < list->items + list->count; lexeme++)
	{
		if (gx_lexeme_is_repeat(list->items, lexeme))
			continue;
		encode_lexeme(lexeme, record);
		length += !lexeme->uncounted;
	}
	gx_field_length(record, length);
}

static bool
write_text(const GxColumn *column, const ScanKeyData *key, Datum argument, GxInvWriter *writer)
{
	const GxTextQuery *query = DatumGetGxTextQuery(argument);

	/* The index knows nothing of another configuration's lexemes. */
	if (query->config != column->config)
	{
		gx_inv_write_present(writer, column->number);
		return false;
	}
	gx_search_write(writer, column->number, gx_text_query_search(query));
	return true;
}

const GxClass gx_text_class = {.kind = GX_INV_TERMS, .encode = encode_text, .write = write_text};

GX_CLASS_FUNCTION(gx_text_class);

static void
encode_tsvector(const GxColumn *column, Datum value, StringInfo record)
{
	TSVector vector = DatumGetTSVector(value);
	uint32 length = 0;

	/* Each lexeme is its own spelling. */
	record->data[record->len - 1] = GX_RECORD_SPELLED;
	for (WordEntry *entry = ARRPTR(vector); entry < ARRPTR(vector) + vector->size; entry++)
	{
		GxTermBytes term = {STRPTR(vector) + entry->pos, entry->len};
		int count = POSDATALEN(vector, entry);

		if (count == 0)
			gx_field_token(record, term, 0, 0);
		for (int i = 0; i < count; i++)
		{
			WordEntryPos position = POSDATAPTR(vector, entry)[i];

			gx_field_token(record, term, WEP_GETPOS(position), WEP_GETWEIGHT(position));
		}
		length += Max(count, 1);
	}
	gx_field_length(record, length);
}

/* What a subtree of a tsquery holds. */
#define HAS_NOT 1
#define HAS_PHRASE 2
#define MAY_WRAP 4

/*
 * Inside a phrase, @@ keeps each operator's matches as 14-bit positions. A few operators report
 * a position past that of any lexeme, which then wraps around for lexemes near 16,383.
 */
static int
survey(const QueryItem *item, bool in_phrase)
{
	bool phrase;
	int found;

	check_stack_depth();
	if (item->type == QI_VAL)
		return 0;
	if (item->qoperator.oper == OP_NOT)
		return survey(item + 1, in_phrase) | HAS_NOT;
	phrase = item->qoperator.oper == OP_PHRASE;
	found = survey(item + 1, in_phrase || phrase) |
			survey(item + item->qoperator.left, in_phrase || phrase);
	if (in_phrase && (found & (phrase ? HAS_NOT : HAS_PHRASE)))
		found |= MAY_WRAP;
	return found | (phrase ? HAS_PHRASE : 0);
}

/* Writes what a query needs of a row whatever the positions: no negation, and AND for a phrase. */
static void
write_necessary(GxInvWriter *writer, int column, TSQuery query, const QueryItem *item)
{
	check_stack_depth();
	if (item->type == QI_VAL)
		write_item(writer, column, query, item);
	else if (item->qoperator.oper == OP_NOT)
		gx_inv_write_present(writer, column);
	else
	{
		write_necessary(writer, column, query, item + item->qoperator.left);
		write_necessary(writer, column, query, item + 1);
		gx_inv_write_operator(writer, item->qoperator.oper == OP_OR ? GX_INV_OR : GX_INV_AND, 2);
	}
}

static bool
write_tsvector(const GxColumn *column, const ScanKeyData *key, Datum argument, GxInvWriter *writer)
{
	TSQuery query = (TSQuery) PG_DETOAST_DATUM(argument);

	if (query->size > 0 && (survey(GETQUERY(query), false) & MAY_WRAP))
	{
		write_necessary(writer, column->number, query, GETQUERY(query));
		return false;
	}
	gx_search_write(writer, column->number, gx_search_of_tree(query));
	return true;
}

const GxClass gx_tsvector_class = {
	.kind = GX_INV_TERMS, .encode = encode_tsvector, .write = write_tsvector};

GX_CLASS_FUNCTION(gx_tsvector_class);
