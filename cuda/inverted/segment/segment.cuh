/*
 * segment.cuh
 *	  An inverted segment on the device: its terms and the values of its rows.
 *
 * A segment is checked once, as it is loaded, so kernels follow its offsets without tests.
 */
#ifndef GX_INVERTED_SEGMENT_SEGMENT_CUH
#define GX_INVERTED_SEGMENT_SEGMENT_CUH

#include "core/cuckoo.h"
#include "core/inverted/reader.h"
#include "stream.cuh"

/* Rows are matched a window at a time: a 64-bit word for each lane of a warp. */
#define GX_INV_WARP_ROWS (GX_WARP * 64)

struct GxInvDeviceColumn
{
	GxInvColumn stored;
	const GxInvArray *elements;
	GxCuckoo terms;			  /* from a term to its number */
	uint32_t first_dimension; /* of its value or elements, among those that probes can test */
};

/* A copy of the segment's directory, which stays on the device when the bytes do not. */
struct GxInvLayout
{
	GxInvDirectory directory;
	GxInvDeviceColumn columns[GX_INV_MAX_COLUMNS]; /* only ncolumns of them are there */
};

/* What offsets count from, for the fastest copy of the bytes from begin to end. */
static __device__ inline const uint8_t *
gx_inv_base(const GxPagedView &bytes, uint64_t begin, uint64_t end)
{
	bool together = end <= (begin | (GX_PARTITION_SIZE - 1)) + GX_PARTITION_OVERLAP / 2;

	return together ? bytes.at(begin) - begin : bytes.whole;
}

struct GxInvList;

/* A segment as kernels see it; or, of one that is streamed, the slice that they may read. */
struct GxInvDeviceSegment
{
	GxPagedView bytes;
	const GxInvLayout *layout;
	const uint64_t *dead; /* NULL if no row is */
	uint32_t first_row;	  /* a multiple of GX_INV_WARP_ROWS */
	uint32_t end_row;
	uint32_t first_window; /* a search's windows are numbered through all its segments */

	/* If it is streamed, the list of the request's term t is gathered[distinct[t]]. */
	const GxInvList *gathered;
	const uint32_t *distinct;

	const uint16_t *order;		/* see gx_inv_cache_order; NULL unless probe.cu may run */
	const uint64_t *signatures; /* of the values that fuzzy.cu measures, or NULL */
	const uint64_t *hidden;		/* see gx_inv_cache_hidden; may be NULL */

	__device__ uint32_t window_row(uint32_t window) const
	{
		return first_row + (window - first_window) * GX_INV_WARP_ROWS;
	}

	template <typename T>
	__device__ const T *at(uint64_t offset) const
	{
		return (const T *) bytes.at(offset);
	}

	__device__ uint64_t code(const GxInvArray &array, uint32_t row) const
	{
		return gx_inv_array_code(
			at<uint64_t>(array.offset + (uint64_t) (row / 64) * array.width * 8), &array, row % 64);
	}

	/* The same in one load, for an array whose codes are 8, 16 or 32 bits wide. */
	__device__ uint32_t small_code(const GxInvArray &array, uint32_t row) const
	{
		uint64_t bit = (uint64_t) row * array.width;

		return *at<uint32_t>(array.offset + bit / 32 * 4) >> bit % 32 &
			   UINT32_MAX >> (32 - array.width);
	}

	__device__ bool null(const GxInvArray &array, uint32_t row) const
	{
		return gx_inv_array_null(at<uint64_t>(array.nulls + row / 64 * 8), &array, row % 64);
	}

	/* The NULL bits of the 64 rows among which a row lies. */
	__device__ uint64_t null_word(const GxInvArray &array, uint32_t row) const
	{
		return gx_inv_array_null_word(at<uint64_t>(array.nulls + row / 64 * 8), &array, 0);
	}

	__device__ const GxInvArray &values(uint32_t column) const
	{
		return layout->columns[column].stored.values;
	}

	/* The stored value of a row. */
	__device__ GxInvText stored(uint32_t column, uint32_t row) const
	{
		const GxInvColumn &described = layout->columns[column].stored;
		const GxInvArray &ends = described.stored_ends;
		uint64_t begin = described.stored + (row == 0 ? 0 : ends.base + code(ends, row - 1));
		uint64_t end = described.stored + ends.base + code(ends, row);

		return {gx_inv_base(bytes, begin, end) + begin, (uint32_t) (end - begin)};
	}

	__device__ GxTid tid(uint32_t row) const
	{
		return layout->directory.tids.base + code(layout->directory.tids, row);
	}
};

/* Where the offset of the group that holds a term lies. */
static __device__ inline uint64_t
gx_inv_group_pointer(const GxInvColumn &column, uint32_t term)
{
	return column.groups +
		   8 * ((uint64_t) gx_inv_column_groups(&column) + term / GX_INV_GROUP_TERMS);
}

static __device__ inline GxInvEntry
gx_inv_device_entry(const GxInvDeviceSegment &segment, uint32_t column, uint32_t term)
{
	uint64_t group =
		*segment.at<uint64_t>(gx_inv_group_pointer(segment.layout->columns[column].stored, term));

	return segment.at<GxInvEntry>(group)[term % GX_INV_GROUP_TERMS];
}

/* The number of a request's term, or GX_CUCKOO_ABSENT. bytes are the request's. */
static __device__ inline uint32_t
gx_inv_device_find(const GxInvDeviceSegment &segment, const GxInvTerm &term, const uint8_t *bytes)
{
	const GxInvDeviceColumn &column = segment.layout->columns[term.column];
	GxCuckoo table = column.terms;

	if (column.stored.nterms == 0)
		return GX_CUCKOO_ABSENT;
	return gx_cuckoo_find(&table, {bytes + term.text.offset, term.text.size});
}

/* What the cache keeps of a segment. */
struct GxInvCached
{
	GxPaged *paged;
	const GxInvLayout *layout;
};

/* Loads a segment if need be. Damage fails with GX_ERROR_CORRUPT. */
const GxInvCached *gx_inv_cache_segment(GxCudaStream *stream, GxJob *job,
										const GxInvReader *reader);

/* Rows are put in order, and counted, a tile at a time. */
#define GX_INV_TILE_ROWS 32768

/* How many of a column's arrays probes can count by: a scalar's values or a vector's elements. */
GX_INLINE uint32_t
gx_inv_column_dimensions(const GxInvColumn *column)
{
	return column->kind == GX_INV_SCALAR   ? 1
		   : column->kind == GX_INV_VECTOR ? column->nelements
										   : 0;
}

/*
 * order.cu: for each dimension and each tile, the tile's rows by ascending value with NULLs last.
 * So the rows in any range of values lie together, as a posting list. It can be read 16 bytes at a
 * time.
 */
uint64_t gx_inv_order_size(const GxInvReader *reader);
const uint16_t *gx_inv_cache_order(GxCudaStream *stream, GxJob *job, const GxInvReader *reader,
								   const GxInvDeviceSegment *segment);

/* signatures.cu: gx_inv_signature of each value of a stored column. */
const uint64_t *gx_inv_cache_signatures(GxCudaStream *stream, GxJob *job, const GxInvReader *reader,
										const GxInvDeviceSegment *segment, uint32_t column);

/* hidden.cu: the bitmap that gx_inv_wants_hidden asks for, or NULL. */
const uint64_t *gx_inv_cache_hidden(GxCudaStream *stream, GxJob *job, const GxInvRequest *request,
									const GxInvReader *reader, const GxInvDeviceSegment *segment);

#endif
