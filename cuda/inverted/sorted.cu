/*
 * sorted.cu
 *	  Plans a sorted search: by its terms if they can lead to its best rows, or else by a sweep.
 *
 * rank.cu prunes by the sum of a row's parts, but a sorted search keeps ranks. So the host works
 * out a ceiling for each of some levels of that sum: the highest rank that a row can have there,
 * whatever its columns. A row that is found counts in the bin of the lowest level that could give
 * its rank. Once enough lie in some bins, no row of a lower level needs to be looked at.
 */
#include <algorithm>

#include "inverted/batch.cuh"

/* The box of all of a pass's rows. Returns false if no row passes the filters. */
static bool
open_box(const GxInvTask *task, GxInvBox *whole)
{
	const GxInvPass *pass = task->pass;
	bool any = false;

	*whole = {&pass->job->request, &task->query};
	for (uint32_t s = 0; s < pass->nslices; s++)
	{
		GxInvBox box;

		if (!gx_inv_box_open(&box, whole->request, whole->query, pass->slices[s].reader))
			continue;
		gx_inv_box_widen(whole, &box);
		any = true;
	}
	return any;
}

/* The highest score of the rows whose parts add up to at most a sum; see gx_inv_box_score. */
static double
ceiling_at(GxInvBox *box, double sum)
{
	GxInvRank rank;

	gx_inv_box_score(box, sum);
	return gx_inv_box_rank(box, &rank) ? rank.score : GX_INV_NULL_SCORE;
}

static void
plan_ceilings(GxInvWave *wave, GxInvBox *box, GxInvSearch *search)
{
	double *ceilings = gx_upload_room(&wave->upload, GX_INV_CEILINGS, &search->ceilings);
	double ceiling = GX_INV_NULL_SCORE;

	for (int level = 0; level < GX_INV_CEILINGS; level++)
	{
		ceiling = std::max(ceiling, ceiling_at(box, (level + 1) / search->scale / GX_INV_CEILINGS));
		ceilings[level] = ceiling;
	}
	search->zero_ceiling = ceiling_at(box, 0);
}

/* Spreads the bins evenly over the values of the first key. */
static void
plan_bins(GxInvBox *box, GxInvSearch *search)
{
	const GxInvExpression *key = box->request->expressions + box->query->first_expression;
	GxInterval values = {};

	for (double sum : {0.0, gx_inv_highest_score(box->request, box->query)})
	{
		gx_inv_box_score(box, sum);
		values = gx_hull(values, gx_inv_evaluate(box->request->instructions, key, box->inputs));
	}
	values.may = GX_MAY_BE_VALUE;

	double low = gx_inv_rank_of(key, 1, &values, false).score;
	double span = gx_inv_rank_of(key, 1, &values, true).score - low;

	search->scale = isnormal(span) && span > 1e-100 && span < 1e100 ? 1 / span : 0;
	search->bin_offset = search->scale == 0 ? 0 : -low * search->scale * GX_INV_SCORE_BINS;
}

/* See GxInvSearch.leading_input. A later key that could fail would put its row before all. */
static uint32_t
leading_input(const GxInvRequest *request, const GxInvQuery *query)
{
	int input = -1;

	for (uint32_t i = query->nkeys; i-- > 0;)
	{
		const GxInvExpression *key = &request->expressions[query->first_expression + i];

		input = gx_program_bare_input(request->instructions + key->first_instruction, key->length);
		if (input < 0)
			return 0;
	}
	return request->inputs[query->first_input + input].kind <= GX_INV_INPUT_ID ? input + 1 : 0;
}

GxInvMethod
gx_inv_plan_sorted(GxInvWave *wave, const GxInvTask *task, GxInvSearch *search, bool few_terms)
{
	bool tail = (task->query.flags & GX_INV_TAIL) != 0;
	bool reads_scores = gx_inv_reads_scores(&task->pass->job->request, &task->query);
	GxInvBox box;

	if (!open_box(task, &box))
		few_terms = false;
	if (few_terms && reads_scores && search->scale > 0 &&
		ceiling_at(&box, 0.5 / search->scale) < ceiling_at(&box, 1 / search->scale))
	{
		plan_ceilings(wave, &box, search);
		wave->sorted_by_terms++;
		return GX_INV_RANK;
	}
	if (tail && !reads_scores)
		search->nscored = 0;
	search->leading_input = leading_input(&task->pass->job->request, &task->query);
	plan_bins(&box, search);
	return GX_INV_SORT;
}
