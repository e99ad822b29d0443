/*
 * worker.c
 *	  The background worker: owns the control block, and starts, watches and restarts the engine.
 *
 * Without preloading there is no shared memory to register in, so a file lock keeps the worker
 * single. The engine inherits the lock, and a new worker therefore waits for an old engine.
 */
#include "postgres.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/wait_event.h"

#include "compat.h"
#include "core/clock.h"
#include "engine/limits.h"
#include "engine/protocol.h"
#include "store/background.h"
#include "worker/settings.h"
#include "worker/worker.h"

/* An engine is killed if it is silent this long, or this slow to start or to exit. */
#define SILENCE_LIMIT (10 * GX_SECOND)
#define START_LIMIT (120 * GX_SECOND)
#define EXIT_LIMIT (2 * GX_SECOND)

/* The pause before a restart doubles while engines die younger than LONGEST_PAUSE. */
#define SHORTEST_PAUSE (50 * GX_MILLISECOND)
#define LONGEST_PAUSE (10 * GX_SECOND)

static GxControlBlock *control;
static int control_fd;
static int lock_fd;
static int lifeline = -1; /* the engine exits when this closes */
static int64 started_at;
static int64 pause_before_start;
static int64 next_start;

/* Tries for the lock, or only asks whether it could be had. */
static bool
lock_is_free(int fd, bool take)
{
	struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};

	if (take)
		return fcntl(fd, F_OFD_SETLK, &lock) == 0;
	return fcntl(fd, F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK;
}

bool
gx_worker_launch(void)
{
	int fd = open(GX_LOCK_PATH, O_RDWR | O_CLOEXEC);
	bool running = fd >= 0 && !lock_is_free(fd, false);

	if (fd >= 0)
		close(fd);
	return running || gx_worker_register("gpu_index worker", "gx_worker_main", 0);
}

static void
report(const char *what)
{
	strlcpy(control->last_error, what, GX_TEXT_LENGTH);
	ereport(LOG, errmsg("gpu_index engine failed: %s", what));
}

/* A busy server may run short many times a second, so the log hears of it once a minute. */
static void
report_shortage(void)
{
	static unsigned reported;
	static int64 next_report;

	if (control->shortages == reported || gx_now() < next_report)
		return;
	reported = control->shortages;
	next_report = gx_now() + 60 * GX_SECOND;
	ereport(LOG, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
			errmsg("gpu_index: " GX_OUT_OF_DESCRIPTORS),
			errdetail("Sessions that cannot connect to it run their queries themselves."),
			errhint("Raise the server's hard limit on open files to over twice max_connections."));
}

static void
plan_restart(void)
{
	if (gx_now() - started_at > LONGEST_PAUSE)
		pause_before_start = 0;
	pause_before_start = Min(Max(2 * pause_before_start, SHORTEST_PAUSE), LONGEST_PAUSE);
	next_start = gx_now() + pause_before_start;
	control->restarts++;
}

/* Runs the program in a process group of its own, out of reach of the postmaster's signals. */
static int
spawn(pid_t *pid, char *path, int input)
{
	/* Copies above the targets, so that placing one cannot overwrite another. */
	int sources[] = {fcntl(control_fd, F_DUPFD_CLOEXEC, GX_LOCK_FD + 1),
					 fcntl(lock_fd, F_DUPFD_CLOEXEC, GX_LOCK_FD + 1)};
	char *arguments[] = {path, NULL};
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	int error;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, sources[0], GX_CONTROL_FD);
	posix_spawn_file_actions_adddup2(&actions, sources[1], GX_LOCK_FD);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
	error = posix_spawn(pid, path, &actions, &attributes, arguments, environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	close(sources[0]);
	close(sources[1]);
	return error;
}

