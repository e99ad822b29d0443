/*
 * tree.c
 *	  Builds a TSQuery from its items in postfix order.
 *
 * A TSQuery has them in the reverse order: an operator, its right operand, and then its left.
 */
#include "postgres.h"

#include "utils/pg_crc.h"

#include "compat.h"
#include "inverted/analysis/tree.h"

void
gx_tree_begin(GxTreeBuilder *builder)
{
	initStringInfo(&builder->items);
	initStringInfo(&builder->spans);
	initStringInfo(&builder->bytes);
}

/* Padding is zeroed, because queries are compared by their bytes. */
static QueryItem *
add_item(GxTreeBuilder *builder, QueryItemType type, uint32 span)
{
	static const char zeros[sizeof(QueryItem)];
	QueryItem *item;

	appendBinaryStringInfo(&builder->spans, (const char *) &span, sizeof(span));
	appendBinaryStringInfo(&builder->items, zeros, sizeof(zeros));
	item = (QueryItem *) (builder->items.data + builder->items.len) - 1;
	item->type = type;
	return item;
}

static uint32
pop_span(GxTreeBuilder *builder)
{
	Assert(builder->spans.len > 0);
	builder->spans.len -= sizeof(uint32);
	return *(const uint32 *) (builder->spans.data + builder->spans.len);
}

void
gx_tree_push(GxTreeBuilder *builder, const GxLexeme *lexeme)
{
	QueryOperand *operand = &add_item(builder, QI_VAL, 1)->qoperand;
	pg_crc32 crc;

	if (builder->bytes.len >= MAXSTRPOS || lexeme->size >= MAXSTRLEN)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the words of a search are too long"));
	INIT_LEGACY_CRC32(crc);
	COMP_LEGACY_CRC32(crc, lexeme->bytes, lexeme->size);
	FIN_LEGACY_CRC32(crc);
	operand->valcrc = (int32) crc;
	operand->weight = lexeme->pattern;
	operand->prefix = lexeme->prefix;
	operand->length = lexeme->size;
	operand->distance = builder->bytes.len;
	appendBinaryStringInfo(&builder->bytes, lexeme->bytes, (int) lexeme->size);
	appendStringInfoChar(&builder->bytes, '\0');
}

void
gx_tree_join(GxTreeBuilder *builder, int op, int distance)
{
	uint32 right = pop_span(builder);
	uint32 left = pop_span(builder);
	QueryOperator *item = &add_item(builder, QI_OPR, left + right + 1)->qoperator;

	if (distance > MAXENTRYPOS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a phrase may have at most %d stop words in a row", MAXENTRYPOS - 1));
	item->oper = (int8) op;
	item->distance = (int16) distance;
	item->left = right + 1;
}

TSQuery
gx_tree_finish(GxTreeBuilder *builder)
{
	int count = builder->items.len / (int) sizeof(QueryItem);
	size_t size = COMPUTESIZE(count, builder->bytes.len);
	TSQuery query = palloc(size);

	Assert(builder->spans.len <= (int) sizeof(uint32));
	SET_VARSIZE(query, size);
	query->size = count;
	for (int i = 0; i < count; i++)
		memcpy(GETQUERY(query) + count - 1 - i, (QueryItem *) builder->items.data + i,
			   sizeof(QueryItem));
	memcpy(GETOPERAND(query), builder->bytes.data, builder->bytes.len);
	pfree(builder->items.data);
	pfree(builder->spans.data);
	pfree(builder->bytes.data);
	return query;
}

TSQuery
gx_tree_of_list(const GxLexemeList *list, int op)
{
	GxTreeBuilder builder;

	gx_tree_begin(&builder);
	for (size_t i = 0; i < list->count; i++)
	{
		gx_tree_push(&builder, &list->items[i]);
		if (i > 0)
			gx_tree_join(&builder, op, 0);
	}
	return gx_tree_finish(&builder);
}
