/*
 * analyze.c
 *	  Splits a grouping step between its supplier and a GpuIndexGroups node; see plan.h.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "compat.h"
#include "scan/groups/aggregate.h"
#include "scan/scan.h"
#include "scan/translate.h"

typedef struct Variant
{
	uint32 leaves;
	bool repeats;
	GxGroupSet set; /* has its measures */
} Variant;

typedef struct Analyzer
{
	GxGroupAnalysis *analysis;
	GxGroupPlan *plan;
	GxSupplies supplies;
	void *supplier;
	List *variants;

	/* While an expression's leaves are sought. */
	uint32 leaves;
	bool only_columns;

	bool conditional; /* as in a GxGroupInput, for what is being read */
} Analyzer;

/* Finds or adds an input. Returns -1 if the supplier cannot read it, or there is no room. */
static int
input_number(const Analyzer *analyzer, Node *expression, GxReading reading)
{
	GxGroupAnalysis *analysis = analyzer->analysis;
	GxGroupInput input = {(Expr *) expression, reading,
						  analyzer->conditional || analysis->source.array != NULL};

	for (int i = 0; i < analysis->ninputs; i++)
		if (analysis->inputs[i].reading == reading &&
			equal(analysis->inputs[i].expression, expression))
			return i;
	if (analysis->ninputs == GX_GROUP_MAX_INPUTS || !contain_var_clause(expression) ||
		expression_returns_set(expression) ||
		!bms_is_subset(pull_varnos(analysis->root, expression), analysis->source.rel->relids) ||
		!analyzer->supplies(input, analyzer->supplier))
		return -1;
	analysis->inputs[analysis->ninputs] = input;
	return analysis->ninputs++;
}

/* Whether a node's operands mean the same anywhere. Those of CASE x WHEN, for one, do not. */
static bool
has_free_operands(const Node *node)
{
	return IsA(node, List) || IsA(node, TargetEntry) || IsA(node, FuncExpr) || IsA(node, OpExpr) ||
		   IsA(node, BoolExpr) || IsA(node, CoalesceExpr) || IsA(node, RelabelType) ||
		   IsA(node, CoerceViaIO) || IsA(node, ScalarArrayOpExpr) ||
		   (IsA(node, CaseExpr) && ((const CaseExpr *) node)->arg == NULL);
}

/* Returns true if the supplier cannot read some column. */
static bool
find_leaves(Node *node, void *context)
{
	Analyzer *analyzer = context;
	bool only_columns = analyzer->only_columns;
	bool conditional = analyzer->conditional;
	int input = -1;
	bool failed;

	if (node == NULL)
		return false;
	if (gx_is_element(node, analyzer->analysis->source.element))
		input = analyzer->plan->element;
	else if (IsA(node, Var) ||
			 !(only_columns || IsA(node, List) || IsA(node, TargetEntry) || IsA(node, CaseWhen)))
		input = input_number(analyzer, node, GX_READ_VALUE);
	if (input >= 0)
		analyzer->leaves |= 1u << input;
	if (input >= 0 || IsA(node, Var))
		return input < 0;
	analyzer->only_columns |= !has_free_operands(node);
	analyzer->conditional |= gx_may_skip_operands(node);
	failed = expression_tree_walker(node, find_leaves, analyzer);
	analyzer->only_columns = only_columns;
	analyzer->conditional = conditional;
	return failed;
}

static bool
add_leaves(Analyzer *analyzer, void *expression, uint32 *leaves)
{
	analyzer->leaves = *leaves;
	if (find_leaves(expression, analyzer))
		return false;
	*leaves = analyzer->leaves;
	return true;
}

/* Collects the aggregates and calls of GROUPING. Returns true if a column lies outside the keys. */
static bool
find_outputs(Node *node, void *context)
{
	GxGroupAnalysis *analysis = context;

	if (node == NULL || list_member(analysis->keys, node))
		return false;
	if (IsA(node, Aggref))
		analysis->aggregates = list_append_unique(analysis->aggregates, node);
	else if (IsA(node, GroupingFunc))
		analysis->groupings = list_append_unique(analysis->groupings, node);
	else
		return IsA(node, Var) || IsA(node, PlaceHolderVar) ||
			   expression_tree_walker(node, find_outputs, analysis);
	return false;
}

