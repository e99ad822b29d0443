/*
 * score.c
 *	  Recognises the expressions that a gpu index can compute.
 *
 * The index adds scores, each times a factor, from left to right. An expression qualifies if it
 * rounds exactly as that sum does, or if it is a distance between vectors.
 */
#include "postgres.h"

#include <math.h>

#include "access/transam.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/paths.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "inverted/class/value.h"
#include "inverted/rank/ranking.h"
#include "inverted/vectors/array.h"
#include "inverted/vectors/class.h"
#include "inverted/plan/operand.h"
#include "inverted/plan/path.h"

/* One <#> with what is applied to it alone. */
typedef struct Term
{
	GxPlannedPart part;
	Node *query;
	Node *factor; /* NULL for 1 */
	bool zero_varies;
	Node *operator;
} Term;

GxOperation
gx_as_operation(Node *node)
{
	GxOperation call = {0};
	List *args = NIL;

	if (IsA(node, OpExpr))
	{
		call.function = ((OpExpr *) node)->opfuncid;
		args = ((OpExpr *) node)->args;
	}
	else if (IsA(node, FuncExpr))
	{
		call.function = ((FuncExpr *) node)->funcid;
		args = ((FuncExpr *) node)->args;
	}
	if (args == NIL)
		return (GxOperation){0};
	call.collation = exprInputCollation(node);
	call.first = linitial(args);
	call.second = llast(args);
	return call;
}

double
gx_constant_value(const Node *node)
{
	const Const *constant = (const Const *) node;

	if (!IsA(node, Const) || constant->constisnull ||
		!isfinite(DatumGetFloat8(constant->constvalue)))
		return NAN;
	return DatumGetFloat8(constant->constvalue);
}

static bool
is_rank_function(Oid function)
{
	return gx_function_is(function, gx_text_rank) || gx_function_is(function, gx_array_rank);
}

/* Reads "column <#> query" as a search of one index. */
static bool
read_operator_on(PlannerInfo *root, IndexOptInfo *index, const GxDescription *description,
				 GxOperation call, Term *term)
{
	const GxClass *class =
		gx_function_is(call.function, gx_text_rank) ? &gx_text_class : &gx_array_class;

	/* Terms are equal byte for byte, whichever collation the index has. */
	if (class == &gx_array_class && OidIsValid(call.collation) &&
		!get_collation_isdeterministic(call.collation))
		return false;
	for (int i = 0; i < index->nkeycolumns; i++)
	{
		const GxColumn *column = &description->columns[i];

		if ((column->class == class ||
			 (class == &gx_text_class && column->class == &gx_tsvector_class)) &&
			!column->hashed && match_index_to_operand(call.first, i, index) &&
			gx_is_scan_constant(call.second) && gx_column_serves(root, column, call.second))
		{
			term->part.index = index->indexoid;
			term->part.column = i;
			term->query = call.second;
			return true;
		}
	}
	return false;
}

/* The same on the search's index, or failing that on another that holds the same rows. */
static bool
read_operator(const GxTextSearch *search, GxOperation call, Term *term)
{
	ListCell *cell;

	if (read_operator_on(search->root, search->index, search->description, call, term))
		return true;
	foreach(cell, search->index->rel->indexlist)
	{
		IndexOptInfo *other = lfirst(cell);

		if (other != search->index && gx_is_inverted_index(other) &&
			equal(other->indpred, search->index->indpred) &&
			read_operator_on(search->root, other, gx_planner_describe(other), call, term))
			return true;
	}
	return false;
}

static bool read_term(const GxTextSearch *search, Node *node, Term *term);

/* Reads a product. Two factors would round twice. */
static bool
read_product(const GxTextSearch *search, GxOperation call, Term *term)
{
	bool factor_first = gx_is_scan_constant(call.first);
	Node *factor = factor_first ? call.first : call.second;

	if (term->factor != NULL || !gx_is_scan_constant(factor))
		return false;
	if (exprType(factor) == FLOAT4OID)
		factor = (Node *) makeFuncExpr(F_FLOAT8_FLOAT4, FLOAT8OID, list_make1(factor), InvalidOid,
									   InvalidOid, COERCE_IMPLICIT_CAST);
	term->factor = factor;
	return read_term(search, factor_first ? call.second : call.first, term);
}

static bool
read_term(const GxTextSearch *search, Node *node, Term *term)
{
	GxOperation call = gx_as_operation(node);

	if (IsA(node, CoalesceExpr))
	{
		List *args = ((CoalesceExpr *) node)->args;

		if (list_length(args) != 2 || gx_constant_value(lsecond(args)) != 0)
			return false;
		term->part.null_is_zero = true;
		term->zero_varies |= signbit(gx_constant_value(lsecond(args))) ||
							 !is_rank_function(gx_as_operation(linitial(args)).function);
		return read_term(search, linitial(args), term);
	}
	switch (call.function)
	{
		case F_FLOAT8UM:
			term->part.negated = !term->part.negated;
			return read_term(search, call.first, term);
		case F_FLOAT8MUL:
		case F_FLOAT48MUL:
		case F_FLOAT84MUL:
			return read_product(search, call, term);
		default:
			term->operator= node;
			return IsA(node, OpExpr) && is_rank_function(call.function) &&
				   read_operator(search, call, term);
	}
}

