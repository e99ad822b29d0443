/*
 * signature.c
 *	  Derives the signatures of a segment's stored values, which the host keeps between jobs.
 */
#include "core/inverted/cpu/signature.h"

/* A smaller segment is soon merged away, and is quick to search without. */
#define LEAST_ROWS 2048

typedef struct Signing
{
	const GxInvReader *reader;
	int column;
	uint64_t *signatures;
} Signing;

static void
sign_rows(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Signing *signing = arg;

	for (uint64_t row = begin; row < end; row++)
	{
		GxInvText value = gx_inv_stored(signing->reader, signing->column, (uint32_t) row);

		signing->signatures[row] = gx_inv_signature(value);
		if (value.size > 1024)
			gx_check_cancel();
	}
}

static void *
sign_segment(GxDerived *into, void *arg)
{
	Signing *signing = arg;
	uint32_t rows = signing->reader->segment->rows;

	signing->signatures = gx_derived_alloc(into, rows * sizeof(uint64_t));
	gx_parallel_for(rows, 16384, sign_rows, signing);
	return signing->signatures;
}

const uint64_t **
gx_inv_signatures(GxJob *job, const GxInvReader *readers, int column)
{
	const uint64_t **signatures = GX_NEW_ZERO(const uint64_t *, job->nsegments);

	for (int i = 0; i < job->nsegments; i++)
	{
		GxDerivedKey key = {"signatures", &job->segments[i].data.id, 1, .detail.low = column};

		if (job->segments[i].rows >= LEAST_ROWS)
			signatures[i] = gx_derive(job, &key, sign_segment, &(Signing){&readers[i], column});
	}
	return signatures;
}
