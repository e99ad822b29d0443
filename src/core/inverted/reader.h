/*
 * reader.h
 *	  Reads an inverted segment on the host: its terms, its statistics and its rows.
 *
 * Whatever these functions return has been checked against the segment's bounds and is readable.
 * Damage fails with GX_ERROR_CORRUPT.
 */
#ifndef GX_INVERTED_READER_H
#define GX_INVERTED_READER_H

#include "core/inverted/format.h"
#include "core/inverted/request.h"

GX_BEGIN_C

/* An open segment. It owns no memory, and its arrays are known to lie inside the segment. */
typedef struct GxInvReader
{
	const GxSegment *segment;
	const GxInvDirectory *directory;
	const GxInvColumn *columns;
} GxInvReader;

/* A byte string on the host. */
typedef struct GxInvText
{
	const uint8_t *bytes;
	uint32_t size;
} GxInvText;

/* A request's term on the host. */
typedef struct GxInvPattern
{
	GxInvText text;
	uint8_t kind; /* a GxInvTermKind */
	uint8_t typos;
} GxInvPattern;

/* What was typed, of a pattern that goes by spellings. */
static inline GxInvText
gx_inv_pattern_typed(const GxInvPattern *pattern)
{
	GxInvText typed = {pattern->text.bytes,
					   (uint32_t) strnlen((const char *) pattern->text.bytes, pattern->text.size)};

	return typed;
}

/* The term for which it stands too, if there is one. */
static inline bool
gx_inv_pattern_term(const GxInvPattern *pattern, GxInvText *term)
{
	uint32_t skipped = gx_inv_pattern_typed(pattern).size + 1;

	if (skipped > pattern->text.size)
		return false;
	term->bytes = pattern->text.bytes + skipped;
	term->size = pattern->text.size - skipped;
	return true;
}

/* gx_inv_write_list, gx_inv_write_term and gx_inv_write_scored, for any kind of term. */
extern void gx_inv_write_listed_pattern(GxInvWriter *writer, int column,
										const GxInvPattern *pattern);
extern void gx_inv_write_pattern(GxInvWriter *writer, int column, const GxInvPattern *pattern,
								 int weights);
extern void gx_inv_write_scored_pattern(GxInvWriter *writer, const GxInvPattern *pattern,
										float weight);

/* Compares two numbers as qsort wants. */
#define GX_INV_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Orders by memcmp, then by size. */
static inline int
gx_inv_text_compare(GxInvText a, GxInvText b)
{
	int order = memcmp(a.bytes, b.bytes, GX_MIN(a.size, b.size));

	return order != 0 ? order : GX_INV_ORDER(a.size, b.size);
}

/* The same for strings that have the same head. */
static inline int
gx_inv_tail_compare(GxInvText a, GxInvText b)
{
	return a.size <= 8 || b.size <= 8 ? GX_INV_ORDER(a.size, b.size) : gx_inv_text_compare(a, b);
}

/* gx_inv_head, in one load, of a string that eight readable bytes follow. */
static inline uint64_t
gx_inv_padded_head(GxInvText text)
{
	uint64_t word;

	memcpy(&word, text.bytes, sizeof(word));
	return __builtin_bswap64(word) & (text.size >= 8 ? UINT64_MAX : ~(UINT64_MAX >> 8 * text.size));
}

static inline GxInvText
gx_inv_request_text(const GxInvRequest *request, GxInvString string)
{
	GxInvText text = {request->bytes + string.offset, string.size};

	return text;
}

static inline GxInvPattern
gx_inv_term_pattern(const GxInvRequest *request, const GxInvTerm *term)
{
	GxInvPattern pattern = {gx_inv_request_text(request, term->text), term->kind, term->typos};

	return pattern;
}

extern void gx_inv_corrupt(void) __attribute__((noreturn));

/* Fails unless something that holds in every sound segment does. */
static inline void
gx_inv_expect(bool condition)
{
	if (__builtin_expect(!condition, 0))
		gx_inv_corrupt();
}

