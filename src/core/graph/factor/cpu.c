/*
 * cpu.c
 *	  The CPU's threads as teams of one.
 */
#include "core/graph/factor/device.h"

/* Enough teams to even out the threads' work. */
#define TEAMS_PER_THREAD 64

typedef struct Launch
{
	const void *arguments;
	GxTeams teams;
	uint32_t **spaces; /* by thread */
} Launch;

static GxTeam
team_of(const Launch *launch, uint64_t number, int thread)
{
	if (launch->spaces[thread] == NULL && launch->teams.space > 0)
		launch->spaces[thread] = GX_NEW(uint32_t, launch->teams.space);
	return (GxTeam){0, 1, (uint32_t) number, launch->teams.count, launch->spaces[thread]};
}

#define DEFINE_RUNNER(name, Arguments)                                                             \
	GX_HOT static void run_##name(void *arg, uint64_t begin, uint64_t end, int thread)             \
	{                                                                                              \
		for (; begin < end; begin++)                                                               \
		{                                                                                          \
			const GxTeam team = team_of(arg, begin, thread);                                       \
                                                                                                   \
			gx_step_##name(((const Launch *) arg)->arguments, &team);                              \
		}                                                                                          \
	}

GX_TEAM_STEPS(DEFINE_RUNNER)

static void
run_step(GxCsrDevice *device, GxTeamStep step, const void *arguments, GxTeams teams)
{
	static const GxRangeBody runners[] = {GX_TEAM_STEPS(GX_LIST_RUNNER)};
	Launch launch = {arguments, teams, GX_NEW_ZERO(uint32_t *, gx_thread_count())};

	launch.teams.count = GX_MIN(teams.count, (uint32_t) gx_thread_count() * TEAMS_PER_THREAD);
	gx_parallel_for(launch.teams.count, 1, runners[step], &launch);
	for (int thread = 0; thread < gx_thread_count(); thread++)
		gx_free(launch.spaces[thread]);
	gx_free(launch.spaces);
}

const GxFactorDevice gx_factors_cpu = {run_step};
