/*
 * search.cuh
 *	  A search: one query as kernels see it. And what they ask about one of its rows.
 *
 * Searches run in waves, through the kernels of these files; a wave skips those it does not need.
 *
 *	prepare.cu	looks the terms up
 *	unite.cu	adds up the lists of patterns that score, and unites those of steps that have many
 *	match.cu	runs the program and the filters, giving a bitmap of rows
 *	collect.cu	turns that into counts and hits
 *	groups.cu	groups its rows
 *	rank.cu		finds the best rows of a query with few terms, starting from its rarest
 *	probe.cu	finds those of a query made of probes, by counting the rows in their ranges
 *	fuzzy.cu	finds the strings nearest to a needle, by counting the trigrams that they share
 *	sweep.cu	finds the best rows of any other query, by scoring, or sorting, every row
 *	top.cu		merges what the blocks of those five found
 */
#ifndef GX_INVERTED_SEARCH_CUH
#define GX_INVERTED_SEARCH_CUH

#include "core/inverted/loader.h"
#include "core/inverted/order.h"
#include "core/inverted/phrase.h"
#include "core/inverted/verify.h"
#include "inverted/list.cuh"

/*
 * rank.cu probes the lists one after another for each candidate, so searches with more terms are
 * swept. A batch hides that latency, and gains from the pruning for longer.
 */
#define GX_INV_LONE_RANK_TERMS 40
#define GX_INV_RANK_TERMS 96

/* The most rows that a ranked search returns. A longer answer takes several searches. */
#define GX_INV_TOP_ROWS 1024

#define GX_INV_SCORE_BINS 256
#define GX_INV_CEILINGS 64 /* see sorted.cu */

typedef enum GxInvMethod
{
	GX_INV_COLLECT,
	GX_INV_RANK,
	GX_INV_PROBE,
	GX_INV_FUZZY,
	GX_INV_SORT,
	GX_INV_SWEEP
} GxInvMethod;

/*
 * One step of a program for match.cu, which keeps a stack of bitmaps. They hold only open rows:
 * at first the live ones, and inside an intersection those that its earlier operands match.
 */
typedef enum GxInvAction
{
	GX_INV_PUSH_TERMS,	 /* the union of the terms of this step and the next run - 1 */
	GX_INV_PUSH_PATTERN, /* the union of the lists of term arg */
	GX_INV_PUSH_WITHIN,	 /* the rows that the GX_INV_WITHIN at node arg matches */
	GX_INV_PUSH_PRESENT, /* the rows whose column arg is not NULL */
	GX_INV_PUSH_TEST,	 /* the rows that pass the GX_INV_TEST at node arg */
	GX_INV_PUSH_COUNTER, /* the digits of the GX_INV_AT_LEAST at node arg, and then no rows */
	GX_INV_PUSH_ALL,
	GX_INV_PUSH_NONE,
	GX_INV_INVERT,
	GX_INV_UNITE,
	GX_INV_COUNT_ROWS, /* pops rows into that counter, and unites those that overflow */
	GX_INV_DROP_COUNTER,
	GX_INV_NARROW,	   /* leaves open only the top's rows; without any, skips run - 1 steps */
	GX_INV_WIDEN,	   /* ends that; the top replaces the bitmap below it */
	GX_INV_KEEP_LIKE,  /* keeps the rows that the GX_INV_LIKE at node arg matches */
	GX_INV_SUM_LISTS,  /* in no program: the frequencies of term arg, a pattern that scores */
	GX_INV_KEEP_PLAIN, /* the same for a plain phrase */
	GX_INV_KEEP_PHRASE /* and for any other phrase */
} GxInvAction;

struct GxInvStep
{
	uint16_t action;
	uint16_t weights;
	uint32_t arg;
	uint32_t run;

	/* If unite.cu unites its lists: a bit for each row, or for GX_INV_SUM_LISTS a GxInvSum. */
	const uint64_t *united;
};

/* The lists of a pattern that scores, added up in one segment. */
struct GxInvSum
{
	uint32_t *frequencies; /* of each row, from the slice's first */
	uint32_t *count;	   /* of the rows that have one */
	uint32_t *rows;		   /* those, in any order */
};

/* One of the lists that a step unites. */
struct GxInvStepList
{
	GxInvList list;
	uint32_t wanted; /* 0 for every occurrence; weights; or FIRST_SPELLING plus a spelling */

