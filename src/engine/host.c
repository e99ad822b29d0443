/*
 * host.c
 *	  Memory, failure and cancellation for core code in the engine.
 */
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/host.h"
#include "gpu.h"

static __thread GxScope *current;
static __thread jmp_buf *handler;

void
gx_scope_begin(GxScope *scope, const atomic_bool *canceled)
{
	*scope = (GxScope){.lock = PTHREAD_MUTEX_INITIALIZER, .canceled = canceled};
	scope->allocations.previous = scope->allocations.next = &scope->allocations;
}

void
gx_scope_end(GxScope *scope)
{
	GxAllocation *next;

	for (GxAllocation *each = scope->allocations.next; each != &scope->allocations; each = next)
	{
		next = each->next;
		free(each);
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

/* Gives a new allocation to the current scope, and returns its usable part. */
static void *
adopt(GxAllocation *allocation, size_t size)
{
	if (allocation == NULL)
		gx_fail(GX_ERROR_MEMORY, "the engine could not allocate %zu bytes", size);
	pthread_mutex_lock(&current->lock);
	allocation->previous = &current->allocations;
	allocation->next = current->allocations.next;
	allocation->next->previous = allocation;
	current->allocations.next = allocation;
	pthread_mutex_unlock(&current->lock);
	return allocation + 1;
}

static GxAllocation *
disown(void *memory)
{
	GxAllocation *allocation = (GxAllocation *) memory - 1;

	pthread_mutex_lock(&current->lock);
	allocation->previous->next = allocation->next;
	allocation->next->previous = allocation->previous;
	pthread_mutex_unlock(&current->lock);
	return allocation;
}

static size_t
with_header(size_t size)
{
	if (size > SIZE_MAX / 2)
		gx_fail(GX_ERROR_MEMORY, "the engine could not allocate %zu bytes", size);
	return sizeof(GxAllocation) + size;
}

void *
gx_alloc(size_t size)
{
	return adopt(malloc(with_header(size)), size);
}

void *
gx_alloc_zero(size_t size)
{
	return adopt(calloc(1, with_header(size)), size);
}

void *
gx_realloc(void *memory, size_t size)
{
	size_t total = with_header(size);
	GxAllocation *before = memory != NULL ? disown(memory) : NULL;
	GxAllocation *after = realloc(before, total);

	if (after == NULL)
		free(before);
	return adopt(after, size);
}

void
gx_free(void *memory)
{
	if (memory != NULL)
		free(disown(memory));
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
