/*
 * run.cu
 *	  The GPU executor for inverted indexes: opens a batch of jobs, and writes their replies.
 *
 * The queries of all the jobs whose segments lie on the device run together (wave.cu). Any other
 * job has its segments streamed (passes.cu).
 */
#include <algorithm>

#include "blob.cuh"
#include "core/inverted/words.h"
#include "inverted/batch.cuh"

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
	rebase(&request->inputs, host, device);
	rebase(&request->expressions, host, device);
	rebase(&request->instructions, host, device);
	rebase(&request->bytes, host, device);
	if (request->mask == nullptr)
		return;

	GxPageMask mask = *request->mask;

	rebase(&mask.recent, host, device);
	if (mask.resident)
		mask.settled = gx_cache_settled(upload->stream, job->job, request->mask);
	else
		rebase(&mask.settled, host, device);
	request->mask = gx_upload(upload, &mask, 1);
}

static bool
same_segments(const GxJob *a, const GxJob *b)
{
	auto same = [](const GxSegment &one, const GxSegment &other)
	{ return gx_id_equal(one.data.id, other.data.id); };

	return std::equal(a->segments, a->segments + a->nsegments, b->segments,
					  b->segments + b->nsegments, same);
}

/* Jobs that arrive together mostly search the same index, and the cache holds it until all end. */
static const GxInvCached **
cache_segments(GxCudaStream *stream, const GxInvJob *job, const GxInvJob *previous)
{
	if (previous != nullptr && same_segments(previous->job, job->job))
		return previous->cached;

	const GxInvCached **cached = GX_NEW(const GxInvCached *, job->nsegments);

	for (uint32_t s = 0; s < job->nsegments; s++)
		cached[s] = gx_inv_cache_segment(stream, job->job, &job->readers[s]);
	return cached;
}

void
gx_inv_load_job(GxUpload *upload, GxInvJob *job, const GxInvJob *previous)
{
	job->cached = cache_segments(upload->stream, job, previous);
	gx_inv_cache_loaders(upload->stream, job);
	upload_request(upload, job);
}

/* Returns false if the job is answered already, from its dictionaries. */
static bool
open_job(GxUpload *upload, GxInvJob *job, GxJob *from, const GxInvJob *previous)
{
	GxInvScanner scanner = {gx_inv_scan_words, upload->stream};

	job->job = from;
	job->readers = gx_inv_job_open(from, &scanner, &job->request);
	if (job->request.header.output == GX_INV_WORDS)
	{
		gx_inv_run_words(from, &job->request, job->readers);
		return false;
	}
	job->request.scanner = nullptr;
	job->nsegments = (uint32_t) from->nsegments;
	gx_buffer_init(&job->shares);
	gx_inv_load_job(upload, job, previous);
	return true;
}

static bool
is_resident(const GxInvJob *job)
{
	for (uint32_t s = 0; s < job->nsegments; s++)
		if (!gx_paged_fits(job->cached[s]->paged))
			return false;
	return true;
}

GxInvDeviceSegment
gx_inv_add_slice(GxCudaStream *stream, GxInvPass *pass, GxPagedView bytes)
{
	const GxInvSlice *slice = &pass->slices[pass->nslices++];
	uint32_t first_window = pass->windows;

	pass->windows += gx_inv_slice_windows(slice);
	return {bytes,
			pass->job->cached[slice->segment]->layout,
			gx_cache_dead(stream, pass->job->job, slice->reader->segment),
			slice->first_row,
			slice->end_row,
			first_window};
}

/* Whether a job has probes, and the order of its rows would leave the device room for more. */
static bool
wants_order(const GxInvJob *job)
{
	bool probes = false;
	uint64_t size = 0;

	for (uint32_t q = 0; q < job->request.nqueries && job->request.header.output == GX_INV_TOP; q++)
		probes |= job->request.queries[q].nprobes > 0;
	for (uint32_t s = 0; s < job->nsegments && probes; s++)
		size += gx_inv_order_size(&job->readers[s]);
	return probes && size <= gx_gpu_usage().limit / 4;
}

