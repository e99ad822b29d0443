/*
 * wave.cu
 *	  Runs tasks in waves of searches, which share their launches.
 *
 * A wave of ranked searches is one copy to the device, three launches and one wait, however many
 * jobs it serves. Its results arrive in staging memory.
 */
#include "inverted/batch.cuh"

/* These bound how long a wave keeps other lanes' searches waiting. */
#define WAVE_SEARCHES 4096
#define WAVE_WINDOWS (1u << 20)

/* Takes a ranked search's hits, and moves its task past them. Returns whether rows may be left. */
static bool
take_ranking(GxInvTask *task, const GxInvSearch *search)
{
	GxInvShare *share = gx_inv_add_share(task->pass->job, task->number, 0);

	share->hits = (const GxInvHit *) (search->ranking + 1);
	share->nhits = (uint32_t) search->ranking->count;
	task->query.limit -= share->nhits;
	if (task->query.limit == 0)
		return false;
	if (share->nhits > 0)
	{
		task->query.flags |= GX_INV_RESUME;
		task->query.after_score = share->hits[share->nhits - 1].score;
		task->query.after_tid = gx_inv_tid(share->hits[share->nhits - 1].tagged);
	}
	if (share->nhits == search->query.limit)
		return true;

	/* The lists that rank.cu reads do not lead to the rows that score nothing. */
	task->past_terms = true;
	return search->method == GX_INV_RANK && (task->query.flags & GX_INV_TAIL) != 0 &&
		   task->least_score <= 0;
}

/* Runs as many of the tasks as fit in the wave. */
static void
run_wave(GxInvWave *wave, size_t ntasks)
{
	size_t room = gx_scratch_room(wave->lane);
	size_t uploaded_before = wave->upload.total;

	do
		gx_inv_plan(wave);
	while (wave->count < GX_MIN(ntasks, WAVE_SEARCHES) && wave->matched_windows < WAVE_WINDOWS &&
		   wave->scratch + wave->upload.total - uploaded_before < room / 2);

	gx_inv_assign_workers(wave, room / 4);
	wave->uploaded = gx_upload(&wave->upload, wave->searches, wave->count);
	gx_upload_flush(&wave->upload);
	gx_inv_launch_prepare(wave);
	gx_inv_launch_match(wave);
	gx_inv_launch_tally(wave);
	gx_inv_launch_rank(wave);
	gx_inv_launch_probe(wave);
	gx_inv_launch_sweep(wave);
	gx_inv_launch_merge(wave);
	gx_sync(wave->lane);
	gx_inv_collect(wave);
}

/* Runs every task once. Moves those that are unfinished to the front, and returns their number. */
static size_t
run_round(GxUpload *upload, GxInvTask *tasks, size_t ntasks)
{
	GxInvSearch *searches = GX_NEW(GxInvSearch, GX_MIN(ntasks, WAVE_SEARCHES));
	size_t mark = gx_scratch_mark(upload->lane);
	size_t unfinished = 0;

	for (size_t done = 0; done < ntasks;)
	{
		/* The first wave's upload goes on from the jobs', and later ones reuse its room. */
		GxInvWave wave = {upload->lane, *upload, 0, tasks + done, searches};

		run_wave(&wave, ntasks - done);
		upload->sent = upload->used;
		gx_scratch_release(upload->lane, mark);
		for (uint32_t i = 0; i < wave.count; i++, done++)
			if (searches[i].method != GX_INV_COLLECT && take_ranking(&tasks[done], &searches[i]))
				tasks[unfinished++] = tasks[done];
	}
	gx_free(searches);
	return unfinished;
}

void
gx_inv_run_tasks(GxUpload *upload, GxInvTask *tasks, size_t count)
{
	while (count > 0)
		count = run_round(upload, tasks, count);
}

void
gx_inv_list_tasks(const GxInvPass *pass, GxInvTask *tasks)
{
	const GxInvRequest *request = &pass->job->request;

	for (uint32_t q = 0; q < request->nqueries; q++)
	{
		const GxInvQuery *query = &request->queries[q];
		bool past_terms = (query->flags & GX_INV_RESUME) != 0 && query->after_score <= 0;

		tasks[q] = {pass, q, past_terms, GX_INV_NULL_SCORE, *query};
	}
}
