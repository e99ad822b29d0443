/*
 * batch.h
 *	  Runs many top-k queries over an index, for gpu_search and the functions like it.
 *
 * Such a function is a stream (inverted/stream.h) whose third argument is k. It returns query_no
 * int, rank int, id bigint, ctid tid and a value, and reads the heap only if ctid is wanted.
 */
#ifndef GX_RANK_BATCH_H
#define GX_RANK_BATCH_H

#include "fmgr.h"

#include "inverted/search.h"

typedef struct GxQueryBatch GxQueryBatch;

/* The function fills this in. All that it points to must last as long as the current context. */
struct GxQueryBatch
{
	GxIndexTree *tree; /* from gx_batch_init; the batch closes it */
	const GxDescription *description;
	GxInvOutput output; /* GX_INV_TOP unless changed */
	uint32 nqueries;
	uint32 k;
	ScanKeyData *keys; /* the filter */
	int nkeys;

	/*
	 * Writes the parts and probes of a query into the writer's open query, after the filter.
	 * Its memory is freed soon after. It may be asked for the same query again.
	 */
	void (*write)(const GxQueryBatch *batch, uint32 query, GxInvWriter *writer);

	/* The last column, from a hit's score. By default it is the score as a real. */
	Datum (*value)(double score);

	bool wants_value; /* set before the first query is written */

	const int32 *numbers; /* query_no of each query, ascending; if NULL they count from 1 */
	void *arg;
};

/*
 * Opens the index, checks k and reads the filter, which may be NULL. The caller sets nqueries and
 * write.
 */
extern GxQueryBatch *gx_batch_init(Oid index, int32 k, Jsonb *filter);

/* The function's result; batch is NULL for no rows. */
extern Datum gx_batch_return(FunctionCallInfo fcinfo, GxQueryBatch *batch);

#endif
