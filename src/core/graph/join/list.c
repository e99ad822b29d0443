/*
 * list.c
 *	  Lists a program's matches on the CPU, depth first and in order.
 *
 * One thread lists as fast as rows can be used, unless matches are rare. Then the threads take
 * consecutive runs of the first step's candidates, each into a buffer of its own, and those
 * shares are appended up to the first that overflowed.
 */
#include "core/graph/join/cursor.h"

/* Matches are rare once a thread has spent serial_effort, and this much more for each row. */
#define RARE_EFFORT_PER_ROW 32

#define SHARES_PER_THREAD 8
#define LEAST_SHARE_ROWS 256

typedef struct Lister
{
	GxJoinCursor cursor;
	const GxOutput *output;
	GxPiece *piece;
	bool may_go_parallel; /* stops before a candidate of the first step if matches are rare */
	uint32_t stopped_at;
} Lister;

typedef struct Round
{
	Lister *listers; /* by thread */
	GxPiece *shares;
	uint32_t first;
	uint32_t roots; /* for each share */
} Round;

static void
add_row(Lister *lister, GxTally weight)
{
	GxPiece *piece = lister->piece;

	gx_output_row(lister->output, &lister->cursor.program.vertices, lister->cursor.bound,
				  &piece->cells[(size_t) piece->rows * lister->output->ncolumns]);
	if (piece->weights != NULL)
		piece->weights[piece->rows] = weight;
	if (++piece->rows == piece->capacity)
		memcpy(piece->last, lister->cursor.bound, sizeof(piece->last));
}

static bool
matches_are_rare(const Lister *lister)
{
	uint64_t effort = 0;

	for (int i = 1; i < lister->cursor.program.nsteps; i++)
		effort += lister->cursor.effort[i];
	return (int64_t) effort >
		   gx_graph_tuning.serial_effort + (int64_t) lister->piece->rows * RARE_EFFORT_PER_ROW;
}

static bool
has_stopped(const Lister *lister)
{
	return lister->piece->rows == lister->piece->capacity || lister->stopped_at != GX_NO_VERTEX;
}

static void list_step(Lister *lister, int number, GxTally weight);

static void
list_candidate(Lister *lister, int number, const GxPartialMatch *match, GxTally weight)
{
	GxJoinCursor *cursor = &lister->cursor;
	const GxJoinStep *step = &cursor->program.steps[number];

	cursor->rows[number]++;
	cursor->bound[number] = match->candidate;
	if (step->multiplies)
		weight = gx_tally_multiply(
			weight, gx_join_multiplicity(&cursor->program, step, match, GX_NO_PIVOT, 0));

	/* Only between the roots can the threads take over without repeating a row. */
	if (number == 0 && lister->may_go_parallel && matches_are_rare(lister))
		lister->stopped_at = match->candidate;
	else if (number + 1 == cursor->program.nsteps)
		add_row(lister, weight);
	else
		list_step(lister, number + 1, weight);
}

/* Lists the matches that extend the cursor's partial match, until the piece is full. */
static void
list_step(Lister *lister, int number, GxTally weight)
{
	GxJoinCursor *cursor = &lister->cursor;
	const GxJoinStep *step = &cursor->program.steps[number];
	GxPartialMatch match = gx_join_cursor_match(cursor, step);
	GxPivot pivot = gx_join_cursor_open(cursor, step, &match);

	while (pivot.range.begin < pivot.range.end && !has_stopped(lister))
	{
		uint32_t vertices[GX_CURSOR_CANDIDATES];
		uint32_t count = gx_join_cursor_take(cursor, step, &match, &pivot, 1, vertices);

		for (uint32_t i = 0; i < count && !has_stopped(lister); i++)
		{
			match.candidate = vertices[i];
			list_candidate(lister, number, &match, weight);
		}
	}
}

