/*
 * log.c
 *	  The pending log: a ring of pages that holds the newest rows' records.
 */
#include "postgres.h"

#include "access/xloginsert.h"
#include "miscadmin.h"

#include "store/pages/log.h"
#include "store/pages/meta.h"
#include "store/pages/page.h"
#include "store/pages/space.h"

/* A generic WAL record describes a page's changes as these, each followed by its bytes. */
typedef struct Fragment
{
	OffsetNumber offset;
	OffsetNumber length;
} Fragment;

/* What an append changes on the metapage, and on a page of the log but for the added bytes. */
typedef struct MetaDelta
{
	Fragment fragment;
	char log_end[sizeof(uint64)];
} MetaDelta;

typedef struct PageDelta
{
	Fragment header;
	LocationIndex lower;
	Fragment added;
} PageDelta;

GX_STATIC_ASSERT(sizeof(MetaDelta) == 12 && sizeof(PageDelta) == 10);

static BlockNumber
block_at(const GxMeta *meta, uint64 position)
{
	return meta->log_blocks[position / GX_PAYLOAD % GX_LOG_PAGES];
}

/* Whether a page holds the log from position on, for size bytes. */
static bool
page_holds(Page page, const GxMeta *meta, uint64 position, size_t size)
{
	return gx_page_is(page, meta->id, (uint32) (position / GX_PAYLOAD)) &&
		   gx_page_used(page) >= position % GX_PAYLOAD + size;
}

/* Empties the page that starts at position, first giving it a block if it has none. */
static void
start_page(Relation index, Buffer meta_buffer, uint64 position)
{
	const GxMeta *meta = gx_meta_of(meta_buffer);
	GxStamp stamp = {meta->id, (uint32) (position / GX_PAYLOAD), 0};
	BlockNumber block = block_at(meta, position);
	uint32 taken;

	gx_meta_verify(index, meta_buffer);
	if (block == 0)
		block = gx_space_take(index, 0, 1, &taken, NULL);

	/* Before the block is listed, because only this record extends a standby's file. */
	gx_page_write(index, block, stamp, "", 0, NULL);
	if (block_at(meta, position) == 0)
	{
		GenericXLogState *state;
		GxMeta *edited = gx_meta_edit(index, meta_buffer, &state);

		edited->log_blocks[position / GX_PAYLOAD % GX_LOG_PAGES] = block;
		gx_meta_save(edited, state);
	}
}

static Fragment
fragment_at(Page page, const void *bytes, size_t size)
{
	return (Fragment){(OffsetNumber) ((const char *) bytes - (char *) page), (OffsetNumber) size};
}

/*
 * Logs bytes added to a page, and the log's end. GenericXLogFinish would find the same fragments
 * by copying and comparing both pages, which takes several times as long as all the rest of an
 * append, with the metapage locked.
 */
static void
log_addition(Buffer meta_buffer, Buffer buffer, const char *added, size_t size)
{
	Page meta_page = BufferGetPage(meta_buffer);
	Page page = BufferGetPage(buffer);
	const uint64 *log_end = &gx_meta_of(meta_buffer)->log_end;
	const LocationIndex *lower = &((PageHeader) page)->pd_lower;
	MetaDelta meta_delta = {fragment_at(meta_page, log_end, sizeof(*log_end))};
	PageDelta delta = {fragment_at(page, lower, sizeof(*lower)), *lower,
					   fragment_at(page, added, size)};
	XLogRecPtr lsn;

	memcpy(meta_delta.log_end, log_end, sizeof(*log_end));
	XLogBeginInsert();
	XLogRegisterBuffer(0, meta_buffer, REGBUF_STANDARD);
	XLogRegisterBufData(0, (char *) &meta_delta, sizeof(meta_delta));
	XLogRegisterBuffer(1, buffer, REGBUF_STANDARD);
	XLogRegisterBufData(1, (char *) &delta, sizeof(delta));
	XLogRegisterBufData(1, unconstify(char *, added), size);
	lsn = XLogInsert(RM_GENERIC_ID, 0);
	PageSetLSN(meta_page, lsn);
	PageSetLSN(page, lsn);
}

/* Writes the part of a record that falls on one page. The last part moves the log's end. */
static void
append_part(Relation index, Buffer meta_buffer, uint64 position, const char *bytes, size_t size,
			bool last)
{
	GxMeta *meta = gx_meta_of(meta_buffer);
	size_t offset = position % GX_PAYLOAD;
	Buffer buffer;
	Page page;

	if (offset == 0)
		start_page(index, meta_buffer, position);
	if (block_at(meta, position) == GX_META_BLOCK)
		gx_corrupt(index, "The last page of its pending log is missing.");
	buffer = gx_page_lock(index, block_at(meta, position), BUFFER_LOCK_EXCLUSIVE, NULL);
	page = BufferGetPage(buffer);
	if (!page_holds(page, meta, position, 0))
		gx_corrupt(index, "Block %u does not belong to its pending log.", block_at(meta, position));

	START_CRIT_SECTION();
	memcpy((char *) gx_page_payload(page) + offset, bytes, size);
	gx_page_set_used(page, offset + size);
	if (last)
		meta->log_end = position + size;
	MarkBufferDirty(buffer);
	MarkBufferDirty(meta_buffer);
	if (RelationNeedsWAL(index))
		log_addition(meta_buffer, buffer, (char *) gx_page_payload(page) + offset, size);
	END_CRIT_SECTION();
	UnlockReleaseBuffer(buffer);
}

