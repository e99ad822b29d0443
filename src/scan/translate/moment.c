/*
 * moment.c
 *	  Translates the operators, functions and casts of dates and timestamps, together "moments".
 *
 * Each operand is checked to be finite first. An interval is a constant or the difference of two
 * timestamps, and has no months.
 */
#include "postgres.h"

#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "scan/translate/emit.h"

/* Whole weeks, which added to any valid day make it positive, so that a remainder is too. */
#define DAYS_BEFORE ((int64) 7 * 400000)
#define FIRST_DAY_AD (-730119)
#define FIRST_MONDAY 2 /* 3 January 2000 */
#define UNIX_EPOCH_DAY ((int64) UNIX_EPOCH_JDATE - POSTGRES_EPOCH_JDATE)

/* A little less than the type's finite values, so that no time zone can shift one past them. */
static GxInterval
limits_of(Oid type)
{
	if (type == DATEOID)
		return gx_between(DATETIME_MIN_JULIAN - POSTGRES_EPOCH_JDATE,
						  DATE_END_JULIAN - POSTGRES_EPOCH_JDATE - 1);
	return gx_between(MIN_TIMESTAMP + 8 * USECS_PER_DAY, END_TIMESTAMP - 8 * USECS_PER_DAY);
}

static bool
emit_check(GxEmitter *e, Oid type)
{
	return gx_emit_checked(e, GX_OP_CHECK, limits_of(type));
}

static bool
emit_finite(GxEmitter *e, const Expr *moment, Oid type)
{
	return gx_emit_as(e, moment, type) && (gx_formula_type(moment) != type || emit_check(e, type));
}

/* By way of the local time. */
bool
gx_emit_moment_conversion(GxEmitter *e, Oid from, Oid to)
{
	emit_check(e, from);
	if (from == DATEOID)
		gx_emit_with(e, GX_OP_MULTIPLY, USECS_PER_DAY);
	if ((from == TIMESTAMPTZOID || to == TIMESTAMPTZOID) &&
		!gx_emit_zone_shift(e, from == TIMESTAMPTZOID))
		return false;
	return to == DATEOID ? gx_emit_with(e, GX_OP_FLOOR_DIVIDE, USECS_PER_DAY) : emit_check(e, to);
}

static bool
emit_shift(GxEmitter *e, Oid type, int64 by)
{
	return gx_emit_constant(e, gx_exactly(by)) && gx_emit_checked(e, GX_OP_ADD, limits_of(type));
}

/* Days are added to the local time, and then the rest to the absolute one. */
static bool
emit_plus_interval(GxEmitter *e, const Expr *moment, const Expr *fixed, Oid type, int sign)
{
	const Interval *span;
	Datum value;

	if (!gx_formula_fixed_value(e, fixed, &value))
		return gx_emit_undecided(e, moment, fixed);
	span = DatumGetIntervalP(value);
	if (!gx_is_certain(gx_formula_interval(INTERVALOID, value, false)) ||
		!emit_finite(e, moment, type))
		return false;
	if (span->day != 0 && !((type == TIMESTAMPOID || gx_emit_zone_shift(e, true)) &&
							emit_shift(e, type, sign * (span->day * USECS_PER_DAY)) &&
							(type == TIMESTAMPOID || gx_emit_zone_shift(e, false))))
		return false;
	return span->time == 0 || emit_shift(e, type, sign * span->time);
}

static bool
emit_sum(GxEmitter *e, const GxBuiltin *call, bool minus)
{
	int first = !minus && !gx_is_moment_type(call->types[0]);
	const Expr *moment = call->args[first], *other = call->args[!first];
	Oid type = call->types[first], other_type = call->types[!first];

	if (!gx_is_moment_type(type))
		return false;
	if (other_type == INTERVALOID)
		return emit_plus_interval(e, moment, other, call->result, minus ? -1 : 1);
	if (other_type == INT4OID)
		return emit_finite(e, moment, type) && gx_emit(e, other) &&
			   (!minus || gx_emit_op(e, GX_OP_NEGATE)) &&
			   gx_emit_checked(e, GX_OP_ADD, limits_of(type));
	return minus && other_type == type && emit_finite(e, moment, type) &&
		   emit_finite(e, other, type) && gx_emit_op(e, GX_OP_NEGATE) && gx_emit_op(e, GX_OP_ADD);
}

