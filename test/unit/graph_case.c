/*
 * graph_case.c
 *	  Turns a graph and a pattern into a job.
 */
#include "core/graph/tuning.h"
#include "graph_case.h"

#include <stdio.h>
#include <stdlib.h>

#include "graph_rows.h"
#include "unit.h"

/* Hidden rows lie on a page past the end of the mask. */
#define ROWS_PER_PAGE 200

GraphCase *
case_new(int nids, int nvertices, GxMatchMode mode)
{
	GraphCase *test = GX_NEW_ZERO(GraphCase, 1);

	test->nids = nids;
	test->nvertices = nvertices;
	test->mode = mode;
	return test;
}

void
case_add_row(GraphCase *test, int relation, CaseRow row)
{
	int count = test->nrows[relation]++;

	if (gx_popcount(count) <= 1)
		test->rows[relation] = gx_realloc(test->rows[relation], sizeof(row) * (2 * count + 1));
	test->rows[relation][count] = row;
}

CaseEdge *
case_add_edge(GraphCase *test, int from, int to, uint8_t flags)
{
	CaseEdge *added = &test->edges[test->nedges++];

	added->edge =
		(GxPatternEdge){.from = from, .to = to, .flags = flags, .min_length = 1, .max_length = 1};
	return added;
}

GxKey
case_id(int number)
{
	return number % 3 == 0 ? -1000003 * (GxKey) number : 17 * (GxKey) number;
}

/* Hidden rows lie on later pages. */
static uint32_t
shown_pages(const GraphCase *test, int relation)
{
	return test->nrows[relation] / ROWS_PER_PAGE + 1;
}

static void
add_segment(GraphCase *test, int relation, int first, int end)
{
	GxGraphRow *rows = GX_NEW_ZERO(GxGraphRow, end - first);
	bool labels = relation == CASE_LABELS;

	for (int i = first; i < end; i++)
	{
		CaseRow row = test->rows[relation][i];

		rows[i - first].key[GX_SOURCE] = case_id(row.from);
		rows[i - first].key[GX_TARGET] = labels ? row.to : case_id(row.to);
		rows[i - first].key[GX_LABEL] = labels ? 0 : row.label;
		rows[i - first].tid =
			GX_TID(i / ROWS_PER_PAGE + (row.hidden ? shown_pages(test, relation) : 0),
				   i % ROWS_PER_PAGE + 1);
	}
	if (first < end)
	{
		test->segments[test->nsegments++] = unit_graph_segment(rows, end - first, labels ? 2 : 3);
		test->parts[relation].nsegments++;
	}
	gx_free(rows);
}

/* Stores each relation as two segments, of which the second is small. */
static void
make_segments(GraphCase *test)
{
	for (int relation = 0; relation < CASE_RELATIONS; relation++)
	{
		int count = test->nrows[relation];

		test->parts[relation].first_segment = test->nsegments;
		add_segment(test, relation, 0, count - count % 4);
		add_segment(test, relation, count - count % 4, count);
	}
}

static GxSpan
append_keys(GxBuffer *request, CaseKeys set, bool ids)
{
	GxKey keys[64];
	int count = 0;

	for (int key = 63; key >= 0; key--)
		if (set >> key & 1)
			keys[count++] = ids ? case_id(key) : key;
	return gx_message_append(request, keys, count, sizeof(GxKey));
}

static GxSpan
append_relations(GxBuffer *request, const GraphCase *test)
{
	GxRelation relations[CASE_RELATIONS] = {0};

	for (int i = 0; i < CASE_RELATIONS; i++)
	{
		GxSettledMask mask = {.size = sizeof(mask), .shown = shown_pages(test, i)};
		GxRelationPart part = test->parts[i];

		part.mask = gx_message_append_mask(request, gx_page_mask_of(&mask));
		relations[i].parts = gx_message_append(request, &part, 1, sizeof(part));
		relations[i].vertices = i == CASE_LABELS;
	}
	return gx_message_append(request, relations, CASE_RELATIONS, sizeof(GxRelation));
}

static void
append_pattern(GxBuffer *request, const GraphCase *test, GxGraphRequest *header)
{
	GxPatternEdge edges[GX_PATTERN_MAX_EDGES];
	GxLabelTest tests[2 * GX_PATTERN_MAX_VERTICES];
	GxBind binds[GX_PATTERN_MAX_VERTICES];
	int ntests = 0;
	int nbinds = 0;

	for (int i = 0; i < test->nedges; i++)
	{
		edges[i] = test->edges[i].edge;
		edges[i].labels = append_keys(request, test->edges[i].labels, false);
	}
	for (int vertex = 0; vertex < test->nvertices; vertex++)
	{
		for (int i = 0; i < 2; i++)
			if (test->labels[vertex][i] != 0)
				tests[ntests++] = (GxLabelTest){
					vertex, CASE_LABELS, append_keys(request, test->labels[vertex][i], false)};
		if (test->bind[vertex] != 0)
			binds[nbinds++] = (GxBind){vertex, 0, append_keys(request, test->bind[vertex], true)};
	}
	header->edges = gx_message_append(request, edges, test->nedges, sizeof(*edges));
	header->label_tests = gx_message_append(request, tests, ntests, sizeof(*tests));
	header->binds = gx_message_append(request, binds, nbinds, sizeof(*binds));
	header->comparisons =
		gx_message_append(request, test->comparisons, test->ncomparisons, sizeof(GxComparison));
}

