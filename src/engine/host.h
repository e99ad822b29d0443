/*
 * host.h
 *	  The engine as a host for core code: scopes that own a job's memory and catch its failure.
 */
#ifndef GX_ENGINE_HOST_H
#define GX_ENGINE_HOST_H

#include <pthread.h>
#include <stdatomic.h>

#include "core/job.h"

#define GX_MESSAGE_LENGTH 240

/* Initializes a mutex that is held briefly, so that waiters spin before they sleep. */
#ifdef PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP
#define GX_BRIEF_LOCK PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP
#else
#define GX_BRIEF_LOCK PTHREAD_MUTEX_INITIALIZER
#endif

/* Holds all that a short job allocates, which would otherwise take half of its time. */
#define GX_ARENA_BYTES ((size_t) 96 << 10)

typedef struct GxAllocation
{
	_Alignas(16) struct GxAllocation *previous;
	struct GxAllocation *next;
	size_t size; /* of the block that begins with this header */
} GxAllocation;

typedef struct GxScope
{
	pthread_mutex_t lock; /* guards allocations, their bytes and the error against pool threads */
	GxAllocation allocations;
	const atomic_bool *canceled; /* may be NULL */
	GxError error;				 /* the first failure */
	char message[GX_MESSAGE_LENGTH];
	bool alone;			/* the pool does not help with its loops */
	bool idle;			/* see gx_threads_are_idle */
	struct GxPin *pins; /* cache entries in use */

	/* Unless NULL, GX_ARENA_BYTES from which the first small allocations are cut, and not freed. */
	uint8_t *arena;
	atomic_size_t arena_used;

	/* The rest of its working memory. */
	uint64_t bytes;
	uint64_t pinned_bytes; /* the part of it that is GPU streams' host memory */
	uint64_t limit;
	int builds; /* under way; their memory follows the index's size, so the limit spares it */
	atomic_uint_fast64_t *shown_bytes; /* follows bytes as it grows between builds; may be NULL */
} GxScope;

/* The scope has no limit until the caller sets one. */
extern void gx_scope_begin(GxScope *scope, const atomic_bool *canceled);

/* Frees the scope's memory. The caller has released its pins. */
extern void gx_scope_end(GxScope *scope);

/* Runs body in the scope on this thread. Returns false if it failed. */
extern bool gx_scope_run(GxScope *scope, void (*body)(void *arg), void *arg);

extern GxScope *gx_current_scope(void);

/* The working memory of all scopes. */
extern uint64_t gx_working_bytes(void);

/* Passes on a failure that an inner gx_scope_run of the same scope caught. */
extern void gx_fail_again(void) __attribute__((noreturn));

/* Starts the threads behind gx_parallel_for, so that a loop runs on this many at most. */
extern void gx_pool_start(int threads);

extern void gx_thread_start(const char *name, void *(*body)(void *arg), void *arg);

/* The number of processors that this process may run on. */
extern int gx_processors(void);

#endif
