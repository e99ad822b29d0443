/*
 * policy.c
 *	  The rows of a table that its policies let a role select, for one statement.
 *
 * The rewriter supplies the conditions, as for "SELECT tableoid, ctid FROM table". So permissive
 * and restrictive policies, FORCE, row_security and the privileges of subqueries need no code here.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "store/access.h"
#include "store/context.h"
#include "store/policy.h"
#include "store/shared.h"
#include "store/visibility/rowset.h"
#include "store/visibility/state.h"

typedef struct Leaf
{
	Oid table;
	GxRowSet rows;
	GxPageMask *mask; /* once the rows have been turned into it */
} Leaf;

/* Takes the rows of a query, in a memory context. */
typedef struct Receiver
{
	DestReceiver base;
	MemoryContext context;
	void (*take)(TupleTableSlot *row, void *arg);
	void *arg;
} Receiver;

/* The rows that a policy's query has returned. */
typedef struct GxPolicyRows
{
	GxHeld held;
	GxId occasion;
	HTAB *leaves;
	Leaf *latest;
	GxId seed;
	GxId digest; /* a sum, since the rows come in any order */
} GxPolicyRows;

/* To start a query, and to scan a page, take about as long as to fetch so many rows. */
#define FETCHES_PER_QUERY 20
#define FETCHES_PER_PAGE 4

/* A function may be called for each row of a query, so the rows of so many policies are kept. */
#define KEPT_ROWS 4

static MemoryContext keeper = NULL; /* holds them, until the transaction ends */
static GxPolicyRows *kept[KEPT_ROWS];
static int nkept = 0;

static dlist_head policies = DLIST_STATIC_INIT(policies);

/* A query that is being run for a table's policy. */
typedef struct Running
{
	Oid table;
	const struct Running *outer;
} Running;

static const Running *innermost = NULL;

static bool
receive_row(TupleTableSlot *row, DestReceiver *self)
{
	const Receiver *receiver = (Receiver *) self;
	MemoryContext caller = MemoryContextSwitchTo(receiver->context);

	slot_getallattrs(row);
	receiver->take(row, receiver->arg);
	MemoryContextSwitchTo(caller);
	return true;
}

static void
execute(PlannedStmt *plan, ParamListInfo parameters, Receiver receiver)
{
	QueryDesc *query;

	receiver.base = *None_Receiver;
	receiver.base.receiveSlot = receive_row;
	query = CreateQueryDesc(plan, "", GetActiveSnapshot(), InvalidSnapshot, &receiver.base,
							parameters, NULL, 0);
	ExecutorStart(query, 0);
	gx_executor_run(query);
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
}

/* Runs a query that has been rewritten, under the active snapshot. Keeps its plan in *plan, if
 * given. */
static void
run_query(const GxPolicy *policy, const Query *query, PlannedStmt **plan, ParamListInfo parameters,
		  Receiver receiver)
{
	MemoryContext outer = gx_scratch_begin();
	Running running = {policy->table, innermost};

	/* As when a policy ranks its own table, whose statistics are those of the rows that pass. */
	for (const Running *other = innermost; other != NULL; other = other->outer)
		if (other->table == policy->table)
			ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
					errmsg("infinite recursion detected in policy for relation \"%s\"",
						   get_rel_name(policy->table)));
	innermost = &running;
	PG_TRY();
	{
		PlannedStmt *own = plan != NULL ? *plan : NULL;

		if (own == NULL)
			own = gx_plan_query(copyObjectImpl(query), plan == NULL ? CURSOR_OPT_PARALLEL_OK : 0);
		if (plan != NULL && *plan == NULL)
		{
			MemoryContext scratch = MemoryContextSwitchTo(policy->context);

			*plan = copyObject(own);
			MemoryContextSwitchTo(scratch);
		}
		execute(own, parameters, receiver);
	}
	PG_FINALLY();
	{
		innermost = running.outer;
	}
	PG_END_TRY();
	gx_scratch_end(outer);
}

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
	run_query(policy, query, NULL, NULL, (Receiver){.context = policy->context, take_value, value});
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
static Query *
select_passing(const GxPolicy *policy)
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

		policy->reached = gx_plan_query(select_passing(policy), 0)->relationOids;
		MemoryContextSwitchTo(caller);
	}
	return list_member_oid(policy->reached, partition);
}

