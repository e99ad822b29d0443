/*
 * method.h
 *	  The gpu_graph access method.
 */
#ifndef GX_GRAPH_METHOD_H
#define GX_GRAPH_METHOD_H

#include "nodes/pathnodes.h"

#include "graph/value.h"
#include "store/store.h"

extern const GxStoreMethod gx_graph_method;

/* What a column of a graph index holds; GX_VALUE_NONE if the index has no such column. */
extern GxValueKind gx_graph_column_kind(Relation index, GxGraphColumn column);

extern bool gx_graph_is_bipartite(Relation index);

/* Whether the planner's description of an index is of a gpu_graph index. */
extern bool gx_graph_is_planned_index(const IndexOptInfo *index);

/* The access method's OID in this database, or InvalidOid. */
extern Oid gx_graph_method_oid(void);

/*
 * Opens the graph index that a table or an index stands for. Among a table's indexes it picks the
 * narrowest that has so many columns, and unless that is NULL includes the one with some name.
 */
extern GxIndexTree *gx_graph_index_open(Oid relation, int columns, const char *included);

/* The place of a table's column among an index's included ones, or -1. */
extern int gx_graph_included_column(Relation index, const char *name);

#endif
