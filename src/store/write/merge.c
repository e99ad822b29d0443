/*
 * merge.c
 *	  Chooses segments to merge, and replaces them by one.
 *
 * A merge takes some segment and all smaller ones, once those outweigh it by a factor that
 * depends on who asks. Merges of different segments run side by side.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/proc.h"

#include "store/background.h"
#include "store/context.h"
#include "store/pages/blob.h"
#include "store/pages/meta.h"
#include "store/pages/space.h"
#include "store/settings.h"
#include "store/write/spool.h"
#include "store/write/write.h"

/* An insert leaves merges above this size to VACUUM for as long as it can. */
#define LARGE_MERGE (16 << 20)

/* A merge of no more than this takes a few times as long as starting a worker. */
#define BRIEF_MERGE (1 << 20)

/* With this many segments an insert merges the smallest, whatever their sizes. */
#define CROWDED (GX_MAX_SEGMENTS * 3 / 4)

/* VACUUM rewrites a segment in which this share of the rows is dead. */
#define DEAD_SHARE 0.2

/* Brackets the writing, publishing and retiring of blobs. */
void
gx_write_begin(Relation index)
{
	LockPage(index, GX_LOCK_WRITING, ShareLock);
	gx_space_release(index);
}

void
gx_write_end(Relation index)
{
	UnlockPage(index, GX_LOCK_WRITING, ShareLock);
}

/* The bytes of a segment's live rows. Below some size, all segments cost a query the same. */
static double
weight(const GxManifestEntry *entry, GxMergePolicy policy)
{
	double live = (double) entry->data.size * (entry->rows - entry->dead) / entry->rows;

	return Max(live, policy == GX_MERGE_VACUUM ? 256 * 1024 : BLCKSZ);
}

/* Whether to merge a segment with the smaller ones, which together weigh rest. */
static bool
worth_merging(const GxManifestEntry *entry, double rest, GxMergePolicy policy)
{
	double own = weight(entry, policy);

	if (policy == GX_MERGE_VACUUM)
		return rest >= own / 4 || entry->dead >= DEAD_SHARE * entry->rows;
	if (own + rest <= LARGE_MERGE)
		return rest >= 3 * own;

	/* A merge that runs out of time would be tried again after every flush, and fail again. */
	return rest >= 7 * own && StatementTimeout == 0;
}

/* The first of the segments to merge, out of some that are largest first; count if none. */
static int
choose(const GxManifestEntry *entries, int count, GxMergePolicy policy, bool crowded)
{
	int first = count;
	double rest = 0;
	uint64 rows = 0;

	for (int i = count - 1; i >= 0; i--)
	{
		rows += entries[i].rows - entries[i].dead;
		if (rows > GX_SEGMENT_MAX_ROWS)
			break;
		if (worth_merging(&entries[i], rest, policy) || (crowded && rest > 0 && count - i <= 8))
			first = i;
		rest += weight(&entries[i], policy);
	}
	return first;
}

static void
unlock_segments(Relation index, const GxManifestEntry *entries, int count)
{
	for (int i = 0; i < count; i++)
		UnlockPage(index, entries[i].data.first, ExclusiveLock);
}

/* Locks those segments that nobody is working on, and gives their current entries. */
static int
lock_idle_segments(Relation index, const GxMeta *meta, GxManifestEntry *entries)
{
	int locked = 0;
	int kept = 0;
	GxMeta now;

	for (uint32 i = 0; i < meta->nsegments; i++)
		if (ConditionalLockPage(index, meta->segments[i].data.first, ExclusiveLock))
			entries[locked++] = meta->segments[i];

	gx_meta_read(index, &now);
	for (int i = 0; i < locked; i++)
	{
		const GxManifestEntry *current = gx_meta_find(&now, entries[i].data.id);

		if (current != NULL)
			entries[kept++] = *current;
		else
			unlock_segments(index, &entries[i], 1);
	}
	return kept;
}

