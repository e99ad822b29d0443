/*
 * accumulator.c
 *	  Adds up a coarse bound on each row's score, in one byte, to find the few rows worth scoring.
 */
#include "core/inverted/cpu/accumulator.h"

typedef uint8_t Bytes __attribute__((vector_size(32)));

/* A byte of ones for each bit of a word that is set. The product spreads four bits over bytes. */
#define FLAGS(word)                                                                                \
	((Bytes) ((Bytes) ((((word) >> (GxInvEight){0, 4, 8, 12, 16, 20, 24, 28}) & 15) * 0x204081 &   \
					   0x01010101) == 1))

#define CHOOSE(flags, set, clear) (((flags) & (set)) | (~(flags) & (clear)))

/* Works out the levels of a block's postings from its planes, 32 at a time. */
static inline void
grade_postings(const GxInvCursor *cursor, uint32_t stop, const uint8_t *grades, uint8_t *levels)
{
	uint32_t width = cursor->shape.frequency_width;

	for (size_t i = cursor->posting / 32; i * 32 < stop; i++)
	{
		const uint32_t *planes = cursor->words + gx_inv_row_words(&cursor->shape) + i * width;
		uint32_t twice = width > 0 ? planes[0] : 0;
		uint32_t more = width > 1 ? planes[1] : 0;
		Bytes level;

		for (uint32_t p = 2; p < width; p++)
			more |= planes[p];
		level = CHOOSE(FLAGS(more), grades[2], CHOOSE(FLAGS(twice), grades[1], grades[0]));
		memcpy(levels + i * 32, &level, sizeof(level));
	}
}

/* Adds the block's postings in the window to the sums, and returns where those postings stop. */
static inline uint32_t
add_postings(uint8_t *sums, const GxInvCursor *cursor, const GxInvWindow *window,
			 const uint8_t *grades, bool alone, uint32_t *offsets)
{
	uint8_t levels[GX_INV_BLOCK_ROWS];
	size_t stop = gx_inv_read_offsets(cursor, window, offsets);
	size_t first = cursor->posting;

	grade_postings(cursor, stop, grades, levels);
	if (alone)
	{
#pragma GCC unroll 4
		for (size_t i = first; i < stop; i++)
			sums[offsets[i]] = levels[i];
		return stop;
	}
#pragma GCC unroll 4
	for (size_t i = first; i < stop; i++)
	{
		uint32_t sum = sums[offsets[i]] + levels[i];

		sums[offsets[i]] = (uint8_t) GX_MIN(sum, GX_INV_TOP_LEVEL);
	}
	return stop;
}

GX_INV_HOT void
gx_inv_raise_levels(uint8_t *levels, GxInvCursor *cursor, const GxInvWindow *window,
					const uint8_t grades[GX_INV_GRADES])
{
	uint32_t offsets[GX_INV_BLOCK_ROWS];

	gx_inv_cursor_step_to(cursor, add_postings(levels, cursor, window, grades, false, offsets));
}

GX_INV_HOT void
gx_inv_accumulate_block(GxInvAccumulator *accumulator, GxInvCursor *cursor,
						const GxInvWindow *window, const uint8_t grades[GX_INV_GRADES], bool alone)
{
	uint32_t offsets[GX_INV_BLOCK_ROWS];
	uint32_t first = cursor->posting;
	uint32_t stop = add_postings(accumulator->levels, cursor, window, grades, alone, offsets);

	if (accumulator->nlogged < GX_INV_ACCUMULATOR_LOG)
	{
		memcpy(accumulator->log + accumulator->nlogged, offsets + first,
			   (stop - first) * sizeof(uint32_t));
		accumulator->nlogged += stop - first;
	}
	gx_inv_cursor_step_to(cursor, stop);
}

static inline uint8_t
raised(uint8_t sum, uint8_t level)
{
	uint8_t room = ~sum;

	return sum + GX_MIN(level, room);
}

