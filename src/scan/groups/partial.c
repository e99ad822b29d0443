/*
 * partial.c
 *	  Turns the tuples of a supplier into partial groups; see plan.h.
 *
 * A cell gives one, with the aggregates of its variant. A row gives one for each grouping set and
 * each element, with all aggregates. Expressions find the row as the outer tuple, and the inputs as
 * the inner one.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "scan/groups/partial.h"
#include "scan/scan.h"

/* An expression that is ready to be evaluated. */
typedef struct Operand
{
	ExprState *state; /* NULL if it is just an input, or absent */
	int input;		  /* -1 if it is absent, which counts as true */
} Operand;

typedef struct Call
{
	Operand filter;
	Operand *arguments;
	int narguments;
} Call;

/* All that is evaluated for a cell, or for a row. */
typedef struct GxEvaluator
{
	Operand quals;
	Operand array;
	Operand keys[GX_MAX_GROUP_KEYS];
	Call calls[FLEXIBLE_ARRAY_MEMBER];
} GxEvaluator;

typedef struct Rewriting
{
	const GxPartials *partials;
	uint32 leaves; /* none for a row */
} Rewriting;

static void *
node_column(const GxPartials *partials, int number)
{
	const CustomScan *scan = (CustomScan *) partials->node->ss.ps.plan;

	return list_nth_node(TargetEntry, scan->custom_scan_tlist, number)->expr;
}

static List *
carried(const GxPartials *partials, GxCarried which)
{
	const GxGroupPlan *plan = partials->plan;
	const RowExpr *rows = node_column(partials, plan->nkeys + plan->naggregates + plan->ngroupings);

	return list_nth_node(RowExpr, rows->args, which)->args;
}

static Node *
reference(int tuple, int number, const Node *like)
{
	return (Node *) makeVar(tuple, (AttrNumber) (number + 1), exprType(like), exprTypmod(like),
							exprCollation(like), 0);
}

static Node *
rewrite(Node *node, void *context)
{
	const Rewriting *rewriting = context;
	const GxPartials *partials = rewriting->partials;
	int element = partials->plan->element;
	ListCell *cell;

	if (node == NULL)
		return NULL;
	if (element >= 0 && gx_is_element(node, linitial(carried(partials, GX_CARRIED_ELEMENT))))
		return reference(INNER_VAR, element, node);
	for (uint32 left = rewriting->leaves; left != 0; left &= left - 1)
		if (gx_lowest_bit(left) != element &&
			equal(node, list_nth(carried(partials, GX_CARRIED_INPUTS), gx_lowest_bit(left))))
			return reference(INNER_VAR, gx_lowest_bit(left), node);
	if (!IsA(node, Var))
		return expression_tree_mutator(node, rewrite, context);
	foreach(cell, carried(partials, GX_CARRIED_COLUMNS))
		if (lfirst_node(Var, cell)->varno == ((Var *) node)->varno &&
			lfirst_node(Var, cell)->varattno == ((Var *) node)->varattno)
			return reference(OUTER_VAR, 1 + foreach_current_index(cell), node);

	/* Only a column that is counted and never NULL is left out of the supplier's rows. */
	return makeBoolConst(true, false);
}

static Operand
prepare(const GxPartials *partials, void *expression, uint32 leaves)
{
	Node *node = rewrite(expression, &(Rewriting){partials, leaves});

	if (node == NULL)
		return (Operand){NULL, -1};
	if (IsA(node, Var) && ((Var *) node)->varno == INNER_VAR)
		return (Operand){NULL, ((Var *) node)->varattno - 1};
	return (Operand){ExecInitExpr((Expr *) node, &partials->node->ss.ps)};
}

static Call
prepare_call(const GxPartials *partials, int number, bool for_rows)
{
	const GxAggregate *aggregate = &partials->plan->aggregates[number];
	const Aggref *call = node_column(partials, partials->plan->nkeys + number);
	uint32 leaves = for_rows ? 0 : aggregate->leaves;
	Call prepared = {
		prepare(partials, for_rows || !aggregate->filtered ? call->aggfilter : NULL, leaves)};

	if (!for_rows && aggregate->measured)
		return prepared;
	prepared.narguments = list_length(call->args);
	prepared.arguments = palloc(prepared.narguments * sizeof(Operand));
	for (int i = 0; i < prepared.narguments; i++)
		prepared.arguments[i] =
			prepare(partials, list_nth_node(TargetEntry, call->args, i)->expr, leaves);
	return prepared;
}

