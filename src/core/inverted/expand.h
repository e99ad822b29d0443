/*
 * expand.h
 *	  Finds the posting lists of a segment for which a pattern stands.
 */
#ifndef GX_INVERTED_EXPAND_H
#define GX_INVERTED_EXPAND_H

#include "core/inverted/cursor.h"

GX_BEGIN_C

/* Those of one pattern. Any members are in job memory, and are found by testing every word. */
extern GxInvExpansion gx_inv_expand(const GxInvReader *reader, int column,
									const GxInvPattern *pattern);

/* Those of a term of a job's request, in its segment that has this number. */
static inline GxInvExpansion
gx_inv_term_expansion(const GxInvRequest *request, const GxInvTerm *term,
					  const GxInvReader *readers, uint32_t segment)
{
	GxInvPattern pattern = gx_inv_term_pattern(request, term);

	if (gx_inv_goes_by_spelling(term->kind))
		return request->expansions[(size_t) segment * request->nterms + (term - request->terms)];
	return gx_inv_expand(&readers[segment], term->column, &pattern);
}

/* Sets request->expansions. */
extern void gx_inv_expand_request(GxJob *job, GxInvRequest *request, const GxInvReader *readers);

/* Reads the postings of an expansion's lists in some rows, a block at a time. */
typedef struct GxInvExpanded
{
	GxInvDecoded postings; /* rows may repeat from one list to the next */
	uint32_t count;

	/* private */
	const GxInvReader *reader;
	int column;
	GxInvExpansion expansion;
	uint32_t begin;
	uint32_t end;
	uint32_t next;
	uint32_t spelling;
	GxInvCursor cursor;
} GxInvExpanded;

extern void gx_inv_expanded_open(GxInvExpanded *expanded, const GxInvReader *reader, int column,
								 GxInvExpansion expansion, uint32_t begin, uint32_t end);

/* Returns false at the end. A frequency counts only the occurrences with the wanted spelling. */
extern bool gx_inv_expanded_next(GxInvExpanded *expanded);

GX_END_C

#endif
