/*
 * policy.c
 *	  Writes a table's policy into a request, as a condition on the columns of a graph index.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "graph/plan/clause.h"
#include "graph/policy.h"
#include "graph/rowjoin/builder.h"
#include "scan/ordinal.h"
#include "scan/sublink.h"
#include "scan/translate.h"
#include "store/policy.h"

typedef struct Translation
{
	const GxQuery *query;
	const GxQueryPart *part;
	GxEdgeCondition condition;
} Translation;

/* Evaluates the operands that are the same for all rows, but none within a CASE or the like. */
static Node *
insert_values(Node *node, void *policy)
{
	if (node == NULL || IsA(node, Const))
		return node;
	if (!IsA(node, List) && gx_policy_is_constant(node))
		return (Node *) gx_policy_evaluate(policy, node);
	if (IsA(node, List) || IsA(node, BoolExpr) || IsA(node, OpExpr) || IsA(node, DistinctExpr) ||
		IsA(node, ScalarArrayOpExpr))
		return expression_tree_mutator(node, insert_values, policy);
	return node;
}

static bool
is_string(Oid type)
{
	return type == TEXTOID || type == VARCHAROID || type == UUIDOID;
}

static Node *
make_any(Oid comparison, Oid collation, void *column, void *array)
{
	ScalarArrayOpExpr *any = makeNode(ScalarArrayOpExpr);

	any->opno = comparison;
	any->useOr = true;
	any->inputcollid = collation;
	any->args = list_make2(column, array);
	return (Node *) any;
}

/* Only below AND and OR, where it does no harm that an EXISTS becomes NULL for a NULL. */
static Node *
list_subqueries(Node *node, void *context)
{
	GxKeyComparison comparison;
	SubLink *keys;
	Oid element;

	if (IsA(node, List) || is_andclause(node) || is_orclause(node))
		return expression_tree_mutator(node, list_subqueries, context);
	keys = gx_read_sublink(node, &comparison);
	if (keys == NULL || !gx_policy_is_constant((Node *) keys))
		return node;
	element = get_element_type(exprType((Node *) keys));
	return element == exprType(comparison.key) || is_string(element)
			   ? make_any(comparison.opno, comparison.collation, comparison.column, keys)
			   : node;
}

/*
 * The policy as the planner would have it, or NULL if a subquery remains. It is made once for all
 * partitions. A tree of indexes shares its policy with no other, so by_index is free to hold it.
 */
static Node *
simplified(GxPolicy *policy)
{
	if (policy->by_index == NIL)
	{
		MemoryContext caller = MemoryContextSwitchTo(policy->context);
		Node *condition = insert_values(
			list_subqueries((Node *) make_ands_explicit(policy->conditions), NULL), policy);

		policy->by_index = list_make1(
			checkExprHasSubLink(condition) ? NULL : expression_planner((Expr *) condition));
		MemoryContextSwitchTo(caller);
	}
	return linitial(policy->by_index);
}

/* The place of a column in a part's index, as a GxEdgeCondition numbers it; or -1. */
static int
place_of(const GxQueryPart *part, const Var *column)
{
	const FormData_pg_index *index = part->view->index->rd_index;
	AttrNumber number = get_attnum(RelationGetRelid(part->heap),
								   get_attname(part->policy->table, column->varattno, false));

	for (int place = 0; place < index->indnatts; place++)
		if (index->indkey.values[place] == number)
			return place < index->indnkeyatts ? place
											  : GX_GRAPH_COLUMNS + place - index->indnkeyatts;
	return -1;
}

static bool
has_policy_columns(const GxQueryPart *part)
{
	ListCell *cell;

	foreach(cell, pull_vars_of_level((Node *) part->policy->conditions, 0))
		if (lfirst_node(Var, cell)->varattno <= 0 || place_of(part, lfirst(cell)) < 0)
			return false;
	return true;
}

