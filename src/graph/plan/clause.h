/*
 * clause.h
 *	  Recognizes the clauses that the keys of ids and labels can evaluate.
 */
#ifndef GX_GRAPH_PLAN_CLAUSE_H
#define GX_GRAPH_PLAN_CLAUSE_H

#include "access/stratnum.h"
#include "nodes/pathnodes.h"

#define GX_NOT_EQUAL (BTMaxStrategyNumber + 1)

/* A clause of the form "left operator right", or "left operator ANY (right)". */
typedef struct GxKeyTest
{
	int strategy; /* 0 if the clause has no such form, or keys cannot evaluate it */
	bool array;
	Node *operands[2];
	Oid types[2];
} GxKeyTest;

extern GxKeyTest gx_key_test(const RestrictInfo *clause);

/* Whether PostgreSQL could join two relations on a clause by hashing or merging. */
static inline bool
gx_is_join_equality(const RestrictInfo *clause)
{
	return clause->can_join &&
		   (clause->mergeopfamilies != NIL || OidIsValid(clause->hashjoinoperator));
}

/* The side on which a column stands that must equal the same values in every row, or -1. */
extern int gx_pinned_side(const GxKeyTest *test);

/* The column that an operand is, apart from binary coercion, or NULL. */
extern Var *gx_operand_column(Node *operand);

/* The B-tree strategy of an operator in a type's default order, GX_NOT_EQUAL, or 0. */
extern int gx_default_strategy(Oid comparison, Oid type);

#endif