/* The DTK_ code of a field's name, as date_trunc or, with special, extract reads it; or -1. */
static int
field_named(Datum name, bool special)
{
	char *given = TextDatumGetCString(name);
	char *lower = downcase_truncate_identifier(given, (int) strlen(given), false);
	int field, kind = DecodeUnits(0, lower, &field);

	if (kind == UNKNOWN_FIELD && special)
		kind = DecodeSpecial(0, lower, &field);
	return kind == UNITS || (special && kind == RESERV && field == DTK_EPOCH) ? field : -1;
}

/* How far the local time is into the current period, which divides a day. */
static bool
emit_time_into(GxEmitter *e, const Expr *moment, int64 period)
{
	return emit_finite(e, moment, TIMESTAMPOID) &&
		   gx_emit_with(e, GX_OP_ADD, DAYS_BEFORE * USECS_PER_DAY) &&
		   gx_emit_with(e, GX_OP_MODULO, period);
}

static bool
emit_floor(GxEmitter *e, int64 unit, int64 origin)
{
	return (origin == 0 || gx_emit_with(e, GX_OP_ADD, -origin)) &&
		   gx_emit_with(e, GX_OP_FLOOR_DIVIDE, unit) && gx_emit_with(e, GX_OP_MULTIPLY, unit) &&
		   (origin == 0 || gx_emit_with(e, GX_OP_ADD, origin));
}

/* The local day. Years before the first are numbered with a gap, and are left to PostgreSQL. */
static bool
emit_day(GxEmitter *e, const Expr *moment)
{
	return gx_emit_as(e, moment, DATEOID) &&
		   gx_emit_checked(e, GX_OP_CHECK, gx_between(FIRST_DAY_AD, limits_of(DATEOID).high));
}

static bool
emit_month(GxEmitter *e, const Expr *moment)
{
	return emit_day(e, moment) && gx_emit_op(e, GX_OP_MONTH_OF_DAY);
}

static bool
emit_first_day(GxEmitter *e, const Expr *moment, int field)
{
	int months = field == DTK_YEAR ? 12 : field == DTK_QUARTER ? 3 : 1;

	if (field == DTK_DAY || field == DTK_WEEK)
		return emit_day(e, moment) && (field == DTK_DAY || emit_floor(e, 7, FIRST_MONDAY));
	return (field == DTK_MONTH || months > 1) && emit_month(e, moment) &&
		   (months == 1 || emit_floor(e, months, 0)) && gx_emit_op(e, GX_OP_FIRST_DAY);
}

static bool
emit_truncation(GxEmitter *e, const Expr *moment, Oid type, int field)
{
	int64 period = field == DTK_HOUR	 ? USECS_PER_HOUR
				   : field == DTK_MINUTE ? USECS_PER_MINUTE
										 : USECS_PER_SEC;

	/* Below a day, the result keeps the moment's own offset from UTC. */
	if (field == DTK_HOUR || field == DTK_MINUTE || field == DTK_SECOND)
		return gx_emit(e, moment) && emit_time_into(e, moment, period) &&
			   gx_emit_op(e, GX_OP_NEGATE) && gx_emit_op(e, GX_OP_ADD);
	return emit_first_day(e, moment, field) && gx_emit_moment_conversion(e, DATEOID, type);
}

/* From 0, the place of a day or a month in a cycle that starts at first. */
static bool
emit_cycle(GxEmitter *e, int length, int first)
{
	return gx_emit_with(e, GX_OP_ADD, DAYS_BEFORE * length - first) &&
		   gx_emit_with(e, GX_OP_MODULO, length);
}

