/*
 * sweep.cu
 *	  Finds the best rows of any ranked search, by scoring every row.
 *
 * This serves searches with many terms, those that go on into rows without points,
 * and sorted ones whose keys depend little on scores, or not at all.
 *
 * A block owns a tile at a time. Its warps add the terms' points in shared memory, and then a
 * thread finishes a row, or in a sorted search a run of rows. Bound by seeking each list in each
 * tile; or without scores, by the latency of loading one row's columns after another's.
 */
#include "inverted/sorted.cuh"

#define THREADS GX_INV_TOP_THREADS
#define WARPS (THREADS / GX_WARP)

/* The points of some rows in each part. The more parts there are, the fewer rows. */
struct Tile : GxInvTile
{
	__device__ unsigned long long *points(uint32_t part, uint32_t row) const
	{
		return (unsigned long long *) gx_shared_memory() + part * rows + (row - begin);
	}
};

static __device__ void
add_posting(const GxInvSearch &search, const Tile &tile, const GxInvTerm &term,
			const GxInvPosting &posting, uint32_t row)
{
	const GxInvDeviceSegment &segment = search.segments[tile.s];

	atomicAdd(tile.points(term.part, row),
			  (unsigned long long) gx_inv_points(
				  &search.parts[term.part], term.weight, posting.frequency(),
				  (uint32_t) segment.code(segment.values(term.column), row)));
}

/* Each warp walks every WARPS-th term. */
static __device__ void
add_terms(const GxInvSearch &search, const Tile &tile)
{
	uint32_t own = threadIdx.x % GX_WARP * WARPS + threadIdx.x / GX_WARP;

	for (uint32_t first = 0; first < search.query.nterms; first += THREADS)
	{
		uint32_t t = first + own;
		bool scores = t < search.query.nterms && search.terms[t].part != GX_INV_NO_PART &&
					  search.terms[t].kind == GX_INV_WHOLE;

		gx_inv_walk(
			scores ? search.list(t, tile.s) : GxInvList{}, t, tile.begin, tile.begin + tile.rows,
			[&](const GxInvList &, uint32_t number, const GxInvPosting &posting, uint32_t row)
			{ add_posting(search, tile, search.terms[number], posting, row); });
	}
}

/* Each row's frequency of a pattern, as unite.cu has it or else from the lists. */
static __device__ const uint32_t *
sum_lists(const GxInvSearch &search, const Tile &tile, const GxInvStep *step)
{
	__shared__ uint32_t sums[GX_INV_WARP_ROWS];
	const GxInvDeviceSegment &segment = search.segments[tile.s];
	uint32_t own = threadIdx.x % GX_WARP * WARPS + threadIdx.x / GX_WARP;

	if (step->united != nullptr)
		return search.sum(step, tile.s).frequencies + (tile.begin - segment.first_row);
	for (uint32_t i = threadIdx.x; i < tile.rows; i += THREADS)
		sums[i] = 0;
	__syncthreads();
	for (uint32_t first = 0; first < search.operands(step, tile.s); first += THREADS)
	{
		GxInvStepList operand = search.operand(step, tile.s, first + own);

		gx_inv_walk(
			operand.list, operand.wanted, tile.begin, tile.begin + tile.rows,
			[&](const GxInvList &list, uint32_t wanted, const GxInvPosting &posting, uint32_t row) {
				atomicAdd(&sums[row - tile.begin],
						  GxInvStepList{list, wanted}.frequency(segment, posting));
			});
	}
	__syncthreads();
	return sums;
}

static __device__ void
add_pattern(const GxInvSearch &search, const Tile &tile, const GxInvStep *step)
{
	const GxInvDeviceSegment &segment = search.segments[tile.s];
	const uint32_t *sums = sum_lists(search, tile, step);
	GxInvTerm term = search.terms[step->arg];

	for (uint32_t i = threadIdx.x; i < tile.rows; i += THREADS)
		if (sums[i] > 0)
			*tile.points(term.part, tile.begin + i) +=
				gx_inv_points(&search.parts[term.part], term.weight, sums[i],
							  segment.small_code(segment.values(term.column), tile.begin + i));
	__syncthreads();
}

