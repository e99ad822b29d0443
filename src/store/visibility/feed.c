/*
 * feed.c
 *	  Tells which heap pages have changed, from the WAL.
 *
 * The feed is a ring in shared memory with an entry for each heap page that a record names. A
 * backend that needs more of it reads the WAL on behalf of all, so each record is read once. Only
 * block references are used, which mean the same in every version of PostgreSQL. The writers of a
 * table without WAL add entries themselves; see unlogged.c.
 *
 * When the WAL cannot be read, or is too long to be worth it, the feed skips to its end and moves
 * its head on by a whole ring. That loses every reader's place, as falling behind does.
 */
#include "postgres.h"

#include <fcntl.h>

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xlogreader.h"
#include "access/xlogrecovery.h"
#include "catalog/pg_control.h"
#include "common/hashfn.h"
#include "storage/fd.h"

#include "compat.h"
#include "store/visibility/feed.h"
#include "store/visibility/unlogged.h"
#include "store/shared.h"

/* Reading this much takes about a tenth of a second, during which nothing cancels it. */
#define MAX_LAG ((uint64) 64 << 20)

#define FILTER_ENTRIES 64

/* Entries that stand for every page of a table without WAL, and of all such tables. */
#define EVERY_PAGE InvalidBlockNumber
#define EVERY_TABLE PG_UINT64_MAX

typedef struct Reading
{
	GxFeed *feed;
	XLogRecPtr limit;
	bool at_limit;				  /* the latest record could not be read because it ends later */
	uint64 added[FILTER_ENTRIES]; /* by hash, so that a page with many records gets few entries */
} Reading;

/* The WAL segment that was last read. Opening it takes longer than reading a commit's records. */
static struct
{
	File file; /* 0 if none is open */
	XLogSegNo number;
	TimeLineID timeline;
} segment;

static uint32
header_size(XLogRecPtr page)
{
	return XLogSegmentOffset(page, wal_segment_size) == 0 ? SizeOfXLogLongPHD : SizeOfXLogShortPHD;
}

XLogRecPtr
gx_wal_end(void)
{
	XLogRecPtr next;
	XLogRecPtr page;

	if (RecoveryInProgress())
		return GetXLogReplayRecPtr(NULL);

	/* The next record starts after its page's header, but no flush reaches that far yet. */
	next = GetXLogInsertRecPtr();
	page = next - next % XLOG_BLCKSZ;
	return next == page + header_size(page) ? page : next;
}

XLogRecPtr
gx_wal_readable(void)
{
	return RecoveryInProgress() ? GetXLogReplayRecPtr(NULL) : GetFlushRecPtr(NULL);
}

static TimeLineID
current_timeline(void)
{
	TimeLineID timeline;

	if (!RecoveryInProgress())
		return GetWALInsertionTimeLine();
	(void) GetXLogReplayRecPtr(&timeline);
	return timeline;
}

static uint32
hash_file(const GxFile *file)
{
	return hash_bytes((const unsigned char *) file, sizeof(GxFile));
}

static void
close_segment(void)
{
	if (segment.file > 0)
		FileClose(segment.file);
	segment.file = 0;
}

static bool
open_segment(XLogRecPtr page, TimeLineID timeline)
{
	char path[MAXPGPATH];

	if (segment.file > 0 && segment.timeline == timeline &&
		XLByteInSeg(page, segment.number, wal_segment_size))
		return true;
	close_segment();
	XLByteToSeg(page, segment.number, wal_segment_size);
	segment.timeline = timeline;
	XLogFilePath(path, timeline, segment.number, wal_segment_size);
	segment.file = PathNameOpenFile(path, O_RDONLY | PG_BINARY);
	return segment.file > 0;
}

/* An XLogPageReadCB. Unlike PostgreSQL's own, it neither waits for WAL nor minds its absence. */
static int
read_page(XLogReaderState *reader, XLogRecPtr page, int needed, XLogRecPtr record, char *bytes)
{
	Reading *reading = reader->private_data;

	reading->at_limit = page + needed > reading->limit;
	if (reading->at_limit || !open_segment(page, reading->feed->timeline) ||
		FileRead(segment.file, bytes, XLOG_BLCKSZ, XLogSegmentOffset(page, wal_segment_size),
				 WAIT_EVENT_WAL_READ) != XLOG_BLCKSZ)
		return -1;
	return (int) Min(XLOG_BLCKSZ, reading->limit - page);
}