static Leaf *
find_leaf(HTAB *leaves, Oid table)
{
	bool found;
	Leaf *leaf = hash_search(leaves, &table, HASH_ENTER, &found);

	if (!found)
	{
		leaf->mask = NULL;
		gx_row_set_init(&leaf->rows);
	}
	return leaf;
}

static void
take_row(TupleTableSlot *row, void *arg)
{
	GxPolicyRows *collection = arg;
	Oid table = DatumGetObjectId(row->tts_values[0]);
	GxTid tid = gx_tid_from_pointer((ItemPointer) DatumGetPointer(row->tts_values[1]));
	GxId digest = gx_id_extend(gx_id_extend(collection->seed, table), tid);

	/* A foreign partition has no index, and its TIDs are another server's. */
	if (collection->latest == NULL || collection->latest->table != table)
	{
		if (get_rel_relkind(table) == RELKIND_FOREIGN_TABLE)
			return;
		collection->latest = find_leaf(collection->leaves, table);
	}
	gx_row_set_add(&collection->latest->rows, tid);
	collection->digest.high += digest.high;
	collection->digest.low += digest.low;
}

/*
 * Names all that a stable policy can depend on. A rollback to a savepoint changes what a snapshot
 * sees, but not the snapshot.
 */
static GxId
occasion_of(const GxPolicy *policy)
{
	uint64 facts[] = {policy->table, policy->reader, GetUserId(), GetCurrentSubTransactionId(),
					  GetCurrentStatementStartTimestamp()};

	return gx_id_of_bytes(gx_id_of_bytes(gx_settings_id(), facts, sizeof(facts)), &policy->stamp,
						  sizeof(policy->stamp));
}

