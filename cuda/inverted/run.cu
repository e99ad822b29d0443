/*
 * run.cu
 *	  The GPU executor for inverted indexes: answers a batch of jobs in waves of searches.
 *
 * A wave of ranked searches is one copy to the device, three launches and one wait, however many
 * jobs it serves. Its results arrive in staging memory.
 */
#include <stdlib.h>

#include "inverted/batch.cuh"

/* Bounds how long a wave keeps other lanes' searches waiting. */
#define WAVE_SEARCHES 4096
#define WAVE_WINDOWS (1u << 20)

template <typename T>
static void
rebase(const T **pointer, const void *from, const void *to)
{
	if (*pointer != nullptr)
		*pointer =
			(const T *) ((const char *) to + ((const char *) *pointer - (const char *) from));
}

static void
upload_request(GxUpload *upload, GxInvJob *job)
{
	const uint8_t *host = (const uint8_t *) job->job->request;
	const uint8_t *device = gx_upload(upload, host, job->job->request_size);
	GxInvRequest *request = &job->uploaded;

	*request = job->request;
	rebase(&request->queries, host, device);
	rebase(&request->terms, host, device);
	rebase(&request->nodes, host, device);
	rebase(&request->filters, host, device);
	rebase(&request->ranges, host, device);
	rebase(&request->parts, host, device);
	rebase(&request->bytes, host, device);
	rebase(&request->mask, host, device);
}

/* Data that is not all on the device, and where this batch finds it. */
struct Placed
{
	const GxPaged *paged;
	GxPagedView view;
};

/* Places each segment once, whichever jobs use it. */
static GxPagedView
place(GxLane *lane, GxBuffer *placed, GxPaged *paged)
{
	for (size_t i = 0; i < placed->sink.size / sizeof(Placed); i++)
		if (((Placed *) placed->bytes)[i].paged == paged)
			return ((Placed *) placed->bytes)[i].view;

	Placed added = {paged, gx_paged_prepare(lane, paged, nullptr)};

	if (!gx_paged_fits(paged))
		gx_sink_write(&placed->sink, &added, sizeof(added));
	return added.view;
}

static void
upload_segments(GxUpload *upload, GxBuffer *placed, GxInvJob *job)
{
	GxLane *lane = upload->lane;
	GxInvDeviceSegment *segments = gx_upload_room(upload, job->nsegments, &job->segments);

	for (uint32_t s = 0; s < job->nsegments; s++)
	{
		const GxSegment *segment = job->readers[s].segment;
		const GxInvCached *cached = gx_inv_cache_segment(lane, job->job, &job->readers[s]);

		segments[s] = {place(lane, placed, cached->paged), cached->layout,
					   gx_inv_cache_dead(lane, job->job, segment), segment->rows, job->windows};
		job->windows += GX_CEIL_DIV(segment->rows, GX_INV_WINDOW_ROWS);
	}
}

static void
open_job(GxUpload *upload, GxBuffer *placed, GxInvJob *job, GxJob *from)
{
	job->job = from;
	job->readers = gx_inv_job_open(from, &job->request);
	job->nsegments = (uint32_t) from->nsegments;
	job->shares_ascend = true;
	gx_buffer_init(&job->shares);
	upload_segments(upload, placed, job);
	upload_request(upload, job);
}

GxInvShare *
gx_inv_add_share(GxInvJob *job, uint32_t query, uint32_t segment)
{
	GxInvShare *share = (GxInvShare *) gx_buffer_extend(&job->shares, sizeof(GxInvShare));

	if (job->shares.sink.size > sizeof(GxInvShare) && share[-1].query > query)
		job->shares_ascend = false;
	*share = {query, segment};
	return share;
}

static int
compare_shares(const void *a, const void *b)
{
	return (int) ((const GxInvShare *) a)->query - (int) ((const GxInvShare *) b)->query;
}

static void
write_reply(GxInvJob *job)
{
	size_t count = job->shares.sink.size / sizeof(GxInvShare);

	if (!job->shares_ascend)
		qsort(job->shares.bytes, count, sizeof(GxInvShare), compare_shares);
	gx_inv_reply_write(job->job, &job->request, job->readers,
					   (const GxInvShare *) job->shares.bytes, count);
}

/* Takes a ranked search's hits, and moves its task past them. Returns whether rows may be left. */
static bool
take_ranking(GxInvTask *task, const GxInvSearch *search)
{
	GxInvShare *share = gx_inv_add_share(task->job, task->number, 0);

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
	return search->method == GX_INV_RANK && (task->query.flags & GX_INV_TAIL) != 0;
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
	gx_inv_launch_sweep(wave);
	gx_inv_launch_merge(wave);
	gx_sync(wave->lane);
	gx_inv_collect(wave);
}

/* Runs every task once. Moves those that are unfinished to the front, and returns their number. */
static size_t
run_tasks(GxUpload *upload, GxInvTask *tasks, size_t ntasks)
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
	return unfinished;
}

static size_t
list_tasks(GxInvJob *jobs, int count, GxInvTask **tasks)
{
	size_t ntasks = 0;

	for (int j = 0; j < count; j++)
		ntasks += jobs[j].request.nqueries;
	*tasks = GX_NEW(GxInvTask, ntasks);
	ntasks = 0;
	for (GxInvJob *job = jobs; job < jobs + count; job++)
	{
		for (uint32_t q = 0; q < job->request.nqueries && job->windows > 0; q++)
		{
			const GxInvQuery *query = &job->request.queries[q];
			bool past_terms = (query->flags & GX_INV_RESUME) != 0 && query->after_score <= 0;

			(*tasks)[ntasks++] = {job, q, past_terms, *query};
		}
	}
	return ntasks;
}

void
gx_inverted_run_gpu(GxLane *lane, GxJob **batch, int count)
{
	GxInvJob *jobs = GX_NEW_ZERO(GxInvJob, count);
	GxUpload upload = {lane};
	GxBuffer placed;
	GxInvTask *tasks;

	gx_buffer_init(&placed);
	for (int j = 0; j < count; j++)
		open_job(&upload, &placed, &jobs[j], batch[j]);
	for (size_t ntasks = list_tasks(jobs, count, &tasks); ntasks > 0;)
		ntasks = run_tasks(&upload, tasks, ntasks);
	gx_upload_flush(&upload);
	for (int j = 0; j < count; j++)
	{
		if (jobs[j].request.header.output == GX_INV_POSTINGS)
			gx_inv_run_postings(lane, &jobs[j]);
		else
			write_reply(&jobs[j]);
	}
}
