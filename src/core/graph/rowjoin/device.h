/*
 * device.h
 *	  What a row join asks of a device.
 */
#ifndef GX_GRAPH_ROWJOIN_DEVICE_H
#define GX_GRAPH_ROWJOIN_DEVICE_H

#include "core/graph/csr/device.h"

GX_BEGIN_C

/* As GX_STEPS; see steps.h. */
#define GX_ROW_STEPS(STEP)                                                                         \
	STEP(extend_rows, GxRowStep)                                                                   \
	STEP(total_rows, GxRowStep)                                                                    \
	STEP(sift_rows, GxRowStep)                                                                     \
	GX_LIGHT_ROW_STEPS(STEP)

/* Those whose items each take a thread of the GPU, and few registers. */
#define GX_LIGHT_ROW_STEPS(STEP)                                                                   \
	STEP(filter_pairs, GxRowStep)                                                                  \
	STEP(sift_scan, GxRowStep)                                                                     \
	STEP(prune_rows, GxRowStep)                                                                    \
	STEP(write_matches, GxRowStep)                                                                 \
	STEP(rank_groups, GxRowStep)                                                                   \
	STEP(collect_groups, GxRowStep)

typedef enum GxRowStepKind
{
	GX_ROW_STEPS(GX_STEP_CONSTANT)
} GxRowStepKind;

/* What a row join asks of a device, beyond what building does. */
typedef struct GxRowDevice
{
	void (*run)(GxCsrDevice *device, GxRowStepKind step, const void *arguments, uint32_t items);

	/*
	 * Replaces some parts of so many values, and one value more, by the sums of those before them.
	 * Waits for that, and gives the sum after each part.
	 */
	void (*sum)(GxCsrDevice *device, uint64_t *values, uint32_t size, uint32_t parts,
				uint64_t *ends);

	/* Queues a copy from the host, whose bytes may change once it returns. NULL for the CPU. */
	void (*copy)(GxCsrDevice *device, void *to, const void *from, size_t size);
} GxRowDevice;

extern const GxRowDevice gx_row_device_cpu;
extern const GxRowDevice gx_row_device_gpu;

/* Answers a job whose request has a row join. */
extern void gx_row_join_run(GxJob *job, GxCsrDevice *memory, const GxRowDevice *device);

GX_END_C

#endif
