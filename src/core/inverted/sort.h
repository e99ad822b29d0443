/*
 * sort.h
 *	  Sorts and merges items by a 64-bit key, with a callback to settle equal keys.
 */
#ifndef GX_INVERTED_SORT_H
#define GX_INVERTED_SORT_H

#include "core/base.h"

typedef struct GxInvKeyed
{
	uint64_t key;
	uint32_t item;
} GxInvKeyed;

/* Whether one item comes before another that has the same key. NULL orders them by number. */
typedef bool (*GxInvTieBreak)(void *arg, uint32_t item, uint32_t other);

static inline bool
gx_inv_keyed_before(GxInvKeyed a, GxInvKeyed b, GxInvTieBreak tie_break, void *arg)
{
	if (a.key != b.key)
		return a.key < b.key;
	return tie_break == NULL ? a.item < b.item : tie_break(arg, a.item, b.item);
}

/* A key that orders like a number that is not a NaN. */
static inline uint64_t
gx_inv_double_key(double number)
{
	uint64_t bits;

	memcpy(&bits, &number, sizeof(bits));
	return bits >> 63 ? ~bits : bits | (uint64_t) 1 << 63;
}

/* Sorts in linear time if the items are in order already. Takes half as much memory again. */
extern void gx_inv_sort(GxInvKeyed *items, size_t count, GxInvTieBreak tie_break, void *arg);

/* Restores a heap, which has its first item at the top, after that item has been replaced. */
static inline void
gx_inv_heap_settle(GxInvKeyed *heap, uint32_t count, GxInvTieBreak tie_break, void *arg)
{
	GxInvKeyed moved = heap[0];
	uint32_t at = 0;

	for (uint32_t child = 1; child < count; child = 2 * at + 1)
	{
		child +=
			child + 1 < count && gx_inv_keyed_before(heap[child + 1], heap[child], tie_break, arg);
		if (!gx_inv_keyed_before(heap[child], moved, tie_break, arg))
			break;
		heap[at] = heap[child];
		at = child;
	}
	heap[at] = moved;
}

#endif
