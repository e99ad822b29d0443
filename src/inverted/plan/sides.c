/*
 * sides.c
 *	  What can be told of the two sides of a join before planning.
 *
 * The statement's tables are locked already.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/planner.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "inverted/class/value.h"
#include "inverted/plan/sides.h"
#include "planner.h"
#include "store/citus/catalog.h"

/*
 * A ranked search under a filter that passes most rows is quick without help, so little time may be
 * spent on the keys: about a millisecond.
 */
#define MAX_KEYS 5000
#define MAX_KEYS_COST (4 * MAX_KEYS * cpu_tuple_cost)

static bool
list_searched(Node *node, void *context)
{
	List **searched = context;
	const OpExpr *call = (OpExpr *) node;

	if (node == NULL || IsA(node, Query))
		return false;
	if (IsA(node, OpExpr) && (call->opno >= FirstNormalObjectId || call->opfuncid == F_TS_MATCH_VQ))
		*searched = list_concat(*searched, pull_vars_of_level(linitial(call->args), 0));
	return expression_tree_walker(node, list_searched, context);
}

List *
gx_searched_columns(const Query *query)
{
	List *searched = NIL;

	(void) list_searched((Node *) list_make2(query->jointree, query->targetList), &searched);
	return searched;
}

/* A column that is an expression may read any of the table's. */
static bool
searches(Relation index, const GxColumn *column, const List *searched, int table)
{
	AttrNumber attribute = index->rd_index->indkey.values[column->number];
	ListCell *cell;

	if (column->class->kind == GX_INV_SCALAR || column->class->kind == GX_INV_KEY)
		return false;
	foreach(cell, searched)
		if (IsA(lfirst(cell), Var) && lfirst_node(Var, cell)->varno == table &&
			(attribute == InvalidAttrNumber || attribute == lfirst_node(Var, cell)->varattno))
			return true;
	return false;
}

static bool
tests_equality(Relation index, const GxColumn *column, Oid opno, Oid collation)
{
	if (column->class->kind == GX_INV_KEY)
		return gx_key_strategy(column->type, opno, collation) == BTEqualStrategyNumber;
	return column->class->kind == GX_INV_SCALAR &&
		   get_op_opfamily_strategy(opno, index->rd_opfamily[column->number]) ==
			   BTEqualStrategyNumber;
}

static bool
index_can_filter(Relation index, const List *searched, const Var *filtered, Oid opno, Oid collation)
{
	const GxDescription *description;
	bool searching = false, filtering = false;

	if (gx_store_method(index) != &gx_inverted_method || !index->rd_index->indisvalid)
		return false;
	description = gx_describe(index);
	for (int i = 0; i < description->ncolumns; i++)
	{
		searching |= searches(index, &description->columns[i], searched, filtered->varno);
		filtering |= index->rd_index->indkey.values[i] == filtered->varattno &&
					 tests_equality(index, &description->columns[i], opno, collation);
	}
	return searching && filtering;
}

static List *
indexes_of(const RangeTblEntry *entry)
{
	Relation table;
	List *indexes;

	if (entry->rtekind != RTE_RELATION || entry->tablesample != NULL)
		return NIL;
	table = table_open(entry->relid, NoLock);
	indexes = RelationGetIndexList(table);
	table_close(table, NoLock);
	return indexes;
}

bool
gx_search_can_filter(const Query *query, const List *searched, const Var *column, Oid opno,
					 Oid collation)
{
	const RangeTblEntry *entry = rt_fetch(column->varno, query->rtable);
	bool found = false;
	ListCell *cell;

	foreach(cell, column->varattno > 0 ? indexes_of(entry) : NIL)
	{
		Relation index = index_open(lfirst_oid(cell), entry->rellockmode);

		found |= index_can_filter(index, searched, column, opno, collation);
		index_close(index, NoLock);
	}
	return found;
}

static bool
index_holds(Relation index, const List *searched, const List *mentioned)
{
	const GxDescription *description;
	Bitmapset *held = NULL;
	bool searching = false;
	ListCell *cell;

	if (gx_store_method(index) != &gx_inverted_method || !index->rd_index->indisvalid ||
		RelationGetIndexPredicate(index) != NIL)
		return false;
	description = gx_describe(index);
	for (int i = 0; i < description->ncolumns; i++)
	{
		searching |= searches(index, &description->columns[i], searched, 1);
		held = bms_add_member(held, index->rd_index->indkey.values[i]);
	}
	foreach(cell, mentioned)
		if (!IsA(lfirst(cell), Var) || lfirst_node(Var, cell)->varattno < 1 ||
			!bms_is_member(lfirst_node(Var, cell)->varattno, held))
			return false;
	return searching;
}

bool
gx_index_holds_search(const Query *query)
{
	const RangeTblEntry *entry = list_length(query->rtable) == 1 ? linitial(query->rtable) : NULL;
	List *searched = entry != NULL ? gx_searched_columns(query) : NIL;
	bool found = false;
	ListCell *cell;

	/* Citus would send the hidden column to its shards, whose planners add their own. */
	if (searched == NIL || gx_sharding_of(entry->relid) != GX_UNSHARDED)
		return false;
	foreach(cell, indexes_of(entry))
	{
		Relation index = index_open(lfirst_oid(cell), entry->rellockmode);

		found |= index_holds(
			index, searched,
			pull_vars_of_level((Node *) list_make2(query->jointree, query->targetList), 0));
		index_close(index, NoLock);
	}
	return found;
}

