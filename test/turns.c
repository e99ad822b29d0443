/*
 * turns.c
 *	  Makes the processes of a soak take turns on the GPU, a job at a time.
 *
 * A GPU runs one process at a time, and switches whenever that one waits for a result. A test's job
 * has a dozen short waits, so tests side by side would spend most of their time on switches. The
 * linker puts these functions around each job. Turns are only a hint: no process waits long for
 * another, which may be stopped or dead, and the streams of one process run together as usual.
 */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/clock.h"
#include "gpu.h"

/* A process keeps its turn this long after a job, as its next is cheaper than a switch. */
#define LINGER (100 * GX_MICROSECOND)
#define PATIENCE (30 * GX_MILLISECOND)
#define NAP (150 * GX_MICROSECOND)

typedef struct Turn
{
	atomic_int holder;
	_Atomic int64_t until;
} Turn;

/* NULL unless GPU_INDEX_TEST_TURNS names a file for it. */
static Turn *turn;
static int self;
static atomic_int running;

/* NOLINTBEGIN(bugprone-reserved-identifier): these are the names that ld --wrap gives. */
extern void __real_gx_stream_begin(GxCudaStream *stream, GxAccessMode mode);
extern void __wrap_gx_stream_begin(GxCudaStream *stream, GxAccessMode mode);
extern const char *__real_gx_stream_end(GxCudaStream *stream, GxTraffic *traffic);
extern const char *__wrap_gx_stream_end(GxCudaStream *stream, GxTraffic *traffic);

static __attribute__((constructor)) void
map_turn(void)
{
	const char *path = getenv("GPU_INDEX_TEST_TURNS");
	int file;

	if (path == NULL)
		return;
	file = open(path, O_RDWR);
	turn = mmap(NULL, sizeof(Turn), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	if (turn == MAP_FAILED)
		abort();
	close(file);
	self = getpid();
}

static void
take_turn(void)
{
	int64_t deadline = gx_now() + PATIENCE;

	for (;;)
	{
		int64_t until = turn->until;
		int64_t now = gx_now();

		if ((turn->holder == self || now > GX_MIN(until, deadline)) &&
			atomic_compare_exchange_strong(&turn->until, &until, now + PATIENCE))
			break;
		nanosleep(&(struct timespec){.tv_nsec = NAP}, NULL);
	}
	turn->holder = self;
}

void
__wrap_gx_stream_begin(GxCudaStream *stream, GxAccessMode mode)
{
	if (turn != NULL)
		take_turn();
	running++;
	__real_gx_stream_begin(stream, mode);
}

const char *
__wrap_gx_stream_end(GxCudaStream *stream, GxTraffic *traffic)
{
	const char *broken = __real_gx_stream_end(stream, traffic);

	if (--running == 0 && turn != NULL && turn->holder == self)
		turn->until = gx_now() + LINGER;
	return broken;
}

/* NOLINTEND(bugprone-reserved-identifier) */
