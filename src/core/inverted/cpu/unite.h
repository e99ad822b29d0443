/*
 * unite.h
 *	  Unites the lists for which a pattern stands, within a scope's rows.
 */
#ifndef GX_INVERTED_UNITE_H
#define GX_INVERTED_UNITE_H

#include "core/inverted/cpu/scope.h"

/* A bitmap of no rows, from the word of the scope's first. */
extern uint64_t *gx_inv_scope_bitmap(const GxInvScope *scope);

/* Adds the lists' rows to such a bitmap, and returns the length of the lists. */
extern uint64_t gx_inv_mark_expansion(const GxInvScope *scope, int column, GxInvExpansion expansion,
									  uint64_t *bitmap);

/* Stands a cursor on one list, without positions, whose frequencies are the sums of theirs. */
extern void gx_inv_open_united(GxInvCursor *cursor, const GxInvScope *scope, int column,
							   GxInvExpansion expansion);

#endif
