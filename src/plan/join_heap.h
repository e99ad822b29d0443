/*
 * join_heap.h
 *	  Where a join that runs as a pattern reads the heap: for filters, and for other columns.
 */
#ifndef GX_PLAN_JOIN_HEAP_H
#define GX_PLAN_JOIN_HEAP_H

#include "plan/join_values.h"

/*
 * Runs the scan of a relation's leaf, and adds its rows to values unless that is NULL. Returns
 * them as a mask if it is given the table.
 */
extern GxPageMask *gx_join_scan_leaf(PlanState *plan, Relation masked, GxRowValues *values,
									 int relation, int leaf);

/* Reads from the heap the rows of one input that lie behind an edge. */
typedef struct GxEdgeRows GxEdgeRows;

extern GxEdgeRows *gx_edge_rows_begin(const GxQuery *query, const GxQueryInput *input);
extern void gx_edge_rows_end(GxEdgeRows *rows);

/* Goes to the first row with these ends. */
extern void gx_edge_rows_seek(GxEdgeRows *rows, GxKey source, GxKey target);

/* Goes to one row that a scan returned. */
extern void gx_edge_rows_seek_row(GxEdgeRows *rows, GxRowPlace row);

/* The next visible row, which lies in the input's *leaf-th leaf, or NULL. */
extern TupleTableSlot *gx_edge_rows_next(GxEdgeRows *rows, int *leaf);

#endif
