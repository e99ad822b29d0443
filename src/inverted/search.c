/*
 * search.c
 *	  Runs requests against one index on behalf of a snapshot.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/inverted/reader.h"
#include "inverted/loose.h"
#include "inverted/policy.h"
#include "inverted/search.h"
#include "inverted/vectors/distance.h"
#include "store/read/view.h"

/* Microseconds of work on the pending log that are cheaper than handing it to the engine. */
#define MAX_PENDING_COST 200

/* The pieces of the log that hold its last so many rows are replaced too soon to repay a load. */
#define FRESH_ROWS 64

/* A request of no more bytes than this, its mask aside, is little work on the loose rows. */
#define SHORT_REQUEST_BYTES 2048

/* With more rows than this on uncertain pages, a mask settles their visibility beforehand. */
#define MAX_UNSURE_ROWS ((double) (16 << 20))

/* Autovacuum leaves fewer dead rows than this for each live one. Any more are taken for new rows.
 */
#define MAX_SURPLUS 0.25

/* One small request over so few rows costs no more than its estimate would. */
#define TRIVIAL_ROWS 2000
#define TRIVIAL_REQUEST_BYTES 1024

static void
open_view(GxSearcher *searcher)
{
	MemoryContext outer = MemoryContextSwitchTo(searcher->context);

	searcher->view = gx_inverted_view(searcher->index);
	MemoryContextSwitchTo(outer);
	gx_view_test_snapshot(searcher->view, searcher->snapshot);
}

static void
replace_view(GxSearcher *searcher)
{
	CHECK_FOR_INTERRUPTS();
	gx_view_close(searcher->view);
	searcher->mask = NULL;
	open_view(searcher);
}

GxSearcher *
gx_searcher_open(GxLeaf leaf, Snapshot snapshot)
{
	GxSearcher *searcher = palloc0(sizeof(GxSearcher));

	gx_analysis_verify(leaf.index);
	searcher->index = leaf.index;
	searcher->heap = leaf.heap;
	searcher->policy = leaf.policy;
	searcher->snapshot = snapshot;
	searcher->description = gx_describe(leaf.index);
	unconstify(GxDescription *, searcher->description)->searcher = searcher;
	unconstify(GxDescription *, searcher->description)->policy =
		gx_policy_keys(leaf.policy, leaf.index);
	searcher->context = CurrentMemoryContext;
	open_view(searcher);
	return searcher;
}

void
gx_searcher_close(GxSearcher *searcher)
{
	gx_view_close(searcher->view);
	pfree(unconstify(GxDescription *, searcher->description));
	gx_free(searcher->masked);
	pfree(searcher);
}

void
gx_searcher_add_stats(const GxSearcher *searcher, GxCallStats *sum)
{
	if (searcher->policy != NULL)
		return;
	sum->gpu_calls += searcher->stats.gpu_calls;
	sum->engine_cpu_calls += searcher->stats.engine_cpu_calls;
	sum->backend_calls += searcher->stats.backend_calls;
	sum->load_ms += searcher->stats.load_ms;
	sum->run_ms += searcher->stats.run_ms;
	sum->wait_ms += searcher->stats.wait_ms;
	sum->migrated_bytes += searcher->stats.migrated_bytes;
	sum->zero_copy_bytes += searcher->stats.zero_copy_bytes;
}

double
gx_searcher_rows(const GxSearcher *searcher)
{
	double rows = searcher->view->nloose;

	for (int i = 0; i < searcher->view->nsegments; i++)
		rows += searcher->view->segments[i].rows;
	return rows;
}

/* Under a policy it is 0, or the rows that a scan reads would tell of the hidden ones. */
double
gx_searcher_surplus(const GxSearcher *searcher)
{
	double live = searcher->index->rd_rel->reltuples;
	double versions = gx_searcher_rows(searcher);

	if (searcher->policy != NULL || live <= 0)
		return 0;
	for (int i = 0; i < searcher->view->nsegments; i++)
		versions -= searcher->view->segments[i].dead;
	return Min(Max(versions / live - 1, 0), MAX_SURPLUS);
}

