/*
 * sort.c
 *	  A stable radix sort of graph rows.
 *
 * It goes from the most significant digit, and each pass spreads the range that its rows really
 * span over the buckets. So sparse 64-bit ids take no more passes than dense ones, and every pass
 * after the first works in cache.
 */
#include "core/graph/segment/write.h"

#define MAX_DIGIT_BITS 10
#define INSERTION_ROWS 20

/* Sorts from into to, which may be the same. */
static void
insertion_sort(const GxGraphRow *from, GxGraphRow *to, size_t count)
{
	for (size_t i = 0; i < count; i++)
	{
		GxGraphRow row = from[i];
		size_t at = i;

		for (; at > 0 && gx_graph_row_before(row.key, to[at - 1].key); at--)
			to[at] = to[at - 1];
		to[at] = row;
	}
}

/* The distance from a column's least key, which goes to *min, to its greatest. */
static uint64_t
key_range(const GxGraphRow *rows, size_t count, int column, uint64_t *min)
{
	GxKey low = rows[0].key[column];
	GxKey high = low;

	for (size_t i = 1; i < count; i++)
	{
		low = GX_MIN(low, rows[i].key[column]);
		high = GX_MAX(high, rows[i].key[column]);
	}
	*min = (uint64_t) low;
	return (uint64_t) high - (uint64_t) low;
}

/* Sorts rows, which agree before column, and leaves them in result: either rows or spare. */
static void
radix_sort(GxGraphRow *rows, GxGraphRow *spare, GxGraphRow *result, size_t count, int column)
{
	uint32_t ends[1 << MAX_DIGIT_BITS];
	uint64_t range = 0;
	uint64_t min = 0;
	uint32_t buckets;
	uint32_t start = 0;
	int shift;

	while (count > INSERTION_ROWS && column <= GX_TARGET &&
		   (range = key_range(rows, count, column, &min)) == 0)
		column++;
	if (range == 0)
	{
		insertion_sort(rows, result, count);
		return;
	}
	if (count > 4096)
		gx_check_cancel();
	shift = GX_MAX(0, gx_bit_width(range) - GX_MIN(MAX_DIGIT_BITS, gx_bit_width(count) - 1));
	buckets = (uint32_t) (range >> shift) + 1;
	memset(ends, 0, buckets * sizeof(uint32_t));
	for (size_t i = 0; i < count; i++)
		ends[((uint64_t) rows[i].key[column] - min) >> shift]++;
	for (uint32_t bucket = 0; bucket < buckets; bucket++)
	{
		start += ends[bucket];
		ends[bucket] = start - ends[bucket];
	}
	for (size_t i = 0; i < count; i++)
		spare[ends[((uint64_t) rows[i].key[column] - min) >> shift]++] = rows[i];

	/* Neighbouring small buckets are finished together, since they are in order already. */
	start = 0;
	for (uint32_t bucket = 0, begin = 0; bucket < buckets; begin = ends[bucket++])
		if (ends[bucket] - begin > INSERTION_ROWS)
		{
			insertion_sort(spare + start, result + start, begin - start);
			radix_sort(spare + begin, rows + begin, result + begin, ends[bucket] - begin, column);
			start = ends[bucket];
		}
	insertion_sort(spare + start, result + start, count - start);
}

void
gx_graph_sort(GxGraphRow *rows, size_t count)
{
	GxGraphRow *spare;
	size_t sorted = 1;

	while (sorted < count && !gx_graph_row_before(rows[sorted].key, rows[sorted - 1].key))
		sorted++;
	if (sorted >= count)
		return;
	spare = GX_NEW(GxGraphRow, count);
	radix_sort(rows, spare, rows, count, GX_SOURCE);
	gx_free(spare);
}
