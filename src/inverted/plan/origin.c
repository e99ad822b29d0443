/*
 * origin.c
 *	  Traces an expression of a query to the table columns that it is computed from.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "inverted/plan/origin.h"
#include "planner.h"
#include "store/access.h"

/* A range table entry that a trace has come to. */
typedef struct GxTraceStep
{
	Query *query;
	int entry;
	const struct GxTraceStep *previous; /* the entry that stands for this query, or NULL */
	List *targets;						/* what that entry's columns are in this query */
	GxRowVersion row;
	Node *check; /* as in GxQueryScope */
} GxTraceStep;

/* How a trace has come to an expression. */
typedef struct Trail
{
	List **origins;
	const GxTraceStep *step; /* the last, or NULL */
	List *targets;			 /* of the query that the trace went into from there */
	List *withs;			 /* the CommonTableExprs that it is within */
	bool behind_barrier;
	bool opens_views; /* it is in a view's definition, where other views are not yet expanded */
} Trail;

/* The one range table entry that an expression reads. */
typedef struct Source
{
	const GxQueryScope *scope;
	Var *first;
	bool mixed;		  /* it reads others too, or holds something that cannot be traced */
	bool placeholder; /* an outer join may put NULL in place of a part of it */
	bool not_old;	  /* it reads a column other than as RETURNING's old.column */
} Source;

static bool trace(const GxQueryScope *scope, Node *expression, Trail trail);

static const GxQueryScope *
scope_above(const GxQueryScope *scope, Index levels)
{
	for (; scope != NULL && levels > 0; levels--)
		scope = scope->outer;
	return scope;
}

/* The entry that a Var refers to, or NULL. */
static RangeTblEntry *
entry_of(const GxQueryScope *scope, const Var *var)
{
	scope = scope_above(scope, var->varlevelsup);
	if (scope == NULL || var->varno < 1 || var->varno > list_length(scope->query->rtable))
		return NULL;
	return rt_fetch(var->varno, scope->query->rtable);
}

/* What a column of a join or of a grouping step stands for, or NULL for any other Var. */
static Node *
aliased_by(const GxQueryScope *scope, const Var *var)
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

/* Copies an expression without aliases, placeholders and the planner's parameters, and notes what
 * it reads. */
static Node *
expand_aliases(Node *node, void *context)
{
	Source *source = context;
	Var *var = (Var *) node;
	Node *alias;

	if (node == NULL)
		return NULL;
	if (IsA(node, PlaceHolderVar))
	{
		source->placeholder = true;
		return expand_aliases((Node *) ((PlaceHolderVar *) node)->phexpr, source);
	}
	if (gx_returned_expression(node) != NULL)
		return expand_aliases(gx_returned_expression(node), source);
	if (IsA(node, Param) && (alias = gx_parameter_source(source->scope, (Param *) node)) != NULL)
		return expand_aliases(alias, source);
	if (IsA(node, SubLink) || IsA(node, SubPlan) || IsA(node, Aggref) || IsA(node, WindowFunc) ||
		IsA(node, GroupingFunc))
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
	source->not_old |= !gx_is_old_column(var);
	source->mixed |= var->varno != source->first->varno ||
					 var->varlevelsup != source->first->varlevelsup || var->varattno < 1;
	return (Node *) copyObject(var);
}

