/*
 * executor.h
 *	  How a term of a plan becomes a program, and what a device must do to run one.
 */
#ifndef GX_CORE_GRAPH_JOIN_EXECUTOR_H
#define GX_CORE_GRAPH_JOIN_EXECUTOR_H

#include "core/graph/filter/filter.h"
#include "core/graph/join/leaf.h"
#include "core/graph/join/output.h"

GX_BEGIN_C

/* A piece of a listing, in the host's memory. */
typedef struct GxPiece
{
	uint32_t capacity;
	uint32_t rows;
	GxKey *cells;
	GxTally *weights;						/* NULL if no step multiplies */
	uint32_t last[GX_PATTERN_MAX_VERTICES]; /* the match of the last row, by depth */
} GxPiece;

typedef struct GxJoinDevice
{
	/* Counts a program's matches; unless by_root is NULL, adds them there from roots.begin on. */
	GxTally (*count)(GxRun *run, const GxProgram *program, GxTally *by_root);
	void (*list)(GxRun *run, const GxProgram *program, const GxOutput *output, GxPiece *piece);
} GxJoinDevice;

/* steps.c: the program of a term, in the host's memory. */
extern void gx_program_build(GxProgram *program, GxRun *run, const GxTerm *term);

/* hubs.c: gives a route's lists a square of bits for their hubs, if they have any. */
extern void gx_add_hub_bits(GxRun *run, int route, GxLists *lists);

/* count.c and list.c: the CPU's GxJoinDevice. */
extern GxTally gx_join_count_cpu(GxRun *run, const GxProgram *program, GxTally *by_root);
extern void gx_join_list_cpu(GxRun *run, const GxProgram *program, const GxOutput *output,
							 GxPiece *piece);

GX_END_C

#endif
