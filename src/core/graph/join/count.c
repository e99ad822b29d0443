/*
 * count.c
 *	  Counts a program's matches on the CPU, depth first.
 *
 * Threads share out the candidates of one step. The largest hubs come first among those, and are
 * taken one at a time so that the threads can share out their lists in turn.
 */
#include "core/graph/join/cursor.h"

/* Threads are not woken for less work than this many partial matches or candidates. */
#define SHARED_WORK 2048

/* By vertex, in a table whose keys are of no use once a thread has finished their root. */
#define SLOTS_PER_THREAD 4

#define HUBS_APART 4
#define PIECES_PER_THREAD 32
#define MEMO_BYTES ((size_t) 256 << 20)

/*
 * A slot of a direct-mapped cache that all threads share. It is a seqlock: the version is odd while
 * the slot is being written. A reader or writer that meets a writer gives up, and so counts again.
 */
typedef struct Memo
{
	uint64_t version;
	uint64_t key;
	uint64_t halves[2];
} Memo;

typedef struct Counter
{
	GxJoinCursor *cursors; /* by thread, then the one that hands out work */
	GxJoinCursor *leader;  /* NULL if there is one thread */
	GxTally *by_root;
	Memo *memos[GX_PATTERN_MAX_VERTICES];
	uint32_t slots[GX_PATTERN_MAX_VERTICES];
} Counter;

/* Some of the leader's candidates, which go round robin to pieces. */
typedef struct Spread
{
	Counter *counter;
	int step;
	GxRange range;
	uint32_t pieces;
	GxTally *sums; /* by piece */
} Spread;

static bool
recall(const Memo *memo, uint64_t key, GxTally *tally)
{
	uint64_t version = __atomic_load_n(&memo->version, __ATOMIC_ACQUIRE);
	bool found = version % 2 == 0 && __atomic_load_n(&memo->key, __ATOMIC_ACQUIRE) == key;

	*tally = (GxTally) __atomic_load_n(&memo->halves[1], __ATOMIC_ACQUIRE) << 64 |
			 __atomic_load_n(&memo->halves[0], __ATOMIC_ACQUIRE);
	return found && __atomic_load_n(&memo->version, __ATOMIC_RELAXED) == version;
}

static void
remember(Memo *memo, uint64_t key, GxTally tally)
{
	uint64_t version = __atomic_load_n(&memo->version, __ATOMIC_RELAXED) & ~(uint64_t) 1;

	if (!__atomic_compare_exchange_n(&memo->version, &version, version + 1, false, __ATOMIC_ACQUIRE,
									 __ATOMIC_RELAXED))
		return;
	__atomic_store_n(&memo->key, key, __ATOMIC_RELEASE);
	__atomic_store_n(&memo->halves[0], (uint64_t) tally, __ATOMIC_RELEASE);
	__atomic_store_n(&memo->halves[1], (uint64_t) (tally >> 64), __ATOMIC_RELEASE);
	__atomic_store_n(&memo->version, version + 2, __ATOMIC_RELEASE);
}

static GxTally count_step(Counter *counter, GxJoinCursor *cursor, int number);

/* Multiplies by the counts of the subtrees from first to end, except the direct ones. */
static GxTally
times_subtrees(Counter *counter, GxJoinCursor *cursor, int first, int end, GxTally product)
{
	const GxJoinStep *steps = cursor->program.steps;

	for (int number = first; number < end && product != 0; number = steps[number].end)
		if (!steps[number].direct)
			product = gx_tally_multiply(product, count_step(counter, cursor, number));
	return product;
}

/* What a candidate that has passed is worth, with all its subtrees. */
static GxTally
worth_of(Counter *counter, GxJoinCursor *cursor, int number, const GxPartialMatch *match)
{
	const GxJoinStep *step = &cursor->program.steps[number];
	GxTally worth = gx_join_worth(&cursor->program, step, match, GX_NO_PIVOT, 0);

	cursor->bound[step->depth] = match->candidate;
	if (!step->shallow)
		worth = times_subtrees(counter, cursor, number + 1, step->end, worth);
	if (number == 0 && counter->by_root != NULL)
		counter->by_root[match->candidate - cursor->program.roots.begin] = worth;
	return worth;
}

/* Whether a step's candidates are worth their wedges, less those through the match's rivals. */
static bool
adds_wedges(const GxJoinStep *step, int number)
{
	const GxJoinStep *leaf = step + 1;

	return step->end > number + 1 && leaf->end == step->end && leaf->wedged && leaf->copies == 1 &&
		   !step->multiplies && !GX_HAS(leaf->apart, step->depth);
}

