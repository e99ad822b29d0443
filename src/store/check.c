/*
 * check.c
 *	  gpu_index_check.
 *
 * The rows that a snapshot sees in the index must be the rows that it sees in the table. Both
 * sides are reduced to a count and a digest, so the check needs no memory for each row.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/index.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "port/pg_bitutils.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "store/build/runs.h"
#include "store/citus/shards.h"
#include "store/context.h"
#include "store/pages/log.h"
#include "store/pages/meta.h"
#include "store/pages/page.h"
#include "store/pages/space.h"
#include "store/settings.h"
#include "store/write/spool.h"
#include "store/write/write.h"

#define ROW_BATCH 65536

typedef struct Summary
{
	uint64 rows;
	uint64 digest;
} Summary;

typedef struct TableSide
{
	GxRunMaker maker;
	Summary summary;
} TableSide;

PG_FUNCTION_INFO_V1(gpu_index_check);

/* A blob over the bytes that a buffer has collected. */
static GxBlob
aligned_blob(GxBuffer *buffer)
{
	size_t size = buffer->sink.size;
	uint8 *bytes;

	gx_buffer_extend(buffer, 128);
	bytes = (uint8 *) TYPEALIGN(128, buffer->bytes);
	memmove(bytes, buffer->bytes, size);
	return (GxBlob){.size = size, .bytes = bytes};
}

/* Adds the rows that the snapshot does not see to a bitmap of dead ones, and counts them. */
static uint32
hide_rows(const GxView *view, Relation heap, const GxSegment *segment, uint64 *dead)
{
	GxTid *tids = GX_NEW(GxTid, ROW_BATCH);
	bool *visible = GX_NEW(bool, ROW_BATCH);
	uint32 hidden = 0;

	for (uint32 first = 0; first < segment->rows; first += ROW_BATCH)
	{
		uint32 count = Min(ROW_BATCH, segment->rows - first);
		uint32 live = 0;

		gx_store_method(view->index)->format->tids(segment, first, count, tids);
		for (uint32 i = 0; i < count; i++)
			if (!gx_bit_test(dead, first + i))
				tids[live++] = tids[i];
		gx_rows_visible(view, heap, GetActiveSnapshot(), tids, live, visible, NULL);

		live = 0;
		for (uint32 i = 0; i < count; i++)
			if (!gx_bit_test(dead, first + i) && !visible[live++])
			{
				gx_bit_set(dead, first + i);
				hidden++;
			}
	}
	return hidden;
}

/* Verifies a segment, and adds the rows of it that the snapshot sees to a summary. */
static void
summarize_segment(const GxView *view, Relation heap, GxSegment segment, Summary *summary)
{
	const GxFormat *format = gx_store_method(view->index)->format;
	uint64 words = GX_BITMAP_WORDS(segment.rows);
	uint64 *dead = GX_NEW_ZERO(uint64, words);
	uint64 digest = format->digest(&segment);
	uint32 hidden;

	if (segment.dead > 0)
		memcpy(dead, gx_segment_dead(&segment), words * sizeof(uint64));
	if (pg_popcount((const char *) dead, (int) (words * sizeof(uint64))) != segment.dead)
		gx_corrupt(view->index, "A segment's tombstones disagree with their count.");

	hidden = hide_rows(view, heap, &segment, dead);
	if (segment.dead + hidden == segment.rows)
		return;
	if (hidden > 0)
	{
		GxBuffer tombstones;

		gx_buffer_init(&tombstones);
		gx_sink_write(&tombstones.sink, dead, words * sizeof(uint64));
		segment.tombstones = aligned_blob(&tombstones);
		segment.dead += hidden;
		digest = format->digest(&segment);
	}
	summary->rows += segment.rows - segment.dead;
	summary->digest += digest;
}

/* Makes a segment of the pending log. Returns false if the log has moved on. */
static bool
load_log(Relation index, const GxMeta *meta, GxSegment *segment)
{
	GxLogReader reader;
	GxBuffer buffer;

	*segment = (GxSegment){0};
	if (meta->log_start == meta->log_end)
		return true;
	if (!gx_log_open(&reader, index, meta, meta->log_start))
		return false;
	gx_buffer_init(&buffer);
	segment->rows = gx_log_build(&reader, meta->log_end, &buffer.sink);
	segment->data = aligned_blob(&buffer);
	return true;
}

/*
 * A view that has every row that meta lists, to ask which are visible. NULL if VACUUM came between.
 */
static GxView *
open_superset(Relation index, const GxMeta *meta)
{
	GxView *view = gx_view_open(index);

	if (view->generation == meta->generation)
		return view;
	gx_view_close(view);
	return NULL;
}

