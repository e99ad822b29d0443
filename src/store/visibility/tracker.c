/*
 * tracker.c
 *	  Keeps an index's mask between statements, in step with the other backends.
 *
 * Each backend updates a state of its own. One whose recent pages have grown folds them and
 * publishes the result, and the others adopt that. So all have the same settled part, and a new
 * connection starts from it. In between, the first to follow a commit relays its state to the
 * others. Nothing here decides what is visible: any earlier state will do.
 */
#include "postgres.h"

#include <math.h>

#include "access/xact.h"

#include "store/context.h"
#include "store/pages/meta.h"
#include "store/shared.h"
#include "store/visibility/tracker.h"

/* Reading a page's rows costs about as much as looking up this many. */
#define PAGE_LOOKUPS 4

/* A state that takes no more pages than this to make is made at once, and not published. */
#define CHEAP_PAGES 64

/* While one backend visits more pages than this, the others wait for its result. */
#define COSTLY_PAGES 1024

/* Recent pages are not folded while they are this few, and not left beyond this many times their
 * limit. */
#define MIN_RECENT 32
#define RECENT_PATIENCE 4

/* The lookups made under one snapshot, as far as its bounds tell, for one version of the index. */
typedef struct Account
{
	uint64 version;
	TransactionId xmin;
	TransactionId xmax;
	size_t lookups;
} Account;

struct GxTracker
{
	GxMaskState *state; /* held; NULL at first */
	bool ready;			/* the state's mask is that of its snapshot for this version of the index */
	uint64 version;
	uint32 publications; /* of the shared slot, when nothing was left to adopt */
	uint32 serial;		 /* of the publication that the state comes from */
	uint64 position;	 /* of that publication in the feed */
	Account account;	 /* for a table whose changes cannot be followed */
	void *notes;		 /* the access method's, or NULL */
};

static void
set_state(GxTracker *tracker, GxMaskState *state)
{
	if (state != NULL)
		gx_held_take(&state->held);
	if (tracker->state != NULL)
		gx_held_drop(&tracker->state->held);
	tracker->state = state;
	tracker->ready = false;
}

void
gx_tracker_free(GxTracker *tracker)
{
	if (tracker == NULL)
		return;
	set_state(tracker, NULL);
	if (tracker->notes != NULL)
		MemoryContextDelete(GetMemoryChunkContext(tracker->notes));
	pfree(tracker);
}

static GxTracker *
tracker_of(const GxView *view)
{
	GxTracker **slot = gx_view_tracker(view);

	if (*slot == NULL)
		*slot = MemoryContextAllocZero(gx_cache_context(), sizeof(GxTracker));
	return *slot;
}

void *
gx_view_notes(const GxView *view, size_t size)
{
	GxTracker *tracker = tracker_of(view);

	if (tracker->notes == NULL)
		tracker->notes = MemoryContextAllocZero(
			AllocSetContextCreate(gx_cache_context(), "gpu_index notes", ALLOCSET_SMALL_SIZES),
			size);
	return tracker->notes;
}

static bool
is_ready(const GxTracker *tracker, const GxView *view, Relation heap, Snapshot snapshot)
{
	return tracker->ready && tracker->version == view->version &&
		   gx_horizon_equals(tracker->state->horizon, snapshot) &&
		   gx_state_precedes(tracker->state, view, heap, snapshot);
}

/* Goes on from another backend's state, unless the snapshot is too old for it. */
static bool
take_relayed(GxTracker *tracker, const GxView *view, Relation heap, Snapshot snapshot)
{
	uint64 version;
	GxMaskState *state = gx_state_relayed(view, tracker->state, &version);

	if (state == NULL)
		return false;
	if (!gx_state_precedes(state, view, heap, snapshot))
	{
		MemoryContextDelete(state->held.context);
		return false;
	}
	set_state(tracker, state);
	tracker->ready = true;
	tracker->version = version;
	return true;
}

GxMaskState *
gx_tracker_ready(const GxView *view, Relation heap, Snapshot snapshot)
{
	GxTracker *tracker = *gx_view_tracker(view);

	if (tracker == NULL || tracker->state == NULL || IsolationIsSerializable())
		return NULL;
	if (is_ready(tracker, view, heap, snapshot) ||
		(gx_feed_serves(heap) && take_relayed(tracker, view, heap, snapshot) &&
		 is_ready(tracker, view, heap, snapshot)))
		return tracker->state;
	return NULL;
}

