/*
 * view.c
 *	  Opens views, and keeps the latest version of each index between statements.
 */
#include "postgres.h"

#include "lib/ilist.h"
#include "miscadmin.h"
#include "utils/hsearch.h"

#include "compat.h"
#include "store/context.h"
#include "store/pages/log.h"
#include "store/pages/meta.h"
#include "store/read/version.h"
#include "store/read/view.h"
#include "store/settings.h"

/* What an index in the cache counts for besides its copies. */
#define ENTRY_OVERHEAD ((size_t) 4096)

typedef struct CacheEntry
{
	Oid index;
	Oid file; /* a copy made by SET TABLESPACE has the same id, and may be rolled back */
	GxIndexVersion *version;
	GxTracker *tracker;
	dlist_node node;
} CacheEntry;

typedef struct OpenView
{
	GxView view;
	Oid index;
	GxIndexVersion *version;
	GxTracker *tracker; /* if the cache has forgotten the index */
	MemoryContext context;
	MemoryContextCallback callback;
	dlist_node node;
} OpenView;

/* Memory in all of this backend's copies and masks. */
size_t gx_cache_bytes = 0;

static HTAB *cache = NULL;
static dlist_head recently_used = DLIST_STATIC_INIT(recently_used);
static dlist_head open_views = DLIST_STATIC_INIT(open_views);

/* Whether the error being raised comes from gx_view_overtaken. */
static bool overtaken = false;

/* The parent of all that the cache keeps. */
MemoryContext
gx_cache_context(void)
{
	static MemoryContext context = NULL;

	if (context == NULL)
		context = AllocSetContextCreate(TopMemoryContext, "gpu_index cache", ALLOCSET_SMALL_SIZES);
	return context;
}

static CacheEntry *
cache_find(Relation index)
{
	Oid key = RelationGetRelid(index);

	if (cache == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(CacheEntry)};

		cache = hash_create("gpu_index versions", 16, &control, HASH_ELEM | HASH_BLOBS);
	}
	return hash_search(cache, &key, HASH_FIND, NULL);
}

/* Makes a version the one that is kept for its index. */
static void
cache_store(Relation index, GxIndexVersion *version)
{
	Oid key = RelationGetRelid(index);
	bool found;
	CacheEntry *entry = hash_search(cache, &key, HASH_ENTER, &found);

	if (found)
		gx_version_drop(entry->version);
	else
	{
		entry->tracker = NULL;
		dlist_push_head(&recently_used, &entry->node);
	}
	entry->file = GX_FILE_NUMBER(index);
	entry->version = version;
}

/* Forgets indexes that no view uses, least recently used first, until the cache fits. */
static void
cache_trim(void)
{
	dlist_node *node = recently_used.head.prev;

	while (node != &recently_used.head &&
		   gx_cache_bytes + hash_get_num_entries(cache) * ENTRY_OVERHEAD >
			   (size_t) gx_backend_cache * 1024)
	{
		CacheEntry *entry = dlist_container(CacheEntry, node, node);

		node = node->prev;
		if (entry->version->holders > 1)
			continue;
		gx_version_drop(entry->version);
		gx_tracker_free(entry->tracker);
		dlist_delete(&entry->node);
		hash_search(cache, &entry->index, HASH_REMOVE, NULL);
	}
}

/* Runs when a view's memory goes. */
static void
release_view(void *arg)
{
	OpenView *open = arg;

	dlist_delete(&open->node);
	gx_tracker_free(open->tracker);
	gx_version_drop(open->version);
	if (cache != NULL)
		cache_trim();
}

static void
hold_version(OpenView *open, GxIndexVersion *version)
{
	version->holders++;
	gx_version_drop(open->version);
	open->version = version;
}

