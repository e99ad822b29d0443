/*
 * lists.c
 *	  Reads and keeps the steps from the vertices that a walk comes to.
 *
 * A query may have to scan its whole table, so each one serves a whole level of vertices. But a few
 * levels can be the whole graph, so the first vertices are read singly: a LIMIT may come first.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_oper.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "graph/cypher/nested.h"
#include "graph/cypher/walk.h"
#include "graph/plan/path.h"
#include "worker/host.h"

/* After so many levels on the way from single starts, one search lists all vertices. */
#define SINGLE_LEVELS 32

/* Once queries have cost so many scans of all steps, the next keeps them all, if they fit. */
#define SCANS_BEFORE_WHOLE 16
#define STEP_BYTES 200

/* The most vertices that are read singly. */
#define SINGLE_READS 64

/* What the planner takes the length of an unknown array to be. */
#define PLANNED_IDS 10.0

/* The parameters of a query, which it reads as columns of p. */
typedef struct Question
{
	const GxWalkVertex *start;
	const List *among; /* NIL for all */
	const List *toward;
	int steps;
	bool outward;
} Question;

static void
end_query(Datum running)
{
	gx_nested_end((QueryDesc *) DatumGetPointer(running));
}

/*
 * The parameters reach a query from a nested loop, which at a rewind tells each node of the plan
 * that they have changed. Nothing rescans the new context, so its callback runs only at the end.
 */
static QueryDesc *
open_query(const GxWalkGraph *graph, const char *query, EState *estate)
{
	Oid array = get_array_type(graph->id_type);
	Oid types[] = {graph->id_type, array, array, INT4OID, BOOLOID};
	ParamListInfo parameters = makeParamList(lengthof(types));
	char *text = psprintf("SELECT q.* FROM (SELECT $1 AS start, $2 AS among, $3 AS toward, "
						  "$4 AS steps, $5 AS outward OFFSET 0) p, LATERAL (%s OFFSET 0) q",
						  query);
	QueryDesc *running;

	for (size_t i = 0; i < lengthof(types); i++)
		parameters->params[i] = (ParamExternData){.isnull = true, .ptype = types[i]};
	running = gx_nested_start(gx_nested_analyze(text, types, lengthof(types)), text, parameters,
							  estate->es_snapshot);
	RegisterExprContextCallback(CreateExprContext(estate), end_query, PointerGetDatum(running));
	return running;
}

static void
set_ids(const GxWalkGraph *graph, ParamExternData *parameter, const List *vertices)
{
	ArrayBuildState *ids = initArrayResult(graph->id_type, CurrentMemoryContext, true);
	ListCell *cell;

	foreach(cell, vertices)
		accumArrayResult(ids, ((GxWalkVertex *) lfirst(cell))->id, false, graph->id_type,
						 CurrentMemoryContext);
	parameter->value = makeArrayResult(ids, CurrentMemoryContext);
	parameter->isnull = vertices == NIL;
}

static QueryDesc *
restart(const GxWalkGraph *graph, QueryDesc *running, Question question)
{
	ParamExternData *parameters = running->params->params;

	parameters[0].value = question.start != NULL ? question.start->id : 0;
	parameters[0].isnull = question.start == NULL;
	set_ids(graph, &parameters[1], question.among);
	set_ids(graph, &parameters[2], question.toward);
	parameters[3].value = Int32GetDatum(question.steps);
	parameters[4].value = BoolGetDatum(question.outward);
	parameters[3].isnull = parameters[4].isnull = false;
	ExecutorRewind(running);
	return running;
}

static Oid
type_of(const QueryDesc *running, int column)
{
	return column < running->tupDesc->natts ? TupleDescAttr(running->tupDesc, column)->atttypid
											: InvalidOid;
}

static void
check_columns(const GxWalkGraph *graph, const QueryDesc *steps, Oid row_type)
{
	Oid key = type_of(graph->all_steps, GX_STEP_KEY);
	Oid time = type_of(graph->all_steps, GX_STEP_TIME);
	const Oid types[] = {key == TIDOID ? TIDOID : TEXTOID,
						 time,
						 time,
						 time,
						 row_type,
						 graph->id_type,
						 graph->id_type};
	bool fits = graph->search == NULL || (type_of(graph->search, 0) == graph->id_type &&
										  type_of(graph->search, 1) == INT4OID);

	for (GxStepColumn column = 0; column < GX_STEP_INDEXED; column++)
		fits &= type_of(steps, column) == types[column];
	if (!fits)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("a query of gpu_cypher_paths has the wrong columns"));
}

/*
 * A lookup by target is priced for building the engine's lists, which happens once however many
 * lookups there are, and for however many ids. Takes that off a cost.
 */
