/*
 * match.cu
 *	  Runs searches' programs: decodes posting lists into bitmaps, combines those, and tests
 *	  phrases, filters and visibility on the rows that are left.
 *
 * A warp owns one window of one search at a time, and a lane 64 of its rows. Bound by the latency
 * of seeking each operand's lists, and by the lane that has the most rows to test for a phrase.
 */
#include <algorithm>
#include <cub/warp/warp_reduce.cuh>

#include "core/inverted/overlap.h"
#include "inverted/phrase.cuh"

#define THREADS 128

/* Enough for GX_INV_MAX_QUERY_ITEMS nodes, in the order that program.cu gives them, and a counter.
 */
#define STACK_DEPTH 60

/* After these, a program looks at every step whether the job was canceled. */
#define UNWATCHED_STEPS 256

#define MOST_PHRASE_MEMORY ((size_t) 256 << 20)

/* The union of the lists of a GX_INV_PUSH_TERMS or GX_INV_PUSH_PATTERN. */
static __device__ uint64_t
unite_lists(const GxInvWindowRows &window, const GxInvStep *step)
{
	const GxInvSearch &search = window.search;
	uint32_t lane = threadIdx.x % GX_WARP;

	if (step->united != nullptr)
		return step->united[(size_t) window.segment.first_window * GX_WARP +
							(window.own_row() - window.segment.first_row) / 64];
	((uint64_t *) window.bitmap)[lane] = 0;
	__syncwarp();
	for (uint32_t first = 0; first < search.operands(step, window.s); first += GX_WARP)
	{
		GxInvStepList own = search.operand(step, window.s, first + lane);

		gx_inv_walk(
			own.list, own.wanted, window.begin, window.begin + GX_INV_WARP_ROWS,
			[&](const GxInvList &list, uint32_t wanted, const GxInvPosting &posting, uint32_t row)
			{
				if (GxInvStepList{list, wanted}.accepts(window.segment, posting))
					atomicOr(&window.bitmap[(row - window.begin) / 32], 1u << (row % 32));
			});
	}
	__syncwarp();
	return ((uint64_t *) window.bitmap)[lane];
}

/* Counts the terms of a GX_INV_WITHIN that each row holds. */
static __device__ uint64_t
contained_rows(const GxInvWindowRows &window, const GxInvNode *node, uint64_t rows)
{
	uint32_t *counts = window.row_words();
	const GxInvArray &lengths = window.segment.values(node->column);
	uint32_t lane = threadIdx.x % GX_WARP;

	window.clear_row_words();
	for (uint32_t first = 0; first < node->arg; first += GX_WARP)
		gx_inv_walk(first + lane < node->arg
						? window.search.list((node - node->arg)[first + lane].arg, window.s)
						: GxInvList{},
					0, window.begin, window.begin + GX_INV_WARP_ROWS,
					[&](const GxInvList &, uint32_t, const GxInvPosting &, uint32_t row)
					{ atomicAdd(&counts[row - window.begin], 1u); });
	__syncwarp();
	return window.keep(rows,
					   [&](uint32_t row)
					   {
						   return gx_inv_overlaps(node, counts[row - window.begin],
												  (uint32_t) window.segment.code(lengths, row));
					   });
}

static __device__ uint64_t
rows_like(const GxInvWindowRows &window, const GxInvNode *node, uint64_t rows)
{
	GxInvString pattern = window.search.terms[node->arg].text;

	return window.keep(rows,
					   [&](uint32_t row)
					   {
						   GxInvText value = window.segment.stored(node->column, row);

						   return gx_inv_like(window.search.bytes + pattern.offset, pattern.size,
											  value.bytes, value.size, window.canceled);
					   });
}

static __device__ uint64_t
present_rows(const GxInvWindowRows &window, uint32_t column)
{
	if (window.own_row() >= window.segment.end_row)
		return 0;
	return ~window.segment.null_word(window.segment.values(column), window.own_row());
}

