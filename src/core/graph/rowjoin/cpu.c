/*
 * cpu.c
 *	  The CPU's threads as a device for row joins.
 */
#include "core/graph/rowjoin/steps.h"

GX_ROW_STEPS(GX_DEFINE_RUNNER)

/* A candidate that is extended, or a word of a sieve, costs some cache misses. */
#define SHORT_GRAIN 512

static void
run_step(GxCsrDevice *device, GxRowStepKind step, const void *arguments, uint32_t items)
{
	static const GxRangeBody runners[] = {GX_ROW_STEPS(GX_LIST_RUNNER)};

	gx_parallel_for(items, step <= GX_STEP_extend_rows ? SHORT_GRAIN : GX_STEP_GRAIN, runners[step],
					(void *) arguments);
}

static void
scan(GxCsrDevice *device, uint64_t *values, uint64_t count)
{
	uint64_t sum = 0;

	for (uint64_t i = 0; i + 1 < count; i++)
	{
		uint64_t value = values[i];

		values[i] = sum;
		sum += value;
	}
	values[count - 1] = sum;
}

const GxRowDevice gx_row_device_cpu = {run_step, scan, NULL};
