/*
 * cursor.h
 *	  Walks a posting list on the host.
 */
#ifndef GX_INVERTED_CURSOR_H
#define GX_INVERTED_CURSOR_H

#include "core/inverted/packing.h"
#include "core/inverted/reader.h"

typedef struct GxInvCursor
{
	uint32_t row;	  /* of the current posting; GX_INV_END after the last */
	uint32_t posting; /* within the block */
	const uint32_t *words;
	GxInvShape shape;
	GxInvBlock block;
	const GxInvBlock *table; /* NULL for a list of one block */
	uint32_t number;		 /* of the block */
	uint32_t nblocks;
	uint32_t rows; /* in the whole list */
	const GxSegment *segment;
} GxInvCursor;

/* A block, decoded. */
typedef struct GxInvDecoded
{
	uint32_t rows[GX_INV_BLOCK_ROWS];
	uint32_t frequencies[GX_INV_BLOCK_ROWS];
} GxInvDecoded;

/* The bound of no postings. */
#define GX_INV_EMPTY_BOUND ((GxInvBound){{UINT16_MAX, UINT16_MAX}, UINT16_MAX, 0})

static inline void
gx_inv_bound_widen(GxInvBound *bound, GxInvBound other)
{
	bound->length[0] = GX_MIN(bound->length[0], other.length[0]);
	bound->length[1] = GX_MIN(bound->length[1], other.length[1]);
	bound->ratio = GX_MIN(bound->ratio, other.ratio);
	bound->frequency = GX_MAX(bound->frequency, other.frequency);
}

/* Stands a cursor on the first posting of a list, which may be empty. */
extern void gx_inv_cursor_open(GxInvCursor *cursor, const GxInvReader *reader, GxInvEntry entry);

/* Moves to the first posting of a later block, or past the last. */
extern void gx_inv_cursor_enter(GxInvCursor *cursor, uint32_t number);

/* Moves to the first posting of the next block. */
extern void gx_inv_cursor_next_block(GxInvCursor *cursor);

/* The first block, from a given one on, that reaches row; nblocks if none. Needs a skip table. */
extern uint32_t gx_inv_cursor_find_block(const GxInvCursor *cursor, uint32_t from, uint32_t row);

extern void gx_inv_cursor_advance(GxInvCursor *cursor, uint32_t row);

/* Moves to the first posting at or after row, never backwards, and returns its row. */
static inline uint32_t
gx_inv_cursor_seek(GxInvCursor *cursor, uint32_t row)
{
	if (cursor->row < row)
		gx_inv_cursor_advance(cursor, row);
	return cursor->row;
}

/* Moves to a later posting of the block, or past the block. */
static inline void
gx_inv_cursor_step_to(GxInvCursor *cursor, uint32_t posting)
{
	uint32_t row;

	if (posting == cursor->shape.count)
	{
		gx_inv_cursor_next_block(cursor);
		return;
	}
	row = gx_inv_row(cursor->words, &cursor->shape, cursor->block.first_row, posting);
	gx_inv_expect(row > cursor->row && row <= cursor->block.last_row);
	cursor->posting = posting;
	cursor->row = row;
}

static inline void
gx_inv_cursor_next(GxInvCursor *cursor)
{
	gx_inv_cursor_step_to(cursor, cursor->posting + 1);
}

static inline uint32_t
gx_inv_cursor_frequency(const GxInvCursor *cursor)
{
	return gx_inv_frequency(cursor->words, &cursor->shape, cursor->posting);
}

/* Finds the occurrences of a posting of the block, and returns the words that hold them. */
static inline const uint32_t *
gx_inv_cursor_occurrences(const GxInvCursor *cursor, uint32_t posting, GxInvOccurrences *found)
{
	*found = gx_inv_occurrences(cursor->words, &cursor->shape, cursor->block.positions, posting);
	return (const uint32_t *) gx_blob_at(&cursor->segment->data, found->offset,
										 gx_inv_occurrences_size(found));
}

/*
 * Decodes the current block from the current posting up to count, each posting to its own place.
 * Their rows are then known to ascend within the block's bounds.
 */
extern void gx_inv_cursor_decode(const GxInvCursor *cursor, uint32_t count, GxInvDecoded *out);

/* The words that hold the spelling numbers of the block's occurrences. */
static inline const uint32_t *
gx_inv_cursor_spellings(const GxInvCursor *cursor, uint64_t *count)
{
	*count = gx_inv_positions_before(cursor->words, &cursor->shape, cursor->shape.count);
	return (const uint32_t *) gx_blob_at(
		&cursor->segment->data,
		cursor->block.positions + GX_CEIL_DIV(*count * cursor->shape.position_width, 32) * 4,
		GX_CEIL_DIV(*count * cursor->shape.spelling_width, 32) * 4);
}

/* Tells which occurrences of a posting of the block have a spelling. */
static inline GxInvChosen
gx_inv_cursor_spelled(const GxInvCursor *cursor, uint32_t posting, uint32_t spelling)
{
	uint64_t count;

	return gx_inv_spelled(gx_inv_cursor_spellings(cursor, &count), &cursor->shape,
						  gx_inv_positions_before(cursor->words, &cursor->shape, posting),
						  spelling);
}

/*
 * Replaces a buffer's contents with the block's spelling numbers, which must be below limit. NULL
 * if they have no width.
 */
extern uint32_t *gx_inv_cursor_decode_spellings(const GxInvCursor *cursor, uint32_t limit,
												GxBuffer *out);

/* Replaces a buffer's contents with all the block's occurrences, each a uint32_t. */
extern const uint32_t *gx_inv_cursor_decode_occurrences(const GxInvCursor *cursor, GxBuffer *out);

/* Sets held for each of some rows, in any order, that a list has. Leaves the rest of it alone. */
extern void gx_inv_list_probe(const GxInvReader *reader, GxInvEntry entry, const uint32_t *rows,
							  uint32_t count, bool *held);

#endif