typedef struct Reading
{
	const GxView *view;
	void (*body)(const GxView *view, void *arg);
	void *arg;
} Reading;

static void
read_view(void *arg)
{
	const Reading *reading = arg;

	reading->body(reading->view, reading->arg);
}

static bool
try_reading(const GxSearcher *searcher, void (*body)(const GxView *view, void *arg), void *arg)
{
	return gx_view_attempt(read_view, &(Reading){searcher->view, body, arg});
}

void
gx_searcher_glance(GxSearcher *searcher, void (*body)(const GxView *view, void *arg), void *arg)
{
	while (!try_reading(searcher, body, arg))
		replace_view(searcher);
}

void
gx_searcher_read(GxSearcher *searcher, void (*body)(const GxView *view, void *arg), void *arg)
{
	for (;; replace_view(searcher))
	{
		gx_view_complete(searcher->view);
		if (try_reading(searcher, body, arg))
			return;
	}
}

static double
cost_of(const GxSearcher *searcher, int first, int count)
{
	if (searcher->call.request_size <= TRIVIAL_REQUEST_BYTES &&
		gx_searcher_rows(searcher) <= TRIVIAL_ROWS)
		return 0;
	return gx_inv_cost(searcher->view->segments + first, count, searcher->call.request,
					   searcher->call.request_size);
}

/* Whether the backend had best search the segments from one on itself. */
static bool
keeps_from(const GxSearcher *searcher, int first)
{
	int count = searcher->view->nsegments - first;

	return first > 0 && count > 0 && cost_of(searcher, first, count) <= MAX_PENDING_COST;
}

/* Whether replies for some of the segments can be merged. */
static bool
may_be_divided(const GxInvHeader *header)
{
	return gx_device != GX_DEVICE_GPU && header->output != GX_INV_POSTINGS &&
		   header->output != GX_INV_WORDS;
}

/* Whether the loose rows are left until the engine has the request, and is busy with it. */
static bool
puts_off_loose_rows(const GxCall *call)
{
	const GxInvHeader *header = call->request;

	return may_be_divided(header) && header->output != GX_INV_DISTANCES &&
		   call->request_size - header->sizes[GX_INV_SECTION_MASK] <= SHORT_REQUEST_BYTES;
}

/*
 * How many of the view's segments go to the engine. The pending log changes with every insert, so
 * the engine could seldom use its copy twice. If the whole log is too much work for the backend,
 * its last pieces may not be, and only those change that often.
 */
static int
count_sent(const GxSearcher *searcher)
{
	const GxView *view = searcher->view;
	const GxInvHeader *header = searcher->call.request;
	int fresh = view->nsegments;
	uint32 rows = 0;

	if (!may_be_divided(header))
		return view->nsegments;
	if (keeps_from(searcher, view->nstored))
		return view->nstored;
	while (fresh > view->nstored && (rows += view->segments[fresh - 1].rows) <= FRESH_ROWS)
		fresh--;
	return keeps_from(searcher, fresh) ? fresh : view->nsegments;
}

static void
start_call(void *arg)
{
	GxSearcher *searcher = arg;
	const GxView *view = searcher->view;
	const GxInvHeader *header = searcher->call.request;

	if (!puts_off_loose_rows(&searcher->call))
		gx_view_complete(searcher->view);
	searcher->input = (GxCallInput){view, 0, count_sent(searcher),
									header->sizes[GX_INV_SECTION_MASK] > 0 ? searcher->mask : NULL};
	if (gx_device != GX_DEVICE_GPU)
		searcher->call.local_cost = cost_of(searcher, 0, searcher->input.count);
	gx_call_start(&searcher->call);
	if (!searcher->call.sent)
		searcher->input.count = view->nsegments;
}

static void
finish_call(void *call)
{
	gx_call_finish(call);
}

static void
start_request(GxSearcher *searcher, const void *request, size_t size)
{
	searcher->call =
		(GxCall){.service = GX_SERVICE_INVERTED,
				 .inputs = &searcher->input,
				 .ninputs = 1,
				 .request = request,
				 .request_size = size,
				 .has_one_vector = gx_vec_is_asked(request, size) &&
								   ((const GxInvHeader *) request)->sizes[GX_INV_SECTION_QUERIES] ==
									   sizeof(GxInvQuery),
				 .reads_at_once = gx_vec_is_asked(request, size),
				 .stats = &searcher->stats};
	searcher->started = gx_view_attempt(start_call, searcher);
}

