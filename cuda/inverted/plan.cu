/*
 * plan.cu
 *	  Describes a task as a search: picks its method, and gives it its working memory.
 *
 * Whole terms are looked up on the device. Ranges of keys need the terms' order, so the host finds
 * them in the segments' sorted dictionaries.
 */
#include <numeric>

#include "core/inverted/signature.h"
#include "inverted/batch.cuh"

#define LEAST_BATCH 8

static int
kind_tested(const GxInvJob *job, const GxInvFilter *filter)
{
	return job->readers[0].columns[filter->column].kind;
}

static bool
same_end(const GxInvJob *job, const GxInvFilter *filter, uint64_t a, uint64_t b)
{
	if (kind_tested(job, filter) != GX_INV_KEY)
		return a == b;
	return ((a ^ b) & GX_INV_END_FLAGS) == 0 &&
		   gx_inv_text_compare(gx_inv_request_text(&job->request, gx_inv_range_end(a)),
							   gx_inv_request_text(&job->request, gx_inv_range_end(b))) == 0;
}

/* Whether two tasks have the same ranges, as the queries of a filtered batch do. */
static bool
same_ranges(const GxInvTask *a, const GxInvTask *b)
{
	const GxInvJob *job = a->pass->job;
	uint64_t count = gx_inv_filter_places(&a->query);

	if (a->pass != b->pass || count != gx_inv_filter_places(&b->query))
		return false;
	for (uint32_t f = 0; f < count; f++)
	{
		const GxInvFilter *left = &job->request.filters[a->query.first_filter + f];
		const GxInvFilter *right = &job->request.filters[b->query.first_filter + f];

		if (left->column != right->column || left->element != right->element ||
			left->nranges != right->nranges)
			return false;
		for (uint32_t r = 0; r < left->nranges; r++)
		{
			GxInvRange one = job->request.ranges[left->first_range + r];
			GxInvRange other = job->request.ranges[right->first_range + r];

			if (!same_end(job, left, one.low, other.low) ||
				!same_end(job, left, one.high, other.high))
				return false;
		}
	}
	return true;
}

static const GxInvCodeRanges *
find_code_ranges(GxInvWave *wave, const GxInvTask *task)
{
	const GxInvPass *pass = task->pass;
	const GxInvRequest *request = &pass->job->request;
	size_t count = gx_inv_filter_places(&task->query);
	GxInvCodeRanges *found = nullptr;

	if (wave->count > 0 && same_ranges(task - 1, task))
		return wave->searches[wave->count - 1].code_ranges;
	for (size_t f = 0; f < count; f++)
	{
		const GxInvFilter *filter = &request->filters[task->query.first_filter + f];

		if (!gx_inv_needs_codes(filter, kind_tested(pass->job, filter)))
			continue;
		if (found == nullptr)
			found = GX_NEW_ZERO(GxInvCodeRanges, count * pass->nslices);
		for (uint32_t s = 0; s < pass->nslices; s++)
		{
			GxInvCodeRanges *own = &found[f * pass->nslices + s];

			own->count =
				gx_inv_filter_ranges(pass->slices[s].reader, request, filter,
									 gx_upload_room(&wave->upload, filter->nranges, &own->ranges));
		}
	}
	return found == nullptr ? nullptr : gx_upload(&wave->upload, found, count * pass->nslices);
}

