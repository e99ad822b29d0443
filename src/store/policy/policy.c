/*
 * policy.c
 *	  The conditions that a table's policies set a role, for one statement.
 *
 * The rewriter supplies the conditions, as for "SELECT tableoid, ctid FROM table". So permissive
 * and restrictive policies, FORCE, row_security and the privileges of subqueries need no code here.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/datum.h"

#include "compat.h"
#include "store/access.h"
#include "store/context.h"
#include "store/policy/query.h"
#include "store/shared.h"

static dlist_head policies = DLIST_STATIC_INIT(policies);

static Query *
make_select(List *columns)
{
	Query *query = makeNode(Query);
	ListCell *cell;

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->jointree = makeFromExpr(NIL, NULL);
	foreach(cell, columns)
		query->targetList =
			lappend(query->targetList,
					makeTargetEntry(lfirst(cell), (AttrNumber) (foreach_current_index(cell) + 1),
									NULL, false));
	return query;
}

/* It names no column, so like count(*) it needs the right to any one. */
static Query *
select_rows(Oid oid, Oid reader)
{
	Query *query = make_select(
		list_make2(makeVar(1, TableOidAttributeNumber, OIDOID, -1, InvalidOid, 0),
				   makeVar(1, SelfItemPointerAttributeNumber, TIDOID, -1, InvalidOid, 0)));
	ParseState *state = make_parsestate(NULL);
	Relation table = table_open(oid, AccessShareLock);
	RangeTblRef *from = makeNode(RangeTblRef);

	from->rtindex =
		addRangeTableEntryForRelation(state, table, AccessShareLock, NULL, true, true)->p_rtindex;
	table_close(table, NoLock);
	gx_adopt_only_entry(query, state, reader);
	query->jointree->fromlist = list_make1(from);
	return linitial_node(Query, QueryRewrite(query));
}

bool
gx_policy_is_constant(Node *expression)
{
	return !contain_vars_of_level(expression, 0) && !contain_volatile_functions(expression);
}

static void
take_value(TupleTableSlot *row, void *arg)
{
	Const *value = arg;

	value->constisnull = row->tts_isnull[0];
	if (!value->constisnull)
		value->constvalue = value->constlen == -1
								? PointerGetDatum(PG_DETOAST_DATUM_COPY(row->tts_values[0]))
								: datumCopy(row->tts_values[0], value->constbyval, value->constlen);
}

Const *
gx_policy_evaluate(const GxPolicy *policy, Node *expression)
{
	Oid type = exprType(expression);
	Oid collation = exprCollation(expression);
	Query *query;
	Const *value;

	if (!checkExprHasSubLink(expression))
		return castNode(
			Const, evaluate_expr(expression_planner((Expr *) expression), type, -1, collation));
	query = make_select(list_make1(expression));
	query->hasSubLinks = true;
	value = makeNullConst(type, -1, collation);
	gx_policy_run(policy, query, NULL, NULL,
				  (GxRowReceiver){.context = policy->context, take_value, value});
	return value;
}

static bool
is_true(const Node *constant)
{
	return !((Const *) constant)->constisnull && DatumGetBool(((Const *) constant)->constvalue);
}

/*
 * Evaluates the parts of a condition that are the same for all rows, from left to right and no
 * further than needed, so that "is_admin() OR tenant = ..." leaves true or the comparison.
 */
static Node *
decide(const GxPolicy *policy, Node *condition)
{
	bool any = is_orclause(condition);
	List *left = NIL;
	ListCell *cell;

	check_stack_depth();
	if (!any && !is_andclause(condition))
		return gx_policy_is_constant(condition) ? (Node *) gx_policy_evaluate(policy, condition)
												: condition;
	foreach(cell, ((BoolExpr *) condition)->args)
	{
		Node *operand = decide(policy, lfirst(cell));

		if (IsA(operand, Const) && is_true(operand) == any)
			return operand;
		if (!any && is_andclause(operand))
			left = list_concat(left, ((BoolExpr *) operand)->args);
		else if (!IsA(operand, Const))
			left = lappend(left, operand);
	}
	if (list_length(left) == 1)
		return linitial(left);
	return left == NIL ? makeBoolConst(!any, false)
					   : (Node *) makeBoolExpr(any ? OR_EXPR : AND_EXPR, left, -1);
}

