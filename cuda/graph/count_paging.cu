/*
 * count_paging.cu
 *	  Schedules a count of cliques or books, in one pass or, where the lists do not fit, in many.
 *
 * A triangle needs its pivot's list and one other. So a stripe of lists stays on the device while
 * the later ones stream past it as pivots, and nothing is read at random across the bus. For
 * books, each entry's support travels with it.
 *
 * A larger clique needs many lists at once, but only those that close a triangle. So passes over
 * the later stripes mark those, and the pass over the first, the busiest, reads them zero-copy.
 */
#include "graph/count_stream.cuh"

/* The lists of some consecutive chunks. Its pointers are shifted as a chunk's are. */
struct Stripe
{
	uint32_t first; /* chunk */
	uint32_t end;
	uint32_t *neighbours;
	uint32_t *offsets;
	uint32_t *support;
};

/* A count of cliques, or of the triangles' support, stripe by stripe. */
struct Sweep
{
	GxCliqueCount work;
	bool books;
	GxStream stream;
	uint32_t *space; /* for a stripe */
	size_t words;
	uint32_t *marks;
	uint32_t *parked;	  /* in host memory: the support that earlier passes found, by entry */
	uint32_t *support[2]; /* of the chunk in each of the stream's slots */
};

/* A pass that finds every list in one place. */
static GxCliquePass
whole_pass(const GxCliqueCount *work)
{
	return {work->lists.neighbours, work->lists.offsets,
			work->support,			0,
			GX_NO_VERTEX,			work->lists.spilled ? GX_DISTANT_ALIGNMENT : 4};
}

/* The same count with only the pivots of a chunk. */
static GxCliqueCount
fetch_pivots(GxStream *stream, uint32_t chunk, GxCliqueCount work)
{
	uint32_t first = stream->cuts[chunk].task[GX_LEVEL_BLOCK];
	uint32_t end = stream->cuts[chunk + 1].task[GX_LEVEL_BLOCK];

	work.lists = gx_stream_fetch(stream, chunk);
	for (uint32_t &reach : work.core.reach)
		reach = GX_MIN(GX_MAX(reach, first), end) - first;
	return work;
}

/* The words of one of a stripe's arrays by entry, with room to keep it aligned. */
static size_t
entry_words(const GxCut *first, const GxCut *end)
{
	return GX_ROUND_UP((size_t) end->entry, 4) - (first->entry & ~3u);
}

static size_t
stripe_words(const Sweep *sweep, const GxCut *first, const GxCut *end)
{
	return entry_words(first, end) * (1 + sweep->books) + end->vertex - first->vertex + 1;
}

/* As many chunks as there is space for. */
static Stripe
stripe_from(const Sweep *sweep, uint32_t first)
{
	const GxCut *cuts = sweep->stream.cuts;
	Stripe stripe = {first, first + 1};
	size_t entries;

	while (stripe.end < sweep->stream.chunks &&
		   stripe_words(sweep, cuts + first, cuts + stripe.end + 1) <= sweep->words)
		stripe.end++;
	entries = entry_words(cuts + first, cuts + stripe.end);
	stripe.neighbours = sweep->space - (cuts[first].entry & ~3u);
	stripe.support = sweep->books ? stripe.neighbours + entries : NULL;
	stripe.offsets = sweep->space + entries * (1 + sweep->books) - cuts[first].vertex;
	return stripe;
}

static Sweep
open_sweep(GxLane *lane, const GxCliqueCount *work, bool books)
{
	size_t budget = gx_stream_budget(lane, &work->lists);
	Sweep sweep = {*work, books,
				   gx_stream_open(lane, &work->lists, budget / GX_CHUNK_SHARE / (1 + books))};
	const GxCut *cuts = sweep.stream.cuts;
	size_t slots = 2 * (sweep.stream.slots[1] - sweep.stream.slots[0]) * (1 + books);

	sweep.words = GX_MIN((budget - GX_MIN(slots, budget)) / sizeof(uint32_t),
						 stripe_words(&sweep, cuts, cuts + sweep.stream.chunks));
	for (const GxCut *cut = cuts; cut < cuts + sweep.stream.chunks; cut++)
		sweep.words = GX_MAX(sweep.words, stripe_words(&sweep, cut, cut + 1));
	sweep.space = gx_scratch<uint32_t>(lane, sweep.words);
	return sweep;
}

/*
 * Counts what a chunk's pivots find in a stripe's lists, and in the first pass in the core. A
 * chunk of the stripe itself joins it first.
 */