/* Gives a view the index's current version. Returns false if it has to be tried again. */
static bool
attach_version(OpenView *open, Relation index)
{
	CacheEntry *entry = cache_find(index);
	Buffer buffer = gx_meta_lock(index, BUFFER_LOCK_SHARE);
	GxIndexVersion *earlier = NULL;
	GxIndexVersion *version;
	GxMeta meta;

	if (entry != NULL && entry->file == GX_FILE_NUMBER(index) &&
		gx_id_equal(entry->version->id, gx_meta_of(buffer)->id))
	{
		earlier = entry->version;
		hold_version(open, earlier);
		dlist_move_head(&recently_used, &entry->node);
		if (earlier->number == gx_meta_version(gx_meta_of(buffer)))
		{
			UnlockReleaseBuffer(buffer);
			return true;
		}
	}

	gx_meta_copy(index, buffer, &meta);
	version = gx_version_make(index, &meta, earlier);
	if (version == NULL)
		return false;
	cache_store(index, version);
	hold_version(open, version);
	return true;
}

void
gx_view_complete(GxView *view)
{
	GxIndexVersion *version = ((OpenView *) view)->version;

	gx_version_complete(version, view->index);
	view->nsegments = version->nsegments;
	view->nloose = 0;
}

GxView *
gx_view_open_loose(Relation index)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "gpu_index view", ALLOCSET_SMALL_SIZES);
	OpenView *open = MemoryContextAllocZero(context, sizeof(OpenView));

	open->context = context;
	open->index = RelationGetRelid(index);
	dlist_push_head(&open_views, &open->node);
	gx_on_reset(context, &open->callback, release_view, open);

	while (!attach_version(open, index))
		CHECK_FOR_INTERRUPTS();
	open->view = (GxView){.index = index,
						  .id = open->version->id,
						  .segments = open->version->segments,
						  .nsegments = open->version->nlasting,
						  .nstored = open->version->nstored,
						  .nlasting = open->version->nlasting,
						  .nloose = open->version->nloose,
						  .version = open->version->number,
						  .generation = open->version->generation};
	if (open->version->is_complete)
		gx_view_complete(&open->view);
	return &open->view;
}

GxView *
gx_view_open(Relation index)
{
	GxView *view = gx_view_open_loose(index);

	gx_view_complete(view);
	return view;
}

static GxLoose *
loose_of(const GxView *view)
{
	return ((const OpenView *) view)->version->loose;
}

GxLooseRow
gx_view_row(const GxView *view, int number)
{
	return gx_loose_row(loose_of(view), number);
}

void *
gx_view_row_notes(const GxView *view, int number, size_t size)
{
	return gx_loose_notes(loose_of(view), number, size);
}

GxSegment
gx_view_row_segment(const GxView *view, int number)
{
	return (GxSegment){gx_copy_blob(gx_loose_piece(loose_of(view), view->index, number, 1)),
					   .rows = 1};
}

void
gx_view_close(GxView *view)
{
	MemoryContextDelete(((OpenView *) view)->context);
}

/* Memory that goes when a view is closed. */
MemoryContext
gx_view_context(const GxView *view)
{
	return ((const OpenView *) view)->context;
}

/* Where the tracker of a view's index is kept, until any view is closed. */
GxTracker **
gx_view_tracker(const GxView *view)
{
	CacheEntry *entry = cache_find(view->index);

	return entry != NULL ? &entry->tracker : &((OpenView *) unconstify(GxView *, view))->tracker;
}

/* The point at which a view was opened, or another if that is later. */
GxViewMark
gx_view_mark(const GxView *view, GxViewMark least)
{
	GxViewMark mark = ((const OpenView *) view)->version->mark;

	return (GxViewMark){Max(mark.changes, least.changes), Max(mark.log_end, least.log_end)};
}

static void
add_blocks(const GxView *view, const GxSegment *segment, GxBuffer *blocks)
{
	GxTid *tids = GX_NEW(GxTid, segment->rows);
	BlockNumber *out = gx_buffer_extend(blocks, segment->rows * sizeof(BlockNumber));

	gx_store_method(view->index)->format->tids(segment, 0, segment->rows, tids);
	for (uint32 i = 0; i < segment->rows; i++)
		out[i] = GX_TID_BLOCK(tids[i]);
	gx_free(tids);
}

