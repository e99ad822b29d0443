/*
 * placement.h
 *	  Decides which partitions of host-resident data migrate to the device's frames.
 *
 * The caller serializes calls and makes the copies.
 */
#ifndef GX_PLACEMENT_H
#define GX_PLACEMENT_H

#include "core/base.h"

GX_BEGIN_C

#define GX_PARTITION_SHIFT 20
#define GX_PARTITION_SIZE ((uint64_t) 1 << GX_PARTITION_SHIFT)

/* Reading this much of a partition in scattered sectors costs one copy; see bench/threshold.cu. */
#define GX_MIGRATE_BYTES (GX_PARTITION_SIZE / 2)

/* gpu_index.access_mode */
typedef enum GxAccessMode
{
	GX_ACCESS_HYBRID,
	GX_ACCESS_MIGRATE,
	GX_ACCESS_ZERO_COPY
} GxAccessMode;

typedef struct GxTraffic
{
	uint64_t migrated_bytes;
	uint64_t zero_copy_bytes; /* as the executors estimate them */
} GxTraffic;

/* Working space for sorting. */
typedef struct GxRanked
{
	int64_t key;
	int item;
} GxRanked;

typedef struct GxPartition
{
	int frame;	   /* -1 if it is on the host only */
	uint32_t era;  /* when heat was last brought up to date */
	uint64_t heat; /* bytes read lately; halves with every era */
} GxPartition;

typedef struct GxPlaced
{
	GxPartition *partitions;
	GxRanked *wanted; /* one for each partition */
	uint32_t count;
	uint32_t resident; /* partitions that have a frame */
	GxTraffic traffic;
} GxPlaced;

typedef struct GxFrame
{
	GxPlaced *owner; /* NULL if free */
	uint32_t partition;
	uint32_t pins; /* running steps that use it */
	bool loading;  /* its copy may not have arrived */
} GxFrame;

typedef struct GxFrames
{
	GxFrame *frames;
	GxRanked *victims; /* one for each frame */
	int count;
	uint64_t step;
} GxFrames;

/* How one step reaches a partition. */
typedef struct GxRoute
{
	int frame; /* pinned; -1 to read it zero-copy */
	bool copy; /* the caller copies it there */
} GxRoute;

#define GX_PLACED_SPACE(count) ((count) * (sizeof(GxPartition) + sizeof(GxRanked)))

extern void gx_placed_init(GxPlaced *placed, void *space, uint32_t count);

/*
 * Routes every partition for a step that reads active[p] bytes of partition p; NULL means much of
 * each. Adds the step's traffic to *traffic.
 */
extern void gx_place(GxFrames *frames, GxPlaced *placed, const uint64_t *active, GxAccessMode mode,
					 GxRoute *routes, GxTraffic *traffic);

/* Whether such a step would find a frame for every partition that it alone would migrate. */
extern bool gx_frames_suffice(const GxFrames *frames, const GxPlaced *placed,
							  const uint64_t *active, GxAccessMode mode);

/* Opens the frames that a step has filled to other steps. */
extern void gx_mark_copied(GxFrames *frames, const GxRoute *routes, uint32_t count);

/* Unpins the frames of a finished step, and empties any that it failed to fill. */
extern void gx_unpin(GxFrames *frames, const GxRoute *routes, uint32_t count);

/* Empties a frame that is not pinned. */
extern void gx_vacate(GxFrame *frame);

GX_END_C

#endif