/* The sum of gx_join_count_wedged over some candidates, a list at a time. */
static uint64_t
sum_wedges(const GxJoinCursor *cursor, const GxJoinStep *leaf, GxVertexSet rivals,
		   const uint32_t *vertices, uint32_t count)
{
	const GxCheck *checks = &cursor->program.checks[leaf->first_check];
	const uint32_t *repeats = checks[GX_WEDGE_ENDS].lists.neighbours;
	uint64_t wedges = 0;

	for (uint32_t i = 0; i < count; i++)
		wedges += repeats[vertices[i]];
	gx_for_each_vertex(depth, wedges > 0 ? rivals : 0)
		wedges -= GX_HAS(leaf->listed, depth)
					  ? count
					  : gx_count_listed(&checks[GX_WEDGE_ONWARD].lists, cursor->bound[depth],
										vertices, count);
	return wedges;
}

/* Adds up what some candidates that have passed are worth. */
static GxTally
sum_candidates(Counter *counter, GxJoinCursor *cursor, int number, GxPartialMatch *match,
			   const uint32_t *vertices, uint32_t count)
{
	const GxJoinStep *step = &cursor->program.steps[number];
	GxTally sum = 0;

	/* Each candidate of a plain leaf is worth 1. */
	if (step->end == number + 1 && !step->multiplies && (number > 0 || !counter->by_root))
		return count;
	if (adds_wedges(step, number))
		return sum_wedges(cursor, step + 1, match->rivals, vertices, count);
	gx_join_cursor_spend(cursor, count);
	for (uint32_t i = 0; i < count; i++)
	{
		match->candidate = vertices[i];
		sum += worth_of(counter, cursor, number, match);
	}
	return sum;
}

/* Adds up what every so many entries of the pivot are worth. */
GX_HOT static GxTally
sum_entries(Counter *counter, GxJoinCursor *cursor, int number, GxPivot pivot, uint32_t stride)
{
	const GxJoinStep *step = &cursor->program.steps[number];
	GxPartialMatch match = gx_join_cursor_match(cursor, step);
	GxTally sum = 0;

	match.rivals = gx_join_rivals(&cursor->program, step, &match);
	while (pivot.range.begin < pivot.range.end)
	{
		uint32_t vertices[GX_CURSOR_CANDIDATES];
		uint32_t count = gx_join_cursor_take(cursor, step, &match, &pivot, stride, vertices);

		cursor->rows[number] += count;
		sum += sum_candidates(counter, cursor, number, &match, vertices, count);
	}
	return sum;
}

/* A thread borrows the paths and wedges that the leader has made for the step. */
static void
sum_piece(void *arg, uint64_t begin, uint64_t end, int thread)
{
	Spread *spread = arg;
	GxJoinCursor *cursor = &spread->counter->cursors[thread];
	const GxJoinStep *step = &cursor->program.steps[spread->step];
	GxPartialMatch match = gx_join_cursor_match(cursor, step);

	memcpy(cursor->bound, spread->counter->leader->bound, sizeof(cursor->bound));
	if (step->has_paths)
		memcpy(cursor->program.checks, spread->counter->leader->program.checks,
			   cursor->program.nchecks * sizeof(GxCheck));
	for (uint64_t piece = begin; piece < end; piece++)
	{
		GxPivot pivot = gx_join_open(&cursor->program, step, &match);

		/* Round robin, since the candidates come by falling degree and runs would be uneven. */
		pivot.range = (GxRange){spread->range.begin + (uint32_t) piece, spread->range.end};
		spread->sums[piece] =
			sum_entries(spread->counter, cursor, spread->step, pivot, spread->pieces);
	}
}

static double
work_of_visit(const GxJoinStep *step)
{
	return step->direct ? 1 : step->has_paths ? SHARED_WORK / 8 : 16;
}

/* Roughly the partial matches and candidates that so many candidates of a step lead to. */
static double
work_below(const GxProgram *program, int number, uint32_t candidates)
{
	const GxJoinStep *step = &program->steps[number];
	double work = 1;

	for (int below = number + 1; below < step->end; below++)
		work += work_of_visit(&program->steps[below]) *
				GX_MAX(program->steps[below].visits / GX_MAX(step[1].visits, 1), 1);
	return work * candidates;
}

