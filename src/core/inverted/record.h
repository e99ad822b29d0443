/*
 * record.h
 *	  The columns of an inverted index, and the record that describes one row.
 *
 * A record is the included id, then one field for each column in order. Each is either
 * gx_record_null, or gx_record_present followed by:
 *
 *	the id			gx_record_scalar of gx_inv_from_signed(id)
 *	GX_INV_TERMS	any number of gx_record_token or gx_record_word, then gx_record_length
 *	GX_INV_STORED	the same, then gx_record_bytes
 *	GX_INV_KEY		gx_record_bytes
 *	GX_INV_SCALAR	gx_record_scalar
 *	GX_INV_VECTOR	gx_record_number of the elements, then each as a field of GX_INV_SCALAR
 *
 * An index without an included id writes it as NULL. Each writer returns the end of what it
 * wrote, which is at most GX_RECORD_ROOM bytes more than the strings it was given.
 */
#ifndef GX_INVERTED_RECORD_H
#define GX_INVERTED_RECORD_H

#include "core/segment.h"

GX_BEGIN_C

#define GX_INV_MAX_COLUMNS 32
#define GX_INV_MAX_TERM_SIZE ((uint32_t) 1 << 20)
#define GX_INV_MAX_POSITION (((uint32_t) 1 << 30) - 1)
#define GX_INV_MAX_ELEMENTS 4096

#define GX_RECORD_ROOM 24

/* In place of gx_record_present: the field has the spellings of all its words. */
#define GX_RECORD_SPELLED 2

/* No token of such a field has this for its position and weight. It says that a spelling comes
 * first. */
#define GX_RECORD_SPELLING 3

typedef enum GxInvKind
{
	GX_INV_TERMS,  /* searchable terms, with positions */
	GX_INV_STORED, /* the same, and a stored value against which matches are verified */
	GX_INV_KEY,	   /* one byte string, ordered by memcmp: a filter, a facet, and also a term */
	GX_INV_SCALAR, /* one unsigned number: a filter, a facet, or the target of probes */
	GX_INV_VECTOR  /* a number at each array position: the target of probes */
} GxInvKind;

GX_INLINE bool
gx_inv_has_tokens(int kind)
{
	return kind == GX_INV_TERMS || kind == GX_INV_STORED;
}

GX_INLINE bool
gx_inv_has_terms(int kind)
{
	return gx_inv_has_tokens(kind) || kind == GX_INV_KEY;
}

/* The argument of gx_inverted_format.begin. */
typedef struct GxInvSchema
{
	uint32_t ncolumns;
	uint8_t kinds[GX_INV_MAX_COLUMNS];
} GxInvSchema;

extern const GxFormat gx_inverted_format;

/* Maps integers onto scalars, keeping their order. */
GX_INLINE uint64_t
gx_inv_from_signed(int64_t value)
{
	return (uint64_t) value ^ (uint64_t) 1 << 63;
}

GX_INLINE int64_t
gx_inv_to_signed(uint64_t scalar)
{
	return (int64_t) (scalar ^ (uint64_t) 1 << 63);
}

static inline uint8_t *
gx_record_null(uint8_t *at)
{
	*at = 0;
	return at + 1;
}

static inline uint8_t *
gx_record_present(uint8_t *at)
{
	*at = 1;
	return at + 1;
}

/* Seven bits to a byte, low bits first. */
static inline uint8_t *
gx_record_number(uint8_t *at, uint32_t number)
{
	for (; number >= 0x80; number >>= 7)
		*at++ = (uint8_t) (number | 0x80);
	*at = (uint8_t) number;
	return at + 1;
}

static inline uint8_t *
gx_record_scalar(uint8_t *at, uint64_t scalar)
{
	memcpy(at, &scalar, sizeof(scalar));
	return at + sizeof(scalar);
}

static inline uint8_t *
gx_record_bytes(uint8_t *at, const void *bytes, uint32_t size)
{
	at = gx_record_number(at, size);
	memcpy(at, bytes, size);
	return at + size;
}

/*
 * One occurrence of a term. Tokens need no sorting or grouping, but one term's positions must
 * not descend. Positions count from 1, and a repeat of a term at the same position is dropped.
 * Position 0 means unknown, as in an array or a stripped tsvector; such repeats all count
 * towards the frequency. weight is a tsvector's: 0 for D up to 3 for A.
 */
static inline uint8_t *
gx_record_token(uint8_t *at, const void *term, uint32_t size, uint32_t position, int weight)
{
	at = gx_record_number(at, size + 1);
	memcpy(at, term, size);
	return gx_record_number(at + size, position << 2 | (uint32_t) weight);
}

/*
 * A token with the spelling of its word. The spelling has less than 65,535 bytes,
 * and is kept as the number of bytes that it shares with the term, and the rest.
 */
static inline uint8_t *
gx_record_word(uint8_t *at, const void *term, uint32_t size, const void *spelling,
			   uint32_t spelling_size, uint32_t position)
{
	const uint8_t *spelled = (const uint8_t *) spelling;
	uint32_t shared = 0;

	while (shared < GX_MIN(size, spelling_size) &&
		   ((const uint8_t *) term)[shared] == spelled[shared])
		shared++;
	if (shared == size && size == spelling_size)
		return gx_record_token(at, term, size, position, 0);
	at = gx_record_token(at, term, size, 0, GX_RECORD_SPELLING);
	at = gx_record_bytes(gx_record_number(at, shared), spelled + shared, spelling_size - shared);
	return gx_record_number(at, position << 2);
}

/*
 * Ends the tokens. length is the document length for BM25 or, for GX_INV_WITHIN, the number of
 * distinct elements.
 */
static inline uint8_t *
gx_record_length(uint8_t *at, uint32_t length)
{
	return gx_record_number(gx_record_number(at, 0), length);
}

GX_END_C

#endif
