/*
 * hash.h
 *	  The host's hash table, which numbers distinct keys from 0 in order of arrival.
 *
 * The caller keeps the keys, and anything else about them, in arrays by number. The table probes
 * linearly and is at most half full. It starts as zeros, and gx_free(table.slots) ends it.
 */
#ifndef GX_HASH_H
#define GX_HASH_H

#include "core/base.h"

GX_BEGIN_C

typedef struct GxHashSlot
{
	uint32_t hash;
	uint32_t number; /* plus one; 0 if the slot is free */
} GxHashSlot;

typedef struct GxHashTable
{
	GxHashSlot *slots;
	uint64_t nslots; /* a power of two */
	uint32_t count;
} GxHashTable;

/* Whether the key that has a number is the one sought. */
typedef bool (*GxSameKey)(const void *sought, uint32_t number);

/* Doubles the slots. A table needs this once before its first use. */
extern void gx_hash_grow(GxHashTable *table);

/* Finds a key's number. If the key is new, it gets the next number, and this returns false. */
static inline __attribute__((always_inline)) bool
gx_hash_find(GxHashTable *table, uint32_t hash, GxSameKey same, const void *sought,
			 uint32_t *number)
{
	for (uint64_t at = hash;; at++)
	{
		GxHashSlot *slot = &table->slots[at & (table->nslots - 1)];

		if (slot->number == 0)
		{
			*number = table->count++;
			*slot = (GxHashSlot){hash, table->count};
			if (table->count > table->nslots / 2)
				gx_hash_grow(table);
			return false;
		}
		if (slot->hash == hash && same(sought, *number = slot->number - 1))
			return true;
	}
}

GX_END_C

#endif
