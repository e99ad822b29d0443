/*
 * clause.c
 *	  Finds the restrictions of a table that a gpu index can evaluate inside its search.
 *
 * These are what an index scan accepts, and also NOT IN, the NOT of a search, an OR of searches
 * such as of a title and a body, and what operator.c and predicate.c find.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/stratnum.h"
#include "catalog/pg_operator.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "inverted/condition.h"
#include "scan/scan.h"
#include "inverted/plan/match.h"
#include "inverted/plan/operand.h"
#include "inverted/plan/security.h"
#include "inverted/rank/ranking.h"

bool
gx_is_scan_constant(Node *expression)
{
	return !contain_var_clause(expression) && !contain_volatile_functions(expression) &&
		   !contain_agg_clause(expression) && !contain_window_function(expression) &&
		   !expression_returns_set(expression);
}

bool
gx_is_argument(const GxTextSearch *search, Node *expression)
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

typedef bool (*Matcher)(const GxTextSearch *search, Node *operand, Oid opno, Oid collation,
						Node *argument, GxTextMatch *match);

static bool
match_comparison(const GxTextSearch *search, const OpExpr *clause, Matcher matcher,
				 GxTextMatch *match)
{
	Node *left = get_leftop(clause);
	Node *right = get_rightop(clause);

	return right != NULL &&
		   (matcher(search, left, clause->opno, clause->inputcollid, right, match) ||
			matcher(search, right, get_commutator(clause->opno), clause->inputcollid, left, match));
}

static bool
match_any(const GxTextSearch *search, const ScalarArrayOpExpr *clause, Matcher matcher,
		  GxTextMatch *match)
{
	match->key.flags = clause->useOr ? SK_SEARCHARRAY : GX_SK_NONE_OF;
	return matcher(search, linitial(clause->args), clause->opno, clause->inputcollid,
				   lsecond(clause->args), match);
}

/* Matches <> ALL. Where a time zone comes in, a value cannot be placed exactly enough to exclude.
 */
static bool
match_none_of(const GxTextSearch *search, const ScalarArrayOpExpr *clause, GxTextMatch *match)
{
	const GxColumn *column;
	ScanKeyData key;

	if (!match_any(search, clause, gx_match_operator, match))
		return false;
	column = &search->description->columns[match->key.column];
	key = gx_planned_scan_key(&match->key);
	return !gx_column_has_terms(column) && key.sk_strategy == GX_NOT_EQUAL_STRATEGY &&
		   (column->type == TIMESTAMPTZOID) == (key.sk_subtype == TIMESTAMPTZOID) &&
		   gx_condition_is_exact(search->description, &key);
}

static bool
match_list(const GxTextSearch *search, const ScalarArrayOpExpr *clause, GxTextMatch *match)
{
	if (!clause->useOr)
		return match_none_of(search, clause, match);
	return match_any(search, clause, gx_match_operator, match) ||
		   match_any(search, clause, gx_match_field, match);
}

static bool
match_null_test(const GxTextSearch *search, const NullTest *test, GxTextMatch *match)
{
	match->key.flags = test->nulltesttype == IS_NULL ? SK_SEARCHNULL : SK_SEARCHNOTNULL;
	match->key.column = key_column(search, (Node *) test->arg);
	match->argument = makeBoolConst(false, true);
	return !test->argisrow && match->key.column >= 0;
}

static bool
match_flag(const GxTextSearch *search, Node *clause, GxTextMatch *match)
{
	GxFlagTest test = gx_flag_test(clause);

	return gx_match_operator(search, test.flag, BooleanEqualOperator, InvalidOid, test.value,
							 match);
}

static bool
searches_terms(const GxTextSearch *search, const GxTextMatch *match)
{
	return (match->key.flags & (SK_SEARCHNULL | SK_SEARCHNOTNULL)) == 0 &&
		   gx_column_has_terms(&search->description->columns[match->key.column]);
}

/* Matches the opposite of a search that is exact, such as NOT (tags && '{1}') or NOT LIKE. */
static bool
match_negation(const GxTextSearch *search, Node *clause, GxTextMatch *match)
{
	Node *opposite = negate_clause(clause);
	ScanKeyData key;

	if (!IsA(opposite, OpExpr) ||
		!match_comparison(search, (OpExpr *) opposite, gx_match_operator, match))
		return false;
	key = gx_planned_scan_key(&match->key);
	match->key.flags = GX_SK_NOT;
	return searches_terms(search, match) && gx_condition_is_exact(search->description, &key);
}

