/*
 * best.c
 *	  Lets a row join leave out the rows or groups that ORDER BY and LIMIT would drop.
 *
 * Only the first sort key counts. The engine keeps all that may tie on it, and PostgreSQL sorts.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "graph/rowjoin/builder.h"
#include "scan/groups/plan.h"
#include "scan/ordinal.h"

/* The first sort key, if nothing but the sort lies between the rows and a LIMIT; or NULL. */
static Expr *
limited_key(GxRowBuilder *builder)
{
	const Query *query = builder->root->parse;
	List *bounds = list_make2(query->limitCount, query->limitOffset);
	SortGroupClause *order;
	Node *key;
	Oid type;
	int strategy;

	if (query->sortClause == NIL || query->limitCount == NULL || query->distinctClause != NIL ||
		query->hasWindowFuncs || query->hasTargetSRFs || query->havingQual != NULL ||
		query->groupingSets != NIL || builder->checks != NIL || contain_subplans((Node *) bounds) ||
		contain_volatile_functions((Node *) bounds))
		return NULL;
	order = linitial(query->sortClause);
	key = get_sortgroupclause_expr(order, builder->root->processed_tlist);
	type = getBaseType(exprType(key));
	strategy =
		gx_is_dimension(type) || type == NUMERICOID ? gx_default_strategy(order->sortop, type) : 0;
	if (strategy != BTLessStrategyNumber && strategy != BTGreaterStrategyNumber)
		return NULL;
	builder->spec.best = (GxRowBest){.descending = strategy == BTGreaterStrategyNumber,
									 .nulls_first = order->nulls_first};
	if (query->limitOffset == NULL)
		lsecond(bounds) = makeNullConst(INT8OID, -1, InvalidOid);
	builder->bounds = bounds;
	return (Expr *) key;
}

static bool
add_ranking_value(GxRowBuilder *builder, Expr *key)
{
	GxRowSpec *spec = &builder->spec;
	Expr *formula = NULL;
	bool exact;

	if (key != NULL && spec->nvalues < GX_ROW_MAX_VALUES)
		formula = gx_row_translate(builder, key, false, &spec->values[spec->nvalues], &exact);
	if (formula == NULL)
		return false;
	builder->values = lappend(builder->values, formula);
	spec->nvalues++;
	return true;
}

void
gx_row_want_best_rows(GxRowBuilder *builder)
{
	const PlannerInfo *root = builder->root;

	if (!root->parse->hasAggs && root->parse->groupClause == NIL && !root->hasHavingQual &&
		bms_is_subset(root->all_baserels, builder->rel->relids))
		builder->spec.has_best = add_ranking_value(builder, limited_key(builder));
}

/* The total whose order is that of an aggregate, or -1. A sum of numerics gets one of its own. */
static int
ranking_total(GxRowBuilder *builder, const GxAggregate *aggregate, const Aggref *call,
			  GxGroupSet *set)
{
	int scale;

	if (!aggregate->measured || !aggregate->filtered || aggregate->mean)
		return -1;
	if (aggregate->kind == GX_AGGREGATE_COUNT)
		return aggregate->nmeasures == 0 ? 0 : -1;
	if (aggregate->kind == GX_AGGREGATE_SUM_FLOAT4)
		return -1;
	if (aggregate->kind != GX_AGGREGATE_SUM_NUMERIC)
		return 1 + aggregate->measures[1];
	if (set->nmeasures == GX_GROUP_MAX_MEASURES ||
		!add_ranking_value(
			builder, gx_exact_digits(builder, (Node *) linitial_node(TargetEntry, call->args)->expr,
									 &scale)))
		return -1;
	set->measures[set->nmeasures] = set->measures[aggregate->measures[1]];
	set->measures[set->nmeasures].input = (uint8) (builder->spec.nvalues - 1);
	return ++set->nmeasures;
}

void
gx_row_want_best_groups(GxRowBuilder *builder, GxGroupAnalysis *analysis)
{
	Expr *key = analysis->nsets == 1 && analysis->plan->streams ? limited_key(builder) : NULL;
	ListCell *cell;

	foreach(cell, key != NULL ? analysis->aggregates : NIL)
	{
		int total =
			equal(lfirst(cell), key)
				? ranking_total(builder, &analysis->plan->aggregates[foreach_current_index(cell)],
								lfirst(cell), analysis->sets)
				: -1;

		builder->spec.has_best |= total >= 0;
		builder->spec.best.total = total >= 0 ? (uint8) total : builder->spec.best.total;
	}
}