	static constexpr uint32_t FIRST_SPELLING = 16;

	__device__ GxInvChosen spelled(const GxInvDeviceSegment &segment,
								   const GxInvPosting &posting) const
	{
		return wanted < FIRST_SPELLING ? GxInvChosen{}
									   : list.spelled(segment, posting, wanted - FIRST_SPELLING);
	}

	/* Not for weights, which never score. */
	__device__ uint32_t frequency(const GxInvDeviceSegment &segment,
								  const GxInvPosting &posting) const
	{
		return wanted == 0 ? posting.frequency()
						   : gx_inv_count_spelled(spelled(segment, posting), posting.frequency());
	}

	__device__ bool accepts(const GxInvDeviceSegment &segment, const GxInvPosting &posting) const
	{
		if (wanted >= FIRST_SPELLING)
			return frequency(segment, posting) > 0;
		return wanted == 0 || list.positions(segment, posting).next(wanted, 0) != GX_INV_END;
	}
};

/* A filter's ranges over one segment's codes. */
struct GxInvCodeRanges
{
	const GxInvRange *ranges;
	uint32_t count;
};

/*
 * A scored list of rank.cu. Estimates are scores times the search's scale, which lie between 0
 * and 1. A segment's lists have ranks, the most promising first.
 */
struct __align__(16) GxInvSource
{
	GxInvList list;				 /* of a GxInvSum, just the count, and its rows as bytes */
	const uint32_t *frequencies; /* of a GxInvSum; else NULL */
	float weight;
	float scale;   /* from points to an estimate */
	float ceiling; /* the most that this list and the later ones add to an estimate */
	float rest;	   /* the same, of the later ones alone */
	uint32_t part;
	uint32_t column;
};

/* What the blocks that rank one search share. */
struct __align__(16) GxInvProgress
{
	uint32_t bins[GX_INV_SCORE_BINS]; /* rows found so far, by estimate */
	unsigned long long cursor;		  /* the postings handed out */
	unsigned long long bar;			  /* the highest gx_inv_rank_key that enough rows reach */
	uint32_t floor_bin;				  /* enough rows lie in this bin and higher ones */
	uint32_t pooled;
	uint32_t reach[GX_INV_RANK_TERMS]; /* for each rank, the bits of its highest ceiling */
};

/* Followed by the hits, best first. */
struct GxInvRanking
{
	uint64_t count;
};

struct __align__(16) GxInvSearch
{
	GxInvQuery query; /* with this search's limit and starting point */
	GxInvHeader header;

	/* The query's own items; instructions, ranges and bytes are the request's. */
	const GxInvTerm *terms;
	const GxInvNode *nodes;
	const GxInvFilter *filters;
	const GxInvPart *parts;
	const GxInvInput *inputs;
	const GxInvExpression *expressions;
	const GxInstruction *instructions;
	const GxInvRange *ranges;
	const uint8_t *bytes;
	const GxPageMask *mask;

	/* Arrays with an item for each segment keep a term's or a filter's items together. */
	const GxInvDeviceSegment *segments;
	uint32_t nsegments;
	uint32_t windows; /* of those segments */
	uint32_t method;
	uint32_t window_end; /* the windows that match.cu runs for the wave, up to this search's */
	GxInvList *lists;
	const GxInvExpansion *expansions;	/* of the terms that are patterns; NULL if none is */
	const GxInvCodeRanges *code_ranges; /* NULL unless a filter needs them */
	const uint32_t *first_rows;			/* NULL unless GX_INV_ROWS resumes */

	/* For match.cu. The bitmaps have a word for each lane of each window, or are NULL. */
	const GxInvStep *steps;
	const GxInvPhraseState *shifts; /* of the nodes of plain phrases */
	uint32_t nsteps;
	uint32_t nscored;  /* for rank.cu: the terms that score */
	uint64_t *counted; /* rows to count, group or rank */
	uint64_t *listed;  /* rows to return as hits */
	uint64_t *tallies; /* for each window, and one more: counted << 32 | listed */
	uint64_t *totals;  /* the same for each segment, in staging */

	/* For groups.cu. */
	const GxInvLoader *loaders; /* nloaders for each segment in turn */
	uint32_t nloaders;
	bool doubts; /* as one of them does */

