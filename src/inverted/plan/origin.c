/*
 * origin.c
 *	  Traces an expression of a query to the table columns that it is computed from.
 *
 * This runs while the planner simplifies expressions. By then simple subqueries have been pulled
 * up, and the others are still intact in the range table, as are the queries of WITH.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "compat.h"
#include "inverted/plan/origin.h"

/* A query level. */
typedef struct Scope
{
	Query *query;
	const struct Scope *outer;
	bool behind_barrier; /* the trace entered a security barrier to get here */
} Scope;

/* The one range table entry that an expression reads. */
typedef struct Source
{
	const Scope *scope;
	Var *first;
	bool mixed; /* it reads others too, or holds something that cannot be traced */
} Source;

static bool trace(const Scope *scope, Node *expression, List **origins);

Node *
gx_strip_relabels(Node *expression)
{
	while (IsA(expression, RelabelType))
		expression = (Node *) ((RelabelType *) expression)->arg;
	return expression;
}

static const Scope *
scope_above(const Scope *scope, Index levels)
{
	for (; scope != NULL && levels > 0; levels--)
		scope = scope->outer;
	return scope;
}

/* The entry that a Var refers to, or NULL. */
static RangeTblEntry *
entry_of(const Scope *scope, const Var *var)
{
	scope = scope_above(scope, var->varlevelsup);
	if (scope == NULL || var->varno < 1 || var->varno > list_length(scope->query->rtable))
		return NULL;
	return rt_fetch(var->varno, scope->query->rtable);
}

/* What a column of a join or of a grouping step stands for, or NULL for any other Var. */
static Node *
aliased_by(const Scope *scope, const Var *var)
{
	const RangeTblEntry *entry = entry_of(scope, var);
	List *columns = entry != NULL ? gx_entry_aliases(entry) : NIL;
	Node *column;

	if (columns == NIL || var->varattno < 1 || var->varattno > list_length(columns))
		return NULL;
	column = copyObject(list_nth(columns, var->varattno - 1));
	IncrementVarSublevelsUp(column, (int) var->varlevelsup, 0);
	return column;
}

/* Copies an expression without aliases and placeholders, and notes what it reads. */
static Node *
expand_aliases(Node *node, void *context)
{
	Source *source = context;
	Var *var = (Var *) node;
	Node *alias;

	if (node == NULL)
		return NULL;
	if (IsA(node, PlaceHolderVar))
		return expand_aliases((Node *) ((PlaceHolderVar *) node)->phexpr, source);
	if (IsA(node, SubLink) || IsA(node, SubPlan) || IsA(node, Aggref) || IsA(node, WindowFunc))
	{
		source->mixed = true;
		return node;
	}
	if (!IsA(node, Var))
		return expression_tree_mutator(node, expand_aliases, source);

	alias = aliased_by(source->scope, var);
	if (alias != NULL)
		return expand_aliases(alias, source);
	if (source->first == NULL)
		source->first = var;
	source->mixed |= var->varno != source->first->varno ||
					 var->varlevelsup != source->first->varlevelsup || var->varattno < 1;
	return (Node *) copyObject(var);
}

/* Copies an expression, replacing each Var by that column of a target list. */
static Node *
substitute_columns(Node *node, void *targets)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, Var))
	{
		const TargetEntry *target = get_tle_by_resno(targets, ((Var *) node)->varattno);

		return target != NULL ? (Node *) copyObject(target->expr) : NULL;
	}
	return expression_tree_mutator(node, substitute_columns, targets);
}

/* Copies an expression, numbering its Vars as an index definition does. */
static Node *
renumber_vars(Node *node, void *context)
{
	const Var *var = (Var *) node;

	if (node == NULL)
		return NULL;
	if (IsA(node, Var))
		return (Node *) makeVar(1, var->varattno, var->vartype, var->vartypmod, var->varcollid, 0);
	return expression_tree_mutator(node, renumber_vars, context);
}

/* An expression over a table as an index would hold it. */
static Node *
as_indexed(Oid table, Node *expression)
{
	Relation relation = table_open(table, NoLock);

	/* The planner expands virtual columns only once it gets to the table's own query. */
	expression = gx_expand_virtual_columns(renumber_vars(expression, NULL), relation);
	table_close(relation, NoLock);
	return gx_strip_relabels(eval_const_expressions(NULL, expression));
}

static GxOrigin *
table_origin(const Scope *scope, RangeTblEntry *entry, Node *expression)
{
	GxOrigin *origin = palloc(sizeof(GxOrigin));
	Oid reader = gx_entry_reader(scope->query, entry);

	origin->table = entry->relid;
	origin->expression = as_indexed(entry->relid, expression);
	origin->row_security = check_enable_rls(entry->relid, reader, true) == RLS_ENABLED;

	/* ON CONFLICT's "excluded" is marked as a composite type, and needs no privilege. */
	origin->granted = !scope->behind_barrier && entry->securityQuals == NIL &&
					  entry->relkind != RELKIND_COMPOSITE_TYPE;
	return origin;
}

static bool trace_query(const Scope *outer, Query *query, bool barrier, Node *expression,
						List **origins);