/* gx_blob_at for a structure, which is aligned to 8. */
static inline const void *
gx_inv_aligned_at(const GxBlob *blob, uint64_t offset, uint64_t size)
{
	gx_inv_expect(offset % 8 == 0);
	return gx_blob_at(blob, offset, size);
}

/* Opens segments, into a new array. */
extern GxInvReader *gx_inv_open(const GxSegment *segments, int count);

/* Opens a part of a merge. Its arrays are not checked, since it lacks most of them. */
extern GxInvReader gx_inv_open_directory(const GxSegment *segment);

/* Checks the job's request, opens its segments and checks that the two fit each other. */
extern GxInvReader *gx_inv_job_open(GxJob *job, const struct GxInvScanner *scanner,
									GxInvRequest *request);

/* BM25's statistics. These two functions count every stored row, dead ones included. */
typedef struct GxInvTotals
{
	uint64_t rows;	 /* whose column is not NULL */
	uint64_t length; /* the sum of their lengths */
} GxInvTotals;

extern GxInvTotals gx_inv_totals(const GxInvReader *readers, int count, int column);
extern uint64_t gx_inv_df(const GxInvReader *readers, int count, int column, const void *term,
						  uint32_t size);

/* Some consecutive terms of a column, which are numbered from 0 in each segment. */
typedef struct GxInvSpan
{
	uint32_t first;
	uint32_t count;
} GxInvSpan;

/* The occurrences of a term that have one of its spellings, or all of them. */
typedef struct GxInvMember
{
	uint32_t term;
	uint32_t spelling;
} GxInvMember;

#define GX_INV_ANY_SPELLING UINT32_MAX

/* What a request's term stands for in a segment: a span of terms, or else span.count members. */
typedef struct GxInvExpansion
{
	GxInvSpan span;
	const GxInvMember *members;
} GxInvExpansion;

GX_INLINE GxInvMember
gx_inv_member(const GxInvExpansion *expansion, uint32_t number)
{
	GxInvMember whole = {expansion->span.first + number, GX_INV_ANY_SPELLING};

	return expansion->members != NULL ? expansion->members[number] : whole;
}

/* The term itself, or every term that starts with it. If none, first is where it would be. */
extern GxInvSpan gx_inv_find(const GxInvReader *reader, int column, GxInvText term, bool prefix);

/* A term's posting list, and its bytes unless text is NULL. */
extern GxInvEntry gx_inv_entry(const GxInvReader *reader, int column, uint32_t term,
							   GxInvText *text);

/* The posting list of a term, which has no rows if the term is absent. */
extern GxInvEntry gx_inv_lookup(const GxInvReader *reader, int column, GxInvText term);

/* The same for terms that mostly follow one another. *next, from 0, is where to look first. */
extern GxInvEntry gx_inv_lookup_next(const GxInvReader *reader, int column, GxInvText term,
									 uint32_t *next);

/* A group's entries, which its terms' bytes follow. */
extern const GxInvEntry *gx_inv_group(const GxInvReader *reader, int column, uint32_t group);

/* An element, from 1, of a vector column. One that no row has is an array of NULLs. */
extern const GxInvArray *gx_inv_element(const GxInvReader *reader, int column, uint32_t element);

/* The array that a filter or probe tests. */
extern const GxInvArray *gx_inv_filter_array(const GxInvReader *reader, const GxInvFilter *filter);

/*
 * Turns a filter's ranges into ascending, disjoint ranges of that array's codes, and returns how
 * many there are. out has room for filter->nranges.
 */
extern uint32_t gx_inv_filter_ranges(const GxInvReader *reader, const GxInvRequest *request,
									 const GxInvFilter *filter, GxInvRange *out);

/* The first row whose TID is above tid; the number of rows if there is none. */
extern uint32_t gx_inv_row_after(const GxInvReader *reader, GxTid tid);

/* A row's stored value; empty if NULL. */
extern GxInvText gx_inv_stored(const GxInvReader *reader, int column, uint32_t row);

/* Whether a page mask, if there is one, has every row of the segment on an all-visible page. */
static inline bool
gx_inv_all_visible(const GxInvReader *reader, const GxPageMask *mask)
{
	const GxInvArray *tids = &reader->directory->tids;

	return mask == NULL || GX_TID_BLOCK(tids->base + tids->max_code) < mask->clear_blocks;
}

