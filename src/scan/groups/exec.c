/*
 * exec.c
 *	  The GpuIndexGroups node: combines partial groups where need be, and finishes them.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "utils/ruleutils.h"

#include "scan/groups/combine.h"
#include "scan/groups/partial.h"
#include "scan/scan.h"

typedef struct GroupsState
{
	CustomScanState base;
	const CustomScan *node;
	const GxGroupPlan *plan;
	GxPartials partials;
	int32 *groupings;	 /* the value of each call of GROUPING in each grouping set */
	PlanState *combiner; /* made when first needed */
	bool running;
	bool combining;
} GroupsState;

static List *
key_clauses(const GroupsState *state)
{
	return lsecond(state->node->custom_private);
}

/* GROUPING has a bit for each of its arguments that is no key of the set, the last one lowest. */
static int32
grouping_value(const GroupsState *state, const GroupingFunc *call, uint32 keys)
{
	int32 value = 0;
	ListCell *argument;
	ListCell *key;

	foreach(argument, call->refs)
	{
		value = value << 1 | 1;
		foreach(key, key_clauses(state))
			if (lfirst_node(SortGroupClause, key)->tleSortGroupRef == (Index) lfirst_int(argument))
				value &= ~(int32) (keys >> foreach_current_index(key) & 1);
	}
	return value;
}

static void
begin_groups(CustomScanState *base, EState *estate, int flags)
{
	GroupsState *state = (GroupsState *) base;
	const GxGroupPlan *plan;

	state->node = (CustomScan *) base->ss.ps.plan;
	state->plan = plan = (GxGroupPlan *) DatumGetPointer(
		linitial_node(Const, state->node->custom_private)->constvalue);
	base->custom_ps = list_make1(ExecInitNode(linitial(state->node->custom_plans), estate,
											  flags & ~(EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK)));
	gx_partials_init(&state->partials, base, plan);
	state->groupings = palloc(sizeof(int32) * plan->ngroupings * plan->ngrouping_sets);
	for (int i = 0; i < plan->ngroupings * plan->ngrouping_sets; i++)
	{
		const TargetEntry *column = list_nth(
			state->node->custom_scan_tlist, plan->nkeys + plan->naggregates + i % plan->ngroupings);

		state->groupings[i] = grouping_value(state, castNode(GroupingFunc, column->expr),
											 plan->grouping_sets[i / plan->ngroupings]);
	}
}

static bool
feed_partial(void *arg, TupleTableSlot *slot)
{
	GxPartials *partials = arg;
	int ncolumns = slot->tts_tupleDescriptor->natts;

	if (!gx_partials_next(partials))
		return false;
	memcpy(slot->tts_values, partials->current.values, ncolumns * sizeof(Datum));
	memcpy(slot->tts_isnull, partials->current.nulls, ncolumns);
	return true;
}

static List *
combining_clauses(const GroupsState *state)
{
	List *clauses = copyObject(key_clauses(state));
	SortGroupClause *set = makeNode(SortGroupClause);
	ListCell *cell;

	foreach(cell, clauses)
		lfirst_node(SortGroupClause, cell)->tleSortGroupRef =
			GX_FIRST_KEY_COLUMN + foreach_current_index(cell) + 1;
	set->tleSortGroupRef = GX_SET_COLUMN + 1;
	set->eqop = Int4EqualOperator;
	set->sortop = Int4LessOperator;
	set->hashable = true;
	return state->plan->ngrouping_sets > 1 ? lcons(set, clauses) : clauses;
}

static void
start_run(GroupsState *state)
{
	EState *estate = state->base.ss.ps.state;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);

	state->running = true;
	state->combining = !gx_partials_start(&state->partials);
	if (state->combining && state->combiner != NULL)
		gx_combiner_restart(state->combiner);
	else if (state->combining)
		state->combiner =
			gx_combiner_open(&(GxCombination){state->partials.columns, combining_clauses(state),
											  state->partials.combined, state->plan->sorts,
											  state->plan->groups, feed_partial, &state->partials},
							 estate);
	MemoryContextSwitchTo(caller);
}

static inline bool
next_whole_group(GroupsState *state, GxDatums *group)
{
	TupleTableSlot *combined;

	*group = state->partials.current;
	if (!state->combining)
		return gx_partials_next(&state->partials);
	combined = ExecProcNode(state->combiner);
	if (TupIsNull(combined))
		return false;
	slot_getallattrs(combined);
	*group = (GxDatums){combined->tts_values, combined->tts_isnull};
	return true;
}

static inline void
finish_group(const GroupsState *state, GxDatums group, Datum *values, bool *nulls)
{
	const GxGroupPlan *plan = state->plan;
	int set = DatumGetInt32(group.values[GX_SET_COLUMN]);

	for (int i = 0; i < plan->nkeys; i++)
	{
		*values++ = group.values[GX_FIRST_KEY_COLUMN + i];
		*nulls++ = group.nulls[GX_FIRST_KEY_COLUMN + i];
	}
	for (int i = 0; i < plan->naggregates; i++)
	{
		int first = state->partials.firsts[i];
		NullableDatum result = gx_aggregate_result(
			&plan->aggregates[i], (GxDatums){group.values + first, group.nulls + first});

		*values++ = result.value;
		*nulls++ = result.isnull;
	}
	for (int i = 0; i < plan->ngroupings; i++)
	{
		*values++ = Int32GetDatum(state->groupings[set * plan->ngroupings + i]);
		*nulls++ = false;
	}
	*nulls = true;
}

