/*
 * device.h
 *	  What building asks of a device, and what the builder's files share.
 *
 * The builder is one sequence of steps, sorts and scans, so every device ends with the same
 * contents. The CPU gives a step runs of items on its threads; the GPU gives each item a thread.
 */
#ifndef GX_CORE_GRAPH_CSR_DEVICE_H
#define GX_CORE_GRAPH_CSR_DEVICE_H

#include "core/graph/csr/merge.h"
#include "core/graph/csr/patch.h"
#include "core/graph/csr/sort.h"
#include "core/graph/csr/tasks.h"
#include "core/graph/csr/vertices.h"
#include "core/graph/csr/weights.h"

GX_BEGIN_C

/* Each step, as the name of its function after gx_step_, with the type of its arguments. */
#define GX_STEPS(STEP)                                                                             \
	STEP(gather_ids, GxGatherIds)                                                                  \
	STEP(join_runs, GxRunJoining)                                                                  \
	STEP(mark_ids, GxIdSlots)                                                                      \
	STEP(collect_ids, GxNumbering)                                                                 \
	STEP(number_vertices, GxNumbering)                                                             \
	STEP(fill_directory, GxNumbering)                                                              \
	STEP(gather_changes, GxGatherChanges)                                                          \
	STEP(gather_layer, GxGatherLayer)                                                              \
	STEP(weigh_changes, GxMerge)                                                                   \
	STEP(write_changed, GxMerge)                                                                   \
	STEP(copy_unchanged, GxMerge)                                                                  \
	STEP(write_offsets, GxMerge)                                                                   \
	STEP(clear_weights, GxWeighing)                                                                \
	STEP(weigh_entries, GxWeighing)                                                                \
	STEP(patch_rows, GxPatching)                                                                   \
	STEP(extend_offsets, GxPatching)                                                               \
	STEP(count_tasks, GxTaskCutting)                                                               \
	STEP(write_tasks, GxTaskCutting)

#define GX_STEP_CONSTANT(name, Arguments) GX_STEP_##name,

typedef enum GxCsrStep
{
	GX_STEPS(GX_STEP_CONSTANT)
} GxCsrStep;

/* On the CPU, a step is the body of a parallel loop with this grain. */
#define GX_STEP_GRAIN 4096

/* A private copy of the arguments lets the compiler keep them in registers. */
#define GX_DEFINE_RUNNER(name, Arguments)                                                          \
	GX_HOT __attribute__((flatten)) static void run_##name(void *arg, uint64_t begin,              \
														   uint64_t end, int thread)               \
	{                                                                                              \
		const Arguments arguments = *(const Arguments *) arg;                                      \
                                                                                                   \
		for (; begin < end; begin += GX_STEP_RUN)                                                  \
			gx_step_##name(&arguments, (uint32_t) begin,                                           \
						   (uint32_t) GX_MIN(begin + GX_STEP_RUN, end));                           \
	}
#define GX_LIST_RUNNER(name, Arguments) run_##name,

/* A segment as a member of a relation. */
typedef struct GxCsrSource
{
	const GxGraphFooter *footer;
	const GxPageMask *mask; /* NULL if it hides none of the segment's rows */
	GxId mask_digest;
	int segment;
	uint32_t relation;
	uint32_t rows; /* the first ones, which may have the ids that the relation needs */
	bool vertices;
	int tier;
} GxCsrSource;

/* Whether a snapshot may see other rows of a source than the base has. */
static inline bool
gx_source_has_changes(const GxCsr *csr, const GxCsrSource *source)
{
	return source->tier != GX_BASE || source->mask != NULL ||
		   csr->segments[source->segment].dead > 0;
}

/* Whether a source's mask lists rows for one query alone, as that of a WHERE clause does. */
static inline bool
gx_source_is_filtered(const GxCsrSource *source)
{
	return source->mask != NULL && !source->mask->resident && source->mask->settled->nuncertain > 0;
}

typedef struct GxOpenRows
{
	GxGraphRows rows;
	uint64_t distant; /* the size of their bytes, if steps cannot read them where they are; or 0 */
} GxOpenRows;

/* Work is queued in order, and only fetch waits for it. Memory starts uninitialized. */
struct GxCsrDevice
{
	bool gpu;
	const struct GxCounters *counters; /* for whoever will count shapes to set */

	/* Working memory, from a stack. */
	void *(*scratch)(GxCsrDevice *device, size_t size);
	size_t (*mark)(GxCsrDevice *device);
	void (*release)(GxCsrDevice *device, size_t mark);
	size_t (*room)(GxCsrDevice *device);

	/* Memory of a derived structure, aligned to 16. Cold memory is seldom read, and goes first. */
	void *(*resident)(GxCsrDevice *device, GxDerived *into, size_t size, bool cold);

	/* The same for an adjacency's neighbours. Sets its paged and spilled. */
	uint32_t *(*paged)(GxCsrDevice *device, GxDerived *into, size_t size, GxAdjacency *adjacency);

