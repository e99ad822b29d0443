/*
 * vocabulary.cu
 *	  Tests every word of a large vocabulary for typos, where the trie would leave too many to
 *	  visit.
 *
 * A thread owns a word. The words are in order, so those of a warp mostly fail at the same
 * character. Bound by the launch and the wait for it.
 */
#include "core/inverted/vocabulary.h"
#include "inverted/batch.cuh"

#define THREADS 256

/* Each word ends where the next begins. */
struct DeviceWords
{
	const uint32_t *starts;
	const uint8_t *bytes;
};

struct Copying
{
	GxCudaStream *stream;
	const GxInvScan *scan;
};

static __global__ void
__launch_bounds__(THREADS)
	test_words(DeviceWords words, uint32_t count, const GxInvAutomaton sought, uint32_t *nfound,
			   GxInvFoundWord *found)
{
	__shared__ GxInvAutomaton automaton;
	uint32_t number = blockIdx.x * THREADS + threadIdx.x;

	for (uint32_t i = threadIdx.x; i < sizeof(sought) / sizeof(uint64_t); i += THREADS)
		((uint64_t *) &automaton)[i] = ((const uint64_t *) &sought)[i];
	__syncthreads();
	if (number >= count)
		return;

	uint32_t start = words.starts[number];
	uint32_t distance =
		gx_inv_typo_finish(&automaton, gx_inv_typo_start(&automaton),
						   {words.bytes + start, words.starts[number + 1] - start}, 0);

	if (distance == GX_INV_TOO_FAR)
		return;

	uint32_t place = atomicAdd(nfound, 1u);

	if (place < GX_INV_MAX_SCANNED)
		found[place] = {number, distance};
}

static void *
copy_words(GxDerived *into, void *arg)
{
	GxCudaStream *stream = ((const Copying *) arg)->stream;
	const GxInvScan *scan = ((const Copying *) arg)->scan;
	DeviceWords *words = (DeviceWords *) gx_derived_alloc(into, sizeof(DeviceWords));
	uint32_t *starts = GX_NEW(uint32_t, (size_t) scan->nwords + 1);
	uint32_t *device_starts = gx_resident<uint32_t>(stream, into, (size_t) scan->nwords + 1);

	starts[0] = 0;
	for (uint32_t i = 0; i < scan->nwords; i++)
		starts[i + 1] = starts[i] + scan->words[i].size;

	uint8_t *bytes = gx_resident<uint8_t>(stream, into, starts[scan->nwords]);

	gx_copy(stream, device_starts, starts, ((size_t) scan->nwords + 1) * sizeof(uint32_t));
	gx_copy(stream, bytes, scan->words[0].bytes, starts[scan->nwords]);
	gx_sync(stream);
	gx_free(starts);
	*words = {device_starts, bytes};
	return words;
}

const GxInvFoundWord *
gx_inv_scan_words(void *arg, const GxInvScan *scan, uint32_t *count)
{
	GxCudaStream *stream = (GxCudaStream *) arg;
	const GxInvWord *last = &scan->words[scan->nwords - 1];
	uint64_t size = (uint64_t) (last->bytes - scan->words[0].bytes) + last->size;
	GxDerivedKey key = *scan->key;
	Copying copying = {stream, scan};

	if (size > UINT32_MAX || size + scan->nwords * sizeof(uint32_t) > gx_gpu_usage().limit / 8)
		return nullptr;
	key.kind = "spellings on the GPU";

	const DeviceWords *words =
		(const DeviceWords *) gx_derive(scan->job, &key, copy_words, &copying);
	uint32_t *nfound = gx_scratch<uint32_t>(stream, 1);
	uint32_t *staged = gx_staging<uint32_t>(stream, 1);
	size_t mark = gx_staging_mark(stream);
	GxInvFoundWord *found = gx_staging<GxInvFoundWord>(stream, GX_INV_MAX_SCANNED);

	gx_fill(stream, nfound, 0, sizeof(uint32_t));
	gx_launch(stream, test_words, GX_CEIL_DIV(scan->nwords, THREADS), THREADS, 0, *words,
			  scan->nwords, *scan->automaton, nfound, found);
	gx_copy(stream, staged, nfound, sizeof(uint32_t));
	gx_sync(stream);
	*count = *staged;

	GxInvFoundWord *copy =
		*count > GX_INV_MAX_SCANNED ? nullptr : GX_NEW(GxInvFoundWord, *count + 1);

	if (copy != nullptr)
		memcpy(copy, found, *count * sizeof(GxInvFoundWord));
	gx_staging_release(stream, mark);
	return copy;
}
