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
#include "core/clock.h"
#include "store/pages/meta.h"
#include "store/read/pieces.h"
#include "store/shared.h"

#define LONGEST_BUILD (50 * GX_MILLISECOND)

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

/* A clock time, so that a build that has failed does not stay announced. */
static pg_atomic_uint64 *
building_until(GxId owner)
{
	return &gx_shared()->slots[owner.low % GX_SHARED_SLOTS].building_until;
}

bool
gx_piece_is_building(GxId owner)
{
	uint64 until = pg_atomic_read_u64(building_until(owner));

	return until != 0 && until > (uint64) gx_now();
}

/* Builds a large piece unless another backend is building one. Returns NULL if it is. */
static GxBlobCopy *
build_in_turn(GxLogReader *reader, GxId owner, GxId id, uint64 bound)
{
	GxBlobCopy *copy;

	if (!ConditionalLockPage(reader->index, GX_LOCK_PIECE, ExclusiveLock))
		return NULL;
	if ((copy = find_shared(id)) == NULL)
	{
		pg_atomic_write_u64(building_until(owner), gx_now() + LONGEST_BUILD);
		copy = build(reader, id, bound);
		pg_atomic_write_u64(building_until(owner), 0);
	}
	UnlockPage(reader->index, GX_LOCK_PIECE, ExclusiveLock);
	return copy;
}

GxBlobCopy *
gx_piece_make(GxLogReader *reader, GxId owner, uint64 bound, bool optional, uint32 *rows)
{
	GxLogReader start = *reader;
	GxBlobCopy *copy;
	size_t size;
	GxId id;

	*rows = gx_log_skip(reader, bound);
	size = reader->position - start.position;

	/* Their position would not name the records: a copy of a database goes on with the same log. */
	id = gx_id_of_long_bytes(owner, start.next, size);
	copy = find_shared(id);
	if (copy == NULL && size > GX_SMALL_PIECE)
		copy = build_in_turn(&start, owner, id, bound);
	if (copy == NULL && size > GX_SMALL_PIECE)
	{
		if (optional)
			return NULL;
		gx_lock_after_reader(reader->index, GX_LOCK_PIECE, ShareLock);
		UnlockPage(reader->index, GX_LOCK_PIECE, ShareLock);
		copy = find_shared(id);
	}
	return copy != NULL ? copy : build(&start, id, bound);
}
