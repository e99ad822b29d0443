/*
 * vacuum.c
 *	  Removes dead rows by writing tombstones, and tidies the index after VACUUM.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "storage/lmgr.h"

#include "store/mask.h"

#define TID_BATCH 1024

/* One pass over the rows of an index. */
typedef struct Sweep
{
	Relation index;
	const GxFormat *format;
	IndexBulkDeleteCallback is_dead;
	void *arg;
	double removed;
} Sweep;

/* Writes a whole tombstone blob. */
void
gx_tombstones_write(const GxFormat *format, const GxSegment *segment, const uint64 *dead,
					GxSink *out)
{
	gx_sink_write(out, dead, GX_BITMAP_WORDS(segment->rows) * sizeof(uint64));
	if (format->describe_dead != NULL)
		format->describe_dead(segment, dead, out);
}

/* Asks about each live row, adds those that are dead to the bitmap, and counts them. */
static uint32
find_dead_rows(const Sweep *sweep, const GxSegment *segment, uint64 *dead)
{
	GxTid tids[TID_BATCH];
	uint32 found = 0;

	for (uint32 first = 0; first < segment->rows; first += TID_BATCH)
	{
		uint32 count = Min(TID_BATCH, segment->rows - first);

		gx_delay_point();
		sweep->format->tids(segment, first, count, tids);
		for (uint32 i = 0; i < count; i++)
		{
			ItemPointerData pointer;

			gx_tid_to_pointer(tids[i], &pointer);
			if (!gx_bit_test(dead, first + i) && sweep->is_dead(&pointer, sweep->arg))
			{
				gx_bit_set(dead, first + i);
				found++;
			}
		}
	}
	return found;
}

/* Publishes a segment's new tombstones, or its end if no row is left. */
static void
bury(const Sweep *sweep, const GxEntry *entry, GxSegment *segment, const uint64 *dead, uint32 found)
{
	GxEntry updated = *entry;
	GxChange change = {.removed = entry, .nremoved = 1, .removes_rows = true};
	size_t memory = gx_maintenance_memory();

	gx_write_begin(sweep->index);
	updated.dead += found;
	if (updated.dead < updated.rows)
	{
		GxSink *out = gx_blob_begin(sweep->index);

		/* describe_dead may read all of the segment, which a mirror would keep in memory. */
		if (sweep->format->describe_dead != NULL && entry->data.size > memory)
			gx_segments_load(sweep->index, entry, 1, memory, segment);
		gx_tombstones_write(sweep->format, segment, dead, out);
		updated.tombstones = gx_blob_end(out);
		change.added = &updated;
	}
	gx_meta_publish(sweep->index, &change);
	gx_blob_retire(sweep->index, &entry->tombstones);
	if (change.added == NULL)
		gx_blob_retire(sweep->index, &entry->data);
	gx_write_end(sweep->index);
}

/* Sweeps a locked segment. */
static void
sweep_segment(Sweep *sweep, const GxEntry *entry)
{
	MemoryContext outer = gx_scratch_begin();
	GxSegment segment = {.rows = entry->rows, .dead = entry->dead};
	uint64 *dead = GX_NEW_ZERO(uint64, GX_BITMAP_WORDS(entry->rows));
	uint32 found;

	segment.data = gx_mirror_blob(gx_mirror_stored(sweep->index, &entry->data));
	if (entry->dead > 0)
	{
		segment.tombstones = gx_mirror_blob(gx_mirror_stored(sweep->index, &entry->tombstones));
		gx_blob_copy(&segment.tombstones, 0, GX_BITMAP_WORDS(entry->rows) * sizeof(uint64), dead);
	}
	found = find_dead_rows(sweep, &segment, dead);
	if (found > 0)
		bury(sweep, entry, &segment, dead, found);
	sweep->removed += found;
	gx_scratch_end(outer);
}

/* In this order, since after a full disk the orphans may be the only room there is. */
static void
reclaim_and_flush(Relation index)
{
	gx_reclaim_orphans(index);
	gx_flush(index, 0, true);
}

/* A segment with rows from before start that is not among those swept, or NULL. */
static const GxEntry *
next_unswept(const GxMeta *meta, uint64 start, const GxBlobRef *swept, int nswept)
{
	for (uint32 i = 0; i < meta->nsegments; i++)
	{
		bool skip = meta->segments[i].born >= start;

		for (int j = 0; j < nswept && !skip; j++)
			skip = gx_id_equal(swept[j].id, meta->segments[i].data.id);
		if (!skip)
			return &meta->segments[i];
	}
	return NULL;
}

/*
 * Asks about every row that the index holds now. Merges go on meanwhile, but a swept segment
 * stays locked, so that its rows do not come up again in another.
 */
static void
sweep_index(Sweep *sweep)
{
	GxBlobRef swept[GX_MAX_SEGMENTS + 1]; /* one more may be in the making at the start */
	int nswept = 0;
	const GxEntry *entry;
	uint64 start;
	GxMeta meta;

	reclaim_and_flush(sweep->index);
	gx_meta_read(sweep->index, &meta);
	start = meta.changes;
	while ((entry = next_unswept(&meta, start, swept, nswept)) != NULL)
	{
		GxBlobRef data = entry->data;

		LockPage(sweep->index, data.first, ExclusiveLock);
		gx_meta_read(sweep->index, &meta);
		entry = gx_meta_find(&meta, data.id);
		if (entry == NULL)
		{
			UnlockPage(sweep->index, data.first, ExclusiveLock);
			continue;
		}
		sweep_segment(sweep, entry);
		swept[nswept++] = data;
	}
	while (nswept > 0)
		UnlockPage(sweep->index, swept[--nswept].first, ExclusiveLock);
}

IndexBulkDeleteResult *
gx_bulk_delete(IndexVacuumInfo *info, IndexBulkDeleteResult *stats,
			   IndexBulkDeleteCallback callback, void *arg)
{
	Sweep sweep = {info->index, gx_store_method(info->index)->format, callback, arg, 0};

	if (stats == NULL)
		stats = palloc0(sizeof(IndexBulkDeleteResult));
	sweep_index(&sweep);
	stats->tuples_removed += sweep.removed;
	return stats;
}

/* Lists the dead line pointers of the pages that are not all-visible, in order. */
static void
list_dead_pointers(Relation heap, BufferAccessStrategy strategy, GxBuffer *tids)
{
	const GxPageMask *mask = gx_suspect_pages(heap);

	for (BlockNumber block = gx_mask_next_suspect(mask, 0); block < mask->blocks;
		 block = gx_mask_next_suspect(mask, block + 1))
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

	reclaim_and_flush(index);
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
