/*
 * shard.h
 *	  gpu_arguments, by which a view on a shard takes its search from a WHERE clause.
 */
#ifndef GX_INVERTED_PLAN_SHARD_H
#define GX_INVERTED_PLAN_SHARD_H

#include "nodes/pathnodes.h"

/*
 * If a function in FROM is gpu_arguments, makes it yield the values that its restrictions ask for.
 */
extern void gx_supply_arguments(const RelOptInfo *rel, const RangeTblEntry *entry);

#endif
