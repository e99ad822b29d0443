/*
 * arena.c
 *	  Working memory for one query, which a batch uses again for the next.
 */
#include "core/inverted/cpu/scope.h"

void *
gx_inv_arena_alloc(GxInvArena *arena, size_t size)
{
	size = GX_ROUND_UP(size, 8);
	if (arena->used + size >= arena->size)
	{
		size_t grown = GX_MAX(size + sizeof(void *), 2 * arena->size) + 4096;
		void **chunk = gx_alloc(grown);

		*chunk = arena->chunk;
		*arena = (GxInvArena){chunk, grown, sizeof(void *)};
	}
	arena->used += size;
	return (uint8_t *) arena->chunk + arena->used - size;
}

void
gx_inv_arena_reset(GxInvArena *arena)
{
	if (arena->chunk == NULL)
		return;
	while (*arena->chunk != NULL)
	{
		void **older = *arena->chunk;

		*arena->chunk = *older;
		gx_free(older);
	}
	arena->used = sizeof(void *);
}
