/*
 * index.c
 *	  Chooses the graph indexes through which a member of a join is read.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "catalog/pg_statistic.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "parser/parsetree.h"
#include "utils/syscache.h"

#include "graph/method.h"
#include "graph/plan/pattern.h"
#include "scan/scan.h"

/* What covering a column is worth, by how the query uses it. */
#define JOINED_WORTH 100
#define USED_WORTH 10
#define NULL_WORTH 4

static bool
is_usable(const PlannerInfo *root, const IndexOptInfo *index)
{
	return gx_graph_is_planned_index(index) && gx_index_is_usable(root, index);
}

bool
gx_join_rel_indexed(PlannerInfo *root, RelOptInfo *rel)
{
	ListCell *cell;

	if (!planner_rt_fetch(rel->relid, root)->inh)
	{
		foreach(cell, rel->indexlist)
			if (is_usable(root, lfirst(cell)))
				return true;
		return false;
	}

	/* If the parent is proved empty, its children are neither sized nor marked as empty. */
	foreach(cell, IS_DUMMY_REL(rel) ? NIL : root->append_rel_list)
	{
		AppendRelInfo *link = lfirst(cell);
		RelOptInfo *child = root->simple_rel_array[link->child_relid];

		if (link->parent_relid == rel->relid && child != NULL && !IS_DUMMY_REL(child))
			return gx_join_rel_indexed(root, child);
	}
	return false;
}

static bool
level_reads_graph(PlannerInfo *root)
{
	for (int table = 1; table < root->simple_rel_array_size; table++)
		if (root->simple_rel_array[table] != NULL &&
			root->simple_rel_array[table]->reloptkind == RELOPT_BASEREL &&
			gx_join_rel_indexed(root, root->simple_rel_array[table]))
			return true;
	return false;
}

/* Finds a CTE's plan as set_cte_pathlist does. */
bool
gx_join_reads_graph(PlannerInfo *root, RelOptInfo *rel)
{
	const RangeTblEntry *entry = planner_rt_fetch(rel->relid, root);
	const PlannerInfo *owner = root;
	ListCell *cte;
	ListCell *plan;

	if (entry->rtekind != RTE_CTE || entry->self_reference)
		return gx_join_rel_indexed(root, rel);
	for (Index level = 0; level < entry->ctelevelsup; level++)
		owner = owner->parent_root;
	forboth(cte, owner->parse->cteList, plan, owner->cte_plan_ids)
		if (strcmp(lfirst_node(CommonTableExpr, cte)->ctename, entry->ctename) == 0)
			return level_reads_graph(list_nth(root->glob->subroots, lfirst_int(plan) - 1));
	return false;
}

AttrNumber
gx_join_leaf_column(const GxJoinLeaf *leaf, AttrNumber column)
{
	const Var *var;

	if (leaf->columns == NIL || column == 0)
		return column;
	var = list_nth(leaf->columns, column - 1);
	return var != NULL && IsA(var, Var) && var->varattno > 0 ? var->varattno : 0;
}

bool
gx_join_has_column(const GxJoinMember *member, AttrNumber column)
{
	ListCell *cell;

	foreach(cell, member->leaves)
		if (column <= 0 || gx_join_leaf_column(lfirst(cell), column) == 0)
			return false;
	return true;
}

/* A member's columns in a child's terms, given those in its parent's. */
static List *
child_columns(const GxJoinLeaf *parent, const AppendRelInfo *link)
{
	List *columns = NIL;

	if (parent->columns == NIL)
		return link->translated_vars;
	for (int i = 1; i <= list_length(parent->columns); i++)
	{
		AttrNumber column = gx_join_leaf_column(parent, (AttrNumber) i);

		columns =
			lappend(columns, column != 0 ? list_nth(link->translated_vars, column - 1) : NULL);
	}
	return columns;
}

