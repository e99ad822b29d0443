/*
 * together.c
 *	  Runs copies of a unit test side by side in one process, each with a seed of its own.
 *
 * A GPU runs one process's kernels at a time, and a change of process costs many times what a
 * test's small kernels do. Streams of one process overlap.
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

/* Returns the main of a copy with variables of its own. The loader would share the same file's. */
static void *
load_copy(const char *path, const char *seed)
{
	int file = open(path, O_RDONLY);
	int copy = memfd_create(seed, 0);
	char name[32];
	void *library;

	if (file < 0 || copy < 0 || sendfile(copy, file, NULL, INT_MAX) < 0)
		err(1, "could not copy %s", path);
	snprintf(name, sizeof name, "/proc/self/fd/%d", copy);
	setenv("GPU_INDEX_TEST_SEED", seed, 1);
	if ((library = dlopen(name, RTLD_NOW)) == NULL)
		errx(1, "%s", dlerror());
	return dlsym(library, "main");
}

static void *
run_copy(void *test)
{
	return ((int (*)(void)) test)() != 0 ? test : NULL;
}

int
main(int argc, char **argv)
{
	void *tests[argc];
	pthread_t threads[argc];
	int status = 0;

	if (argc < 3)
		errx(2, "usage: together LIBRARY SEED...");
	for (int i = 2; i < argc; i++)
		tests[i] = load_copy(argv[1], argv[i]);
	for (int i = 2; i < argc; i++)
		if (pthread_create(&threads[i], NULL, run_copy, tests[i]) != 0)
			errx(1, "could not start a thread");
	for (int i = 2; i < argc; i++)
	{
		void *failed;

		pthread_join(threads[i], &failed);
		status |= failed != NULL;
	}
	return status;
}
