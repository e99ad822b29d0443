/*
 * client.c
 *	  A backend's connection to the engine.
 */
#include "postgres.h"

#include <sys/mman.h>
#include <unistd.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "compat.h"
#include "core/clock.h"
#include "worker/call.h"
#include "worker/client.h"
#include "worker/worker.h"

/* The worker and the engine show a sign of life several times in this span. */
#define SILENCE (2 * GX_SECOND)

#define LAUNCH_INTERVAL (500 * GX_MILLISECOND)

/* A backend polls for its answer this long, provided that processors are idle. */
#define POLL_TIME (400 * GX_MICROSECOND)

/* A pass over a million vectors takes just about that long. */
#define VECTOR_POLL_TIME (600 * GX_MICROSECOND)

/* Processors are busy if a request comes this often for each. */
#define CROWDED_INTERVAL (500 * GX_MICROSECOND)

/*
 * It then sleeps this long on a futex, deaf to its latch. A timer that is due before the kernel's
 * next tick would have to be programmed, which is slow in a virtual machine.
 */
#define FUTEX_TIME (12 * GX_MILLISECOND)

/* The block from which glibc maps, at first; and the most freed memory that it is made to keep. */
#define MALLOC_MAPS ((size_t) 128 << 10)
#define MOST_RETAINED ((size_t) 8 << 20)

#define LOAD_PIECE ((size_t) 256 << 10)

static GxControlBlock *control;
static int engine_socket = -1;
static int engine_pid;
static int loading_fd = -1;
static GxChannel channel = {.fd = -1};
static uint32 connection_number;
static WaitEventSet *events;
static bool busy;	 /* an exchange is under way; if it is abandoned, so is the connection */
static bool crowded; /* the processors were busy when the latest request was posted */
static bool no_slot; /* the latest try for a worker found none free */
static int64 next_attempt;
static uint64 local_queries;
static uint64 posts;
static uint64 working_bytes;
static const char *trouble = "The engine has not started.";

static void
close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

void
gx_client_disconnect(void)
{
	if (events != NULL)
		FreeWaitEventSet(events);
	events = NULL;
	close_fd(&engine_socket);
	close_fd(&loading_fd);
	gx_channel_close(&channel);
	engine_pid = 0;
	busy = false;
}

static bool
give_up(const char *why)
{
	trouble = why;
	gx_client_disconnect();
	return false;
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	if (busy)
		gx_client_disconnect();
}

static void
on_subtransaction_event(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *arg)
{
	if (busy && event == SUBXACT_EVENT_ABORT_SUB)
		gx_client_disconnect();
}

static bool
engine_is_alive(void)
{
	return control != NULL && control->engine_pid != 0 && gx_now() - control->engine_seen < SILENCE;
}

/* Opens a socket as engine_socket, and prepares to wait on it. */
static bool
open_socket(const char *path)
{
	busy = true;
	engine_socket = gx_connect(path);
	if (engine_socket < 0)
		return false;
	events = gx_create_wait_set(3);
	AddWaitEventToSet(events, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, NULL, NULL);
	AddWaitEventToSet(events, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, NULL);
	AddWaitEventToSet(events, WL_SOCKET_READABLE, engine_socket, NULL, NULL);
	return true;
}

/* Waits a little for a message. Returns false if the peer has gone; kind is 0 if none came. */
static bool
listen_once(GxNote *note, int *fd)
{
	WaitEvent event;

	note->kind = 0;
	if (WaitEventSetWait(events, 100, &event, 1, PG_WAIT_EXTENSION) == 0)
		return true;
	if (event.events & WL_SOCKET_READABLE)
		return gx_note_receive(engine_socket, note, fd) || errno == EAGAIN;
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	return true;
}

/* Waits for a message of one kind, passing over late wake-ups. */
static bool
expect(GxNoteKind kind, GxNote *note, int *fd)
{
	for (int64 start = gx_now(); gx_now() - start < SILENCE;)
	{
		if (!listen_once(note, fd))
			return false;
		if (note->kind == kind)
			return true;
	}
	return false;
}

/* Gets the control block from a running worker, or else asks for a worker. */
static bool
reach_worker(void)
{
	static int64 next_launch;
	GxNote note;
	int fd = -1;

	if (control != NULL && (gx_now() - control->worker_seen < SILENCE || engine_is_alive()))
		return true;
	if (control != NULL)
		munmap(control, sizeof *control);
	control = NULL;
	if (!open_socket(GX_WORKER_SOCKET))
	{
		if (gx_now() >= next_launch)
		{
			no_slot = !gx_worker_launch();
			next_launch = gx_now() + LAUNCH_INTERVAL;
		}
		return give_up(no_slot ? "No background worker slot is free; raise max_worker_processes."
							   : "The background worker has not started.");
	}
	no_slot = false;
	if (expect(GX_NOTE_CONTROL, &note, &fd) && note.value == GX_PROTOCOL_VERSION)
		control = gx_shared_map(fd, sizeof *control, true);
	close_fd(&fd);
	gx_client_disconnect();
	if (control == NULL)
	{
		next_attempt = gx_now() + 10 * SILENCE;
		return give_up("The background worker does not answer, or is of another version.");
	}
	return true;
}

