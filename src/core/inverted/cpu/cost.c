/*
 * cost.c
 *	  Estimates how long the CPU executor takes over a request.
 */
#include "core/inverted/cpu/cost.h"
#include "core/inverted/expand.h"
#include "core/inverted/typos.h"
#include "core/inverted/cpu/operand.h"
#include "core/inverted/loader.h"
#include "core/inverted/order.h"
#include "core/inverted/vectors/search.h"

/* A batch is judged by this many of its queries, and a prefix by this many of its terms. */
#define SAMPLE 16

/* Microseconds for one of each. */
#define LOOKUP_COST 0.3
#define LIST_COST 0.04		 /* one of a prefix's */
#define ROW_COST 0.00002	 /* of a window that is visited */
#define BYTE_COST 0.00008	 /* of a column that is scanned */
#define POSTING_COST 0.001	 /* read in bulk */
#define SEARCH_COST 0.012	 /* of a list for a row */
#define VALUE_COST 0.004	 /* of a row that is picked out */
#define CANDIDATE_COST 0.003 /* of lists that are intersected outright */
#define POSITION_COST 0.04
#define VERIFY_COST 0.02
#define HIT_COST 0.02
#define GROUP_COST 0.05
#define TOTAL_COST 0.001 /* of a row, or one of its keys */
#define EXPRESSION_COST 0.03
#define DERIVED_COST 0.01 /* a posting or a key that goes into a loader's table */
#define ENTRY_COST 0.2	  /* of a row that is scored and enters a heap */
#define TERM_COST 0.15	  /* of one that scores */
#define DISTANCE_COST 0.1
#define SIGNATURE_COST 0.01 /* with the share of the rows that are verified all the same */

#define WORD_COST 0.02	   /* of a term whose spellings are tested */
#define SPELLED_COST 0.005 /* of a posting whose occurrences may have other spellings */
#define UNITED_COST 0.015  /* of a posting of a pattern that scores */

/* The share of the rows that a word has, and each typo adds; and that a prefix's letter leaves. */
#define WORD_SHARE 0.01
#define LETTER_SHARE 0.2

/* A formula bounds scores more loosely than a plain ranking, and is evaluated for more rows. */
#define SORTED_FACTOR 2.5

/* A ranking under a selective condition reads scattered blocks, which seldom are in the cache. */
#define SELECTIVE_SHARE (1.0 / 32)
#define SELECTIVE_FACTOR 2

/* About so many values are verified before the signatures rule most others out. */
#define VERIFIED_ROWS 1500

/* A window pays for all its rows, and one of a sparse list for about this many. */
#define ROWS_PER_POSTING 4096

/* Words go together: an AND keeps at least this share of the rows for each further operand. */
#define CORRELATION 0.05

/* One query in one segment. */
typedef struct Subject
{
	const GxInvRequest *request;
	const GxInvQuery *query;
	const GxInvReader *reader;
	double rows;
	double setup;	  /* 1, or 0 to leave out what every slice would repeat */
	uint32_t segment; /* the reader's number in the job */
} Subject;

static GxInvEstimate
estimate_lists(const Subject *subject, int column, GxInvExpansion lists)
{
	uint32_t count = lists.span.count;
	uint32_t step = count / (lists.members != NULL ? SAMPLE * SAMPLE : SAMPLE) + 1;
	double rows = 0;
	double spelled = 0;

	for (uint32_t i = step / 2; i < count; i += step)
	{
		GxInvMember member = gx_inv_member(&lists, i);
		double own = (double) step * gx_inv_entry(subject->reader, column, member.term, NULL).rows;

		rows += own;
		spelled += member.spelling != GX_INV_ANY_SPELLING ? own : 0;
	}

	/* A sample seldom meets the few long lists, which hold most of the postings. */
	if (step > 1)
		rows = fmax(rows, (double) subject->reader->columns[column].total_length * count /
							  subject->reader->columns[column].nterms / 2);
	return (GxInvEstimate){fmin(rows, subject->rows),
						   (LOOKUP_COST + count * LIST_COST) * subject->setup +
							   rows * POSTING_COST + spelled * SPELLED_COST};
}

/*
 * Before a job has expanded them. A backend would have to test every word (see vocabulary.c), which
 * alone sends a large segment to the engine. So this is a guess, and loads no page of the
 * dictionary.
 */