static bool
is_never_null(const GxGroupAnalysis *analysis, const Node *node)
{
	const RelOptInfo *rel = analysis->source.rel;
	const Var *column = (const Var *) node;
	HeapTuple tuple;
	bool declared;

	if (IsA(node, Const))
		return !((const Const *) node)->constisnull;
	if (IsA(node, Var) && analysis->source.no_nulls)
		return true;
	if (IsA(node, Var) && IS_JOIN_REL(rel) && analysis->root->join_info_list == NIL)
		rel = find_base_rel(analysis->root, column->varno);
	if (!IsA(node, Var) || rel->rtekind != RTE_RELATION || column->varno != (int) rel->relid ||
		column->varattno < 1 || !gx_not_null_is_valid(rel, column->varattno))
		return false;
	tuple = SearchSysCache2(ATTNUM,
							ObjectIdGetDatum(analysis->root->simple_rte_array[rel->relid]->relid),
							Int16GetDatum(column->varattno));
	declared = ((Form_pg_attribute) GETSTRUCT(tuple))->attnotnull;
	ReleaseSysCache(tuple);
	return declared;
}

/* Tries to have the supplier measure an aggregate's argument, and if so its filter. */
static void
find_measures(Analyzer *analyzer, const Aggref *call, GxAggregate *aggregate, GxMeasure *measures)
{
	GxGroupAnalysis *analysis = analyzer->analysis;
	Node *argument =
		call->args == NIL ? NULL : (Node *) linitial_node(TargetEntry, call->args)->expr;
	GxWantedMeasure wanted[GX_AGGREGATE_MEASURES];
	int count = gx_aggregate_measures(aggregate, wanted);
	int ninputs = analysis->ninputs;
	int filter = -1;

	if (aggregate->kind == GX_AGGREGATE_COUNT && argument != NULL &&
		is_never_null(analysis, argument))
		argument = NULL;
	for (int i = 0; i < count; i++)
	{
		int input =
			argument == NULL ? GX_NO_INPUT : input_number(analyzer, argument, wanted[i].reading);

		if (input < 0)
		{
			analysis->ninputs = ninputs;
			return;
		}
		measures[i] = (GxMeasure){(uint8) wanted[i].kind, (uint8) input,
								  .signs = gx_measure_is_float(wanted[i].kind) && !aggregate->mean};
	}
	analyzer->conditional = false;
	if (count > 0 && call->aggfilter != NULL)
		filter = input_number(analyzer, (Node *) call->aggfilter, GX_READ_PRESENCE);
	for (int i = 0; i < count; i++)
		measures[i].filter = filter < 0 ? GX_NO_INPUT : (uint8) filter;
	aggregate->measured = count > 0;
	aggregate->filtered = count > 0 && (call->aggfilter == NULL || filter >= 0);
	aggregate->nmeasures = argument == NULL && filter < 0 ? 0 : (uint8) count;
}

static Variant *
find_variant(Analyzer *analyzer, GxAggregate *aggregate)
{
	Variant *variant;

	for (aggregate->variant = 0; aggregate->variant < list_length(analyzer->variants);
		 aggregate->variant++)
	{
		variant = list_nth(analyzer->variants, aggregate->variant);
		if (variant->leaves == aggregate->leaves && variant->repeats == aggregate->repeats)
			return variant;
	}
	variant = palloc(sizeof(Variant));
	*variant = (Variant){aggregate->leaves, aggregate->repeats};
	analyzer->variants = lappend(analyzer->variants, variant);
	return variant;
}

/* Returns GX_GROUP_MAX_MEASURES if there is no room. */
static uint8
measure_number(GxGroupSet *set, GxMeasure measure)
{
	uint8 number = 0;

	while (number < set->nmeasures &&
		   memcmp(&set->measures[number], &measure, sizeof(measure)) != 0)
		number++;
	if (number == set->nmeasures && number < GX_GROUP_MAX_MEASURES)
		set->measures[set->nmeasures++] = measure;
	return number;
}