/*
 * Appends the heap block of each row that a view's pending log has gained since a mark, and of some
 * older rows. Returns false if other new rows may have left the log.
 */
bool
gx_view_add_new_blocks(const GxView *view, GxViewMark since, GxBuffer *blocks)
{
	const GxIndexVersion *version = ((const OpenView *) view)->version;

	for (int i = view->nstored; i < view->nlasting; i++)
		if (version->pieces[i - view->nstored].end > since.log_end)
			add_blocks(view, &view->segments[i], blocks);
	for (int i = version->nloose - 1;
		 i >= 0 && gx_loose_position(version->loose, i + 1) > since.log_end; i--)
		gx_sink_write(&blocks->sink, &(BlockNumber){GX_TID_BLOCK(gx_view_row(view, i).tid)},
					  sizeof(BlockNumber));
	return version->mark.changes <= since.changes;
}

/*
 * Gives the TIDs of just the rows that a view has gained since a mark, and returns their number; -1
 * if they find no room, or the manifest has changed.
 */
int
gx_view_new_rows(const GxView *view, GxViewMark since, GxTid *tids, int room)
{
	GxViewMark mark = ((const OpenView *) view)->version->mark;
	GxLogReader reader;
	GxMeta meta;
	int count = 0;

	if (since.changes != mark.changes || since.log_end > mark.log_end)
		return -1;
	gx_meta_read(view->index, &meta);
	meta.log_end = mark.log_end;
	if (meta.changes != mark.changes || !gx_log_open(&reader, view->index, &meta, since.log_end))
		return -1;
	while (count < room && reader.position < reader.end)
		tids[count++] = gx_log_next(&reader).tid;
	return reader.position == reader.end ? count : -1;
}

/* Whether this backend has a view of the index. */
bool
gx_view_any_open(Relation index)
{
	dlist_iter iter;

	dlist_foreach(iter, &open_views)
		if (dlist_container(OpenView, node, iter.cur)->index == RelationGetRelid(index))
			return true;
	return false;
}

/* Whether VACUUM has removed no row since the view was opened. */
bool
gx_view_current(const GxView *view)
{
	Buffer buffer = gx_meta_lock(view->index, BUFFER_LOCK_SHARE);
	bool current = gx_meta_of(buffer)->generation == view->generation;

	UnlockReleaseBuffer(buffer);
	return current;
}

void
gx_view_test_snapshot(const GxView *view, Snapshot snapshot)
{
	Buffer buffer;

	if (!gx_snapshots_expire())
		return;
	buffer = gx_meta_lock(view->index, BUFFER_LOCK_SHARE);
	gx_test_old_snapshot(snapshot, view->index, BufferGetPage(buffer));
	UnlockReleaseBuffer(buffer);
}

/* Reports that a page which a view needs was reused. No buffer is held. */
void
gx_view_overtaken(Relation index)
{
	overtaken = true;
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("canceling statement due to conflict with recovery"),
			errdetail("The query needed pages of index \"%s\" that have been reused.",
					  RelationGetRelationName(index)),
			errhint("Run the query again, or turn on hot_standby_feedback."));
}

bool
gx_view_attempt(void (*body)(void *arg), void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	uint32 holdoff = InterruptHoldoffCount;
	volatile bool finished = true;

	overtaken = false;
	PG_TRY();
	{
		body(arg);
	}
	PG_CATCH();
	{
		if (!overtaken)
			PG_RE_THROW();
		overtaken = false;
		MemoryContextSwitchTo(context);
		FlushErrorState();
		InterruptHoldoffCount = holdoff;
		finished = false;
	}
	PG_END_TRY();
	return finished;
}
