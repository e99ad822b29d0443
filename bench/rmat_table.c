/*
 * rmat_table.c
 *	  Frozen heap pages and their visibility map, with a thread for each file.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/visibilitymapdefs.h"
#include "storage/checksum.h"
#include "storage/checksum_impl.h"

#include "rmat_table.h"
#include "unit/unit.h"

/* PostgreSQL's is in a library that this program does not link. */
#undef snprintf

#define HEADER_SIZE MAXALIGN(SizeofHeapTupleHeader)
#define TUPLE_SIZE(table) (HEADER_SIZE + (table)->columns * sizeof(int32))
#define ROWS_PER_PAGE(table)                                                                       \
	((BLCKSZ - SizeOfPageHeaderData) / (MAXALIGN(TUPLE_SIZE(table)) + sizeof(ItemIdData)))
#define MAX_WEIGHT 255
#define BLOCKS_PER_BYTE (BITS_PER_BYTE / BITS_PER_HEAPBLOCK)
#define BLOCKS_PER_MAP_PAGE ((BLCKSZ - MAXALIGN(SizeOfPageHeaderData)) * BLOCKS_PER_BYTE)
#define PAGES_PER_WRITE 32

typedef struct Table
{
	const char *path;
	uint64 rows;
	RowAt row_at;
	int columns;
	uint64 blocks;
} Table;

typedef void (*FillPage)(const Table *table, char *page, BlockNumber block);

static void
fill_heap_page(const Table *table, char *page, BlockNumber block)
{
	PageHeader header = (PageHeader) page;
	uint64 first = block * ROWS_PER_PAGE(table);

	header->pd_flags = PD_ALL_VISIBLE;
	for (uint64 i = 0; i < Min(ROWS_PER_PAGE(table), table->rows - first); i++)
	{
		uint64 row = table->row_at(first + i);
		int32 columns[] = {(int32) (row >> 32), (int32) row,
						   (int32) (1 + gx_mix(row) % MAX_WEIGHT)};
		HeapTupleHeader tuple;

		header->pd_lower += sizeof(ItemIdData);
		header->pd_upper -= MAXALIGN(TUPLE_SIZE(table));
		ItemIdSetNormal(&header->pd_linp[i], header->pd_upper, TUPLE_SIZE(table));
		tuple = (HeapTupleHeader) (page + header->pd_upper);
		HeapTupleHeaderSetXmin(tuple, FrozenTransactionId);
		ItemPointerSet(&tuple->t_ctid, block, FirstOffsetNumber + i);
		tuple->t_infomask2 = table->columns;
		tuple->t_infomask = HEAP_XMIN_FROZEN | HEAP_XMAX_INVALID;
		tuple->t_hoff = HEADER_SIZE;
		memcpy((char *) tuple + HEADER_SIZE, columns, table->columns * sizeof(int32));
	}
}

static void
fill_map_page(const Table *table, char *page, BlockNumber block)
{
	uint8 *map = (uint8 *) page + MAXALIGN(SizeOfPageHeaderData);

	for (uint64 i = 0; i < Min(BLOCKS_PER_MAP_PAGE, table->blocks - block * BLOCKS_PER_MAP_PAGE);
		 i++)
		map[i / BLOCKS_PER_BYTE] |= VISIBILITYMAP_VALID_BITS
									<< i % BLOCKS_PER_BYTE * BITS_PER_HEAPBLOCK;
}

static void
write_pages(const Table *table, const char *suffix, FillPage fill, uint64 first, uint64 end)
{
	char *buffer = GX_NEW(char, (size_t) PAGES_PER_WRITE *BLCKSZ);
	char path[MAXPGPATH];
	FILE *file;

	snprintf(path, sizeof(path), "%s%s", table->path, suffix);
	file = fopen(path, "wb");
	CHECK(file != NULL, "cannot create %s", path);
	setvbuf(file, buffer, _IOFBF, (size_t) PAGES_PER_WRITE * BLCKSZ);
	for (BlockNumber block = first; block < end; block++)
	{
		PGAlignedBlock page = {0};
		PageHeader header = (PageHeader) page.data;

		header->pd_lower = SizeOfPageHeaderData;
		header->pd_upper = header->pd_special = BLCKSZ;
		header->pd_pagesize_version = BLCKSZ | PG_PAGE_LAYOUT_VERSION;
		fill(table, page.data, block);
		header->pd_checksum = pg_checksum_page(page.data, block);
		fwrite(page.data, BLCKSZ, 1, file);
	}
	CHECK(!ferror(file) && fclose(file) == 0, "cannot write %s", path);
}

static void
write_segment(void *arg, uint64_t segment, uint64_t end, int thread)
{
	const Table *table = arg;
	char suffix[16] = "";

	if (segment > 0)
		snprintf(suffix, sizeof(suffix), ".%u", (unsigned) segment);
	write_pages(table, suffix, fill_heap_page, segment * RELSEG_SIZE,
				Min((segment + 1) * RELSEG_SIZE, table->blocks));
}

void
write_table(const char *path, uint64_t rows, RowAt row_at, bool weighted)
{
	Table table = {path, rows, row_at, weighted ? 3 : 2};

	table.blocks = GX_CEIL_DIV(rows, ROWS_PER_PAGE(&table));
	gx_parallel_for((table.blocks + RELSEG_SIZE - 1) / RELSEG_SIZE, 1, write_segment, &table);
	write_pages(&table, "_vm", fill_map_page, 0,
				(table.blocks + BLOCKS_PER_MAP_PAGE - 1) / BLOCKS_PER_MAP_PAGE);
}
