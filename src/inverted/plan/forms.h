/*
 * forms.h
 *	  Rewrites the forms of <#> that stand for other expressions.
 */
#ifndef GX_INVERTED_PLAN_FORMS_H
#define GX_INVERTED_PLAN_FORMS_H

#include "nodes/primnodes.h"

/* The columns of a row that is written out, each as text or text[]; else NIL. */
extern List *gx_row_columns(Node *row);

/* "(a, b) <#> query" as "coalesce(a <#> query, 0) + coalesce(b <#> query, 0)". */
extern OpExpr *gx_sum_of_ranks(Oid schema, List *columns, Node *query);

/* Whether the right operand of "text[] <#> text" is, or for a variable may be, an array. */
extern bool gx_may_be_array(Node *operand, bool variable);

/* "text[] <#> text" as the operator on two arrays. */
extern OpExpr *gx_rank_of_arrays(Oid schema, Node *array, Node *literal, Oid collation);

#endif
