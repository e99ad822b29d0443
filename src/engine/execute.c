/*
 * execute.c
 *	  Hands jobs to the executors of one device.
 */
#include "engine/execute.h"
#include "core/inverted/vectors/search.h"

static void
run_jobs(void *arg)
{
	GxJobBatch *batch = arg;
	GxJob **inverted = GX_NEW(GxJob *, batch->count);
	GxJob **vectors = GX_NEW(GxJob *, batch->count);
	int ninverted = 0;
	int nvectors = 0;

	for (int i = 0; i < batch->count; i++)
	{
		GxJob *job = batch->jobs[i];

		gx_buffer_init(&job->reply);
		if (batch->stream == NULL)
			gx_job_run(job);
		else if (job->service == GX_SERVICE_GRAPH)
			gx_graph_run_gpu(batch->stream, job);
		else if (gx_vec_is_asked(job->request, job->request_size))
			vectors[nvectors++] = job;
		else
			inverted[ninverted++] = job;
	}
	if (ninverted > 0)
		gx_inverted_run_gpu(batch->stream, inverted, ninverted);
	if (nvectors > 0)
		gx_vec_run_gpu(batch->stream, vectors, nvectors);
}

bool
gx_execute(GxScope *scope, GxJobBatch *batch)
{
	bool done;

	if (batch->stream == NULL)
		return gx_scope_run(scope, run_jobs, batch);

	/*
	 * The stream is waited for also after a failure, since kernels may still use the job's memory.
	 */
	gx_stream_begin(batch->stream, batch->mode);
	done = gx_scope_run(scope, run_jobs, batch);
	batch->broken = gx_stream_end(batch->stream, &batch->traffic);
	return done && batch->broken == NULL;
}
