/*
 * visibility.c
 *	  Decides which of a view's rows a snapshot sees, reading as little of the heap as it can.
 *
 * VACUUM removes a row from the index before it marks the row's page all-visible. So the
 * visibility map holds for a view's rows if, after the map was read, the index still has the
 * view's generation.
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/predicate.h"

#include "compat.h"
#include "store/read/view.h"
#include "store/visibility/heap.h"
#include "store/visibility/map.h"
#include "store/visibility/tracker.h"

/* Fewer lookups than this are always made, so that a small query never pays for a whole mask. */
#define FEW_LOOKUPS 256

/* Making and sending an unresolved mask costs as much as a lookup for every so many bytes. */
#define LOOKUP_BYTES 1024

/* A row that has to be looked up in the heap. */
typedef struct Lookup
{
	GxTid tid;
	size_t place;
} Lookup;

#define ST_SORT sort_lookups
#define ST_ELEMENT_TYPE Lookup
#define ST_COMPARE(a, b) (((a)->tid > (b)->tid) - ((a)->tid < (b)->tid))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

void
gx_predicate_lock(Relation heap, Relation index, Snapshot snapshot)
{
	PredicateLockRelation(heap, snapshot);
	PredicateLockRelation(index, snapshot);
}

/* Queues the page of a row, and returns the first row of the next page. */
static const Lookup *
queue_page(GxHeapReader *reader, const Lookup *row, const Lookup *end)
{
	BlockNumber block = GX_TID_BLOCK(row->tid);

	gx_heap_queue(reader, row->tid);
	while (row < end && GX_TID_BLOCK(row->tid) == block)
		row++;
	return row;
}

/* Looks rows up in the heap, each page once. */
static void
look_up(Relation heap, Snapshot snapshot, Lookup *lookups, size_t count, bool *visible,
		GxTid *current)
{
	GxHeapReader reader = gx_heap_begin(heap, snapshot, count);
	const Lookup *end = lookups + count;
	const Lookup *ahead = lookups;

	sort_lookups(lookups, count);
	while (lookups < end)
	{
		BlockNumber block = GX_TID_BLOCK(lookups->tid);

		while (ahead < end && gx_heap_can_queue(&reader))
			ahead = queue_page(&reader, ahead, end);
		gx_heap_next(&reader);
		for (; lookups < end && GX_TID_BLOCK(lookups->tid) == block; lookups++)
		{
			OffsetNumber offset = gx_heap_find(&reader, GX_TID_OFFSET(lookups->tid));

			visible[lookups->place] = offset != InvalidOffsetNumber;
			if (current != NULL)
				current[lookups->place] = GX_TID(block, offset);
		}
		gx_heap_release(&reader);
	}
	gx_heap_end(&reader);
}

/* Sets visible for the rows on all-visible pages, clears it for the rest, and counts those. */
static size_t
consult_map(Relation heap, const GxTid *tids, size_t count, bool *visible)
{
	Buffer buffer = InvalidBuffer;
	size_t unsure = 0;

	for (size_t i = 0; i < count; i++)
	{
		BlockNumber block = GX_TID_BLOCK(tids[i]);

		if (i > 0 && block == GX_TID_BLOCK(tids[i - 1]))
			visible[i] = visible[i - 1];
		else
			visible[i] = VM_ALL_VISIBLE(heap, block, &buffer);
		unsure += !visible[i];
	}
	if (BufferIsValid(buffer))
		ReleaseBuffer(buffer);
	return unsure;
}

/* Answers from the snapshot's mask, if it is at hand or has become cheaper than lookups. */
static bool
consult_mask(const GxView *view, Relation heap, Snapshot snapshot, const GxTid *tids, size_t count,
			 size_t unsure, bool *visible)
{
	const GxMaskState *state;

	if (snapshot->snapshot_type != SNAPSHOT_MVCC || IsolationIsSerializable())
		return false;
	state = gx_tracker_ready(view, heap, snapshot);
	if (state == NULL && unsure >= FEW_LOOKUPS)
	{
		gx_tracker_charge(view, heap, snapshot, unsure);
		state = gx_tracker_update(view, heap, snapshot, false);
	}
	for (size_t i = 0; state != NULL && i < count; i++)
		visible[i] = gx_page_mask_test(&state->mask, tids[i]) == GX_VISIBLE;
	return state != NULL;
}

void
gx_rows_visible(const GxView *view, Relation heap, Snapshot snapshot, const GxTid *tids,
				size_t count, bool *visible, GxTid *current)
{
	size_t unsure = count;
	size_t found = 0;
	Lookup *lookups;

	if (current == NULL)
		unsure = consult_map(heap, tids, count, visible);
	gx_view_test_snapshot(view, snapshot);
	if (unsure < count && !gx_view_current(view))
		unsure = count;
	if (unsure == 0 ||
		(current == NULL && consult_mask(view, heap, snapshot, tids, count, unsure, visible)))
		return;

	lookups = GX_NEW(Lookup, unsure);
	for (size_t i = 0; i < count; i++)
		if (unsure == count || !visible[i])
			lookups[found++] = (Lookup){tids[i], i};
	look_up(heap, snapshot, lookups, unsure, visible, current);
	gx_free(lookups);
}

static const GxPageMask *
unresolved_mask(const GxView *view, Relation heap, Snapshot snapshot)
{
	MemoryContext outer = MemoryContextSwitchTo(gx_view_context(view));
	const GxPageMask *mask = gx_page_mask_of(gx_uncertain_pages(heap));

	MemoryContextSwitchTo(outer);
	gx_tracker_charge(view, heap, snapshot, 1 + mask->settled->size / LOOKUP_BYTES);
	return gx_view_current(view) ? mask : NULL;
}

const GxPageMask *
gx_page_mask(const GxView *view, Relation heap, Snapshot snapshot, bool resolve)
{
	GxMaskState *state;

	if (snapshot->snapshot_type != SNAPSHOT_MVCC)
		elog(ERROR, "a page mask needs an MVCC snapshot");
	gx_view_test_snapshot(view, snapshot);
	state = gx_tracker_ready(view, heap, snapshot);
	if (state == NULL)
		state = gx_tracker_update(view, heap, snapshot, resolve);
	if (state == NULL)
		return resolve ? NULL : unresolved_mask(view, heap, snapshot);
	gx_held_tie(&state->held, gx_view_context(view));
	return &state->mask;
}

static GxHeld *
holder_of(const GxPageMask *mask)
{
	return &((GxMaskState *) ((char *) unconstify(GxPageMask *, mask) -
							  offsetof(GxMaskState, mask)))
				->held;
}

const GxPageMask *
gx_page_mask_hold(const GxPageMask *mask)
{
	gx_held_take(holder_of(mask));
	return mask;
}

void
gx_page_mask_release(const GxPageMask *mask)
{
	gx_held_drop(holder_of(mask));
}
