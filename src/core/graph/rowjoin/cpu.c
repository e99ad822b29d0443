/*
 * cpu.c
 *	  The CPU's threads as a device for row joins.
 */
#include "core/graph/rowjoin/steps.h"

GX_ROW_STEPS(GX_DEFINE_RUNNER)

/* A candidate, or a word of a sieve, costs some cache misses. A few thousand stay on one thread. */
#define SHORT_GRAIN 512

static void
run_step(GxCsrDevice *device, GxRowStepKind step, const void *arguments, uint32_t items)
{
	static const GxRangeBody runners[] = {GX_ROW_STEPS(GX_LIST_RUNNER)};
	bool slow =
		items > GX_STEP_GRAIN &&
		(step == GX_STEP_sift_rows || step == GX_STEP_extend_rows || step == GX_STEP_total_rows);

	gx_parallel_for(items, slow ? SHORT_GRAIN : GX_STEP_GRAIN, runners[step], (void *) arguments);
}

static void
sum(GxCsrDevice *device, uint64_t *values, uint32_t size, uint32_t parts, uint64_t *ends)
{
	uint64_t total = 0;

	for (uint32_t part = 0; part < parts; ends[part++] = total)
		for (const uint64_t *end = values + size; values < end; values++)
		{
			uint64_t value = *values;

			*values = total;
			total += value;
		}
	*values = total;
}

const GxRowDevice gx_row_device_cpu = {run_step, sum, NULL};
