/*
 * clause.c
 *	  Finds the restrictions of a table that a gpu index can evaluate inside its search.
 *
 * These are what an index scan accepts, and also the NOT of a search, and an OR of searches such as
 * of a title and a body.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_operator.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "utils/lsyscache.h"

#include "inverted/condition.h"
#include "scan/scan.h"
#include "inverted/plan/operand.h"
#include "inverted/plan/path.h"

/* A clause as a key. */
typedef struct Match
{
	GxPlannedKey key;
	Node *argument;
} Match;

bool
gx_is_scan_constant(Node *expression)
{
	return !contain_var_clause(expression) && !contain_volatile_functions(expression) &&
		   !contain_agg_clause(expression) && !contain_window_function(expression) &&
		   !expression_returns_set(expression);
}

/* The same, where the outer side of a join is constant too. */
static bool
is_argument(const GxTextSearch *search, Node *expression)
{
	if (search->join == NULL)
		return gx_is_scan_constant(expression);
	return !bms_overlap(pull_varnos(search->root, expression), search->index->rel->relids) &&
		   !gx_may_be_volatile(search->root, expression);
}

/* The key column that an expression is, or -1. */
static int
key_column(const GxTextSearch *search, Node *expression)
{
	for (int i = 0; i < search->index->nkeycolumns; i++)
		if (match_index_to_operand(expression, i, search->index))
			return i;
	return -1;
}

bool
gx_column_serves(PlannerInfo *root, const GxColumn *column, Node *query)
{
	Oid config = column->class == &gx_text_class ? gx_estimate_config(root, query) : InvalidOid;

	return !OidIsValid(config) || config == column->config;
}

/* Matches "operand operator argument". One expression may be several columns of the index. */
static bool
match_operator(const GxTextSearch *search, Node *operand, Oid opno, Oid collation, Node *argument,
			   Match *match)
{
	IndexOptInfo *index = search->index;

	for (int i = 0; i < index->nkeycolumns; i++)
	{
		int strategy;
		Oid left_type;

		if (!match_index_to_operand(operand, i, index) ||
			!op_in_opfamily(opno, index->opfamily[i]) || !is_argument(search, argument) ||
			(OidIsValid(index->indexcollations[i]) && index->indexcollations[i] != collation) ||
			!gx_column_serves(search->root, &search->description->columns[i], argument))
			continue;
		get_op_opfamily_properties(opno, index->opfamily[i], false, &strategy, &left_type,
								   &match->key.subtype);
		match->key.column = i;
		match->key.strategy = (StrategyNumber) strategy;
		match->key.collation = collation;
		match->argument = argument;
		return true;
	}
	return false;
}

static bool
match_comparison(const GxTextSearch *search, const OpExpr *clause, Match *match)
{
	Node *left = get_leftop(clause);
	Node *right = get_rightop(clause);

	return right != NULL &&
		   (match_operator(search, left, clause->opno, clause->inputcollid, right, match) ||
			match_operator(search, right, get_commutator(clause->opno), clause->inputcollid, left,
						   match));
}

static bool
match_any(const GxTextSearch *search, const ScalarArrayOpExpr *clause, Match *match)
{
	match->key.flags = SK_SEARCHARRAY;
	return clause->useOr && match_operator(search, linitial(clause->args), clause->opno,
										   clause->inputcollid, lsecond(clause->args), match);
}

static bool
match_null_test(const GxTextSearch *search, const NullTest *test, Match *match)
{
	match->key.flags = test->nulltesttype == IS_NULL ? SK_SEARCHNULL : SK_SEARCHNOTNULL;
	match->key.column = key_column(search, (Node *) test->arg);
	match->argument = makeBoolConst(false, true);
	return !test->argisrow && match->key.column >= 0;
}

/* Matches flag, NOT flag, flag IS TRUE and flag IS FALSE. */
static bool
match_flag(const GxTextSearch *search, Node *clause, Match *match)
{
	const BooleanTest *test = (BooleanTest *) clause;
	bool value = !is_notclause(clause);

	if (!value)
		clause = (Node *) get_notclausearg(clause);
	else if (IsA(clause, BooleanTest) &&
			 (test->booltesttype == IS_TRUE || test->booltesttype == IS_FALSE))
	{
		value = test->booltesttype == IS_TRUE;
		clause = (Node *) test->arg;
	}
	return match_operator(search, clause, BooleanEqualOperator, InvalidOid,
						  makeBoolConst(value, false), match);
}