static void
append(GxFeed *feed, uint64 entry)
{
	uint64 head;

	SpinLockAcquire(&feed->adding);
	head = pg_atomic_read_u64(&feed->head);
	pg_atomic_write_u64(&feed->entries[head % GX_FEED_ENTRIES], entry);
	pg_write_barrier();
	pg_atomic_write_u64(&feed->head, head + 1);
	SpinLockRelease(&feed->adding);
}

/* Every record that is being read is already applied, so one entry serves all of a page's. */
static void
add_entry(Reading *reading, uint64 entry)
{
	uint64 *added = &reading->added[gx_mix(entry) % FILTER_ENTRIES];

	if (*added != entry)
		append(reading->feed, entry);
	*added = entry;
}

static void
add_record(Reading *reading, XLogReaderState *reader)
{
	RmgrId manager = XLogRecGetRmid(reader);
	bool image = manager == RM_XLOG_ID && (XLogRecGetInfo(reader) & ~XLR_INFO_MASK) == XLOG_FPI;

	/* Tools such as pg_surgery log their changes to the heap as page images. */
	if (manager != RM_HEAP_ID && manager != RM_HEAP2_ID && !image)
		return;
	for (int i = 0; i <= XLogRecMaxBlockId(reader); i++)
	{
		GxFile file;
		ForkNumber fork;
		BlockNumber block;

		if (XLogRecGetBlockTagExtended(reader, i, &file, &fork, &block, NULL) &&
			fork == MAIN_FORKNUM)
			add_entry(reading, (uint64) hash_file(&file) << 32 | block);
	}
}

/* Adds the records that end by limit. Returns false if they cannot all be read. */
static bool
read_records(GxFeed *feed, XLogRecPtr limit)
{
	Reading reading = {.feed = feed, .limit = limit};
	XLogReaderState *reader =
		XLogReaderAllocate(wal_segment_size, NULL, XL_ROUTINE(.page_read = read_page), &reading);
	XLogRecPtr start = feed->next_record;
	char *message;

	if (reader == NULL)
		return false;

	/* Or it would read the segment's first page each time. Every page's header is still checked. */
	XLByteToSeg(start, reader->seg.ws_segno, wal_segment_size);
	memset(reading.added, 0xFF, sizeof(reading.added));
	XLogBeginRead(reader, start % XLOG_BLCKSZ == 0 ? start + header_size(start) : start);
	while (feed->next_record < limit && XLogReadRecord(reader, &message) != NULL)
	{
		add_record(&reading, reader);
		feed->next_record = reader->EndRecPtr;
	}
	XLogReaderFree(reader);
	return feed->next_record >= limit || reading.at_limit;
}

static void
skip_to_end(GxFeed *feed)
{
	/* A standby may have replaced the file by one from the archive. */
	close_segment();
	feed->timeline = current_timeline();
	feed->next_record = gx_wal_end();
	SpinLockAcquire(&feed->adding);
	pg_atomic_fetch_add_u64(&feed->head, GX_FEED_ENTRIES);
	SpinLockRelease(&feed->adding);
}

static void
read_up_to(GxFeed *feed, XLogRecPtr limit)
{
	uint64 lag = gx_feed_lag(limit);

	Assert(LWLockHeldByMe(&feed->lock));
	if (lag == 0)
		return;
	if (lag > MAX_LAG || feed->timeline != current_timeline() || !read_records(feed, limit))
		skip_to_end(feed);
	pg_atomic_write_u64(&feed->credit, 0);
	pg_write_barrier();
	pg_atomic_write_u64(&feed->covered, Max(limit, feed->next_record));
}

uint64
gx_feed_lag(XLogRecPtr readable)
{
	XLogRecPtr covered = pg_atomic_read_u64(&gx_shared()->feed.covered);

	if (XLogRecPtrIsInvalid(covered))
		return PG_UINT64_MAX;
	return readable > covered ? readable - covered : 0;
}

