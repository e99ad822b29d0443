/*
 * engine_test.c
 *	  The engine's cache, its limits on memory, its threads, and its handling of damaged requests.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"
#include "engine/entries.h"
#include "engine/heap.h"
#include "engine/limits.h"
#include "engine/server.h"
#include "unit.h"

/* With its slack, a blob fills whole pages of any size. */
#define BLOB_SIZE (((size_t) 128 << 10) - GX_BLOB_SLACK)
#define MB ((size_t) 1 << 20)

typedef struct Message
{
	GxRequestHead head;
	GxRequestIndex index;
	GxId current[2];
	GxRequestSegment segment;
	uint64_t request;
	uint8_t enclosed[8];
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
	CHECK(outcome_of(opening(5, 1e6, &one_backend)) != GX_OUTCOME_LOAD, "asked for twice");
	usleep(20000);
	CHECK(outcome_of(opening(5, 1e6, &one_backend)) == GX_OUTCOME_COLD, "a late load is awaited");
	gx_cache_cancel_loads(&another_backend);
	CHECK(!load(5, BLOB_SIZE / 2), "a partial upload was cached");
	CHECK(load(5, BLOB_SIZE + GX_BLOB_SLACK), "not stored");
	CHECK(unit_try(open_message, &served) == GX_OK && served.first_byte == 5, "not served");
}

/* What a second backend hears right after the first has been asked for a blob. */
static GxOutcome
outcome_beside_a_load(uint64_t size)
{
	Opening open = opening(8, 1e6, &one_backend);
	GxOutcome outcome;

	open.message.segment.data.size = size;
	CHECK(outcome_of(open) == GX_OUTCOME_LOAD, "not asked for");
	open.connection = &another_backend;
	outcome = outcome_of(open);
	gx_cache_cancel_loads(&one_backend);
	gx_cache_clear();
	return outcome;
}

static void
others_wait_only_for_a_short_load(void)
{
	int tries = 0;

	/* On a busy machine the load can be late already. */
	while (tries < 1000 && outcome_beside_a_load(BLOB_SIZE) != GX_OUTCOME_SOON)
		tries++;
	CHECK(tries < 1000, "a short load is not awaited");
	CHECK(outcome_beside_a_load(64 * MB) == GX_OUTCOME_COLD, "a long load is awaited");
}

