/*
 * choice.h
 *	  Chooses the indexes whose configuration and statistics @@@ or <#> uses.
 */
#ifndef GX_INVERTED_PLAN_CHOICE_H
#define GX_INVERTED_PLAN_CHOICE_H

#include "inverted/plan/origin.h"
#include "inverted/rank/query.h"

typedef struct GxChoice
{
	List *origins;		 /* of the left operand */
	bool ranks;			 /* the operator is <#> */
	bool quiet;			 /* return no model in place of raising an error */
	PlannerInfo *root;	 /* for the values of parameters; may be NULL */
	List **dependencies; /* the OIDs of the relations that the plan depends on */
} GxChoice;

/* A model with the configuration that all origins share, which must be this one if it is valid. */
extern GxTextQuery *gx_choose_model(const GxChoice *choice, Oid config);

/*
 * A model for each index that a query might name. Raises no error for lack of one. Only those whose
 * index serves have a configuration, and so also take a query that names no index.
 * If name is not NULL, the query is known to name an index that is so called, in some schema.
 * ambiguous tells that the restrictions leave several indexes for some configuration.
 */
extern List *gx_possible_models(const GxChoice *choice, const char *name, bool *ambiguous);

#endif
