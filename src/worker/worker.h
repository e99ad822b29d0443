/*
 * worker.h
 *	  The background worker that supervises the engine.
 */
#ifndef GX_WORKER_H
#define GX_WORKER_H

/* Asks for a process that runs a function once. False if max_worker_processes leaves no slot. */
extern bool gx_worker_register(const char *name, const char *function, Datum arg);

/* The same for the engine's worker, unless one runs. */
extern bool gx_worker_launch(void);

extern PGDLLEXPORT void gx_worker_main(Datum arg);

#endif
