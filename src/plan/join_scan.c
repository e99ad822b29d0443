/*
 * join_scan.c
 *	  Executes a join as a pattern.
 *
 * The engine gives each distinct combination of ids once, with the number of ways in which the
 * tables that are not fetched make it. The rows of the fetched tables are then combined here,
 * depth first, and each check runs as soon as its columns are known.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"

#include "graph/method.h"
#include "plan/explain.h"
#include "plan/join_scan.h"
#include "plan/match.h"
#include "plan/scan.h"

typedef struct JoinScan
{
	CustomScanState base;
	GxJoinSpec spec;
	GxQueryInput inputs[GX_PATTERN_MAX_RELATIONS];
	List *opened; /* GxIndexTree of each leaf */
	List *constants;
	ExprState *checks[GX_JOIN_MAX_TABLES + 1]; /* by the number of fetched tables they need */
	GxValueWriter *writers;					   /* by column */
	GxQueryProfile *profile;

	uint8 outputs[GX_PATTERN_MAX_VERTICES]; /* the vertices that the engine lists */
	uint8 places[GX_PATTERN_MAX_VERTICES];	/* of those vertices in outputs */
	int noutputs;
	int fetched[GX_JOIN_MAX_TABLES];
	int nfetched;

	MemoryContext context; /* of one pass */
	MemoryContext match_context;
	GxQuery *query; /* NULL until the pass starts */
	GxEdgeRows *rows[GX_JOIN_MAX_TABLES];
	const GxKey *match;
	uint64 repeats;
	int depth; /* fetched tables that have been sought */
	Datum values[GX_JOIN_MAX_COLUMNS + 1];
	bool nulls[GX_JOIN_MAX_COLUMNS + 1];
} JoinScan;

static CustomScan *
plan_of(const JoinScan *scan)
{
	return (CustomScan *) scan->base.ss.ps.plan;
}

static void *
plan_item(const JoinScan *scan, GxJoinItem item)
{
	return list_nth(plan_of(scan)->custom_private, item);
}

/* Opens some partitions' indexes as one tree. The executor has checked the privileges. */
static GxIndexTree *
open_tree(JoinScan *scan, List *indexes)
{
	GxIndexTree *tree = palloc0(sizeof(GxIndexTree));
	ListCell *cell;

	tree->leaves = palloc(list_length(indexes) * sizeof(GxLeaf));
	foreach(cell, indexes)
	{
		GxIndexTree *leaf = gx_index_tree_open(lfirst_oid(cell), &gx_graph_method, GX_ACCESS_NONE);

		scan->opened = lappend(scan->opened, leaf);
		tree->leaves[tree->nleaves++] = leaf->leaves[0];
	}
	return tree;
}

static void
open_inputs(JoinScan *scan)
{
	List *indexes = plan_item(scan, GX_JOIN_INDEXES);

	for (int i = 0; i < scan->spec.nrelations; i++)
	{
		int twin = 0;

		while (!equal(list_nth(indexes, twin), list_nth(indexes, i)))
			twin++;
		scan->inputs[i].tree =
			twin < i ? scan->inputs[twin].tree : open_tree(scan, list_nth(indexes, i));
	}
	for (int i = 0; i < scan->spec.ntables; i++)
		scan->inputs[scan->spec.tables[i].relation].null_ends = scan->spec.tables[i].null_ends;
}

static void
add_output(JoinScan *scan, uint8 vertex)
{
	if (memchr(scan->outputs, vertex, scan->noutputs) != NULL)
		return;
	scan->places[vertex] = (uint8) scan->noutputs;
	scan->outputs[scan->noutputs++] = vertex;
}

