/*
 * host.c
 *	  Memory, failure and cancellation for core code in the engine.
 *
 * Every allocation counts twice: against its job's own limit, and, together with the other jobs
 * and the cache, against gpu_index.host_memory_limit.
 */
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/cache.h"
#include "engine/heap.h"
#include "engine/limits.h"
#include "gpu.h"

/* Scopes report their memory in whole steps, so that a small job writes to nothing shared. */
#define STEP ((uint64_t) 128 << 10)

/* AddressSanitizer guards only what malloc serves. */
#ifdef __SANITIZE_ADDRESS__
#define LARGEST_IN_ARENA 0
#else
#define LARGEST_IN_ARENA (GX_ARENA_BYTES / 4)
#endif

static atomic_uint_fast64_t working_steps;
static __thread GxScope *current;
static __thread jmp_buf *handler;

void
gx_scope_begin(GxScope *scope, const atomic_bool *canceled)
{
	*scope =
		(GxScope){.lock = PTHREAD_MUTEX_INITIALIZER, .canceled = canceled, .limit = UINT64_MAX};
	scope->allocations.previous = scope->allocations.next = &scope->allocations;
}

void
gx_scope_end(GxScope *scope)
{
	GxAllocation *next;

	GX_ASSERT(scope->pins == NULL && scope->builds == 0);
	if (scope->bytes >= STEP)
		working_steps -= scope->bytes / STEP;
	for (GxAllocation *each = scope->allocations.next; each != &scope->allocations; each = next)
	{
		next = each->next;
		gx_heap_free(each, each->size);
	}
}

bool
gx_scope_run(GxScope *scope, void (*body)(void *arg), void *arg)
{
	GxScope *outer_scope = current;
	jmp_buf *outer_handler = handler;
	volatile bool finished = false;
	jmp_buf here;

	if (setjmp(here) == 0)
	{
		current = scope;
		handler = &here;
		body(arg);
		finished = true;
	}
	current = outer_scope;
	handler = outer_handler;
	return finished;
}

GxScope *
gx_current_scope(void)
{
	return current;
}

void
gx_fail(GxError error, const char *format, ...)
{
	char message[GX_MESSAGE_LENGTH];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof message, format, arguments);
	va_end(arguments);
	if (current == NULL)
	{
		fprintf(stderr, "gpu_index engine: %s\n", message);
		_Exit(1);
	}
	pthread_mutex_lock(&current->lock);
	if (current->error == GX_OK)
	{
		current->error = error;
		memcpy(current->message, message, sizeof message);
	}
	pthread_mutex_unlock(&current->lock);
	gx_fail_again();
}

void
gx_fail_again(void)
{
	longjmp(*handler, 1);
}

bool
gx_canceled(void)
{
	return current != NULL && current->canceled != NULL &&
		   atomic_load_explicit(current->canceled, memory_order_relaxed);
}

void
gx_check_cancel(void)
{
	if (gx_canceled())
		gx_fail(GX_ERROR_CANCELED, "the job was canceled");
}

uint64_t
gx_working_bytes(void)
{
	return working_steps * STEP;
}

uint64_t
gx_work_room(void)
{
	uint64_t bytes;

	pthread_mutex_lock(&current->lock);
	bytes = current->bytes;
	pthread_mutex_unlock(&current->lock);
	return current->limit - GX_MIN(bytes, current->limit);
}

/* Changes the scope's count, under its lock. Returns the count if it has risen a step, else 0. */
static uint64_t
count_bytes(int64_t change)
{
	uint64_t steps = current->bytes / STEP;

	GX_ASSERT(change >= 0 || current->bytes >= (uint64_t) -change);
	current->bytes += change;
	if (current->bytes / STEP == steps)
		return 0;
	working_steps += current->bytes / STEP - steps;
	return change > 0 ? current->bytes : 0;
}

/* Takes what count_bytes returned. New pages are not resident until written, which comes later. */
static void
enforce_limits(uint64_t bytes)
{
	if (bytes == 0)
		return;

	/* A build can hold a copy of a whole segment, which is no sign of a runaway query. */
	if (current->shown_bytes != NULL && current->builds == 0)
		*current->shown_bytes = bytes;
	if (bytes > current->limit && current->builds == 0)
		gx_fail_work_limit(current->limit);
	if (!gx_make_host_room(0))
		gx_fail(GX_ERROR_MEMORY, "working memory does not fit in gpu_index.host_memory_limit");
}

