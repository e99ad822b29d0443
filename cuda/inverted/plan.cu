/*
 * plan.cu
 *	  Describes a task as a search: picks its method, and gives it its working memory.
 *
 * Whole terms are looked up on the device. Prefixes and ranges of keys need the terms' order, so
 * the host finds them in the segments' sorted dictionaries.
 */
#include "inverted/batch.cuh"

static const GxInvSpan *
find_prefixes(GxInvWave *wave, const GxInvTask *task)
{
	const GxInvJob *job = task->job;
	const GxInvTerm *terms = job->request.terms + task->query.first_term;
	const GxInvSpan *uploaded = nullptr;
	GxInvSpan *spans = nullptr;

	for (size_t t = 0; t < task->query.nterms; t++)
	{
		if (!terms[t].prefix)
			continue;
		if (spans == nullptr)
			spans = gx_upload_room(&wave->upload, (size_t) task->query.nterms * job->nsegments,
								   &uploaded);
		for (uint32_t s = 0; s < job->nsegments; s++)
			spans[t * job->nsegments + s] =
				gx_inv_find(&job->readers[s], terms[t].column,
							gx_inv_request_text(&job->request, terms[t].text), true);
	}
	return uploaded;
}

static bool
tests_key(const GxInvJob *job, const GxInvFilter *filter)
{
	return job->readers[0].columns[filter->column].kind == GX_INV_KEY;
}

static bool
same_key(const GxInvRequest *request, uint64_t a, uint64_t b)
{
	return gx_inv_text_compare(gx_inv_request_text(request, gx_inv_range_end(a)),
							   gx_inv_request_text(request, gx_inv_range_end(b))) == 0;
}

/* Whether two tasks test keys alike, as the queries of a filtered batch do. */
static bool
same_key_filters(const GxInvTask *a, const GxInvTask *b)
{
	const GxInvRequest *request = &a->job->request;
	uint32_t count = a->query.nfilters + a->query.nprobes;

	if (a->job != b->job || count != b->query.nfilters + b->query.nprobes)
		return false;
	for (uint32_t f = 0; f < count; f++)
	{
		const GxInvFilter *left = &request->filters[a->query.first_filter + f];
		const GxInvFilter *right = &request->filters[b->query.first_filter + f];

		if (left->column != right->column || left->nranges != right->nranges)
			return false;
		for (uint32_t r = 0; r < left->nranges && tests_key(a->job, left); r++)
		{
			GxInvRange one = request->ranges[left->first_range + r];
			GxInvRange other = request->ranges[right->first_range + r];

			if (!same_key(request, one.low, other.low) || !same_key(request, one.high, other.high))
				return false;
		}
	}
	return true;
}

static const GxInvKeyRanges *
find_key_ranges(GxInvWave *wave, const GxInvTask *task)
{
	const GxInvJob *job = task->job;
	size_t count = task->query.nfilters + task->query.nprobes;
	GxInvKeyRanges *found = nullptr;

	if (wave->count > 0 && same_key_filters(task - 1, task))
		return wave->searches[wave->count - 1].key_ranges;
	for (size_t f = 0; f < count; f++)
	{
		const GxInvFilter *filter = &job->request.filters[task->query.first_filter + f];

		if (!tests_key(job, filter))
			continue;
		if (found == nullptr)
			found = GX_NEW_ZERO(GxInvKeyRanges, count * job->nsegments);
		for (uint32_t s = 0; s < job->nsegments; s++)
		{
			GxInvKeyRanges *own = &found[f * job->nsegments + s];

			own->count =
				gx_inv_filter_ranges(&job->readers[s], &job->request, filter,
									 gx_upload_room(&wave->upload, filter->nranges, &own->ranges));
		}
	}
	return found == nullptr ? nullptr : gx_upload(&wave->upload, found, count * job->nsegments);
}

/* Has match.cu run the search's program. */
static void
plan_match(GxInvWave *wave, const GxInvTask *task, GxInvSearch *search)
{
	const GxInvRequest *request = &task->job->request;

	gx_inv_compile(wave, search, request->nodes + task->query.first_node,
				   request->terms + task->query.first_term);
	search->prefixes = find_prefixes(wave, task);
	wave->matched_windows += search->windows;
}

static uint64_t *
new_bitmap(GxInvWave *wave, const GxInvSearch *search)
{
	return gx_inv_wave_scratch<uint64_t>(wave, (size_t) search->windows * GX_WARP);
}

