/*
 * list.cu
 *	  Lists a program's matches on the GPU, in order.
 *
 * Batches start as small as the piece and grow, so a first piece never waits for a large one.
 *
 * A thread owns a whole match and writes its ids. Bound by the random reads of those.
 */
#include "graph/join/join.cuh"

#define THREADS 256

struct Lister
{
	const GxOutput *output;
	GxPiece *piece;
	uint32_t *last; /* staging: the match of the last row */
};

static __global__ void
output_kernel(const __grid_constant__ GxStepWork work, const __grid_constant__ GxOutput output,
			  uint32_t first, uint32_t rows, GxKey *cells, uint32_t *last)
{
	uint32_t row = blockIdx.x * THREADS + threadIdx.x;
	uint32_t bound[GX_PATTERN_MAX_VERTICES];

	if (row >= rows)
		return;
	work.ancestry.load(first + row, work.program.nsteps, 0, bound, 1);
	gx_output_row(&output, &work.program.vertices, bound, cells + (size_t) row * output.ncolumns);
	for (int depth = 0; row + 1 == rows && depth < work.program.nsteps; depth++)
		last[depth] = bound[depth];
}

/* Adds a batch of whole matches to the piece, as far as they fit. */
static void
add_rows(GxJoin *join, const GxMatchBatch *matches)
{
	Lister *lister = (Lister *) join->owner;
	GxPiece *piece = lister->piece;
	uint32_t rows = GX_MIN(matches->rows, piece->capacity - piece->rows);
	size_t columns = lister->output->ncolumns;
	size_t room = gx_scratch_room(join->stream) / sizeof(GxKey) / GX_MAX(columns, 1);
	uint32_t at_once = (uint32_t) GX_MIN(GX_MAX(room, 1), rows);
	GxKey *cells = gx_scratch<GxKey>(join->stream, at_once * columns);

	for (uint32_t first = 0; first < rows; first += at_once)
	{
		uint32_t count = GX_MIN(rows - first, at_once);

		gx_launch(join->stream, output_kernel, GX_CEIL_DIV(count, THREADS), THREADS, 0, join->work,
				  *lister->output, first, count, cells, lister->last);
		gx_hand_over(join->stream, piece->cells + (piece->rows + first) * columns, cells,
					 count * columns * sizeof(GxKey));
	}
	if (piece->weights != nullptr)
		gx_hand_over(join->stream, piece->weights + piece->rows, matches->worths,
					 rows * sizeof(GxTally));
	piece->rows += rows;
	join->stopped = piece->rows == piece->capacity;
}

static void
list_below(GxJoin *join, int step, const GxMatchBatch *from, GxMatchBatch *made)
{
	if (step + 1 == join->work.program.nsteps)
		add_rows(join, made);
	else
		gx_join_extend(join, step + 1, made, list_below);
}

void
gx_join_list_gpu(GxRun *run, const GxProgram *program, const GxOutput *output, GxPiece *piece)
{
	GxJoin *join = gx_join_start(run, program, true);
	Lister lister = {output, piece, gx_staging<uint32_t>(join->stream, GX_PATTERN_MAX_VERTICES)};
	GxTally one = 1;
	GxMatchBatch empty_match = {1};

	if (piece->weights != nullptr)
		empty_match.worths = (GxTally *) gx_run_share(run, &one, sizeof(one));
	for (int step = 0; step < program->nsteps; step++)
		join->batch_rows[step] =
			GX_MIN(GX_MAX(piece->capacity, GX_BLOCK_TASK), join->batch_limits[step]);
	join->owner = &lister;
	gx_join_extend(join, 0, &empty_match, list_below);
	if (join->stopped)
		memcpy(piece->last, lister.last, program->nsteps * sizeof(uint32_t));
}
