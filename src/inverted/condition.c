/*
 * condition.c
 *	  Turns conditions on an index's columns into the program and filters of a query.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "inverted/class/value.h"
#include "inverted/condition.h"
#include "inverted/policy.h"
#include "inverted/predicate.h"

static bool
is_value_column(const GxColumn *column)
{
	return column->class->kind == GX_INV_SCALAR || column->class->kind == GX_INV_KEY;
}

GxArguments
gx_key_arguments(const ScanKeyData *key)
{
	ArrayType *array;
	Datum *values;
	bool *isnull;
	int total, count = 0;
	int16 typlen;
	bool typbyval;
	char typalign;

	if ((key->sk_flags & (SK_ISNULL | SK_SEARCHARRAY)) != SK_SEARCHARRAY)
		return (GxArguments){&key->sk_argument, (key->sk_flags & SK_ISNULL) == 0};
	array = DatumGetArrayTypeP(key->sk_argument);
	get_typlenbyvalalign(ARR_ELEMTYPE(array), &typlen, &typbyval, &typalign);
	deconstruct_array(array, ARR_ELEMTYPE(array), typlen, typbyval, typalign, &values, &isnull,
					  &total);
	for (int i = 0; i < total; i++)
		if (!isnull[i])
			values[count++] = values[i];
	return (GxArguments){values, count};
}

static bool
write_arguments(GxInvWriter *writer, const GxColumn *column, const ScanKeyData *key,
				GxArguments arguments)
{
	bool exact = true;

	for (int i = 0; i < arguments.count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		exact &= column->class->write(column, key, arguments.values[i], writer);
	}
	return exact;
}

/* Byte strings have no range that stops just short of a value, so <> is an inverted =. */
static bool
write_unequal_key(GxInvWriter *writer, const GxColumn *column, const ScanKeyData *key,
				  GxArguments arguments)
{
	ScanKeyData equal = *key;

	equal.sk_strategy = BTEqualStrategyNumber;
	gx_inv_write_filter(writer, column->number, GX_INV_NOT_IN);
	return arguments.count == 1 && write_arguments(writer, column, &equal, arguments);
}

/* Every row differs from all of no values, even a NULL. None differs from a NULL. */
static bool
write_none_of(GxInvWriter *writer, const GxColumn *column, const ScanKeyData *key)
{
	ScanKeyData any = *key;
	GxArguments arguments;

	any.sk_flags |= SK_SEARCHARRAY;
	any.sk_strategy = BTEqualStrategyNumber;
	if ((key->sk_flags & SK_ISNULL) || array_contains_nulls(DatumGetArrayTypeP(key->sk_argument)))
	{
		gx_inv_write_operator(writer, GX_INV_OR, 0);
		return true;
	}
	arguments = gx_key_arguments(&any);
	if (arguments.count > 0)
		gx_inv_write_filter(writer, column->number, GX_INV_NOT_IN);
	return write_arguments(writer, column, &any, arguments);
}

/* Replaces the last operand by the other rows that are not NULL; if it is inexact, by them all. */
static void
write_negation(GxInvWriter *writer, const GxColumn *column, bool exact)
{
	/* An OR of nothing is no row, and so is the AND of that with the operand. */
	if (!exact)
	{
		gx_inv_write_operator(writer, GX_INV_OR, 0);
		gx_inv_write_operator(writer, GX_INV_AND, 2);
	}
	gx_inv_write_operator(writer, GX_INV_NOT, 1);
	gx_inv_write_present(writer, column->number);
	gx_inv_write_operator(writer, GX_INV_AND, 2);
}

/*
 * An operator class may be given a column of a type that only casts to its own. integer is then
 * compared as unsigned, and text without its trailing spaces, which the stored values do not show.
 */
static bool
reinterprets_column(const GxColumn *column, const ScanKeyData *key)
{
	return (key->sk_subtype == OIDOID && column->type == INT4OID) ||
		   (key->sk_subtype == BPCHAROID && column->type != BPCHAROID);
}

