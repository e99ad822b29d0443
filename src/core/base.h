/*
 * base.h
 *	  Types shared by every layer, and the services that core code asks of its host.
 *
 * Core code runs in a backend (src/worker/host.c) and in the engine (src/engine/host.c).
 * Both hosts free a job's memory when it ends and unwind on failure, so core code needs no
 * clean-up paths.
 */
#ifndef GX_BASE_H
#define GX_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* GX_INLINE marks per-item logic that compiles for both the host and the device. */
#ifdef __CUDACC__
#define GX_INLINE static __host__ __device__ __forceinline__
#else
#define GX_INLINE static inline
#endif

/* Compiles an inner loop twice, and picks at run time the copy that the processor can run. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12
#define GX_HOT __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define GX_HOT
#endif

#ifdef __cplusplus
/* clang-format off */
#define GX_BEGIN_C extern "C" {
#define GX_END_C }
/* clang-format on */
#define GX_STATIC_ASSERT(test) static_assert(test, #test)
#else
#define GX_BEGIN_C
#define GX_END_C
#define GX_STATIC_ASSERT(test) _Static_assert(test, #test)
#endif

/*
 * States an invariant, on host or device. Unit tests check it, as do engines built with the
 * emulator or the sanitizers. Other builds do not evaluate it.
 */
#ifdef GX_ASSERTIONS
#include <assert.h>
#define GX_ASSERT(test) assert(test)
#else
#define GX_ASSERT(test) ((void) (false && (test)))
#endif

#define GX_MIN(a, b) ((a) < (b) ? (a) : (b))
#define GX_MAX(a, b) ((a) > (b) ? (a) : (b))
#define GX_CEIL_DIV(n, d) (((n) + (d) -1) / (d))
#define GX_ROUND_UP(n, d) (GX_CEIL_DIV(n, d) * (d))

GX_BEGIN_C

/* Names immutable content: the same id always stands for the same bytes. */
typedef struct GxId
{
	uint64_t high;
	uint64_t low;
} GxId;

GX_INLINE bool
gx_id_equal(GxId a, GxId b)
{
	return a.high == b.high && a.low == b.low;
}

/* A heap TID as block << 16 | offset, so that integer order is TID order. */
typedef uint64_t GxTid;

#define GX_TID(block, offset) ((GxTid) (block) << 16 | (offset))
#define GX_TID_BLOCK(tid) ((uint32_t) ((tid) >> 16))
#define GX_TID_OFFSET(tid) ((uint16_t) (tid))

/* Each becomes a SQLSTATE in the backend. */
typedef enum GxError
{
	GX_OK,
	GX_ERROR_INVALID,	 /* bad argument */
	GX_ERROR_LIMIT,		 /* past a documented limit */
	GX_ERROR_OVERFLOW,	 /* a count does not fit in bigint */
	GX_ERROR_CORRUPT,	 /* damaged segment; the backend suggests REINDEX */
	GX_ERROR_OUTDATED,	 /* an old segment lacks what the job needs; the same */
	GX_ERROR_MEMORY,	 /* the host has no room */
	GX_ERROR_WORK_LIMIT, /* the job has passed its own limit on working memory */
	GX_ERROR_DEVICE,	 /* a CUDA call failed */
	GX_ERROR_SLOW,		 /* a tentative job proved long; see job.h */
	GX_ERROR_COLD,		 /* a job has too little patience for what it must build */
	GX_ERROR_CANCELED
} GxError;

/* Abandons the current job. */
extern void gx_fail(GxError error, const char *format, ...)
	__attribute__((noreturn, format(printf, 2, 3)));

/* Fails if the job was canceled. Cheap; long loops call it at least every few milliseconds. */
extern void gx_check_cancel(void);

/*
 * Memory of any size, aligned to 8 bytes, that lasts until the job ends (in a backend, as long
 * as the current memory context). These never return NULL; realloc and free accept it. They fail
 * a job that passes gpu_index.work_memory_limit, so no executor needs a bound of its own.
 */
extern void *gx_alloc(size_t size);
extern void *gx_alloc_zero(size_t size);
extern void *gx_realloc(void *memory, size_t size);
extern void gx_free(void *memory);

/* What the job may still allocate, for sizing a table that can do with less. */
extern uint64_t gx_work_room(void);

#define GX_NEW(type, count) ((type *) gx_alloc(sizeof(type) * (size_t) (count)))
#define GX_NEW_ZERO(type, count) ((type *) gx_alloc_zero(sizeof(type) * (size_t) (count)))

/*
 * Runs body over [0, count) in pieces of at most grain items, handed out in ascending order,
 * and checks for cancellation between pieces. thread is below gx_thread_count(), which is 1 in
 * a backend. A body may allocate and fail, but may not call gx_parallel_for or gx_derive.
 */
typedef void (*GxRangeBody)(void *arg, uint64_t begin, uint64_t end, int thread);

extern int gx_thread_count(void);
extern void gx_parallel_for(uint64_t count, uint64_t grain, GxRangeBody body, void *arg);

/* Whether so few other jobs run that the threads which this one takes are missed by none. */
extern bool gx_threads_are_idle(void);

GX_END_C

#endif