static bool
emit_whole_field(GxEmitter *e, const Expr *moment, Oid type, int field)
{
	switch (field)
	{
		case DTK_YEAR:
			return emit_month(e, moment) && gx_emit_with(e, GX_OP_FLOOR_DIVIDE, 12) &&
				   gx_emit_with(e, GX_OP_ADD, 2000);
		case DTK_QUARTER:
		case DTK_MONTH:
			return emit_month(e, moment) && emit_cycle(e, 12, 0) &&
				   (field == DTK_MONTH || gx_emit_with(e, GX_OP_FLOOR_DIVIDE, 3)) &&
				   gx_emit_with(e, GX_OP_ADD, 1);
		case DTK_DAY:
			return emit_day(e, moment) && emit_first_day(e, moment, DTK_MONTH) &&
				   gx_emit_op(e, GX_OP_NEGATE) && gx_emit_op(e, GX_OP_ADD) &&
				   gx_emit_with(e, GX_OP_ADD, 1);
		case DTK_DOW:
			return emit_day(e, moment) && emit_cycle(e, 7, FIRST_MONDAY - 1);
		case DTK_ISODOW:
			return emit_day(e, moment) && emit_cycle(e, 7, FIRST_MONDAY) &&
				   gx_emit_with(e, GX_OP_ADD, 1);
		case DTK_HOUR:
			return type != DATEOID && emit_time_into(e, moment, USECS_PER_DAY) &&
				   gx_emit_with(e, GX_OP_FLOOR_DIVIDE, USECS_PER_HOUR);
		case DTK_MINUTE:
			return type != DATEOID && emit_time_into(e, moment, USECS_PER_HOUR) &&
				   gx_emit_with(e, GX_OP_FLOOR_DIVIDE, USECS_PER_MINUTE);
		default:
			return false;
	}
}

static bool
emit_seconds(GxEmitter *e)
{
	return gx_emit_op(e, GX_OP_TO_FLOAT) &&
		   gx_emit_with(e, GX_OP_FLOAT_DIVIDE, gx_float8_ordinal(USECS_PER_SEC)) &&
		   gx_emit_op(e, GX_OP_LOOSEN);
}

static bool
emit_field(GxEmitter *e, const Expr *operand, Oid type, int field)
{
	/* Only in a difference are the days and the rest known to be split as justify_hours has it. */
	if (type == INTERVALOID && (!IsA(operand, OpExpr) || !gx_emit(e, operand)))
		return false;
	if (type == INTERVALOID && field == DTK_EPOCH)
		return emit_seconds(e);
	if (type == INTERVALOID)
		return field == DTK_DAY && gx_emit_with(e, GX_OP_DIVIDE, USECS_PER_DAY) &&
			   gx_emit_op(e, GX_OP_TO_FLOAT);
	if (field == DTK_EPOCH)
		return emit_finite(e, operand, type == DATEOID ? TIMESTAMPOID : type) &&
			   gx_emit_with(e, GX_OP_ADD, -UNIX_EPOCH_DAY * USECS_PER_DAY) && emit_seconds(e);
	return emit_whole_field(e, operand, type, field) && gx_emit_op(e, GX_OP_TO_FLOAT);
}

/* Minor releases differ on moments before the origin, which are left to PostgreSQL. */
static bool
emit_bin(GxEmitter *e, const GxBuiltin *call)
{
	Datum stride, origin;
	GxInterval unit, start;

	if (!gx_formula_fixed_value(e, call->args[0], &stride))
		return gx_formula_is_fixed(call->args[2]) &&
			   gx_emit_undecided(e, call->args[1], call->args[0]);
	if (!gx_formula_fixed_value(e, call->args[2], &origin))
		return gx_emit_undecided(e, call->args[1], call->args[2]);
	unit = gx_formula_interval(INTERVALOID, stride, false);
	start = limits_of(call->result);
	start.low = DatumGetTimestamp(origin);
	return gx_is_certain(unit) && unit.low > 0 && IS_VALID_TIMESTAMP(start.low) &&
		   gx_emit(e, call->args[1]) && gx_emit_checked(e, GX_OP_CHECK, start) &&
		   emit_floor(e, unit.low, start.low);
}

bool
gx_emit_moment_call(GxEmitter *e, const GxBuiltin *call)
{
	bool truncates = gx_calls(call, "date_trunc", 2);
	Oid type = call->types[1];
	Datum name;

	if (gx_calls(call, "+", 2) || gx_calls(call, "-", 2))
		return emit_sum(e, call, call->name[0] == '-');
	if (gx_calls(call, "date_bin", 3))
		return emit_bin(e, call);
	if (!truncates && !gx_calls(call, "extract", 2) && !gx_calls(call, "date_part", 2))
		return false;
	if (!gx_is_moment_type(type) && (truncates || type != INTERVALOID))
		return false;
	if (!gx_formula_fixed_value(e, call->args[0], &name))
	{
		/* The field may turn out to be the epoch. */
		e->loose = true;
		return gx_emit_undecided(e, call->args[1], call->args[0]);
	}
	if (truncates)
		return emit_truncation(e, call->args[1], type, field_named(name, false));
	return emit_field(e, call->args[1], type, field_named(name, true));
}
