/*
 * explain.h
 *	  The server's headers for adding to EXPLAIN, which PostgreSQL 18 split in three.
 */
#ifndef GX_SCAN_EXPLAIN_H
#define GX_SCAN_EXPLAIN_H

#include "commands/explain.h"
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

#endif