static void
run_chunk(Sweep *sweep, const Stripe &stripe, uint32_t chunk, bool first_pass)
{
	GxLane *lane = sweep->stream.lane;
	const GxCut *cuts = sweep->stream.cuts;
	uint32_t entry = cuts[chunk].entry;
	uint32_t vertex = cuts[chunk].vertex;
	size_t size = (cuts[chunk + 1].entry - entry) * sizeof(uint32_t);
	bool joins = chunk >= stripe.first && chunk < stripe.end;
	GxCliqueCount pivots = sweep->work;

	if (sweep->books)
	{
		pivots.support = joins ? stripe.support : sweep->support[sweep->stream.turn] - entry;
		if (first_pass)
			gx_fill(lane, pivots.support + entry, 0, size);
		else
			gx_stream_copy(&sweep->stream, pivots.support + entry, sweep->parked + entry, size);
	}
	pivots = fetch_pivots(&sweep->stream, chunk, pivots);
	if (joins)
	{
		gx_copy(lane, stripe.neighbours + entry, pivots.lists.neighbours + entry, size);
		gx_copy(lane, stripe.offsets + vertex, pivots.lists.offsets + vertex,
				(cuts[chunk + 1].vertex - vertex + 1) * sizeof(uint32_t));
	}
	gx_count_cliques_pass(lane, &pivots,
						  {stripe.neighbours, stripe.offsets, stripe.support,
						   first_pass ? 0 : cuts[stripe.first].vertex, cuts[stripe.end].vertex, 4,
						   sweep->marks, sweep->work.lists.neighbours, sweep->work.lists.offsets});
	if (sweep->books && !joins)
		gx_copy(lane, sweep->parked + entry, pivots.support + entry, size);
}

/* The core stands in for the lists of the first chunks, which then need no place in a stripe. */
static Stripe
first_stripe(const Sweep *sweep)
{
	const GxStream *stream = &sweep->stream;
	uint32_t in_core = 0;

	while (in_core + 1 < stream->chunks &&
		   stream->cuts[in_core + 1].vertex <= sweep->work.core.vertices)
		in_core++;
	return stripe_from(sweep, in_core);
}

static void
sweep_cliques(GxCsrDevice *device, GxLane *lane, const GxCliqueCount *work)
{
	size_t size = (work->lists.entries / 32 + 1) * sizeof(uint32_t);
	uint32_t *marks = work->size == 3 ? NULL : (uint32_t *) gx_csr_zeros(device, size);
	GxTotal *triangles = work->size == 3 ? work->total : gx_total_begin(device);
	Sweep sweep = open_sweep(lane, work, false);
	Stripe first = first_stripe(&sweep);

	sweep.marks = marks;
	sweep.work.size = 3;
	sweep.work.total = triangles;
	for (Stripe stripe = first; stripe.end < sweep.stream.chunks;)
	{
		stripe = stripe_from(&sweep, stripe.end);
		for (uint32_t chunk = stripe.first; chunk < sweep.stream.chunks; chunk++)
			run_chunk(&sweep, stripe, chunk, false);
	}
	sweep.work = *work;
	for (uint32_t chunk = 0; chunk < sweep.stream.chunks; chunk++)
		run_chunk(&sweep, first, chunk, true);
}

/* A stripe's support is complete after its pass. The core is cut down to the first stripe. */
static void
sweep_books(GxCsrDevice *device, GxLane *lane, const GxCliqueCount *triangles, GxBookCount books)
{
	Sweep sweep = open_sweep(lane, triangles, true);
	const GxCut *cuts = sweep.stream.cuts;
	GxCut parked = cuts[stripe_from(&sweep, 0).end];

	sweep.work.core.vertices = GX_MIN(triangles->core.vertices, parked.vertex);
	sweep.parked = gx_staging<uint32_t>(lane, books.lists.entries - parked.entry) - parked.entry;
	for (uint32_t *&support : sweep.support)
		support = gx_scratch<uint32_t>(lane, sweep.stream.most_entries);
	for (uint32_t first = 0; first < sweep.stream.chunks;)
	{
		Stripe stripe = stripe_from(&sweep, first);

		for (uint32_t chunk = first; chunk < sweep.stream.chunks; chunk++)
			run_chunk(&sweep, stripe, chunk, first == 0);
		books.lists.offsets = stripe.offsets;
		books.lists.neighbours = stripe.neighbours;
		books.support = stripe.support;
		books.first_vertex = cuts[first].vertex;
		device->run(device, GX_STEP_sum_books, &books,
					cuts[stripe.end].vertex - books.first_vertex);
		gx_sync(lane);
		first = stripe.end;
	}
}

uint64_t
gx_count_cliques_gpu(GxCsrDevice *device, GxLane *lane, GxCliqueCount work)
{
	uint64_t count;

	if (!work.lists.spilled && gx_count_cliques_at_once(lane, &work, whole_pass(&work), &count))
		return count;
	if (work.support == NULL)
		work.total = gx_total_begin(device);
	if (work.support == NULL && gx_stream_wanted(lane, &work.lists))
		sweep_cliques(device, lane, &work);
	else
		gx_count_cliques_pass(lane, &work, whole_pass(&work));
	return work.support == NULL ? gx_total_end(device, work.total) : 0;
}

void
gx_count_books_gpu(GxCsrDevice *device, GxLane *lane, GxCliqueCount *triangles, GxBookCount *books)
{
	const GxAdjacency *lists = &books->lists;

	if (lists->spilled ? gx_stream_wanted(lane, lists)
					   : lists->entries * sizeof(uint32_t) > gx_scratch_room(lane))
		sweep_books(device, lane, triangles, *books);
	else
		gx_count_books_whole(device, triangles, books);
}