GxBuffer
case_request(GraphCase *test, GxGraphAction action, int outputs)
{
	GxGraphRequest header = {.action = action,
							 .mode = test->mode,
							 .flags = test->flags,
							 .nvertices = test->nvertices,
							 .max_rows = 1000};
	GxBuffer request;

	if (test->nsegments == 0)
		make_segments(test);
	gx_graph_request_init(&request);
	header.relations = append_relations(&request, test);
	append_pattern(&request, test, &header);
	header.outputs = gx_message_append(&request, NULL, outputs, 1);
	for (int i = 0; i < outputs; i++)
		request.bytes[header.outputs.offset + i] = (uint8_t) i;
	*gx_graph_request(&request) = header;
	return request;
}

static void
tune_as_if_huge(const GraphCase *test, GxGraphTuning *tuning)
{
	double threads = test->tentative ? 1 : gx_thread_count();

	*tuning = (GxGraphTuning){
		.cpu = {.row = 100 * threads, .probe = 100 * threads, .wedge = threads, .factor = threads},
		.gpu = {.row = 100, .probe = 100, .wedge = 1, .factor = 1},
		.dense_members = 1,
		.round_entries = -1e30,
		.anchor_gain = 1 / 16.0,
		.variant_gain = tuning->variant_gain,
		.variant_links = tuning->variant_links,
		.factor_gain = test->by_factors ? 1e-30 : 1e30,
		.serial_effort = INT64_MIN / 2,
	};
	/* Variants multiply with the absent edges, so they are forced only for a few. */
	if (test->nids % 4 != 0)
	{
		tuning->variant_gain = 1e-30;
		tuning->variant_links = 3;
	}
}

GxError
case_run(GraphCase *test, const GxBuffer *request, struct GxCudaStream *stream, GxBuffer *reply)
{
	GxJob job = {.service = GX_SERVICE_GRAPH,
				 .segments = test->segments,
				 .nsegments = test->nsegments,
				 .request = request->bytes,
				 .request_size = request->sink.size,
				 .tentative = test->tentative};
	GxJob *jobs = &job;
	GxGraphTuning usual = gx_graph_tuning;
	GxError error;

	gx_buffer_init(&job.reply);
	if (test->as_if_huge)
		tune_as_if_huge(test, &gx_graph_tuning);
	error = unit_execute(stream, &jobs, 1);
	gx_graph_tuning = usual;
	*reply = job.reply;
	return error;
}

void
case_describe(const GraphCase *test)
{
	printf("# %d ids, %d rows; mode %d, flags %u%s, %d vertices:", test->nids, test->nrows[0],
		   test->mode, test->flags, test->as_if_huge ? ", as if huge" : "", test->nvertices);
	for (int i = 0; i < test->nedges; i++)
	{
		const GxPatternEdge *edge = &test->edges[i].edge;

		printf(" %d-[r%d f%d l%lx *%d..%d]-%d", edge->from, edge->relation, edge->flags,
			   test->edges[i].labels, edge->min_length, edge->max_length, edge->to);
	}
	for (int vertex = 0; vertex < test->nvertices; vertex++)
		if ((test->labels[vertex][0] | test->bind[vertex]) != 0)
			printf(" (%d:%lx:%lx=%lx)", vertex, test->labels[vertex][0], test->labels[vertex][1],
				   test->bind[vertex]);
	for (int i = 0; i < test->ncomparisons; i++)
		printf(" %d<%d>%d", test->comparisons[i].left, test->comparisons[i].kind,
			   test->comparisons[i].right);
	printf("\n");
}

void
case_rows_init(CaseRows *rows, int columns)
{
	*rows = (CaseRows){.columns = columns};
	gx_buffer_init(&rows->buffer);
}

void
case_rows_add(CaseRows *rows, const GxKey *ids, uint64_t weight)
{
	gx_sink_write(&rows->buffer.sink, ids, rows->columns * sizeof(GxKey));
	gx_sink_write(&rows->buffer.sink, &weight, sizeof(weight));
	rows->count++;
}

static int
compare_rows(const void *a, const void *b, void *columns)
{
	return memcmp(a, b, *(int *) columns * sizeof(GxKey));
}

void
case_rows_normalize(CaseRows *rows)
{
	size_t width = rows->columns + 1;
	GxKey *cells = (GxKey *) rows->buffer.bytes;
	size_t kept = 0;

	if (rows->count > 0)
		qsort_r(cells, rows->count, width * sizeof(GxKey), compare_rows, &rows->columns);
	for (size_t i = 0; i < rows->count; i++)
		if (kept > 0 &&
			compare_rows(&cells[(kept - 1) * width], &cells[i * width], &rows->columns) == 0)
			cells[kept * width - 1] += cells[(i + 1) * width - 1];
		else
			memmove(&cells[kept++ * width], &cells[i * width], width * sizeof(GxKey));
	rows->count = kept;
	rows->buffer.sink.size = kept * width * sizeof(GxKey);
}
