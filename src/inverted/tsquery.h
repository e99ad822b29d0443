/*
 * tsquery.h
 *	  A tsquery as a request's program.
 */
#ifndef GX_TSQUERY_H
#define GX_TSQUERY_H

#include "core/inverted/request.h"
#include "inverted/analysis/parsed.h"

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

/* Writes one operand that matches the rows in which a column matches a search. */
extern void gx_search_write(GxInvWriter *writer, int column, const GxPackedSearch *search);

#endif
