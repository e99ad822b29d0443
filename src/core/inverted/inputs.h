/*
 * inputs.h
 *	  A row's columns and scores as the inputs of the column program (core/columns/program.h).
 *
 * Every input but a score comes from one of the segment's arrays, and rises with the row's code
 * there. So a range of codes bounds it. cuda/inverted/inputs.cuh reads the rows on the device.
 */
#ifndef GX_INVERTED_INPUTS_H
#define GX_INVERTED_INPUTS_H

#include "core/inverted/numeric.h"
#include "core/inverted/reader.h"

GX_BEGIN_C

/* So many of a key's bytes, and its size, make a whole number that a float8 holds. */
#define GX_INV_HEAD_BYTES 6
#define GX_INV_HEAD_END ((int64_t) 1 << (8 * GX_INV_HEAD_BYTES + 4))

GX_INLINE bool
gx_inv_input_reads_key(const GxInvInput *input)
{
	return input->kind >= GX_INV_INPUT_NUMERIC && input->kind <= GX_INV_INPUT_HEAD;
}

/* An input that reads a key. */
GX_INLINE GxInterval
gx_inv_key_input(const GxInvInput *input, GxInvText key)
{
	int64_t head;

	if (input->kind != GX_INV_INPUT_HEAD)
		return gx_inv_numeric(key.bytes, key.size, input->kind == GX_INV_INPUT_NEAREST);
	head = (int64_t) (gx_inv_head(key.bytes, key.size) >> (64 - 8 * GX_INV_HEAD_BYTES) << 4);
	if (key.size <= GX_INV_HEAD_BYTES)
		return gx_exactly(head + key.size);
	return gx_between(head + GX_INV_HEAD_BYTES + 1, head + GX_INV_HEAD_BYTES + 2);
}

/* Any other input but a score, from a code of its array. */
GX_INLINE GxInterval
gx_inv_code_input(const GxInvInput *input, const GxInvArray *array, uint64_t code)
{
	return gx_exactly(input->kind == GX_INV_INPUT_CODE ? (int64_t) code
													   : gx_inv_to_signed(array->base + code));
}

/* A score, from a row's points in each part. nulls has a bit for each part whose column is NULL. */
GX_INLINE GxInterval
gx_inv_score_input(const GxInvInput *input, const GxInvPart *parts, const int64_t *points,
				   uint32_t nulls)
{
	double score = 0;

	for (uint32_t left = input->parts; left != 0; left &= left - 1)
	{
		int part = gx_lowest_bit(left);

		if ((nulls >> part & 1) != 0 && !parts[part].null_is_zero)
			return gx_null();
		score = gx_inv_score_add(score, &parts[part], points[part]);
	}
	return gx_exactly(gx_float8_ordinal(input->negated ? -score : score));
}

/* instructions are the request's. */
GX_INLINE GxInterval
gx_inv_evaluate(const GxInstruction *instructions, const GxInvExpression *expression,
				const GxInterval *inputs)
{
	const GxInstruction *code = instructions + expression->first_instruction;
	int bare = gx_program_bare_input(code, expression->length);

	return bare >= 0 ? inputs[bare] : gx_program_evaluate(code, expression->length, inputs);
}

/* The rest is for the host, and for inputs other than scores. */

static inline const GxInvArray *
gx_inv_input_array(const GxInvReader *reader, const GxInvInput *input)
{
	return input->kind == GX_INV_INPUT_ID ? &reader->directory->ids
										  : &reader->columns[input->column].values;
}

/* The input of the rows that have a code. */
static inline GxInterval
gx_inv_input_of(const GxInvReader *reader, const GxInvInput *input, uint64_t code)
{
	GxInvText key;

	if (!gx_inv_input_reads_key(input))
		return gx_inv_code_input(input, gx_inv_input_array(reader, input), code);
	gx_inv_expect(code < reader->columns[input->column].nterms);
	(void) gx_inv_entry(reader, input->column, (uint32_t) code, &key);
	return gx_inv_key_input(input, key);
}

/* Touches a row, and reads its input. */
static inline GxInterval
gx_inv_row_input(const GxInvReader *reader, const GxInvInput *input, uint32_t row)
{
	const GxInvArray *array = gx_inv_input_array(reader, input);

	gx_inv_touch(reader, array, row, row);
	return gx_inv_null(reader, array, row)
			   ? gx_null()
			   : gx_inv_input_of(reader, input, gx_inv_code(reader, array, row));
}

/* Holds the input of every row whose code lies in a range. */
static inline GxInterval
gx_inv_range_input(const GxInvReader *reader, const GxInvInput *input, GxInvRange codes)
{
	GxInterval hull = gx_inv_input_of(reader, input, codes.low);

	if (codes.low == codes.high)
		return hull;
	hull = gx_hull(hull, gx_inv_input_of(reader, input, codes.high));

	/* A number between the two may have more digits than they have, and so a wider interval. */
	if (input->kind == GX_INV_INPUT_NUMERIC || input->kind == GX_INV_INPUT_NEAREST)
	{
		hull.low -=
			gx_is_finite(gx_exactly(hull.low)) && hull.low != 0 ? 2 * GX_ELEMENTARY_ULPS : 0;
		hull.high +=
			gx_is_finite(gx_exactly(hull.high)) && hull.high != 0 ? 2 * GX_ELEMENTARY_ULPS : 0;
	}
	return hull;
}

GX_END_C

#endif
