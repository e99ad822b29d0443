/*
 * statistics.h
 *	  BM25's statistics of the rows that a statement sees, summed over some indexes.
 */
#ifndef GX_RANK_STATISTICS_H
#define GX_RANK_STATISTICS_H

#include "inverted/describe.h"
#include "inverted/rank/query.h"
#include "inverted/statistics/census.h"

/* Tells apart the statements that run in one memory context, as PL/pgSQL's expressions do. */
typedef struct GxStatementStamp
{
	TransactionId xmin;
	TransactionId xmax;
	uint32 running;
	CommandId command;
} GxStatementStamp;

extern GxStatementStamp gx_statement_stamp(void);

static inline bool
gx_same_statement(GxStatementStamp a, GxStatementStamp b)
{
	return memcmp(&a, &b, sizeof(a)) == 0;
}

typedef struct GxStatistics GxStatistics;

/*
 * The statistics of some sources together, under the active snapshot. The statement is
 * named by its executor's memory context. Checks privileges for each that is not granted.
 */
extern GxStatistics *gx_statistics(const GxStatisticsSource *sources, int count,
								   MemoryContext statement);

/* That of the first source, which also numbers the columns below. */
extern const GxDescription *gx_statistics_description(const GxStatistics *statistics);

/*
 * Runs body, perhaps more than once, over the segments of all leaves. Their dictionaries have the
 * words of hidden rows too, so nothing may depend on a word before its rows have been counted.
 */
typedef void (*GxStatisticsBody)(const GxInvReader *readers, int count, void *arg);
extern void gx_statistics_read(GxStatistics *statistics, GxStatisticsBody body, void *arg);

/* The number that a column has in one of the body's readers. */
extern int gx_statistics_column(const GxStatistics *statistics, int reader, int column);

extern GxInvTotals gx_statistics_totals(GxStatistics *statistics, int column);

/* How many rows have each of some groups. A call may cost a request, however few they are. */
extern void gx_statistics_count(GxStatistics *statistics, const GxTermGroup *groups, uint32 count,
								uint64 *dfs);

/* The number of an index's first searchable text column. Raises an error if it has none. */
extern int gx_first_text_column(const GxDescription *description, Oid index);

/* The configuration of the column with this name or, if that is NULL, of all text columns. */
extern Oid gx_text_index_config(Oid index, const char *name);

/* Raises the error for ranking a table whose policies hide rows. */
extern void gx_refuse_row_security(Oid table) pg_attribute_cold;

/* Raises it if policies hide rows of an index's table from the current user. */
extern void gx_check_no_row_security(Oid index);

#endif
