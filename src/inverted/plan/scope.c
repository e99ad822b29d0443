/*
 * scope.c
 *	  The scope of an expression: the query whose range table its Vars refer to, and those around
 *	  it.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteManip.h"

#include "compat.h"
#include "inverted/plan/scope.h"

typedef struct Walk
{
	const GxQueryScope *scope;
	GxVisitor visitor;
	void *context;
} Walk;

/* A search for where a Var may have been copied from. */
typedef struct Suspicion
{
	const Var *var;
	bool (*is_searching)(const Node *node);
	bool holds_var;
	bool searches;
} Suspicion;

static bool walk(Node *node, void *context);

/* Walks a RETURNING list or a WithCheckOption. */
static void
walk_written(Node *clause, const Walk *state)
{
	GxQueryScope scope = *state->scope;
	Walk inner = {&scope, state->visitor, state->context};

	scope.row = GX_ROW_WRITTEN;
	scope.check = IsA(clause, WithCheckOption) ? ((WithCheckOption *) clause)->qual : NULL;
	(void) expression_tree_walker(clause, walk, &inner);
}

static bool
walk(Node *node, void *context)
{
	const Walk *state = context;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		gx_visit_query(&(GxQueryScope){(Query *) node, state->scope}, state->visitor,
					   state->context);
	else if (state->scope != NULL &&
			 (IsA(node, WithCheckOption) || node == (Node *) state->scope->query->returningList))
		walk_written(node, state);
	else
	{
		(void) expression_tree_walker(node, walk, context);
		state->visitor(node, state->scope, state->context);
	}
	return false;
}

void
gx_visit(Node *expression, const GxQueryScope *scope, GxVisitor visitor, void *context)
{
	(void) walk(expression, &(Walk){scope, visitor, context});
}

void
gx_visit_query(const GxQueryScope *scope, GxVisitor visitor, void *context)
{
	Walk state = {scope, visitor, context};

	(void) query_tree_walker(scope->query, walk, &state, QTW_IGNORE_JOINALIASES);
}

GxQueryScope *
gx_planner_scope(const PlannerInfo *root)
{
	GxQueryScope *scope;

	if (root == NULL || root->parse == NULL)
		return NULL;
	scope = palloc(sizeof(GxQueryScope));
	*scope = (GxQueryScope){root->parse, gx_planner_scope(root->parent_root), root->plan_params};
	if (root->parse->returningList != NIL || root->parse->withCheckOptions != NIL)
		scope->row = GX_ROW_WRITTEN;
	return scope;
}

Node *
gx_parameter_source(const GxQueryScope *scope, const Param *parameter)
{
	ListCell *cell;

	if (parameter->paramkind != PARAM_EXEC)
		return NULL;
	for (int levels = 0; scope != NULL; scope = scope->outer, levels++)
		foreach(cell, scope->parameters)
		{
			const PlannerParamItem *item = lfirst(cell);
			Node *source;

			if (item->paramId != parameter->paramid)
				continue;
			source = copyObject(item->item);
			IncrementVarSublevelsUp(source, levels, 0);
			return source;
		}
	return NULL;
}

static void
note_first_var(Node *node, const GxQueryScope *scope, void *context)
{
	Suspicion *suspicion = context;

	if (IsA(node, Var) && suspicion->var == NULL)
		suspicion->var = (Var *) node;
}

/*
 * A copy keeps its place in the statement's text, even where the planner has renumbered it. But an
 * outer query's column may have been put in place of a join's, which stood elsewhere.
 */
static void
note_evidence(Node *node, const GxQueryScope *scope, void *context)
{
	Suspicion *suspicion = context;

	suspicion->holds_var |=
		IsA(node, Var) &&
		(((Var *) node)->location == suspicion->var->location || suspicion->var->varlevelsup > 0);
	suspicion->searches |= suspicion->is_searching(node);
}

static bool
may_come_from(Node *node, const GxQueryScope *scope, const Suspicion *model)
{
	Suspicion suspicion = {model->var, model->is_searching};

	gx_visit(node, scope, note_evidence, &suspicion);
	return suspicion.holds_var && suspicion.searches;
}

static void
examine_sublink(Node *node, const GxQueryScope *scope, void *context)
{
	Suspicion *suspicion = context;

	if (IsA(node, SubLink) && may_come_from(((SubLink *) node)->subselect, scope, suspicion))
		suspicion->holds_var = true;
}

/*
 * The planner simplifies every expression under its own query's root. But it also simplifies
 *
 * - parts of a sublink, such as the WHERE of an EXISTS, under the enclosing query's root;
 * - the functions in FROM of a subquery that it pulls up, under a root that skips one outer level;
 * - copies of restrictions for partitions, whose privileges and policies are not the query's.
 *
 * The first two happen while the original is still in root->parse, so its absence there rules them
 * out. Both are simplified again under the right root, so declining them loses nothing.
 */
const GxQueryScope *
gx_prove_scope(const PlannerInfo *root, Node *operand, bool (*is_searching)(const Node *node))
{
	GxQueryScope *scope = gx_planner_scope(root);
	Suspicion suspicion = {NULL, is_searching};
	ListCell *cell;

	gx_visit(operand, NULL, note_first_var, &suspicion);
	if (scope == NULL || suspicion.var == NULL || root->simple_rel_array != NULL)
		return NULL;
	gx_visit_query(scope, examine_sublink, &suspicion);
	gx_visit((Node *) root->append_rel_list, scope, examine_sublink, &suspicion);
	if (suspicion.holds_var)
		return NULL;
	foreach(cell, gx_root_may_skip_level(root) ? root->parse->rtable : NIL)
		if (may_come_from((Node *) lfirst_node(RangeTblEntry, cell)->functions, scope, &suspicion))
			scope->outer = NULL;
	return scope;
}
