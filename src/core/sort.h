/*
 * sort.h
 *	  The host's comparison sort and binary heap, for items of any type, and its sort of integers.
 *
 * The generic functions are always inlined. Given a constant size and comparison they compile to
 * code for that type, with no indirect call, so each type wraps them once.
 */
#ifndef GX_SORT_H
#define GX_SORT_H

#include "core/bits.h"

GX_BEGIN_C

#define GX_GENERIC static inline __attribute__((always_inline))

/* The most bytes in an item. */
#define GX_MAX_ITEM 32

/* Whether one item comes strictly before another. */
typedef bool (*GxBefore)(const void *one, const void *other, const void *arg);

typedef struct GxItems
{
	size_t size;
	GxBefore before;
	const void *arg;
} GxItems;

#define GX_ITEMS(Type, before, arg) ((GxItems){sizeof(Type), before, arg})

GX_GENERIC void
gx_insertion_sort(GxItems type, char *begin, const char *end)
{
	for (char *next = begin + type.size; next < end; next += type.size)
	{
		uint64_t moved[GX_MAX_ITEM / 8];
		char *at = next;

		memcpy(moved, next, type.size);
		for (; at > begin && type.before(moved, at - type.size, type.arg); at -= type.size)
			memcpy(at, at - type.size, type.size);
		memcpy(at, moved, type.size);
	}
}

/* Merges the sorted items from out to right with those from there to end. */
GX_GENERIC void
gx_merge_runs(GxItems type, char *out, const char *right, const char *end, char *spare)
{
	const char *left = spare;
	const char *left_end = spare + (right - out);

	if (!type.before(right, right - type.size, type.arg))
		return;
	memcpy(spare, out, right - out);
	for (; left < left_end && right < end; out += type.size)
	{
		size_t take_right = type.before(right, left, type.arg);

		/* Arithmetic, since a branch here would be mispredicted half the time. */
		memcpy(out, take_right ? right : left, type.size);
		right += take_right * type.size;
		left += (take_right ^ 1) * type.size;
	}
	memcpy(out, left, left_end - left);
}

/*
 * A stable merge sort, which takes linear time if the items are in order already. It can be
 * canceled, and allocates half as much memory again unless the items are few.
 */
GX_GENERIC void
gx_merge_sort(GxItems type, void *items, uint32_t count)
{
	char *bytes = (char *) items;
	uint64_t few[512];
	char *spare = (char *) few;
	int levels;

	GX_ASSERT(type.size <= GX_MAX_ITEM);
	if (count < 2)
		return;
	if (count / 2 * type.size > sizeof(few))
		spare = (char *) gx_alloc(count / 2 * type.size);

	/* 1 << levels runs of up to 12 items. They merge depth first, while they are in cache. */
	levels = gx_bit_width((count - 1) / 12);
	for (uint64_t runs = 1; runs <= (uint64_t) 1 << levels; runs++)
	{
		char *begin = bytes + ((runs - 1) * count >> levels) * type.size;
		char *end = bytes + (runs * count >> levels) * type.size;

		gx_insertion_sort(type, begin, end);
		for (uint64_t merged = 2; (runs & (merged - 1)) == 0; merged *= 2)
		{
			char *middle = begin;

			begin = bytes + ((runs - merged) * count >> levels) * type.size;
			gx_merge_runs(type, begin, middle, end, spare);
		}
		if (runs % 512 == 0)
			gx_check_cancel();
	}
	if (spare != (char *) few)
		gx_free(spare);
}

/* Puts an item in place of the one at some position of a heap, whose first item is at the top. */
GX_GENERIC void
gx_heap_replace(GxItems type, void *heap, size_t count, size_t at, const void *item)
{
	char *bytes = (char *) heap;
	uint64_t moved[GX_MAX_ITEM / 8];

	GX_ASSERT(type.size <= GX_MAX_ITEM);
	memcpy(moved, item, type.size);
	for (size_t child = 2 * at + 1; child < count; child = 2 * at + 1)
	{
		child += child + 1 < count &&
				 type.before(bytes + (child + 1) * type.size, bytes + child * type.size, type.arg);
		if (!type.before(bytes + child * type.size, moved, type.arg))
			break;
		memcpy(bytes + at * type.size, bytes + child * type.size, type.size);
		at = child;
	}
	memcpy(bytes + at * type.size, moved, type.size);
}

GX_GENERIC void
gx_heap_make(GxItems type, void *heap, size_t count)
{
	for (size_t at = count / 2; at-- > 0;)
		gx_heap_replace(type, heap, count, at, (char *) heap + at * type.size);
}

/* Drops the top of a heap. */
GX_GENERIC void
gx_heap_pop(GxItems type, void *heap, size_t *count)
{
	--*count;
	gx_heap_replace(type, heap, *count, 0, (char *) heap + *count * type.size);
}

/* A radix sort, on all threads, of keys that are below 1 << bits. */
extern void gx_radix_sort(uint64_t *keys, uint32_t count, int bits);

/* Sorts signed keys by whichever sort suits their number. Many take gx_parallel_for. */
extern void gx_keys_sort(int64_t *keys, uint32_t count);

/* The same, but drops repeats and returns how many keys are left. */
extern uint32_t gx_keys_sort_unique(int64_t *keys, uint32_t count);

/* Replaces each value by the wrapping sum of a start and the values before it. */
static inline void
gx_running_sums(uint32_t *values, uint64_t count, uint32_t sum)
{
	for (uint64_t i = 0; i < count; i++)
	{
		uint32_t value = values[i];

		values[i] = sum;
		sum += value;
	}
}

GX_END_C

#endif