static bool
discount_lookups(PlanState *node, void *cost)
{
	if (IsA(node, CustomScanState) && ((CustomScanState *) node)->custom_ps == NIL)
		*(Cost *) cost -= Max(node->plan->startup_cost - gx_join_least_walk_cost(1), 0);
	return planstate_tree_walker(node, discount_lookups, cost);
}

void
gx_walk_open(GxWalkGraph *graph, const char *steps, const char *search, Oid row_type,
			 EState *estate)
{
	char *some = psprintf("SELECT * FROM (%s) s WHERE indexed = ANY (p.among)", steps);
	Oid less;

	graph->all_steps = open_query(graph, steps, estate);
	graph->some_steps = open_query(graph, some, estate);
	graph->some_cost = graph->some_steps->plannedstmt->planTree->total_cost;
	(void) discount_lookups(graph->some_steps->planstate, &graph->some_cost);
	if (search != NULL)
	{
		graph->level_steps =
			open_query(graph, psprintf("%s AND onward = ANY (p.toward)", some), estate);
		graph->search = open_query(graph, search, estate);
	}
	graph->columns = graph->all_steps->tupDesc;
	check_columns(graph, graph->all_steps, row_type);
	check_columns(graph, graph->some_steps, row_type);
	if (search != NULL)
		check_columns(graph, graph->level_steps, row_type);
	graph->memory_limit = (double) gx_work_limit(&(GxCall){0});
	graph->context =
		AllocSetContextCreate(CurrentMemoryContext, "steps of paths", ALLOCSET_DEFAULT_SIZES);
	get_sort_group_operators(type_of(graph->all_steps, GX_STEP_TIME), true, false, false, &less,
							 NULL, NULL, NULL);
	graph->time_order = (SortSupportData){
		CurrentMemoryContext, TupleDescAttr(graph->columns, GX_STEP_TIME)->attcollation};
	PrepareSortSupportFromOrderingOp(less, &graph->time_order);
	graph->time_order.ssup_reverse = (graph->options & GX_WALK_FALLING) != 0;
}

/* The copy is not compressed, so that looking at it allocates nothing. */
static Datum
copy_value(const GxWalkGraph *graph, GxStepColumn column, Datum value)
{
	const FormData_pg_attribute *type = TupleDescAttr(graph->columns, column);
	MemoryContext caller = MemoryContextSwitchTo(graph->context);
	Datum copy = type->attlen == -1 ? PointerGetDatum(PG_DETOAST_DATUM_COPY(value))
									: datumCopy(value, type->attbyval, type->attlen);

	MemoryContextSwitchTo(caller);
	return copy;
}

static GxWalkVertex *
find_vertex(GxWalkGraph *graph, Datum id, bool add)
{
	bool found;
	GxWalkVertex *vertex =
		gx_value_entry(graph->vertices, graph->id_type, id, add ? graph->context : NULL, &found);

	if (add && !found)
		*vertex = (GxWalkVertex){vertex->bytes, copy_value(graph, GX_STEP_FAR, id), .distance = -1};
	return vertex;
}

static double
memory_used(const GxWalkGraph *graph)
{
	return (double) MemoryContextMemAllocated(graph->context, true);
}

static void
check_memory(const GxWalkGraph *graph)
{
	if (memory_used(graph) > graph->memory_limit)
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("the edges that the paths come to do not fit gpu_index.work_memory_limit"),
				errhint("Bound the paths' length, or raise the limit."));
}

static void
add_step(GxWalkGraph *graph, GxWalkVertex *near, GxWalkVertex *far, const TupleTableSlot *row)
{
	GxStep *step;

	/* The room doubles. */
	if (near->count == 0)
		near->steps = MemoryContextAlloc(graph->context, sizeof(GxStep));
	else if ((near->count & (near->count - 1)) == 0)
		near->steps = repalloc(near->steps, 2 * sizeof(GxStep) * near->count);
	step = &near->steps[near->count++];
	*step = (GxStep){far};
	for (GxStepColumn column = 0; column < GX_STEP_FAR; column++)
		if ((step->has[column] = !row->tts_isnull[column]))
			step->values[column] = copy_value(graph, column, row->tts_values[column]);
	step->digest = step->has[GX_STEP_KEY]
					   ? datum_image_hash(step->values[GX_STEP_KEY], false,
										  TupleDescAttr(graph->columns, GX_STEP_KEY)->attlen)
					   : murmurhash32((uint32) (uintptr_t) near + near->count);
	check_memory(graph);
}

static bool
is_step(const GxWalkGraph *graph, const bool *nulls)
{
	return !nulls[GX_STEP_NEAR] && !nulls[GX_STEP_FAR] &&
		   !(nulls[GX_STEP_TIME] && gx_walk_is_timed(graph)) &&
		   !(nulls[GX_STEP_KEY] && (graph->options & GX_WALK_GIVES_KEYS) != 0) &&
		   !(nulls[GX_STEP_ROW] && (graph->options & GX_WALK_GIVES_ROWS) != 0);
}

