/*
 * probes.c
 *	  Makes probes around a point: within a radius, or covering a share of the rows.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/inverted/reader.h"
#include "core/inverted/sort.h"
#include "inverted/search.h"
#include "inverted/similar/dimension.h"
#include "inverted/tree.h"
#include "store/access.h"
#include "store/policy.h"

/* A sample is runs of rows spread over the index, since neighbors share its pages. */
#define SAMPLE_ROWS 8192
#define SAMPLE_RUN 8

typedef struct Point
{
	Datum *coordinates;
	bool *isnull;
	int count;
} Point;

typedef struct Span
{
	double low;
	double high;
} Span;

/* One dimension's sampled values, NULLs and NaNs left out. */
typedef struct Values
{
	double *items;
	uint32 count;
} Values;

/* Kept for the statement. */
typedef struct Sample
{
	Oid index;
	Oid user; /* whose privileges were checked */
	int ndimensions;
	Values *values; /* ascending */
	uint32 rows;
	bool policed;
	GxId settings; /* if so, those that the policy was given */
} Sample;

/* A partition being sampled. */
typedef struct Sampler
{
	GxSearcher *searcher;
	const GxDimension *dimensions;
	int ndimensions;
	double step;	/* rows from the start of one run to the next */
	double *values; /* row by row */
	uint32 rows;
	GxBuffer chosen; /* TIDs, under a policy */
} Sampler;

static Point
read_point(ArrayType *array)
{
	Point point;

	deconstruct_array(array, FLOAT8OID, sizeof(float8), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE,
					  &point.coordinates, &point.isnull, &point.count);
	for (int i = 0; i < point.count; i++)
		if (!point.isnull[i] && !isfinite(DatumGetFloat8(point.coordinates[i])))
			ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
							errmsg("coordinate %d of the point is not a finite number", i + 1)));
	return point;
}

/* The function's result: a probe for each coordinate, or NULL where that is NULL. */
static Datum
make_probes(FunctionCallInfo fcinfo, Point point, const Span *spans, Datum query_no, Datum weight)
{
	Oid type = get_element_type(get_func_rettype(fcinfo->flinfo->fn_oid));
	TupleDesc fields = gx_probe_fields(type);
	Datum *probes = GX_NEW_ZERO(Datum, point.count);
	int lower_bound = 1;

	for (int i = 0; i < point.count; i++)
	{
		Datum values[GX_PROBE_FIELDS] = {query_no, Int32GetDatum(i + 1),
										 Float8GetDatum(spans[i].low),
										 Float8GetDatum(spans[i].high), weight};
		bool isnull[GX_PROBE_FIELDS] = {false};

		if (!point.isnull[i])
			probes[i] = HeapTupleGetDatum(heap_form_tuple(fields, values, isnull));
	}
	PG_RETURN_ARRAYTYPE_P(construct_md_array(probes, point.isnull, 1, &point.count, &lower_bound,
											 type, -1, false, TYPALIGN_DOUBLE));
}

PG_FUNCTION_INFO_V1(gpu_probes);

Datum
gpu_probes(PG_FUNCTION_ARGS)
{
	Point point = read_point(PG_GETARG_ARRAYTYPE_P(0));
	double radius = PG_GETARG_FLOAT8(1);
	Span *spans = GX_NEW_ZERO(Span, point.count);

	if (isnan(radius) || radius < 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("radius must be a number that is not negative")));
	for (int i = 0; i < point.count; i++)
		if (!point.isnull[i])
			spans[i] = (Span){DatumGetFloat8(point.coordinates[i]) - radius,
							  DatumGetFloat8(point.coordinates[i]) + radius};
	return make_probes(fcinfo, point, spans, PG_GETARG_DATUM(2), PG_GETARG_DATUM(3));
}

/* Adds some rows of a segment, whose numbers stand in place of the hits' ids. */
static void
add_rows(Sampler *sampler, const GxInvReader *reader, const GxInvHit *hits, size_t count)
{
	sampler->values = gx_realloc(sampler->values,
								 (sampler->rows + count) * sampler->ndimensions * sizeof(double));
	for (size_t i = 0; i < count; i++, sampler->rows++)
		for (int d = 0; d < sampler->ndimensions; d++)
			sampler->values[(size_t) sampler->rows * sampler->ndimensions + d] =
				gx_dimension_read(reader, sampler->dimensions[d], (uint32) hits[i].id);
}

