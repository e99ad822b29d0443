/*
 * segment.h
 *	  The stored form of a graph index: rows of (source, target, label, TID).
 *
 * An index of vertex labels has the same form, with the vertex as source and its label as
 * target. Rows with both ends come first, sorted by source and then by target. Rows with a NULL
 * end follow. Duplicates are kept.
 *
 * An integer is its own key. A string (text or uuid) is stored as its rank in the segment's
 * sorted dictionary, and keys.h turns ranks into keys that hold across a job's segments.
 *
 * A row may also have included values, each an integer or a string. They follow its block.
 *
 * Layout: the dictionary's bytes and offsets, blocks of 128 bit-packed rows, a directory of the
 * blocks, a summary of the directory, and the footer.
 */
#ifndef GX_CORE_GRAPH_SEGMENT_SEGMENT_H
#define GX_CORE_GRAPH_SEGMENT_SEGMENT_H

#include "core/segment.h"

GX_BEGIN_C

#define GX_GRAPH_MAGIC 0x31475847u
#define GX_GRAPH_BLOCK_ROWS 128
#define GX_GRAPH_SUMMARY_BLOCKS 256

typedef int64_t GxKey;

typedef enum GxGraphColumn
{
	GX_SOURCE,
	GX_TARGET,
	GX_LABEL,
	GX_GRAPH_COLUMNS
} GxGraphColumn;

/* Sets of columns have bit 1 << column. */
#define GX_GRAPH_ENDS (1 << GX_SOURCE | 1 << GX_TARGET)

typedef struct GxGraphRow
{
	GxKey key[GX_GRAPH_COLUMNS]; /* 0 where NULL or absent */
	uint64_t tid : 56;
	uint64_t nulls : 8; /* the set of NULL columns; an absent label is not among them */
} GxGraphRow;

typedef struct GxGraphSchema
{
	uint8_t columns; /* 2 or 3 */
	uint8_t strings; /* the set of columns that hold strings */
} GxGraphSchema;

#define GX_GRAPH_MAX_INCLUDED 8

/* An included float is its ordinal (core/columns/interval.h), or this. */
#define GX_MINUS_ZERO INT64_MIN

/* The included columns, and the sets of those that hold strings and floats. */
typedef struct GxIncludedSchema
{
	uint8_t count;
	uint8_t strings;
	uint8_t floats;
	uint8_t unused;
} GxIncludedSchema;

/*
 * The argument of gx_graph_format.begin. A record is one byte, the set of NULL columns, and then
 * each other column: an int64, or a uint32 length and that many bytes. The included columns, if
 * there are any, follow in the same way.
 */
typedef struct GxGraphLayout
{
	GxGraphSchema schema;
	GxIncludedSchema included;
} GxGraphLayout;

typedef struct GxIncludedRow
{
	uint64_t nulls;
	GxKey values[GX_GRAPH_MAX_INCLUDED]; /* 0 where NULL */
} GxIncludedRow;

extern const GxFormat gx_graph_format;

/* What a block packs for each row. The first three are the columns. */
typedef enum GxGraphField
{
	GX_FIELD_PAGE = GX_GRAPH_COLUMNS,
	GX_FIELD_OFFSET,
	GX_FIELD_NULLS,
	GX_GRAPH_FIELDS
} GxGraphField;

/*
 * Followed by 128 values of each field but the source, less their base, and then by the source
 * of each run of rows.
 */
typedef struct GxGraphBlock
{
	uint64_t runs[2];				  /* a bit for each row whose source differs from the last */
	uint64_t base[GX_FIELD_PAGE + 1]; /* later fields have none */
	uint8_t width[8];				  /* bits, by field */
} GxGraphBlock;

/* One included column of a block. Followed by 128 values, less their base. */
typedef struct GxIncludedBlock
{
	uint64_t nulls[2];
	uint64_t base;
	uint64_t width;
} GxIncludedBlock;

typedef struct GxGraphEntry
{
	GxKey source;	 /* of the block's first row */
	uint64_t offset; /* of the block */
} GxGraphEntry;

typedef struct GxGraphFooter
{
	uint64_t offsets;	/* where uint64_t[strings + 1] lies: the start of each string */
	uint64_t directory; /* where GxGraphEntry[blocks] lies; then every 256th entry's source */
	GxKey min[GX_GRAPH_COLUMNS]; /* over stored values that are not NULL; 0 if there are none */
	GxKey max[GX_GRAPH_COLUMNS];
	uint64_t wedges; /* the sum, over sources, of their number of edges squared */
	uint32_t rows;
	uint32_t edges;	  /* rows with both ends */
	uint32_t sources; /* distinct ones among those rows */
	uint32_t strings;
	uint32_t last_page; /* the highest heap block of any row */
	GxGraphSchema schema;
	uint16_t null_ends; /* bit n is set if some row's NULL ends are the set n */
	GxIncludedSchema included;
	uint32_t magic;
} GxGraphFooter;