static bool
leads_closer(const GxWalkVertex *near, const GxWalkVertex *far)
{
	return far != NULL && far->distance >= 0 && far->distance == near->distance - 1;
}

static int
compare_steps(const void *one, const void *other, void *graph)
{
	CHECK_FOR_INTERRUPTS();
	return gx_walk_compare(graph, ((const GxStep *) one)->values[GX_STEP_TIME],
						   ((const GxStep *) other)->values[GX_STEP_TIME]);
}

void
gx_walk_want(GxWalkGraph *graph, GxWalkVertex *vertex)
{
	MemoryContext caller;

	if (vertex->wanted || graph->whole)
		return;
	caller = MemoryContextSwitchTo(graph->context);
	graph->wanted = lappend(graph->wanted, vertex);
	vertex->wanted = true;
	MemoryContextSwitchTo(caller);
}

/* Starts the cheaper query for the wanted vertices' steps, and decides whether to keep all steps.
 */
static QueryDesc *
start_reading(GxWalkGraph *graph, const List *toward, bool *keeps_all)
{
	const Plan *plan = graph->all_steps->plannedstmt->planTree;
	Cost all = plan->total_cost + plan->plan_rows * cpu_tuple_cost;
	Cost some = graph->some_cost * Max(list_length(graph->wanted) / PLANNED_IDS, 1);

	*keeps_all = graph->search == NULL && graph->spent > SCANS_BEFORE_WHOLE * all &&
				 plan->plan_rows * STEP_BYTES < (graph->memory_limit - memory_used(graph)) / 2;
	graph->spent += Min(some, all);
	if (toward != NIL && graph->level_steps->plannedstmt->planTree->total_cost < plan->total_cost)
		return restart(graph, graph->level_steps, (Question){NULL, graph->wanted, toward});
	if (some < all && !*keeps_all)
		return restart(graph, graph->some_steps, (Question){NULL, graph->wanted});
	return restart(graph, graph->all_steps, (Question){0});
}

/*
 * Returns the vertices that were wanted. If there is a search, it keeps only the steps that lead
 * closer, all of whose far ends have their distance. Unless NIL, toward has those.
 */
static List *
read_steps(GxWalkGraph *graph, const List *toward)
{
	bool measured = graph->search != NULL;
	bool keeps_all = false;
	QueryDesc *query = graph->wanted != NIL ? start_reading(graph, toward, &keeps_all) : NULL;
	List *level;
	ListCell *cell;

	for (TupleTableSlot *row; query != NULL && (row = gx_nested_next(query)) != NULL;)
	{
		GxWalkVertex *near = is_step(graph, row->tts_isnull)
								 ? find_vertex(graph, row->tts_values[GX_STEP_NEAR], keeps_all)
								 : NULL;
		GxWalkVertex *far;

		if (near != NULL && keeps_all)
			gx_walk_want(graph, near);
		if (near == NULL || !near->wanted || near->read)
			continue;
		far = find_vertex(graph, row->tts_values[GX_STEP_FAR], !measured);
		if (!measured || leads_closer(near, far))
			add_step(graph, near, far, row);
	}
	level = graph->wanted;
	graph->wanted = NIL;
	graph->whole |= keeps_all;
	foreach(cell, level)
	{
		GxWalkVertex *vertex = lfirst(cell);

		vertex->read = true;
		if (gx_walk_is_timed(graph))
			qsort_arg(vertex->steps, vertex->count, sizeof(GxStep), compare_steps, graph);
	}
	return level;
}

void
gx_walk_read(GxWalkGraph *graph)
{
	list_free(read_steps(graph, NIL));
}

/* The far ends of some vertices' steps, but for those that a set has. Adds them to that. */
static List *
next_level(const List *level, HTAB *seen)
{
	List *next = NIL;
	ListCell *cell;
	bool found;

	foreach(cell, level)
		for (int i = 0; i < ((GxWalkVertex *) lfirst(cell))->count; i++)
		{
			GxWalkVertex *far = ((GxWalkVertex *) lfirst(cell))->steps[i].far;

			CHECK_FOR_INTERRUPTS();
			hash_search(seen, &far->bytes, HASH_ENTER, &found);
			if (!found)
				next = lappend(next, far);
		}
	return next;
}

/* Returns the vertices that a search finds, and notes their distance or their way. */
static List *
search(GxWalkGraph *graph, Question question)
{
	List *found = NIL;

	restart(graph, graph->search, question);
	for (TupleTableSlot *row; (row = gx_nested_next(graph->search)) != NULL;)
		if (!row->tts_isnull[0] && !row->tts_isnull[1])
		{
			GxWalkVertex *vertex = find_vertex(graph, row->tts_values[0], true);

			*(question.outward ? &vertex->way : &vertex->distance) =
				DatumGetInt32(row->tts_values[1]);
			found = lappend(found, vertex);
			check_memory(graph);
		}
	return found;
}

