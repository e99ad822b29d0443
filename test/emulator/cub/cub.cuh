/*
 * cub.cuh
 *	  The parts of CUB that the kernels use. The headers named as CUB's all lead here.
 */
#ifndef GX_EMULATOR_CUB_CUH
#define GX_EMULATOR_CUB_CUH

#include <algorithm>
#include <iterator>
#include <numeric>
#include <vector>

#include <cuda_runtime.h>

namespace emulator
{

/* Says how much temporary storage an algorithm wants, or runs it if that was given. */
template <typename Body>
cudaError_t
with_storage(void *storage, size_t &size, Body body)
{
	if (storage == nullptr)
		size = 256;
	else
		body();
	return cudaSuccess;
}

template <int Lanes>
struct WarpGroup
{
	static int rank()
	{
		return lane() % Lanes;
	}

	template <typename T, typename Op>
	static Fold<T, Op> fold(T input, Op op)
	{
		return fold_warp((~0u >> (warp_size - Lanes)) << (lane() - rank()), input, op);
	}
};

template <int Threads>
struct BlockGroup
{
	static int rank()
	{
		return (int) threadIdx.x;
	}

	template <typename T, typename Op>
	static Fold<T, Op> fold(T input, Op op)
	{
		if (blockDim.x != Threads)
			trap("a block collective has the wrong number of threads");
		return fold_block(0, input, op);
	}
};

template <typename T, typename Group>
struct Scan
{
	struct TempStorage
	{
	};

	Scan() = default;

	explicit Scan(TempStorage &)
	{
	}

	void InclusiveSum(T input, T &output)
	{
		output = Group::fold(input, std::plus<T>()).through;
	}

	void InclusiveSum(T input, T &output, T &total)
	{
		ExclusiveSum(input, output, total);
		output += input;
	}

	void ExclusiveSum(T input, T &output, T &total)
	{
		auto seat = Group::fold(input, std::plus<T>());

		output = Group::rank() == 0 ? T() : seat.before;
		total = seat.total;
	}

	void ExclusiveSum(T input, T &output)
	{
		T total;

		ExclusiveSum(input, output, total);
	}
};

/* Only the first thread gets the result. */
template <typename T, typename Group>
struct Reduction
{
	struct TempStorage
	{
	};

	Reduction() = default;

	explicit Reduction(TempStorage &)
	{
	}

	template <typename Op>
	T Reduce(T input, Op op)
	{
		T total = Group::fold(input, op).total;

		return Group::rank() == 0 ? total : undefined<T>();
	}

	T Sum(T input)
	{
		return Reduce(input, std::plus<T>());
	}
};

/* The stable order of unsigned keys by a range of their bits. */
template <typename Key>
std::vector<size_t>
radix_order(const Key *keys, size_t count, int begin_bit, int end_bit)
{
	static_assert(std::is_unsigned<Key>::value, "only unsigned keys are emulated");
	uint64_t mask =
		end_bit == begin_bit ? 0 : ~(uint64_t) 0 >> (64 - end_bit + begin_bit) << begin_bit;
	std::vector<size_t> order(count);

	std::iota(order.begin(), order.end(), 0);
	std::stable_sort(order.begin(), order.end(),
					 [=](size_t a, size_t b) { return (keys[a] & mask) < (keys[b] & mask); });
	return order;
}

template <typename T>
void
gather(const std::vector<size_t> &order, const T *in, T *out)
{
	std::transform(order.begin(), order.end(), out, [=](size_t from) { return in[from]; });
}

} // namespace emulator

namespace cub
{

template <typename T, int Lanes = emulator::warp_size>
using WarpScan = emulator::Scan<T, emulator::WarpGroup<Lanes>>;
template <typename T, int Lanes = emulator::warp_size>
using WarpReduce = emulator::Reduction<T, emulator::WarpGroup<Lanes>>;

enum BlockScanAlgorithm
{
	BLOCK_SCAN_RAKING,
	BLOCK_SCAN_WARP_SCANS
};

template <typename T, int Threads, BlockScanAlgorithm = BLOCK_SCAN_RAKING>
using BlockScan = emulator::Scan<T, emulator::BlockGroup<Threads>>;
template <typename T, int Threads>
using BlockReduce = emulator::Reduction<T, emulator::BlockGroup<Threads>>;

template <typename T>
struct DoubleBuffer
{
	T *d_buffers[2];
	int selector = 0;

	DoubleBuffer(T *current, T *alternate) : d_buffers{current, alternate}
	{
	}

	T *Current()
	{
		return d_buffers[selector];
	}

	T *Alternate()
	{
		return d_buffers[selector ^ 1];
	}
};

struct DeviceRadixSort
{
	template <typename Key>
	static cudaError_t SortKeys(void *storage, size_t &size, DoubleBuffer<Key> &keys, size_t count,
								int begin_bit, int end_bit, cudaStream_t)
	{
		return emulator::with_storage(
			storage, size,
			[&]
			{ permute(emulator::radix_order(keys.Current(), count, begin_bit, end_bit), keys); });
	}

	template <typename Key, typename Value>
	static cudaError_t SortPairs(void *storage, size_t &size, DoubleBuffer<Key> &keys,
								 DoubleBuffer<Value> &values, size_t count, int begin_bit,
								 int end_bit, cudaStream_t)
	{
		return emulator::with_storage(storage, size,
									  [&]
									  {
										  std::vector<size_t> order = emulator::radix_order(
											  keys.Current(), count, begin_bit, end_bit);

										  permute(order, keys);
										  permute(order, values);
									  });
	}

  private:
	template <typename T>
	static void permute(const std::vector<size_t> &order, DoubleBuffer<T> &buffer)
	{
		emulator::gather(order, buffer.Current(), buffer.Alternate());
		buffer.selector ^= 1;
	}
};

struct DeviceScan
{
	template <typename In, typename Out>
	static cudaError_t ExclusiveSum(void *storage, size_t &size, In in, Out out, size_t count,
									cudaStream_t)
	{
		return emulator::with_storage(storage, size,
									  [&] {
										  std::exclusive_scan(
											  in, in + count, out,
											  typename std::iterator_traits<In>::value_type());
									  });
	}
};

struct DeviceSelect
{
	template <typename In, typename Out, typename Count>
	static cudaError_t Unique(void *storage, size_t &size, In in, Out out, Count kept, size_t count,
							  cudaStream_t)
	{
		return emulator::with_storage(storage, size,
									  [&] { *kept = std::unique_copy(in, in + count, out) - out; });
	}
};

} // namespace cub

#endif