/* Reads the index from its pages, since this backend's cache would hide damage. */
static Summary
summarize_index(GxLeaf leaf)
{
	GxView *view;
	Summary summary = {0};
	GxSegment segment;
	GxMeta meta;

	do
		gx_meta_read(leaf.index, &meta);
	while (!load_log(leaf.index, &meta, &segment) ||
		   (view = open_superset(leaf.index, &meta)) == NULL);
	if (!RecoveryInProgress())
		gx_space_verify(leaf.index, &meta);
	if (segment.rows > 0)
		summarize_segment(view, leaf.heap, segment, &summary);

	for (uint32 i = 0; i < meta.nsegments; i++)
	{
		MemoryContext outer = gx_scratch_begin();

		gx_segments_load(leaf.index, &meta.segments[i], 1, gx_maintenance_memory(), &segment);
		summarize_segment(view, leaf.heap, segment, &summary);
		gx_scratch_end(outer);
	}
	gx_view_close(view);
	return summary;
}

static void
summarize_run(GxRunMaker *maker)
{
	Summary *summary = &((TableSide *) maker)->summary;
	MemoryContext outer = gx_scratch_begin();
	GxSegment segment = {.rows = maker->rows};
	GxBuffer buffer;

	gx_buffer_init(&buffer);
	gx_run_write(maker, &buffer.sink);
	segment.data = aligned_blob(&buffer);
	summary->rows += segment.rows;
	summary->digest += maker->method->format->digest(&segment);
	gx_scratch_end(outer);
}

/*
 * The relation cache has an index's expressions with SQL functions inlined, under whatever
 * search_path the session had when it first needed them. So they are read again.
 */
static IndexInfo *
index_info_as_defined(Relation index)
{
	IndexInfo *info = BuildDummyIndexInfo(index);

	info->ii_Expressions = gx_index_stored_tree(RelationGetRelid(index), Anum_pg_index_indexprs);
	info->ii_Predicate =
		make_ands_implicit(gx_index_stored_tree(RelationGetRelid(index), Anum_pg_index_indpred));
	return info;
}

static Summary
summarize_table(GxLeaf leaf)
{
	TableSide side = {.maker = {.heap = leaf.heap,
								.index = leaf.index,
								.info = index_info_as_defined(leaf.index),
								.snapshot = GetActiveSnapshot(),
								.memory = gx_maintenance_memory() / 2,
								.emit = summarize_run}};

	side.maker.info->ii_Concurrent = true;
	gx_runs_start(&side.maker);
	gx_runs_scan(&side.maker, 0, RelationGetNumberOfBlocks(leaf.heap));
	gx_runs_cut(&side.maker);
	return side.summary;
}

/*
 * Index expressions run as the table's owner, as in a build, only if the caller has that role's
 * privileges anyway. Any reader may call this, and has too many ways to choose what they run: a
 * temporary view, say, or a function that was inlined earlier into a domain's cached constraint.
 */
static void
check_leaf(GxLeaf leaf)
{
	MemoryContext outer = gx_scratch_begin();
	int guc_level = NewGUCNestLevel();
	Oid owner = leaf.heap->rd_rel->relowner;
	bool as_owner = has_privs_of_role(GetUserId(), owner);
	Summary index;
	Summary table;
	int security;
	Oid user;

	gx_analysis_verify(leaf.index);
	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(as_owner ? owner : user, security | SECURITY_RESTRICTED_OPERATION);
	set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
	index = summarize_index(leaf);
	table = summarize_table(leaf);
	AtEOXact_GUC(false, guc_level);
	SetUserIdAndSecContext(user, security);

	if (as_owner)
		gx_analysis_adopt(leaf.index, index.rows == table.rows && index.digest == table.digest);
	if (index.rows != table.rows)
		gx_corrupt(leaf.index, "It holds %llu visible rows, but its table has %llu for it.",
				   (unsigned long long) index.rows, (unsigned long long) table.rows);
	if (index.digest != table.digest)
		gx_corrupt(leaf.index, "Its rows differ from those of its table.");
	gx_scratch_end(outer);
}

Datum
gpu_index_check(PG_FUNCTION_ARGS)
{
	GxIndexTree *tree;

	if (gx_call_is_sharded(fcinfo))
		return gx_call_on_shards(fcinfo, GX_MERGE_ANY);
	tree = gx_index_tree_open(PG_GETARG_OID(0), NULL, GX_ACCESS_WHOLE);
	for (int i = 0; i < tree->nleaves; i++)
		check_leaf(tree->leaves[i]);
	gx_index_tree_close(tree);
	PG_RETURN_BOOL(true);
}
