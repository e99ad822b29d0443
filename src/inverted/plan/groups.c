/*
 * groups.c
 *	  Finds how a gpu index reads the inputs of groups: from a column, an array or a formula.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "inverted/class/value.h"
#include "inverted/plan/groups.h"
#include "inverted/plan/inputs.h"
#include "scan/scan.h"
#include "scan/translate.h"

/* Older releases round a numeric to no more places than twice this. */
#define MAX_SCALE 1000

static int
formula_input(Expr *expression, void *context)
{
	GxGroupSearch *groups = context;
	GxInvInput input;

	if (!gx_column_input(groups->search, (Node *) expression, &input))
		return -1;
	return gx_input_number(&groups->plan->formula_inputs, input);
}

static bool
read_formula(GxGroupSearch *groups, GxGroupInput wanted, Oid type, GxInvGroupInput *input)
{
	GxTranslator translator = {formula_input, groups, groups->operands,
							   .conditional =
								   wanted.conditional || groups->search->residual != NIL};
	bool exact = false;
	Expr *formula;

	if (IsA(wanted.expression, Var) || wanted.reading > GX_READ_ADDEND ||
		!(gx_is_dimension(type) || type == NUMERICOID))
		return false;
	formula = gx_translate(&translator, wanted.expression, &exact);
	if (formula == NULL || !exact)
		return false;
	groups->operands = translator.arguments;
	groups->formulas = list_append_unique(groups->formulas, formula);
	*input = (GxInvGroupInput){GX_INV_FROM_EXPRESSION};
	while (!equal(list_nth(groups->formulas, (int) input->number), formula))
		input->number++;
	return true;
}

/* A column with terms has its arrays' elements, and knows which of its values are NULL. */
static bool
read_terms(const GxTextSearch *search, GxGroupInput wanted, GxInvGroupInput *input)
{
	bool elements = wanted.reading == GX_READ_ELEMENT;

	for (int i = 0; i < search->index->nkeycolumns; i++)
	{
		const GxColumn *column = &search->description->columns[i];

		*input = (GxInvGroupInput){elements ? GX_INV_FROM_ELEMENT : GX_INV_FROM_VALUE, i};
		if (gx_column_has_terms(column) && (!elements || gx_terms_are_elements(column)) &&
			match_index_to_operand((Node *) wanted.expression, i, search->index))
			return true;
	}
	return false;
}

static bool
read_key(const GxColumn *column, GxGroupInput wanted, GxInvGroupInput *input)
{
	*input = (GxInvGroupInput){GX_INV_FROM_KEY, column->number};
	if (wanted.reading >= GX_READ_WHOLE)
		input->origin = GX_INV_FROM_WHOLE + (wanted.reading - GX_READ_WHOLE);
	if (wanted.reading == GX_READ_ORDER &&
		!gx_keys_are_ordered(column->type, exprCollation((Node *) wanted.expression)))
		return false;
	return wanted.reading == GX_READ_PRESENCE || gx_keys_are_values(column);
}

/* Leaves to the table a float's zero, whose sign the index lacks, and what could overflow a sum. */
static void
add_doubts(GxReading reading, Oid type, GxInvGroupInput *input)
{
	double most = gx_greatest_addend(type);

	if (reading == GX_READ_SCALE)
	{
		input->first_doubt = MAX_SCALE;
		input->end_doubt = UINT64_MAX;
	}
	if ((type != FLOAT4OID && type != FLOAT8OID) || reading == GX_READ_PRESENCE)
		return;
	input->end_doubt = 1;
	if (reading != GX_READ_ADDEND)
		return;
	input->first_doubt =
		type == FLOAT4OID ? gx_float4_ordinal((float) most) : gx_float8_ordinal(most);
	input->end_doubt = type == FLOAT4OID ? GX_FLOAT4_INFINITY : GX_FLOAT8_INFINITY;
}

static bool
read_input(GxGroupSearch *groups, GxGroupInput wanted, Oid type, GxInvGroupInput *input)
{
	const GxTextSearch *search = groups->search;
	GxInvInput column;

	if (wanted.reading == GX_READ_ELEMENT)
		return read_terms(search, wanted, input);
	if (!gx_column_input(search, (Node *) wanted.expression, &column))
		return (wanted.reading == GX_READ_PRESENCE && read_terms(search, wanted, input)) ||
			   read_formula(groups, wanted, type, input);
	if (column.kind != GX_INV_INPUT_SCALAR && column.kind != GX_INV_INPUT_ID)
		return read_key(&search->description->columns[column.column], wanted, input);
	*input = (GxInvGroupInput){column.kind == GX_INV_INPUT_ID ? GX_INV_FROM_ID : GX_INV_FROM_VALUE,
							   column.column};
	return wanted.reading != GX_READ_ORDER || !type_is_enum(type);
}

bool
gx_index_supplies(GxGroupInput input, void *search)
{
	GxPlannedGroups plan;
	GxInvGroupInput read;

	plan.formula_inputs.count = 0;
	return read_input(&(GxGroupSearch){search, &plan}, input,
					  getBaseType(exprType((Node *) input.expression)), &read);
}

/* Finds or adds an input of the request. Returns -1 if there is no room. */
static int
request_input(GxPlannedGroups *plan, GxInvGroupInput input)
{
	for (int i = 0; i < plan->ninputs; i++)
		if (memcmp(&plan->inputs[i], &input, sizeof(input)) == 0)
			return i;
	if (plan->ninputs == GX_GROUP_MAX_INPUTS)
		return -1;
	plan->inputs[plan->ninputs] = input;
	return plan->ninputs++;
}

