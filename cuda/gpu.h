/*
 * gpu.h
 *	  All that the engine sees of CUDA.
 */
#ifndef GX_GPU_H
#define GX_GPU_H

#include "core/job.h"
#include "core/placement.h"

GX_BEGIN_C

/* A CUDA stream with its working memory, used by one thread. */
typedef struct GxCudaStream GxCudaStream;

#define GX_GPU_TEXT 128

/* Opens a GPU. Puts its name in text, or returns false with the reason there. */
extern bool gx_gpu_open(int ordinal, char text[GX_GPU_TEXT]);

/* Sets the most device memory to hold; 0 means three quarters of the card. */
extern void gx_gpu_set_limit(uint64_t bytes);

typedef struct GxGpuUsage
{
	uint64_t limit;
	uint64_t used;
	uint64_t peak;	 /* since the limit last changed */
	uint64_t room;	 /* for one more structure, without evicting anything */
	uint64_t frames; /* the part of used that holds partitions of paged data */
} GxGpuUsage;

extern GxGpuUsage gx_gpu_usage(void);

/* Gives back working memory that has lain idle, and whatever exceeds a lowered limit. */
extern void gx_gpu_tidy(void);

/* Runs a kernel that faults, for recovery drills, and returns the error. */
extern const char *gx_gpu_fault(void);

/* Makes the open GPU this thread's. */
extern void gx_gpu_attach(void);

/* Blocks of an urgent stream are scheduled ahead of the others'. */
extern GxCudaStream *gx_stream_create(bool urgent);

/*
 * These bracket each call of an executor, also one that fails. gx_stream_end waits for the stream,
 * and returns NULL, or the error that has made the GPU unusable in this process.
 */
extern void gx_stream_begin(GxCudaStream *stream, GxAccessMode mode);
extern const char *gx_stream_end(GxCudaStream *stream, GxTraffic *traffic);

/*
 * The GPU executors. Jobs that arrived together, over any indexes, come in one call so that they
 * can share launches. Each reply equals the CPU executor's. If the call fails, the engine runs
 * its jobs again one by one.
 */
extern void gx_inverted_run_gpu(GxCudaStream *stream, GxJob **jobs, int count);
extern void gx_vec_run_gpu(GxCudaStream *stream, GxJob **jobs, int count);
extern void gx_graph_run_gpu(GxCudaStream *stream, GxJob *job);

/* Memory that belongs to a derived structure. */
typedef struct GxHolding
{
	struct GxHolding *next;
	void (*release)(struct GxHolding *holding);
	uint64_t device_bytes;
	uint64_t host_bytes;
	bool spilled;			/* on the host for want of device memory */
	const GxPlaced *placed; /* its partitions, if it is paged and spilled */
} GxHolding;

/* The engine provides the rest. Holdings are released in reverse order. */
extern void gx_derived_hold(GxDerived *into, GxHolding *holding);
extern bool gx_canceled(void);
extern uint64_t gx_cache_host_limit(void);

/* Counts pinned memory that is about to be taken, or given up, as the job's. Taking may fail. */
extern void gx_count_pinned(int64_t change);

/* Faults new memory in on all the threads. Never fails. */
extern void gx_touch_pages(void *bytes, size_t size);

/* Which of the structures that no job uses may be evicted. Each takes in the next. */
typedef enum GxEviction
{
	GX_EVICT_ANY,
	GX_EVICT_IDLE,	   /* unused for many times as long as it took to build */
	GX_EVICT_LONG_IDLE /* and for some seconds */
} GxEviction;

/* Drops the longest unused such structure that holds device memory; false if there is none. */
extern bool gx_cache_evict_device(GxEviction eviction);

GX_END_C

#endif