GX_STATIC_ASSERT(sizeof(GxGraphRow) == 32);
GX_STATIC_ASSERT(sizeof(GxGraphBlock) == 56);
GX_STATIC_ASSERT(sizeof(GxGraphEntry) == 16);
GX_STATIC_ASSERT(sizeof(GxGraphFooter) == 104);

/* Where a field's values start, in words after the block's header. */
GX_INLINE uint32_t
gx_graph_field_start(const GxGraphBlock *block, int field)
{
	uint32_t bits = 0;

	for (int before = GX_TARGET; before < (field == GX_SOURCE ? GX_GRAPH_FIELDS : field); before++)
		bits += block->width[before];
	return bits * (GX_GRAPH_BLOCK_ROWS / 64);
}

/* The index-th value of a field; for the source, that of the index-th run. */
GX_INLINE uint64_t
gx_graph_field(const GxGraphBlock *block, int field, uint32_t index)
{
	const uint64_t *words = (const uint64_t *) (block + 1) + gx_graph_field_start(block, field);
	int width = block->width[field];

	return gx_bits_get(words, (uint64_t) index * width, width) +
		   (field <= GX_FIELD_PAGE ? block->base[field] : 0);
}

/* The run that a block's slot-th row belongs to. */
GX_INLINE uint32_t
gx_graph_run_of(const GxGraphBlock *block, uint32_t slot)
{
	uint64_t upto = block->runs[slot / 64] << (63 - slot % 64);

	return (uint32_t) (gx_popcount(upto) + (slot >= 64 ? gx_popcount(block->runs[0]) : 0) - 1);
}

GX_INLINE GxTid
gx_graph_block_tid(const GxGraphBlock *block, uint32_t slot)
{
	return GX_TID((uint32_t) gx_graph_field(block, GX_FIELD_PAGE, slot),
				  (uint16_t) gx_graph_field(block, GX_FIELD_OFFSET, slot));
}

/* A block's slot-th row as stored, with ranks for strings. Unused parts compile away. */
GX_INLINE GxGraphRow
gx_graph_block_row(const GxGraphBlock *block, uint32_t slot)
{
	GxGraphRow row;

	row.key[GX_SOURCE] = (GxKey) gx_graph_field(block, GX_SOURCE, gx_graph_run_of(block, slot));
	row.key[GX_TARGET] = (GxKey) gx_graph_field(block, GX_TARGET, slot);
	row.key[GX_LABEL] = (GxKey) gx_graph_field(block, GX_LABEL, slot);
	row.tid = gx_graph_block_tid(block, slot);
	row.nulls = (uint8_t) gx_graph_field(block, GX_FIELD_NULLS, slot);
	return row;
}

GX_INLINE bool
gx_graph_is_string(const GxGraphRow *row, GxGraphSchema schema, int column)
{
	return ((schema.strings & ~row->nulls) >> column & 1) != 0;
}

GX_INLINE bool
gx_included_is_string(const GxIncludedRow *row, GxIncludedSchema schema, int column)
{
	return ((schema.strings & ~row->nulls) >> column & 1) != 0;
}

/* Replaces a row's ranks by their entries in a table of count keys. */
GX_INLINE void
gx_graph_translate(GxGraphRow *row, GxGraphSchema schema, const GxKey *keys, uint32_t count)
{
	for (int column = 0; column < GX_GRAPH_COLUMNS; column++)
		if (gx_graph_is_string(row, schema, column))
			row->key[column] = keys[GX_MIN((uint64_t) row->key[column], count - 1)];
}

/*
 * A whole segment whose blocks are known to lie within it, from gx_graph_rows. For a kernel,
 * point bytes and keys at copies on the device. Damaged bytes can still give rows that are out
 * of order or outside the footer's bounds.
 */
typedef struct GxGraphRows
{
	const uint8_t *bytes;
	const GxKey *keys; /* [footer.strings], by rank; NULL if ranks need no translation */
	GxGraphFooter footer;
} GxGraphRows;

