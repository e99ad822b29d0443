/*
 * copy.h
 *	  A backend's copy of a blob.
 */
#ifndef GX_STORE_READ_COPY_H
#define GX_STORE_READ_COPY_H

#include "store/pages/page.h"

typedef struct GxBlobCopy GxBlobCopy;

extern GxBlobCopy *gx_copy_stored(Relation index, const GxBlobRef *ref);
extern GxBlobCopy *gx_copy_built(GxId id, const void *bytes, size_t size);
extern GxBlob gx_copy_blob(const GxBlobCopy *copy);
extern bool gx_copy_origin(const GxBlob *blob, Oid *index, GxBlobRef *ref);
extern void gx_copy_hold(GxBlobCopy *copy, MemoryContext keeper);
extern void gx_copy_drop(GxBlobCopy *copy);

#endif