static GxInvEstimate
estimate_spellings(const Subject *subject, const GxInvTerm *term)
{
	GxInvPattern pattern = gx_inv_term_pattern(subject->request, term);
	double share =
		WORD_SHARE * (1 + (term->kind == GX_INV_SPELLING_REGEX ? GX_INV_MAX_TYPOS : term->typos));
	double rows;

	if (term->kind == GX_INV_SPELLING_PREFIX)
		share += pow(LETTER_SHARE, gx_inv_pattern_typed(&pattern).size - 1.0);
	rows = subject->rows * fmin(share, 1);
	return (GxInvEstimate){rows, rows * (POSTING_COST + SPELLED_COST) +
									 subject->reader->columns[term->column].nterms * WORD_COST};
}

static GxInvEstimate
estimate_term(const Subject *subject, const GxInvTerm *term)
{
	gx_inv_expect(term->column < subject->reader->directory->ncolumns);
	if (gx_inv_goes_by_spelling(term->kind) && subject->request->expansions == NULL)
		return estimate_spellings(subject, term);
	return estimate_lists(subject, term->column,
						  gx_inv_term_expansion(subject->request, term,
												subject->reader - subject->segment,
												subject->segment));
}

/* Of a pass over the windows that hold so many rows. */
static double
window_cost(const Subject *subject, double rows)
{
	return fmin(subject->rows, rows * ROWS_PER_POSTING) * ROW_COST;
}

static GxInvEstimate estimate_node(const Subject *subject, const GxInvNode *node);

/* The two rarest of the whole terms that a node joins; false if it has any other operand. */
static bool
find_rarest_two(const Subject *subject, const GxInvNode *node, double rarest[2])
{
	const GxInvTerm *terms = subject->request->terms + subject->query->first_term;

	rarest[0] = rarest[1] = subject->rows;
	for (const GxInvNode *below = node + 1 - node->span; below < node; below++)
	{
		double rows;

		if (below->op == GX_INV_AND || below->op == GX_INV_PHRASE)
			continue;
		if (below->op != GX_INV_TERM || terms[below->arg].kind != GX_INV_WHOLE ||
			below->weights != 0)
			return false;
		rows = estimate_term(subject, &terms[below->arg]).rows;
		rarest[1] = fmin(rarest[1], fmax(rarest[0], rows));
		rarest[0] = fmin(rarest[0], rows);
	}
	return true;
}

/* Of intersect.c, in which the lists after the second are searched for few rows. */
static GxInvEstimate
estimate_intersection(const Subject *subject, const GxInvNode *node, const double rarest[2])
{
	double common = rarest[0] * fmax(rarest[1] / subject->rows, CORRELATION / 2);
	double cost = LOOKUP_COST * node->span * subject->setup + rarest[0] * CANDIDATE_COST +
				  fmin(rarest[1] * POSTING_COST / 4, rarest[0] * SEARCH_COST);

	return (GxInvEstimate){common,
						   cost + common * (node->op == GX_INV_PHRASE ? 2 * POSITION_COST : 0)};
}

/* Only the rarest operand of an AND or a phrase has to be read whole. */
static GxInvEstimate
estimate_all_of(const Subject *subject, const GxInvNode *node)
{
	double fewest = subject->rows;
	double share = 1;
	double cost = 0;
	double tests = 0;
	double rarest[2];

	if (!node->in_phrase && find_rarest_two(subject, node, rarest) &&
		rarest[0] <= subject->rows / GX_INV_SPARSE_SHARE)
		return estimate_intersection(subject, node, rarest);
	for (uint32_t back = 1; back < node->span; back += (node - back)->span)
	{
		GxInvEstimate operand = estimate_node(subject, node - back);

		share *= fmax(fmax(operand.rows, fewest) / subject->rows, CORRELATION);
		fewest = fmin(fewest, operand.rows);
		if ((node - back)->op == GX_INV_LIKE)
			tests += operand.cost / subject->rows;
		else
			cost += operand.cost;
	}
	cost = fmin(cost, (LOOKUP_COST + fewest * SEARCH_COST) * node->span);
	if (node->op == GX_INV_PHRASE)
		tests += 2 * POSITION_COST;
	return (GxInvEstimate){fewest * share,
						   cost + window_cost(subject, fewest) + fewest * fmax(share, 0.2) * tests};
}

/* The array of one of the query's filters or probes. */
static const GxInvArray *
tested_array(const Subject *subject, const GxInvFilter *filter)
{
	gx_inv_expect(filter->column < subject->reader->directory->ncolumns);
	return gx_inv_filter_array(subject->reader, filter);
}

/* Of testing so many rows against a filter or a probe, one by one or by a scan. */
static double
test_cost(const Subject *subject, const GxInvFilter *filter, double rows)
{
	return fmin(rows * VALUE_COST, subject->rows * tested_array(subject, filter)->width / 8 *
									   filter->nranges * BYTE_COST);
}

