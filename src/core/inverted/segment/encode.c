/*
 * encode.c
 *	  Writes a whole segment: its terms, its arrays and its directory.
 *
 * The bytes depend only on the rows, so a merge gives what a build of the same rows would.
 */
#include "core/inverted/segment/encode.h"

/* An element number that stands for where each row's stored value ends. */
#define STORED_ENDS UINT32_MAX

typedef struct Encoder
{
	GxInvSource *source;
	GxSink *out;
	GxInvField field;
	GxInvChunk chunk;
	uint64_t sum; /* of the field's values */
} Encoder;

static void
read_stored_ends(Encoder *encoder)
{
	GxInvChunk *chunk = &encoder->chunk;
	uint64_t end = chunk->first == 0 ? 0 : chunk->values[GX_INV_CHUNK_ROWS - 1];

	for (uint32_t i = 0; i < chunk->count; i++)
	{
		end +=
			encoder->source->stored_size(encoder->source, encoder->field.column, chunk->first + i);
		chunk->values[i] = end;
		chunk->nulls[i] = false;
	}
}

/* Reads the field's chunk that starts at a row, in ascending order; false after the last. */
static bool
read_chunk(Encoder *encoder, uint32_t first)
{
	if (first >= encoder->source->rows)
		return false;
	gx_check_cancel();
	encoder->chunk.first = first;
	encoder->chunk.count = GX_MIN(encoder->source->rows - first, GX_INV_CHUNK_ROWS);
	if (encoder->field.element == STORED_ENDS)
		read_stored_ends(encoder);
	else
		encoder->source->values(encoder->source, encoder->field, &encoder->chunk);
	return true;
}

static GxInvArray
measure(Encoder *encoder)
{
	const GxInvChunk *chunk = &encoder->chunk;
	uint64_t low = UINT64_MAX;
	uint64_t high = 0;
	uint32_t present = 0;

	encoder->sum = 0;
	for (uint32_t first = 0; read_chunk(encoder, first); first += GX_INV_CHUNK_ROWS)
	{
		for (uint32_t i = 0; i < chunk->count; i++)
		{
			if (chunk->nulls[i])
				continue;
			low = GX_MIN(low, chunk->values[i]);
			high = GX_MAX(high, chunk->values[i]);
			encoder->sum += chunk->values[i];
			present++;
		}
	}
	low = GX_MIN(low, high);
	return (GxInvArray){
		.base = low, .max_code = high - low, .width = gx_bit_width(high - low), .present = present};
}

/* Writes each row's code in width bits or, with a NULL array, whether it is NULL. */
static uint64_t
write_bits(Encoder *encoder, const GxInvArray *array, int width)
{
	const GxInvChunk *chunk = &encoder->chunk;
	uint64_t words[GX_INV_CHUNK_ROWS];
	uint64_t offset;

	gx_sink_align(encoder->out, 16);
	offset = encoder->out->size;
	for (uint32_t first = 0; width > 0 && read_chunk(encoder, first); first += GX_INV_CHUNK_ROWS)
	{
		size_t size = GX_BITMAP_WORDS(chunk->count * width) * 8;

		memset(words, 0, size);
		for (uint32_t i = 0; i < chunk->count; i++)
		{
			if (array == NULL)
				gx_bits_put(words, i, 1, chunk->nulls[i]);
			else if (!chunk->nulls[i])
				gx_bits_put(words, (uint64_t) i * width, width, chunk->values[i] - array->base);
		}
		gx_sink_write(encoder->out, words, size);
	}
	return offset;
}

/* Copies some bytes of a part, and returns their new offset. */
static uint64_t
copy_bytes(GxSink *out, const GxInvReader *part, uint64_t offset, uint64_t size)
{
	gx_check_cancel();
	gx_sink_write(out, gx_blob_at(&part->segment->data, offset, size), size);
	return out->size - size;
}

static GxInvArray
copy_array(Encoder *encoder, const GxInvReader *part)
{
	GxInvField field = encoder->field;
	uint32_t rows = encoder->source->rows;
	GxInvArray array = field.element == STORED_ENDS ? part->columns[field.column].stored_ends
													: *gx_inv_field_array(part, field);

	gx_sink_align(encoder->out, 16);
	array.offset = copy_bytes(encoder->out, part, array.offset, gx_inv_array_size(&array, rows));
	if (array.nulls != 0)
	{
		gx_sink_align(encoder->out, 16);
		array.nulls = copy_bytes(encoder->out, part, array.nulls, GX_BITMAP_WORDS(rows) * 8);
	}
	if (field.column >= 0)
		encoder->sum = part->columns[field.column].total_length;
	return array;
}