static GxEvaluator *
make_evaluator(const GxPartials *partials, bool for_rows)
{
	const GxGroupPlan *plan = partials->plan;
	MemoryContext caller = MemoryContextSwitchTo(partials->context->ecxt_per_query_memory);
	GxEvaluator *evaluator =
		palloc(offsetof(GxEvaluator, calls) + plan->naggregates * sizeof(Call));
	List *quals = carried(partials, GX_CARRIED_QUALS);

	evaluator->quals = prepare(partials, quals == NIL ? NULL : make_ands_explicit(quals),
							   for_rows ? 0 : plan->qual_leaves);
	if (for_rows && plan->element >= 0)
		evaluator->array =
			prepare(partials, list_nth(carried(partials, GX_CARRIED_INPUTS), plan->element), 0);
	for (int i = 0; i < plan->nkeys; i++)
		evaluator->keys[i] = prepare(partials, list_nth(carried(partials, GX_CARRIED_KEYS), i),
									 for_rows ? 0 : plan->key_leaves[i]);
	for (int i = 0; i < plan->naggregates; i++)
		evaluator->calls[i] = prepare_call(partials, i, for_rows);
	MemoryContextSwitchTo(caller);
	return evaluator;
}

static void
add_passed_column(GxPartials *partials, Node *like)
{
	partials->combined =
		lappend(partials->combined, reference(OUTER_VAR, list_length(partials->columns), like));
	partials->columns = lappend(partials->columns, like);
}

static void
describe_columns(GxPartials *partials)
{
	const GxGroupPlan *plan = partials->plan;
	int ncolumns;

	add_passed_column(partials, (Node *) makeNullConst(INT4OID, -1, InvalidOid));
	for (int i = 0; i < plan->nkeys; i++)
		add_passed_column(partials, node_column(partials, i));
	for (int i = 0; i < plan->naggregates; i++)
	{
		partials->firsts[i] = list_length(partials->columns);
		gx_aggregate_columns(&plan->aggregates[i], node_column(partials, plan->nkeys + i),
							 &partials->columns, &partials->combined);
	}
	ncolumns = list_length(partials->columns);
	partials->current = (GxDatums){palloc0(ncolumns * sizeof(Datum)), palloc(ncolumns)};
}

/* An input that stands for an element has that type, and not its array's. */
static TupleTableSlot *
make_input_slot(const GxPartials *partials, EState *estate)
{
	List *inputs = list_copy(carried(partials, GX_CARRIED_INPUTS));

	if (partials->plan->element >= 0)
		lfirst(list_nth_cell(inputs, partials->plan->element)) =
			linitial(carried(partials, GX_CARRIED_ELEMENT));
	return ExecStoreAllNullTuple(
		ExecInitExtraTupleSlot(estate, ExecTypeFromExprList(inputs), &TTSOpsVirtual));
}

void
gx_partials_init(GxPartials *partials, CustomScanState *node, const GxGroupPlan *plan)
{
	EState *estate = node->ss.ps.state;

	*partials = (GxPartials){plan, .node = node, .context = CreateExprContext(estate)};
	describe_columns(partials);
	partials->context->ecxt_innertuple = partials->inputs = make_input_slot(partials, estate);
	partials->of_cells = make_evaluator(partials, false);
}

static inline NullableDatum
evaluate(const GxPartials *partials, Operand operand)
{
	NullableDatum value = {BoolGetDatum(true)};

	if (operand.state != NULL)
		value.value = ExecEvalExpr(operand.state, partials->context, &value.isnull);
	else if (operand.input >= 0)
		value = (NullableDatum){partials->inputs->tts_values[operand.input],
								partials->inputs->tts_isnull[operand.input]};
	return value;
}

static inline bool
passes(const GxPartials *partials, Operand test)
{
	NullableDatum passed = evaluate(partials, test);

	return !passed.isnull && DatumGetBool(passed.value);
}

static inline void
set_column(GxDatums out, int number, NullableDatum value)
{
	out.values[number] = value.value;
	out.nulls[number] = value.isnull;
}