/* The share of the rows that would pass a filter if their values were spread evenly. */
static double
filter_share(const Subject *subject, const GxInvFilter *filter)
{
	const GxInvArray *array = tested_array(subject, filter);
	const GxInvRange *ranges = subject->request->ranges + filter->first_range;
	bool keys = subject->reader->columns[filter->column].kind == GX_INV_KEY;
	double present = array->present / subject->rows;
	double codes = 0;

	for (const GxInvRange *range = ranges; range < ranges + filter->nranges; range++)
	{
		uint64_t low = GX_MAX(range->low, array->base);
		uint64_t high = GX_MIN(range->high, array->base + array->max_code);

		if (keys)
			codes += range->low == range->high ? 1 : (double) array->max_code / 3;
		else if (low <= high)
			codes += (double) (high - low) + 1;
	}
	codes = fmin(codes / ((double) array->max_code + 1), 1);
	if (filter->test == GX_INV_IS_NULL)
		return 1 - present;
	if (filter->test == GX_INV_NULL_OR_NOT_IN)
		return 1 - present * codes;
	return present * (filter->test == GX_INV_IN ? codes : 1 - codes);
}

static GxInvEstimate
estimate_node(const Subject *subject, const GxInvNode *node)
{
	GxInvEstimate sum = {0, 0};

	if (node->op == GX_INV_TERM)
	{
		sum = estimate_term(subject,
							&subject->request->terms[subject->query->first_term + node->arg]);
		sum.cost += node->weights != 0 ? sum.rows * POSITION_COST : 0;
		return sum;
	}
	if (node->op == GX_INV_TEST)
	{
		const GxInvFilter *filter = subject->request->filters + subject->query->first_filter +
									gx_inv_test_place(subject->query, node);

		return (GxInvEstimate){subject->rows * filter_share(subject, filter),
							   test_cost(subject, filter, subject->rows)};
	}
	if (node->op == GX_INV_AND || node->op == GX_INV_PHRASE)
		return estimate_all_of(subject, node);
	for (uint32_t back = 1; back < node->span; back += (node - back)->span)
	{
		GxInvEstimate operand = estimate_node(subject, node - back);

		sum.rows += operand.rows * (1 - sum.rows / subject->rows);
		sum.cost += operand.cost;
	}
	if (node->op == GX_INV_WITHIN)
		return (GxInvEstimate){sum.rows * CORRELATION, sum.cost + subject->rows * 4 * BYTE_COST};
	if (node->op == GX_INV_AT_LEAST)
		return (GxInvEstimate){sum.rows * CORRELATION,
							   sum.cost + node->arg * window_cost(subject, sum.rows)};
	if (node->op == GX_INV_LIKE)
		return (GxInvEstimate){subject->rows, subject->rows * VERIFY_COST};
	return (GxInvEstimate){node->op == GX_INV_OR ? sum.rows : subject->rows - sum.rows, sum.cost};
}

bool
gx_inv_counts_by_dictionary(const GxInvRequest *request, const GxInvQuery *query,
							const GxInvReader *reader)
{
	const GxInvNode *node = &request->nodes[query->first_node];

	if (query->nfilters > 0 || query->nnodes > 1 || !gx_inv_all_visible(reader, request->mask))
		return false;
	return query->nnodes == 0 ||
		   (node->op == GX_INV_TERM && node->weights == 0 && reader->segment->dead == 0 &&
			request->terms[query->first_term + node->arg].kind == GX_INV_WHOLE);
}

static GxInvEstimate
estimate_match(const Subject *subject)
{
	const GxInvRequest *request = subject->request;
	const GxInvQuery *query = subject->query;
	const GxInvReader *reader = subject->reader;
	GxInvEstimate match = {subject->rows, 0};

	if (query->nnodes > 0)
		match = estimate_node(subject, &request->nodes[query->first_node + query->nnodes - 1]);
	for (uint32_t i = 0; i < query->nfilters; i++)
	{
		const GxInvFilter *filter = &request->filters[query->first_filter + i];
		double share = filter_share(subject, filter);
		double cost = test_cost(subject, filter, match.rows);

		/* Keys have lists. */
		if (reader->columns[filter->column].kind == GX_INV_KEY && filter->test == GX_INV_IN)
			cost = fmin(cost, share * subject->rows * SEARCH_COST);
		match.cost += cost + window_cost(subject, match.rows);
		match.rows *= share;
	}
	match.cost += window_cost(subject, match.rows);
	return match;
}