void
gx_count_pinned(int64_t change)
{
	uint64_t risen_to;

	if (current == NULL)
		return;

	/* A stream's memory can outlast the job that it was counted for. */
	change = GX_MAX(change, -(int64_t) current->pinned_bytes);
	pthread_mutex_lock(&current->lock);
	current->pinned_bytes += change;
	risen_to = count_bytes(change);
	pthread_mutex_unlock(&current->lock);
	enforce_limits(risen_to);
}

/* Gives a block, or the failure to get one, to the current scope. Returns its usable part. */
static void *
adopt(GxAllocation *allocation, size_t size)
{
	uint64_t risen_to;

	pthread_mutex_lock(&current->lock);
	if (allocation != NULL)
	{
		*allocation = (GxAllocation){&current->allocations, current->allocations.next, size};
		allocation->next->previous = allocation;
		current->allocations.next = allocation;
	}
	risen_to = allocation != NULL ? count_bytes((int64_t) size) : current->bytes + size;
	pthread_mutex_unlock(&current->lock);
	enforce_limits(risen_to);
	if (allocation == NULL)
		gx_fail(GX_ERROR_MEMORY, "the engine could not allocate %zu bytes", size);
	return allocation + 1;
}

static GxAllocation *
disown(void *memory)
{
	GxAllocation *allocation = (GxAllocation *) memory - 1;

	pthread_mutex_lock(&current->lock);
	allocation->previous->next = allocation->next;
	allocation->next->previous = allocation->previous;
	count_bytes(-(int64_t) allocation->size);
	pthread_mutex_unlock(&current->lock);
	return allocation;
}

/* No system grants the largest size, and sums with it do not overflow. */
static size_t
block_size(size_t size)
{
	return gx_heap_size(sizeof(GxAllocation) + GX_MIN(size, SIZE_MAX / 4));
}

/* Cuts a block from the arena, and returns its usable part, or NULL. It is in no list. */
static void *
cut_from_arena(size_t size)
{
	GxAllocation *allocation;
	size_t start;

	size = GX_ROUND_UP(size, _Alignof(GxAllocation));
	if (size > LARGEST_IN_ARENA || current->arena == NULL || current->arena_used > GX_ARENA_BYTES)
		return NULL;
	start = atomic_fetch_add(&current->arena_used, size);
	if (start + size > GX_ARENA_BYTES)
		return NULL;
	allocation = (GxAllocation *) (current->arena + start);
	*allocation = (GxAllocation){.size = size};
	return allocation + 1;
}

static bool
is_in_arena(const void *memory)
{
	return current->arena != NULL &&
		   (uintptr_t) memory - 1 - (uintptr_t) current->arena < GX_ARENA_BYTES;
}

void *
gx_alloc(size_t size)
{
	size_t block = block_size(size);
	void *memory = cut_from_arena(block);

	return memory != NULL ? memory : adopt(gx_heap_alloc(block, false), block);
}

void *
gx_alloc_zero(size_t size)
{
	size_t block = block_size(size);
	void *memory = cut_from_arena(block);

	return memory != NULL ? memset(memory, 0, size) : adopt(gx_heap_alloc(block, true), block);
}

void *
gx_realloc(void *memory, size_t size)
{
	GxAllocation *before;
	GxAllocation *after;

	if (memory == NULL)
		return gx_alloc(size);
	if (is_in_arena(memory))
	{
		size_t held = ((GxAllocation *) memory - 1)->size - sizeof(GxAllocation);

		return size <= held ? memory : memcpy(gx_alloc(size), memory, held);
	}
	size = block_size(size);
	before = disown(memory);
	after = gx_heap_resize(before, before->size, size);
	if (after == NULL)
		gx_heap_free(before, before->size);
	return adopt(after, size);
}

void
gx_free(void *memory)
{
	if (memory != NULL && !is_in_arena(memory))
	{
		GxAllocation *allocation = disown(memory);

		gx_heap_free(allocation, allocation->size);
	}
}

void
gx_thread_start(const char *name, void *(*body)(void *arg), void *arg)
{
	pthread_t thread;
	int error = pthread_create(&thread, NULL, body, arg);

	if (error != 0)
		gx_fail(GX_ERROR_MEMORY, "could not start a thread: %s", strerror(error));
	pthread_setname_np(thread, name);
	pthread_detach(thread);
}

int
gx_processors(void)
{
	cpu_set_t allowed;

	return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}
