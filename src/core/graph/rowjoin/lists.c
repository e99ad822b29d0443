/*
 * lists.c
 *	  Orders a run's rows by two columns: a counting sort into buckets, and then a sort of those.
 *
 * Both sorts are stable, so equal entries are in the order of their rows on any number of threads.
 */
#include "core/graph/rowjoin/tables.h"
#include "core/graph/segment/write.h"
#include "core/sort.h"

/* Each id of the range has a bucket while there are at most this many for each row. */
#define DIRECT_SPARSITY 4

#define ROWS_PER_PIECE 16384
#define ROWS_PER_FILTER_WORD 8

typedef struct Ordering
{
	uint32_t nrows;
	const GxHostColumn *first; /* the id, or without one the key */
	const GxHostColumn *second;
	const GxHostColumn *far;
	bool has_ids;

	GxRowList list;
	uint32_t *starts;
	uint32_t *rows;
	GxKey *ids;
	GxKey *keys;
	GxKey *far_ends;
	uint64_t *pairs;
} Ordering;

static void
choose_buckets(Ordering *work)
{
	GxInterval range = work->first->range;
	uint64_t span;

	/* Without ids, the rows whose key is NULL are listed too. */
	if (!work->has_ids && (range.may & GX_MAY_BE_NULL))
		range = gx_hull(range, gx_exactly(0));
	span = range.may & GX_MAY_BE_VALUE ? (uint64_t) range.high - (uint64_t) range.low : 0;
	work->list.least = range.low;
	if (span / DIRECT_SPARSITY > work->nrows || span > INT32_MAX || !work->has_ids)
		work->list.shift = (uint32_t) GX_MAX(
			gx_bit_width(span) - (work->has_ids ? gx_bit_width((uint64_t) work->first->distinct)
												: GX_MIN(gx_bit_width(work->nrows) + 1, 12)),
			1);
	/* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it misses the GX_MAX */
	work->list.buckets = (uint32_t) (span >> work->list.shift) + 1;
	work->list.pair_mask = (1u << gx_bit_width(work->nrows / ROWS_PER_FILTER_WORD)) - 1;
}

/* Takes an array from a block, or with no bytes just adds up the block's size. */
static void *
carve(GxRowBlock *block, bool wanted, size_t size)
{
	size_t start = block->size;

	block->size += wanted ? GX_ROUND_UP(size, 8) : 0;
	return wanted && block->bytes != NULL ? (void *) (block->bytes + start) : NULL;
}

static void
lay_out(Ordering *work, GxRowBlock *block)
{
	size_t rows = work->nrows;

	block->size = 0;
	work->starts = carve(block, true, (work->list.buckets + (size_t) 2) * sizeof(uint32_t));
	work->rows = carve(block, true, rows * sizeof(uint32_t));
	work->ids = carve(block, work->has_ids && work->list.shift > 0, rows * sizeof(GxKey));
	work->keys = carve(block, true, rows * sizeof(GxKey));
	work->far_ends = carve(block, work->far != NULL, rows * sizeof(GxKey));
	work->pairs =
		carve(block, work->has_ids, (work->list.pair_mask + (size_t) 1) * sizeof(uint64_t));
}

/* Counts the rows of each bucket, or with place puts them there. */
static void
distribute(const Ordering *work, uint32_t *ends, bool place)
{
	const GxRowColumn *column = &work->first->column;
	const uint8_t *marks = work->has_ids ? column->marks : NULL;

	for (uint32_t row = 0; row < work->nrows; row++)
	{
		uint32_t at;

		if (row % (1 << 20) == 0)
			gx_check_cancel();
		if (marks != NULL && marks[row] == GX_MARK_NULL)
			continue;
		at = ends[((uint64_t) column->values[row] - (uint64_t) work->list.least) >>
				  work->list.shift]++;
		if (place)
			work->rows[at] = row;
	}
}

static void
write_entry(const Ordering *work, uint32_t entry, const GxKey *sorted)
{
	work->keys[entry] = sorted[1];
	work->rows[entry] = (uint32_t) sorted[2];
	if (work->ids != NULL)
		work->ids[entry] = sorted[0];
	if (work->far_ends != NULL)
		work->far_ends[entry] = work->far->column.values[sorted[2]];
	if (work->pairs != NULL)
		gx_pairs_add(work->pairs, work->list.pair_mask, gx_pair_hash(sorted[0], sorted[1]));
}

/* Sorts the buckets that start among some entries. */
static void
sort_buckets(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Ordering *work = arg;
	uint32_t first =
		work->starts[gx_lower_bound(work->starts, 0, work->list.buckets, (uint32_t) begin)];
	uint32_t last =
		work->starts[gx_lower_bound(work->starts, 0, work->list.buckets, (uint32_t) end)];
	GxGraphRow *items = GX_NEW(GxGraphRow, last - first);

	for (uint32_t entry = first; entry < last; entry++)
	{
		uint32_t row = work->rows[entry];

		items[entry - first] =
			(GxGraphRow){{work->first->column.values[row], work->second->column.values[row], row}};
	}
	gx_graph_sort(items, last - first);
	for (uint32_t entry = first; entry < last; entry++)
		write_entry(work, entry, items[entry - first].key);
	gx_free(items);
}

static void *
order_rows(GxDerived *into, void *arg)
{
	Ordering *work = arg;
	GxHostList *host = gx_run_alloc(into, sizeof(GxHostList));
	GxRowList *list = &work->list;

	choose_buckets(work);
	lay_out(work, &host->block);
	host->block.bytes = gx_run_alloc(into, host->block.size);
	lay_out(work, &host->block);
	distribute(work, work->starts + 1, false);
	gx_running_sums(work->starts + 1, list->buckets, 0);
	distribute(work, work->starts + 1, true);
	list->entries = work->starts[list->buckets];
	gx_parallel_for(list->entries, ROWS_PER_PIECE, sort_buckets, work);
	list->starts = work->has_ids ? work->starts : NULL;
	list->ids = work->ids;
	list->keys = work->keys;
	list->far_ends = work->far_ends;
	list->rows = work->rows;
	list->pairs = work->pairs;
	host->list = *list;
	return host;
}

static GxHostList
find_list(GxHostTables *tables, GxHostRun *run, uint32_t id, uint32_t key)
{
	Ordering work = {run->rows, .has_ids = id != GX_NO_COLUMN};
	GxDerivedKey name;
	GxHostList host = {{.entries = run->rows}};

	if (key == GX_NO_COLUMN)
		return host;
	work.second = gx_run_column(tables, run, key);
	work.first = work.has_ids ? gx_run_column(tables, run, id) : work.second;
	if (run->given == NULL && id <= GX_TARGET && key > GX_TARGET)
		work.far = gx_run_column(tables, run, GX_TARGET - id);
	if (work.far != NULL && work.far->column.marks != NULL)
		work.far = NULL;
	host = *(const GxHostList *) gx_run_derive(tables, run, &name, "ordered rows", id << 8 | key,
											   order_rows, &work);
	host.block.key = name;
	return host;
}

const GxHostList *
gx_run_list(GxHostTables *tables, GxHostRun *run, uint32_t id, uint32_t key)
{
	uint16_t order = (uint16_t) (id << 8 | key);
	GxHostList *host;

	for (uint32_t i = 0; i < run->nlists; i++)
		if (run->orders[i] == order)
			return run->lists[i];
	host = GX_NEW(GxHostList, 1);
	*host = find_list(tables, run, id, key);
	if (run->nlists < GX_ROW_MAX_INPUTS)
	{
		run->orders[run->nlists] = order;
		run->lists[run->nlists++] = host;
	}
	return host;
}
