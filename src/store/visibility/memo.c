/*
 * memo.c
 *	  Keeps an index's latest resolved mask between statements.
 *
 * The whole mask holds for the same version of the index and an equal snapshot, unless the
 * transaction has writes of its own. Its settled pages hold for any later snapshot.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "utils/builtins.h"

#include "compat.h"
#include "store/read/view.h"
#include "store/visibility/mask.h"

/* Resolving a page costs about as much as looking up this many rows. */
#define PAGE_LOOKUPS 4

/* The lookups made under one snapshot, as far as its bounds tell, for one version of the index. */
typedef struct Account
{
	uint64 version;
	TransactionId xmin;
	TransactionId xmax;
	int64 credit; /* the lookups that are left before a mask would have been cheaper */
} Account;

struct GxMemo
{
	Account account;
	size_t charged;

	/* The rest is valid if settled.mask is not NULL. */
	GxSettled settled; /* its arrays, and running, share the mask's allocation */
	GxId index;
	uint64 version;
	Oid heap_file;
	FullTransactionId next_xid; /* when it was made */
	bool read_only;				/* whether its transaction had no XID */
	TransactionId xmax;
	TransactionId *running; /* sorted by xidComparator */
	uint32 nrunning;
};

/* The transactions that a snapshot lists as running. A standby's has them all in subxip. */
static const TransactionId *
running_of(Snapshot snapshot, uint32 *count)
{
	*count = snapshot->takenDuringRecovery ? (uint32) snapshot->subxcnt : snapshot->xcnt;
	return snapshot->takenDuringRecovery ? snapshot->subxip : snapshot->xip;
}

/* Whether every transaction that had ended for the memo's snapshot has for this one too. */
static bool
is_no_earlier(Snapshot snapshot, const GxMemo *memo)
{
	uint32 count;
	const TransactionId *running = running_of(snapshot, &count);

	if (TransactionIdPrecedes(snapshot->xmax, memo->xmax))
		return false;
	for (uint32 i = 0; i < count; i++)
		if (TransactionIdPrecedes(running[i], memo->xmax) &&
			bsearch(&running[i], memo->running, memo->nrunning, sizeof(TransactionId),
					xidComparator) == NULL)
			return false;
	return true;
}

/* Whether nothing but the snapshot's lists of XIDs decides what it sees, and what follows. */
static bool
is_read_only(Snapshot snapshot)
{
	return IsMVCCSnapshot(snapshot) && !TransactionIdIsValid(GetTopTransactionIdIfAny()) &&
		   !IsolationIsSerializable();
}

/* Whether the memo is about this table, under this snapshot or an earlier one. */
static bool
applies(const GxMemo *memo, const GxView *view, Relation heap, Snapshot snapshot)
{
	return IsMVCCSnapshot(snapshot) && gx_id_equal(memo->index, view->id) &&
		   memo->heap_file == GX_FILE_NUMBER(heap) && is_no_earlier(snapshot, memo) &&
		   U64FromFullTransactionId(ReadNextFullTransactionId()) -
				   U64FromFullTransactionId(memo->next_xid) <
			   PG_INT32_MAX / 2;
}

/* The memo of a view's index, if it has a mask. */
static const GxMemo *
find_memo(const GxView *view)
{
	GxMemo **slot = gx_view_memo(view);

	return slot != NULL && *slot != NULL && (*slot)->settled.mask != NULL ? *slot : NULL;
}

/* The same, made empty if there is none. NULL if the index is not in the cache. */
static GxMemo *
make_memo(const GxView *view)
{
	GxMemo **slot = gx_view_memo(view);

	if (slot != NULL && *slot == NULL)
		*slot = MemoryContextAllocZero(gx_cache_context(), sizeof(GxMemo));
	return slot != NULL ? *slot : NULL;
}

