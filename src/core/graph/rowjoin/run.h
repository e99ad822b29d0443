/*
 * run.h
 *	  The state of one row join, which its driver and its ends share.
 */
#ifndef GX_GRAPH_ROWJOIN_RUN_H
#define GX_GRAPH_ROWJOIN_RUN_H

#include "core/graph/rowjoin/planner.h"

typedef struct GxFilterMemory
{
	uint64_t *words;
	bool filled;
} GxFilterMemory;

typedef struct GxRowRun
{
	GxJob *job;
	GxCsrDevice *memory;
	const GxRowDevice *device;
	GxRowPlanner planner;
	GxRowStep step; /* with the plan and the totals */
	GxGraphReply reply;
	GxGraphReport report;
	bool resuming;
	GxFilterMemory **filters; /* by node, or NULL */
	uint64_t work;			  /* candidates tried */
	double effort;			  /* of a tentative job, on them */
	uint64_t verdict;
	bool may_be_direct; /* the next larger table of groups would be */
} GxRowRun;

/* run.c: tries every candidate, or returns false once a piece is full or it has a verdict. */
extern bool gx_row_search(GxRowRun *run);

/* A tentative job gives up if so much more effort would be too much. */
extern void gx_row_expect(GxRowRun *run, double effort);

/* ends.c */

/* Sets the planner's goal. Returns false if the keys of the groups cannot be packed. */
extern bool gx_row_aim(GxRowRun *run);

/* Append the rows or the groups to the reply. */
extern void gx_row_list(GxRowRun *run);
extern void gx_row_group(GxRowRun *run);

/* Takes the listed matches of a leaf's batch, of which there are so many. */
extern void gx_row_write(GxRowRun *run, GxRowBatch batch, uint64_t count);

/* Turns a batch's counts, which are for one child or none, into offsets. Returns their total. */
static inline uint64_t
gx_row_sum(const GxRowRun *run, GxRowBatch batch)
{
	uint64_t total;

	run->device->sum(run->memory, batch.offsets, batch.size, 1, &total);
	return total;
}

/* A cursor has the start of the batch at each depth, and last the threshold. */
GX_STATIC_ASSERT(2 * (GX_ROW_MAX_TABLES + 1) <= GX_PATTERN_MAX_VERTICES);

static inline uint64_t
gx_cursor_word(const GxGraphCursor *cursor, size_t place)
{
	return (uint64_t) cursor->last[2 * place + 1] << 32 | cursor->last[2 * place];
}

static inline void
gx_cursor_set_word(GxGraphCursor *cursor, size_t place, uint64_t word)
{
	cursor->last[2 * place] = (uint32_t) word;
	cursor->last[2 * place + 1] = (uint32_t) (word >> 32);
}

#endif