/* Adds the tables under node that pruning left. Returns false if one is not a plain table. */
static bool
collect_leaves(PlannerInfo *root, GxJoinLeaf node, List **leaves)
{
	const RangeTblEntry *entry = planner_rt_fetch(node.rel->relid, root);
	ListCell *cell;

	if (!entry->inh)
	{
		*leaves = lappend(*leaves, memcpy(palloc(sizeof(node)), &node, sizeof(node)));
		return entry->rtekind == RTE_RELATION && entry->tablesample == NULL;
	}
	foreach(cell, root->append_rel_list)
	{
		AppendRelInfo *link = lfirst(cell);
		RelOptInfo *child = root->simple_rel_array[link->child_relid];

		if (link->parent_relid == node.rel->relid && child != NULL && !IS_DUMMY_REL(child) &&
			!collect_leaves(root, (GxJoinLeaf){child, child_columns(&node, link)}, leaves))
			return false;
	}
	return true;
}

/* Sets a member's keys to the plain columns of an index on one of its leaves. */
static void
adopt_keys(GxJoinMember *member, const GxJoinLeaf *leaf, const IndexOptInfo *index)
{
	for (int key = 0; key < GX_GRAPH_COLUMNS; key++)
	{
		member->keys[key] = 0;
		if (key >= index->nkeycolumns || index->indexkeys[key] == 0)
			continue;
		member->types[key] = index->opcintype[key];
		for (AttrNumber column = 1; column <= member->rel->max_attr; column++)
			if (gx_join_leaf_column(leaf, column) == index->indexkeys[key])
				member->keys[key] = column;
	}
	if (member->keys[GX_TARGET] == member->keys[GX_SOURCE])
		member->keys[GX_TARGET] = 0;
}

/* Whether an index holds a member's keys, with ids of the same types as the model's. */
static bool
holds_keys(const GxJoinMember *member, const GxJoinLeaf *leaf, const IndexOptInfo *index,
		   const IndexOptInfo *model)
{
	if (index->nkeycolumns != model->nkeycolumns)
		return false;
	for (int key = 0; key < index->nkeycolumns; key++)
	{
		int own = leaf->reversed && key <= GX_TARGET ? GX_TARGET - key : key;

		if (own == index->nkeycolumns || index->opcintype[own] != model->opcintype[key] ||
			(member->keys[key] != 0 &&
			 (index->indexkeys[own] == 0 ||
			  index->indexkeys[own] != gx_join_leaf_column(leaf, member->keys[key]))))
			return false;
	}
	return true;
}

double
gx_join_null_share(PlannerInfo *root, const GxJoinLeaf *leaf, int ends)
{
	double share = 0;

	for (int end = 0; end < Min(leaf->index->nkeycolumns, 2); end++)
	{
		HeapTuple statistics;

		if ((ends >> end & 1) == 0)
			continue;
		statistics = SearchSysCache3(
			STATRELATTINH, ObjectIdGetDatum(planner_rt_fetch(leaf->rel->relid, root)->relid),
			Int16GetDatum(leaf->index->indexkeys[end]), BoolGetDatum(false));
		if (!HeapTupleIsValid(statistics))
			continue;
		share += ((Form_pg_statistic) GETSTRUCT(statistics))->stanullfrac;
		ReleaseSysCache(statistics);
	}
	return share;
}

static double
misfit(PlannerInfo *root, const GxJoinLeaf *leaf, const IndexOptInfo *model)
{
	return 2 * (leaf->index->ncolumns != model->ncolumns) +
		   gx_join_null_share(root, leaf, GX_GRAPH_ENDS);
}