static void
an_enclosed_blob_needs_no_load(void)
{
	Opening open = opening(6, 1e6, &one_backend);

	open.message.segment.data.size = sizeof(open.message.enclosed);
	CHECK(outcome_of(open) == GX_OUTCOME_LOAD, "not asked for");
	open.connection = &another_backend;
	open.message.segment.enclosed = true;
	open.message.enclosed[0] = 66;
	CHECK(unit_try(open_message, &open) == GX_OK && open.first_byte == 66, "not served");
	open.message.segment.enclosed = false;
	CHECK(outcome_of(open) == GX_OUTCOME_DONE, "not cached");
	open.message.segment.enclosed = true;
	open.size--;
	CHECK(unit_try(open_message, &open) == GX_ERROR_INVALID, "read past the request's end");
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

static const GxDerivedKey brief_key = {.kind = "brief", .brief = true};

/* The first build asks for its own structure, as another job might meanwhile. */
static void *
build_brief(GxDerived *into, void *arg)
{
	int *builds = arg;
	int *value = gx_derived_alloc(into, sizeof *value);

	*value = ++*builds;
	if (*value == 1)
		CHECK(*(int *) gx_derive(NULL, &brief_key, build_brief, builds) == 2, "no spare was built");
	return value;
}

static void
derive_brief(void *builds)
{
	CHECK(*(int *) gx_derive(NULL, &brief_key, build_brief, builds) == 1, "the spare was kept");
}

static void
no_job_waits_for_a_brief_build(void)
{
	size_t before = gx_entries.count;
	int builds = 0;

	for (int job = 0; job < 2; job++)
		CHECK(unit_try(derive_brief, &builds) == GX_OK && builds == 2, "%d builds", builds);
	CHECK(gx_entries.count == before + 1, "the spare outlived its job");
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

/* Derives the variants that a string has digits for, in one job. */
static void
derive_series(void *variants)
{
	for (const char *digit = variants; *digit != '\0'; digit++)
	{
		GxDerivedKey key = {
			.kind = "copy", .variant = {0, *digit}, .series = {0, *digit / '5' + 1}};

		gx_derive(NULL, &key, build_on_device, NULL);
	}
}

static void
a_structure_replaces_the_unused_ones_of_its_series(void)
{
	gx_cache_clear();
	releases = 0;
	unit_try(derive_series, "127");
	unit_try(derive_series, "21");
	CHECK(releases == 0, "a structure went that was in use, or that nothing replaced");
	unit_try(derive_series, "23");
	CHECK(releases == 1, "%d structures went, not just the first", releases);
	unit_try(derive_series, "4");
	CHECK(releases == 3, "%d structures went, not all but that of the other series", releases);
	gx_cache_clear();
	releases = 0;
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

static void *
copy_number(GxDerived *into, void *number)
{
	return memcpy(gx_derived_alloc(into, sizeof(uint64_t)), number, sizeof(uint64_t));
}

static void
derive_numbers(void *first)
{
	for (uint64_t number = *(uint64_t *) first % 5; number < 8; number++)
	{
		GxDerivedKey key = {.kind = "number", .detail = {0, number}};
		const uint64_t *held = gx_derive(NULL, &key, copy_number, &number);

		if (*(uint64_t *) first % 3 == 0)
			gx_cache_clear();
		CHECK(*held == number, "another entry's value, or a freed one");
	}
}

static void
race_with_eviction(void *arg, uint64_t begin, uint64_t end, int thread)
{
	for (uint64_t job = begin; job < end; job++)
		CHECK(unit_try(derive_numbers, &job) == GX_OK, "job %d failed", (int) job);
}

static void
pins_hold_while_other_threads_evict(void)
{
	gx_parallel_for((uint64_t) 60000 * unit_scale(), 100, race_with_eviction, NULL);
	gx_cache_clear();
	CHECK(gx_entries.count == 0 && gx_cache_host_bytes() == 0, "a pin was left behind");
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

/* Takes a megabyte at a time, in each of the ways that there are. */
static void
take_megabytes(void *count)
{
	void *grown = NULL;

	for (int i = 1; i <= *(int *) count / 3; i++)
	{
		gx_free(gx_alloc(2 * MB));
		gx_alloc_zero(MB);
		gx_count_pinned(MB);
		grown = gx_realloc(grown, i * MB);
	}
}

static void
take_under_limit(void *count)
{
	gx_current_scope()->limit = 32 * MB;
	take_megabytes(count);
}

static void *
build_large(GxDerived *into, void *arg)
{
	gx_free(gx_alloc(64 * MB));
	return gx_derived_alloc(into, 64 * MB);
}

static void
derive_under_limit(void *arg)
{
	gx_current_scope()->limit = 32 * MB;
	gx_derive(NULL, &(GxDerivedKey){.kind = "large"}, build_large, NULL);
	gx_alloc(MB);
}

static void
derive_shown(void *shown)
{
	gx_current_scope()->shown_bytes = shown;
	gx_alloc(2 * MB);
	gx_derive(NULL, &(GxDerivedKey){.kind = "large"}, build_large, NULL);
}

static void
a_backend_is_not_told_of_a_build(void)
{
	atomic_uint_fast64_t shown = 0;

	gx_cache_set_host_limit(32 * MB);
	CHECK(unit_try(derive_shown, &shown) == GX_ERROR_MEMORY, "the limit did not hold");
	gx_cache_set_host_limit(UINT64_MAX / 2);
	CHECK(shown >= 2 * MB && shown < 3 * MB, "it was told of %zu bytes", (size_t) shown);
}

static void
a_job_keeps_to_its_limit(void)
{
	CHECK(unit_try(take_under_limit, &(int){24}) == GX_OK, "freed memory was counted");
	CHECK(unit_try(take_under_limit, &(int){36}) == GX_ERROR_WORK_LIMIT, "the limit did not hold");
	CHECK(unit_try(derive_under_limit, NULL) == GX_OK, "a build was counted");
	CHECK(gx_working_bytes() == 0, "the jobs' memory is still counted");
}

static void
working_memory_evicts_the_cache(void)
{
	gx_cache_set_host_limit(80 * MB);
	CHECK(unit_try(derive_under_limit, NULL) == GX_OK, "not built");
	CHECK(unit_try(take_megabytes, &(int){9}) == GX_OK && gx_cache_host_bytes() >= 64 * MB,
		  "evicted too soon");
	CHECK(unit_try(take_megabytes, &(int){30}) == GX_OK && gx_cache_host_bytes() == 0,
		  "not evicted");
	CHECK(unit_try(take_megabytes, &(int){90}) == GX_ERROR_MEMORY, "the limit did not hold");
	CHECK(gx_heap_spare_bytes() <= 80 * MB, "freed memory passes the limit");
	gx_heap_drop_spares(0);
	CHECK(gx_heap_spare_bytes() == 0, "freed memory cannot be given back");
	gx_cache_set_host_limit(UINT64_MAX / 2);
}

/* Sizes lie on both sides of each of the heap's thresholds. Only the ends of a block are marked. */
static void
blocks_keep_their_contents(void)
{
	uint8_t *blocks[8] = {NULL};
	size_t sizes[8] = {0};

	for (int round = 0; round < 300; round++)
	{
		int i = (int) unit_random(8);
		size_t size = 2 + unit_random((size_t) 1 << (round % 50 == 0 ? 26 : 8 + unit_random(13)));

		if (unit_random(3) == 0 || blocks[i] == NULL)
		{
			gx_free(blocks[i]);
			blocks[i] = gx_alloc_zero(size);
			CHECK(blocks[i][0] == 0 && blocks[i][size - 1] == 0, "not zeroed");
		}
		else
		{
			blocks[i] = gx_realloc(blocks[i], size);
			CHECK(blocks[i][0] == i + 1 && (size < sizes[i] || blocks[i][sizes[i] - 1] == i + 1),
				  "contents lost from %zu to %zu bytes", sizes[i], size);
		}
		blocks[i][0] = blocks[i][size - 1] = (uint8_t) (i + 1);
		sizes[i] = size;
	}
}

/* The limit under a mock root with some files, given as paths and contents, up to a NULL. */
static uint64_t
mock_limit(const char *const *files)
{
	char root[] = "/tmp/gpu_index_cgroup_XXXXXX";
	char path[256];
	uint64_t limit;

	CHECK(mkdtemp(root) != NULL, "no folder");
	for (const char *const *file = files; *file != NULL; file += 2)
	{
		FILE *out;

		snprintf(path, sizeof path, "%s/%s", root, *file);
		for (char *slash = path + sizeof root; (slash = strchr(slash, '/')) != NULL; *slash++ = '/')
		{
			*slash = '\0';
			mkdir(path, S_IRWXU);
		}
		CHECK((out = fopen(path, "w")) != NULL && fputs(file[1], out) >= 0 && fclose(out) == 0,
			  "could not write %s", path);
	}
	limit = gx_cgroup_limit(root);
	for (; *files != NULL; files += 2)
	{
		snprintf(path, sizeof path, "%s/%s", root, *files);
		while (strlen(path) > strlen(root) && remove(path) == 0)
			*strrchr(path, '/') = '\0';
	}
	CHECK(rmdir(root) == 0, "could not remove %s", root);
	return limit;
}

#define MOCK(groups, mounts, ...)                                                                  \
	mock_limit((const char *[]){"proc/self/cgroup", groups, "proc/self/mountinfo",                 \
								("22 1 8:1 / / rw - ext4 /dev/sda1 rw\n" mounts), __VA_ARGS__,     \
								NULL})
#define V2 "30 22 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
#define V1(top)                                                                                    \
	"31 22 0:27 " top " /v1/cpu rw - cgroup cgroup rw,cpu\n"                                       \
	"32 22 0:28 " top " /v1/mem rw - cgroup cgroup rw,blkio,memory\n"

static void
control_groups_limit_memory(void)
{
	CHECK(mock_limit((const char *[]){NULL}) == UINT64_MAX, "without /proc");
	CHECK(MOCK("0::/\n", V2, "cg/memory.max", "1000\n") == 1000, "in a namespace");
	CHECK(MOCK("0::/a\n", V2, "cg/a/memory.max", "max\n") == UINT64_MAX, "without a limit");
	CHECK(MOCK("0::/a/b:c\n", V2, "cg/a/b:c/memory.max", "500\n", "cg/a/memory.max", "700\n") ==
			  500,
		  "under its own limit");
	CHECK(MOCK("0::/a/b\n", V2, "cg/a/b/memory.max", "max\n", "cg/a/memory.max", "700\n",
			   "cg/c/memory.max", "1\n") == 700,
		  "under an ancestor's");
	CHECK(MOCK("5:cpu:/x\n4:blkio,memory:/a\n0::/\n", V1("/") V2, "v1/mem/a/memory.limit_in_bytes",
			   "8589934592\n", "v1/mem/memory.limit_in_bytes", "9223372036854771712\n",
			   "v1/cpu/a/memory.limit_in_bytes", "1\n") == 8589934592,
		  "in version 1 beside version 2");
	CHECK(MOCK("4:memory:/docker/3f\n", V1("/docker/3f"), "v1/mem/memory.limit_in_bytes",
			   "900\n") == 900,
		  "with its group at the top of the mount");
	CHECK(MOCK("4:memory:/pod/3f\n", V1("/pod"), "v1/mem/3f/memory.limit_in_bytes", "800\n") == 800,
		  "with its parent there");
	CHECK(MOCK("nonsense\n0::/\n", "- -\n" V2, "cg/memory.max", "") == UINT64_MAX, "with nonsense");
}

/* An index without a file has been dropped; here, all but every tenth. */
static void
tidying_reaches_all_of_a_large_cache(void)
{
	const uint32_t count = 20000;
	int calls = 0;

	for (uint32_t i = 0; i < count; i++)
	{
		GxRequestIndex index = {.name = {3, i}, .ncurrent = 1};
		GxCacheEntry *entry = gx_entry_add((GxId){8, i}, "segment", 0);

		snprintf(index.name.path, sizeof index.name.path, "%s",
				 i % 10 == 0 ? "/proc/self/exe" : "no such file");
		gx_cache_note_index(&index, &entry->id);
		entry->is_blob = true;
		entry->ready = true;
		entry->index = index.name;
		entry->used_at -= 10 * GX_SECOND;
	}
	for (; gx_entries.count > count / 10 && calls < 100; calls++)
		gx_cache_tidy();
	CHECK(calls > 1, "one call went through everything");
	for (uint32_t i = 0; i < count; i++)
		CHECK((gx_entry_find((GxId){8, i}) != NULL) == (i % 10 == 0), "index %u", i);
}

int
main(void)
{
	RUN(one_backend_loads_a_blob_once_it_is_worthwhile);
	RUN(others_wait_only_for_a_short_load);
	RUN(an_enclosed_blob_needs_no_load);
	RUN(eviction_spares_what_a_job_uses);
	RUN(damaged_requests_are_refused);
	RUN(only_a_finished_structure_is_kept);
	RUN(no_job_waits_for_a_brief_build);
	RUN(a_structure_replaces_the_unused_ones_of_its_series);
	RUN(a_dear_structure_outlasts_a_later_cheap_one);
	RUN(pins_hold_while_other_threads_evict);
	RUN(a_backend_is_not_told_of_a_build);
	RUN(a_job_keeps_to_its_limit);
	RUN(working_memory_evicts_the_cache);
	RUN(blocks_keep_their_contents);
	RUN(control_groups_limit_memory);
	RUN(tidying_reaches_all_of_a_large_cache);
	RUN(loops_cover_each_item_once_and_pass_failures_on);
	return unit_finish();
}
