/*
 * heap.c
 *	  Maps large blocks one by one, and keeps freed ones in size classes for a few seconds.
 *
 * Faulting fresh pages in can take longer than the job that needs them, so blocks are reused.
 * malloc would do that too, but in each thread's arena, where the memory can be neither counted
 * against a limit nor taken back. It serves only the small blocks.
 */
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "core/bits.h"
#include "core/clock.h"
#include "engine/heap.h"

/* AddressSanitizer guards only what malloc serves. */
#ifdef __SANITIZE_ADDRESS__
#define SMALLEST_MAPPED SIZE_MAX
#else
#define SMALLEST_MAPPED ((size_t) 128 << 10)
#endif

#define LARGEST_SPARE_BITS 25
#define LARGEST_SPARE ((size_t) 1 << LARGEST_SPARE_BITS)
#define MOST_SPARE_BYTES ((uint64_t) 1 << 30)
#define SPARE_LIFE (3 * GX_SECOND)

/* Each doubling of size has 2^CLASS_BITS classes, so a block is at most an eighth too large. */
#define CLASS_BITS 3
#define CLASSES ((LARGEST_SPARE_BITS + 2) << CLASS_BITS)

/* Written over the start of a freed block. */
typedef struct Spare
{
	struct Spare *older;
	size_t size;
	int64_t freed_at;
} Spare;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Spare *spares[CLASSES];
static atomic_uint_fast64_t spare_bytes;

/* The power of two by which sizes near this one are spaced. */
static int
spacing_of(size_t size)
{
	return gx_bit_width(GX_MIN(size, LARGEST_SPARE)) - 1 - CLASS_BITS;
}

size_t
gx_heap_size(size_t size)
{
	if (size < SMALLEST_MAPPED)
		return size;
	return GX_ROUND_UP(size, (size_t) 1 << (size > LARGEST_SPARE ? 16 : spacing_of(size)));
}

static Spare **
class_of(size_t size)
{
	int spacing = spacing_of(size);

	GX_ASSERT(size == gx_heap_size(size) && size <= LARGEST_SPARE);
	return &spares[((size_t) spacing << CLASS_BITS) + (size >> spacing)];
}

static void *
take_spare(size_t size)
{
	Spare **latest = class_of(size);
	Spare *spare;

	pthread_mutex_lock(&lock);
	if ((spare = *latest) != NULL)
	{
		*latest = spare->older;
		spare_bytes -= size;
	}
	pthread_mutex_unlock(&lock);
	return spare;
}

void *
gx_heap_alloc(size_t size, bool zeroed)
{
	void *block;

	if (size < SMALLEST_MAPPED)
		return zeroed ? calloc(1, size) : malloc(size);
	if (size <= LARGEST_SPARE && (block = take_spare(size)) != NULL)
		return zeroed ? memset(block, 0, size) : block;
	block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return block != MAP_FAILED ? block : NULL;
}

void
gx_heap_free(void *block, size_t size)
{
	if (size < SMALLEST_MAPPED)
		free(block);
	else if (size > LARGEST_SPARE || spare_bytes > MOST_SPARE_BYTES)
		munmap(block, size);
	else
	{
		Spare **latest = class_of(size);

		pthread_mutex_lock(&lock);
		*(Spare *) block = (Spare){*latest, size, gx_now()};
		*latest = block;
		spare_bytes += size;
		pthread_mutex_unlock(&lock);
	}
}

void *
gx_heap_resize(void *block, size_t old_size, size_t size)
{
	void *moved;

	if (size == old_size)
		return block;
	if (GX_MAX(size, old_size) < SMALLEST_MAPPED)
		return realloc(block, size);
	if (old_size >= SMALLEST_MAPPED && size > LARGEST_SPARE)
	{
		moved = mremap(block, old_size, size, MREMAP_MAYMOVE);
		return moved != MAP_FAILED ? moved : NULL;
	}
	if ((moved = gx_heap_alloc(size, false)) != NULL)
	{
		memcpy(moved, block, GX_MIN(size, old_size));
		gx_heap_free(block, old_size);
	}
	return moved;
}

uint64_t
gx_heap_spare_bytes(void)
{
	return spare_bytes;
}

/* Takes the blocks that were freed by some time off a class's list. */
static Spare *
cut_spares(Spare **link, int64_t freed_by)
{
	Spare *cut;

	pthread_mutex_lock(&lock);
	while (*link != NULL && (*link)->freed_at > freed_by)
		link = &(*link)->older;
	cut = *link;
	*link = NULL;
	pthread_mutex_unlock(&lock);
	return cut;
}

bool
gx_heap_drop_spares(int64_t idle_time)
{
	int64_t freed_by = gx_now() - idle_time;
	bool dropped = false;

	for (int i = 0; i < CLASSES && spare_bytes > 0; i++)
		for (Spare *older, *spare = cut_spares(&spares[i], freed_by); spare != NULL; spare = older)
		{
			older = spare->older;
			spare_bytes -= spare->size;
			munmap(spare, spare->size);
			dropped = true;
		}
	return dropped;
}

void
gx_heap_tidy(void)
{
	static int64_t trimmed_at;

	gx_heap_drop_spares(SPARE_LIFE);

	/* malloc keeps the free pages that lie between blocks in use until it is asked. */
	if (gx_now() - trimmed_at > SPARE_LIFE)
	{
		malloc_trim(0);
		trimmed_at = gx_now();
	}
}
