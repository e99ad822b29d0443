/*
 * worker.h
 *	  The background worker that supervises the engine.
 */
#ifndef GX_WORKER_H
#define GX_WORKER_H

/* Asks for it, unless it runs. False if max_worker_processes leaves no slot. */
extern bool gx_worker_launch(void);

extern PGDLLEXPORT void gx_worker_main(Datum arg);

#endif
