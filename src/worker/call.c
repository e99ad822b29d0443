/*
 * call.c
 *	  Chooses where a job runs, sends it to the engine, and falls back to the backend.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/wait_event.h"

#include "compat.h"
#include "core/clock.h"
#include "worker/call.h"
#include "worker/client.h"
#include "worker/host.h"
#include "worker/oversize.h"
#include "worker/settings.h"

/* Jobs cheaper than these many microseconds do not repay a trip to the engine, or to the GPU. */
#define ENGINE_THRESHOLD 60
#define GPU_PATTERN_THRESHOLD 100

/* Nor does a pattern cheaper than this repay a sleep while another backend loads a segment. */
#define LOAD_WAIT_THRESHOLD 1000

/* Microseconds between requests while another backend makes a short load. */
#define SHORT_LOAD_PAUSE 200

/* Larger inverted requests would hold up the batches of single searches. */
#define SHORT_REQUEST_BYTES 8192

/* The longest wait for an engine to start, under gpu and otherwise. */
#define GPU_PATIENCE (30 * GX_SECOND)
#define AUTO_PATIENCE (3 * GX_SECOND)

/* Any request may stay queued this long. */
#define QUEUE_PATIENCE (50 * GX_MILLISECOND)

/* A job that outlasts this many engines, or rounds of loading, is given up. */
#define MAX_LOST_ENGINES 2
#define MAX_LOAD_ROUNDS 16

typedef enum Progress
{
	ANSWERED,
	SEND_AGAIN,
	LOST,
	DECLINED
} Progress;

/* Whether a request encloses a segment's data. If the engine loses it later, it asks for a load. */
static bool
is_to_enclose(const GxView *view, int segment)
{
	const GxBlob *blob = &view->segments[segment].data;

	return segment >= view->nstored && blob->size <= GX_MAX_ENCLOSED && !gx_blob_was_sent(blob);
}

static size_t
enclosed_bytes(const GxCallInput *input)
{
	size_t bytes = 0;

	for (int i = input->first; i < input->first + input->count; i++)
		bytes += is_to_enclose(input->view, i) ? input->view->segments[i].data.size : 0;
	return bytes;
}

/* Names a segment, and writes any data that it encloses at *enclosed, which moves on. */
static GxRequestSegment
write_segment(const GxView *view, int number, char **enclosed)
{
	const GxSegment *segment = &view->segments[number];
	const GxBlob *data = &segment->data;
	GxRequestSegment named = {{data->id, data->size},
							  {segment->tombstones.id, segment->tombstones.size},
							  segment->rows,
							  segment->dead,
							  is_to_enclose(view, number)};

	if (named.enclosed)
	{
		*enclosed = mempcpy(*enclosed, gx_blob_at(data, 0, data->size), data->size);
		gx_blob_note_sent(data);
	}
	return named;
}

static void
write_index(GxRequestIndex *described, const GxCallInput *input)
{
	Relation index = input->view->index;
	GxBlob mask = gx_page_mask_blob(input->mask);

	*described = (GxRequestIndex){.name = {MyDatabaseId, RelationGetRelid(index)},
								  .ncurrent = 2 * input->view->nsegments,
								  .nsegments = input->count,
								  .mask = {mask.id, mask.size}};
	gx_relation_path(index, described->name.path, GX_PATH_LENGTH);
}

/* Whether the call is first tried on the engine's CPU, in the hope that it is short. */
static bool
is_tentative(const GxCall *call)
{
	bool spares_gpu = gx_device == GX_DEVICE_AUTO && gx_client_control()->has_gpu &&
					  call->service == GX_SERVICE_GRAPH && call->local_cost < GPU_PATTERN_THRESHOLD;

	return gx_device != GX_DEVICE_GPU && !call->proved_slow && (call->prefer_cpu || spares_gpu);
}

bool
gx_call_has_gpu(void)
{
	return gx_device != GX_DEVICE_CPU && gx_client_connect(0) && gx_client_control()->has_gpu;
}

