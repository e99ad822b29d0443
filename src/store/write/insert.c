/*
 * insert.c
 *	  Adds rows to the pending log, and turns the log into segments.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/execnodes.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/predicate.h"
#include "utils/wait_event.h"

#include "store/context.h"
#include "store/pages/blob.h"
#include "store/pages/log.h"
#include "store/pages/meta.h"
#include "store/pages/page.h"
#include "store/settings.h"
#include "store/visibility/unlogged.h"
#include "store/write/write.h"

/* A statement that adds more rows than this does its own merges, and so keeps to their pace. */
#define FEW_ROWS 100

/* What a statement keeps between its rows. */
typedef struct Inserter
{
	MemoryContext context; /* for one row */
	uint64 rows;
} Inserter;

/*
 * Takes the flush lock at a moment when the manifest has room for one more segment, and reads
 * the metapage. Without wait, gives up if another process has the lock.
 */
static bool
lock_for_flush(Relation index, bool wait, GxMeta *meta)
{
	for (;;)
	{
		if (wait)
			LockPage(index, GX_LOCK_FLUSH, ExclusiveLock);
		else if (!ConditionalLockPage(index, GX_LOCK_FLUSH, ExclusiveLock))
			return false;
		gx_meta_read(index, meta);
		if (meta->nsegments < GX_MAX_SEGMENTS)
			return true;
		UnlockPage(index, GX_LOCK_FLUSH, ExclusiveLock);

		/* Polling, unlike waiting for its lock, does not get autovacuum canceled. */
		if (!gx_merge_once(index, GX_MERGE_INSERT))
		{
			(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, 10,
							 PG_WAIT_EXTENSION);
			ResetLatch(MyLatch);
			CHECK_FOR_INTERRUPTS();
		}
	}
}

static void
announce_log(GxLogReader reader)
{
	BlockNumber last = InvalidBlockNumber;
	GxBuffer blocks;

	gx_buffer_init(&blocks);
	while (reader.position < reader.end)
	{
		BlockNumber block = GX_TID_BLOCK(gx_log_next(&reader).tid);

		if (block != last)
			gx_sink_write(&blocks.sink, &block, sizeof(block));
		last = block;
	}
	gx_announce_pages(reader.index, &blocks);
}

/* Replaces the log that meta describes by a segment. The flush lock is held. */
static void
flush_log(Relation index, const GxMeta *meta)
{
	MemoryContext outer = gx_scratch_begin();
	GxManifestEntry entry = {.born = meta->changes};
	GxLogReader reader;
	GxSink *out;

	if (!gx_log_open(&reader, index, meta, meta->log_start))
		gx_corrupt(index, "Its pending log moved while it was locked.");
	if (gx_writers_announce(index))
		announce_log(reader);
	gx_write_begin(index);
	out = gx_blob_begin(index);
	entry.rows = gx_log_build(&reader, meta->log_end, out);
	entry.data = gx_blob_end(out);
	gx_meta_publish(index, &(GxChange){.added = &entry, .log_start = meta->log_end});
	gx_write_end(index);
	gx_scratch_end(outer);
}

/* Flushes the log if it is larger than threshold. Returns whether it did. */
bool
gx_flush(Relation index, uint64 threshold, bool wait)
{
	GxMeta meta;
	bool due;

	if (!lock_for_flush(index, wait, &meta))
		return false;
	due = meta.log_end - meta.log_start > threshold;
	if (due)
		flush_log(index, &meta);
	UnlockPage(index, GX_LOCK_FLUSH, ExclusiveLock);
	return due;
}

/* Stores a row that is too large for the log as a segment of its own. */
static void
insert_segment(Relation index, const GxStoreMethod *method, GxTid tid, const char *record,
			   size_t size)
{
	void *builder = method->format->begin(method->schema(index));
	GxManifestEntry entry = {.rows = 1};
	GxBuffer blocks;
	GxSink *out;
	GxMeta meta;

	method->format->add(builder, tid, record, size);
	gx_buffer_init(&blocks);
	gx_sink_write(&blocks.sink, &(BlockNumber){GX_TID_BLOCK(tid)}, sizeof(BlockNumber));
	gx_announce_pages(index, &blocks);

	/* First, because it may merge, and a merge takes our own unlisted blocks for orphans. */
	lock_for_flush(index, true, &meta);
	entry.born = meta.changes;
	gx_write_begin(index);
	out = gx_blob_begin(index);
	method->format->finish(builder, out);
	entry.data = gx_blob_end(out);
	gx_meta_publish(index, &(GxChange){.added = &entry});
	gx_write_end(index);
	UnlockPage(index, GX_LOCK_FLUSH, ExclusiveLock);
}

/* Adds a record that starts with room for a log header. Returns whether a segment was added. */
static bool
insert_record(Relation index, const GxStoreMethod *method, GxTid tid, StringInfo record)
{
	uint64 limit = (uint64) gx_pending_limit * 1024;
	bool flushed = false;
	uint64 pending;

	if (record->len > GX_LOG_RECORD_LIMIT)
	{
		insert_segment(index, method, tid, record->data + sizeof(GxLogHeader),
					   record->len - sizeof(GxLogHeader));
		return true;
	}
	while (!gx_log_append(index, record->data, record->len, tid, &pending))
		flushed |= gx_flush(index, GX_LOG_CAPACITY - record->len, true);
	if (pending > limit)
		flushed |= gx_flush(index, limit, false);
	return flushed;
}

bool
gx_insert(Relation index, Datum *values, bool *isnull, ItemPointer tid, Relation heap,
		  IndexUniqueCheck unique, bool unchanged, IndexInfo *info)
{
	const GxStoreMethod *method = gx_store_method(index);
	Inserter *inserter = info->ii_AmCache;
	GxMergePolicy policy;
	MemoryContext outer;
	StringInfoData record;
	bool added_segment;

	if (inserter == NULL)
	{
		inserter = MemoryContextAllocZero(info->ii_Context, sizeof(Inserter));
		inserter->context =
			AllocSetContextCreate(info->ii_Context, "gpu_index insert", ALLOCSET_DEFAULT_SIZES);
		info->ii_AmCache = inserter;
	}
	policy = ++inserter->rows <= FEW_ROWS ? GX_MERGE_BRIEF : GX_MERGE_INSERT;
	outer = MemoryContextSwitchTo(inserter->context);

	initStringInfo(&record);
	appendStringInfoSpaces(&record, sizeof(GxLogHeader));
	gx_analysis_note_rows(index);
	method->encode(index, values, isnull, &record);
	added_segment = insert_record(index, method, gx_tid_from_pointer(tid), &record);

	/* A reader may have locked and read the index since index_insert made this check. */
	CheckForSerializableConflictIn(index, NULL, InvalidBlockNumber);

	while (added_segment && gx_merge_once(index, policy))
		CHECK_FOR_INTERRUPTS();

	MemoryContextSwitchTo(outer);
	MemoryContextReset(inserter->context);
	return false;
}
