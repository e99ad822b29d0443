/*
 * intrinsics.h
 *	  CUDA's qualifiers, vector types, atomics and one-thread intrinsics.
 */
#ifndef GX_EMULATOR_INTRINSICS_H
#define GX_EMULATOR_INTRINSICS_H

#include <math.h>
#include <string.h>

#include <type_traits>

#include "collectives.h"

#define __host__
#define __device__
#define __global__
#define __grid_constant__
#define __noinline__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static thread_local

/* The vector types, aligned as on a GPU. */
#define GX_EMULATED_PAIR(name, T)                                                                  \
	struct alignas(2 * sizeof(T)) name                                                             \
	{                                                                                              \
		T x, y;                                                                                    \
	};                                                                                             \
	inline name make_##name(T x, T y)                                                              \
	{                                                                                              \
		return {x, y};                                                                             \
	}
#define GX_EMULATED_QUAD(name, T)                                                                  \
	struct alignas(4 * sizeof(T)) name                                                             \
	{                                                                                              \
		T x, y, z, w;                                                                              \
	};                                                                                             \
	inline name make_##name(T x, T y, T z, T w)                                                    \
	{                                                                                              \
		return {x, y, z, w};                                                                       \
	}

GX_EMULATED_PAIR(int2, int)
GX_EMULATED_PAIR(uint2, unsigned)
GX_EMULATED_PAIR(ulonglong2, unsigned long long)
GX_EMULATED_QUAD(int4, int)
GX_EMULATED_QUAD(uint4, unsigned)

namespace emulator
{

/* Keeps an argument out of template deduction. */
template <typename T>
using Same = typename std::common_type<T>::type;

template <typename To, typename From>
To
reinterpret(From from)
{
	To to;

	memcpy(&to, &from, sizeof(to));
	return to;
}

/* Replaces *address by change(*address), and returns the old value. */
template <typename T, typename Change>
T
atomic(T *address, Change change)
{
	static_assert(sizeof(T) >= 4 && !std::is_same<T, unsigned long>::value,
				  "CUDA has no atomics on this type");
	T old = *address;
	T next;

	maybe_yield();
	do
		next = change(old);
	while (
		!__atomic_compare_exchange(address, &old, &next, true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
	return old;
}

} // namespace emulator

template <typename A, typename B>
std::common_type_t<A, B>
min(A a, B b)
{
	return (std::common_type_t<A, B>) a < (std::common_type_t<A, B>) b ? a : b;
}

template <typename A, typename B>
std::common_type_t<A, B>
max(A a, B b)
{
	return (std::common_type_t<A, B>) a > (std::common_type_t<A, B>) b ? a : b;
}

#define GX_EMULATED_ATOMIC(name, result)                                                           \
	template <typename T>                                                                          \
	T name(T *address, emulator::Same<T> value)                                                    \
	{                                                                                              \
		return emulator::atomic(address, [=](T old) -> T { return result; });                      \
	}

/* clang-format off */
GX_EMULATED_ATOMIC(atomicAdd, old + value)
GX_EMULATED_ATOMIC(atomicSub, old - value)
GX_EMULATED_ATOMIC(atomicAnd, old & value)
GX_EMULATED_ATOMIC(atomicOr, old | value)
GX_EMULATED_ATOMIC(atomicMin, min(old, value))
GX_EMULATED_ATOMIC(atomicMax, max(old, value))
GX_EMULATED_ATOMIC(atomicExch, value)
GX_EMULATED_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
/* clang-format on */

template <typename T>
T
atomicCAS(T *address, emulator::Same<T> expected, emulator::Same<T> value)
{
	return emulator::atomic(address, [=](T old) { return old == expected ? value : old; });
}

/* Loads with a cache hint. A GPU faults on a misaligned one. */
template <typename T>
T
__ldg(const T *address)
{
	if ((uintptr_t) address % alignof(T) != 0)
		emulator::trap("misaligned address");
	return *address;
}

#define __ldcg __ldg
#define __ldcs __ldg

inline void
__threadfence()
{
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	emulator::maybe_yield();
}

#define __popc __builtin_popcount
#define __popcll __builtin_popcountll
#define __ffs __builtin_ffs
#define __ffsll __builtin_ffsll

inline int
__clz(int value)
{
	return value == 0 ? 32 : __builtin_clz(value);
}

inline int
__clzll(long long value)
{
	return value == 0 ? 64 : __builtin_clzll(value);
}

inline unsigned
__umulhi(unsigned a, unsigned b)
{
	return (unsigned) ((uint64_t) a * b >> 32);
}

inline unsigned
__funnelshift_lc(unsigned low, unsigned high, unsigned shift)
{
	return (unsigned) (((uint64_t) high << 32 | low) << (shift < 32 ? shift : 32) >> 32);
}

inline unsigned
__funnelshift_r(unsigned low, unsigned high, unsigned shift)
{
	return (unsigned) (((uint64_t) high << 32 | low) >> shift % 32);
}

#define __float_as_uint emulator::reinterpret<unsigned, float>
#define __uint_as_float emulator::reinterpret<float, unsigned>

#endif
