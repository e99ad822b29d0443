/*
 * walk.c
 *	  The SQL function gpu_cypher_paths: a depth-first search with iterative deepening.
 *
 * Each pass lists the paths of one length, so short ones come first. Between passes it reads the
 * steps of the vertices at which those paths end.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "graph/cypher/walk.h"

PG_FUNCTION_INFO_V1(gpu_cypher_paths);

enum
{
	ARGUMENT_STEPS,
	ARGUMENT_SEARCH,
	ARGUMENT_OPTIONS,
	ARGUMENT_ROW, /* gives only the type */
	ARGUMENT_START,
	ARGUMENT_GOAL,
	ARGUMENT_FEWEST,
	ARGUMENT_MOST
};

enum
{
	RESULT_FAR,
	RESULT_IDS,
	RESULT_TIDS,
	RESULT_KEYS,
	RESULT_ROWS,
	RESULT_COLUMNS
};

/* The slots of the filter that spares most steps a comparison with the path's others. */
#define FILTER_SLOTS 1024

/* A vertex of the current path. */
typedef struct Frame
{
	const GxWalkVertex *vertex;
	int place; /* of the next step to try */
} Frame;

typedef struct Walk
{
	GxWalkGraph graph;
	TupleDesc result;
	uint32 taken[FILTER_SLOTS]; /* the steps between the frames, by digest */

	MemoryContext context; /* of the paths from one start, like all that follows */
	bool running;
	GxWalkVertex *start;
	int fewest;
	int most;
	Frame *frames;
	int depth;	/* their number */
	int length; /* of the paths of this pass */
	bool found; /* one of them */
} Walk;

static const GxStep *
step_at(const Walk *walk, int depth)
{
	return &walk->frames[depth].vertex->steps[walk->frames[depth].place - 1];
}