/* The rows of a smaller segment are quick to test one by one. */
#define GX_INV_LEAST_HIDDEN_ROWS 2048

/*
 * Whether a request that counts should use a bitmap of the rows of a segment that its mask's
 * settled part hides. The bitmap is derived once, from the two blobs that this names.
 */
static inline bool
gx_inv_wants_hidden(const GxInvRequest *request, const GxInvReader *reader, GxId from[2])
{
	const GxPageMask *mask = request->mask;

	if ((request->header.output != GX_INV_COUNT && request->header.output != GX_INV_GROUPS) ||
		mask == NULL || !mask->resident || gx_page_mask_is_unresolved(mask) ||
		reader->segment->rows < GX_INV_LEAST_HIDDEN_ROWS)
		return false;
	from[0] = reader->segment->data.id;
	from[1] = mask->id;
	return true;
}

#define GX_INV_STORED_BATCH 64

/* The same for up to so many rows, at ascending offsets from first. Their bytes are prefetched. */
extern void gx_inv_stored_batch(const GxInvReader *reader, int column, uint32_t first,
								const uint16_t *offsets, uint32_t count, GxInvText *out);

static inline bool
gx_inv_is_dead(const GxInvReader *reader, uint32_t row)
{
	const GxSegment *segment = reader->segment;

	return segment->dead > 0 && gx_bit_test((const uint64_t *) gx_blob_at(
												&segment->tombstones, (uint64_t) row / 64 * 8, 8),
											row % 64);
}

/* Makes an array readable for rows first to last. */
extern void gx_inv_array_fill(const GxInvReader *reader, const GxInvArray *array, uint32_t first,
							  uint32_t last);

static inline void
gx_inv_touch(const GxInvReader *reader, const GxInvArray *array, uint32_t first, uint32_t last)
{
	if (reader->segment->data.fill != NULL)
		gx_inv_array_fill(reader, array, first, last);
}

static inline void
gx_inv_prefetch(const GxInvReader *reader, const GxInvArray *array, uint32_t row)
{
	__builtin_prefetch(reader->segment->data.bytes + array->offset +
					   (uint64_t) row * array->width / 8);
}

/* These three read a row that has been touched. */
static inline uint64_t
gx_inv_code(const GxInvReader *reader, const GxInvArray *array, uint32_t row)
{
	return gx_inv_array_code((const uint64_t *) (reader->segment->data.bytes + array->offset),
							 array, row);
}

static inline bool
gx_inv_null(const GxInvReader *reader, const GxInvArray *array, uint32_t row)
{
	return gx_inv_array_null((const uint64_t *) (reader->segment->data.bytes + array->nulls), array,
							 row);
}

static inline uint32_t
gx_inv_length(const GxInvReader *reader, const GxInvArray *lengths, uint32_t row)
{
	const void *codes = reader->segment->data.bytes + lengths->offset;

	if (lengths->width == 8)
		return ((const uint8_t *) codes)[row];
	return lengths->width == 16 ? ((const uint16_t *) codes)[row] : ((const uint32_t *) codes)[row];
}

/* gx_inv_length for each of some rows. */
static inline void
gx_inv_lengths(const GxInvReader *reader, const GxInvArray *lengths, const uint32_t *rows,
			   uint32_t count, uint32_t *out)
{
	const uint8_t *codes = reader->segment->data.bytes + lengths->offset;

	if (lengths->width == 8)
	{
		for (uint32_t i = 0; i < count; i++)
			out[i] = codes[rows[i]];
		return;
	}
	for (uint32_t i = 0; i < count; i++)
		out[i] = gx_inv_length(reader, lengths, rows[i]);
}

/* Touches and reads one row's value. */
static inline uint64_t
gx_inv_value(const GxInvReader *reader, const GxInvArray *array, uint32_t row)
{
	gx_inv_touch(reader, array, row, row);
	return array->base + gx_inv_code(reader, array, row);
}

GX_END_C

#endif