/* A comparison of a string column with constants as one of their keys. Others stay as they are. */
static Node *
compare_keys(const Translation *translation, Node *clause)
{
	GxKeyTest test = gx_key_test(&(RestrictInfo){.clause = (Expr *) clause});
	int side = test.strategy != 0 && !test.array && IsA(test.operands[0], Const);
	const Var *column = test.strategy != 0 ? gx_operand_column(test.operands[side]) : NULL;
	const Const *values = (const Const *) test.operands[!side];
	ArrayBuildState *array;
	OpExpr *comparison;
	GxBuffer keys;
	size_t count;

	if (column == NULL || !is_string(getBaseType(column->vartype)) || !IsA(values, Const))
		return clause;
	gx_buffer_init(&keys);
	gx_values_append(
		&keys, &translation->query->keys,
		(GxValues){test.types[!side], test.array, values->constisnull, values->constvalue});
	count = keys.sink.size / sizeof(GxKey);
	comparison = (OpExpr *) gx_bigint_operation(
		test.strategy == GX_NOT_EQUAL ? "<>" : "=",
		(Expr *) makeVar(1, column->varattno, INT8OID, -1, InvalidOid, 0),
		count == 1 ? *(const GxKey *) keys.bytes : 0);
	if (count == 1)
		return (Node *) comparison;
	array = initArrayResult(INT8OID, CurrentMemoryContext, false);
	for (size_t i = 0; i < count; i++)
		accumArrayResult(array, Int64GetDatum(((const GxKey *) keys.bytes)[i]), false, INT8OID,
						 CurrentMemoryContext);
	return make_any(comparison->opno, InvalidOid, linitial(comparison->args),
					makeConst(INT8ARRAYOID, -1, InvalidOid, -1,
							  makeArrayResult(array, CurrentMemoryContext), false, false));
}

/* Only below AND and OR, where it does no harm that a NULL has no key and so gives false. */
static Node *
compare_strings(Node *node, void *translation)
{
	return IsA(node, List) || is_andclause(node) || is_orclause(node)
			   ? expression_tree_mutator(node, compare_strings, translation)
			   : compare_keys(translation, node);
}

static int
find_input(Expr *expression, void *context)
{
	Translation *translation = context;
	const Var *column = (const Var *) expression;

	if (!IsA(column, Var) || !(gx_is_dimension(column->vartype) || is_string(column->vartype)))
		return -1;
	return gx_condition_input(&translation->condition, place_of(translation->part, column),
							  column->vartype);
}

static GxSpan
append_condition(GxQuery *query, const GxQueryPart *part)
{
	Translation translation = {query, part};
	GxTranslator translator = {find_input, &translation, .conditional = true};
	Node *condition = has_policy_columns(part) ? simplified(part->policy) : NULL;
	NullableDatum *arguments;
	GxInstruction *code;
	Expr *formula;
	uint32 length;
	ListCell *cell;

	if (condition == NULL ||
		(formula = gx_translate(&translator, (Expr *) compare_strings(condition, &translation),
								&(bool){false})) == NULL)
		return (GxSpan){0};
	arguments = palloc(list_length(translator.arguments) * sizeof(NullableDatum));
	foreach(cell, translator.arguments)
	{
		const Const *value = gx_policy_evaluate(part->policy, lfirst(cell));

		arguments[foreach_current_index(cell)] =
			(NullableDatum){value->constvalue, value->constisnull};
	}
	code = gx_formula_compile(formula, arguments, &length);
	translation.condition.code =
		gx_message_append(&query->request, code, length, sizeof(GxInstruction));
	return gx_message_append(&query->request, &translation.condition, 1, sizeof(GxEdgeCondition));
}

bool
gx_query_needs_policy_mask(GxQuery *query, GxQueryPart *part)
{
	if (part->policy == NULL)
		return false;
	if (!part->translated && !query->undecided)
		part->condition = append_condition(query, part);
	part->translated = true;
	return part->condition.count == 0;
}
