/*
 * pool.c
 *	  The threads behind gx_parallel_for.
 *
 * The caller works on its own loop, so a loop advances even while every pool thread is busy.
 */
#include "core/clock.h"
#include "engine/host.h"
#include "gpu.h"

/* Where processors are idle, a thread polls this long before it sleeps. Waking takes about as long.
 */
#define POLL_TIME (150 * GX_MICROSECOND)

typedef struct Loop
{
	struct Loop *next;
	GxScope *scope;
	GxRangeBody body;
	void *arg;
	uint64_t count;
	uint64_t grain;
	atomic_uint_fast64_t position;
	atomic_bool failed;
	atomic_int helpers; /* pool threads inside the loop */
} Loop;

static pthread_mutex_t lock = GX_BRIEF_LOCK;
static pthread_cond_t loop_posted = PTHREAD_COND_INITIALIZER;
static pthread_cond_t helper_left = PTHREAD_COND_INITIALIZER;
static Loop *loops;
static atomic_int posted; /* changes with each new loop */
static int thread_count = 1;
static int threads_numbered;
static __thread int thread_number;

static void
take_pieces(void *arg)
{
	Loop *loop = arg;
	uint64_t begin;

	while ((begin = atomic_fetch_add(&loop->position, loop->grain)) < loop->count)
	{
		gx_check_cancel();
		loop->body(loop->arg, begin, GX_MIN(loop->count, begin + loop->grain), thread_number);
	}
}

static void
work_on(Loop *loop)
{
	if (!gx_scope_run(loop->scope, take_pieces, loop))
	{
		loop->failed = true;
		loop->position = loop->count;
	}
}

/* The unfinished loop with the fewest helpers, or NULL. */
static Loop *
neediest_loop(void)
{
	Loop *best = NULL;

	for (Loop *loop = loops; loop != NULL; loop = loop->next)
		if (loop->position < loop->count && (best == NULL || loop->helpers < best->helpers))
			best = loop;
	return best;
}

/* Waits a little for a number to change, and returns whether it has. */
static bool
poll_change(const atomic_int *number, int old)
{
	for (int64_t start = gx_now(); *number == old && gx_now() - start < POLL_TIME;)
		gx_spin();
	return *number != old;
}

static void *
help(void *arg)
{
	bool polls = false;

	pthread_mutex_lock(&lock);
	thread_number = ++threads_numbered;
	for (;;)
	{
		Loop *loop = neediest_loop();
		int seen = posted;

		if (loop == NULL && polls)
		{
			pthread_mutex_unlock(&lock);
			polls = poll_change(&posted, seen);
			pthread_mutex_lock(&lock);
			continue;
		}
		if (loop == NULL)
		{
			pthread_cond_wait(&loop_posted, &lock);
			continue;
		}
		polls = loop->scope->idle;
		loop->helpers++;

		/* Each helper wakes another while work remains, or two where processors are idle. */
		pthread_cond_signal(&loop_posted);
		if (polls)
			pthread_cond_signal(&loop_posted);
		pthread_mutex_unlock(&lock);
		work_on(loop);
		pthread_mutex_lock(&lock);
		if (--loop->helpers == 0)
			pthread_cond_broadcast(&helper_left);
	}
	return NULL;
}

void
gx_pool_start(int threads)
{
	for (; thread_count < threads; thread_count++)
		gx_thread_start("pool", help, NULL);
}

int
gx_thread_count(void)
{
	const GxScope *scope = gx_current_scope();

	return scope != NULL && scope->alone ? 1 : thread_count;
}

bool
gx_threads_are_idle(void)
{
	const GxScope *scope = gx_current_scope();

	return scope != NULL && scope->idle;
}

void
gx_parallel_for(uint64_t count, uint64_t grain, GxRangeBody body, void *arg)
{
	Loop loop = {.scope = gx_current_scope(), .body = body, .arg = arg, .count = count};
	Loop **link = &loops;
	int helpers;

	loop.grain = GX_MAX(GX_MIN(grain, count), 1);
	if (count <= loop.grain || gx_thread_count() == 1)
	{
		take_pieces(&loop);
		return;
	}
	pthread_mutex_lock(&lock);
	loop.next = loops;
	loops = &loop;
	pthread_mutex_unlock(&lock);
	posted++;
	for (uint64_t woken = 1; woken < GX_MIN(GX_CEIL_DIV(count, loop.grain), 5); woken++)
		pthread_cond_signal(&loop_posted);

	work_on(&loop);
	while (loop.scope->idle && (helpers = loop.helpers) > 0 && poll_change(&loop.helpers, helpers))
		continue;

	pthread_mutex_lock(&lock);
	while (*link != &loop)
		link = &(*link)->next;
	*link = loop.next;

	/* The loop lies on this stack, so even a failed one waits for its helpers to leave. */
	while (loop.helpers > 0)
		pthread_cond_wait(&helper_left, &lock);
	pthread_mutex_unlock(&lock);
	if (loop.failed)
		gx_fail_again();
}

typedef struct Pages
{
	volatile uint8_t *bytes;
	size_t size;
} Pages;

static void
touch_some(void *arg, uint64_t begin, uint64_t end, int thread)
{
	for (; begin < end; begin += 4096)
		((Pages *) arg)->bytes[begin] = 0;
}

static void
touch_all(void *arg)
{
	gx_parallel_for(((Pages *) arg)->size, (uint64_t) 4 << 20, touch_some, arg);
}

/* In a scope of its own, which nothing cancels. */
void
gx_touch_pages(void *bytes, size_t size)
{
	GxScope scope;

	gx_scope_begin(&scope, NULL);
	gx_scope_run(&scope, touch_all, &(Pages){bytes, size});
	gx_scope_end(&scope);
}
