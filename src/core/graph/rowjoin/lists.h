/*
 * lists.h
 *	  A run's columns and ordered lists, and how to search one, for host and device.
 */
#ifndef GX_GRAPH_ROWJOIN_LISTS_H
#define GX_GRAPH_ROWJOIN_LISTS_H

#include "core/graph/csr/csr.h"
#include "core/graph/rowjoin/request.h"

GX_BEGIN_C

#define GX_ROW_MAX_RUNS 5

/* By row of the run. */
typedef struct GxRowColumn
{
	const GxKey *values;
	const uint8_t *marks; /* NULL if no value has one */
} GxRowColumn;

/*
 * A run's rows in the order of their id, which is one column, and then of their key, which is
 * another. Rows whose id is NULL are left out, and a NULL key counts as 0.
 */
typedef struct GxRowList
{
	const uint32_t *starts; /* [buckets + 1]; an id's bucket is (id - least) >> shift */
	const GxKey *ids;		/* NULL if shift is 0 */
	const GxKey *keys;
	const GxKey *far_ends; /* the other end, if the id is an end and the key is none; or NULL */
	const uint32_t *rows;  /* NULL if each entry is the row of its number, in no order */
	const uint64_t *pairs; /* a blocked Bloom filter of the pairs of id and key */
	GxKey least;
	uint32_t buckets;
	uint32_t shift;
	uint32_t pair_mask;
	uint32_t entries;
} GxRowList;

/* The entries that are sought. */
typedef struct GxRowWindow
{
	GxKey id;
	GxKey low;
	GxKey high;
} GxRowWindow;

typedef struct GxEntryRange
{
	uint32_t begin;
	uint32_t count;
} GxEntryRange;

GX_INLINE uint64_t
gx_pair_hash(GxKey id, GxKey key)
{
	return gx_mix((uint64_t) id * 0x9E3779B97F4A7C15u + (uint64_t) key);
}

/* Its low bits pick the word. */
GX_INLINE uint64_t
gx_pair_bits(uint64_t hash)
{
	return (uint64_t) 1 << (hash >> 58) | (uint64_t) 1 << (hash >> 52 & 63) |
		   (uint64_t) 1 << (hash >> 46 & 63);
}

GX_INLINE void
gx_pairs_add(uint64_t *pairs, uint32_t mask, uint64_t hash)
{
#ifdef __CUDA_ARCH__
	atomicOr((unsigned long long *) &pairs[hash & mask], gx_pair_bits(hash));
#else
	__atomic_fetch_or(&pairs[hash & mask], gx_pair_bits(hash), __ATOMIC_RELAXED);
#endif
}

GX_INLINE bool
gx_pairs_may_have(const uint64_t *pairs, uint32_t mask, uint64_t hash)
{
	return (~pairs[hash & mask] & gx_pair_bits(hash)) == 0;
}

/* The values from low to high among some ascending ones. The end is mostly near, so it gallops. */
GX_INLINE GxEntryRange
gx_values_between(const GxKey *values, GxEntryRange range, GxKey low, GxKey high)
{
	uint32_t end = range.begin + range.count;
	uint32_t first =
		low == INT64_MIN ? range.begin : gx_lower_bound_key(values, range.begin, end, low);
	uint32_t passed = high == INT64_MAX ? end : first;
	uint32_t step = 1;

	for (; step <= end - passed && values[passed + step - 1] <= high; step *= 4)
		passed += step;
	if (passed < end)
		passed =
			gx_lower_bound_key(values, passed, passed + GX_MIN(step - 1, end - passed), high + 1);
	range.begin = first;
	range.count = passed - first;
	return range;
}

/* A list without starts has no ids. */
GX_INLINE GxEntryRange
gx_list_search(const GxRowList *list, GxRowWindow window)
{
	GxEntryRange range = {0, 0};
	uint64_t bucket = ((uint64_t) window.id - (uint64_t) list->least) >> list->shift;

	if (list->starts == NULL)
		range.count = list->entries;
	else
	{
		if (bucket >= list->buckets ||
			(window.low == window.high &&
			 !gx_pairs_may_have(list->pairs, list->pair_mask, gx_pair_hash(window.id, window.low))))
			return range;
		range.begin = list->starts[bucket];
		range.count = list->starts[bucket + 1] - range.begin;
		if (list->shift > 0)
			range = gx_values_between(list->ids, range, window.id, window.id);
	}
	return gx_values_between(list->keys, range, window.low, window.high);
}

GX_END_C

#endif
