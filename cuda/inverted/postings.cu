/*
 * postings.cu
 *	  Answers GX_INV_POSTINGS: looks up many terms and decodes their whole lists.
 *
 * The device writes every posting of the lists, and marks the few that are dead, hidden or
 * exceptions. The host deals with those as it copies the rest into the reply.
 *
 * A thread owns a term in one segment, and later one posting. Bound by the bus, which takes the
 * postings to the host.
 */
#include "inverted/batch.cuh"
#include "primitives.cuh"

#define THREADS 256

/* A request's lists: one for each term in each segment, by term. */
struct Lists
{
	GxInvRequest request;
	const GxInvDeviceSegment *segments;
	uint32_t nsegments;
	uint32_t *numbers; /* of the terms in their segments */
	uint64_t *starts;  /* the postings before each list, and after the last */

	__device__ GxInvList list(uint64_t i) const
	{
		return gx_inv_list(segments[i % nsegments], request.terms[i / nsegments].column,
						   numbers[i]);
	}
};

/* A bit for each of 32 postings. */
struct Marks
{
	uint32_t dropped;
	uint32_t exceptions;
};

/* In staging, with an item for each posting. */
struct Decoded
{
	int64_t *keys;
	uint32_t *frequencies;
	uint64_t *tagged; /* written for exceptions only */
	Marks *marks;
};

/* A thread looks up one term in one segment. Bound by random reads. */
static __global__ void
measure_lists(Lists lists, uint64_t count)
{
	uint64_t i = (uint64_t) blockIdx.x * THREADS + threadIdx.x;

	if (i == count)
		lists.starts[i] = 0;
	if (i >= count)
		return;
	lists.numbers[i] =
		gx_inv_device_find(lists.segments[i % lists.nsegments],
						   lists.request.terms[i / lists.nsegments], lists.request.bytes);
	lists.starts[i] = lists.list(i).count;
}

/* A thread reports where one term's postings end. */
static __global__ void
report_ends(Lists lists, uint64_t *ends)
{
	uint64_t term = (uint64_t) blockIdx.x * THREADS + threadIdx.x;

	if (term < lists.request.nterms)
		ends[term] = lists.starts[(term + 1) * lists.nsegments];
}

/* A thread decodes one posting of the first nterms terms. Bound by the bus. */
static __global__ void
decode_lists(Lists lists, uint32_t nterms, uint64_t count, Decoded out)
{
	uint64_t position = (uint64_t) blockIdx.x * THREADS + threadIdx.x;
	bool kept = true;
	bool exception = false;

	if (position < count)
	{
		const uint64_t *ends = lists.starts + 1;
		uint64_t i =
			(uint64_t) lists.nsegments *
			gx_first_where(nterms - 1, [&](uint32_t t)
						   { return ends[(uint64_t) (t + 1) * lists.nsegments - 1] > position; });

		i +=
			gx_first_where(lists.nsegments - 1, [&](uint32_t s) { return ends[i + s] > position; });

		const GxInvDeviceSegment &segment = lists.segments[i % lists.nsegments];
		GxInvPosting posting = lists.list(i).posting((uint32_t) (position - lists.starts[i]));
		uint32_t flags = lists.request.header.flags;
		uint32_t row = posting.row();
		GxInvHit hit;

		kept = gx_inv_identify(segment, lists.request.mask, flags, row, &hit) &&
			   (segment.dead == nullptr || !gx_bit_test(segment.dead, row));
		exception = kept && hit.tagged != gx_inv_tid(hit.tagged);
		out.keys[position] =
			(flags & GX_INV_WANT_IDS) != 0 ? hit.id : (int64_t) gx_inv_tid(hit.tagged);
		out.frequencies[position] = posting.frequency();
		if (exception)
			out.tagged[position] = hit.tagged;
	}

	Marks marks = {__ballot_sync(GX_ALL_LANES, !kept), __ballot_sync(GX_ALL_LANES, exception)};

	/* The host has cleared the marks. */
	if (position % GX_WARP == 0 && (marks.dropped | marks.exceptions) != 0)
		out.marks[position / GX_WARP] = marks;
}

