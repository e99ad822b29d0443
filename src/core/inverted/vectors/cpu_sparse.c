/*
 * cpu_sparse.c
 *	  Screens sparse vectors on the CPU by their posting lists; see postings.h.
 */
#include "core/inverted/vectors/cpu.h"

typedef struct Source
{
	const GxInvReader *reader;
	GxVecSpace space;
} Source;

static void *
make_postings(GxDerived *into, void *arg)
{
	const Source *source = arg;
	GxVecPostings plan = gx_vec_postings_plan(source->reader, source->space);
	uint8_t *bytes = gx_derived_alloc(into, plan.tiles[plan.ntiles].present);

	gx_vec_postings_write(&plan, 0, plan.ntiles, bytes + plan.tiles->present);
	return memcpy(bytes, plan.tiles, plan.ntiles * sizeof(GxVecTile));
}

static const void *
derive_postings(GxJob *job, const GxInvReader *reader, GxVecSpace space)
{
	GxDerivedKey key = gx_vec_derived_key("vector postings for the CPU", reader, space);

	return gx_derive(job, &key, make_postings, &(Source){reader, space});
}

static void
add_points(const uint8_t *bytes, const GxVecTile *tile, const GxVecValue *needle, double total,
		   uint32_t *points)
{
	const int32_t *postings = (const int32_t *) (bytes + tile->postings);

	for (uint32_t i = 0; i < needle->count; i++)
	{
		const uint32_t *list = (const uint32_t *) (bytes + tile->starts) +
							   (gx_vec_indices(needle)[i] & (tile->buckets - 1));
		float factor = gx_vec_factor(gx_vec_weights(needle)[i], total);

		for (size_t at = list[0], end = list[1]; at < end; at++)
			points[gx_vec_posting_row(postings[at])] += gx_vec_points(postings[at], factor);
	}
}

static void
screen_postings(GxVecSeeker *seeker, const void *derived, const GxInvWindow *window,
				const uint64_t *bits)
{
	const GxInvScope *scope = &seeker->scope;
	const GxVecTile *tile = (const GxVecTile *) derived + window->first / GX_VEC_TILE_ROWS;
	const uint64_t *present = (const uint64_t *) ((const uint8_t *) derived + tile->present);
	double total = gx_vec_magnitude(&seeker->needle);
	float worth = gx_vec_point_worth(tile, total, seeker->needle.count);
	uint32_t points[GX_VEC_TILE_ROWS] = {0};
	uint64_t zeros = 0;

	add_points(derived, tile, &seeker->needle, total, points);
	GX_INV_EACH_BIT(offset, window, bits)
	{
		uint32_t row = window->first + (uint32_t) offset;
		float reach = gx_vec_sparse_reach(gx_bit_test(present, offset), points[offset], worth);
		GxInvHit hit;

		if (reach < seeker->floor || (gx_vec_is_past_numbers(scope->query) && isfinite(reach)))
			continue;

		/* Rows that score 0 go by TID, so only a tile's first can matter. */
		if (reach == 0 && (zeros == scope->query->limit ||
						   !gx_inv_hit(scope->request, scope->reader, row, &hit) ||
						   !gx_vec_is_new(scope->query, 0, gx_inv_tid(hit.tagged))))
			continue;
		zeros += reach == 0;
		gx_vec_offer(seeker, row);
	}
}

const GxVecScreen gx_vec_sparse_screen = {GX_VEC_TILE_ROWS, derive_postings, NULL, screen_postings};
