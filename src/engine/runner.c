/*
 * runner.c
 *	  The threads that take requests off the control block's queues, run them and answer.
 *
 * A runner of short searches or of vectors takes every request that is waiting, so batches grow by
 * themselves while the streams are busy. The others take one request at a time.
 */
#include <stdio.h>
#include <stdlib.h>

#include "core/clock.h"
#include "engine/cache.h"
#include "engine/server.h"

#define SHORT_STREAMS 3
#define LONG_STREAMS 6

/* A pass takes as long for one vector as for 64, so more streams would only make batches smaller.
 */
#define VECTOR_STREAMS 2

#define GPU_RUNNERS (SHORT_STREAMS + VECTOR_STREAMS + LONG_STREAMS)
#define MAX_BATCH 128

/* A CPU queue has this many more runners than threads, so that a few slow jobs do not block it. */
#define EXTRA_RUNNERS 6

/* One idle runner of a queue polls it this long before it sleeps: a query, a write and the next. */
#define WATCH_TIME GX_MILLISECOND

/* A job on the CPU is short if it takes no longer than this. */
#define SHORT_JOB_TIME (100 * GX_MICROSECOND)

/* A GPU job that outlives its cancellation by this long is taken for a hung kernel. */
#define STUCK_TIME (20 * GX_SECOND)

typedef struct Request
{
	GxConnection *connection;
	GxJob job;
	GxAccessMode mode;
	GxOutcome outcome;
	bool alone; /* it runs on one thread */
} Request;

typedef struct Runner
{
	GxQueueKind kind;
	int next_number; /* where its next search starts, so that every connection gets a turn */
	Request requests[MAX_BATCH];

	/* for gx_runners_stuck */
	pthread_mutex_t lock;
	GxConnection *serving;
	int64_t canceled_at;
} Runner;

static Runner gpu_runners[GPU_RUNNERS];
static int ngpu_runners;

/* Each GPU queue's idle streams. The latest goes out first: it still has its working memory. */
static struct
{
	pthread_mutex_t lock;
	GxCudaStream *streams[GX_GPU_QUEUES][LONG_STREAMS];
	int counts[GX_GPU_QUEUES];
} idle = {PTHREAD_MUTEX_INITIALIZER};

/* There is a stream for each runner. */
static GxCudaStream *
take_stream(GxQueueKind kind)
{
	GxCudaStream *stream;

	pthread_mutex_lock(&idle.lock);
	GX_ASSERT(idle.counts[kind] > 0);
	stream = idle.streams[kind][--idle.counts[kind]];
	pthread_mutex_unlock(&idle.lock);
	return stream;
}

static void
put_stream(GxQueueKind kind, GxCudaStream *stream)
{
	pthread_mutex_lock(&idle.lock);
	idle.streams[kind][idle.counts[kind]++] = stream;
	pthread_mutex_unlock(&idle.lock);
}

/* Takes up to limit waiting requests. If it leaves any, it tells another runner. */
static int
take_requests(Runner *runner, int limit)
{
	GxQueue *queue = &gx_control->queues[runner->kind];
	int bound = gx_connection_bound();
	int words = GX_CEIL_DIV(bound, 64);
	int start = runner->next_number < bound ? runner->next_number : 0;
	int count = 0;

	/* The first word is visited twice: from the start onward, and at last for the bits below it. */
	for (int step = 0; step <= words && words > 0; step++)
	{
		int word = (start / 64 + step) % words;
		uint64_t bits = queue->waiting[word] & (~(uint64_t) 0 << (step == 0 ? start % 64 : 0));

		for (; bits != 0; bits &= bits - 1)
		{
			int number = word * 64 + gx_lowest_bit(bits);
			uint64_t bit = bits & -bits;

			if (count == limit)
			{
				gx_queue_ring(queue);
				return count;
			}
			if ((atomic_fetch_and(&queue->waiting[word], ~bit) & bit) == 0)
				continue;
			queue->backlog--;
			runner->requests[count].connection = gx_connection_take(number, runner->kind);
			runner->requests[count].alone = false;
			count += runner->requests[count].connection != NULL;
			runner->next_number = number + 1;
		}
	}
	return count;
}

