/*
 * paging.cu
 *	  Schedules a count of cliques or books, in one pass or, where the lists do not fit, in many.
 *
 * A triangle needs its pivot's list and one other. So a stripe of lists stays on the device while
 * the later ones stream past it as pivots, and nothing is read at random across the bus. For
 * books, each entry's support travels with it.
 *
 * A larger clique needs many lists at once, but only those that close a triangle. So passes over
 * the later stripes mark those, and the pass over the first, the busiest, reads them zero-copy.
 */
#include "graph/count/pipeline.cuh"

/*
 * A smaller chunk crosses the bus in less time than its launches take, so it gets a larger share.
 */
#define FULL_CHUNK_BYTES ((size_t) 4 << 20)
#define TIGHT_SHARE 6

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
	GxPipeline pipeline;
	uint32_t *space; /* for a stripe */
	size_t words;
	uint32_t *marks;
	uint32_t *parked;	  /* in host memory: the support that earlier passes found, by entry */
	uint32_t *support[2]; /* of the chunk in each of the pipeline's slots */
};

/* A pass that finds every list in one place. */
static GxCliquePass
whole_pass(const GxCliqueCount *work)
{
	GxCliquePass pass = {work->lists.neighbours, work->lists.offsets, work->support};

	pass.end_vertex = GX_NO_VERTEX;
	pass.distant = work->lists.spilled;
	return pass;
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
	const GxCut *cuts = sweep->pipeline.cuts;
	Stripe stripe = {first, first + 1};
	size_t entries;

	while (stripe.end < sweep->pipeline.chunks &&
		   stripe_words(sweep, cuts + first, cuts + stripe.end + 1) <= sweep->words)
		stripe.end++;
	entries = entry_words(cuts + first, cuts + stripe.end);
	stripe.neighbours = sweep->space - (cuts[first].entry & ~3u);
	stripe.support = sweep->books ? stripe.neighbours + entries : NULL;
	stripe.offsets = sweep->space + entries * (1 + sweep->books) - cuts[first].vertex;
	return stripe;
}

static size_t
mark_bytes(const GxCliqueCount *work)
{
	return work->size == 3 ? 0 : (work->lists.entries / 32 + 1) * sizeof(uint32_t);
}

/* Gives a stripe what the other arrays leave of the budget, and at least the largest chunk. */
static Sweep
open_sweep(GxCudaStream *stream, const GxCliqueCount *work, bool books)
{
	size_t budget = gx_pipeline_reserve(stream, &work->lists);
	size_t chunk = GX_MAX(budget / GX_CHUNK_SHARE, GX_MIN(budget / TIGHT_SHARE, FULL_CHUNK_BYTES));
	Sweep sweep = {*work, books, gx_pipeline_open(stream, &work->lists, chunk / (1 + books))};
	const GxCut *cuts = sweep.pipeline.cuts;
	size_t support = books ? sweep.pipeline.most_entries * sizeof(uint32_t) : 0;
	size_t taken = sweep.pipeline.bytes + 2 * support + mark_bytes(work);

	sweep.words = (budget - GX_MIN(taken, budget / 2)) / sizeof(uint32_t);
	for (const GxCut *cut = cuts; cut < cuts + sweep.pipeline.chunks; cut++)
		sweep.words = GX_MAX(sweep.words, stripe_words(&sweep, cut, cut + 1));
	sweep.space = gx_scratch<uint32_t>(stream, sweep.words);
	for (uint32_t *&slot : sweep.support)
		slot = (uint32_t *) gx_scratch_bytes(stream, support);
	return sweep;
}

/* Where a chunk's support lies during a pass, shifted as its entries are. */
static uint32_t *
support_of(const Sweep *sweep, const Stripe &stripe, uint32_t chunk)
{
	if (chunk < stripe.end || !sweep->books)
		return stripe.support;
	return sweep->support[chunk % 2] - sweep->pipeline.cuts[chunk].entry;
}

/* Counts what a chunk's pivots find in a stripe. A chunk of the stripe itself joins it first. */
static void
run_chunk(const Sweep *sweep, const Stripe &stripe, GxCliquePass pass, uint32_t chunk,
		  const GxAdjacency &lists)
{
	GxCudaStream *stream = sweep->pipeline.stream;
	const GxCut *cut = &sweep->pipeline.cuts[chunk];
	size_t size = (cut[1].entry - cut->entry) * sizeof(uint32_t);
	GxCliqueCount pivots = sweep->work;

	pivots.lists = lists;
	pivots.support = support_of(sweep, stripe, chunk);
	for (uint32_t &reach : pivots.core.reach)
		reach = GX_MIN(reach - GX_MIN(reach, cut->task[GX_LEVEL_BLOCK]),
					   lists.level_start[GX_LEVEL_WARP]);
	if (sweep->books && pass.first_vertex == 0)
		gx_fill(stream, pivots.support + cut->entry, 0, size);
	if (chunk >= stripe.first && chunk < stripe.end)
	{
		gx_copy(stream, stripe.neighbours + cut->entry, lists.neighbours + cut->entry, size);
		gx_copy(stream, stripe.offsets + cut->vertex, lists.offsets + cut->vertex,
				(cut[1].vertex - cut->vertex + 1) * sizeof(uint32_t));
	}
	gx_count_cliques_pass(stream, &pivots, pass);
	if (sweep->books && chunk >= stripe.end)
		gx_copy(stream, sweep->parked + cut->entry, pivots.support + cut->entry, size);
}

