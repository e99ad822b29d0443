/*
 * rows.c
 *	  Makes a path for a pattern's rows or their count, in the way that makes the engine list the
 *	  least.
 *
 * If the query reads only one id of the join, the engine counts the matches of each id and lists
 * none. The scan then repeats each id, or gives it once if the query cannot tell the difference.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "scan/counting.h"
#include "graph/plan/path.h"
#include "graph/plan/tree.h"

double
gx_join_rows_wanted(const PlannerInfo *root, const RelOptInfo *rel)
{
	if (root->limit_tuples <= 0 || root->parse->sortClause != NIL ||
		!bms_is_subset(root->all_baserels, rel->relids))
		return 0;
	return Min(root->limit_tuples, INT_MAX);
}

Path *
gx_join_rows_path(PlannerInfo *root, RelOptInfo *rel, GxJoinPattern *pattern, double work)
{
	GxJoinSpec *spec = &pattern->spec;
	bool one_id = spec->ncolumns == 1 && OidIsValid(spec->columns[0].type) && spec->nchecks == 0;
	Path *listing;
	Path *counting;

	spec->rows_wanted = (uint32) gx_join_rows_wanted(root, rel);
	spec->distinct = gx_ignores_repeats(root, rel);
	spec->action = GX_GRAPH_LIST;
	listing = &gx_join_path(root, rel, pattern, NIL, work, rel->rows)->path;

	/* A listing gives its first rows sooner, and from bound vertices it may be a walk. */
	if (!one_id || spec->ntables == 1 || spec->rows_wanted > 0)
		return listing;
	spec->action = GX_GRAPH_COUNT_GROUPS;
	counting = &gx_join_path(root, rel, pattern, NIL, work, rel->rows)->path;
	return gx_join_is_bound(spec) && listing->total_cost < counting->total_cost ? listing
																				: counting;
}

/* Whether grouping by an expression is grouping by an id's key. */
static bool
groups_by_key(const GxJoinPattern *pattern, const Query *query)
{
	const SortGroupClause *group = linitial(query->groupClause);
	Oid collation = exprCollation(linitial(pattern->columns));
	Oid type = pattern->spec.columns[0].type;

	return OidIsValid(type) && group->eqop == lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr &&
		   (!OidIsValid(collation) || get_collation_isdeterministic(collation));
}

Path *
gx_join_count_path(PlannerInfo *root, RelOptInfo *join, RelOptInfo *grouped, Node *having,
				   bool *plain)
{
	const GxJoinTree *tree = gx_join_tree(join);
	List *keys;
	Node *count = gx_lone_count(root, grouped, having, &keys);
	GxJoinPattern *pattern =
		count != NULL ? gx_join_tree_pattern(root, join, keys, tree->rival.cost) : NULL;

	*plain = false;
	if (pattern == NULL || pattern->checks != NIL ||
		(keys != NIL && !groups_by_key(pattern, root->parse)))
		return NULL;
	*plain = gx_join_is_plain(root, pattern);
	pattern->spec.action = keys != NIL ? GX_GRAPH_COUNT_GROUPS : GX_GRAPH_COUNT;
	pattern->spec.counted = true;
	pattern->quals = (List *) having;
	return &gx_join_path(root, grouped, pattern, list_make1(count), tree->work, join->rows)->path;
}

bool
gx_join_is_plain(const PlannerInfo *root, const GxJoinPattern *pattern)
{
	bool plain = pattern != NULL && root->limit_tuples <= 0 && pattern->checks == NIL &&
				 !gx_join_is_bound(&pattern->spec);

	for (int i = 0; plain && i < pattern->spec.ntables; i++)
		plain = !pattern->spec.tables[i].masked && !pattern->spec.tables[i].fetched;
	return plain;
}
