/*
 * expression.c
 *	  Translates what works alike on every type: leaves, comparisons, logic and conditionals.
 */
#include "postgres.h"

#include "access/transam.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "scan/translate/emit.h"

static bool
is_input(const Expr *expression)
{
	return IsA(expression, Var) && ((const Var *) expression)->varno == GX_FORMULA_INPUT;
}

static bool
emit_input(GxEmitter *e, const Expr *input)
{
	return gx_emit_instruction(e, GX_OP_INPUT, ((const Var *) input)->varattno - 1, 0, 0);
}

static bool
emit_leaf(GxEmitter *e, const Expr *leaf)
{
	Oid type = gx_formula_type(leaf);
	Datum value;
	bool null;

	e->loose |= type == NUMERICOID;
	if (is_input(leaf))
		return (type == NUMERICOID || gx_has_ordinals(type)) && emit_input(e, leaf);
	if (type != NUMERICOID && type != INTERVALOID && !gx_has_ordinals(type))
		return false;
	null = !gx_formula_fixed_value(e, leaf, &value);
	return gx_emit_constant(e, gx_formula_interval(type, value, null));
}

/*
 * Replaces the instructions from start on by their result, if they read no input. Returns false if
 * that is unknown: there is no use in planning to leave every row to PostgreSQL.
 */
static bool
fold_constant(GxEmitter *e, uint32 start)
{
	uint32 length = e->length - start;
	GxInterval value = gx_null();

	if (!gx_program_is_valid(e->code + start, length, 0))
		return true;
	value = gx_program_evaluate(e->code + start, length, &value);
	e->length = start;
	return gx_emit_constant(e, value) && !(e->planning && (value.may & GX_MAY_FAIL));
}

static bool
emit_conversion(GxEmitter *e, Oid from, Oid to)
{
	if (from == to || (from == BOOLOID && to == INT4OID))
		return true;
	if (gx_is_number_type(from) && gx_is_number_type(to))
		return gx_emit_number_conversion(e, from, to);
	return gx_is_moment_type(from) && gx_is_moment_type(to) &&
		   gx_emit_moment_conversion(e, from, to);
}

bool
gx_emit_as(GxEmitter *e, const Expr *expression, Oid type)
{
	uint32 start = e->length;

	return gx_emit(e, expression) && emit_conversion(e, gx_formula_type(expression), type) &&
		   fold_constant(e, start);
}

/* The type in which a built-in operator compares two others. */
static Oid
common_type(Oid left, Oid right)
{
	static const Oid widest_first[] = {INT8OID, INT4OID, FLOAT8OID, TIMESTAMPTZOID, TIMESTAMPOID};

	for (size_t i = 0; i < lengthof(widest_first); i++)
		if (left == widest_first[i] || right == widest_first[i])
			return widest_first[i];
	return left;
}

static bool
is_comparison(const GxBuiltin *call)
{
	static const char *const names[] = {"=", "<>", "<", "<=", ">", ">="};

	for (size_t i = 0; i < lengthof(names); i++)
		if (gx_calls(call, names[i], 2))
			return true;
	return false;
}

static bool
emit_comparison(GxEmitter *e, const GxBuiltin *call)
{
	Oid type = common_type(call->types[0], call->types[1]);
	bool equality = gx_calls(call, "=", 2) || gx_calls(call, "<>", 2);
	bool swap = gx_calls(call, ">", 2) || gx_calls(call, "<=", 2);
	bool negate = strlen(call->name) == 2;

	return (equality || !type_is_enum(type)) && gx_emit_as(e, call->args[swap], type) &&
		   gx_emit_as(e, call->args[!swap], type) &&
		   gx_emit_op(e, equality ? GX_OP_EQUAL : GX_OP_LESS) &&
		   (!negate || gx_emit_op(e, GX_OP_NOT));
}

/* A cast's function is named for its result. */
static bool
is_cast(const GxBuiltin *call)
{
	static const char *const names[] = {"int2",	   "int4", "int8",		"float4",	  "float8",
										"numeric", "date", "timestamp", "timestamptz"};

	for (size_t i = 0; i < lengthof(names); i++)
		if (gx_calls(call, names[i], 1))
			return true;
	return false;
}

static bool
emit_call(GxEmitter *e, const char *name, Oid result, List *args)
{
	GxBuiltin call = {name, result, list_length(args)};
	bool numbers = true;

	if (name == NULL || call.nargs < 1 || call.nargs > (int) lengthof(call.args))
		return false;
	for (int i = 0; i < call.nargs; i++)
	{
		call.args[i] = list_nth(args, i);
		call.types[i] = gx_formula_type(call.args[i]);
		numbers &= gx_is_number_type(call.types[i]);
	}
	if (is_comparison(&call))
		return emit_comparison(e, &call);
	if (is_cast(&call))
		return gx_emit_as(e, call.args[0], result);
	if (strcmp(name, "width_bucket") == 0)
		return gx_emit_width_bucket(e, &call);
	return numbers ? gx_is_number_type(result) && gx_emit_number_call(e, &call)
				   : gx_emit_moment_call(e, &call);
}

/* Users' operators and functions may have any meaning, whatever their names. */
static const char *
operator_name(Oid oid)
{
	return oid < FirstGenbkiObjectId ? get_opname(oid) : NULL;
}

static const char *
function_name(Oid function)
{
	return function < FirstGenbkiObjectId ? get_func_name(function) : NULL;
}

