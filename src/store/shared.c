/*
 * shared.c
 *	  Creates or attaches the memory that all backends share.
 *
 * It is a dynamic segment, so the library needs no preloading. Its handle lies in the room that
 * PostgreSQL leaves in main shared memory for small, late requests.
 */
#include "postgres.h"

#include "storage/dsm.h"
#include "storage/shmem.h"

#include "compat.h"
#include "store/pages/page.h"
#include "store/shared.h"

/* Its number is raised with every change to GxShared or to what files.c publishes. */
#define HANDLE_NAME "gpu_index store 5"

#define LOCK_NAME "gpu_index"

static void
initialize(GxShared *shared)
{
	GxFeed *feed = &shared->feed;

	shared->run = gx_random_id();
	pg_atomic_init_u64(&shared->tidied_at, 0);
	for (int i = 0; i < GX_SHARED_SLOTS; i++)
	{
		pg_atomic_init_u32(&shared->slots[i].publications, 0);
		pg_atomic_init_u32(&shared->slots[i].lookups, 0);
		pg_atomic_init_u64(&shared->slots[i].building_until, 0);
	}
	memset(shared->relays, 0, sizeof(shared->relays));
	for (int i = 0; i < GX_RELAYS; i++)
		pg_atomic_init_u32(&shared->relays[i].sequence, 0);
	for (int i = 0; i < GX_MEMO_KEYS; i++)
		for (int way = 0; way < GX_MEMO_WAYS; way++)
		{
			pg_atomic_init_u64(&shared->counts[i][way].tag, 0);
			pg_atomic_init_u64(&shared->counts[i][way].count, 0);
		}
	LWLockInitialize(&feed->lock, gx_new_tranche(LOCK_NAME));
	LWLockInitialize(&shared->pieces.lock, feed->lock.tranche);
	shared->pieces.head = 0;
	memset(shared->pieces.slots, 0, sizeof(shared->pieces.slots));
	feed->next_record = InvalidXLogRecPtr;
	feed->timeline = 0;
	pg_atomic_init_u64(&feed->covered, InvalidXLogRecPtr);
	pg_atomic_init_u64(&feed->credit, 0);
	SpinLockInit(&feed->adding);

	/* So that the feed never holds position 0. */
	pg_atomic_init_u64(&feed->head, GX_FEED_ENTRIES);
	for (uint64 i = 0; i < GX_FEED_ENTRIES; i++)
		pg_atomic_init_u64(&feed->entries[i], 0);
}

static dsm_segment *
open_segment(void)
{
	bool found;
	dsm_handle *handle = ShmemInitStruct(HANDLE_NAME, sizeof(dsm_handle), &found);
	dsm_segment *segment;

	if (!found)
		*handle = DSM_HANDLE_INVALID;
	if (*handle != DSM_HANDLE_INVALID)
		return dsm_attach(*handle);
	segment = dsm_create(sizeof(GxShared), 0);
	initialize(dsm_segment_address(segment));
	dsm_pin_segment(segment);
	*handle = dsm_segment_handle(segment);
	return segment;
}

GxShared *
gx_shared(void)
{
	static GxShared *shared = NULL;
	dsm_segment *segment;

	if (shared != NULL)
		return shared;
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	segment = open_segment();
	LWLockRelease(AddinShmemInitLock);
	if (segment == NULL)
		elog(ERROR, "could not attach to the shared memory of gpu_index");
	dsm_pin_mapping(segment);
	shared = dsm_segment_address(segment);
	gx_name_tranche(shared->feed.lock.tranche, LOCK_NAME);
	return shared;
}
