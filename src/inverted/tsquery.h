/*
 * tsquery.h
 *	  A tsquery as a request's program.
 */
#ifndef GX_TSQUERY_H
#define GX_TSQUERY_H

#include "tsearch/ts_type.h"

#include "core/inverted/request.h"

/* The node that stands for an operator, and its argument. */
static inline GxInvOp
gx_tsquery_operator(const QueryOperator *item, uint32 *arg)
{
	*arg = 2;
	switch (item->oper)
	{
		case OP_AND:
			return GX_INV_AND;
		case OP_OR:
			return GX_INV_OR;
		case OP_NOT:
			*arg = 1;
			return GX_INV_NOT;
		default:
			*arg = (uint16) item->distance;
			return GX_INV_PHRASE;
	}
}

/* Writes one operand that matches the rows for which "column @@ query" is true. */
extern void gx_tsquery_write(GxInvWriter *writer, int column, TSQuery query);

#endif