	/* For ranking. */
	const GxInvStep *sums; /* for each pattern that scores */
	uint32_t nsums;
	uint32_t nleading;	/* for rank.cu: every match is in one of the lists of so many ranks */
	bool sums_in_tiles; /* some of them found no room in unite.cu, and are left to sweep.cu */
	double scale;
	double bin_offset;
	double least_score;		/* enough rows elsewhere are known to reach it */
	const double *ceilings; /* for rank.cu, if the search is sorted */
	double zero_ceiling;	/* the same, of the rows that earn nothing */
	uint32_t leading_input; /* from 1, if every key is an input and the first a scalar; else 0 */
	GxInvSource *sources;	/* by rank, then segment */
	uint64_t *source_ends;	/* their postings, summed */
	GxInvProgress *progress;
	GxInvHit *pool;			   /* room for the best rows of every block */
	GxInvRanking *ranking;	   /* in staging */
	const GxInvNeedle *needle; /* for fuzzy.cu */
	uint64_t signature;		   /* of that */

	/* For probe.cu: a row earns (its counter - counter_bias) * counter_step points. */
	int64_t counter_step;
	uint64_t counter_bias;
	uint32_t counter_bytes;

	__device__ const GxInvList &list(uint32_t term, uint32_t segment) const
	{
		return lists[(size_t) term * nsegments + segment];
	}

	__device__ GxInvSpan prefix(uint32_t term, uint32_t segment) const
	{
		return expansions[(size_t) term * nsegments + segment].span;
	}

	/* How many lists a step unites in a segment. */
	__device__ uint32_t operands(const GxInvStep *step, uint32_t segment) const
	{
		return step->action == GX_INV_PUSH_TERMS ? step->run : prefix(step->arg, segment).count;
	}

	/* One of those lists, or past them an empty one. */
	__device__ GxInvStepList operand(const GxInvStep *step, uint32_t segment, uint32_t i) const
	{
		if (i >= operands(step, segment))
			return {};
		if (step->action == GX_INV_PUSH_TERMS)
			return {list(step[i].arg, segment), step[i].weights};
		return member(step->arg, segment, i, step->weights);
	}

	/* One of the lists of a term that is a pattern. */
	__device__ GxInvStepList member(uint32_t term, uint32_t segment, uint32_t i, uint32_t weights)
		const
	{
		GxInvMember found = gx_inv_member(&expansions[(size_t) term * nsegments + segment], i);

		return {gx_inv_list(segments[segment], terms[term].column, found.term),
				found.spelling == GX_INV_ANY_SPELLING
					? weights
					: GxInvStepList::FIRST_SPELLING + found.spelling};
	}

	/* For a GX_INV_SUM_LISTS that is united. Each of the three has all segments in turn. */
	__device__ GxInvSum sum(const GxInvStep *step, uint32_t segment) const
	{
		uint32_t *frequencies = (uint32_t *) step->united;
		uint32_t *counts = frequencies + (size_t) windows * GX_INV_WARP_ROWS;
		size_t first = (size_t) segments[segment].first_window * GX_INV_WARP_ROWS;

		return {frequencies + first, counts + segment, counts + nsegments + first};
	}

	__host__ __device__ bool sorted() const
	{
		return (header.flags & GX_INV_SORTED) != 0;
	}

	/* Where a score lies among the bins. */
	__device__ double height(double score) const
	{
		if (ceilings != nullptr)
			return gx_first_where(GX_INV_CEILINGS - 1,
								  [&](uint32_t i) { return ceilings[i] >= score; }) *
				   ((double) GX_INV_SCORE_BINS / GX_INV_CEILINGS);
		return fmax(score * scale * GX_INV_SCORE_BINS + bin_offset, 0.0);
	}

	__device__ uint32_t bin(double score) const
	{
		return (uint32_t) fmin(height(score), GX_INV_SCORE_BINS - 1.0);
	}

	__device__ uint32_t segment_of(uint32_t window) const
	{
		return gx_first_where(nsegments - 1,
							  [&](uint32_t s) { return segments[s + 1].first_window > window; });
	}
};

/* Copies a search into the block's shared memory. */
static __device__ inline const GxInvSearch &
gx_inv_share_search(const GxInvSearch *search)
{
	__shared__ GxInvSearch shared;

	if (threadIdx.x < sizeof(GxInvSearch) / sizeof(uint4))
		((uint4 *) &shared)[threadIdx.x] = ((const uint4 *) search)[threadIdx.x];
	__syncthreads();
	return shared;
}