/* Matches @@@ on a row, also with ANY or under NOT, if all its columns are in the index. */
static bool
match_across(const GxTextSearch *search, Node *clause, GxTextMatch *match)
{
	bool any = IsA(clause, ScalarArrayOpExpr) && ((ScalarArrayOpExpr *) clause)->useOr;
	int flags = any ? SK_SEARCHARRAY : is_notclause(clause) ? GX_SK_NOT : 0;
	Node *call = flags == GX_SK_NOT ? (Node *) get_notclausearg(clause) : clause;
	int16 columns[INDEX_MAX_KEYS];
	const RowExpr *row;
	ListCell *cell;
	List *args;

	if (!(any || IsA(call, OpExpr)) ||
		!gx_function_is(any ? ((ScalarArrayOpExpr *) call)->opfuncid : ((OpExpr *) call)->opfuncid,
						gx_text_matches_across))
		return false;
	args = any ? ((ScalarArrayOpExpr *) call)->args : ((OpExpr *) call)->args;
	row = linitial(args);
	if (!IsA(row, RowExpr) || row->args == NIL || list_length(row->args) > INDEX_MAX_KEYS ||
		!gx_is_argument(search, lsecond(args)))
		return false;
	foreach(cell, row->args)
	{
		int16 *column = &columns[foreach_current_index(cell)];

		for (*column = 0; *column < search->index->nkeycolumns; ++*column)
			if (search->description->columns[*column].class == &gx_text_class &&
				match_index_to_operand(lfirst(cell), *column, search->index))
				break;
		if (*column == search->index->nkeycolumns)
			return false;
	}
	*match = (GxTextMatch){
		{GX_SK_ACROSS | flags, columns[0], .strategy = 1},
		lsecond(args),
		list_make1(makeConst(INT2VECTOROID, -1, InvalidOid, -1,
							 PointerGetDatum(buildint2vector(columns, list_length(row->args))),
							 false, false)),
		.beyond_class = true};
	return true;
}

/* The key for a clause, or NULL. */
static GxTextMatch *
match_clause(const GxTextSearch *search, Node *clause)
{
	GxTextMatch *match = palloc0(sizeof(GxTextMatch));
	bool found;

	if (match_across(search, clause, match) || match_flag(search, clause, match))
		return match;
	switch (nodeTag(clause))
	{
		case T_OpExpr:
			found = match_comparison(search, (OpExpr *) clause, gx_match_operator, match) ||
					match_comparison(search, (OpExpr *) clause, gx_match_field, match) ||
					match_negation(search, clause, match);
			break;
		case T_BoolExpr:
			found = is_notclause(clause) && match_negation(search, clause, match);
			break;
		case T_ScalarArrayOpExpr:
			found = match_list(search, (ScalarArrayOpExpr *) clause, match);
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
	GxTextMatch *match;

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
add_key(GxTextSearch *search, GxTextMatch *match)
{
	ScanKeyData key = gx_planned_scan_key(&match->key);
	ListCell *cell;

	search->keys = lappend(search->keys, &match->key);
	search->arguments = lappend(search->arguments, match->argument);
	search->exact &= gx_condition_is_exact(search->description, &key);
	search->unknown |= searches_terms(search, match) && !IsA(match->argument, Const);
	search->beyond_class |= match->beyond_class || (key.sk_flags & (GX_SK_NONE_OF | GX_SK_NOT));
	foreach(cell, match->operands)
	{
		GxPlannedKey *operand = palloc(sizeof(GxPlannedKey));

		*operand =
			(GxPlannedKey){GX_SK_OPERAND, match->key.column, .subtype = exprType(lfirst(cell))};
		search->keys = lappend(search->keys, operand);
		search->arguments = lappend(search->arguments, lfirst(cell));
	}
}

bool
gx_add_bound(GxTextSearch *search, Node *clause)
{
	GxTextMatch *match = match_clause(search, clause);
	ScanKeyData key;

	if (match == NULL)
		return false;
	key = gx_planned_scan_key(&match->key);
	if (!gx_condition_is_exact(search->description, &key))
		return false;
	add_key(search, match);
	return true;
}

static void
add_restriction(GxTextSearch *search, RestrictInfo *restriction, List *matches)
{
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
		add_key(search, lfirst(cell));
}

/* Predicates come last, because their worth depends on how many rows the other keys leave. */
static void
add_restrictions(GxTextSearch *search, List *restrictions)
{
	ListCell *cell;

	foreach(cell, restrictions)
	{
		RestrictInfo *restriction = lfirst(cell);

		add_restriction(search, restriction,
						restriction->pseudoconstant ? NIL : match_restriction(search, restriction));
	}

	/* The inner side of a join would read the dictionary for each outer row. */
	if (search->join != NULL)
		return;
	restrictions = search->residual;
	search->residual = NIL;
	foreach(cell, restrictions)
	{
		GxTextMatch *match = palloc(sizeof(GxTextMatch));

		add_restriction(search, lfirst(cell),
						gx_match_predicate(search, lfirst(cell), match) ? list_make1(match) : NIL);
	}
}

GxTextSearch *
gx_text_search(PlannerInfo *root, IndexOptInfo *index, ParamPathInfo *join)
{
	const RangeTblEntry *entry = root->simple_rte_array[index->rel->relid];
	GxTextSearch *search;

	if (!gx_is_inverted_index(index) || !enable_indexscan || entry->inh ||
		entry->tablesample != NULL || !gx_index_is_usable(root, index) ||
		!bms_is_empty(index->rel->lateral_relids))
		return NULL;

	search = palloc0(sizeof(GxTextSearch));
	search->root = root;
	search->index = index;
	search->description = gx_planner_describe(index);
	search->join = join;
	search->exact = true;
	if (!gx_search_secure(search))
		return NULL;
	add_restrictions(search,
					 list_concat(list_difference_ptr(index->indrestrictinfo, search->policed),
								 join != NULL ? join->ppi_clauses : NIL));
	return search;
}

bool
gx_search_may_be_read(const GxTextSearch *search)
{
	Relation index;
	bool readable;

	if (search->term_clauses != NIL)
		return true;
	index = index_open(search->index->indexoid, NoLock);
	readable = gx_analysis_holds(index);
	index_close(index, NoLock);
	return readable;
}