/* cell is NULL for a row. */
static inline void
fill_aggregate(GxPartials *partials, int number, const Call *call, const GxCell *cell)
{
	const GxAggregate *aggregate = &partials->plan->aggregates[number];
	int first = partials->firsts[number];
	GxDatums out = {partials->current.values + first, partials->current.nulls + first};
	NullableDatum value = {0};

	if (!passes(partials, call->filter))
		return;
	if (cell != NULL && aggregate->measured)
		gx_aggregate_from_cell(aggregate, cell, out);
	else if (aggregate->kind == GX_AGGREGATE_OTHER)
	{
		set_column(out, 0, (NullableDatum){BoolGetDatum(true)});
		for (int i = 0; i < call->narguments; i++)
			set_column(out, 1 + i, evaluate(partials, call->arguments[i]));
		partials->repeats = cell != NULL && aggregate->repeats ? cell->rows - 1 : 0;
	}
	else
	{
		if (call->narguments > 0)
			value = evaluate(partials, call->arguments[0]);
		if (!value.isnull)
			gx_aggregate_from_value(aggregate, value.value, cell != NULL ? cell->rows : 1, out);
	}
}

static inline void
clear_columns(const GxPartials *partials)
{
	memset(partials->current.nulls, true, list_length(partials->columns));
}

static inline void
set_grouping_set(GxPartials *partials, int set)
{
	set_column(partials->current, GX_SET_COLUMN, (NullableDatum){Int32GetDatum(set)});
	partials->unseen &= ~((uint64) 1 << set);
}

static inline bool
take_cell(GxPartials *partials, const GxCell *cell)
{
	const GxGroupPlan *plan = partials->plan;
	const GxEvaluator *evaluator = partials->of_cells;
	int set = plan->nvariants == 1 ? cell->set : cell->set / plan->nvariants;
	int variant = cell->set - set * plan->nvariants;

	for (int i = 0; i < partials->inputs->tts_nvalid; i++)
	{
		partials->inputs->tts_values[i] = cell->inputs[i].value;
		partials->inputs->tts_isnull[i] = cell->inputs[i].isnull;
	}
	if (!passes(partials, evaluator->quals))
		return false;
	clear_columns(partials);
	set_grouping_set(partials, set);
	for (uint32 left = plan->grouping_sets[set]; left != 0; left &= left - 1)
		set_column(partials->current, GX_FIRST_KEY_COLUMN + gx_lowest_bit(left),
				   evaluate(partials, evaluator->keys[gx_lowest_bit(left)]));
	for (int i = 0; i < plan->naggregates; i++)
		if (plan->aggregates[i].variant == variant)
			fill_aggregate(partials, i, &evaluator->calls[i], cell);
	return true;
}

/* A row that is not unnested counts as having one element. */
static void
take_row(GxPartials *partials, TupleTableSlot *row)
{
	NullableDatum value;
	ArrayType *array;
	int16 length;
	bool by_value;
	char alignment;

	if (partials->of_rows == NULL)
		partials->of_rows = make_evaluator(partials, true);
	partials->context->ecxt_outertuple = row;
	partials->nelements = partials->plan->element < 0;
	if (partials->plan->element < 0)
		return;
	value = evaluate(partials, partials->of_rows->array);
	if (value.isnull)
		return;
	array = DatumGetArrayTypeP(value.value);
	get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
	deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment,
					  &partials->elements.values, &partials->elements.nulls, &partials->nelements);
}

static void
take_element(GxPartials *partials)
{
	const GxGroupPlan *plan = partials->plan;
	const GxEvaluator *evaluator = partials->of_rows;

	partials->nelements--;
	if (plan->element >= 0)
	{
		partials->inputs->tts_values[plan->element] = *partials->elements.values++;
		partials->inputs->tts_isnull[plan->element] = *partials->elements.nulls++;
	}
	if (!passes(partials, evaluator->quals))
		return;
	clear_columns(partials);
	for (int i = 0; i < plan->nkeys; i++)
		partials->keys[i] = evaluate(partials, evaluator->keys[i]);
	for (int i = 0; i < plan->naggregates; i++)
		fill_aggregate(partials, i, &evaluator->calls[i], NULL);
	partials->sets_left = plan->ngrouping_sets;
}