static void
prepare_columns(JoinScan *scan)
{
	const GxJoinSpec *spec = &scan->spec;

	scan->writers = palloc(spec->ncolumns * sizeof(GxValueWriter));
	for (int i = 0; i < spec->ncolumns; i++)
		if (OidIsValid(spec->columns[i].type))
		{
			add_output(scan, spec->columns[i].subject);
			gx_value_writer_init(&scan->writers[i], gx_value_kind(spec->columns[i].type),
								 spec->columns[i].type, -1);
		}
	for (int i = 0; i < spec->ntables; i++)
		if (spec->tables[i].fetched)
		{
			for (int end = 0; end < 2; end++)
				add_output(scan, spec->tables[i].row_vertex != 0 ? spec->tables[i].row_vertex
																 : spec->tables[i].vertex[end]);
			scan->fetched[scan->nfetched++] = i;
		}
}

static List *
constant_expressions(const JoinScan *scan)
{
	return list_truncate(list_copy(plan_of(scan)->custom_exprs), scan->spec.nconstants);
}

static void
prepare_expressions(JoinScan *scan)
{
	scan->constants = ExecInitExprList(constant_expressions(scan), &scan->base.ss.ps);
	for (int depth = 0; depth <= scan->nfetched; depth++)
	{
		List *checks = NIL;

		for (int i = 0; i < scan->spec.nchecks; i++)
			if (scan->spec.check_depths[i] == depth)
				checks = lappend(checks,
								 list_nth(plan_of(scan)->custom_exprs, scan->spec.nconstants + i));
		scan->checks[depth] = ExecInitQual(checks, &scan->base.ss.ps);
	}
}

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	JoinScan *scan = (JoinScan *) node;
	const Const *packed = plan_item(scan, GX_JOIN_SPEC);
	ListCell *cell;

	memcpy(&scan->spec, VARDATA(DatumGetPointer(packed->constvalue)), sizeof(GxJoinSpec));
	foreach(cell, plan_of(scan)->custom_plans)
		node->custom_ps = lappend(node->custom_ps, ExecInitNode(lfirst(cell), estate, flags));
	open_inputs(scan);
	prepare_columns(scan);
	prepare_expressions(scan);
	scan->context = AllocSetContextCreate(estate->es_query_cxt, "GpuJoin", ALLOCSET_DEFAULT_SIZES);
	if (estate->es_instrument != 0)
		scan->profile = palloc0(sizeof(GxQueryProfile));
}

static void
describe_join(GxQuery *query, void *arg)
{
	JoinScan *scan = arg;
	GxSpan outputs = gx_message_append(&query->request, scan->outputs, scan->noutputs, 1);

	gx_join_describe(query, &scan->spec, scan->constants, scan->base.ss.ps.ps_ExprContext, NULL);
	gx_graph_request(&query->request)->outputs = outputs;
}

/* A search for a match in which one table has a row whose value could not be computed. */
typedef struct Probe
{
	const JoinScan *scan;
	GxJoinSpec spec;
	uint8 row_vertex;
	Datum rows;
} Probe;

static void
describe_probe(GxQuery *query, void *arg)
{
	const Probe *probe = arg;
	GxValues rows = {.type = INT8OID, .array = true, .datum = probe->rows};
	GxBind bind = {.vertex = probe->row_vertex,
				   .ids = gx_values_append(&query->request, &query->keys, rows)};
	GxSpan outputs = gx_message_append(&query->request, &probe->row_vertex, 1, 1);

	gx_join_describe(query, &probe->spec, probe->scan->constants,
					 probe->scan->base.ss.ps.ps_ExprContext, &bind);
	gx_graph_request(&query->request)->outputs = outputs;
}

static void
drop_comparisons(GxJoinSpec *spec, int vertex)
{
	int kept = 0;

	for (int i = 0; i < spec->ncomparisons; i++)
		if (spec->comparisons[i].left != vertex && spec->comparisons[i].right != vertex)
			spec->comparisons[kept++] = spec->comparisons[i];
	spec->ncomparisons = kept;
}

/*
 * Raises the error of a value that could not be computed if its row is in a match, leaving aside
 * the comparisons of such fields. If it is in none, the value in its place cannot matter.
 */