bool
gx_reads_inverted_index(const Query *query)
{
	bool found = false;
	ListCell *table, *cell;

	check_stack_depth();
	foreach(table, query->rtable)
	{
		const RangeTblEntry *entry = lfirst(table);

		found |= entry->rtekind == RTE_SUBQUERY && gx_reads_inverted_index(entry->subquery);
		foreach(cell, indexes_of(entry))
		{
			Relation index = index_open(lfirst_oid(cell), entry->rellockmode);

			found |= gx_store_method(index) == &gx_inverted_method;
			index_close(index, NoLock);
		}
	}
	return found;
}

/* An inheritance child may repeat its parent's keys. */
bool
gx_is_unique_key(const RangeTblEntry *entry, AttrNumber column, Oid opno, Oid collation)
{
	bool found = false;
	ListCell *cell;

	if (entry->relkind == RELKIND_RELATION && entry->inh && has_subclass(entry->relid))
		return false;
	foreach(cell, column > 0 ? indexes_of(entry) : NIL)
	{
		Relation index = index_open(lfirst_oid(cell), entry->rellockmode);
		const FormData_pg_index *definition = index->rd_index;

		found |= index->rd_rel->relam == BTREE_AM_OID && definition->indisunique &&
				 definition->indimmediate && definition->indisvalid && !definition->indcheckxmin &&
				 definition->indnkeyatts == 1 && definition->indkey.values[0] == column &&
				 index->rd_indcollation[0] == collation &&
				 op_in_opfamily(opno, index->rd_opfamily[0]) &&
				 RelationGetIndexPredicate(index) == NIL;
		index_close(index, NoLock);
	}
	return found;
}

/* How many levels deep a walk is in a query, and whether that has a WITH. */
typedef struct Nesting
{
	Index depth;
	bool has_with;
} Nesting;

/*
 * Whether a node refers to anything above the query, locks rows, or samples them. A query that was
 * cut out of a join still names the WITH of the join's level as its own.
 */
static bool
is_dependent(Node *node, void *context)
{
	Nesting *nesting = context;
	Index *depth = &nesting->depth;
	bool found;

	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
	{
		const RangeTblEntry *entry = (RangeTblEntry *) node;

		return entry->tablesample != NULL ||
			   (entry->rtekind == RTE_CTE && entry->ctelevelsup + !nesting->has_with >= *depth);
	}
	if ((IsA(node, Var) && ((Var *) node)->varlevelsup >= *depth) ||
		(IsA(node, Aggref) && ((Aggref *) node)->agglevelsup >= *depth) ||
		(IsA(node, GroupingFunc) && ((GroupingFunc *) node)->agglevelsup >= *depth))
		return true;
	if (!IsA(node, Query))
		return expression_tree_walker(node, is_dependent, context);
	++*depth;
	found = ((Query *) node)->rowMarks != NIL ||
			query_tree_walker((Query *) node, is_dependent, context, QTW_EXAMINE_RTES_BEFORE);
	--*depth;
	return found;
}

/* Whether an entry of FROM may give other rows when it is read again. */
static bool
is_read_once(const RangeTblEntry *entry)
{
	switch (entry->rtekind)
	{
		case RTE_RELATION:
			return entry->tablesample != NULL || entry->relkind == RELKIND_FOREIGN_TABLE;
		case RTE_FUNCTION:
		case RTE_JOIN:
		case RTE_SUBQUERY:
		case RTE_VALUES:
		case RTE_RESULT:
			return false;
		default:
			return true;
	}
}

/* The same for all of a query. */
static bool
may_vary(Node *node, void *context)
{
	const Query *query = (Query *) node;

	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
		return is_read_once((RangeTblEntry *) node);
	if (!IsA(node, Query))
		return expression_tree_walker(node, may_vary, context);
	return query->limitCount != NULL || query->limitOffset != NULL || query->hasDistinctOn ||
		   query->hasWindowFuncs || query->rowMarks != NIL || query->cteList != NIL ||
		   query_tree_walker(unconstify(Query *, query), may_vary, context,
							 QTW_EXAMINE_RTES_BEFORE);
}

bool
gx_is_repeatable(Query *query)
{
	return !may_vary((Node *) query, NULL) && !contain_volatile_functions((Node *) query);
}

/* Spares the usual case a planning of its own. */
static bool
reads_small_table(const Query *query)
{
	const RangeTblEntry *entry = list_length(query->rtable) == 1 ? linitial(query->rtable) : NULL;
	double tuples, visible;
	BlockNumber pages;
	Relation table;

	if (entry == NULL || entry->rtekind != RTE_RELATION || entry->relkind != RELKIND_RELATION ||
		query->hasTargetSRFs || has_subclass(entry->relid) ||
		checkExprHasSubLink((Node *) list_make2(query->jointree, query->targetList)))
		return false;
	table = table_open(entry->relid, NoLock);
	estimate_rel_size(table, NULL, &pages, &tuples, &visible);
	table_close(table, NoLock);
	return tuples <= MAX_KEYS && pages * seq_page_cost <= MAX_KEYS_COST;
}

bool
gx_is_small_query(Query *query, ParamListInfo parameters)
{
	const Plan *plan;

	if (is_dependent((Node *) query, &(Nesting){0, query->cteList != NIL}) ||
		contain_volatile_functions((Node *) query))
		return false;
	if (reads_small_table(query))
		return true;
	plan = gx_plan_as_written(copyObject(query), parameters)->planTree;
	return plan->plan_rows <= MAX_KEYS && plan->total_cost <= MAX_KEYS_COST;
}