static bool
add_aggregate(Analyzer *analyzer, Aggref *call, GxAggregate *aggregate)
{
	GxMeasure measures[GX_AGGREGATE_MEASURES];
	Variant *variant;

	if (!gx_aggregate_classify(call, aggregate) || contain_var_clause((Node *) call->aggdirectargs))
		return false;
	analyzer->conditional = call->aggfilter != NULL;
	find_measures(analyzer, call, aggregate, measures);
	analyzer->conditional = call->aggfilter != NULL;
	if (!aggregate->measured && !add_leaves(analyzer, call->args, &aggregate->leaves))
		return false;
	analyzer->conditional = false;
	if (!aggregate->filtered && !add_leaves(analyzer, call->aggfilter, &aggregate->leaves))
		return false;
	variant = find_variant(analyzer, aggregate);
	for (int i = 0; i < aggregate->nmeasures; i++)
	{
		aggregate->measures[i] = measure_number(&variant->set, measures[i]);
		if (aggregate->measures[i] == GX_GROUP_MAX_MEASURES)
			return false;
	}
	analyzer->plan->streams &= aggregate->kind != GX_AGGREGATE_OTHER;
	analyzer->plan->sorts |= call->aggdistinct != NIL || call->aggorder != NIL;
	return true;
}

static bool
add_key(Analyzer *analyzer, Node *key, uint32 *leaves)
{
	const GxGroupAnalysis *analysis = analyzer->analysis;
	int first;

	if (!add_leaves(analyzer, key, leaves))
		return false;
	first = *leaves == 0 ? -1 : gx_lowest_bit(*leaves);
	analyzer->plan->streams &= gx_is_element(key, analysis->source.element) ||
							   (first >= 0 && first != analyzer->plan->element &&
								equal(analysis->inputs[first].expression, key));

	/* A grouping set makes a key NULL, which setrefs.c would not let a constant be. */
	return *leaves != 0 || analysis->root->parse->groupingSets == NIL;
}

/* By now they have been expanded into lists of the keys' references. */
static bool
read_grouping_sets(const Query *query, GxGroupPlan *plan)
{
	ListCell *set;
	ListCell *key;

	plan->ngrouping_sets = Max(list_length(query->groupingSets), 1);
	if (plan->ngrouping_sets * plan->nvariants > GX_GROUP_MAX_SETS)
		return false;
	if (query->groupingSets == NIL)
		plan->grouping_sets[0] = (1u << plan->nkeys) - 1;
	foreach(set, query->groupingSets)
		foreach(key, query->groupClause)
			if (list_member_int(lfirst(set),
								(int) lfirst_node(SortGroupClause, key)->tleSortGroupRef))
				plan->grouping_sets[foreach_current_index(set)] |= 1u << foreach_current_index(key);
	return true;
}

static bool
make_sets(const Analyzer *analyzer)
{
	GxGroupAnalysis *analysis = analyzer->analysis;
	GxGroupPlan *plan = analyzer->plan;

	analysis->nsets = plan->ngrouping_sets * plan->nvariants;
	analysis->sets = palloc(analysis->nsets * sizeof(GxGroupSet));
	for (int i = 0; i < analysis->nsets; i++)
	{
		const Variant *variant = list_nth(analyzer->variants, i % plan->nvariants);
		GxGroupSet *set = &analysis->sets[i];
		uint32 leaves = 0;
		uint32 further;

		*set = variant->set;
		for (uint32 left = plan->grouping_sets[i / plan->nvariants]; left != 0; left &= left - 1)
			leaves |= plan->key_leaves[gx_lowest_bit(left)];
		further = (variant->leaves | plan->qual_leaves) & ~leaves;
		if (gx_popcount(leaves | further) > GX_GROUP_MAX_KEYS)
			return false;
		plan->streams &= further == 0 && plan->nvariants == 1;
		for (leaves |= further; leaves != 0; leaves &= leaves - 1)
			set->keys[set->nkeys++] = (uint8) gx_lowest_bit(leaves);
	}
	return true;
}

