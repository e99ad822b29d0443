/*
 * cpu.c
 *	  The CPU's threads as a device for building.
 */
#include "core/graph/csr/device.h"
#include "core/sort.h"

#define VALUES_PER_CHUNK (1 << 18)

typedef struct CpuDevice
{
	GxCsrDevice device;
	void **scratch; /* a stack of allocations */
	size_t depth;
} CpuDevice;

static void *
cpu_scratch(GxCsrDevice *device, size_t size)
{
	CpuDevice *cpu = (CpuDevice *) device;

	cpu->scratch = gx_realloc(cpu->scratch, (cpu->depth + 1) * sizeof(void *));
	return cpu->scratch[cpu->depth++] = gx_alloc(size);
}

static size_t
cpu_mark(GxCsrDevice *device)
{
	return ((CpuDevice *) device)->depth;
}

static void
cpu_release(GxCsrDevice *device, size_t mark)
{
	CpuDevice *cpu = (CpuDevice *) device;

	while (cpu->depth > mark)
		gx_free(cpu->scratch[--cpu->depth]);
}

static size_t
cpu_room(GxCsrDevice *device)
{
	return SIZE_MAX;
}

static void *
cpu_resident(GxCsrDevice *device, GxDerived *into, size_t size, bool cold)
{
	uint8_t *memory = gx_derived_alloc(into, size + 16);

	return memory + (-(uintptr_t) memory & 15);
}

static uint32_t *
cpu_paged(GxCsrDevice *device, GxDerived *into, size_t size, GxAdjacency *adjacency)
{
	return cpu_resident(device, into, size, false);
}

static void
zero_piece(void *memory, uint64_t begin, uint64_t end, int thread)
{
	memset((uint8_t *) memory + begin, 0, end - begin);
}

static void
cpu_zero(GxCsrDevice *device, void *memory, size_t size)
{
	gx_parallel_for(size, 1 << 20, zero_piece, memory);
}

static const void *
cpu_share(GxCsrDevice *device, const void *bytes, size_t size)
{
	return bytes;
}

static void
cpu_fetch(GxCsrDevice *device, void *to, const void *from, size_t size)
{
	if (size > 0)
		memcpy(to, from, size);
}

GX_STEPS(GX_DEFINE_RUNNER)

static void
cpu_run(GxCsrDevice *device, GxCsrStep step, const void *arguments, uint32_t items)
{
	static const GxRangeBody runners[] = {GX_STEPS(GX_LIST_RUNNER)};

	gx_parallel_for(items, GX_STEP_GRAIN, runners[step], (void *) arguments);
}

static const uint64_t *
cpu_share_dead(GxCsr *csr, const GxCsrSource *source)
{
	return gx_segment_dead(&csr->segments[source->segment]);
}

static const GxPageMask *
cpu_share_mask(GxCsr *csr, const GxCsrSource *source)
{
	return source->mask;
}

static GxOpenRows
cpu_open_rows(GxCsr *csr, const GxCsrSource *source)
{
	return (GxOpenRows){gx_graph_rows(csr->job, &csr->keys, source->segment)};
}

static void
cpu_run_rows(GxCsrDevice *device, const GxOpenRows *rows, GxCsrStep step, GxRowScan *scan,
			 uint32_t count)
{
	scan->rows = rows->rows;
	cpu_run(device, step, scan, count);
}

typedef struct Scan
{
	uint32_t *values;
	uint32_t *sums; /* by chunk */
} Scan;

static void
sum_chunk(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Scan *scan = arg;
	uint32_t sum = 0;

	for (uint64_t i = begin; i < end; i++)
		sum += scan->values[i];
	scan->sums[begin / VALUES_PER_CHUNK] = sum;
}

static void
scan_chunk(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Scan *scan = arg;

	gx_running_sums(scan->values + begin, end - begin, scan->sums[begin / VALUES_PER_CHUNK]);
}

static void
cpu_scan(GxCsrDevice *device, uint32_t *values, uint64_t count)
{
	uint64_t chunks = GX_CEIL_DIV(count, VALUES_PER_CHUNK);
	Scan scan = {values, GX_NEW(uint32_t, chunks)};

	gx_parallel_for(count, VALUES_PER_CHUNK, sum_chunk, &scan);
	gx_running_sums(scan.sums, chunks, 0);
	gx_parallel_for(count, VALUES_PER_CHUNK, scan_chunk, &scan);
	gx_free(scan.sums);
}

static void
cpu_sort(GxCsrDevice *device, uint64_t *keys, uint32_t count, int bits)
{
	gx_radix_sort(keys, count, bits);
}

GxCsrDevice *
gx_csr_cpu(void)
{
	CpuDevice *cpu = GX_NEW_ZERO(CpuDevice, 1);

	cpu->device = (GxCsrDevice){
		.scratch = cpu_scratch,
		.mark = cpu_mark,
		.release = cpu_release,
		.room = cpu_room,
		.resident = cpu_resident,
		.paged = cpu_paged,
		.zero = cpu_zero,
		.copy = cpu_fetch,
		.share = cpu_share,
		.fetch = cpu_fetch,
		.run = cpu_run,
		.share_dead = cpu_share_dead,
		.share_mask = cpu_share_mask,
		.open_rows = cpu_open_rows,
		.run_rows = cpu_run_rows,
		.sort = cpu_sort,
		.scan = cpu_scan,
	};
	return &cpu->device;
}
