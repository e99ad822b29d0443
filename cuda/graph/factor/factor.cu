/*
 * factor.cu
 *	  Runs a formula's steps on the GPU. Each step's header says what its threads own.
 *
 * A team's space is shared memory, or a slab of scratch where that is too small.
 */
#include "graph/factor/tiles.cuh"

#include "graph/csr/csr.cuh"

#define MAX_THREADS 512
#define MAX_TEAMS 65536
#define SLABS_PER_MULTIPROCESSOR 2

struct Slabs
{
	uint32_t *space;
	size_t words;
};

/* The step is compiled for each kind of memory, since shared memory has faster instructions. */
template <typename Arguments, void (*Step)(const Arguments *, const GxTeam *), bool in_slabs>
static __global__ void
__launch_bounds__(MAX_THREADS, 2) team_kernel(const __grid_constant__ Arguments arguments,
											  Slabs slabs, const volatile int *canceled)
{
	const GxTeam team = {threadIdx.x,
						 blockDim.x,
						 blockIdx.x,
						 gridDim.x,
						 in_slabs ? slabs.space + blockIdx.x * slabs.words
								  : (uint32_t *) gx_shared_memory(),
						 canceled};

	Step(&arguments, &team);
}

template <typename Arguments, void (*Step)(const Arguments *, const GxTeam *)>
static void
launch(GxCudaStream *stream, const Arguments &arguments, GxTeams teams)
{
	size_t bytes = teams.space * sizeof(uint32_t);
	size_t count = GX_MIN(teams.count, MAX_TEAMS);
	size_t mark = gx_scratch_mark(stream);

	if (bytes + 1024 <= stream->shared_limit)
		return gx_launch(stream, team_kernel<Arguments, Step, false>, count, (int) teams.threads,
						 bytes, arguments, Slabs{}, stream->canceled);
	count = GX_MIN(count, (size_t) SLABS_PER_MULTIPROCESSOR * stream->multiprocessors);
	count = GX_MIN(count, GX_MAX(gx_scratch_room(stream) / 2 / bytes, 1));
	gx_launch(stream, team_kernel<Arguments, Step, true>, count, (int) teams.threads, 0, arguments,
			  Slabs{gx_scratch<uint32_t>(stream, count * teams.space), teams.space},
			  stream->canceled);
	gx_scratch_release(stream, mark);
}

/* Returns false if tiles do not serve. The planes of small roots would leave them mostly empty. */
static bool
launch_tiles(GxCudaStream *stream, const GxLocalSum &work, GxTeams teams)
{
	for (const GxLocalRole *role = work.roles; role < work.roles + work.nroles; role++)
		if (!role->counted || role->nleaves == 0)
			return false;
	if (work.capacity <= GX_WARP_TASK)
		return false;
	teams.space += (size_t) teams.threads / GX_WARP * 2 * gx_tile_list_words(&work);
	if (work.roles->depth == 2)
		launch<GxLocalSum, gx_step_sum_tiles<2>>(stream, work, teams);
	else if (work.roles->depth == 3)
		launch<GxLocalSum, gx_step_sum_tiles<3>>(stream, work, teams);
	else
		launch<GxLocalSum, gx_step_sum_tiles<4>>(stream, work, teams);
	return true;
}

#define LAUNCH_TEAMS(name, Arguments)                                                              \
	case GX_STEP_##name:                                                                           \
		launch<Arguments, gx_step_##name>(gx_stream_of(device), *(const Arguments *) arguments,    \
										  teams);                                                  \
		break;

static void
run_step(GxCsrDevice *device, GxTeamStep step, const void *arguments, GxTeams teams)
{
	if ((step == GX_STEP_sum_locally || step == GX_STEP_sum_deeply) &&
		launch_tiles(gx_stream_of(device), *(const GxLocalSum *) arguments, teams))
		return;
	switch (step)
	{
		GX_TEAM_STEPS(LAUNCH_TEAMS)
	}
}

const GxFactorDevice gx_factors_gpu = {run_step};
