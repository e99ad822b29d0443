/*
 * containers_test.c
 *	  Checks the core's sort, heap and hash table against qsort and against an array.
 */
#include <stdlib.h>

#include "core/hash.h"
#include "core/sort.h"
#include "unit.h"

typedef struct Item
{
	uint32_t key;
	uint32_t arrival;
} Item;

static bool
key_before(const void *one, const void *other, const void *arg)
{
	return ((const Item *) one)->key < ((const Item *) other)->key;
}

static int
compare_stably(const void *one, const void *other)
{
	const Item *a = one;
	const Item *b = other;

	return a->key != b->key ? (a->key > b->key ? 1 : -1) : (int) a->arrival - (int) b->arrival;
}

/* Random items with many ties, followed by the same items as qsort orders them. */
static Item *
random_items(uint32_t count)
{
	Item *items = GX_NEW(Item, 2 * count + 1);

	for (uint32_t i = 0; i < count; i++)
		items[i] = items[count + i] = (Item){(uint32_t) unit_random(count / 2 + 1), i};
	qsort(items + count, count, sizeof(Item), compare_stably);
	return items;
}

static uint32_t
next_count(uint32_t count)
{
	return count + 1 + count / 100 * (uint32_t) unit_random(50);
}

static void
merge_sort_is_stable(void)
{
	for (uint32_t count = 0; count < 20000; count = next_count(count))
	{
		Item *items = random_items(count);

		gx_merge_sort(GX_ITEMS(Item, key_before, NULL), items, count);
		CHECK(memcmp(items, items + count, count * sizeof(Item)) == 0, "%u items", count);
	}
}

static void
heap_gives_items_in_order(void)
{
	for (uint32_t count = 0; count < 5000; count = next_count(count))
	{
		Item *items = random_items(count);
		size_t left = count;

		gx_heap_make(GX_ITEMS(Item, key_before, NULL), items, count);
		for (uint32_t i = 0; i < count; i++)
		{
			CHECK(items[0].key == items[count + i].key, "item %u of %u", i, count);
			gx_heap_pop(GX_ITEMS(Item, key_before, NULL), items, &left);
		}
	}
}

#define KEYS 3000

static uint32_t numbered[KEYS];

static bool
same_key(const void *sought, uint32_t number)
{
	return numbered[number] == *(const uint32_t *) sought;
}

/* Keys share hashes, and the hashes crowd at the end of the slots, where a probe wraps round. */
static void
hash_table_numbers_by_arrival(void)
{
	uint32_t *expected = GX_NEW_ZERO(uint32_t, KEYS); /* by key, plus one */
	GxHashTable table = {NULL};
	uint32_t count = 0;

	gx_hash_grow(&table);
	for (int i = 0; i < 3 * KEYS; i++)
	{
		uint32_t key = (uint32_t) unit_random(KEYS);
		uint32_t number;
		bool found = gx_hash_find(&table, ~(key / 3), same_key, &key, &number);

		CHECK(found == (expected[key] != 0), "key %u", key);
		if (!found)
			expected[key] = ++count;
		CHECK(number + 1 == expected[key] && table.count == count, "key %u", key);
		numbered[number] = key;
	}
}

int
main(void)
{
	RUN(merge_sort_is_stable);
	RUN(heap_gives_items_in_order);
	RUN(hash_table_numbers_by_arrival);
	return unit_finish();
}
