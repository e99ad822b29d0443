/*
 * tree.c
 *	  Remembers, for each join in a query level that has a graph index, one way in which it was
 *	  built.
 *
 * Before PostgreSQL 19 a RelOptInfo has no field for extensions, so the trees are found through a
 * hash table on its address.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "compat.h"
#include "graph/plan/path.h"
#include "graph/plan/tree.h"

typedef struct Entry
{
	const RelOptInfo *join;
	GxJoinTree *tree;
	char status;
} Entry;

#define SH_PREFIX entries
#define SH_ELEMENT_TYPE Entry
#define SH_KEY_TYPE const RelOptInfo *
#define SH_KEY join
#define SH_HASH_KEY(table, key) murmurhash32((uint32) (uintptr_t) (key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

static entries_hash *trees;

GxJoinTree *
gx_join_tree(const RelOptInfo *rel)
{
	const Entry *entry =
		trees != NULL && rel->reloptkind == RELOPT_JOINREL ? entries_lookup(trees, rel) : NULL;

	return entry != NULL ? entry->tree : NULL;
}

static void
forget_tree(void *join)
{
	entries_delete(trees, join);
}

/* The entry goes when the join's memory does, since GEQO reuses addresses from tour to tour. */
static GxJoinTree *
remember_tree(RelOptInfo *join, GxJoinTree way)
{
	MemoryContext context = GetMemoryChunkContext(join);
	MemoryContextCallback *callback = MemoryContextAlloc(context, sizeof(MemoryContextCallback));
	GxJoinTree *tree = MemoryContextAlloc(context, sizeof(GxJoinTree));
	bool found;

	if (trees == NULL)
		trees = entries_create(TopMemoryContext, GX_JOIN_MAX_TABLES, NULL);
	*tree = way;
	*callback = (MemoryContextCallback){forget_tree, join};
	MemoryContextRegisterResetCallback(context, callback);
	entries_insert(trees, join, &found)->tree = tree;
	Assert(!found);
	return tree;
}

/*
 * From PostgreSQL 19 on, the planner also joins copies of relations that stand for their distinct
 * or partly aggregated rows. A copy has another address, and so is no candidate.
 */
bool
gx_join_is_candidate(PlannerInfo *root, RelOptInfo *rel)
{
	if (rel->reloptkind != RELOPT_BASEREL)
		return gx_join_tree(rel) != NULL && !IS_DUMMY_REL(rel);
	return rel == root->simple_rel_array[rel->relid] && !IS_DUMMY_REL(rel);
}

/* Adds a side's tables, rows and work to a tree's. */
static void
add_side(GxJoinTree *tree, const RelOptInfo *side)
{
	const GxJoinTree *below = gx_join_tree(side);

	tree->ntables += below != NULL ? below->ntables : 1;
	tree->input_rows += below != NULL ? below->input_rows : side->tuples;
	tree->work += side->rows + (below != NULL ? below->work : 0);
}

GxJoinTree *
gx_join_tree_add(RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner, GxJoinRole role,
				 List *clauses)
{
	GxJoinTree way = {outer, inner, role, clauses};
	GxJoinTree *tree = gx_join_tree(join);

	Assert(role == GX_ROLE_INNER || inner->reloptkind == RELOPT_BASEREL);
	add_side(&way, outer);
	add_side(&way, inner);
	way.probes =
		inner->reloptkind != RELOPT_BASEREL
			? way.work
			: outer->rows + (gx_join_tree(outer) != NULL ? gx_join_tree(outer)->probes : 0);
	if (way.ntables > GX_JOIN_MAX_TABLES)
		return NULL;
	if (tree == NULL)
		return remember_tree(join, way);
	Assert(tree->ntables == way.ntables);
	tree->work = Min(tree->work, way.work);
	tree->probes = Min(tree->probes, way.probes);
	return tree;
}

typedef struct Collection
{
	GxJoinMember *members;
	int count;
	List *clauses;
} Collection;

static void
collect(Collection *found, RelOptInfo *rel)
{
	const GxJoinTree *tree = gx_join_tree(rel);
	GxJoinMember *last;
	ListCell *cell;

	if (tree == NULL)
	{
		found->members[found->count++].rel = rel;
		return;
	}
	collect(found, tree->outer);
	collect(found, tree->inner);
	last = &found->members[found->count - 1];
	if (tree->role != GX_ROLE_INNER)
		last->role = tree->role;
	foreach(cell, tree->clauses)
	{
		RestrictInfo *clause = lfirst(cell);

		/* A clause that is only pushed down to an outer join filters its result, as WHERE does. */
		bool inside = tree->role != GX_ROLE_INNER &&
					  (bms_overlap(clause->clause_relids, tree->inner->relids) ||
					   !RINFO_IS_PUSHED_DOWN(clause, rel->relids));

		if (inside)
			last->conditions = lappend(last->conditions, clause);
		else
			found->clauses = lappend(found->clauses, clause);
	}
}

/* Whether a clause above an outer join reads its NULL-extended side. */
static bool
reads_absent_rows(const Collection *found, RelOptInfo *rel)
{
	const GxJoinTree *tree = gx_join_tree(rel);
	ListCell *cell;

	if (tree == NULL)
		return false;
	foreach(cell, tree->clauses)
		for (int i = 0; i < found->count; i++)
		{
			const GxJoinMember *member = &found->members[i];
			RestrictInfo *clause = lfirst(cell);

			if ((member->role == GX_ROLE_NOT_EXISTS || member->role == GX_ROLE_OPTIONAL) &&
				bms_overlap(clause->clause_relids, member->rel->relids) &&
				(member->rel != tree->inner || RINFO_IS_PUSHED_DOWN(clause, rel->relids)))
				return true;
		}
	return reads_absent_rows(found, tree->outer) || reads_absent_rows(found, tree->inner);
}

bool
gx_join_tree_members(RelOptInfo *join, GxJoinMember *members, List **clauses)
{
	Collection found = {members};

	collect(&found, join);
	*clauses = found.clauses;
	return !reads_absent_rows(&found, join) ||
		   gx_join_decline("a condition reads the outer side of another join");
}

bool
gx_join_has_lookup(const RelOptInfo *rel)
{
	const GxJoinTree *tree = gx_join_tree(rel);

	return tree != NULL ? gx_join_has_lookup(tree->outer) || gx_join_has_lookup(tree->inner)
						: gx_join_is_looked_up(rel);
}

GxJoinPattern *
gx_join_tree_pattern(PlannerInfo *root, RelOptInfo *join, List *outputs, Cost rival)
{
	const GxJoinTree *tree = gx_join_tree(join);
	Cost least = gx_join_least_cost(tree->input_rows, true);
	GxJoinPattern *pattern;

	if (rival <= least && !gx_join_has_lookup(join))
		return NULL;
	pattern = palloc0(sizeof(GxJoinPattern));
	pattern->may_scan = rival > least + gx_join_least_scan_cost();
	pattern->spec.ntables = tree->ntables;
	if (gx_join_tree_members(join, pattern->members, &pattern->clauses) &&
		gx_join_pattern_build(root, pattern, outputs))
		return pattern;
	pfree(pattern);
	return NULL;
}
