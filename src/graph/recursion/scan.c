/*
 * scan.c
 *	  Passes on the rows of a recursive union, until the engine takes over.
 *
 * Without a depth, the rows so far reach just what the first ones do, so one search from them all
 * finds the rest. With one, the engine makes each level from the one before.
 */
#include "postgres.h"

#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "graph/recursion/recursion.h"
#include "scan/scan.h"

/* The rows of a table that a filter tests in the time that the union takes for one of its own. */
#define CPU_TESTS_PER_ROW 1024
#define SCANNED_PER_ROW 16

/* The ids of one depth; or all of them, if there are no depths. */
typedef struct Level
{
	MemoryContext context;
	ArrayBuildState *ids;
	bool has_null;
	Datum depth;
	HTAB *given; /* GxGraphString: those that came from the union; NULL if none did */
} Level;

typedef struct RecursionScan
{
	CustomScanState base;
	GxRecursionEdges edges;
	RecursiveUnionState *plain;
	ExprState *next_depth;
	ExprState *bounds;
	GxValueWriter writer;
	int plain_rows; /* gx_recursion_rows, which may change while a cursor is open */
	bool counts;
	GxQueryProfile *profile;

	MemoryContext pass_context;
	MemoryContext query_context;
	Level previous;
	Level current;
	bool started;
	bool handed_over;
	bool finished;
	uint64 counted;
} RecursionScan;

void
gx_recursion_count_only(PlanState *scan, bool skips_nulls)
{
	((RecursionScan *) scan)->counts = true;
	((RecursionScan *) scan)->edges.skips_nulls = skips_nulls;
}

uint64
gx_recursion_counted(const PlanState *scan)
{
	return ((const RecursionScan *) scan)->counted;
}

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	RecursionScan *scan = (RecursionScan *) node;
	CustomScan *plan = (CustomScan *) node->ss.ps.plan;
	List *items = plan->custom_private;

	scan->edges =
		(GxRecursionEdges){gx_recursion_spec(plan), items, .context = CreateExprContext(estate)};
	scan->plain_rows = gx_recursion_rows;
	scan->plain =
		castNode(RecursiveUnionState, ExecInitNode(linitial(plan->custom_plans), estate, flags));
	node->custom_ps = list_make1(scan->plain);
	scan->next_depth =
		ExecInitExpr(expression_planner(list_nth(items, GX_RECURSION_NEXT_DEPTH)), NULL);
	scan->bounds =
		ExecInitQual((List *) expression_planner(list_nth(items, GX_RECURSION_BOUNDS)), NULL);
	gx_value_writer_init(&scan->writer, gx_value_kind(scan->edges.spec.type), scan->edges.spec.type,
						 -1);
	scan->pass_context =
		AllocSetContextCreate(estate->es_query_cxt, "GpuRecursion", ALLOCSET_DEFAULT_SIZES);
	if (estate->es_instrument != 0)
		scan->profile = palloc0(sizeof(GxQueryProfile));
}

static void
start_level(RecursionScan *scan, Datum depth)
{
	MemoryContext context = scan->previous.context;

	if (context != NULL)
		MemoryContextReset(context);
	else
		context =
			AllocSetContextCreate(scan->pass_context, "GpuRecursion level", ALLOCSET_DEFAULT_SIZES);
	scan->previous = scan->current;
	scan->current =
		(Level){context, initArrayResult(scan->edges.spec.type, context, false), .depth = depth};
}

static void
add_id(RecursionScan *scan, NullableDatum id)
{
	Level *level = &scan->current;

	if (id.isnull)
		level->has_null = true;
	else
		accumArrayResult(level->ids, id.value, false, scan->edges.spec.type, level->context);
}

/* Whether the union has given an id in the current level. With enter, it counts as given from now
 * on. */
static bool
was_given(RecursionScan *scan, NullableDatum id, bool enter)
{
	Level *level = &scan->current;
	bool found;

	if (id.isnull)
		return level->has_null;
	if (level->given == NULL && !enter)
		return false;
	if (level->given == NULL)
		level->given = gx_string_table(sizeof(GxGraphString), level->context);
	gx_value_entry(level->given, scan->edges.spec.type, id.value, enter ? level->context : NULL,
				   &found);
	return found;
}

