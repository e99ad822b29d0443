/*
 * spool.c
 *	  Blobs in temporary files, mapped into memory, for work larger than its memory budget.
 */
#include "postgres.h"

#include <sys/mman.h>

#include "commands/tablespace.h"
#include "miscadmin.h"
#include "utils/wait_event.h"

#include "store/context.h"
#include "store/pages/blob.h"
#include "store/write/spool.h"

struct GxSpool
{
	GxBatcher batcher; /* its sink counts the bytes of the current blob */
	File file;
	uint64 written;
};

typedef struct Mapping
{
	MemoryContextCallback callback;
	void *address;
	size_t size;
} Mapping;

static void
write_batch(GxBatcher *batcher, const char *bytes, size_t size)
{
	GxSpool *spool = (GxSpool *) batcher;

	CHECK_FOR_INTERRUPTS();
	for (size_t done = 0; done < size;)
	{
		ssize_t written = FileWrite(spool->file, unconstify(char *, bytes) + done, size - done,
									(off_t) spool->written, WAIT_EVENT_BUFFILE_WRITE);

		if (written <= 0)
			ereport(ERROR, errcode_for_file_access(),
					errmsg("could not write to file \"%s\": %m", FilePathName(spool->file)));
		done += written;
		spool->written += written;
	}
}

/* A new file in one of temp_tablespaces, which goes when it is closed. */
File
gx_temporary_file(void)
{
	PrepareTempTablespaces();
	return OpenTemporaryFile(false);
}

/* Starts writing to an empty file, which stays the caller's to close. */
GxSpool *
gx_spool_create(File file)
{
	GxSpool *spool = palloc0(sizeof(GxSpool));

	gx_batcher_init(&spool->batcher, write_batch);
	spool->file = file;
	return spool;
}

/* Ends the current blob with its slack, and starts another at *offset in the file. */
GxSink *
gx_spool_begin(GxSpool *spool, uint64 *offset)
{
	static const uint8 slack[GX_BLOB_SLACK];

	gx_sink_write(&spool->batcher.sink, slack, sizeof(slack));
	gx_sink_align(&spool->batcher.sink, 128);
	spool->batcher.sink.size = 0;
	*offset = spool->written + spool->batcher.gathered;
	return &spool->batcher.sink;
}

/* Writes out what is buffered. The last blob gets no slack unless another was begun. */
void
gx_spool_finish(GxSpool *spool)
{
	gx_batcher_flush(&spool->batcher);
	pfree(spool->batcher.batch);
	pfree(spool);
}

static void
unmap(void *arg)
{
	Mapping *mapping = arg;

	munmap(mapping->address, mapping->size);
}

/* Maps a whole file for as long as the current memory context lasts, and closes it. */
const uint8 *
gx_file_map(File file, uint64 *size)
{
	Mapping *mapping = GX_NEW(Mapping, 1);

	if (file < 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not open a temporary file: %m"));
	mapping->size = FileSize(file);
	mapping->address = mmap(NULL, mapping->size, PROT_READ, MAP_SHARED, FileGetRawDesc(file), 0);
	if (mapping->address == MAP_FAILED)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not map file \"%s\": %m", FilePathName(file)));
	gx_on_reset(CurrentMemoryContext, &mapping->callback, unmap, mapping);
	FileClose(file);
	*size = mapping->size;
	return mapping->address;
}

/* Copies a stored blob to a temporary file. */
static const uint8 *
spool_blob(Relation index, const GxBlobMap *map)
{
	File file = gx_temporary_file();
	GxSpool *spool = gx_spool_create(file);
	char *piece = palloc(GX_BATCH_SIZE);
	uint64 size;

	for (uint64 offset = 0; offset < map->ref.size; offset += GX_BATCH_SIZE)
	{
		size = Min(GX_BATCH_SIZE, map->ref.size - offset);
		gx_blob_read(index, map, offset, size, piece);
		gx_sink_write(&spool->batcher.sink, piece, size);
	}
	pfree(piece);
	gx_spool_begin(spool, &size);
	gx_spool_finish(spool);
	return gx_file_map(file, &size);
}

/* Reads a whole blob, into memory if it fits in what is left of the budget. */
static GxBlob
load_blob(Relation index, const GxBlobRef *ref, size_t *memory)
{
	GxBlob blob = {.id = ref->id, .size = ref->size};
	uint8 *bytes;

	if (ref->size == 0)
		return blob;
	if (ref->size > *memory)
	{
		blob.bytes = spool_blob(index, gx_blob_map(index, ref));
		return blob;
	}
	*memory -= ref->size;
	bytes = (uint8 *) TYPEALIGN(128, gx_alloc(ref->size + 128 + GX_BLOB_SLACK));
	gx_blob_read(index, gx_blob_map(index, ref), 0, ref->size, bytes);
	memset(bytes + ref->size, 0, GX_BLOB_SLACK);
	blob.bytes = bytes;
	return blob;
}

/* Reads stored segments afresh and whole, for as long as the current memory context lasts. */
void
gx_segments_load(Relation index, const GxManifestEntry *entries, int count, size_t memory,
				 GxSegment *segments)
{
	for (int i = 0; i < count; i++)
	{
		segments[i].tombstones = load_blob(index, &entries[i].tombstones, &memory);
		segments[i].data = load_blob(index, &entries[i].data, &memory);
		segments[i].rows = entries[i].rows;
		segments[i].dead = entries[i].dead;
	}
}
