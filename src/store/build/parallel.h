/*
 * parallel.h
 *	  The processes of a build, which work in rounds and pass their results through files.
 *
 * In a round the members take numbered tasks and write runs of bytes. When all have ended it, each
 * can read what any has written. A build without workers has one member.
 */
#ifndef GX_STORE_BUILD_PARALLEL_H
#define GX_STORE_BUILD_PARALLEL_H

#include "access/parallel.h"

#include "store/write/spool.h"

/* Bytes that a member wrote, aligned and with slack as a blob's are. */
typedef struct GxSortedRun
{
	uint64 offset; /* in its file */
	uint64 size;
	uint32 order;
	uint32 rows;
	const uint8 *bytes; /* once the file is mapped */
} GxSortedRun;

typedef struct GxParallelBuild
{
	int size;	/* as planned, and after the first round as it is */
	int member; /* 0 for the leader */
	void *plan; /* shared by all members */

	/* Private. */
	ParallelContext *workers;
	struct SharedState *shared; /* NULL if alone */
	MemoryContext context;
	int round;
	uint32 next_task;
	File file;
	GxSpool *spool; /* NULL until this round's first run */
	GxBuffer directory;
	GxSink *sink;
	uint64 offset;
} GxParallelBuild;

/* Starts up to so many workers in a function of this library, and shares a copy of the plan. */
extern GxParallelBuild *gx_parallel_build_launch(const char *function, int workers, void *plan,
												 size_t size);

/* Waits for the workers to exit. The shared plan is then gone. */
extern void gx_parallel_build_dismiss(GxParallelBuild *parallel);

/* What a worker starts with. Returns NULL if it comes after the first round. */
extern GxParallelBuild *gx_parallel_build_join(dsm_segment *segment, shm_toc *toc);

/* The number of a task that no other member gets in this round; they count from 0. */
extern uint32 gx_parallel_build_take(GxParallelBuild *parallel);

/* Bracket the writing of a run. */
extern GxSink *gx_parallel_build_begin_run(GxParallelBuild *parallel);
extern void gx_parallel_build_end_run(GxParallelBuild *parallel, uint32 order, uint32 rows);

/* Ends the round, and maps all its runs, in order, for as long as the current context lasts. */
extern GxSortedRun *gx_parallel_build_gather(GxParallelBuild *parallel, size_t *count);

/* combine.c */

/* Has the processes merge runs that are segments into as few segments of the index as can hold
 * them. */
extern void gx_combine_runs(GxParallelBuild *parallel, Relation index, const GxSortedRun *runs,
							size_t count, size_t memory);

#endif
