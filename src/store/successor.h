/*
 * successor.h
 *	  Finds the index that REINDEX CONCURRENTLY put in the place of another.
 */
#ifndef GX_STORE_SUCCESSOR_H
#define GX_STORE_SUCCESSOR_H

#include "utils/rel.h"

extern Oid gx_successor_named(Relation heap, const char *name);

#endif
