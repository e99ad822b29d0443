/*
 * choice.h
 *	  Chooses the index whose configuration and statistics @@@ or <#> uses.
 */
#ifndef GX_INVERTED_PLAN_CHOICE_H
#define GX_INVERTED_PLAN_CHOICE_H

#include "inverted/describe.h"
#include "inverted/plan/origin.h"

/* An index that searches the left operand. */
typedef struct GxCandidate
{
	Oid index;
	int column;
	const GxDescription *description;
	List *predicate;
} GxCandidate;

/* The valid indexes of an origin that have this configuration, if one is given; best first. */
extern List *gx_find_candidates(const GxOrigin *origin, Oid config);

/*
 * The index that speaks for all indexes of the origins of an operator's left operand, and with
 * ranks for their statistics too. Raises an error if none does.
 */
extern const GxCandidate *gx_choose_index(const char *name, List *origins, Oid config, bool ranks);

#endif