/* Adds a segment's visible rows, from every run that starts in it. */
static void
sample_segment(Sampler *sampler, const GxSegment *segment, double start)
{
	const GxInvReader *reader = gx_inv_open(segment, 1);
	const uint64 *dead = gx_segment_dead(segment);
	GxInvHit *hits = GX_NEW(GxInvHit, SAMPLE_RUN * (segment->rows / sampler->step + 1));
	size_t count = 0;

	for (uint32 run = 0; start + run * sampler->step < segment->rows; run++)
	{
		uint32 first = (uint32) (start + run * sampler->step);

		for (uint32 row = first; row < Min(first + SAMPLE_RUN, segment->rows); row++)
			if (dead == NULL || !gx_bit_test(dead, row))
				hits[count++] =
					(GxInvHit){gx_inv_value(reader, &reader->directory->tids, row), .id = row};
	}
	add_rows(sampler, reader, hits,
			 gx_searcher_keep_visible(sampler->searcher, hits, count, false));
}

static void
sample_view(const GxView *view, void *arg)
{
	Sampler *sampler = arg;
	double passed = 0;

	sampler->rows = 0;
	for (int i = 0; i < view->nsegments; i++)
	{
		bool whole = sampler->step == SAMPLE_RUN;

		sample_segment(sampler, &view->segments[i],
					   whole ? 0
							 : fmod(sampler->step - fmod(passed, sampler->step), sampler->step));
		passed += view->segments[i].rows;
	}
}

/* Adds the rows that have been chosen, from whichever segment has each. */
static void
sample_chosen(const GxView *view, void *arg)
{
	Sampler *sampler = arg;
	const GxInvReader *readers = gx_inv_open(view->segments, view->nsegments);
	const GxTid *chosen = (const GxTid *) sampler->chosen.bytes;

	sampler->rows = 0;
	for (size_t i = 0; i < sampler->chosen.sink.size / sizeof(GxTid); i++)
		for (const GxInvReader *reader = readers; reader < readers + view->nsegments; reader++)
		{
			uint32 row = gx_inv_row_after(reader, chosen[i] - 1);

			if (row < reader->segment->rows && !gx_inv_is_dead(reader, row) &&
				gx_inv_value(reader, &reader->directory->tids, row) == chosen[i])
				add_rows(sampler, reader, &(GxInvHit){.id = row}, 1);
		}
}

/* Under a policy the runs are of the rows that it passes, so that no other row moves them. */
static void
choose_permitted(Sampler *sampler)
{
	GxCursor cursor;
	GxInvHit *hits;
	double seen = 0;
	size_t count;

	gx_buffer_init(&sampler->chosen);
	(void) gx_cursor_open_rows(&cursor, sampler->searcher, NULL, 0, 0, UINT64_MAX);
	while ((count = gx_cursor_next(&cursor, &hits)) > 0)
	{
		count = gx_searcher_keep_visible(sampler->searcher, hits, count, false);
		for (size_t i = 0; i < count; i++)
			if (fmod(seen++, sampler->step) < SAMPLE_RUN)
				gx_sink_write(&sampler->chosen.sink, &(GxTid){gx_inv_tid(hits[i].tagged)},
							  sizeof(GxTid));
	}
}

static double
rows_to_sample(GxSearcher *searcher)
{
	uint64 count;

	if (searcher->policy == NULL)
		return gx_searcher_rows(searcher);
	(void) gx_search_count(searcher, NULL, 0, &count);
	return (double) count;
}

static void
add_to_sample(Sample *sample, const Sampler *sampler)
{
	for (int d = 0; d < sample->ndimensions; d++)
	{
		Values *values = &sample->values[d];

		values->items = repalloc(values->items, (values->count + sampler->rows) * sizeof(double));
		for (size_t row = 0; row < sampler->rows; row++)
			if (!isnan(sampler->values[row * sample->ndimensions + d]))
				values->items[values->count++] = sampler->values[row * sample->ndimensions + d];
	}
	sample->rows += sampler->rows;
}

static void
sort_values(Values values)
{
	GxInvKeyed *order = GX_NEW(GxInvKeyed, values.count);
	size_t size = values.count * sizeof(double);
	double *unsorted = memcpy(gx_alloc(size), values.items, size);

	for (uint32 i = 0; i < values.count; i++)
		order[i] = (GxInvKeyed){gx_inv_double_key(unsorted[i]), i};
	gx_inv_sort(order, values.count, NULL, NULL);
	for (uint32 i = 0; i < values.count; i++)
		values.items[i] = unsorted[order[i].item];
	gx_free(unsorted);
	gx_free(order);
}

