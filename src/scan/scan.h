/*
 * scan.h
 *	  What all of the library's custom scans have in common.
 */
#ifndef GX_SCAN_SCAN_H
#define GX_SCAN_SCAN_H

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/extensible.h"
#include "nodes/pathnodes.h"

#include "compat.h"

/*
 * A serial, unordered path that yields rel's target and can project. The caller sets its rows,
 * costs and custom_private.
 */
extern CustomPath *gx_scan_path(PlannerInfo *root, RelOptInfo *rel,
								const CustomPathMethods *methods);

/*
 * The plan for such a path. columns are the expressions that the scan's tuple holds, from which
 * the executor computes tlist; NIL stands for the row of the scanned relation. The caller sets
 * scanrelid, the quals and custom_exprs. custom_private is the path's.
 */
extern CustomScan *gx_scan_plan(const CustomPath *path, List *tlist, List *columns,
								const CustomScanMethods *methods);

/*
 * For a scan whose whole plan is known with its path. The path's methods are those in a
 * GxScanMethods, with gx_scan_assemble as PlanCustomPath, and its custom_private is from
 * gx_scan_parts. The parts must have all of the relation's clauses.
 */
typedef struct GxScanMethods
{
	CustomPathMethods path;
	const CustomScanMethods *scan;
} GxScanMethods;

/* items become custom_private, and expressions custom_exprs. */
extern List *gx_scan_parts(List *columns, List *items, List *expressions, List *quals);
extern Plan *gx_scan_assemble(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist,
							  List *clauses, List *children);

/* A plan may hold only nodes that PostgreSQL can copy, so a struct travels as a constant. */
extern Const *gx_scan_pack(const void *bytes, Size size);
extern const void *gx_scan_unpack(const Const *packed);

/* Clauses in the order in which PostgreSQL tests them, so that the same ones get to raise errors.
 */
extern List *gx_cheapest_first(PlannerInfo *root, List *clauses);

/* Each does so for every node in custom_ps. */
extern void gx_scan_restart_children(CustomScanState *node);
extern void gx_scan_end_children(CustomScanState *node);

/* Zeroed executor state of size bytes, which begins with a CustomScanState. */
extern Node *gx_scan_state(Size size, const CustomExecMethods *methods);

/* Describes tuples with unnamed columns of these types, such as those that a scan sorts. */
extern TupleDesc gx_scan_descriptor(const Oid *types, int count);

/*
 * Filters and projects the tuples that next gives until it returns NULL. ExecScan does the same,
 * but when it rechecks a locked row it takes the scan's tuple to be laid out like the table's.
 *
 * Without a projection the caller gets the scan's own slot, and may store another row in it. So
 * next must write every value and every null flag each time, and keep nothing in the slot.
 */
static inline TupleTableSlot *
gx_scan_next(CustomScanState *state, TupleTableSlot *(*next)(CustomScanState *state))
{
	PlanState *plan = &state->ss.ps;

	for (;;)
	{
		TupleTableSlot *tuple;

		CHECK_FOR_INTERRUPTS();
		if (!plan->ps_ExprContext->ecxt_per_tuple_memory->isReset)
			ResetExprContext(plan->ps_ExprContext);
		tuple = next(state);

		/* WHERE CURRENT OF takes a scan whose slot is not empty to be on the cursor's row. */
		if (tuple == NULL)
		{
			ExecClearTuple(state->ss.ss_ScanTupleSlot);
			return NULL;
		}
		plan->ps_ExprContext->ecxt_scantuple = tuple;
		if (ExecQual(plan->qual, plan->ps_ExprContext))
			return plan->ps_ProjInfo != NULL ? ExecProject(plan->ps_ProjInfo) : tuple;
		InstrCountFiltered1(plan, 1);
	}
}

/* The display scale of every value of a numeric type modifier, or -1 if there is none. */
static inline int
gx_fixed_scale(int32 typmod)
{
	/* The low 11 bits are the scale, with a sign. A negative one is displayed as 0. */
	return typmod < (int32) VARHDRSZ
			   ? -1
			   : Max((((typmod - (int32) VARHDRSZ) & 0x7FF) ^ 1024) - 1024, 0);
}

/* Makes the checks of a call, for a scan that stands in for a function and never calls it. */
extern void gx_scan_check_function(Oid function);

/* Whether row security or a barrier view hides rows of a base relation, or of its parent. */
extern bool gx_has_security_quals(const PlannerInfo *root, const RelOptInfo *rel);

/*
 * Whether a custom scan may read a table through an index: the index exists, holds every row that
 * the query wants, and the table is not known to be empty. For the path hooks, not earlier ones.
 */
extern bool gx_index_is_usable(const PlannerInfo *root, const IndexOptInfo *index);

/*
 * Whether a base relation may be answered from its indexes alone: it is one table, read whole,
 * in a query level without row locks.
 */
extern bool gx_scan_may_skip_heap(PlannerInfo *root, RelOptInfo *rel);

/*
 * Whether an expression or a query may call a volatile function, in its subqueries too. If so, a
 * scan must evaluate it exactly as often as PostgreSQL would.
 */
extern bool gx_may_be_volatile(const PlannerInfo *root, Node *node);

/* An expression from a scan's custom_exprs, as EXPLAIN shows it. */
extern char *gx_scan_deparse(CustomScanState *state, Node *expression, List *ancestors,
							 ExplainState *es);

/* Adds an expression from a scan's custom_exprs to EXPLAIN. A list stands for its conjunction. */
extern void gx_scan_explain(CustomScanState *state, const char *label, Node *expression,
							List *ancestors, ExplainState *es);

#endif
