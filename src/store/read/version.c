/*
 * version.c
 *	  Turns a copy of the metapage into segments in this backend's memory.
 *
 * The log is measured in cells, and each set bit of its number of whole cells gives a piece, with
 * one more for the rest. An insert therefore changes only the smallest pieces, and every backend
 * cuts the same log in the same places. While one builds a large piece, the others go on with its
 * halves, most of which they have.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "port/pg_bitutils.h"

#include "store/context.h"
#include "store/pages/log.h"
#include "store/pages/meta.h"
#include "store/read/copy.h"
#include "store/read/pieces.h"
#include "store/read/version.h"
#include "store/read/view.h"

/* About one row of text, so that most commits make a reader build no more than that. */
#define CELL (BLCKSZ / 16)

/* A standby copies blobs up to this size at once, since they are the ones that go soonest. */
#define EAGER_SIZE ((uint64) 1 << 20)

GX_STATIC_ASSERT(GX_LOG_CAPACITY / CELL < 1 << (GX_MAX_CUTS - 1));

typedef struct Making
{
	Relation index;
	const GxMeta *meta;
	const GxIndexVersion *earlier;
	GxIndexVersion *version;
	uint64 position; /* in the log, of the next piece */
	int splits;
	GxLogReader reader; /* opened when the first piece has to be built */
	bool complete;
} Making;

static void
drop_copies(void *arg)
{
	GxIndexVersion *version = arg;

	for (int i = 0; i < version->nsegments; i++)
	{
		if (version->segments[i].data.source != NULL)
			gx_copy_drop(version->segments[i].data.source);
		if (version->segments[i].tombstones.source != NULL)
			gx_copy_drop(version->segments[i].tombstones.source);
	}
}

static GxBlob
hold(GxBlobCopy *copy)
{
	gx_copy_hold(copy, gx_cache_context());
	return gx_copy_blob(copy);
}

/* Holds the earlier version's copy of a stored blob, or else a new one. */
static GxBlob
hold_stored(const Making *making, const GxBlobRef *ref)
{
	const GxIndexVersion *earlier = making->earlier;

	for (int i = 0; earlier != NULL && i < earlier->nstored; i++)
	{
		if (gx_id_equal(earlier->segments[i].data.id, ref->id))
			return hold(earlier->segments[i].data.source);
		if (gx_id_equal(earlier->segments[i].tombstones.id, ref->id))
			return hold(earlier->segments[i].tombstones.source);
	}
	return hold(gx_copy_stored(making->index, ref));
}

static void
add_stored(Making *making, const GxManifestEntry *entry)
{
	GxSegment *segment = &making->version->segments[making->version->nsegments++];

	making->version->nstored++;
	segment->rows = entry->rows;
	segment->dead = entry->dead;
	segment->data = hold_stored(making, &entry->data);
	if (entry->dead > 0)
		segment->tombstones = hold_stored(making, &entry->tombstones);

	if (RecoveryInProgress() && segment->data.size <= EAGER_SIZE)
		gx_blob_at(&segment->data, 0, segment->data.size);
	if (RecoveryInProgress() && segment->tombstones.size <= EAGER_SIZE)
		gx_blob_at(&segment->tombstones, 0, segment->tombstones.size);
}

/* Takes over the earlier version's piece with the same records, if it has one. */
static bool
share_piece(const Making *making, GxLogSegment *piece, GxSegment *segment)
{
	const GxIndexVersion *earlier = making->earlier;

	for (int i = 0; earlier != NULL && i < earlier->nsegments - earlier->nstored; i++)
	{
		const GxLogSegment *old = &earlier->pieces[i];

		if (old->begin == piece->begin && old->bound <= piece->bound && piece->bound <= old->end)
		{
			*segment = earlier->segments[earlier->nstored + i];
			hold(segment->data.source);
			piece->end = old->end;
			return true;
		}
	}
	return false;
}

/* Whether the halves of a large piece can stand in for it, at the cost of building small ones. */
static bool
can_split(const Making *making, uint64 from, uint64 bound)
{
	const GxIndexVersion *earlier = making->earlier;

	return bound - from >= GX_SMALL_PIECE && making->splits < GX_MAX_PIECES - GX_MAX_CUTS &&
		   earlier != NULL && earlier->nsegments > earlier->nstored &&
		   earlier->pieces[0].begin == making->meta->log_start &&
		   bound <= earlier->mark.log_end + 2 * GX_SMALL_PIECE;
}

/* Adds the records that start in some cells. Returns false if the log has moved on. */
static bool
add_cells(Making *making, uint64 from, uint64 bound)
{
	GxIndexVersion *version = making->version;
	GxSegment *segment = &version->segments[version->nsegments];
	GxLogSegment piece = {.begin = making->position, .bound = bound};
	bool optional = can_split(making, from, bound);
	GxLogReader *reader = &making->reader;

	if (bound <= piece.begin)
		return true;
	if (!share_piece(making, &piece, segment))
	{
		GxBlobCopy *copy = NULL;

		if (!optional || !gx_piece_is_building(version->id))
		{
			if ((reader->index == NULL || reader->position != piece.begin) &&
				!gx_log_open(reader, making->index, making->meta, piece.begin))
				return false;
			copy = gx_piece_make(reader, version->id, bound, optional, &segment->rows);
		}
		if (copy == NULL)
		{
			making->splits++;
			return add_cells(making, from, (from + bound) / 2) &&
				   add_cells(making, (from + bound) / 2, bound);
		}
		segment->data = hold(copy);
		piece.end = reader->position;
	}
	version->pieces[version->nsegments++ - version->nstored] = piece;
	making->position = piece.end;
	return true;
}

static bool
add_pieces(Making *making)
{
	const GxMeta *meta = making->meta;

	making->position = meta->log_start;
	for (uint64 from = meta->log_start, bound; making->position < meta->log_end; from = bound)
	{
		uint64 cells = (meta->log_end - from) / CELL;

		bound = cells > 0 ? from + pg_prevpower2_64(cells) * CELL : meta->log_end;
		if (!add_cells(making, from, bound))
			return false;
	}
	return true;
}

static void
add_segments(void *arg)
{
	Making *making = arg;

	for (uint32 i = 0; i < making->meta->nsegments; i++)
		add_stored(making, &making->meta->segments[i]);
	making->complete = add_pieces(making);
}

GxIndexVersion *
gx_version_make(Relation index, const GxMeta *meta, const GxIndexVersion *earlier)
{
	MemoryContext outer = gx_scratch_begin();
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "gpu_index version", ALLOCSET_SMALL_SIZES);
	GxIndexVersion *version = MemoryContextAllocZero(context, sizeof(GxIndexVersion));
	Making making = {.index = index, .meta = meta, .earlier = earlier, .version = version};

	version->context = context;
	version->holders = 1;
	version->id = meta->id;
	version->number = gx_meta_version(meta);
	version->mark = (GxViewMark){meta->changes, meta->log_end};
	version->generation = meta->generation;
	version->segments =
		MemoryContextAllocZero(context, (meta->nsegments + GX_MAX_PIECES) * sizeof(GxSegment));
	gx_on_reset(context, &version->callback, drop_copies, version);

	if (gx_view_attempt(add_segments, &making) && making.complete)
		MemoryContextSetParent(context, gx_cache_context());
	else
		version = NULL;
	gx_scratch_end(outer);
	return version;
}

void
gx_version_drop(GxIndexVersion *version)
{
	if (version != NULL && --version->holders == 0)
		MemoryContextDelete(version->context);
}
