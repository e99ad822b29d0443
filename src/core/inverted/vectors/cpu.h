/*
 * cpu.h
 *	  What the files of the CPU's search for vectors share.
 */
#ifndef GX_VECTORS_CPU_H
#define GX_VECTORS_CPU_H

#include "core/inverted/cpu/match.h"
#include "core/inverted/vectors/search.h"

/* So many queries are put to a window of rows while its codes are in the cache. */
#define GX_VEC_BAND 32

/* One query, over one thread's slice of the rows. */
typedef struct GxVecSeeker
{
	GxInvScope scope;
	GxInvMatcher matcher;
	GxVecSpace space;
	GxVecValue needle; /* a dense one as floats */
	double needle_square;
	float *spare; /* room for a row as floats */

	GxBuffer *found; /* of GxVecCandidate */
	size_t prune_at;
	double floor; /* enough rows reach this score */

	/* The needle's codes for the current segment. */
	int8_t *codes;
	int32_t code_sum;
	GxVecNeedleTerms terms;
	double offset;
} GxVecSeeker;

/* Measures a row of the current segment, and keeps it if it may be in the answer. */
extern void gx_vec_offer(GxVecSeeker *seeker, uint32_t row);

/* A way to leave out most rows unmeasured. */
typedef struct GxVecScreen
{
	uint32_t window_rows;

	/* What it keeps of a segment. */
	const void *(*derive)(GxJob *job, const GxInvReader *reader, GxVecSpace space);

	/* Optional: readies a seeker for the segment that it has entered. */
	void (*enter)(GxVecSeeker *seeker, const void *derived);

	/* Offers those of a window's rows, whose bits are set, that may reach the seeker's floor. */
	void (*screen)(GxVecSeeker *seeker, const void *derived, const GxInvWindow *window,
				   const uint64_t *bits);
} GxVecScreen;

extern const GxVecScreen gx_vec_dense_screen;
extern const GxVecScreen gx_vec_sparse_screen;

#endif
