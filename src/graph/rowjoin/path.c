/*
 * path.c
 *	  Costs a row join as a path, with the scans that it needs, and turns that path into a plan.
 */
#include "postgres.h"

#include <math.h>

#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"

#include "graph/plan/path.h"
#include "graph/rowjoin/builder.h"
#include "graph/rowjoin/path.h"
#include "scan/scan.h"

/* In units of cpu_tuple_cost, for the engine on a few CPU threads. */
#define TRIP_COST 20000.0
#define CANDIDATE_COST 0.15
#define GIVEN_CELL_COST 1.0
#define MATCH_COST 1.0
#define FETCH_COST 16.0

/* A fetch counts so many times beside a plan with a head start, which the join must make up for. */
#define LEADER_MARGIN 3

/* Bytes of given strings. Beyond a page for each unit of the rival's cost, they are from TOAST. */
#define LEAST_HELD 1e6
#define MOST_HELD 5e8

static const GxScanMethods path_methods = {
	{.CustomName = "GpuRowJoin", .PlanCustomPath = gx_scan_assemble}, &gx_row_scan_methods};

Cost
gx_row_least_cost(void)
{
	return TRIP_COST * cpu_tuple_cost;
}

static Path *
given_path(PlannerInfo *root, const GxGivenSource *source)
{
	PathTarget *target = create_empty_pathtarget();

	target->exprs = list_copy(source->columns);
	set_pathtarget_cost_width(root, target);

	/* The table's best path may have only the columns that the first of its readers needs. */
	if (source->shared && source->rel->rtekind == RTE_RELATION)
		return gx_join_scan_path(root, source->rel, target);
	return (Path *) create_projection_path(root, source->rel, source->rel->cheapest_total_path,
										   target);
}

/* Adds the scans of the given rows, and writes their specs and then the sets. */
static Const *
add_given(const GxRowBuilder *builder, const GxGroupAnalysis *groups, CustomPath *path)
{
	StringInfoData arrays;
	ListCell *cell;

	initStringInfo(&arrays);
	foreach(cell, builder->given)
	{
		GxGivenSource *source = lfirst(cell);
		Path *scan = source->rel != NULL ? given_path(builder->root, source) : NULL;

		if (scan != NULL)
		{
			source->spec.child = (int16) list_length(path->custom_paths);
			path->custom_paths = lappend(path->custom_paths, scan);
			path->path.startup_cost +=
				gx_rival_scan_cost(builder->rival, source->rel, scan) +
				scan->rows * source->spec.ncolumns * GIVEN_CELL_COST * cpu_tuple_cost;
			if (scan->rows > source->spec.max_rows)
				path->path.startup_cost += builder->rival->cost;
		}
		appendBinaryStringInfo(&arrays, (const char *) &source->spec, sizeof(GxGivenSpec));
	}
	if (groups != NULL)
		appendBinaryStringInfo(&arrays, (const char *) groups->sets,
							   groups->nsets * (int) sizeof(GxGroupSet));
	return gx_scan_pack(arrays.data, arrays.len);
}

static Cost
match_cost(const GxRowBuilder *builder)
{
	double fetch = FETCH_COST * (builder->rival->patience.leads ? LEADER_MARGIN : 1);
	uint32 fetched = 0;
	QualCost checks;

	for (const GxRowField *field = builder->spec.fields;
		 field < builder->spec.fields + builder->spec.nfields; field++)
		fetched |= (uint32) field->fetched << field->table;
	cost_qual_eval(&checks, builder->checks, builder->root);
	return (MATCH_COST + fetch * gx_popcount(fetched)) * cpu_tuple_cost + checks.per_tuple;
}

/* If there are many more matches to check than expected, the switch takes the rival. */
static void
set_costs(GxRowBuilder *builder, Path *path, double rows)
{
	double work = gx_join_tree(builder->rel)->probes * sqrt(builder->overcount);
	double listed = builder->rel->rows * builder->overcount;
	Cost joining = (work + listed) * CANDIDATE_COST * cpu_tuple_cost;
	bool streams = builder->spec.nsets == 0 && !builder->spec.has_best &&
				   (builder->checks == NIL || builder->spec.rows_wanted > 0);

	if (builder->checks != NIL)
		rows = listed;
	path->rows = builder->checks != NIL ? builder->rel->rows : rows;
	path->startup_cost += gx_row_least_cost();
	path->total_cost = path->startup_cost + joining + rows * match_cost(builder);
	path->startup_cost += streams ? 0 : joining;
	builder->spec.max_checks =
		builder->rival->cost / match_cost(builder) /
		(bms_is_subset(builder->rel->relids, builder->rival->scanned) ? 1 : GX_PROBE_DISCOUNT);
	builder->spec.max_checks += 2 * builder->spec.rows_wanted * builder->overcount;
	builder->spec.max_held = Min(LEAST_HELD + builder->rival->cost * BLCKSZ, MOST_HELD);
	builder->spec.patience = builder->rival->patience;
}

