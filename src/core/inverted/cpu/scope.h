/*
 * scope.h
 *	  What the CPU executor works on: one query over some rows of a segment, a window at a time.
 */
#ifndef GX_INVERTED_SCOPE_H
#define GX_INVERTED_SCOPE_H

#include "core/inverted/cursor.h"
#include "core/inverted/reply.h"

/* A window's bitmaps and points stay in the first-level cache. */
#define GX_INV_WINDOW_ROWS 4096
#define GX_INV_WINDOW_WORDS (GX_INV_WINDOW_ROWS / 64)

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
	const GxInvReader *reader;
	GxInvArena *arena;
	uint32_t begin; /* rows */
	uint32_t end;
} GxInvScope;

/* Rows from first, a multiple of 64, up to end. Bit 0 of its bitmaps stands for first. */
typedef struct GxInvWindow
{
	uint32_t first;
	uint32_t begin; /* rows before this are left out */
	uint32_t end;
	uint32_t words;
} GxInvWindow;

/* A window that begins at row. span is a multiple of 64, up to GX_INV_WINDOW_ROWS. */
static inline GxInvWindow
gx_inv_window(const GxInvScope *scope, uint32_t row, uint32_t span)
{
	uint32_t first = row / 64 * 64;
	uint32_t end = GX_MIN(first + span, scope->end);

	return (GxInvWindow){first, row, end, GX_CEIL_DIV(end - first, 64)};
}

/* The span that suits so many rows of interest in the segment: one word if they are far apart. */
static inline uint32_t
gx_inv_window_span(const GxInvScope *scope, uint64_t rows)
{
	return rows < scope->reader->segment->rows / 2048 ? 64 : GX_INV_WINDOW_ROWS;
}

/* Sets the bit of every row of a window. */
static inline void
gx_inv_window_fill(const GxInvWindow *window, uint64_t *bits)
{
	memset(bits, 0xFF, window->words * sizeof(uint64_t));
	bits[0] <<= window->begin - window->first;
	bits[window->words - 1] &= UINT64_MAX >> (-window->end % 64);
}

static inline uint32_t
gx_inv_window_count(const GxInvWindow *window, const uint64_t *bits)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < window->words; i++)
		count += gx_popcount(bits[i]);
	return count;
}

/* A bit for each word of a window's bitmap that is not zero. */
static inline uint64_t
gx_inv_window_summary(const GxInvWindow *window, const uint64_t *bits)
{
	uint64_t summary = 0;

	for (uint64_t i = 0; i < window->words; i++)
		summary |= (uint64_t) (bits[i] != 0) << (i % 64);
	return summary;
}

/* Loops over the offsets of the bits set in a window's bitmap. The body may clear them. */
#define GX_INV_EACH_BIT(offset, window, bits)                                                      \
	for (uint64_t words_ = gx_inv_window_summary(window, bits), offset; words_ != 0;               \
		 words_ &= words_ - 1)                                                                     \
		for (uint64_t left_ = (bits)[gx_lowest_bit(words_)];                                       \
			 left_ != 0 && ((offset) = gx_lowest_bit(words_) * 64 + gx_lowest_bit(left_), true);   \
			 left_ &= left_ - 1)

/* Clears a bit unless it is to be kept. */
static inline void
gx_inv_keep_bit(uint64_t *bits, uint32_t offset, bool keep)
{
	bits[offset / 64] &= ~((uint64_t) !keep << (offset % 64));
}

/* The first posting of the cursor's block past the window, in which the cursor stands. */
static inline uint32_t
gx_inv_window_stop(const GxInvWindow *window, const GxInvCursor *cursor)
{
	uint32_t next = cursor->posting + 1;

	if (cursor->block.last_row < window->end || next == cursor->shape.count)
		return cursor->shape.count;
	if (gx_inv_row(cursor->words, &cursor->shape, cursor->block.first_row, next) >= window->end)
		return next;
	return gx_inv_search(cursor->words, &cursor->shape, cursor->block.first_row, next + 1,
						 window->end);
}

/* Whether seeking so many rows of a window is faster than reading all the list's postings there. */
static inline bool
gx_inv_window_seeks(const GxInvWindow *window, const GxInvCursor *cursor, uint32_t rows)
{
	return (uint64_t) rows * 20 * cursor->segment->rows <
		   (uint64_t) cursor->rows * (window->end - window->first);
}

/* Describes a row as a hit; false if the page mask hides it. */
static inline bool
gx_inv_hit(const GxInvRequest *request, const GxInvReader *reader, uint32_t row, GxInvHit *hit)
{
	const GxInvArray *ids = &reader->directory->ids;
	GxTid tid = gx_inv_tid(gx_inv_value(reader, &reader->directory->tids, row));
	GxSight sight = request->mask == NULL ? GX_VISIBLE : gx_page_mask_test(request->mask, tid);

	*hit = (GxInvHit){.tagged = tid | (sight == GX_UNSURE ? GX_INV_UNSURE : 0)};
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
	GxBuffer groups;
	uint64_t count;
	int64_t *points; /* a window of zeros for each of nparts, kept for the next query */
	uint32_t nparts;
} GxInvCollector;

/* Each output of the CPU executor. */
extern void gx_inv_collect_rows(const GxInvScope *scope, GxInvCollector *out);
extern void gx_inv_collect_count(const GxInvScope *scope, GxInvCollector *out);
extern void gx_inv_collect_groups(const GxInvScope *scope, GxInvCollector *out);
extern void gx_inv_run_postings(GxJob *job, const GxInvRequest *request,
								const GxInvReader *readers);

/* These take all the segments, which begin at scope->reader, so that they share one threshold. */
extern void gx_inv_collect_nearest(const GxInvScope *scope, int nsegments, GxInvCollector *out);
extern void gx_inv_collect_vectors(const GxInvScope *scope, int nsegments, GxInvCollector *out);
extern void gx_inv_collect_top(const GxInvScope *scope, int nsegments, GxInvCollector *out);

#endif
