/*
 * main.c
 *	  The engine program, which the background worker starts in the data directory.
 *
 * It is attached to none of PostgreSQL's shared memory, so its death disturbs no session.
 * SIGUSR2 makes it fault on the GPU, as a recovery drill.
 */
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "core/clock.h"
#include "engine/cache.h"
#include "engine/heap.h"
#include "engine/server.h"

#define HOUSEKEEPING_MICROSECONDS 200000

/* Takes up the limits from the control block. */
static void
apply_limits(void)
{
	gx_cache_set_host_limit(gx_control->host_limit);
	gx_gpu_set_limit(gx_control->device_limit);
}

/* Freeing device memory can wait for a kernel, so it has a thread of its own. */
static void *
keep_house(void *arg)
{
	for (;;)
	{
		apply_limits();
		gx_cache_tidy();
		gx_gpu_tidy();
		gx_heap_tidy();
		gx_publish_usage();
		usleep(HOUSEKEEPING_MICROSECONDS);
	}
	return NULL;
}

/* If the kernel killed a backend instead, the whole cluster would restart. */
static void
volunteer_for_oom_killer(void)
{
	FILE *score = fopen("/proc/self/oom_score_adj", "we");

	if (score != NULL)
	{
		fputs("1000", score);
		fclose(score);
	}
}

/* Returns a descriptor that reports the drill signal. */
static int
set_up_process(void)
{
	struct rlimit files;
	sigset_t drill;

	closefrom(GX_LOCK_FD + 1);
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
	{
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}

	/* Even a stopped engine must notice that its worker has gone. */
	prctl(PR_SET_PDEATHSIG, SIGCONT);
	signal(SIGHUP, SIG_IGN);
	prctl(PR_SET_TIMERSLACK, GX_MICROSECOND);

	/* A thread's jobs reuse this much of each other's small blocks; heap.c has the large ones. */
	mallopt(M_TRIM_THRESHOLD, 1 << 20);
	volunteer_for_oom_killer();

	sigemptyset(&drill);
	sigaddset(&drill, SIGUSR2);
	sigprocmask(SIG_SETMASK, &drill, NULL);
	return signalfd(-1, &drill, SFD_CLOEXEC);
}

int
main(void)
{
	int signals = set_up_process();

	gx_control = gx_shared_map(GX_CONTROL_FD, sizeof *gx_control, true);
	if (gx_control == NULL || gx_control->version != GX_PROTOCOL_VERSION)
	{
		fprintf(stderr, "gpu_index_engine must be started by a gpu_index worker of its version\n");
		return 2;
	}
	memset(gx_control->queues, 0, sizeof gx_control->queues);
	gx_control->in_flight = 0;
	gx_control->processors = gx_processors();
	gx_control->has_gpu = gx_gpu_open(gx_control->gpu_ordinal, gx_control->device);
	apply_limits();
	gx_runners_start(gx_control->has_gpu, gx_control->cpu_threads > 0 ? gx_control->cpu_threads
																	  : gx_control->processors);
	gx_thread_start("housekeeper", keep_house, NULL);
	gx_serve(signals);

	/* Runners may still be inside CUDA, so no exit handler may run. */
	unlink(GX_ENGINE_SOCKET);
	_exit(0);
}
