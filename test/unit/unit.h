/*
 * unit.h
 *	  Support for unit and property tests. Each *_test.c is a program that prints TAP.
 */
#ifndef GX_UNIT_H
#define GX_UNIT_H

#include "core/job.h"

/* Runs one test as a job, so it may allocate. It fails if a CHECK does, or on gx_fail. */
#define RUN(test) unit_run(#test, test)
extern void unit_run(const char *name, void (*test)(void));

/* Prints the plan and returns the exit status. */
extern int unit_finish(void);

#define CHECK(test, ...) ((test) ? (void) 0 : unit_fail(__FILE__, __LINE__, __VA_ARGS__))
extern void unit_fail(const char *file, int line, const char *format, ...)
	__attribute__((noreturn, format(printf, 3, 4)));

/* Runs body as a job of its own, and returns how it ended. */
extern GxError unit_try(void (*body)(void *arg), void *arg);

/* A number below bound. Each test starts from GPU_INDEX_TEST_SEED, or from 1. */
extern uint64_t unit_random(uint64_t bound);

/* GPU_INDEX_TEST_SCALE, or 1: how many times longer than usual property tests run. */
extern int unit_scale(void);

/* GPU_INDEX_TEST_BRIEF: run just enough to launch every kernel, as compute-sanitizer is slow. */
extern bool unit_brief(void);

/* A copy of a buffer's bytes as a blob with a new id. It lasts until the test ends. */
extern GxBlob unit_blob(const GxBuffer *buffer);

/* The stream of the GPU, real or emulated; NULL if there is none. */
extern struct GxCudaStream *unit_stream(void);

/* Runs jobs as the engine would: as one batch on a stream, or on CPU threads if stream is NULL. */
extern GxError unit_execute(struct GxCudaStream *stream, GxJob **jobs, int count);

/* The message of the last unit_execute that failed. */
extern char unit_message[];

#endif