static void
unlink_policy(void *arg)
{
	dlist_delete(&((GxPolicy *) arg)->link);
}

static GxPolicy *
make_policy(Oid table, Oid reader, MemoryContext statement)
{
	MemoryContext context = AllocSetContextCreate(statement ? statement : CurrentMemoryContext,
												  "gpu_index policy", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	GxPolicy *policy = palloc(sizeof(GxPolicy));
	List *quals;

	*policy = (GxPolicy){.table = table,
						 .context = context,
						 .reader = reader,
						 .query = select_rows(table, reader),
						 .statement = statement,
						 .stamp = gx_statement_stamp()};
	quals = linitial_node(RangeTblEntry, policy->query->rtable)->securityQuals;
	policy->conditions =
		make_ands_implicit((Expr *) decide(policy, (Node *) make_andclause(quals)));
	gx_on_reset(context, &policy->unlink, unlink_policy, policy);
	dlist_push_head(&policies, &policy->link);
	MemoryContextSwitchTo(caller);
	return policy;
}

/* A function that a statement calls does not share its policies, since it may have other settings.
 */
static GxPolicy *
find_policy(Oid table, Oid reader, MemoryContext statement)
{
	GxStatementStamp stamp = gx_statement_stamp();
	dlist_iter iter;

	dlist_foreach(iter, &policies)
	{
		GxPolicy *policy = dlist_container(GxPolicy, link, iter.cur);

		if (policy->table == table && policy->reader == reader && policy->statement == statement &&
			gx_same_statement(policy->stamp, stamp))
			return policy;
	}
	return NULL;
}

GxPolicy *
gx_policy(Oid table, Oid reader, MemoryContext statement)
{
	GxPolicy *policy;

	if (!gx_policies_apply(table, reader))
		return NULL;
	policy = statement != NULL ? find_policy(table, reader, statement) : NULL;
	if (policy == NULL)
		policy = make_policy(table, reader, statement);
	return policy->conditions != NIL ? policy : NULL;
}

bool
gx_policy_is_in_use(void)
{
	return !dlist_is_empty(&policies);
}

GxId
gx_settings_id(void)
{
	MemoryContext outer = gx_scratch_begin();
	int count;
	struct config_generic **settings = gx_all_settings(&count);
	GxId id = gx_shared()->run;

	for (int i = 0; i < count; i++)
	{
		const char *name = settings[i]->name;
		const char *value =
			settings[i]->source == PGC_S_SESSION ? GetConfigOption(name, true, false) : NULL;

		if (value != NULL)
			id = gx_id_of_bytes(gx_id_of_bytes(id, name, strlen(name)), value, strlen(value));
	}
	gx_scratch_end(outer);
	return id;
}

/* Evaluates the constant operands of a comparison, in place, and leaves other conditions alone. */
static void
insert_values(const GxPolicy *policy, Node *condition)
{
	List *operands = IsA(condition, OpExpr)				 ? ((OpExpr *) condition)->args
					 : IsA(condition, ScalarArrayOpExpr) ? ((ScalarArrayOpExpr *) condition)->args
														 : NIL;
	ListCell *cell;

	foreach(cell, operands)
		if (gx_policy_is_constant(lfirst(cell)))
			lfirst(cell) = gx_policy_evaluate(policy, lfirst(cell));
}

/*
 * The query for the rows that pass. As a WHERE clause with values in it, the conditions can become
 * joins and prune partitions, and no setting is read for each row.
 */
Query *
gx_policy_query(const GxPolicy *policy)
{
	Query *query = copyObject(policy->query);
	List *conditions = copyObject(policy->conditions);
	ListCell *cell;

	foreach(cell, conditions)
		insert_values(policy, lfirst(cell));
	linitial_node(RangeTblEntry, query->rtable)->securityQuals = NIL;
	query->jointree->quals = (Node *) make_ands_explicit(conditions);
	return query;
}

/* A plan depends on just the partitions that it has not pruned. This one is not run. */
bool
gx_policy_reaches(GxPolicy *policy, Oid partition)
{
	if (policy->reached == NIL)
	{
		MemoryContext caller = MemoryContextSwitchTo(policy->context);

		policy->reached = gx_plan_query(gx_policy_query(policy), 0)->relationOids;
		MemoryContextSwitchTo(caller);
	}
	return list_member_oid(policy->reached, partition);
}
