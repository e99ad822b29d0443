/*
 * wave.cu
 *	  Runs tasks in waves of searches, which share their launches.
 *
 * A wave of ranked searches is one copy to the device, three launches and one wait, however many
 * jobs it serves. Its results arrive in staging memory.
 */
#include <algorithm>

#include "inverted/batch.cuh"

/* These bound how long a wave keeps other streams' searches waiting. */
#define WAVE_SEARCHES 4096
#define WAVE_WINDOWS (1u << 20)

/* Whether rows that rank.cu did not come to, since they earn nothing, may precede its last hit. */
static bool
misses_rows(const GxInvTask *task, const GxInvSearch *search)
{
	const GxInvHit *hits = (const GxInvHit *) (search->ranking + 1);
	double least = search->ranking->count == search->query.limit
					   ? hits[search->query.limit - 1].score
					   : task->least_score;

	return search->ceilings != nullptr && (task->query.flags & GX_INV_TAIL) != 0 &&
		   search->zero_ceiling >= least;
}

/* Takes a ranked search's hits, and moves its task past them. Returns whether rows may be left. */
static bool
take_ranking(GxInvTask *task, const GxInvSearch *search, GxInvHit **out)
{
	if (misses_rows(task, search))
		return task->past_terms = true;

	GxInvShare *share = gx_inv_add_share(task->pass->job, task->number, 0);

	share->nhits = (uint32_t) search->ranking->count;
	gx_inv_count_hits(task->pass->job, share->nhits);
	share->hits = *out;
	*out = std::copy_n((const GxInvHit *) (search->ranking + 1), share->nhits, *out);
	task->query.limit -= share->nhits;
	if (task->query.limit == 0)
		return false;
	if (share->nhits > 0)
	{
		task->query.flags |= GX_INV_RESUME;
		task->query.after_score = share->hits[share->nhits - 1].score;
		task->query.after_tie = share->hits[share->nhits - 1].tie;
		task->query.after_tid = gx_inv_tid(share->hits[share->nhits - 1].tagged);
	}
	if (share->nhits == search->query.limit)
		return true;

	/* The lists that rank.cu reads do not lead to the rows that score nothing. */
	task->past_terms = true;
	return search->method == GX_INV_RANK && !search->sorted() &&
		   (task->query.flags & GX_INV_TAIL) != 0 && task->least_score <= 0;
}

void
gx_inv_launch_matches(GxInvWave *wave)
{
	const GxInvUnion *sums = gx_inv_upload_unions(wave, true);
	const GxInvUnion *bitmaps = gx_inv_upload_unions(wave, false);

	wave->uploaded = gx_upload(&wave->upload, wave->searches, wave->count);
	gx_upload_flush(&wave->upload);

	/* prepare.cu orders lists by their lengths, and finds those that a bitmap may unite. */
	gx_inv_launch_unions(wave, true, sums);
	gx_inv_launch_prepare(wave);
	gx_inv_launch_unions(wave, false, bitmaps);
	gx_inv_launch_match(wave);
}

/* Runs as many of the tasks as fit in the wave. */
static void
run_wave(GxInvWave *wave, size_t ntasks)
{
	size_t uploaded_before = wave->upload.total;

	wave->room = std::max(gx_scratch_room(wave->stream), wave->tasks->pass->room);
	do
		gx_inv_plan(wave);
	while (wave->count < GX_MIN(ntasks, WAVE_SEARCHES) && wave->matched_windows < WAVE_WINDOWS &&
		   wave->scratch + wave->upload.total - uploaded_before < wave->room / 2);

	gx_inv_assign_workers(wave);

	GxInvGrouping *grouping = gx_inv_open_grouping(wave, false);

	gx_inv_launch_matches(wave);
	gx_inv_launch_doubts(wave);
	gx_inv_launch_tally(wave);
	gx_inv_launch_grouping(wave, grouping);
	gx_inv_launch_rank(wave);
	gx_inv_launch_probe(wave);
	gx_inv_launch_fuzzy(wave);
	gx_inv_launch_sweep(wave);
	gx_inv_launch_merge(wave);
	gx_sync(wave->stream);
	gx_inv_close_grouping(wave, grouping);
	gx_inv_collect(wave);
}

/*
 * Takes the hits of a wave's ranked searches. Copies their unfinished tasks to next, and returns
 * the end of those.
 */
static GxInvTask *
take_rankings(const GxInvWave *wave, GxInvTask *next)
{
	size_t nhits = 0;

	for (uint32_t i = 0; i < wave->count; i++)
		nhits += wave->searches[i].method == GX_INV_COLLECT ? 0 : wave->searches[i].ranking->count;

	GxInvHit *hits = GX_NEW(GxInvHit, nhits);

	for (uint32_t i = 0; i < wave->count; i++)
		if (wave->searches[i].method != GX_INV_COLLECT &&
			take_ranking(&wave->tasks[i], &wave->searches[i], &hits))
			*next++ = wave->tasks[i];
	return next;
}

/* The room that the largest of some tasks' rankings needs. */
static size_t
ranking_size(const GxInvTask *tasks, size_t count)
{
	uint64_t rows = 0;

	for (const GxInvTask *task = tasks; task < tasks + count; task++)
		if (gx_inv_is_ranked(task->pass->job->request.header.output))
			rows = GX_MAX(rows, task->query.limit);
	return sizeof(GxInvRanking) + GX_MIN(rows, GX_INV_TOP_ROWS) * sizeof(GxInvHit);
}

/*
 * Every wave reuses the same memory. The first one's upload also carries what was written before.
 */
void
gx_inv_run_tasks(GxUpload *upload, GxInvTask *tasks, size_t count)
{
	size_t mark = gx_scratch_mark(upload->stream);
	size_t most = GX_MIN(count, WAVE_SEARCHES);
	GxInvWave empty = {upload->stream};

	empty.searches = GX_NEW(GxInvSearch, most);
	empty.ranking_size = ranking_size(tasks, count);
	empty.rankings = gx_staging<uint8_t>(upload->stream, most * empty.ranking_size);
	while (count > 0)
	{
		GxInvTask *unfinished = tasks;

		for (size_t done = 0; done < count;)
		{
			GxInvWave wave = empty;

			wave.upload = *upload;
			wave.tasks = tasks + done;
			run_wave(&wave, count - done);
			upload->sent = upload->used;
			gx_scratch_release(upload->stream, mark);
			unfinished = take_rankings(&wave, unfinished);
			done += wave.count;
		}
		count = unfinished - tasks;
	}
	gx_free(empty.searches);
}

void
gx_inv_list_tasks(const GxInvPass *pass, GxInvTask *tasks)
{
	const GxInvRequest *request = &pass->job->request;

	for (uint32_t q = 0; q < request->nqueries; q++)
	{
		const GxInvQuery *query = &request->queries[q];
		bool past_terms = (request->header.flags & GX_INV_SORTED) == 0 &&
						  (query->flags & GX_INV_RESUME) != 0 && query->after_score <= 0;

		tasks[q] = {pass, q, past_terms, GX_INV_NULL_SCORE, *query};
	}
}