/* Stands for a cell in the supplier's target. */
static Expr *
cell_expression(void)
{
	Aggref *call = makeNode(Aggref);

	call->aggfnoid = F_COUNT_;
	call->aggtype = call->aggtranstype = INTERNALOID;
	call->aggstar = true;
	call->aggkind = AGGKIND_NORMAL;
	call->aggsplit = AGGSPLIT_INITIAL_SERIAL;
	call->location = -1;
	return (Expr *) call;
}

/* A row must have every column that is read, except those that are only known not to be NULL. */
static PathTarget *
make_target(const GxGroupAnalysis *analysis)
{
	PathTarget *target = create_empty_pathtarget();

	add_column_to_pathtarget(target, cell_expression(), 0);
	for (int i = 0; i < analysis->ninputs; i++)
		add_new_columns_to_pathtarget(target,
									  pull_var_clause((Node *) analysis->inputs[i].expression, 0));
	return target;
}

/* Whether a step's shape is one that the node has, and its rows' expressions may be moved. */
static bool
is_eligible(GxGroupAnalysis *analysis, const RelOptInfo *grouped)
{
	const Query *query = analysis->root->parse;
	List *per_row;

	if (list_length(analysis->keys) > GX_MAX_GROUP_KEYS ||
		!grouping_is_hashable(query->groupClause) ||
		list_length(list_concat_unique(NIL, analysis->keys)) < list_length(analysis->keys) ||
		find_outputs((Node *) list_make2(grouped->reltarget->exprs, analysis->having), analysis) ||
		list_length(analysis->aggregates) > GX_MAX_AGGREGATES)
		return false;
	per_row = list_make4(analysis->keys, analysis->aggregates, analysis->source.quals,
						 analysis->source.array);
	return !contain_subplans((Node *) per_row) && !contain_volatile_functions((Node *) per_row);
}

static bool
add_everything(Analyzer *analyzer)
{
	GxGroupAnalysis *analysis = analyzer->analysis;
	GxGroupPlan *plan = analyzer->plan;
	ListCell *cell;

	plan->element = -1;
	if (analysis->source.array != NULL)
		plan->element = input_number(analyzer, (Node *) analysis->source.array, GX_READ_ELEMENT);
	if ((analysis->source.array != NULL && plan->element < 0) ||
		!add_leaves(analyzer, analysis->source.quals, &plan->qual_leaves))
		return false;
	foreach(cell, (List *) gx_before_grouping(analysis->root, (Node *) analysis->keys))
		if (!add_key(analyzer, lfirst(cell), &plan->key_leaves[plan->nkeys++]))
			return false;
	foreach(cell, analysis->aggregates)
		if (!add_aggregate(analyzer, lfirst(cell), &plan->aggregates[plan->naggregates++]))
			return false;
	if (analyzer->variants == NIL)
		(void) find_variant(analyzer, &(GxAggregate){0});
	plan->nvariants = list_length(analyzer->variants);
	plan->ngroupings = list_length(analysis->groupings);
	return !plan->sorts || grouping_is_sortable(analysis->root->parse->groupClause);
}

GxGroupAnalysis *
gx_analyze_groups(PlannerInfo *root, const GxGroupSource *source, const RelOptInfo *grouped,
				  const GroupPathExtraData *extra, GxSupplies supplies, void *supplier)
{
	GxGroupAnalysis *analysis = palloc0(sizeof(GxGroupAnalysis));
	Analyzer analyzer = {analysis, palloc0(sizeof(GxGroupPlan)), supplies, supplier};

	analysis->root = root;
	analysis->source = *source;
	analysis->plan = analyzer.plan;
	analysis->keys = get_sortgrouplist_exprs(root->parse->groupClause, extra->targetList);
	analysis->having = (List *) extra->havingQual;
	SET_VARSIZE(analysis->plan, sizeof(GxGroupPlan));
	analysis->plan->streams = true;
	if (!is_eligible(analysis, grouped) || !add_everything(&analyzer) ||
		!read_grouping_sets(root->parse, analysis->plan) || !make_sets(&analyzer))
		return NULL;
	analysis->target = make_target(analysis);
	return analysis;
}
