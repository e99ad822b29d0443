/*
 * internal.h
 *	  What the store's files share with each other.
 */
#ifndef GX_STORE_INTERNAL_H
#define GX_STORE_INTERNAL_H

#include "access/generic_xlog.h"
#include "commands/vacuum.h"
#include "storage/bufmgr.h"
#include "storage/fd.h"
#include "utils/memutils.h"

#include "store/pages/layout.h"
#include "store/store.h"

#if PG_VERSION_NUM >= 180000
#define gx_delay_point() vacuum_delay_point(false)
#else
#define gx_delay_point() vacuum_delay_point()
#endif

#if PG_VERSION_NUM >= 160000
#define GX_FILE(relation) ((relation)->rd_locator)
#define GX_FILE_NUMBER(relation) (GX_FILE(relation).relNumber)
#else
#define GX_FILE(relation) ((relation)->rd_node)
#define GX_FILE_NUMBER(relation) (GX_FILE(relation).relNode)
#endif

/* Makes a child of the current memory context current, until gx_scratch_end deletes it. */
static inline MemoryContext
gx_scratch_begin(void)
{
	return MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "gpu_index scratch", ALLOCSET_DEFAULT_SIZES));
}

static inline void
gx_scratch_end(MemoryContext outer)
{
	MemoryContextDelete(MemoryContextSwitchTo(outer));
}

/* Calls function when a memory context is reset or deleted. */
static inline void
gx_on_reset(MemoryContext context, MemoryContextCallback *callback, void (*function)(void *),
			void *arg)
{
	callback->func = function;
	callback->arg = arg;
	MemoryContextRegisterResetCallback(context, callback);
}

/*
 * Heavyweight locks, named by block numbers. A stored segment is locked by its first block, by
 * whoever replaces it or its tombstones.
 */
#define GX_LOCK_FLUSH 0	  /* exclusive, to add a segment or move the log's start */
#define GX_LOCK_WRITING 1 /* shared, while holding blocks that the manifest does not list */

/* method.c */
extern int gx_pending_limit;
extern int gx_backend_cache;
extern bool gx_in_autovacuum(void);
extern size_t gx_maintenance_memory(void);

/* page.c */
static inline GxStamp *
gx_page_stamp(Page page)
{
	return (GxStamp *) PageGetContents(page);
}

static inline void *
gx_page_payload(Page page)
{
	return (char *) page + GX_PAYLOAD_OFFSET;
}

static inline size_t
gx_page_used(Page page)
{
	return ((PageHeader) page)->pd_lower - GX_PAYLOAD_OFFSET;
}

static inline void
gx_page_set_used(Page page, size_t used)
{
	((PageHeader) page)->pd_lower = GX_PAYLOAD_OFFSET + used;
}

extern void gx_corrupt(Relation index, const char *format, ...) pg_attribute_printf(2, 3)
	__attribute__((noreturn));
extern GxId gx_random_id(void);
extern uint32 gx_checksum(const void *bytes, size_t size);
extern Buffer gx_page_lock(Relation index, BlockNumber block, int mode,
						   BufferAccessStrategy strategy);
extern bool gx_page_is(Page page, GxId owner, uint32 position);
extern void gx_page_fill(Page page, GxStamp stamp, const void *payload, size_t size);
extern void gx_page_write(Relation index, BlockNumber block, GxStamp stamp, const void *payload,
						  size_t size, BufferAccessStrategy strategy);
extern void gx_extend(Relation index, BlockNumber blocks, BufferAccessStrategy strategy);

/* meta.c */
typedef struct GxChange
{
	const GxEntry *removed;
	int nremoved;
	const GxEntry *added; /* may be NULL */
	uint64 log_start;	  /* 0 to leave it */
	bool removes_rows;
} GxChange;

static inline GxMeta *
gx_meta_of(Buffer buffer)
{
	return gx_page_payload(BufferGetPage(buffer));
}

static inline uint64
gx_meta_version(const GxMeta *meta)
{
	return meta->changes + meta->log_end;
}

extern void gx_meta_create(Relation index, ForkNumber fork);
extern Buffer gx_meta_lock(Relation index, int mode);
extern void gx_meta_verify(Relation index, Buffer buffer);
extern void gx_meta_copy(Relation index, Buffer buffer, GxMeta *meta);
extern void gx_meta_read(Relation index, GxMeta *meta);
extern GxMeta *gx_meta_edit(Relation index, Buffer buffer, GenericXLogState **state);
extern void gx_meta_save(GxMeta *meta, GenericXLogState *state);
extern const GxEntry *gx_meta_find(const GxMeta *meta, GxId blob);
extern void gx_too_many_rows(Relation index) __attribute__((noreturn));
extern void gx_meta_publish(Relation index, const GxChange *change);

/* space.c */
extern BlockNumber gx_space_take(Relation index, uint32 wanted, uint32 *count,
								 BufferAccessStrategy strategy);
extern void gx_space_park(Relation index, const GxExtent *extents, uint32 count);
extern void gx_space_release(Relation index);
extern uint8 *gx_space_states(Relation index, BlockNumber *blocks);

