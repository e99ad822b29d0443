/*
 * cleanup.c
 *	  Tidies an index at the end of VACUUM: flushes, merges, frees blocks and counts them.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"

#include "compat.h"
#include "store/analysis.h"
#include "store/context.h"
#include "store/pages/meta.h"
#include "store/pages/space.h"
#include "store/settings.h"
#include "store/visibility/map.h"
#include "store/write/write.h"

/* Lists the dead line pointers of the pages that are not all-visible, in order. */
static void
list_dead_pointers(Relation heap, BufferAccessStrategy strategy, GxBuffer *tids)
{
	const GxSettledMask *mask = gx_uncertain_pages(heap);

	for (BlockNumber block = gx_mask_next_uncertain(mask, 0); block < mask->blocks;
		 block = gx_mask_next_uncertain(mask, block + 1))
	{
		Buffer buffer;
		Page page;

		gx_delay_point();
		buffer = ReadBufferExtended(heap, MAIN_FORKNUM, block, RBM_NORMAL, strategy);
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		page = BufferGetPage(buffer);
		for (uint32 offset = FirstOffsetNumber; offset <= PageGetMaxOffsetNumber(page); offset++)
			if (ItemIdIsDead(PageGetItemId(page, offset)))
				gx_sink_write(&tids->sink, &(GxTid){GX_TID(block, offset)}, sizeof(GxTid));
		UnlockReleaseBuffer(buffer);
	}
}

static int
compare_tids(const void *a, const void *b)
{
	return (*(const GxTid *) a > *(const GxTid *) b) - (*(const GxTid *) a < *(const GxTid *) b);
}

static bool
is_listed(ItemPointer pointer, void *arg)
{
	const GxBuffer *tids = arg;
	GxTid tid = gx_tid_from_pointer(pointer);

	return bsearch(&tid, tids->bytes, tids->sink.size / sizeof(GxTid), sizeof(GxTid),
				   compare_tids) != NULL;
}

/*
 * With few dead rows VACUUM prunes the heap but leaves the indexes alone. Statistics that count
 * rows must be exact after it all the same, so this removes the pruned rows.
 */
static IndexBulkDeleteResult *
remove_pruned_rows(IndexVacuumInfo *info)
{
	IndexBulkDeleteResult *stats = palloc0(sizeof(IndexBulkDeleteResult));
	MemoryContext outer = gx_scratch_begin();
	Relation heap = table_open(info->index->rd_index->indrelid, NoLock);
	GxBuffer tids;

	gx_buffer_init(&tids);
	list_dead_pointers(heap, info->strategy, &tids);
	table_close(heap, NoLock);
	if (tids.sink.size > 0)
		gx_bulk_delete(info, stats, is_listed, &tids);
	gx_scratch_end(outer);
	return stats;
}

static void
count_rows_and_pages(Relation index, IndexBulkDeleteResult *stats)
{
	BlockNumber blocks;
	uint8 *states = gx_space_states(index, &blocks);
	GxMeta meta;

	gx_meta_read(index, &meta);
	stats->num_index_tuples = 0;
	for (uint32 i = 0; i < meta.nsegments; i++)
		stats->num_index_tuples += meta.segments[i].rows - meta.segments[i].dead;

	stats->num_pages = RelationGetNumberOfBlocks(index);
	stats->pages_deleted = stats->pages_free = 0;
	for (BlockNumber block = 1; block < Min(blocks, stats->num_pages); block++)
	{
		if ((block - 1) % GX_GROUP_BLOCKS == 0)
			continue;
		stats->pages_deleted += states[block] != GX_BLOCK_USED;
		stats->pages_free += states[block] == GX_BLOCK_FREE;
	}
	gx_free(states);
}

IndexBulkDeleteResult *
gx_vacuum_cleanup(IndexVacuumInfo *info, IndexBulkDeleteResult *stats)
{
	Relation index = info->index;
	const GxStoreMethod *method = gx_store_method(index);

	/* Autovacuum's ANALYZE comes round more often than its VACUUM, so it merges too. */
	if (info->analyze_only && !gx_in_autovacuum())
		return stats;
	if (stats == NULL && !info->analyze_only && method->has_statistics != NULL &&
		method->has_statistics(index))
		stats = remove_pruned_rows(info);

	gx_analysis_settle(index);
	gx_reclaim_and_flush(index);
	for (int i = 0; i < GX_MAX_SEGMENTS && gx_merge_once(index, GX_MERGE_VACUUM); i++)
		CHECK_FOR_INTERRUPTS();
	gx_space_release(index);

	if (info->analyze_only)
		return stats;
	if (stats == NULL)
		stats = palloc0(sizeof(IndexBulkDeleteResult));
	count_rows_and_pages(index, stats);
	return stats;
}
