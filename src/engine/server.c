/*
 * server.c
 *	  The engine's main thread: connections, incoming blobs, and signs of life.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "core/clock.h"
#include "engine/cache.h"
#include "engine/server.h"

#define TICK_MILLISECONDS 100

/* It takes this many free descriptors to listen, accept a socket and a channel, and load a blob. */
#define DESCRIPTORS_TO_LISTEN 4

/* A channel's pages are unmapped once it is idle, if it has grown larger than this. */
#define SMALL_CHANNEL ((size_t) 64 << 10)

GxControlBlock *gx_control;

static pthread_mutex_t table_lock = GX_BRIEF_LOCK;
static GxConnection *table[GX_MAX_CONNECTIONS];
static atomic_int table_bound;
static int poller;
static int listener = -1; /* while descriptors are short */

void
gx_engine_abort(const char *reason)
{
	snprintf(gx_control->last_error, GX_TEXT_LENGTH, "%s", reason);
	gx_control->last_failed = true;
	_exit(1);
}

int
gx_connection_bound(void)
{
	return table_bound;
}

GxConnection *
gx_connection_take(int number, GxQueueKind queue)
{
	GxConnection *connection;
	unsigned requested = GX_CHANNEL_REQUESTED;

	pthread_mutex_lock(&table_lock);
	connection = table[number];
	if (connection != NULL && connection->channel.head->state == requested &&
		connection->channel.head->queue == queue &&
		atomic_compare_exchange_strong(&connection->channel.head->state, &requested,
									   GX_CHANNEL_RUNNING))
	{
		connection->users++;
		connection->activity = GX_ACTIVE;
	}
	else
		connection = NULL;
	pthread_mutex_unlock(&table_lock);
	return connection;
}

static void
let_go(GxConnection *connection)
{
	GX_ASSERT(connection->users > 0);
	if (--connection->users > 0)
		return;
	gx_cache_cancel_loads(connection);
	gx_channel_close(&connection->channel);
	close(connection->socket);
	free(connection);
}

void
gx_connection_answer(GxConnection *connection)
{
	gx_channel_answer(&connection->channel, connection->socket);
	let_go(connection);
}

static bool
watch(int fd, void *tag)
{
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = tag};

	return epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event) == 0;
}

static void
disconnect(GxConnection *connection)
{
	epoll_ctl(poller, EPOLL_CTL_DEL, connection->socket, NULL);
	pthread_mutex_lock(&table_lock);
	if (connection->number >= 0)
		table[connection->number] = NULL;
	while (table_bound > 0 && table[table_bound - 1] == NULL)
		table_bound--;
	pthread_mutex_unlock(&table_lock);
	connection->closed = true;
	let_go(connection);
}

/*
 * If errno tells of a lack of descriptors, closes the listener. A connection that cannot be
 * accepted would otherwise wait in its backlog; this way it fails at once, and the query goes on
 * in its backend. The freed descriptor lets the existing connections load blobs.
 */
static void
note_shortage(void)
{
	if ((errno != EMFILE && errno != ENFILE) || listener < 0)
		return;
	snprintf(gx_control->last_error, GX_TEXT_LENGTH, GX_OUT_OF_DESCRIPTORS);
	gx_control->out_of_descriptors = true;
	gx_control->shortages++;
	close(listener);
	listener = -1;
}

static bool
has_free_descriptors(void)
{
	int taken[DESCRIPTORS_TO_LISTEN];
	int count = 0;

	while (count < DESCRIPTORS_TO_LISTEN && (taken[count] = open(".", O_PATH | O_CLOEXEC)) >= 0)
		count++;
	for (int i = 0; i < count; i++)
		close(taken[i]);
	return count == DESCRIPTORS_TO_LISTEN;
}

static void
start_listening(void)
{
	listener = gx_listen(GX_ENGINE_SOCKET);
	if (listener < 0 || !watch(listener, &listener))
		gx_engine_abort(strerror(errno));
	gx_control->out_of_descriptors = false;
}

