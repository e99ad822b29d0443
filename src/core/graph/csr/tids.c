/*
 * tids.c
 *	  Derives the set of a segment's TIDs, and the row of each. Either reads the segment once.
 */
#include "core/graph/csr/tids.h"

#include "core/sort.h"

#define BLOCKS_PER_PIECE 256

/* A set may take this many words for each row, and so many more. */
#define WORDS_PER_ROW 2
#define SPARE_WORDS 65536

typedef struct TidBuild
{
	const GxGraphReader *reader;
	const GxTidSet *tids;
	uint64_t *offsets; /* to be set, or else */
	uint32_t *rows;
} TidBuild;

static uint32_t
blocks_of(const GxGraphReader *reader)
{
	return GX_CEIL_DIV(reader->footer.rows, GX_GRAPH_BLOCK_ROWS);
}

static void
note_tid(const TidBuild *build, GxTid tid, uint32_t row)
{
	const GxTidSet *tids = build->tids;
	size_t word = (size_t) GX_TID_BLOCK(tid) * tids->page_words + GX_TID_OFFSET(tid) / 64;

	if (GX_TID_BLOCK(tid) >= tids->pages)
		gx_fail(GX_ERROR_CORRUPT, "a graph segment has a row past its last page");
	if (build->offsets != NULL)
		__atomic_fetch_or(&build->offsets[word], (uint64_t) 1 << tid % 64, __ATOMIC_RELAXED);
	else
		build->rows[gx_tid_rank(tids, tid)] = row;
}

GX_HOT static void
note_blocks(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const TidBuild *build = arg;

	for (uint32_t number = (uint32_t) begin; number < end; number++)
	{
		const GxGraphBlock *block = gx_graph_block(build->reader, number);
		uint32_t first = number * GX_GRAPH_BLOCK_ROWS;
		uint32_t count = GX_MIN(build->reader->footer.rows - first, GX_GRAPH_BLOCK_ROWS);

		for (uint32_t slot = 0; slot < count; slot++)
			note_tid(build, gx_graph_block_tid(block, slot), first + slot);
	}
}

/* Enough words for the widest offsets of any block. */
static uint32_t
page_words_of(const GxGraphReader *reader)
{
	int width = 0;

	for (uint32_t block = 0; block < blocks_of(reader); block++)
		width = GX_MAX(width, gx_graph_block(reader, block)->width[GX_FIELD_OFFSET]);
	return (uint32_t) GX_BITMAP_WORDS(1u << GX_MIN(width, 16));
}

static void *
build_set(GxDerived *into, void *arg)
{
	TidBuild *build = arg;
	const GxGraphFooter *footer = &build->reader->footer;
	GxTidSet *tids = gx_derived_alloc(into, sizeof(GxTidSet));
	uint64_t pages = (uint64_t) footer->last_page + 1;
	uint32_t *before;
	uint32_t count = 0;

	tids->page_words = page_words_of(build->reader);
	if (pages * tids->page_words > (uint64_t) footer->rows * WORDS_PER_ROW + SPARE_WORDS)
		return NULL;
	tids->pages = (uint32_t) pages;
	tids->offsets = build->offsets =
		gx_derived_alloc(into, pages * tids->page_words * sizeof(uint64_t));
	tids->before = before = gx_derived_alloc(into, pages * sizeof(uint32_t));
	build->tids = tids;
	gx_parallel_for(blocks_of(build->reader), BLOCKS_PER_PIECE, note_blocks, build);
	for (uint32_t page = 0; page < tids->pages; page++)
	{
		before[page] = count;
		for (uint32_t word = 0; word < tids->page_words; word++)
			count += gx_popcount(gx_tids_on_page(tids, page)[word]);
	}
	return count == footer->rows ? tids : NULL;
}

static void *
build_rows(GxDerived *into, void *arg)
{
	TidBuild *build = arg;

	build->rows = gx_derived_alloc(into, build->reader->footer.rows * sizeof(uint32_t));
	gx_parallel_for(blocks_of(build->reader), BLOCKS_PER_PIECE, note_blocks, build);
	return build->rows;
}

const GxTidSet *
gx_segment_tids(const GxCsr *csr, int segment)
{
	GxDerivedKey key = {"TID set", &csr->segments[segment].data.id, 1};

	return gx_derive(csr->job, &key, build_set, &(TidBuild){&csr->keys.readers[segment]});
}

const uint32_t *
gx_segment_rows_by_tid(const GxCsr *csr, int segment, const GxTidSet *tids)
{
	GxDerivedKey key = {"rows by TID", &csr->segments[segment].data.id, 1};

	return gx_derive(csr->job, &key, build_rows, &(TidBuild){&csr->keys.readers[segment], tids});
}

static void *
build_pages(GxDerived *into, void *arg)
{
	const GxGraphReader *reader = arg;
	uint64_t *order = gx_derived_alloc(into, reader->footer.rows * sizeof(uint64_t));

	for (uint32_t row = 0; row < reader->footer.rows; row++)
		order[row] = (uint64_t) GX_TID_BLOCK(gx_segment_tid(reader, row)) << 32 | row;
	gx_radix_sort(order, reader->footer.rows, 32 + gx_bit_width(reader->footer.last_page));
	return order;
}

const uint64_t *
gx_segment_rows_by_page(const GxCsr *csr, int segment)
{
	GxDerivedKey key = {"rows by page", &csr->segments[segment].data.id, 1};

	return gx_derive(csr->job, &key, build_pages, (void *) &csr->keys.readers[segment]);
}
