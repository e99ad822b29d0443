/*
 * prefix.cu
 *	  Finds the terms that prefixes stand for, and unites their lists if they are many.
 *
 * The host finds the terms in the sorted dictionaries. match.cu seeks each list in each window,
 * which for thousands of short lists costs far more than reading them. So those are first united
 * in a bitmap, by warps that each go through many windows.
 */
#include "inverted/batch.cuh"

#define THREADS 128
#define MANY_TERMS 1024

/* A warp takes one more window for this many terms, so seeking does not grow with their number. */
#define TERMS_PER_WINDOW 256

struct Union
{
	const GxInvDeviceSegment *segment;
	uint32_t column;
	GxInvSpan terms;
	uint32_t windows;
	uint64_t *rows;
};

/*
 * A warp owns 32 lists in a stretch of rows, and a lane one posting at a time. Bound by the latency
 * of the longest list.
 */
static __global__ void
unite_terms(Union wanted, uint32_t stretch_rows)
{
	const GxInvDeviceSegment &segment = *wanted.segment;
	uint64_t thread = (uint64_t) blockIdx.x * THREADS + threadIdx.x;
	uint64_t width = GX_ROUND_UP((uint64_t) wanted.terms.count, THREADS);
	uint32_t term = (uint32_t) (thread % width);
	uint32_t begin = segment.first_row + (uint32_t) (thread / width) * stretch_rows;

	gx_inv_walk(
		term < wanted.terms.count ? gx_inv_list(segment, wanted.column, wanted.terms.first + term)
								  : GxInvList{},
		0, begin, min(begin + stretch_rows, segment.end_row),
		[&](const GxInvList &, uint32_t, const GxInvPosting &, uint32_t row)
		{ atomicOr((uint32_t *) wanted.rows + (row - segment.first_row) / 32, 1u << (row % 32)); });
}

static size_t
bitmap_words(const Union *wanted)
{
	return (size_t) wanted->windows * GX_WARP;
}

void
gx_inv_launch_unions(GxInvWave *wave)
{
	const Union *unions = (const Union *) wave->unions.bytes;

	for (size_t i = 0; i < wave->unions.sink.size / sizeof(Union); i++)
	{
		const Union *wanted = &unions[i];
		uint32_t stretch = GX_MIN(wanted->terms.count / TERMS_PER_WINDOW, wanted->windows);

		gx_fill(wave->lane, wanted->rows, 0, bitmap_words(wanted) * sizeof(uint64_t));
		gx_launch(wave->lane, unite_terms,
				  GX_CEIL_DIV((uint64_t) wanted->terms.count, THREADS) *
					  GX_CEIL_DIV(wanted->windows, stretch),
				  THREADS, 0, *wanted, stretch * GX_INV_WINDOW_ROWS);
	}
	gx_free(wave->unions.bytes);
}

static GxInvPrefix
find_prefix(GxInvWave *wave, const GxInvPass *pass, uint32_t s, const GxInvTerm *term)
{
	GxInvText text = gx_inv_request_text(&pass->job->request, term->text);
	Union wanted = {&pass->uploaded[s], term->column,
					gx_inv_find(pass->slices[s].reader, term->column, text, true),
					gx_inv_slice_windows(&pass->slices[s])};

	if (wanted.terms.count >= MANY_TERMS && wave->scratch < wave->room / 2)
	{
		wanted.rows = gx_inv_wave_scratch<uint64_t>(wave, bitmap_words(&wanted));
		*(Union *) gx_buffer_extend(&wave->unions, sizeof(Union)) = wanted;
	}
	return {wanted.terms, wanted.rows};
}

const GxInvPrefix *
gx_inv_find_prefixes(GxInvWave *wave, const GxInvTask *task)
{
	const GxInvPass *pass = task->pass;
	const GxInvTerm *terms = pass->job->request.terms + task->query.first_term;
	const GxInvPrefix *uploaded = nullptr;
	GxInvPrefix *prefixes = nullptr;

	for (size_t t = 0; t < task->query.nterms; t++)
	{
		if (!terms[t].prefix)
			continue;
		if (prefixes == nullptr)
			prefixes = gx_upload_room(&wave->upload, (size_t) task->query.nterms * pass->nslices,
									  &uploaded);
		for (uint32_t s = 0; s < pass->nslices; s++)
			prefixes[t * pass->nslices + s] = find_prefix(wave, pass, s, &terms[t]);
	}
	return uploaded;
}
