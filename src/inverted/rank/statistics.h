/*
 * statistics.h
 *	  BM25's statistics of some indexes, fixed for a statement and summed over their leaves.
 */
#ifndef GX_RANK_STATISTICS_H
#define GX_RANK_STATISTICS_H

#include "core/inverted/reader.h"
#include "inverted/describe.h"
#include "inverted/rank/query.h"

/* Tells apart the statements that run in one memory context, as PL/pgSQL's expressions do. */
typedef struct GxStatementStamp
{
	TransactionId xmin;
	TransactionId xmax;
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
 * The statistics of some sources together, as of the first call for them in this statement, which
 * is named by its executor's memory context. Checks privileges for each that is not granted.
 */
extern GxStatistics *gx_statistics(const GxStatisticsSource *sources, int count,
								   MemoryContext statement);

/* That of the first source, which also numbers the columns below. */
extern const GxDescription *gx_statistics_description(const GxStatistics *statistics);

/* Runs body over the segments of all leaves. Until it has returned once, it may be rerun. */
typedef void (*GxStatisticsBody)(const GxInvReader *readers, int count, void *arg);
extern void gx_statistics_read(GxStatistics *statistics, GxStatisticsBody body, void *arg);

/* Fixes the statistics of the gpu indexes among some relations, ahead of their first use. */
extern void gx_statistics_fix(List *relations, MemoryContext statement);

/* The number that a column has in one of the body's readers. */
extern int gx_statistics_column(const GxStatistics *statistics, int reader, int column);

/* A column's totals, and how many rows hold a term. Only such a body may ask. */
extern GxInvTotals gx_statistics_totals(GxStatistics *statistics, int column);
extern uint64 gx_statistics_df(GxStatistics *statistics, int column, GxInvText term);

/* The number of an index's first searchable text column. Raises an error if it has none. */
extern int gx_first_text_column(const GxDescription *description, Oid index);

/* The configuration of an index that has such a column. */
extern Oid gx_text_index_config(Oid index);

/* Raises the error for ranking a table whose policies hide rows. */
extern void gx_refuse_row_security(Oid table) pg_attribute_cold;

/* Raises it if policies hide rows of an index's table from the current user. */
extern void gx_check_no_row_security(Oid index);

#endif
