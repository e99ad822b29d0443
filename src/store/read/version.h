/*
 * version.h
 *	  One version of an index, as segments in this backend's memory.
 */
#ifndef GX_STORE_READ_VERSION_H
#define GX_STORE_READ_VERSION_H

#include "store/internal.h"

/* The most segments that the pending log appears as. */
#define GX_MAX_PIECES 12

/* A segment made from the log's records that start from begin up to bound. */
typedef struct GxPiece
{
	uint64 begin;
	uint64 bound;
	uint64 end; /* of its last record */
} GxPiece;

/* Never changes once made. Every view of this version shares it. */
typedef struct GxEdition
{
	MemoryContext context;
	MemoryContextCallback callback;
	int holders;
	GxId id;
	uint64 version;
	uint64 generation;
	int nstored;
	int nsegments;
	GxSegment *segments;
	GxPiece pieces[GX_MAX_PIECES]; /* for the segments after the stored ones */
} GxEdition;

/*
 * Makes the edition that meta describes, with one holder, sharing what it can with an earlier one
 * of the same index, which may be NULL. Returns NULL if meta is too old to be read.
 */
extern GxEdition *gx_edition_make(Relation index, const GxMeta *meta, const GxEdition *earlier);

extern void gx_edition_drop(GxEdition *edition);

#endif
