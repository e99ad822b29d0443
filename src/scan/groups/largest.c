/*
 * largest.c
 *	  Recognises a query that wants only its largest groups, so that a supplier may drop the others.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "scan/groups/plan.h"

#define MAX_LARGEST 100000

/* The value of a LIMIT or an OFFSET; -1 unless it is a constant within bounds. */
static int64
small_constant(const Node *node)
{
	const Const *constant = (const Const *) node;

	if (!IsA(node, Const) || constant->constisnull ||
		DatumGetUInt64(constant->constvalue) > MAX_LARGEST)
		return -1;
	return DatumGetInt64(constant->constvalue);
}

static bool
sorts_by_size(const Query *query)
{
	SortGroupClause *first = linitial(query->sortClause);
	const Aggref *call = (Aggref *) get_sortgroupclause_expr(first, query->targetList);

	return IsA(call, Aggref) && call->aggfnoid == F_COUNT_ && call->aggfilter == NULL &&
		   first->sortop == get_commutator(Int8LessOperator);
}

uint32
gx_largest_groups(const GxGroupAnalysis *analysis)
{
	const Query *query = analysis->root->parse;
	int64 limit = query->limitCount != NULL ? small_constant(query->limitCount) : -1;
	int64 offset = query->limitOffset != NULL ? small_constant(query->limitOffset) : 0;

	if (limit < 0 || offset < 0 || query->sortClause == NIL || !sorts_by_size(query) ||
		query->distinctClause != NIL || query->hasWindowFuncs || query->hasTargetSRFs ||
		analysis->having != NIL || analysis->source.quals != NIL || analysis->nsets > 1 ||
		!analysis->plan->streams)
		return 0;
	return (uint32) (limit + offset);
}
