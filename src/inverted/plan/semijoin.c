/*
 * semijoin.c
 *	  Turns a searched table's joins with small ones into conditions that its index can test.
 *
 * This is a semijoin reduction. Each of
 *
 *	brand IN (SELECT id FROM brands WHERE ...)
 *	EXISTS (SELECT FROM brands WHERE id = brand AND ...)
 *	JOIN brands ON id = brand WHERE ...
 *
 * becomes brand = ANY (ARRAY(SELECT id FROM brands WHERE ...)). A join stays beside that, unless it
 * only filters. It happens before planning because the query may then read one table, to which all
 * the custom scans apply, and because planning a join takes longer than a search.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "inverted/plan/semijoin.h"
#include "inverted/plan/sides.h"
#include "scan/sublink.h"
#include "planner.h"

/* One level of a statement. */
typedef struct Level
{
	Query *query;
	ParamListInfo parameters;
	List *searched; /* the Vars that searches and scores read */
} Level;

/* Tables that are joined by inner joins alone, so that conditions may move among them. */
typedef struct Region
{
	Bitmapset *tables;
	List *conjuncts; /* Node **: the places of the conditions */
} Region;

/* Whether a search can be filtered by the column of "column = key". */
static bool
is_filter(const Level *level, GxKeyComparison equality)
{
	return OidIsValid(get_array_type(exprType(equality.key))) &&
		   gx_search_can_filter(level->query, level->searched,
								(Var *) gx_strip_relabels(equality.column), equality.opno,
								equality.collation);
}

/* "column = ANY (keys)". The keys may be of a type that is only relabelled to the key's. */
static Node *
make_filter(const Level *level, GxKeyComparison equality, SubLink *keys)
{
	ScalarArrayOpExpr *any = makeNode(ScalarArrayOpExpr);

	any->location = -1;
	any->opno = equality.opno;
	any->opfuncid = get_opcode(equality.opno);
	any->useOr = true;
	any->inputcollid = equality.collation;
	any->args = list_make2(equality.column,
						   coerce_to_target_type(NULL, (Node *) keys, exprType((Node *) keys),
												 get_array_type(exprType(equality.key)), -1,
												 COERCION_IMPLICIT, COERCE_IMPLICIT_CAST, -1));
	Assert(lsecond(any->args) != NULL);
	level->query->hasSubLinks = true;
	return (Node *) any;
}

static void
reduce_sublink(const Level *level, Node **place)
{
	GxKeyComparison equality;
	SubLink *keys = gx_read_sublink(*place, &equality);

	if (keys != NULL && is_filter(level, equality) &&
		gx_is_small_query((Query *) keys->subselect, level->parameters))
		*place = make_filter(level, equality, keys);
}

/* Counts the references to a table. One to a join may hide some. */
typedef struct Uses
{
	const Query *query;
	int table;
	Index levels_up;
	int count;
} Uses;

static bool
count_uses(Node *node, void *context)
{
	Uses *uses = context;
	const Var *column = (Var *) node;

	if (node == NULL)
		return false;
	if (IsA(node, Var) && column->varlevelsup == uses->levels_up)
		uses->count += column->varno == uses->table ||
					   rt_fetch(column->varno, uses->query->rtable)->rtekind == RTE_JOIN;
	if (!IsA(node, Query))
		return expression_tree_walker(node, count_uses, context);
	uses->levels_up++;
	(void) query_tree_walker((Query *) node, count_uses, context, 0);
	uses->levels_up--;
	return false;
}

/* Whether a query has no use for a table but in some of its expressions. */
static bool
is_used_only_in(Query *query, int table, List *expressions)
{
	Uses all = {query, table}, listed = all;

	(void) query_tree_walker(query, count_uses, &all, QTW_IGNORE_JOINALIASES);
	(void) count_uses((Node *) expressions, &listed);
	return all.count == listed.count;
}

/* The places of the conditions on one table alone. */
static List *
own_conjuncts(const Region *region, int table)
{
	List *own = NIL;
	ListCell *cell;

	foreach(cell, region->conjuncts)
	{
		Node *conjunct = *(Node **) lfirst(cell);

		if (bms_equal(pull_varnos(NULL, conjunct), bms_make_singleton(table)))
			own = lappend(own, lfirst(cell));
	}
	return own;
}

/* "ARRAY(SELECT key FROM table WHERE conditions)", from copies. */
static SubLink *
select_keys(const Query *query, int table, Node *key, List *conditions)
{
	RangeTblEntry *entry = copyObject(rt_fetch(table, query->rtable));
	RangeTblRef *reference = makeNode(RangeTblRef);
	Query *keys = makeNode(Query);
	SubLink *array = gx_array_of_keys(keys, copyObject(key));

	keys->commandType = CMD_SELECT;
	keys->canSetTag = true;
	keys->hasSubLinks = query->hasSubLinks;
	keys->hasRowSecurity = query->hasRowSecurity;
	keys->rtable = list_make1(entry);
	gx_copy_entry_privileges(keys, query, entry);
	reference->rtindex = table;
	keys->jointree =
		makeFromExpr(list_make1(reference), (Node *) make_ands_explicit(copyObject(conditions)));
	ChangeVarNodes((Node *) keys, table, 1, 0);
	return array;
}

