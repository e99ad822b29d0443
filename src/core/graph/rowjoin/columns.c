/*
 * columns.c
 *	  Unpacks one column of a run into an array, and measures it for the planner.
 */
#include <math.h>

#include "core/graph/rowjoin/tables.h"

#define BLOCKS_PER_PIECE 512
#define ROWS_PER_DEGREE 4

typedef struct Unpacking
{
	GxHostTables *tables;
	const GxHostRun *run;
	uint32_t column;

	/* The member at hand, and where its rows go. */
	uint64_t member;
	GxGraphRows rows;
	GxKey *values;
	uint8_t *marks;
} Unpacking;

static void
unpack_key(const Unpacking *work, uint32_t first, uint32_t end)
{
	bool reversed = work->run->members[work->member].reversed && work->column <= GX_TARGET;
	uint32_t column = reversed ? GX_TARGET - work->column : work->column;

	for (uint32_t number = first; number < end; number++)
	{
		GxGraphRow row = gx_graph_row(&work->rows, number);
		bool null = column != GX_COLUMN_PLACE && (row.nulls >> column & 1) != 0;

		if (work->column == GX_COLUMN_PLACE)
			work->values[number] = (GxKey) (work->member << 48 | (row.tid & 0xFFFFFFFFFFFF));
		else
			work->values[number] = null ? 0 : row.key[column];
		work->marks[number] = null ? GX_MARK_NULL : 0;
	}
}

static void
unpack_included(const Unpacking *work, uint32_t first, uint32_t end)
{
	const GxGraphFooter *footer = &work->rows.footer;
	int column = (int) work->column - GX_COLUMN_INCLUDED;
	const GxIncludedBlock *block = gx_graph_included_block(
		&work->tables->keys.readers[work->run->members[work->member].segment],
		first / GX_GRAPH_BLOCK_ROWS, column);
	bool translated = (footer->included.strings >> column & 1) != 0 && work->rows.keys != NULL;
	bool floats = (footer->included.floats >> column & 1) != 0;

	for (uint32_t number = first; number < end; number++)
	{
		GxKey value = gx_included_value(block, number - first);

		if (gx_bit_test(block->nulls, number - first))
			work->marks[number] = GX_MARK_NULL;
		else if (floats && value == GX_MINUS_ZERO)
			work->marks[number] = GX_MARK_MINUS_ZERO;
		else
			work->values[number] =
				translated ? work->rows.keys[GX_MIN((uint64_t) value, footer->strings - 1)] : value;
	}
}

static void
unpack_blocks(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Unpacking *work = arg;

	for (uint64_t first = begin * GX_GRAPH_BLOCK_ROWS; first < end * GX_GRAPH_BLOCK_ROWS;
		 first += GX_GRAPH_BLOCK_ROWS)
		(work->column < GX_COLUMN_INCLUDED ? unpack_key : unpack_included)(
			work, (uint32_t) first,
			(uint32_t) GX_MIN(first + GX_GRAPH_BLOCK_ROWS, work->rows.footer.rows));
}

static void
unpack_members(Unpacking *work)
{
	for (work->member = 0; work->member < work->run->nmembers; work->member++)
	{
		work->rows = gx_graph_rows(work->tables->job, &work->tables->keys,
								   work->run->members[work->member].segment);
		gx_parallel_for(GX_CEIL_DIV(work->rows.footer.rows, GX_GRAPH_BLOCK_ROWS), BLOCKS_PER_PIECE,
						unpack_blocks, work);
		work->values += work->rows.footer.rows;
		work->marks += work->rows.footer.rows;
	}
}

static void
copy_given(const Unpacking *work)
{
	const GxGivenRows *given = work->run->given;
	const GxKey *values = GX_SPAN(GxKey, work->tables->job->request, given->values);
	const uint8_t *marks = GX_SPAN(uint8_t, work->tables->job->request, given->marks);

	for (size_t row = 0, at = work->column; row < given->rows; row++, at += given->columns)
	{
		work->marks[row] = marks[at];
		work->values[row] = marks[at] != 0 ? 0 : values[at];
	}
}

/*
 * Counts distinct values by linear counting. A large column has only a share of its values counted,
 * chosen by their hashes, so that the bitmap stays in the cache. Returns whether any has a mark.
 */