/* Which of 64 codes of so many bits lie from low to high. */
template <int WIDTH>
static __device__ __noinline__ uint64_t
codes_between(const uint4 *codes, uint32_t low, uint32_t high)
{
	uint64_t rows = 0;

#pragma unroll 4
	for (int i = 0; i < WIDTH / 2; i++)
	{
		uint4 four = codes[i];
		uint32_t words[] = {four.x, four.y, four.z, four.w};
		uint32_t bits = 0;

#pragma unroll
		for (int j = 0; j < 128 / WIDTH; j++)
		{
			uint32_t code = words[j * WIDTH / 32] >> j * WIDTH % 32 & UINT32_MAX >> (32 - WIDTH);

			bits |= (code - low <= high - low) << j;
		}
		rows |= (uint64_t) bits << i * (128 / WIDTH);
	}
	return rows;
}

/* Whether it pays to test all of a lane's rows at once, which then all exist. */
static __device__ bool
suits_word_test(const GxInvWindowRows &window, const GxInvRowTest &test, uint64_t rows)
{
	uint32_t width = test.array.width;

	return test.test <= GX_INV_NOT_IN && (width == 8 || width == 16 || width == 32) &&
		   test.array.offset % sizeof(uint4) == 0 && test.array.base <= UINT64_MAX - UINT32_MAX &&
		   window.own_row() + 64 <= window.segment.end_row &&
		   test.ranges.count <= (uint32_t) gx_popcount(rows) / 8;
}

static __device__ uint64_t
test_word(const GxInvWindowRows &window, const GxInvRowTest &test)
{
	const GxInvArray &array = test.array;
	const uint4 *codes =
		window.segment.at<uint4>(array.offset + (uint64_t) window.own_row() / 8 * array.width);
	uint64_t inside = 0;

	for (uint32_t i = 0; i < test.ranges.count; i++)
	{
		GxInvRange range = test.ranges.ranges[i];
		uint64_t low = range.low - GX_MIN(range.low, array.base);
		uint32_t high = (uint32_t) GX_MIN(range.high - array.base, UINT32_MAX);

		if (range.high < array.base || low > high)
			continue;
		inside |= array.width == 8	  ? codes_between<8>(codes, (uint32_t) low, high)
				  : array.width == 16 ? codes_between<16>(codes, (uint32_t) low, high)
									  : codes_between<32>(codes, (uint32_t) low, high);
	}
	return (test.test == GX_INV_IN ? inside : ~inside) &
		   ~window.segment.null_word(array, window.own_row());
}

static __device__ uint64_t
passing_rows(const GxInvWindowRows &window, uint32_t filter, uint64_t rows)
{
	GxInvRowTest test = gx_inv_row_test(window.search, window.s, filter);

	if (rows != 0 && suits_word_test(window, test, rows))
		return rows & test_word(window, test);
	return window.keep(rows, [&](uint32_t row) { return test.passes(row); });
}

