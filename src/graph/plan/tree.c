/*
 * tree.c
 *	  Remembers, for each join of tables with graph indexes, one way in which it was built.
 *
 * Before PostgreSQL 19 a RelOptInfo has no field for extensions, so the trees are found through a
 * hash table on its address.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "compat.h"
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
	return rel == root->simple_rel_array[rel->relid] && gx_join_rel_indexed(root, rel);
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
	if (way.ntables > GX_JOIN_MAX_TABLES)
		return NULL;
	if (tree == NULL)
		return remember_tree(join, way);
	Assert(tree->ntables == way.ntables);
	tree->work = Min(tree->work, way.work);
	return tree;
}

/* Adds a relation's tables and clauses to a pattern. */
static void
collect(GxJoinPattern *pattern, RelOptInfo *rel)
{
	const GxJoinTree *tree = gx_join_tree(rel);
	GxJoinMember *last;
	ListCell *cell;

	if (tree == NULL)
	{
		pattern->members[pattern->spec.ntables++].rel = rel;
		return;
	}
	collect(pattern, tree->outer);
	collect(pattern, tree->inner);
	last = &pattern->members[pattern->spec.ntables - 1];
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
			pattern->clauses = lappend(pattern->clauses, clause);
	}
}

/* Whether a clause above an outer join reads its NULL-extended side. */
static bool
reads_absent_rows(const GxJoinPattern *pattern, RelOptInfo *rel)
{
	const GxJoinTree *tree = gx_join_tree(rel);
	ListCell *cell;

	if (tree == NULL)
		return false;
	foreach(cell, tree->clauses)
		for (int i = 0; i < pattern->spec.ntables; i++)
		{
			const GxJoinMember *member = &pattern->members[i];
			RestrictInfo *clause = lfirst(cell);

			if ((member->role == GX_ROLE_NOT_EXISTS || member->role == GX_ROLE_OPTIONAL) &&
				bms_overlap(clause->clause_relids, member->rel->relids) &&
				(member->rel != tree->inner || RINFO_IS_PUSHED_DOWN(clause, rel->relids)))
				return true;
		}
	return reads_absent_rows(pattern, tree->outer) || reads_absent_rows(pattern, tree->inner);
}

GxJoinPattern *
gx_join_tree_pattern(PlannerInfo *root, RelOptInfo *join, List *outputs, GxJoinScans scans)
{
	GxJoinPattern *pattern = palloc0(sizeof(GxJoinPattern));

	pattern->scans = scans;
	collect(pattern, join);
	if (!reads_absent_rows(pattern, join) && gx_join_pattern_build(root, pattern, outputs))
		return pattern;
	pfree(pattern);
	return NULL;
}
