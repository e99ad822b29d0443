/*
 * cleanup.c
 *	  Tidies an index at the end of VACUUM: flushes, merges, frees blocks and counts them.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "compat.h"
#include "store/analysis.h"
#include "store/pages/meta.h"
#include "store/pages/space.h"
#include "store/settings.h"
#include "store/visibility/unlogged.h"
#include "store/write/write.h"

static void
count_rows_and_pages(Relation index, IndexBulkDeleteResult *stats)
{
	BlockNumber blocks;
	uint8 *states = gx_space_states(index, &blocks);
	GxMeta meta;

	gx_meta_read(index, &meta);
	stats->num_index_tuples = 0;
	for (uint32 i = 0; i < meta.nsegments; i++)
		stats->num_index_tuples += meta.segments[i].rows - meta.segments[i].dead;

	stats->num_pages = RelationGetNumberOfBlocks(index);
	stats->pages_deleted = stats->pages_free = 0;
	for (BlockNumber block = 1; block < Min(blocks, stats->num_pages); block++)
	{
		if ((block - 1) % GX_GROUP_BLOCKS == 0)
			continue;
		stats->pages_deleted += states[block] != GX_BLOCK_USED;
		stats->pages_free += states[block] == GX_BLOCK_FREE;
	}
	gx_free(states);
}

IndexBulkDeleteResult *
gx_vacuum_cleanup(IndexVacuumInfo *info, IndexBulkDeleteResult *stats)
{
	Relation index = info->index;

	/* Autovacuum's ANALYZE comes round more often than its VACUUM, so it merges too. */
	if (info->analyze_only && !gx_in_autovacuum())
		return stats;

	gx_analysis_settle(index);
	gx_reclaim_and_flush(index);
	for (int i = 0; i < GX_MAX_SEGMENTS && gx_merge_once(index, GX_MERGE_VACUUM); i++)
		CHECK_FOR_INTERRUPTS();
	gx_space_release(index);

	if (info->analyze_only)
		return stats;

	/* So that masks forget the rows that have gone. */
	gx_announce_pages(index, NULL);
	if (stats == NULL)
		stats = palloc0(sizeof(IndexBulkDeleteResult));
	count_rows_and_pages(index, stats);
	return stats;
}
