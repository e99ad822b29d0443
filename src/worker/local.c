/*
 * local.c
 *	  Runs a job in the backend, with a small cache of the structures that it derives.
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/ilist.h"
#include "utils/memutils.h"

#include "core/clock.h"
#include "worker/host.h"
#include "worker/oversize.h"

/* Kept beside what the latest job used, and kept between transactions. */
#define KEPT_BYTES ((Size) 16 << 20)
#define KEPT_ENTRIES 64

struct GxDerived
{
	dlist_node node;
	GxId id;
	MemoryContext context;
	Size bytes;
	uint64 last_job;
	void *value;
};

static dlist_head derived = DLIST_STATIC_INIT(derived); /* the latest used first */
static uint64 jobs_run;

/* Drops the oldest structures, but none that a job since first_job used. */
static void
trim(uint64 first_job)
{
	dlist_mutable_iter iter;
	Size kept = KEPT_BYTES + gx_oversize_allowance();
	Size bytes = 0;
	int entries = 0;

	dlist_foreach_modify(iter, &derived)
	{
		GxDerived *entry = dlist_container(GxDerived, node, iter.cur);

		if (entry->last_job >= first_job)
			continue;
		bytes += entry->bytes;
		if (bytes > kept || ++entries > KEPT_ENTRIES)
		{
			bytes -= entry->bytes;
			dlist_delete(&entry->node);
			MemoryContextDelete(entry->context);
		}
	}
}

/* The latest job's structures are at the head of the list. */
static Size
bytes_used_by(uint64 job)
{
	dlist_iter iter;
	Size bytes = 0;

	dlist_foreach(iter, &derived)
	{
		const GxDerived *entry = dlist_container(GxDerived, node, iter.cur);

		if (entry->last_job != job)
			break;
		bytes += entry->bytes;
	}
	return bytes;
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
		trim(++jobs_run);
}

static GxDerived *
build(GxId id, GxDeriveBody body, void *arg)
{
	static bool registered;

	/* Until it is complete it belongs to the job, so a failure frees it. */
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "gpu_index structure", ALLOCSET_SMALL_SIZES);
	GxDerived *entry = MemoryContextAlloc(context, sizeof *entry);

	if (!registered)
		RegisterXactCallback(on_transaction_event, NULL);
	registered = true;
	*entry = (GxDerived){.id = id, .context = context, .last_job = jobs_run};
	entry->value = gx_job_build(body, entry, arg);
	MemoryContextSetParent(context, TopMemoryContext);
	dlist_push_head(&derived, &entry->node);
	return entry;
}

void *
gx_derive(GxJob *job, const GxDerivedKey *key, GxDeriveBody body, void *arg)
{
	GxId id = gx_derived_id(key);
	dlist_iter iter;

	dlist_foreach(iter, &derived)
	{
		GxDerived *entry = dlist_container(GxDerived, node, iter.cur);

		if (gx_id_equal(entry->id, id))
		{
			entry->last_job = jobs_run;
			dlist_move_head(&derived, &entry->node);
			return entry->value;
		}
	}
	return build(id, body, arg)->value;
}

void *
gx_derived_alloc(GxDerived *into, size_t size)
{
	into->bytes += size;
	return MemoryContextAllocExtended(into->context, size, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
}

/* The segments of a call's inputs, in one array. */
static void
gather_segments(const GxCall *call, GxJob *job)
{
	GxSegment *segments;

	for (int i = 0; i < call->ninputs; i++)
		job->nsegments += call->inputs[i].count;
	job->segments = segments = GX_NEW(GxSegment, job->nsegments);
	for (const GxCallInput *input = call->inputs; input < call->inputs + call->ninputs; input++)
		for (int i = 0; i < input->count; i++)
			*segments++ = input->view->segments[input->first + i];
}

static void
gather_masks(const GxCall *call, GxJob *job)
{
	GxBlob *masks = GX_NEW(GxBlob, call->ninputs);

	for (int i = 0; i < call->ninputs; i++)
	{
		masks[job->nmasks] = gx_page_mask_blob(call->inputs[i].mask);
		job->nmasks += masks[job->nmasks].size > 0;
	}
	job->masks = masks;
}

void
gx_call_local(GxCall *call)
{
	MemoryContext context = gx_job_context(call);
	MemoryContext caller = MemoryContextSwitchTo(context);
	GxJob job = {
		.service = call->service, .request = call->request, .request_size = call->request_size};
	int64 start = gx_now();

	jobs_run++;
	gather_segments(call, &job);
	gather_masks(call, &job);
	gx_buffer_init(&job.reply);
	gx_job_run(&job);

	MemoryContextSwitchTo(caller);
	call->reply_size = job.reply.sink.size;
	call->reply = gx_alloc(call->reply_size);
	if (call->reply_size > 0)
		memcpy(call->reply, job.reply.bytes, call->reply_size);
	MemoryContextDelete(context);
	gx_oversize_note(call, bytes_used_by(jobs_run));
	trim(jobs_run);
	if (call->stats != NULL)
	{
		call->stats->backend_calls++;
		call->stats->run_ms += gx_milliseconds_since(start);
	}
}