/* Has match.cu run the search's program. */
static void
plan_match(GxInvWave *wave, GxInvSearch *search)
{
	gx_inv_compile(wave, search);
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
	const GxInvJob *job = task->pass->job;
	const GxPageMask *mask = job->request.mask;
	bool rows = search->header.output == GX_INV_ROWS;

	search->method = GX_INV_COLLECT;
	plan_match(wave, search);
	if (search->header.output == GX_INV_GROUPS)
	{
		search->counted = new_bitmap(wave, search);
		gx_inv_plan_groups(wave, task->pass, search);
	}
	if (rows || search->doubts || (mask != nullptr && gx_page_mask_is_unresolved(mask)))
		search->listed = new_bitmap(wave, search);
	search->tallies = gx_inv_wave_scratch<uint64_t>(wave, search->windows + 1);
	search->totals = gx_staging<uint64_t>(wave->stream, task->pass->nslices);

	if (rows && (task->query.flags & GX_INV_RESUME) != 0)
	{
		uint32_t *first_rows =
			gx_upload_room(&wave->upload, task->pass->nslices, &search->first_rows);

		for (uint32_t s = 0; s < task->pass->nslices; s++)
			first_rows[s] = gx_inv_row_after(task->pass->slices[s].reader, task->query.after_tid);
	}
}

/* Sets the scale and counts the scored terms. */
static void
weigh_terms(const GxInvTask *task, GxInvSearch *search)
{
	const GxInvRequest *request = &task->pass->job->request;
	const GxInvQuery *query = &task->query;
	const GxInvPart *parts = request->parts + query->first_part;
	double highest = gx_inv_highest_score(request, query);

	for (uint32_t t = 0; t < query->nterms; t++)
		search->nscored += request->terms[query->first_term + t].part != GX_INV_NO_PART;
	for (uint32_t p = 0; p < query->nprobes; p++)
		highest += fabs(request->filters[query->first_filter + query->nfilters + p].weight) *
				   parts->unit * parts->factor;
	search->scale = isnormal(highest) && isnormal(1 / highest) ? 1 / highest : 0;
}

/* Each distance gets a bin, from the top down. */
static void
plan_distances(GxInvWave *wave, const GxInvTask *task, GxInvSearch *search)
{
	GxInvText text = gx_inv_request_text(&task->pass->job->request, task->query.needle);
	GxBuffer needle;

	gx_buffer_init(&needle);
	gx_inv_needle(text.bytes, text.size, &needle);
	search->needle = (const GxInvNeedle *) gx_upload(&wave->upload, needle.bytes, needle.sink.size);
	search->signature = gx_inv_signature(text, nullptr);
	search->scale = 1.0 / GX_INV_SCORE_BINS;
	search->bin_offset = GX_INV_SCORE_BINS - 1;
	gx_free(needle.bytes);
}

/*
 * Finds the narrowest counters that hold a row's points exactly. Returns false if a probe is not
 * one range of a dimension.
 */
static bool
plan_counters(const GxInvTask *task, GxInvSearch *search)
{
	const GxInvJob *job = task->pass->job;
	const GxInvFilter *probes =
		job->request.filters + task->query.first_filter + task->query.nfilters;
	int64_t step = 0;
	int64_t total = 0;
	int64_t below = 0;

	for (const GxInvFilter *probe = probes; probe < probes + task->query.nprobes; probe++)
	{
		int64_t points = (int64_t) probe->weight;

		if (probe->test != GX_INV_IN || probe->nranges > 1 ||
			(probe->element == 0 && kind_tested(job, probe) != GX_INV_SCALAR))
			return false;
		step = std::gcd(step, points);
		total += std::abs(points);
		below -= GX_MIN(points, 0);
	}
	search->counter_step = GX_MAX(step, 1);
	search->counter_bias = below / search->counter_step;
	search->counter_bytes = 1;
	while (gx_bit_width(total / search->counter_step) > 8 * (int) search->counter_bytes)
		search->counter_bytes *= 2;
	return true;
}

static GxInvMethod
choose_method(GxInvWave *wave, const GxInvTask *task, GxInvSearch *search)
{
	if (search->header.output == GX_INV_NEAREST)
	{
		plan_distances(wave, task, search);
		return GX_INV_FUZZY;
	}
	weigh_terms(task, search);
	if (search->query.nprobes > 0)
		return task->pass->ordered && search->nscored == 0 && search->query.nparts == 1 &&
					   plan_counters(task, search)
				   ? GX_INV_PROBE
				   : GX_INV_SWEEP;

	uint32_t most_terms = task->pass->job->request.nqueries < LEAST_BATCH ? GX_INV_LONE_RANK_TERMS
																		  : GX_INV_RANK_TERMS;
	bool few_terms = search->nscored > 0 && search->nscored <= most_terms &&
					 !search->sums_in_tiles && !task->past_terms;

	if (search->sorted())
		return gx_inv_plan_sorted(wave, task, search, few_terms);
	return few_terms ? GX_INV_RANK : GX_INV_SWEEP;
}

