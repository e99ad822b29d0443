/*
 * parallel.h
 *	  The processes of a build, which work in rounds and pass their results through files.
 *
 * In a round the members take numbered tasks and write runs of bytes. When all have ended it, each
 * can read what any has written. A build without workers is a crew of one.
 */
#ifndef GX_STORE_BUILD_PARALLEL_H
#define GX_STORE_BUILD_PARALLEL_H

#include "access/parallel.h"

#include "store/internal.h"

/* Bytes that a member wrote, aligned and with slack as a blob's are. */
typedef struct GxRun
{
	uint64 offset; /* in its file */
	uint64 size;
	uint32 order;
	uint32 rows;
	const uint8 *bytes; /* once the file is mapped */
} GxRun;

typedef struct GxCrew
{
	int size;	/* as planned, and after the first round as it is */
	int member; /* 0 for the leader */
	void *plan; /* shared by all members */

	/* Private. */
	ParallelContext *parallel;
	struct Roster *roster; /* NULL if alone */
	MemoryContext context;
	int round;
	uint32 next_task;
	File file;
	GxSpool *spool; /* NULL until this round's first run */
	GxBuffer directory;
	GxSink *sink;
	uint64 offset;
} GxCrew;

/* Starts up to so many workers in a function of this library, and shares a copy of the plan. */
extern GxCrew *gx_crew_launch(const char *function, int workers, void *plan, size_t size);

/* Waits for the workers to exit. The shared plan is then gone. */
extern void gx_crew_dismiss(GxCrew *crew);

/* What a worker starts with. Returns NULL if it comes after the first round. */
extern GxCrew *gx_crew_join(dsm_segment *segment, shm_toc *toc);

/* The number of a task that no other member gets in this round; they count from 0. */
extern uint32 gx_crew_take(GxCrew *crew);

/* Bracket the writing of a run. */
extern GxSink *gx_crew_begin_run(GxCrew *crew);
extern void gx_crew_end_run(GxCrew *crew, uint32 order, uint32 rows);

/* Ends the round, and maps all its runs, in order, for as long as the current context lasts. */
extern GxRun *gx_crew_gather(GxCrew *crew, size_t *count);

/* combine.c */

/* Has the crew merge runs that are segments into as few segments of the index as can hold them. */
extern void gx_combine_runs(GxCrew *crew, Relation index, const GxRun *runs, size_t count,
							size_t memory);

#endif
