/*
 * view.h
 *	  What the store itself asks of views, and of a backend's cache of them.
 */
#ifndef GX_STORE_READ_VIEW_H
#define GX_STORE_READ_VIEW_H

#include "store/store.h"

/* visibility/memo.c */
typedef struct GxMemo GxMemo;

extern void gx_memo_free(GxMemo *memo);

/* view.c */
extern size_t gx_cache_bytes;
extern MemoryContext gx_cache_context(void);
extern MemoryContext gx_view_context(const GxView *view);
extern GxMemo **gx_view_memo(const GxView *view);
extern void gx_view_overtaken(Relation index) __attribute__((noreturn));
extern bool gx_view_any_open(Relation index);
extern bool gx_view_current(const GxView *view);

#endif