/* An arm of a set operation keeps its own types and collations, which only the planner changes. */
static Node *
as_column(Node *target, const Var *column)
{
	Oid collation = exprCollation(target);

	/* This context always finds a cast, also where nested operations go by way of a third type. */
	if (exprType(target) != column->vartype)
	{
		target = coerce_to_target_type(NULL, target, exprType(target), column->vartype, -1,
									   COERCION_PLPGSQL, COERCE_IMPLICIT_CAST, -1);
		if (OidIsValid(column->varcollid) && !IsA(target, CollateExpr))
			exprSetCollation(target, collation);
	}
	if (!OidIsValid(column->varcollid) || column->varcollid == collation)
		return target;
	return (Node *) makeRelabelType((Expr *) target, column->vartype, exprTypmod(target),
									column->varcollid, COERCE_IMPLICIT_CAST);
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

		if (target == NULL)
			elog(ERROR, "subquery has no column %d", ((Var *) node)->varattno);
		return as_column((Node *) copyObject(target->expr), (Var *) node);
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
as_indexed(PlannerInfo *root, Oid table, Node *expression)
{
	Relation relation = table_open(table, NoLock);

	/* The planner expands virtual columns only once it gets to the table's own query. */
	expression = gx_expand_virtual_columns(renumber_vars(expression, NULL), relation);
	table_close(relation, NoLock);
	return eval_const_expressions(root, expression);
}

static GxOrigin *
table_origin(const GxQueryScope *scope, RangeTblEntry *entry, Node *expression, Trail trail)
{
	GxOrigin *origin = palloc0(sizeof(GxOrigin));
	const Query *query = trail.step->query;

	origin->table = entry->relid;
	origin->expression = gx_strip_relabels(as_indexed(NULL, entry->relid, expression));

	/* An INSERT's target is never marked for inheritance, though its scores are the table's. */
	origin->only =
		!entry->inh && has_subclass(entry->relid) && entry->relkind != RELKIND_COMPOSITE_TYPE &&
		!(query->commandType == CMD_INSERT && trail.step->entry == query->resultRelation);
	origin->named = entry->relid;
	origin->reader = gx_entry_reader(query, entry);
	if (!OidIsValid(origin->reader))
		origin->reader = GetUserId();
	origin->granted = !trail.behind_barrier && gx_reads_permitted_rows(query, entry);
	origin->step = trail.step;
	for (; scope != NULL; scope = scope->outer)
		origin->levels = lappend(origin->levels, scope->query);
	return origin;
}

/* A view's query, with its tables locked, and its owner. NULL for a security barrier. */
static Query *
view_definition(Oid oid, Oid *owner)
{
	Relation view = table_open(oid, AccessShareLock);
	Query *query = RelationIsSecurityView(view) ? NULL : copyObject(get_view_query(view));

	*owner = view->rd_rel->relowner;
	table_close(view, NoLock);
	if (query != NULL)
		AcquireRewriteLocks(query, true, false);
	return query;
}

static bool trace_query(const GxQueryScope *outer, Query *query, Node *expression, Trail trail);

/* Traces an expression over a set operation's columns into each of its arms. */
static bool
trace_arms(const GxQueryScope *scope, Node *arm, Node *expression, Trail trail)
{
	const SetOperationStmt *operation = (SetOperationStmt *) arm;

	if (IsA(arm, RangeTblRef))
	{
		const RangeTblEntry *entry = rt_fetch(((RangeTblRef *) arm)->rtindex, scope->query->rtable);

		return trace_query(scope, entry->subquery, expression, trail);
	}
	return trace_arms(scope, operation->larg, expression, trail) &&
		   (operation->op == SETOP_EXCEPT || trace_arms(scope, operation->rarg, expression, trail));
}

/* Traces an expression whose Vars are output columns of a query. */
static bool
trace_query(const GxQueryScope *outer, Query *query, Node *expression, Trail trail)
{
	GxQueryScope scope = {query, outer};

	if (query == NULL)
		return false;
	if (query->setOperations != NULL)
		return trace_arms(&scope, query->setOperations, expression, trail);
	scope.row = query->commandType == CMD_SELECT ? GX_ROW_FOUND : GX_ROW_WRITTEN;
	trail.targets = query->commandType == CMD_SELECT ? query->targetList : query->returningList;
	return trace(&scope, substitute_columns(expression, trail.targets), trail);
}

static bool
trace_with(const GxQueryScope *scope, const RangeTblEntry *entry, Node *expression, Trail trail)
{
	const GxQueryScope *owner = scope_above(scope, entry->ctelevelsup);
	ListCell *cell;

	foreach(cell, owner != NULL ? owner->query->cteList : NIL)
	{
		CommonTableExpr *with = lfirst(cell);

		if (strcmp(with->ctename, entry->ctename) != 0)
			continue;

		/* A recursive reference repeats rows that the other arms account for. */
		if (list_member_ptr(trail.withs, with))
			return true;
		trail.withs = lappend(list_copy(trail.withs), with);

		/*
		 * Conditions on the rows that a recursion ends with do not hold for those it starts from.
		 */
		if (with->cterecursive)
			trail.step = NULL;
		return trace_query(owner, (Query *) with->ctequery, expression, trail);
	}
	return false;
}

/* Appends an expression's origins. Returns false if some of its values have none. */
static bool
trace(const GxQueryScope *scope, Node *expression, Trail trail)
{
	Source source = {scope};
	RangeTblEntry *entry;
	const GxQueryScope *home;
	GxTraceStep *step;

	check_stack_depth();
	expression = expand_aliases(expression, &source);
	if (source.first == NULL || source.mixed || (entry = entry_of(scope, source.first)) == NULL)
		return false;
	home = scope_above(scope, source.first->varlevelsup);
	step = palloc(sizeof(GxTraceStep));
	*step = (GxTraceStep){home->query, source.first->varno, home == scope ? trail.step : NULL,
						  trail.targets};
	if (step->entry == home->query->resultRelation && source.not_old)
	{
		step->row = home->row;
		step->check = home->check;
	}
	trail.step = step;
	trail.behind_barrier |= gx_is_barrier_rule(home->query);

	switch (entry->rtekind)
	{
		case RTE_RELATION:
			if (trail.opens_views && entry->relkind == RELKIND_VIEW)
				return trace_query(NULL, view_definition(entry->relid, &(Oid){0}), expression,
								   trail);
			*trail.origins = lappend(*trail.origins, table_origin(home, entry, expression, trail));
			return true;
		case RTE_SUBQUERY:
			trail.behind_barrier |= entry->security_barrier;
			return trace_query(home, entry->subquery, expression, trail);
		case RTE_CTE:
			return trace_with(home, entry, expression, trail);
		default:
			return false;
	}
}

List *
gx_trace_origins(const GxQueryScope *scope, Node *expression)
{
	List *origins = NIL;

	return trace(scope, expression, (Trail){&origins}) ? origins : NIL;
}

/* Whether an expression's columns, if it has any, all come straight from a step's entry. */
static bool
reads_only(const Source *source, const GxTraceStep *step)
{
	return !source->mixed && !source->placeholder &&
		   (source->first == NULL ||
			(source->first->varno == step->entry && source->first->varlevelsup == 0));
}

/*
 * Adds the terms of a conjunction that read nothing but a step's entry, and are immutable. Above an
 * outer join that may put NULLs in the entry's place, a term counts only if it rejects them:
 * "lang IS NULL" says nothing of the rows that the join's own condition sees.
 */
static void
add_conditions(const GxTraceStep *step, Node *condition, bool nullable, List **conditions)
{
	Source source = {&(GxQueryScope){step->query, NULL}};
	ListCell *cell;

	if (condition == NULL)
		return;
	if (IsA(condition, List) || is_andclause(condition))
	{
		foreach(cell, IsA(condition, List) ? (List *) condition : ((BoolExpr *) condition)->args)
			add_conditions(step, lfirst(cell), nullable, conditions);
		return;
	}
	condition = expand_aliases(condition, &source);
	if (!reads_only(&source, step) || contain_mutable_functions(condition))
		return;
	if (source.first == NULL || !nullable ||
		bms_is_member(step->entry, find_nonnullable_rels(condition)))
		*conditions = lappend(*conditions, condition);
}

/* Where a step's entry stands in a join tree. */
typedef enum Presence
{
	ABSENT,
	PRESENT,
	NULLABLE /* an outer join may put NULLs in its place */
} Presence;

/* Adds what a join tree demands of the rows of a step's entry. */
static Presence
add_join_conditions(const GxTraceStep *step, Node *node, List **conditions)
{
	const JoinExpr *join = (JoinExpr *) node;
	Presence presence = ABSENT;
	bool outer_side;
	ListCell *cell;

	if (IsA(node, RangeTblRef))
		return ((RangeTblRef *) node)->rtindex == step->entry ? PRESENT : ABSENT;
	if (IsA(node, FromExpr))
	{
		foreach(cell, ((FromExpr *) node)->fromlist)
			if (presence == ABSENT)
				presence = add_join_conditions(step, lfirst(cell), conditions);

		/* Before 17, the ON of a MERGE stands here, though the rows that fail it are used too. */
		if (presence != ABSENT &&
			(step->query->commandType != CMD_MERGE || node != (Node *) step->query->jointree))
			add_conditions(step, ((FromExpr *) node)->quals, presence == NULLABLE, conditions);
		return presence;
	}
	presence = add_join_conditions(step, join->larg, conditions);
	outer_side = (presence != ABSENT) != (join->jointype == JOIN_RIGHT);
	if (presence == ABSENT)
		presence = add_join_conditions(step, join->rarg, conditions);
	if (presence == ABSENT)
		return ABSENT;

	/* An outer join keeps the rows of its outer side whatever its condition says. */
	if (join->jointype == JOIN_FULL)
		return NULLABLE;
	if (IS_OUTER_JOIN(join->jointype) && outer_side)
		return presence;
	add_conditions(step, join->quals, presence == NULLABLE, conditions);
	return IS_OUTER_JOIN(join->jointype) ? NULLABLE : presence;
}

/*
 * Whether folding a condition could raise an error once its columns are replaced by some targets.
 * The statement itself need not meet it, since it may have no row with a target's constant.
 */
static bool
may_fail_on(Node *condition, List *targets)
{
	const OpExpr *operation = (OpExpr *) condition;
	bool equality = IsA(condition, OpExpr) &&
					op_mergejoinable(operation->opno, exprType(linitial(operation->args)));
	ListCell *cell;

	foreach(cell, pull_var_clause(condition, 0))
		if (!contain_var_clause(substitute_columns(lfirst(cell), targets)))
			return contain_leaked_vars(equality ? (Node *) operation->args : condition);
	return false;
}

/* Whether a trigger may change a row that an UPDATE writes, or moves to another partition. */
static bool
triggers_change_rows(const RangeTblEntry *entry)
{
	bool found = false;
	ListCell *cell;

	foreach(cell, entry->inh ? find_all_inheritors(entry->relid, AccessShareLock, NULL)
							 : list_make1_oid(entry->relid))
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);

		found |= table->trigdesc != NULL &&
				 (table->trigdesc->trig_update_before_row ||
				  (table->trigdesc->trig_insert_before_row && table->rd_rel->relispartition));
		table_close(table, NoLock);
	}
	return found;
}

