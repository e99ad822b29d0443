/*
 * inputs.cuh
 *	  Reads a row's inputs of the column program on the device; see core/inverted/inputs.h.
 */
#ifndef GX_INVERTED_INPUTS_CUH
#define GX_INVERTED_INPUTS_CUH

#include "core/inverted/inputs.h"
#include "inverted/search.cuh"

/* The bytes of a column's term. They follow the entries of its group. */
static __device__ inline GxInvText
gx_inv_device_term(const GxInvDeviceSegment &segment, uint32_t column, uint32_t term)
{
	const GxInvColumn &described = segment.layout->columns[column].stored;
	uint64_t group = *segment.at<uint64_t>(gx_inv_group_pointer(described, term));
	const GxInvEntry *entry = segment.at<GxInvEntry>(group) + term % GX_INV_GROUP_TERMS;
	uint64_t bytes =
		group + gx_inv_group_terms(&described, term / GX_INV_GROUP_TERMS) * sizeof(GxInvEntry);
	uint64_t begin = bytes + (term % GX_INV_GROUP_TERMS == 0 ? 0 : entry[-1].text_end);
	uint64_t end = bytes + entry->text_end;

	return {gx_inv_base(segment.bytes, begin, end) + begin, (uint32_t) (end - begin)};
}

/* The array of any input but a score. */
static __device__ inline const GxInvArray &
gx_inv_device_array(const GxInvDeviceSegment &segment, GxInvInput input)
{
	return input.kind == GX_INV_INPUT_ID ? segment.layout->directory.ids
										 : segment.values(input.column);
}

/* Any input but a score. */
static __device__ inline GxInterval
gx_inv_device_input(const GxInvDeviceSegment &segment, GxInvInput input, uint32_t row)
{
	const GxInvArray &array = gx_inv_device_array(segment, input);
	uint64_t code = segment.code(array, row);

	if (segment.null(array, row))
		return gx_null();
	if (!gx_inv_input_reads_key(&input))
		return gx_inv_code_input(&input, &array, code);

	/* Loading a segment does not check its codes. */
	if (code >= segment.layout->columns[input.column].stored.nterms)
		return gx_unknown();
	return gx_inv_key_input(&input, gx_inv_device_term(segment, input.column, (uint32_t) code));
}

/* Reads all of a row's inputs. points has those that it earns in each part, if a score is one. */
static __device__ inline void
gx_inv_device_inputs(const GxInvSearch &search, uint32_t s, uint32_t row, const int64_t *points,
					 GxInterval *inputs)
{
	const GxInvDeviceSegment &segment = search.segments[s];

	for (uint32_t i = 0; i < search.query.ninputs; i++)
	{
		GxInvInput input = search.inputs[i];
		uint32_t nulls = 0;

		for (uint32_t p = 0; input.parts >> p != 0; p++)
			nulls |= (uint32_t) segment.null(segment.values(search.parts[p].column), row) << p;
		inputs[i] = input.kind == GX_INV_INPUT_SCORE
						? gx_inv_score_input(&input, search.parts, points, nulls)
						: gx_inv_device_input(segment, input, row);
	}
}

#endif
