/*
 * engine_test.c
 *	  The engine's cache, its threads, and its handling of damaged requests.
 */
#include <unistd.h>

#include "engine/entries.h"
#include "engine/server.h"
#include "unit.h"

#define BLOB_SIZE 100000

typedef struct Message
{
	GxRequestHead head;
	GxRequestIndex index;
	GxId current[2];
	GxRequestSegment segment;
	uint64_t request;
} Message;

typedef struct Opening
{
	Message message;
	size_t size;
	const void *connection;
	GxOutcome outcome;
	uint8_t first_byte;
} Opening;

static const char one_backend;
static const char another_backend;

static Opening
opening(uint64_t blob, double cost, const void *connection)
{
	GxId id = {7, blob};

	return (Opening){{.head = {.nindexes = 1,
							   .ncurrent = 2,
							   .nsegments = 1,
							   .request_size = sizeof(uint64_t),
							   .local_cost = cost},
					  .index = {.name = {1, 2, "."}, .ncurrent = 2, .nsegments = 1},
					  .current = {id},
					  .segment = {.data = {id, BLOB_SIZE}, .rows = 10}},
					 sizeof(Message),
					 connection};
}

static void
open_message(void *arg)
{
	Opening *open = arg;
	uint8_t *body = memcpy(gx_alloc(open->size), &open->message, open->size);
	GxAccessMode mode;
	GxJob job;

	open->outcome = gx_request_open(body, open->size, open->connection, &job, &mode);
	CHECK((const uint8_t *) job.request + job.request_size <= body + open->size,
		  "request overruns");
	if (open->outcome == GX_OUTCOME_DONE && job.nsegments > 0 && job.segments->data.size > 0)
		open->first_byte = job.segments->data.bytes[0];
}

static GxOutcome
outcome_of(Opening open)
{
	CHECK(unit_try(open_message, &open) == GX_OK, "a sound request was refused");
	return open.outcome;
}

static bool
load(uint64_t blob, size_t size)
{
	int fd = gx_shared_create("test", size);
	uint8_t first_byte = (uint8_t) blob;
	bool stored;

	CHECK(outcome_of(opening(blob, 1e9, &one_backend)) == GX_OUTCOME_LOAD, "not asked for");
	CHECK(write(fd, &first_byte, 1) == 1, "could not write");
	stored = gx_cache_store((GxId){7, blob}, fd);
	close(fd);
	return stored;
}

static void
one_backend_loads_a_blob_once_it_is_worthwhile(void)
{
	Opening served = opening(5, 1, &another_backend);

	CHECK(outcome_of(opening(5, 1, &one_backend)) == GX_OUTCOME_COLD, "loaded for a tiny query");
	CHECK(outcome_of(opening(5, 1e6, &another_backend)) == GX_OUTCOME_LOAD, "not asked for");
	CHECK(outcome_of(opening(5, 1e6, &one_backend)) == GX_OUTCOME_COLD, "asked for twice");
	gx_cache_cancel_loads(&another_backend);
	CHECK(!load(5, BLOB_SIZE / 2), "a partial upload was cached");
	CHECK(load(5, BLOB_SIZE + GX_BLOB_SLACK), "not stored");
	CHECK(unit_try(open_message, &served) == GX_OK && served.first_byte == 5, "not served");
}

static void
eviction_spares_what_a_job_uses(void)
{
	Opening held = opening(1, 1, &one_backend);

	gx_cache_set_host_limit(2 * (BLOB_SIZE + GX_BLOB_SLACK));
	CHECK(load(1, BLOB_SIZE + GX_BLOB_SLACK), "not stored");
	open_message(&held);
	for (uint64_t blob = 2; blob < 6; blob++)
		CHECK(load(blob, BLOB_SIZE + GX_BLOB_SLACK), "nothing was evicted");
	CHECK(gx_cache_host_bytes() == 2 * (BLOB_SIZE + GX_BLOB_SLACK), "the limit did not hold");
	CHECK(outcome_of(held) == GX_OUTCOME_DONE, "a pinned blob was evicted");
	CHECK(outcome_of(opening(4, 1, &one_backend)) == GX_OUTCOME_COLD, "an unused blob stayed");
	gx_cache_set_host_limit(UINT64_MAX / 2);
}

