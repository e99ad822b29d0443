/*
 * reader.c
 *	  Opens a segment, and reads the values that it holds for each row.
 */
#include "core/inverted/packing.h"
#include "core/inverted/reader.h"
#include "core/sort.h"

void
gx_inv_corrupt(void)
{
	gx_fail(GX_ERROR_CORRUPT, "an inverted segment is damaged");
}

static void
check_extent(const GxSegment *segment, uint64_t offset, uint64_t size)
{
	gx_inv_expect(offset % 8 == 0 && offset <= segment->data.size &&
				  size <= segment->data.size - offset);
}

static void
check_array(const GxSegment *segment, const GxInvArray *array)
{
	gx_inv_expect(array->width <= 64 && gx_bit_width(array->max_code) <= (int) array->width &&
				  array->base + array->max_code >= array->base && array->present <= segment->rows &&
				  array->offset % 16 == 0);
	check_extent(segment, array->offset, gx_inv_array_size(array, segment->rows));
	if (array->nulls != 0)
		check_extent(segment, array->nulls, GX_BITMAP_WORDS(segment->rows) * 8);
}

/* Checks a column's values or elements, whose codes are read by plain loads. */
static void
check_values(const GxSegment *segment, const GxInvArray *array)
{
	gx_inv_expect(array->width >= 8 && gx_popcount(array->width) == 1);
	check_array(segment, array);
}

static void
check_column(const GxSegment *segment, const GxInvColumn *column)
{
	gx_inv_expect(column->kind <= GX_INV_VECTOR && column->nelements <= GX_INV_MAX_ELEMENTS &&
				  column->nterms <= segment->data.size / sizeof(GxInvEntry));
	check_values(segment, &column->values);
	check_extent(segment, column->groups, (uint64_t) gx_inv_column_groups(column) * 16);
	check_extent(segment, column->elements, column->nelements * sizeof(GxInvArray));
	if (gx_inv_has_terms(column->kind))
		gx_inv_expect(column->values.base == 0 && column->values.width <= 32);
	if (column->kind == GX_INV_STORED)
	{
		check_array(segment, &column->stored_ends);
		check_extent(segment, column->stored,
					 column->stored_ends.base + column->stored_ends.max_code);
	}
}

GxInvReader
gx_inv_open_directory(const GxSegment *segment)
{
	uint64_t offset = segment->data.size - sizeof(GxInvDirectory);
	const GxInvDirectory *directory = gx_inv_aligned_at(&segment->data, offset, sizeof(*directory));
	uint64_t size = directory->ncolumns * sizeof(GxInvColumn);

	gx_inv_expect(directory->magic == GX_INV_MAGIC && directory->rows == segment->rows &&
				  directory->rows > 0 && directory->rows <= GX_SEGMENT_MAX_ROWS &&
				  directory->ncolumns <= GX_INV_MAX_COLUMNS);
	return (GxInvReader){segment, directory, gx_blob_at(&segment->data, offset - size, size)};
}

static void
check_arrays(const GxInvReader *reader)
{
	const GxSegment *segment = reader->segment;
	const GxInvDirectory *directory = reader->directory;

	check_array(segment, &directory->tids);
	check_array(segment, &directory->ids);
	gx_inv_expect(directory->tids.width <= 48);
	for (uint32_t i = 0; i < directory->ncolumns; i++)
		check_column(segment, &reader->columns[i]);
}

GxInvReader *
gx_inv_open(const GxSegment *segments, int count)
{
	GxInvReader *readers = GX_NEW(GxInvReader, count);

	for (int i = 0; i < count; i++)
	{
		readers[i] = gx_inv_open_directory(&segments[i]);
		check_arrays(&readers[i]);
		gx_inv_expect(readers[i].directory->ncolumns == readers[0].directory->ncolumns);
		for (uint32_t c = 0; c < readers[0].directory->ncolumns; c++)
			gx_inv_expect(readers[i].columns[c].kind == readers[0].columns[c].kind);
	}
	return readers;
}

void
gx_inv_array_fill(const GxInvReader *reader, const GxInvArray *array, uint32_t first, uint32_t last)
{
	uint64_t begin = (uint64_t) first * array->width / 64 * 8;

	gx_blob_at(&reader->segment->data, array->offset + begin,
			   gx_inv_array_size(array, last + 1) - begin);
	if (array->nulls != 0)
		gx_blob_at(&reader->segment->data, array->nulls + (uint64_t) first / 64 * 8,
				   (uint64_t) (last / 64 - first / 64 + 1) * 8);
}

/* Guesses where a TID lies from its distance to a row's, as if the rows were spread evenly. */
static uint32_t
interpolate(const GxInvReader *reader, GxTid tid, uint32_t row, GxTid own)
{
	double rows = reader->directory->rows;
	double guess =
		row + ((double) tid - (double) own) * rows / (double) reader->directory->tids.max_code;

	return (uint32_t) GX_MIN(GX_MAX(guess, 0), rows - 1);
}

/*
 * Gallops from a guess, which is mostly on the right page. Bisecting the whole array would miss the
 * cache a dozen times, and make a backend copy several of its pages.
 */