/* batcher.c */
#define GX_BATCH_SIZE (64 * GX_PAYLOAD)

typedef struct GxBatcher
{
	GxSink sink;
	void (*take)(struct GxBatcher *batcher, const char *bytes, size_t size);
	char *batch;
	size_t gathered;
} GxBatcher;

extern void gx_batcher_init(GxBatcher *batcher, void (*take)(GxBatcher *, const char *, size_t));
extern void gx_batcher_flush(GxBatcher *batcher);

/* blob.c */
typedef struct GxBlobMap
{
	GxBlobRef ref;
	GxExtent *extents; /* those of its bytes, and then those of its extent pages */
	uint32 ndata;
	uint32 count;
} GxBlobMap;

extern GxSink *gx_blob_begin(Relation index);
extern GxBlobRef gx_blob_end(GxSink *sink);
extern GxBlobMap *gx_blob_map(Relation index, const GxBlobRef *ref);
extern void gx_blob_read(Relation index, const GxBlobMap *map, uint64 offset, uint64 size,
						 void *out);
extern void gx_blob_retire(Relation index, const GxBlobRef *ref);

/* spool.c */
typedef struct GxSpool GxSpool;

extern File gx_temporary_file(void);
extern GxSpool *gx_spool_create(File file);
extern GxSink *gx_spool_begin(GxSpool *spool, uint64 *offset);
extern void gx_spool_finish(GxSpool *spool);
extern const uint8 *gx_file_map(File file, uint64 *size);
extern void gx_segments_load(Relation index, const GxEntry *entries, int count, size_t memory,
							 GxSegment *segments);

/* mirror.c */
typedef struct GxMirror GxMirror;

extern GxMirror *gx_mirror_stored(Relation index, const GxBlobRef *ref);
extern GxMirror *gx_mirror_built(GxId id, const void *bytes, size_t size);
extern GxBlob gx_mirror_blob(const GxMirror *mirror);
extern void gx_mirror_hold(GxMirror *mirror, MemoryContext keeper);
extern void gx_mirror_drop(GxMirror *mirror);

/* log.c */
#define GX_LOG_RECORD_LIMIT (256 * 1024)

/* A copy of part of the log. */
typedef struct GxLogReader
{
	Relation index;
	const char *next;
	uint64 position; /* of next */
	uint64 end;
} GxLogReader;

extern bool gx_log_append(Relation index, char *record, size_t size, GxTid tid, uint64 *pending);
extern bool gx_log_open(GxLogReader *reader, Relation index, const GxMeta *meta, uint64 from);
extern uint32 gx_log_build(GxLogReader *reader, uint64 bound, GxSink *out);

/* memo.c */
typedef struct GxMemo GxMemo;

extern void gx_memo_free(GxMemo *memo);

/* view.c */
extern size_t gx_cache_bytes;
extern MemoryContext gx_cache_context(void);
extern GxMemo **gx_view_memo(const GxView *view);
extern void gx_view_overtaken(Relation index) __attribute__((noreturn));
extern bool gx_view_any_open(Relation index);
extern bool gx_view_current(const GxView *view);

/* insert.c */
extern bool gx_insert(Relation index, Datum *values, bool *isnull, ItemPointer tid, Relation heap,
					  IndexUniqueCheck unique, bool unchanged, struct IndexInfo *info);
extern bool gx_flush(Relation index, uint64 threshold, bool wait);

/* merge.c */
typedef enum GxMergePolicy
{
	GX_MERGE_INSERT, /* what keeps the number of segments bounded */
	GX_MERGE_VACUUM	 /* what makes queries fast */
} GxMergePolicy;

extern void gx_write_begin(Relation index);
extern void gx_write_end(Relation index);
extern bool gx_merge_once(Relation index, GxMergePolicy policy);

/* vacuum.c */
extern IndexBulkDeleteResult *gx_bulk_delete(IndexVacuumInfo *info, IndexBulkDeleteResult *stats,
											 IndexBulkDeleteCallback callback, void *arg);
extern void gx_reclaim_and_flush(Relation index);
extern void gx_tombstones_write(const GxFormat *format, const GxSegment *segment,
								const uint64 *dead, GxSink *out);

/* cleanup.c */
extern IndexBulkDeleteResult *gx_vacuum_cleanup(IndexVacuumInfo *info,
												IndexBulkDeleteResult *stats);

/* audit.c */
extern void gx_reclaim_orphans(Relation index);
extern void gx_space_verify(Relation index, const GxMeta *meta);

/* successor.c */
extern Oid gx_successor_named(Relation heap, const char *name);

/* mark.c */
extern bool gx_mark_visible(Relation heap, BlockNumber first, BlockNumber count,
							TransactionId horizon, BufferAccessStrategy strategy);

/* build.c */
typedef enum GxBuildPhase
{
	GX_PHASE_SCAN = 2, /* after PROGRESS_CREATEIDX_SUBPHASE_INITIALIZE */
	GX_PHASE_MERGE,
	GX_PHASE_WRITE
} GxBuildPhase;

extern IndexBuildResult *gx_build(Relation heap, Relation index, struct IndexInfo *info);
extern char *gx_build_phase_name(int64 phase);

#endif
