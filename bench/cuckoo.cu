/*
 * cuckoo.cu
 *	  Measures the term table: how fast it is built, and how fast it finds string keys.
 *
 *	  cuckoo [KEYS]		KEYS defaults to 50 million
 *
 * Every key is looked up once, from its own copy and in scrambled order, and so is a near miss of
 * it. Each answer is checked. Prints a name, a value and a unit on each line.
 */
#include <stdio.h>
#include <stdlib.h>

#include <algorithm>

#include "inverted/segment/cuckoo.cuh"

GX_BEGIN_C
#include "../test/unit/unit.h"
GX_END_C

#define THREADS 256
#define REPEATS 5
#define DIGITS 6 /* letters that spell a key's number, in base 32 */

/* Keys of some range of sizes, packed one after another. */
struct Keys
{
	uint8_t *bytes;
	uint32_t *starts;

	__device__ GxCuckooKey operator()(uint32_t i) const
	{
		return {bytes + starts[i], starts[i + 1] - starts[i]};
	}
};

struct Shape
{
	const char *name;
	uint32_t shortest;
	uint32_t longest;
};

static uint32_t key_count = 50000000;

/* The key at a place in the scrambled order. The factor is a prime above any count. */
GX_INLINE uint32_t
scrambled(uint64_t place, uint32_t count)
{
	return (uint32_t) (place * 2654435761u % count);
}

GX_INLINE uint32_t
key_size(Shape shape, uint32_t number)
{
	return shape.shortest + (uint32_t) (gx_mix(number) % (shape.longest - shape.shortest + 1));
}

/* A thread spells one key: random letters, and then its number. A near miss ends differently. */
static __global__ void
spell_keys(Keys keys, uint32_t count, bool scramble, bool miss)
{
	uint32_t i = blockIdx.x * THREADS + threadIdx.x;

	if (i >= count)
		return;

	uint32_t number = scramble ? scrambled(i, count) : i;
	uint32_t size = keys(i).size;
	uint8_t *bytes = keys.bytes + keys.starts[i];

	for (uint32_t at = 0; at < size; at++)
		bytes[at] = (uint8_t) ('A' + (at + DIGITS < size ? gx_mix(number * 64ull + at)
														 : number >> 5 * (size - 1 - at)) %
										 32);
	bytes[size - 1] += miss ? 32 : 0;
}

/* A thread finds one key. Bound by random reads. */
static __global__ void
find_keys(GxCuckoo table, Keys keys, uint32_t count, uint32_t *values)
{
	uint32_t i = blockIdx.x * THREADS + threadIdx.x;

	if (i < count)
		values[i] = gx_cuckoo_find(&table, keys(i));
}

static __global__ void
check_values(const uint32_t *values, uint32_t count, bool miss, uint32_t *wrong)
{
	uint32_t i = blockIdx.x * THREADS + threadIdx.x;

	if (i < count && values[i] != (miss ? GX_CUCKOO_ABSENT : scrambled(i, count)))
		*wrong = 1;
}

static uint64_t
blocks()
{
	return GX_CEIL_DIV(key_count, THREADS);
}

static Keys
make_keys(GxCudaStream *stream, Shape shape, bool scramble)
{
	uint32_t *starts = GX_NEW(uint32_t, key_count + 1);

	starts[0] = 0;
	for (uint32_t i = 0; i < key_count; i++)
		starts[i + 1] = starts[i] + key_size(shape, scramble ? scrambled(i, key_count) : i);

	Keys keys = {gx_scratch<uint8_t>(stream, starts[key_count]),
				 gx_scratch<uint32_t>(stream, key_count + 1)};

	gx_copy(stream, keys.starts, starts, (key_count + 1) * sizeof(uint32_t));
	gx_launch(stream, spell_keys, blocks(), THREADS, 0, keys, key_count, scramble, false);
	gx_sync(stream);
	gx_free(starts);
	return keys;
}

/* Prints the median rate at which work gets through the keys. */
template <typename Work>
static void
measure(GxCudaStream *stream, const char *action, Shape shape, Work work)
{
	float times[REPEATS];
	cudaEvent_t start;
	cudaEvent_t end;

	GX_CUDA(cudaEventCreate(&start));
	GX_CUDA(cudaEventCreate(&end));
	for (float &time : times)
	{
		GX_CUDA(cudaEventRecord(start, stream->handle));
		work();
		GX_CUDA(cudaEventRecord(end, stream->handle));
		gx_sync(stream);
		GX_CUDA(cudaEventElapsedTime(&time, start, end));
	}
	GX_CUDA(cudaEventDestroy(start));
	GX_CUDA(cudaEventDestroy(end));
	std::sort(times, times + REPEATS);
	printf("%s, %s\t%.2f\tG keys/s\n", action, shape.name, key_count / (times[REPEATS / 2] * 1e6));
}

static void
measure_shape(GxCudaStream *stream, Shape shape)
{
	size_t mark = gx_scratch_mark(stream);
	Keys keys = make_keys(stream, shape, false);
	Keys sought = make_keys(stream, shape, true);
	uint32_t buckets = gx_cuckoo_bucket_count(key_count);
	GxCuckoo table = {gx_scratch<GxCuckooSlot>(stream, gx_cuckoo_slot_count(buckets)), keys.bytes,
					  0, buckets};
	uint32_t *values = gx_scratch<uint32_t>(stream, key_count);
	uint32_t *wrong = gx_staging<uint32_t>(stream, 1);

	*wrong = 0;
	measure(stream, "build", shape, [&] { gx_cuckoo_build(stream, &table, keys, key_count, 1); });
	for (bool miss : {false, true})
	{
		gx_launch(stream, spell_keys, blocks(), THREADS, 0, sought, key_count, true, miss);
		measure(stream, miss ? "miss" : "find", shape,
				[&] {
					gx_launch(stream, find_keys, blocks(), THREADS, 0, table, sought, key_count,
							  values);
				});
		gx_launch(stream, check_values, blocks(), THREADS, 0, values, key_count, miss, wrong);
	}
	gx_sync(stream);
	CHECK(*wrong == 0, "a lookup gave the wrong answer");
	gx_scratch_release(stream, mark);
}

static void
measure_shapes(void *)
{
	GxCudaStream *stream = unit_stream();
	GxTraffic traffic;

	CHECK(stream != nullptr, "there is no GPU");
	gx_stream_begin(stream, GX_ACCESS_HYBRID);
	measure_shape(stream, {"keys of 6 to 11 bytes", DIGITS, GX_CUCKOO_INLINE});
	measure_shape(stream, {"keys of 12 to 24 bytes", GX_CUCKOO_INLINE + 1, 24});
	gx_stream_end(stream, &traffic);
}

int
main(int argc, char **argv)
{
	long count = argc > 1 ? strtol(argv[1], nullptr, 10) : key_count;

	if (count < 1 || count > 150000000)
	{
		fprintf(stderr, "usage: cuckoo [KEYS], with 1 to 150000000 keys\n");
		return 2;
	}
	key_count = (uint32_t) count;
	if (unit_try(measure_shapes, nullptr) == GX_OK)
		return 0;
	fprintf(stderr, "cuckoo: the benchmark failed\n");
	return 1;
}
