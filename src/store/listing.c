/*
 * listing.c
 *	  gpu_index_segments.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/tuplestore.h"

#include "store/store.h"

PG_FUNCTION_INFO_V1(gpu_index_segments);

static void
list_segments(Relation index, ReturnSetInfo *result)
{
	GxView *view = gx_view_open(index);

	for (int i = 0; i < view->nsegments; i++)
	{
		const GxSegment *segment = &view->segments[i];
		Datum values[] = {ObjectIdGetDatum(RelationGetRelid(index)),
						  BoolGetDatum(i >= view->nstored), Int64GetDatum(segment->rows),
						  Int64GetDatum(segment->dead),
						  Int64GetDatum((int64) (segment->data.size + segment->tombstones.size))};
		bool nulls[lengthof(values)] = {0};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	gx_view_close(view);
}

Datum
gpu_index_segments(PG_FUNCTION_ARGS)
{
	GxIndexTree *tree = gx_index_tree_open(PG_GETARG_OID(0), NULL, GX_ACCESS_WHOLE);

	InitMaterializedSRF(fcinfo, 0);
	for (int i = 0; i < tree->nleaves; i++)
		list_segments(tree->leaves[i].index, (ReturnSetInfo *) fcinfo->resultinfo);
	gx_index_tree_close(tree);
	return (Datum) 0;
}
