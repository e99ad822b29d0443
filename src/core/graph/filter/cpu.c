/*
 * cpu.c
 *	  Runs the filters' passes on the CPU's threads.
 */
#include "core/graph/filter/filter.h"

/* How many items of a pass a thread takes at a time. */
#define PASS_GRAIN 4096

typedef struct Pass
{
	GxPassKind kind;
	const GxPass *arguments;
} Pass;

typedef struct Surveys
{
	const GxRun *run;
	GxSurvey *by_thread;
	int count;
} Surveys;

GX_HOT static void
pass_items(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Pass *pass = arg;

	for (uint64_t item = begin; item < end; item++)
		gx_pass_item(pass->arguments, pass->kind, item);
}

static void
run_pass(GxRun *run, GxPassKind kind, const GxPass *arguments, uint64_t items)
{
	Pass pass = {kind, arguments};

	gx_parallel_for(items, kind == GX_PASS_SIFT ? PASS_GRAIN / 8 : PASS_GRAIN, pass_items, &pass);
}

static void
survey_vertices(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Surveys *surveys = arg;
	GxSurvey *own = &surveys->by_thread[(size_t) thread * surveys->count];

	for (int i = 0; i < surveys->count; i++)
	{
		GxSurvey survey = own[i];

		for (uint64_t vertex = begin; vertex < end; vertex++)
			gx_survey_add(&survey, surveys->run->masks, (uint32_t) vertex);
		own[i] = survey;
	}
}

static void
survey(GxRun *run, GxSurvey *results, int count)
{
	size_t total = (size_t) gx_thread_count() * count;
	Surveys surveys = {run, GX_NEW(GxSurvey, total), count};

	for (size_t i = 0; i < total; i++)
		surveys.by_thread[i] = results[i % count];
	gx_parallel_for(run->facts.vertices, PASS_GRAIN, survey_vertices, &surveys);
	for (size_t i = 0; i < total; i++)
		results[i % count] = gx_survey_merge(results[i % count], surveys.by_thread[i]);
	gx_free(surveys.by_thread);
}

const GxFilterDevice gx_filter_cpu = {.pass = run_pass, .survey = survey};
