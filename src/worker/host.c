/*
 * host.c
 *	  A backend as a host for core code: PostgreSQL's memory, errors and interrupts.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "engine/limits.h"
#include "worker/client.h"
#include "worker/host.h"
#include "worker/settings.h"

/* Tables by vertex or by group, for each thread, and the sort behind an adjacency fit in this. */
#define ORDINARY_BYTES ((uint64) 64 << 20)
#define ORDINARY_BYTES_PER_ROW 256

/* The latest job that this backend began. */
static struct
{
	MemoryContext context; /* NULL once it is deleted */
	const GxCall *call;
	int builds;
} job;

static int
sqlstate(GxError error)
{
	switch (error)
	{
		case GX_ERROR_INVALID:
			return ERRCODE_INVALID_PARAMETER_VALUE;
		case GX_ERROR_LIMIT:
			return ERRCODE_PROGRAM_LIMIT_EXCEEDED;
		case GX_ERROR_OVERFLOW:
			return ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE;
		case GX_ERROR_CORRUPT:
			return ERRCODE_INDEX_CORRUPTED;
		case GX_ERROR_OUTDATED:
			return ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;
		case GX_ERROR_MEMORY:
			return ERRCODE_OUT_OF_MEMORY;
		case GX_ERROR_WORK_LIMIT:
			return ERRCODE_CONFIGURATION_LIMIT_EXCEEDED;
		case GX_ERROR_CANCELED:
			return ERRCODE_QUERY_CANCELED;
		default:
			return ERRCODE_SYSTEM_ERROR;
	}
}

void
gx_fail(GxError error, const char *format, ...)
{
	char message[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof message, format, arguments);
	va_end(arguments);
	if (error == GX_ERROR_CORRUPT)
		ereport(ERROR, errcode(sqlstate(error)), errmsg("index is damaged: %s", message),
				errhint("Please REINDEX it."));
	ereport(ERROR, errcode(sqlstate(error)), errmsg("%s", message),
			error == GX_ERROR_WORK_LIMIT
				? errhint("Simplify the query, or raise gpu_index.work_memory_limit.")
			: error == GX_ERROR_OUTDATED ? errhint("Please REINDEX it.")
										 : 0);
}

void
gx_check_cancel(void)
{
	CHECK_FOR_INTERRUPTS();
}

uint64
gx_ordinary_memory(const GxCall *call)
{
	uint64 rows = 0;

	for (const GxCallInput *input = call->inputs; input < call->inputs + call->ninputs; input++)
		for (int i = input->first; i < input->first + input->count; i++)
			rows += input->view->segments[i].rows;
	return ORDINARY_BYTES + rows * ORDINARY_BYTES_PER_ROW;
}

/* The worker's figure spares a backend the reading of several files. */
static uint64
memory_size(void)
{
	static uint64 own_figure;

	if (gx_client_control() != NULL)
		return gx_client_control()->memory_size;
	if (own_figure == 0)
		own_figure = gx_memory_size();
	return own_figure;
}

uint64
gx_work_limit(const GxCall *call)
{
	uint64 memory;
	uint64 ordinary;

	if (gx_work_memory_limit_mb > 0)
		return (uint64) gx_work_memory_limit_mb << 20;
	memory = memory_size();
	ordinary = gx_ordinary_memory(call);
	return Max(memory / 8, Min(ordinary, memory / 2));
}

static void
forget_job(void *context)
{
	if (job.context == context)
		job.context = NULL;
}

MemoryContext
gx_job_context(const GxCall *call)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "gpu_index job", ALLOCSET_DEFAULT_SIZES);
	MemoryContextCallback *callback = MemoryContextAlloc(context, sizeof *callback);

	/* After an error, another context may get this one's address. */
	*callback = (MemoryContextCallback){.func = forget_job, .arg = context};
	MemoryContextRegisterResetCallback(context, callback);
	job.context = context;
	job.call = call;
	job.builds = 0;
	return context;
}

void *
gx_job_build(GxDeriveBody body, GxDerived *into, void *arg)
{
	void *value;

	job.builds++;
	value = body(into, arg);
	job.builds--;
	return value;
}

uint64_t
gx_work_room(void)
{
	uint64 limit;

	Assert(job.context != NULL);
	limit = gx_work_limit(job.call);
	return limit - Min(job.context->mem_allocated, limit);
}

/* Fails a job that would pass its limit by taking size bytes, in place of old if there is one. */
static inline void
enforce_limit(size_t size, void *old)
{
	uint64 bytes;

	if (CurrentMemoryContext != job.context)
		return;
	bytes = job.context->mem_allocated + Min(size, MaxAllocHugeSize);
	if (likely(bytes <= (uint64) GX_SMALLEST_LIMIT_MB << 20) || job.builds > 0)
		return;
	if (bytes > gx_work_limit(job.call) + (old != NULL ? GetMemoryChunkSpace(old) : 0))
		gx_fail_work_limit(gx_work_limit(job.call));
}

void *
gx_alloc(size_t size)
{
	enforce_limit(size, NULL);
	return palloc_extended(size, MCXT_ALLOC_HUGE);
}

void *
gx_alloc_zero(size_t size)
{
	enforce_limit(size, NULL);
	return palloc_extended(size, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
}

void *
gx_realloc(void *memory, size_t size)
{
	if (memory == NULL)
		return gx_alloc(size);
	enforce_limit(size, memory);
	return repalloc_huge(memory, size);
}

void
gx_free(void *memory)
{
	if (memory != NULL)
		pfree(memory);
}

bool
gx_threads_are_idle(void)
{
	return false;
}

int
gx_thread_count(void)
{
	return 1;
}

void
gx_parallel_for(uint64_t count, uint64_t grain, GxRangeBody body, void *arg)
{
	grain = Max(Min(grain, count), 1);
	for (uint64_t begin = 0; begin < count; begin += grain)
	{
		CHECK_FOR_INTERRUPTS();
		body(arg, begin, Min(count, begin + grain), 0);
	}
}
