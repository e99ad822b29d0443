/*
 * request.h
 *	  What a row join is asked, and what it answers. README.md defines the terms.
 *
 * A GxRowJoin lies in a graph request, beside its relations, and its spans count from the start of
 * that request. Its action is GX_GRAPH_LIST, or GX_GRAPH_PREWARM to build its lists and stop.
 */
#ifndef GX_GRAPH_ROWJOIN_REQUEST_H
#define GX_GRAPH_ROWJOIN_REQUEST_H

#include "core/columns/groups.h"
#include "core/columns/program.h"
#include "core/graph/request.h"

GX_BEGIN_C

#define GX_ROW_MAX_TABLES 14
#define GX_ROW_MAX_INPUTS 60
#define GX_ROW_MAX_CONDITIONS 128
#define GX_ROW_MAX_BEST 256
#define GX_ROW_MAX_DIGITS 18

/* A relation's columns are those of GxGraphColumn, then these. */
#define GX_COLUMN_PLACE GX_GRAPH_COLUMNS /* the number of the row's part << 48 | its TID */
#define GX_COLUMN_INCLUDED (GX_COLUMN_PLACE + 1)
#define GX_ROW_MAX_COLUMNS (GX_COLUMN_INCLUDED + GX_GRAPH_MAX_INCLUDED)

/* What a value is, if not just its integer. That is 0 for both. */
#define GX_MARK_NULL 1
#define GX_MARK_MINUS_ZERO 2

/* Rows that no index has, such as the ids of an IN list. */
typedef struct GxGivenRows
{
	uint32_t rows;
	uint32_t columns;
	GxSpan values; /* GxKey, row after row */
	GxSpan marks;  /* uint8_t, likewise */
} GxGivenRows;

typedef enum GxJoinRole
{
	GX_ROLE_INNER,
	GX_ROLE_EXISTS,
	GX_ROLE_NOT_EXISTS,
	GX_ROLE_OPTIONAL /* the right side of a LEFT JOIN */
} GxJoinRole;

typedef struct GxRowTableRef
{
	uint8_t role;
	uint8_t given; /* whether source numbers given rows, and not a relation */
	uint8_t source;
} GxRowTableRef;

#define GX_AS_STORED 0xFF
#define GX_AS_NEAREST                                                                              \
	0xFE /* the ordinal of the float8 nearest a numeric, which is read as bounds */

/* A column of one table. */
typedef struct GxRowInput
{
	uint8_t table;
	uint8_t column;

	/* Or the scale of a numeric, whose digits are then read as the bounds of its value. */
	uint8_t scale;
} GxRowInput;

#define GX_NO_TABLE 0xFF

typedef struct GxRowExpression
{
	GxSpan code;						   /* GxInstruction */
	uint8_t inputs[GX_PROGRAM_MAX_INPUTS]; /* the join's input for each of the program's */
	uint8_t ninputs;

	/*
	 * For a condition that ties a table which is not inner: that table. Such a condition reads no
	 * other such table. Any other condition reads only inner tables.
	 */
	uint8_t owner;
} GxRowExpression;

typedef enum GxRowEnd
{
	GX_END_ROWS,
	GX_END_GROUPS,		 /* of the matches that are not doubtful */
	GX_END_DOUBTFUL_ROWS /* the matches that the same request for groups leaves out */
} GxRowEnd;

/*
 * Lets the reply leave out rows or groups that so many others surely precede. They go by value 0,
 * or by one of their totals. Groups are left out only if no match is doubtful.
 */
typedef struct GxRowBest
{
	uint32_t count; /* 0 if all are wanted */
	uint8_t total;
	uint8_t descending;
	uint8_t nulls_first;
} GxRowBest;

typedef struct GxRowJoin
{
	GxSpan tables;	   /* GxRowTableRef; the first is inner */
	GxSpan given;	   /* GxGivenRows */
	GxSpan inputs;	   /* GxRowInput */
	GxSpan conditions; /* GxRowExpression; all must be true */
	GxSpan values;	   /* GxRowExpression: the inputs of the set, or the key of the best rows */
	GxSpan outputs;	   /* uint8_t: inputs */
	uint32_t end;	   /* GxRowEnd */
	uint32_t max_groups;
	uint64_t max_work; /* the candidates in one piece after which to decline, or 0 */
	GxRowBest best;
	GxGroupSet set;
} GxRowJoin;

/*
 * In the reply, a row has a cell for each output, as stored, and then one with a bit for each that
 * is NULL and perhaps this flag. A piece may have more than max_rows rows.
 */
#define GX_ROW_DOUBTFUL ((uint64_t) 1 << 62) /* PostgreSQL must test the conditions */

/* Groups come in one piece, as cells (columns/groups.h) in no order. A reply's one weight is: */
typedef enum GxRowVerdict
{
	GX_ROW_ANSWERED,
	GX_GROUPS_DOUBTFUL, /* there are doubtful matches */
	GX_GROUPS_TOO_MANY, /* the reply has none, and the rows must be listed instead */

	/* It passed max_work, or a table that is not inner has a condition that may be unknown. */
	GX_ROW_DECLINED
} GxRowVerdict;

static inline GxRowVerdict
gx_row_verdict(const GxGraphReply *reply)
{
	return (GxRowVerdict) *GX_SPAN(uint64_t, reply, reply->weights);
}

/* The row join of a request whose relations are checked. Fails if it is not well formed. */
extern const GxRowJoin *gx_row_join_check(const GxJob *job);

GX_END_C

#endif