static void
raise_matched_failures(const JoinScan *scan, const GxFailedRows *failures)
{
	const GxJoinSpec *spec = &scan->spec;
	const GxJoinValue *end = spec->values + spec->nvalues;
	Probe probe = {scan, *spec};

	for (const GxJoinValue *value = spec->values; value < end; value++)
		if (failures[value->field].error != NULL)
			drop_comparisons(&probe.spec, value->vertex);
	for (const GxJoinValue *value = spec->values; value < end; value++)
	{
		const GxFailedRows *failed = &failures[value->field];
		GxQuery *query;
		uint64 repeats;
		bool matched;

		if (failed->error == NULL)
			continue;
		probe.row_vertex = spec->tables[value->table].row_vertex;
		probe.rows = makeMdArrayResult(failed->rows, 1, &failed->rows->nelems, (int[]){1},
									   CurrentMemoryContext, false);
		query = palloc(sizeof(GxQuery));
		*query = *scan->query;
		query->action = GX_GRAPH_LIST;
		query->rows_wanted = 1;
		query->profile = NULL;
		query->describe = describe_probe;
		query->arg = &probe;
		gx_query_start(query);
		matched = gx_query_next(query, &repeats) != NULL;
		gx_query_end(query);
		if (matched)
			ReThrowError(failed->error);
	}
}

/* Takes an input's predicate locks, and runs its filters. */
static void
prepare_input(JoinScan *scan, int number, GxRowValues *values)
{
	GxQueryInput *input = &scan->inputs[number];
	int first = list_nth_int(plan_item(scan, GX_JOIN_FILTERS), number);

	input->filters = first >= 0 ? palloc(input->tree->nleaves * sizeof(GxPageMask *)) : NULL;
	for (int i = 0; i < input->tree->nleaves; i++)
	{
		const GxLeaf *leaf = &input->tree->leaves[i];

		if (!RelationIsScannable(leaf->heap))
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("materialized view \"%s\" has not been populated",
						   RelationGetRelationName(leaf->heap)));
		gx_predicate_lock(leaf->heap, leaf->index, scan->query->snapshot);
		if (first >= 0)
			input->filters[i] =
				gx_join_filter(list_nth(scan->base.custom_ps, first + i), leaf->heap,
							   scan->spec.end_inputs[number] != 0 ? values : NULL, number, i);
	}
}

static void
start_pass(JoinScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	GxRowValues *values =
		scan->spec.nfields > 0
			? gx_row_values_begin(&scan->spec, scan->inputs, plan_item(scan, GX_JOIN_FIELDS))
			: NULL;

	scan->match_context =
		AllocSetContextCreate(scan->context, "GpuJoin match", ALLOCSET_DEFAULT_SIZES);
	scan->query = palloc(sizeof(GxQuery));
	*scan->query = (GxQuery){.inputs = scan->inputs,
							 .ninputs = scan->spec.ninputs,
							 .snapshot = scan->base.ss.ps.state->es_snapshot,
							 .action = scan->spec.action,
							 .rows_wanted = scan->spec.rows_wanted,
							 .profile = scan->profile,
							 .describe = describe_join,
							 .arg = scan};
	for (int i = 0; i < scan->spec.nrelations; i++)
		prepare_input(scan, i, values);
	if (values != NULL)
	{
		gx_row_values_finish(values);
		raise_matched_failures(scan, gx_row_values_failures(values));
	}
	gx_query_start(scan->query);
	for (int i = 0; i < scan->nfetched; i++)
		scan->rows[i] = gx_edge_rows_begin(
			scan->query, &scan->inputs[scan->spec.tables[scan->fetched[i]].relation]);
	MemoryContextSwitchTo(caller);
}

static void
end_pass(JoinScan *scan)
{
	for (int i = 0; i < scan->nfetched && scan->query != NULL; i++)
		gx_edge_rows_end(scan->rows[i]);
	if (scan->query != NULL)
		gx_query_end(scan->query);
	MemoryContextReset(scan->context);
	scan->query = NULL;
	scan->repeats = 0;
	scan->depth = 0;
}

