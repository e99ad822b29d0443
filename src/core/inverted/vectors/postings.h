/*
 * postings.h
 *	  Sparse vectors as weighted posting lists, and the bound on a score that follows from them.
 *
 * The rows are cut into tiles, whose sums fit in a block's shared memory. A tile has a list for
 * each bucket of dimensions: the low bits of their index. A posting is a row of the tile and its
 * weight, as a share of the tile's greatest sum of magnitudes, rounded away from zero.
 *
 * A row earns points for each posting in the needle's buckets: at least one, and at least as many
 * as the product is worth. So points bound its score even where dimensions share a bucket, and a
 * row without points scores exactly 0. The lists only spare work: no reply depends on them.
 */
#ifndef GX_VECTORS_POSTINGS_H
#define GX_VECTORS_POSTINGS_H

#include "core/inverted/vectors/codes.h"

GX_BEGIN_C

#define GX_VEC_TILE_BITS 13
#define GX_VEC_TILE_ROWS (1 << GX_VEC_TILE_BITS)

/* A weight is so many parts of the tile's peak, and a needle's factor of its sum of magnitudes. */
#define GX_VEC_WEIGHT_PARTS ((1 << (31 - GX_VEC_TILE_BITS)) - 2)
#define GX_VEC_FACTOR_PARTS 4096

/* A segment's lists start with one of these for each tile. Offsets count from there. */
typedef struct GxVecTile
{
	uint64_t present;  /* a bit for each row */
	uint64_t starts;   /* uint32_t for each bucket, and one more */
	uint64_t postings; /* int32_t */
	uint64_t buckets;  /* a power of two */
	double peak;
} GxVecTile;

GX_INLINE int32_t
gx_vec_posting(uint32_t row, float weight, double parts_per_unit)
{
	int32_t parts = (int32_t) (fabsf(weight) * parts_per_unit) + 1;

	return (weight < 0 ? -parts : parts) * GX_VEC_TILE_ROWS + (int32_t) row;
}

GX_INLINE uint32_t
gx_vec_posting_row(int32_t posting)
{
	return (uint32_t) posting % GX_VEC_TILE_ROWS;
}

/* An element of a needle whose magnitudes sum to total. */
GX_INLINE float
gx_vec_factor(float weight, double total)
{
	return total == 0 ? 0 : (float) (weight / total * GX_VEC_FACTOR_PARTS);
}

/* A row's points stay below 2^31. */
GX_INLINE uint32_t
gx_vec_points(int32_t posting, float factor)
{
	float worth = (float) (posting >> GX_VEC_TILE_BITS) * factor;

	return (uint32_t) (int32_t) GX_MAX(worth, 0.0f) + 1;
}

/* What a point is worth in a tile, with what gx_vec_bounds adds to a product of count elements. */
GX_INLINE float
gx_vec_point_worth(const GxVecTile *tile, double total, uint32_t count)
{
	double most = tile->peak * total * (1 + gx_vec_rounding(count)) * (1 + GX_VEC_SLACK);

	if (most > GX_VEC_LARGEST_SUM)
		return HUGE_VALF;
	return gx_vec_above(most / GX_VEC_WEIGHT_PARTS / GX_VEC_FACTOR_PARTS + 2 * GX_VEC_UNDERFLOW);
}

/* The bound on a row's score. */
GX_INLINE float
gx_vec_sparse_reach(bool present, uint32_t points, float worth)
{
	return !present ? -HUGE_VALF : points == 0 ? 0 : (float) points * worth;
}

GX_END_C

#endif
