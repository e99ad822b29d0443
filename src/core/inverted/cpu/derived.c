/*
 * derived.c
 *	  What the CPU executor derives from a segment's columns, and its host keeps between jobs.
 */
#include "core/inverted/cpu/derived.h"
#include "core/inverted/cpu/window.h"
#include "core/inverted/signature.h"

/* A smaller segment is quick to search as it is. */
#define LEAST_SIGNED_ROWS 256
#define LEAST_ZONED_ROWS (2 * GX_INV_ZONE_ROWS)

#define GRAIN_ROWS 32768

typedef struct Derivation
{
	const GxInvReader *reader;
	int column;
	void *items;
} Derivation;

static void
sign_rows(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Derivation *derivation = arg;

	for (uint64_t row = begin; row < end; row++)
		((uint64_t *) derivation->items)[row] = gx_inv_signature(
			gx_inv_stored(derivation->reader, derivation->column, (uint32_t) row), NULL);
}

static void *
derive_signatures(GxDerived *into, void *arg)
{
	Derivation *derivation = arg;
	uint32_t rows = derivation->reader->segment->rows;

	derivation->items = gx_derived_alloc(into, rows * sizeof(uint64_t));
	gx_parallel_for(rows, GRAIN_ROWS, sign_rows, derivation);
	return derivation->items;
}

GX_INV_HOT static GxInvRange
measure_zone(const GxInvReader *reader, const GxInvArray *array, uint32_t first)
{
	GxInvWindow zone = {first, first, GX_MIN(first + GX_INV_ZONE_ROWS, reader->segment->rows)};
	const void *codes = gx_inv_window_codes(reader, array, &zone);
	bool nullable = array->present < reader->segment->rows;
	GxInvRange range;

	GX_INV_BY_WIDTH(array->width, {
		const Code *code = codes;
		Code low = (Code) UINT64_MAX;
		Code high = 0;

		for (size_t i = 0; i < zone.end - first; i++)
			high = GX_MAX(high, code[i]);
		for (size_t i = 0; !nullable && i < zone.end - first; i++)
			low = GX_MIN(low, code[i]);
		for (uint32_t i = 0; nullable && i < zone.end - first; i++)
			low = gx_inv_null(reader, array, first + i) ? low : GX_MIN(low, code[i]);
		range = (GxInvRange){low, high};
	});
	return range;
}

static void
measure_zones(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Derivation *derivation = arg;
	const GxInvArray *array = &derivation->reader->columns[derivation->column].values;

	for (uint64_t zone = begin; zone < end; zone++)
		((GxInvRange *) derivation->items)[zone] =
			measure_zone(derivation->reader, array, (uint32_t) zone * GX_INV_ZONE_ROWS);
}

static void *
derive_zones(GxDerived *into, void *arg)
{
	Derivation *derivation = arg;
	uint32_t count = GX_CEIL_DIV(derivation->reader->segment->rows, GX_INV_ZONE_ROWS);

	derivation->items = gx_derived_alloc(into, count * sizeof(GxInvRange));
	gx_parallel_for(count, 4 * GRAIN_ROWS / GX_INV_ZONE_ROWS, measure_zones, derivation);
	return derivation->items;
}

/* A bit for each column whose edit distances the request takes. */
static uint32_t
signed_columns(const GxInvRequest *request)
{
	uint32_t columns = 0;

	for (uint32_t i = 0; request->header.output == GX_INV_NEAREST && i < request->nqueries; i++)
		columns |= 1u << request->parts[request->queries[i].first_part].column;
	return columns;
}

/*
 * A bit for each column that the request filters by ranges or sorts by. A backend gets only short
 * jobs, for which it would not pay to read a whole column.
 */
static uint32_t
zoned_columns(const GxInvRequest *request, const GxInvReader *reader)
{
	uint32_t columns = 0;

	for (uint32_t i = 0; reader->segment->data.fill == NULL && i < request->nqueries; i++)
	{
		const GxInvFilter *filter = &request->filters[request->queries[i].first_filter];

		for (const GxInvFilter *end = filter + request->queries[i].nfilters; filter < end; filter++)
			columns |= (uint32_t) (filter->test == GX_INV_IN && filter->element == 0)
					   << filter->column;
		for (uint32_t j = 0;
			 (request->header.flags & GX_INV_SORTED) && j < request->queries[i].ninputs; j++)
		{
			const GxInvInput *input = &request->inputs[request->queries[i].first_input + j];

			if (input->kind != GX_INV_INPUT_ID && input->kind != GX_INV_INPUT_SCORE)
				columns |= 1u << input->column;
		}
	}
	return columns;
}