static TupleTableSlot *
store_row(RecursionScan *scan, NullableDatum id)
{
	const GxRecursionSpec *spec = &scan->edges.spec;
	TupleTableSlot *slot = ExecClearTuple(scan->base.ss.ss_ScanTupleSlot);

	slot->tts_values[spec->id] = id.value;
	slot->tts_isnull[spec->id] = id.isnull;
	if (spec->depth >= 0)
	{
		slot->tts_values[spec->depth] = scan->current.depth;
		slot->tts_isnull[spec->depth] = false;
	}
	return ExecStoreVirtualTuple(slot);
}

static bool
is_eager(const RecursionScan *scan)
{
	return scan->edges.spec.eager || scan->plain_rows == 0;
}

/* Whether the union has by now spent about as much on this level as the engine would. */
static bool
is_wide(const RecursionScan *scan)
{
	const GxRecursionSpec *spec = &scan->edges.spec;
	int more = scan->current.ids->nelems - scan->plain_rows;

	if (!scan->plain->recursing || more < 0)
		return false;
	if (spec->scans)
		return more >= spec->rows / SCANNED_PER_ROW;
	return spec->condition.ninputs == 0 || more >= spec->rows / CPU_TESTS_PER_ROW ||
		   (more == 0 && gx_call_has_gpu());
}

