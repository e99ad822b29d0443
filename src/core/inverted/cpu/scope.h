/*
 * scope.h
 *	  What the CPU executor works on: one query over some rows of a segment, a window at a time.
 */
#ifndef GX_INVERTED_SCOPE_H
#define GX_INVERTED_SCOPE_H

#include "core/inverted/cpu/derived.h"
#include "core/inverted/cpu/floor.h"
#include "core/inverted/cpu/window.h"
#include "core/inverted/loader.h"
#include "core/inverted/expand.h"
#include "core/inverted/reply.h"

/* Memory that is freed all at once. It starts as zeros. */
typedef struct GxInvArena
{
	void **chunk; /* the newest; each begins with a pointer to the one before */
	size_t size;
	size_t used;
} GxInvArena;

extern void *gx_inv_arena_alloc(GxInvArena *arena, size_t size);

/* Frees everything, but keeps the newest chunk for use again. */
extern void gx_inv_arena_reset(GxInvArena *arena);

#define GX_INV_TAKE(arena, type, count)                                                            \
	((type *) gx_inv_arena_alloc(arena, sizeof(type) * (size_t) (count)))

typedef struct GxInvScope
{
	const GxInvRequest *request;
	const GxInvQuery *query;
	const GxInvReader *readers;
	int nsegments;
	const GxInvDerived *derived;
	const uint64_t **hidden;	/* see gx_inv_derive_hidden */
	const GxInvLoader *loaders; /* see gx_inv_open_loaders */
	GxInvArena *arena;

	/* A query is cut into slices, which threads take. Each has a share of every large segment. */
	uint32_t slice;
	uint32_t nslices;
	GxInvFloor *floor;

	/* The slice's rows in the current segment. */
	const GxInvReader *reader;
	uint32_t begin;
	uint32_t end;
} GxInvScope;

/* Moves to a segment and frees the arena; false if the slice has no rows there. */
extern bool gx_inv_scope_enter(GxInvScope *scope, int segment);

static inline GxInvDerived
gx_inv_scope_derived(const GxInvScope *scope, int column)
{
	size_t first = (scope->reader - scope->readers) * scope->reader->directory->ncolumns;

	return scope->derived == NULL ? (GxInvDerived){NULL} : scope->derived[first + column];
}

/* Leaves out the rows up to the query's resume point, if it has one. */
static inline void
gx_inv_scope_resume(GxInvScope *scope)
{
	uint32_t row = (scope->query->flags & GX_INV_RESUME)
					   ? gx_inv_row_after(scope->reader, scope->query->after_tid)
					   : 0;

	scope->begin = GX_MAX(scope->begin, row);
}

/* A window that begins at row. span is a multiple of 64. */
static inline GxInvWindow
gx_inv_window(const GxInvScope *scope, uint32_t row, uint32_t span)
{
	uint32_t first = row / 64 * 64;
	uint32_t end = GX_MIN(first + span, scope->end);

	return (GxInvWindow){first, row, end, GX_CEIL_DIV(end - first, 64)};
}

/* No window of the scope has more rows, counted in whole words. */
static inline uint32_t
gx_inv_widest_window(const GxInvScope *scope)
{
	return GX_MIN(GX_ROUND_UP(scope->end, 64) - scope->begin / 64 * 64, GX_INV_WINDOW_ROWS);
}

/* The span that suits so many rows of interest in the segment: one word if they are far apart. */
static inline uint32_t
gx_inv_window_span(const GxInvScope *scope, uint64_t rows)
{
	return rows < scope->reader->segment->rows / 4096 ? 64 : GX_INV_WINDOW_ROWS;
}

/* The terms of the segment for which a term of the query stands. */
static inline GxInvExpansion
gx_inv_scope_expand(const GxInvScope *scope, uint32_t number)
{
	const GxInvTerm *term = &scope->request->terms[scope->query->first_term + number];

	return gx_inv_term_expansion(scope->request, term, scope->readers,
								 (uint32_t) (scope->reader - scope->readers));
}

/* The same for a term that does not go by spellings. */
static inline GxInvSpan
gx_inv_scope_find(const GxInvScope *scope, uint32_t number)
{
	return gx_inv_scope_expand(scope, number).span;
}

/* The posting list of a term of the query that is not a pattern. */
static inline GxInvEntry
gx_inv_scope_lookup(const GxInvScope *scope, uint32_t number)
{
	const GxInvTerm *term = &scope->request->terms[scope->query->first_term + number];

	return gx_inv_lookup(scope->reader, term->column,
						 gx_inv_request_text(scope->request, term->text));
}

/* A hit's TID and id are asked of memory so many hits before they are read. */
#define GX_INV_HITS_AHEAD 16

static inline void
gx_inv_prefetch_hit(const GxInvRequest *request, const GxInvReader *reader, uint32_t row)
{
	gx_inv_prefetch(reader, &reader->directory->tids, row);
	if (request->header.flags & GX_INV_WANT_IDS)
		gx_inv_prefetch(reader, &reader->directory->ids, row);
}

/* Describes a row as a hit; false if the page mask hides it. */
static inline bool
gx_inv_hit(const GxInvRequest *request, const GxInvReader *reader, uint32_t row, GxInvHit *hit)
{
	const GxInvArray *ids = &reader->directory->ids;
	GxTid tid = gx_inv_tid(gx_inv_value(reader, &reader->directory->tids, row));
	GxSight sight = request->mask == NULL ? GX_VISIBLE : gx_page_mask_test(request->mask, tid);

	*hit = (GxInvHit){.tagged = tid | (sight == GX_UNSURE ? GX_INV_UNSURE : 0)};
	if (request->header.flags & GX_INV_WANT_STORED_IDS)
		hit->id = row;
	if (request->header.flags & GX_INV_WANT_IDS)
	{
		uint64_t id = gx_inv_value(reader, ids, row);

		if (gx_inv_null(reader, ids, row))
			hit->tagged |= GX_INV_NULL_ID;
		else
			hit->id = gx_inv_to_signed(id);
	}
	return sight != GX_HIDDEN;
}

/* A share being collected. Its buffers are the thread's, and go on from one share to the next. */
typedef struct GxInvCollector
{
	GxBuffer hits;
	GxBuffer cells;
	uint64_t count;
	bool overflowed;
	GxBuffer points; /* working memory for ranking */
} GxInvCollector;

/* count.c: keeps the bits of a window's visible rows, and makes hits of the unsure ones. */
extern void gx_inv_keep_visible(const GxInvScope *scope, const GxInvWindow *window, uint64_t *bits,
								GxInvCollector *out);

/* The outputs that are not ranked; see best.h for the others. */
extern void gx_inv_collect_rows(const GxInvScope *scope, GxInvCollector *out);
extern void gx_inv_collect_count(const GxInvScope *scope, GxInvCollector *out);
extern void gx_inv_collect_groups(const GxInvScope *scope, GxInvCollector *out);
extern void gx_inv_run_postings(GxJob *job, const GxInvRequest *request,
								const GxInvReader *readers);

#endif