static void *
derive(GxJob *job, const char *kind, GxDeriveBody body, const GxInvReader *reader, int column)
{
	GxDerivedKey key = {kind, &reader->segment->data.id, 1, .detail.low = column};

	return gx_derive(job, &key, body, &(Derivation){reader, column});
}

GxInvDerived *
gx_inv_derive(GxJob *job, const GxInvRequest *request, const GxInvReader *readers)
{
	uint32_t signs = job->nsegments > 0 ? signed_columns(request) : 0;
	uint32_t zones = job->nsegments > 0 ? zoned_columns(request, readers) : 0;
	GxInvDerived *derived;

	if (signs == 0 && zones == 0)
		return NULL;
	derived = GX_NEW_ZERO(GxInvDerived, (size_t) job->nsegments * readers->directory->ncolumns);
	for (const GxInvReader *reader = readers; reader < readers + job->nsegments; reader++)
	{
		GxInvDerived *columns = derived + (reader - readers) * reader->directory->ncolumns;

		for (uint32_t left = signs | zones; left != 0; left &= left - 1)
		{
			int column = gx_lowest_bit(left);

			if ((signs >> column & 1) && reader->segment->rows >= LEAST_SIGNED_ROWS)
				columns[column].signatures =
					derive(job, "signatures", derive_signatures, reader, column);
			if ((zones >> column & 1) && reader->segment->rows >= LEAST_ZONED_ROWS)
				columns[column].zones = derive(job, "zones", derive_zones, reader, column);
		}
	}
	return derived;
}

typedef struct Hiding
{
	const GxInvReader *reader;
	const GxSettledMask *settled;
	uint64_t *hidden;
} Hiding;

/* Takes whole words of the bitmap, and looks each page up once. */
GX_INV_HOT static void
hide_rows(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Hiding *hiding = arg;
	const GxSettledMask *settled = hiding->settled;
	const GxInvArray *tids = &hiding->reader->directory->tids;
	const uint64_t *rows = NULL;
	uint64_t block = UINT64_MAX;
	bool page_hidden = false;

	for (uint32_t row = (uint32_t) begin; row < end; row++)
	{
		GxTid tid = tids->base + gx_inv_code(hiding->reader, tids, row);
		bool hidden;

		if (GX_TID_BLOCK(tid) != block)
		{
			block = GX_TID_BLOCK(tid);
			rows = gx_settled_is_uncertain(settled, block) ? gx_settled_rows(settled, block) : NULL;
			page_hidden = block >= settled->shown;
		}
		hidden = rows == NULL
					 ? page_hidden
					 : gx_offset_test(rows, settled->page_words, GX_TID_OFFSET(tid)) == GX_HIDDEN;
		hiding->hidden[row / 64] |= (uint64_t) hidden << (row % 64);
	}
}

static void *
derive_hidden(GxDerived *into, void *arg)
{
	Hiding *hiding = arg;
	uint32_t rows = hiding->reader->segment->rows;

	hiding->hidden = gx_derived_alloc(into, GX_BITMAP_WORDS(rows) * sizeof(uint64_t));
	gx_parallel_for(rows, GRAIN_ROWS, hide_rows, hiding);
	return hiding->hidden;
}

const uint64_t **
gx_inv_derive_hidden(GxJob *job, const GxInvRequest *request, const GxInvReader *readers)
{
	const uint64_t **hidden;
	GxId from[2];

	if (request->mask == NULL)
		return NULL;
	hidden = GX_NEW_ZERO(const uint64_t *, job->nsegments);

	/* As with zones, a backend does not read all of a stored segment's TIDs. */
	for (int i = 0; i < job->nsegments; i++)
		if (readers[i].segment->data.fill == NULL &&
			gx_inv_wants_hidden(request, &readers[i], from))
			hidden[i] = gx_derive(job, &(GxDerivedKey){"hidden rows", from, 2}, derive_hidden,
								  &(Hiding){&readers[i], request->mask->settled});
	return hidden;
}
