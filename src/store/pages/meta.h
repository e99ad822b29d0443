/*
 * meta.h
 *	  The metapage, and the locks that order changes to it.
 */
#ifndef GX_STORE_PAGES_META_H
#define GX_STORE_PAGES_META_H

#include "access/generic_xlog.h"

#include "store/pages/page.h"

/*
 * Heavyweight locks, named by block numbers. A stored segment is locked by its first block, by
 * whoever replaces it or its tombstones.
 */
#define GX_LOCK_FLUSH 0	  /* exclusive, to add a segment or move the log's start */
#define GX_LOCK_WRITING 1 /* shared, while holding blocks that the manifest does not list */
#define GX_LOCK_MASK MaxBlockNumber		   /* exclusive, to publish the index's mask */
#define GX_LOCK_PIECE (MaxBlockNumber - 1) /* exclusive, to build a large piece of the log */
#define GX_LOCK_WARMING                                                                            \
	(MaxBlockNumber - 2) /* exclusive, to build a join's lists in the background */
#define GX_LOCK_MERGING (MaxBlockNumber - 3) /* exclusive, to merge in the background */

typedef struct GxChange
{
	const GxManifestEntry *removed;
	int nremoved;
	const GxManifestEntry *added; /* may be NULL */
	uint64 log_start;			  /* 0 to leave it */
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

extern void gx_lock_after_reader(Relation index, BlockNumber lock, LOCKMODE mode);
extern void gx_meta_create(Relation index, ForkNumber fork);
extern Buffer gx_meta_lock(Relation index, int mode);
extern void gx_meta_verify(Relation index, Buffer buffer);
extern void gx_meta_copy(Relation index, Buffer buffer, GxMeta *meta);
extern void gx_meta_read(Relation index, GxMeta *meta);
extern GxMeta *gx_meta_edit(Relation index, Buffer buffer, GenericXLogState **state);
extern void gx_meta_save(GxMeta *meta, GenericXLogState *state);
extern bool gx_meta_analysis(Relation index, GxAnalysis *analysis);
extern bool gx_meta_replace_analysis(Relation index, const GxAnalysis *old, const GxAnalysis *new);
extern const GxManifestEntry *gx_meta_find(const GxMeta *meta, GxId blob);
extern void gx_too_many_rows(Relation index) __attribute__((noreturn));
extern void gx_meta_publish(Relation index, const GxChange *change);

#endif
