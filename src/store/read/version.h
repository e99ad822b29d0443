/*
 * version.h
 *	  One version of an index, as segments in this backend's memory.
 */
#ifndef GX_STORE_READ_VERSION_H
#define GX_STORE_READ_VERSION_H

#include "store/read/view.h"

/* The most pieces that a log is cut into, and that it appears as while larger ones are being built.
 */
#define GX_MAX_CUTS 13
#define GX_MAX_PIECES (2 * GX_MAX_CUTS)

/* A segment made from the log's records that start from begin up to bound. */
typedef struct GxLogSegment
{
	uint64 begin;
	uint64 bound;
	uint64 end; /* of its last record */
} GxLogSegment;

/* Never changes once made. Every view of this version shares it. */
typedef struct GxIndexVersion
{
	MemoryContext context;
	MemoryContextCallback callback;
	int holders;
	GxId id;
	uint64 number;
	GxViewMark mark;
	uint64 generation;
	int nstored;
	int nsegments;
	GxSegment *segments;
	GxLogSegment pieces[GX_MAX_PIECES]; /* for the segments after the stored ones */
} GxIndexVersion;

/*
 * Makes the version that meta describes, with one holder, sharing what it can with an earlier one
 * of the same index, which may be NULL. Returns NULL if meta is too old to be read.
 */
extern GxIndexVersion *gx_version_make(Relation index, const GxMeta *meta,
									   const GxIndexVersion *earlier);

extern void gx_version_drop(GxIndexVersion *version);

#endif
