/*
 * relay.c
 *	  Passes an index's latest state from the backend that has followed a commit to the others.
 *
 * They have the settled part already, so the rest is small. It lies in shared memory under a
 * sequence lock: nobody waits, and a copy that was torn is dropped. None is needed for a right
 * answer.
 */
#include "postgres.h"

#include "store/files.h"
#include "store/shared.h"
#include "store/visibility/state.h"

/* Followed by the horizon, the unsettled pages and the recent ones. */
typedef struct Head
{
	GxProgress progress;
	GxId part;
	uint64 version; /* of the index, for which the mask is that of the horizon */
	TransactionId database;
	uint32 size;
	uint32 nrecent;
	uint32 page_words;
} Head;

static GxRelay *
relay_of(const GxView *view)
{
	return &gx_shared()->relays[view->id.low % GX_RELAYS];
}

/* Whether a head, which may be torn, has come further than a state. */
static bool
is_ahead(const Head *head, const GxMaskState *state)
{
	return gx_id_equal(head->progress.index, state->progress.index) &&
		   head->progress.feed.position > state->progress.feed.position;
}

void
gx_state_relay(const GxView *view, const GxMaskState *state)
{
	GxRelay *relay = relay_of(view);
	uint32 sequence = pg_atomic_read_u32(&relay->sequence) & ~1u;
	size_t horizon_size = gx_horizon_size(state->horizon);
	size_t unsettled_size = state->progress.nunsettled * sizeof(GxUnsettledPage);
	size_t recent_size = gx_recent_size(&state->mask);
	size_t size = sizeof(Head) + horizon_size + unsettled_size + recent_size;
	Head head = {state->progress, state->mask.id,	   view->version,		  gx_database_version(),
				 (uint32) size,	  state->mask.nrecent, state->mask.page_words};
	char *out = (char *) relay->words;

	if (size > sizeof(relay->words) || is_ahead((const Head *) out, state) ||
		!pg_atomic_compare_exchange_u32(&relay->sequence, &sequence, sequence + 1))
		return;
	out = mempcpy(out, &head, sizeof(head));
	out = mempcpy(out, state->horizon, horizon_size);
	if (unsettled_size > 0)
		out = mempcpy(out, state->unsettled, unsettled_size);
	if (recent_size > 0)
		memcpy(out, state->mask.recent, recent_size);
	pg_write_barrier();
	pg_atomic_write_u32(&relay->sequence, sequence + 2);
}

/* Copies all that a relay holds into a context. Returns NULL if it is being written. */
static const Head *
copy_relay(GxRelay *relay, MemoryContext context)
{
	uint32 sequence = pg_atomic_read_u32(&relay->sequence);
	size_t size;
	Head *head;

	pg_read_barrier();
	size = Min(((const volatile Head *) relay->words)->size, sizeof(relay->words));
	head = memcpy(MemoryContextAlloc(context, size), relay->words, size);
	pg_read_barrier();
	return sequence % 2 == 0 && pg_atomic_read_u32(&relay->sequence) == sequence && size > 0 ? head
																							 : NULL;
}

static bool
can_follow(const Head *head, const GxMaskState *own)
{
	return is_ahead(head, own) && gx_id_equal(head->part, own->mask.id);
}

GxMaskState *
gx_state_relayed(const GxView *view, const GxMaskState *own, uint64 *version)
{
	GxRelay *relay = relay_of(view);
	GxMaskState *state;
	const Head *head;

	if (!can_follow((const Head *) relay->words, own))
		return NULL;
	state = gx_state_create(own->part);
	head = copy_relay(relay, state->held.context);
	if (head == NULL || !can_follow(head, own) || head->database != gx_database_version())
	{
		MemoryContextDelete(state->held.context);
		return NULL;
	}
	state->progress = head->progress;
	state->horizon = (const GxHorizon *) (head + 1);
	state->unsettled =
		(const GxUnsettledPage *) ((const char *) state->horizon + gx_horizon_size(state->horizon));
	gx_page_mask_set_recent(&state->mask,
							(const uint64 *) (state->unsettled + head->progress.nunsettled),
							head->nrecent, head->page_words);
	*version = head->version;
	return state;
}
