/*
 * aggregate.c
 *	  One aggregate's way from measures or values, through its partial columns, to its result.
 *
 * A count, a sum, a minimum and a maximum have one partial column, of their own type. A mean has a
 * sum and a count. One of double precision also has a sample of its values; see combine_mean.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "planner.h"
#include "scan/groups/aggregate.h"
#include "scan/scan.h"

static const struct
{
	Oid sum;
	Oid mean;
	GxAggregateKind kind;
} sums[] = {{F_SUM_INT2, F_AVG_INT2, GX_AGGREGATE_SUM_INT4},
			{F_SUM_INT4, F_AVG_INT4, GX_AGGREGATE_SUM_INT4},
			{F_SUM_INT8, F_AVG_INT8, GX_AGGREGATE_SUM_INT8},
			{F_SUM_NUMERIC, F_AVG_NUMERIC, GX_AGGREGATE_SUM_NUMERIC},
			{F_SUM_FLOAT4, F_AVG_FLOAT4, GX_AGGREGATE_SUM_FLOAT4},
			{F_SUM_FLOAT8, F_AVG_FLOAT8, GX_AGGREGATE_SUM_FLOAT8}};

static Node *
first_argument(const Aggref *call)
{
	return (Node *) linitial_node(TargetEntry, call->args)->expr;
}

/* A domain's own type modifier shows only below the cast to its base type. */
static int16
scale_of(Node *argument)
{
	int32 typmod;

	argument = gx_strip_relabels(argument);
	typmod = exprTypmod(argument);
	(void) getBaseTypeAndTypmod(exprType(argument), &typmod);
	return (int16) gx_fixed_scale(typmod);
}

/* Whether an aggregate picks the first value in one of its type's two usual orders. */
static bool
classify_extreme(const Aggref *call, Oid order, GxAggregate *aggregate)
{
	const TypeCacheEntry *type =
		lookup_type_cache(exprType(first_argument(call)), TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);

	aggregate->kind = order == type->lt_opr ? GX_AGGREGATE_MIN : GX_AGGREGATE_MAX;
	return order == type->lt_opr || order == type->gt_opr;
}

/* Aggregates that can be combined allow any order of rows, but lists would show it. */
static bool
classify_other(const Aggref *call, GxAggregate *aggregate)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(call->aggfnoid));
	FormData_pg_aggregate definition;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", call->aggfnoid);
	definition = *(Form_pg_aggregate) GETSTRUCT(tuple);
	ReleaseSysCache(tuple);
	if (OidIsValid(definition.aggsortop) && call->aggorder == NIL && call->aggdistinct == NIL)
		return classify_extreme(call, definition.aggsortop, aggregate);
	aggregate->kind = GX_AGGREGATE_OTHER;
	aggregate->repeats = call->aggdistinct == NIL;
	return call->aggdistinct != NIL || call->aggkind != AGGKIND_NORMAL ||
		   (OidIsValid(definition.aggcombinefn) && call->aggorder == NIL &&
			(call->aggtype == NUMERICOID || get_typlen(call->aggtype) > 0));
}

bool
gx_aggregate_classify(const Aggref *call, GxAggregate *aggregate)
{
	bool plain = call->aggdistinct == NIL && call->aggorder == NIL;

	*aggregate = (GxAggregate){GX_AGGREGATE_COUNT};
	if (plain && (call->aggfnoid == F_COUNT_ || call->aggfnoid == F_COUNT_ANY))
		return true;
	for (size_t i = 0; plain && i < lengthof(sums); i++)
	{
		if (call->aggfnoid != sums[i].sum && call->aggfnoid != sums[i].mean)
			continue;
		aggregate->kind = sums[i].kind;
		aggregate->mean = call->aggfnoid == sums[i].mean;
		if (aggregate->kind == GX_AGGREGATE_SUM_NUMERIC)
			aggregate->scale = scale_of(first_argument(call));
		return true;
	}
	return call->aggfnoid < FirstGenbkiObjectId && classify_other(call, aggregate);
}

