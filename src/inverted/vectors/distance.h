/*
 * distance.h
 *	  Searches that return rows in the order of their distance from a vector.
 */
#ifndef GX_VECTORS_DISTANCE_H
#define GX_VECTORS_DISTANCE_H

#include "inverted/search.h"
#include "inverted/vectors/class.h"

/* distance.c */

/* Whether the index can order a column by distance from a value. If not, the functions refuse it.
 */
extern bool gx_distance_ranks(GxSearcher *searcher, int column, Datum needle);

/* Makes the writer's open query go by distance from such a value. */
extern void gx_distance_write(GxInvWriter *writer, const GxColumn *column, GxVecMetric metric,
							  Datum needle, bool nan_first);

/* Writes a query for some vector of a view's, so that the engine builds its screen; false if none.
 */
extern bool gx_distance_write_any(GxInvWriter *writer, const GxView *view, const GxColumn *column);

/* settle.c */

/* An executor's reply, for the segments of the searcher's view from first on. */
typedef struct GxVectorShare
{
	const GxVecReply *reply; /* may be NULL */
	int first;
} GxVectorShare;

/*
 * Turns the two shares of the answer to the searcher's request into one reply of ranked hits, as
 * for GX_INV_TOP. May read the view.
 */
extern GxInvReply *gx_distance_settle(const GxSearcher *searcher, const GxVectorShare shares[2]);

#endif
