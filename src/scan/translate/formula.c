/*
 * formula.c
 *	  Makes a formula of an expression, and instructions of a formula.
 */
#include "postgres.h"

#include "access/transam.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/numeric.h"
#include "utils/timestamp.h"

#include "scan/translate/emit.h"

/* An interval's parts may be this long, so that their sum cannot overflow. */
#define MAX_INTERVAL_DAYS 10000000

typedef struct Rewriting
{
	GxTranslator *translator;
	bool conditional; /* PostgreSQL may not evaluate what is here */
	bool declined;
} Rewriting;

/* Whether an expression has no value of its own when the scan starts. */
static bool
reads_row(Node *node, void *context)
{
	if (node == NULL)
		return false;
	switch (nodeTag(node))
	{
		case T_Var:
		case T_PlaceHolderVar:
		case T_CaseTestExpr:
		case T_Aggref:
		case T_GroupingFunc:
		case T_WindowFunc:
		case T_SubLink:
		case T_SubPlan:
		case T_AlternativeSubPlan:
			return true;
		default:
			return expression_tree_walker(node, reads_row, context);
	}
}

bool
gx_may_skip_operands(const Node *node)
{
	return IsA(node, CaseExpr) || IsA(node, CoalesceExpr) || is_andclause(node) ||
		   is_orclause(node);
}

/*
 * Whether a node is a moment that follows from the clock and constants, as a month ago does. If one
 * fails it always does, like the constant expressions that the planner evaluates in any case.
 */
static bool
is_relative_moment(const Node *node)
{
	const FuncExpr *call = (const FuncExpr *) node;
	const OpExpr *operation = (const OpExpr *) node;
	bool relative = IsA(node, FuncExpr) && call->funcid == F_NOW;
	ListCell *cell;

	if (!(IsA(node, FuncExpr) || IsA(node, OpExpr)) || !gx_is_moment_type(exprType(node)) ||
		(IsA(node, FuncExpr) ? call->funcid : operation->opno) >= FirstGenbkiObjectId)
		return IsA(node, SQLValueFunction);
	foreach(cell, IsA(node, FuncExpr) ? call->args : operation->args)
	{
		if (IsA(lfirst(cell), Const))
			continue;
		if (!is_relative_moment(lfirst(cell)))
			return false;
		relative = true;
	}
	return relative;
}

/* The result of a subquery is a Param too, but the subquery runs only when that is read. */
bool
gx_argument_cannot_fail(const Node *node)
{
	ListCell *cell;

	if (IsA(node, RelabelType))
		return gx_argument_cannot_fail((const Node *) ((const RelabelType *) node)->arg);
	if (!IsA(node, ArrayExpr) || ((const ArrayExpr *) node)->multidims)
		return IsA(node, Const) || is_relative_moment(node) ||
			   (IsA(node, Param) && ((const Param *) node)->paramkind == PARAM_EXTERN);
	foreach(cell, ((const ArrayExpr *) node)->elements)
		if (!gx_argument_cannot_fail(lfirst(cell)))
			return false;
	return true;
}

static Node *
leaf(int kind, int number, const Node *node)
{
	return (Node *) makeVar(kind, (AttrNumber) (number + 1), exprType(node), exprTypmod(node),
							exprCollation(node), 0);
}

static Node *
argument(GxTranslator *translator, Node *node)
{
	ListCell *cell;

	foreach(cell, translator->arguments)
		if (equal(lfirst(cell), node))
			return leaf(GX_FORMULA_ARGUMENT, foreach_current_index(cell), node);
	translator->arguments = lappend(translator->arguments, node);
	return leaf(GX_FORMULA_ARGUMENT, list_length(translator->arguments) - 1, node);
}

static Node *rewrite(Node *node, Rewriting *rewriting);

/* Under a conditional node, the program itself computes what could fail, for each row. */
static Node *
rewrite_operands(Node *node, Rewriting *rewriting)
{
	bool conditional = rewriting->conditional;

	rewriting->conditional |= gx_may_skip_operands(node);
	node = expression_tree_mutator(node, rewrite, rewriting);
	rewriting->conditional = conditional;
	return node;
}