static bool
write_condition(GxInvWriter *writer, const GxColumn *column, const ScanKeyData *key)
{
	GxArguments arguments;
	bool exact;

	if (key->sk_flags & (SK_SEARCHNULL | SK_SEARCHNOTNULL))
	{
		gx_inv_write_filter(writer, column->number,
							key->sk_flags & SK_SEARCHNULL ? GX_INV_IS_NULL : GX_INV_NOT_IN);
		return true;
	}
	if (key->sk_flags & GX_SK_NONE_OF)
		return write_none_of(writer, column, key);
	if (reinterprets_column(column, key))
	{
		gx_inv_write_filter(writer, column->number, GX_INV_NOT_IN); /* of no values: NOT NULL */
		return false;
	}
	arguments = gx_key_arguments(key);
	if (arguments.count > 0 && is_value_column(column))
	{
		if (column->class->kind == GX_INV_KEY && key->sk_strategy == GX_NOT_EQUAL_STRATEGY)
			return write_unequal_key(writer, column, key, arguments);
		gx_inv_write_filter(writer, column->number, GX_INV_IN);
		return write_arguments(writer, column, key, arguments);
	}
	exact = write_arguments(writer, column, key, arguments);
	if (arguments.count != 1)
		gx_inv_write_operator(writer, GX_INV_OR, arguments.count);
	else if (key->sk_flags & GX_SK_NOT)
		write_negation(writer, column, exact);
	return exact;
}

static bool
write_keys(GxInvWriter *writer, const GxDescription *description, const ScanKeyData *keys,
		   int nkeys)
{
	bool exact = true;

	for (int i = 0; i < nkeys; i++)
	{
		uint32 filters = writer->query.nfilters;

		if (keys[i].sk_flags & GX_SK_JOIN)
		{
			gx_inv_write_operator(writer, keys[i].sk_strategy, DatumGetUInt32(keys[i].sk_argument));
			continue;
		}
		Assert(keys[i].sk_attno >= 1 && keys[i].sk_attno <= description->ncolumns);
		Assert(i > 0 || (keys[i].sk_flags & GX_SK_OR) == 0);
		if (keys[i].sk_flags & GX_SK_PREDICATE)
			exact &= gx_predicate_write(writer, description->searcher, &keys[i]);
		else if (keys[i].sk_flags & GX_SK_ACROSS)
			exact &= gx_across_write(writer, description, &keys[i]);
		else if ((keys[i].sk_flags & GX_SK_OPERAND) == 0)
			exact &= write_condition(writer, &description->columns[keys[i].sk_attno - 1], &keys[i]);
		if ((keys[i].sk_flags & GX_SK_NESTED) && writer->query.nfilters > filters)
			gx_inv_write_test(writer);
		if (keys[i].sk_flags & GX_SK_OR)
			gx_inv_write_operator(writer, GX_INV_OR, 2);
	}
	return exact;
}

bool
gx_conditions_write(GxInvWriter *writer, const GxDescription *description, const ScanKeyData *keys,
					int nkeys)
{
	bool exact = write_keys(writer, description, keys, nkeys);

	if (description->policy != NULL &&
		write_keys(writer, description, description->policy->keys, description->policy->nkeys))
		writer->header.flags |= GX_INV_WITH_POLICY;
	return exact;
}

bool
gx_find_strategy(const GxColumn *column, Oid family, Oid opno, ScanKeyData *key)
{
	bool listed = op_in_opfamily(opno, family) &&
				  (!OidIsValid(column->collation) || column->collation == key->sk_collation);
	int strategy = InvalidStrategy;

	if (listed)
		get_op_opfamily_properties(opno, family, false, &strategy, &(Oid){0}, &key->sk_subtype);
	else if (column->class->kind == GX_INV_KEY)
		strategy = gx_key_strategy(column->type, opno, key->sk_collation);
	key->sk_strategy = (StrategyNumber) strategy;
	return listed;
}

GxFlagTest
gx_flag_test(Node *condition)
{
	const BooleanTest *test = (BooleanTest *) condition;

	if (is_notclause(condition))
		return (GxFlagTest){(Node *) get_notclausearg(condition), makeBoolConst(false, false)};
	if (IsA(test, BooleanTest) && (test->booltesttype == IS_TRUE || test->booltesttype == IS_FALSE))
		return (GxFlagTest){(Node *) test->arg,
							makeBoolConst(test->booltesttype == IS_TRUE, false)};
	return (GxFlagTest){condition, makeBoolConst(true, false)};
}

bool
gx_condition_is_exact(const GxDescription *description, const ScanKeyData *key)
{
	const GxColumn *column = &description->columns[key->sk_attno - 1];

	if (key->sk_flags & (SK_SEARCHNULL | SK_SEARCHNOTNULL | GX_SK_PREDICATE | GX_SK_OPERAND))
		return true;
	if (reinterprets_column(column, key))
		return false;
	if (column->class->kind == GX_INV_KEY && key->sk_strategy == GX_NOT_EQUAL_STRATEGY)
		return (key->sk_flags & SK_SEARCHARRAY) == 0;
	return (column->lossy_strategies >> key->sk_strategy & 1) == 0;
}
