/*
 * gpu_index.c
 *	  Library entry point.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/guc.h"

#include "init.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	gx_worker_init();
	gx_store_init();
	gx_unlogged_init();
	gx_name_init();
	gx_inverted_init();
	gx_graph_init();
	gx_planner_init();
	gx_groups_init();
	gx_shards_init();
	gx_gather_init();
	gx_plan_text_init();
	gx_plan_match_init();
	gx_plan_join_init();
	gx_plan_recursion_init();
	MarkGUCPrefixReserved("gpu_index");
}