/* Finishes a row's score with its probes. Returns whether the row is wanted. */
static __device__ bool
score_points(const GxInvSearch &search, const Tile &tile, GxInvScored *scored)
{
	scored->score = gx_inv_row_score(
		search, tile.s, scored->row,
		[&](uint32_t part)
		{
			int64_t points = (int64_t) *tile.points(part, scored->row);

			for (uint32_t i = 0; part == 0 && i < search.query.nprobes; i++)
				if (gx_inv_row_test(search, tile.s, search.query.nfilters + i).passes(scored->row))
					points += (int64_t) search.filters[search.query.nfilters + i].weight;
			return points;
		});
	return gx_inv_score_wanted(search, scored->score);
}

static __device__ void
score_tile(const GxInvSearch &search, const Tile &tile)
{
	for (uint32_t i = threadIdx.x; i < GX_INV_WARP_ROWS; i += THREADS)
		*tile.points(0, tile.begin + i) = 0;
	__syncthreads();
	add_terms(search, tile);
	__syncthreads();
	for (uint32_t i = 0; i < search.nsums; i++)
		add_pattern(search, tile, &search.sums[i]);
}

/* The rows of a tile whose points fit in shared memory. */
static __device__ uint32_t
scored_rows(const GxInvSearch &search)
{
	return GX_INV_WARP_ROWS >> gx_bit_width(max(search.query.nparts, 1u) - 1);
}

/*
 * Takes the best of a thread's rows, of which left has a bit each, and drops those that cannot
 * enter. Without probes, their points alone tell that, and those are in shared memory.
 */
static __device__ bool
take_row(const GxInvTop &top, const Tile &tile, uint32_t *left, uint32_t *row)
{
	const GxInvSearch &search = top.search;
	uint32_t least_bin = top.floor_bin();
	uint32_t best = 0;
	double highest = -1;

	for (uint32_t rest = *left; rest != 0; rest &= rest - 1)
	{
		uint32_t i = gx_lowest_bit(rest);
		double bound = 0;

		for (uint32_t p = 0; p < search.query.nparts; p++)
			bound =
				gx_inv_score_add(bound, &search.parts[p],
								 (int64_t) *tile.points(p, tile.begin + i * THREADS + threadIdx.x));
		if (search.query.nprobes == 0 &&
			!(gx_inv_score_wanted(search, bound) && top.within_reach(bound, least_bin)))
			*left &= ~(1u << i);
		else if (bound > highest)
		{
			highest = bound;
			best = i;
		}
	}
	if (*left == 0)
		return false;
	*left &= ~(1u << best);
	*row = tile.begin + best * THREADS + threadIdx.x;
	return true;
}

/* Each thread offers its best row first, which mostly raises the threshold above its others. */
static __device__ void
search_tile(GxInvTop *top, const Tile &tile)
{
	const GxInvSearch &search = top->search;
	uint32_t left = (1u << (tile.rows + THREADS - 1 - threadIdx.x) / THREADS) - 1;

	score_tile(search, tile);
	do
	{
		GxInvScored scored = {0, tile.s};
		bool have = take_row(*top, tile, &left, &scored.row) &&
					gx_inv_row_admitted(search, tile.s, scored.row) &&
					score_points(search, tile, &scored) &&
					top->within_reach(scored.score, top->floor_bin());

		top->offer(have, scored);
	} while (__syncthreads_or(left != 0));
}

