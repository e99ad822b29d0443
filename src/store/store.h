/*
 * store.h
 *	  Storage shared by both access methods: segments, the pending log, merges and VACUUM.
 */
#ifndef GX_STORE_H
#define GX_STORE_H

#include "access/amapi.h"
#include "lib/stringinfo.h"
#include "utils/rel.h"
#include "utils/snapshot.h"

#include "core/pagemask.h"
#include "core/segment.h"
#include "store/analysis.h"

/* What an access method tells the store. */
typedef struct GxStoreMethod
{
	const GxFormat *format;

	/* The argument for format->begin. Also rejects an index definition that cannot work. */
	const void *(*schema)(Relation index);

	/* Appends a row's record. Runs in a short-lived context. Every row gets one, NULLs too. */
	void (*encode)(Relation index, Datum *values, bool *isnull, StringInfo record);

	/* Optional: a hash of what records depend on besides their rows, or 0 if there is nothing. */
	uint64 (*fingerprint)(Relation index, GxFingerprintKind kind);
} GxStoreMethod;

/* Registers an access method, from _PG_init. An index is matched to it by its ambuildempty. */
extern void gx_store_register(const GxStoreMethod *method, ambuildempty_function buildempty);

/*
 * A new IndexAmRoutine with the store's ambuild, aminsert, ambulkdelete, amvacuumcleanup and
 * ambuildphasename, and the flags that follow from them. The caller fills in the rest.
 */
extern IndexAmRoutine *gx_store_routine(void);

/* Writes the init fork; each access method's ambuildempty calls it. */
extern void gx_store_build_empty(Relation index);

/* Whether an index was built in format 1, and so must go on with the records of that time. */
extern bool gx_store_has_first_records(Relation index);

/*
 * An index at one instant: every row is in exactly one segment, or is loose. The pending log
 * appears as a few small segments built in memory, after the stored ones, with ids on which all
 * backends agree.
 */
typedef struct GxView
{
	Relation index;
	GxId id;				   /* new at each build */
	const GxSegment *segments; /* the stored ones largest first */
	int nsegments;
	int nstored;
	int nlasting;	   /* the first segments, which most inserts leave as they are */
	int nloose;		   /* rows; 0 once the view is complete */
	uint64 version;	   /* grows with every change, pending inserts included */
	uint64 generation; /* grows when VACUUM removes rows */
} GxView;

/*
 * Opens a complete view, after the snapshot it serves was taken. It lasts until it is closed or the
 * current memory context goes. Opening an unchanged index costs about one buffer lookup.
 */
extern GxView *gx_view_open(Relation index);
extern void gx_view_close(GxView *view);

/*
 * Opens a view in which the newest rows may be loose: they are still the records that were
 * inserted. Completing it adds their segments after the others, and changes nothing else.
 */
extern GxView *gx_view_open_loose(Relation index);
extern void gx_view_complete(GxView *view);

/* Its record lasts until a view is opened. */
typedef struct GxLooseRow
{
	GxTid tid;
	const void *record;
	size_t size;
} GxLooseRow;

extern GxLooseRow gx_view_row(const GxView *view, int number);

/* A structure, zeroed at first, for what the access method derives from a loose row's record. */
extern void *gx_view_row_notes(const GxView *view, int number, size_t size);

/* A segment of just one loose row. It lasts until a view is completed or closed. */
extern GxSegment gx_view_row_segment(const GxView *view, int number);

/* A secret name of a view's index, by which its versions are told from those of any copy. */
extern GxId gx_view_origin(const GxView *view);

/* Raises "snapshot too old" if the snapshot has expired and the index has changed since. */
extern void gx_view_test_snapshot(const GxView *view, Snapshot snapshot);

/*
 * Runs body, and returns false if it was cut short because a standby replayed the reuse of a
 * page that a view needed. The caller then opens a new view and tries again. Outside this
 * function the same event raises a recovery conflict.
 */
extern bool gx_view_attempt(void (*body)(void *arg), void *arg);

/* Whether this backend has sent the engine a blob. One that a query made for itself never was. */
extern bool gx_blob_was_sent(const GxBlob *blob);
extern void gx_blob_note_sent(const GxBlob *blob);

/* Copies a range of a view's blob straight from its pages, keeping nothing in the backend. */
extern void gx_blob_copy(const GxBlob *blob, uint64 offset, uint64 size, void *out);

/*
 * Copies all of it into a shared memory file that is long enough, with parallel workers. Returns
 * false, having done nothing, if the blob is too small for that or they cannot be used.
 */
