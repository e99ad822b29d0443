/*
 * join_scan.h
 *	  The executor's side of joins as patterns.
 */
#ifndef GX_PLAN_JOIN_SCAN_H
#define GX_PLAN_JOIN_SCAN_H

#include "nodes/execnodes.h"
#include "utils/array.h"

#include "graph/query.h"
#include "plan/join.h"

/* The vertex of a row whose values are compared. */
#define GX_ROW_VERTEX(leaf, tid) ((GxKey) (leaf) << 48 | (GxKey) (tid))

/* Makes the inputs that follow a join's relations, from the rows that their filters return. */
typedef struct GxRowValues GxRowValues;

extern GxRowValues *gx_row_values_begin(const GxJoinSpec *spec, GxQueryInput *inputs, List *fields);
extern void gx_row_values_add(GxRowValues *values, int relation, GxKey row,
							  TupleTableSlot *scanned);
extern void gx_row_values_finish(GxRowValues *values);

/* The rows for which a field could not be computed. They have an arbitrary value in its place. */
typedef struct GxFailedRows
{
	ErrorData *error;	   /* the first one's, or NULL if there are none */
	ArrayBuildState *rows; /* bigint: their vertices */
} GxFailedRows;

/* By field. */
extern const GxFailedRows *gx_row_values_failures(const GxRowValues *values);

/* Runs the filter of a relation's leaf, and returns its rows as a mask. values may be NULL. */
extern GxPageMask *gx_join_filter(PlanState *plan, Relation heap, GxRowValues *values, int relation,
								  int leaf);

/* Writes a join's pattern into a request. constants are ExprState. bind may be NULL. */
extern void gx_join_describe(GxQuery *query, const GxJoinSpec *spec, List *constants,
							 ExprContext *context, const GxBind *bind);

/* Reads from the heap the rows of one input that lie behind an edge. */
typedef struct GxEdgeRows GxEdgeRows;

extern GxEdgeRows *gx_edge_rows_begin(const GxQuery *query, const GxQueryInput *input);
extern void gx_edge_rows_end(GxEdgeRows *rows);

/* Goes to the first row with these ends. */
extern void gx_edge_rows_seek(GxEdgeRows *rows, GxKey source, GxKey target);

/* Goes to the one row that a GX_ROW_VERTEX stands for. */
extern void gx_edge_rows_seek_row(GxEdgeRows *rows, GxKey row);

/* The next visible row, which lies in the input's *leaf-th leaf, or NULL. */
extern TupleTableSlot *gx_edge_rows_next(GxEdgeRows *rows, int *leaf);

#endif
