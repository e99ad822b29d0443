/*
 * audit.c
 *	  Compares the map of free space with the blocks that the metapage lists.
 */
#include "postgres.h"

#include "storage/lmgr.h"

#include "store/context.h"
#include "store/pages/blob.h"
#include "store/pages/meta.h"
#include "store/pages/page.h"
#include "store/pages/space.h"

/* Replaces the state of a block once it is found to be listed. */
#define LISTED 0xFF

typedef struct Audit
{
	Relation index;
	uint8 *states;
	BlockNumber blocks;
} Audit;

/* Blocks past the copy of the map were taken since it was made. */
static void
mark_block(Audit *audit, BlockNumber block)
{
	if (block < audit->blocks)
		audit->states[block] = LISTED;
}

/* Marks a block that was listed before the map was copied, and so cannot be free in it. */
static void
mark_taken_block(Audit *audit, BlockNumber block)
{
	if (block >= audit->blocks || audit->states[block] == GX_BLOCK_FREE)
		gx_corrupt(audit->index, "Block %u is both in use and free.", block);
	if (audit->states[block] == LISTED)
		gx_corrupt(audit->index, "Block %u is in use twice.", block);
	mark_block(audit, block);
}

static void
visit_blob(Audit *audit, const GxBlobRef *ref, void (*visit)(Audit *, BlockNumber))
{
	const GxBlobMap *map;

	if (ref->size == 0)
		return;
	map = gx_blob_map(audit->index, ref);
	for (uint32 i = 0; i < map->count; i++)
		for (uint32 j = 0; j < map->extents[i].count; j++)
			visit(audit, map->extents[i].block + j);
}

static void
visit_listed(Audit *audit, const GxMeta *meta, void (*visit)(Audit *, BlockNumber))
{
	for (int i = 0; i < GX_LOG_PAGES; i++)
		if (meta->log_blocks[i] != 0)
			visit(audit, meta->log_blocks[i]);
	for (uint32 i = 0; i < meta->nsegments; i++)
	{
		visit_blob(audit, &meta->segments[i].data, visit);
		visit_blob(audit, &meta->segments[i].tombstones, visit);
	}
}

/* Raises an error if a block that meta lists could be handed out. The caller has a snapshot. */
void
gx_space_verify(Relation index, const GxMeta *meta)
{
	Audit audit = {.index = index};

	audit.states = gx_space_states(index, &audit.blocks);
	visit_listed(&audit, meta, mark_taken_block);
}

/*
 * Parks the blocks that an error or a crash left taken but unlisted. Does nothing while another
 * process writes a blob, since its blocks look the same; the caller must not be writing one.
 */
void
gx_reclaim_orphans(Relation index)
{
	Audit audit = {.index = index};
	MemoryContext outer;
	GxBuffer orphans;
	GxMeta meta;

	if (!ConditionalLockPage(index, GX_LOCK_WRITING, ExclusiveLock))
		return;
	outer = gx_scratch_begin();

	/* In this order, because the log takes and lists a block under one lock on the metapage. */
	audit.states = gx_space_states(index, &audit.blocks);
	gx_meta_read(index, &meta);
	visit_listed(&audit, &meta, mark_block);

	gx_buffer_init(&orphans);
	for (BlockNumber block = 0; block < audit.blocks; block++)
		if (audit.states[block] == GX_BLOCK_USED)
			gx_sink_write(&orphans.sink, &(GxExtent){0, block, 1}, sizeof(GxExtent));
	gx_space_park(index, (GxExtent *) orphans.bytes, orphans.sink.size / sizeof(GxExtent));

	gx_scratch_end(outer);
	UnlockPage(index, GX_LOCK_WRITING, ExclusiveLock);
}
