/*
 * gather.h
 *	  The statistics of a search as a value, which shards add up so that they all score alike.
 */
#ifndef GX_RANK_GATHER_H
#define GX_RANK_GATHER_H

#include "inverted/analysis/given.h"

/* gpu_index.gather_statistics */
extern bool gx_gathers_statistics;

/*
 * Adds what the shards of a Citus table have in an index's column to the statistics of each of some
 * searches, which start empty. The searches are an array of text or gpu_query; NULLs stay empty.
 */
extern void gx_gather_statistics(Oid index, int column, Oid array_type, Datum searches,
								 GxGiven *sums);

#endif
