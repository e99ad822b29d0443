/*
 * compare.c
 *	  Plans comparisons between the rows of two tables as part of a pattern.
 *
 * A scan of each such table computes its sides for every row, and the engine picks among those rows
 * as it extends a match. See exec/values.c.
 */
#include "postgres.h"

#include "access/transam.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "graph/value.h"
#include "graph/plan/pattern.h"

int
gx_join_write_comparison(GxComparison *next, int left, int right, int strategy)
{
	if (strategy == GX_NOT_EQUAL)
		*next = (GxComparison){left, right, GX_COMPARE_DIFFERENT};
	else if (strategy == BTLessStrategyNumber)
		*next = (GxComparison){left, right, GX_COMPARE_LESS};
	else if (strategy == BTGreaterStrategyNumber)
		*next = (GxComparison){right, left, GX_COMPARE_LESS};
	else if (strategy == BTGreaterEqualStrategyNumber)
		*next = (GxComparison){right, left, GX_COMPARE_LESS_OR_EQUAL};
	else
		*next = (GxComparison){left, right, GX_COMPARE_LESS_OR_EQUAL};

	/* The engine has no equality of values, so a = b is a <= b and b <= a. */
	if (strategy != BTEqualStrategyNumber)
		return 1;
	next[1] = (GxComparison){right, left, GX_COMPARE_LESS_OR_EQUAL};
	return 2;
}

static bool
has_invalid_inputs(Oid function, void *context)
{
	return function >= FirstNormalObjectId || !get_func_leakproof(function);
}

/* Whether a node is a built-in sum, product, division by a constant or implicit cast. */
static bool
is_arithmetic(const Node *node)
{
	const OpExpr *call = (const OpExpr *) node;
	const char *name;

	if (IsA(node, FuncExpr))
		return ((const FuncExpr *) node)->funcid < FirstNormalObjectId &&
			   ((const FuncExpr *) node)->funcformat == COERCE_IMPLICIT_CAST;
	if (!IsA(node, OpExpr) || call->opno >= FirstNormalObjectId)
		return false;
	name = get_opname(call->opno);
	return name[1] == '\0' && (strchr("+-*", name[0]) != NULL ||
							   (strchr("/%", name[0]) != NULL && IsA(llast(call->args), Const)));
}

/*
 * Whether an expression may raise an error other than overflow. It would be computed for rows that
 * join nothing, and only errors from built-in arithmetic are safe to catch there.
 */
static bool
may_fail(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, CoerceToDomain) || IsA(node, XmlExpr) ||
		(!is_arithmetic(node) && check_functions_in_node(node, has_invalid_inputs, NULL)))
		return true;
	return expression_tree_walker(node, may_fail, context);
}

/* The member from whose rows alone a scan can compute an operand, or -1. */
static int
member_computing(const GxJoinPattern *pattern, Node *operand)
{
	List *columns = pull_var_clause(operand, PVC_INCLUDE_PLACEHOLDERS);
	int number = columns != NIL ? gx_join_member_of(pattern, linitial(columns)) : 0;
	const GxJoinMember *member = &pattern->members[number];
	ListCell *cell;

	if (columns == NIL || contain_subplans(operand) || may_fail(operand, NULL) ||
		member->role != GX_ROLE_INNER || member->keys[GX_SOURCE] == 0 ||
		(member->keys[GX_TARGET] == 0 &&
		 ((GxJoinLeaf *) linitial(member->leaves))->index->nkeycolumns > 1))
		return -1;
	foreach(cell, columns)
		if (gx_join_member_of(pattern, lfirst(cell)) != number ||
			!gx_join_has_column(member, lfirst_node(Var, cell)->varattno))
			return -1;
	return number;
}

static bool
is_float(Oid type)
{
	return type == FLOAT4OID || type == FLOAT8OID;
}

/* Whether the keys of two types order as the values do. */
static bool
keys_compare(Oid left, Oid right)
{
	return left == right || (is_float(left) && is_float(right)) ||
		   (gx_value_kind(left) == GX_VALUE_INTEGER && gx_value_kind(right) == GX_VALUE_INTEGER);
}

static GxJoinField
field_for(Oid type, Oid collation)
{
	if (gx_value_kind(type) == GX_VALUE_INTEGER || is_float(type) || type == DATEOID ||
		type == TIMEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID)
		return (GxJoinField){type};
	return (GxJoinField){type, collation, lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr};
}