static bool
reach_engine(void)
{
	int pid = control->engine_pid;
	GxNote note;
	int fd;

	if (!engine_is_alive())
		return give_up("The engine is not running; see gpu_index_status and the server log.");
	if (control->out_of_descriptors)
		return give_up("The engine is out of file descriptors; raise the server's limit on them.");
	if (!open_socket(GX_ENGINE_SOCKET) || !gx_channel_open(&channel, -1) ||
		!gx_note_send(engine_socket, (GxNote){GX_NOTE_HELLO, GX_PROTOCOL_VERSION}, channel.fd) ||
		!expect(GX_NOTE_WELCOME, &note, &fd) || note.value >= GX_MAX_CONNECTIONS)
		return give_up("The engine did not accept a connection.");
	connection_number = note.value;
	engine_pid = pid;
	busy = false;
	return true;
}

static void
prepare_backend(void)
{
	static bool prepared;

	if (prepared)
		return;
	prepared = true;
	RegisterXactCallback(on_transaction_event, NULL);
	RegisterSubXactCallback(on_subtransaction_event, NULL);

	/* The socket, its event set, the channel and a blob being loaded. */
	for (int i = 0; i < 4; i++)
		ReserveExternalFD();
}

/* Looks for the worker, but no more often than is cheap beside a tiny query. */
static bool
attempt_worker(void)
{
	if (gx_now() < next_attempt)
		return control != NULL;
	if (reach_worker())
		return true;
	next_attempt = Max(next_attempt, gx_now() + 2 * GX_MILLISECOND);
	return false;
}