/* Those conditions on the row that a statement found which also hold for the row that it writes. */
static List *
lasting_conditions(const GxTraceStep *step, List *conditions)
{
	RangeTblEntry *entry = rt_fetch(step->entry, step->query->rtable);
	List *lasting = NIL;
	ListCell *cell, *each;

	if (conditions == NIL || step->query->commandType == CMD_DELETE)
		return conditions;
	if (step->query->commandType != CMD_UPDATE || triggers_change_rows(entry))
		return NIL;
	foreach(cell, conditions)
	{
		bool changes = false;

		foreach(each, pull_var_clause(lfirst(cell), 0))
		{
			AttrNumber column = lfirst_node(Var, each)->varattno;

			changes |= get_attgenerated(entry->relid, column) != '\0' ||
					   bms_is_member(column - FirstLowInvalidHeapAttributeNumber,
									 gx_entry_updated_columns(step->query, entry));
		}
		if (!changes)
			lasting = lappend(lasting, lfirst(cell));
	}
	return lasting;
}

/* What a step's own query demands of its entry's rows. */
static List *
own_conditions(const GxTraceStep *step)
{
	List *conditions = NIL;

	if (step->query->jointree != NULL)
		(void) add_join_conditions(step, (Node *) step->query->jointree, &conditions);
	if (step->row == GX_ROW_WRITTEN)
		conditions = lasting_conditions(step, conditions);

	/* A row that fails one term of a check is refused, whatever the others give. */
	add_conditions(step, step->check, false, &conditions);
	return conditions;
}

