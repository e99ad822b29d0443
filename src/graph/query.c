/*
 * query.c
 *	  Runs a graph request over some indexes, as a snapshot sees them.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "pgstat.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "graph/nulls.h"
#include "graph/policy.h"
#include "graph/query.h"
#include "graph/shared.h"
#include "store/policy.h"

/* Pieces start small, so that the first rows come at once, and grow up to 4 MB. */
#define FIRST_PIECE_ROWS 2048
#define PIECE_GROWTH 16
#define MAX_PIECE_CELLS (1 << 19)

/* Microseconds to find the visible rows of a page that may have to be read first. */
#define PAGE_CHECK_TIME 10.0

/* Developer options, by which benchmarks measure what each method gains. */
static bool enable_refinement = true;
static bool enable_levels = true;
static bool enable_factors = true;

void
gx_query_init(void)
{
	DefineCustomBoolVariable("gpu_index.enable_refinement",
							 "Refines the candidates of pattern vertices before the join.", NULL,
							 &enable_refinement, true, PGC_USERSET, GUC_EXPLAIN | GUC_NOT_IN_SAMPLE,
							 NULL, NULL, NULL);
	DefineCustomBoolVariable(
		"gpu_index.enable_factors", "Counts a pattern from counts on its vertices and edges.", NULL,
		&enable_factors, true, PGC_USERSET, GUC_EXPLAIN | GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	DefineCustomBoolVariable("gpu_index.enable_levels",
							 "Cuts the neighbours of a hub into many tasks.", NULL, &enable_levels,
							 true, PGC_USERSET, GUC_EXPLAIN | GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
}

/* The earlier input whose segments an input shares, or itself. */
static GxQueryInput *
owner_of(GxQuery *query, const GxQueryInput *input)
{
	GxQueryInput *owner = query->inputs;

	while (owner->tree != input->tree)
		owner++;
	return owner;
}

static void
open_parts(GxQuery *query, GxQueryInput *input)
{
	if (owner_of(query, input) != input)
	{
		input->parts = owner_of(query, input)->parts;
		return;
	}
	if (input->tree->policy != NULL && (input->filters != NULL || input->null_ends != 0))
		elog(ERROR, "a graph under row security cannot have filters or NULL ends");
	input->parts = query->parts + query->call.ninputs;
	for (int i = 0; i < input->tree->nleaves; i++)
	{
		const GxLeaf *leaf = &input->tree->leaves[i];
		GxView *view = gx_view_open(leaf->index);

		gx_view_test_snapshot(view, query->snapshot);
		if (!query->plan_only)
			pgstat_count_index_scan(leaf->index);
		input->parts[i] = (GxQueryPart){leaf->heap, leaf->policy, view};
		query->views[query->call.ninputs++] = (GxCallInput){view, 0, view->nsegments};
	}
}

/* Opens a view of each leaf, and lists them as the call's inputs. */
static void
open_views(GxQuery *query)
{
	int nleaves = 0;

	for (int i = 0; i < query->ninputs; i++)
		nleaves += query->inputs[i].tree->nleaves;
	query->parts = palloc(nleaves * sizeof(GxQueryPart));
	query->views = palloc(nleaves * sizeof(GxCallInput));
	query->call = (GxCall){.service = GX_SERVICE_GRAPH, .inputs = query->views};
	for (int i = 0; i < query->ninputs; i++)
		open_parts(query, &query->inputs[i]);
}

void
gx_query_end(GxQuery *query)
{
	if (query->awaiting)
		gx_call_drop(&query->call);
	query->awaiting = false;
	for (int i = 0; i < query->call.ninputs; i++)
		gx_view_close(query->parts[i].view);
	query->call.ninputs = 0;
}

/* Numbers the segments of the call's inputs, and opens them. */
static void
open_keys(GxQuery *query)
{
	GxSegment *segments;
	int count = 0;

	for (int i = 0; i < query->call.ninputs; i++)
	{
		query->parts[i].first_segment = count;
		count += query->views[i].count;
	}
	segments = palloc(count * sizeof(GxSegment));
	for (int i = 0; i < query->call.ninputs; i++)
		for (int j = 0; j < query->views[i].count; j++)
			segments[query->parts[i].first_segment + j] = query->views[i].view->segments[j];
	gx_graph_keys_open(&query->keys, segments, count);
}

/* Gives the call a copy of a part's view that has one more segment. */
static void
add_segment(GxCallInput *input, GxSegment segment)
{
	GxSegment *segments = palloc((input->count + 1) * sizeof(GxSegment));
	GxView *wider = palloc(sizeof(GxView));

	memcpy(segments, input->view->segments, input->count * sizeof(GxSegment));
	segments[input->count++] = segment;
	*wider = *input->view;
	wider->segments = segments;
	wider->nsegments = input->count;
	input->view = wider;
}

/* Adds the segments that inputs need for their rows with NULL ends. */
static void
add_null_segments(GxQuery *query)
{
	uint64 dangling = 0;

	query->has_nulls = false;
	for (int i = 0; i < query->keys.count; i++)
		dangling += query->keys.readers[i].footer.rows - query->keys.readers[i].footer.edges;
	for (GxQueryInput *input = query->inputs; input < query->inputs + query->ninputs; input++)
		for (int i = 0; i < input->tree->nleaves && input->null_ends != 0 && dangling > 0; i++)
		{
			GxQueryPart *part = &input->parts[i];
			GxCallInput *view = &query->views[part - query->parts];
			GxSegment segment;

			if (!query->has_nulls)
				query->null_id = gx_unused_id(&query->keys);
			query->has_nulls = true;
			if (part->null_segments[input->null_ends] != 0 ||
				!gx_null_segment(part->view, input->null_ends, query->null_id, &segment))
				continue;
			part->null_segments[input->null_ends] = view->count;
			add_segment(view, segment);
		}
	if (!query->has_nulls)
		return;
	open_keys(query);
	query->null_string = gx_graph_key_of(&query->keys, gx_null_string);
}

static bool
may_read_heap(const GxQuery *query, const GxQueryPart *part)
{
	return query->patience == 0 || query->patience > part->heap->rd_rel->relpages * PAGE_CHECK_TIME;
}

/* Adds an input's parts and their masks to the request. Returns false if one has no mask. */
static bool
append_parts(GxQuery *query, const GxQueryInput *input, GxSpan *span)
{
	GxRelationPart *parts = palloc(2 * sizeof(GxRelationPart) * input->tree->nleaves);
	int count = 0;

	for (int i = 0; i < input->tree->nleaves; i++)
	{
		GxQueryPart *part = &input->parts[i];
		int nulls = part->null_segments[input->null_ends];
		const GxPageMask *mask;
		GxSpan bytes;

		if (gx_query_needs_policy_mask(query, part))
			part->visible = gx_policy_mask(part->policy, part->heap);
		else if (gx_query_mask(input, i) == NULL)
			part->visible =
				gx_page_mask(part->view, part->heap, query->snapshot, may_read_heap(query, part));
		query->views[part - query->parts].mask = part->visible;
		mask = gx_query_mask(input, i);
		query->cold = mask != NULL && gx_page_mask_is_unresolved(mask);
		if (mask == NULL || query->cold)
			return false;
		bytes = gx_message_append_mask(&query->request, mask);
		parts[count++] = (GxRelationPart){
			part->first_segment, part->view->nsegments, bytes,
			input->reversed != NIL && list_nth_int(input->reversed, i), part->condition};
		if (nulls != 0)
			parts[count++] = (GxRelationPart){part->first_segment + nulls, 1, bytes};
	}
	*span = gx_message_append(&query->request, parts, count, sizeof(GxRelationPart));
	return true;
}

/* Adds the relations, which have no parts yet. */
static void
append_relations(GxQuery *query)
{
	GxRelation relations[GX_PATTERN_MAX_RELATIONS];
	GxSpan span;

	for (int i = 0; i < query->ninputs; i++)
		relations[i] = (GxRelation){.vertices = query->inputs[i].vertices};
	span = gx_message_append(&query->request, relations, query->ninputs, sizeof(GxRelation));
	gx_graph_request(&query->request)->relations = span;
}

static bool
append_masks(GxQuery *query)
{
	for (int i = 0; i < query->ninputs; i++)
	{
		GxSpan parts;

		if (!append_parts(query, &query->inputs[i], &parts))
			return false;
		((GxRelation *) (query->request.bytes +
						 gx_graph_request(&query->request)->relations.offset))[i]
			.parts = parts;
	}
	return true;
}

/* A large request is sent again for every piece, so its pieces must be large too. */
static uint32
piece_rows(const GxQuery *query, uint64 wanted)
{
	uint64 sent = query->request.sink.size / sizeof(GxKey);
	uint64 width = Max(query->width, 2);

	return (uint32) Min(Max(wanted, sent / PIECE_GROWTH / width),
						Max(sent, MAX_PIECE_CELLS) / width);
}

/* A formula counts all the groups again for each piece. */
static uint64
first_piece_rows(const GxQuery *query)
{
	if (query->rows_wanted > 0)
		return query->rows_wanted;
	return query->action == GX_GRAPH_COUNT_GROUPS ? MAX_PIECE_CELLS : FIRST_PIECE_ROWS;
}

static void
write_request(GxQuery *query)
{
	GxGraphRequest *request;

	gx_graph_request_init(&query->request);
	query->describe(query, query->arg);
	append_relations(query);
	request = gx_graph_request(&query->request);
	if (request->row_join.count == 0)
		query->width = request->outputs.count;
	request->action = query->plan_only ? GX_GRAPH_PLAN : query->action;
	request->planned = query->action;
	request->best_groups = query->best_groups;
	request->max_rows = piece_rows(query, first_piece_rows(query));
	if (query->profile != NULL)
		request->flags |= GX_GRAPH_EXPLAIN;
	if (query->saturates)
		request->flags |= GX_GRAPH_SATURATE;
	if (!enable_refinement)
		request->flags |= GX_GRAPH_NO_REFINEMENT;
	if (!enable_factors)
		request->flags |= GX_GRAPH_NO_FACTORS;
	if (!enable_levels)
		request->flags |= GX_GRAPH_WHOLE_LISTS;
}

/* Keeps the first report's plan, and adds up the work of all. */
static void
add_report(GxQueryProfile *profile, const GxGraphReport *report)
{
	GxGraphReport *sum = &profile->report;

	if (!profile->reported)
	{
		profile->reported = true;
		*sum = *report;
		return;
	}
	sum->graph_ms += report->graph_ms;
	sum->screen_ms += report->screen_ms;
	sum->refine_ms += report->refine_ms;
	sum->plan_ms += report->plan_ms;
	sum->join_ms += report->join_ms;
	for (uint32 i = 0; i < Min(sum->nsteps, report->nsteps); i++)
	{
		sum->steps[i].rows += report->steps[i].rows;
		sum->steps[i].ms += report->steps[i].ms;
	}
}

static void
take_reply(GxQuery *query, const GxGraphReply *reply)
{
	query->reply = reply;
	if (query->profile != NULL && reply->report.count > 0)
		add_report(query->profile, GX_SPAN(GxGraphReport, reply, reply->report));
	if (query->plan_only || query->action == GX_GRAPH_COUNT)
		return;
	query->cells = GX_SPAN(GxKey, reply, reply->cells);
	query->weights =
		reply->weights.count > 0 && gx_graph_request(&query->request)->row_join.count == 0
			? GX_SPAN(uint64, reply, reply->weights)
			: NULL;
	query->rows_left = reply->count;
}

static void
send_request(GxQuery *query)
{
	const GxGraphRequest *request = gx_graph_request(&query->request);
	double rows = 0;
	double wedges = 0;

	for (int i = 0; i < query->keys.count; i++)
	{
		rows += query->keys.readers[i].footer.rows;
		wedges += (double) query->keys.readers[i].footer.wedges;
	}
	query->call.request = request;
	query->call.request_size = query->request.sink.size;
	query->call.stats = query->profile != NULL ? &query->profile->calls : NULL;
	query->call.local_cost =
		query->action == GX_GRAPH_PREWARM ? INFINITY : gx_graph_local_cost(request, rows);
	query->call.prefer_cpu = gx_graph_prefers_cpu(request, rows, wedges);
	query->call.patience = query->reply == NULL ? query->patience : 0;
	gx_call_start(&query->call);
	query->awaiting = true;
}

static void
receive_reply(GxQuery *query)
{
	MemoryContext caller = MemoryContextSwitchTo(query->piece_context);

	MemoryContextReset(query->piece_context);
	query->awaiting = false;
	gx_call_finish(&query->call);
	query->cold = query->call.cold;
	if (!query->cold)
		take_reply(query, query->call.reply);
	MemoryContextSwitchTo(caller);
}

static bool
try_walk(GxQuery *query)
{
	const GxGraphReply *reply;

	if (gx_device == GX_DEVICE_GPU || gx_graph_request(&query->request)->binds.count == 0)
		return false;
	reply = gx_query_walk(query);
	if (reply == NULL)
		return false;
	take_reply(query, reply);
	if (query->profile != NULL)
	{
		query->profile->walks++;
		query->profile->calls.backend_calls++;
	}
	return true;
}

static GxId
digest_segments(const GxQuery *query)
{
	GxId digest = {0};

	for (int i = 0; i < query->call.ninputs; i++)
	{
		digest = gx_id_extend(digest, query->views[i].count);
		for (int j = 0; j < query->views[i].count; j++)
			digest = gx_id_join(digest, query->views[i].view->segments[j].data.id);
	}
	return digest;
}

/* Goes on from where other processes have come to. Returns false if this one gets no more rows. */
static bool
follow_others(GxQuery *query)
{
	static const GxGraphReply end = {.cursor.finished = true};
	const GxSharedListing *shared = query->shared;

	if (shared == NULL || !shared->begun)
		return true;
	if (shared->cursor.finished || !gx_id_equal(shared->segments, digest_segments(query)))
	{
		take_reply(query, &end);
		return false;
	}
	gx_graph_request(&query->request)->cursor = shared->cursor;
	gx_graph_request(&query->request)->max_rows = piece_rows(query, MAX_PIECE_CELLS);
	return true;
}

/* Tells the other processes how far this one's turn has come, and ends it. */
static void
lead_others(GxQuery *query)
{
	GxSharedListing *shared = query->shared;

	if (!shared->begun)
		shared->segments = digest_segments(query);
	shared->begun = true;
	if (query->reply != NULL && gx_id_equal(shared->segments, digest_segments(query)))
		shared->cursor = query->reply->cursor;
	gx_end_turn(shared);
}

static bool
has_policy(const GxQuery *query)
{
	for (int i = 0; i < query->ninputs; i++)
		if (query->inputs[i].tree->policy != NULL)
			return true;
	return false;
}

/* Leaves the reply NULL if the views must be opened again. */
static void
attempt(void *arg)
{
	GxQuery *query = arg;

	open_views(query);
	open_keys(query);
	add_null_segments(query);
	write_request(query);
	if (!follow_others(query) || try_walk(query) || !append_masks(query))
		return;
	send_request(query);
	receive_reply(query);
	if (has_policy(query) && !query->cold && query->reply->undecided && !query->undecided)
	{
		query->undecided = true;
		query->reply = NULL;
	}
}

void
gx_query_start(GxQuery *query)
{
	MemoryContext caller = CurrentMemoryContext;

	/* A profile would tell of the rows that a policy hides. */
	if (has_policy(query))
		query->profile = NULL;
	query->piece_context = AllocSetContextCreate(caller, "graph reply", ALLOCSET_DEFAULT_SIZES);
	if (query->shared != NULL)
		gx_take_turn(query->shared);
	while (!gx_view_attempt(attempt, query) || (query->reply == NULL && !query->cold))
	{
		MemoryContextSwitchTo(caller);
		gx_query_end(query);
		CHECK_FOR_INTERRUPTS();
	}
	if (query->shared != NULL)
		lead_others(query);
}

/* Turns bound the rate of a listing, so one ends before its piece is copied if it can. */
static void
take_shared_piece(GxQuery *query)
{
	const GxGraphReply *reply;

	gx_take_turn(query->shared);
	if (!follow_others(query))
	{
		gx_end_turn(query->shared);
		return;
	}
	send_request(query);
	reply = gx_call_peek(&query->call);
	if (reply == NULL)
		receive_reply(query);
	query->shared->cursor = (reply != NULL ? reply : query->reply)->cursor;
	gx_end_turn(query->shared);
	if (reply != NULL)
		receive_reply(query);
}

void
gx_query_repeat(GxQuery *query)
{
	if (query->awaiting)
		gx_call_drop(&query->call);
	gx_graph_request(&query->request)->cursor = (GxGraphCursor){0};
	send_request(query);
	receive_reply(query);
}

static void
ask_for_next_piece(GxQuery *query)
{
	GxGraphRequest *request = gx_graph_request(&query->request);

	request->cursor = query->reply->cursor;
	request->max_rows =
		piece_rows(query, Max((uint64) request->max_rows * PIECE_GROWTH, FIRST_PIECE_ROWS));
	send_request(query);
}

/* From the second piece on, the engine makes the next one while this one is read. */
bool
gx_query_continue(GxQuery *query)
{
	while (query->rows_left == 0 && !query->reply->cursor.finished)
	{
		if (query->shared != NULL)
		{
			take_shared_piece(query);
			continue;
		}
		if (!query->awaiting)
			ask_for_next_piece(query);
		receive_reply(query);
		if (!query->reply->cursor.finished)
			ask_for_next_piece(query);
	}
	return query->rows_left > 0;
}

static void
describe_one_vertex(GxQuery *query, void *arg)
{
	gx_graph_request(&query->request)->nvertices = 1;
}

void
gx_query_prewarm(const GxView *view, Relation heap)
{
	GxLeaf leaf = {view->index, heap};
	GxIndexTree tree = {.index = view->index, .heap = heap, .leaves = &leaf, .nleaves = 1};
	GxQueryInput input = {.tree = &tree};
	GxQuery query = {.inputs = &input,
					 .ninputs = 1,
					 .snapshot = GetActiveSnapshot(),
					 .action = GX_GRAPH_PREWARM,
					 .describe = describe_one_vertex};

	gx_query_start(&query);
	gx_query_end(&query);
}