static int
await_requests(Runner *runner)
{
	GxQueue *queue = &gx_control->queues[runner->kind];
	int limit = runner->kind < GX_QUEUE_LONG ? MAX_BATCH : 1;
	bool may_watch = gx_control->processors > 2;

	for (;;)
	{
		/* Read before the search, so that a request posted during it keeps this runner awake. */
		unsigned heard = queue->bell;
		int count = take_requests(runner, limit);
		int nobody = 0;

		if (count > 0)
			return count;
		if (may_watch && atomic_compare_exchange_strong(&queue->watchers, &nobody, 1))
		{
			for (int64_t start = gx_now(); queue->bell == heard && gx_now() - start < WATCH_TIME;)
				gx_spin();
			queue->watchers = 0;
			may_watch = queue->bell != heard;
		}
		else
			gx_queue_sleep(queue, heard);
	}
}

static void
open_request(void *arg)
{
	Request *request = arg;
	GxChannel *channel = &request->connection->channel;
	GxScope *scope = gx_current_scope();
	size_t size = channel->head->body_size;

	if (!gx_channel_reserve(channel, size, false))
		gx_fail(GX_ERROR_MEMORY, "the engine could not map a request of %zu bytes", size);
	request->outcome =
		gx_request_open(channel->body, size, request->connection, &request->job, &request->mode);
	if (request->job.service == GX_LIST_RESIDENT)
	{
		gx_cache_list(&request->job.reply);
		gx_publish_usage();
		return;
	}

	/* A batch keeps to its lowest limit. If that fails it, each job runs again under its own. */
	scope->limit = GX_MIN(scope->limit, ((const GxRequestHead *) channel->body)->work_limit);
}

static void *
place_reply(GxJob *job, size_t size)
{
	GxChannel *channel =
		&((Request *) ((char *) job - offsetof(Request, job)))->connection->channel;

	if (!gx_channel_reserve(channel, size, true))
		gx_fail(GX_ERROR_MEMORY, "no room for a reply of %zu bytes", size);
	job->reply = (GxBuffer){.sink.size = size, .bytes = channel->body};
	return channel->body;
}

static bool
is_to_run(const Request *request)
{
	return request->outcome == GX_OUTCOME_DONE && request->job.service != GX_LIST_RESIDENT;
}

/* Writes a request's answer, or the scope's failure, to its channel. */
static void
write_answer(const Request *request, const GxScope *scope, const GxJobBatch *batch,
			 int64_t run_time)
{
	GxChannel *channel = &request->connection->channel;
	GxAnswer *answer = &channel->head->answer;
	size_t size = scope->error == GX_OK ? request->job.reply.sink.size : 0;

	answer->outcome = request->outcome;
	answer->error = scope->error;
	answer->run_time = run_time;
	answer->traffic = batch->traffic;
	if (scope->error != GX_OK)
		memcpy(answer->message, scope->message, sizeof scope->message);
	else if (!gx_channel_reserve(channel, size, true))
	{
		answer->error = GX_ERROR_MEMORY;
		snprintf(answer->message, sizeof answer->message, "no room for a reply of %zu bytes", size);
	}
	else if (size > 0 && request->job.reply.bytes != channel->body)
		memcpy(channel->body, request->job.reply.bytes, size);
	if (answer->error != GX_OK)
		answer->outcome = GX_OUTCOME_FAILED;
	channel->head->body_size = size;
}

static void
note_serving(Runner *runner, GxConnection *connection)
{
	pthread_mutex_lock(&runner->lock);
	runner->serving = connection;
	runner->canceled_at = 0;
	pthread_mutex_unlock(&runner->lock);
}

static bool
execute(Runner *runner, GxScope *scope, GxJobBatch *batch)
{
	bool done;

	if (runner->kind >= GX_GPU_QUEUES)
		return gx_execute(scope, batch);
	batch->stream = take_stream(runner->kind);
	done = gx_execute(scope, batch);
	put_stream(runner->kind, batch->stream);
	return done;
}

/* Each thread has tables of its own, so a job that passes its limit may still fit on one. */
static bool
may_fit_alone(const Runner *runner, const GxScope *scope)
{
	return scope->error == GX_ERROR_WORK_LIMIT && runner->kind >= GX_GPU_QUEUES && !scope->alone &&
		   gx_thread_count() > 1;
}

/*
 * Runs and answers requests. Returns false if it answers none, and each is to run again by itself.
 */
