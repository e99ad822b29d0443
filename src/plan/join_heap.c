/*
 * join_heap.c
 *	  Where a join that runs as a pattern reads the heap: for filters, and for other columns.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"

#include "plan/join_heap.h"

#define PAGE_WORDS GX_BITMAP_WORDS(MaxHeapTuplesPerPage + 1)

/* An index knows a row by the root of its HOT chain, while a scan gives the version's own TID. */
static void
move_bits_to_roots(Relation heap, BlockNumber block, uint64 *bits)
{
	OffsetNumber roots[MaxHeapTuplesPerPage];
	uint64 versions[PAGE_WORDS];
	Buffer buffer = ReadBuffer(heap, block);

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	heap_get_root_tuples(BufferGetPage(buffer), roots);
	UnlockReleaseBuffer(buffer);
	memcpy(versions, bits, sizeof(versions));
	memset(bits, 0, sizeof(versions));
	for (uint32 word = 0; word < PAGE_WORDS; word++)
		for (; versions[word] != 0; versions[word] &= versions[word] - 1)
			gx_bit_set(bits, roots[word * 64 + gx_lowest_bit(versions[word]) - 1]);
}

/* A mask with a bitmap for each page, all of them empty. */
static GxPageMask *
empty_mask(BlockNumber blocks)
{
	uint64 words = GX_BITMAP_WORDS(blocks);
	uint64 size = sizeof(GxPageMask) + (2 * words + (uint64) blocks * PAGE_WORDS) * sizeof(uint64);
	GxPageMask *mask = gx_alloc_zero(size);
	uint64 *suspect = (uint64 *) (mask + 1);

	*mask = (GxPageMask){size, blocks, blocks, PAGE_WORDS};
	for (BlockNumber block = 0; block < blocks; block++)
	{
		gx_bit_set(suspect, block);
		suspect[words + block / 64] = block / 64 * 64;
	}
	return mask;
}

static uint64 *
page_bits(GxPageMask *mask, BlockNumber block)
{
	return (uint64 *) (mask + 1) + 2 * GX_BITMAP_WORDS(mask->blocks) + (uint64) block * PAGE_WORDS;
}

GxPageMask *
gx_join_scan_leaf(PlanState *plan, Relation masked, GxRowValues *values, int relation, int leaf)
{
	BlockNumber blocks = masked != NULL ? RelationGetNumberOfBlocks(masked) : 0;
	GxPageMask *mask = empty_mask(blocks);
	MemoryContext caller = MemoryContextSwitchTo(plan->state->es_query_cxt);
	static const uint64 none[PAGE_WORDS];

	for (TupleTableSlot *slot = ExecProcNode(plan); !TupIsNull(slot); slot = ExecProcNode(plan))
	{
		GxTid tid;

		slot_getallattrs(slot);
		tid = gx_tid_from_pointer((ItemPointer) DatumGetPointer(slot->tts_values[GX_SCANNED_TID]));
		if (GX_TID_BLOCK(tid) < blocks)
			gx_bit_set(page_bits(mask, GX_TID_BLOCK(tid)), GX_TID_OFFSET(tid));
		if (values != NULL)
			gx_row_values_add(values, relation, (GxRowPlace){leaf, tid}, slot);
	}
	MemoryContextSwitchTo(caller);
	for (BlockNumber block = 0; block < blocks; block++)
	{
		CHECK_FOR_INTERRUPTS();
		if (memcmp(page_bits(mask, block), none, sizeof(none)) != 0)
			move_bits_to_roots(masked, block, page_bits(mask, block));
	}
	return mask;
}

typedef struct Candidate
{
	GxTid tid;
	int leaf;
	bool version; /* the TID is the visible version's own, not its HOT chain's */
} Candidate;

typedef struct Fetcher
{
	IndexFetchTableData *table; /* NULL until it is needed */
	TupleTableSlot *slot;
	GxTid held; /* the row in the slot, or 0 */
} Fetcher;

struct GxEdgeRows
{
	const GxQuery *query;
	const GxQueryInput *input;
	MemoryContext context;
	Fetcher *fetchers; /* one for each leaf */
	bool sought;
	GxKey ends[2];
	GxBuffer candidates;
	size_t next;
};

