/*
 * scan.c
 *	  Sets up and ends the custom scan of a join that runs as a pattern. run.c makes its rows.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "graph/method.h"
#include "graph/exec/scan.h"
#include "scan/scan.h"

/* The executor has checked the privileges. */
GxIndexTree *
gx_join_open_leaves(List *indexes, List **opened)
{
	GxIndexTree *tree = palloc0(sizeof(GxIndexTree));
	ListCell *cell;

	tree->leaves = palloc(list_length(indexes) * sizeof(GxLeaf));
	foreach(cell, indexes)
	{
		GxIndexTree *leaf = gx_index_tree_open(lfirst_oid(cell), &gx_graph_method, GX_ACCESS_NONE);

		*opened = lappend(*opened, leaf);
		tree->leaves[tree->nleaves++] = leaf->leaves[0];
	}
	return tree;
}

static void
open_inputs(GxJoinScan *scan)
{
	List *indexes = gx_join_item(scan, GX_JOIN_INDEXES);

	for (int i = 0; i < scan->spec.nrelations; i++)
	{
		int twin = 0;

		while (!equal(list_nth(indexes, twin), list_nth(indexes, i)))
			twin++;
		scan->inputs[i].tree = twin < i ? scan->inputs[twin].tree
										: gx_join_open_leaves(list_nth(indexes, i), &scan->opened);
	}
	for (int i = 0; i < scan->spec.ntables; i++)
		scan->inputs[scan->spec.tables[i].relation].null_ends = scan->spec.tables[i].null_ends;
}

static void
add_output(GxJoinScan *scan, int vertex)
{
	if (memchr(scan->outputs, vertex, scan->noutputs) != NULL)
		return;
	scan->places[vertex] = (uint8) scan->noutputs;
	scan->outputs[scan->noutputs++] = (uint8) vertex;
}

static void
prepare_columns(GxJoinScan *scan)
{
	const GxJoinSpec *spec = &scan->spec;

	scan->datums = palloc((spec->ncolumns + 1) * sizeof(Datum));
	scan->nulls = palloc0(spec->ncolumns + 1);
	scan->writers = palloc(spec->ncolumns * sizeof(GxValueWriter));
	for (int i = 0; i < spec->ncolumns; i++)
		if (OidIsValid(spec->columns[i].type))
		{
			add_output(scan, spec->columns[i].subject);
			gx_value_writer_init(&scan->writers[i], gx_value_kind(spec->columns[i].type),
								 spec->columns[i].type, -1);
		}
}

/* A fetch finds a table's rows by its ends. */
static void
prepare_fetches(GxJoinScan *scan)
{
	const GxJoinSpec *spec = &scan->spec;

	for (int i = 0; i < spec->ntables; i++)
	{
		const GxJoinTable *table = &spec->tables[i];

		if (!table->fetched)
			continue;
		for (int end = 0; end < 2; end++)
			add_output(scan, table->vertex[end]);
		scan->fetched[scan->nfetched++] = i;
	}
}

static List *
constant_expressions(const GxJoinScan *scan)
{
	return list_truncate(list_copy(gx_join_plan(scan)->custom_exprs), scan->spec.nconstants);
}

static void
prepare_expressions(GxJoinScan *scan)
{
	scan->constants = ExecInitExprList(constant_expressions(scan), &scan->base.ss.ps);
	for (int depth = 0; depth <= scan->nfetched; depth++)
	{
		List *checks = NIL;

		for (int i = 0; i < scan->spec.nchecks; i++)
			if (scan->spec.check_depths[i] == depth)
				checks = lappend(
					checks, list_nth(gx_join_plan(scan)->custom_exprs, scan->spec.nconstants + i));
		scan->checks[depth] = ExecInitQual(checks, &scan->base.ss.ps);
	}
}

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	GxJoinScan *scan = (GxJoinScan *) node;
	ListCell *cell;

	memcpy(&scan->spec, gx_scan_unpack(gx_join_item(scan, GX_JOIN_SPEC)), sizeof(GxJoinSpec));
	foreach(cell, gx_join_plan(scan)->custom_plans)
		node->custom_ps = lappend(node->custom_ps, ExecInitNode(lfirst(cell), estate, flags));
	open_inputs(scan);
	prepare_columns(scan);
	prepare_fetches(scan);
	prepare_expressions(scan);
	scan->pass_context =
		AllocSetContextCreate(estate->es_query_cxt, "GpuJoin pass", ALLOCSET_DEFAULT_SIZES);
	if (estate->es_instrument != 0)
		scan->profile = palloc0(sizeof(GxQueryProfile));
}

static TupleTableSlot *
execute_scan(CustomScanState *node)
{
	return gx_scan_next(node, gx_join_next);
}

static void
restart_scan(CustomScanState *node)
{
	gx_join_end_pass((GxJoinScan *) node);
	gx_scan_restart_children(node);
}

static void
end_scan(CustomScanState *node)
{
	GxJoinScan *scan = (GxJoinScan *) node;
	ListCell *cell;

	gx_join_end_pass(scan);
	gx_scan_end_children(node);
	foreach(cell, scan->opened)
		gx_index_tree_close(lfirst(cell));
}

static const CustomExecMethods execution_methods = {
	.CustomName = "GpuJoin",
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = execute_scan,
	.EndCustomScan = end_scan,
	.ReScanCustomScan = restart_scan,
	.ExplainCustomScan = gx_join_explain,
};

static Node *
create_state(CustomScan *plan)
{
	return gx_scan_state(sizeof(GxJoinScan), &execution_methods);
}

const CustomScanMethods gx_join_scan_methods = {"GpuJoin", create_state};
