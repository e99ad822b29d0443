/*
 * tune.h
 *	  Temporary: numbers that a benchmark sets from outside, to compare designs in one run.
 */
#ifndef GX_TUNE_H
#define GX_TUNE_H

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

static inline int
gx_tune(int number, int usual)
{
	static const volatile int *volatile values;

	if (values == NULL)
	{
		static const int none[16];
		int file = open("/dev/shm/gx_tune", O_RDONLY);
		void *mapped = file < 0 ? MAP_FAILED : mmap(NULL, 64, PROT_READ, MAP_SHARED, file, 0);

		values = mapped == MAP_FAILED ? none : (const int *) mapped;
		if (file >= 0)
			close(file);
	}
	return values[number] != 0 ? values[number] - 1 : usual;
}

#endif
