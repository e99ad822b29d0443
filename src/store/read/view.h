/*
 * view.h
 *	  What the store itself asks of views, and of a backend's cache of them.
 */
#ifndef GX_STORE_READ_VIEW_H
#define GX_STORE_READ_VIEW_H

#include "store/store.h"

/* visibility/tracker.c */
typedef struct GxTracker GxTracker;

extern void gx_tracker_free(GxTracker *tracker);

/* A point in an index's history. Both fields only grow. */
typedef struct GxViewMark
{
	uint64 changes; /* to the manifest */
	uint64 log_end;
} GxViewMark;

/* view.c */
extern size_t gx_cache_bytes;
extern MemoryContext gx_cache_context(void);
extern MemoryContext gx_view_context(const GxView *view);
extern GxTracker **gx_view_tracker(const GxView *view);
extern GxViewMark gx_view_mark(const GxView *view, GxViewMark least);
extern bool gx_view_add_new_blocks(const GxView *view, GxViewMark since, GxBuffer *blocks);
extern int gx_view_new_rows(const GxView *view, GxViewMark since, GxTid *tids, int room);
extern void gx_view_overtaken(Relation index) __attribute__((noreturn));
extern bool gx_view_any_open(Relation index);
extern bool gx_view_current(const GxView *view);

#endif