static void
plan_collection(GxInvWave *wave, const GxInvTask *task, GxInvSearch *search)
{
	const GxInvJob *job = task->job;
	const GxPageMask *mask = job->request.mask;
	bool rows = search->header.output == GX_INV_ROWS;

	search->method = GX_INV_COLLECT;
	plan_match(wave, task, search);
	if (search->header.output == GX_INV_GROUPS)
		search->counted = new_bitmap(wave, search);
	if (rows || (mask != nullptr && mask->suspects > 0 && mask->page_words == 0))
		search->listed = new_bitmap(wave, search);
	search->tallies = gx_inv_wave_scratch<uint64_t>(wave, search->windows + 1);
	search->totals = gx_staging<uint64_t>(wave->lane, job->nsegments);

	if (rows && (task->query.flags & GX_INV_RESUME) != 0)
	{
		uint32_t *first_rows = gx_upload_room(&wave->upload, job->nsegments, &search->first_rows);

		for (uint32_t s = 0; s < job->nsegments; s++)
			first_rows[s] = gx_inv_row_after(&job->readers[s], task->query.after_tid);
	}
}

/* Sets the scale and counts the scored terms. */
static void
weigh_terms(const GxInvTask *task, GxInvSearch *search)
{
	const GxInvRequest *request = &task->job->request;
	const GxInvQuery *query = &task->query;
	const GxInvPart *parts = request->parts + query->first_part;
	double highest = 0;

	for (uint32_t t = 0; t < query->nterms; t++)
	{
		const GxInvTerm *term = &request->terms[query->first_term + t];

		if (term->part == GX_INV_NO_PART)
			continue;
		search->nscored++;
		highest += term->weight * parts[term->part].unit * parts[term->part].factor;
	}
	for (uint32_t p = 0; p < query->nprobes; p++)
		highest += fabs(request->filters[query->first_filter + query->nfilters + p].weight) *
				   parts->unit * parts->factor;
	search->scale = isnormal(highest) && isnormal(1 / highest) ? 1 / highest : 0;
}

static void
plan_ranking(GxInvWave *wave, const GxInvTask *task, GxInvSearch *search)
{
	weigh_terms(task, search);

	bool by_terms = search->query.nprobes == 0 && !task->past_terms;
	bool few_terms = search->nscored > 0 && search->nscored <= GX_INV_RANK_TERMS;
	uint32_t limit = (uint32_t) GX_MIN(task->query.limit, GX_INV_TOP_ROWS);

	search->method = by_terms && few_terms ? GX_INV_RANK : GX_INV_SWEEP;
	search->query.limit = limit;
	search->progress = gx_inv_wave_scratch<GxInvProgress>(wave, 1);
	search->ranking = (GxInvRanking *) gx_staging_bytes(wave->lane, sizeof(GxInvRanking) +
																		limit * sizeof(GxInvHit));
	if (search->method == GX_INV_RANK)
	{
		size_t sources = (size_t) search->nscored * search->nsegments;

		search->sources = gx_inv_wave_scratch<GxInvSource>(wave, sources);
		search->source_ends = gx_inv_wave_scratch<uint64_t>(wave, sources);
	}
	if (search->query.nnodes > 0)
	{
		plan_match(wave, task, search);
		search->counted = new_bitmap(wave, search);
	}
	wave->scratch += limit * sizeof(GxInvHit); /* the least that its pool will take */
	wave->most_rows = GX_MAX(wave->most_rows, limit);
	wave->most_windows = GX_MAX(wave->most_windows, search->windows);
}

void
gx_inv_plan(GxInvWave *wave)
{
	const GxInvTask *task = &wave->tasks[wave->count];
	const GxInvJob *job = task->job;
	GxInvSearch *search = &wave->searches[wave->count];

	*search = {task->query, job->request.header};
	search->terms = job->uploaded.terms + task->query.first_term;
	search->nodes = job->uploaded.nodes + task->query.first_node;
	search->filters = job->uploaded.filters + task->query.first_filter;
	search->parts = job->uploaded.parts + task->query.first_part;
	search->ranges = job->uploaded.ranges;
	search->bytes = job->uploaded.bytes;
	search->mask = job->uploaded.mask;
	search->segments = job->segments;
	search->nsegments = job->nsegments;
	search->windows = job->windows;
	search->lists =
		gx_inv_wave_scratch<GxInvList>(wave, (size_t) task->query.nterms * job->nsegments);
	search->key_ranges = find_key_ranges(wave, task);

	if (search->header.output == GX_INV_TOP)
		plan_ranking(wave, task, search);
	else
		plan_collection(wave, task, search);
	search->window_end = wave->matched_windows;
	wave->by_method[search->method]++;
	wave->count++;
}