/* The place of a vertex's first step that comes after some time. */
static int
first_after(Walk *walk, const GxWalkVertex *vertex, Datum time)
{
	int low = 0;

	for (int high = vertex->count; low < high;)
	{
		int middle = low + (high - low) / 2;

		if (gx_walk_compare(&walk->graph, vertex->steps[middle].values[GX_STEP_TIME], time) > 0)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static void
enter(Walk *walk, const GxStep *step)
{
	gx_walk_visit(&walk->graph, step->far, walk->start, walk->length);
	walk->taken[step->digest % FILTER_SLOTS]++;
	walk->frames[walk->depth++] =
		(Frame){step->far, gx_walk_is_timed(&walk->graph)
							   ? first_after(walk, step->far, step->values[GX_STEP_TIME])
							   : 0};
}

static void
leave(Walk *walk)
{
	if (--walk->depth > 0)
		walk->taken[step_at(walk, walk->depth - 1)->digest % FILTER_SLOTS]--;
}

static bool
is_used(const Walk *walk, const GxStep *step)
{
	for (int depth = 0; depth < walk->depth - 1 && walk->taken[step->digest % FILTER_SLOTS] > 0;
		 depth++)
	{
		const GxStep *other = step_at(walk, depth);

		if (other == step ||
			(other->digest == step->digest && other->has[GX_STEP_KEY] && step->has[GX_STEP_KEY] &&
			 datum_image_eq(other->values[GX_STEP_KEY], step->values[GX_STEP_KEY], false,
							TupleDescAttr(walk->graph.columns, GX_STEP_KEY)->attlen)))
			return true;
	}
	return false;
}

/* Whether the last step has a value that is, on the way, past one of the first step's. */
static bool
is_past(Walk *walk, GxStepColumn own, GxStepColumn firsts)
{
	const GxStep *first = step_at(walk, 0);
	const GxStep *last = step_at(walk, walk->depth - 1);

	return walk->depth > 1 && last->has[own] && first->has[firsts] &&
		   gx_walk_compare(&walk->graph, last->values[own], first->values[firsts]) > 0;
}

static bool
falls(const Walk *walk)
{
	return (walk->graph.options & GX_WALK_FALLING) != 0;
}

/* Whether no path by the last step, or by one after it in its list, can be within the window. */
static bool
is_too_late(Walk *walk)
{
	return falls(walk) ? is_past(walk, GX_STEP_HORIZON, GX_STEP_TIME)
					   : is_past(walk, GX_STEP_TIME, GX_STEP_DEADLINE);
}

static bool
start_pass(Walk *walk)
{
	if (!walk->found || walk->length == walk->most)
		return false;
	gx_walk_read(&walk->graph);
	walk->frames = repalloc(walk->frames, ++walk->length * sizeof(Frame));
	gx_walk_visit(&walk->graph, walk->start, walk->start, walk->length);
	walk->frames[walk->depth++] = (Frame){walk->start};
	walk->found = false;
	return true;
}

/* Finds the next path, whose steps are those of the frames. A path in time order repeats no row. */
static bool
next_path(Walk *walk)
{
	while (walk->depth > 0 || start_pass(walk))
	{
		Frame *frame = &walk->frames[walk->depth - 1];
		const GxStep *step;

		CHECK_FOR_INTERRUPTS();
		if (frame->place == frame->vertex->count)
		{
			leave(walk);
			continue;
		}
		step = &frame->vertex->steps[frame->place++];
		if (is_too_late(walk))
		{
			leave(walk);
			continue;
		}
		if (!gx_walk_is_timed(&walk->graph) && is_used(walk, step))
			continue;
		if (walk->depth < walk->length)
		{
			enter(walk, step);
			continue;
		}
		walk->found = true;
		if (walk->length < walk->most)
			gx_walk_want(&walk->graph, step->far);
		if (walk->length >= walk->fewest &&
			!(falls(walk) && is_past(walk, GX_STEP_DEADLINE, GX_STEP_TIME)))
			return true;
	}
	return false;
}

static Datum
id_at(const Walk *walk, int place)
{
	return (place > 0 ? step_at(walk, place - 1)->far : walk->start)->id;
}

/* One column of a path's steps, from left to right. Its ids include the start. */
static Datum
make_array(const Walk *walk, GxStepColumn column)
{
	const FormData_pg_attribute *type = TupleDescAttr(walk->graph.columns, column);
	bool leftward = (walk->graph.options & GX_WALK_LEFTWARD) != 0;
	int count = walk->depth + (column == GX_STEP_FAR);
	Datum *elements = palloc(count * sizeof(Datum));

	for (int i = 0; i < count; i++)
		elements[leftward ? count - 1 - i : i] =
			column == GX_STEP_FAR ? id_at(walk, i) : step_at(walk, i)->values[column];
	return PointerGetDatum(construct_array(elements, count, type->atttypid, type->attlen,
										   type->attbyval, type->attalign));
}

static Datum
make_row(const Walk *walk)
{
	const GxWalkGraph *graph = &walk->graph;
	bool tids = TupleDescAttr(graph->columns, GX_STEP_KEY)->atttypid == TIDOID;
	const struct
	{
		GxWalkOption option;
		GxStepColumn source;
		int target;
	} arrays[] = {{GX_WALK_GIVES_IDS, GX_STEP_FAR, RESULT_IDS},
				  {GX_WALK_GIVES_KEYS, GX_STEP_KEY, tids ? RESULT_TIDS : RESULT_KEYS},
				  {GX_WALK_GIVES_ROWS, GX_STEP_ROW, RESULT_ROWS}};
	Datum values[RESULT_COLUMNS] = {id_at(walk, walk->depth)};
	bool nulls[RESULT_COLUMNS] = {false, true, true, true, true};

	for (size_t i = 0; i < lengthof(arrays); i++)
		if ((graph->options & arrays[i].option) != 0)
		{
			values[arrays[i].target] = make_array(walk, arrays[i].source);
			nulls[arrays[i].target] = false;
		}
	return HeapTupleGetDatum(heap_form_tuple(walk->result, values, nulls));
}

static Walk *
open_walk(FunctionCallInfo fcinfo, EState *estate)
{
	FmgrInfo *function = fcinfo->flinfo;
	MemoryContext caller = MemoryContextSwitchTo(function->fn_mcxt);
	Walk *walk = palloc0(sizeof(Walk));
	Oid type = get_fn_expr_argtype(function, ARGUMENT_START);

	for (int i = 0; i < ARGUMENT_ROW; i++)
		if (!get_fn_expr_arg_stable(function, i) || (i != ARGUMENT_SEARCH && PG_ARGISNULL(i)))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("the queries and options of gpu_cypher_paths must be constants"));
	if (type != INT8OID && type != TEXTOID && type != UUIDOID)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("an id cannot be of type %s", format_type_be(type)));
	get_call_result_type(fcinfo, NULL, &walk->result);
	BlessTupleDesc(walk->result);
	walk->graph = (GxWalkGraph){PG_GETARG_INT32(ARGUMENT_OPTIONS), type};
	gx_walk_open(&walk->graph, TextDatumGetCString(PG_GETARG_DATUM(ARGUMENT_STEPS)),
				 PG_ARGISNULL(ARGUMENT_SEARCH)
					 ? NULL
					 : TextDatumGetCString(PG_GETARG_DATUM(ARGUMENT_SEARCH)),
				 get_fn_expr_argtype(function, ARGUMENT_ROW), estate);
	walk->context = AllocSetContextCreate(function->fn_mcxt, "paths", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(caller);
	return walk;
}

static bool
first_path(Walk *walk, FunctionCallInfo fcinfo)
{
	int known;

	while (walk->depth > 0)
		leave(walk);
	for (int i = ARGUMENT_START; i <= ARGUMENT_MOST; i++)
		if (PG_ARGISNULL(i) && (i != ARGUMENT_GOAL || walk->graph.search != NULL))
			return false;
	walk->fewest = PG_GETARG_INT32(ARGUMENT_FEWEST);
	walk->most = PG_GETARG_INT32(ARGUMENT_MOST);
	if (walk->fewest < 0 || walk->fewest > walk->most)
		return false;

	/* Times rule out most vertices, so only the shorter paths can tell which to read. */
	known = gx_walk_is_timed(&walk->graph) ? 1 : Max(walk->fewest, 1);
	MemoryContextReset(walk->context);
	walk->start = gx_walk_prepare(&walk->graph, PG_GETARG_DATUM(ARGUMENT_START),
								  PG_GETARG_DATUM(ARGUMENT_GOAL), Min(known, walk->most));
	walk->frames = palloc(sizeof(Frame));
	walk->length = known - 1;
	walk->found = true;
	return walk->fewest == 0 || next_path(walk);
}

/* The executor calls this if it leaves some paths unread. */
static void
stop_walk(Datum walk)
{
	((Walk *) DatumGetPointer(walk))->running = false;
}

Datum
gpu_cypher_paths(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *set = (ReturnSetInfo *) fcinfo->resultinfo;
	Walk *walk = fcinfo->flinfo->fn_extra;
	MemoryContext caller;
	bool found;

	if (set == NULL || !IsA(set, ReturnSetInfo) || set->econtext->ecxt_estate == NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("set-valued function called in context that cannot accept a set"));
	if (walk == NULL)
		fcinfo->flinfo->fn_extra = walk = open_walk(fcinfo, set->econtext->ecxt_estate);
	caller = MemoryContextSwitchTo(walk->context);
	found = walk->running ? next_path(walk) : first_path(walk, fcinfo);
	MemoryContextSwitchTo(caller);
	if (walk->running != found)
		(walk->running ? UnregisterExprContextCallback : RegisterExprContextCallback)(
			set->econtext, stop_walk, PointerGetDatum(walk));
	walk->running = found;
	set->isDone = walk->running ? ExprMultipleResult : ExprEndResult;
	if (!walk->running)
		PG_RETURN_NULL();
	return make_row(walk);
}