/* Starts a copy, with a mask, of a request that has none. */
static void
start_masked(GxSearcher *searcher, const void *request, size_t size, const GxPageMask *mask)
{
	size_t unpadded = size - sizeof(uint64);
	size_t packed = gx_page_mask_packed_size(mask);
	char *masked = MemoryContextAllocHuge(searcher->context, size + packed);

	if (((const GxInvHeader *) request)->sizes[GX_INV_SECTION_MASK] > 0)
		elog(ERROR, "the request has a mask already");
	gx_free(searcher->masked);
	searcher->masked = memcpy(masked, request, unpadded);
	gx_page_mask_pack(mask, masked + unpadded);
	memset(masked + unpadded + packed, 0, sizeof(uint64));
	((GxInvHeader *) masked)->sizes[GX_INV_SECTION_MASK] = (uint32) packed;
	start_request(searcher, masked, size + packed);
}

static bool
lacks_policy(const GxSearcher *searcher, const GxInvHeader *request)
{
	return searcher->policy != NULL && (request->flags & GX_INV_WITH_POLICY) == 0;
}

void
gx_searcher_start(GxSearcher *searcher, const void *request, size_t size)
{
	if (lacks_policy(searcher, request))
		start_masked(searcher, request, size, gx_policy_mask(searcher->policy, searcher->heap));
	else
		start_request(searcher, request, size);
}

/* The hits of one query, or what is left of them. */
typedef struct Hits
{
	const GxInvHit *next;
	const GxInvHit *end;
	const uint8 *scores; /* of the next, if they are sorted; see GX_INV_SORTED */
} Hits;

static Hits
hits_of(const GxInvReply *reply, uint32 query)
{
	const GxInvResult *result = &gx_inv_reply_results(reply)[query];
	const GxInvHit *first = gx_inv_reply_hits(reply) + result->first_hit;

	return (Hits){first, first + result->nhits, gx_inv_reply_bytes(reply)};
}

/* Merges two runs of hits into at most limit, and returns how many that makes. */
static uint32
merge_hits(const GxInvHeader *request, Hits a, Hits b, uint64 limit, GxInvHit *out)
{
	uint32 count = (uint32) Min(limit, (uint64) ((a.end - a.next) + (b.end - b.next)));
	bool sorted = (request->flags & GX_INV_SORTED) != 0;
	size_t size =
		sorted ? request->sizes[GX_INV_SECTION_PARTS] / sizeof(GxInvPart) * sizeof(double) : 0;

	for (uint32 i = 0; i < count; i++)
	{
		bool from_a =
			b.next == b.end ||
			(a.next < a.end && (gx_inv_is_ranked(request->output)
									? gx_inv_hit_before(a.next, b.next, sorted)
									: gx_inv_tid(a.next->tagged) < gx_inv_tid(b.next->tagged)));
		Hits *from = from_a ? &a : &b;

		out[i] = *from->next++;
		memcpy((uint8 *) (out + count) + i * size, from->scores, size);
		from->scores += size;
	}
	return count;
}

