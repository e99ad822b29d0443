/*
 * hooks.c
 *	  Planner hooks that note how joins are built, and offer the engine for their groups.
 */
#include "postgres.h"

#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "utils/guc.h"

#include "compat.h"
#include "init.h"
#include "graph/plan/path.h"
#include "graph/plan/tree.h"
#include "graph/rowjoin/spec.h"
#include "graph/rowjoin/switch.h"

static bool enable_join = true;
bool gx_trace_join;

const PlannerInfo *gx_join_searching;

static set_join_pathlist_hook_type next_join_hook;
static create_upper_paths_hook_type next_upper_hook;

bool
gx_join_decline(const char *format, ...)
{
	char reason[256];
	va_list arguments;

	if (!gx_trace_join)
		return false;
	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	ereport(NOTICE, errmsg("gpu_index leaves a join to PostgreSQL: %s", reason));
	return false;
}

/* Row locks, security barriers and expressions computed inside the join all need its real rows. */
bool
gx_join_is_allowed(const PlannerInfo *root)
{
	return enable_join && root->rowMarks == NIL &&
		   (root->parse->commandType == CMD_SELECT || root->parse->commandType == CMD_INSERT) &&
		   root->qual_security_level == 0 && root->placeholder_list == NIL &&
		   !root->hasPseudoConstantQuals;
}

/* The role of a join's inner side. Returns false for the kinds of join that no pattern has. */
static bool
role_in(JoinType type, const RelOptInfo *inner, GxJoinRole *role)
{
	if (type == JOIN_SEMI)
		*role = GX_ROLE_EXISTS;
	else if (type == JOIN_ANTI)
		*role = GX_ROLE_NOT_EXISTS;
	else if (type == JOIN_LEFT)
		*role = GX_ROLE_OPTIONAL;
	else
	{
		*role = GX_ROLE_INNER;
		return type == JOIN_INNER;
	}
	return inner->reloptkind == RELOPT_BASEREL;
}

static void
plan_join(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner, JoinType type,
		  JoinPathExtraData *extra)
{
	GxJoinRole role;

	if (next_join_hook != NULL)
		next_join_hook(root, join, outer, inner, type, extra);
	if (root != gx_join_searching || !role_in(type, inner, &role) ||
		!gx_join_is_candidate(root, outer) || !gx_join_is_candidate(root, inner) ||
		gx_join_is_prescribed(root, extra) || join->reloptkind != RELOPT_JOINREL ||
		!bms_is_empty(join->lateral_relids) || !bms_is_empty(outer->lateral_relids) ||
		!bms_is_empty(inner->lateral_relids))
		return;
	(void) gx_join_tree_add(join, outer, inner, role, extra->restrictlist);
}

static void
plan_upper(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
		   void *extra)
{
	if (next_upper_hook != NULL)
		next_upper_hook(root, stage, input, output, extra);
	if (stage == UPPERREL_GROUP_AGG)
		gx_join_offer_groups(root, input, output, extra);
}

void
gx_plan_join_init(void)
{
	DefineCustomBoolVariable("gpu_index.enable_join",
							 "Lets the planner run joins over gpu_graph indexes in the engine.",
							 NULL, &enable_join, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomBoolVariable("gpu_index.trace_join",
							 "Says why the planner leaves a join to PostgreSQL.", NULL,
							 &gx_trace_join, false, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("gpu_index.head_start",
							"Has PostgreSQL's plan make so many calls before a row join starts.",
							"With -1, only a plan that may be quick does, for a short time.",
							&gx_head_start, -1, -1, INT_MAX, PGC_USERSET,
							GUC_EXPLAIN | GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	RegisterCustomScanMethods(&gx_join_scan_methods);
	RegisterCustomScanMethods(&gx_row_scan_methods);
	RegisterCustomScanMethods(&gx_switch_scan_methods);
	gx_join_search_init();
	gx_join_lookup_init();
	next_join_hook = set_join_pathlist_hook;
	set_join_pathlist_hook = plan_join;
	next_upper_hook = create_upper_paths_hook;
	create_upper_paths_hook = plan_upper;
}