/* Which of the lane's open rows the program matches. Steps pop only what earlier ones pushed. */
/* NOLINTBEGIN(clang-analyzer-core.uninitialized.Assign) */
static __device__ uint64_t
run_program(const GxInvWindowRows &window, uint64_t open, const GxInvPhraseMemory &memory)
{
	const GxInvNode *nodes = window.search.nodes;
	uint64_t stack[STACK_DEPTH];
	uint64_t top = 0;
	int depth = 0;

	for (uint32_t next = 0; next < window.search.nsteps;)
	{
		const GxInvStep *step = &window.search.steps[next];
		uint32_t run = step->run;

		if (next >= UNWATCHED_STEPS && __any_sync(GX_ALL_LANES, *window.canceled != 0))
			return 0;
		if (step->action <= GX_INV_PUSH_NONE)
			stack[depth++] = top;
		switch (step->action)
		{
			case GX_INV_PUSH_TERMS:
			case GX_INV_PUSH_PATTERN:
				top = unite_lists(window, step) & open;
				break;
			case GX_INV_PUSH_WITHIN:
				top = contained_rows(window, &nodes[step->arg],
									 present_rows(window, nodes[step->arg].column) & open);
				break;
			case GX_INV_PUSH_PRESENT:
				top = present_rows(window, step->arg) & open;
				break;
			case GX_INV_PUSH_TEST:
				top = passing_rows(
					window, gx_inv_test_place(&window.search.query, &nodes[step->arg]), open);
				break;
			case GX_INV_PUSH_COUNTER:
				for (uint32_t d = gx_inv_counter_digits(&nodes[step->arg]); d-- > 0;)
					stack[depth++] = gx_inv_counter_start(&nodes[step->arg], d);
				top = 0;
				break;
			case GX_INV_COUNT_ROWS:
				for (uint32_t d = 0; d < gx_inv_counter_digits(&nodes[step->arg]); d++)
					top = gx_inv_counter_add(&stack[depth - 2 - d], top);
				top |= stack[--depth];
				break;
			case GX_INV_DROP_COUNTER:
				depth -= (int) gx_inv_counter_digits(&nodes[step->arg]);
				break;
			case GX_INV_PUSH_ALL:
				top = open;
				break;
			case GX_INV_PUSH_NONE:
				top = 0;
				break;
			case GX_INV_INVERT:
				top = ~top & open;
				break;
			case GX_INV_UNITE:
				top |= stack[--depth];
				break;
			case GX_INV_NARROW:
				if (!__any_sync(GX_ALL_LANES, top != 0))
					break;
				stack[depth++] = open;
				open = top;
				run = 1;
				break;
			case GX_INV_WIDEN:
				depth -= 2;
				open = stack[depth];
				break;
			case GX_INV_KEEP_LIKE:
				top = rows_like(window, &nodes[step->arg], top);
				break;
			default:
				top = gx_inv_phrase_rows(window, *step, memory, top);
		}
		next += run;
	}
	return top;
}
/* NOLINTEND(clang-analyzer-core.uninitialized.Assign) */

/* The lane's rows that exist, are not dead, and lie past where the search resumes. */
static __device__ uint64_t
open_rows(const GxInvWindowRows &window)
{
	uint64_t open = ~window.rows_from(window.segment.end_row);

	if (window.search.first_rows != nullptr)
		open &= window.rows_from(window.search.first_rows[window.s]);
	if (open != 0 && window.segment.dead != nullptr)
		open &= ~window.segment.dead[window.own_row() / 64];
	return open;
}

static __device__ uint64_t
filter_rows(const GxInvWindowRows &window, uint64_t rows)
{
	for (uint32_t f = 0; f < window.search.query.nfilters && rows != 0; f++)
		rows = passing_rows(window, f, rows);
	return rows;
}

/* The lane's rows that the mask shows, from the settled part's bitmap and the recent pages. */
static __device__ uint64_t
keep_shown(const GxInvWindowRows &window, uint64_t rows)
{
	const GxPageMask *mask = window.search.mask;
	const GxInvDeviceSegment &segment = window.segment;

	if (rows == 0)
		return 0;

	uint64_t hidden = segment.hidden != nullptr ? segment.hidden[window.own_row() / 64] : 0;

	if (mask->nrecent == 0)
		return rows & ~hidden;

	/* The same for all lanes, and most windows have no recent page. */
	uint32_t place = gx_recent_search(mask, GX_TID_BLOCK(segment.tid(window.begin)));
	uint32_t last_row = min(window.begin + GX_INV_WARP_ROWS, segment.end_row) - 1;

	if (place == mask->nrecent ||
		*gx_recent_page(mask, place) > GX_TID_BLOCK(segment.tid(last_row)))
		return rows & ~hidden;
	return window.keep(
		rows,
		[&](uint32_t row)
		{
			GxTid tid = segment.tid(row);

			/* A window of a small segment can span all the recent pages. */
			if (place + 1 < mask->nrecent && *gx_recent_page(mask, place) < GX_TID_BLOCK(tid))
				place = min(gx_recent_search(mask, GX_TID_BLOCK(tid)), mask->nrecent - 1);
			if (*gx_recent_page(mask, place) != GX_TID_BLOCK(tid))
				return (hidden >> (row % 64) & 1) == 0;
			return gx_recent_test(mask, place, GX_TID_OFFSET(tid)) == GX_VISIBLE;
		});
}

