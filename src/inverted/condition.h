/*
 * condition.h
 *	  Turns conditions on an index's columns into the program and filters of a query.
 *
 * A condition is a ScanKey as the executor makes them for an index scan, but sk_func is not
 * used. SK_ISNULL, SK_SEARCHARRAY, SK_SEARCHNULL and SK_SEARCHNOTNULL work on every column.
 */
#ifndef GX_CONDITION_H
#define GX_CONDITION_H

#include "utils/jsonb.h"

#include "inverted/describe.h"

/* In sk_flags: the key is ORed with the one before. Both are operators on columns with terms. */
#define GX_SK_OR (1 << 16)

/* In sk_flags: the operator, which is on a column with terms and has one argument, is false. */
#define GX_SK_NOT (1 << 17)

/* In sk_flags: like SK_SEARCHARRAY, for <> ALL on a filter column. */
#define GX_SK_NONE_OF (1 << 18)

/* In sk_flags: any condition on one value; see predicate.h. */
#define GX_SK_PREDICATE (1 << 19)

/* In sk_flags: no condition, but one more value for the key before. */
#define GX_SK_OPERAND (1 << 20)

/* In sk_flags: the key is an operand of a later GX_SK_JOIN, and so cannot be a filter. */
#define GX_SK_NESTED (1 << 21)

/* In sk_flags: no condition, but sk_strategy, GX_INV_AND or GX_INV_OR, of the last sk_argument
 * ones. */
#define GX_SK_JOIN (1 << 22)

/* In sk_flags: @@@ on a row. An operand follows, the int2vector of its columns' numbers. */
#define GX_SK_ACROSS (1 << 24)

/* class/text.c: writes such a key. Returns false if rows need a recheck. */
extern bool gx_across_write(GxInvWriter *writer, const GxDescription *description,
							const ScanKeyData *key);

/* One of the operands that follow a key. */
static inline NullableDatum
gx_key_operand(const ScanKeyData *key, int number)
{
	const ScanKeyData *operand = key + 1 + number;

	Assert(operand->sk_flags & GX_SK_OPERAND);
	return (NullableDatum){operand->sk_argument, (operand->sk_flags & SK_ISNULL) != 0};
}

/* A key's arguments that are not NULL, any of which may satisfy it. */
typedef struct GxArguments
{
	const Datum *values;
	int count;
} GxArguments;

extern GxArguments gx_key_arguments(const ScanKeyData *key);

/*
 * Adds conditions to the writer's open query, before any probe. Returns false if the query may
 * then match more rows than the conditions do, so that each row needs a recheck. Also adds those
 * of the description's policy, so a request calls this for all of its queries or for none.
 */
extern bool gx_conditions_write(GxInvWriter *writer, const GxDescription *description,
								const ScanKeyData *keys, int nkeys);

/*
 * Sets the strategy, if any, and the subtype by which a column serves an operator in the key's
 * collation. Returns whether the column's operator family lists it so.
 */
extern bool gx_find_strategy(const GxColumn *column, Oid family, Oid opno, ScanKeyData *key);

/* flag, NOT flag, flag IS TRUE or flag IS FALSE, as "flag = value". Any condition is a flag. */
typedef struct GxFlagTest
{
	Node *flag;
	Node *value;
} GxFlagTest;

extern GxFlagTest gx_flag_test(Node *condition);

/* The likely result of gx_conditions_write, from a key without its argument. */
extern bool gx_condition_is_exact(const GxDescription *description, const ScanKeyData *key);

/*
 * The conditions in the filter argument of a batch function, which are exact. It maps names of
 * the index's key columns to a value, an array of values, null, or an object that maps operators
 * to those. The keys serve all of the tree's partitions.
 */
extern ScanKeyData *gx_filter_keys(const GxIndexTree *tree, Jsonb *object, int *nkeys);

#endif