/* Adds up the leader's candidates, with the other threads where that is worthwhile. */
static GxTally
lead(Counter *counter, int number, GxPivot pivot)
{
	GxJoinCursor *leader = counter->leader;
	const GxJoinStep *step = &leader->program.steps[number];
	uint32_t length = pivot.range.end - pivot.range.begin;
	uint32_t apart = step->shallow ? 0 : step->depth == 0 ? HUBS_APART : 2;
	Spread spread = {.counter = counter, .step = number, .range = pivot.range};
	GxTally sum = 0;

	if (length <= apart || work_below(&leader->program, number, length) < SHARED_WORK)
		return sum_entries(counter, leader, number, pivot, 1);
	/* One thread makes a path, so the threads had better share out its sources. */
	if (step->depth == 0 && (step->shallow || !step[1].has_paths))
	{
		pivot.range.end = spread.range.begin += apart;
		sum = sum_entries(counter, leader, number, pivot, 1);
	}
	length = spread.range.end - spread.range.begin;
	spread.pieces = GX_MIN(length, (uint32_t) gx_thread_count() * PIECES_PER_THREAD);
	spread.sums = GX_NEW(GxTally, spread.pieces);
	gx_parallel_for(spread.pieces, 1, sum_piece, &spread);
	for (uint32_t piece = 0; piece < spread.pieces; piece++)
		sum += spread.sums[piece];
	gx_free(spread.sums);
	return sum;
}

/* Whether a step is a leaf whose candidates are just the ends of a path. */
static bool
is_lone_path(const GxProgram *program, const GxJoinStep *step)
{
	return step->has_paths && step->wanted == 0 && gx_is_plain_leaf(program, step, 1);
}

/* Counts the matches of a step's subtree that extend the cursor's partial match. */
static GxTally
count_step(Counter *counter, GxJoinCursor *cursor, int number)
{
	const GxJoinStep *step = &cursor->program.steps[number];
	GxPartialMatch match = gx_join_cursor_match(cursor, step);
	Memo *memo = counter->memos[number];
	uint64_t key = 0;
	GxPivot pivot;
	GxTally count;

	if (memo != NULL)
	{
		key = gx_join_context_key(&cursor->program, step, &match);
		memo += gx_memo_slot(&cursor->program, key, 0, counter->slots[number]);
		if (recall(memo, key, &count))
			return count;
	}
	pivot = gx_join_cursor_open(cursor, step, &match);
	if (is_lone_path(&cursor->program, step))
		count = gx_join_count_listed(&cursor->program, step, &match);
	else if (cursor == counter->leader)
		count = lead(counter, number, pivot);
	else
		count = sum_entries(counter, cursor, number, pivot, 1);

	/* Twins are a leaf whose candidates are each worth 1, so the count is of those. */
	count =
		step->copies > 1 ? gx_tally_choose((uint32_t) count, step->copies) : gx_tally_clamp(count);
	if (memo != NULL)
		remember(memo, key, count);
	return count;
}

static void
make_memos(Counter *counter, const GxProgram *program)
{
	size_t count = 0;
	size_t bytes;

	for (int i = 0; i < program->nsteps; i++)
		count += program->steps[i].memoized;
	if (count == 0)
		return;

	/* The other half is for the threads' paths and wedges. */
	bytes = GX_MIN(MEMO_BYTES, gx_work_room() / 2);
	for (int i = 0; i < program->nsteps; i++)
		if (program->steps[i].memoized)
		{
			/* A slot for each vertex is worth its memory: collisions can cost exponential time. */
			size_t most = bytes / sizeof(Memo) / count;
			GxVertexSet context = program->steps[i].context;

			if (gx_popcount(context) == 1)
				most = program->vertices.count + 1;
			else if (gx_popcount(context) == 2 && GX_HAS(context, 0))
				most = GX_MIN(most, (size_t) SLOTS_PER_THREAD * gx_thread_count() *
										program->vertices.count);
			counter->slots[i] = gx_memo_slots(program, &program->steps[i], most);
			counter->memos[i] = GX_NEW_ZERO(Memo, counter->slots[i]);
		}
}

GxTally
gx_join_count_cpu(GxRun *run, const GxProgram *program, GxTally *by_root)
{
	int ncursors = gx_run_threads(run) > 1 ? gx_run_threads(run) + 1 : 1;
	Counter counter = {.cursors = GX_NEW(GxJoinCursor, ncursors), .by_root = by_root};
	int64_t start = gx_now();
	GxTally count;

	for (int i = 0; i < ncursors; i++)
		gx_join_cursor_init(&counter.cursors[i], run, program);
	if (ncursors > 1)
		counter.leader = &counter.cursors[ncursors - 1];
	make_memos(&counter, program);
	count = times_subtrees(&counter, &counter.cursors[ncursors - 1], 0, program->nsteps, 1);
	for (int i = 0; i < ncursors; i++)
		gx_join_cursor_finish(&counter.cursors[i]);
	gx_join_share_time(run, program, gx_milliseconds_since(start));
	for (int i = 0; i < program->nsteps; i++)
		gx_free(counter.memos[i]);
	gx_free(counter.cursors);
	return count;
}
