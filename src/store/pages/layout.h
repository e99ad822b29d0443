/*
 * layout.h
 *	  What index pages hold. docs/storage.md explains how the parts work together.
 */
#ifndef GX_STORE_PAGES_LAYOUT_H
#define GX_STORE_PAGES_LAYOUT_H

#include "storage/bufpage.h"

#include "core/base.h"

#define GX_MAGIC 0x58555047 /* "GPUX" */
#define GX_FORMAT_VERSION 2
#define GX_OLDEST_FORMAT 1 /* the same, but for having no GxAnalysis */
#define GX_META_BLOCK 0

/* Follows the page header, and says whose page this is. The payload ends at pd_lower. */
typedef struct GxStamp
{
	GxId owner;
	uint32 position; /* among the owner's pages */
	uint32 checksum; /* of the payload; 0 on pages that change in place */
} GxStamp;

#define GX_PAYLOAD_OFFSET (MAXALIGN(SizeOfPageHeaderData) + sizeof(GxStamp))
#define GX_PAYLOAD (BLCKSZ - GX_PAYLOAD_OFFSET)

/* Where a blob is. */
typedef struct GxBlobRef
{
	GxId id;
	uint64 size;
	BlockNumber first;
	BlockNumber extents; /* its first GxExtentPage; invalid if its blocks are consecutive */
} GxBlobRef;

/* Consecutive blocks that hold consecutive pages of a blob. */
typedef struct GxExtent
{
	uint32 position;
	BlockNumber block;
	uint32 count;
} GxExtent;

#define GX_PAGE_EXTENTS ((GX_PAYLOAD - 8) / sizeof(GxExtent))

typedef struct GxExtentPage
{
	BlockNumber next;
	uint32 count;
	GxExtent extents[GX_PAGE_EXTENTS];
} GxExtentPage;

/* A segment in the manifest. */
typedef struct GxManifestEntry
{
	GxBlobRef data;
	GxBlobRef tombstones; /* empty while dead is 0 */
	uint64 born;		  /* GxMeta.changes before its oldest row entered a segment */
	uint32 rows;
	uint32 dead;
} GxManifestEntry;

#define GX_MAX_SEGMENTS 64
#define GX_LOG_PAGES 256
#define GX_LOG_CAPACITY ((GX_LOG_PAGES - 1) * GX_PAYLOAD)

/* How the rows' text was analyzed; see store/analysis.c. All zero before the first row. */
typedef struct GxAnalysis
{
	uint64 quick; /* fingerprints */
	uint64 full;
	uint64 mixed;	/* the full XID that added rows under another analysis, or 0 */
	uint64 founder; /* the full XID that added all the rows, while it may yet roll back; or 0 */
} GxAnalysis;

/*
 * The metapage. The pending log is the bytes from log_start to log_end of an endless stream,
 * whose page n lies in block log_blocks[n % GX_LOG_PAGES].
 */
typedef struct GxMeta
{
	uint32 magic;
	uint32 format_version;
	uint64 log_end; /* the one field that an insert changes; the checksum covers the later ones */
	uint64 log_start;
	uint64 changes;	   /* to the manifest */
	uint64 generation; /* changes that removed rows */
	GxId id;		   /* new at each build; owns the log's pages */
	uint32 nsegments;
	uint32 built_format; /* the version at its build, which decides its records; 0 for format 1 */
	BlockNumber log_blocks[GX_LOG_PAGES];	   /* 0 where there is none yet */
	GxManifestEntry segments[GX_MAX_SEGMENTS]; /* largest first */
	GxAnalysis analysis;					   /* on the page, it follows the last segment in use */
} GxMeta;

/* Precedes each record in the log, without alignment. */
typedef struct GxLogHeader
{
	uint32 checksum; /* of the other fields and the record */
	uint32 size;
	GxTid tid;
} GxLogHeader;

typedef enum GxBlockState
{
	GX_BLOCK_FREE,
	GX_BLOCK_USED,
	GX_BLOCK_PARKED,	  /* retired, but a view may still read it */
	GX_BLOCK_PARKED_EARLY /* the same, in the older of two batches */
} GxBlockState;

#define GX_GROUP_BLOCKS (GX_PAYLOAD - 16)

/*
 * Says when a batch of parked blocks last grew; 0 if it is empty. The low half is the XID that was
 * next then. The high half only tells batches apart, and may be any number.
 */
typedef uint64 GxParkingTag;

/* After the metapage, blocks come in groups. The first block of each maps the whole group. */
typedef struct GxSpacePage
{
	GxParkingTag parked;
	GxParkingTag parked_early;
	uint8 states[GX_GROUP_BLOCKS];
} GxSpacePage;

GX_STATIC_ASSERT(sizeof(GxStamp) == 24);
GX_STATIC_ASSERT(sizeof(GxBlobRef) == 32);
GX_STATIC_ASSERT(sizeof(GxExtent) == 12);
GX_STATIC_ASSERT(sizeof(GxExtentPage) <= GX_PAYLOAD);
GX_STATIC_ASSERT(sizeof(GxManifestEntry) == 80);
GX_STATIC_ASSERT(sizeof(GxMeta) == 6240 && sizeof(GxMeta) <= GX_PAYLOAD);
GX_STATIC_ASSERT(sizeof(GxLogHeader) == 16);
GX_STATIC_ASSERT(sizeof(GxSpacePage) == GX_PAYLOAD);

#endif
