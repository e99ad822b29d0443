/*
 * device.h
 *	  What a formula asks of a device, and what the files that evaluate one share.
 */
#ifndef GX_CORE_GRAPH_FACTOR_DEVICE_H
#define GX_CORE_GRAPH_FACTOR_DEVICE_H

#include "core/graph/count/device.h"
#include "core/graph/factor/local.h"
#include "core/graph/factor/pairs.h"
#include "core/graph/factor/walks.h"

GX_BEGIN_C

#define GX_TEAM_STEPS(STEP)                                                                        \
	STEP(pass_vertices, GxVertexPass)                                                              \
	STEP(pass_entries, GxEntryPass)                                                                \
	STEP(sum_locally, GxLocalSum)                                                                  \
	STEP(sum_deeply, GxLocalSum)                                                                   \
	STEP(sum_pairs, GxLocalSum)                                                                    \
	STEP(start_walks, GxWalks)                                                                     \
	STEP(meet_walks, GxWalks)

typedef enum GxTeamStep
{
	GX_TEAM_STEPS(GX_STEP_CONSTANT)
} GxTeamStep;

/* The teams that a step has work for. A device may run fewer, and smaller ones. */
typedef struct GxTeams
{
	uint32_t count;
	uint32_t threads;
	size_t space; /* words for each */
} GxTeams;

#define GX_TEAM_THREADS 256

typedef struct GxFactorDevice
{
	void (*run)(GxCsrDevice *device, GxTeamStep step, const void *arguments, GxTeams teams);
} GxFactorDevice;

extern const GxFactorDevice gx_factors_cpu;
extern const GxFactorDevice gx_factors_gpu;

static inline GxCsrDevice *
gx_formula_device(const GxFormula *formula)
{
	return formula->run->device->csr;
}

static inline void
gx_run_teams(const GxFormula *formula, GxTeamStep step, const void *arguments, GxTeams teams)
{
	formula->run->device->factors->run(gx_formula_device(formula), step, arguments, teams);
}

/* The memory that a formula may plan on. */
static inline double
gx_formula_room(const GxFormula *formula)
{
	GxCsrDevice *device = gx_formula_device(formula);

	return (double) (device->gpu ? device->room(device) : gx_work_room());
}

/*
 * evaluate.c. These multiply out factors whose parts have been computed, into scratch. The first
 * three give NULL for weights that would all be 1.
 */
extern const uint64_t *gx_vertex_weights(GxFormula *formula, GxFactor factor);
extern const uint64_t *gx_entry_weights(GxFormula *formula, const GxAdjacency *lists, GxFactor edge,
										GxFactor target);
extern const uint64_t *gx_edge_table(GxFormula *formula, GxFactor edge);

/* Likewise a bit for each plane. With both_ways, the high half is for each entry's reverse. */
extern const uint8_t *gx_entry_types(GxFormula *formula, const GxAdjacency *lists,
									 const GxFactor *planes, uint32_t count, bool both_ways);

/* The shortest lists that hold a factor's edges. They take over the part that they stand for. */
extern const GxAdjacency *gx_lists_of_factor(GxFormula *formula, GxFactor *edge);

/* Whether a factor graph has nothing but its shape. */
extern bool gx_is_plain(const GxFactorGraph *graph);

/*
 * local.c, wedges.c and walks.c. Each adds to a total, or else to zeroed values. Unless NULL, the
 * squares of a plain pair get the sums in which both leaves are beside the centre, or neither is.
 */
extern void gx_sum_locally(GxFormula *formula, GxFactor factor, GxTotal *total, uint64_t *values,
						   GxTotal *const *squares);
extern void gx_sum_wedges(GxFormula *formula, const GxFactorGraph *graph, GxTotal *total);
extern void gx_sum_walks(GxFormula *formula, const GxFactorGraph *graph, bool anchored,
						 uint64_t *values);

GX_END_C

#endif