/* Any row below footer.rows, with the job's keys. Those below footer.edges have both ends. */
GX_INLINE GxGraphRow
gx_graph_row(const GxGraphRows *rows, uint32_t number)
{
	const GxGraphEntry *directory = (const GxGraphEntry *) (rows->bytes + rows->footer.directory);
	const uint8_t *block = rows->bytes + directory[number / GX_GRAPH_BLOCK_ROWS].offset;
	GxGraphRow row = gx_graph_block_row((const GxGraphBlock *) block, number % GX_GRAPH_BLOCK_ROWS);

	if (rows->keys != NULL)
		gx_graph_translate(&row, rows->footer.schema, rows->keys, rows->footer.strings);
	return row;
}

/* The bytes that follow a block's header, up to its included columns. */
GX_INLINE uint64_t
gx_graph_fields_size(const GxGraphBlock *block)
{
	uint32_t runs = gx_graph_run_of(block, GX_GRAPH_BLOCK_ROWS - 1) + 1;

	return sizeof(uint64_t) * (gx_graph_field_start(block, GX_SOURCE) +
							   GX_BITMAP_WORDS(runs * block->width[GX_SOURCE]));
}

/* An included column of the block that has some row. gx_graph_included_block has checked it. */
GX_INLINE const GxIncludedBlock *
gx_graph_included(const GxGraphRows *rows, uint32_t number, uint32_t column)
{
	const GxGraphEntry *directory = (const GxGraphEntry *) (rows->bytes + rows->footer.directory);
	const uint8_t *at = rows->bytes + directory[number / GX_GRAPH_BLOCK_ROWS].offset;

	at += sizeof(GxGraphBlock) + gx_graph_fields_size((const GxGraphBlock *) at);
	for (; column > 0; column--)
		at += sizeof(GxIncludedBlock) +
			  ((const GxIncludedBlock *) at)->width * (GX_GRAPH_BLOCK_ROWS / 8);
	return (const GxIncludedBlock *) at;
}

/* A segment opened for reading on the host. Reads fill only the ranges that they need. */
typedef struct GxGraphReader
{
	const GxSegment *segment;
	GxGraphFooter footer;
} GxGraphReader;

typedef struct GxGraphString
{
	const char *bytes;
	uint32_t length;
} GxGraphString;

/* Reads and checks the footer. */
extern void gx_graph_open(GxGraphReader *reader, const GxSegment *segment);

/* The number-th block, checked. */
extern const GxGraphBlock *gx_graph_block(const GxGraphReader *reader, uint32_t number);

/* Decodes rows first to first + count - 1 as stored, dead or not. */
extern void gx_graph_read(const GxGraphReader *reader, uint32_t first, uint32_t count,
						  GxGraphRow *out);

/* One included column of the number-th block, checked, and its slot-th value. */
extern const GxIncludedBlock *gx_graph_included_block(const GxGraphReader *reader, uint32_t number,
													  int column);

GX_INLINE GxKey
gx_included_value(const GxIncludedBlock *block, uint32_t slot)
{
	if (gx_bit_test(block->nulls, slot))
		return 0;
	return (GxKey) (block->base + gx_bits_get((const uint64_t *) (block + 1), slot * block->width,
											  (int) block->width));
}

/* Decodes the included values of some rows of one block, as stored. */
extern void gx_graph_read_included(const GxGraphReader *reader, uint32_t first, uint32_t count,
								   GxIncludedRow *out);

/* Counts the rows with both ends and this stored source, which start at *first. */
extern uint32_t gx_graph_find(const GxGraphReader *reader, GxKey source, uint32_t *first);

/* Narrows a range of rows with one source to those with this stored target. */
extern uint32_t gx_graph_narrow(const GxGraphReader *reader, GxKey target, uint32_t *first,
								uint32_t count);

static inline bool
gx_graph_row_dead(const GxGraphReader *reader, uint32_t number)
{
	const GxBlob *bitmap = &reader->segment->tombstones;

	return reader->segment->dead > 0 &&
		   gx_bit_test((const uint64_t *) gx_blob_at(bitmap, number / 64 * 8, 8), number % 64);
}

/* The dictionary's string of a rank. */
extern GxGraphString gx_graph_string(const GxGraphReader *reader, GxKey rank);

/* The rank of a string, or -1 if the dictionary lacks it. */
extern GxKey gx_graph_rank(const GxGraphReader *reader, GxGraphString string);

/* The dictionary's order. */
static inline int
gx_graph_string_compare(GxGraphString a, GxGraphString b)
{
	int order = memcmp(a.bytes, b.bytes, GX_MIN(a.length, b.length));

	return order != 0 ? order : (a.length > b.length) - (a.length < b.length);
}

GX_END_C

#endif