bool
gx_client_connect(int64 patience)
{
	int64 start;

	if (engine_pid != 0 && !busy && control->engine_pid == engine_pid && engine_is_alive())
		return true;
	if (!IsUnderPostmaster)
		return give_up("A server in single-user mode has no background workers.");
	prepare_backend();
	gx_client_disconnect();
	for (start = gx_now(); !attempt_worker() || !reach_engine();)
	{
		/* Unlike an engine that is starting, these will not pass by themselves. */
		bool lasting = no_slot || (engine_is_alive() && control->out_of_descriptors);

		if (gx_now() - start >= patience || (lasting && gx_device != GX_DEVICE_GPU))
			return false;
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, 3,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	control->cpu_queries += local_queries;
	local_queries = 0;
	return true;
}

GxControlBlock *
gx_client_control(void)
{
	return control;
}

const char *
gx_client_trouble(void)
{
	return trouble;
}

void
gx_client_count_local(void)
{
	local_queries++;
	if (!busy && engine_pid == 0 && IsUnderPostmaster)
	{
		prepare_backend();
		attempt_worker();
	}
	if (control != NULL)
	{
		control->cpu_queries += local_queries;
		local_queries = 0;
	}
}

void *
gx_client_prepare(size_t size)
{
	if (!gx_channel_reserve(&channel, size, true))
	{
		give_up("There is no shared memory for the request.");
		return NULL;
	}
	channel.head->body_size = size;
	channel.used = size;
	return channel.body;
}

/*
 * About the backends for each processor that are using a queue. The engine's jobs do not tell
 * that, if they are short. So this counts the requests that have come since this backend's last.
 */
static double
queue_load(GxQueueKind queue)
{
	static struct
	{
		unsigned bell;
		int64 time;
	} last[GX_QUEUE_COUNT];
	unsigned bell = control->queues[queue].bell;
	int64 now = gx_now();
	int64 most = Max((now - last[queue].time) / CROWDED_INTERVAL, 1) * control->processors;
	double load = (bell - last[queue].bell) / (double) Max(most, 1);

	last[queue].bell = bell;
	last[queue].time = now;
	return load;
}

uint64
gx_client_post(GxQueueKind queue)
{
	double load = queue_load(queue);
	int tolerated = load > 2 ? control->processors / 2 : 0;

	crowded = load > 1;
	if (control->queues[queue].tolerated != tolerated)
		control->queues[queue].tolerated = tolerated;
	busy = true;
	channel.head->queue = queue;
	atomic_store_explicit(&channel.head->working_bytes, 0, memory_order_relaxed);
	channel.head->state = GX_CHANNEL_REQUESTED;
	gx_queue_post(&control->queues[queue], connection_number);
	return ++posts;
}

bool
gx_client_awaits(uint64 ticket)
{
	return busy && ticket == posts;
}

static bool
is_answered(void)
{
	return channel.head->state == GX_CHANNEL_ANSWERED;
}

/* Fails if the engine goes, or if no runner has taken the request by the deadline. */
static bool
await_answer(int64 deadline)
{
	bool idle_processors = !crowded && control->in_flight < control->processors / 4;
	int64 poll_time = channel.head->queue == GX_QUEUE_VECTORS ? VECTOR_POLL_TIME : POLL_TIME;
	GxNote note;
	int fd;

	for (int64 start = gx_now(); idle_processors && !is_answered() && gx_now() - start < poll_time;)
		gx_spin();
	if (!is_answered())
	{
		pgstat_report_wait_start(PG_WAIT_EXTENSION);
		gx_channel_sleep(&channel, FUTEX_TIME);
		pgstat_report_wait_end();
	}
	while (!is_answered())
	{
		/* The answer may have come just before the engine could see this, so look again. */
		channel.head->waking = GX_WAKE_BY_SOCKET;
		if (is_answered())
			break;

		/* The runner that was to come back for it has met a long job. */
		if (channel.head->state == GX_CHANNEL_REQUESTED)
			gx_queue_ring(&control->queues[channel.head->queue]);
		if (!listen_once(&note, &fd) || !engine_is_alive())
			return is_answered();
		if (channel.head->state == GX_CHANNEL_REQUESTED && gx_now() > deadline)
			return false;
	}
	channel.head->waking = GX_WAKE_NOT;
	return true;
}

/*
 * glibc gives freed memory back once that is twice the largest block so far. The few buffers behind
 * a large message pass that, and faulting them in again takes longer than the job.
 */
static void
retain_memory(size_t message_size)
{
	static size_t largest = MALLOC_MAPS;
	size_t size = Min(4 * message_size, MOST_RETAINED / 2);

	if (size > largest)
	{
		largest = size;
		gx_free(palloc_extended(size, MCXT_ALLOC_NO_OOM));
	}
}

bool
gx_client_await(int64 deadline, GxAnswer *answer, void **body, size_t *size, bool *in_place)
{
	bool answered = busy && await_answer(deadline);

	working_bytes = busy ? channel.head->working_bytes : 0;
	if (!answered)
		return give_up("The engine stopped during the query; see gpu_index_status.");
	*answer = channel.head->answer;
	answer->message[GX_TEXT_LENGTH - 1] = '\0';
	*size = channel.head->body_size;
	if (!gx_channel_reserve(&channel, *size, false))
		return give_up("The reply could not be mapped.");
	*in_place &= answer->outcome == GX_OUTCOME_DONE && *size <= GX_BODY_KEPT;
	*body = *in_place ? channel.body : memcpy(gx_alloc(*size), channel.body, *size);
	gx_channel_trim(&channel, Max(*size, channel.used));
	retain_memory(Max(*in_place ? 0 : *size, channel.used));
	busy = false;
	return true;
}

const void *
gx_client_peek(int64 deadline)
{
	bool done = await_answer(deadline) && channel.head->answer.outcome == GX_OUTCOME_DONE;

	return done && gx_channel_reserve(&channel, channel.head->body_size, false) ? channel.body
																				: NULL;
}

uint64
gx_client_working_bytes(void)
{
	return working_bytes;
}

/* Copies a blob from index pages into a new shared file. */
static bool
fill_file(const GxBlob *blob, bool in_parallel)
{
	bool written = true;
	char *piece;

	loading_fd = gx_shared_create("gpu_index segment", 0);
	if (loading_fd < 0 || ftruncate(loading_fd, (off_t) blob->size + GX_BLOB_SLACK) != 0)
		return false;
	if (in_parallel && gx_blob_export(blob, loading_fd))
		return true;
	piece = palloc(Min(blob->size, LOAD_PIECE));
	for (uint64 offset = 0; written && offset < blob->size; offset += LOAD_PIECE)
	{
		size_t size = Min(blob->size - offset, LOAD_PIECE);

		CHECK_FOR_INTERRUPTS();
		gx_blob_copy(blob, offset, size, piece);
		written = write(loading_fd, piece, size) == (ssize_t) size;
	}
	pfree(piece);
	return written;
}

bool
gx_client_load(const GxBlob *blob, bool in_parallel)
{
	GxNote note = {.kind = GX_NOTE_BLOB, .blob = blob->id};
	int fd;

	busy = true;
	if (!fill_file(blob, in_parallel))
		return give_up("There is no shared memory for a segment.");
	if (!gx_note_send(engine_socket, note, loading_fd) || !expect(GX_NOTE_STORED, &note, &fd))
		return give_up("The engine stopped while it loaded a segment.");
	if (note.value == 0)
		return give_up("A segment does not fit in gpu_index.host_memory_limit.");
	close_fd(&loading_fd);
	busy = false;
	return true;
}
