/*
 * order.c
 *	  Bounds the sort keys of many rows at once, by the ranges of their inputs.
 */
#include "core/inverted/order.h"

/* Covers the rounding of a sum of scores. */
#define SUM_MARGIN (1 + 1e-9)

static const GxInvInput *
input_of(const GxInvBox *box, uint32_t number)
{
	return &box->request->inputs[box->query->first_input + number];
}

void
gx_inv_box_set(GxInvBox *box, const GxInvReader *reader, uint32_t input, GxInvRange codes,
			   bool null)
{
	box->codes[input] = codes;
	box->inputs[input] = codes.low > codes.high
							 ? (GxInterval){0}
							 : gx_inv_range_input(reader, input_of(box, input), codes);
	box->inputs[input].may |= null ? GX_MAY_BE_NULL : 0;
}

/* Narrows the codes of a filter's column to those that may pass it. */
static GxInvRange
passing_codes(const GxInvRequest *request, const GxInvFilter *filter, const GxInvReader *reader,
			  GxInvRange codes)
{
	GxInvRange *ranges;
	uint32_t count;

	if (filter->test != GX_INV_IN)
		return filter->test != GX_INV_IS_NULL ? codes : (GxInvRange){1, 0};
	ranges = GX_NEW(GxInvRange, filter->nranges);
	count = gx_inv_filter_ranges(reader, request, filter, ranges);
	codes = count == 0 ? (GxInvRange){1, 0}
					   : (GxInvRange){GX_MAX(codes.low, ranges[0].low),
									  GX_MIN(codes.high, ranges[count - 1].high)};
	gx_free(ranges);
	return codes;
}

static void
open_column(GxInvBox *box, const GxInvReader *reader, uint32_t number)
{
	const GxInvInput *input = input_of(box, number);
	const GxInvArray *array = gx_inv_input_array(reader, input);
	const GxInvFilter *filters = box->request->filters + box->query->first_filter;
	GxInvRange codes = {array->present == 0, array->present == 0 ? 0 : array->max_code};
	bool null = array->present < reader->segment->rows;

	for (const GxInvFilter *filter = filters; filter < filters + box->query->nfilters; filter++)
	{
		if (input->kind == GX_INV_INPUT_ID || filter->column != input->column ||
			filter->element != 0)
			continue;
		codes = passing_codes(box->request, filter, reader, codes);
		null &= filter->test >= GX_INV_IS_NULL;
	}
	gx_inv_box_set(box, reader, number, codes, null);
}

bool
gx_inv_box_open(GxInvBox *box, const GxInvRequest *request, const GxInvQuery *query,
				const GxInvReader *reader)
{
	box->request = request;
	box->query = query;
	box->nulls = 0;
	for (uint32_t i = 0; i < query->nparts; i++)
		box->nulls |= (uint32_t) (reader->columns[request->parts[query->first_part + i].column]
									  .values.present < reader->segment->rows)
					  << i;
	for (uint32_t i = 0; i < query->ninputs; i++)
	{
		if (input_of(box, i)->kind == GX_INV_INPUT_SCORE)
			box->inputs[i] = gx_unknown();
		else
			open_column(box, reader, i);
		if (box->inputs[i].may == 0)
			return false;
	}
	return true;
}

void
gx_inv_box_widen(GxInvBox *box, const GxInvBox *other)
{
	box->nulls |= other->nulls;
	for (uint32_t i = 0; i < box->query->ninputs; i++)
		box->inputs[i] = gx_hull(box->inputs[i], other->inputs[i]);
}

static GxInterval
score_range(const GxInvBox *box, const GxInvInput *input, double sum)
{
	const GxInvPart *parts = box->request->parts + box->query->first_part;
	uint32_t counting = 0; /* the parts that add to the sum */
	uint32_t nulls = 0;
	double least = sum;
	GxInterval range;

	for (uint32_t i = 0; i < box->query->nparts; i++)
	{
		counting |= (uint32_t) (parts[i].factor > 0) << i;
		nulls |= parts[i].null_is_zero ? 0 : box->nulls & input->parts & 1u << i;
		least = parts[i].factor > 0 ? fmin(least, gx_inv_score_add(0, &parts[i], 1)) : least;
	}

	/* A row has a point in some part, whose column is then not NULL. */
	if ((counting & ~input->parts) != 0)
		least = 0;
	if (sum > 0 && gx_popcount(counting) == 1)
		nulls &= ~counting;
	range = gx_between(gx_float8_ordinal(least), gx_float8_ordinal(sum * SUM_MARGIN));
	range = input->negated ? gx_negate(range) : range;
	range.may |= nulls != 0 ? GX_MAY_BE_NULL : 0;
	return range;
}

void
gx_inv_box_score(GxInvBox *box, double sum)
{
	for (uint32_t i = 0; i < box->query->ninputs; i++)
		if (input_of(box, i)->kind == GX_INV_INPUT_SCORE)
			box->inputs[i] = score_range(box, input_of(box, i), sum);
}

bool
gx_inv_reads_scores(const GxInvRequest *request, const GxInvQuery *query)
{
	for (uint32_t i = 0; i < query->ninputs; i++)
		if (request->inputs[query->first_input + i].kind == GX_INV_INPUT_SCORE)
			return true;
	return false;
}

double
gx_inv_highest_score(const GxInvRequest *request, const GxInvQuery *query)
{
	const GxInvPart *parts = request->parts + query->first_part;
	const GxInvTerm *terms = request->terms + query->first_term;
	double highest = 0;

	for (const GxInvTerm *term = terms; term < terms + query->nterms; term++)
		if (term->part != GX_INV_NO_PART)
			highest += term->weight * parts[term->part].unit * parts[term->part].factor;
	return highest;
}

uint32_t
gx_inv_fit_key(GxInvExpression *key, GxInterval range, uint32_t left)
{
	int64_t one = gx_inv_key_merit(key, range.low);
	int64_t other = gx_inv_key_merit(key, range.high);
	uint64_t span = (uint64_t) GX_MAX(one, other) - (uint64_t) GX_MIN(one, other);

	key->least = GX_MIN(one, other);
	key->shift = key->bits = 0;
	if (left < 3)
		return 0;
	while (span >> key->shift > ((uint64_t) 1 << left) - 3)
		key->shift++;
	key->bits = (uint8_t) gx_bit_width((span >> key->shift) + 2);
	return left - key->bits;
}

static void
fit_keys(const GxInvRequest *request, const GxInvQuery *query, const GxInvReader *readers,
		 int nsegments)
{
	GxInvExpression *keys = (GxInvExpression *) request->expressions + query->first_expression;
	uint32_t left = GX_INV_TIE_BITS;
	GxInvBox whole = {request, query};
	GxInvBox box;

	for (int i = 0; i < nsegments; i++)
	{
		if (!gx_inv_box_open(&box, request, query, &readers[i]))
			continue;
		gx_inv_box_score(&box, 0);
		gx_inv_box_widen(&whole, &box);
		gx_inv_box_score(&box, gx_inv_highest_score(request, query));
		gx_inv_box_widen(&whole, &box);
	}
	for (uint32_t i = 1; i < query->nkeys; i++)
		left = gx_inv_fit_key(&keys[i],
							  gx_inv_evaluate(request->instructions, &keys[i], whole.inputs), left);
}

void
gx_inv_fit_keys(void *bytes, size_t size, const GxInvReader *readers, int nsegments)
{
	GxInvRequest request;

	gx_inv_request_open(&request, NULL, bytes, size);
	for (uint32_t i = 0; i < request.nqueries; i++)
		fit_keys(&request, &request.queries[i], readers, nsegments);
}