int
gx_aggregate_measures(const GxAggregate *aggregate, GxWantedMeasure *wanted)
{
	static const GxWantedMeasure by_kind[][GX_AGGREGATE_MEASURES] = {
		[GX_AGGREGATE_COUNT] = {{GX_MEASURE_SKIPPED, GX_READ_PRESENCE}},
		[GX_AGGREGATE_SUM_INT4] = {{GX_MEASURE_SKIPPED, GX_READ_ADDEND},
								   {GX_MEASURE_SUM, GX_READ_ADDEND}},
		[GX_AGGREGATE_SUM_INT8] = {{GX_MEASURE_SKIPPED, GX_READ_ADDEND},
								   {GX_MEASURE_SUM, GX_READ_ADDEND},
								   {GX_MEASURE_SUM_HIGH, GX_READ_ADDEND}},
		[GX_AGGREGATE_SUM_NUMERIC] = {{GX_MEASURE_SKIPPED, GX_READ_WHOLE},
									  {GX_MEASURE_SUM, GX_READ_WHOLE},
									  {GX_MEASURE_SUM_HIGH, GX_READ_WHOLE},
									  {GX_MEASURE_SUM, GX_READ_FRACTION},
									  {GX_MEASURE_SUM_HIGH, GX_READ_FRACTION},
									  {GX_MEASURE_MAX, GX_READ_SCALE}},
		[GX_AGGREGATE_SUM_FLOAT4] = {{GX_MEASURE_SKIPPED, GX_READ_ADDEND},
									 {GX_MEASURE_SUM_FLOAT4, GX_READ_ADDEND}},
		[GX_AGGREGATE_SUM_FLOAT8] = {{GX_MEASURE_SKIPPED, GX_READ_ADDEND},
									 {GX_MEASURE_SUM_FLOAT8, GX_READ_ADDEND}},
		[GX_AGGREGATE_MIN] = {{GX_MEASURE_SKIPPED, GX_READ_ORDER}, {GX_MEASURE_MIN, GX_READ_ORDER}},
		[GX_AGGREGATE_MAX] = {{GX_MEASURE_SKIPPED, GX_READ_ORDER},
							  {GX_MEASURE_MAX, GX_READ_ORDER}}};
	int count = 1;

	if (aggregate->kind == GX_AGGREGATE_OTHER)
		return 0;
	memcpy(wanted, by_kind[aggregate->kind], sizeof(by_kind[0]));
	while (count < GX_AGGREGATE_MEASURES && wanted[count].kind != GX_MEASURE_SKIPPED)
		count++;
	return count - (wanted[count - 1].reading == GX_READ_SCALE && aggregate->scale >= 0);
}

/* Adds a partial column, and returns a reference to it. */
static Expr *
add_column(List **columns, Oid type, Oid collation)
{
	*columns = lappend(*columns, makeNullConst(type, -1, collation));
	return (Expr *) makeVar(OUTER_VAR, (AttrNumber) list_length(*columns), type, -1, collation, 0);
}

static Expr *
add_column_for(List **columns, Node *expression)
{
	return add_column(columns, exprType(expression), exprCollation(expression));
}

static Expr *
call_of(Oid function, Oid result, Oid state, Expr *argument)
{
	Aggref *call = makeNode(Aggref);

	call->aggfnoid = function;
	call->aggtype = result;
	call->aggtranstype = state;
	call->aggargtypes = list_make1_oid(exprType((Node *) argument));
	call->args = list_make1(makeTargetEntry(argument, 1, NULL, false));
	call->aggkind = AGGKIND_NORMAL;
	call->aggsplit = AGGSPLIT_SIMPLE;
	return (Expr *) call;
}

/* Adds a column, and returns its sum in the same type. */
static Expr *
add_sum(List **columns, Oid type)
{
	Expr *column = add_column(columns, type, InvalidOid);
	Expr *sum;

	if (type == FLOAT4OID || type == FLOAT8OID)
		return call_of(type == FLOAT4OID ? F_SUM_FLOAT4 : F_SUM_FLOAT8, type, type, column);
	sum = call_of(type == INT8OID ? F_SUM_INT8 : F_SUM_NUMERIC, NUMERICOID, INTERNALOID, column);
	if (type == NUMERICOID)
		return sum;
	return (Expr *) makeFuncExpr(F_INT8_NUMERIC, INT8OID, list_make1(sum), InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CAST);
}

