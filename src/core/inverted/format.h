/*
 * format.h
 *	  The layout of an inverted segment, and how one item of it is decoded.
 *
 * Rows are numbered in TID order. Everything is written in one pass, so each table follows what
 * it points at. Offsets are bytes from the start of the segment.
 *
 *	magic
 *	for each column that has terms, in memcmp order:
 *		for every GX_INV_GROUP_TERMS terms: their posting lists, then their group
 *		the group table
 *	the arrays that hold a value for each row, and stored values
 *	GxInvColumn[ncolumns]
 *	GxInvDirectory
 *
 * A group is a GxInvEntry for each of its terms, the terms' bytes, and their spellings. The group
 * table is the first eight bytes of each group's first term (gx_inv_head), then each group's
 * offset.
 *
 * A posting list is cut into blocks of GX_INV_BLOCK_ROWS postings. A block is 32-bit words:
 *
 *	rows		each row less the block's first_row, in row_width bits
 *	planes		for every 32 postings, frequency_width words: word p holds bit p of each
 *				posting's frequency less one
 *
 * Nothing is coded as a difference from its neighbour, so any thread decodes any posting alone,
 * a block is searched without being decoded, and population counts over the planes tell where a
 * posting's positions start. Positions lie apart, so that ranking does not read them: in
 * position_width bits each, with the weight in the two low bits if the block is weighted.
 *
 * A spelling is a word of the text before it was stemmed. A term's spellings are numbered from 0,
 * and a block's positions are followed by the number of each, in spelling_width bits. So a spelling
 * needs no list of its own. A group ends with the size of its records, in 32 bits, and a record for
 * each spelling. A term that was only ever spelled as itself has none.
 *
 * A list of several blocks has a skip table, a GxInvBlock for each and one more that spans the
 * whole list. A list of one block has none: its entry describes it, and its positions follow it.
 */
#ifndef GX_INVERTED_FORMAT_H
#define GX_INVERTED_FORMAT_H

#include "core/inverted/record.h"
#include "core/inverted/score.h"