/* Whether the host turns a filter's ranges into sorted ones of each segment's codes. */
GX_INLINE bool
gx_inv_needs_codes(const GxInvFilter *filter, int kind)
{
	return filter->nranges > (kind == GX_INV_KEY ? 0 : 1);
}

/* One of the query's filters or probes, looked up for a segment. */
struct GxInvRowTest
{
	const GxInvDeviceSegment &segment;
	GxInvArray array; /* its base is 0 if the ranges are of codes */
	GxInvCodeRanges ranges;
	int test;

	__device__ bool passes(uint32_t row) const
	{
		return gx_inv_filter_passes(test, ranges.ranges, ranges.count, segment.null(array, row),
									array.base + segment.code(array, row));
	}
};

/* An element that no row has is an array of NULLs. */
static __device__ inline GxInvRowTest
gx_inv_row_test(const GxInvSearch &search, uint32_t s, uint32_t number)
{
	GxInvFilter filter = search.filters[number];
	const GxInvDeviceColumn &column = search.segments[s].layout->columns[filter.column];
	GxInvRowTest test = {
		search.segments[s], {}, {search.ranges + filter.first_range, filter.nranges}, filter.test};

	if (filter.element <= column.stored.nelements)
		test.array =
			filter.element == 0 ? column.stored.values : column.elements[filter.element - 1];
	if (gx_inv_needs_codes(&filter, column.stored.kind))
	{
		test.ranges = search.code_ranges[(size_t) number * search.nsegments + s];
		test.array.base = 0;
	}
	return test;
}

/* Whether a ranked search may return a row, the page mask aside. */
static __device__ inline bool
gx_inv_row_admitted(const GxInvSearch &search, uint32_t s, uint32_t row)
{
	const GxInvDeviceSegment &segment = search.segments[s];

	if (row < segment.first_row || row >= segment.end_row)
		return false;
	if (search.counted != nullptr)
		return gx_bit_test(search.counted + (size_t) segment.first_window * GX_WARP,
						   row - segment.first_row);
	if (segment.dead != nullptr && gx_bit_test(segment.dead, row))
		return false;
	for (uint32_t f = 0; f < search.query.nfilters; f++)
		if (!gx_inv_row_test(search, s, f).passes(row))
			return false;
	return true;
}

/* A row's score. points(part) gives what it earns in each part. */
template <typename Points>
static __device__ inline double
gx_inv_row_score(const GxInvSearch &search, uint32_t s, uint32_t row, Points points)
{
	const GxInvDeviceSegment &segment = search.segments[s];
	double score = 0;

	for (uint32_t p = 0; p < search.query.nparts; p++)
	{
		const GxInvPart *part = &search.parts[p];

		if (!part->null_is_zero && segment.null(segment.values(part->column), row))
			return GX_INV_NULL_SCORE;
		score = gx_inv_score_add(score, part, points(p));
	}
	return score;
}

/* Whether GX_INV_TOP returns rows that have a score. */
static __device__ inline bool
gx_inv_score_wanted(const GxInvSearch &search, double score)
{
	return (search.query.flags & GX_INV_TAIL) != 0 || (score != 0 && score != GX_INV_NULL_SCORE);
}

static __device__ inline GxSight
gx_inv_sight(const GxPageMask *mask, GxTid tid)
{
	return mask == nullptr ? GX_VISIBLE : gx_page_mask_test(mask, tid);
}

/* Fills in a hit's tagged TID and id. Returns false if the page mask hides the row. */
static __device__ inline bool
gx_inv_identify(const GxInvDeviceSegment &segment, const GxPageMask *mask, uint32_t flags,
				uint32_t row, GxInvHit *hit)
{
	const GxInvArray &ids = segment.layout->directory.ids;
	GxTid tid = segment.tid(row);

	hit->tagged = tid;
	hit->id = (flags & GX_INV_WANT_STORED_IDS) != 0 ? row : 0;
	if ((flags & GX_INV_WANT_IDS) != 0)
	{
		if (segment.null(ids, row))
			hit->tagged |= GX_INV_NULL_ID;
		else
			hit->id = gx_inv_to_signed(ids.base + segment.code(ids, row));
	}

	GxSight sight = gx_inv_sight(mask, tid);

	if (sight == GX_UNSURE)
		hit->tagged |= GX_INV_UNSURE;
	return sight != GX_HIDDEN;
}

#endif