/* The number of an operand's value, which is added if it is new. */
static int
value_number(GxJoinPattern *pattern, int member, Node *operand, Oid collation)
{
	GxJoinSpec *spec = &pattern->spec;
	GxJoinField field = field_for(exprType(operand), collation);

	for (int i = 0; i < spec->nvalues; i++)
		if (equal(list_nth(pattern->values, i), operand) &&
			spec->fields[i].collation == field.collation)
			return i;
	if (!pattern->members[member].valued)
		spec->tables[member].choice = (uint8) spec->nchoices++;
	pattern->members[member].valued = true;
	pattern->values = lappend(pattern->values, operand);
	spec->fields[spec->nvalues] = field;
	spec->values[spec->nvalues] = (GxJoinValue){member};
	return spec->nvalues++;
}

/* Whether a request surely holds the values of two more members, though their tables double. */
static bool
has_room(const GxJoinPattern *pattern, const int *members)
{
	double rows =
		pattern->members[members[0]].rel->tuples + pattern->members[members[1]].rel->tuples;

	for (int i = 0; i < pattern->spec.nvalues; i++)
		rows += pattern->members[pattern->spec.values[i].table].rel->tuples;
	return 2 * rows * (GX_ROW_ENDS + 2) * sizeof(GxKey) < GX_MESSAGE_LIMIT;
}

bool
gx_join_compare_values(GxJoinPattern *pattern, const RestrictInfo *clause)
{
	const OpExpr *call = (const OpExpr *) clause->clause;
	GxJoinSpec *spec = &pattern->spec;
	int members[2];
	int values[2];
	int strategy;

	if (!IsA(call, OpExpr) || list_length(call->args) != 2 || !op_strict(call->opno) ||
		!keys_compare(exprType(linitial(call->args)), exprType(lsecond(call->args))) ||
		spec->nvertices + spec->nchoices + 2 > GX_PATTERN_MAX_VERTICES ||
		spec->nvalues + 2 > GX_JOIN_MAX_VALUES ||
		spec->nvalue_comparisons + 2 > (int) lengthof(spec->value_comparisons))
		return false;
	strategy = gx_default_strategy(call->opno, exprType(linitial(call->args)));
	for (int side = 0; side < 2; side++)
		members[side] = member_computing(pattern, list_nth(call->args, side));
	if (strategy == 0 || members[0] < 0 || members[1] < 0 || members[0] == members[1] ||
		!has_room(pattern, members) ||
		!OidIsValid(lookup_type_cache(exprType(linitial(call->args)), TYPECACHE_LT_OPR)->lt_opr))
		return false;
	for (int side = 0; side < 2; side++)
		values[side] =
			value_number(pattern, members[side], list_nth(call->args, side), call->inputcollid);
	spec->nvalue_comparisons += gx_join_write_comparison(
		&spec->value_comparisons[spec->nvalue_comparisons], values[0], values[1], strategy);
	return true;
}

typedef struct Translation
{
	const GxJoinLeaf *leaf; /* of the member whose columns they are */
	Index scanned;			/* the same table, where its relation is scanned */
} Translation;

static Node *
translate_columns(Node *node, Translation *translation)
{
	const Var *var = (const Var *) node;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, translate_columns, translation);
	return (Node *) makeVar((int) translation->scanned,
							gx_join_leaf_column(translation->leaf, var->varattno), var->vartype,
							var->vartypmod, var->varcollid, 0);
}

/* A member's expression as each scan of its relation computes it. */
static List *
expression_by_leaf(const GxJoinPattern *pattern, int member, Node *expression)
{
	List *expressions = NIL;
	int first = 0;
	ListCell *own;
	ListCell *scanned;

	while (pattern->spec.tables[first].relation != pattern->spec.tables[member].relation)
		first++;
	forboth(own, pattern->members[member].leaves, scanned, pattern->members[first].leaves)
	{
		Translation translation = {lfirst(own), ((GxJoinLeaf *) lfirst(scanned))->rel->relid};

		expressions = lappend(expressions, translate_columns(expression, &translation));
	}
	return expressions;
}

void
gx_join_share_fields(GxJoinPattern *pattern)
{
	GxJoinSpec *spec = &pattern->spec;

	for (int i = 0; i < spec->nvalues; i++)
	{
		GxJoinValue *value = &spec->values[i];
		List *expressions = expression_by_leaf(pattern, value->table, list_nth(pattern->values, i));
		GxJoinField field = spec->fields[i];

		field.relation = spec->tables[value->table].relation;
		while (value->field < spec->nfields &&
			   (spec->fields[value->field].relation != field.relation ||
				spec->fields[value->field].collation != field.collation ||
				!equal(list_nth(pattern->fields, value->field), expressions)))
			value->field++;
		spec->tables[value->table].fields |= 1 << value->field;
		if (value->field < spec->nfields)
			continue;
		spec->fields[spec->nfields++] = field;
		pattern->fields = lappend(pattern->fields, expressions);
	}
}
