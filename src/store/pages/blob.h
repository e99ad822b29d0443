/*
 * blob.h
 *	  Keeps a run of bytes in index pages.
 */
#ifndef GX_STORE_PAGES_BLOB_H
#define GX_STORE_PAGES_BLOB_H

#include "store/pages/page.h"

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
#define GX_STRIPE_SIZE (4 * GX_BATCH_SIZE)

typedef struct GxBlobMap
{
	GxBlobRef ref;
	GxExtent *extents; /* those of its bytes, and then those of its extent pages */
	uint32 ndata;
	uint32 count;
} GxBlobMap;

extern GxSink *gx_blob_begin(Relation index);
extern GxSink *gx_blob_begin_share(Relation index, GxId id, int share, int nshares);
extern void gx_blob_end_share(GxSink *sink, GxSink *out);
extern void gx_blob_join_shares(GxSink *sink, GxExtent *extents, size_t count);
extern GxBlobRef gx_blob_end(GxSink *sink);
extern GxBlobMap *gx_blob_map(Relation index, const GxBlobRef *ref);
extern void gx_blob_read(Relation index, const GxBlobMap *map, uint64 offset, uint64 size,
						 void *out);
extern void gx_blob_retire(Relation index, const GxBlobRef *ref);

#endif
