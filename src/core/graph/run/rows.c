/*
 * rows.c
 *	  Makes one piece of a listing.
 */
#include "core/graph/run/wide.h"

/* The vertices whose ids are known to be strings. Their keys are not in their order. */
static GxVertexSet
string_vertices(const GxRun *run)
{
	const GxGraphKeys *keys = &run->csr->keys;
	int columns = keys->count > 0 ? keys->readers[0].footer.schema.strings & GX_GRAPH_ENDS : 0;
	GxVertexSet vertices = 0;

	if (columns == GX_GRAPH_ENDS || !gx_run_has_flag(run, GX_GRAPH_BIPARTITE))
		return GX_HAS(columns, GX_SOURCE) ? GX_FIRST_VERTICES(run->query.nvertices) : 0;
	for (int i = 0; i < run->query.nlinks && columns != 0; i++)
	{
		const GxLink *link = &run->query.links[i];

		if (gx_link_is_edge(&run->query, link) &&
			run->query.routes[link->route].direction == GX_OUT)
			vertices |= GX_ONLY(GX_HAS(columns, GX_SOURCE) ? link->from : link->to);
	}
	return vertices;
}

/* Replaces whole matches with the requested columns of the first of their classes. */
static void
choose_by_strings(const GxRun *run, GxVertexSet vertices, GxPiece *piece)
{
	const uint8_t *columns = GX_SPAN(uint8_t, run->request, run->request->outputs);
	uint32_t ncolumns = run->request->outputs.count;
	int count = run->group.nvertices;
	GxKey *chosen = GX_NEW(GxKey, (size_t) piece->rows * ncolumns);

	for (size_t row = 0; row < piece->rows; row++)
	{
		const GxKey *ids = &piece->cells[row * count];
		GxGraphString strings[GX_PATTERN_MAX_VERTICES];
		GxKey ranks[GX_PATTERN_MAX_VERTICES];
		GxPermutation sources;

		gx_check_cancel();
		memcpy(ranks, ids, count * sizeof(GxKey));
		gx_for_each_vertex(vertex, vertices)
		{
			strings[vertex] = gx_graph_key_string(&run->csr->keys, ids[vertex]);
			ranks[vertex] = 0;
			gx_for_each_vertex(other, vertices & GX_FIRST_VERTICES(vertex))
			{
				int order = gx_graph_string_compare(strings[vertex], strings[other]);

				ranks[vertex] += order > 0;
				ranks[other] += order < 0;
			}
		}
		gx_first_of_class(&run->group, ranks, 0, sources);
		for (uint32_t column = 0; column < ncolumns; column++)
			chosen[row * ncolumns + column] = ids[sources[columns[column]]];
	}
	memcpy(piece->cells, chosen, (size_t) piece->rows * ncolumns * sizeof(GxKey));
	gx_free(chosen);
}

static void
describe_output(GxRun *run, const GxTerm *term, bool whole, GxOutput *output)
{
	const GxGraphRequest *request = run->request;
	size_t count = run->group.nvertices;
	const uint8_t *columns =
		whole ? term->merged_into : GX_SPAN(uint8_t, request, request->outputs);

	output->ncolumns = whole ? count : request->outputs.count;
	output->columns = gx_run_share(run, columns, output->ncolumns);
	for (int depth = 0; depth < term->nnodes; depth++)
		output->depth_of[term->nodes[depth].vertex] = (uint8_t) depth;
	output->group = run->group;
	output->group.trivial |= request->mode != GX_MODE_SUBGRAPHS;
	if (!output->group.trivial)
		output->group.maps =
			gx_run_share(run, run->group.maps, count * count * sizeof(GxPermutation));
}

static void
append_weights(GxRun *run, const GxTally *tallies, GxGraphReply *reply)
{
	GxBuffer *buffer = &run->job->reply;
	uint64_t *weights;

	reply->weights = gx_message_append(buffer, NULL, reply->count, sizeof(uint64_t));
	weights = (uint64_t *) (buffer->bytes + reply->weights.offset);
	for (size_t row = 0; row < reply->count; row++)
		weights[row] = gx_tally_weight(run, tallies[row]);
}

/* A device may weigh rows that another knows to count once, and their replies must be the same. */
static bool
has_weights(const GxPiece *piece)
{
	for (uint32_t row = 0; piece->weights != NULL && row < piece->rows; row++)
		if (piece->weights[row] != 1)
			return true;
	return false;
}

void
gx_run_listing(GxRun *run, GxGraphReply *reply)
{
	const GxGraphRequest *request = run->request;
	const GxTerm *term = &run->plan.terms[0];
	GxBuffer *buffer = &run->job->reply;
	GxVertexSet strings =
		request->mode == GX_MODE_SUBGRAPHS && !run->group.trivial ? string_vertices(run) : 0;
	GxOutput output = {0};
	GxPiece piece = {0};
	GxProgram program;
	size_t width;

	gx_program_build(&program, run, term);
	program.resumes = request->cursor.started;
	memcpy(program.last, request->cursor.last, sizeof(program.last));
	describe_output(run, term, strings != 0, &output);
	width = GX_MAX(output.ncolumns, request->outputs.count);
	piece.capacity = GX_MIN(request->max_rows, GX_MAX_CELLS / GX_MAX(width, 1));
	reply->cells = gx_message_append(buffer, NULL, piece.capacity * width, sizeof(GxKey));
	piece.cells = (GxKey *) (buffer->bytes + reply->cells.offset);
	for (int i = 0; i < program.nsteps && piece.weights == NULL; i++)
		if (program.steps[i].multiplies)
			piece.weights = GX_NEW(GxTally, piece.capacity);

	run->device->join->list(run, &program, &output, &piece);
	if (strings != 0)
		choose_by_strings(run, strings, &piece);
	reply->count = piece.rows;
	reply->cells.count = piece.rows * request->outputs.count;
	buffer->sink.size = reply->cells.offset + reply->cells.count * sizeof(GxKey);
	if (has_weights(&piece))
		append_weights(run, piece.weights, reply);
	if (piece.rows < piece.capacity)
		return;
	reply->cursor = (GxGraphCursor){.started = true};
	for (int depth = 0; depth < term->nnodes; depth++)
	{
		reply->cursor.order[depth] = term->nodes[depth].vertex;
		reply->cursor.last[depth] = piece.last[depth];
	}
}
