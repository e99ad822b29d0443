/*
 * count.c
 *	  Plans aggregates and groups onto a gpu index.
 *
 * The scan of each table or partition is a supplier of cells (scan/groups/groups.h). The first of
 * them decides how the work is split, and the others must have an index that can do the same.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"

#include "compat.h"
#include "inverted/plan/groups.h"
#include "scan/scan.h"

/* Counting is never slower than listing the rows, even where a low estimate makes it look alike. */
#define STARTUP_SHARE 0.9

/* Values that are read and added up in the time of one cpu_operator_cost. */
#define VALUES_PER_OPERATOR 20

/* Rewrites expressions over a relation in terms of itself or a partition below it. */
static void *
for_table(PlannerInfo *root, void *expressions, const RelOptInfo *top, Index table)
{
	AppendRelInfo *step;

	if (table == top->relid)
		return expressions;
	step = root->append_rel_array[table];
	return adjust_appendrel_attrs(root, for_table(root, expressions, top, step->parent_relid), 1,
								  &step);
}

static GxTextSearch *
exact_search(PlannerInfo *root, IndexOptInfo *index)
{
	GxTextSearch *search = gx_text_search(root, index, NULL);

	if (search == NULL || !search->exact || !gx_scan_may_skip_heap(root, index->rel))
		return NULL;
	return gx_search_may_be_read(search) ? search : NULL;
}

/* A scan that yields cells from one index, or NULL. */
static Path *
index_path(const GxTextSearch *search, const GxGroupAnalysis *analysis)
{
	PlannerInfo *root = search->root;
	Index table = search->index->rel->relid;
	PathTarget *target = copy_pathtarget(analysis->target);
	List *inputs = NIL;
	GxGroupSearch *groups;
	GxTextPlan *plan;
	CustomPath *path;
	double cells;

	for (int i = 0; i < analysis->ninputs; i++)
		inputs = lappend(inputs, analysis->inputs[i].expression);
	groups =
		gx_group_search(search, analysis, for_table(root, inputs, analysis->source.rel, table));
	if (groups == NULL)
		return NULL;
	cells = gx_estimate_cells(groups);
	if (cells > gx_cell_budget(groups->plan))
		return NULL;

	if (search->index->rel == analysis->source.rel && search->residual == NIL)
		groups->plan->largest = gx_largest_groups(analysis);
	target->exprs = for_table(root, target->exprs, analysis->source.rel, table);
	path = gx_text_path(search, GX_SHAPE_COUNT, target, NULL, &plan);
	plan->covered_attribute = InvalidAttrNumber;
	gx_text_path_extend(path,
						list_make2(makeConst(BYTEAOID, -1, InvalidOid, -1,
											 PointerGetDatum(groups->plan), false, false),
								   groups->formulas),
						groups->operands);
	path->path.rows = clamp_row_est(cells * gx_selectivity_of(search, search->residual));
	path->path.startup_cost =
		STARTUP_SHARE * gx_search_startup_cost() + gx_text_visible_cost(search);
	if (groups->plan->ninputs > 0)
		path->path.startup_cost +=
			gx_capped_if_unknown(search, gx_candidate_rows(search) * groups->plan->ninputs *
											 cpu_operator_cost / VALUES_PER_OPERATOR);

	/* A small table is counted sooner than the engine starts, which is much like a worker. */
	if (groups->plan->ninputs == 0 && search->clauses == NIL && search->policed == NIL)
		path->path.startup_cost += parallel_setup_cost;
	path->path.total_cost = path->path.startup_cost + gx_filter_cost(search, cells);
	return &path->path;
}

/* The cheapest such scan of a table, or NULL. */
static Path *
table_path(RelOptInfo *table, const GxGroupAnalysis *analysis)
{
	Path *best = NULL;
	ListCell *cell;

	foreach(cell, table->indexlist)
	{
		const GxTextSearch *search = exact_search(analysis->root, lfirst(cell));
		Path *path = search != NULL ? index_path(search, analysis) : NULL;

		if (path != NULL && (best == NULL || path->total_cost < best->total_cost))
			best = path;
	}
	return best;
}

/* The index of the first table, which is asked about expressions over the whole relation. */
typedef struct Decider
{
	GxTextSearch *search;
	const RelOptInfo *top;
} Decider;

static bool
decider_supplies(GxGroupInput input, void *context)
{
	const Decider *decider = context;

	input.expression = for_table(decider->search->root, input.expression, decider->top,
								 decider->search->index->rel->relid);
	return gx_index_supplies(input, decider->search);
}

static void
add_path_for(const GxTextSearch *first, List *tables, const GxGroupAnalysis *analysis,
			 RelOptInfo *grouped)
{
	RelOptInfo *top = analysis->source.rel;
	List *scans = list_make1(index_path(first, analysis));
	Path *path = linitial(scans);

	for (int i = 1; i < list_length(tables) && llast(scans) != NULL; i++)
		scans = lappend(scans, table_path(list_nth(tables, i), analysis));
	if (llast(scans) == NULL)
		return;
	if (path->parent != top)
	{
		path = gx_append_path(analysis->root, top, scans);
		path->pathtarget = analysis->target;
	}
	add_path(grouped, gx_groups_path(analysis, grouped, path, list_length(scans)));
}

/* Whether any table of the query has a gpu index. */
static bool
any_inverted_index(const PlannerInfo *root)
{
	for (int i = 1; i < root->simple_rel_array_size; i++)
		if (root->simple_rel_array[i] != NULL && gx_has_inverted_index(root->simple_rel_array[i]))
			return true;
	return false;
}

void
gx_add_count_path(PlannerInfo *root, RelOptInfo *input, RelOptInfo *grouped,
				  const GroupPathExtraData *extra)
{
	GxGroupSource source;
	List *tables;
	ListCell *cell;

	if (!enable_indexonlyscan || !any_inverted_index(root) ||
		!gx_group_source(root, input, extra, &source))
		return;
	tables = gx_append_tables(NIL, source.rel);
	foreach(cell, tables == NIL ? NIL : linitial_node(RelOptInfo, tables)->indexlist)
	{
		Decider decider = {exact_search(root, lfirst(cell)), source.rel};
		const GxGroupAnalysis *analysis =
			decider.search == NULL
				? NULL
				: gx_analyze_groups(root, &source, grouped, extra, decider_supplies, &decider);

		if (analysis != NULL)
			add_path_for(decider.search, tables, analysis, grouped);
	}
}
