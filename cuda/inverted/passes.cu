/*
 * passes.cu
 *	  Answers a job whose segments do not all lie on the device.
 *
 * A segment is cut by rows into slices, so small that what the job reads of each fits. All the
 * queries search a few slices, then the next few, so the lists cross the bus once however many
 * queries share them. One query usually needs one pass, and reads only its own lists.
 */
#include <algorithm>
#include <functional>

#include "inverted/gather.cuh"

struct Passes
{
	GxUpload *upload;
	GxInvJob *job;
	GxInvDemand *demands; /* for each segment that does not fit */
	GxInvTask *tasks;

	/* For each ranked query, the best scores so far in descending order; NULL until it has any. */
	double **best;

	/* Scratch set aside, if any. */
	GxInvArea area;
	size_t wave_room;
};

static bool
fits(const GxInvJob *job, uint32_t segment)
{
	return gx_paged_fits(job->cached[segment]->paged);
}

/*
 * Returns how many bytes a pass may gather. Every pass costs each query a search, so a large batch
 * takes more than its share of scratch, at the expense of partitions that it would read only once.
 * It does so before any of those is pinned, and in one piece whose end serves its waves.
 */
static uint64_t
reserve_scratch(Passes *passes, uint64_t wanted)
{
	GxCudaStream *stream = passes->upload->stream;
	uint64_t room = gx_scratch_room(stream);
	uint64_t eighth = gx_gpu_usage().limit / 8;

	if (wanted <= room || 3 * eighth <= room)
		return room;
	gx_scratch_reserve(stream, 4 * eighth);
	passes->area = {gx_scratch<uint8_t>(stream, 3 * eighth), 3 * eighth};
	passes->wave_room = eighth / 4 * 3;

	/* Slices are not quite even. */
	return passes->area.size / 8 * 7;
}

/* Merges a share's scores into its query's best. */
static void
note_scores(Passes *passes, const GxInvShare *share)
{
	uint64_t limit = passes->job->request.queries[share->query].limit;
	double **best = &passes->best[share->query];

	if (limit > GX_INV_TOP_ROWS || share->nhits == 0)
		return;
	if (*best == nullptr)
		std::fill_n(*best = GX_NEW(double, limit), limit, GX_INV_NULL_SCORE);

	/* The new scores replace the worst ones. */
	double *worst = *best + limit;

	for (uint32_t i = 0; i < share->nhits && share->hits[i].score > worst[-1]; i++)
		*--worst = share->hits[i].score;
	std::sort(*best, *best + limit, std::greater<double>());
}

static void
search_pass(Passes *passes, GxUpload *upload, const GxInvPass *pass, bool last)
{
	GxInvJob *job = passes->job;
	size_t shares_before = job->shares.sink.size;

	gx_inv_list_tasks(pass, passes->tasks);
	for (uint32_t q = 0; q < job->request.nqueries; q++)
		if (passes->best[q] != nullptr)
			passes->tasks[q].least_score = passes->best[q][job->request.queries[q].limit - 1];
	gx_inv_run_tasks(upload, passes->tasks, job->request.nqueries);
	if (last || !gx_inv_is_ranked(job->request.header.output))
		return;
	for (size_t at = shares_before; at < job->shares.sink.size; at += sizeof(GxInvShare))
		note_scores(passes, (const GxInvShare *) (job->shares.bytes + at));
}

/* Adds a slice whose lists are read where they lie. */
static GxInvDeviceSegment
add_in_place(const Passes *passes, GxInvPass *pass)
{
	GxCudaStream *stream = passes->upload->stream;
	const GxInvSlice *slice = &pass->slices[pass->nslices];
	uint64_t *active = nullptr;

	if (!fits(passes->job, slice->segment))
	{
		active = gx_inv_new_activity(slice->reader);
		gx_inv_add_activity(&passes->demands[slice->segment], slice, active);
		gx_inv_add_list_activity(&passes->demands[slice->segment], active);
	}
	return gx_inv_add_slice(
		stream, pass, gx_paged_prepare(stream, passes->job->cached[slice->segment]->paged, active));
}

/* Whole lists are decoded once and in order, so nothing is gathered for them. */
static void
run_pass(Passes *passes, const GxInvSlice *slices, uint32_t count, bool last)
{
	GxUpload upload = *passes->upload;
	size_t mark = gx_scratch_mark(upload.stream);
	bool postings = passes->job->request.header.output == GX_INV_POSTINGS;
	GxInvDeviceSegment *segments = GX_NEW(GxInvDeviceSegment, count);
	GxInvPass pass = {passes->job, slices};
	GxInvArea area = passes->area;

	for (uint32_t i = 0; i < count; i++)
		segments[i] =
			postings || fits(passes->job, slices[i].segment)
				? add_in_place(passes, &pass)
				: gx_inv_gather(&upload, &pass, &passes->demands[slices[i].segment], &area);
	pass.room = passes->wave_room;
	pass.uploaded = gx_upload(&upload, segments, count);
	if (postings)
	{
		gx_upload_flush(&upload);
		gx_inv_fetch_postings(upload.stream, &pass);
	}
	else
		search_pass(passes, &upload, &pass, last);
	passes->upload->sent = passes->upload->used;
	gx_scratch_release(upload.stream, mark);
}

/* Cuts the segments into slices, and runs a pass whenever the next slice would not fit in it. */
static void
run_passes(Passes *passes, uint64_t budget)
{
	const GxInvJob *job = passes->job;
	GxInvSlice *slices = GX_NEW(GxInvSlice, job->nsegments);
	uint32_t count = 0;
	uint64_t taken = 0;

	for (uint32_t s = 0; s < job->nsegments; s++)
	{
		uint32_t rows = job->readers[s].segment->rows;
		uint64_t pieces = passes->demands[s].bytes / budget + 1;
		uint32_t step = (uint32_t) GX_ROUND_UP(GX_CEIL_DIV(rows, pieces), GX_INV_WARP_ROWS);

		for (uint32_t first = 0; first < rows; first += step)
		{
			if (first > 0 || (taken > 0 && taken + passes->demands[s].bytes / pieces > budget))
			{
				run_pass(passes, slices, count, false);
				count = 0;
				taken = 0;
			}
			slices[count++] = {&job->readers[s], s, first, GX_MIN(first + step, rows)};
			taken += passes->demands[s].bytes / pieces;
		}
	}
	run_pass(passes, slices, count, true);
}

void
gx_inv_run_passes(GxUpload *upload, GxInvJob *job)
{
	const GxInvRequest *request = &job->request;
	Passes passes = {upload, job, GX_NEW_ZERO(GxInvDemand, job->nsegments),
					 GX_NEW(GxInvTask, request->nqueries),
					 GX_NEW_ZERO(double *, request->nqueries)};
	bool postings = request->header.output == GX_INV_POSTINGS;
	uint64_t wanted = 0;

	if (!postings && request->nqueries == 0)
		return;

	GxInvDistinct distinct = gx_inv_distinct_terms(upload, request);

	for (uint32_t s = 0; s < job->nsegments; s++)
	{
		if (!fits(job, s))
			passes.demands[s] = gx_inv_demand(request, &job->readers[s], &distinct);
		wanted += passes.demands[s].bytes;
	}

	size_t mark = gx_scratch_mark(upload->stream);

	run_passes(&passes, postings ? UINT64_MAX : reserve_scratch(&passes, wanted));
	gx_scratch_release(upload->stream, mark);
}
