/*
 * space.c
 *	  Hands out blocks, and takes them back once no view can read them.
 */
#include "postgres.h"

#include "access/generic_xlog.h"

#include "compat.h"
#include "store/pages/horizon.h"
#include "store/pages/page.h"
#include "store/pages/space.h"
#include "store/read/view.h"

static const GxId space_owner = {GX_MAGIC, 1};

static BlockNumber
group_start(uint32 group)
{
	return 1 + group * GX_GROUP_BLOCKS;
}

/* The number of groups that the file reaches into. */
static uint32
group_count(Relation index)
{
	return GX_CEIL_DIV(RelationGetNumberOfBlocks(index) - 1, GX_GROUP_BLOCKS);
}

static GxSpacePage *
space_of(Buffer buffer)
{
	return gx_page_payload(BufferGetPage(buffer));
}

/* Whether the first block after a group's map was ever written. */
static bool
group_was_used(Relation index, uint32 group)
{
	Buffer buffer;
	bool used;

	if (group_start(group) + 1 >= RelationGetNumberOfBlocks(index))
		return false;
	buffer = gx_page_lock(index, group_start(group) + 1, BUFFER_LOCK_SHARE, NULL);
	used = !PageIsNew(BufferGetPage(buffer));
	UnlockReleaseBuffer(buffer);
	return used;
}

/* Locks a group's map. It is still all zeros if no block of the group was ever taken. */
static Buffer
lock_group(Relation index, uint32 group, int mode)
{
	Buffer buffer = gx_page_lock(index, group_start(group), mode, NULL);
	Page page = BufferGetPage(buffer);

	if (PageIsNew(page) ? group_was_used(index, group)
						: !gx_page_is(page, space_owner, group) ||
							  gx_page_stamp(page)->checksum !=
								  gx_checksum(space_of(buffer), sizeof(GxSpacePage)))
		gx_corrupt(index, "The map of free space in block %u is unreadable.", group_start(group));
	return buffer;
}

/* Replaces a locked map, and releases it. */
static void
save_group(Relation index, Buffer buffer, uint32 group, const GxSpacePage *space)
{
	GxStamp stamp = {space_owner, group, gx_checksum(space, sizeof(*space))};
	GenericXLogState *state = GenericXLogStart(index);
	int flags = PageIsNew(BufferGetPage(buffer)) ? GENERIC_XLOG_FULL_IMAGE : 0;

	gx_page_fill(GenericXLogRegisterBuffer(state, buffer, flags), stamp, space, sizeof(*space));
	GenericXLogFinish(state);
	UnlockReleaseBuffer(buffer);
}

/* Takes the group's first free blocks, as gx_space_take does, unless it has none. */
static BlockNumber
take_in_group(Relation index, uint32 group, uint32 wanted, uint32 *count,
			  BufferAccessStrategy strategy)
{
	Buffer buffer = lock_group(index, group, BUFFER_LOCK_EXCLUSIVE);
	const uint8 *states = space_of(buffer)->states;
	const uint8 *found = memchr(states + 1, GX_BLOCK_FREE, GX_GROUP_BLOCKS - 1);
	GxSpacePage space;
	uint32 first;

	if (found == NULL)
	{
		UnlockReleaseBuffer(buffer);
		return InvalidBlockNumber;
	}

	space = *space_of(buffer);
	first = found - states;
	wanted = Min(wanted, GX_GROUP_BLOCKS - first);
	for (*count = 0; *count < wanted && space.states[first + *count] == GX_BLOCK_FREE; ++*count)
		space.states[first + *count] = GX_BLOCK_USED;

	/* First, so that attempts on a full disk take nothing. */
	gx_extend(index, group_start(group) + first + *count, strategy);
	save_group(index, buffer, group, &space);
	return group_start(group) + first;
}

/*
 * Takes between 1 and wanted consecutive blocks, and returns the first. They are the lowest there
 * are from the group of a given block on.
 */
BlockNumber
gx_space_take(Relation index, BlockNumber from, uint32 wanted, uint32 *count,
			  BufferAccessStrategy strategy)
{
	uint32 groups = group_count(index);
	BlockNumber first = InvalidBlockNumber;

	for (uint32 group = (Max(from, 1) - 1) / GX_GROUP_BLOCKS; first == InvalidBlockNumber; group++)
	{
		if (group >= groups)
			gx_extend(index, group_start(group) + 1, NULL);
		first = take_in_group(index, group, wanted, count, strategy);
	}
	return first;
}

/* Retires blocks that the manifest no longer lists, but that an older view may. */
void
gx_space_park(Relation index, const GxExtent *extents, uint32 count)
{
	for (uint32 i = 0; i < count;)
	{
		uint32 group = (extents[i].block - 1) / GX_GROUP_BLOCKS;
		Buffer buffer = lock_group(index, group, BUFFER_LOCK_EXCLUSIVE);
		GxSpacePage space = *space_of(buffer);

		/* No extent crosses into another group, since a map lies between them. */
		for (; i < count && (extents[i].block - 1) / GX_GROUP_BLOCKS == group; i++)
		{
			uint32 first = extents[i].block - group_start(group);

			memset(space.states + first, GX_BLOCK_PARKED,
				   Min(extents[i].count, GX_GROUP_BLOCKS - first));
		}
		space.parked = gx_parking_tag();
		save_group(index, buffer, group, &space);
	}
}

static void
relabel(GxSpacePage *space, GxBlockState from, GxBlockState to)
{
	for (uint32 i = 0; i < GX_GROUP_BLOCKS; i++)
		space->states[i] = space->states[i] == from ? to : space->states[i];
}

/* Frees the earlier batch if it has expired, and lets the later one take its place. */
static bool
advance_batches(GxSpacePage *space)
{
	if (space->parked_early != 0 ? !gx_parking_expired(space->parked_early) : space->parked == 0)
		return false;
	relabel(space, GX_BLOCK_PARKED_EARLY, GX_BLOCK_FREE);
	relabel(space, GX_BLOCK_PARKED, GX_BLOCK_PARKED_EARLY);
	space->parked_early = space->parked;
	space->parked = 0;
	return true;
}

/* Frees the parked blocks that no view can read any more. */
void
gx_space_release(Relation index)
{
	uint32 groups = gx_view_any_open(index) ? 0 : group_count(index);

	for (uint32 group = 0; group < groups; group++)
	{
		Buffer buffer = lock_group(index, group, BUFFER_LOCK_EXCLUSIVE);
		GxSpacePage space = *space_of(buffer);
		bool changed = false;

		while (advance_batches(&space))
			changed = true;
		if (changed)
			save_group(index, buffer, group, &space);
		else
			UnlockReleaseBuffer(buffer);
	}
}

/* The GxBlockState of every block in whole groups. The metapage and the maps count as free. */
uint8 *
gx_space_states(Relation index, BlockNumber *blocks)
{
	uint32 groups = group_count(index);
	uint8 *states;

	*blocks = group_start(groups);
	states = GX_NEW_ZERO(uint8, *blocks);
	for (uint32 group = 0; group < groups; group++)
	{
		Buffer buffer = lock_group(index, group, BUFFER_LOCK_SHARE);

		memcpy(states + group_start(group), space_of(buffer)->states, GX_GROUP_BLOCKS);
		UnlockReleaseBuffer(buffer);
	}
	return states;
}
