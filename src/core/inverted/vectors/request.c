/*
 * request.c
 *	  Writes and checks the needles of a request for the nearest vectors.
 */
#include "core/inverted/vectors/search.h"

void *
gx_vec_write_needle(GxInvWriter *writer, GxVecSpace space, uint32_t size)
{
	GxBuffer *bytes = &writer->sections[GX_INV_SECTION_BYTES];

	gx_sink_align(&bytes->sink, 8);
	writer->header.output = GX_INV_DISTANCES;
	writer->query.needle = (GxInvString){(uint32_t) bytes->sink.size, sizeof(space) + size};
	gx_sink_write(&bytes->sink, &space, sizeof(space));
	return gx_buffer_extend(bytes, size);
}

bool
gx_vec_needle_is_valid(const GxInvRequest *request, const GxInvQuery *query)
{
	GxVecSpace space;
	GxVecValue needle;

	if (query->needle.offset % 8 != 0 || query->needle.size < sizeof(space) || query->nparts > 0)
		return false;
	space = gx_vec_space(request);
	if (memcmp(&space, request->bytes + query->needle.offset, sizeof(space)) != 0 ||
		space.dimensions == 0 || space.type > GX_VEC_SPARSE || space.metric >= GX_VEC_METRICS ||
		space.nan > GX_VEC_NAN_AS_NULL ||
		(space.type == GX_VEC_SPARSE && space.metric != GX_VEC_PRODUCT))
		return false;
	needle = gx_vec_needle(request, query);
	return needle.present && needle.count <= GX_VEC_MAX_ELEMENTS;
}
