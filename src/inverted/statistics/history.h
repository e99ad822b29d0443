/*
 * history.h
 *	  Which of an index's rows the masks that this backend has lately used hide.
 *
 * A small segment gets a bitmap of its hidden rows. The large ones get a journal of the rows that
 * have appeared and disappeared, by which a count under an earlier mask is brought up to date.
 *
 * Backends see different masks, but they share the settled parts. So whenever that part changes,
 * the journal passes through the state that it describes alone, which is called an anchor.
 */
#ifndef GX_STATISTICS_HISTORY_H
#define GX_STATISTICS_HISTORY_H

#include "inverted/statistics/content.h"

/* Looking up more rows than this in a word's list takes longer than having the engine count it. */
#define GX_MAX_FLIPS 512

/* A row of a large segment that has become visible or hidden. */
typedef struct GxFlip
{
	uint32 row;
	uint8 segment;
	bool visible;
} GxFlip;

typedef struct GxSmallSegment
{
	GxId id;		/* of its data and its tombstones together */
	uint64 *hidden; /* a bit for each row that is dead or hidden */
	uint32 nhidden;
} GxSmallSegment;

typedef struct GxMoment
{
	uint64 state;
	uint64 flips; /* how many there had been */
} GxMoment;

/* A sum over the visible rows of the large segments, when there had been so many flips. */
typedef struct GxDatedSum
{
	uint64 sum;
	uint64 flips;
} GxDatedSum;

/* The totals of a column. */
typedef struct GxKeptTotals
{
	GxId key;
	GxDatedSum rows;
	GxDatedSum length;
} GxKeptTotals;

#define GX_ANCHORS 2

typedef struct GxHistory
{
	/* Names the visible rows of the large segments, alike in every backend that has this mask. */
	uint64 state;
	uint64 nflips;				  /* so far; a gap in the journal counts as more than it holds */
	GxMoment anchors[GX_ANCHORS]; /* the latest first */
	int nlarge;					  /* the view's first segments */
	int nsmall;
	GxSmallSegment *small;
	GxKeptTotals kept[GX_INV_MAX_COLUMNS]; /* for the caller's use */
	GxContent content;					   /* for gx_content_of */

	/* private */
	const GxPageMask *mask; /* held; NULL if nothing else is valid */
	uint64 version;
	int nsegments;
	GxId large;
	uint64 nmoments;
	GxFlip *flips; /* rings of GX_MAX_FLIPS */
	GxMoment *moments;
	MemoryContextCallback release;
} GxHistory;

static inline GxTid
gx_row_tid(const GxInvReader *reader, uint32 row)
{
	return gx_inv_value(reader, &reader->directory->tids, row);
}

static inline uint32
gx_first_row_on(const GxInvReader *reader, BlockNumber block)
{
	return block == 0 ? 0 : gx_inv_row_after(reader, GX_TID(block, 0) - 1);
}

static inline bool
gx_row_is_on(const GxInvReader *reader, uint32 row, BlockNumber block)
{
	return row < reader->segment->rows && GX_TID_BLOCK(gx_row_tid(reader, row)) == block;
}

/* A digest of some segments, with their tombstones. */
extern GxId gx_segments_id(const GxSegment *segments, int count);

/* Tests every row of a segment, which need not be small. The bitmap is in the current context. */
extern GxSmallSegment gx_hidden_rows(const GxInvReader *reader, const GxPageMask *mask);

/* How many rows of one of that segment's lists are not hidden. */
extern uint32 gx_shown_rows(const GxInvReader *reader, const GxSmallSegment *small,
							GxInvEntry entry);

/* The index's history as it was left. It lasts until a view is closed. */
extern GxHistory *gx_history_kept(const GxView *view);

/* The same, brought up to a view's first so many segments and its mask. */
extern GxHistory *gx_history_at(const GxView *view, const GxInvReader *readers, int count,
								const GxPageMask *mask);

/* Whether the journal has every flip since there had been so many. It never reaches 0. */
static inline bool
gx_history_reaches(const GxHistory *history, uint64 flips)
{
	return history->nflips - flips <= GX_MAX_FLIPS;
}

/*
 * Finds the latest of some states that the journal reaches, and returns its place among them, or
 * -1. Sets *flips to how many there had been then.
 */
extern int gx_history_find(const GxHistory *history, const uint64 *states, int nstates,
						   uint64 *flips);

/* Copies a range of flips that the journal reaches, and returns their number. */
extern uint32 gx_history_flips(const GxHistory *history, uint64 begin, uint64 end, GxFlip *flips);

#endif