/* Merges and frees the replies, without groups, for two sets of segments. */
static GxInvReply *
merge_replies(const GxInvHeader *request, GxInvReply *a, GxInvReply *b)
{
	const GxInvQuery *queries = gx_inv_request_queries(unconstify(GxInvHeader *, request));
	GxInvReply *reply =
		gx_alloc(sizeof(GxInvReply) + a->nresults * sizeof(GxInvResult) +
				 ((size_t) a->nhits + b->nhits) * sizeof(GxInvHit) + a->nbytes + b->nbytes);
	GxInvResult *results = (GxInvResult *) (reply + 1);
	GxInvHit *hits = (GxInvHit *) (results + a->nresults);
	bool has_ids = (request->flags & GX_INV_WANT_STORED_IDS) != 0;

	Assert(a->nresults == 1 || (request->flags & GX_INV_SORTED) == 0);
	*reply = (GxInvReply){.nresults = a->nresults};

	/* The stored ids of b will follow those of a. */
	for (uint32 i = 0; has_ids && i < b->nhits; i++)
		unconstify(GxInvHit *, gx_inv_reply_hits(b))[i].id += a->nbytes;
	for (uint32 i = 0; i < reply->nresults; i++)
	{
		uint64 limit = request->output == GX_INV_COUNT ? UINT64_MAX : queries[i].limit;

		results[i] = (GxInvResult){
			.count = gx_inv_reply_results(a)[i].count + gx_inv_reply_results(b)[i].count,
			.first_hit = reply->nhits,
			.nhits = merge_hits(request, hits_of(a, i), hits_of(b, i), limit, hits + reply->nhits)};
		reply->nhits += results[i].nhits;
	}
	if (has_ids)
		memcpy(mempcpy(hits + reply->nhits, gx_inv_reply_bytes(a), a->nbytes),
			   gx_inv_reply_bytes(b), b->nbytes);
	pfree(a);
	pfree(b);
	return reply;
}

typedef struct Settling
{
	const GxSearcher *searcher;
	GxVectorShare shares[2];
	GxInvReply *reply;
} Settling;

static void
settle(void *arg)
{
	Settling *settling = arg;

	settling->reply = gx_distance_settle(settling->searcher, settling->shares);
}

/* Settles and frees the candidates for the nearest vectors. Returns NULL if the view was lost. */
static GxInvReply *
settle_replies(const GxSearcher *searcher, void *local)
{
	Settling settling = {searcher, {{searcher->call.reply, 0}, {local, searcher->input.count}}};

	(void) gx_view_attempt(settle, &settling);
	if (!searcher->call.in_place)
		gx_free(searcher->call.reply);
	gx_free(local);
	return settling.reply;
}

/* The search of what the searcher's call leaves out. */
typedef struct Rest
{
	const GxSearcher *searcher;
	const void *request;
	GxInvReply *reply; /* NULL if there was nothing to search */
} Rest;

static void
search_rest(void *arg)
{
	Rest *rest = arg;
	const GxSearcher *searcher = rest->searcher;

	gx_free(rest->reply);
	rest->reply = NULL;
	rest->reply = gx_search_newest(searcher->view, searcher->input.count, searcher->input.mask,
								   rest->request, searcher->call.request_size);
}

/*
 * A ranking is filled up with rows that score nothing, which among the newest few it nearly always
 * would be, and in vain. Returns a copy of such a request that does not ask for them, or else NULL.
 */
static void *
without_tail(const GxCall *call)
{
	const GxInvHeader *header = call->request;
	const GxInvQuery *query = gx_inv_request_queries(unconstify(GxInvHeader *, header));
	void *copy;

	if (header->sizes[GX_INV_SECTION_QUERIES] != sizeof(GxInvQuery) ||
		!gx_inv_scores_by_terms(header, query) || (query->flags & GX_INV_TAIL) == 0 ||
		query->nnodes > 0)
		return NULL;
	copy = memcpy(gx_alloc(call->request_size), header, call->request_size);
	gx_inv_request_queries(copy)->flags &= ~GX_INV_TAIL;
	return copy;
}

/* Whether the reply to a ranking has no room left for a row that scores nothing. */
static bool
is_full_of_scores(const GxCall *call)
{
	const GxInvQuery *query = gx_inv_request_queries(unconstify(void *, call->request));
	const GxInvReply *reply = call->reply;

	return reply->nhits == query->limit && gx_inv_reply_hits(reply)[reply->nhits - 1].score > 0;
}

/* Gets the replies of the searcher's call and for the rest. Returns false if the view was lost. */
static bool
finish_both(GxSearcher *searcher, GxInvReply **local)
{
	GxCall *call = &searcher->call;
	bool has_rest = searcher->input.count < searcher->view->nsegments || searcher->view->nloose > 0;
	void *scored = has_rest ? without_tail(call) : NULL;
	Rest rest = {searcher, scored != NULL ? scored : call->request};
	bool intact = !has_rest || gx_view_attempt(search_rest, &rest);

	intact &= gx_view_attempt(finish_call, call);
	rest.request = call->request;
	if (intact && scored != NULL && !is_full_of_scores(call))
		intact = gx_view_attempt(search_rest, &rest);
	gx_free(scored);
	*local = rest.reply;
	return intact;
}