/* Writes an array. With whole_bytes, its codes are 8, 16, 32 or 64 bits wide. */
static GxInvArray
write_array(Encoder *encoder, int column, uint32_t element, bool from_zero, bool whole_bytes)
{
	const GxInvSource *source = encoder->source;
	GxInvArray array;
	uint32_t part;

	encoder->field = (GxInvField){column, element};
	part = gx_inv_field_part(source, encoder->field);
	if (source->parts != NULL)
		return copy_array(encoder, &source->parts[part]);
	if (part != source->part)
		return (GxInvArray){0};
	array = measure(encoder);
	if (from_zero)
	{
		array.max_code += array.base;
		array.base = 0;
		array.width = gx_bit_width(array.max_code);
	}
	if (whole_bytes)
		array.width = 1 << gx_bit_width(GX_MAX(array.width, 8) - 1);
	array.offset = write_bits(encoder, &array, (int) array.width);
	if (array.present > 0 && array.present < encoder->source->rows)
		array.nulls = write_bits(encoder, NULL, 1);
	return array;
}

static void
write_stored(Encoder *encoder, int column, GxInvColumn *described)
{
	GxInvSource *source = encoder->source;

	described->stored = encoder->out->size;
	if (source->nparts <= 1 || source->parts != NULL)
		source->write_stored(source, column, encoder->out);
	described->stored_ends = write_array(encoder, column, STORED_ENDS, true, false);
}

static void
write_elements(Encoder *encoder, int column, GxInvColumn *described)
{
	/* The field is still the column's own, which a part that does not hold it has not read. */
	GxInvArray counts = described->values.width > 0 ? described->values : measure(encoder);
	uint64_t count = counts.base + counts.max_code;
	GxInvArray *arrays;

	gx_inv_expect(count <= GX_INV_MAX_ELEMENTS);
	arrays = GX_NEW(GxInvArray, count);
	for (uint32_t i = 0; i < count; i++)
		arrays[i] = write_array(encoder, column, i + 1, false, true);
	described->nelements = (uint16_t) count;
	described->elements = encoder->out->size;
	gx_sink_write(encoder->out, arrays, count * sizeof(GxInvArray));
	gx_free(arrays);
}

static void
write_column(Encoder *encoder, int column, GxInvColumn *described)
{
	bool tokens = gx_inv_has_tokens(described->kind);

	described->values = write_array(encoder, column, 0, tokens, true);
	if (tokens)
		described->total_length = encoder->sum;
	if (described->kind == GX_INV_STORED)
		write_stored(encoder, column, described);
	if (described->kind == GX_INV_VECTOR)
		write_elements(encoder, column, described);
}

void
gx_inv_encode(GxInvSource *source, GxSink *out)
{
	int ncolumns = (int) source->schema.ncolumns;
	GxInvColumn columns[GX_INV_MAX_COLUMNS];
	GxInvDirectory directory = {.rows = source->rows, .ncolumns = ncolumns, .magic = GX_INV_MAGIC};
	Encoder encoder;

	encoder.source = source;
	encoder.out = out;
	encoder.sum = 0;
	gx_sink_write(out, &directory.magic, sizeof(directory.magic));
	for (int i = 0; i < ncolumns; i++)
	{
		columns[i] = (GxInvColumn){.kind = source->schema.kinds[i]};
		if (gx_inv_has_terms(columns[i].kind))
		{
			GxInvTermEncoder *terms = gx_inv_terms_begin(out);

			source->terms(source, i, terms);
			gx_inv_terms_end(terms, &columns[i]);
		}
	}
	directory.tids = write_array(&encoder, GX_INV_FIELD_TID, 0, false, false);
	directory.ids = write_array(&encoder, GX_INV_FIELD_ID, 0, false, false);
	for (int i = 0; i < ncolumns; i++)
		write_column(&encoder, i, &columns[i]);
	gx_sink_write(out, columns, ncolumns * sizeof(GxInvColumn));
	gx_sink_write(out, &directory, sizeof(directory));
}
