/*
 * stream.c
 *	  Returns a stream from a set-returning function.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "inverted/stream.h"

/* stream is NULL for no rows. */
Datum
gx_stream_return(FunctionCallInfo fcinfo, GxStream *stream)
{
	const ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Datum values[GX_STREAM_MAX_COLUMNS];
	bool nulls[GX_STREAM_MAX_COLUMNS];
	GxCallStats ignored = {0};

	if (fcinfo->context != NULL && IsA(fcinfo->context, CustomScanState))
		return PointerGetDatum(stream);
	InitMaterializedSRF(fcinfo, 0);
	if (stream == NULL)
		return (Datum) 0;
	stream->snapshot = GetActiveSnapshot();
	stream->wanted = PG_UINT32_MAX;
	while (stream->next(stream, values, nulls))
		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	stream->end(stream, &ignored);
	return (Datum) 0;
}
