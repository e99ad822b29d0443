/*
 * brief.h
 *	  Answers simple questions about one row from its record, so that it needs no segment.
 */
#ifndef GX_INVERTED_BRIEF_H
#define GX_INVERTED_BRIEF_H

#include "core/inverted/expand.h"

#define GX_INV_BRIEF_BITS 1024

typedef struct GxInvBrief
{
	uint64_t filter[GX_INV_BRIEF_BITS / 64]; /* a Bloom filter of its terms, with their columns */
	uint32_t present;						 /* a bit for each column of tokens that is not NULL */
	uint32_t lengths[GX_INV_MAX_COLUMNS];	 /* of those */
} GxInvBrief;

extern void gx_inv_brief(const GxInvSchema *schema, const void *record, size_t size,
						 GxInvBrief *brief);

/* What a brief is asked about a pattern in a column. */
extern uint64_t gx_inv_brief_key(int column, const GxInvPattern *pattern);

/* False only if the row has no term for which the key's pattern stands. */
extern bool gx_inv_brief_may_hold(const GxInvBrief *brief, uint64_t key);

/* False only if the reply to a request is the same without the row. keys are those of its terms. */
extern bool gx_inv_brief_may_answer(const GxInvBrief *brief, const GxInvRequest *request,
									const uint64_t *keys);

/* Whether a record has a term for which a pattern stands, which does not go by spellings. */
extern bool gx_inv_record_holds(const GxInvSchema *schema, const void *record, size_t size,
								int column, const GxInvPattern *pattern);

#endif