static List *
table_names(const GxRowBuilder *builder)
{
	List *names = NIL;

	for (int i = 0; i < builder->spec.ntables; i++)
		names = lappend(
			names, makeString(i < builder->nmembers
								  ? planner_rt_fetch(builder->members[i].rel->relid, builder->root)
										->eref->aliasname
								  : "list"));
	return names;
}

/* groups is NULL for a listing. */
static Path *
make_path(GxRowBuilder *builder, const GxGroupAnalysis *groups, double rows)
{
	CustomPath *path = gx_scan_path(builder->root, builder->rel, &path_methods.path);
	GxRowSpec *spec = &builder->spec;
	List *columns =
		groups != NULL ? list_copy_tail(groups->target->exprs, 1) : builder->rel->reltarget->exprs;
	Const *none = makeNullConst(INT8OID, -1, InvalidOid);
	List *expressions;
	List *items;
	Const *arrays;

	if (!gx_row_add_fields(builder, (Node *) list_make2(columns, builder->checks), false) ||
		!gx_row_add_fields(builder, (Node *) builder->rechecks, true))
		return NULL;
	spec->nsets = groups != NULL ? groups->nsets : 0;
	spec->nchecks = list_length(builder->checks);
	expressions = list_concat(gx_row_unwrap_arguments(builder),
							  spec->has_best ? builder->bounds : list_make2(none, none));
	arrays = add_given(builder, groups, path);
	set_costs(builder, &path->path, rows);
	columns = builder->fields;
	if (groups != NULL)
	{
		path->path.pathtarget = groups->target;
		columns = lappend(list_copy(columns), linitial(groups->target->exprs));
	}
	items = list_make5(gx_scan_pack(spec, sizeof(GxRowSpec)), arrays, builder->relations,
					   list_concat_copy(builder->conditions, builder->values), builder->fetches);
	items = list_concat(items, list_make2(table_names(builder), builder->missing));
	expressions = list_concat(list_concat(expressions, builder->rechecks), builder->checks);
	path->custom_private = gx_scan_parts(columns, items, expressions, NIL);
	return &path->path;
}

static double
best_rows(const GxRowBuilder *builder, double rows)
{
	double limit = builder->root->limit_tuples;

	return builder->spec.has_best && limit <= GX_ROW_MAX_BEST ? Min(rows, GX_ROW_MAX_BEST) : rows;
}

static Path *
listing_path(GxRowBuilder *builder)
{
	if (builder == NULL)
		return NULL;
	builder->spec.rows_wanted = (uint32) gx_join_rows_wanted(builder->root, builder->rel);
	gx_row_want_best_rows(builder);
	return make_path(builder, NULL, best_rows(builder, builder->rel->rows));
}

/* Columns that are not included can be fetched for each match, or scanned beforehand. */
Path *
gx_row_listing_path(PlannerInfo *root, RelOptInfo *join, const GxRival *rival)
{
	GxRowBuilder *builder = gx_row_build(root, join, rival, false);
	Path *fetching = listing_path(builder);
	Path *scanning = builder != NULL && builder->checks != NIL
						 ? listing_path(gx_row_build(root, join, rival, true))
						 : NULL;

	if (scanning == NULL || fetching == NULL)
		return scanning != NULL ? scanning : fetching;
	return compare_fractional_path_costs(scanning, fetching,
										 builder->spec.rows_wanted / join->rows) < 0
			   ? scanning
			   : fetching;
}

Path *
gx_row_groups_path(PlannerInfo *root, RelOptInfo *join, const GxRival *rival, RelOptInfo *grouped,
				   const GroupPathExtraData *extra)
{
	GxRowBuilder *builder = gx_row_build(root, join, rival, false);
	GxGroupAnalysis *groups;
	Path *cells;

	if (builder != NULL && builder->checks != NIL)
		builder = gx_row_build(root, join, rival, true);
	groups = builder != NULL ? gx_row_analyze_groups(builder, grouped, extra) : NULL;
	if (groups == NULL)
		return NULL;
	gx_row_want_best_groups(builder, groups);
	cells = make_path(builder, groups, ((Path *) linitial(grouped->pathlist))->rows);
	return cells != NULL ? gx_groups_path(groups, grouped, cells, 1) : NULL;
}