/* Folds a list from the left. With negate, each operand and the result are negated. */
static bool
emit_chain(GxEmitter *e, GxOpcode op, List *args, bool negate)
{
	for (int i = 0; i < list_length(args); i++)
		if (!gx_emit(e, list_nth(args, i)) || (negate && !gx_emit_op(e, GX_OP_NOT)) ||
			(i > 0 && !gx_emit_op(e, op)))
			return false;
	return !negate || gx_emit_op(e, GX_OP_NOT);
}

static bool
emit_logic(GxEmitter *e, const BoolExpr *logic)
{
	if (logic->boolop == NOT_EXPR)
		return gx_emit(e, linitial(logic->args)) && gx_emit_op(e, GX_OP_NOT);
	return emit_chain(e, GX_OP_AND, logic->args, logic->boolop == OR_EXPR);
}

/* From the last arm to the first, which keeps the stack shallow. */
static bool
emit_case(GxEmitter *e, const CaseExpr *choice)
{
	Expr *outer = e->case_operand;
	bool done = gx_emit(e, choice->defresult);

	for (int i = list_length(choice->args) - 1; done && i >= 0; i--)
	{
		const CaseWhen *arm = list_nth_node(CaseWhen, choice->args, i);

		done = gx_emit(e, arm->result);
		e->case_operand = choice->arg != NULL ? choice->arg : outer;
		done = done && gx_emit(e, arm->expr) && gx_emit_op(e, GX_OP_CHOOSE);
		e->case_operand = outer;
	}
	return done;
}

static bool
emit_case_operand(GxEmitter *e)
{
	Expr *operand = e->case_operand;
	bool done;

	e->case_operand = NULL;
	done = operand != NULL && gx_emit(e, operand);
	e->case_operand = operand;
	return done;
}

static bool
emit_null_test(GxEmitter *e, const NullTest *test)
{
	return !test->argisrow &&
		   (is_input(test->arg) ? emit_input(e, test->arg) : gx_emit(e, test->arg)) &&
		   gx_emit_op(e, GX_OP_IS_NULL) &&
		   (test->nulltesttype == IS_NULL || gx_emit_op(e, GX_OP_NOT));
}

static bool
emit_boolean_test(GxEmitter *e, const BooleanTest *test)
{
	BoolTestType kind = test->booltesttype;

	if (!gx_emit(e, test->arg))
		return false;
	if (kind == IS_UNKNOWN || kind == IS_NOT_UNKNOWN)
		gx_emit_op(e, GX_OP_IS_NULL);
	else
		gx_emit_with(e, GX_OP_COALESCE, kind == IS_FALSE || kind == IS_NOT_FALSE);
	return (kind != IS_FALSE && kind != IS_NOT_TRUE && kind != IS_NOT_UNKNOWN) ||
		   gx_emit_op(e, GX_OP_NOT);
}

static bool
emit_null_if(GxEmitter *e, const NullIfExpr *test)
{
	return gx_emit(e, linitial(test->args)) && gx_emit_constant(e, gx_null()) &&
		   emit_call(e, operator_name(test->opno), BOOLOID, test->args) &&
		   gx_emit_op(e, GX_OP_CHOOSE);
}

/* IN and NOT IN. */
static bool
emit_list_test(GxEmitter *e, const ScalarArrayOpExpr *test)
{
	const char *name = operator_name(test->opno);

	return name != NULL && strcmp(name, test->useOr ? "=" : "<>") == 0 &&
		   gx_emit_membership(e, linitial(test->args), lsecond(test->args)) &&
		   (test->useOr || gx_emit_op(e, GX_OP_NOT));
}

static bool
emit_node(GxEmitter *e, const Expr *node)
{
	Oid type = gx_formula_type(node);

	switch (nodeTag(node))
	{
		case T_Var:
		case T_Const:
			return emit_leaf(e, node);
		case T_RelabelType:
			node = ((const RelabelType *) node)->arg;
			return gx_formula_type(node) == type && gx_emit(e, node);
		case T_OpExpr:
			return emit_call(e, operator_name(((const OpExpr *) node)->opno), type,
							 ((const OpExpr *) node)->args);
		case T_FuncExpr:
			return emit_call(e, function_name(((const FuncExpr *) node)->funcid), type,
							 ((const FuncExpr *) node)->args);
		case T_ScalarArrayOpExpr:
			return emit_list_test(e, (const ScalarArrayOpExpr *) node);
		case T_BoolExpr:
			return emit_logic(e, (const BoolExpr *) node);
		case T_NullTest:
			return emit_null_test(e, (const NullTest *) node);
		case T_BooleanTest:
			return emit_boolean_test(e, (const BooleanTest *) node);
		case T_CaseExpr:
			return emit_case(e, (const CaseExpr *) node);
		case T_CaseTestExpr:
			return emit_case_operand(e);
		case T_NullIfExpr:
			return emit_null_if(e, (const NullIfExpr *) node);
		case T_CoalesceExpr:
			return emit_chain(e, GX_OP_COALESCE, ((const CoalesceExpr *) node)->args, false);
		case T_MinMaxExpr:
			return !type_is_enum(type) &&
				   emit_chain(e,
							  ((const MinMaxExpr *) node)->op == IS_LEAST ? GX_OP_LEAST
																		  : GX_OP_GREATEST,
							  ((const MinMaxExpr *) node)->args, false);
		default:
			return false;
	}
}

bool
gx_emit(GxEmitter *e, const Expr *expression)
{
	Oid type = gx_formula_type(expression);
	uint32 start = e->length;
	bool loose = e->loose;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (!emit_node(e, expression) || e->length > GX_PROGRAM_MAX_LENGTH || !fold_constant(e, start))
		return false;

	/* Bounds nearly always settle a comparison or a rounding. */
	if (type != FLOAT4OID && type != FLOAT8OID && type != NUMERICOID)
		e->loose = loose;
	return true;
}