	void (*zero)(GxCsrDevice *device, void *memory, size_t size);

	/* Copies host bytes, which must stay until the next fetch. */
	void (*copy)(GxCsrDevice *device, void *to, const void *bytes, size_t size);

	/* Makes host bytes readable until the scratch is released. */
	const void *(*share)(GxCsrDevice *device, const void *bytes, size_t size);

	/* Copies scratch to host memory that steps can read too, and that lasts until drop_stashes.
	 * Only a device whose room can be short has these. */
	const void *(*stash)(GxCsrDevice *device, const void *bytes, size_t size);
	void (*drop_stashes)(GxCsrDevice *device);

	/* Waits for all work, and copies to the host. */
	void (*fetch)(GxCsrDevice *device, void *to, const void *from, size_t size);

	void (*run)(GxCsrDevice *device, GxCsrStep step, const void *arguments, uint32_t items);

	/* Makes a source's tombstones and mask readable until the scratch is released. */
	const uint64_t *(*share_dead)(GxCsr *csr, const GxCsrSource *source);
	const GxPageMask *(*share_mask)(GxCsr *csr, const GxCsrSource *source);

	/* Readies a source's rows for run_rows, until the scratch is released. */
	GxOpenRows (*open_rows)(GxCsr *csr, const GxCsrSource *source);

	/* Runs a step over count rows from scan->first on, after setting scan->rows. */
	void (*run_rows)(GxCsrDevice *device, const GxOpenRows *rows, GxCsrStep step, GxRowScan *scan,
					 uint32_t count);

	/* Sorts keys that are below 1 << bits. */
	void (*sort)(GxCsrDevice *device, uint64_t *keys, uint32_t count, int bits);

	/* Replaces each value by the wrapping sum of those before it. */
	void (*scan)(GxCsrDevice *device, uint32_t *values, uint64_t count);
};

#define GX_SCRATCH(device, Type, count)                                                            \
	((Type *) (device)->scratch(device, sizeof(Type) * (size_t) (count)))
#define GX_RESIDENT(device, into, Type, count)                                                     \
	((Type *) (device)->resident(device, into, sizeof(Type) * (size_t) (count), false))
#define GX_RESIDENT_COLD(device, into, Type, count)                                                \
	((Type *) (device)->resident(device, into, sizeof(Type) * (size_t) (count), true))

static inline void *
gx_csr_zeros(GxCsrDevice *device, size_t size)
{
	void *memory = device->scratch(device, size);

	device->zero(device, memory, size);
	return memory;
}

static inline uint32_t
gx_csr_fetch(GxCsrDevice *device, const uint32_t *from)
{
	uint32_t value;

	device->fetch(device, &value, from, sizeof(value));
	return value;
}

/* adjacency.c: names what is derived from an adjacency of the base and from a snapshot's changes */
extern GxDerivedKey gx_name_snapshot(GxCsr *csr, const GxAdjacency *base, GxEdgeSet edges,
									 GxDirection direction);

/* weights.c: makes a name that of something with an algorithm's weights */
extern void gx_name_weights(const GxCsr *csr, const GxAlgorithm *algorithm, GxDerivedKey *key);
extern GxId gx_name_condition(const GxCsr *csr, const GxEdgeCondition *condition);

/* gx_row_weight for one row, on the host. It is bad if the segment lacks the columns. */
extern int64_t gx_stored_weight(const GxCsr *csr, int segment, uint32_t number,
								const GxAlgorithm *algorithm);

/* csr.c: the same graph on the CPU. With only_if_open, NULL unless some job has opened it there. */
extern GxCsr *gx_csr_on_cpu(GxCsr *csr, bool only_if_open);

/* csr.c: the sources' masks on the device, by tier, until the scratch is released */
extern const GxPageMask *const *gx_csr_share_masks(GxCsr *csr);

/* csr.c */
extern GxCsr *gx_csr_rebase(const GxCsr *old);
extern bool gx_csr_is_tiny(const GxCsr *csr, int tier);
extern void gx_csr_scan(GxCsr *csr, const GxCsrSource *source, GxCsrStep step, GxRowScan *scan);
extern GxScanOutcome gx_csr_outcome(GxCsrDevice *device, const GxRowScan *scan);

/* merge.c: makes the lists that result from a merge with some changes */
extern void gx_csr_merge(GxDerived *into, GxMerge *merge, const GxSorter *changes,
						 GxScanOutcome outcome, bool paged, GxAdjacency *out);

/* tasks.c */
extern void gx_csr_cut_tasks(GxCsrDevice *device, GxDerived *into, GxAdjacency *adjacency);

/* vertices.c */
extern void gx_csr_number_vertices(GxCsr *csr);
extern bool gx_csr_is_numbered(const GxCsr *csr, GxDerivedKey base_key);

GX_END_C

#endif
