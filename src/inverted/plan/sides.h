/*
 * sides.h
 *	  What can be told of the two sides of a join before planning.
 */
#ifndef GX_INVERTED_PLAN_SIDES_H
#define GX_INVERTED_PLAN_SIDES_H

#include "nodes/params.h"
#include "nodes/parsenodes.h"

/* The Vars that may be the operands of a query's searches and scores. */
extern List *gx_searched_columns(const Query *query);

/*
 * Whether a column's table has a gpu index that searches one of some Vars, and that tests the
 * column with an operator which means equality.
 */
extern bool gx_search_can_filter(const Query *query, const List *searched, const Var *column,
								 Oid opno, Oid collation);

/* Whether a query reads one table, of which one gpu index searches and has all that it mentions. */
extern bool gx_index_holds_search(const Query *query);

/* Whether some table in a query's FROM, or in a view or subquery there, has a gpu index. */
extern bool gx_reads_inverted_index(const Query *query);

/* Whether no two rows of an entry have a column equal to one value, by an operator. */
extern bool gx_is_unique_key(const RangeTblEntry *entry, AttrNumber column, Oid opno,
							 Oid collation);

/* Whether every plan for a query gives the same rows. With a LIMIT, for one, it need not. */
extern bool gx_is_repeatable(Query *query);

/* Whether a subquery stands alone, calls nothing volatile, and gives few rows quickly. */
extern bool gx_is_small_query(Query *query, ParamListInfo parameters);

#endif
