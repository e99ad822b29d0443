/*
 * record_reader.h
 *	  Takes a record apart; see record.h.
 */
#ifndef GX_INVERTED_RECORD_READER_H
#define GX_INVERTED_RECORD_READER_H

#include "core/inverted/reader.h"

/* What is left of a record. */
typedef struct GxInvRecordReader
{
	const uint8_t *at;
	const uint8_t *end;
} GxInvRecordReader;

static inline const uint8_t *
gx_record_take(GxInvRecordReader *input, size_t size)
{
	gx_inv_expect(size <= (size_t) (input->end - input->at));
	input->at += size;
	return input->at - size;
}

static inline uint32_t
gx_record_take_number(GxInvRecordReader *input)
{
	uint32_t number = 0;

	for (int shift = 0;; shift += 7)
	{
		uint32_t byte = *gx_record_take(input, 1);

		number |= (byte & 0x7F) << shift;
		if (byte < 0x80)
			return number;
		gx_inv_expect(shift < 28);
	}
}

static inline GxInvText
gx_record_take_text(GxInvRecordReader *input, uint32_t size)
{
	return (GxInvText){gx_record_take(input, size), size};
}

/* Reads a spelling, and returns the bytes that follow those which it shares with its term. */
static inline GxInvText
gx_record_take_spelling(GxInvRecordReader *input, uint32_t *shared)
{
	gx_record_take(input, 1);
	*shared = gx_record_take_number(input);
	return gx_record_take_text(input, gx_record_take_number(input));
}

/* Reads a token up to its position, or else the end of the tokens, and then returns false. */
static inline bool
gx_record_take_term(GxInvRecordReader *input, bool spelled, GxInvText *term)
{
	uint32_t size = gx_record_take_number(input);
	uint32_t shared;

	if (size == 0)
		return false;
	*term = gx_record_take_text(input, size - 1);
	if (spelled && input->at < input->end && *input->at == GX_RECORD_SPELLING)
		gx_record_take_spelling(input, &shared);
	return true;
}

#endif