static Node *
rewrite(Node *node, Rewriting *rewriting)
{
	GxTranslator *translator = rewriting->translator;
	bool (*cannot_fail)(const Node *) =
		translator->cannot_fail != NULL ? translator->cannot_fail : gx_argument_cannot_fail;
	int input;

	if (node == NULL || IsA(node, Const) || IsA(node, CaseTestExpr) || rewriting->declined)
		return node;
	if (IsA(node, List) || IsA(node, CaseWhen))
		return rewrite_operands(node, rewriting);
	if (!reads_row(node, NULL))
		return !rewriting->conditional || cannot_fail(node) ? argument(translator, node)
															: rewrite_operands(node, rewriting);
	if ((input = translator->input((Expr *) node, translator->context)) >= 0)
		return leaf(GX_FORMULA_INPUT, input, node);
	rewriting->declined = IsA(node, Var) || IsA(node, PlaceHolderVar) || IsA(node, SubLink) ||
						  IsA(node, SubPlan) || IsA(node, AlternativeSubPlan) || IsA(node, Aggref);
	return rewriting->declined ? node : rewrite_operands(node, rewriting);
}

static bool
emit_formula(GxEmitter *e, const Expr *formula)
{
	Oid type = gx_formula_type(formula);
	const Var *var = (const Var *) formula;

	e->loose = type == INTERVALOID;
	if (IsA(formula, Var) && var->varno == GX_FORMULA_INPUT)
	{
		e->loose = type == NUMERICOID;
		gx_emit_instruction(e, GX_OP_INPUT, var->varattno - 1, 0, 0);
	}
	else if (!(gx_is_dimension(type) || type == NUMERICOID || type == INTERVALOID) ||
			 !gx_emit(e, formula))
		return false;
	return gx_program_is_valid(e->code, e->length, GX_PROGRAM_MAX_INPUTS);
}

Expr *
gx_translate(GxTranslator *translator, Expr *expression, bool *exact)
{
	int narguments = list_length(translator->arguments);
	Rewriting rewriting = {translator, translator->conditional};
	GxEmitter e = {.planning = true};
	Expr *formula;

	if (contain_volatile_functions((Node *) expression) ||
		expression_returns_set((Node *) expression))
		return NULL;
	formula = (Expr *) rewrite((Node *) expression, &rewriting);
	if (rewriting.declined || !emit_formula(&e, formula))
	{
		translator->arguments = list_truncate(translator->arguments, narguments);
		return NULL;
	}
	pfree(e.code);
	*exact = !e.loose;
	return formula;
}

GxInstruction *
gx_formula_compile(const Expr *formula, const NullableDatum *arguments, uint32 *length)
{
	GxEmitter e = {.arguments = arguments};

	if (!emit_formula(&e, formula))
	{
		e.length = 0;
		gx_emit_constant(&e, gx_unknown());
	}
	*length = e.length;
	return e.code;
}

/* The only exact numerics are whole numbers, such as a year. */
Datum
gx_formula_value(Oid type, int64 ordinal)
{
	if (type == NUMERICOID)
		return NumericGetDatum(int64_to_numeric((int64) gx_float8_of(ordinal)));
	return gx_ordinal_value(type, ordinal);
}

static GxInterval
numeric_bounds(Datum value)
{
	double number = strtod(numeric_normalize(DatumGetNumeric(value)), NULL);
	int64 ordinal = gx_float8_ordinal(number);

	if (fabs(number) < 9e15 && number == rint(number) &&
		DatumGetBool(DirectFunctionCall2(numeric_eq, value, gx_formula_value(NUMERICOID, ordinal))))
		return gx_exactly(ordinal);
	return fabs(number) > 1e-300 && fabs(number) < 1e300 ? gx_between(ordinal - 1, ordinal + 1)
														 : gx_unknown();
}

static GxInterval
interval_length(const Interval *span)
{
	int64 most = MAX_INTERVAL_DAYS * USECS_PER_DAY;

	if (span->month != 0 || span->day < -MAX_INTERVAL_DAYS || span->day > MAX_INTERVAL_DAYS ||
		span->time < -most || span->time > most)
		return gx_unknown();
	return gx_exactly(span->day * USECS_PER_DAY + span->time);
}

GxInterval
gx_formula_interval(Oid type, Datum value, bool null)
{
	if (null)
		return gx_null();
	if (type == NUMERICOID)
		return numeric_bounds(value);
	if (type == INTERVALOID)
		return interval_length(DatumGetIntervalP(value));
	return gx_exactly(gx_value_ordinal(type, value));
}