static bool
measure(GxHostColumn *host, uint32_t rows)
{
	int width = GX_MIN(gx_bit_width(rows) + 6, 20);
	int skipped = GX_MAX(gx_bit_width(rows) - width, 0);
	uint64_t bits = (uint64_t) 1 << width, set = 0;
	uint64_t *seen = GX_NEW_ZERO(uint64_t, bits / 64);
	GxInterval range = {INT64_MAX, INT64_MIN, 0};
	int marks = 0;

	for (uint32_t row = 0; row < rows; row++)
	{
		GxKey value = host->column.values[row];
		uint64_t place = gx_mix((uint64_t) value) >> (64 - width - skipped);

		marks |= host->column.marks[row];
		if (host->column.marks[row] == GX_MARK_NULL)
			continue;
		range = (GxInterval){GX_MIN(range.low, value), GX_MAX(range.high, value), GX_MAY_BE_VALUE};
		if (place < bits)
			gx_bit_set(seen, place);
	}
	for (uint64_t word = 0; word < bits / 64; word++)
		set += gx_popcount(seen[word]);
	gx_free(seen);
	host->range = range.may == 0 || (marks & GX_MARK_NULL) ? gx_hull(range, gx_null()) : range;
	host->distinct =
		fmax(-ldexp((double) bits, skipped) * log1p(-(double) set / (double) (bits + 1)), 1);
	return marks != 0;
}

static void
take_sample(GxDerived *into, GxHostColumn *host, uint32_t rows)
{
	GxKey *sample = gx_run_alloc(into, GX_COLUMN_SAMPLE * sizeof(GxKey));

	host->sample = sample;
	for (uint64_t i = 1; i <= GX_COLUMN_SAMPLE && rows > 0; i++)
	{
		uint64_t row = (gx_mix(i) >> 32) * rows >> 32;

		sample[host->nsampled] = host->column.values[row];
		host->nsampled += host->column.marks[row] != GX_MARK_NULL;
	}
}

/* Dense ids get a counter each. Others share one with a few more, and seem a little busier. */
static void
count_degrees(GxDerived *into, GxHostColumn *host, uint32_t rows)
{
	uint32_t count = rows / ROWS_PER_DEGREE | 1;
	uint32_t *degrees = gx_run_alloc(into, count * sizeof(uint32_t));

	for (uint32_t row = 0; row < rows; row++)
		degrees[(uint64_t) host->column.values[row] % count] += host->column.marks[row] == 0;
	host->degrees = degrees;
	host->ndegrees = count;
}

static void *
unpack_column(GxDerived *into, void *arg)
{
	Unpacking *work = arg;
	size_t rows = work->run->rows;
	GxHostColumn *host = gx_run_alloc(into, sizeof(GxHostColumn));

	work->values = gx_run_alloc(into, rows * (sizeof(GxKey) + 1));
	work->marks = (uint8_t *) (work->values + rows);
	host->column = (GxRowColumn){work->values, work->marks};
	host->block = (GxRowBlock){(const uint8_t *) work->values, rows * sizeof(GxKey)};
	if (work->run->given != NULL)
		copy_given(work);
	else
		unpack_members(work);
	take_sample(into, host, (uint32_t) rows);
	if (work->run->given == NULL && work->column <= GX_TARGET)
		count_degrees(into, host, (uint32_t) rows);
	if (measure(host, (uint32_t) rows))
		host->block.size += rows;
	else
		host->column.marks = NULL;
	return host;
}

const GxHostColumn *
gx_run_column(GxHostTables *tables, GxHostRun *run, uint32_t column)
{
	Unpacking work = {tables, run, column};
	GxDerivedKey key;
	GxHostColumn *host;

	if (run->columns[column] != NULL)
		return run->columns[column];
	host = run->columns[column] = GX_NEW(GxHostColumn, 1);
	*host = *(const GxHostColumn *) gx_run_derive(tables, run, &key, "column", column,
												  unpack_column, &work);
	host->block.key = key;
	return host;
}

/* At least 1, so that what follows a vertex still counts in the cost of an order. */
static double
degree_of(GxHostTables *tables, GxHostTable *table, uint32_t column, GxKey vertex)
{
	double degree = 0;

	for (GxHostRun *run = table->runs; run < table->runs + table->nruns; run++)
	{
		const GxHostColumn *host = gx_run_column(tables, run, column);

		degree += host->degrees[(uint64_t) vertex % host->ndegrees];
	}
	return fmax(degree, 1);
}

double
gx_column_share(GxHostTables *tables, GxHostTable *table, uint32_t column, GxKey low, GxKey high)
{
	const GxHostColumn *host = gx_run_column(tables, table->runs, column);
	uint32_t found = 0;

	if (low == high && host->degrees != NULL && table->rows > 0)
		return degree_of(tables, table, column, low) / table->rows;
	if (low > host->range.high || high < host->range.low || table->runs->rows == 0)
		return 0;
	for (uint32_t i = 0; i < host->nsampled; i++)
		found += host->sample[i] >= low && host->sample[i] <= high;
	if (found > 1)
		return (double) found / GX_COLUMN_SAMPLE;

	/* What the sample all but misses is as rare as evenly spread values would make it. */
	return fmin(
		1.0 / GX_COLUMN_SAMPLE,
		fmax(1 / host->distinct,
			 ((double) GX_MIN(high, host->range.high) - (double) GX_MAX(low, host->range.low)) /
				 ((double) host->range.high - (double) host->range.low + 1)));
}