GxInvEstimate
gx_inv_estimate_match(const GxInvRequest *request, const GxInvQuery *query,
					  const GxInvReader *readers, uint32_t segment)
{
	return estimate_match(
		&(Subject){request, query, &readers[segment], readers[segment].segment->rows, 1, segment});
}

double
gx_inv_matching_cost(GxInvEstimate match, uint32_t nterms)
{
	return match.cost + match.rows * SEARCH_COST * (1 + nterms / 2.0);
}

double
gx_inv_accumulating_cost(double postings, double candidates)
{
	return postings * POSTING_COST + fmin(candidates, postings) * SEARCH_COST;
}

/* Of keeping the best of so many rows. The later a row comes, the less likely it is to enter. */
static double
heap_cost(const Subject *subject, double rows)
{
	double kept = fmin((double) subject->query->limit, rows) + 1;

	return kept * (HIT_COST * 4 + log1p(rows / kept) * ENTRY_COST);
}

/* Of finding the best rows by their terms. The shortest lists are read, and the others searched. */
static double
terms_cost(const Subject *subject, GxInvEstimate match)
{
	const GxInvQuery *query = subject->query;
	uint32_t step = query->nterms / (2 * SAMPLE) + 1;
	double postings = 0;
	double longest = 0;
	double uniting = 0;
	uint32_t count = 0;
	double heap, accumulating;

	for (uint32_t i = 0; i < query->nterms; i += step)
	{
		const GxInvTerm *term = &subject->request->terms[query->first_term + i];
		GxInvEstimate own =
			term->part == GX_INV_NO_PART ? (GxInvEstimate){0} : estimate_term(subject, term);
		double rows = own.rows;

		uniting += term->kind == GX_INV_WHOLE ? 0 : (own.cost + rows * UNITED_COST) * step;
		postings += rows * step;
		longest = fmax(longest, rows);
		count += term->part == GX_INV_NO_PART ? 0 : step;
	}
	heap = heap_cost(subject, fmin(postings, match.rows)) * (1 + fmin(count, 2 * SAMPLE) / 8);

	/* The best of few matches set a low threshold, under which even the longest list is read. */
	if (query->nfilters == 0 && query->nnodes == 0)
		postings -= longest * 0.75;
	accumulating = window_cost(subject, postings) * (1 + count / 4.0) +
				   gx_inv_accumulating_cost(postings, subject->rows * 4 / (match.rows + 1) *
														  (double) query->limit);
	if (count > 4 * SAMPLE)
		accumulating =
			fmin(accumulating,
				 match.cost + postings * (POSTING_COST + VALUE_COST * match.rows / subject->rows));
	if (query->flags & GX_INV_TAIL)
		heap += fmin((double) query->limit, match.rows) * 2 * HIT_COST;
	return count * TERM_COST * subject->setup + heap + uniting +
		   fmin(accumulating, gx_inv_matching_cost(match, count)) *
			   (match.rows < subject->rows * SELECTIVE_SHARE ? SELECTIVE_FACTOR : 1);
}

/* Of measuring the distances of so many rows. */
static double
nearest_cost(const Subject *subject, double rows)
{
	return fmin(rows, VERIFIED_ROWS) * DISTANCE_COST * subject->setup +
		   subject->rows * SIGNATURE_COST;
}

static double
ranking_cost(const Subject *subject, GxInvEstimate match)
{
	const GxInvQuery *query = subject->query;
	const GxInvFilter *probes = subject->request->filters + query->first_filter + query->nfilters;

	if ((subject->request->header.flags & GX_INV_SORTED) && (query->flags & GX_INV_TAIL) &&
		!gx_inv_reads_scores(subject->request, query))
		return match.cost + fmin(match.rows * VALUE_COST, subject->rows * 2 * BYTE_COST) +
			   heap_cost(subject, match.rows);
	if (subject->request->header.flags & GX_INV_SORTED)
		return SORTED_FACTOR * terms_cost(subject, match);
	if (subject->request->header.output == GX_INV_TOP && query->nprobes == 0)
		return terms_cost(subject, match);
	if (subject->request->header.output == GX_INV_NEAREST)
		match.cost += nearest_cost(subject, match.rows);
	for (uint32_t i = 0; i < query->nprobes; i++)
		match.cost += test_cost(subject, &probes[i], match.rows);
	return match.cost + heap_cost(subject, match.rows) * (1 + query->nprobes / 32.0);
}

