/*
 * similar.c
 *	  gpu_similar: the rows that satisfy the most probes, by weight.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "utils/array.h"

#include "inverted/rank/batch.h"
#include "inverted/similar/dimension.h"
#include "store/citus/shards.h"

typedef struct Probe
{
	int32 query_no;
	int32 place; /* in the argument */
	GxDimension dimension;
	double low;
	double high;
	double weight;
} Probe;

/* The probes, grouped by query. */
typedef struct Queries
{
	Probe *probes;
	uint32 *starts; /* of each query, and then the end */
} Queries;

static void
refuse(const Probe *probe, const char *detail)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("probe %d is invalid", probe->place + 1), errdetail("%s", detail)));
}

static void
read_probe(const GxSpace *space, TupleDesc fields, Datum datum, Probe *probe)
{
	HeapTupleData tuple = {.t_data = DatumGetHeapTupleHeader(datum)};
	Datum values[GX_PROBE_FIELDS];
	bool isnull[GX_PROBE_FIELDS];

	tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
	heap_deform_tuple(&tuple, fields, values, isnull);
	if (memchr(isnull, true, sizeof(isnull)) != NULL)
		refuse(probe, "No field may be null; an open range ends at 'Infinity' or '-Infinity'.");
	probe->query_no = DatumGetInt32(values[GX_PROBE_QUERY_NO]);
	probe->dimension = gx_dimension(space, DatumGetInt32(values[GX_PROBE_DIM]));
	probe->low = DatumGetFloat8(values[GX_PROBE_LO]);
	probe->high = DatumGetFloat8(values[GX_PROBE_HI]);
	probe->weight = DatumGetFloat4(values[GX_PROBE_WEIGHT]);
	if (isnan(probe->low) || isnan(probe->high))
		refuse(probe, "Neither lo nor hi may be NaN.");
	if (probe->low > probe->high)
		refuse(probe, psprintf("lo is %g, which is above hi, %g.", probe->low, probe->high));
	if (!isfinite(probe->weight))
		refuse(probe, "The weight must be finite.");
}

/* Reads the probes that are not NULL. */
static Probe *
read_probes(const GxQueryBatch *batch, ArrayType *array, uint32 *count)
{
	GxSpace space = gx_space(batch->tree);
	TupleDesc fields = gx_probe_fields(ARR_ELEMTYPE(array));
	Datum *elements;
	bool *isnull;
	Probe *probes;
	int total;

	deconstruct_array(array, ARR_ELEMTYPE(array), -1, false, TYPALIGN_DOUBLE, &elements, &isnull,
					  &total);
	probes = GX_NEW(Probe, total);
	*count = 0;
	for (int i = 0; i < total; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (isnull[i])
			continue;
		probes[*count].place = i;
		read_probe(&space, fields, elements[i], &probes[(*count)++]);
	}
	return probes;
}

static int
compare_probes(const void *left, const void *right)
{
	const Probe *a = left, *b = right;

	if (a->query_no != b->query_no)
		return a->query_no < b->query_no ? -1 : 1;
	return a->place - b->place;
}

static void
write_query(const GxQueryBatch *batch, uint32 query, GxInvWriter *writer)
{
	const Queries *queries = batch->arg;
	const Probe *probes = queries->probes + queries->starts[query];
	uint32 count = queries->starts[query + 1] - queries->starts[query];
	double *given = GX_NEW(double, count);
	float *weights = GX_NEW(float, count);
	GxInvPart part;

	for (uint32 i = 0; i < count; i++)
		given[i] = probes[i].weight;
	gx_inv_part_init(&part, probes->dimension.column->number, 0, 0, 0, given, count, weights);
	part.null_is_zero = true;
	gx_inv_write_part(writer, &part);
	for (uint32 i = 0; i < count; i++)
	{
		GxDimension dimension = probes[i].dimension;

		gx_inv_write_probe(writer, dimension.column->number, dimension.element, weights[i]);
		gx_dimension_write(writer, dimension, probes[i].low, probes[i].high);
	}
}

static void
group_probes(GxQueryBatch *batch, Probe *probes, uint32 count)
{
	Queries *queries = palloc(sizeof(Queries));
	int32 *numbers = GX_NEW(int32, count);

	qsort(probes, count, sizeof(Probe), compare_probes);
	*queries = (Queries){probes, GX_NEW(uint32, count + 1)};
	batch->nqueries = 0;
	for (uint32 i = 0; i < count; i++)
	{
		if (i > 0 && probes[i].query_no == probes[i - 1].query_no)
			continue;
		numbers[batch->nqueries] = probes[i].query_no;
		queries->starts[batch->nqueries++] = i;
	}
	queries->starts[batch->nqueries] = count;
	batch->numbers = numbers;
	batch->arg = queries;
}

PG_FUNCTION_INFO_V1(gpu_similar);

Datum
gpu_similar(PG_FUNCTION_ARGS)
{
	GxQueryBatch *batch;
	Probe *probes;
	uint32 count;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(2))
		return gx_batch_return(fcinfo, NULL);
	if (gx_call_is_sharded(fcinfo))
		return gx_call_on_shards(fcinfo, GX_MERGE_GREATEST);
	batch = gx_batch_init(PG_GETARG_OID(0), PG_GETARG_INT32(2),
						  PG_ARGISNULL(3) ? NULL : PG_GETARG_JSONB_P(3));
	probes = read_probes(batch, PG_GETARG_ARRAYTYPE_P(1), &count);
	group_probes(batch, probes, count);
	batch->write = write_query;
	return gx_batch_return(fcinfo, batch);
}
