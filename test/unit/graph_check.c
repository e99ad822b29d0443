/*
 * graph_check.c
 *	  Runs a case on every device, and checks its answer.
 */
#include "graph_check.h"

#include "unit.h"

void
case_add_undirected(GraphCase *test, int from, int to)
{
	case_add_edge(test, from, to, GX_EDGE_UNDIRECTED);
}

uint64_t
binomial(uint64_t count, uint64_t chosen)
{
	return chosen == 0 ? 1
					   : (uint64_t) ((__int128) binomial(count - 1, chosen - 1) * count / chosen);
}

const GxGraphReply *
case_answer(GraphCase *test, const GxBuffer *request, struct GxCudaStream *stream)
{
	GxBuffer reply;

	CHECK(case_run(test, request, stream, &reply) == GX_OK, "%s", unit_message);
	return (const GxGraphReply *) reply.bytes;
}

void
case_check_count(GraphCase *test, uint64_t expected)
{
	GxBuffer request = case_request(test, GX_GRAPH_COUNT, 0);

	for (int gpu = 0; gpu <= (unit_stream() != NULL); gpu++)
	{
		GxBuffer reply;
		GxError error = case_run(test, &request, gpu ? unit_stream() : NULL, &reply);
		uint64_t count = error == GX_OK ? ((const GxGraphReply *) reply.bytes)->count : OVERFLOWS;

		if (count != expected)
			case_describe(test);
		CHECK(error == GX_OK || error == GX_ERROR_OVERFLOW, "%s", unit_message);
		CHECK(count == expected, "the %s counts %lu, not %lu", gpu ? "GPU" : "CPU", count,
			  expected);
	}
}

uint64_t
case_list_in_pieces(GraphCase *test, uint32_t piece, uint64_t most, CaseRows *rows)
{
	GxBuffer request = case_request(test, GX_GRAPH_LIST, test->nvertices);
	GxGraphRequest *header = gx_graph_request(&request);
	size_t listed;

	case_rows_init(rows, test->nvertices);
	header->max_rows = piece;
	for (int turn = 0; !header->cursor.finished && rows->count < most; turn++)
	{
		const GxGraphReply *reply =
			case_answer(test, &request, turn % 2 == 0 ? unit_stream() : NULL);

		for (size_t row = 0; row < reply->count; row++)
			case_rows_add(rows, GX_SPAN(GxKey, reply, reply->cells) + row * rows->columns, 1);
		header->cursor = reply->cursor;
	}
	listed = rows->count;
	case_rows_normalize(rows);
	CHECK(rows->count == listed, "a match was listed twice");
	return listed;
}
