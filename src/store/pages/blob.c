/*
 * blob.c
 *	  Keeps a run of bytes in index pages, which never change while the manifest lists it.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "compat.h"
#include "store/pages/blob.h"
#include "store/pages/meta.h"
#include "store/pages/page.h"
#include "store/pages/space.h"
#include "store/read/view.h"
#include "store/write/write.h"

typedef struct Writer
{
	GxBatcher batcher;
	Relation index;
	MemoryContext context;
	BufferAccessStrategy strategy;
	GxId id;
	uint32 share;
	uint32 nshares;
	uint32 pages; /* of all shares, so far */
	GxExtent *extents;
	uint32 nextents;
	uint32 capacity;
} Writer;

static GxId
extent_owner(GxId blob)
{
	return gx_id_extend(blob, 0);
}

static void
write_page(Writer *writer, BlockNumber block, GxId owner, uint32 position, const void *payload,
		   size_t size)
{
	GxStamp stamp = {owner, position, gx_checksum(payload, size)};

	gx_delay_point();
	gx_page_write(writer->index, block, stamp, payload, size, writer->strategy);
}

static void
append_extent(Writer *writer, GxExtent extent)
{
	GxExtent *next = writer->extents + writer->nextents;

	if (writer->nextents > 0 && next[-1].block + next[-1].count == extent.block &&
		next[-1].position + next[-1].count == extent.position)
	{
		next[-1].count += extent.count;
		return;
	}
	*next = extent;
	if (++writer->nextents == writer->capacity)
	{
		writer->capacity *= 2;
		writer->extents = repalloc_huge(writer->extents, writer->capacity * sizeof(GxExtent));
	}
}

/* No block before those that a writer has taken can have become free since. */
static BlockNumber
take_blocks(Writer *writer, uint32 wanted, uint32 *count)
{
	BlockNumber last = writer->nextents > 0 ? writer->extents[writer->nextents - 1].block : 0;

	return gx_space_take(writer->index, last, wanted, count, writer->strategy);
}

static void
write_batch(GxBatcher *batcher, const char *bytes, size_t size)
{
	Writer *writer = (Writer *) batcher;
	MemoryContext outer;

	if ((uint64) writer->pages * GX_PAYLOAD / GX_STRIPE_SIZE % writer->nshares != writer->share)
	{
		writer->pages += GX_CEIL_DIV(size, GX_PAYLOAD);
		return;
	}
	outer = MemoryContextSwitchTo(writer->context);

	/* A large blob goes through a ring of buffers, so as not to empty the cache. */
	if (writer->strategy == NULL && writer->pages > (uint32) NBuffers / 8)
		writer->strategy = GetAccessStrategy(BAS_BULKWRITE);

	for (size_t done = 0; done < size;)
	{
		uint32 count;
		BlockNumber block = take_blocks(writer, GX_CEIL_DIV(size - done, GX_PAYLOAD), &count);

		append_extent(writer, (GxExtent){writer->pages, block, count});
		for (uint32 i = 0; i < count; i++, done += GX_PAYLOAD)
			write_page(writer, block + i, writer->id, writer->pages++, bytes + done,
					   Min(size - done, GX_PAYLOAD));
	}
	MemoryContextSwitchTo(outer);
}

/*
 * Starts one share of a blob that several processes write. Each is given all the bytes, and keeps
 * every nshares-th stripe of them.
 */
GxSink *
gx_blob_begin_share(Relation index, GxId id, int share, int nshares)
{
	Writer *writer = palloc0(sizeof(Writer));

	gx_batcher_init(&writer->batcher, write_batch);
	writer->index = index;
	writer->context = CurrentMemoryContext;
	writer->id = id;
	writer->share = share;
	writer->nshares = nshares;
	writer->capacity = 16;
	writer->extents = GX_NEW(GxExtent, writer->capacity);
	return &writer->batcher.sink;
}

/* Starts a blob. The caller is between gx_write_begin and gx_write_end, or building the index. */
GxSink *
gx_blob_begin(Relation index)
{
	return gx_blob_begin_share(index, gx_random_id(), 0, 1);
}

/* Ends a share, and writes its extents to out. */
void
gx_blob_end_share(GxSink *sink, GxSink *out)
{
	Writer *writer = (Writer *) sink;

	gx_batcher_flush(&writer->batcher);
	gx_sink_write(out, writer->extents, writer->nextents * sizeof(GxExtent));
	writer->nextents = 0;
}

static int
compare_positions(const void *one, const void *other)
{
	uint32 a = ((const GxExtent *) one)->position, b = ((const GxExtent *) other)->position;

	return (a > b) - (a < b);
}

/* Gives one share the extents of all, in any order, so that it can end the blob. */
void
gx_blob_join_shares(GxSink *sink, GxExtent *extents, size_t count)
{
	qsort(extents, count, sizeof(GxExtent), compare_positions);
	for (size_t i = 0; i < count; i++)
		append_extent((Writer *) sink, extents[i]);
}

/* Writes the chain of extent pages from its end, and returns its head. */
static BlockNumber
write_extents(Writer *writer)
{
	GxExtentPage page = {.next = InvalidBlockNumber};

	for (uint32 n = GX_CEIL_DIV(writer->nextents, GX_PAGE_EXTENTS); n-- > 0;)
	{
		uint32 taken;
		BlockNumber block = take_blocks(writer, 1, &taken);

		page.count = Min(writer->nextents - n * GX_PAGE_EXTENTS, GX_PAGE_EXTENTS);
		memcpy(page.extents, writer->extents + n * GX_PAGE_EXTENTS, page.count * sizeof(GxExtent));
		write_page(writer, block, extent_owner(writer->id), n, &page,
				   offsetof(GxExtentPage, extents) + page.count * sizeof(GxExtent));
		page.next = block;
	}
	return page.next;
}

