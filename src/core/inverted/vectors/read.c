/*
 * read.c
 *	  Reads a segment's vectors on the host.
 */
#include "core/inverted/vectors/search.h"

/* The center is the median of so many rows, which outliers do not move. */
#define CENTER_ROWS 31

/* The pages at either end of a released range stay, so a range has at least this size. */
#define RELEASED_BYTES ((uint64_t) 2 << 20)

GxVecValue
gx_vec_read(const GxInvReader *reader, GxVecSpace space, uint32_t row)
{
	const GxInvColumn *column = &reader->columns[space.column];
	GxVecValue value = {reader->segment->data.bytes, NULL, row, space.dimensions};

	if (column->kind == GX_INV_STORED)
	{
		GxInvText stored = gx_inv_stored(reader, space.column, row);

		return gx_vec_stored_value(space, stored.bytes, stored.size);
	}
	value.present = gx_inv_value(reader, &column->values, row) == space.dimensions &&
					!gx_inv_null(reader, &column->values, row) &&
					space.dimensions <= column->nelements;
	for (uint32_t d = space.dimensions; value.present && d > 0; d--)
	{
		value.arrays = gx_inv_element(reader, space.column, d);
		gx_inv_touch(reader, value.arrays, row, row);
	}
	return value;
}

uint32_t
gx_vec_release(const GxInvReader *reader, GxVecSpace space, uint32_t first, uint32_t end)
{
	const GxInvColumn *column = &reader->columns[space.column];
	const GxBlob *data = &reader->segment->data;
	uint64_t from, to;

	if (data->release == NULL || column->kind != GX_INV_STORED)
		return end;
	from = first == 0 ? 0 : gx_inv_value(reader, &column->stored_ends, first - 1);
	to = gx_inv_value(reader, &column->stored_ends, end - 1);
	gx_inv_expect(from <= to && to <= data->size && column->stored <= data->size - to);
	if (to - from < RELEASED_BYTES)
		return first;
	data->release(data, column->stored + from, to - from);
	return end;
}

uint32_t
gx_vec_size(const GxInvReader *reader, GxVecSpace space, uint32_t row)
{
	if (space.type == GX_VEC_SPARSE)
		return gx_inv_stored(reader, space.column, row).size;
	return space.dimensions * gx_vec_element_size(space.type);
}

void
gx_vec_copy(const GxInvReader *reader, GxVecSpace space, uint32_t row, void *out)
{
	GxVecValue value = gx_vec_read(reader, space, row);
	uint32_t head = space.type == GX_VEC_SPARSE ? sizeof(uint32_t) : 0;

	gx_inv_expect(value.present);
	if (value.arrays == NULL)
		memcpy(out, value.bytes - head, head + value.count * gx_vec_element_size(space.type));
	for (uint32_t d = 0; value.arrays != NULL && d < value.count; d++)
		((float *) out)[d] = gx_vec_element(space.type, &value, d);
}

/* Adds a number to count others, which ascend. */
static void
insert(float *sorted, uint32_t count, float number)
{
	for (; count > 0 && sorted[count - 1] > number; count--)
		sorted[count] = sorted[count - 1];
	sorted[count] = number;
}

GxVecCenter
gx_vec_center(const GxInvReader *reader, GxVecSpace space, float *elements)
{
	uint32_t rows = reader->segment->rows;
	uint32_t step = GX_CEIL_DIV(rows, CENTER_ROWS);
	float *columns = GX_NEW_ZERO(float, space.dimensions *CENTER_ROWS);
	GxVecCenter center = {elements, 0};
	uint32_t count = 0;

	memset(elements, 0, space.dimensions * sizeof(float));
	for (uint32_t row = 0; row < rows; row++)
	{
		GxVecValue value = gx_vec_read(reader, space, row);
		GxVecFit fit = gx_vec_row_fit(space, gx_vec_moments(space, &value, elements, 0, 1));

		if (fit.inverse == 0)
			continue;
		for (uint32_t d = 0; d < space.dimensions; d++)
			insert(columns + (size_t) d * CENTER_ROWS, count,
				   (float) gx_vec_centered(space, &value, elements, fit, d));
		count++;
		row += step - 1;
	}
	for (uint32_t d = 0; d < space.dimensions; d++)
	{
		elements[d] = columns[d * CENTER_ROWS + count / 2];
		center.square += (double) elements[d] * elements[d];
	}
	gx_free(columns);
	return center;
}

GxDerivedKey
gx_vec_derived_key(const char *kind, const GxInvReader *reader, GxVecSpace space)
{
	GxDerivedKey key = {kind, &reader->segment->data.id, 1};

	space.nan = 0;
	memcpy(&key.detail.low, &space, sizeof(space));
	return key;
}