static bool
has_smaller_id(const GxWalkGraph *graph, const GxWalkVertex *one, const GxWalkVertex *other)
{
	return graph->id_type == INT8OID ? DatumGetInt64(one->id) < DatumGetInt64(other->id)
									 : gx_graph_string_compare(one->bytes, other->bytes) < 0;
}

/* Reads some vertices' steps toward the goal. A single one is gpu_shortest_paths' choice. */
static void
read_toward_goal(GxWalkGraph *graph, const List *vertices, const List *toward)
{
	List *level;
	ListCell *cell;

	foreach(cell, vertices)
		gx_walk_want(graph, lfirst(cell));
	level = read_steps(graph, toward);
	foreach(cell, (graph->options & GX_WALK_ONE_STEP) != 0 ? level : NIL)
		for (GxWalkVertex *vertex = lfirst(cell); vertex->count > 1; vertex->count--)
			if (has_smaller_id(graph, vertex->steps[vertex->count - 1].far, vertex->steps->far))
				*vertex->steps = vertex->steps[vertex->count - 1];
	list_free(level);
}

/*
 * Reads the shortest paths from one start. Their vertices are mostly hubs, whose lists are far too
 * long to read. So they are found first, each half among the vertices that are near one end.
 */
static void
read_between(GxWalkGraph *graph, const GxWalkVertex *start, int length)
{
	const GxWalkVertex *ends[] = {graph->goal, start};
	List *levels[SINGLE_LEVELS + 1] = {0};
	ListCell *cell;

	for (int end = 0; end < 2; end++)
	{
		List *near =
			search(graph, (Question){ends[end], .steps = (length - end) / 2, .outward = end});

		foreach(cell, search(graph, (Question){ends[!end], near, .steps = length, .outward = !end}))
		{
			GxWalkVertex *vertex = lfirst(cell);

			if (vertex->distance >= 0 && vertex->distance <= length &&
				vertex->way == length - vertex->distance)
				levels[vertex->distance] = lappend(levels[vertex->distance], vertex);
		}
	}
	for (int distance = length; distance > 0; distance--)
		read_toward_goal(graph, levels[distance], levels[distance - 1]);
	graph->levels += length;
}

static void
read_levels(GxWalkGraph *graph, GxWalkVertex *start, int length)
{
	HTAB *seen = NULL;
	ListCell *cell;

	for (List *level = list_make1(start); level != NIL && length > 0 && !graph->whole; length--)
	{
		foreach(cell, level)
			gx_walk_want(graph, lfirst(cell));
		gx_walk_read(graph);
		if (length == 1)
			return;
		if (seen == NULL)
			seen = gx_string_table(sizeof(GxGraphString), CurrentMemoryContext);
		level = next_level(level, seen);
	}
}

void
gx_walk_visit(GxWalkGraph *graph, GxWalkVertex *vertex, GxWalkVertex *start, int length)
{
	if (vertex->read || graph->whole || graph->search != NULL)
		return;
	if (graph->single_reads < SINGLE_READS &&
		graph->single_reads * graph->some_steps->plannedstmt->planTree->total_cost <
			graph->all_steps->plannedstmt->planTree->total_cost)
	{
		graph->single_reads++;
		read_levels(graph, vertex, 1);
	}
	else
		read_levels(graph, start, length);
}

static void
forget_steps(GxWalkGraph *graph)
{
	MemoryContextReset(graph->context);
	graph->vertices = gx_string_table(sizeof(GxWalkVertex), graph->context);
	graph->wanted = NIL;
	graph->whole = false;
	graph->spent = graph->radius = graph->levels = 0;
}

GxWalkVertex *
gx_walk_prepare(GxWalkGraph *graph, Datum start, Datum goal, int length)
{
	GxWalkVertex *vertex;

	if (graph->vertices == NULL ||
		(!graph->whole && memory_used(graph) > graph->memory_limit / 2) ||
		(graph->search != NULL && find_vertex(graph, goal, false) != graph->goal))
		forget_steps(graph);
	vertex = find_vertex(graph, start, true);
	if (graph->search == NULL)
		return vertex;
	graph->goal = find_vertex(graph, goal, true);
	vertex->distance = length;
	graph->goal->distance = 0;
	if (length <= graph->radius)
		return vertex;
	if (length <= SINGLE_LEVELS - graph->levels)
		read_between(graph, vertex, length);
	else
	{
		graph->radius = (int) Min(Max(2 * (int64) graph->radius, length), PG_INT32_MAX);
		read_toward_goal(graph, search(graph, (Question){graph->goal, .steps = graph->radius}),
						 NIL);
	}
	return vertex;
}
