/*
 * policy.h
 *	  Writes a table's policy into a request, as a condition on the columns of a graph index.
 */
#ifndef GX_GRAPH_POLICY_H
#define GX_GRAPH_POLICY_H

#include "graph/query.h"

/* Whether a part has a policy that its index cannot test. If it can, the part gets its condition.
 */
extern bool gx_query_needs_policy_mask(GxQuery *query, GxQueryPart *part);

#endif
