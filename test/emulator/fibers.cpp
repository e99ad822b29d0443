/*
 * fibers.cpp
 *	  Runs a block's threads as fibers of the calling host thread.
 *
 * A fiber runs until it must wait. The order of blocks, warps and lanes is pseudo-random, and
 * one warp often runs far ahead of the rest, so that a missing barrier shows. A fiber is made
 * once with makecontext; switches use the compiler's setjmp, which makes no system call.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <memory>

#include "fibers.h"

/* AddressSanitizer would take a jump between stacks for the unwinding of one. */
#define SWITCHES_STACKS __attribute__((noinline, no_sanitize("address")))

__thread dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator
{
namespace
{

constexpr size_t stack_size = 256 * 1024;
constexpr size_t guard_size = 64 * 1024;
constexpr int host = most_threads; /* the place of the launching thread among the contexts */

typedef void *Context[5];

struct Warp
{
	unsigned live;
	unsigned waiting;
	unsigned masks[warp_size];
	Settle settles[warp_size];
	void *seats[warp_size];
};

struct Barrier
{
	int waiting;
	int line;
	Settle settle;
	void *seats[most_threads];
};

struct Machine
{
	Context contexts[most_threads + 1];
	void *stacks[most_threads];
	int made; /* fibers that have a stack */
	int running;
	int live;

	/* A double-ended queue of the fibers that can run. */
	uint16_t ready[most_threads];
	unsigned head;
	unsigned tail;

	Warp warps[most_threads / warp_size];
	Barrier barrier;
	void (*kernel)(void *);
	void *closure;
	uint8_t *shared;
	uint64_t random;

	~Machine()
	{
		for (int i = 0; i < made; i++)
			munmap(stacks[i], stack_size);
	}
};

__thread Machine *machine;

unsigned
next_random()
{
	machine->random = machine->random * 6364136223846793005ull + 1442695040888963407ull;
	return (unsigned) (machine->random >> 33);
}

SWITCHES_STACKS void
jump(Context to)
{
	__builtin_longjmp(to, 1);
}

SWITCHES_STACKS void
switch_to(int next)
{
	if (__builtin_setjmp(machine->contexts[machine->running]) != 0)
		return;
	machine->running = next;
	threadIdx.x = next;
	jump(machine->contexts[next]);
}

/* Gives the processor to the next ready fiber, or back to the host once all have ended. */
void
suspend()
{
	if (machine->head != machine->tail)
		switch_to(machine->ready[machine->head++ % most_threads]);
	else if (machine->live == 0)
		switch_to(host);
	else
		trap("threads wait at different barriers or warp collectives");
}

/* Queues some lanes of a warp in a random order, usually ahead of all others. */
void
wake_lanes(int warp, unsigned lanes)
{
	unsigned dice = next_random();
	bool ahead = dice / warp_size % 8 != 0;

	for (unsigned i = 0; i < warp_size; i++)
	{
		unsigned lane = i ^ (dice % warp_size);

		if ((lanes >> lane & 1) != 0)
			machine->ready[(ahead ? --machine->head : machine->tail++) % most_threads] =
				(uint16_t) (warp * warp_size + lane);
	}
}

void
wake_block()
{
	unsigned warps = (blockDim.x + warp_size - 1) / warp_size;
	unsigned first = next_random() % warps;
	unsigned step = next_random() % 2 == 0 ? 1 : warps - 1;

	for (unsigned i = 0; i < warps; i++)
	{
		int warp = (int) ((first + i * step) % warps);

		wake_lanes(warp, machine->warps[warp].live);
	}
}

/* Ends the meeting that a waiting lane is in, if all have come. */
void
try_settle_warp(int number, int lane)
{
	Warp *warp = &machine->warps[number];
	unsigned lanes = warp->masks[lane] & warp->live;
	void *seats[warp_size];

	if ((warp->waiting & lanes) != lanes)
		return;
	for (int i = 0; i < warp_size; i++)
	{
		seats[i] = nullptr;
		if ((lanes >> i & 1) == 0)
			continue;
		if (warp->masks[i] != warp->masks[lane])
			return;
		if (warp->settles[i] != warp->settles[lane])
			trap("lanes with one mask are in different warp collectives");
		seats[i] = warp->seats[i];
	}
	if (warp->settles[lane] != nullptr)
		warp->settles[lane](seats, warp_size);
	warp->waiting &= ~lanes;
	wake_lanes(number, lanes);
}

void
try_settle_block()
{
	Barrier *barrier = &machine->barrier;

	if (barrier->waiting == 0 || barrier->waiting < machine->live)
		return;
	if (barrier->settle != nullptr)
		barrier->settle(barrier->seats, (int) blockDim.x);
	barrier->waiting = 0;
	wake_block();
}

/* As on a GPU, nobody waits for a thread that has returned. */
void
retire()
{
	int number = machine->running / warp_size;
	Warp *warp = &machine->warps[number];

	warp->live &= ~(1u << lane());
	machine->live--;
	machine->barrier.seats[machine->running] = nullptr;
	for (int i = 0; i < warp_size && warp->waiting != 0; i++)
		if ((warp->waiting >> i & 1) != 0)
			try_settle_warp(number, i);
	try_settle_block();
}

void
fiber_main()
{
	switch_to(host);
	for (;;)
	{
		machine->kernel(machine->closure);
		retire();
		suspend();
	}
}

/* Starts one more fiber, which comes straight back. */
SWITCHES_STACKS void
make_fiber()
{
	int fiber = machine->made++;
	void *stack = mmap(nullptr, stack_size, PROT_READ | PROT_WRITE,
					   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	ucontext_t start;

	if (stack == MAP_FAILED || mprotect(stack, guard_size, PROT_NONE) != 0)
		trap("no memory for a stack");
	machine->stacks[fiber] = stack;
	getcontext(&start);
	start.uc_stack.ss_sp = stack;
	start.uc_stack.ss_size = stack_size - fiber % 61 * 320; /* spread over the cache's sets */
	makecontext(&start, fiber_main, 0);
	machine->running = fiber;
	if (__builtin_setjmp(machine->contexts[host]) == 0)
		setcontext(&start);
}

void
run_block(size_t shared)
{
	int threads = (int) blockDim.x;

	memset(machine->shared, poison, shared);
	machine->live = threads;
	for (int first = 0; first < threads; first += warp_size)
		machine->warps[first / warp_size].live =
			threads - first >= warp_size ? ~0u : (1u << (threads - first)) - 1;
	wake_block();
	suspend();
}

} // namespace

bool
launch(dim3 grid, dim3 block, size_t shared, void (*kernel)(void *), void *closure)
{
	static thread_local std::unique_ptr<Machine> owner(new Machine());

	if (grid.x == 0 || grid.x > INT32_MAX || block.x == 0 || block.x > most_threads ||
		grid.y * grid.z * block.y * block.z != 1 || shared > shared_limit)
		return false;

	machine = owner.get();
	machine->running = host;
	while (machine->made < (int) block.x)
		make_fiber();
	machine->kernel = kernel;
	machine->closure = closure;
	machine->shared = (uint8_t *) malloc(shared + 1); /* exact, so that sanitizers see overruns */
	gridDim = grid;
	blockDim = block;
	threadIdx = blockIdx = dim3(0, 0, 0);

	uint64_t first = next_random() % grid.x;
	uint64_t step = next_random() % 2 == 0 ? 1 : grid.x - 1;

	for (uint64_t i = 0; i < grid.x; i++)
	{
		blockIdx.x = (unsigned) ((first + i * step) % grid.x);
		run_block(shared);
	}
	free(machine->shared);
	return true;
}

void
meet_warp(unsigned mask, Settle settle, void *seat)
{
	int number = machine->running / warp_size;
	Warp *warp = &machine->warps[number];

	if ((mask >> lane() & 1) == 0)
		trap("a lane is missing from its own mask");
	warp->waiting |= 1u << lane();
	warp->masks[lane()] = mask;
	warp->settles[lane()] = settle;
	warp->seats[lane()] = seat;
	try_settle_warp(number, lane());
	suspend();
}

void
meet_block(int line, Settle settle, void *seat)
{
	Barrier *barrier = &machine->barrier;

	if (barrier->waiting++ > 0 && (barrier->line != line || barrier->settle != settle))
	{
		fprintf(stderr, "emulated GPU: barriers at lines %d and %d\n", barrier->line, line);
		trap("threads wait at different barriers");
	}
	barrier->line = line;
	barrier->settle = settle;
	barrier->seats[machine->running] = seat;
	try_settle_block();
	suspend();
}

void
maybe_yield()
{
	if (next_random() % 8 != 0)
		return;
	machine->ready[machine->tail++ % most_threads] = (uint16_t) machine->running;
	suspend();
}

void
trap(const char *problem)
{
	fprintf(stderr, "emulated GPU: block %u, thread %u: %s\n", blockIdx.x, threadIdx.x, problem);
	abort();
}

} // namespace emulator

void *
gx_shared_memory()
{
	return emulator::machine->shared;
}
