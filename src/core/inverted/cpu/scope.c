/*
 * scope.c
 *	  A slice's rows in each segment, and the working memory that it uses again for the next.
 */
#include "core/inverted/cpu/scope.h"

/* A segment is not cut into shorter pieces. */
#define LEAST_PIECE 1024

/* Chunks double up to this size. What is unused of the last still counts as working memory. */
#define LARGEST_CHUNK ((size_t) 8 << 20)

void *
gx_inv_arena_alloc(GxInvArena *arena, size_t size)
{
	size = GX_ROUND_UP(size, 8);
	if (arena->used + size >= arena->size)
	{
		size_t grown = GX_MAX(size + sizeof(void *), GX_MIN(2 * arena->size, LARGEST_CHUNK)) + 4096;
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

bool
gx_inv_scope_enter(GxInvScope *scope, int segment)
{
	uint32_t rows = scope->readers[segment].segment->rows;
	uint32_t step = GX_MAX(GX_ROUND_UP(GX_CEIL_DIV(rows, scope->nslices), 64), LEAST_PIECE);
	uint32_t npieces = GX_CEIL_DIV(rows, step);

	/* Small segments, which have few pieces, go to different slices. */
	uint32_t piece = scope->slice - (uint32_t) segment % (scope->nslices - npieces + 1);

	if (piece >= npieces)
		return false;
	gx_inv_arena_reset(scope->arena);
	scope->reader = &scope->readers[segment];
	scope->begin = piece * step;
	scope->end = GX_MIN(scope->begin + step, rows);
	return true;
}