/* Writes the call into the channel, as protocol.h lays it out. */
static bool
write_request(const GxCall *call)
{
	GxRequestHead head = {.service = call->service,
						  .access_mode = gx_access_mode,
						  .nindexes = call->ninputs,
						  .tentative = is_tentative(call),
						  .request_size = call->request_size,
						  .work_limit = gx_work_limit(call),
						  .patience = call->patience,
						  .local_cost = gx_device == GX_DEVICE_GPU ? HUGE_VAL : call->local_cost};
	const GxCallInput *end = call->inputs + call->ninputs;
	GxRequestHead *written;
	GxRequestIndex *index;
	GxId *current;
	GxRequestSegment *named;
	size_t enclosed_size = 0;
	char *enclosed;

	for (const GxCallInput *input = call->inputs; input < end; input++)
	{
		head.ncurrent += 2 * input->view->nsegments;
		head.nsegments += input->count;
		enclosed_size += enclosed_bytes(input);
	}
	written = gx_client_prepare(sizeof head + head.nindexes * sizeof *index +
								head.ncurrent * sizeof *current + head.nsegments * sizeof *named +
								call->request_size + enclosed_size);
	if (written == NULL)
		return false;
	*written = head;
	index = (GxRequestIndex *) (written + 1);
	current = (GxId *) (index + head.nindexes);
	named = (GxRequestSegment *) (current + head.ncurrent);
	enclosed = mempcpy(named + head.nsegments, call->request, call->request_size);
	for (const GxCallInput *input = call->inputs; input < end; input++)
	{
		write_index(index++, input);
		for (int i = 0; i < input->view->nsegments; i++)
		{
			const GxSegment *segment = &input->view->segments[i];

			*current++ = segment->data.id;
			*current++ = segment->tombstones.id;
			if (i >= input->first && i < input->first + input->count)
				*named++ = write_segment(input->view, i, &enclosed);
		}
	}
	return true;
}

static void
refuse(const char *reason)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the GPU is not available"), errdetail("%s", reason),
			errhint("Set gpu_index.device to auto to fall back to the CPU."));
}

static double
cost_without_engine(const GxCall *call)
{
	return call->patience > 0 ? Min(call->patience, call->local_cost) : call->local_cost;
}

/* How long the call may wait for the engine to become able to run it. */
static int64
patience(const GxCall *call)
{
	if (gx_device == GX_DEVICE_GPU || isinf(call->local_cost))
		return GPU_PATIENCE;
	return cost_without_engine(call) < 100000
			   ? 0
			   : (int64) Min(cost_without_engine(call) * GX_MICROSECOND, AUTO_PATIENCE);
}

static GxQueueKind
choose_queue(const GxCall *call)
{
	const GxControlBlock *control = gx_client_control();

	if (gx_device == GX_DEVICE_GPU && !control->has_gpu)
		refuse(psprintf("The engine found none: %.*s.", GX_TEXT_LENGTH, control->device));
	if (is_tentative(call))
		return GX_QUEUE_CPU_TENTATIVE;
	if (gx_device == GX_DEVICE_CPU || !control->has_gpu)
		return call->service == GX_SERVICE_INVERTED ? GX_QUEUE_CPU_SEARCH : GX_QUEUE_CPU_PATTERN;
	if (call->has_one_vector)
		return GX_QUEUE_VECTORS;
	if (call->service == GX_SERVICE_INVERTED && call->request_size <= SHORT_REQUEST_BYTES)
		return GX_QUEUE_SHORT;
	return GX_QUEUE_LONG;
}

static bool
send_request(GxCall *call)
{
	call->found_no_room = false;
	if (gx_device != GX_DEVICE_GPU && gx_oversize_is_kept(call))
		return false;
	if (!gx_client_connect(patience(call)) || !write_request(call))
		return false;
	call->queue = choose_queue(call);
	call->sent_at = gx_now();
	call->ticket = gx_client_post(call->queue);
	return true;
}

void
gx_call_start(GxCall *call)
{
	Assert(call->patience == 0 || gx_device != GX_DEVICE_GPU);
	call->sent =
		(gx_device == GX_DEVICE_GPU || call->local_cost >= ENGINE_THRESHOLD) && send_request(call);
}

