/*
 * overlap.c
 *	  Counts the terms of a GX_INV_WITHIN that each row of a window holds, and tests the counts.
 */
#include "core/inverted/cpu/accumulator.h"
#include "core/inverted/cpu/operand.h"
#include "core/inverted/overlap.h"

/* Tests every row. */
static inline void
test_all_rows(const GxInvOperand *operand, const GxInvArray *lengths, const void *codes,
			  const GxInvWindow *window, uint64_t *bits)
{
	const GxInvNode node = *operand->node;
	size_t rows = window->end - window->first;
	uint32_t counts[GX_INV_WINDOW_ROWS];
	uint8_t flags[GX_INV_WINDOW_ROWS];

	memset(counts, 0, rows * sizeof(uint32_t));
	memset(flags + ((size_t) window->words - 1) * 64, 0, 64);
	for (uint32_t i = 0; i < operand->count; i++)
		gx_inv_count_list(operand->operands[i].cursor, window, counts);
	GX_INV_BY_WIDTH(lengths->width, {
		for (size_t i = 0; i < rows; i++)
			flags[i] = -gx_inv_overlaps(&node, counts[i], (uint32_t) ((const Code *) codes)[i]);
	});
	for (size_t i = 0; i < window->words; i++)
		bits[i] &= gx_inv_flag_bits(flags + 64 * i, 64);
}

/* Counts in bytes, which stay in the first-level cache, and tests only rows that hold enough. */
static inline void
test_likely_rows(const GxInvReader *reader, const GxInvOperand *operand, uint8_t fewest,
				 const GxInvWindow *window, uint64_t *bits)
{
	const GxInvArray *lengths = &reader->columns[operand->node->column].values;
	uint8_t counts[GX_INV_WINDOW_ROWS];

	memset(counts, 0, (size_t) window->words * 64);
	for (uint32_t i = 0; i < operand->count; i++)
		gx_inv_tally_list(operand->operands[i].cursor, window, counts);
	for (size_t i = 0; i < window->words; i++)
		bits[i] &= gx_inv_reaching(counts + 64 * i, fewest);
	GX_INV_EACH_BIT(offset, window, bits)
	gx_inv_keep_bit(bits, offset,
					gx_inv_overlaps(operand->node, counts[offset],
									gx_inv_length(reader, lengths, window->first + offset)));
}

GX_INV_HOT void
gx_inv_overlap_window(const GxInvReader *reader, const GxInvOperand *operand,
					  const GxInvWindow *window, uint64_t *bits)
{
	const GxInvArray *lengths = &reader->columns[operand->node->column].values;
	const void *codes = gx_inv_window_codes(reader, lengths, window);
	const uint64_t *nulls = (const uint64_t *) (reader->segment->data.bytes + lengths->nulls);
	uint32_t fewest = operand->node->arg < UINT8_MAX ? gx_inv_fewest_shared(operand->node) : 0;

	if (fewest > 0)
		test_likely_rows(reader, operand, (uint8_t) fewest, window, bits);
	else
		test_all_rows(operand, lengths, codes, window, bits);
	for (size_t i = 0; i < window->words; i++)
		bits[i] &= ~gx_inv_array_null_word(nulls, lengths, window->first / 64 + i);
}
