/*
 * postings.c
 *	  Makes the posting lists of a segment's sparse vectors, by a counting sort of each tile.
 */
#include "core/inverted/vectors/search.h"

/* Where dimensions must share buckets, each has about so many of a tile's postings. */
#define BUCKET_POSTINGS 4
#define MOST_BUCKETS (1 << 20)

typedef struct Writing
{
	const GxVecPostings *plan;
	uint32_t first;
	uint8_t *out;
} Writing;

static uint32_t
tile_rows(const GxVecPostings *plan, uint32_t tile)
{
	return GX_MIN(plan->reader->segment->rows - tile * GX_VEC_TILE_ROWS, GX_VEC_TILE_ROWS);
}

/* At least as many as a tile has postings. */
static uint64_t
most_postings(const GxVecPostings *plan, uint32_t tile)
{
	const GxInvArray *ends = &plan->reader->columns[plan->space.column].stored_ends;
	uint32_t first = tile * GX_VEC_TILE_ROWS;
	uint64_t begin = first == 0 ? 0 : gx_inv_value(plan->reader, ends, first - 1);
	uint64_t end = gx_inv_value(plan->reader, ends, first + tile_rows(plan, tile) - 1);

	gx_inv_expect(end >= begin &&
				  end - begin <= GX_MIN(plan->reader->segment->data.size, INT32_MAX));
	return (end - begin) / gx_vec_element_size(GX_VEC_SPARSE);
}

GxVecPostings
gx_vec_postings_plan(const GxInvReader *reader, GxVecSpace space)
{
	uint32_t ntiles = GX_CEIL_DIV(reader->segment->rows, GX_VEC_TILE_ROWS);
	GxVecPostings plan = {reader, space, GX_NEW_ZERO(GxVecTile, ntiles + 1), ntiles};

	plan.tiles->present = ntiles * sizeof(GxVecTile);
	for (uint32_t t = 0; t < ntiles; t++)
	{
		GxVecTile *tile = &plan.tiles[t];
		uint64_t postings = most_postings(&plan, t);
		uint64_t buckets = GX_MIN(space.dimensions, postings / BUCKET_POSTINGS + 1);

		tile->buckets = (uint64_t) 1 << gx_bit_width(GX_MIN(buckets, MOST_BUCKETS) - 1);
		tile->starts = tile->present + GX_VEC_TILE_ROWS / 8;
		tile->postings = tile->starts + (tile->buckets + 1) * sizeof(uint32_t);
		tile[1].present = GX_ROUND_UP(tile->postings + postings * sizeof(int32_t), 8);
	}
	return plan;
}

double
gx_vec_magnitude(const GxVecValue *needle)
{
	double total = 0;

	for (uint32_t i = 0; i < needle->count; i++)
		total += fabsf(gx_vec_weights(needle)[i]);
	return total;
}

/* Leaves in starts where each bucket ends. */
static void
count_postings(const GxVecPostings *plan, uint32_t t, uint64_t *present, uint32_t *starts)
{
	GxVecTile *tile = &plan->tiles[t];

	for (uint32_t row = 0; row < tile_rows(plan, t); row++)
	{
		GxVecValue value = gx_vec_read(plan->reader, plan->space, t * GX_VEC_TILE_ROWS + row);
		double total = value.present ? gx_vec_magnitude(&value) : NAN;

		if (!isfinite(total))
			continue;
		gx_bit_set(present, row);
		tile->peak = GX_MAX(tile->peak, total);
		for (uint32_t i = 0; i < value.count; i++)
			starts[gx_vec_indices(&value)[i] & (tile->buckets - 1)]++;
	}
	for (uint32_t bucket = 0; bucket < tile->buckets; bucket++)
		starts[bucket + 1] += starts[bucket];
}

static void
write_tiles(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Writing *writing = arg;
	const GxVecPostings *plan = writing->plan;
	uint32_t t = writing->first + (uint32_t) begin;
	const GxVecTile *tile = &plan->tiles[t];
	uint8_t *out = writing->out + (tile->present - plan->tiles[writing->first].present);
	uint32_t *starts = (uint32_t *) (out + (tile->starts - tile->present));
	int32_t *postings = (int32_t *) (out + (tile->postings - tile->present));
	double parts_per_unit;

	memset(out, 0, tile->postings - tile->present);
	count_postings(plan, t, (uint64_t *) out, starts);
	parts_per_unit = tile->peak == 0 ? 0 : GX_VEC_WEIGHT_PARTS / tile->peak;
	for (uint32_t row = tile_rows(plan, t); row-- > 0;)
	{
		GxVecValue value = gx_vec_read(plan->reader, plan->space, t * GX_VEC_TILE_ROWS + row);

		for (uint32_t i = gx_bit_test((uint64_t *) out, row) ? value.count : 0; i-- > 0;)
			postings[--starts[gx_vec_indices(&value)[i] & (tile->buckets - 1)]] =
				gx_vec_posting(row, gx_vec_weights(&value)[i], parts_per_unit);
	}
}

void
gx_vec_postings_write(const GxVecPostings *plan, uint32_t first, uint32_t count, uint8_t *out)
{
	gx_parallel_for(count, 1, write_tiles, &(Writing){plan, first, out});
}