/* Returns NULL if the view was lost. */
static void *
try_finish(GxSearcher *searcher)
{
	const GxInvHeader *header = searcher->call.request;
	GxInvReply *local;

	if (!searcher->started || !finish_both(searcher, &local))
		return NULL;
	if (header->output == GX_INV_DISTANCES)
		return settle_replies(searcher, local);
	if (local == NULL)
		return searcher->call.reply;
	if (header->output == GX_INV_GROUPS)
		return gx_inv_merge_group_replies(header, searcher->call.request_size, searcher->call.reply,
										  local);
	return merge_replies(header, searcher->call.reply, local);
}

void *
gx_searcher_finish(GxSearcher *searcher)
{
	void *reply;

	while ((reply = try_finish(searcher)) == NULL)
	{
		replace_view(searcher);
		start_request(searcher, searcher->call.request, searcher->call.request_size);
	}
	return reply;
}

void *
gx_view_search(GxView *view, const GxPageMask *mask, const void *request, size_t size)
{
	GxSearcher searcher = {.view = view, .mask = mask};
	void *reply;

	start_request(&searcher, request, size);
	if ((reply = try_finish(&searcher)) == NULL)
		gx_view_overtaken(view->index);
	return reply;
}

/*
 * Leaves the rows on uncertain pages for later, unless there may be very many or each page would be
 * read several times. Returns NULL if VACUUM has overtaken the view.
 */
static const GxPageMask *
get_mask(GxSearcher *searcher)
{
	const GxPageMask *mask = searcher->mask;

	if (mask == NULL)
		mask = gx_page_mask(searcher->view, searcher->heap, searcher->snapshot, false);
	if (mask != NULL && gx_page_mask_is_unresolved(mask) &&
		(gx_searcher_rows(searcher) * mask->settled->nuncertain >
			 MAX_UNSURE_ROWS * mask->settled->blocks ||
		 searcher->passes > 1 + mask->settled->blocks / 4))
		mask = gx_page_mask(searcher->view, searcher->heap, searcher->snapshot, true);
	return searcher->mask = mask;
}

/* A mask holds only for the view that it was made after, so a new view needs a new request. */
void *
gx_searcher_run_masked(GxSearcher *searcher, const void *request, size_t size, uint32 passes)
{
	/* A policy's mask shows only visible rows, and holds for every view. */
	if (lacks_policy(searcher, request))
	{
		gx_searcher_start(searcher, request, size);
		return gx_searcher_finish(searcher);
	}
	searcher->passes += passes;
	for (;; replace_view(searcher))
	{
		const GxPageMask *mask = get_mask(searcher);
		void *reply;

		if (mask == NULL)
			continue;
		start_masked(searcher, request, size, mask);
		reply = try_finish(searcher);
		if (reply != NULL)
			return reply;
	}
}

size_t
gx_searcher_keep_visible(GxSearcher *searcher, GxInvHit *hits, size_t count, bool current)
{
	GxTid *tids;
	bool *visible;
	size_t kept = 0;

	if (count == 0)
		return 0;
	tids = gx_alloc(count * (2 * sizeof(GxTid) + sizeof(bool)));
	visible = (bool *) (tids + 2 * count);
	for (size_t i = 0; i < count; i++)
		tids[i] = gx_inv_tid(hits[i].tagged);
	gx_rows_visible(searcher->view, searcher->heap, searcher->snapshot, tids, count, visible,
					current ? tids + count : NULL);
	for (size_t i = 0; i < count; i++)
	{
		if (!visible[i])
			continue;
		hits[kept] = hits[i];
		if (current)
			hits[kept].tagged ^= tids[i] ^ tids[count + i];
		kept++;
	}
	gx_free(tids);
	return kept;
}
