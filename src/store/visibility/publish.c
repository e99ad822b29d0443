/*
 * publish.c
 *	  Shares an index's state between backends, as a file that they map.
 *
 * The one that it replaces is kept, for snapshots that were taken just before.
 */
#include "postgres.h"

#include "store/files.h"
#include "store/shared.h"
#include "store/visibility/state.h"

#define LATEST "mask"
#define PREVIOUS "mask.old"

/* Followed by the horizon, the unsettled pages and the settled part. */
typedef struct Head
{
	uint32 serial;
	GxProgress progress;
	GxPageMask mask; /* its pointers mean nothing */
} Head;

/*
 * The state that was published last for a view's index, or the one before, with the number of its
 * publication. It is not yet held. Returns NULL if there is none.
 */
GxMaskState *
gx_state_load(const GxView *view, bool previous, uint32 *serial)
{
	GxSettledPart *part = gx_held_create(sizeof(GxSettledPart));
	const Head *head = gx_map_published(view, previous ? PREVIOUS : LATEST, part->held.context);
	const GxHorizon *horizon;
	const GxUnsettledPage *unsettled;
	GxMaskState *state;

	if (head == NULL)
		return NULL;
	horizon = (const GxHorizon *) (head + 1);
	unsettled = (const GxUnsettledPage *) ((const char *) horizon + gx_horizon_size(horizon));
	part->mask = head->mask;
	part->mask.settled = (const GxSettledMask *) (unsettled + head->progress.nunsettled);
	state = gx_state_create(part);
	gx_state_describe(state, &head->progress, horizon, unsettled);
	*serial = head->serial;
	return state;
}

/*
 * Publishes a state that has no recent pages, and gives the number of this publication. The caller
 * holds the index's GX_LOCK_MASK.
 */
bool
gx_state_publish(const GxView *view, const GxMaskState *state, uint32 *serial)
{
	pg_atomic_uint32 *publications = &gx_shared_slot(view)->publications;
	Head head = {pg_atomic_read_u32(publications) + 1, state->progress, state->part->mask};
	GxFilePart parts[] = {{&head, sizeof(head)},
						  {state->horizon, gx_horizon_size(state->horizon)},
						  {state->unsettled, state->progress.nunsettled * sizeof(GxUnsettledPage)},
						  {state->mask.settled, state->mask.settled->size}};

	Assert(state->mask.nrecent == 0);
	if (!gx_publish_file(view, LATEST, PREVIOUS, parts, lengthof(parts)))
		return false;
	pg_atomic_fetch_add_u32(publications, 1);
	*serial = head.serial;
	return true;
}
