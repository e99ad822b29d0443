/*
 * spool.h
 *	  Blobs in temporary files.
 */
#ifndef GX_STORE_WRITE_SPOOL_H
#define GX_STORE_WRITE_SPOOL_H

#include "storage/fd.h"

#include "store/pages/page.h"

typedef struct GxSpool GxSpool;

extern File gx_temporary_file(void);
extern GxSpool *gx_spool_create(File file);
extern GxSink *gx_spool_begin(GxSpool *spool, uint64 *offset);
extern void gx_spool_finish(GxSpool *spool);
extern const uint8 *gx_file_map(File file, uint64 *size);
extern void gx_segments_load(Relation index, const GxManifestEntry *entries, int count,
							 size_t memory, GxSegment *segments);

#endif
