/*
 * match.h
 *	  One clause as a scan key, while the planner works it out.
 */
#ifndef GX_INVERTED_PLAN_MATCH_H
#define GX_INVERTED_PLAN_MATCH_H

#include "inverted/plan/path.h"

typedef struct GxTextMatch
{
	GxPlannedKey key;
	Node *argument;
	List *operands;	   /* expressions, for the keys with GX_SK_OPERAND that follow */
	bool beyond_class; /* the column's operator class does not list the operator */
} GxTextMatch;

/* clause.c: whether an expression has one value during a scan, perhaps from a join's outer side. */
extern bool gx_is_argument(const GxTextSearch *search, Node *expression);

/* operator.c: matches "column operator argument", if the column's class can write that. */
extern bool gx_match_operator(const GxTextSearch *search, Node *operand, Oid opno, Oid collation,
							  Node *argument, GxTextMatch *match);

/* predicate.c */

/* The same where the operand is a field of a jsonb column as text, and the operator is =. */
extern bool gx_match_field(const GxTextSearch *search, Node *operand, Oid opno, Oid collation,
						   Node *argument, GxTextMatch *match);

/*
 * Matches any condition on one column or field, if it is cheaper to evaluate that for each value in
 * the dictionary than for the rows that the search's keys leave. Then adds the cost to the search.
 */
extern bool gx_match_predicate(GxTextSearch *search, RestrictInfo *restriction, GxTextMatch *match);

#endif