static Oid
sum_type(const GxAggregate *aggregate)
{
	if (aggregate->kind <= GX_AGGREGATE_SUM_INT4)
		return INT8OID;
	if (aggregate->kind <= GX_AGGREGATE_SUM_NUMERIC)
		return NUMERICOID;
	return aggregate->kind == GX_AGGREGATE_SUM_FLOAT4 && !aggregate->mean ? FLOAT4OID : FLOAT8OID;
}

/*
 * PostgreSQL's mean also adds up squared deviations, and fails if those overflow. Such values come
 * as rows, so its mean of them and of the cells' means fails in the same way.
 */
static List *
combine_mean(const GxAggregate *aggregate, List **columns)
{
	List *combined = list_make1(add_sum(columns, INT8OID));

	if (aggregate->kind != GX_AGGREGATE_SUM_FLOAT8)
		return combined;
	return lappend(combined, call_of(F_AVG_FLOAT8, FLOAT8OID, FLOAT8ARRAYOID,
									 add_column(columns, FLOAT8OID, InvalidOid)));
}

/* The query's own aggregate, over new columns for its arguments. */
static Aggref *
call_on_columns(const Aggref *call, Expr *filter, List **columns)
{
	Aggref *copy = copyObject(unconstify(Aggref *, call));
	ListCell *cell;

	gx_forget_presorting(copy);
	copy->aggfilter = filter;
	foreach(cell, copy->args)
	{
		TargetEntry *argument = lfirst(cell);

		argument->expr = add_column_for(columns, (Node *) argument->expr);
	}
	return copy;
}

void
gx_aggregate_columns(const GxAggregate *aggregate, const Aggref *call, List **columns,
					 List **combined)
{
	Expr *filter =
		aggregate->kind == GX_AGGREGATE_OTHER ? add_column(columns, BOOLOID, InvalidOid) : NULL;

	if (aggregate->kind < GX_AGGREGATE_MIN)
		*combined = lappend(*combined, add_sum(columns, sum_type(aggregate)));
	else
		*combined = lappend(*combined, call_on_columns(call, filter, columns));
	if (aggregate->mean)
		*combined = list_concat(*combined, combine_mean(aggregate, columns));
	while (list_length(*combined) < list_length(*columns))
		*combined = lappend(*combined, makeBoolConst(false, true));
}

static Datum
numeric_of(int64 number)
{
	return NumericGetDatum(int64_to_numeric(number));
}

/* The sum that a GX_MEASURE_SUM and its GX_MEASURE_SUM_HIGH stand for. */
static Datum
wide_sum(Datum wrapped, Datum upper)
{
	int64 high = DatumGetInt64(upper);
	uint64 low = gx_measure_wide_sum(DatumGetUInt64(wrapped), (uint64) high);
	int64 carried = high + (int64) (low >> 32);

	if (carried == (int32) carried)
		return numeric_of(DatumGetInt64(wrapped));
	return DirectFunctionCall2(
		numeric_add,
		DirectFunctionCall2(numeric_mul, numeric_of(carried), numeric_of((int64) 1 << 32)),
		numeric_of((uint32) low));
}

