/*
 * attempt.c
 *	  Holds back the errors of rows that a query may never come to.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "scan/attempt.h"

/*
 * Whether a value may be to blame for an error. Besides data exceptions, a NaN that is cast to an
 * integer is "not supported", a bad tsquery is a syntax error, and a result may be too long.
 */
static bool
is_error_in_data(int code)
{
	int category = ERRCODE_TO_CATEGORY(code);

	return category == ERRCODE_DATA_EXCEPTION || category == ERRCODE_FEATURE_NOT_SUPPORTED ||
		   category == ERRCODE_PROGRAM_LIMIT_EXCEEDED || code == ERRCODE_SYNTAX_ERROR;
}

bool
gx_attempt_on_values(void (*step)(void *arg), void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	uint32 holdoff = InterruptHoldoffCount;
	volatile bool done = false;

	PG_TRY();
	{
		step(arg);
		done = true;
	}
	PG_CATCH();
	{
		if (!is_error_in_data(geterrcode()))
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		FlushErrorState();
		InterruptHoldoffCount = holdoff;
	}
	PG_END_TRY();
	return done;
}