static bool
add_term(GxTextOrder *order, const Term *term)
{
	Node *one = (Node *) makeConst(FLOAT8OID, -1, InvalidOid, sizeof(float8), Float8GetDatum(1),
								   false, FLOAT8PASSBYVAL);
	Node *factor = term->factor != NULL ? term->factor : one;

	/* Worst first is not what the index is for. The scan copes if it happens at run time. */
	if (order->planned.nparts == GX_INV_MAX_PARTS ||
		gx_constant_value(factor) * (term->part.negated ? -1 : 1) < 0)
		return false;
	order->planned.parts[order->planned.nparts++] = term->part;
	order->planned.zero_varies |= term->zero_varies;
	order->operators = lappend(order->operators, term->operator);
	order->queries = lappend(order->queries, term->query);
	order->factors = lappend(order->factors, factor);
	return true;
}

/* Reads a sum in which every addition has a single term on one side. */
static bool
read_sum(const GxTextSearch *search, Node *node, bool negated, GxTextOrder *order)
{
	GxOperation call = gx_as_operation(node);
	bool second_negated = negated != (call.function == F_FLOAT8MI);
	Term term = {.part.negated = negated};
	Term second = {.part.negated = second_negated};

	check_stack_depth();
	if (call.function == F_FLOAT8UM)
		return read_sum(search, call.first, !negated, order);
	if (call.function != F_FLOAT8PL && call.function != F_FLOAT8MI)
		return read_term(search, node, &term) && add_term(order, &term);
	if (read_term(search, call.second, &second))
		return read_sum(search, call.first, negated, order) && add_term(order, &second);
	return read_term(search, call.first, &term) &&
		   read_sum(search, call.second, second_negated, order) && add_term(order, &term);
}

/* Only an index can tell whether a function of two values of another extension's type is one. */
bool
gx_is_distance(Node *node)
{
	GxOperation call = gx_as_operation(node);

	if (call.function < FirstNormalObjectId || exprType(node) != FLOAT8OID)
		return false;
	if (exprType(call.first) >= FirstNormalObjectId &&
		exprType(call.first) == exprType(call.second))
		return call.first != call.second;
	return gx_function_is(call.function, gpu_euclidean_distance) ||
		   gx_function_is(call.function, gpu_cosine_distance);
}

/* Reads the distance between a column of vectors and a constant, which may come in either order. */
static bool
read_distance(const GxTextSearch *search, GxOperation call, GxTextOrder *order)
{
	bool query_first = gx_is_scan_constant(call.first);
	Node *query = query_first ? call.first : call.second;

	order->planned.is_distance = true;
	for (int i = 0; i < search->index->nkeycolumns && gx_is_scan_constant(query); i++)
	{
		const GxColumn *column = &search->description->columns[i];
		int metric;

		if (gx_vector_class(column) == NULL ||
			!match_index_to_operand(query_first ? call.second : call.first, i, search->index))
			continue;
		metric = gx_vector_metric(column, search->index->opfamily[i], call.function);
		if (metric >= 0)
			return add_term(order, &(Term){{search->index->indexoid, i, .metric = metric}, query});
	}
	return false;
}

GxTextOrder *
gx_read_score(const GxTextSearch *search, Node *node, bool descending)
{
	GxTextOrder order = {.planned.descending = descending, .score = (Expr *) node};

	if (gx_is_distance(node)
			? descending || !read_distance(search, gx_as_operation(node), &order)
			: exprType(node) != FLOAT8OID || !read_sum(search, node, descending, &order))
		return NULL;
	for (int i = 0; i < order.planned.nparts; i++)
		if (order.planned.parts[i].index == search->index->indexoid)
			return memcpy(palloc(sizeof(order)), &order, sizeof(order));
	return NULL;
}

typedef struct ScoreSearch
{
	const GxTextSearch *search;
	GxTextOrder *found;
} ScoreSearch;

static bool
find_score(Node *node, void *context)
{
	ScoreSearch *state = context;

	/* A CASE may keep a factor from raising an error, and the scan would evaluate it anyway. */
	if (node == NULL || IsA(node, PlaceHolderVar) || IsA(node, CaseExpr))
		return false;
	if (IsA(node, OpExpr) && ((OpExpr *) node)->opresulttype == FLOAT8OID && !gx_is_distance(node))
		state->found = gx_read_score(state->search, node, false);
	if (state->found != NULL && !gx_order_spans_indexes(&state->found->planned))
		return true;
	state->found = NULL;
	return expression_tree_walker(node, find_score, state);
}

GxTextOrder *
gx_find_score(const GxTextSearch *search, List *expressions)
{
	ScoreSearch state = {search, NULL};

	(void) find_score((Node *) expressions, &state);
	return state.found;
}

/*
 * Casts the first argument of each <#> and each distance to its own type, which computes nothing.
 * pg_trgm's distances have been widened from real.
 */
static Node *
relabel_operands(Node *node, void *context)
{
	List *args = NIL;
	Node *first;

	if (node == NULL)
		return NULL;
	node = expression_tree_mutator(node, relabel_operands, context);
	if (IsA(node, FuncExpr) &&
		(gx_is_distance(node) || gx_as_operation(node).function == F_FLOAT8_FLOAT4))
		args = ((FuncExpr *) node)->args;
	else if (IsA(node, OpExpr) &&
			 (is_rank_function(((OpExpr *) node)->opfuncid) || gx_is_distance(node)))
		args = ((OpExpr *) node)->args;
	if (args == NIL)
		return node;
	first = linitial(args);
	linitial(args) = makeRelabelType((Expr *) first, exprType(first), exprTypmod(first),
									 exprCollation(first), COERCE_IMPLICIT_CAST);
	return node;
}

/*
 * setrefs.c replaces whatever is equal() to a column of the scan's tuple by that column. The
 * expression that computes the score would then read the score.
 */
Node *
gx_score_from_row(Node *expression)
{
	return relabel_operands(expression, NULL);
}
