/*
 * loader.h
 *	  Gives the rows of a segment as inputs of groups (core/columns/groups.h), on host and device.
 *
 * A row is doubtful if the index cannot tell one of its inputs for sure. Such a row is in no group.
 * It comes back as a hit, and the backend reads it from the table.
 */
#ifndef GX_INVERTED_LOADER_H
#define GX_INVERTED_LOADER_H

#include "core/inverted/inputs.h"

GX_BEGIN_C

/* In a table of decimals, and as the only element of a row: the row is doubtful. */
#define GX_INV_NO_DECIMAL INT64_MIN
#define GX_INV_NO_ELEMENT UINT32_MAX

/* Words for each key in a table of decimals, in the order of GxInvOrigin. */
#define GX_INV_DECIMAL_WORDS 3

/* One input in one segment. */
typedef struct GxInvLoader
{
	GxInvGroupInput input;
	GxInvArray array;
	uint64_t offset;  /* from a code to its ordinal */
	GxInterval range; /* of the rows that are not doubtful */
	bool doubts;	  /* some rows may be doubtful */

	/*
	 * What is derived from the segment for this input, or NULL. A table of decimals has the parts
	 * of each key. A table of elements has where each row's elements start, counted in 32-bit words
	 * from the start of the table, and where the last end; and then the elements' term numbers.
	 */
	const void *table;
	uint64_t table_size;
	uint32_t most_elements; /* of a row; 1 for other inputs */
} GxInvLoader;

GX_INLINE bool
gx_inv_origin_is_decimal(uint32_t origin)
{
	return origin >= GX_INV_FROM_WHOLE && origin <= GX_INV_FROM_SCALE;
}

/* The input of a row that has a code, unless it is an element or an expression. */
GX_INLINE int64_t
gx_inv_load_code(const GxInvLoader *loader, uint64_t code)
{
	if (loader->table == NULL)
		return (int64_t) (loader->offset + code);
	return ((const int64_t *)
				loader->table)[GX_MIN(code, loader->array.max_code) * GX_INV_DECIMAL_WORDS +
							   loader->input.origin - GX_INV_FROM_WHOLE];
}

/* A row's elements, up to *end. */
GX_INLINE const uint32_t *
gx_inv_load_elements(const GxInvLoader *loader, uint32_t row, const uint32_t **end)
{
	const uint32_t *words = (const uint32_t *) loader->table;

	*end = words + words[row + 1];
	return words + words[row];
}

/* Whether a value of an input makes its row doubtful. */
GX_INLINE bool
gx_inv_doubts(const GxInvGroupInput *input, int64_t ordinal)
{
	uint64_t magnitude = ordinal < 0 ? 0 - (uint64_t) ordinal : (uint64_t) ordinal;

	return (magnitude >= input->first_doubt && magnitude < input->end_doubt) ||
		   (ordinal == GX_INV_NO_DECIMAL && gx_inv_origin_is_decimal(input->origin));
}

/* The input whose elements each count as a row, or GX_NO_INPUT. */
extern uint32_t gx_inv_unnested_input(const GxInvRequest *request);

/* The array that an input reads, unless it is an expression. */
extern const GxInvArray *gx_inv_group_array(const GxInvReader *reader,
											const GxInvGroupInput *input);

/* About the most groups that a segment can give. */
extern double gx_inv_most_groups(const GxInvRequest *request, const GxInvReader *reader);

/* Names the table that an input needs. */
extern GxDerivedKey gx_inv_table_key(const GxInvReader *reader, const GxInvGroupInput *input);

/* A loader for each input of each of the job's segments in turn; NULL for another output. */
extern GxInvLoader *gx_inv_open_loaders(GxJob *job, const GxInvRequest *request,
										const GxInvReader *readers);

/* Lays out one of the request's sets for a segment's loaders; see gx_group_layout. */
extern GxGroupLayout gx_inv_lay_out(const GxInvRequest *request, const GxInvLoader *loaders,
									uint32_t set, uint64_t most_slots);

GX_END_C

#endif