static void
take_sample(Sample *sample)
{
	GxIndexTree *tree = gx_inverted_tree_open(sample->index);
	GxSpace space = gx_space(tree);
	GxDimension *dimensions = GX_NEW(GxDimension, sample->ndimensions);
	GxSearcher **searchers = GX_NEW(GxSearcher *, tree->nleaves);
	double rows = 0;

	sample->policed = gx_policies_apply(RelationGetRelid(tree->heap), GetUserId());
	if (sample->policed)
		sample->settings = gx_settings_id();
	for (int d = 0; d < sample->ndimensions; d++)
		dimensions[d] = gx_dimension(&space, d + 1);
	for (int i = 0; i < tree->nleaves; i++)
	{
		searchers[i] = gx_searcher_open(tree->leaves[i], GetActiveSnapshot());
		rows += rows_to_sample(searchers[i]);
	}
	for (int i = 0; i < tree->nleaves; i++)
	{
		Sampler sampler = {searchers[i], dimensions, sample->ndimensions,
						   SAMPLE_RUN * Max(rows / SAMPLE_ROWS, 1)};

		if (tree->policy != NULL)
			choose_permitted(&sampler);
		gx_searcher_read(searchers[i], tree->policy != NULL ? sample_chosen : sample_view,
						 &sampler);
		add_to_sample(sample, &sampler);
		gx_searcher_close(searchers[i]);
	}
	gx_index_tree_close(tree);
	for (int d = 0; d < sample->ndimensions; d++)
		sort_values(sample->values[d]);
}

/* A sample of at least the first ndimensions, taken once for each call site. */
static const Sample *
get_sample(FmgrInfo *site, Oid index, int ndimensions)
{
	Sample *sample = site->fn_extra;
	MemoryContext context;

	if (sample != NULL && sample->index == index && sample->user == GetUserId() &&
		(!sample->policed || gx_id_equal(sample->settings, gx_settings_id())) &&
		sample->ndimensions >= ndimensions)
		return sample;
	site->fn_extra = NULL;
	if (sample != NULL)
		MemoryContextDelete(GetMemoryChunkContext(sample));
	context = AllocSetContextCreate(site->fn_mcxt, "gpu_index sample", ALLOCSET_DEFAULT_SIZES);
	sample = MemoryContextAlloc(context, sizeof(Sample));
	*sample = (Sample){index, GetUserId(), ndimensions,
					   MemoryContextAlloc(context, ndimensions * sizeof(Values))};
	for (int d = 0; d < ndimensions; d++)
		sample->values[d] = (Values){MemoryContextAlloc(context, 0), 0};
	take_sample(sample);
	site->fn_extra = sample;
	return sample;
}

/* The span of the center and the wanted number of values nearest to it. */
static Span
nearest_values(Values values, double center, uint32 wanted)
{
	uint32 first = 0;

	wanted = Min(wanted, values.count);
	if (wanted == 0)
		return (Span){center, center};
	for (uint32 count = values.count - wanted; count > 0; count /= 2)
	{
		uint32 middle = first + count / 2;

		if (middle + wanted < values.count &&
			center - values.items[middle] > values.items[middle + wanted] - center)
			first += count - count / 2;
	}
	return (Span){Min(values.items[first], center), Max(values.items[first + wanted - 1], center)};
}

PG_FUNCTION_INFO_V1(gpu_probes_covering);

Datum
gpu_probes_covering(PG_FUNCTION_ARGS)
{
	Point point = read_point(PG_GETARG_ARRAYTYPE_P(1));
	double share = PG_GETARG_FLOAT8(2);
	Span *spans = GX_NEW_ZERO(Span, point.count);
	const Sample *sample;

	if (!(share > 0 && share <= 1))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("selectivity must be above 0 and at most 1")));
	sample = get_sample(fcinfo->flinfo, PG_GETARG_OID(0), point.count);
	for (int i = 0; i < point.count; i++)
		if (!point.isnull[i])
			spans[i] = nearest_values(sample->values[i], DatumGetFloat8(point.coordinates[i]),
									  (uint32) ceil(share * sample->rows));
	return make_probes(fcinfo, point, spans, PG_GETARG_DATUM(3), PG_GETARG_DATUM(4));
}
