/*
 * runs.h
 *	  Turns a table's rows into runs: segments that each fit in a memory budget.
 */
#ifndef GX_STORE_BUILD_RUNS_H
#define GX_STORE_BUILD_RUNS_H

#include "nodes/execnodes.h"

#include "store/store.h"

typedef struct GxRunMaker
{
	Relation heap;
	Relation index;
	IndexInfo *info;
	Snapshot snapshot; /* SnapshotAny, unless info says that the build is concurrent */
	size_t memory;

	/* Takes the run under way, by calling gx_run_write once. */
	void (*emit)(struct GxRunMaker *maker);

	uint32 rows;			 /* in the run under way */
	BlockNumber first_block; /* where it starts */
	double heap_rows;		 /* totals */
	double index_rows;

	/* Private. */
	const GxStoreMethod *method;
	MemoryContext run_context;
	MemoryContext row_context;
	StringInfoData record;
	void *builder;
	size_t needed;
	BlockNumber block;
} GxRunMaker;

/* Readies a maker whose first six fields are set and whose others are zero. */
extern void gx_runs_start(GxRunMaker *maker);

/* Adds the rows of some blocks. Runs end between blocks, and the last is left under way. */
extern void gx_runs_scan(GxRunMaker *maker, BlockNumber first, BlockNumber count);

/* Emits the run under way, if any. */
extern void gx_runs_cut(GxRunMaker *maker);

extern void gx_run_write(GxRunMaker *maker, GxSink *out);

#endif