static GxPolicyRows *
collect_rows(const GxPolicy *policy, GxId occasion)
{
	GxPolicyRows *rows = gx_held_create(sizeof(GxPolicyRows));
	HASHCTL control = {
		.keysize = sizeof(Oid), .entrysize = sizeof(Leaf), .hcxt = rows->held.context};

	rows->occasion = occasion;
	rows->digest = rows->seed = gx_shared()->run;
	rows->leaves =
		hash_create("gpu_index policy rows", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	run_query(policy, select_passing(policy), NULL, NULL,
			  (Receiver){.context = rows->held.context, take_row, rows});
	return rows;
}

static void
forget_kept(void *arg)
{
	keeper = NULL;
	nkept = 0;
}

static GxPolicyRows *
keep(GxPolicyRows *rows)
{
	static MemoryContextCallback callback;

	if (nkept == KEPT_ROWS)
		MemoryContextDelete(keeper);
	if (keeper == NULL)
	{
		keeper = AllocSetContextCreate(TopTransactionContext, "gpu_index policies",
									   ALLOCSET_SMALL_SIZES);
		gx_on_reset(keeper, &callback, forget_kept, NULL);
	}
	gx_held_tie(&rows->held, keeper);
	return kept[nkept++] = rows;
}

static GxPolicyRows *
rows_of(GxPolicy *policy)
{
	GxPolicyRows *rows = NULL;
	GxId occasion;

	if (policy->rows != NULL)
		return policy->rows;
	occasion = occasion_of(policy);
	for (int i = 0; i < nkept; i++)
		if (gx_id_equal(kept[i]->occasion, occasion))
			rows = kept[i];
	if (rows == NULL)
		rows = keep(collect_rows(policy, occasion));
	gx_held_tie(&rows->held, policy->context);
	return policy->rows = rows;
}

const GxPageMask *
gx_policy_mask(GxPolicy *policy, Relation heap)
{
	BufferUsage before = pgBufferUsage;
	GxPolicyRows *rows = rows_of(policy);
	MemoryContext caller = MemoryContextSwitchTo(rows->held.context);
	Leaf *leaf = find_leaf(rows->leaves, RelationGetRelid(heap));

	if (leaf->mask == NULL)
	{
		/* An error would leave the set half converted, and a later call may come upon it. */
		GxId occasion = rows->occasion;

		rows->occasion = (GxId){0};
		leaf->mask = gx_row_set_mask(&leaf->rows, heap);
		rows->occasion = occasion;
	}
	MemoryContextSwitchTo(caller);

	/* Whether a caller comes to need the mask can depend on hidden rows, so EXPLAIN is not told. */
	pgBufferUsage = before;
	return leaf->mask;
}

GxId
gx_policy_rows_id(GxPolicy *policy)
{
	return rows_of(policy)->digest;
}

/* The policy's query with "WHERE ctid = ANY ($1)". */
static Query *
select_by_tids(const GxPolicy *policy)
{
	Query *query = select_passing(policy);
	ScalarArrayOpExpr *among = makeNode(ScalarArrayOpExpr);
	Param *tids = makeNode(Param);

	tids->paramkind = PARAM_EXTERN;
	tids->paramid = 1;
	tids->paramtype = TIDARRAYOID;
	tids->paramtypmod = -1;
	among->opno = TIDEqualOperator;
	among->opfuncid = F_TIDEQ;
	among->useOr = true;
	among->args = list_make2(copyObject(llast_node(TargetEntry, query->targetList)->expr), tids);
	query->jointree->quals = make_and_qual((Node *) among, query->jointree->quals);
	return query;
}

/* The rows of one table that a query has returned. */
typedef struct Passed
{
	Oid table;
	GxBuffer tids;
} Passed;

static void
take_passed(TupleTableSlot *row, void *arg)
{
	Passed *passed = arg;
	GxTid tid = gx_tid_from_pointer((ItemPointer) DatumGetPointer(row->tts_values[1]));

	if (DatumGetObjectId(row->tts_values[0]) == passed->table)
		gx_sink_write(&passed->tids.sink, &tid, sizeof(tid));
}

static int
compare_tids(const void *a, const void *b)
{
	return (*(const GxTid *) a > *(const GxTid *) b) - (*(const GxTid *) a < *(const GxTid *) b);
}

/* Clears the flags of the row versions that fail. */
static void
test_versions(GxPolicy *policy, Relation heap, const GxTid *versions, size_t count, bool *passes)
{
	ArrayBuildState *array = initArrayResult(TIDOID, CurrentMemoryContext, false);
	ParamListInfo parameters = makeParamList(1);
	Passed passed = {RelationGetRelid(heap)};
	ItemPointerData pointer;
	size_t npassed;

	for (size_t i = 0; i < count; i++)
	{
		if (!passes[i])
			continue;
		gx_tid_to_pointer(versions[i], &pointer);
		accumArrayResult(array, PointerGetDatum(&pointer), false, TIDOID, CurrentMemoryContext);
	}
	parameters->params[0] =
		(ParamExternData){makeArrayResult(array, CurrentMemoryContext), .ptype = TIDARRAYOID};
	gx_buffer_init(&passed.tids);
	run_query(policy, policy->by_tids == NULL ? select_by_tids(policy) : NULL, &policy->by_tids,
			  parameters, (Receiver){.context = CurrentMemoryContext, take_passed, &passed});
	npassed = passed.tids.sink.size / sizeof(GxTid);
	if (npassed > 0)
		qsort(passed.tids.bytes, npassed, sizeof(GxTid), compare_tids);
	for (size_t i = 0; i < count; i++)
		passes[i] =
			passes[i] && npassed > 0 &&
			bsearch(&versions[i], passed.tids.bytes, npassed, sizeof(GxTid), compare_tids) != NULL;

	/* A subquery that is evaluated whole is so for each batch. */
	policy->spent += policy->by_tids->planTree->startup_cost;
}

void
gx_policy_rows_pass(GxPolicy *policy, const GxView *view, Relation heap, const GxTid *tids,
					size_t count, bool *passes)
{
	BufferUsage before = pgBufferUsage;
	MemoryContext outer = gx_scratch_begin();

	policy->spent += FETCHES_PER_QUERY + (double) count;
	if (policy->rows == NULL &&
		policy->spent < (double) RelationGetNumberOfBlocks(heap) * FETCHES_PER_PAGE)
	{
		GxTid *versions = GX_NEW(GxTid, count);

		gx_rows_visible(view, heap, GetActiveSnapshot(), tids, count, passes, versions);
		test_versions(policy, heap, versions, count, passes);
	}
	else
	{
		const GxPageMask *mask = gx_policy_mask(policy, heap);

		for (size_t i = 0; i < count; i++)
			passes[i] = gx_page_mask_test(mask, tids[i]) == GX_VISIBLE;
	}
	gx_scratch_end(outer);
	pgBufferUsage = before;
}
