/*
 * formulas.c
 *	  Translates a row join's expressions for the column program.
 *
 * The program has no strings, and only bounds for numerics. But a stored string has a key and a
 * stored numeric has digits, so their comparisons are first rewritten as those of bigints.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/namespace.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "graph/rowjoin/builder.h"
#include "graph/value.h"
#include "scan/ordinal.h"
#include "scan/translate.h"

/*
 * A conversion is marked as a cast to bigints that has a collation, which no real one has. equal()
 * reads that field, so two conversions of one value stay two arguments.
 */
static Expr *
conversion(Node *operand, Oid type, GxArgumentKind kind, int scale)
{
	CoerceViaIO *cast = makeNode(CoerceViaIO);

	cast->arg = (Expr *) operand;
	cast->resulttype = type;
	cast->resultcollid = 1u << 16 | kind << 8 | scale;
	cast->location = -1;
	return (Expr *) cast;
}

static bool
is_conversion(const Expr *expression)
{
	const CoerceViaIO *cast = (const CoerceViaIO *) expression;

	return IsA(cast, CoerceViaIO) && OidIsValid(cast->resultcollid) &&
		   (cast->resulttype == INT8OID || cast->resulttype == INT8ARRAYOID);
}

/* A conversion takes any value. */
static bool
cannot_fail(const Node *argument)
{
	if (is_conversion((const Expr *) argument))
		argument = (const Node *) ((const CoerceViaIO *) argument)->arg;
	return gx_argument_cannot_fail(argument);
}

Expr *
gx_stored_column(const Var *column)
{
	return conversion((Node *) column, INT8OID, GX_ARGUMENT_VALUE, 0);
}

static Oid
bigint_operator(const char *name)
{
	return OpernameGetOprid(list_make2(makeString("pg_catalog"), makeString(pstrdup(name))),
							INT8OID, INT8OID);
}

static Expr *
operation(const char *name, Expr *left, Expr *right)
{
	Oid oid = bigint_operator(name);

	return make_opclause(oid, get_op_rettype(oid), false, left, right, InvalidOid, InvalidOid);
}

Expr *
gx_bigint_operation(const char *name, Expr *left, int64 right)
{
	return operation(name, left,
					 (Expr *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64),
										Int64GetDatum(right), false, true));
}

static const Var *
stored_operand(const GxRowBuilder *builder, Node *operand)
{
	const Var *column = gx_operand_column(operand);

	return column != NULL && gx_row_is_stored(builder, column) ? column : NULL;
}

static bool
is_fixed(Node *operand)
{
	return !contain_var_clause(operand) && !contain_subplans(operand);
}

/* The scale of an operand that is a numeric with stored digits, or -1. */
static int
digits_scale(const GxRowBuilder *builder, Node *operand)
{
	const Var *column = stored_operand(builder, operand);

	return column != NULL && gx_column_type(column).base == NUMERICOID
			   ? gx_column_type(column).scale
			   : -1;
}

Expr *
gx_exact_digits(const GxRowBuilder *builder, Node *expression, int *scale)
{
	const OpExpr *call = (const OpExpr *) expression;
	Oid function = IsA(call, OpExpr) ? get_opcode(call->opno) : InvalidOid;
	Expr *left;
	Expr *right;
	int other;

	/* The digits of NaN are the greatest bigint. */
	if ((*scale = digits_scale(builder, expression)) >= 0)
		return gx_bigint_operation(
			"+", gx_bigint_operation("+", gx_stored_column(gx_operand_column(expression)), 1), -1);
	if (function != F_NUMERIC_ADD && function != F_NUMERIC_SUB)
		return NULL;
	left = gx_exact_digits(builder, linitial(call->args), scale);
	right = gx_exact_digits(builder, lsecond(call->args), &other);
	return left != NULL && right != NULL && other == *scale
			   ? operation(function == F_NUMERIC_ADD ? "+" : "-", left, right)
			   : NULL;
}

