/*
 * hash.c
 *	  Grows a hash table.
 */
#include "core/hash.h"

void
gx_hash_grow(GxHashTable *table)
{
	uint64_t nslots = GX_MAX(2 * table->nslots, 64);
	GxHashSlot *slots;

	/* A hash has 32 bits. */
	if (nslots > (uint64_t) 1 << 32)
		gx_fail(GX_ERROR_LIMIT, "a segment has too many distinct values");
	slots = GX_NEW_ZERO(GxHashSlot, nslots);
	for (uint64_t i = 0; i < table->nslots; i++)
	{
		uint64_t at = table->slots[i].hash;

		if (table->slots[i].number == 0)
			continue;
		while (slots[at & (nslots - 1)].number != 0)
			at++;
		slots[at & (nslots - 1)] = table->slots[i];
	}
	gx_free(table->slots);
	table->slots = slots;
	table->nslots = nslots;
}
