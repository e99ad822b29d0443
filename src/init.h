/*
 * init.h
 *	  What each part of the library does when it is loaded.
 */
#ifndef GX_INIT_H
#define GX_INIT_H

extern void gx_worker_init(void);
extern void gx_store_init(void);
extern void gx_unlogged_init(void);
extern void gx_name_init(void);
extern void gx_inverted_init(void);
extern void gx_graph_init(void);
extern void gx_planner_init(void);
extern void gx_groups_init(void);
extern void gx_shards_init(void);
extern void gx_gather_init(void);
extern void gx_plan_text_init(void);
extern void gx_plan_match_init(void);
extern void gx_plan_join_init(void);
extern void gx_plan_recursion_init(void);

#endif