/* Packed bits are also read as bytes and as words of other sizes. */
GX_STATIC_ASSERT(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

#define GX_INV_MAGIC 0x3130564E49584724ull /* "$GXINV01" */
#define GX_INV_BLOCK_ROWS 128
#define GX_INV_GROUP_TERMS 32

/* No row, and no position. */
#define GX_INV_END UINT32_MAX

/* A value for each row, as its excess over base (its code) in width bits. NULL has code 0. */
typedef struct GxInvArray
{
	uint64_t offset; /* aligned to 16 */
	uint64_t nulls;	 /* the offset of a bitmap, or 0 if no row is NULL or all are */
	uint64_t base;
	uint64_t max_code;
	uint32_t width;
	uint32_t present; /* rows that are not NULL */
} GxInvArray;

/* What a column with terms knows of their spellings. */
typedef enum GxInvSpelled
{
	GX_INV_NO_SPELLINGS,   /* its groups end with their terms' bytes, as in version 0.1.0 */
	GX_INV_SOME_SPELLINGS, /* some of its rows were written without */
	GX_INV_ALL_SPELLINGS
} GxInvSpelled;

typedef struct GxInvColumn
{
	/*
	 * By kind: the length, or the number of the key among the column's terms, both from base 0;
	 * the scalar; the number of elements. These and the elements are 8, 16, 32 or 64 bits wide.
	 */
	GxInvArray values;
	GxInvArray stored_ends; /* where each row's stored value ends, from stored */
	uint64_t stored;
	uint64_t elements; /* GxInvArray[nelements] */
	uint64_t groups;   /* the group table */
	uint64_t total_length;
	uint32_t nterms;
	uint16_t nelements;
	uint8_t kind;
	uint8_t spellings; /* a GxInvSpelled */
} GxInvColumn;

typedef struct GxInvDirectory
{
	GxInvArray tids;
	GxInvArray ids;
	uint32_t rows;
	uint32_t ncolumns;
	uint64_t magic;
} GxInvDirectory;

/* A term's posting list. */
typedef struct GxInvEntry
{
	uint64_t place;	   /* of its only block, or the offset of its skip table (aligned to 32) */
	uint32_t rows;	   /* dead ones included; 0 for a term that is absent */
	uint32_t text_end; /* where the term ends, from the start of the group's bytes */
} GxInvEntry;

/* The record of a spelling, which its bytes follow. */
typedef struct __attribute__((packed)) GxInvSpellingHead
{
	uint8_t slot; /* of the term in its group */
	uint16_t size;
	uint32_t rows;
} GxInvSpellingHead;

/* The size of a spelling that is the term itself. No bytes follow. */
#define GX_INV_SPELLED_AS_TERM UINT16_MAX

/* What bounds the score of some postings, whatever k1, b and avgdl are. */
typedef struct GxInvBound
{
	uint16_t length[2]; /* the least, among frequencies of 1 and of 2; UINT16_MAX if none */
	uint16_t ratio;		/* the least 16 * length / frequency, among higher frequencies */
	uint16_t frequency; /* the highest; UINT16_MAX stands for any */
} GxInvBound;

typedef struct GxInvBlock
{
	uint32_t first_row; /* no posting lies outside these two; exact in a skip table */
	uint32_t last_row;
	uint64_t place;
	uint64_t positions; /* their offset, aligned to 4 */
	GxInvBound bound;
} GxInvBlock;

GX_STATIC_ASSERT(sizeof(GxInvArray) == 40);
GX_STATIC_ASSERT(sizeof(GxInvColumn) == 120);
GX_STATIC_ASSERT(sizeof(GxInvDirectory) == 96);
GX_STATIC_ASSERT(sizeof(GxInvEntry) == 16);
GX_STATIC_ASSERT(sizeof(GxInvBlock) == 32);

/* A block's place, unpacked. From the low end it has 36, 4, 7, 5, 5, 6 and 1 bits. */
typedef struct GxInvShape
{
	uint64_t offset; /* kept divided by 4 */
	uint32_t count;	 /* kept less one */
	uint32_t row_width;
	uint32_t frequency_width;
	uint32_t position_width; /* the weight's bits included */
	uint32_t weighted;
	uint32_t spelling_width; /* second in the place; see gx_inv_spelling_width */
} GxInvShape;

/* The width in which a block keeps numbers that need so many bits. A place has 15 for 32. */
GX_INLINE uint32_t
gx_inv_spelling_width(uint32_t bits)
{
	return bits < 15 ? bits : 32;
}

GX_INLINE GxInvShape
gx_inv_shape(uint64_t place)
{
	uint32_t high = (uint32_t) (place >> 40);
	GxInvShape shape;

	shape.offset = (place & (((uint64_t) 1 << 36) - 1)) * 4;
	shape.spelling_width = gx_inv_spelling_width(place >> 36 & 15);
	shape.count = (high & 127) + 1;
	shape.row_width = high >> 7 & 31;
	shape.frequency_width = high >> 12 & 31;
	shape.position_width = GX_MIN(high >> 17 & 63, 32);
	shape.weighted = high >> 23;
	return shape;
}

GX_INLINE uint64_t
gx_inv_place(const GxInvShape *shape)
{
	uint64_t high = (shape->count - 1) | shape->row_width << 7 | shape->frequency_width << 12 |
					shape->position_width << 17 | shape->weighted << 23;

	return high << 40 | (uint64_t) GX_MIN(shape->spelling_width, 15) << 36 | shape->offset / 4;
}

/* The words before a block's planes. */
GX_INLINE uint32_t
gx_inv_row_words(const GxInvShape *shape)
{
	return GX_CEIL_DIV(shape->count * shape->row_width, 32);
}

/* The bytes of a block's rows and planes: less than 1,024. */
GX_INLINE uint32_t
gx_inv_block_size(const GxInvShape *shape)
{
	return 4 * (gx_inv_row_words(shape) + GX_CEIL_DIV(shape->count, 32) * shape->frequency_width);
}

GX_INLINE uint32_t
gx_inv_list_blocks(uint32_t rows)
{
	return rows / GX_INV_BLOCK_ROWS + (rows % GX_INV_BLOCK_ROWS != 0);
}

/* The block of a list that has only one. Its bound excludes nothing. */
GX_INLINE GxInvBlock
gx_inv_only_block(uint64_t place, uint32_t segment_rows)
{
	GxInvShape shape = gx_inv_shape(place);
	GxInvBlock block = {0,
						segment_rows - 1,
						place,
						shape.offset + gx_inv_block_size(&shape),
						{{0, 0}, 0, UINT16_MAX}};

	return block;
}

/* Whether a block's rows and planes can be read. Its positions are checked when they are used. */
GX_INLINE bool
gx_inv_block_valid(const GxInvBlock *block, uint32_t segment_rows, uint64_t segment_size)
{
	GxInvShape shape = gx_inv_shape(block->place);

	return block->first_row <= block->last_row && block->last_row < segment_rows &&
		   shape.offset + gx_inv_block_size(&shape) <= segment_size &&
		   block->positions <= segment_size && block->positions % 4 == 0;
}

/* Reads up to 32 bits at a bit offset. May load the word after them. */
GX_INLINE uint32_t
gx_inv_unpack(const uint32_t *words, uint32_t bit, uint32_t width)
{
	uint64_t pair = words[bit / 32] | (uint64_t) words[bit / 32 + 1] << 32;

	return (uint32_t) (pair >> (bit % 32)) & (uint32_t) (((uint64_t) 1 << width) - 1);
}

/* The row of a block's posting. In a damaged block it may lie past last_row. */
GX_INLINE uint32_t
gx_inv_row(const uint32_t *words, const GxInvShape *shape, uint32_t first_row, uint32_t posting)
{
	return first_row + gx_inv_unpack(words, posting * shape->row_width, shape->row_width);
}

/* The first posting from start on whose row is at least row; shape->count if there is none. */
GX_INLINE uint32_t
gx_inv_search(const uint32_t *words, const GxInvShape *shape, uint32_t first_row, uint32_t start,
			  uint32_t row)
{
	uint32_t count = shape->count - start;

	while (count > 0)
	{
		uint32_t half = count / 2;

		start += gx_inv_row(words, shape, first_row, start + half) < row ? count - half : 0;
		count = half;
	}
	return start;
}

GX_INLINE uint32_t
gx_inv_frequency(const uint32_t *words, const GxInvShape *shape, uint32_t posting)
{
	const uint32_t *planes =
		words + gx_inv_row_words(shape) + (size_t) (posting / 32) * shape->frequency_width;
	uint32_t frequency = 1;

	for (uint32_t p = 0; p < shape->frequency_width; p++)
		frequency += (planes[p] >> (posting % 32) & 1) << p;
	return frequency;
}

/* How many positions the block holds before a posting's; posting may be shape->count. */
GX_INLINE uint64_t
gx_inv_positions_before(const uint32_t *words, const GxInvShape *shape, uint32_t posting)
{
	const uint32_t *planes = words + gx_inv_row_words(shape);
	uint64_t before = posting;

	for (uint32_t done = 0; done < posting; done += 32)
	{
		uint32_t mask = posting - done >= 32 ? UINT32_MAX : (1u << (posting - done)) - 1;

		for (uint32_t p = 0; p < shape->frequency_width; p++)
			before += (uint64_t) gx_popcount(*planes++ & mask) << p;
	}
	return before;
}

/* The bytes of a value of some width for each of a block's occurrences. */
GX_INLINE uint64_t
gx_inv_packed_size(const uint32_t *words, const GxInvShape *shape, uint32_t width)
{
	return GX_CEIL_DIV(gx_inv_positions_before(words, shape, shape->count) * width, 32) * 4;
}

/* Where one term occurs in one row. */
typedef struct GxInvOccurrences
{
	uint64_t offset; /* of the word that holds the first */
	uint32_t count;
	uint8_t bit; /* at which the first starts */
	uint8_t width;
	uint8_t weighted;
} GxInvOccurrences;

GX_INLINE GxInvOccurrences
gx_inv_occurrences(const uint32_t *words, const GxInvShape *shape, uint64_t positions,
				   uint32_t posting)
{
	uint64_t bit = gx_inv_positions_before(words, shape, posting) * shape->position_width;
	GxInvOccurrences found = {positions + bit / 32 * 4, gx_inv_frequency(words, shape, posting),
							  (uint8_t) (bit % 32), (uint8_t) shape->position_width,
							  (uint8_t) shape->weighted};

	return found;
}

/* The bytes that reading them takes; the reader checks that these lie in the segment. */
GX_INLINE uint64_t
gx_inv_occurrences_size(const GxInvOccurrences *found)
{
	return (found->bit + (uint64_t) found->count * found->width) / 32 * 4 + 8;
}

/* An occurrence as position << 2 | weight. words are those at found->offset. */
GX_INLINE uint32_t
gx_inv_occurrence(const uint32_t *words, const GxInvOccurrences *found, uint32_t number)
{
	uint64_t bit = found->bit + (uint64_t) number * found->width;

	return gx_inv_unpack(words + bit / 32, (uint32_t) (bit % 32), found->width)
		   << (found->weighted ? 0 : 2);
}

/* The number of the first occurrence whose position is at least so high. */
GX_INLINE uint32_t
gx_inv_first_occurrence(const uint32_t *words, const GxInvOccurrences *found, uint32_t least)
{
	uint32_t number = 0;

	for (uint32_t count = found->count; count > 0; count /= 2)
	{
		if (gx_inv_occurrence(words, found, number + count / 2) >> 2 < least)
			number += count - count / 2;
	}
	return number;
}

/*
 * The lowest position, from least on, that has one of the weights (see GxInvNode); GX_INV_END if
 * there is none. The unknown position 0 has every weight.
 */
GX_INLINE uint32_t
gx_inv_next_position(const uint32_t *words, const GxInvOccurrences *found, uint32_t weights,
					 uint32_t least)
{
	for (uint32_t number = gx_inv_first_occurrence(words, found, least); number < found->count;
		 number++)
	{
		uint32_t occurrence = gx_inv_occurrence(words, found, number);
		bool accepted = weights == 0 || occurrence < 4 || (weights >> (occurrence & 3) & 1) != 0;

		if (accepted && occurrence >> 2 >= least)
			return occurrence >> 2;
	}
	return GX_INV_END;
}

/* Which of those occurrences count. */
typedef struct GxInvChosen
{
	const uint32_t *numbers; /* the word with the first one's spelling; NULL if all count */
	uint32_t spelling;
	uint8_t bit;
	uint8_t width;
} GxInvChosen;

/* numbers are those of the block, and first is the number of the posting's first occurrence. */
GX_INLINE GxInvChosen
gx_inv_spelled(const uint32_t *numbers, const GxInvShape *shape, uint64_t first, uint32_t spelling)
{
	uint64_t bit = first * shape->spelling_width;
	GxInvChosen spelled = {numbers + bit / 32, spelling, (uint8_t) (bit % 32),
						   (uint8_t) shape->spelling_width};

	return spelled;
}

GX_INLINE bool
gx_inv_is_spelled(const GxInvChosen *spelled, uint32_t number)
{
	uint64_t bit = spelled->bit + (uint64_t) number * spelled->width;

	if (spelled->width == 0)
		return spelled->spelling == 0;
	return gx_inv_unpack(spelled->numbers + bit / 32, (uint32_t) (bit % 32), spelled->width) ==
		   spelled->spelling;
}

/* How many of count occurrences do. */
GX_INLINE uint32_t
gx_inv_count_spelled(GxInvChosen spelled, uint32_t count)
{
	uint32_t found = 0;

	for (uint32_t i = 0; i < count; i++)
		found += gx_inv_is_spelled(&spelled, i);
	return found;
}

/* gx_inv_next_position among those that do. A spelling has no weights. */
GX_INLINE uint32_t
gx_inv_next_spelled(const uint32_t *words, const GxInvOccurrences *found,
					const GxInvChosen *spelled, uint32_t weights, uint32_t least)
{
	if (spelled->numbers == NULL)
		return gx_inv_next_position(words, found, weights, least);
	for (uint32_t number = gx_inv_first_occurrence(words, found, least); number < found->count;
		 number++)
	{
		uint32_t position = gx_inv_occurrence(words, found, number) >> 2;

		if (position >= least && gx_inv_is_spelled(spelled, number))
			return position;
	}
	return GX_INV_END;
}

/* The highest gx_inv_saturation under a bound for a frequency of 1, of 2 and above; 0 if none. */
GX_INLINE void
gx_inv_bound_saturations(const GxInvPart *part, GxInvBound bound, float *highest)
{
	for (uint32_t i = 0; i < 2; i++)
		highest[i] =
			bound.length[i] == UINT16_MAX ? 0 : gx_inv_saturation(part, i + 1, bound.length[i]);
	highest[2] = 0;
	if (bound.frequency > 2)
	{
		float base = bound.frequency == UINT16_MAX ? 0 : part->base / (float) bound.frequency;

		/* The numerator covers the rounding, which differs from gx_inv_saturation's. */
		float above = 1.000002f / (1 + base + part->slope * ((float) bound.ratio / 16));

		highest[2] = GX_MIN(above, 1);
	}
}

/* No posting under the bound has a higher gx_inv_saturation. */
GX_INLINE float
gx_inv_bound_saturation(const GxInvPart *part, GxInvBound bound)
{
	float highest[3];

	gx_inv_bound_saturations(part, bound, highest);
	return GX_MAX(GX_MAX(highest[0], highest[1]), highest[2]);
}

/* A row's code, from the words at array->offset. */
GX_INLINE uint64_t
gx_inv_array_code(const uint64_t *words, const GxInvArray *array, uint32_t row)
{
	return gx_bits_get(words, (uint64_t) row * array->width, (int) array->width);
}

/* nulls is the bitmap at array->nulls, which is not read if the array has none. */
GX_INLINE bool
gx_inv_array_null(const uint64_t *nulls, const GxInvArray *array, uint32_t row)
{
	return array->nulls == 0 ? array->present == 0 : gx_bit_test(nulls, row);
}

/* The same for the 64 rows of one word of the bitmap. */
GX_INLINE uint64_t
gx_inv_array_null_word(const uint64_t *nulls, const GxInvArray *array, uint32_t word)
{
	if (array->nulls == 0)
		return array->present == 0 ? UINT64_MAX : 0;
	return nulls[word];
}

/* The bytes of an array's codes. */
GX_INLINE uint64_t
gx_inv_array_size(const GxInvArray *array, uint32_t rows)
{
	return GX_BITMAP_WORDS((uint64_t) rows * array->width) * 8;
}

/* A term's first eight bytes, padded with zeros, as a number that orders like them. */
GX_INLINE uint64_t
gx_inv_head(const uint8_t *term, uint32_t size)
{
	uint64_t head = 0;

	for (uint32_t i = 0; i < size && i < 8; i++)
		head |= (uint64_t) term[i] << (56 - 8 * i);
	return head;
}

GX_INLINE uint32_t
gx_inv_column_groups(const GxInvColumn *column)
{
	return (uint32_t) GX_CEIL_DIV((uint64_t) column->nterms, GX_INV_GROUP_TERMS);
}

/* The number of terms in one of a column's groups. */
GX_INLINE uint32_t
gx_inv_group_terms(const GxInvColumn *column, uint32_t group)
{
	return GX_MIN(column->nterms - group * GX_INV_GROUP_TERMS, GX_INV_GROUP_TERMS);
}

#endif
