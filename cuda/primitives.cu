/*
 * primitives.cu
 *	  CUB's device-wide algorithms on a stream's scratch. They are slow to compile, so they are
 *	  instantiated here alone.
 */
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "primitives.cuh"

/* Asks an algorithm how much storage it wants, and runs it with that. */
template <typename Algorithm>
static void
run_with_storage(GxCudaStream *stream, Algorithm algorithm)
{
	size_t mark = gx_scratch_mark(stream);
	size_t size = 0;

	GX_CUDA(algorithm(nullptr, size));
	GX_CUDA(algorithm(gx_scratch_bytes(stream, size), size));
	gx_scratch_release(stream, mark);
}

/* Brings a sort's result back from the spare buffer, if it ended there. */
template <typename T>
static void
settle(GxCudaStream *stream, T *array, cub::DoubleBuffer<T> &buffer, size_t count)
{
	if (buffer.Current() != array)
		gx_copy(stream, array, buffer.Current(), count * sizeof(T));
}

void
gx_sort(GxCudaStream *stream, uint64_t *keys, size_t count, int end_bit)
{
	if (count < 2 || end_bit == 0)
		return;

	size_t mark = gx_scratch_mark(stream);
	cub::DoubleBuffer<uint64_t> buffer(keys, gx_scratch<uint64_t>(stream, count));

	run_with_storage(stream,
					 [&](void *storage, size_t &size)
					 {
						 return cub::DeviceRadixSort::SortKeys(storage, size, buffer, count, 0,
															   end_bit, stream->handle);
					 });
	settle(stream, keys, buffer, count);
	gx_scratch_release(stream, mark);
}

template <typename Key>
static void
sort_pairs(GxCudaStream *stream, Key *keys, uint32_t *values, size_t count, int end_bit)
{
	if (count < 2 || end_bit == 0)
		return;

	size_t mark = gx_scratch_mark(stream);
	cub::DoubleBuffer<Key> key_buffer(keys, gx_scratch<Key>(stream, count));
	cub::DoubleBuffer<uint32_t> value_buffer(values, gx_scratch<uint32_t>(stream, count));

	run_with_storage(stream,
					 [&](void *storage, size_t &size)
					 {
						 return cub::DeviceRadixSort::SortPairs(storage, size, key_buffer,
																value_buffer, count, 0, end_bit,
																stream->handle);
					 });
	settle(stream, keys, key_buffer, count);
	settle(stream, values, value_buffer, count);
	gx_scratch_release(stream, mark);
}

void
gx_sort_pairs(GxCudaStream *stream, uint32_t *keys, uint32_t *values, size_t count, int end_bit)
{
	sort_pairs(stream, keys, values, count, end_bit);
}

void
gx_sort_pairs(GxCudaStream *stream, uint64_t *keys, uint32_t *values, size_t count, int end_bit)
{
	sort_pairs(stream, keys, values, count, end_bit);
}

template <typename T>
static void
exclusive_sum(GxCudaStream *stream, const T *in, T *out, size_t count)
{
	run_with_storage(
		stream, [&](void *storage, size_t &size)
		{ return cub::DeviceScan::ExclusiveSum(storage, size, in, out, count, stream->handle); });
}

void
gx_exclusive_sum(GxCudaStream *stream, const uint32_t *in, uint32_t *out, size_t count)
{
	exclusive_sum(stream, in, out, count);
}

void
gx_exclusive_sum(GxCudaStream *stream, const uint64_t *in, uint64_t *out, size_t count)
{
	exclusive_sum(stream, in, out, count);
}