static void
start_engine(void)
{
	char path[MAXPGPATH];
	char failure[GX_TEXT_LENGTH];
	int ends[2];
	pid_t pid;
	int error;

	if (pipe2(ends, O_CLOEXEC) != 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not create a pipe: %m"));
	snprintf(path, sizeof path, "%s/gpu_index_engine", pkglib_path);
	control->gpu_ordinal = gx_gpu_ordinal;
	control->cpu_threads = gx_cpu_threads;
	control->last_failed = false;
	started_at = gx_now();
	error = spawn(&pid, path, ends[0]);
	close(ends[0]);
	if (error == 0)
	{
		lifeline = ends[1];
		control->engine_pid = pid;
		return;
	}
	close(ends[1]);
	snprintf(failure, sizeof failure, "could not run gpu_index_engine: %s", strerror(error));
	report(failure);
	plan_restart();
}

/* Reaps the engine if it has exited. */
static bool
reap_engine(int *status)
{
	if (waitpid(control->engine_pid, status, WNOHANG) == 0)
		return false;
	control->engine_seen = 0;
	control->engine_pid = 0;
	control->device_used = control->host_used = 0;
	if (lifeline >= 0)
		close(lifeline);
	lifeline = -1;
	unlink(GX_ENGINE_SOCKET);
	return true;
}

static void
stop_engine(void)
{
	int64 start = gx_now();
	int status;

	if (control->engine_pid == 0)
		return;
	close(lifeline);
	lifeline = -1;
	while (!reap_engine(&status))
	{
		if (gx_now() - start > EXIT_LIMIT)
			kill(control->engine_pid, SIGKILL);
		pg_usleep(2000);
	}
}

static void
watch_engine(void)
{
	int64 seen = control->engine_seen;
	int status;

	if (reap_engine(&status))
	{
		char *cause =
			control->last_failed ? pstrdup(control->last_error) : wait_result_to_str(status);

		report(cause);
		pfree(cause);
		plan_restart();
	}
	else if (seen != 0 ? gx_now() - seen > SILENCE_LIMIT : gx_now() - started_at > START_LIMIT)
	{
		strlcpy(control->last_error, "the engine stopped responding", GX_TEXT_LENGTH);
		control->last_failed = true;
		kill(control->engine_pid, SIGKILL);
	}
	else if (control->gpu_ordinal != gx_gpu_ordinal || control->cpu_threads != gx_cpu_threads)
		stop_engine();
}

static void
shut_down(int code, Datum arg)
{
	control->worker_seen = 0;
	unlink(GX_WORKER_SOCKET);
	stop_engine();
}

static void
wake_up(SIGNAL_ARGS)
{
	int saved_errno = errno;

	SetLatch(MyLatch);
	errno = saved_errno;
}

static void
publish_limits(void)
{
	control->memory_size = gx_memory_size();
	control->device_limit = (uint64) gx_memory_limit_mb << 20;
	control->host_limit = gx_host_memory_limit_mb > 0 ? (uint64) gx_host_memory_limit_mb << 20
													  : control->memory_size / 2;
}

/* Takes the lock, makes the control block, and returns the socket that hands it out. */
static int
set_up(void)
{
	int listener;

	lock_fd = open(GX_LOCK_PATH, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
	if (lock_fd < 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not open file \"%s\": %m", GX_LOCK_PATH));
	if (!lock_is_free(lock_fd, true))
		proc_exit(0);
	if ((control_fd = gx_shared_create("gpu_index control", sizeof *control)) < 0 ||
		(control = gx_shared_map(control_fd, sizeof *control, true)) == NULL ||
		(listener = gx_listen(GX_WORKER_SOCKET)) < 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not set up the engine: %m"));
	control->version = GX_PROTOCOL_VERSION;
	publish_limits();
	control->worker_seen = gx_now();
	before_shmem_exit(shut_down, 0);
	return listener;
}

void
gx_worker_main(Datum arg)
{
	int listener;

	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGINT, PG_SIG_IGN);
	pqsignal(SIGCHLD, wake_up);
	BackgroundWorkerUnblockSignals();
	listener = set_up();

	/* A connection to no database, which lists the worker in pg_stat_activity. */
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);

	while (!ShutdownRequestPending)
	{
		int client;

		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
			publish_limits();
		}
		control->worker_seen = gx_now();
		if (control->engine_pid != 0)
			watch_engine();
		report_shortage();
		if (control->engine_pid == 0 && gx_now() >= next_start)
			start_engine();
		while ((client = gx_accept(listener)) >= 0)
		{
			gx_note_send(client, (GxNote){GX_NOTE_CONTROL, GX_PROTOCOL_VERSION}, control_fd);
			close(client);
		}
		(void) WaitLatchOrSocket(
			MyLatch, WL_LATCH_SET | WL_SOCKET_READABLE | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, listener,
			control->engine_pid != 0 ? 500 : 50, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
	}
}
