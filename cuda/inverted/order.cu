/*
 * order.cu
 *	  Sorts each tile's rows by each dimension's value, for probe.cu.
 *
 * Items are numbered by dimension, then row. Several tiles are sorted together: by value, and then
 * stably by tile.
 *
 * In each kernel a thread owns an item. The sorts between them take the time.
 */
#include <algorithm>

#include "inverted/segment/segment.cuh"
#include "primitives.cuh"

#define THREADS 256

/* The scratch that sorting takes for each item. */
#define ITEM_SCRATCH 32
#define MOST_ITEMS ((uint64_t) 1 << 26)

/* Whole tiles that are sorted together. */
struct Chunk
{
	GxInvDeviceSegment segment;
	uint64_t first;
	uint32_t count;
	uint64_t *keys;
	uint32_t *items; /* from first */

	__device__ uint32_t row(uint32_t item) const
	{
		return (uint32_t) ((first + item) % segment.end_row);
	}

	__device__ const GxInvArray &array(uint32_t item) const
	{
		uint32_t dimension = (uint32_t) ((first + item) / segment.end_row);
		const GxInvDeviceColumn *column = segment.layout->columns;

		while (dimension >= column->first_dimension + gx_inv_column_dimensions(&column->stored))
			column++;
		return column->stored.kind == GX_INV_SCALAR
				   ? column->stored.values
				   : column->elements[dimension - column->first_dimension];
	}
};

static __global__ void
key_by_value(Chunk chunk)
{
	uint32_t i = blockIdx.x * THREADS + threadIdx.x;

	if (i >= chunk.count)
		return;
	chunk.keys[i] = chunk.segment.code(chunk.array(i), chunk.row(i));
	chunk.items[i] = i;
}

/* The key is where the item's tile starts, and then whether its value is NULL. */
static __global__ void
key_by_tile(Chunk chunk)
{
	uint32_t i = blockIdx.x * THREADS + threadIdx.x;

	if (i >= chunk.count)
		return;

	uint32_t item = chunk.items[i];

	((uint32_t *) chunk.keys)[i] = (item - chunk.row(item) % GX_INV_TILE_ROWS) << 1 |
								   chunk.segment.null(chunk.array(item), chunk.row(item));
}

static __global__ void
write_order(Chunk chunk, uint16_t *order)
{
	uint32_t i = blockIdx.x * THREADS + threadIdx.x;

	if (i < chunk.count)
		order[chunk.first + i] = (uint16_t) (chunk.row(chunk.items[i]) % GX_INV_TILE_ROWS);
}

static void
sort_chunk(GxCudaStream *stream, Chunk chunk, int width, uint16_t *order)
{
	size_t mark = gx_scratch_mark(stream);
	uint64_t blocks = GX_CEIL_DIV(chunk.count, THREADS);

	chunk.keys = gx_scratch<uint64_t>(stream, chunk.count);
	chunk.items = gx_scratch<uint32_t>(stream, chunk.count);
	gx_launch(stream, key_by_value, blocks, THREADS, 0, chunk);
	gx_sort_pairs(stream, chunk.keys, chunk.items, chunk.count, width);
	gx_launch(stream, key_by_tile, blocks, THREADS, 0, chunk);
	gx_sort_pairs(stream, (uint32_t *) chunk.keys, chunk.items, chunk.count,
				  gx_bit_width(chunk.count) + 1);
	gx_launch(stream, write_order, blocks, THREADS, 0, chunk, order);
	gx_scratch_release(stream, mark);
}

uint64_t
gx_inv_order_size(const GxInvReader *reader)
{
	uint64_t dimensions = 0;

	for (uint32_t c = 0; c < reader->directory->ncolumns; c++)
		dimensions += gx_inv_column_dimensions(&reader->columns[c]);
	return dimensions * reader->segment->rows * sizeof(uint16_t);
}

/* The width of the widest dimension. */
static int
widest(const GxInvReader *reader)
{
	uint32_t width = 1;

	for (int c = 0; c < (int) reader->directory->ncolumns; c++)
	{
		if (reader->columns[c].kind == GX_INV_SCALAR)
			width = GX_MAX(width, reader->columns[c].values.width);
		for (uint32_t e = 1; e <= reader->columns[c].nelements; e++)
			width = GX_MAX(width, gx_inv_element(reader, c, e)->width);
	}
	return (int) width;
}

struct Ordering
{
	GxCudaStream *stream;
	const GxInvReader *reader;
	const GxInvDeviceSegment *segment;
};

static void *
build_order(GxDerived *into, void *arg)
{
	const Ordering *ordering = (const Ordering *) arg;
	GxCudaStream *stream = ordering->stream;
	uint64_t count = gx_inv_order_size(ordering->reader) / sizeof(uint16_t);
	uint16_t *order = gx_resident<uint16_t>(stream, into, GX_ROUND_UP(count, 8));
	uint64_t most =
		std::clamp<uint64_t>(gx_scratch_room(stream) / ITEM_SCRATCH, GX_INV_TILE_ROWS, MOST_ITEMS);
	int width = widest(ordering->reader);

	for (uint64_t first = 0, end; first < count; first = end)
	{
		end = GX_MIN(first + most, count);
		end -= end % ordering->reader->segment->rows % GX_INV_TILE_ROWS;
		sort_chunk(stream, {*ordering->segment, first, (uint32_t) (end - first)}, width, order);
	}
	gx_sync(stream);
	return order;
}

const uint16_t *
gx_inv_cache_order(GxCudaStream *stream, GxJob *job, const GxInvReader *reader,
				   const GxInvDeviceSegment *segment)
{
	GxDerivedKey key = {"rows by value", &reader->segment->data.id, 1};
	Ordering ordering = {stream, reader, segment};

	return (const uint16_t *) gx_derive(job, &key, build_order, &ordering);
}