/* A table of one empty row, which the planner drops from a join. */
static void
remove_table(Query *query, int table)
{
	RangeTblEntry *empty = makeNode(RangeTblEntry);

	empty->rtekind = RTE_RESULT;
	empty->eref = makeAlias("*RESULT*", NIL);
	lfirst(list_nth_cell(query->rtable, table - 1)) = empty;
}

static bool
reduce_join(const Level *level, const Region *region, Node **place, GxKeyComparison equality)
{
	Var *key = (Var *) gx_strip_relabels(equality.key);
	int table = IsA(key, Var) && key->varlevelsup == 0 ? key->varno : 0;
	List *own, *conditions = NIL;
	const RangeTblEntry *entry;
	bool only_filters;
	ListCell *cell;
	SubLink *keys;

	if (!bms_is_member(table, region->tables) ||
		table == ((Var *) gx_strip_relabels(equality.column))->varno)
		return false;
	entry = rt_fetch(table, level->query->rtable);
	own = own_conjuncts(region, table);
	foreach(cell, own)
		conditions = lappend(conditions, *(Node **) lfirst(cell));
	only_filters =
		gx_is_unique_key(entry, key->varattno, equality.opno, equality.collation) &&
		is_used_only_in(level->query, table, list_make3(key, conditions, entry->securityQuals));

	/* A whole table that stays in the join mostly describes the rows, and excludes none. */
	if (entry->lateral || (!only_filters && own == NIL && entry->rtekind == RTE_RELATION))
		return false;
	keys = select_keys(level->query, table, equality.key, conditions);

	/* A side that stays in the join is read twice, and perhaps by different plans. */
	if ((!only_filters && !gx_is_repeatable((Query *) keys->subselect)) ||
		!gx_is_small_query((Query *) keys->subselect, level->parameters))
		return false;
	equality.column = copyObject(equality.column);
	if (!only_filters)
	{
		*place = make_and_qual(*place, make_filter(level, equality, keys));
		return true;
	}
	*place = make_filter(level, equality, keys);
	foreach(cell, own)
		*(Node **) lfirst(cell) = makeBoolConst(true, false);
	remove_table(level->query, table);
	return true;
}

static bool
is_in(const Node *node)
{
	return IsA(node, SubLink) && ((const SubLink *) node)->subLinkType == ANY_SUBLINK;
}

/* The planner makes NOT (x = ANY (...)) into <> ALL. NOT EXISTS differs from that for a NULL. */
static void
reduce_conjunct(const Level *level, const Region *region, Node **place)
{
	GxKeyComparison equality;

	if (IsA(*place, SubLink))
		reduce_sublink(level, place);
	else if (is_notclause(*place) && is_in((Node *) get_notclausearg(*place)))
		reduce_sublink(level, (Node **) &linitial(((BoolExpr *) *place)->args));
	else
		for (int side = 0; side < 2; side++)
			if (gx_read_comparison(*place, side, 0, &equality) && is_filter(level, equality) &&
				reduce_join(level, region, place, equality))
				return;
}

static void reduce_region(const Level *level, Node *tree);

/* Each side of an outer join is a region of its own. */
static void
collect_region(const Level *level, Node *tree, Region *region)
{
	JoinExpr *join = (JoinExpr *) tree;
	ListCell *cell;

	if (IsA(tree, RangeTblRef))
		region->tables = bms_add_member(region->tables, ((RangeTblRef *) tree)->rtindex);
	else if (IsA(tree, FromExpr))
	{
		foreach(cell, ((FromExpr *) tree)->fromlist)
			collect_region(level, lfirst(cell), region);
		gx_collect_conjuncts(&((FromExpr *) tree)->quals, &region->conjuncts);
	}
	else if (join->jointype == JOIN_INNER)
	{
		collect_region(level, join->larg, region);
		collect_region(level, join->rarg, region);
		gx_collect_conjuncts(&join->quals, &region->conjuncts);
	}
	else
	{
		reduce_region(level, join->larg);
		reduce_region(level, join->rarg);
	}
}

static void
reduce_region(const Level *level, Node *tree)
{
	Region region = {0};
	ListCell *cell;

	check_stack_depth();
	collect_region(level, tree, &region);
	foreach(cell, region.conjuncts)
		reduce_conjunct(level, &region, lfirst(cell));
}

void
gx_reduce_by_semijoins(Query *query, ParamListInfo parameters)
{
	Level level = {query, parameters};

	/* A locked row is checked again against the join's row that it had, not against any. */
	if (!enable_indexscan || query->commandType != CMD_SELECT || query->rowMarks != NIL ||
		(!query->hasSubLinks && list_length(query->rtable) < 2))
		return;
	level.searched = gx_searched_columns(query);
	if (level.searched != NIL)
		reduce_region(&level, (Node *) query->jointree);
}
