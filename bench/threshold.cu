/*
 * threshold.cu
 *	  Measures the share of a partition from which migrating it is faster than reading it in place.
 *
 * A step reads scattered runs from partitions that have no frame, through the engine's own paging.
 * The share that it reads grows until migration wins. Each word is checked. Prints a name, a value
 * and a unit on each line.
 */
#include <stdio.h>

#include <algorithm>

#include "core/clock.h"
#include "memory.cuh"

GX_BEGIN_C
#include "../test/unit/unit.h"
GX_END_C

#define THREADS 256
#define STEP_PARTITIONS 64
#define PARTITIONS (8 * STEP_PARTITIONS)
#define LIMIT ((uint64_t) 256 << 20)
#define SHARES 64 /* steps read so many parts of each partition */
#define REPEATS 5

static constexpr uint64_t partition_words = GX_PARTITION_SIZE / sizeof(uint32_t);

struct Reading
{
	uint32_t first_partition;
	uint32_t run_words;
	uint32_t words; /* of each partition */
};

/* A thread owns one word of a run, and the runs of a partition are scattered. Bound by the bus. */
static __global__ void
read_runs(GxPagedView view, Reading reading, uint32_t *wrong)
{
	uint32_t item = blockIdx.x * THREADS + threadIdx.x;
	uint32_t run = item / reading.run_words;
	uint32_t partition = reading.first_partition + run % STEP_PARTITIONS;
	uint32_t place = run / STEP_PARTITIONS * 2654435761u % (partition_words / reading.run_words);
	uint64_t word =
		partition * partition_words + place * reading.run_words + item % reading.run_words;

	if (*(const uint32_t *) view.at(word * sizeof(uint32_t)) != word)
		*wrong = 1;
}

static void *
build_words(GxDerived *into, void *stream)
{
	uint8_t *bytes;
	GxPaged *paged =
		gx_paged_create((GxCudaStream *) stream, into, PARTITIONS * GX_PARTITION_SIZE, &bytes);

	CHECK(!gx_paged_fits(paged), "the data fits");
	for (uint32_t word = 0; word < PARTITIONS * partition_words; word++)
		((uint32_t *) bytes)[word] = word;
	return paged;
}

/* The least seconds of a step. No frame outlasts one. */
static double
time_step(GxCudaStream *stream, GxPaged *paged, GxAccessMode mode, uint32_t run_bytes, int share)
{
	static uint32_t steps;
	int64_t best = INT64_MAX;

	for (int repeat = 0; repeat < REPEATS; repeat++)
	{
		Reading reading = {steps++ * STEP_PARTITIONS % PARTITIONS, run_bytes / 4,
						   (uint32_t) (partition_words / SHARES * share)};
		uint64_t active[PARTITIONS] = {0};
		GxTraffic traffic;

		std::fill_n(active + reading.first_partition, STEP_PARTITIONS, reading.words * 4);
		while (mode == GX_ACCESS_MIGRATE && gx_frames_shrink(false))
			;
		gx_stream_begin(stream, mode);
		gx_paged_frames(stream, paged);

		uint32_t *wrong = gx_staging<uint32_t>(stream, 1);
		int64_t start = gx_now();

		*wrong = 0;
		gx_launch(stream, read_runs, (uint64_t) reading.words * STEP_PARTITIONS / THREADS, THREADS,
				  0, gx_paged_prepare(stream, paged, active), reading, wrong);
		gx_sync(stream);
		best = GX_MIN(best, gx_now() - start);
		CHECK(*wrong == 0, "a word was read wrongly");
		gx_stream_end(stream, &traffic);
		CHECK((mode == GX_ACCESS_MIGRATE ? traffic.zero_copy_bytes : traffic.migrated_bytes) == 0,
			  "a step mixed the modes");
	}
	return (double) best / GX_SECOND;
}

static void
measure(void *)
{
	GxCudaStream *stream = unit_stream();
	GxDerivedKey key = {"words"};
	double step_gigabytes = STEP_PARTITIONS * GX_PARTITION_SIZE / 1e9;

	CHECK(stream != nullptr, "there is no GPU");
	gx_gpu_set_limit(LIMIT);

	GxPaged *paged = (GxPaged *) gx_derive(nullptr, &key, build_words, stream);
	double migrating = time_step(stream, paged, GX_ACCESS_MIGRATE, 128, SHARES / 4);

	printf("Migration\t%g\tGB/s\n", step_gigabytes / migrating);
	for (uint32_t run_bytes : {32, 128, 4096})
	{
		int share = 0;
		double reading;

		do
			reading = time_step(stream, paged, GX_ACCESS_ZERO_COPY, run_bytes, ++share);
		while (reading < migrating && share < SHARES);
		printf("Zero-copy in runs of %u bytes\t%g\tGB/s\n", run_bytes,
			   step_gigabytes * share / SHARES / reading);
		printf("Share at which migration overtakes runs of %u bytes\t%g\t%%\n", run_bytes,
			   100.0 * share / SHARES * migrating / reading);
	}
}

int
main(void)
{
	if (unit_try(measure, nullptr) == GX_OK)
		return 0;
	fprintf(stderr, "threshold: the benchmark failed\n");
	return 1;
}