/* Sorts the lane's rows into those to count and those to list, and tallies the window. */
static __device__ void
record_rows(const GxInvWindowRows &window, uint32_t number, uint64_t rows)
{
	typedef cub::WarpReduce<uint64_t> Reduce;
	__shared__ Reduce::TempStorage storage[THREADS / GX_WARP];
	const GxInvSearch &search = window.search;
	size_t word = (size_t) number * GX_WARP + threadIdx.x % GX_WARP;
	uint64_t listed = 0;

	if (search.method != GX_INV_COLLECT)
	{
		search.counted[word] = rows;
		return;
	}
	if (search.mask != nullptr &&
		(window.segment.hidden != nullptr || gx_settled_hides_none(search.mask->settled)))
		rows = keep_shown(window, rows);
	else if (search.mask != nullptr)
		rows = window.keep(rows,
						   [&](uint32_t row)
						   {
							   GxSight sight =
								   gx_page_mask_test(search.mask, window.segment.tid(row));

							   listed |= (uint64_t) (sight == GX_UNSURE) << (row % 64);
							   return sight != GX_HIDDEN;
						   });
	if (search.header.output == GX_INV_ROWS)
		listed = rows;
	if (search.counted != nullptr)
		search.counted[word] = rows & ~listed;
	if (search.listed != nullptr)
		search.listed[word] = listed;

	uint64_t tally = Reduce(storage[threadIdx.x / GX_WARP])
						 .Sum((uint64_t) gx_popcount(rows & ~listed) << 32 | gx_popcount(listed));

	if (threadIdx.x % GX_WARP == 0)
		search.tallies[number] = tally;
}

static __global__ void
__launch_bounds__(THREADS, 8)
	match_windows(const GxInvSearch *searches, uint32_t nsearches, uint32_t windows,
				  GxInvPhraseMemory memory, const volatile int *canceled)
{
	__shared__ uint64_t bitmaps[THREADS / GX_WARP][GX_WARP];
	size_t thread = (size_t) blockIdx.x * THREADS + threadIdx.x;

	for (uint32_t item = (uint32_t) (thread / GX_WARP); item < windows;
		 item += gridDim.x * (THREADS / GX_WARP))
	{
		bool stop = *canceled != 0;
		const GxInvSearch &search = searches[gx_first_where(
			nsearches - 1, [&](uint32_t i) { return searches[i].window_end > item; })];
		uint32_t number = item - (search.window_end - search.windows);
		uint32_t s = search.segment_of(number);
		const GxInvDeviceSegment &segment = search.segments[s];
		GxInvWindowRows window = {search,
								  segment,
								  s,
								  segment.window_row(number),
								  (uint32_t *) bitmaps[threadIdx.x / GX_WARP],
								  canceled};
		uint64_t rows = stop ? 0 : open_rows(window);

		if (__any_sync(GX_ALL_LANES, rows != 0))
			rows = run_program(window, rows, memory);
		record_rows(window, number, filter_rows(window, rows));
	}
}

/* Gives phrases their working memory, for as many of the blocks as it can. */
static GxInvPhraseMemory
phrase_memory(GxInvWave *wave, size_t *blocks)
{
	size_t states = (size_t) THREADS * wave->phrase_nodes;
	size_t holders = wave->phrase_prefixes ? THREADS / GX_WARP * GX_INV_HOLDERS : 0;
	size_t size = states * sizeof(GxInvPhraseState) + holders * sizeof(GxInvHolder);

	if (size == 0)
		return {};
	*blocks = std::min(*blocks,
					   std::min(gx_scratch_room(wave->stream) / 4, MOST_PHRASE_MEMORY) / size + 1);
	return {gx_inv_wave_scratch<GxInvPhraseState>(wave, *blocks * states), wave->phrase_nodes,
			gx_inv_wave_scratch<GxInvHolder>(wave, *blocks * holders)};
}

void
gx_inv_launch_match(GxInvWave *wave)
{
	size_t blocks = GX_CEIL_DIV(wave->matched_windows, THREADS / GX_WARP);
	GxInvPhraseMemory memory = phrase_memory(wave, &blocks);
	size_t row_words = wave->row_words ? THREADS / GX_WARP * GX_INV_WARP_ROWS : 0;

	gx_launch(wave->stream, match_windows, blocks, THREADS, row_words * sizeof(uint32_t),
			  wave->uploaded, wave->count, wave->matched_windows, memory, wave->stream->canceled);
}
