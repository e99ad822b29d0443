/*
 * steps.c
 *	  Translates lists, buckets and time zones into step functions, whose tables PostgreSQL fills.
 */
#include "postgres.h"

#include "pgtime.h"
#include "utils/array.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "scan/translate/emit.h"

#define MAX_STEPS 1000

/* The table of a zone that changes its offset covers 1970 to 2069, in Unix time. */
#define ZONE_TABLE_END ((pg_time_t) 36525 * SECS_PER_DAY)

/* PostgreSQL reads a local time by the first change of offset after the day before it. */
#define LEAST_TIME_BETWEEN_CHANGES ((pg_time_t) 4 * SECS_PER_DAY)

typedef struct Elements
{
	GxInterval values[MAX_STEPS]; /* certain, unless they are numerics */
	int count;
	bool has_null;
} Elements;

/* Whether the operand's ordinals can be compared with those of an array's elements. */
static bool
is_comparable(const Expr *operand, const Expr *array)
{
	Oid type = gx_formula_type(operand);
	Oid element = getBaseType(get_element_type(gx_formula_type(array)));

	return gx_has_ordinals(type) &&
		   (type == element || (gx_is_integer_type(type) && gx_is_integer_type(element)));
}

/* Returns NULL unless there are from 1 to MAX_STEPS of them, in one dimension. */
static Elements *
elements_of(Datum datum)
{
	ArrayType *array = DatumGetArrayTypeP(datum);
	Oid type = getBaseType(ARR_ELEMTYPE(array));
	ArrayIterator iterator;
	Elements *elements;
	bool null;

	if (ARR_NDIM(array) != 1 || ARR_DIMS(array)[0] > MAX_STEPS)
		return NULL;
	elements = palloc0(sizeof(Elements));
	iterator = array_create_iterator(array, 0, NULL);
	while (array_iterate(iterator, &datum, &null))
	{
		elements->has_null |= null;
		if (!null)
			elements->values[elements->count++] = gx_formula_interval(type, datum, false);
	}
	return elements;
}

static int
compare_values(const void *one, const void *other)
{
	int64 a = ((const GxInterval *) one)->low;
	int64 b = ((const GxInterval *) other)->low;

	return (a > b) - (a < b);
}

bool
gx_emit_membership(GxEmitter *e, const Expr *operand, const Expr *array)
{
	Elements *list;
	GxInterval absent;
	uint32 steps;
	Datum value;

	if (!is_comparable(operand, array))
		return false;
	if (!gx_formula_fixed_value(e, array, &value))
		return gx_emit_undecided(e, operand, array);
	if ((list = elements_of(value)) == NULL || !gx_emit(e, operand))
		return false;
	qsort(list->values, list->count, sizeof(GxInterval), compare_values);
	absent = list->has_null ? gx_null() : gx_exactly(false);
	steps = gx_emit_steps(e, GX_OP_STEP, absent);
	for (int i = 0; i < list->count; i++)
	{
		if (i > 0 && list->values[i].low == list->values[i - 1].low)
			continue;
		gx_emit_step(e, steps, list->values[i].low, gx_exactly(true));
		if (list->values[i].low < INT64_MAX)
			gx_emit_step(e, steps, list->values[i].low + 1, absent);
	}
	return true;
}

/* Starts a bucket at an edge. Where only bounds are known of that, the bucket is unknown between
 * them. */
static bool
emit_edge(GxEmitter *e, uint32 steps, GxInterval edge, int bucket)
{
	if (edge.may != GX_MAY_BE_VALUE || edge.low < e->code[e->length - 1].low)
		return false;
	if (edge.low < edge.high)
		gx_emit_step(e, steps, edge.low, gx_unknown());
	gx_emit_step(e, steps, edge.high, gx_exactly(bucket));
	return true;
}

static bool
emit_given_buckets(GxEmitter *e, const Expr *operand, const Expr *array)
{
	Elements *bounds;
	uint32 steps;
	Datum value;

	if (gx_formula_type(operand) != NUMERICOID &&
		(!is_comparable(operand, array) || !gx_is_dimension(gx_formula_type(operand))))
		return false;
	if (!gx_formula_fixed_value(e, array, &value))
		return gx_emit_undecided(e, operand, array);
	if ((bounds = elements_of(value)) == NULL || bounds->has_null || !gx_emit(e, operand))
		return false;
	steps = gx_emit_steps(e, GX_OP_STEP, gx_exactly(0));
	for (int i = 0; i < bounds->count; i++)
		if (!emit_edge(e, steps, bounds->values[i], i + 1))
			return false;
	return true;
}

static int32
bucket_of(int64 ordinal, const Datum *fixed)
{
	return DatumGetInt32(DirectFunctionCall4(
		width_bucket_float8, Float8GetDatum(gx_float8_of(ordinal)), fixed[1], fixed[2], fixed[3]));
}

/* The first ordinal after one that lies in another bucket, or infinity's. */
static int64
next_bucket(int64 from, const Datum *fixed)
{
	int32 bucket = bucket_of(from, fixed);
	int64 beyond = GX_FLOAT8_INFINITY;

	while (from + 1 < beyond)
	{
		int64 middle = from + (int64) (((uint64) beyond - (uint64) from) / 2);

		if (bucket_of(middle, fixed) == bucket)
			from = middle;
		else
			beyond = middle;
	}
	return beyond;
}