static __global__ void
__launch_bounds__(THREADS, GX_INV_TOP_BLOCKS)
	sweep_searches(const GxInvSearch *searches, uint32_t nsearches, const volatile int *canceled)
{
	const GxInvSearch &search = gx_inv_share_search(&searches[blockIdx.x % nsearches]);

	if (search.method != GX_INV_SWEEP)
		return;

	GxInvTop top(search, (uint64_t *) gx_shared_memory() + GX_INV_WARP_ROWS);

	gx_inv_each_tile(search, nsearches, scored_rows(search), canceled,
					 [&](GxInvTile tile) { search_tile(&top, {tile}); });
	top.hand_in();
}

/* Up to 32 consecutive rows of a tile, which one thread sorts. */
struct Run
{
	uint32_t first;
	uint32_t left; /* a bit for each that has yet to be looked at */
};

static __device__ Run
open_run(const GxInvSearch &search, const Tile &tile, uint32_t length)
{
	const GxInvDeviceSegment &segment = search.segments[tile.s];
	Run run = {tile.begin + threadIdx.x * length, 0};
	size_t place =
		(size_t) segment.first_window * GX_INV_WARP_ROWS + (run.first - segment.first_row);

	if (threadIdx.x * length >= tile.rows)
		return run;
	if (search.counted != nullptr)
		run.left =
			(uint32_t) (search.counted[place / 64] >> place % 64) & UINT32_MAX >> (32 - length);
	else
		for (uint32_t i = 0; i < length; i++)
			run.left |= (uint32_t) gx_inv_row_admitted(search, tile.s, run.first + i) << i;
	return run;
}

/* Ranks the next row of a run. Returns whether the search wants it. */
static __device__ bool
rank_next(const GxInvSearch &search, const Tile &tile, Run *run, GxInvScored *scored)
{
	int64_t points[GX_INV_MAX_PARTS];

	*scored = {0, tile.s, run->first + gx_lowest_bit(run->left)};
	run->left &= run->left - 1;
	for (uint32_t p = 0; p < search.query.nparts; p++)
		points[p] = search.nscored > 0 ? (int64_t) *tile.points(p, scored->row) : 0;
	return ((search.query.flags & GX_INV_TAIL) != 0 || gx_inv_row_scores(search, points)) &&
		   gx_inv_rank_row(search, points, scored);
}

static __device__ bool
may_enter(const GxInvTop &top, const GxInvScored &scored, uint32_t least_bin)
{
	const GxInvQuery &query = top.search.query;

	return top.within_reach(scored.score, least_bin) && !top.loses_tie(scored) &&
		   ((query.flags & GX_INV_RESUME) == 0 ||
			gx_inv_rank_reaches({query.after_score, query.after_tie}, {scored.score, scored.tie}));
}

/*
 * Takes the best row of a run that may enter, and drops those that may not. Returns false if there
 * is none. runner_up is then the best that remains, if any does.
 */
static __device__ bool
take_best(const GxInvTop &top, const Tile &tile, Run *run, GxInvScored *best,
		  GxInvScored *runner_up)
{
	uint32_t least_bin = top.floor_bin();
	uint32_t found = 0;
	GxInvScored scored = {};
	auto beats = [&](const GxInvScored *other) {
		return !gx_inv_rank_reaches({other->score, other->tie}, {scored.score, scored.tie});
	};

	for (Run rest = *run; rest.left != 0;)
	{
		if (!rank_next(top.search, tile, &rest, &scored) || !may_enter(top, scored, least_bin))
		{
			run->left &= ~(1u << (scored.row - run->first));
			continue;
		}
		if (found == 0 || beats(best))
		{
			*runner_up = *best;
			*best = scored;
		}
		else if (found == 1 || beats(runner_up))
			*runner_up = scored;
		found++;
	}
	if (found > 0)
		run->left &= ~(1u << (best->row - run->first));
	return found > 0;
}

/*
 * The same for keys that are whole columns, the first of which alone shows which row to take and
 * which to drop. The interpreter is slow, and then runs for just that row, or with one key not at
 * all.
 */