static bool
run_requests(Runner *runner, Request *requests, int count)
{
	GxJob *jobs[MAX_BATCH];
	GxJobBatch batch = {.jobs = jobs};
	int64_t start = gx_now();
	_Alignas(GxAllocation) uint8_t arena[GX_ARENA_BYTES];
	GxScope scope;
	bool done = true;
	bool answers;

	/* One backend's cancellation must not fail the others in its batch. */
	gx_scope_begin(&scope, count == 1 ? &requests->connection->closed : NULL);
	scope.alone = requests->alone;
	scope.idle = gx_control->in_flight <= gx_control->processors / 4;
	scope.arena = arena;
	if (count == 1)
		scope.shown_bytes = &requests->connection->channel.head->working_bytes;
	for (Request *request = requests; done && request < requests + count; request++)
	{
		done = gx_scope_run(&scope, open_request, request);
		if (done && is_to_run(request))
			jobs[batch.count++] = &request->job;
		batch.mode = request->mode;

		/* The requests of a batch are needed again if any of them fails. */
		request->job.place_reply = count == 1 ? place_reply : NULL;
	}
	if (done && batch.count > 0)
	{
		note_serving(runner, requests->connection);
		done = execute(runner, &scope, &batch);
		note_serving(runner, NULL);
		if (batch.broken != NULL)
			gx_engine_abort(batch.broken);
		if (scope.error == GX_ERROR_DEVICE)
			snprintf(gx_control->last_error, GX_TEXT_LENGTH, "%s", scope.message);
	}
	if (done && runner->kind < GX_GPU_QUEUES)
	{
		gx_control->gpu_queries += batch.count;
		gx_control->gpu_batches += batch.count > 0;
	}
	else if (done)
		gx_control->cpu_queries += batch.count;

	requests->alone = may_fit_alone(runner, &scope);
	answers = done || (count == 1 && !requests->alone);
	for (int i = 0; i < count && answers; i++)
	{
		write_answer(&requests[i], &scope, &batch, gx_now() - start);
		gx_connection_answer(requests[i].connection);
	}
	gx_cache_release(&scope);
	gx_scope_end(&scope);
	return answers;
}

static void *
run(void *arg)
{
	Runner *runner = arg;

	if (runner->kind < GX_GPU_QUEUES)
		gx_gpu_attach();
	for (;;)
	{
		int count = await_requests(runner);
		int64_t start = gx_now();
		int64_t end;

		gx_control->in_flight += count;
		if (!run_requests(runner, runner->requests, count))
			for (int i = 0; i < count; i++)
				run_requests(runner, &runner->requests[i], 1);
		gx_control->in_flight -= count;
		end = gx_now();
		if (runner->kind >= GX_GPU_QUEUES && end - start < SHORT_JOB_TIME)
			gx_control->queues[runner->kind].attended_until = end + SHORT_JOB_TIME;
	}
	return NULL;
}

static void
start_runner(Runner *runner, GxQueueKind kind, const char *name)
{
	runner->kind = kind;
	gx_control->queues[kind].runners++;
	if (kind < GX_GPU_QUEUES)
		put_stream(kind, gx_stream_create(kind == GX_QUEUE_SHORT));
	pthread_mutex_init(&runner->lock, NULL);
	gx_thread_start(name, run, runner);
}

void
gx_runners_start(bool has_gpu, int cpu_threads)
{
	int count = (GX_QUEUE_COUNT - GX_GPU_QUEUES) * (cpu_threads + EXTRA_RUNNERS);
	static Runner *cpu_runners;

	cpu_runners = calloc(count, sizeof(Runner));
	if (cpu_runners == NULL)
		gx_engine_abort("out of memory");
	gx_pool_start(cpu_threads);
	for (int i = 0; i < count; i++)
		start_runner(&cpu_runners[i], GX_GPU_QUEUES + i / (cpu_threads + EXTRA_RUNNERS),
					 "cpu runner");
	ngpu_runners = has_gpu ? GPU_RUNNERS : 0;
	for (int i = 0; i < ngpu_runners; i++)
		start_runner(&gpu_runners[i],
					 i < SHORT_STREAMS					  ? GX_QUEUE_SHORT
					 : i < SHORT_STREAMS + VECTOR_STREAMS ? GX_QUEUE_VECTORS
														  : GX_QUEUE_LONG,
					 "stream");
}

bool
gx_runners_stuck(void)
{
	bool stuck = false;

	for (Runner *runner = gpu_runners; runner < gpu_runners + ngpu_runners; runner++)
	{
		pthread_mutex_lock(&runner->lock);
		if (runner->serving != NULL && runner->serving->closed && runner->canceled_at == 0)
			runner->canceled_at = gx_now();
		stuck |= runner->canceled_at != 0 && gx_now() - runner->canceled_at > STUCK_TIME;
		pthread_mutex_unlock(&runner->lock);
	}
	return stuck;
}
