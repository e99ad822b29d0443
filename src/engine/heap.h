/*
 * heap.h
 *	  The allocator under jobs' working memory and derived structures.
 */
#ifndef GX_HEAP_H
#define GX_HEAP_H

#include "core/base.h"

/* The size of the block that serves a request. The other functions take only such sizes. */
extern size_t gx_heap_size(size_t size);

/* These return NULL if the system has no more memory; a block to be resized then stays. */
extern void *gx_heap_alloc(size_t size, bool zeroed);
extern void *gx_heap_resize(void *block, size_t old_size, size_t size);
extern void gx_heap_free(void *block, size_t size);

/* The bytes of freed blocks that wait for reuse. */
extern uint64_t gx_heap_spare_bytes(void);

/* Returns to the system those that have waited this long; false if there are none. */
extern bool gx_heap_drop_spares(int64_t idle_time);

/* Returns to the system what has lain unused for some seconds. */
extern void gx_heap_tidy(void);

#endif