static void
take_set_of_row(GxPartials *partials)
{
	int set = --partials->sets_left;

	set_grouping_set(partials, set);
	for (int i = 0; i < partials->plan->nkeys; i++)
		set_column(partials->current, GX_FIRST_KEY_COLUMN + i,
				   partials->plan->grouping_sets[set] >> i & 1 ? partials->keys[i]
															   : (NullableDatum){.isnull = true});
}

static inline TupleTableSlot *
next_tuple(GxPartials *partials)
{
	TupleTableSlot *tuple = partials->held;

	partials->held = NULL;
	if (tuple == NULL && !partials->ended)
		tuple = ExecProcNode(linitial(partials->node->custom_ps));
	partials->ended = TupIsNull(tuple);
	return partials->ended ? NULL : tuple;
}

static inline const GxCell *
cell_of(TupleTableSlot *tuple)
{
	bool isnull;
	Datum cell = slot_getattr(tuple, 1, &isnull);

	return isnull ? NULL : (const GxCell *) DatumGetPointer(cell);
}

/* Notes each key's input, if the cells need no expression and there is one grouping set. */
static bool
find_plain_keys(GxPartials *partials)
{
	const GxGroupPlan *plan = partials->plan;
	const GxEvaluator *evaluator = partials->of_cells;
	bool plain = plan->ngrouping_sets == 1 && plan->ngroupings == 0 && plan->nkeys > 0 &&
				 gx_popcount(plan->grouping_sets[0]) == plan->nkeys &&
				 carried(partials, GX_CARRIED_QUALS) == NIL;

	for (int i = 0; i < plan->nkeys; i++)
	{
		plain &= evaluator->keys[i].state == NULL;
		partials->key_inputs[i] = evaluator->keys[i].input;
	}
	for (int i = 0; i < plan->naggregates; i++)
		plain &= plan->aggregates[i].measured && plan->aggregates[i].filtered;
	return plain;
}

const GxCell *
gx_partials_next_cell(GxPartials *partials)
{
	TupleTableSlot *tuple = next_tuple(partials);

	return tuple == NULL ? NULL : cell_of(tuple);
}

bool
gx_partials_start(GxPartials *partials)
{
	const GxGroupPlan *plan = partials->plan;

	partials->held = NULL;
	partials->ended = false;
	partials->unseen = partials->repeats = partials->nelements = partials->sets_left = 0;
	for (int i = 0; i < plan->ngrouping_sets; i++)
		partials->unseen |= (uint64) (plan->grouping_sets[i] == 0) << i;
	partials->plain = find_plain_keys(partials);
	partials->held = next_tuple(partials);
	if (partials->held == NULL)
		return plan->streams;
	return plan->streams && cell_of(partials->held) != NULL && cell_of(partials->held)->sole;
}

/* A grouping set without keys has its group even if there is no row. */
static bool
take_empty_group(GxPartials *partials)
{
	if (partials->unseen == 0)
		return false;
	clear_columns(partials);
	set_grouping_set(partials, gx_lowest_bit(partials->unseen));
	return true;
}

/* Does the next step, and returns whether that gave a partial group. */
static inline bool
advance(GxPartials *partials)
{
	MemoryContext memory = partials->context->ecxt_per_tuple_memory;
	TupleTableSlot *tuple = NULL;
	MemoryContext caller;
	bool taken = false;

	if (partials->nelements == 0)
	{
		if (!memory->isReset)
			MemoryContextReset(memory);
		tuple = next_tuple(partials);
		if (tuple == NULL)
			return false;
	}
	caller = MemoryContextSwitchTo(memory);
	if (tuple == NULL)
		take_element(partials);
	else if (cell_of(tuple) == NULL)
		take_row(partials, tuple);
	else
		taken = take_cell(partials, cell_of(tuple));
	MemoryContextSwitchTo(caller);
	return taken;
}

bool
gx_partials_next(GxPartials *partials)
{
	CHECK_FOR_INTERRUPTS();
	if (partials->repeats > 0)
	{
		partials->repeats--;
		return true;
	}
	while (partials->sets_left == 0)
	{
		if (advance(partials))
			return true;
		if (partials->ended)
			return take_empty_group(partials);
	}
	take_set_of_row(partials);
	return true;
}
