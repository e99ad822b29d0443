/*
 * version.h
 *	  One version of an index, as segments in this backend's memory.
 */
#ifndef GX_STORE_READ_VERSION_H
#define GX_STORE_READ_VERSION_H

#include "store/read/loose.h"
#include "store/read/view.h"

/* The most large pieces that a log is cut into, and the most small ones that its loose rows are. */
#define GX_MAX_LARGE_PIECES 8
#define GX_MAX_SMALL_PIECES 12

/* A segment made from the log's records that start from begin up to bound. */
typedef struct GxLogSegment
{
	uint64 begin;
	uint64 bound;
	uint64 end; /* of its last record */
} GxLogSegment;

/* Every view of this version shares it. Its only change is to be completed. */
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
	int nlasting; /* the stored segments and the large pieces */
	int nsegments;
	GxSegment *segments;
	GxLogSegment pieces[GX_MAX_LARGE_PIECES];
	GxLoose *loose; /* held; NULL if no row is loose */
	int nloose;
	bool is_complete; /* the loose rows are in the segments too */
} GxIndexVersion;

/*
 * Makes the version that meta describes, with one holder, sharing what it can with an earlier one
 * of the same index, which may be NULL. Returns NULL if meta is too old to be read.
 */
extern GxIndexVersion *gx_version_make(Relation index, const GxMeta *meta,
									   const GxIndexVersion *earlier);

/* Adds the segments of its loose rows, unless it has them. */
extern void gx_version_complete(GxIndexVersion *version, Relation index);

extern void gx_version_drop(GxIndexVersion *version);

#endif