static List *
conditions_at(const GxTraceStep *step)
{
	const Query *query = step->query;
	List *conditions = NIL;
	ListCell *cell;

	/* Grouping sets and writes return other values than their table's rows had. */
	if (step->previous != NULL && query->groupingSets == NIL && query->commandType == CMD_SELECT)
		foreach(cell, conditions_at(step->previous))
			if (!may_fail_on(lfirst(cell), step->targets))
				add_conditions(step, substitute_columns(lfirst(cell), step->targets), false,
							   &conditions);
	return list_concat(conditions, own_conditions(step));
}

static List *
simplify_conditions(PlannerInfo *root, Oid table, List *conditions)
{
	Node *all = (Node *) make_ands_explicit(conditions);

	/* The unbound operators are not immutable, so this does not come back to bind one. */
	return make_ands_implicit(canonicalize_qual((Expr *) as_indexed(root, table, all), false));
}

List *
gx_origin_restrictions(const GxOrigin *origin, PlannerInfo *root)
{
	return simplify_conditions(root, origin->table, conditions_at(origin->step));
}

/* A Var for each column of an entry for which the executor checks its reader's right. */
static List *
selected_columns(const Query *query, RangeTblEntry *entry)
{
	const Bitmapset *selected = gx_entry_selected_columns(query, entry);
	Relation relation = table_open(entry->relid, AccessShareLock);
	List *columns = NIL;

	for (int i = 1; i <= RelationGetNumberOfAttributes(relation); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(relation), i - 1);

		if (!column->attisdropped &&
			(bms_is_member(i - FirstLowInvalidHeapAttributeNumber, selected) ||
			 bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, selected)))
			columns = lappend(columns, makeVar(1, (AttrNumber) i, column->atttypid,
											   column->atttypmod, column->attcollation, 0));
	}
	table_close(relation, NoLock);
	return columns;
}