/* Whether one sweep serves every later snapshot and backend, which then follow the feed. */
static bool
sweep_lasts(Relation heap)
{
	return gx_feed_serves(heap) && !IsolationIsSerializable();
}

/* Adds to the lookups that a sweep would have spared, and returns how many there have been. */
static size_t
add_lookups(const GxView *view, Relation heap, Snapshot snapshot, size_t lookups)
{
	Account *account = &tracker_of(view)->account;

	if (sweep_lasts(heap))
		return pg_atomic_add_fetch_u32(&gx_shared_slot(view)->lookups,
									   (int32) Min(lookups, PG_INT32_MAX / 2));
	if (IsolationIsSerializable() || TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return 0;
	if (account->version != view->version || account->xmin != snapshot->xmin ||
		account->xmax != snapshot->xmax)
		*account = (Account){view->version, snapshot->xmin, snapshot->xmax};
	return account->lookups += lookups;
}

void
gx_tracker_charge(const GxView *view, Relation heap, Snapshot snapshot, size_t lookups)
{
	(void) add_lookups(view, heap, snapshot, lookups);
}

/* Avoidable pages are read once lookups have cost as much, which at most doubles the work. */
static bool
is_paid_for(const GxUpdate *update, size_t pages)
{
	return pages <= (sweep_lasts(update->heap) ? CHEAP_PAGES : 0) ||
		   pages <= add_lookups(update->view, update->heap, update->snapshot, 0) / PAGE_LOOKUPS;
}

static uint32
publications_of(const GxView *view)
{
	return pg_atomic_read_u32(&gx_shared_slot(view)->publications);
}

/* Whether a publication may have come since this backend last had nothing to adopt. */
static bool
is_behind(const GxTracker *tracker, const GxView *view)
{
	return publications_of(view) != tracker->publications;
}

static bool
can_use(const GxUpdate *update, const GxMaskState *state)
{
	return gx_state_precedes(state, update->view, update->heap, update->snapshot);
}

static void
start_from(GxTracker *tracker, GxMaskState *state, uint32 serial)
{
	set_state(tracker, state);
	tracker->serial = serial;
	tracker->position = state->progress.feed.position;
}

/* Takes over the published state, unless the snapshot is too old for it. */
static void
adopt(GxTracker *tracker, const GxUpdate *update)
{
	uint32 publications = publications_of(update->view);
	bool usable = can_use(update, tracker->state);
	GxMaskState *state;
	uint32 serial;

	if (publications == tracker->publications && (usable || publications == 0))
		return;
	pg_read_barrier();
	state = gx_state_load(update->view, false, &serial);
	if (state == NULL || gx_horizon_precedes(state->horizon, update->snapshot))
		tracker->publications = publications;
	else
	{
		/* This backend stays behind, and so does not publish an older state over that one. */
		tracker->publications = publications - 1;
		state = NULL;
	}
	if (!usable && state == NULL)
		state = gx_state_load(update->view, true, &serial);
	if (state != NULL && can_use(update, state) && (!usable || serial != tracker->serial))
		start_from(tracker, state, serial);
}

/*
 * Each query carries the recent pages, and each fold copies the whole mask. This balances the two.
 */
static uint32
recent_limit(const GxPageMask *mask)
{
	uint64 blocks = mask->settled->blocks;

	if (mask->nrecent > 0)
		blocks = Max(blocks, *gx_recent_page(mask, mask->nrecent - 1));
	return Max(MIN_RECENT, (uint32) sqrt((double) blocks) / 2);
}

/* Whether most uncertain pages of the settled part no longer are, as after VACUUM. */
static bool
is_mostly_cleared(const GxPageMask *mask)
{
	uint32 cleared = 0;

	for (uint32 i = 0; mask->nrecent > mask->settled->nuncertain / 2 && i < mask->nrecent; i++)
		cleared += (gx_recent_page(mask, i)[1] & GX_ALL_ROWS) != 0;
	return cleared > mask->settled->nuncertain / 2;
}

/* Whether other backends would gain by a state. They would have to undo a writer's own rows. */
static bool
is_worth_sharing(const GxMaskState *state, const GxView *view)
{
	const GxProgress *progress = &state->progress;

	return !RelationUsesLocalBuffers(view->index) &&
		   (progress->doubtful > CHEAP_PAGES || state->mask.nrecent > MIN_RECENT ||
			state->mask.resident) &&
		   (!state->horizon->writing || progress->nunsettled <= recent_limit(&state->mask));
}

/* Folds and publishes the state unless another backend is doing so, or has done so. */
static bool
try_publish(GxTracker *tracker, const GxView *view)
{
	uint32 publications = tracker->publications;
	bool first;

	if (is_behind(tracker, view) || !ConditionalLockPage(view->index, GX_LOCK_MASK, ExclusiveLock))
		return false;
	first = !is_behind(tracker, view);
	if (first)
	{
		start_from(tracker, gx_state_fold(tracker->state), tracker->serial);
		if (gx_state_publish(view, tracker->state, &tracker->serial))
			tracker->publications = publications + 1;
	}
	UnlockPage(view->index, GX_LOCK_MASK, ExclusiveLock);
	return first;
}

/* Folds or publishes a new state if that is due. costly says whether it took long to make. */
static void
settle(GxTracker *tracker, const GxView *view, bool costly)
{
	const GxMaskState *state = tracker->state;
	uint32 limit = recent_limit(&state->mask);
	bool due = state->mask.nrecent > limit || is_mostly_cleared(&state->mask);

	if (is_worth_sharing(state, view))
	{
		/* A new connection must still find the published state's place in the feed. */
		bool aging = state->progress.feed.position - tracker->position > GX_FEED_ENTRIES / 4;

		if ((due || costly || aging) && try_publish(tracker, view))
			return;
		due = state->mask.nrecent > RECENT_PATIENCE * limit;
	}
	if (due)
		set_state(tracker, gx_state_fold(state));
}

/* Whether a plan does much work that every backend has before it. */
static bool
is_costly(const GxUpdate *update, size_t pages)
{
	return pages > COSTLY_PAGES && gx_feed_serves(update->heap) &&
		   !RelationUsesLocalBuffers(update->heap) &&
		   (update->followed || !gx_feed_holds(update->progress.feed));
}

/* Waits for any backend that is doing a costly plan's work. Returns true, with the lock, if it is
 * still to do. */
static bool
take_turn(GxTracker *tracker, GxUpdate *update)
{
	gx_lock_after_reader(update->view->index, GX_LOCK_MASK, ExclusiveLock);
	if (!is_behind(tracker, update->view))
		return true;
	UnlockPage(update->view->index, GX_LOCK_MASK, ExclusiveLock);
	adopt(tracker, update);
	(void) gx_update_plan(update, tracker->state);
	return false;
}

static bool
update_state(GxTracker *tracker, GxUpdate *update, bool required)
{
	const GxView *view = update->view;
	size_t pages;
	size_t avoidable;
	bool locked;

	if (!RelationUsesLocalBuffers(update->heap))
		adopt(tracker, update);
	pages = gx_update_plan(update, tracker->state);
	avoidable = gx_update_avoidable(update);
	if (!required && !is_paid_for(update, avoidable))
		return false;
	locked = is_costly(update, pages) && !is_behind(tracker, view) && take_turn(tracker, update);

	set_state(tracker, gx_update_apply(update));
	if (avoidable > CHEAP_PAGES && sweep_lasts(update->heap))
		pg_atomic_write_u32(&gx_shared_slot(view)->lookups, 0);
	tracker->account.lookups = 0;
	settle(tracker, view, locked);
	if (locked)
		UnlockPage(view->index, GX_LOCK_MASK, ExclusiveLock);
	return true;
}

GxMaskState *
gx_tracker_update(const GxView *view, Relation heap, Snapshot snapshot, bool required)
{
	GxTracker *tracker = tracker_of(view);
	GxUpdate update = {view, heap, snapshot};
	MemoryContext outer = gx_scratch_begin();
	bool updated = update_state(tracker, &update, required);

	gx_scratch_end(outer);
	if (!updated || !gx_view_current(view))
		return NULL;
	tracker->ready = true;
	tracker->version = view->version;
	if (update.followed && !tracker->state->horizon->writing && !RelationUsesLocalBuffers(heap))
		gx_state_relay(view, tracker->state);
	return tracker->state;
}