static bool
searches_terms(const GxTextSearch *search, const Match *match)
{
	return (match->key.flags & (SK_SEARCHNULL | SK_SEARCHNOTNULL)) == 0 &&
		   gx_column_has_terms(&search->description->columns[match->key.column]);
}

/* Matches the opposite of a search that is exact, such as NOT (tags && '{1}') or NOT LIKE. */
static bool
match_negation(const GxTextSearch *search, Node *clause, Match *match)
{
	Node *opposite = negate_clause(clause);
	ScanKeyData key;

	if (!IsA(opposite, OpExpr) || !match_comparison(search, (OpExpr *) opposite, match))
		return false;
	key = gx_planned_scan_key(&match->key);
	match->key.flags = GX_SK_NOT;
	return searches_terms(search, match) && gx_condition_is_exact(search->description, &key);
}

/* The key for a clause, or NULL. */
static Match *
match_clause(const GxTextSearch *search, Node *clause)
{
	Match *match = palloc0(sizeof(Match));
	bool found;

	if (match_flag(search, clause, match))
		return match;
	switch (nodeTag(clause))
	{
		case T_OpExpr:
			found = match_comparison(search, (OpExpr *) clause, match) ||
					match_negation(search, clause, match);
			break;
		case T_BoolExpr:
			found = is_notclause(clause) && match_negation(search, clause, match);
			break;
		case T_ScalarArrayOpExpr:
			found = match_any(search, (ScalarArrayOpExpr *) clause, match);
			break;
		case T_NullTest:
			found = match_null_test(search, (NullTest *) clause, match);
			break;
		default:
			found = false;
	}
	return found ? match : NULL;
}

/* The keys for a restriction, or NIL. */
static List *
match_restriction(const GxTextSearch *search, const RestrictInfo *restriction)
{
	List *matches = NIL;
	ListCell *cell;
	Match *match;

	if (!is_orclause(restriction->clause))
	{
		match = match_clause(search, (Node *) restriction->clause);
		return match != NULL ? list_make1(match) : NIL;
	}
	foreach(cell, ((BoolExpr *) restriction->clause)->args)
	{
		match = match_clause(search, lfirst(cell));
		if (match == NULL || !searches_terms(search, match))
			return NIL;
		if (matches != NIL)
			match->key.flags |= GX_SK_OR;
		matches = lappend(matches, match);
	}
	return matches;
}

static void
add_restriction(GxTextSearch *search, RestrictInfo *restriction)
{
	List *matches = restriction->pseudoconstant ? NIL : match_restriction(search, restriction);
	ListCell *cell;

	if (matches == NIL)
	{
		search->residual = lappend(search->residual, restriction);
		return;
	}
	search->clauses = lappend(search->clauses, restriction);
	if (searches_terms(search, linitial(matches)))
		search->term_clauses = lappend(search->term_clauses, restriction);
	foreach(cell, matches)
	{
		Match *match = lfirst(cell);
		ScanKeyData key = gx_planned_scan_key(&match->key);

		search->keys = lappend(search->keys, &match->key);
		search->arguments = lappend(search->arguments, match->argument);
		search->exact &= gx_condition_is_exact(search->description, &key);
		search->unknown |= searches_terms(search, match) && !IsA(match->argument, Const);
	}
}

GxTextSearch *
gx_text_search(PlannerInfo *root, IndexOptInfo *index, ParamPathInfo *join)
{
	const RangeTblEntry *entry = root->simple_rte_array[index->rel->relid];
	GxTextSearch *search;
	ListCell *cell;

	/* The operators are not leakproof, so under security quals they must see only passed rows. */
	if (!gx_is_inverted_index(index) || !enable_indexscan || entry->inh ||
		entry->tablesample != NULL || !gx_index_is_usable(root, index) ||
		gx_has_security_quals(root, index->rel) || !bms_is_empty(index->rel->lateral_relids))
		return NULL;

	search = palloc0(sizeof(GxTextSearch));
	search->root = root;
	search->index = index;
	search->description = gx_planner_describe(index);
	search->join = join;
	search->exact = true;
	foreach(cell, join != NULL ? list_concat_copy(index->indrestrictinfo, join->ppi_clauses)
							   : index->indrestrictinfo)
		add_restriction(search, lfirst(cell));
	return search;
}
