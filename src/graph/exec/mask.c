/*
 * mask.c
 *	  Runs the scans that come before a join, and turns their rows into masks.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"

#include "graph/exec/scan.h"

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
static GxSettledMask *
empty_mask(BlockNumber blocks)
{
	uint64 words = GX_BITMAP_WORDS(blocks);
	uint64 size =
		sizeof(GxSettledMask) + (2 * words + (uint64) blocks * PAGE_WORDS) * sizeof(uint64);
	GxSettledMask *mask = gx_alloc_zero(size);
	uint64 *uncertain = (uint64 *) (mask + 1);

	*mask = (GxSettledMask){size, blocks, blocks, PAGE_WORDS};
	for (BlockNumber block = 0; block < blocks; block++)
	{
		gx_bit_set(uncertain, block);
		uncertain[words + block / 64] = block / 64 * 64;
	}
	return mask;
}

static uint64 *
page_bits(GxSettledMask *mask, BlockNumber block)
{
	return (uint64 *) (mask + 1) + 2 * GX_BITMAP_WORDS(mask->blocks) + (uint64) block * PAGE_WORDS;
}

GxPageMask *
gx_join_scan_leaf(PlanState *plan, Relation masked, GxRowValues *values, int relation, int leaf)
{
	BlockNumber blocks = masked != NULL ? RelationGetNumberOfBlocks(masked) : 0;
	GxSettledMask *mask = empty_mask(blocks);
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
	return gx_page_mask_of(mask);
}