static void
forget_mask(GxMemo *memo)
{
	gx_free(unconstify(GxSettledMask *, memo->settled.mask));
	gx_cache_bytes -= memo->charged;
	*memo = (GxMemo){0};
}

void
gx_memo_free(GxMemo *memo)
{
	if (memo != NULL)
		forget_mask(memo);
	gx_free(memo);
}

/* The resolved mask for a view and a snapshot, until the next is saved, or NULL. */
const GxSettledMask *
gx_memo_mask(const GxView *view, Relation heap, Snapshot snapshot)
{
	const GxMemo *memo = find_memo(view);
	uint32 nrunning;

	if (memo == NULL || memo->version != view->version || memo->xmax != snapshot->xmax ||
		!memo->read_only || !is_read_only(snapshot))
		return NULL;
	(void) running_of(snapshot, &nrunning);
	return nrunning == memo->nrunning && applies(memo, view, heap, snapshot) ? memo->settled.mask
																			 : NULL;
}

/* The pages that a snapshot need not look at again if their LSNs have not moved. */
GxSettled
gx_memo_settled(const GxView *view, Relation heap, Snapshot snapshot)
{
	const GxMemo *memo = find_memo(view);

	return memo != NULL && applies(memo, view, heap, snapshot) ? memo->settled : (GxSettled){0};
}

/* Copies bytes to *at, moves it past them, and returns the copy. */
static void *
append(char **at, const void *bytes, size_t size)
{
	if (size > 0)
		memcpy(*at, bytes, size);
	*at += size;
	return *at - size;
}

/* Keeps a copy of a mask that was resolved for a view under a snapshot. */
void
gx_memo_save(const GxView *view, Relation heap, Snapshot snapshot, const GxSettled *settled)
{
	GxMemo *memo = IsMVCCSnapshot(snapshot) ? make_memo(view) : NULL;
	size_t pages_size = settled->count * sizeof(GxSettledPage);
	GxMemo made = {.index = view->id,
				   .version = view->version,
				   .heap_file = GX_FILE_NUMBER(heap),
				   .next_xid = ReadNextFullTransactionId(),
				   .read_only = is_read_only(snapshot),
				   .xmax = snapshot->xmax};
	const TransactionId *running = running_of(snapshot, &made.nrunning);
	char *at;

	if (memo == NULL)
		return;
	forget_mask(memo);
	made.charged = settled->mask->size + pages_size + made.nrunning * sizeof(TransactionId);
	at = MemoryContextAllocHuge(gx_cache_context(), made.charged);
	made.settled.mask = append(&at, settled->mask, settled->mask->size);
	made.settled.pages = append(&at, settled->pages, pages_size);
	made.settled.count = settled->count;
	made.running = append(&at, running, made.nrunning * sizeof(TransactionId));
	qsort(made.running, made.nrunning, sizeof(TransactionId), xidComparator);
	*memo = made;
	gx_cache_bytes += made.charged;
}

/*
 * Counts lookups in the heap, and returns true once those under this snapshot have cost as much as
 * a mask would. So making one at most doubles the work, and spares all that follows.
 */
bool
gx_memo_charge(const GxView *view, Relation heap, Snapshot snapshot, size_t lookups)
{
	GxMemo *memo = is_read_only(snapshot) ? make_memo(view) : NULL;
	Account *account;

	if (memo == NULL)
		return false;
	account = &memo->account;
	if (account->version != view->version || account->xmin != snapshot->xmin ||
		account->xmax != snapshot->xmax)
	{
		GxSettledMask *mask = gx_uncertain_pages(heap);

		*account = (Account){view->version, snapshot->xmin, snapshot->xmax,
							 (int64) mask->nuncertain * PAGE_LOOKUPS};
		gx_free(mask);
	}
	account->credit -= (int64) lookups;
	if (account->credit >= 0)
		return false;

	/* Once is enough, should VACUUM have overtaken the view. */
	account->credit = PG_INT64_MAX;
	return true;
}