/* Versions round differently at the buckets' edges, so the edges are found by bisection. */
static bool
emit_float_buckets(GxEmitter *e, const Expr *operand, const Datum *fixed)
{
	uint32 steps;

	if (!(fabs(DatumGetFloat8(fixed[1])) < 1e300 && fabs(DatumGetFloat8(fixed[2])) < 1e300) ||
		DatumGetFloat8(fixed[1]) == DatumGetFloat8(fixed[2]) || !gx_emit(e, operand))
		return false;
	steps = gx_emit_steps(e, GX_OP_STEP, gx_unknown());
	for (int64 from = 1 - GX_FLOAT8_INFINITY; from < GX_FLOAT8_INFINITY && !e->planning;
		 from = next_bucket(from, fixed))
		gx_emit_step(e, steps, from, gx_exactly(bucket_of(from, fixed)));
	gx_emit_step(e, steps, GX_FLOAT8_INFINITY, gx_unknown());
	return true;
}

/*
 * Takes whole numbers for the ends, in ascending order. Some versions round their quotient to 16
 * digits, so what lies just below an edge is left to PostgreSQL.
 */
static bool
emit_numeric_buckets(GxEmitter *e, const Expr *operand, const Datum *fixed)
{
	GxInterval first = gx_formula_interval(NUMERICOID, fixed[1], false);
	GxInterval last = gx_formula_interval(NUMERICOID, fixed[2], false);
	double start = gx_float8_of(first.low);
	double width = gx_float8_of(last.low) - start;
	double margin = (fabs(start) + width) * 1e-13;
	int count = DatumGetInt32(fixed[3]);
	uint32 steps;

	if (!gx_is_certain(first) || !gx_is_certain(last) || width <= 0 || fabs(start) + width > 1e12 ||
		!gx_emit(e, operand))
		return false;
	steps = gx_emit_steps(e, GX_OP_STEP, gx_unknown());
	gx_emit_step(e, steps, 1 - GX_FLOAT8_INFINITY, gx_exactly(0));
	for (int i = 0; i <= count; i++)
	{
		double edge = start + width * i / count;
		double above = fmod(width * i, count) == 0 ? edge : edge + margin;

		if (!emit_edge(e, steps,
					   gx_between(gx_float8_ordinal(edge - margin), gx_float8_ordinal(above)),
					   i + 1))
			return false;
	}
	gx_emit_step(e, steps, GX_FLOAT8_INFINITY, gx_unknown());
	return true;
}

static bool
emit_even_buckets(GxEmitter *e, const GxBuiltin *call)
{
	Datum fixed[4];

	for (int i = 1; i < 4; i++)
		if (!gx_formula_is_fixed(call->args[i]))
			return false;
	for (int i = 1; i < 4; i++)
		if (!gx_formula_fixed_value(e, call->args[i], &fixed[i]))
			return gx_emit_undecided(e, call->args[0], call->args[i]);
	if (DatumGetInt32(fixed[3]) < 1 || DatumGetInt32(fixed[3]) > MAX_STEPS)
		return false;
	return call->types[0] == FLOAT8OID ? emit_float_buckets(e, call->args[0], fixed)
									   : emit_numeric_buckets(e, call->args[0], fixed);
}

bool
gx_emit_width_bucket(GxEmitter *e, const GxBuiltin *call)
{
	if (call->nargs == 2)
		return emit_given_buckets(e, call->args[0], call->args[1]);
	return call->nargs == 4 && emit_even_buckets(e, call);
}

/*
 * A local time that a change skips or repeats takes the old or the new offset respectively. So the
 * new one holds from the first local time that it gives.
 */
static void
emit_offset(GxEmitter *e, uint32 steps, pg_time_t from, long offset, bool to_local)
{
	gx_emit_step(e, steps, time_t_to_timestamptz(to_local ? from : from + offset),
				 gx_exactly((to_local ? offset : -offset) * USECS_PER_SEC));
}

/* Between UTC and the session's local time. */
bool
gx_emit_zone_shift(GxEmitter *e, bool to_local)
{
	pg_time_t time = -LEAST_TIME_BETWEEN_CHANGES, change;
	long before, after;
	int before_dst, after_dst, found;
	uint32 steps;

	if (pg_get_timezone_offset(session_timezone, &before))
		return before == 0 ||
			   gx_emit_with(e, GX_OP_ADD, (to_local ? before : -before) * USECS_PER_SEC);

	/* The plan may run in another zone. */
	if (e->planning)
		return true;
	steps = gx_emit_steps(e, GX_OP_ADD_STEP, gx_unknown());
	for (;; time = change)
	{
		found = pg_next_dst_boundary(&time, &before, &before_dst, &change, &after, &after_dst,
									 session_timezone);
		if (found < 0 || (found > 0 && change - time < LEAST_TIME_BETWEEN_CHANGES))
			return false;
		emit_offset(e, steps, Max(time, 0), before, to_local);
		if (found == 0 || change >= ZONE_TABLE_END)
			break;
	}
	gx_emit_step(e, steps, time_t_to_timestamptz(ZONE_TABLE_END - SECS_PER_DAY), gx_unknown());
	return true;
}