static bool
add_value(GxGroupSearch *groups, GxGroupInput wanted)
{
	GxPlannedGroups *plan = groups->plan;
	Oid type = getBaseType(exprType((Node *) wanted.expression));
	GxInvGroupInput input;
	const GxColumn *column;
	int number;

	if (plan->nvalues == GX_GROUP_MAX_INPUTS || !read_input(groups, wanted, type, &input))
		return false;
	add_doubts(wanted.reading, type, &input);
	number = request_input(plan, input);
	column = gx_inv_origin_is_string(input.origin)
				 ? &groups->search->description->columns[input.number]
				 : NULL;
	groups->expressions[plan->nvalues] = wanted.expression;
	plan->values[plan->nvalues++] =
		(GxPlannedValue){column != NULL ? column->type : type, (uint8) number};
	if (column == NULL || wanted.reading == GX_READ_PRESENCE)
		return number >= 0;
	if (wanted.reading != GX_READ_ORDER)
		plan->sole &= !gx_keys_have_scales(column) &&
					  gx_keys_are_unique(column->type, exprCollation((Node *) wanted.expression));

	/* No set reads this input. It makes the rows doubtful whose keys are too old to have a scale.
	 */
	return number >= 0 &&
		   (!gx_keys_have_scales(column) ||
			request_input(plan, (GxInvGroupInput){GX_INV_FROM_SCALE, input.number}) >= 0);
}

/* Makes a column of the residual quals a key of every set. */
static bool
add_qual_column(GxGroupSearch *groups, Var *column)
{
	GxPlannedGroups *plan = groups->plan;
	uint8 number = (uint8) plan->nvalues;

	if (!IsA(column, Var) || !add_value(groups, (GxGroupInput){(Expr *) column, GX_READ_VALUE}))
		return false;
	plan->values[number].attribute = column->varattno;
	for (GxGroupSet *set = plan->sets; set < plan->sets + plan->nsets; set++)
	{
		bool known = false;

		for (int i = 0; i < set->nkeys; i++)
			known |= plan->values[set->keys[i]].input == plan->values[number].input;
		plan->sole &= known;
		if (set->nkeys == GX_GROUP_MAX_KEYS)
			return false;
		set->keys[set->nkeys++] = number;
	}
	return true;
}

static uint32
cell_size(const GxPlannedGroups *plan)
{
	uint32 most = 0;

	for (const GxGroupSet *set = plan->sets; set < plan->sets + plan->nsets; set++)
	{
		uint32 size = gx_cell_words(set) * sizeof(uint64);

		for (int i = 0; i < set->nkeys; i++)
		{
			const GxPlannedValue *key = &plan->values[set->keys[i]];

			if (gx_inv_origin_is_string(plan->inputs[key->input].origin))
				size += get_typavgwidth(key->type, -1);
		}
		most = Max(most, size);
	}
	return most;
}

GxGroupSearch *
gx_group_search(const GxTextSearch *search, const GxGroupAnalysis *analysis, List *inputs)
{
	Size size = offsetof(GxPlannedGroups, sets) + analysis->nsets * sizeof(GxGroupSet);
	GxGroupSearch *groups = palloc0(sizeof(GxGroupSearch));
	Node *quals = (Node *) extract_actual_clauses(search->residual, false);
	ListCell *cell;

	groups->search = search;
	groups->plan = palloc0(size);
	SET_VARSIZE(groups->plan, size);
	groups->plan->sole = true;
	groups->plan->nsets = analysis->nsets;
	memcpy(groups->plan->sets, analysis->sets, analysis->nsets * sizeof(GxGroupSet));
	for (int i = 0; i < analysis->ninputs; i++)
	{
		GxGroupInput input = analysis->inputs[i];

		input.expression = list_nth(inputs, i);
		if (!add_value(groups, input))
			return NULL;
	}
	foreach(cell, list_concat_unique(NIL, pull_var_clause(quals, PVC_INCLUDE_PLACEHOLDERS)))
		if (!add_qual_column(groups, lfirst(cell)))
			return NULL;
	groups->plan->cell_size = cell_size(groups->plan);
	return gx_may_be_volatile(search->root, quals) ? NULL : groups;
}

static double
distinct_values(GxGroupSearch *groups, int number)
{
	uint32 input = groups->plan->values[number].input;
	uint32 origin = groups->plan->inputs[input].origin;
	Node *expression = (Node *) groups->expressions[number];
	double *distinct = &groups->distinct[input];
	VariableStatData statistics;
	bool guessed;

	if (*distinct > 0)
		return *distinct;
	if (origin == GX_INV_FROM_ELEMENT)
		return *distinct = DEFAULT_NUM_DISTINCT;
	examine_variable(groups->search->root, expression, 0, &statistics);
	*distinct = get_variable_numdistinct(&statistics, &guessed);
	ReleaseVariableStats(statistics);
	return *distinct;
}

double
gx_estimate_cells(GxGroupSearch *groups)
{
	const GxPlannedGroups *plan = groups->plan;
	double rows = plan->ninputs > 0 ? gx_candidate_rows(groups->search) : 1;
	double cells = 0;

	for (const GxGroupSet *set = plan->sets; set < plan->sets + plan->nsets; set++)
	{
		double combinations = 1;
		uint32 counted = 0;

		for (int i = 0; i < set->nkeys; counted |= 1u << plan->values[set->keys[i++]].input)
			if ((counted >> plan->values[set->keys[i]].input & 1) == 0)
				combinations *= distinct_values(groups, set->keys[i]);
		cells += Min(combinations, rows);
	}
	return cells;
}
