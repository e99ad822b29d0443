/*
 * unit.c
 *	  Runs unit tests in the engine's host, and prints TAP.
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/cache.h"
#include "engine/execute.h"
#include "unit.h"

char unit_message[GX_MESSAGE_LENGTH];

static int tests;
static int failures;
static long seed;
static uint64_t random_state;
static atomic_uint_fast64_t blobs;

static long
setting(const char *name, long otherwise)
{
	const char *value = getenv(name);

	return value != NULL && *value != '\0' ? strtol(value, NULL, 10) : otherwise;
}

/* On loading, since test/together.c gives each copy another. */
static __attribute__((constructor)) void
read_seed(void)
{
	seed = setting("GPU_INDEX_TEST_SEED", 1);
}

static void
end_scope(GxScope *scope)
{
	gx_cache_release(scope);
	gx_scope_end(scope);
}

static void
call_test(void *arg)
{
	(*(void (**)(void)) arg)();
}

void
unit_run(const char *name, void (*test)(void))
{
	GxScope scope;
	bool passed;

	gx_pool_start(GX_MAX(gx_processors(), 2));
	random_state = seed;
	gx_scope_begin(&scope, NULL);
	passed = gx_scope_run(&scope, call_test, &test);
	printf("%s %d - %s\n", passed ? "ok" : "not ok", ++tests, name);
	if (!passed)
		printf("# %s, with seed %ld\n", scope.message, seed);
	fflush(stdout);
	failures += !passed;
	end_scope(&scope);
	gx_cache_clear();
}

int
unit_finish(void)
{
	printf("1..%d\n", tests);
	return failures > 0;
}

void
unit_fail(const char *file, int line, const char *format, ...)
{
	va_list arguments;

	printf("# %s:%d: ", file, line);
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	printf("\n");
	gx_fail(GX_ERROR_INVALID, "a check failed");
}

GxError
unit_try(void (*body)(void *arg), void *arg)
{
	GxScope scope;

	gx_scope_begin(&scope, NULL);
	gx_scope_run(&scope, body, arg);
	end_scope(&scope);
	return scope.error;
}

uint64_t
unit_random(uint64_t bound)
{
	random_state += 0x9E3779B97F4A7C15ull;
	return gx_mix(random_state) % GX_MAX(bound, 1);
}

int
unit_scale(void)
{
	return (int) setting("GPU_INDEX_TEST_SCALE", 1);
}

bool
unit_brief(void)
{
	return setting("GPU_INDEX_TEST_BRIEF", 0) != 0;
}

GxBlob
unit_blob(const GxBuffer *buffer)
{
	uint8_t *bytes = gx_alloc_zero(buffer->sink.size + 127 + GX_BLOB_SLACK);

	bytes += -(uintptr_t) bytes % 128;
	if (buffer->sink.size > 0)
		memcpy(bytes, buffer->bytes, buffer->sink.size);
	return (GxBlob){.id = {1, ++blobs}, .size = buffer->sink.size, .bytes = bytes};
}

GxCudaStream *
unit_stream(void)
{
	static GxCudaStream *stream;
	static bool looked;
	const char *device = getenv("GPU_INDEX_DEVICE");
	char text[GX_GPU_TEXT];

	if (looked)
		return stream;
	looked = true;
	if (gx_gpu_open(0, text))
	{
		gx_gpu_set_limit(setting("GPU_INDEX_TEST_MEMORY_MB", 0) << 20);
		stream = gx_stream_create(false);
	}
	else if (device != NULL && strcmp(device, "gpu") == 0)
	{
		printf("Bail out! The GPU is forced, but %s\n", text);
		exit(1);
	}
	return stream;
}

GxError
unit_execute(GxCudaStream *stream, GxJob **jobs, int count)
{
	GxJobBatch batch = {.stream = stream, .jobs = jobs, .count = count};
	GxScope scope;
	bool done;

	gx_scope_begin(&scope, NULL);
	done = gx_execute(&scope, &batch);
	if (batch.broken != NULL)
	{
		printf("Bail out! %s\n", batch.broken);
		exit(1);
	}
	for (int i = 0; i < count; i++)
	{
		GxBuffer reply = jobs[i]->reply;

		gx_buffer_init(&jobs[i]->reply);
		if (done)
			gx_sink_write(&jobs[i]->reply.sink, reply.bytes, reply.sink.size);
	}
	memcpy(unit_message, scope.message, sizeof scope.message);
	end_scope(&scope);
	return scope.error;
}
