/*
 * history.c
 *	  Which of an index's rows the masks that this backend has lately used hide.
 */
#include "postgres.h"

#include "core/inverted/cursor.h"
#include "inverted/statistics/history.h"
#include "inverted/statistics/memo.h"
#include "store/context.h"

/* Every backend reads all the TIDs of a segment with fewer rows than this. */
#define LARGE_ROWS 4096

#define NO_FLIP PG_UINT64_MAX

GxId
gx_segments_id(const GxSegment *segments, int count)
{
	GxId id = {0};

	for (const GxSegment *segment = segments; segment < segments + count; segment++)
		id = gx_id_join(gx_id_join(id, segment->data.id), segment->tombstones.id);
	return id;
}

static int
count_large(const GxView *view)
{
	int count = view->nstored;

	while (count > 0 && view->segments[count - 1].rows < LARGE_ROWS)
		count--;
	return count;
}

static void
mark_row(GxSmallSegment *small, const GxInvReader *reader, const GxPageMask *mask, uint32 row)
{
	bool hidden = gx_inv_is_dead(reader, row) ||
				  gx_page_mask_test(mask, gx_row_tid(reader, row)) == GX_HIDDEN;

	if (hidden == gx_bit_test(small->hidden, row))
		return;
	small->hidden[row / 64] ^= (uint64) 1 << (row % 64);
	small->nhidden += hidden ? 1 : -1;
}

GxSmallSegment
gx_hidden_rows(const GxInvReader *reader, const GxPageMask *mask)
{
	uint32 rows = reader->segment->rows;
	GxSmallSegment small = {gx_segments_id(reader->segment, 1),
							GX_NEW_ZERO(uint64, GX_BITMAP_WORDS(rows))};

	for (uint32 row = 0; row < rows; row++)
		mark_row(&small, reader, mask, row);
	return small;
}

uint32
gx_shown_rows(const GxInvReader *reader, const GxSmallSegment *small, GxInvEntry entry)
{
	GxInvCursor cursor;
	uint32 count = 0;

	if (small->nhidden == 0)
		return entry.rows;
	for (gx_inv_cursor_open(&cursor, reader, entry); cursor.row != GX_INV_END;
		 gx_inv_cursor_next(&cursor))
		count += !gx_bit_test(small->hidden, cursor.row);
	return count;
}

/* Pages on which the mask has changed. count is -1 if they are too many, or not known. */
typedef struct Changes
{
	BlockNumber blocks[GX_MAX_FLIPS];
	int count;
} Changes;

/* Takes a segment's bitmap out of the history and corrects it, or else makes one. */
static GxSmallSegment
follow_small(GxHistory *history, const GxInvReader *reader, const GxPageMask *mask,
			 const Changes *changes)
{
	GxSmallSegment small = {gx_segments_id(reader->segment, 1)};

	for (int i = 0; changes->count >= 0 && i < history->nsmall; i++)
	{
		if (history->small[i].hidden == NULL || !gx_id_equal(history->small[i].id, small.id))
			continue;
		small = history->small[i];
		history->small[i].hidden = NULL;
		for (const BlockNumber *block = changes->blocks; block < changes->blocks + changes->count;
			 block++)
			for (uint32 row = gx_first_row_on(reader, *block); gx_row_is_on(reader, row, *block);
				 row++)
				mark_row(&small, reader, mask, row);
		return small;
	}
	return gx_hidden_rows(reader, mask);
}

static void
follow_small_segments(GxHistory *history, const GxInvReader *readers, int count,
					  const GxPageMask *mask, const Changes *changes)
{
	GxSmallSegment *small = GX_NEW(GxSmallSegment, count);

	for (int i = 0; i < count; i++)
		small[i] = follow_small(history, &readers[i], mask, changes);
	for (int i = 0; i < history->nsmall; i++)
		gx_free(history->small[i].hidden);
	gx_free(history->small);
	history->small = small;
	history->nsmall = count;
}

static void
add_flip(GxHistory *history, GxFlip flip)
{
	history->flips[history->nflips++ % GX_MAX_FLIPS] = flip;
}

static void
find_flips(GxHistory *history, const GxInvReader *readers, int segment, BlockNumber block,
		   const GxPageMask *before, const GxPageMask *after)
{
	const GxInvReader *reader = &readers[segment];

	for (uint32 row = gx_first_row_on(reader, block); gx_row_is_on(reader, row, block); row++)
	{
		GxSight sight = gx_page_mask_test(after, gx_row_tid(reader, row));

		if (sight != gx_page_mask_test(before, gx_row_tid(reader, row)) &&
			!gx_inv_is_dead(reader, row))
			add_flip(history, (GxFlip){row, (uint8) segment, sight == GX_VISIBLE});
	}
}

/*
 * Most changes flip one row of a page, or none. The first backend to find it tells the others
 * through the memo, which spares each of them the copy of a page of TIDs.
 */
static void
note_flips(GxHistory *history, const GxInvReader *readers, BlockNumber block,
		   const GxPageMask *before, const GxPageMask *after)
{
	GxId key = gx_id_join(gx_shared()->run, history->large);
	uint64 first = history->nflips;
	uint64 code;
	GxFlip flip;

	key = gx_page_digest(gx_page_digest(key, before, block), after, block);
	if (gx_memo_find(key, key.low, &code))
	{
		if (code != NO_FLIP)
			add_flip(history, (GxFlip){(uint32) code, (uint8) (code >> 32), code >> 40 != 0});
		return;
	}
	for (int segment = 0; segment < history->nlarge; segment++)
		find_flips(history, readers, segment, block, before, after);
	if (history->nflips == first)
		gx_memo_write(key, key.low, NO_FLIP);
	if (history->nflips != first + 1)
		return;
	flip = history->flips[first % GX_MAX_FLIPS];
	gx_memo_write(key, key.low,
				  flip.row | (uint64) flip.segment << 32 | (uint64) flip.visible << 40);
}

