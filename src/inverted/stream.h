/*
 * stream.h
 *	  The rows of a set-returning function, made as they are asked for.
 *
 * Such a function is listed in plan/batch.c, and names gpu_batch_support as its support function.
 * In FROM it then runs as a custom scan, which stores no rows and says which columns it uses.
 */
#ifndef GX_STREAM_H
#define GX_STREAM_H

#include "fmgr.h"

#include "worker/call.h"

#define GX_STREAM_MAX_COLUMNS 5

/* The start of a larger struct, which lasts as long as the memory context it was made in. */
typedef struct GxStream
{
	/* Gives a row that lasts until the next call. Returns false at the end. */
	bool (*next)(struct GxStream *stream, Datum *values, bool *nulls);

	/* Called once, at any point. Adds the stream's calls to stats. */
	void (*end)(struct GxStream *stream, GxCallStats *stats);

	/* The reader sets these before the first row. */
	Snapshot snapshot;
	uint32 wanted; /* a bit for each column, from 0; the others may be left NULL */
} GxStream;

/* The function's result: the stream itself for the custom scan, or else all its rows. */
extern Datum gx_stream_return(FunctionCallInfo fcinfo, GxStream *stream);

extern PGDLLEXPORT Datum gx_search(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum gpu_fuzzy(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum gpu_similar(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum gpu_nearest(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum gpu_postings(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum gpu_posting_tids(PG_FUNCTION_ARGS);

#endif
