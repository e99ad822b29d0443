/*
 * encode.h
 *	  Writes a segment from a source of terms and rows: the builder, or a merge.
 */
#ifndef GX_INVERTED_ENCODE_H
#define GX_INVERTED_ENCODE_H

#include "core/inverted/spellings.h"

/* Writes the posting lists and the dictionary of one column. */
typedef struct GxInvTermEncoder GxInvTermEncoder;

/* Consecutive postings of a term. Each has as many occurrences as its frequency. */
typedef struct GxInvPostingRun
{
	const uint32_t *rows;
	const uint32_t *frequencies;
	const uint32_t *lengths;
	const uint32_t *occurrences;

	/* The id of each occurrence's spelling is the sum of these. The array may be NULL. */
	const uint32_t *spellings;
	uint32_t first_spelling;
} GxInvPostingRun;

/*
 * Returns the next id, from 1, for a spelling of the current term. The text must last until the
 * term ends. The id 0, and a text whose bytes are NULL, stand for the term itself.
 */
extern uint32_t gx_inv_offer_spelling(GxInvTermEncoder *encoder, GxInvText text);

static inline GxInvText
gx_inv_offered_text(const GxInvSpellings *term, GxInvSpelling spelling)
{
	return spelling.text.bytes == term->text.bytes ? (GxInvText){NULL, 0} : spelling.text;
}

/* Notes what one of the sources of the column's rows knows of spellings. */
extern void gx_inv_note_spelled(GxInvTermEncoder *encoder, GxInvSpelled spelled);

/* Appends count postings to the current list, and moves the run past them. */
extern void gx_inv_encode_postings(GxInvTermEncoder *encoder, GxInvPostingRun *run, uint32_t count);

/* Ends the current list, and returns the term's number. A term without postings is left out. */
extern uint32_t gx_inv_encode_term(GxInvTermEncoder *encoder, GxInvText term);

/* Writes the same bytes, in one quick step, for a term that occurs once. Most of a small segment's
 * do. */
extern uint32_t gx_inv_encode_lone_term(GxInvTermEncoder *encoder, GxInvText term,
										GxInvText spelling, uint32_t row, uint32_t occurrence);

/* Adds a term whose list another segment holds, for the same rows, in its final form. */
extern void gx_inv_copy_term(GxInvTermEncoder *encoder, GxInvSpellings *term);

extern GxInvTermEncoder *gx_inv_terms_begin(GxSink *out);
extern void gx_inv_terms_end(GxInvTermEncoder *encoder, GxInvColumn *column);

/* The bound of some postings. */
extern GxInvBound gx_inv_bound_of(const uint32_t *frequencies, const uint32_t *lengths,
								  uint32_t count);

/* Hashes a string whose gx_inv_head is known. */
static inline uint64_t
gx_inv_text_hash(GxInvText text, uint64_t head)
{
	uint64_t hash = gx_mix(head + text.size);

	/* The last word overlaps the one before it. */
	for (uint32_t at = 8; at < text.size; at += 8)
	{
		uint64_t word;

		memcpy(&word, text.bytes + GX_MIN(at, text.size - 8), sizeof(word));
		hash = gx_mix(hash ^ word);
	}
	return hash;
}

/* Names an array that has a value for each row. */
typedef struct GxInvField
{
	int column;		  /* or one of these two */
	uint32_t element; /* from 1; 0 for the column's own values */
} GxInvField;

#define GX_INV_FIELD_TID (-1)
#define GX_INV_FIELD_ID (-2)

static inline const GxInvArray *
gx_inv_field_array(const GxInvReader *reader, GxInvField field)
{
	if (field.column < 0)
		return field.column == GX_INV_FIELD_TID ? &reader->directory->tids
												: &reader->directory->ids;
	if (field.element > 0)
		return gx_inv_element(reader, field.column, field.element);
	return &reader->columns[field.column].values;
}

static inline GxInvSchema
gx_inv_schema(const GxInvReader *reader)
{
	GxInvSchema schema = {reader->directory->ncolumns};

	for (uint32_t i = 0; i < schema.ncolumns; i++)
		schema.kinds[i] = (uint8_t) reader->columns[i].kind;
	return schema;
}

#define GX_INV_CHUNK_ROWS 1024

/* The values of some consecutive rows. That of a NULL is not read. */
typedef struct GxInvChunk
{
	uint32_t first;
	uint32_t count;
	uint64_t values[GX_INV_CHUNK_ROWS];
	bool nulls[GX_INV_CHUNK_ROWS];
} GxInvChunk;

/* Every column's terms are asked for before any values. */
typedef struct GxInvSource
{
	GxInvSchema schema;
	uint32_t rows;
	void (*terms)(struct GxInvSource *source, int column, GxInvTermEncoder *encoder);
	void (*values)(struct GxInvSource *source, GxInvField field, GxInvChunk *chunk);
	uint32_t (*stored_size)(struct GxInvSource *source, int column, uint32_t row);
	void (*write_stored)(struct GxInvSource *source, int column, GxSink *out);

	/*
	 * If nparts is not 0, only one part's arrays are written, or all are copied from the parts.
	 * Stored values need no merging, so they bypass the parts.
	 */
	uint32_t nparts;
	uint32_t part;
	const GxInvReader *parts;
} GxInvSource;

/* The part that holds an array. A key column's terms go with its values. */
static inline uint32_t
gx_inv_field_part(const GxInvSource *source, GxInvField field)
{
	return ((uint32_t) (field.column - GX_INV_FIELD_ID) + field.element) %
		   GX_MAX(source->nparts, 1);
}

extern void gx_inv_encode(GxInvSource *source, GxSink *out);

/* The live rows of some segments, in order. */
extern GxInvSource *gx_inv_merge_source(const GxSegment *inputs, int count);

/* The members of gx_inverted_format. */
extern void *gx_inv_build_begin(const void *schema);
extern size_t gx_inv_build_add(void *state, GxTid tid, const void *record, size_t size);
extern void gx_inv_build_finish(void *state, GxSink *out);
extern void gx_inv_merge(const GxSegment *inputs, int count, size_t memory, GxSink *out);
extern void gx_inv_merge_part(const GxSegment *inputs, int count, int part, int nparts,
							  GxSink *out);
extern void gx_inv_join_parts(const GxSegment *inputs, int count, const GxBlob *parts, int nparts,
							  GxSink *out);
extern uint64_t gx_inv_digest(const GxSegment *segment);

#endif