static void
follow_large_segments(GxHistory *history, const GxView *view, const GxInvReader *readers,
					  const GxPageMask *before, const GxPageMask *after, const Changes *changes)
{
	GxId large = gx_segments_id(view->segments, history->nlarge);
	uint64 state = gx_id_join(large, gx_page_mask_digest(after)).low;
	bool continues = changes->count >= 0 && gx_id_equal(history->large, large);

	if (history->flips == NULL)
		history->flips = GX_NEW(GxFlip, GX_MAX_FLIPS);
	if (history->moments == NULL)
		history->moments = GX_NEW(GxMoment, GX_MAX_FLIPS);
	if (!continues)
		history->nflips += GX_MAX_FLIPS + 1;
	for (int i = 0; continues && i < changes->count; i++)
		note_flips(history, readers, changes->blocks[i], before, after);
	if (!continues || state != history->state)
		history->moments[history->nmoments++ % GX_MAX_FLIPS] = (GxMoment){state, history->nflips};
	history->large = large;
	history->state = state;
}

static void
release_mask(const GxPageMask **mask)
{
	if (*mask != NULL)
		gx_page_mask_release(*mask);
	*mask = NULL;
}

static void
release_masks(void *arg)
{
	GxHistory *history = arg;

	release_mask(&history->mask);
	release_mask(&history->content.mask);
}

GxHistory *
gx_history_kept(const GxView *view)
{
	GxHistory *history = gx_view_notes(view, sizeof(GxHistory));

	if (history->release.func == NULL)
		gx_on_reset(GetMemoryChunkContext(history), &history->release, release_masks, history);
	return history;
}

static void
step(GxHistory *history, const GxView *view, const GxInvReader *readers, const GxPageMask *before,
	 const GxPageMask *after)
{
	Changes changes;

	changes.count =
		before != NULL ? gx_page_mask_compare(before, after, changes.blocks, GX_MAX_FLIPS) : -1;
	if (history->nlarge > 0)
		follow_large_segments(history, view, readers, before, after, &changes);
	else
		history->large = (GxId){0};
	follow_small_segments(history, readers + history->nlarge, history->nsegments - history->nlarge,
						  after, &changes);
}

/*
 * A new session sets no anchor: finding the rows of all recent pages would cost it more than its
 * first requests do.
 */
static bool
needs_anchor(const GxHistory *history, const GxView *view, const GxPageMask *mask)
{
	return history->mask != NULL && history->nlarge > 0 && mask->nrecent <= GX_MAX_FLIPS / 2 &&
		   (!gx_id_equal(history->mask->id, mask->id) ||
			!gx_id_equal(history->large, gx_segments_id(view->segments, history->nlarge)));
}

static void
follow(GxHistory *history, const GxView *view, const GxInvReader *readers, const GxPageMask *mask)
{
	const GxPageMask *before = history->mask;
	GxPageMask settled = *mask;

	history->nlarge = count_large(view);
	if (needs_anchor(history, view, mask))
	{
		settled.nrecent = 0;
		step(history, view, readers, before, &settled);
		memmove(history->anchors + 1, history->anchors, (GX_ANCHORS - 1) * sizeof(GxMoment));
		history->anchors[0] = (GxMoment){history->state, history->nflips};
		before = &settled;
	}
	step(history, view, readers, before, mask);
}

GxHistory *
gx_history_at(const GxView *view, const GxInvReader *readers, int count, const GxPageMask *mask)
{
	GxHistory *history = gx_history_kept(view);
	MemoryContext caller;

	if (history->mask == mask && history->version == view->version && history->nsegments == count)
		return history;
	history->nsegments = count;
	caller = MemoryContextSwitchTo(GetMemoryChunkContext(history));

	/* Reading a segment can fail half way, and then the next call starts afresh. */
	PG_TRY();
	{
		follow(history, view, readers, mask);
	}
	PG_FINALLY();
	{
		MemoryContextSwitchTo(caller);
		release_mask(&history->mask);
	}
	PG_END_TRY();
	history->mask = gx_page_mask_hold(mask);
	history->version = view->version;
	return history;
}

int
gx_history_find(const GxHistory *history, const uint64 *states, int nstates, uint64 *flips)
{
	for (uint64 back = 1; back <= Min(history->nmoments, GX_MAX_FLIPS); back++)
	{
		const GxMoment *moment = &history->moments[(history->nmoments - back) % GX_MAX_FLIPS];

		if (!gx_history_reaches(history, moment->flips))
			break;
		for (int i = 0; i < nstates; i++)
		{
			if (states[i] != moment->state)
				continue;
			*flips = moment->flips;
			return i;
		}
	}
	return -1;
}

uint32
gx_history_flips(const GxHistory *history, uint64 begin, uint64 end, GxFlip *flips)
{
	Assert(gx_history_reaches(history, begin) && begin <= end && end <= history->nflips);
	for (uint64 flip = begin; flip < end; flip++)
		*flips++ = history->flips[flip % GX_MAX_FLIPS];
	return (uint32) (end - begin);
}
