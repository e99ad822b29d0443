/*
 * server.c
 *	  The engine's main thread: connections, incoming blobs, and signs of life.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "core/clock.h"
#include "engine/cache.h"
#include "engine/server.h"

#define TICK_MILLISECONDS 100

GxControlBlock *gx_control;

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static GxConnection *table[GX_MAX_CONNECTIONS];
static atomic_int table_bound;
static int poller;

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
		connection->users++;
	else
		connection = NULL;
	pthread_mutex_unlock(&table_lock);
	return connection;
}

static void
let_go(GxConnection *connection)
{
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
	GxChannelHead *head = connection->channel.head;

	head->state = GX_CHANNEL_ANSWERED;
	if (atomic_exchange(&head->asleep, false))
		gx_note_send(connection->socket, (GxNote){.kind = GX_NOTE_WAKE}, -1);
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

static void
admit(int listener)
{
	int socket = gx_accept(listener);
	GxConnection *connection = socket >= 0 ? malloc(sizeof *connection) : NULL;

	if (connection == NULL)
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
		return errno == EAGAIN;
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

static void
beat(void)
{
	if (gx_runners_stuck())
		gx_engine_abort("a kernel did not stop when it was canceled");
	gx_control->engine_seen = gx_now();
}

void
gx_serve(int signals)
{
	int lifeline = STDIN_FILENO;
	int listener = gx_listen(GX_ENGINE_SOCKET);

	poller = epoll_create1(EPOLL_CLOEXEC);
	if (listener < 0 || !watch(listener, &listener) || !watch(lifeline, &lifeline) ||
		!watch(signals, &signals))
		gx_engine_abort(strerror(errno));
	for (;;)
	{
		struct epoll_event event;
		struct signalfd_siginfo signal;

		beat();
		if (epoll_wait(poller, &event, 1, TICK_MILLISECONDS) != 1)
			continue;
		if (event.data.ptr == &lifeline)
			return;
		if (event.data.ptr == &listener)
			admit(listener);
		else if (event.data.ptr != &signals)
		{
			if (!hear(event.data.ptr))
				disconnect(event.data.ptr);
		}
		else if (read(signals, &signal, sizeof signal) > 0 && gx_control->has_gpu)
			gx_engine_abort(gx_gpu_fault());
	}
}
