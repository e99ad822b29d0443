/*
 * server.h
 *	  Backends' connections (server.c), the threads that serve them (runner.c), and their
 *	  requests (request.c).
 */
#ifndef GX_SERVER_H
#define GX_SERVER_H

#include "engine/execute.h"
#include "engine/protocol.h"

extern GxControlBlock *gx_control;

/* A request makes a connection active, and each tick without one takes it a step down. */
enum
{
	GX_UNMAPPED = 0,
	GX_ACTIVE = 3
};

typedef struct GxConnection
{
	int socket;
	int number; /* -1 until its hello */
	GxChannel channel;
	atomic_int users; /* the main thread until it closes, and the runner of its request */
	atomic_int activity;
	atomic_bool closed; /* also cancels its job */
} GxConnection;

/* Serves the socket until the worker goes. */
extern void gx_serve(int signals);

/* Ends the engine because it cannot go on; the worker starts another. */
extern void gx_engine_abort(const char *reason) __attribute__((noreturn));

/* Brings the control block's memory figures up to date. */
extern void gx_publish_usage(void);

/* Connection numbers are below this. */
extern int gx_connection_bound(void);

/* Claims the request that a connection has posted to a queue, or returns NULL. */
extern GxConnection *gx_connection_take(int number, GxQueueKind queue);

/* Publishes the answer, and lets go of a taken connection. */
extern void gx_connection_answer(GxConnection *connection);

extern void gx_runners_start(bool has_gpu, int cpu_threads);

/* Whether a job has gone on for long after it was canceled. */
extern bool gx_runners_stuck(void);

/*
 * Checks a request and makes its job, with the blobs pinned. If some are not cached, returns
 * another outcome than GX_OUTCOME_DONE, with its body in the job's reply.
 */
extern GxOutcome gx_request_open(const uint8_t *body, size_t size, const void *connection,
								 GxJob *job, GxAccessMode *mode);

#endif
