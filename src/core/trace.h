/*
 * trace.h
 *	  For profiling only: adds up the time between marks, in a file of the data directory.
 */
#ifndef GX_TRACE_H
#define GX_TRACE_H

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/clock.h"

/* Word 0 is the level, 1 the last mark, 2 to 15 are switches, and then come the times. */
static inline volatile int64_t *
gx_trace(void)
{
	static int64_t off[128];
	static volatile int64_t *words = off;
	static int64_t next_try;

	if (words == off && gx_now() > next_try)
	{
		int fd = open("gpu_index.trace", O_RDWR | O_CLOEXEC);

		next_try = gx_now() + GX_SECOND / 2;
		if (fd >= 0)
		{
			words = (int64_t *) mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
			close(fd);
		}
	}
	return words;
}

static inline void
gx_trace_mark(int number)
{
	volatile int64_t *words = gx_trace();
	int64_t now;

	if (words[0] == 0)
		return;

	now = gx_now();

	words[16 + 2 * number] += now - words[1];
	words[17 + 2 * number] += 1;
	words[1] = now;
}

#define GX_TRACE_KERNEL(stream, number)                                                            \
	(gx_trace()[0] == 2 ? gx_sync(stream), gx_trace_mark(number) : (void) 0)

#endif