/* Streams the pivots past a stripe. The first stripe's pass has all of them, and tests the core. */
static void
run_pass(const Sweep *sweep, const Stripe &stripe, bool first)
{
	const GxPipeline *pipeline = &sweep->pipeline;
	const GxCut *cuts = pipeline->cuts;
	GxCliquePass pass = {stripe.neighbours, stripe.offsets, stripe.support};
	auto send = [&](uint32_t chunk)
	{
		uint32_t entry = cuts[chunk].entry;

		gx_pipeline_send(pipeline, chunk);
		if (sweep->books && !first)
			gx_pipeline_copy(pipeline, support_of(sweep, stripe, chunk) + entry,
							 sweep->parked + entry,
							 (cuts[chunk + 1].entry - entry) * sizeof(uint32_t));
	};

	pass.first_vertex = first ? 0 : cuts[stripe.first].vertex;
	pass.end_vertex = cuts[stripe.end].vertex;
	pass.marks = sweep->marks;
	pass.distant_neighbours = pipeline->lists->neighbours;
	pass.distant_offsets = pipeline->lists->offsets;
	gx_pipeline_each(pipeline, first ? 0 : stripe.first, send,
					 [&](uint32_t chunk, const GxAdjacency &lists)
					 { run_chunk(sweep, stripe, pass, chunk, lists); });
}

/* The core stands in for the lists of the first chunks, which then need no place in a stripe. */
static Stripe
first_stripe(const Sweep *sweep)
{
	const GxPipeline *pipeline = &sweep->pipeline;
	uint32_t in_core = 0;

	while (in_core + 1 < pipeline->chunks &&
		   pipeline->cuts[in_core + 1].vertex <= sweep->work.core.vertices)
		in_core++;
	return stripe_from(sweep, in_core);
}

static void
sweep_cliques(GxCsrDevice *device, GxCudaStream *stream, const GxCliqueCount *work)
{
	Sweep sweep = open_sweep(stream, work, false);
	Stripe first = first_stripe(&sweep);

	if (work->size > 3)
	{
		sweep.marks = (uint32_t *) gx_csr_zeros(device, mark_bytes(work));
		sweep.work.size = 3;
		sweep.work.total = gx_total_begin(device);
	}
	for (Stripe stripe = first; stripe.end < sweep.pipeline.chunks;)
	{
		stripe = stripe_from(&sweep, stripe.end);
		run_pass(&sweep, stripe, false);
	}
	sweep.work = *work;
	run_pass(&sweep, first, true);
}

/* A stripe's support is complete after its pass. The core is cut down to the first stripe. */
static void
sweep_books(GxCsrDevice *device, GxCudaStream *stream, const GxCliqueCount *triangles,
			GxBookCount books)
{
	Sweep sweep = open_sweep(stream, triangles, true);
	const GxCut *cuts = sweep.pipeline.cuts;
	GxCut parked = cuts[stripe_from(&sweep, 0).end];

	sweep.work.core.vertices = GX_MIN(triangles->core.vertices, parked.vertex);
	sweep.parked =
		gx_staging<uint32_t>(stream, triangles->lists.entries - parked.entry) - parked.entry;
	for (uint32_t first = 0; first < sweep.pipeline.chunks;)
	{
		Stripe stripe = stripe_from(&sweep, first);

		run_pass(&sweep, stripe, first == 0);
		books.support = stripe.support + cuts[first].entry;
		books.entries = cuts[stripe.end].entry - cuts[first].entry;
		device->counters->run(device, GX_STEP_sum_books, &books,
							  GX_CEIL_DIV(books.entries, GX_BOOK_RUN));
		gx_sync(stream);
		first = stripe.end;
	}
}

uint64_t
gx_count_cliques_gpu(GxCsrDevice *device, GxCudaStream *stream, GxCliqueCount work)
{
	uint64_t count;

	if (!work.lists.spilled && gx_count_cliques_at_once(stream, &work, whole_pass(&work), &count))
		return count;
	if (work.support == NULL)
		work.total = gx_total_begin(device);
	if (work.support == NULL && gx_pipeline_wanted(stream, &work.lists))
		sweep_cliques(device, stream, &work);
	else
		gx_count_cliques_pass(stream, &work, whole_pass(&work));
	return work.support == NULL ? gx_total_end(device, work.total) : 0;
}

void
gx_count_books_gpu(GxCsrDevice *device, GxCudaStream *stream, GxCliqueCount *triangles,
				   GxBookCount *books)
{
	const GxAdjacency *lists = &triangles->lists;

	if (lists->spilled ? gx_pipeline_wanted(stream, lists)
					   : lists->entries * sizeof(uint32_t) > gx_scratch_room(stream))
		sweep_books(device, stream, triangles, *books);
	else
		gx_count_books_whole(device, triangles, books);
}
