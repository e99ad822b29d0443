/*
 * count.cu
 *	  The GPU's counters, as the core calls them.
 */
#include "graph/count/count.cuh"
#include "graph/csr/csr.cuh"

static void
run_step(GxCsrDevice *device, GxCountStep step, const void *arguments, uint32_t items)
{
	switch (step)
	{
		GX_COUNT_STEPS(GX_LAUNCH_STEP)
	}
}

static uint64_t
count_cliques(GxCsrDevice *device, const GxCliqueCount *work)
{
	return gx_count_cliques_gpu(device, gx_stream_of(device), *work);
}

static void
count_books(GxCsrDevice *device, GxCliqueCount *triangles, GxBookCount *books)
{
	gx_count_books_gpu(device, gx_stream_of(device), triangles, books);
}

static void
count_wedges(GxCsrDevice *device, const GxWedgeCount *work)
{
	gx_count_wedges_gpu(gx_stream_of(device), work);
}

const GxCounters gx_counters_gpu = {run_step, count_cliques, count_books, count_wedges};