static void
damaged_requests_are_refused(void)
{
	int refused = 0;

	CHECK(load(9, BLOB_SIZE + GX_BLOB_SLACK), "not stored");
	for (int i = 0; i < 20000 * unit_scale(); i++)
	{
		Opening open = opening(9, 1, &one_backend);

		for (uint64_t flips = 1 + unit_random(4); flips > 0; flips--)
			((uint8_t *) &open.message)[unit_random(open.size)] ^= 1 << unit_random(8);
		if (unit_random(8) == 0)
			open.size = unit_random(open.size);
		refused += unit_try(open_message, &open) != GX_OK;
		if (i % 1000 == 999)
			gx_cache_clear();
	}
	CHECK(refused > 1000, "only %d were refused", refused);
}

static void *
count_builds(GxDerived *into, void *arg)
{
	int *builds = arg;
	int *value = gx_derived_alloc(into, sizeof *value);

	*value = ++*builds;
	if (*value == 1)
		gx_fail(GX_ERROR_CORRUPT, "the first build fails");
	return value;
}

static void
derive(void *builds)
{
	GxDerivedKey key = {.kind = "test"};

	CHECK(*(int *) gx_derive(NULL, &key, count_builds, builds) == 2, "built again");
}

static void
only_a_finished_structure_is_kept(void)
{
	int builds = 0;

	CHECK(unit_try(derive, &builds) == GX_ERROR_CORRUPT, "the failure was lost");
	CHECK(gx_cache_host_bytes() == 0, "its memory stayed");
	derive(&builds);
	derive(&builds);
}

static int releases;

static void
count_release(GxHolding *holding)
{
	releases++;
}

/* Takes some microseconds, and claims to hold device memory. */
static void *
build_on_device(GxDerived *into, void *microseconds)
{
	GxHolding *holding = gx_derived_alloc(into, sizeof *holding);

	*holding = (GxHolding){.release = count_release, .device_bytes = 1};
	gx_derived_hold(into, holding);
	if (microseconds != NULL)
		usleep(*(int *) microseconds);
	return holding;
}

static void
derive_on_device(void *microseconds)
{
	GxDerivedKey key = {.kind = microseconds != NULL ? "dear" : "cheap"};

	gx_derive(NULL, &key, build_on_device, microseconds);
}

static void
a_dear_structure_outlasts_a_later_cheap_one(void)
{
	unit_try(derive_on_device, &(int){500000});
	unit_try(derive_on_device, NULL);
	CHECK(!gx_cache_evict_device(GX_EVICT_LONG_IDLE), "a structure just used counts as long idle");
	while (!gx_cache_evict_device(GX_EVICT_IDLE))
		usleep(100);
	CHECK(gx_entry_find(gx_derived_id(&(GxDerivedKey){.kind = "dear"})) != NULL,
		  "the dear one went");
	CHECK(gx_cache_evict_device(GX_EVICT_ANY) && releases == 2, "it could not be made to go");
	derive_on_device(NULL);
	CHECK(!gx_cache_evict_device(GX_EVICT_ANY), "a structure in use was evicted");
}

static void
mark_or_fail(void *arg, uint64_t begin, uint64_t end, int thread)
{
	if (arg == NULL && begin >= 500)
		gx_fail(GX_ERROR_OVERFLOW, "a piece fails");
	for (uint64_t i = begin; arg != NULL && i < end; i++)
		((int *) arg)[i] += thread < gx_thread_count();
}

static void
run_loop(void *marks)
{
	gx_parallel_for(10007, 3, mark_or_fail, marks);
}

static void
loops_cover_each_item_once_and_pass_failures_on(void)
{
	int *marks = GX_NEW_ZERO(int, 10007);

	CHECK(unit_try(run_loop, NULL) == GX_ERROR_OVERFLOW, "the failure was lost");
	run_loop(marks);
	for (int i = 0; i < 10007; i++)
		CHECK(marks[i] == 1, "item %d ran %d times", i, marks[i]);
}

int
main(void)
{
	RUN(one_backend_loads_a_blob_once_it_is_worthwhile);
	RUN(eviction_spares_what_a_job_uses);
	RUN(damaged_requests_are_refused);
	RUN(only_a_finished_structure_is_kept);
	RUN(a_dear_structure_outlasts_a_later_cheap_one);
	RUN(loops_cover_each_item_once_and_pass_failures_on);
	return unit_finish();
}