/* The checksum of a header and the record after it, which together have this size. */
static uint32
record_checksum(const char *record, size_t size)
{
	return gx_checksum(record + offsetof(GxLogHeader, size), size - offsetof(GxLogHeader, size));
}

/*
 * Appends a record, which starts with room for its header, unless the log is too full. Sets
 * *pending to the size of the log.
 */
bool
gx_log_append(Relation index, char *record, size_t size, GxTid tid, uint64 *pending)
{
	GxLogHeader *header = (GxLogHeader *) record;
	Buffer buffer;
	uint64 end;
	bool fits;

	*header = (GxLogHeader){.size = size - sizeof(GxLogHeader), .tid = tid};
	header->checksum = record_checksum(record, size);

	buffer = gx_meta_lock(index, BUFFER_LOCK_EXCLUSIVE);
	end = gx_meta_of(buffer)->log_end;
	*pending = end + size - gx_meta_of(buffer)->log_start;
	fits = *pending <= GX_LOG_CAPACITY;
	for (size_t done = 0; fits && done < size;)
	{
		size_t part = Min(size - done, GX_PAYLOAD - (end + done) % GX_PAYLOAD);

		append_part(index, buffer, end + done, record + done, part, done + part == size);
		done += part;
	}
	UnlockReleaseBuffer(buffer);
	return fits;
}

/* Copies bytes that lie on one page, unless the ring has come round to it again. */
static bool
copy_part(Relation index, const GxMeta *meta, uint64 position, size_t size, char *out)
{
	Buffer buffer = gx_page_lock(index, block_at(meta, position), BUFFER_LOCK_SHARE, NULL);
	Page page = BufferGetPage(buffer);
	bool found = page_holds(page, meta, position, size);

	if (found)
		memcpy(out, (char *) gx_page_payload(page) + position % GX_PAYLOAD, size);
	UnlockReleaseBuffer(buffer);

	if (!found)
	{
		GxMeta now;

		gx_meta_read(index, &now);
		if (now.log_start <= position)
			gx_corrupt(index, "Block %u does not belong to its pending log.",
					   block_at(meta, position));
	}
	return found;
}

/*
 * Copies the log that meta describes, from the record that starts at from. Returns false if
 * those pages were flushed and reused since meta was read.
 */
bool
gx_log_open(GxLogReader *reader, Relation index, const GxMeta *meta, uint64 from)
{
	char *bytes = palloc(meta->log_end - from);

	*reader = (GxLogReader){index, bytes, from, meta->log_end};
	for (uint64 position = from; position < meta->log_end;)
	{
		size_t part = Min(meta->log_end - position, GX_PAYLOAD - position % GX_PAYLOAD);

		if (!copy_part(index, meta, position, part, bytes + (position - from)))
			return false;
		position += part;
	}
	return true;
}

/* Verifies the next record, steps over it, and returns its header. */
GxLogHeader
gx_log_next(GxLogReader *reader)
{
	uint64 left = reader->end - reader->position;
	GxLogHeader header = {0};
	uint64 size;

	memcpy(&header, reader->next, Min(left, sizeof(header)));
	size = sizeof(header) + header.size;
	if (size > left || header.checksum != record_checksum(reader->next, size))
		gx_corrupt(reader->index, "A record in its pending log fails its checksum.");
	reader->next += size;
	reader->position += size;
	return header;
}

/* Steps over the records that start before bound, and returns their number. */
uint32
gx_log_skip(GxLogReader *reader, uint64 bound)
{
	uint32 rows = 0;

	for (; reader->position < bound; rows++)
		(void) gx_log_next(reader);
	return rows;
}

/*
 * Writes a segment of the records that start before bound, of which there is at least one.
 * Returns their number.
 */
uint32
gx_log_build(GxLogReader *reader, uint64 bound, GxSink *out)
{
	const GxStoreMethod *method = gx_store_method(reader->index);
	void *builder = method->format->begin(method->schema(reader->index));
	uint32 rows = 0;

	for (; reader->position < bound; rows++)
	{
		GxLogHeader header = gx_log_next(reader);

		method->format->add(builder, header.tid, reader->next - header.size, header.size);
	}
	method->format->finish(builder, out);
	return rows;
}
