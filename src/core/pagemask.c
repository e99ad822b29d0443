/*
 * pagemask.c
 *	  Names page masks, writes them into requests, and checks them when they arrive.
 */
#include "core/pagemask.h"

#define MAX_PAGE_WORDS GX_BITMAP_WORDS(UINT16_MAX + 1)

/* Followed by the recent pages, and then by the settled part unless that is resident. */
typedef struct PackedMask
{
	GxId id;
	uint32_t nrecent;
	uint32_t page_words;
	uint32_t clear_blocks;
	uint32_t resident;
} PackedMask;

GxPageMask *
gx_page_mask_of(const GxSettledMask *settled)
{
	GxPageMask *mask = GX_NEW_ZERO(GxPageMask, 1);

	mask->settled = settled;
	if (settled->nuncertain == 0)
		mask->clear_blocks = settled->shown;
	if (!gx_page_mask_is_unresolved(mask))
		mask->id = gx_id_of_long_bytes(mask->id, settled, settled->size);
	return mask;
}

void
gx_page_mask_set_recent(GxPageMask *mask, const uint64_t *recent, uint32_t nrecent,
						uint32_t page_words)
{
	mask->recent = recent;
	mask->nrecent = nrecent;
	mask->page_words = page_words;
	if (nrecent > 0)
		mask->clear_blocks = (uint32_t) GX_MIN(mask->clear_blocks, recent[0]);
}

GxId
gx_page_mask_digest(const GxPageMask *mask)
{
	if (mask->nrecent == 0)
		return mask->id;
	return gx_id_of_long_bytes(gx_id_extend(mask->id, mask->page_words), mask->recent,
							   gx_recent_size(mask));
}

GxBlob
gx_page_mask_blob(const GxPageMask *mask)
{
	if (mask == NULL || !mask->resident)
		return (GxBlob){0};
	return (GxBlob){mask->id, mask->settled->size, (const uint8_t *) mask->settled};
}

size_t
gx_page_mask_packed_size(const GxPageMask *mask)
{
	return sizeof(PackedMask) + gx_recent_size(mask) + (mask->resident ? 0 : mask->settled->size);
}

void
gx_page_mask_pack(const GxPageMask *mask, void *out)
{
	PackedMask *packed = out;
	uint8_t *recent = (uint8_t *) (packed + 1);

	*packed =
		(PackedMask){mask->id, mask->nrecent, mask->page_words, mask->clear_blocks, mask->resident};
	if (mask->nrecent > 0)
		memcpy(recent, mask->recent, gx_recent_size(mask));
	if (!mask->resident)
		memcpy(recent + gx_recent_size(mask), mask->settled, mask->settled->size);
}

static void
require(bool condition)
{
	if (!condition)
		gx_fail(GX_ERROR_INVALID, "a request has a malformed page mask");
}

static const GxSettledMask *
open_settled(const void *bytes, uint64_t size)
{
	const GxSettledMask *settled = bytes;
	uint64_t words;

	require(size >= sizeof(GxSettledMask) && settled->size == size && size % 8 == 0 &&
			settled->page_words <= MAX_PAGE_WORDS);
	words =
		2 * GX_BITMAP_WORDS(settled->blocks) + (uint64_t) settled->nuncertain * settled->page_words;
	require(settled->nuncertain == 0 || words <= (size - sizeof(GxSettledMask)) / 8);
	return settled;
}

static const GxSettledMask *
find_resident(const GxJob *job, GxId id)
{
	const GxBlob *blob = job->masks;

	while (blob < job->masks + job->nmasks && !gx_id_equal(blob->id, id))
		blob++;
	require(blob < job->masks + job->nmasks);
	return open_settled(gx_blob_at(blob, 0, blob->size), blob->size);
}

const GxPageMask *
gx_page_mask_unpack(const GxJob *job, const void *bytes, size_t size)
{
	const PackedMask *packed = bytes;
	GxPageMask *mask = GX_NEW(GxPageMask, 1);
	uint64_t used;

	require(size >= sizeof(PackedMask) && packed->page_words <= MAX_PAGE_WORDS);
	*mask = (GxPageMask){.id = packed->id,
						 .recent = (const uint64_t *) (packed + 1),
						 .nrecent = packed->nrecent,
						 .page_words = packed->page_words,
						 .clear_blocks = packed->clear_blocks,
						 .resident = packed->resident != 0};
	used = sizeof(PackedMask) + gx_recent_size(mask);
	require(used <= size && (mask->nrecent == 0 || mask->page_words > 0));
	for (uint32_t i = 0; i < mask->nrecent; i++)
		require(*gx_recent_page(mask, i) <
				(i + 1 < mask->nrecent ? *gx_recent_page(mask, i + 1) : UINT32_MAX));
	if (!mask->resident)
		mask->settled = open_settled((const uint8_t *) bytes + used, size - used);
	else if (job != NULL)
		mask->settled = find_resident(job, mask->id);
	return mask;
}
