/*
 * ids.h
 *	  Steps between ids and vertices, and the order of ids, for host and device.
 *
 * Where an algorithm has a choice, it takes the smallest id. Numbers would not do, nor the keys of
 * strings, since both depend on rows that the snapshot does not see.
 */
#ifndef GX_CORE_GRAPH_ALGORITHM_IDS_H
#define GX_CORE_GRAPH_ALGORITHM_IDS_H

#include "core/graph/csr/lists.h"
#include "core/graph/csr/rows.h"

/* Reads what other threads may be writing. Any value that they have written will do. */
#ifdef __CUDA_ARCH__
#define GX_PEEK(address) (*(address))
#define GX_POKE(address, value) (*(address) = (value))
#else
#define GX_PEEK(address) __atomic_load_n(address, __ATOMIC_RELAXED)
#define GX_POKE(address, value) __atomic_store_n(address, value, __ATOMIC_RELAXED)
#endif

/* Stores a value if the old one is as expected. Returns the old one. */
GX_INLINE uint32_t
gx_atomic_replace(uint32_t *address, uint32_t expected, uint32_t value)
{
#ifdef __CUDA_ARCH__
	return atomicCAS(address, expected, value);
#else
	__atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_RELAXED,
								__ATOMIC_RELAXED);
	return expected;
#endif
}

typedef struct GxIdOrder
{
	GxVertices vertices;

	/* From gx_graph_keys_order, if ids are strings in several dictionaries; else NULL. */
	const GxKey *later;
	GxKey first_later;
} GxIdOrder;

/* A number that sorts as a vertex's id does. */
GX_INLINE GxKey
gx_id_place(const GxIdOrder *order, uint32_t vertex)
{
	GxKey key = gx_vertex_id(&order->vertices, vertex);

	if (order->later == NULL)
		return key;
	return key < order->first_later ? gx_string_place(key, UINT32_MAX)
									: order->later[key - order->first_later];
}

/* Keeps, of the vertices that threads offer, the one with the smallest id. */
GX_INLINE void
gx_offer_vertex(const GxIdOrder *order, uint32_t *kept, uint32_t vertex)
{
	GxKey place = gx_id_place(order, vertex);

	for (uint32_t old = GX_PEEK(kept); old == GX_NO_VERTEX || place < gx_id_place(order, old);)
	{
		uint32_t found = gx_atomic_replace(kept, old, vertex);

		if (found == old)
			return;
		old = found;
	}
}

typedef struct GxNaming
{
	GxVertices vertices;
	GxKey *ids;
	uint32_t *numbers;
} GxNaming;

GX_INLINE uint64_t
gx_step_find_vertices(const GxNaming *work, uint32_t item)
{
	work->numbers[item] = gx_vertex_find(&work->vertices, 0, work->ids[item]);
	return 0;
}

GX_INLINE uint64_t
gx_step_name_vertices(const GxNaming *work, uint32_t item)
{
	work->ids[item] = gx_vertex_id(&work->vertices, work->numbers[item]);
	return 0;
}

#endif
