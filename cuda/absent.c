/*
 * absent.c
 *	  Stands in for the CUDA code in a build without nvcc: no GPU opens, so no stream is made.
 */
#include <stdio.h>
#include <stdlib.h>

#include "core/graph/algorithm/device.h"
#include "core/graph/count/device.h"
#include "gpu.h"

bool
gx_gpu_open(int ordinal, char text[GX_GPU_TEXT])
{
	snprintf(text, GX_GPU_TEXT, "gpu_index was built without CUDA");
	return false;
}

void
gx_gpu_set_limit(uint64_t bytes)
{
}

GxGpuUsage
gx_gpu_usage(void)
{
	return (GxGpuUsage){0};
}

void
gx_gpu_tidy(void)
{
}

void
gx_gpu_attach(void)
{
}

const char *
gx_gpu_fault(void)
{
	abort();
}

GxCudaStream *
gx_stream_create(bool urgent)
{
	abort();
}

void
gx_stream_begin(GxCudaStream *stream, GxAccessMode mode)
{
	abort();
}

const char *
gx_stream_end(GxCudaStream *stream, GxTraffic *traffic)
{
	abort();
}

void
gx_inverted_run_gpu(GxCudaStream *stream, GxJob **jobs, int count)
{
	abort();
}

void
gx_vec_run_gpu(GxCudaStream *stream, GxJob **jobs, int count)
{
	gx_inverted_run_gpu(stream, jobs, count);
}

void
gx_graph_run_gpu(GxCudaStream *stream, GxJob *job)
{
	abort();
}

GxCsrDevice *
gx_csr_gpu(GxCudaStream *stream)
{
	abort();
}

const GxCounters gx_counters_gpu = {NULL};
const GxAlgorithmDevice gx_algorithms_gpu = {NULL};
