/*
 * fibers.h
 *	  The emulator's threads, and the meetings on which barriers and collectives are built.
 */
#ifndef GX_EMULATOR_FIBERS_H
#define GX_EMULATOR_FIBERS_H

#include <stddef.h>
#include <stdint.h>

struct dim3
{
	unsigned x, y, z;

	constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z)
	{
	}
};

extern __thread dim3 threadIdx, blockIdx, blockDim, gridDim;

/* The running block's dynamic shared memory. */
void *gx_shared_memory();

namespace emulator
{

constexpr int warp_size = 32;
constexpr int most_threads = 1024;
constexpr size_t shared_limit = 64 * 1024; /* that of the oldest GPU supported */
constexpr int poison = 0xA5;			   /* the byte in memory that nothing has written */

/* Runs a one-dimensional grid. Returns false if a GPU would refuse it. */
bool launch(dim3 grid, dim3 block, size_t shared, void (*kernel)(void *), void *closure);

/*
 * Settles a meeting. seats[i] is what thread i of the warp or block brought, or NULL if that
 * thread takes no part.
 */
typedef void (*Settle)(void *const *seats, int count);

/*
 * Waits for the live lanes of mask, or for the block's live threads; the last to come calls
 * settle. Aborts if they do not all come to the same kind of meeting, or to the same barrier.
 */
void meet_warp(unsigned mask, Settle settle, void *seat);
void meet_block(int line, Settle settle, void *seat);

/* Lets the block's other threads run, once in a while. */
void maybe_yield();

/* Aborts with a message that names the running thread. */
[[noreturn]] void trap(const char *problem);

inline int
lane()
{
	return (int) (threadIdx.x % warp_size);
}

/* A value that a kernel must not rely on. */
template <typename T>
T
undefined()
{
	T value;

	__builtin_memset((void *) &value, poison, sizeof(value));
	return value;
}

} // namespace emulator

#endif