/* Fills the scan's tuple. A node above may rewrite the slot's arrays, so these are only a copy. */
static TupleTableSlot *
publish(JoinScan *scan)
{
	TupleTableSlot *slot = ExecClearTuple(scan->base.ss.ss_ScanTupleSlot);

	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
	{
		slot->tts_values[i] = scan->values[i];
		slot->tts_isnull[i] = scan->nulls[i];
	}
	return ExecStoreVirtualTuple(slot);
}

static bool
passes_checks(JoinScan *scan)
{
	ExprContext *context = scan->base.ss.ps.ps_ExprContext;

	if (scan->checks[scan->depth] == NULL)
		return true;
	context->ecxt_scantuple = publish(scan);
	return ExecQualAndReset(scan->checks[scan->depth], context);
}

/* Reads the next match into the id columns. Returns false at the end. */
static bool
read_match(JoinScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->match_context);

	MemoryContextReset(scan->match_context);
	scan->match = gx_query_next(scan->query, &scan->repeats);
	for (int i = 0; i < scan->spec.ncolumns && scan->match != NULL; i++)
	{
		GxValueWriter *writer = &scan->writers[i];
		GxKey key;

		if (!OidIsValid(scan->spec.columns[i].type))
			continue;
		key = scan->match[scan->places[scan->spec.columns[i].subject]];
		scan->nulls[i] = gx_query_is_null(scan->query, writer->kind, key);
		scan->values[i] = scan->nulls[i] ? 0 : gx_value_write(writer, &scan->query->keys, key);
	}
	MemoryContextSwitchTo(caller);
	return scan->match != NULL;
}

/* Reads the next row of the deepest table into its columns. Returns false if it has no more. */
static bool
read_fetched_row(JoinScan *scan)
{
	int table = scan->fetched[scan->depth - 1];
	int leaf;
	TupleTableSlot *row = gx_edge_rows_next(scan->rows[scan->depth - 1], &leaf);
	ListCell *cell;

	if (row == NULL)
		return false;
	foreach(cell, plan_item(scan, GX_JOIN_FETCHES))
	{
		int i = foreach_current_index(cell);

		if (lfirst(cell) != NIL && scan->spec.columns[i].subject == table)
			scan->values[i] = slot_getattr(row, list_nth_int(lfirst(cell), leaf), &scan->nulls[i]);
	}
	return true;
}

/* Moves to the next row at the current depth or, failing that, nearer the top. */
static bool
advance(JoinScan *scan)
{
	for (;;)
	{
		CHECK_FOR_INTERRUPTS();
		if (scan->depth > 0)
		{
			if (!read_fetched_row(scan))
				scan->depth--;
			else if (passes_checks(scan))
				return true;
		}
		else if (scan->repeats > 0)
		{
			scan->repeats--;
			return true;
		}
		else if (!read_match(scan))
			return false;
		else if (!passes_checks(scan))
			scan->repeats = 0;
	}
}

/* Goes down to the next fetched table's rows for the current match. */
static void
descend(JoinScan *scan)
{
	const GxJoinTable *table = &scan->spec.tables[scan->fetched[scan->depth]];
	GxEdgeRows *rows = scan->rows[scan->depth++];

	if (table->row_vertex != 0)
		gx_edge_rows_seek_row(rows, scan->match[scan->places[table->row_vertex]]);
	else
		gx_edge_rows_seek(rows, scan->match[scan->places[table->vertex[GX_SOURCE]]],
						  scan->match[scan->places[table->vertex[GX_TARGET]]]);
}

static TupleTableSlot *
next_row(CustomScanState *node)
{
	JoinScan *scan = (JoinScan *) node;

	if (scan->query == NULL)
		start_pass(scan);
	for (; advance(scan); descend(scan))
		if (scan->depth == scan->nfetched)
			return publish(scan);
	return NULL;
}