GX_INV_HOT void
gx_inv_accumulate_range(GxInvAccumulator *accumulator, const GxInvWindow *window, const void *codes,
						uint32_t width, GxInvRange range, uint8_t level)
{
	uint8_t *restrict levels = accumulator->levels;
	size_t count = window->end - window->first;

	GX_INV_BY_WIDTH(width, {
		const Code *restrict code = codes;
		Code low = (Code) range.low;
		Code spread = (Code) (range.high - range.low);

		for (size_t i = 0; i < count; i++)
			levels[i] = raised(levels[i], (Code) (code[i] - low) <= spread ? level : 0);
	});
	accumulator->nlogged = GX_INV_ACCUMULATOR_LOG;
}

/* Whether any of 256 levels reaches least. */
static inline bool
any_reaching(const uint8_t *levels, uint8_t least)
{
	uint8_t highest[32];
	uint8_t flags[16];

	for (int i = 0; i < 32; i++)
	{
		uint8_t level = levels[i];

#pragma GCC unroll 8
		for (int j = 32; j < 256; j += 32)
			level = GX_MAX(level, levels[i + j]);
		highest[i] = level;
	}
	for (int i = 0; i < 16; i++)
		flags[i] = -(GX_MAX(highest[i], highest[i + 16]) >= least);
	return gx_inv_flag_bits(flags, 16) != 0;
}

/* Lists the logged rows that reach least, each once but in any order. */
static inline uint32_t
drain_logged(GxInvAccumulator *accumulator, uint8_t least, uint16_t *offsets, uint8_t *levels)
{
	uint8_t reached[GX_INV_ACCUMULATOR_LOG];
	size_t nlogged = accumulator->nlogged;
	uint32_t count = 0;

	for (size_t i = 0; i < nlogged; i++)
	{
		uint32_t offset = accumulator->log[i];
		uint8_t level = accumulator->levels[offset];

		accumulator->levels[offset] = 0;
		offsets[count] = (uint16_t) offset;
		reached[count] = level;
		count += level >= least;
	}
	for (uint32_t i = 0; i < count; i++)
		levels[offsets[i]] = reached[i];
	return count;
}

/* Lists all the rows that reach least, in order. */
static inline uint32_t
drain_all(GxInvAccumulator *accumulator, const GxInvWindow *window, uint8_t least,
		  uint16_t *offsets, uint8_t *levels)
{
	uint64_t bits[GX_INV_WINDOW_WORDS];
	uint16_t groups[GX_INV_WINDOW_WORDS / 4 + 1];
	size_t whole = window->words / 4;
	size_t ngroups = 0;
	uint32_t count;

	for (size_t i = 0; i < whole; i++)
	{
		groups[ngroups] = (uint16_t) (4 * i);
		ngroups += any_reaching(accumulator->levels + 256 * i, least);
	}
	if (window->words % 4 != 0)
		groups[ngroups++] = (uint16_t) (4 * whole);
	memset(bits, 0, window->words * sizeof(uint64_t));
	for (size_t i = 0; i < ngroups; i++)
	{
		for (size_t word = groups[i]; word < GX_MIN(groups[i] + 4u, window->words); word++)
			bits[word] = gx_inv_reaching(accumulator->levels + 64 * word, least);
	}
	count = gx_inv_window_list(window, bits, offsets);
	for (uint32_t i = 0; i < count; i++)
		levels[offsets[i]] = accumulator->levels[offsets[i]];
	memset(accumulator->levels, 0, (size_t) window->words * 64);
	return count;
}

GX_INV_HOT uint32_t
gx_inv_accumulator_drain(GxInvAccumulator *accumulator, const GxInvWindow *window, uint8_t least,
						 uint16_t *offsets, uint8_t *levels)
{
	uint64_t bits[GX_INV_WINDOW_WORDS];
	bool logged = accumulator->nlogged < GX_INV_ACCUMULATOR_LOG;
	uint32_t count = logged ? drain_logged(accumulator, least, offsets, levels)
							: drain_all(accumulator, window, least, offsets, levels);
	bool ascending = true;

	accumulator->nlogged = 0;
	for (uint32_t i = 1; logged && i < count; i++)
		ascending &= offsets[i - 1] < offsets[i];
	if (ascending)
		return count;
	gx_inv_window_mark(window, offsets, count, bits);
	return gx_inv_window_list(window, bits, offsets);
}
