/*
 * edges.c
 *	  Asks the engine what some ids lead to, along the edges that pass a recursion's filters.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"

#include "graph/exec/scan.h"
#include "graph/recursion/recursion.h"
#include "scan/translate.h"
#include "store/visibility/rowset.h"

static GxGraphColumn
far_end(const GxRecursionEdges *edges)
{
	return edges->spec.backward ? GX_SOURCE : GX_TARGET;
}

void
gx_recursion_open(GxRecursionEdges *edges)
{
	GxIndexTree *tree =
		gx_join_open_leaves(list_nth(edges->items, GX_RECURSION_INDEXES), &edges->opened);

	for (int i = 0; i < tree->nleaves; i++)
		gx_predicate_lock(tree->leaves[i].heap, tree->leaves[i].index,
						  edges->context->ecxt_estate->es_snapshot);

	/* A row whose far end is NULL gives the result a NULL, which leads nowhere. */
	edges->input = (GxQueryInput){tree, .null_ends = 1 << far_end(edges)};
}

void
gx_recursion_close(GxRecursionEdges *edges)
{
	ListCell *cell;

	gx_query_end(&edges->query);
	foreach(cell, edges->opened)
		gx_index_tree_close(lfirst(cell));
	edges->opened = NIL;
}

static NullableDatum
evaluate(const GxRecursionEdges *edges, Expr *expression)
{
	NullableDatum result;

	result.value = ExecEvalExpr(ExecInitExpr(expression_planner(expression), NULL), edges->context,
								&result.isnull);
	return result;
}

static GxPageMask *
scan_leaf(const GxRecursionEdges *edges, Relation heap, List *filters)
{
	ExprContext *context = edges->context;
	ExprState *filter = ExecInitQual((List *) expression_planner((Expr *) filters), NULL);
	TableScanDesc scan = gx_table_scan_begin(heap, context->ecxt_estate->es_snapshot);
	TupleTableSlot *row = table_slot_create(heap, NULL);
	GxRowSet passed;

	gx_row_set_init(&passed);
	context->ecxt_scantuple = row;
	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		CHECK_FOR_INTERRUPTS();
		if (ExecQualAndReset(filter, context))
			gx_row_set_add(&passed, gx_tid_from_pointer(&row->tts_tid));
	}
	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	return gx_row_set_mask(&passed, heap);
}

static void
scan_leaves(GxRecursionEdges *edges, MemoryContext lasting)
{
	MemoryContext caller = MemoryContextSwitchTo(lasting);
	const GxIndexTree *tree = edges->input.tree;

	edges->input.filters = palloc(tree->nleaves * sizeof(GxPageMask *));
	for (int i = 0; i < tree->nleaves; i++)
		edges->input.filters[i] = scan_leaf(
			edges, tree->leaves[i].heap, list_nth(list_nth(edges->items, GX_RECURSION_FILTERS), i));
	MemoryContextSwitchTo(caller);
}

static void
describe_filters(GxRecursionEdges *edges, GxAlgorithm *algorithm)
{
	GxBuffer *request = &edges->query.request;
	List *arguments = list_nth(edges->items, GX_RECURSION_ARGUMENTS);
	Expr *formula = list_nth(edges->items, GX_RECURSION_FORMULA);
	Expr *labels = list_nth(edges->items, GX_RECURSION_LABELS);

	if (formula != NULL)
	{
		NullableDatum *values = palloc(list_length(arguments) * sizeof(NullableDatum));
		GxInstruction *code;
		uint32 length;

		for (int i = 0; i < list_length(arguments); i++)
			values[i] = evaluate(edges, list_nth(arguments, i));
		code = gx_formula_compile(formula, values, &length);
		algorithm->condition = edges->spec.condition;
		algorithm->condition.code = gx_message_append(request, code, length, sizeof(GxInstruction));
	}
	if (labels != NULL)
	{
		NullableDatum value = evaluate(edges, labels);
		GxValues values = {edges->spec.label_type, edges->spec.label_array, value.isnull,
						   value.value};

		gx_algorithm_set_labels(algorithm, request,
								gx_values_append(request, &edges->query.keys, values));
	}
}

static void
describe(GxQuery *query, void *arg)
{
	GxRecursionEdges *edges = arg;
	GxAlgorithm algorithm = {edges->spec.depth < 0 ? GX_ALGORITHM_REACH : GX_ALGORITHM_HOP,
							 edges->spec.backward ? GX_HEADING_IN : GX_HEADING_OUT,
							 .rounds = edges->spec.depth < 0 ? GX_ANY_STEPS : 1};
	GxGraphRequest head = {0};

	algorithm.sources = gx_values_append(&query->request, &query->keys, edges->sources);

	/* Keys have the size to which spans are aligned, so this one follows the others. */
	if (edges->from_null && query->has_nulls)
	{
		bool integers = gx_value_kind(edges->spec.type) == GX_VALUE_INTEGER;

		gx_message_append(&query->request, integers ? &query->null_id : &query->null_string, 1,
						  sizeof(GxKey));
		algorithm.sources.count++;
	}
	if (edges->input.filters == NULL)
		describe_filters(edges, &algorithm);
	query->action =
		edges->counts && !(edges->skips_nulls && query->has_nulls) ? GX_GRAPH_COUNT : GX_GRAPH_LIST;
	head.outputs = gx_message_append(&query->request, &(uint8){GX_FIELD_ID},
									 query->action == GX_GRAPH_LIST, 1);
	head.algorithm = gx_message_append(&query->request, &algorithm, 1, sizeof(algorithm));
	*gx_graph_request(&query->request) = head;
}

/* Whether the engine's condition may have tested the id that stands in for NULL. */
static bool
has_tested_stand_in(const GxRecursionEdges *edges)
{
	const GxEdgeCondition *condition = &edges->spec.condition;

	return edges->input.filters == NULL && edges->query.has_nulls &&
		   memchr(condition->columns, far_end(edges), condition->ninputs) != NULL;
}

void
gx_recursion_ask(GxRecursionEdges *edges, GxQueryProfile *profile, MemoryContext lasting)
{
	for (bool scans = edges->spec.scans;; scans = true)
	{
		if (scans && edges->input.filters == NULL)
			scan_leaves(edges, lasting);
		edges->query = (GxQuery){&edges->input,
								 1,
								 edges->context->ecxt_estate->es_snapshot,
								 .profile = profile,
								 .describe = describe,
								 .arg = edges};
		gx_query_start(&edges->query);
		if (!edges->query.reply->undecided && !has_tested_stand_in(edges))
			return;
		gx_query_end(&edges->query);
	}
}