extern bool gx_blob_export(const GxBlob *blob, int fd);

/* Takes the predicate locks that reading through the index alone needs under SERIALIZABLE. */
extern void gx_predicate_lock(Relation heap, Relation index, Snapshot snapshot);

/*
 * Tells which of a view's rows the snapshot sees, reading the heap only where the visibility
 * map does not settle it. If current is not NULL it gets the TID of each visible row version,
 * which differs from the index's after a HOT update; that reads every row's heap page.
 */
extern void gx_rows_visible(const GxView *view, Relation heap, Snapshot snapshot, const GxTid *tids,
							size_t count, bool *visible, GxTid *current);

/*
 * Folds what a row, visible or not, stores in some columns into a digest. They are numbered as by
 * pull_varattnos. Returns false if the heap no longer has the row, or one is no ordinary column.
 */
extern bool gx_row_digest(Relation heap, GxTid tid, const Bitmapset *columns, GxId *digest);

/*
 * The snapshot's mask for a view, which lasts as long as the view; see pagemask.h. It may be
 * resolved even if that was not asked for. Returns NULL if VACUUM has overtaken the view, and the
 * caller opens a new one. A call whose request has the mask names it in its GxCallInput.
 */
extern const GxPageMask *gx_page_mask(const GxView *view, Relation heap, Snapshot snapshot,
									  bool resolve);

/* Keeps such a mask, which is resolved, beyond its view. */
extern const GxPageMask *gx_page_mask_hold(const GxPageMask *mask);
extern void gx_page_mask_release(const GxPageMask *mask);

/* Lists the pages on which two of them differ, and returns how many; -1 if they find no room. */
extern int gx_page_mask_compare(const GxPageMask *one, const GxPageMask *other, BlockNumber *blocks,
								int room);

/* Folds what such a mask says of a page into a digest. */
extern GxId gx_page_digest(GxId digest, const GxPageMask *mask, BlockNumber block);

/*
 * A structure, zeroed at first and in a memory context of its own, in which the access method keeps
 * what it derives from an index's masks. It may go whenever a view is closed.
 */
extern void *gx_view_notes(const GxView *view, size_t size);

/* An index that has storage, and its table. */
typedef struct GxLeaf
{
	Relation index;
	Relation heap;
	struct GxPolicy *policy; /* that hides some of its rows, or NULL; see policy.h */
} GxLeaf;

/* An index, partitioned or not, and the indexes that hold its rows. */
typedef struct GxIndexTree
{
	Relation index; /* the one that was named */
	Relation heap;
	GxLeaf *leaves;			 /* ordered by their tables' OIDs; a plain index is its own only leaf */
	int nleaves;			 /* 0 for a table without partitions */
	struct GxPolicy *policy; /* the one that all leaves have */
} GxIndexTree;

typedef enum GxAccess
{
	/*
	 * For a function that reads an index outside any plan. The index must be valid and old enough
	 * for the active snapshot, and the user may read the columns it is built on. The caller obeys
	 * the tree's policy. Takes predicate locks.
	 */
	GX_ACCESS_ROWS,
	GX_ACCESS_WHOLE, /* the same for one that tells of all rows, so that a policy is an error */
	GX_ACCESS_NONE	 /* the planner and the executor have made those checks */
} GxAccess;

/*
 * Opens an index of this method, or of either if method is NULL. Privileges and row security are
 * those of the named index's table, as in a query on that table. Column numbers of the leaves'
 * tables may differ from the parent's, but index columns correspond.
 */
extern GxIndexTree *gx_index_tree_open(Oid index, const GxStoreMethod *method, GxAccess access);
extern void gx_index_tree_close(GxIndexTree *tree);

/* An index's expressions or predicate, by their column in pg_index, unsimplified; or NULL. */
extern void *gx_index_stored_tree(Oid index, AttrNumber column);

/* The method of an index, or NULL if it belongs to neither access method. */
extern const GxStoreMethod *gx_store_method(Relation index);

static inline GxTid
gx_tid_from_pointer(const ItemPointerData *pointer)
{
	return GX_TID(ItemPointerGetBlockNumberNoCheck(pointer),
				  ItemPointerGetOffsetNumberNoCheck(pointer));
}

static inline void
gx_tid_to_pointer(GxTid tid, ItemPointer pointer)
{
	ItemPointerSet(pointer, GX_TID_BLOCK(tid), GX_TID_OFFSET(tid));
}

#endif