static Datum
decimal_sum(const GxAggregate *aggregate, const Datum *measures)
{
	Datum unit = DirectFunctionCall3(numeric_in, CStringGetDatum("1e-18"),
									 ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
	Datum fraction = DirectFunctionCall2(numeric_mul, wide_sum(measures[3], measures[4]), unit);

	return DirectFunctionCall2(
		numeric_round,
		DirectFunctionCall2(numeric_add, wide_sum(measures[1], measures[2]), fraction),
		aggregate->scale >= 0 ? Int32GetDatum(aggregate->scale) : measures[5]);
}

static Datum
float_sum(const GxAggregate *aggregate, double sum)
{
	return sum_type(aggregate) == FLOAT4OID ? DirectFunctionCall1(dtof, Float8GetDatum(sum))
											: Float8GetDatum(sum);
}

static inline void
set_partial(const GxAggregate *aggregate, Datum value, uint64 rows, GxDatums out)
{
	out.values[0] = value;
	out.nulls[0] = false;
	if (!aggregate->mean)
		return;
	out.values[1] = Int64GetDatum((int64) rows);
	out.nulls[1] = false;
	if (aggregate->kind != GX_AGGREGATE_SUM_FLOAT8)
		return;
	out.values[2] = Float8GetDatum(DatumGetFloat8(value) / (double) rows);
	out.nulls[2] = false;
}

static Datum
measured_value(const GxAggregate *aggregate, const Datum *measures, uint64 rows)
{
	switch (aggregate->kind)
	{
		case GX_AGGREGATE_COUNT:
			return Int64GetDatum((int64) rows);
		case GX_AGGREGATE_SUM_INT8:
			return wide_sum(measures[1], measures[2]);
		case GX_AGGREGATE_SUM_NUMERIC:
			return decimal_sum(aggregate, measures);
		case GX_AGGREGATE_SUM_FLOAT4:
		case GX_AGGREGATE_SUM_FLOAT8:
			return float_sum(aggregate, gx_measure_float(DatumGetUInt64(measures[1])));
		default:
			return measures[1];
	}
}

void
gx_aggregate_from_cell(const GxAggregate *aggregate, const GxCell *cell, GxDatums out)
{
	Datum measures[GX_AGGREGATE_MEASURES] = {0};
	uint64 rows;

	for (int i = 0; i < aggregate->nmeasures; i++)
		measures[i] = cell->measures[aggregate->measures[i]];
	rows = cell->rows - DatumGetUInt64(measures[0]);
	if (rows > 0)
		set_partial(aggregate, measured_value(aggregate, measures, rows), rows, out);
}

static Datum
multiple_of(const GxAggregate *aggregate, Datum value, uint64 rows)
{
	switch (aggregate->kind)
	{
		case GX_AGGREGATE_COUNT:
			return Int64GetDatum((int64) rows);
		case GX_AGGREGATE_SUM_INT4: /* the datum of a smallint is that of an integer too */
			return Int64GetDatum(DatumGetInt32(value) * (int64) rows);
		case GX_AGGREGATE_SUM_INT8:
			value = numeric_of(DatumGetInt64(value));
			return rows == 1 ? value
							 : DirectFunctionCall2(numeric_mul, value, numeric_of((int64) rows));
		case GX_AGGREGATE_SUM_NUMERIC:
			return rows == 1 ? value
							 : DirectFunctionCall2(numeric_mul, value, numeric_of((int64) rows));
		case GX_AGGREGATE_SUM_FLOAT4:
			return float_sum(aggregate, DatumGetFloat4(value) * (double) rows);
		case GX_AGGREGATE_SUM_FLOAT8:
			return Float8GetDatum(float8_mul(DatumGetFloat8(value), (double) rows));
		default:
			return value;
	}
}

void
gx_aggregate_from_value(const GxAggregate *aggregate, Datum value, uint64 rows, GxDatums out)
{
	set_partial(aggregate, multiple_of(aggregate, value, rows), rows, out);
}

NullableDatum
gx_aggregate_result(const GxAggregate *aggregate, GxDatums in)
{
	Datum sum = in.values[0];

	if (in.nulls[0])
		return (NullableDatum){Int64GetDatum(0), aggregate->kind != GX_AGGREGATE_COUNT};
	if (!aggregate->mean)
		return (NullableDatum){sum, false};

	/* PostgreSQL starts from 0, so that a mean is never -0. */
	if (sum_type(aggregate) == FLOAT8OID)
		return (NullableDatum){
			Float8GetDatum((0.0 + DatumGetFloat8(sum)) / (double) DatumGetInt64(in.values[1]))};
	if (sum_type(aggregate) == INT8OID)
		sum = numeric_of(DatumGetInt64(sum));
	return (NullableDatum){
		DirectFunctionCall2(numeric_div, sum, numeric_of(DatumGetInt64(in.values[1])))};
}
