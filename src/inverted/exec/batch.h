/*
 * batch.h
 *	  The custom scan that streams gpu_search and the functions like it.
 */
#ifndef GX_INVERTED_EXEC_BATCH_H
#define GX_INVERTED_EXEC_BATCH_H

#include "nodes/extensible.h"

/* custom_exprs holds the call, and the scan's tuple those of its columns that the query uses. */
extern const CustomScanMethods gx_batch_scan_methods;

#endif
