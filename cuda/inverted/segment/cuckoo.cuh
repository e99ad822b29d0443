/*
 * cuckoo.cuh
 *	  Builds a cuckoo table (core/cuckoo.h) on the GPU.
 *
 * Keys is a small struct whose device operator() gives the GxCuckooKey of each number below the
 * count. That number becomes the key's value. Only the values move while keys compete for slots,
 * so that one 32-bit exchange evicts a key; the rest of each slot is written afterwards.
 *
 * A thread owns a key, and later a slot; warps and blocks share nothing. Bound by atomics and reads
 * at random addresses.
 */
#ifndef GX_INVERTED_SEGMENT_CUCKOO_CUH
#define GX_INVERTED_SEGMENT_CUCKOO_CUH

#include "core/cuckoo.h"
#include "stream.cuh"

#define GX_CUCKOO_THREADS 256
#define GX_CUCKOO_EVICTIONS 64 /* before a key goes to the stash */
#define GX_CUCKOO_ATTEMPTS 16

/* Takes a bucket's first free slot, if it has one. */
static __device__ inline bool
gx_cuckoo_claim(const GxCuckoo &table, uint64_t bucket, uint32_t value)
{
	GxCuckooSlot *slots = table.slots + bucket * GX_CUCKOO_WAYS;

	for (int way = 0; way < GX_CUCKOO_WAYS; way++)
		if (atomicCAS(&slots[way].value, GX_CUCKOO_ABSENT, value) == GX_CUCKOO_ABSENT)
			return true;
	return false;
}

/*
 * A thread places one key, then whichever key that evicted, and so on. Bound by atomics at random
 * addresses. *stashed counts on past the stash's size.
 */
template <typename Keys>
static __global__ void
gx_cuckoo_insert(GxCuckoo table, Keys keys, uint32_t count, uint32_t *stashed)
{
	uint64_t thread = (uint64_t) blockIdx.x * blockDim.x + threadIdx.x;
	uint32_t value = (uint32_t) thread;
	uint64_t left = UINT64_MAX; /* the bucket that the key was evicted from */

	if (thread >= count)
		return;
	for (int evictions = 0;; evictions++)
	{
		GxCuckooHome home = gx_cuckoo_home(&table, keys(value));

		if (gx_cuckoo_claim(table, home.first, value) || gx_cuckoo_claim(table, home.second, value))
			return;
		if (evictions == GX_CUCKOO_EVICTIONS)
			break;
		left = left == home.first ? home.second : home.first;

		uint64_t way = gx_mix(thread * GX_CUCKOO_EVICTIONS + evictions) % GX_CUCKOO_WAYS;

		value = atomicExch(&table.slots[left * GX_CUCKOO_WAYS + way].value, value);
	}

	uint32_t place = atomicAdd(stashed, 1u);

	if (place < GX_CUCKOO_STASH)
		table.slots[(uint64_t) table.buckets * GX_CUCKOO_WAYS + place].value = value;
}

/* A thread writes the key of one slot. Bound by random reads of the keys. */
template <typename Keys>
static __global__ void
gx_cuckoo_label(GxCuckoo table, Keys keys)
{
	uint64_t place = (uint64_t) blockIdx.x * blockDim.x + threadIdx.x;

	if (place >= gx_cuckoo_slot_count(table.buckets) ||
		table.slots[place].value == GX_CUCKOO_ABSENT)
		return;

	GxCuckooKey key = keys(table.slots[place].value);
	GxCuckooSlot slot = gx_cuckoo_home(&table, key).slot;

	if (key.size > GX_CUCKOO_INLINE)
		slot.head |= (uint64_t) (key.bytes - table.text);
	slot.value = table.slots[place].value;
	table.slots[place] = slot;
}

/*
 * Fills a table whose slots, text and buckets are set, with distinct keys that lie after text.
 * Whenever the stash overflows it starts again with other hash functions. Waits for the stream.
 */
template <typename Keys>
static void
gx_cuckoo_build(GxCudaStream *stream, GxCuckoo *table, Keys keys, uint32_t count, uint64_t salt)
{
	uint64_t slots = gx_cuckoo_slot_count(table->buckets);
	uint32_t *stashed = gx_scratch<uint32_t>(stream, 1);
	uint32_t *answer = gx_staging<uint32_t>(stream, 1);

	for (int attempt = 0; attempt < GX_CUCKOO_ATTEMPTS; attempt++)
	{
		table->seed = gx_cuckoo_seed(salt, attempt);
		gx_fill(stream, table->slots, 0xFF, slots * sizeof(GxCuckooSlot));
		gx_fill(stream, stashed, 0, sizeof(*stashed));
		gx_launch(stream, gx_cuckoo_insert<Keys>, GX_CEIL_DIV((uint64_t) count, GX_CUCKOO_THREADS),
				  GX_CUCKOO_THREADS, 0, *table, keys, count, stashed);
		gx_launch(stream, gx_cuckoo_label<Keys>, GX_CEIL_DIV(slots, GX_CUCKOO_THREADS),
				  GX_CUCKOO_THREADS, 0, *table, keys);
		gx_copy(stream, answer, stashed, sizeof(*stashed));
		gx_sync(stream);
		table->stashed = *answer;
		if (table->stashed <= GX_CUCKOO_STASH)
			return;
	}
	gx_fail(GX_ERROR_CORRUPT, "a segment lists the same term many times");
}

#endif
