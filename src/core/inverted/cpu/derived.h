/*
 * derived.h
 *	  What the CPU executor derives from a segment's columns, and its host keeps between jobs.
 */
#ifndef GX_INVERTED_DERIVED_H
#define GX_INVERTED_DERIVED_H

#include "core/inverted/reader.h"

#define GX_INV_ZONE_ROWS 2048

/* Of one column of one segment. Either may be NULL, and only spares work. */
typedef struct GxInvDerived
{
	const uint64_t *signatures; /* of each stored value; see signature.h */
	const GxInvRange *zones;	/* the range of the codes in each zone; backwards if all are NULL */
} GxInvDerived;

/* Derives what a request can use, for each segment and each of its columns. NULL if nothing. */
extern GxInvDerived *gx_inv_derive(GxJob *job, const GxInvRequest *request,
								   const GxInvReader *readers);

/* For each segment, the bitmap that gx_inv_wants_hidden asks for, or NULL. NULL if there is no
 * mask. */
extern const uint64_t **gx_inv_derive_hidden(GxJob *job, const GxInvRequest *request,
											 const GxInvReader *readers);

#endif
