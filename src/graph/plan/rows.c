/*
 * rows.c
 *	  Offers a pattern's rows, in the way that makes the engine list the least.
 *
 * If the query reads only one id of the join, the engine counts the matches of each id and lists
 * none. The scan then repeats each id, or gives it once if the query cannot tell the difference.
 */
#include "postgres.h"

#include "optimizer/pathnode.h"

#include "compat.h"
#include "scan/counting.h"
#include "graph/plan/path.h"

double
gx_join_rows_wanted(const PlannerInfo *root, const RelOptInfo *rel)
{
	if (root->limit_tuples <= 0 || root->parse->sortClause != NIL ||
		!bms_is_subset(root->all_baserels, rel->relids))
		return 0;
	return Min(root->limit_tuples, INT_MAX);
}

void
gx_join_offer_rows(PlannerInfo *root, RelOptInfo *rel, GxJoinPattern *pattern, double work)
{
	GxJoinSpec *spec = &pattern->spec;
	bool one_id = spec->ncolumns == 1 && OidIsValid(spec->columns[0].type) && spec->nchecks == 0;

	spec->rows_wanted = (uint32) gx_join_rows_wanted(root, rel);
	spec->distinct = gx_ignores_repeats(root, rel);

	/* A listing gives its first rows sooner, and from bound vertices it may be a walk. */
	spec->action = GX_GRAPH_LIST;
	if (!one_id || gx_join_is_bound(spec) || rel->consider_startup)
		add_path(rel, &gx_join_path(root, rel, pattern, NIL, work, rel->rows)->path);
	spec->action = GX_GRAPH_COUNT_GROUPS;
	spec->rows_wanted = 0;
	if (one_id && spec->ntables > 1)
		add_path(rel, &gx_join_path(root, rel, pattern, NIL, work, rel->rows)->path);
}