uint32_t
gx_inv_row_after(const GxInvReader *reader, GxTid tid)
{
	const GxInvArray *tids = &reader->directory->tids;
	uint32_t rows = reader->directory->rows;
	uint32_t row, end;

	if (tid < tids->base)
		return 0;
	if (tid >= tids->base + tids->max_code)
		return rows;
	row = interpolate(reader, tid, 0, tids->base);
	row = end = interpolate(reader, tid, row, gx_inv_value(reader, tids, row));
	for (uint32_t step = 16; row > 0 && gx_inv_value(reader, tids, row) > tid; step *= 2)
	{
		end = row;
		row -= GX_MIN(step, row);
	}
	for (uint32_t step = 16; end < rows && gx_inv_value(reader, tids, end) <= tid; step *= 2)
	{
		row = end;
		end += GX_MIN(step, rows - end);
	}
	for (uint32_t count = end - row; count > 0; count /= 2)
	{
		if (gx_inv_value(reader, tids, row + count / 2) <= tid)
			row += count - count / 2;
	}
	return row;
}

/* The stored value of a row whose end, and whose predecessor's, have been touched. */
static inline GxInvText
stored_value(const GxInvReader *reader, const GxInvColumn *column, uint32_t row)
{
	const GxInvArray *ends = &column->stored_ends;
	uint64_t begin = row == 0 ? 0 : ends->base + gx_inv_code(reader, ends, row - 1);
	uint64_t size = ends->base + gx_inv_code(reader, ends, row) - begin;

	gx_inv_expect(size <= INT32_MAX);
	return (GxInvText){gx_blob_at(&reader->segment->data, column->stored + begin, size),
					   (uint32_t) size};
}

GxInvText
gx_inv_stored(const GxInvReader *reader, int column, uint32_t row)
{
	gx_inv_touch(reader, &reader->columns[column].stored_ends, row - (row > 0), row);
	return stored_value(reader, &reader->columns[column], row);
}

GX_INV_HOT void
gx_inv_stored_batch(const GxInvReader *reader, int column, uint32_t first, const uint16_t *offsets,
					uint32_t count, GxInvText *restrict out)
{
	const GxInvColumn *described = &reader->columns[column];

	gx_inv_touch(reader, &described->stored_ends, GX_MAX(first + offsets[0], 1) - 1,
				 first + offsets[count - 1]);
	for (uint32_t i = 0; i < count; i++)
		gx_inv_prefetch(reader, &described->stored_ends, first + offsets[i]);
	for (uint32_t i = 0; i < count; i++)
	{
		out[i] = stored_value(reader, described, first + offsets[i]);
		__builtin_prefetch(out[i].bytes);
	}
}

const GxInvArray *
gx_inv_element(const GxInvReader *reader, int column, uint32_t element)
{
	static const GxInvArray all_null = {0};
	const GxInvColumn *described = &reader->columns[column];
	const GxInvArray *array;

	if (element > described->nelements)
		return &all_null;
	array = gx_blob_at(&reader->segment->data, described->elements + (element - 1) * sizeof(*array),
					   sizeof(*array));
	check_values(reader->segment, array);
	return array;
}

const GxInvArray *
gx_inv_filter_array(const GxInvReader *reader, const GxInvFilter *filter)
{
	if (filter->element > 0)
		return gx_inv_element(reader, filter->column, filter->element);
	return &reader->columns[filter->column].values;
}

/* Turns a range of keys into the range of their numbers; false if it holds none. */
static bool
number_keys(const GxInvReader *reader, const GxInvRequest *request, int column, GxInvRange *range)
{
	GxInvText low = gx_inv_request_text(request, gx_inv_range_end(range->low));
	GxInvText high = gx_inv_request_text(request, gx_inv_range_end(range->high));
	GxInvSpan from = gx_inv_find(reader, column, low, false);
	GxInvSpan to = range->low == range->high ? from : gx_inv_find(reader, column, high, false);
	uint64_t end = to.first + (range->high & GX_INV_OPEN_END ? 0 : to.count);

	if (range->high & GX_INV_NO_END)
		end = reader->columns[column].nterms;
	*range = (GxInvRange){from.first, end - 1};
	return end > from.first;
}

static inline bool
range_before(const void *one, const void *other, const void *arg)
{
	return ((const GxInvRange *) one)->low < ((const GxInvRange *) other)->low;
}

uint32_t
gx_inv_filter_ranges(const GxInvReader *reader, const GxInvRequest *request,
					 const GxInvFilter *filter, GxInvRange *out)
{
	const GxInvArray *array = gx_inv_filter_array(reader, filter);
	uint32_t count = 0;
	uint32_t last = 0;

	for (uint32_t i = 0; i < filter->nranges && array->present > 0; i++)
	{
		GxInvRange range = request->ranges[filter->first_range + i];

		if (reader->columns[filter->column].kind == GX_INV_KEY &&
			!number_keys(reader, request, filter->column, &range))
			continue;
		range.low = GX_MAX(range.low, array->base);
		range.high = GX_MIN(range.high, array->base + array->max_code);
		if (range.low <= range.high)
			out[count++] = (GxInvRange){range.low - array->base, range.high - array->base};
	}
	if (count < 2)
		return count;

	gx_merge_sort(GX_ITEMS(GxInvRange, range_before, NULL), out, count);
	for (uint32_t i = 1; i < count; i++)
	{
		if (out[i].low <= out[last].high || out[i].low - 1 == out[last].high)
			out[last].high = GX_MAX(out[last].high, out[i].high);
		else
			out[++last] = out[i];
	}
	return last + 1;
}
