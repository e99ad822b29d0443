/*
 * vacuum.c
 *	  Removes dead rows by writing tombstones.
 */
#include "postgres.h"

#include "storage/lmgr.h"

#include "compat.h"
#include "store/context.h"
#include "store/pages/blob.h"
#include "store/pages/meta.h"
#include "store/pages/space.h"
#include "store/read/copy.h"
#include "store/write/write.h"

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
bury(const Sweep *sweep, const GxManifestEntry *entry, const uint64 *dead, uint32 found)
{
	GxManifestEntry updated = *entry;
	GxChange change = {.removed = entry, .nremoved = 1, .removes_rows = true};

	gx_write_begin(sweep->index);
	updated.dead += found;
	if (updated.dead < updated.rows)
	{
		GxSink *out = gx_blob_begin(sweep->index);

		gx_sink_write(out, dead, GX_BITMAP_WORDS(entry->rows) * sizeof(uint64));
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
sweep_segment(Sweep *sweep, const GxManifestEntry *entry)
{
	MemoryContext outer = gx_scratch_begin();
	GxSegment segment = {.rows = entry->rows, .dead = entry->dead};
	uint64 *dead = GX_NEW_ZERO(uint64, GX_BITMAP_WORDS(entry->rows));
	uint32 found;

	segment.data = gx_copy_blob(gx_copy_stored(sweep->index, &entry->data));
	if (entry->dead > 0)
	{
		segment.tombstones = gx_copy_blob(gx_copy_stored(sweep->index, &entry->tombstones));
		gx_blob_copy(&segment.tombstones, 0, GX_BITMAP_WORDS(entry->rows) * sizeof(uint64), dead);
	}
	found = find_dead_rows(sweep, &segment, dead);
	if (found > 0)
		bury(sweep, entry, dead, found);
	sweep->removed += found;
	gx_scratch_end(outer);
}

/* In this order, since after a full disk the orphans may be the only room there is. */
void
gx_reclaim_and_flush(Relation index)
{
	gx_reclaim_orphans(index);
	gx_flush(index, 0, true);
}

/* A segment with rows from before start that is not among those swept, or NULL. */
static const GxManifestEntry *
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
	const GxManifestEntry *entry;
	uint64 start;
	GxMeta meta;

	gx_reclaim_and_flush(sweep->index);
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