static double
grouping_cost(const Subject *subject, double rows)
{
	const GxInvRequest *request = subject->request;
	double each = VALUE_COST; /* to list the row */
	double once = 0;

	for (uint32_t i = 0; i < request->nsets; i++)
		each += (gx_cell_words(&request->sets[i]) - 1) * TOTAL_COST;
	for (uint32_t i = 0; i < request->ngroup_inputs; i++)
	{
		const GxInvGroupInput *input = &request->group_inputs[i];
		const GxInvColumn *column;

		each += input->origin == GX_INV_FROM_EXPRESSION ? EXPRESSION_COST : VALUE_COST;
		if (input->origin != GX_INV_FROM_ELEMENT && !gx_inv_origin_is_decimal(input->origin))
			continue;
		gx_inv_expect(input->number < subject->reader->directory->ncolumns);
		column = &subject->reader->columns[input->number];
		once += (double) (column->nterms + column->total_length) * DERIVED_COST;
		if (input->origin == GX_INV_FROM_ELEMENT)
		{
			each += VALUE_COST;
			rows *= fmax((double) column->total_length / subject->rows, 1);
		}
	}
	once += fmin(rows, gx_inv_most_groups(request, subject->reader)) * GROUP_COST;
	return rows * each + once * subject->setup;
}

static double
counting_cost(const Subject *subject, GxInvEstimate match)
{
	const GxInvRequest *request = subject->request;

	if (!gx_inv_all_visible(subject->reader, request->mask))
		match.cost += match.rows * 2 * VALUE_COST;
	if (request->header.output == GX_INV_COUNT)
		return gx_inv_counts_by_dictionary(request, subject->query, subject->reader) ? LOOKUP_COST
																					 : match.cost;
	return match.cost + grouping_cost(subject, match.rows);
}

static double
query_cost(const Subject *subject)
{
	GxInvEstimate match = estimate_match(subject);
	double wanted = fmin((double) subject->query->limit / (match.rows + 1), 1);

	if (subject->request->header.output == GX_INV_DISTANCES)
		return match.cost + gx_vec_cost(subject->request, subject->reader, match.rows);
	if (gx_inv_is_ranked(subject->request->header.output))
		return ranking_cost(subject, match);
	if (subject->request->header.output != GX_INV_ROWS)
		return counting_cost(subject, match);

	/* Every slice would list rows up to a limit that comes before the end. */
	return (match.cost + match.rows * HIT_COST) * (wanted < 1 ? wanted * subject->setup : 1);
}

/* The first segments are the largest, and those with half of the rows stand for the rest. */
static int
count_leading(const GxSegment *segments, int nsegments, double *factor)
{
	uint64_t total_rows = 0;
	uint64_t rows = 0;
	int count = 0;

	for (int i = 0; i < nsegments; i++)
		total_rows += segments[i].rows;
	while (2 * rows < total_rows)
		rows += segments[count++].rows;
	*factor = count == 0 ? 0 : (double) total_rows / (double) rows;
	return count;
}

static double
request_cost(const GxInvRequest *request, const GxInvReader *readers, int nsegments, double setup)
{
	bool lists =
		request->header.output == GX_INV_POSTINGS || request->header.output == GX_INV_WORDS;
	uint32_t count = lists ? request->nterms : request->nqueries;
	uint32_t sampled = GX_MIN(count, SAMPLE);
	double cost = 0;

	for (int i = 0; i < nsegments; i++)
	{
		for (uint64_t sample = 0; sample < sampled; sample++)
		{
			uint64_t item = sample * count / sampled;
			Subject subject = {request,		lists ? NULL : &request->queries[item],
							   &readers[i], readers[i].segment->rows,
							   setup,		i};

			if (request->header.output == GX_INV_WORDS)
				cost += readers[i].columns[request->terms[item].column].nterms * WORD_COST *
						GX_INV_TOO_FAR;
			else
				cost += lists ? LOOKUP_COST +
									estimate_term(&subject, &request->terms[item]).rows * HIT_COST
							  : query_cost(&subject);
		}
	}
	return cost == 0 ? 0 : cost * count / sampled;
}

double
gx_inv_shared_cost(const GxInvRequest *request, const GxInvReader *readers, int nsegments)
{
	double factor = 0;
	int count = nsegments > 0 ? count_leading(readers->segment, nsegments, &factor) : 0;

	return factor * request_cost(request, readers, count, 0);
}

double
gx_inv_cost(const GxSegment *segments, int nsegments, const void *bytes, size_t size)
{
	double factor;
	int count = count_leading(segments, nsegments, &factor);
	GxInvReader *readers = gx_inv_open(segments, count);
	GxInvRequest request;
	double cost;

	gx_inv_request_open(&request, NULL, bytes, size);
	cost = 1 + factor * request_cost(&request, readers, count, 1);
	gx_free(readers);
	return cost;
}