/* The same straight from a plain cell. Thousands of groups would notice the way round. */
static inline void
finish_cell(const GroupsState *state, const GxCell *cell, Datum *values, bool *nulls)
{
	const GxGroupPlan *plan = state->plan;

	for (int i = 0; i < plan->nkeys; i++)
	{
		*values++ = cell->inputs[state->partials.key_inputs[i]].value;
		*nulls++ = cell->inputs[state->partials.key_inputs[i]].isnull;
	}
	for (int i = 0; i < plan->naggregates; i++)
	{
		GxDatums partial = {(Datum[GX_PARTIAL_COLUMNS]){0}, (bool[GX_PARTIAL_COLUMNS]){true}};
		NullableDatum result;

		gx_aggregate_from_cell(&plan->aggregates[i], cell, partial);
		result = gx_aggregate_result(&plan->aggregates[i], partial);
		*values++ = result.value;
		*nulls++ = result.isnull;
	}
	*nulls = true;
}

static TupleTableSlot *
next_group(CustomScanState *base)
{
	GroupsState *state = (GroupsState *) base;
	TupleTableSlot *tuple = ExecClearTuple(base->ss.ss_ScanTupleSlot);
	const GxCell *cell = NULL;
	MemoryContext caller;
	GxDatums group = {0};

	if (!state->running)
		start_run(state);
	if (state->partials.plain && !state->combining
			? (cell = gx_partials_next_cell(&state->partials)) == NULL
			: !next_whole_group(state, &group))
		return NULL;
	caller = MemoryContextSwitchTo(base->ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
	if (cell != NULL)
		finish_cell(state, cell, tuple->tts_values, tuple->tts_isnull);
	else
		finish_group(state, group, tuple->tts_values, tuple->tts_isnull);
	MemoryContextSwitchTo(caller);
	return ExecStoreVirtualTuple(tuple);
}

static TupleTableSlot *
execute_groups(CustomScanState *base)
{
	return gx_scan_next(base, next_group);
}

static void
rescan_groups(CustomScanState *base)
{
	PlanState *supplier = linitial(base->custom_ps);

	((GroupsState *) base)->running = false;
	if (base->ss.ps.chgParam != NULL)
		UpdateChangedParamSet(supplier, base->ss.ps.chgParam);
	if (supplier->chgParam == NULL)
		ExecReScan(supplier);
}

static void
end_groups(CustomScanState *base)
{
	ExecEndNode(((GroupsState *) base)->combiner);
	ExecEndNode(linitial(base->custom_ps));
}

/* A grouping set's keys, in parentheses if there are several sets. */
static char *
describe_set(const GroupsState *state, uint32 keys, List *context, bool qualify)
{
	const char *text = "";

	for (; keys != 0; keys &= keys - 1)
	{
		const TargetEntry *key = list_nth(state->node->custom_scan_tlist, gx_lowest_bit(keys));

		text = psprintf("%s%s%s", text, *text == '\0' ? "" : ", ",
						deparse_expression((Node *) key->expr, context, qualify, true));
	}
	return psprintf(state->plan->ngrouping_sets > 1 ? "(%s)" : "%s", text);
}

static void
explain_groups(CustomScanState *base, List *ancestors, ExplainState *es)
{
	const GroupsState *state = (GroupsState *) base;
	List *context = set_deparse_context_plan(es->deparse_cxt, base->ss.ps.plan, ancestors);
	List *sets = NIL;

	for (int i = 0; i < state->plan->ngrouping_sets; i++)
		sets =
			lappend(sets, describe_set(state, state->plan->grouping_sets[i], context, es->verbose));
	if (state->plan->nkeys > 0)
		ExplainPropertyList(state->plan->ngrouping_sets > 1 ? "Grouping Sets" : "Group Key", sets,
							es);
	if (es->analyze && state->combiner != NULL)
		ExplainPropertyInteger("Batches", NULL,
							   Max(castNode(AggState, state->combiner)->hash_batches_used, 1), es);
}

static const CustomExecMethods exec_methods = {.CustomName = "GpuIndexGroups",
											   .BeginCustomScan = begin_groups,
											   .ExecCustomScan = execute_groups,
											   .EndCustomScan = end_groups,
											   .ReScanCustomScan = rescan_groups,
											   .ExplainCustomScan = explain_groups};

static Node *
create_state(CustomScan *node)
{
	return gx_scan_state(sizeof(GroupsState), &exec_methods);
}

const CustomScanMethods gx_groups_scan_methods = {"GpuIndexGroups", create_state};
