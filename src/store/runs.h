/*
 * runs.h
 *	  Turns a table's rows into runs: segments that each fit in a memory budget.
 */
#ifndef GX_RUNS_H
#define GX_RUNS_H

#include "nodes/execnodes.h"

#include "store/internal.h"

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

/* A run in a file. */
typedef struct GxRun
{
	uint64 offset;
	uint64 size;
	BlockNumber first_block;
	uint32 rows;
	const uint8 *bytes; /* once the file is mapped */
} GxRun;

/* Where runs go: into an index as its segments, or else into a file. */
typedef struct GxRunOutput
{
	Relation index;
	File file;
	GxSpool *spool;
	GxBuffer directory;
	GxSink *sink;
	uint64 offset;
} GxRunOutput;

extern void gx_output_to_index(GxRunOutput *output, Relation index);
extern void gx_output_to_file(GxRunOutput *output, File file);

/* Bracket the writing of one run. */
extern GxSink *gx_output_begin(GxRunOutput *output);
extern void gx_output_end(GxRunOutput *output, BlockNumber first_block, uint32 rows);

/* Completes an output's file, and returns it. */
extern File gx_output_finish(GxRunOutput *output);

/* Maps a completed file for as long as the current context lasts, and appends its GxRuns. */
extern void gx_runs_map(File file, GxBuffer *runs);

/* Merges mapped runs into as few as the limit on a segment's rows allows. */
extern void gx_runs_merge(const GxFormat *format, GxBuffer *runs, size_t memory,
						  GxRunOutput *output);

#endif
