/*
 * access.h
 *	  Decides who may learn what an index holds.
 *
 * An index tells of every row of its table: through the rows that a function returns, through
 * scores and estimates, which count the rows that hold a word, and through its size. The executor
 * checks only the rows and columns that a plan returns, so every other path asks here.
 */
#ifndef GX_STORE_ACCESS_H
#define GX_STORE_ACCESS_H

#include "nodes/pathnodes.h"
#include "utils/rel.h"

/* Whether policies hide rows of a table from a role. InvalidOid stands for the current user. */
extern bool gx_policies_apply(Oid table, Oid role);

/* Raises an error unless the user may read every column that an index is built on. */
extern void gx_check_index_access(Relation index);

/* Raises an error if the user is under row security on an index's table. */
extern void gx_check_no_policies(Relation index);

/* Whether the user may know an index's size: as a monitor, or by reading all of its table. */
extern bool gx_may_know_size(Oid index);

/*
 * Whether a query reads a table with no security barrier in the way. If so, the executor's own
 * checks prove a right to the columns that the query names, in all rows that the policies pass.
 */
extern bool gx_reads_permitted_rows(const Query *query, RangeTblEntry *entry);

/* The table that a query names, for one that may be its partition or child. */
extern Index gx_named_table(const PlannerInfo *root, Index table);

/* The conditions of an entry's policies and barriers, once the planner has simplified them. */
extern List *gx_security_conditions(const RangeTblEntry *entry);

/* Whether a query is the action of a rule on a security_barrier view, and so all behind it. */
extern bool gx_is_barrier_rule(const Query *query);

/*
 * Expressions over a table that a statement proves a right to. A computed column, of a view or a
 * virtual one, is its whole expression: a right to it is none to the columns within.
 */
typedef struct GxReadable
{
	List *by_reader; /* the role that reads the table, which is a view's owner or else the user */
	List *by_user;
} GxReadable;

/*
 * Whether the right to a column extends to the statistics of an index with this predicate. They
 * tell which rows satisfy it, so the query's restrictions on the table must imply the predicate,
 * and that must be computable from what is readable.
 */
extern bool gx_reads_index_rows(List *predicate, List *restrictions, GxReadable readable);

/* Whether the planner, which runs before the executor's checks, may estimate from a column. */
extern bool gx_may_estimate(PlannerInfo *root, const IndexOptInfo *index, int column);

#endif
