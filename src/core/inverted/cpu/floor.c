/*
 * floor.c
 *	  Pools the scores that a query's slices have found, to give all of them one threshold.
 *
 * On its own, each slice would fill a heap with the limit's worth of rows. No thread waits for
 * another: a score that is missed leaves a lower floor, which still holds.
 */
#include "core/inverted/cpu/floor.h"
#include "core/inverted/sort.h"

/* The floor is found anew for each limit's worth of scores, over which the rows read double. */
#define ROUNDS 16

/* Under a lower limit the heaps cost little, and under a higher one most matches are returned. */
#define FEWEST_POOLED 32
#define MOST_POOLED 65536

GxInvFloor
gx_inv_floor(uint64_t limit, uint32_t nslices)
{
	bool pooled = nslices > 1 && limit >= FEWEST_POOLED && limit <= MOST_POOLED;
	uint64_t room = pooled ? ROUNDS * limit : 0;

	return (GxInvFloor){GX_INV_NULL_SCORE, limit, room,
						.keys = pooled ? GX_NEW_ZERO(uint64_t, room) : NULL};
}

void
gx_inv_floor_free(const GxInvFloor *floor)
{
	gx_free(floor->keys);
}

double
gx_inv_floor_raise(GxInvFloor *floor, double score)
{
	double known;

	__atomic_load(&floor->score, &known, __ATOMIC_RELAXED);
	if (score <= known)
		return known;
	__atomic_store(&floor->score, &score, __ATOMIC_RELAXED);
	return score;
}

static inline bool
lower(const void *one, const void *other, const void *arg)
{
	return *(const uint64_t *) one < *(const uint64_t *) other;
}

/* The lowest of the limit's worth of best scores among the first count, or the floor. */
static double
last_of_best(GxInvFloor *floor, uint64_t count)
{
	uint64_t least = gx_inv_double_key(gx_inv_floor_raise(floor, GX_INV_NULL_SCORE));
	uint64_t *heap = GX_NEW(uint64_t, floor->limit);

	for (uint64_t i = 0; i < floor->limit; i++)
		heap[i] = least;
	for (uint64_t i = 0; i < count; i++)
	{
		uint64_t key = __atomic_load_n(&floor->keys[i], __ATOMIC_RELAXED);

		if (key > heap[0])
			gx_heap_replace(GX_ITEMS(uint64_t, lower, NULL), heap, floor->limit, 0, &key);
	}
	least = heap[0];
	gx_free(heap);
	return gx_inv_key_double(least);
}

void
gx_inv_floor_pool(GxInvFloor *floor, const double *scores, uint32_t count)
{
	uint64_t begin, end;

	if (count == 0 || floor->room == 0)
		return;
	begin = __atomic_fetch_add(&floor->count, count, __ATOMIC_RELAXED);
	end = GX_MIN(begin + count, floor->room);
	for (uint64_t i = begin; i < end; i++)
		__atomic_store_n(&floor->keys[i], gx_inv_double_key(scores[i - begin]), __ATOMIC_RELAXED);
	if (begin / floor->limit < end / floor->limit)
		gx_inv_floor_raise(floor, last_of_best(floor, end));
}
