/*
 * client.h
 *	  A backend's connection to the engine.
 *
 * Trouble with the engine is never an error here: these return false and drop the connection,
 * and gx_client_trouble says why.
 */
#ifndef GX_CLIENT_H
#define GX_CLIENT_H

#include "engine/protocol.h"

/* Connects, starting the worker if need be and waiting up to patience for its engine. */
extern bool gx_client_connect(int64 patience);

/* Cancels the request in flight, if any. */
extern void gx_client_disconnect(void);

/* The control block, or NULL if no worker has been reached. */
extern GxControlBlock *gx_client_control(void);
extern const char *gx_client_trouble(void);

/* Room for a request of this size, or NULL. */
extern void *gx_client_prepare(size_t size);
extern uint64 gx_client_post(GxQueueKind queue);

/* Whether the request whose posting returned this ticket is still under way. */
extern bool gx_client_awaits(uint64 ticket);

/*
 * Waits for the answer, and copies its body into the current memory context. A request that is
 * still queued after the deadline is withdrawn. If *in_place stays true, the body has been left in
 * the channel instead, until the next request.
 */
extern bool gx_client_await(int64 deadline, GxAnswer *answer, void **body, size_t *size,
							bool *in_place);

/* Waits likewise, but leaves the answer there. Returns its body if the job is done, or NULL. */
extern const void *gx_client_peek(int64 deadline);

/* The working memory that the awaited job last reached, also if it failed or its engine died. */
extern uint64 gx_client_working_bytes(void);

/* Hands a view's blob to the engine. */
extern bool gx_client_load(const GxBlob *blob, bool in_parallel);

/* Counts a query that this backend ran itself. */
extern void gx_client_count_local(void);

#endif
