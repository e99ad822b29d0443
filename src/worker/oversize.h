/*
 * oversize.h
 *	  Lets a backend keep the structures of a graph that the engine has no room for.
 */
#ifndef GX_OVERSIZE_H
#define GX_OVERSIZE_H

#include "worker/call.h"

/* Whether to run a call here without asking the engine, because its graph is kept here. */
extern bool gx_oversize_is_kept(const GxCall *call);

/* Notes that a call has run here, on so many bytes of derived structures. */
extern void gx_oversize_note(const GxCall *call, uint64 bytes);

/* The bytes of structures that this backend may now keep, beyond its usual few. */
extern uint64 gx_oversize_allowance(void);

#endif