static void
admit(void)
{
	int socket = gx_accept(listener);
	GxConnection *connection;

	if (socket < 0)
	{
		note_shortage();
		return;
	}
	if ((connection = malloc(sizeof *connection)) == NULL)
	{
		close(socket);
		return;
	}
	*connection = (GxConnection){.socket = socket, .number = -1, .channel.fd = -1, .users = 1};
	if (!watch(socket, connection))
		disconnect(connection);
} /* NOLINT(clang-analyzer-unix.Malloc): the poller holds the connection */

/* Takes a new connection's channel, and gives it the lowest free number. */
static bool
greet(GxConnection *connection, int fd)
{
	int number = 0;

	while (number < GX_MAX_CONNECTIONS && table[number] != NULL)
		number++;
	if (!gx_channel_open(&connection->channel, fd) || number == GX_MAX_CONNECTIONS)
		return false;
	pthread_mutex_lock(&table_lock);
	connection->number = number;
	table[number] = connection;
	table_bound = GX_MAX(table_bound, number + 1);
	pthread_mutex_unlock(&table_lock);
	return gx_note_send(connection->socket, (GxNote){GX_NOTE_WELCOME, number}, -1);
}

/* Handles one message. Returns false if the connection is to end. */
static bool
hear(GxConnection *connection)
{
	GxNote note;
	int fd;
	bool fine;

	if (!gx_note_receive(connection->socket, &note, &fd))
	{
		if (errno == EAGAIN)
			return true;
		note_shortage();
		return false;
	}
	if (fd < 0)
		return false;
	if (note.kind == GX_NOTE_HELLO && note.value == GX_PROTOCOL_VERSION && connection->number < 0)
		return greet(connection, fd);
	fine = note.kind == GX_NOTE_BLOB &&
		   gx_note_send(connection->socket, (GxNote){GX_NOTE_STORED, gx_cache_store(note.blob, fd)},
						-1);
	close(fd);
	return fine;
}

void
gx_publish_usage(void)
{
	GxGpuUsage usage = gx_gpu_usage();

	gx_control->device_allowed = usage.limit;
	gx_control->device_used = usage.used;
	gx_control->device_peak = usage.peak;
	gx_control->host_used = gx_cache_host_bytes();
}

/*
 * A channel is its backend's memory, but counts as the engine's too while the engine maps its
 * pages. Unmapping them changes no contents. The lock keeps runners from moving the mapping.
 */
static void
unmap_idle_channels(void)
{
	for (int number = 0; number < table_bound; number++)
	{
		GxConnection *connection = table[number];

		if (connection == NULL || connection->activity == GX_UNMAPPED)
			continue;
		pthread_mutex_lock(&table_lock);
		if (connection->users == 1 && --connection->activity == GX_UNMAPPED &&
			connection->channel.mapped > SMALL_CHANNEL)
			madvise(connection->channel.body, connection->channel.mapped, MADV_DONTNEED);
		pthread_mutex_unlock(&table_lock);
	}
}

/* Shows a sign of life, and does what is due a few times a second. */
static void
tick(void)
{
	static int64_t ticked_at;

	if (gx_now() - ticked_at < TICK_MILLISECONDS * GX_MILLISECOND)
		return;
	ticked_at = gx_now();
	unmap_idle_channels();
	if (listener < 0 && has_free_descriptors())
		start_listening();
	if (gx_runners_stuck())
		gx_engine_abort("a kernel did not stop when it was canceled");
	gx_control->engine_seen = gx_now();
}

void
gx_serve(int signals)
{
	int lifeline = STDIN_FILENO;

	poller = epoll_create1(EPOLL_CLOEXEC);
	if (!watch(lifeline, &lifeline) || !watch(signals, &signals))
		gx_engine_abort(strerror(errno));
	start_listening();
	for (;;)
	{
		struct epoll_event event;
		struct signalfd_siginfo signal;

		tick();
		if (epoll_wait(poller, &event, 1, TICK_MILLISECONDS) != 1)
			continue;
		if (event.data.ptr == &lifeline)
			return;
		if (event.data.ptr == &listener)
			admit();
		else if (event.data.ptr != &signals)
		{
			if (!hear(event.data.ptr))
				disconnect(event.data.ptr);
		}
		else if (read(signals, &signal, sizeof signal) > 0 && gx_control->has_gpu)
			gx_engine_abort(gx_gpu_fault());
	}
}