/* Lists the matches whose first vertex is in a range. */
static void
list_roots(Lister *lister, GxPiece *piece, uint64_t begin, uint64_t end)
{
	GxProgram *program = &lister->cursor.program;

	/* The candidates that a reserve counts on may lie outside the range. */
	program->steps[0].reserve = 0;
	program->roots.begin = (uint32_t) GX_MIN(begin, program->vertices.count);
	program->roots.end = (uint32_t) GX_MIN(end, program->vertices.count);
	lister->piece = piece;
	lister->may_go_parallel = false;
	lister->stopped_at = GX_NO_VERTEX;
	list_step(lister, 0, 1);
}

static void
list_shares(void *arg, uint64_t begin, uint64_t end, int thread)
{
	Round *round = arg;

	for (uint64_t share = begin; share < end; share++)
	{
		round->shares[share].rows = 0;
		list_roots(&round->listers[thread], &round->shares[share],
				   round->first + share * round->roots, round->first + (share + 1) * round->roots);
	}
}

/* Appends a share's rows, unless it or the piece would then be full. */
static bool
append_share(GxPiece *piece, const GxPiece *share, size_t columns)
{
	if (share->rows == share->capacity || share->rows >= piece->capacity - piece->rows)
		return false;
	memcpy(piece->cells + piece->rows * columns, share->cells,
		   share->rows * columns * sizeof(GxKey));
	if (piece->weights != NULL)
		memcpy(piece->weights + piece->rows, share->weights, share->rows * sizeof(GxTally));
	piece->rows += share->rows;
	return true;
}

static void
start_rounds(Round *round, const Lister *leader, uint32_t nshares)
{
	uint32_t capacity = GX_MAX(leader->piece->capacity / nshares, LEAST_SHARE_ROWS);

	*round =
		(Round){GX_NEW_ZERO(Lister, gx_thread_count()), GX_NEW_ZERO(GxPiece, nshares), .roots = 1};
	for (int i = 0; i < gx_thread_count(); i++)
	{
		gx_join_cursor_init(&round->listers[i].cursor, leader->cursor.run, &leader->cursor.program);
		round->listers[i].output = leader->output;
	}
	for (uint32_t i = 0; i < nshares; i++)
	{
		round->shares[i].capacity = capacity;
		round->shares[i].cells = GX_NEW(GxKey, (size_t) capacity * leader->output->ncolumns);
		if (leader->piece->weights != NULL)
			round->shares[i].weights = GX_NEW(GxTally, capacity);
	}
}

/* Fills a piece from some first vertex on. A share that overflows is listed again, alone. */
static void
list_in_rounds(Lister *leader, GxPiece *piece, uint64_t first)
{
	const GxProgram *program = &leader->cursor.program;
	uint32_t nshares = (uint32_t) gx_thread_count() * SHARES_PER_THREAD;
	Round round;

	start_rounds(&round, leader, nshares);
	while (first < program->vertices.count && piece->rows < piece->capacity)
	{
		uint32_t complete = 0;

		round.first = (uint32_t) first;
		gx_parallel_for(nshares, 1, list_shares, &round);
		while (complete < nshares &&
			   append_share(piece, &round.shares[complete], leader->output->ncolumns))
			complete++;
		first += (uint64_t) complete * round.roots;
		if (complete == nshares)
		{
			/* Shares grow while they all fit, and shrink when one does not. */
			round.roots *= 2;
			continue;
		}
		list_roots(leader, piece, first, first + round.roots);
		first += round.roots;
		round.roots = GX_CEIL_DIV(round.roots, 4);
	}
	for (int i = 0; i < gx_thread_count(); i++)
		gx_join_cursor_finish(&round.listers[i].cursor);
}

void
gx_join_list_cpu(GxRun *run, const GxProgram *program, const GxOutput *output, GxPiece *piece)
{
	Lister lister = {.output = output, .piece = piece, .stopped_at = GX_NO_VERTEX};
	int64_t start = gx_now();

	gx_join_cursor_init(&lister.cursor, run, program);
	lister.may_go_parallel = gx_run_threads(run) > 1;
	list_step(&lister, 0, 1);
	if (lister.stopped_at != GX_NO_VERTEX)
		list_in_rounds(&lister, piece, lister.stopped_at);
	gx_join_cursor_finish(&lister.cursor);
	gx_join_share_time(run, program, gx_milliseconds_since(start));
}
