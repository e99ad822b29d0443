/*
 * highlight.h
 *	  The forms of gpu_highlight that the planner binds to an index's configuration.
 */
#ifndef GX_HIGHLIGHT_H
#define GX_HIGHLIGHT_H

#include "fmgr.h"

extern PGDLLEXPORT Datum gx_highlight_text(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum gx_highlight_tree(PG_FUNCTION_ARGS);

#endif