/* Gives each leaf an index like the model, which belongs to the first, with the fewest NULLs. */
static bool
assign_indexes(PlannerInfo *root, GxJoinMember *member, IndexOptInfo *model)
{
	GxJoinLeaf *first = linitial(member->leaves);
	ListCell *cell;
	ListCell *candidate;

	adopt_keys(member, first, model);
	first->index = model;
	for_each_from(cell, member->leaves, 1)
	{
		GxJoinLeaf *leaf = lfirst(cell);

		leaf->index = NULL;
		for (int reversed = 0; reversed <= member->by_rows && leaf->index == NULL; reversed++)
			foreach(candidate, leaf->rel->indexlist)
			{
				GxJoinLeaf other = {leaf->rel, leaf->columns, lfirst(candidate), reversed};

				if (is_usable(root, other.index) &&
					holds_keys(member, &other, other.index, model) &&
					(leaf->index == NULL ||
					 misfit(root, &other, model) < misfit(root, leaf, model)))
					*leaf = other;
			}
		if (leaf->index == NULL)
			return false;
	}
	return true;
}

static bool
has_column(const Bitmapset *columns, AttrNumber column)
{
	return column != 0 && bms_is_member(column - FirstLowInvalidHeapAttributeNumber, columns);
}

/*
 * What the indexes that a member now has are worth. Joined ends count most, then other uses. Of
 * equals the one wins with the fewest NULL ends, since each query must add those rows anew.
 */
static double
worth(PlannerInfo *root, const GxJoinMember *member, const Bitmapset *joined, const Bitmapset *used)
{
	const GxJoinLeaf *leaf = linitial(member->leaves);
	double total = (leaf->index->indpred != NIL) - 0.1 * leaf->index->nkeycolumns -
				   NULL_WORTH * gx_join_null_share(root, leaf, GX_GRAPH_ENDS);

	for (int key = 0; key < GX_GRAPH_COLUMNS; key++)
		total += key != GX_LABEL && has_column(joined, member->keys[key])
					 ? JOINED_WORTH
					 : USED_WORTH * has_column(used, member->keys[key]);
	for (AttrNumber column = 1; member->by_rows && column <= member->rel->max_attr; column++)
		for (int place = leaf->index->nkeycolumns; place < leaf->index->ncolumns; place++)
			if (leaf->index->indexkeys[place] == gx_join_leaf_column(leaf, column))
				total += USED_WORTH * (has_column(used, column) || has_column(joined, column));
	return total;
}

/* The index of a member's first leaf that is worth the most, or NULL if none serves all leaves. */
static IndexOptInfo *
best_index(PlannerInfo *root, GxJoinMember *member, List *indexes, List *clauses, List *outputs)
{
	IndexOptInfo *best = NULL;
	double best_worth = -INFINITY;
	Bitmapset *joined = NULL;
	Bitmapset *used = NULL;
	ListCell *cell;

	pull_varattnos((Node *) outputs, member->rel->relid, &used);
	foreach(cell, list_concat_copy(clauses, member->rel->baserestrictinfo))
	{
		RestrictInfo *clause = lfirst(cell);

		if (bms_overlap(clause->clause_relids, member->rel->relids))
			pull_varattnos((Node *) clause->clause, member->rel->relid,
						   clause->can_join && gx_key_test(clause).strategy == BTEqualStrategyNumber
							   ? &joined
							   : &used);
	}
	foreach(cell, indexes)
	{
		double total = assign_indexes(root, member, lfirst(cell))
						   ? worth(root, member, joined, used)
						   : -INFINITY;

		if (total > best_worth)
		{
			best = lfirst(cell);
			best_worth = total;
		}
	}
	return best;
}

bool
gx_join_choose_indexes(PlannerInfo *root, GxJoinMember *member, List *clauses, List *outputs)
{
	List *indexes = NIL;
	IndexOptInfo *best;
	ListCell *cell;

	if (!collect_leaves(root, (GxJoinLeaf){member->rel}, &member->leaves) || member->leaves == NIL)
		return false;
	foreach(cell, ((GxJoinLeaf *) linitial(member->leaves))->rel->indexlist)
		if (is_usable(root, lfirst(cell)))
			indexes = lappend(indexes, lfirst(cell));
	best = list_length(indexes) == 1 ? linitial(indexes)
									 : best_index(root, member, indexes, clauses, outputs);
	return best != NULL && assign_indexes(root, member, best);
}
