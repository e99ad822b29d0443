/*
 * cost.c
 *	  Estimates how long the CPU executor takes over a request.
 */
#include "core/inverted/reader.h"

/* A batch is judged by this many of its queries, and a prefix by this many of its terms. */
#define SAMPLE 16

/* Microseconds. */
#define LOOKUP_COST 0.3
#define POSTING_COST 0.002
#define SEEK_COST 0.025
#define POSITION_COST 0.05
#define VERIFY_COST 0.05
#define VALUE_COST 0.0005
#define HIT_COST 0.02

/* The rows that an operand matches, and the cost of finding them all. */
typedef struct Estimate
{
	double rows;
	double cost;
} Estimate;

static Estimate
estimate_term(const GxInvRequest *request, const GxInvReader *reader, const GxInvTerm *term)
{
	GxInvSpan span;
	uint32_t step;
	double rows = 0;

	gx_inv_expect(term->column < reader->directory->ncolumns);
	span =
		gx_inv_find(reader, term->column, gx_inv_request_text(request, term->text), term->prefix);
	step = span.count / SAMPLE + 1;
	for (uint32_t i = 0; i < span.count; i += step)
		rows += (double) step * gx_inv_entry(reader, term->column, span.first + i, NULL).rows;
	return (Estimate){rows, LOOKUP_COST + span.count * SEEK_COST + rows * POSTING_COST};
}

static Estimate
estimate_node(const GxInvRequest *request, const GxInvQuery *query, const GxInvReader *reader,
			  const GxInvNode *node)
{
	double all = reader->segment->rows;
	Estimate sum = {0, 0};
	double fewest = all;

	if (node->op == GX_INV_TERM)
		return estimate_term(request, reader, &request->terms[query->first_term + node->arg]);
	for (uint32_t back = 1; back < node->span; back += (node - back)->span)
	{
		Estimate operand = estimate_node(request, query, reader, node - back);

		fewest = fmin(fewest, operand.rows);
		sum.rows += operand.rows;
		sum.cost += operand.cost;
	}
	if (node->op == GX_INV_OR)
		return (Estimate){fmin(sum.rows, all), sum.cost};
	if (node->op == GX_INV_WITHIN || node->op == GX_INV_LIKE)
		return (Estimate){all,
						  sum.cost + all * (node->op == GX_INV_LIKE ? VERIFY_COST : POSTING_COST)};
	if (node->op == GX_INV_NOT || node->op == GX_INV_PRESENT)
		return (Estimate){all, sum.cost + all * POSTING_COST / 64};

	/* Only the rarest operand of an AND or a phrase has to be read whole. */
	sum.cost = fmin(sum.cost, (LOOKUP_COST + fewest * SEEK_COST) * node->span);
	if (node->op == GX_INV_PHRASE)
		sum.cost += fewest * POSITION_COST / 4;
	return (Estimate){fewest / 2, sum.cost};
}

static double
estimate_query(const GxInvRequest *request, const GxInvQuery *query, const GxInvReader *reader)
{
	Estimate match = {reader->segment->rows, 0};
	double scored = 0;

	if (query->nnodes > 0)
		match = estimate_node(request, query, reader,
							  &request->nodes[query->first_node + query->nnodes - 1]);
	if (request->header.output != GX_INV_TOP || query->nprobes > 0)
		match.cost += match.rows * (query->nfilters + query->nprobes) * VALUE_COST;
	if (request->header.output == GX_INV_COUNT)
		return match.cost;
	if (request->header.output == GX_INV_GROUPS)
		return match.cost + match.rows * 2 * POSTING_COST;
	if (request->header.output == GX_INV_NEAREST && (query->flags & GX_INV_VECTORS) != 0)
		return match.cost + match.rows * query->needle.size / sizeof(float) * VALUE_COST;
	if (request->header.output == GX_INV_NEAREST)
		return match.cost + query->nterms * LOOKUP_COST + match.rows * VERIFY_COST;
	if (request->header.output == GX_INV_ROWS)
		return (match.cost + match.rows * HIT_COST) *
			   fmin((double) query->limit / (match.rows + 1), 1);

	for (uint32_t i = 0; i < query->nterms; i++)
	{
		const GxInvTerm *term = &request->terms[query->first_term + i];

		if (term->part != GX_INV_NO_PART)
		{
			Estimate list = estimate_term(request, reader, term);

			/* Every posting of a short list is scored; most of a long one is skipped. */
			scored += LOOKUP_COST + fmin(list.rows * 2 * SEEK_COST, 100 + list.cost / 2);
		}
	}
	return match.cost + scored + fmin((double) query->limit, match.rows) * 5 * HIT_COST;
}

static double
estimate_item(const GxInvRequest *request, uint32_t item, const GxInvReader *reader)
{
	if (request->header.output == GX_INV_POSTINGS)
		return LOOKUP_COST + estimate_term(request, reader, &request->terms[item]).rows * HIT_COST;
	return estimate_query(request, &request->queries[item], reader);
}

double
gx_inv_cost(const GxSegment *segments, int nsegments, const void *bytes, size_t size)
{
	GxInvReader *readers = gx_inv_open(segments, nsegments);
	GxInvRequest request;
	uint64_t total_rows = 0;
	uint64_t rows = 0;
	uint32_t count;
	uint32_t sampled;
	double cost = 0;

	gx_inv_request_open(&request, bytes, size);
	count = request.header.output == GX_INV_POSTINGS ? request.nterms : request.nqueries;
	sampled = GX_MIN(count, SAMPLE);
	for (int i = 0; i < nsegments; i++)
		total_rows += segments[i].rows;

	/* The first segments are the largest, and stand for the rest. */
	for (int i = 0; 2 * rows < total_rows; rows += segments[i++].rows)
	{
		for (uint32_t item = 0; item < sampled; item++)
			cost += estimate_item(&request, (uint32_t) ((uint64_t) item * count / sampled),
								  &readers[i]);
	}
	gx_free(readers);
	return 1 + (cost == 0 ? 0 : cost * count / sampled * (double) total_rows / (double) rows);
}
