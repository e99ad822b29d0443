/*
 * clock.h
 *	  The monotonic clock, which all processes of a machine share.
 */
#ifndef GX_CLOCK_H
#define GX_CLOCK_H

#include <stdint.h>
#include <time.h>

#define GX_MICROSECOND ((int64_t) 1000)
#define GX_MILLISECOND (1000 * GX_MICROSECOND)
#define GX_SECOND (1000 * GX_MILLISECOND)

/* Nanoseconds. */
static inline int64_t
gx_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * GX_SECOND + now.tv_nsec;
}

/* Nanoseconds for which this thread has had a processor. Unlike gx_now, it is a system call. */
static inline int64_t
gx_thread_time(void)
{
	struct timespec spent;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &spent);
	return spent.tv_sec * GX_SECOND + spent.tv_nsec;
}

static inline double
gx_milliseconds_since(int64_t start)
{
	return (double) (gx_now() - start) / GX_MILLISECOND;
}

/* One turn of a busy wait. */
static inline void
gx_spin(void)
{
#if defined(__x86_64__)
	__asm__ volatile("pause");
#elif defined(__aarch64__)
	__asm__ volatile("yield");
#endif
}

#endif
