/*
 * join_list.c
 *	  Lists a program's matches on the CPU, depth first and in order.
 */
#include "core/graph/join_cursor.h"

typedef struct Lister
{
	GxJoinCursor cursor;
	const GxOutput *output;
	GxPiece *piece;
} Lister;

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

/* Lists the matches that extend the cursor's partial match, until the piece is full. */
static void
list_step(Lister *lister, int number, GxTally weight)
{
	GxJoinCursor *cursor = &lister->cursor;
	const GxJoinStep *step = &cursor->program.steps[number];
	GxPartialMatch match = gx_join_cursor_match(cursor, step);
	GxPivot pivot = gx_join_cursor_open(cursor, step, &match);

	for (uint32_t entry = pivot.range.begin;
		 entry < pivot.range.end && lister->piece->rows < lister->piece->capacity; entry++)
	{
		GxTally extended = weight;

		if (!gx_join_cursor_accepts(cursor, step, &match, pivot.list, entry))
			continue;
		cursor->rows[number]++;
		cursor->bound[number] = match.candidate;
		if (step->multiplies)
			extended = gx_tally_multiply(
				weight, gx_join_multiplicity(&cursor->program, step, &match, pivot.list, entry));
		if (number + 1 == cursor->program.nsteps)
			add_row(lister, extended);
		else
			list_step(lister, number + 1, extended);
	}
}

void
gx_join_list_cpu(GxRun *run, const GxProgram *program, const GxOutput *output, GxPiece *piece)
{
	Lister lister = {.output = output, .piece = piece};
	int64_t start = gx_now();

	gx_join_cursor_init(&lister.cursor, run, program);
	list_step(&lister, 0, 1);
	gx_join_cursor_finish(&lister.cursor);
	gx_join_share_time(run, program, gx_milliseconds_since(start));
}