static GxBlob
find_blob(const GxCall *call, GxId id)
{
	for (const GxCallInput *input = call->inputs; input < call->inputs + call->ninputs; input++)
	{
		if (input->mask != NULL && gx_id_equal(input->mask->id, id))
			return gx_page_mask_blob(input->mask);
		for (int i = input->first; i < input->first + input->count; i++)
		{
			const GxSegment *segment = &input->view->segments[i];

			if (gx_id_equal(segment->data.id, id))
				return segment->data;
			if (gx_id_equal(segment->tombstones.id, id))
				return segment->tombstones;
		}
	}
	elog(ERROR, "the engine asked for a segment that the query does not use");
}

static Progress
load_blobs(const GxCall *call, GxCallStats *stats)
{
	const GxId *wanted = call->reply;
	int64 start = gx_now();

	for (size_t i = 0; i < call->reply_size / sizeof *wanted; i++)
	{
		GxBlob blob = find_blob(call, wanted[i]);

		/* Only a warm-up starts workers, since it is no part of a query. */
		if (!gx_client_load(&blob, isinf(call->local_cost)))
			return LOST;
	}
	stats->load_ms += gx_milliseconds_since(start);
	return SEND_AGAIN;
}

/* Waits for another backend's load, for as long as running the job here would take. */
static Progress
await_load(const GxCall *call, GxCallStats *stats, int64 since)
{
	/* A pattern always repays a load, so one is under way. Here it would build the whole graph. */
	bool waits = patience(call) > 0 || (call->service == GX_SERVICE_GRAPH &&
										cost_without_engine(call) > LOAD_WAIT_THRESHOLD);

	if (gx_device != GX_DEVICE_GPU &&
		(!waits || gx_milliseconds_since(since) * 1000 > cost_without_engine(call)))
		return DECLINED;
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, 1,
					 PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	stats->load_ms += gx_milliseconds_since(call->sent_at);
	return SEND_AGAIN;
}

/*
 * Beside a writer, all backends need each new segment at the same moment. Were they to run their
 * jobs here meanwhile, each would copy what it reads of the large segments too.
 */
static Progress
await_short_load(const GxCall *call, GxCallStats *stats)
{
	pgstat_report_wait_start(PG_WAIT_EXTENSION);
	pg_usleep(SHORT_LOAD_PAUSE);
	pgstat_report_wait_end();
	CHECK_FOR_INTERRUPTS();
	stats->load_ms += gx_milliseconds_since(call->sent_at);
	return SEND_AGAIN;
}

/*
 * Raises an error if the job that the engine could not finish had taken more memory than its
 * segments explain. Running it here would exhaust the backend too, whose death restarts the
 * cluster.
 */
static void
refuse_runaway(const GxCall *call, const char *outcome)
{
	uint64 bytes = gx_client_working_bytes();

	if (bytes > gx_ordinary_memory(call))
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY),
				errmsg("out of memory in the gpu_index engine"),
				errdetail("The query had asked for %llu MB of working memory: %s.",
						  (unsigned long long) (bytes >> 20), outcome),
				errhint("Simplify the query, or give the engine more memory."));
}

static Progress
accept_answer(GxCall *call, const GxAnswer *answer, GxCallStats *stats)
{
	double run_ms = (double) answer->run_time / GX_MILLISECOND;

	if (answer->outcome == GX_OUTCOME_FAILED)
	{
		bool passing = answer->error == GX_ERROR_MEMORY || answer->error == GX_ERROR_DEVICE ||
					   answer->error == GX_ERROR_COLD;

		if (answer->error == GX_ERROR_SLOW)
		{
			call->proved_slow = true;
			return SEND_AGAIN;
		}
		call->found_no_room = answer->error == GX_ERROR_MEMORY;
		if (call->found_no_room)
			refuse_runaway(call, answer->message);
		if (passing && gx_device != GX_DEVICE_GPU)
			return DECLINED;
		gx_fail(answer->error, "%s", answer->message);
	}
	*(call->queue >= GX_GPU_QUEUES ? &stats->engine_cpu_calls : &stats->gpu_calls) += 1;
	stats->run_ms += run_ms;
	stats->wait_ms += gx_milliseconds_since(call->sent_at) - run_ms;
	stats->migrated_bytes += answer->traffic.migrated_bytes;
	stats->zero_copy_bytes += answer->traffic.zero_copy_bytes;
	return ANSWERED;
}