/* Whether every match holds every term that scores, as under a phrase or an AND of the words. */
static bool
needs_all_scored(const GxInvTask *task, uint32_t nscored)
{
	const GxInvRequest *request = &task->pass->job->request;
	const GxInvNode *nodes = request->nodes + task->query.first_node;
	const GxInvTerm *terms = request->terms + task->query.first_term;
	uint64_t needed = 0; /* of the first 64 terms */

	for (uint32_t end = task->query.nnodes; end > 0;)
	{
		const GxInvNode *node = &nodes[end - 1];

		if (node->op == GX_INV_TERM && node->arg < 64 && terms[node->arg].part != GX_INV_NO_PART)
			needed |= (uint64_t) 1 << node->arg;
		end -= node->op == GX_INV_AND || node->op == GX_INV_PHRASE ? 1 : node->span;
	}
	return (uint32_t) gx_popcount(needed) == nscored;
}

static void
plan_ranking(GxInvWave *wave, const GxInvTask *task, GxInvSearch *search)
{
	uint32_t limit = (uint32_t) GX_MIN(task->query.limit, GX_INV_TOP_ROWS);

	search->method = choose_method(wave, task, search);
	search->query.limit = limit;
	search->least_score = task->least_score;
	search->progress = gx_inv_wave_scratch<GxInvProgress>(wave, 1);
	search->ranking = (GxInvRanking *) (wave->rankings + wave->count * wave->ranking_size);
	if (search->method == GX_INV_RANK)
	{
		size_t sources = (size_t) search->nscored * search->nsegments;

		search->nleading = needs_all_scored(task, search->nscored) ? 1 : search->nscored;
		search->sources = gx_inv_wave_scratch<GxInvSource>(wave, sources);
		search->source_ends = gx_inv_wave_scratch<uint64_t>(wave, sources);
	}
	if (search->query.nnodes > 0 || (search->method == GX_INV_SORT && search->query.nfilters > 0))
	{
		plan_match(wave, search);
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
	const GxInvJob *job = task->pass->job;
	GxInvSearch *search = &wave->searches[wave->count];

	*search = {task->query, job->request.header};
	search->terms = job->uploaded.terms + task->query.first_term;
	search->nodes = job->uploaded.nodes + task->query.first_node;
	search->filters = job->uploaded.filters + task->query.first_filter;
	search->parts = job->uploaded.parts + task->query.first_part;
	search->inputs = job->uploaded.inputs + task->query.first_input;
	search->expressions = job->uploaded.expressions + task->query.first_expression;
	search->instructions = job->uploaded.instructions;
	search->ranges = job->uploaded.ranges;
	search->bytes = job->uploaded.bytes;
	search->mask = job->uploaded.mask;
	search->segments = task->pass->uploaded;
	search->nsegments = task->pass->nslices;
	search->windows = task->pass->windows;
	search->lists =
		gx_inv_wave_scratch<GxInvList>(wave, (size_t) task->query.nterms * task->pass->nslices);
	search->code_ranges = find_code_ranges(wave, task);
	gx_inv_plan_patterns(wave, search);

	if (gx_inv_is_ranked(search->header.output))
		plan_ranking(wave, task, search);
	else
		plan_collection(wave, task, search);
	search->window_end = wave->matched_windows;
	wave->most_lists = GX_MAX(wave->most_lists, (size_t) task->query.nterms * task->pass->nslices);
	wave->by_method[search->method]++;
	wave->count++;
}
