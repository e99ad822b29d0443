/*
 * version.c
 *	  Turns a copy of the metapage into segments in this backend's memory.
 *
 * The log is measured in spans, and each set bit of its number of whole spans gives a large piece.
 * So every backend cuts the same log in the same places, and most inserts change no piece. The rows
 * after the last piece are loose. Where segments are wanted for them, they are cut in the same way,
 * into cells. While one backend builds a large piece, the others leave its newest rows loose.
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

#define SPAN GX_SMALL_PIECE

/* About one row of text, so that most commits make a reader build no more than that. */
#define CELL (SPAN / 16)

/* A backend waits for a piece rather than leave more of the log loose. */
#define MOST_LOOSE (4 * SPAN)

/* A standby copies blobs up to this size at once, since they are the ones that go soonest. */
#define EAGER_SIZE ((uint64) 1 << 20)

GX_STATIC_ASSERT(GX_LOG_CAPACITY / SPAN < 1 << GX_MAX_LARGE_PIECES);
GX_STATIC_ASSERT(MOST_LOOSE / (SPAN / 2) + 4 <= GX_MAX_SMALL_PIECES);

typedef struct Making
{
	Relation index;
	const GxMeta *meta;
	const GxIndexVersion *earlier;
	GxIndexVersion *version;
	uint64 position;	/* in the log, of the next piece */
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
	gx_loose_drop(version->loose);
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

/* The number of the earlier version's piece that begins at a position, or -1. */
static int
earlier_piece(const Making *making, uint64 position)
{
	const GxIndexVersion *earlier = making->earlier;

	for (int i = 0; earlier != NULL && i < earlier->nlasting - earlier->nstored; i++)
		if (earlier->pieces[i].begin == position)
			return i;
	return -1;
}

static void
add_piece(Making *making, GxLogSegment piece, GxBlobCopy *copy, uint32 rows)
{
	GxIndexVersion *version = making->version;

	version->pieces[version->nsegments - version->nstored] = piece;
	version->segments[version->nsegments++] = (GxSegment){hold(copy), .rows = rows};
	making->position = piece.end;
}

static void
keep_piece(Making *making, int number)
{
	const GxSegment *segment = &making->earlier->segments[making->earlier->nstored + number];

	add_piece(making, making->earlier->pieces[number], segment->data.source, segment->rows);
}

/* Whether the earlier version's pieces and a few loose rows can stand in for the rest of the log.
 */
static bool
can_do_without(const Making *making)
{
	int first = earlier_piece(making, making->position);
	int count = first < 0 ? 0 : making->earlier->nlasting - making->earlier->nstored - first;
	uint64 end = count > 0 ? making->earlier->pieces[first + count - 1].end : making->position;

	return making->meta->log_end - end <= MOST_LOOSE &&
		   making->version->nsegments - making->version->nstored + count <= GX_MAX_LARGE_PIECES;
}

typedef enum Outcome
{
	ADDED,
	BUSY, /* another backend is building a piece, which this one can do without */
	FLUSHED
} Outcome;

/* Adds a piece of the records that start before bound. */
static Outcome
add_spans(Making *making, uint64 bound)
{
	uint64 begin = making->position;
	int kept = earlier_piece(making, begin);
	GxLogReader *reader = &making->reader;
	GxId id = making->version->id;
	GxBlobCopy *copy;
	bool optional;
	uint32 rows;

	if (bound <= begin)
		return ADDED;
	if (kept >= 0 && making->earlier->pieces[kept].bound <= bound &&
		bound <= making->earlier->pieces[kept].end)
	{
		keep_piece(making, kept);
		return ADDED;
	}
	optional = can_do_without(making);
	if (optional && gx_piece_is_building(id))
		return BUSY;
	if ((reader->index == NULL || reader->position != begin) &&
		!gx_log_open(reader, making->index, making->meta, begin))
		return FLUSHED;
	if ((copy = gx_piece_make(reader, id, bound, optional, &rows)) == NULL)
		return BUSY;
	add_piece(making, (GxLogSegment){begin, bound, reader->position}, copy, rows);
	return ADDED;
}

static bool
add_loose(Making *making)
{
	GxLoose *loose = making->earlier != NULL ? making->earlier->loose : NULL;

	if (making->position == making->meta->log_end)
		return true;
	if (loose == NULL || gx_loose_position(loose, 0) != making->position)
		loose = gx_loose_create(making->version->id, making->position);
	if (!gx_loose_extend(loose, making->index, making->meta))
		return false;
	gx_loose_hold(loose);
	making->version->loose = loose;
	making->version->nloose = gx_loose_count(loose);
	return true;
}

/* Returns false if the log has moved on. */
static bool
add_log(Making *making)
{
	const GxMeta *meta = making->meta;
	Outcome outcome = ADDED;

	making->position = meta->log_start;
	for (uint64 bound = meta->log_start; outcome == ADDED && meta->log_end - bound >= SPAN;)
	{
		bound += pg_prevpower2_64((meta->log_end - bound) / SPAN) * SPAN;
		outcome = add_spans(making, bound);
	}
	for (int kept; outcome == BUSY && (kept = earlier_piece(making, making->position)) >= 0;)
		keep_piece(making, kept);
	making->version->nlasting = making->version->nsegments;
	return outcome != FLUSHED && add_loose(making);
}

static void
add_segments(void *arg)
{
	Making *making = arg;

	for (uint32 i = 0; i < making->meta->nsegments; i++)
		add_stored(making, &making->meta->segments[i]);
	making->complete = add_log(making);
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
	version->segments = MemoryContextAllocZero(
		context, (meta->nsegments + GX_MAX_LARGE_PIECES + GX_MAX_SMALL_PIECES) * sizeof(GxSegment));
	gx_on_reset(context, &version->callback, drop_copies, version);

	if (gx_view_attempt(add_segments, &making) && making.complete)
		MemoryContextSetParent(context, gx_cache_context());
	else
		version = NULL;
	gx_scratch_end(outer);
	return version;
}

void
gx_version_complete(GxIndexVersion *version, Relation index)
{
	GxLoose *loose = version->loose;
	uint64 end = version->mark.log_end;
	int first = 0;
	int next = version->nlasting;

	if (loose == NULL || version->is_complete)
		return;
	for (uint64 bound = gx_loose_position(loose, 0); first < version->nloose;)
	{
		uint64 cells = Min(end - bound, SPAN / 2) / CELL;
		int count = 0;

		bound = cells > 0 ? bound + pg_prevpower2_64(cells) * CELL : end;
		while (first + count < version->nloose && gx_loose_position(loose, first + count) < bound)
			count++;

		/* An earlier call may have been cut short. */
		if (count > 0 && next++ == version->nsegments)
		{
			GxBlob data = hold(gx_loose_piece(loose, index, first, count));

			version->segments[version->nsegments++] = (GxSegment){data, .rows = count};
		}
		first += count;
	}
	version->is_complete = true;
}

void
gx_version_drop(GxIndexVersion *version)
{
	if (version != NULL && --version->holders == 0)
		MemoryContextDelete(version->context);
}