static Expr *
string_operand(const GxRowBuilder *builder, Node *operand, Oid type)
{
	const Var *column = stored_operand(builder, operand);

	if (column != NULL && type == INT8OID && gx_is_stored_as_string(gx_column_type(column)))
		return gx_stored_column(column);
	return is_fixed(operand) ? conversion(operand, type, GX_ARGUMENT_KEY, 0) : NULL;
}

static Expr *
compare_strings(const GxRowBuilder *builder, Expr *clause)
{
	GxKeyTest test = gx_key_test(&(RestrictInfo){.clause = clause});
	const char *name = test.strategy == GX_NOT_EQUAL ? "<>" : "=";
	ScalarArrayOpExpr *any;
	Expr *left;
	Expr *right;

	if (test.strategy == 0 || gx_value_kind(test.types[0]) == GX_VALUE_INTEGER)
		return NULL;
	left = string_operand(builder, test.operands[0], INT8OID);
	right = string_operand(builder, test.operands[1], test.array ? INT8ARRAYOID : INT8OID);
	if (left == NULL || right == NULL)
		return NULL;
	if (!test.array)
		return operation(name, left, right);
	any = makeNode(ScalarArrayOpExpr);
	any->opno = bigint_operator(name);
	any->useOr = true;
	any->args = list_make2(left, right);
	return (Expr *) any;
}

/* x > c just when its digits exceed those of c rounded down, and so on. */
static Expr *
compare_numerics(const GxRowBuilder *builder, const OpExpr *call)
{
	static const struct
	{
		const char *name;
		GxArgumentKind kind;
	} ways[] = {[BTLessStrategyNumber] = {"<", GX_ARGUMENT_CEILING},
				[BTLessEqualStrategyNumber] = {"<=", GX_ARGUMENT_FLOOR},
				[BTEqualStrategyNumber] = {"=", GX_ARGUMENT_DIGITS},
				[BTGreaterEqualStrategyNumber] = {">=", GX_ARGUMENT_CEILING},
				[BTGreaterStrategyNumber] = {">", GX_ARGUMENT_FLOOR},
				[GX_NOT_EQUAL] = {"<>", GX_ARGUMENT_DIGITS}};
	int side = digits_scale(builder, linitial(call->args)) < 0;
	int scale = digits_scale(builder, list_nth(call->args, side));
	int strategy = scale < 0 ? 0 : gx_default_strategy(call->opno, NUMERICOID);
	Node *other = list_nth(call->args, !side);
	Expr *right;

	if (strategy == 0)
		return NULL;
	if (side && strategy != GX_NOT_EQUAL)
		strategy = BTMaxStrategyNumber + 1 - strategy;
	if (digits_scale(builder, other) == scale)
		right = gx_stored_column(gx_operand_column(other));
	else if (is_fixed(other))
		right = conversion(other, INT8OID, ways[strategy].kind, scale);
	else
		return NULL;
	return operation(ways[strategy].name,
					 gx_stored_column(gx_operand_column(list_nth(call->args, side))), right);
}

/* The relation whose rows an operand is the ctid of, if that is one table read by an inner join; or
 * -1. */
static int
relation_of_ctid(const GxRowBuilder *builder, const Var *column)
{
	int member;

	if (!IsA(column, Var) || column->varattno != SelfItemPointerAttributeNumber)
		return -1;
	member = gx_row_member_of(builder, column);
	if (builder->spec.tables[member].given || builder->members[member].role != GX_ROLE_INNER ||
		list_length(builder->members[member].leaves) != 1)
		return -1;
	return builder->spec.tables[member].source;
}

/* Two rows of one relation are the same just when their places are. Cypher's patterns ask that. */
static Expr *
compare_places(const GxRowBuilder *builder, const OpExpr *call)
{
	int relation =
		get_opcode(call->opno) == F_TIDNE ? relation_of_ctid(builder, linitial(call->args)) : -1;

	if (relation < 0 || relation != relation_of_ctid(builder, lsecond(call->args)))
		return NULL;
	return operation("<>", gx_stored_column(linitial(call->args)),
					 gx_stored_column(lsecond(call->args)));
}