/* The next new row of the union, or if the scan is eager of its first term. */
static TupleTableSlot *
next_plain_row(RecursionScan *scan)
{
	const GxRecursionSpec *spec = &scan->edges.spec;
	PlanState *plain = is_eager(scan) ? outerPlanState(scan->plain) : &scan->plain->ps;

	for (TupleTableSlot *row = ExecProcNode(plain); !TupIsNull(row); row = ExecProcNode(plain))
	{
		MemoryContext caller =
			MemoryContextSwitchTo(scan->base.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
		NullableDatum id;
		bool repeated;

		slot_getallattrs(row);
		id = (NullableDatum){row->tts_values[spec->id], row->tts_isnull[spec->id]};
		if (spec->depth >= 0 &&
			(!scan->started || row->tts_values[spec->depth] != scan->current.depth))
			start_level(scan, row->tts_values[spec->depth]);
		scan->started = true;
		repeated = is_eager(scan) && was_given(scan, id, true);
		if (!repeated)
			add_id(scan, id);
		MemoryContextSwitchTo(caller);
		if (!repeated)
			return store_row(scan, id);
		ResetExprContext(scan->base.ss.ps.ps_ExprContext);
	}
	return NULL;
}

static void
ask_from(RecursionScan *scan, const Level *level)
{
	GxRecursionEdges *edges = &scan->edges;
	MemoryContext caller = MemoryContextSwitchTo(scan->pass_context);
	int count = level->ids->nelems;

	if (edges->opened == NIL)
	{
		gx_recursion_open(edges);
		scan->query_context =
			AllocSetContextCreate(scan->pass_context, "GpuRecursion query", ALLOCSET_DEFAULT_SIZES);
	}
	gx_query_end(&edges->query);
	MemoryContextReset(scan->query_context);
	MemoryContextSwitchTo(scan->query_context);
	edges->sources = (GxValues){
		edges->spec.type, true, false,
		makeMdArrayResult(level->ids, count > 0, &count, &(int){1}, scan->query_context, false)};
	edges->from_null = level->has_null;
	edges->counts = scan->counts && edges->spec.depth < 0;
	gx_recursion_ask(edges, scan->profile, scan->pass_context);
	gx_value_writer_forget(&scan->writer);
	if (edges->query.action == GX_GRAPH_COUNT)
		scan->counted += edges->query.reply->count;
	MemoryContextSwitchTo(caller);
}

/* Makes the current level's depth the row that next_depth and the bounds read. */
static ExprContext *
depth_context(RecursionScan *scan)
{
	scan->edges.context->ecxt_scantuple = store_row(scan, (NullableDatum){.isnull = true});
	return scan->edges.context;
}

/* Asks for the level after the current one, which is complete. Returns false if there is none. */
static bool
ask_for_next_level(RecursionScan *scan)
{
	const GxQuery *query = &scan->edges.query;

	if (scan->current.ids->nelems == 0 || !ExecQualAndReset(scan->bounds, depth_context(scan)))
		return false;
	ask_from(scan, &scan->current);
	if (query->rows_left == 0)
		return false;

	/* The sum may overflow, which is an error only if the level has a row. */
	start_level(scan,
				ExecEvalExprSwitchContext(scan->next_depth, depth_context(scan), &(bool){false}));
	return true;
}

static void
hand_over(RecursionScan *scan)
{
	const ArrayBuildState *ids = scan->current.ids;

	scan->handed_over = true;
	if (scan->edges.spec.depth < 0 && ids->nelems > 0)
		ask_from(scan, &scan->current);
	else if (scan->edges.spec.depth >= 0 && !is_eager(scan))
	{
		/* The union has stopped amid a level, which the engine makes again. */
		for (int i = 0; i < ids->nelems; i++)
			was_given(scan, (NullableDatum){ids->dvalues[i]}, true);
		ask_from(scan, &scan->previous);
	}
}

static TupleTableSlot *
next_engine_row(RecursionScan *scan)
{
	GxQuery *query = &scan->edges.query;
	bool levels = scan->edges.spec.depth >= 0;

	while (query->rows_left > 0 || (levels && ask_for_next_level(scan)))
	{
		GxKey key = *gx_query_next(query, &(uint64){0});
		NullableDatum id = {.isnull = gx_query_is_null(query, scan->writer.kind, key)};

		CHECK_FOR_INTERRUPTS();
		if (!id.isnull)
			id.value = gx_value_write(&scan->writer, &query->keys, key);
		if (levels && was_given(scan, id, false))
			continue;
		if (levels)
			add_id(scan, id);
		if (!scan->counts)
			return store_row(scan, id);
		scan->counted += !(id.isnull && scan->edges.skips_nulls);
	}
	scan->finished = true;
	return NULL;
}

static TupleTableSlot *
next_row(CustomScanState *node)
{
	RecursionScan *scan = (RecursionScan *) node;

	if (scan->current.context == NULL)
		start_level(scan, 0);
	if (!scan->handed_over && (is_eager(scan) || !is_wide(scan)))
	{
		TupleTableSlot *row = next_plain_row(scan);

		if (row != NULL || !is_eager(scan))
			return row;
	}
	if (!scan->handed_over)
		hand_over(scan);
	return scan->finished ? NULL : next_engine_row(scan);
}

static TupleTableSlot *
execute_scan(CustomScanState *node)
{
	return gx_scan_next(node, next_row);
}

static void
restart_scan(CustomScanState *node)
{
	RecursionScan *scan = (RecursionScan *) node;

	gx_recursion_close(&scan->edges);
	MemoryContextReset(scan->pass_context);
	scan->edges.query = (GxQuery){0};
	scan->previous = scan->current = (Level){0};
	scan->started = scan->handed_over = scan->finished = false;
	scan->counted = 0;
	gx_scan_restart_children(node);
}

static void
end_scan(CustomScanState *node)
{
	gx_recursion_close(&((RecursionScan *) node)->edges);
	gx_scan_end_children(node);
}

static void
explain_scan(CustomScanState *node, List *ancestors, ExplainState *es)
{
	const RecursionScan *scan = (RecursionScan *) node;
	const GxRecursionSpec *spec = &scan->edges.spec;
	List *names = NIL;
	ListCell *cell;

	foreach(cell, list_nth(scan->edges.items, GX_RECURSION_INDEXES))
		names = lappend(names, get_rel_name(lfirst_oid(cell)));
	ExplainPropertyList("Indexes", names, es);
	ExplainPropertyText("Takes Over", is_eager(scan) ? "at once" : "if wide", es);
	if (spec->scans || scan->edges.input.filters != NULL)
		ExplainPropertyBool("Scans for Filters", true, es);
	if (scan->profile != NULL)
		gx_call_explain(&scan->profile->calls, es);
}

static Node *
create_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {
		.CustomName = "GpuRecursion",
		.BeginCustomScan = begin_scan,
		.ExecCustomScan = execute_scan,
		.EndCustomScan = end_scan,
		.ReScanCustomScan = restart_scan,
		.ExplainCustomScan = explain_scan,
	};

	return gx_scan_state(sizeof(RecursionScan), &methods);
}

const CustomScanMethods gx_recursion_methods = {"GpuRecursion", create_state};
