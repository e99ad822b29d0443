/*
 * segment.h
 *	  Immutable segments, and what a segment format gives the store.
 *
 * A segment is a position-independent run of bytes that describes some rows, numbered from 0.
 * The store keeps the bytes; only the format (inverted or graph) knows what is in them.
 */
#ifndef GX_SEGMENT_H
#define GX_SEGMENT_H

#include "core/bits.h"

GX_BEGIN_C

#define GX_SEGMENT_MAX_ROWS ((uint32_t) 1 << 30)

/* This many readable bytes follow every blob, so that decoders may load whole words. */
#define GX_BLOB_SLACK 64

/*
 * Immutable bytes at a fixed address, aligned to 128. In a backend the address range is filled
 * from index pages on demand, so host code must pass every range through gx_blob_at before it
 * reads there. A range stays readable until the job or the store's view ends, or it is released.
 */
typedef struct GxBlob
{
	GxId id;
	uint64_t size;
	const uint8_t *bytes;
	/* NULL when every byte is present */
	void (*fill)(const struct GxBlob *blob, uint64_t offset, uint64_t size);
	void *source; /* for fill */
	/* May be NULL. Says that no pointer into a range will be used again, so its memory may go. */
	void (*release)(const struct GxBlob *blob, uint64_t offset, uint64_t size);
} GxBlob;

/* Checks a range against the blob's bounds and makes it readable. */
static inline const void *
gx_blob_at(const GxBlob *blob, uint64_t offset, uint64_t size)
{
	if (offset > blob->size || size > blob->size - offset)
		gx_fail(GX_ERROR_CORRUPT, "a segment refers past its end");
	if (blob->fill != NULL && size > 0)
		blob->fill(blob, offset, size);
	return blob->bytes + offset;
}

typedef struct GxSegment
{
	GxBlob data;

	/*
	 * Empty while dead is 0. Otherwise GX_BITMAP_WORDS(rows) words, with a bit set for each row
	 * that VACUUM removed. Format 1 has more bytes after them, which nothing reads. Each version
	 * has a new id.
	 */
	GxBlob tombstones;
	uint32_t rows; /* dead ones included */
	uint32_t dead;
} GxSegment;

/* The whole tombstone bitmap, or NULL if no row is dead. */
static inline const uint64_t *
gx_segment_dead(const GxSegment *segment)
{
	if (segment->dead == 0)
		return NULL;
	return (const uint64_t *) gx_blob_at(&segment->tombstones, 0,
										 GX_BITMAP_WORDS(segment->rows) * 8);
}

/* Takes a blob's bytes in order. Formats keep their directory at the end for that reason. */
typedef struct GxSink
{
	void (*write)(struct GxSink *sink, const void *bytes, size_t size);
	uint64_t size; /* bytes so far; advanced by gx_sink_write */
} GxSink;

static inline void
gx_sink_write(GxSink *sink, const void *bytes, size_t size)
{
	sink->write(sink, bytes, size);
	sink->size += size;
}

/* Pads with zeros to a multiple of alignment, which is at most 128. */
static inline void
gx_sink_align(GxSink *sink, size_t alignment)
{
	static const uint8_t zeros[128] = {0};

	gx_sink_write(sink, zeros, GX_ROUND_UP(sink->size, alignment) - sink->size);
}

/* A sink that collects its bytes in job memory. */
typedef struct GxBuffer
{
	GxSink sink;
	uint8_t *bytes;
	size_t capacity;
} GxBuffer;

extern void gx_buffer_init(GxBuffer *buffer);

/* Appends size bytes for the caller to fill. Earlier pointers into the buffer become invalid. */
extern void *gx_buffer_extend(GxBuffer *buffer, size_t size);

/*
 * A segment format. A record is one row's indexed values as the access method encodes them;
 * it has no alignment. Records are also what the pending log holds. The same records in the
 * same order always give the same bytes.
 */
typedef struct GxFormat
{
	/* Starts a segment in memory. schema is the access method's description of its columns. */
	void *(*begin)(const void *schema);

	/* Adds one row, in any TID order. Returns the bytes that finishing now would need. */
	size_t (*add)(void *builder, GxTid tid, const void *record, size_t size);

	/* Writes the segment, which holds one row for each add, and at least one. */
	void (*finish)(void *builder, GxSink *out);

	/* Writes one segment with the live rows of the inputs, of which there is at least one. */
	void (*merge)(const GxSegment *inputs, int count, size_t memory, GxSink *out);

	/*
	 * A merge of inputs without dead rows, in steps. Parts can be made in any order and by any
	 * process. Joining them, in the order of their numbers, is little more than a copy. The first
	 * step is optional; the later ones find what it wrote as the data of inputs[count + part].
	 */
	void (*prepare_part)(const GxSegment *inputs, int count, int part, int nparts, GxSink *out);
	void (*merge_part)(const GxSegment *inputs, int count, int part, int nparts, GxSink *out);
	void (*join_parts)(const GxSegment *inputs, int count, const GxBlob *parts, int nparts,
					   GxSink *out);

	/* Gives the TIDs of rows first to first + count - 1, dead or not. */
	void (*tids)(const GxSegment *segment, uint32_t first, uint32_t count, GxTid *out);

	/*
	 * Verifies the whole structure, and returns the wrapping sum of a hash of each live row's
	 * TID and content. The sum does not depend on how rows are spread over segments.
	 */
	uint64_t (*digest)(const GxSegment *segment);
} GxFormat;

GX_END_C

#endif
