/*
 * sort.c
 *	  A merge sort of keyed items, which can be canceled and gains from runs already in order.
 */
#include "core/inverted/sort.h"

#define INSERTION_ITEMS 12

typedef struct Sort
{
	GxInvTieBreak tie_break;
	void *arg;
	GxInvKeyed *spare;
} Sort;

static void
sort_by_insertion(const Sort *sort, GxInvKeyed *items, size_t count)
{
	for (size_t i = 1; i < count; i++)
	{
		GxInvKeyed moved = items[i];
		size_t at = i;

		for (; at > 0 && gx_inv_keyed_before(moved, items[at - 1], sort->tie_break, sort->arg);
			 at--)
			items[at] = items[at - 1];
		items[at] = moved;
	}
}

/* Merges the sorted items before middle with those from there on. */
static void
merge_halves(const Sort *sort, GxInvKeyed *items, size_t middle, size_t count)
{
	const GxInvKeyed *left = sort->spare;
	const GxInvKeyed *left_end = left + middle;
	const GxInvKeyed *right = items + middle;
	const GxInvKeyed *right_end = items + count;

	if (!gx_inv_keyed_before(*right, right[-1], sort->tie_break, sort->arg))
		return;
	memcpy(sort->spare, items, middle * sizeof(GxInvKeyed));
	while (left < left_end && right < right_end)
	{
		bool take_right = gx_inv_keyed_before(*right, *left, sort->tie_break, sort->arg);

		*items++ = *(take_right ? right : left);
		right += take_right;
		left += !take_right;
	}
	memcpy(items, left, (left_end - left) * sizeof(GxInvKeyed));
}

static void
sort_range(const Sort *sort, GxInvKeyed *items, size_t count)
{
	if (count <= INSERTION_ITEMS)
	{
		sort_by_insertion(sort, items, count);
		return;
	}
	if (count > 4096)
		gx_check_cancel();
	sort_range(sort, items, count / 2);
	sort_range(sort, items + count / 2, count - count / 2);
	merge_halves(sort, items, count / 2, count);
}

void
gx_inv_sort(GxInvKeyed *items, size_t count, GxInvTieBreak tie_break, void *arg)
{
	GxInvKeyed few[256];
	Sort sort = {tie_break, arg, count / 2 <= 256 ? few : GX_NEW(GxInvKeyed, count / 2)};

	sort_range(&sort, items, count);
	if (sort.spare != few)
		gx_free(sort.spare);
}