static __device__ bool
take_leader(const GxInvTop &top, const Tile &tile, Run *run, GxInvScored *best)
{
	const GxInvSearch &search = top.search;
	const GxInvDeviceSegment &segment = search.segments[tile.s];
	const GxInvExpression key = search.expressions[0];
	const GxInvInput input = search.inputs[search.leading_input - 1];
	const GxInvArray array = gx_inv_device_array(segment, input);
	double highest = search.query.flags & GX_INV_RESUME ? search.query.after_score : HUGE_VAL;
	bool is_whole_rank = search.query.nexpressions == 1 && (search.query.flags & GX_INV_TAIL) != 0;
	uint32_t least_bin = top.floor_bin();

	while (run->left != 0)
	{
		GxInvRank lead = {-HUGE_VAL, 0};
		Run leader = {run->first, 0};

		for (uint32_t rest = run->left; rest != 0; rest &= rest - 1)
		{
			uint32_t row = run->first + gx_lowest_bit(rest);
			GxInterval value = segment.null(array, row)
								   ? gx_null()
								   : gx_inv_code_input(&input, &array, segment.code(array, row));
			GxInvRank rank = gx_inv_rank_of(&key, 1, &value, true);

			if (rank.score > highest)
				run->left &= ~(rest & -rest);
			else if (rank.score > lead.score)
			{
				lead = rank;
				leader.left = rest & -rest;
			}
		}
		if (leader.left == 0 || !top.within_reach(lead.score, least_bin))
			break;
		run->left &= ~leader.left;
		*best = {lead.score, tile.s, run->first + gx_lowest_bit(leader.left), lead.tie};
		if ((is_whole_rank || rank_next(search, tile, &leader, best)) &&
			may_enter(top, *best, least_bin))
			return true;
	}
	run->left = 0;
	return false;
}

/* Each thread offers its best row first. Its others then seldom need a second look. */
static __device__ void
sort_tile(GxInvTop *top, const Tile &tile, uint32_t length)
{
	Run run = open_run(top->search, tile, length);
	GxInvScored best = {}, runner_up = {};

	if (!__syncthreads_or(run.left != 0))
		return;
	if (top->search.nscored > 0)
		score_tile(top->search, tile);
	if (top->search.leading_input != 0)
	{
		while (top->offer(take_leader(*top, tile, &run, &best), best))
			continue;
		return;
	}
	while (top->offer(take_best(*top, tile, &run, &best, &runner_up), best))
		if (run.left != 0 && !may_enter(*top, runner_up, top->floor_bin()))
			run.left = 0;
}

static __global__ void
__launch_bounds__(THREADS, GX_INV_TOP_BLOCKS)
	sort_searches(const GxInvSearch *searches, uint32_t nsearches, const volatile int *canceled)
{
	const GxInvSearch &search = gx_inv_share_search(&searches[blockIdx.x % nsearches]);

	if (search.method != GX_INV_SORT)
		return;

	GxInvTop top(search, (uint64_t *) gx_shared_memory() + GX_INV_WARP_ROWS);
	uint32_t rows = search.nscored > 0 ? scored_rows(search) : 32 * THREADS;

	/* Shorter runs, if there are blocks enough for them. */
	while (rows > THREADS && (uint64_t) search.windows * GX_INV_WARP_ROWS <=
								 (uint64_t) rows / 2 * (gridDim.x / nsearches))
		rows /= 2;
	gx_inv_each_tile(search, nsearches, rows, canceled,
					 [&](GxInvTile tile) { sort_tile(&top, {tile}, rows / THREADS); });
	top.hand_in();
}

void
gx_inv_launch_sweep(GxInvWave *wave)
{
	size_t points = GX_INV_WARP_ROWS * sizeof(uint64_t);

	gx_inv_launch_top(wave, GX_INV_SWEEP, sweep_searches, points);
	gx_inv_launch_top(wave, GX_INV_SORT, sort_searches, points);
}
