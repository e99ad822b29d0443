/*
 * statistics.h
 *	  BM25's statistics of the rows that a statement sees, summed over some indexes.
 */
#ifndef GX_RANK_STATISTICS_H
#define GX_RANK_STATISTICS_H

#include "inverted/describe.h"
#include "inverted/rank/query.h"
#include "inverted/statistics/census.h"
#include "store/stamp.h"

typedef struct GxStatistics GxStatistics;

/*
 * The statistics of some sources together, under the active snapshot. The statement is
 * named by its executor's memory context. Checks privileges for each that is not granted. If such
 * a one is under row security, they are not shared, and last as long as the current context.
 */
extern GxStatistics *gx_statistics(const GxStatisticsSource *sources, int count,
								   MemoryContext statement);

/* The same for an index that a function has opened. They last as long as the tree's memory. */
extern GxStatistics *gx_tree_statistics(const GxIndexTree *tree, MemoryContext statement);

/* Whether they are under a policy that is the call's and not the statement's, so that a setting may
 * change them. */
extern bool gx_statistics_follow_settings(const GxStatistics *statistics);

/* That of the first source, which also numbers the columns below. */
extern const GxDescription *gx_statistics_description(const GxStatistics *statistics);

extern GxInvTotals gx_statistics_totals(GxStatistics *statistics, int column);

/* How many rows have each of some groups. A call may cost a request, however few they are. */
extern void gx_statistics_count(GxStatistics *statistics, const GxTermGroup *groups, uint32 count,
								uint64 *dfs);

/* The number of an index's first column of text, or else of tsvector. Raises an error without one.
 */
extern int gx_first_text_column(const GxDescription *description, Oid index);

/* That column if name is NULL or empty, and else the named one, which must be of either kind. */
extern const GxColumn *gx_searchable_column(Relation index, const GxDescription *description,
											const char *name);

/* The configuration of the column with this name or, if that is NULL, of all text columns. */
extern Oid gx_text_index_config(Oid index, const char *name);

#endif
