/*
 * collectives.h
 *	  Barriers and warp intrinsics, and the fold that CUB's scans and reductions also use.
 */
#ifndef GX_EMULATOR_COLLECTIVES_H
#define GX_EMULATOR_COLLECTIVES_H

#include <functional>

#include "fibers.h"

namespace emulator
{

/* One thread's seat at a fold over the threads that meet, in order. */
template <typename T, typename Op>
struct Fold
{
	Op op;
	T input;
	T before; /* undefined for the first thread */
	T through;
	T total;

	Fold(T input, Op op) : op(op), input(input)
	{
	}

	static void settle(void *const *seats, int count)
	{
		T sum = undefined<T>();
		bool first = true;

		for (int i = 0; i < count; i++)
			if (Fold *seat = (Fold *) seats[i])
			{
				seat->before = sum;
				seat->through = sum = first ? seat->input : seat->op(sum, seat->input);
				first = false;
			}
		for (int i = 0; i < count; i++)
			if (Fold *seat = (Fold *) seats[i])
				seat->total = sum;
	}
};

template <typename T, typename Op>
Fold<T, Op>
fold_warp(unsigned mask, T input, Op op)
{
	Fold<T, Op> seat(input, op);

	meet_warp(mask, seat.settle, &seat);
	return seat;
}

template <typename T, typename Op>
Fold<T, Op>
fold_block(int line, T input, Op op)
{
	Fold<T, Op> seat(input, op);

	meet_block(line, seat.settle, &seat);
	return seat;
}

template <typename T>
struct Shuffle
{
	T input;
	int source;
	T output;

	static void settle(void *const *seats, int count)
	{
		for (int i = 0; i < count; i++)
			if (Shuffle *seat = (Shuffle *) seats[i])
			{
				Shuffle *source = (Shuffle *) seats[seat->source];

				seat->output = source != nullptr ? source->input : undefined<T>();
			}
	}
};

/* Reads from a lane of the caller's group of width lanes, or from itself if there is none such. */
template <typename T>
T
shuffle(unsigned mask, T value, int source, int width)
{
	Shuffle<T> seat = {
		value, source < 0 || source >= width ? lane() : lane() / width * width + source, value};

	meet_warp(mask, seat.settle, &seat);
	return seat.output;
}

template <typename T>
struct Match
{
	T input;
	unsigned peers;

	static void settle(void *const *seats, int count)
	{
		for (int i = 0; i < count; i++)
			for (int j = 0; j < count && seats[i] != nullptr; j++)
				if (seats[j] != nullptr &&
					((Match *) seats[i])->input == ((Match *) seats[j])->input)
					((Match *) seats[i])->peers |= 1u << j;
	}
};

} // namespace emulator

inline void
__syncthreads(int line = __builtin_LINE())
{
	emulator::meet_block(line, nullptr, nullptr);
}

inline int
__syncthreads_count(int test, int line = __builtin_LINE())
{
	return emulator::fold_block(line, test != 0 ? 1 : 0, std::plus<int>()).total;
}

inline int
__syncthreads_or(int test, int line = __builtin_LINE())
{
	return __syncthreads_count(test, line) != 0;
}

inline int
__syncthreads_and(int test, int line = __builtin_LINE())
{
	return __syncthreads_count(!test, line) == 0;
}

inline void
__syncwarp(unsigned mask = ~0u)
{
	emulator::meet_warp(mask, nullptr, nullptr);
}

inline unsigned
__ballot_sync(unsigned mask, int test)
{
	return emulator::fold_warp(mask, test != 0 ? 1u << emulator::lane() : 0,
							   std::bit_or<unsigned>())
		.total;
}

inline int
__any_sync(unsigned mask, int test)
{
	return __ballot_sync(mask, test) != 0;
}

inline int
__all_sync(unsigned mask, int test)
{
	return __ballot_sync(mask, !test) == 0;
}

template <typename T>
T
__shfl_sync(unsigned mask, T value, int source, int width = emulator::warp_size)
{
	return emulator::shuffle(mask, value, source & (width - 1), width);
}

template <typename T>
T
__shfl_up_sync(unsigned mask, T value, unsigned delta, int width = emulator::warp_size)
{
	return emulator::shuffle(mask, value, emulator::lane() % width - (int) delta, width);
}

template <typename T>
T
__shfl_down_sync(unsigned mask, T value, unsigned delta, int width = emulator::warp_size)
{
	return emulator::shuffle(mask, value, emulator::lane() % width + (int) delta, width);
}

template <typename T>
T
__shfl_xor_sync(unsigned mask, T value, int bits, int width = emulator::warp_size)
{
	return emulator::shuffle(mask, value, (emulator::lane() % width) ^ bits, width);
}

template <typename T>
unsigned
__match_any_sync(unsigned mask, T value)
{
	emulator::Match<T> seat = {value, 0};

	emulator::meet_warp(mask, seat.settle, &seat);
	return seat.peers;
}

#endif