static Node *
compare_as_bigints(Node *node, void *builder)
{
	Expr *rewritten = NULL;

	/* PostgreSQL's walkers cannot start from an arm of a CASE. */
	if (node == NULL || is_conversion((Expr *) node) ||
		(!IsA(node, CaseWhen) && !IsA(node, List) && !contain_var_clause(node)))
		return node;
	if (IsA(node, OpExpr) || IsA(node, ScalarArrayOpExpr))
		rewritten = compare_strings(builder, (Expr *) node);
	if (rewritten == NULL && IsA(node, OpExpr) && list_length(((OpExpr *) node)->args) == 2)
		rewritten = compare_numerics(builder, (OpExpr *) node);
	if (rewritten == NULL && IsA(node, OpExpr))
		rewritten = compare_places(builder, (OpExpr *) node);
	return rewritten != NULL ? (Node *) rewritten
							 : expression_tree_mutator(node, compare_as_bigints, builder);
}

typedef struct Translation
{
	GxRowBuilder *builder;
	GxRowExpression *into;
} Translation;

static int
find_input(Expr *expression, void *context)
{
	const Translation *translation = context;
	GxRowExpression *into = translation->into;
	bool stored = is_conversion(expression);
	const Var *column = (const Var *) (stored ? ((CoerceViaIO *) expression)->arg : expression);
	const uint8 *known;
	GxStoredType type;
	uint8 scale = GX_AS_STORED;
	int input;

	if (!IsA(column, Var) || !(gx_row_is_stored(translation->builder, column) ||
							   (stored && column->varattno == SelfItemPointerAttributeNumber)))
		return -1;
	type = gx_column_type(column);

	/* An OID is stored as the integer that it may be altered into, which is not its ordinal. */
	if (!stored && type.base == OIDOID)
		return -1;
	if (!stored && type.base == NUMERICOID)
		scale = type.scale < 0 ? GX_AS_NEAREST : (uint8) type.scale;
	input = gx_row_input(translation->builder, column, scale);
	if (input >= 0 && (known = memchr(into->inputs, input, into->ninputs)) != NULL)
		return (int) (known - into->inputs);
	if (input < 0 || into->ninputs == GX_PROGRAM_MAX_INPUTS)
		return -1;
	into->inputs[into->ninputs] = (uint8) input;
	return into->ninputs++;
}

List *
gx_row_unwrap_arguments(GxRowBuilder *builder)
{
	List *operands = NIL;
	ListCell *cell;

	foreach(cell, builder->arguments)
	{
		const CoerceViaIO *cast = lfirst(cell);
		Oid mark = is_conversion(lfirst(cell)) ? cast->resultcollid : 0;

		builder->spec.arguments[foreach_current_index(cell)] =
			(GxArgumentSpec){(uint8) (mark >> 8), (uint8) mark};
		operands = lappend(operands, mark != 0 ? cast->arg : lfirst(cell));
	}
	return operands;
}

Expr *
gx_row_translate(GxRowBuilder *builder, Expr *expression, bool conditional, GxRowExpression *into,
				 bool *exact)
{
	Translation translation = {builder, into};
	GxTranslator translator = {find_input, &translation, list_copy(builder->arguments),
							   .cannot_fail = cannot_fail, .conditional = conditional};
	int ninputs = builder->spec.ninputs;
	Expr *formula;

	*into = (GxRowExpression){.owner = GX_NO_TABLE};
	formula =
		gx_translate(&translator, (Expr *) compare_as_bigints((Node *) expression, builder), exact);
	if (formula == NULL || list_length(translator.arguments) > GX_ROW_MAX_ARGUMENTS)
	{
		builder->spec.ninputs = ninputs;
		return NULL;
	}
	builder->arguments = translator.arguments;
	builder->spec.narguments = list_length(builder->arguments);
	return formula;
}