static TupleTableSlot *
next_count(CustomScanState *node)
{
	JoinScan *scan = (JoinScan *) node;
	bool first = scan->query == NULL;

	if (first)
		start_pass(scan);
	if (scan->spec.action == GX_GRAPH_COUNT ? !first : !read_match(scan))
		return NULL;
	scan->values[scan->spec.ncolumns] = Int64GetDatum(
		scan->spec.action == GX_GRAPH_COUNT ? scan->query->reply->count : scan->repeats);
	return publish(scan);
}

static TupleTableSlot *
execute_scan(CustomScanState *node)
{
	return gx_scan_next(node,
						((JoinScan *) node)->spec.action == GX_GRAPH_LIST ? next_row : next_count);
}

static void
restart_scan(CustomScanState *node)
{
	ListCell *cell;

	end_pass((JoinScan *) node);
	foreach(cell, node->custom_ps)
	{
		if (node->ss.ps.chgParam != NULL)
			UpdateChangedParamSet(lfirst(cell), node->ss.ps.chgParam);
		ExecReScan(lfirst(cell));
	}
}

static void
end_scan(CustomScanState *node)
{
	JoinScan *scan = (JoinScan *) node;
	ListCell *cell;

	end_pass(scan);
	foreach(cell, node->custom_ps)
		ExecEndNode(lfirst(cell));
	foreach(cell, scan->opened)
		gx_index_tree_close(lfirst(cell));
}

/* The pattern, much as gpu_match would take it, with each edge named after its table. */
static List *
pattern_text(const GxJoinSpec *spec, char *const *names)
{
	static const char *const prefixes[] = {"", "EXISTS ", "NOT "};
	static const char *const operators[] = {"<>", "<", "<="};
	List *parts = NIL;

	for (int i = 0; i < spec->ntables; i++)
		parts = lappend(parts, psprintf("%s(%s)-[%s]->(%s)", prefixes[spec->tables[i].role],
										names[spec->tables[i].vertex[GX_SOURCE]],
										names[spec->nvertices + i],
										names[spec->tables[i].vertex[GX_TARGET]]));
	for (int i = 0; i < spec->ncomparisons; i++)
		parts = lappend(parts, psprintf("%s %s %s", names[spec->comparisons[i].left],
										operators[spec->comparisons[i].kind],
										names[spec->comparisons[i].right]));
	return parts;
}

static void
explain_scan(CustomScanState *node, List *ancestors, ExplainState *es)
{
	JoinScan *scan = (JoinScan *) node;
	const GxJoinSpec *spec = &scan->spec;
	char *names[GX_PATTERN_MAX_VERTICES + GX_JOIN_MAX_TABLES];
	List *fetched = NIL;
	ListCell *cell;

	foreach(cell, plan_item(scan, GX_JOIN_NAMES))
		names[foreach_current_index(cell)] = strVal(lfirst(cell));
	ExplainPropertyList("Pattern", pattern_text(spec, names), es);
	for (int i = 0; i < spec->nconstants; i++)
		gx_scan_explain(
			node,
			spec->constants[i].label
				? psprintf("Label of %s", names[spec->nvertices + spec->constants[i].subject])
				: psprintf("Bind %s", names[spec->constants[i].subject]),
			list_nth(plan_of(scan)->custom_exprs, i), ancestors, es);
	for (int i = 0; i < scan->nfetched; i++)
		fetched = lappend(fetched, names[spec->nvertices + scan->fetched[i]]);
	if (fetched != NIL)
		ExplainPropertyList("Fetch", fetched, es);
	gx_scan_explain(node, "Check",
					(Node *) list_copy_tail(plan_of(scan)->custom_exprs, spec->nconstants),
					ancestors, es);
	if (scan->profile != NULL)
		gx_query_explain(scan->profile, names, es);
}

static const CustomExecMethods execution_methods = {
	.CustomName = "GpuJoin",
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = execute_scan,
	.EndCustomScan = end_scan,
	.ReScanCustomScan = restart_scan,
	.ExplainCustomScan = explain_scan,
};

static Node *
create_state(CustomScan *plan)
{
	return gx_scan_state(sizeof(JoinScan), &execution_methods);
}

const CustomScanMethods gx_join_scan_methods = {"GpuJoin", create_state};