GxEdgeRows *
gx_edge_rows_begin(const GxQuery *query, const GxQueryInput *input)
{
	GxEdgeRows *rows = palloc0(sizeof(GxEdgeRows));

	rows->query = query;
	rows->input = input;
	rows->context = CurrentMemoryContext;
	rows->fetchers = palloc0(input->tree->nleaves * sizeof(Fetcher));
	gx_buffer_init(&rows->candidates);
	gx_buffer_extend(&rows->candidates, 0);
	return rows;
}

void
gx_edge_rows_end(GxEdgeRows *rows)
{
	for (int leaf = 0; leaf < rows->input->tree->nleaves; leaf++)
		if (rows->fetchers[leaf].table != NULL)
		{
			ExecDropSingleTupleTableSlot(rows->fetchers[leaf].slot);
			table_index_fetch_end(rows->fetchers[leaf].table);
		}
}

static void
add_candidates(GxEdgeRows *rows, int leaf, int segment)
{
	const GxGraphKeys *keys = &rows->query->keys;
	const GxGraphReader *reader = &keys->readers[segment];
	const GxPageMask *mask = gx_query_mask(rows->input, leaf);
	uint32 first;
	uint32 count = gx_graph_keys_find_edge(keys, segment, rows->ends, &first);

	for (uint32 number = first; number < first + count; number++)
	{
		const GxGraphBlock *block = gx_graph_block(reader, number / GX_GRAPH_BLOCK_ROWS);
		Candidate candidate = {gx_graph_block_tid(block, number % GX_GRAPH_BLOCK_ROWS), leaf};

		if (!gx_graph_row_dead(reader, number) &&
			(mask == NULL || gx_page_mask_test(mask, candidate.tid) == GX_VISIBLE))
			gx_sink_write(&rows->candidates.sink, &candidate, sizeof(candidate));
	}
}

void
gx_edge_rows_seek(GxEdgeRows *rows, GxKey source, GxKey target)
{
	rows->next = 0;
	if (rows->sought && rows->ends[GX_SOURCE] == source && rows->ends[GX_TARGET] == target)
		return;
	rows->sought = true;
	rows->ends[GX_SOURCE] = source;
	rows->ends[GX_TARGET] = target;
	rows->candidates.sink.size = 0;
	for (int leaf = 0; leaf < rows->input->tree->nleaves; leaf++)
		for (int i = 0; i < gx_query_segment_count(rows->input, leaf); i++)
			add_candidates(rows, leaf, gx_query_segment(rows->input, leaf, i));
}

void
gx_edge_rows_seek_row(GxEdgeRows *rows, GxRowPlace row)
{
	rows->next = 0;
	rows->candidates.sink.size = 0;
	*(Candidate *) gx_buffer_extend(&rows->candidates, sizeof(Candidate)) =
		(Candidate){row.tid, row.leaf, true};
}

static bool
fetch(GxEdgeRows *rows, Candidate candidate)
{
	Fetcher *fetcher = &rows->fetchers[candidate.leaf];
	ItemPointerData pointer;
	bool again = false;
	bool found;

	if (fetcher->table == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(rows->context);

		fetcher->table = table_index_fetch_begin(rows->input->parts[candidate.leaf].heap);
		fetcher->slot = table_slot_create(rows->input->parts[candidate.leaf].heap, NULL);
		MemoryContextSwitchTo(caller);
	}
	if (fetcher->held == candidate.tid)
		return true;
	gx_tid_to_pointer(candidate.tid, &pointer);
	found = candidate.version
				? table_tuple_fetch_row_version(fetcher->table->rel, &pointer,
												rows->query->snapshot, fetcher->slot)
				: table_index_fetch_tuple(fetcher->table, &pointer, rows->query->snapshot,
										  fetcher->slot, &again, NULL);
	fetcher->held = found ? candidate.tid : 0;
	return found;
}

TupleTableSlot *
gx_edge_rows_next(GxEdgeRows *rows, int *leaf)
{
	while (rows->next < rows->candidates.sink.size / sizeof(Candidate))
	{
		Candidate candidate = ((const Candidate *) rows->candidates.bytes)[rows->next++];

		if (fetch(rows, candidate))
		{
			*leaf = candidate.leaf;
			return rows->fetchers[candidate.leaf].slot;
		}
	}
	return NULL;
}
