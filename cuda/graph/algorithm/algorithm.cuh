/*
 * algorithm.cuh
 *	  The GPU's parts of a GxAlgorithmDevice.
 */
#ifndef GX_GRAPH_ALGORITHM_ALGORITHM_CUH
#define GX_GRAPH_ALGORITHM_ALGORITHM_CUH

#include "core/graph/algorithm/device.h"
#include "graph/csr/csr.cuh"

void gx_advance_gpu(GxCsrDevice *device, const GxSearch *search, uint32_t items);
void gx_sum_shares_gpu(GxCsrDevice *device, GxPageRank *work);

#endif
