/*
 * floor.h
 *	  The score that a row needs, as all the slices of a ranked query know it together.
 */
#ifndef GX_INVERTED_FLOOR_H
#define GX_INVERTED_FLOOR_H

#include "core/inverted/score.h"

typedef struct GxInvFloor
{
	double score;
	uint64_t limit;
	uint64_t room;
	uint64_t count; /* may pass the room */
	uint64_t *keys; /* of the scores that have entered any slice's heap; 0 until one is written */
} GxInvFloor;

extern GxInvFloor gx_inv_floor(uint64_t limit, uint32_t nslices);
extern void gx_inv_floor_free(const GxInvFloor *floor);

/* Returns the floor, after raising it to a score that the limit's worth of rows have reached. */
extern double gx_inv_floor_raise(GxInvFloor *floor, double score);

/* Takes the scores of rows that the query may return, each row once. */
extern void gx_inv_floor_pool(GxInvFloor *floor, const double *scores, uint32_t count);

#endif
