/*
 * upkeep.c
 *	  The inverted format as the store sees it.
 */
#include "core/inverted/segment/encode.h"

static void
read_tids(const GxSegment *segment, uint32_t first, uint32_t count, GxTid *out)
{
	GxInvReader *reader = gx_inv_open(segment, 1);
	const GxInvArray *tids = &reader->directory->tids;

	if (count > 0)
		gx_inv_touch(reader, tids, first, first + count - 1);
	for (uint32_t i = 0; i < count; i++)
		out[i] = tids->base + gx_inv_code(reader, tids, first + i);
	gx_free(reader);
}

const GxFormat gx_inverted_format = {
	.begin = gx_inv_build_begin,
	.add = gx_inv_build_add,
	.finish = gx_inv_build_finish,
	.merge = gx_inv_merge,
	.merge_part = gx_inv_merge_part,
	.join_parts = gx_inv_join_parts,
	.tids = read_tids,
	.digest = gx_inv_digest,
};
