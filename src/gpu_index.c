/*
 * gpu_index.c
 *	  Library entry point.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/guc.h"

#include "init.h"

#pragma weak gx_worker_init
#pragma weak gx_store_init
#pragma weak gx_inverted_init
#pragma weak gx_graph_init
#pragma weak gx_plan_text_init
#pragma weak gx_plan_match_init
#pragma weak gx_plan_join_init

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	if (gx_worker_init)
		gx_worker_init();
	if (gx_store_init)
		gx_store_init();
	if (gx_inverted_init)
		gx_inverted_init();
	if (gx_graph_init)
		gx_graph_init();
	if (gx_plan_text_init)
		gx_plan_text_init();
	if (gx_plan_match_init)
		gx_plan_match_init();
	if (gx_plan_join_init)
		gx_plan_join_init();
	MarkGUCPrefixReserved("gpu_index");
}