/* Replaces locked segments by one that holds their live rows. */
static void
merge(Relation index, const GxManifestEntry *entries, int count)
{
	MemoryContext outer = gx_scratch_begin();
	size_t memory = gx_maintenance_memory() / 2;
	GxSegment *inputs = GX_NEW(GxSegment, count);
	GxManifestEntry merged = {.born = PG_UINT64_MAX};
	GxSink *out;

	for (int i = 0; i < count; i++)
	{
		merged.rows += entries[i].rows - entries[i].dead;
		merged.born = Min(merged.born, entries[i].born);
	}
	gx_segments_load(index, entries, count, memory, inputs);

	/* An earlier attempt may have been canceled, and VACUUM may never come. */
	if (entries[0].data.size > LARGE_MERGE / 8)
		gx_reclaim_orphans(index);

	gx_write_begin(index);
	out = gx_blob_begin(index);
	gx_store_method(index)->format->merge(inputs, count, memory, out);
	merged.data = gx_blob_end(out);
	gx_meta_publish(index, &(GxChange){.removed = entries, .nremoved = count, .added = &merged});
	for (int i = 0; i < count; i++)
	{
		gx_blob_retire(index, &entries[i].data);
		gx_blob_retire(index, &entries[i].tombstones);
	}
	gx_write_end(index);

	/* Frees nothing while there are readers, but notes them, so the next write can. */
	gx_space_release(index);
	gx_scratch_end(outer);
}

/* A worker's argument is its database and its index. */
GX_STATIC_ASSERT(sizeof(Datum) >= 2 * sizeof(Oid));

/*
 * Asks a worker to do a merge that would take long. One that is twice overdue is not left to a
 * worker again, since those may be finding the table locked.
 */
static bool
hand_over(Relation index, const GxManifestEntry *entries, int count)
{
	double rest = 0;

	for (int i = 1; i < count; i++)
		rest += weight(&entries[i], GX_MERGE_BRIEF);
	return rest + weight(entries, GX_MERGE_BRIEF) > BRIEF_MERGE &&
		   !worth_merging(entries, rest / 2, GX_MERGE_BRIEF) &&
		   gx_background_is_free(index, GX_LOCK_MERGING) &&
		   gx_worker_register("gpu_index merge", "gx_merge_main",
							  (Datum) MyDatabaseId << 32 | RelationGetRelid(index));
}

/* Does one merge, if one is due among the idle segments, and returns whether it did. */
bool
gx_merge_once(Relation index, GxMergePolicy policy)
{
	GxManifestEntry entries[GX_MAX_SEGMENTS] = {0};
	GxMeta meta;
	bool crowded;
	bool merges;
	int count;
	int first;

	gx_meta_read(index, &meta);
	crowded = meta.nsegments >= CROWDED;
	if (choose(meta.segments, (int) meta.nsegments, policy, crowded) == (int) meta.nsegments)
	{
		if (meta.nsegments == GX_MAX_SEGMENTS)
			gx_too_many_rows(index);
		return false;
	}

	count = lock_idle_segments(index, &meta, entries);
	first = choose(entries, count, policy, crowded);
	unlock_segments(index, entries, first);
	merges = first < count && (policy != GX_MERGE_BRIEF || crowded ||
							   !hand_over(index, entries + first, count - first));
	if (merges)
		merge(index, entries + first, count - first);
	unlock_segments(index, entries + first, count - first);
	return merges;
}

/* It holds the locks of an insert, and runs no code of the user's. */
void
gx_merge_main(Datum arg)
{
	if (gx_background_begin((Oid) (arg >> 32)) && gx_background_lock((Oid) arg, RowExclusiveLock))
	{
		Relation index = index_open((Oid) arg, NoLock);

		if (gx_store_method(index) != NULL &&
			ConditionalLockPage(index, GX_LOCK_MERGING, ExclusiveLock))
		{
			while (gx_merge_once(index, GX_MERGE_INSERT))
				CHECK_FOR_INTERRUPTS();
			UnlockPage(index, GX_LOCK_MERGING, ExclusiveLock);
		}
		index_close(index, NoLock);
	}
	CommitTransactionCommand();
}
