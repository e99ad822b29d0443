/*
 * sort.h
 *	  Sorts and merges items by a 64-bit key, with a callback to settle equal keys.
 */
#ifndef GX_INVERTED_SORT_H
#define GX_INVERTED_SORT_H

#include "core/sort.h"

typedef struct GxInvKeyed
{
	uint64_t key;
	uint32_t item;
} GxInvKeyed;

/* Whether one item comes before another that has the same key. NULL orders them by number. */
typedef bool (*GxInvTieBreak)(void *arg, uint32_t item, uint32_t other);

typedef struct GxInvTies
{
	GxInvTieBreak tie_break;
	void *arg;
} GxInvTies;

static inline bool
gx_inv_keyed_before(const void *one, const void *other, const void *arg)
{
	const GxInvKeyed *a = one;
	const GxInvKeyed *b = other;
	const GxInvTies *ties = arg;

	if (a->key != b->key)
		return a->key < b->key;
	return ties->tie_break == NULL ? a->item < b->item
								   : ties->tie_break(ties->arg, a->item, b->item);
}

/* A key that orders like a number that is not a NaN. */
static inline uint64_t
gx_inv_double_key(double number)
{
	uint64_t bits;

	memcpy(&bits, &number, sizeof(bits));
	return bits >> 63 ? ~bits : bits | (uint64_t) 1 << 63;
}

static inline double
gx_inv_key_double(uint64_t key)
{
	uint64_t bits = key >> 63 ? key ^ (uint64_t) 1 << 63 : ~key;
	double number;

	memcpy(&number, &bits, sizeof(number));
	return number;
}

/* Sorts in linear time if the items are in order already. Takes half as much memory again. */
extern void gx_inv_sort(GxInvKeyed *items, size_t count, GxInvTieBreak tie_break, void *arg);

/* Restores a heap, which has its first item at the top, after that item has been replaced. */
static inline void
gx_inv_heap_settle(GxInvKeyed *heap, uint32_t count, GxInvTieBreak tie_break, void *arg)
{
	GxInvTies ties = {tie_break, arg};

	gx_heap_replace(GX_ITEMS(GxInvKeyed, gx_inv_keyed_before, &ties), heap, count, 0, heap);
}

#endif
