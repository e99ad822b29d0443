/*
 * host.c
 *	  A backend as a host for core code: PostgreSQL's memory, errors and interrupts.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/base.h"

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
		case GX_ERROR_MEMORY:
			return ERRCODE_OUT_OF_MEMORY;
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
	ereport(ERROR, errcode(sqlstate(error)), errmsg("%s", message));
}

void
gx_check_cancel(void)
{
	CHECK_FOR_INTERRUPTS();
}

void *
gx_alloc(size_t size)
{
	return palloc_extended(size, MCXT_ALLOC_HUGE);
}

void *
gx_alloc_zero(size_t size)
{
	return palloc_extended(size, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
}

void *
gx_realloc(void *memory, size_t size)
{
	return memory != NULL ? repalloc_huge(memory, size) : gx_alloc(size);
}

void
gx_free(void *memory)
{
	if (memory != NULL)
		pfree(memory);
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
