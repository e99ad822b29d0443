/*
 * tids.h
 *	  Finds a segment's rows by their TIDs, though it stores them by source.
 */
#ifndef GX_CORE_GRAPH_CSR_TIDS_H
#define GX_CORE_GRAPH_CSR_TIDS_H

#include "core/graph/csr/csr.h"

/* The TIDs of a segment's rows, dead or not. A TID's rank is the number of smaller ones. */
typedef struct GxTidSet
{
	const uint64_t *offsets; /* [pages * page_words]: a bit for each */
	const uint32_t *before;	 /* [pages]: the rank of a page's first */
	uint32_t pages;
	uint32_t page_words;
} GxTidSet;

/* Returns NULL if the TIDs are spread too thinly for a bitmap, or if one of them repeats. */
extern const GxTidSet *gx_segment_tids(const GxCsr *csr, int segment);

/* The number of the row with each rank. This takes 4 bytes a row, where the set takes 3 bits. */
extern const uint32_t *gx_segment_rows_by_tid(const GxCsr *csr, int segment, const GxTidSet *tids);

/* Each row's page << 32 | its number, ascending. This suits a small segment of a large table. */
extern const uint64_t *gx_segment_rows_by_page(const GxCsr *csr, int segment);

static inline GxTid
gx_segment_tid(const GxGraphReader *reader, uint32_t row)
{
	return gx_graph_block_tid(gx_graph_block(reader, row / GX_GRAPH_BLOCK_ROWS),
							  row % GX_GRAPH_BLOCK_ROWS);
}

static inline const uint64_t *
gx_tids_on_page(const GxTidSet *tids, uint32_t page)
{
	return tids->offsets + (size_t) page * tids->page_words;
}

/* The rank of a TID that is in the set. */
static inline uint32_t
gx_tid_rank(const GxTidSet *tids, GxTid tid)
{
	const uint64_t *words = gx_tids_on_page(tids, GX_TID_BLOCK(tid));
	uint32_t offset = GX_TID_OFFSET(tid);
	uint32_t rank = tids->before[GX_TID_BLOCK(tid)];

	for (uint32_t word = 0; word < offset / 64; word++)
		rank += gx_popcount(words[word]);
	return rank + gx_popcount(words[offset / 64] & (((uint64_t) 1 << offset % 64) - 1));
}

#endif
