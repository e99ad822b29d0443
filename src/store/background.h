/*
 * background.h
 *	  Background workers that do one thing to an index, and never wait for DDL.
 */
#ifndef GX_STORE_BACKGROUND_H
#define GX_STORE_BACKGROUND_H

#include "storage/lockdefs.h"
#include "utils/rel.h"

/* Asks for a process that runs a function once. False if max_worker_processes leaves no slot. */
extern bool gx_worker_register(const char *name, const char *function, Datum arg);

/* Whether another process can open an index, and none holds a page lock that its worker takes. */
extern bool gx_background_is_free(Relation index, BlockNumber lock);

/* Connects a worker and starts its transaction. Returns false if DDL wants the database. */
extern bool gx_background_begin(Oid database);

/* Locks an index and its table. Returns false if DDL wants either, or has dropped it. */
extern bool gx_background_lock(Oid index, LOCKMODE mode);

#endif
