/*
 * pass.c
 *	  Passes a scan's score up to the step that uses it, which then analyzes no document.
 *
 * The planner carries only columns through joins and into aggregates. But when it finishes a plan
 * it reuses any expression that a step's input yields, so the score is added to the paths' targets.
 *
 * This is the only file that changes finished paths. The supported way to compute an expression
 * early is a PlaceHolderVar, but that must be made before any path exists, and would then make
 * every plan score its rows before a join has dropped them. The changes are safe because:
 *
 * - a target only gains a score, and is copied first, since the paths of a relation share theirs;
 * - the one target that loses columns belongs to a copy of the path, which only its aggregation
 *   uses;
 * - costs, rows and order stay as they are, so the choices that add_path has made still hold;
 * - a step that does not find the score in its input computes it from the columns, as before.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/tlist.h"

#include "inverted/plan/path.h"

/* What is looked for in an expression, anywhere but within another if that is given. */
typedef struct Use
{
	const Node *sought;
	const Node *except;
} Use;

static bool
is_used(Node *node, void *context)
{
	const Use *use = context;

	if (node == NULL || equal(node, use->except))
		return false;
	return equal(node, use->sought) || expression_tree_walker(node, is_used, context);
}

/*
 * An aggregation's input, with a score in place of the columns that only the score reads. A sort
 * keeps those, because it may compute its keys from them.
 */
static PathTarget *
target_with_score(const AggPath *aggregation, Expr *score)
{
	Node *uses = (Node *) list_make2(aggregation->path.pathtarget->exprs, aggregation->qual);
	const Path *path = aggregation->subpath;
	const PathTarget *input = path->pathtarget;
	PathTarget *target = create_empty_pathtarget();
	ListCell *cell;

	foreach(cell, input->exprs)
	{
		Index reference = get_pathtarget_sortgroupref(input, foreach_current_index(cell));

		if (reference != 0 || IsA(path, SortPath) ||
			is_used(uses, &(Use){lfirst(cell), (Node *) score}))
			add_column_to_pathtarget(target, lfirst(cell), reference);
	}
	add_new_column_to_pathtarget(target, score);
	target->cost = input->cost;
	target->width = input->width;
	return target;
}

/* The path below any sort and projection. */
static const Path *
below_steps(const Path *path)
{
	if (IsA(path, SortPath))
		return below_steps(((const SortPath *) path)->subpath);
	return IsA(path, ProjectionPath) ? ((const ProjectionPath *) path)->subpath : path;
}

/* A path's scores, but for a distance, which may fail on a row that a later step leaves out. */
static List *
passable_scores(const Path *path)
{
	List *scores = gx_scores_of_path(path);

	return scores != NIL && !gx_is_distance(linitial(scores)) ? scores : NIL;
}

/* Copies the steps down to a custom scan, to yield another target. Other paths may share them. */
static Path *
with_target(const Path *path, PathTarget *target)
{
	size_t size = IsA(path, SortPath) ? sizeof(SortPath) : sizeof(CustomPath);
	Path *copy;

	if (IsA(path, ProjectionPath))
		return with_target(below_steps(path), target);
	Assert(IsA(path, SortPath) || IsA(path, CustomPath));
	copy = memcpy(palloc(size), path, size);
	copy->pathtarget = target;
	if (IsA(copy, SortPath))
		((SortPath *) copy)->subpath = with_target(((SortPath *) copy)->subpath, target);
	return copy;
}

void
gx_pass_scores_to_aggregates(PlannerInfo *root, RelOptInfo *grouped)
{
	ListCell *cell;

	foreach(cell, root->parse->groupingSets == NIL ? grouped->pathlist : NIL)
	{
		AggPath *aggregation = lfirst(cell);
		List *scores =
			IsA(aggregation, AggPath) ? passable_scores(below_steps(aggregation->subpath)) : NIL;

		if (scores != NIL)
			aggregation->subpath =
				with_target(aggregation->subpath, target_with_score(aggregation, linitial(scores)));
	}
}

static List *scores_below(const PlannerInfo *root, Path *path);

/* Adds to what a path yields. That does no harm to other paths that have it as an input. */
static List *
yield_too(Path *path, List *scores)
{
	if (scores != NIL)
	{
		path->pathtarget = copy_pathtarget(path->pathtarget);
		add_new_columns_to_pathtarget(path->pathtarget, scores);
	}
	return scores;
}

static List *
yield_scores(const PlannerInfo *root, Path *path)
{
	return yield_too(path, scores_below(root, path));
}

/* The scores that a path can yield. An outer join's NULL would not be the score of no row. */
static List *
scores_below(const PlannerInfo *root, Path *path)
{
	const JoinPath *join = (JoinPath *) path;
	List *used = NIL;
	ListCell *cell;

	check_stack_depth();
	switch (nodeTag(path))
	{
		case T_NestPath:
		case T_MergePath:
		case T_HashPath:
			if (join->jointype == JOIN_INNER)
				return list_concat(yield_scores(root, join->outerjoinpath),
								   yield_scores(root, join->innerjoinpath));
			if (join->jointype == JOIN_LEFT || join->jointype == JOIN_SEMI ||
				join->jointype == JOIN_ANTI)
				return yield_scores(root, join->outerjoinpath);
			return NIL;
		default:
			foreach(cell, passable_scores(path))
				if (is_used((Node *) root->processed_tlist, &(Use){lfirst(cell)}))
					used = lappend(used, lfirst(cell));
			return used;
	}
}

void
gx_pass_scores_through_joins(PlannerInfo *root, RelOptInfo *joined, bool to_aggregates)
{
	ListCell *cell;

	foreach(cell, joined->pathlist)
	{
		Path *top = lfirst(cell);
		List *scores = scores_below(root, unconstify(Path *, below_steps(top)));

		if (to_aggregates)
			(void) yield_too(top, scores);
	}
}