/* Behind other sessions' jobs, a call waits about as long as running it here would take. */
static int64
queue_deadline(const GxCall *call)
{
	double wait = cost_without_engine(call) * GX_MICROSECOND + QUEUE_PATIENCE;

	if (gx_device == GX_DEVICE_GPU || wait > (double) (PG_INT64_MAX / 2))
		return PG_INT64_MAX;
	return call->sent_at + (int64) wait;
}

/* Sees a sent call through. Returns false if the engine did not answer it. */
static bool
complete(GxCall *call)
{
	GxCallStats ignored = {0};
	GxCallStats *stats = call->stats != NULL ? call->stats : &ignored;
	int64 since = call->sent_at;
	int lost = 0;
	int rounds = 0;

	do
	{
		bool in_place = call->reads_at_once;
		Progress progress;
		GxAnswer answer;

		call->reply = NULL;
		if (!gx_client_await(queue_deadline(call), &answer, &call->reply, &call->reply_size,
							 &in_place))
		{
			refuse_runaway(call, "the engine stopped");
			progress = LOST;
		}
		else if (answer.outcome == GX_OUTCOME_LOAD)
			progress = ++rounds > MAX_LOAD_ROUNDS ? DECLINED : load_blobs(call, stats);
		else if (answer.outcome == GX_OUTCOME_SOON && gx_now() - since < QUEUE_PATIENCE)
			progress = await_short_load(call, stats);
		else if (answer.outcome == GX_OUTCOME_SOON || answer.outcome == GX_OUTCOME_COLD)
			progress = await_load(call, stats, since);
		else
			progress = accept_answer(call, &answer, stats);
		call->in_place = progress == ANSWERED && in_place;
		if (progress == ANSWERED)
			return true;
		gx_free(call->reply);
		if (progress == DECLINED && gx_device == GX_DEVICE_GPU)
			refuse("The query's segments do not fit in gpu_index.host_memory_limit together.");
		if (progress == DECLINED ||
			(progress == LOST && (gx_device != GX_DEVICE_GPU || ++lost == MAX_LOST_ENGINES)))
			return false;
	} while (send_request(call));
	return false;
}

const void *
gx_call_peek(const GxCall *call)
{
	return call->sent && gx_client_awaits(call->ticket) ? gx_client_peek(queue_deadline(call))
														: NULL;
}

void
gx_call_drop(GxCall *call)
{
	if (call->sent && gx_client_awaits(call->ticket))
		gx_client_disconnect();
}

void
gx_call_finish(GxCall *call)
{
	if (call->sent && !gx_client_awaits(call->ticket))
		gx_call_start(call);
	if (call->sent && complete(call))
		return;
	if (gx_device == GX_DEVICE_GPU)
		refuse(gx_client_trouble());
	call->cold = cost_without_engine(call) < call->local_cost;
	if (call->cold)
		return;
	gx_call_local(call);
	gx_client_count_local();
}

void
gx_call_explain(const GxCallStats *stats, ExplainState *es)
{
	bool gpu = stats->gpu_calls > 0;
	bool cpu = stats->engine_cpu_calls + stats->backend_calls > 0;

	if (!es->analyze || (!gpu && !cpu))
		return;
	ExplainPropertyText("Device", gpu && cpu ? "GPU and CPU" : gpu ? "GPU" : "CPU", es);
	if (es->timing)
	{
		ExplainPropertyFloat("Load Time", "ms", stats->load_ms, 3, es);
		ExplainPropertyFloat("Wait Time", "ms", stats->wait_ms, 3, es);
		ExplainPropertyFloat("Run Time", "ms", stats->run_ms, 3, es);
	}
	if (stats->migrated_bytes + stats->zero_copy_bytes > 0)
	{
		ExplainPropertyUInteger("Migrated", "bytes", stats->migrated_bytes, es);
		ExplainPropertyUInteger("Read Zero-Copy", "bytes", stats->zero_copy_bytes, es);
	}
}
