/*
 * write.h
 *	  What changes a built index: inserts, merges and VACUUM.
 */
#ifndef GX_STORE_WRITE_WRITE_H
#define GX_STORE_WRITE_WRITE_H

#include "commands/vacuum.h"

#include "store/pages/page.h"

/* insert.c */
extern bool gx_insert(Relation index, Datum *values, bool *isnull, ItemPointer tid, Relation heap,
					  IndexUniqueCheck unique, bool unchanged, struct IndexInfo *info);
extern bool gx_flush(Relation index, uint64 threshold, bool wait);

/* merge.c */
typedef enum GxMergePolicy
{
	GX_MERGE_INSERT, /* what keeps the number of segments bounded */
	GX_MERGE_BRIEF,	 /* the same, but a background worker is asked for those that take long */
	GX_MERGE_VACUUM	 /* what makes queries fast */
} GxMergePolicy;

extern void gx_write_begin(Relation index);
extern void gx_write_end(Relation index);
extern bool gx_merge_once(Relation index, GxMergePolicy policy);
extern PGDLLEXPORT void gx_merge_main(Datum arg);

/* vacuum.c */
extern IndexBulkDeleteResult *gx_bulk_delete(IndexVacuumInfo *info, IndexBulkDeleteResult *stats,
											 IndexBulkDeleteCallback callback, void *arg);
extern void gx_reclaim_and_flush(Relation index);

/* cleanup.c */
extern IndexBulkDeleteResult *gx_vacuum_cleanup(IndexVacuumInfo *info,
												IndexBulkDeleteResult *stats);

#endif