/* The column of strings that all of a job's queries measure, if its signatures fit; else -1. */
static int
signed_column(const GxInvJob *job)
{
	const GxInvRequest *request = &job->request;
	uint32_t nparts = request->header.sizes[GX_INV_SECTION_PARTS] / sizeof(GxInvPart);
	auto differs = [&](const GxInvPart &part) { return part.column != request->parts->column; };
	uint64_t size = 0;

	if (request->header.output != GX_INV_NEAREST || nparts == 0 || job->nsegments == 0 ||
		job->readers->columns[request->parts->column].kind != GX_INV_STORED ||
		std::any_of(request->parts, request->parts + nparts, differs))
		return -1;
	for (uint32_t s = 0; s < job->nsegments; s++)
		size += job->readers[s].segment->rows * sizeof(uint64_t);
	return size <= gx_gpu_usage().limit / 4 ? (int) request->parts->column : -1;
}

/* The one pass of a job whose segments lie on the device. */
static GxInvPass
whole_pass(GxUpload *upload, GxInvJob *job)
{
	GxInvSlice *slices = GX_NEW(GxInvSlice, job->nsegments);
	GxInvPass pass = {job, slices};
	GxInvDeviceSegment *segments = gx_upload_room(upload, job->nsegments, &pass.uploaded);
	int column = signed_column(job);

	pass.ordered = wants_order(job);
	for (uint32_t s = 0; s < job->nsegments; s++)
	{
		slices[s] = {&job->readers[s], s, 0, job->readers[s].segment->rows};
		segments[s] =
			gx_inv_add_slice(upload->stream, &pass,
							 gx_paged_prepare(upload->stream, job->cached[s]->paged, nullptr));
		segments[s].hidden = gx_inv_cache_hidden(upload->stream, job->job, &job->request,
												 &job->readers[s], &segments[s]);
		if (pass.ordered)
			segments[s].order =
				gx_inv_cache_order(upload->stream, job->job, &job->readers[s], &segments[s]);
		if (column >= 0)
			segments[s].signatures = gx_inv_cache_signatures(
				upload->stream, job->job, &job->readers[s], &segments[s], column);
	}
	return pass;
}

GxInvShare *
gx_inv_add_share(GxInvJob *job, uint32_t query, uint32_t segment)
{
	GxInvShare *share = (GxInvShare *) gx_buffer_extend(&job->shares, sizeof(GxInvShare));

	*share = {query, segment};
	return share;
}

static void
write_reply(GxInvJob *job)
{
	GxInvShare *shares = (GxInvShare *) job->shares.bytes;
	size_t count = job->shares.sink.size / sizeof(GxInvShare);
	auto before = [](const GxInvShare &a, const GxInvShare &b) { return a.query < b.query; };

	if (!std::is_sorted(shares, shares + count, before))
		std::sort(shares, shares + count, before);
	gx_inv_reply_write(job->job, &job->request, job->readers, shares, count);
}

void
gx_inverted_run_gpu(GxCudaStream *stream, GxJob **batch, int size)
{
	GxInvJob *jobs = GX_NEW_ZERO(GxInvJob, size);
	GxInvPass *passes = GX_NEW_ZERO(GxInvPass, size);
	int count = 0;
	GxUpload upload = {stream};
	GxBuffer tasks;

	gx_buffer_init(&tasks);
	for (int i = 0; i < size; i++)
		count += open_job(&upload, &jobs[count], batch[i], count > 0 ? &jobs[count - 1] : nullptr);
	for (int j = 0; j < count; j++)
	{
		if (!is_resident(&jobs[j]))
			continue;
		passes[j] = whole_pass(&upload, &jobs[j]);
		if (passes[j].nslices > 0 && jobs[j].request.header.output != GX_INV_POSTINGS)
			gx_inv_list_tasks(&passes[j],
							  (GxInvTask *) gx_buffer_extend(&tasks, jobs[j].request.nqueries *
																		 sizeof(GxInvTask)));
	}
	gx_inv_run_tasks(&upload, (GxInvTask *) tasks.bytes, tasks.sink.size / sizeof(GxInvTask));
	gx_upload_flush(&upload);

	for (int j = 0; j < count; j++)
	{
		bool postings = jobs[j].request.header.output == GX_INV_POSTINGS;

		if (!is_resident(&jobs[j]))
			gx_inv_run_passes(&upload, &jobs[j]);
		else if (postings)
			gx_inv_fetch_postings(stream, &passes[j]);
		if (!postings)
			write_reply(&jobs[j]);
	}
}