bool
gx_feed_advance(XLogRecPtr readable, uint64 budget)
{
	GxFeed *feed = &gx_shared()->feed;
	uint64 lag = gx_feed_lag(readable);

	if (lag > budget && lag <= MAX_LAG &&
		lag > pg_atomic_add_fetch_u64(&feed->credit, (int64) budget))
		return false;

	/* Whoever holds the lock is probably reading the same records. */
	while (gx_feed_lag(readable) > 0)
		if (LWLockAcquireOrWait(&feed->lock, LW_EXCLUSIVE))
		{
			read_up_to(feed, readable);
			LWLockRelease(&feed->lock);
		}
	pg_read_barrier();
	return true;
}

GxFeedMark
gx_feed_mark(void)
{
	GxFeedMark mark = {.lsn = gx_wal_end()};
	XLogRecPtr readable = gx_wal_readable();

	/* A skip that is due comes first, or it would lose this mark too. */
	if (gx_feed_lag(readable) > MAX_LAG)
		(void) gx_feed_advance(readable, 0);
	mark.position = pg_atomic_read_u64(&gx_shared()->feed.head);
	pg_memory_barrier();
	return mark;
}

bool
gx_feed_holds(GxFeedMark mark)
{
	return pg_atomic_read_u64(&gx_shared()->feed.head) - mark.position < GX_FEED_ENTRIES;
}

uint32
gx_feed_file(Relation heap)
{
	return hash_file(&GX_FILE(heap));
}

/* Under wal_level = minimal, a new table has neither WAL nor announcements. */
bool
gx_feed_serves(Relation heap)
{
	return RelationNeedsWAL(heap) || gx_writers_announce(heap);
}

void
gx_feed_announce(Relation heap, const GxBuffer *blocks)
{
	GxFeed *feed = &gx_shared()->feed;
	uint64 file = heap != NULL ? (uint64) gx_feed_file(heap) << 32 : EVERY_TABLE;

	if (blocks == NULL)
		append(feed, file | EVERY_PAGE);
	for (size_t i = 0; blocks != NULL && i < blocks->sink.size / sizeof(BlockNumber); i++)
		append(feed, file | ((const BlockNumber *) blocks->bytes)[i]);
}

/* Appends the blocks of a table, or if that is NULL the files of all. */
static bool
collect(Relation heap, GxFeedMark *mark, GxBuffer *out)
{
	GxFeed *feed = &gx_shared()->feed;
	uint32 file = heap != NULL ? gx_feed_file(heap) : 0;
	XLogRecPtr covered = pg_atomic_read_u64(&feed->covered);
	uint64 head;

	pg_read_barrier();
	head = pg_atomic_read_u64(&feed->head);
	pg_read_barrier();
	if (head - mark->position >= GX_FEED_ENTRIES)
		return false;
	for (uint64 position = mark->position; position < head; position++)
	{
		uint64 entry = pg_atomic_read_u64(&feed->entries[position % GX_FEED_ENTRIES]);

		if (heap != NULL && (BlockNumber) entry == EVERY_PAGE)
		{
			if (!RelationIsPermanent(heap) && (entry == EVERY_TABLE || entry >> 32 == file))
				return false;
		}
		else if (heap != NULL && entry >> 32 == file)
			gx_sink_write(&out->sink, &(BlockNumber){(BlockNumber) entry}, sizeof(BlockNumber));
		else if (heap == NULL && (entry >> 32 != file || position == mark->position))
		{
			file = entry >> 32;
			gx_sink_write(&out->sink, &file, sizeof(file));
		}
	}

	/* The ring may have come round meanwhile. */
	pg_read_barrier();
	if (!gx_feed_holds(*mark))
		return false;
	*mark = (GxFeedMark){head, Max(mark->lsn, covered)};
	return true;
}

bool
gx_feed_collect(Relation heap, GxFeedMark *mark, GxBuffer *blocks)
{
	return collect(heap, mark, blocks);
}

bool
gx_feed_collect_files(GxFeedMark *mark, GxBuffer *files)
{
	return collect(NULL, mark, files);
}