/* Ends a blob, which is not empty. */
GxBlobRef
gx_blob_end(GxSink *sink)
{
	Writer *writer = (Writer *) sink;
	GxBlobRef ref = {.id = writer->id, .size = sink->size};

	gx_batcher_flush(&writer->batcher);
	ref.first = writer->extents[0].block;
	ref.extents = writer->nextents > 1 ? write_extents(writer) : InvalidBlockNumber;
	pfree(writer->batcher.batch);
	pfree(writer->extents);
	pfree(writer);
	return ref;
}

/*
 * Locks and verifies a page of a blob or of its extents. Another stamp means that the block was
 * reused, which is damage if the manifest still lists the blob.
 */
static Buffer
lock_page(Relation index, GxId blob, BlockNumber block, GxId owner, uint32 position,
		  BufferAccessStrategy strategy)
{
	Buffer buffer = gx_page_lock(index, block, BUFFER_LOCK_SHARE, strategy);
	Page page = BufferGetPage(buffer);

	if (!gx_page_is(page, owner, position))
	{
		GxMeta meta;

		UnlockReleaseBuffer(buffer);
		gx_meta_read(index, &meta);
		if (gx_meta_find(&meta, blob) == NULL)
			gx_view_overtaken(index);
		gx_corrupt(index, "Block %u does not belong to the segment that lists it.", block);
	}
	if (gx_page_stamp(page)->checksum != gx_checksum(gx_page_payload(page), gx_page_used(page)))
		gx_corrupt(index, "Block %u fails its checksum.", block);
	return buffer;
}

/* Reads a chain of extent pages into a map. */
static void
read_extents(Relation index, GxBlobMap *map)
{
	GxBuffer data;
	GxBuffer chain;
	GxExtent link = {0, map->ref.extents, 1};

	gx_buffer_init(&data);
	gx_buffer_init(&chain);
	for (; link.block != InvalidBlockNumber; link.position++)
	{
		Buffer buffer = lock_page(index, map->ref.id, link.block, extent_owner(map->ref.id),
								  link.position, NULL);
		const GxExtentPage *page = gx_page_payload(BufferGetPage(buffer));

		gx_sink_write(&chain.sink, &link, sizeof(link));
		gx_sink_write(&data.sink, page->extents,
					  Min(page->count, GX_PAGE_EXTENTS) * sizeof(GxExtent));
		link.block = page->next;
		UnlockReleaseBuffer(buffer);
	}
	map->ndata = data.sink.size / sizeof(GxExtent);
	map->count = map->ndata + link.position;
	gx_sink_write(&data.sink, chain.bytes, chain.sink.size);
	map->extents = (GxExtent *) data.bytes;
	gx_free(chain.bytes);
}

/* Finds all of a blob's blocks. */
GxBlobMap *
gx_blob_map(Relation index, const GxBlobRef *ref)
{
	GxBlobMap *map = GX_NEW(GxBlobMap, 1);
	BlockNumber blocks = RelationGetNumberOfBlocks(index);

	map->ref = *ref;
	if (ref->extents == InvalidBlockNumber)
	{
		map->extents = GX_NEW(GxExtent, 1);
		map->extents[0] = (GxExtent){0, ref->first, GX_CEIL_DIV(ref->size, GX_PAYLOAD)};
		map->ndata = map->count = 1;
	}
	else if (ref->extents < blocks)
		read_extents(index, map);
	else
		gx_corrupt(index, "Block %u is missing.", ref->extents);

	for (uint32 i = 0; i < map->count; i++)
		if ((uint64) map->extents[i].block + map->extents[i].count > blocks)
			gx_corrupt(index, "Block %u is missing.", Max(blocks, map->extents[i].block));
	return map;
}

static BlockNumber
block_of(const GxBlobMap *map, uint32 position)
{
	uint32 low = 0;
	uint32 high = map->ndata;

	while (high - low > 1)
	{
		uint32 middle = (low + high) / 2;

		if (map->extents[middle].position <= position)
			low = middle;
		else
			high = middle;
	}
	return map->extents[low].block + (position - map->extents[low].position);
}

/* Copies a range that lies within the blob. */
void
gx_blob_read(Relation index, const GxBlobMap *map, uint64 offset, uint64 size, void *out)
{
	bool bulk = size >= 64 * GX_PAYLOAD && map->ref.size / GX_PAYLOAD > (uint64) NBuffers / 4;
	BufferAccessStrategy strategy = bulk ? GetAccessStrategy(BAS_BULKREAD) : NULL;

	for (uint64 done = 0; done < size;)
	{
		uint32 position = (offset + done) / GX_PAYLOAD;
		size_t skip = (offset + done) % GX_PAYLOAD;
		size_t piece = Min(size - done, GX_PAYLOAD - skip);
		Buffer buffer;

		gx_delay_point();
		buffer =
			lock_page(index, map->ref.id, block_of(map, position), map->ref.id, position, strategy);
		memcpy((char *) out + done, (char *) gx_page_payload(BufferGetPage(buffer)) + skip, piece);
		UnlockReleaseBuffer(buffer);
		done += piece;
	}
	FreeAccessStrategy(strategy);
}

/* Parks the blocks of a blob that has left the manifest. */
void
gx_blob_retire(Relation index, const GxBlobRef *ref)
{
	if (ref->size > 0)
	{
		GxBlobMap *map = gx_blob_map(index, ref);

		gx_space_park(index, map->extents, map->count);
	}
}