/* Returns where each term's postings end. */
static const uint64_t *
find_lists(GxCudaStream *stream, Lists *lists)
{
	uint32_t nterms = lists->request.nterms;
	uint64_t count = (uint64_t) nterms * lists->nsegments;
	uint64_t *ends = gx_staging<uint64_t>(stream, nterms);

	lists->numbers = gx_scratch<uint32_t>(stream, count);
	lists->starts = gx_scratch<uint64_t>(stream, count + 1);
	gx_launch(stream, measure_lists, count / THREADS + 1, THREADS, 0, *lists, count);
	gx_exclusive_sum(stream, lists->starts, lists->starts, count + 1);
	gx_launch(stream, report_ends, GX_CEIL_DIV(nterms, THREADS), THREADS, 0, *lists, ends);
	gx_sync(stream);
	return ends;
}

static Decoded
decode(GxCudaStream *stream, const Lists *lists, uint32_t nterms, uint64_t count)
{
	uint64_t nmarks = count / GX_WARP + 1;
	Decoded decoded = {gx_staging<int64_t>(stream, count), gx_staging<uint32_t>(stream, count),
					   gx_staging<uint64_t>(stream, count), gx_staging<Marks>(stream, nmarks)};

	memset(decoded.marks, 0, nmarks * sizeof(Marks));
	gx_launch(stream, decode_lists, GX_CEIL_DIV(count, THREADS), THREADS, 0, *lists, nterms, count,
			  decoded);
	gx_sync(stream);
	return decoded;
}

/* Copies the postings that are kept and the exceptions among them. */
static void
copy_postings(const Decoded *decoded, uint64_t count, GxInvPostings *reply)
{
	GxInvException *exception = gx_inv_postings_exceptions(reply);
	uint64_t copied = 0; /* of the decoded postings, those dealt with */
	uint64_t dropped = 0;
	auto copy_until = [&](uint64_t end)
	{
		memcpy(gx_inv_postings_keys(reply) + copied - dropped, decoded->keys + copied,
			   (end - copied) * sizeof(int64_t));
		memcpy(gx_inv_postings_frequencies(reply) + copied - dropped, decoded->frequencies + copied,
			   (end - copied) * sizeof(uint32_t));
	};

	for (uint64_t first = 0; first < count; first += GX_WARP)
	{
		Marks marks = decoded->marks[first / GX_WARP];

		for (uint32_t left = marks.dropped | marks.exceptions; left != 0; left &= left - 1)
		{
			uint64_t position = first + gx_lowest_bit(left);

			if ((marks.exceptions & left & -left) != 0)
			{
				*exception++ = {position - dropped, decoded->tagged[position]};
				continue;
			}
			copy_until(position);
			copied = position + 1;
			dropped++;
		}
	}
	copy_until(count);
}

static void
write_reply(GxJob *job, const Decoded *decoded, const uint64_t *ends, uint32_t nterms,
			uint64_t count)
{
	uint64_t dropped = 0;
	uint64_t exceptions = 0;

	for (uint64_t first = 0; first < count; first += GX_WARP)
	{
		dropped += gx_popcount(decoded->marks[first / GX_WARP].dropped);
		exceptions += gx_popcount(decoded->marks[first / GX_WARP].exceptions);
	}

	GxInvPostings *reply = gx_inv_postings_reply(job, nterms, count - dropped, exceptions);
	const Marks *marks = decoded->marks;

	copy_postings(decoded, count, reply);
	dropped = 0;
	for (uint32_t t = 0; t < nterms; t++)
	{
		for (; marks < decoded->marks + ends[t] / GX_WARP; marks++)
			dropped += gx_popcount(marks->dropped);
		gx_inv_postings_ends(reply)[t] =
			ends[t] - dropped - gx_popcount(marks->dropped & ((1u << ends[t] % GX_WARP) - 1));
	}
}

void
gx_inv_fetch_postings(GxCudaStream *stream, const GxInvPass *pass)
{
	const GxInvJob *job = pass->job;
	size_t mark = gx_scratch_mark(stream);
	Lists lists = {job->uploaded, pass->uploaded, pass->nslices};
	const uint64_t *ends = find_lists(stream, &lists);
	uint32_t nterms = GX_MIN(job->request.nterms, 1);

	while (nterms < job->request.nterms && ends[nterms] <= job->request.header.budget)
		nterms++;

	uint64_t count = nterms == 0 ? 0 : ends[nterms - 1];

	gx_inv_check_reply_size(count * (sizeof(int64_t) + sizeof(uint32_t)));

	Decoded decoded = decode(stream, &lists, nterms, count);

	write_reply(job->job, &decoded, ends, nterms, count);
	gx_scratch_release(stream, mark);
}
