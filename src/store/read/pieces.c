/*
 * pieces.c
 *	  Builds each piece of the pending log once for all backends.
 *
 * Every backend cuts the log in the same places, so after an insert all need the same new piece.
 * The first builds it and leaves it in a ring in shared memory, where later pieces overwrite it. A
 * piece is named by its records, so one that is found is never stale.
 */
#include "postgres.h"

#include "compat.h"
#include "store/pages/meta.h"
#include "store/read/pieces.h"
#include "store/shared.h"

/* Building a piece of more records than these takes longer than sleeping until another has. */
#define AWAITED_BYTES (8 * 1024)

static GxBlobCopy *
find_shared(GxId id)
{
	GxPieceRing *ring = &gx_shared()->pieces;
	const GxSharedPiece *piece = &ring->slots[id.low % GX_PIECE_SLOTS];
	GxBlobCopy *copy = NULL;

	LWLockAcquire(&ring->lock, LW_SHARED);
	if (gx_id_equal(piece->id, id) && ring->head - piece->position <= GX_PIECE_BYTES)
		copy = gx_copy_built(id, ring->bytes + piece->position % GX_PIECE_BYTES, piece->size);
	LWLockRelease(&ring->lock);
	return copy;
}

static void
share(GxId id, const void *bytes, size_t size)
{
	GxPieceRing *ring = &gx_shared()->pieces;

	if (size > GX_PIECE_BYTES / 2)
		return;
	LWLockAcquire(&ring->lock, LW_EXCLUSIVE);
	if (ring->head % GX_PIECE_BYTES + size > GX_PIECE_BYTES)
		ring->head = GX_ROUND_UP(ring->head, GX_PIECE_BYTES);
	memcpy(ring->bytes + ring->head % GX_PIECE_BYTES, bytes, size);
	ring->slots[id.low % GX_PIECE_SLOTS] = (GxSharedPiece){id, ring->head, size};
	ring->head += size;
	LWLockRelease(&ring->lock);
}

static GxBlobCopy *
build(GxLogReader *reader, GxId id, uint64 bound)
{
	GxBuffer buffer;

	gx_buffer_init(&buffer);
	(void) gx_log_build(reader, bound, &buffer.sink);
	if (!RelationUsesLocalBuffers(reader->index))
		share(id, buffer.bytes, buffer.sink.size);
	return gx_copy_built(id, buffer.bytes, buffer.sink.size);
}

/*
 * Takes the lock for building a large piece, or waits for its holder to finish and returns false.
 */
static bool
lock_or_wait(Relation index)
{
	if (ConditionalLockPage(index, GX_LOCK_PIECE, ExclusiveLock))
		return true;
	gx_lock_after_reader(index, GX_LOCK_PIECE, ShareLock);
	UnlockPage(index, GX_LOCK_PIECE, ShareLock);
	return false;
}

GxBlobCopy *
gx_piece_make(GxLogReader *reader, GxId owner, uint64 bound, uint32 *rows)
{
	GxLogReader start = *reader;
	bool locked = false;
	GxBlobCopy *copy;
	size_t size;
	GxId id;

	*rows = gx_log_skip(reader, bound);
	size = reader->position - start.position;

	/* Their position would not name the records: a copy of a database goes on with the same log. */
	id = gx_id_of_bytes(owner, start.next, size);
	copy = find_shared(id);
	if (copy == NULL && size > AWAITED_BYTES)
	{
		locked = lock_or_wait(reader->index);
		copy = find_shared(id);
	}
	if (copy == NULL)
		copy = build(&start, id, bound);
	if (locked)
		UnlockPage(reader->index, GX_LOCK_PIECE, ExclusiveLock);
	return copy;
}