/* What views tell of a table's rows. */
typedef struct Loan
{
	Oid table;
	List *values;
} Loan;

static void
lend_conditions(Node *node, const GxQueryScope *scope, void *context)
{
	Loan *loan = context;
	GxTraceStep step = {scope->query, IsA(node, RangeTblRef) ? ((RangeTblRef *) node)->rtindex : 0};

	if (step.entry != 0 && rt_fetch(step.entry, step.query->rtable)->relid == loan->table)
		loan->values = list_concat(loan->values,
								   simplify_conditions(NULL, loan->table, own_conditions(&step)));
}

/* A view lends each of its conditions as a whole, and the columns that the user selects from it. */
static void
lend_view(const Query *query, RangeTblEntry *view, Oid lender, Loan *loan)
{
	Oid owner;
	Query *definition = view_definition(view->relid, &owner);
	List *origins = NIL;
	ListCell *cell;

	if (definition == NULL || owner != lender)
		return;
	gx_visit_query(&(GxQueryScope){definition}, lend_conditions, loan);
	if (OidIsValid(gx_entry_reader(query, view)))
		return;
	foreach(cell, selected_columns(query, view))
		(void) trace_query(NULL, definition, lfirst(cell), (Trail){&origins, .opens_views = true});
	foreach(cell, origins)
	{
		const GxOrigin *origin = lfirst(cell);

		if (origin->table == loan->table && origin->granted)
			loan->values = lappend(loan->values, origin->expression);
	}
}

/*
 * This goes by the privileges that the executor checks, and by the definitions of views. The
 * statement's conditions would not do: the rewriter and the planner merge those of views into them.
 */
GxReadable
gx_origin_readable(const GxOrigin *origin)
{
	const Query *query = origin->step->query;
	RangeTblEntry *entry = rt_fetch(origin->step->entry, query->rtable);
	Oid reader = gx_entry_reader(query, entry);
	List *columns =
		(List *) as_indexed(NULL, origin->table, (Node *) selected_columns(query, entry));
	Loan loan = {origin->table};
	ListCell *level, *cell;

	if (!OidIsValid(reader))
		return (GxReadable){columns, columns};
	foreach(level, origin->levels)
		foreach(cell, lfirst_node(Query, level)->rtable)
			if (get_rel_relkind(lfirst_node(RangeTblEntry, cell)->relid) == RELKIND_VIEW)
				lend_view(lfirst(level), lfirst(cell), reader, &loan);
	return (GxReadable){columns, loan.values};
}

/* Whether a query can put NULL in place of a value that its FROM gives. */
static bool
adds_nulls(const Query *query)
{
	ListCell *cell;

	foreach(cell, query->rtable)
		if (IS_OUTER_JOIN(lfirst_node(RangeTblEntry, cell)->jointype))
			return true;

	/* The planner has yet to make a MERGE's outer join. */
	return query->groupingSets != NIL || query->commandType == CMD_MERGE;
}

/* PostgreSQL does this only for constants, so "FROM docs, to_tsquery($1) q" would be a join. */
Expr *
gx_inline_function_column(const GxQueryScope *scope, Expr *expression)
{
	const Var *column = (const Var *) expression;
	const RangeTblEntry *entry =
		IsA(column, Var) && column->varlevelsup == 0 ? entry_of(scope, column) : NULL;
	Node *call;

	if (entry == NULL || entry->rtekind != RTE_FUNCTION || entry->lateral || column->varattno != 1)
		return expression;
	call = linitial_node(RangeTblFunction, entry->functions)->funcexpr;
	if (list_length(entry->functions) != 1 || !IsA(call, FuncExpr) ||
		((FuncExpr *) call)->funcid >= FirstNormalObjectId || exprType(call) != column->vartype ||
		expression_returns_set(call) || contain_volatile_functions(call) ||
		contain_subplans(call) || adds_nulls(scope->query))
		return expression;
	return (Expr *) copyObject(call);
}
