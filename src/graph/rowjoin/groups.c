/*
 * groups.c
 *	  Makes a row join the supplier of a grouping step (scan/groups/groups.h).
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "graph/rowjoin/builder.h"
#include "scan/groups/plan.h"
#include "scan/ordinal.h"

#define FRACTION_DIGITS 18

static int64
power_of_ten(int exponent)
{
	return exponent == 0 ? 1 : 10 * power_of_ten(exponent - 1);
}

static Expr *
part_of_numeric(const GxRowBuilder *builder, GxGroupInput input)
{
	int scale;
	Expr *digits = gx_exact_digits(builder, (Node *) input.expression, &scale);

	if (digits == NULL)
		return NULL;
	if (input.reading == GX_READ_WHOLE)
		return gx_bigint_operation("/", digits, power_of_ten(scale));
	if (input.reading == GX_READ_SCALE)
		return gx_bigint_operation("+", gx_bigint_operation("*", digits, 0), scale);
	return gx_bigint_operation("*", gx_bigint_operation("%", digits, power_of_ten(scale)),
							   power_of_ten(FRACTION_DIGITS - scale));
}

/* The expression that gives a reading, and how its results become values. May be NULL. */
static Expr *
reading_of(const GxRowBuilder *builder, GxGroupInput input, GxValueSpec *value)
{
	const Var *column = gx_operand_column((Node *) input.expression);
	Oid type = getBaseType(exprType((Node *) input.expression));
	bool stored =
		column != NULL && gx_row_is_stored(builder, column) && gx_column_type(column).scale >= 0;
	bool floats = type == FLOAT4OID || type == FLOAT8OID;

	*value = (GxValueSpec){type, .bounded = floats && input.reading == GX_READ_ADDEND};
	if (input.reading == GX_READ_ELEMENT)
		return NULL;
	if (input.reading >= GX_READ_WHOLE)
	{
		value->type = input.reading == GX_READ_SCALE ? INT4OID : INT8OID;
		return part_of_numeric(builder, input);
	}

	/* A cast that only relabels can change the order, as from integer to oid. */
	if (input.reading == GX_READ_ORDER && !(gx_is_dimension(type) || type == NUMERICOID))
		return NULL;
	if (stored && (input.reading != GX_READ_ORDER || gx_column_type(column).base == type))
	{
		value->stored = true;
		value->column = gx_column_type(column);
		return gx_stored_column(column);
	}

	/* A computed zero would lose its sign. */
	return floats && input.reading <= GX_READ_ORDER ? NULL : input.expression;
}

static bool
add_value(GxRowBuilder *builder, GxGroupInput input)
{
	GxRowSpec *spec = &builder->spec;
	Expr *reading = reading_of(builder, input, &spec->value_types[spec->nvalues]);
	bool exact = false;
	Expr *formula = reading != NULL ? gx_row_translate(builder, reading, input.conditional,
													   &spec->values[spec->nvalues], &exact)
									: NULL;

	builder->values = lappend(list_copy(builder->values), formula);
	spec->nvalues++;
	return formula != NULL && exact;
}

/* The analysis takes back some of what it asks for, so this keeps nothing. */
static bool
supplies(GxGroupInput input, void *supplier)
{
	GxRowBuilder *trial = memcpy(palloc(sizeof(GxRowBuilder)), supplier, sizeof(GxRowBuilder));
	bool possible = add_value(trial, input);

	pfree(trial);
	return possible;
}

/* Whether equal values are stored alike. '1 day' and '24 hours' are not, and make two cells. */
static bool
is_stored_one_way(Node *key)
{
	Oid type = getBaseType(exprType(key));

	if (type == TEXTOID || type == VARCHAROID)
		return OidIsValid(exprCollation(key)) && get_collation_isdeterministic(exprCollation(key));
	return gx_has_ordinals(type) || type == NUMERICOID || type == UUIDOID || type == BYTEAOID;
}

GxGroupAnalysis *
gx_row_analyze_groups(GxRowBuilder *builder, const RelOptInfo *grouped,
					  const GroupPathExtraData *extra)
{
	GxGroupAnalysis *analysis =
		builder->checks != NIL ? NULL
							   : gx_analyze_groups(builder->root, &(GxGroupSource){builder->rel},
												   grouped, extra, supplies, builder);
	ListCell *cell;

	foreach(cell, analysis != NULL ? analysis->keys : NIL)
		analysis->plan->streams &= is_stored_one_way(lfirst(cell));
	for (int i = 0; analysis != NULL && i < analysis->ninputs; i++)
		if (!add_value(builder, analysis->inputs[i]))
			return NULL;
	return analysis;
}
