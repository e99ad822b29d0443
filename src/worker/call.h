/*
 * call.h
 *	  Runs a job for a backend: on the GPU, on the engine's CPU threads, or in the backend.
 */
#ifndef GX_CALL_H
#define GX_CALL_H

#include "core/job.h"
#include "store/store.h"

typedef enum GxDevice
{
	GX_DEVICE_AUTO,
	GX_DEVICE_CPU,
	GX_DEVICE_GPU
} GxDevice;

/* gpu_index.device */
extern int gx_device;

/* Where calls ran and what they cost. Calls add to it, so one can serve a whole scan. */
typedef struct GxCallStats
{
	uint64 gpu_calls;
	uint64 engine_cpu_calls;
	uint64 backend_calls;
	double load_ms; /* handing segments to the engine */
	double run_ms;	/* executing, on whichever device */
	double wait_ms; /* queueing and transport */
	uint64 migrated_bytes;
	uint64 zero_copy_bytes;
} GxCallStats;

/* Some of a view's segments. */
typedef struct GxCallInput
{
	const GxView *view;
	int first;
	int count;
	const GxPageMask *mask; /* the view's, if the request has it; else NULL */
} GxCallInput;

typedef struct GxCall
{
	GxService service;
	const GxCallInput *inputs; /* the job's segments are these, in order */
	int ninputs;
	const void *request;
	size_t request_size;

	/*
	 * Estimated microseconds in this backend. Cheap jobs stay here unless the device is gpu.
	 * For gpu_prewarm it is infinite, which loads whatever the engine lacks.
	 */
	double local_cost;
	bool prefer_cpu;	 /* it is probably short, and then fastest on one of the engine's threads */
	bool has_one_vector; /* to search for, in a pass that other backends' jobs can share */
	bool reads_at_once;	 /* the caller is done with the reply before the backend's next call */
	GxCallStats *stats;	 /* may be NULL */

	/*
	 * Unless 0, the caller has another way to the answer, and would rather take it than spend more
	 * than so many microseconds on loading and building.
	 */
	double patience;

	/* Set by gx_call_finish, aligned to 8, allocated in the current memory context. */
	void *reply;
	size_t reply_size;
	bool in_place; /* it is not allocated after all; only if reads_at_once */
	bool cold;	   /* there is no reply, for want of patience */

	/* private */
	bool sent;
	bool proved_slow;	/* as a tentative job, so it is sent again in earnest */
	bool found_no_room; /* in the engine's memory */
	int queue;
	int64 sent_at;
	uint64 ticket;
} GxCall;

/*
 * gx_call_start hands the job to the engine if that is worthwhile, and gx_call_finish gets the
 * reply, running the job here if the engine did not. Between the two the backend may do other
 * work, including gx_call_local, and may drop the call. Another call that goes to the engine
 * meanwhile cancels it, and gx_call_finish then sends it again.
 */
extern void gx_call_start(GxCall *call);
extern void gx_call_finish(GxCall *call);
extern void gx_call_drop(GxCall *call);

/* Waits for a started call. Returns the reply that gx_call_finish will copy, or NULL if unsure. */
extern const void *gx_call_peek(const GxCall *call);

static inline void
gx_call(GxCall *call)
{
	gx_call_start(call);
	gx_call_finish(call);
}

/* Whether a long job would now run on a GPU. */
extern bool gx_call_has_gpu(void);

/* Runs the job in this backend, whatever the device setting. */
extern void gx_call_local(GxCall *call);

/* Adds the device and the times to EXPLAIN ANALYZE. */
struct ExplainState;
extern void gx_call_explain(const GxCallStats *stats, struct ExplainState *es);

/* Registers the function that gpu_prewarm calls for indexes of a method. */
typedef void (*GxPrewarm)(const GxView *view, Relation heap);
extern void gx_prewarm_register(const GxStoreMethod *method, GxPrewarm prewarm);

#endif