/* Traces an expression over a set operation's columns into each of its arms. */
static bool
trace_arms(const Scope *scope, Node *arm, Node *expression, List **origins)
{
	const SetOperationStmt *operation = (SetOperationStmt *) arm;

	if (IsA(arm, RangeTblRef))
	{
		const RangeTblEntry *entry = rt_fetch(((RangeTblRef *) arm)->rtindex, scope->query->rtable);

		return trace_query(scope, entry->subquery, scope->behind_barrier, expression, origins);
	}
	return trace_arms(scope, operation->larg, expression, origins) &&
		   (operation->op == SETOP_EXCEPT ||
			trace_arms(scope, operation->rarg, expression, origins));
}

/* Traces an expression whose Vars are output columns of a query. */
static bool
trace_query(const Scope *outer, Query *query, bool barrier, Node *expression, List **origins)
{
	Scope scope = {query, outer, barrier};
	List *targets;

	if (query == NULL)
		return false;
	if (query->setOperations != NULL)
		return trace_arms(&scope, query->setOperations, expression, origins);
	targets = query->commandType == CMD_SELECT ? query->targetList : query->returningList;
	return trace(&scope, substitute_columns(expression, targets), origins);
}

static bool
trace_with(const Scope *scope, const RangeTblEntry *entry, Node *expression, List **origins)
{
	const Scope *owner = scope_above(scope, entry->ctelevelsup);
	ListCell *cell;

	/* A recursive reference repeats rows that the other arms account for. */
	if (entry->self_reference)
		return true;
	foreach(cell, owner != NULL ? owner->query->cteList : NIL)
	{
		const CommonTableExpr *with = lfirst(cell);

		if (strcmp(with->ctename, entry->ctename) == 0)
			return trace_query(owner, (Query *) with->ctequery, scope->behind_barrier, expression,
							   origins);
	}
	return false;
}

/* Appends an expression's origins. Returns false if some of its values have none. */
static bool
trace(const Scope *scope, Node *expression, List **origins)
{
	Source source = {scope, NULL, false};
	RangeTblEntry *entry;
	Scope home;

	check_stack_depth();
	expression = expand_aliases(expression, &source);
	if (source.first == NULL || source.mixed || (entry = entry_of(scope, source.first)) == NULL)
		return false;
	home = *scope_above(scope, source.first->varlevelsup);
	home.behind_barrier = scope->behind_barrier;

	switch (entry->rtekind)
	{
		case RTE_RELATION:
			if (get_atttype(entry->relid, source.first->varattno) != source.first->vartype)
				return false;
			*origins = lappend(*origins, table_origin(&home, entry, expression));
			return true;
		case RTE_SUBQUERY:
			return trace_query(&home, entry->subquery,
							   home.behind_barrier || entry->security_barrier, expression, origins);
		case RTE_CTE:
			return trace_with(&home, entry, expression, origins);
		default:
			return false;
	}
}

/*
 * The levels of the query that is being planned, innermost first.
 *
 * While a subquery is pulled up, its functions in FROM are simplified under a root that skips one
 * level, and then again under the right one. PostgreSQL 15 gives no sign of that root; there the
 * mistake shows as a column of the wrong type.
 */
static const Scope *
planner_scope(const PlannerInfo *root)
{
	Scope *scope;

	if (root == NULL || root->parse == NULL)
		return NULL;
	scope = palloc0(sizeof(Scope));
	scope->query = root->parse;
#if PG_VERSION_NUM >= 160000
	if (root->join_domains == NIL)
		return scope;
#endif
	scope->outer = planner_scope(root->parent_root);
	return scope;
}

List *
gx_trace_origins(PlannerInfo *root, Node *expression)
{
	List *origins = NIL;

	return trace(planner_scope(root), expression, &origins) ? origins : NIL;
}

/* Whether a query can put NULL in place of a value that its FROM gives. */
static bool
adds_nulls(const Query *query)
{
	ListCell *cell;

	foreach(cell, query->rtable)
		if (IS_OUTER_JOIN(lfirst_node(RangeTblEntry, cell)->jointype))
			return true;
	return query->groupingSets != NIL;
}

/* PostgreSQL does this only for constants, so "FROM docs, to_tsquery($1) q" would be a join. */
Expr *
gx_inline_function_column(const PlannerInfo *root, Expr *expression)
{
	const Var *column = (const Var *) expression;
	const RangeTblEntry *entry = IsA(column, Var) && column->varlevelsup == 0
									 ? entry_of(&(Scope){root->parse}, column)
									 : NULL;
	Node *call;

	if (entry == NULL || entry->rtekind != RTE_FUNCTION || entry->lateral || column->varattno != 1)
		return expression;
	call = linitial_node(RangeTblFunction, entry->functions)->funcexpr;
	if (list_length(entry->functions) != 1 || !IsA(call, FuncExpr) ||
		((FuncExpr *) call)->funcid >= FirstNormalObjectId || exprType(call) != column->vartype ||
		expression_returns_set(call) || contain_volatile_functions(call) ||
		contain_subplans(call) || adds_nulls(root->parse))
		return expression;
	return (Expr *) copyObject(call);
}
