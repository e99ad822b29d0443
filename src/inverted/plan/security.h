/*
 * security.h
 *	  Lets a custom scan search a table that is under row security.
 *
 * The scan applies the policy for SELECT inside its search, so that no condition, error or counter
 * ever meets a row that this hides.
 */
#ifndef GX_INVERTED_PLAN_SECURITY_H
#define GX_INVERTED_PLAN_SECURITY_H

#include "inverted/plan/path.h"

/* Sets the search's fields for its policy, if any. Returns false if there may be no such scan. */
extern bool gx_search_secure(GxTextSearch *search);

#endif
