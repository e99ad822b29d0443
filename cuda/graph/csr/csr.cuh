/*
 * csr.cuh
 *	  A lane of the GPU as a GxCsrDevice; shared by csr.cu and rows.cu.
 */
#ifndef GX_GRAPH_CSR_CSR_CUH
#define GX_GRAPH_CSR_CSR_CUH

#include "core/graph/csr/device.h"
#include "lane.cuh"

struct GxCsrGpu
{
	GxCsrDevice device;
	GxLane *lane;
	uint8_t *fetched; /* staging */
	uint8_t *ferries; /* staging: two buffers that take turns to carry rows; NULL until needed */
	int turn;
	bool stashing;
	size_t before_stashes; /* a mark of the staging */
};

static inline GxLane *
gx_lane_of(GxCsrDevice *device)
{
	return ((GxCsrGpu *) device)->lane;
}

/* The open_rows and run_rows of GxCsrDevice. */
GxOpenRows gx_open_rows_gpu(GxCsr *csr, const GxCsrSource *source);
void gx_run_rows_gpu(GxCsrDevice *device, const GxOpenRows *rows, GxCsrStep step, GxRowScan *scan,
					 uint32_t count);

#endif
