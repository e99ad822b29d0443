/*
 * count_paging.cu
 *	  Schedules a count of cliques or books, in one pass or, where the lists do not fit, in many.
 *
 * A triangle needs its pivot's list and one other. So a stripe of lists stays on the device while
 * the later ones stream past it as pivots, and nothing is read at random across the bus. For
 * books, each entry's support travels with it.
 *
 * A larger clique needs many lists at once: the busiest partitions migrate, and the others are
 * read zero-copy in aligned runs of 128 bytes.
 */
#include "graph/count_stream.cuh"

#define PARTITION_ENTRIES (GX_PARTITION_SIZE / sizeof(uint32_t))
#define SAMPLES 64 /* of each partition's entries */

/* The lists of some consecutive chunks. Its pointers are shifted as a chunk's are. */
struct Stripe
{
	uint32_t first; /* chunk */
	uint32_t end;
	uint32_t *neighbours;
	uint32_t *offsets;
	uint32_t *support;
};

/* A count of triangles, or of their support, stripe by stripe. */
struct Sweep
{
	GxCliqueCount work;
	bool books;
	GxStream stream;
	uint32_t *space; /* for a stripe */
	size_t words;
	uint32_t *parked;	  /* in host memory: the support that earlier passes found, by entry */
	uint32_t *support[2]; /* of the chunk in each of the stream's slots */
};

/* A pass that finds every list in one place. */
static GxCliquePass
whole_pass(const GxCliqueCount *work)
{
	return {{{(const uint8_t *) work->lists.neighbours}},
			work->lists.offsets,
			work->support,
			0,
			GX_NO_VERTEX,
			work->lists.spilled ? 32u : 4u};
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
						  {{{(const uint8_t *) stripe.neighbours}},
						   stripe.offsets,
						   stripe.support,
						   first_pass ? 0 : cuts[stripe.first].vertex,
						   cuts[stripe.end].vertex,
						   4});
	if (sweep->books && !joins)
		gx_copy(lane, sweep->parked + entry, pivots.support + entry, size);
}

/* The core stands in for the lists of the first chunks, which then need no place in a stripe. */
static void
sweep_triangles(GxLane *lane, const GxCliqueCount *work)
{
	Sweep sweep = open_sweep(lane, work, false);
	uint32_t chunks = sweep.stream.chunks;
	uint32_t in_core = 0;

	while (in_core + 1 < chunks && sweep.stream.cuts[in_core + 1].vertex <= work->core.vertices)
		in_core++;
	for (uint32_t first = in_core; first < chunks;)
	{
		Stripe stripe = stripe_from(&sweep, first);

		for (uint32_t chunk = first == in_core ? 0 : first; chunk < chunks; chunk++)
			run_chunk(&sweep, stripe, chunk, first == in_core);
		first = stripe.end;
	}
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

/*
 * Estimates the bytes that pivots read of each partition. A block owns a partition of the pivots'
 * entries, and a thread one sample of it. Bound by the latency of the bus.
 */
static __global__ void
survey_kernel(const GxAdjacency lists, uint32_t core_vertices, unsigned long long *reads)
{
	uint64_t entry = (blockIdx.x * SAMPLES + threadIdx.x) * (PARTITION_ENTRIES / SAMPLES);
	uint32_t vertex = entry < lists.entries ? lists.neighbours[entry] : 0;

	if (entry < lists.entries && vertex >= core_vertices)
		atomicAdd(&reads[lists.offsets[vertex] / PARTITION_ENTRIES],
				  (unsigned long long) gx_degree(&lists, vertex) * (GX_PARTITION_SIZE / SAMPLES));
}

/* One pass, with the lists wherever their reads place them. */
static void
run_placed(GxLane *lane, const GxCliqueCount *work)
{
	size_t count = work->lists.entries / PARTITION_ENTRIES + 1;
	unsigned long long *found = gx_scratch<unsigned long long>(lane, count);
	uint64_t *reads = gx_staging<uint64_t>(lane, count);
	GxCliquePass pass = whole_pass(work);

	gx_fill(lane, found, 0, count * sizeof(*found));
	gx_launch(lane, survey_kernel, count, SAMPLES, 0, work->lists, work->core.vertices, found);
	gx_copy(lane, reads, found, count * sizeof(*found));
	gx_sync(lane);
	pass.entries = {gx_paged_prepare(lane, work->lists.paged, reads)};
	if (!gx_stream_allowed(lane))
		return gx_count_cliques_pass(lane, work, pass);

	GxStream stream =
		gx_stream_open(lane, &work->lists,
					   GX_MIN(gx_scratch_room(lane), gx_stream_budget(lane, &work->lists)) / 4);

	for (uint32_t chunk = 0; chunk < stream.chunks; chunk++)
	{
		GxCliqueCount pivots = fetch_pivots(&stream, chunk, *work);

		gx_count_cliques_pass(lane, &pivots, pass);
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
	if (!work.lists.spilled)
		gx_count_cliques_pass(lane, &work, whole_pass(&work));
	else if (work.size == 3 && work.support == NULL && gx_stream_allowed(lane))
		sweep_triangles(lane, &work);
	else
		run_placed(lane, &work);
	return work.support == NULL ? gx_total_end(device, work.total) : 0;
}

void
gx_count_books_gpu(GxCsrDevice *device, GxLane *lane, GxCliqueCount *triangles, GxBookCount *books)
{
	bool fits =
		!books->lists.spilled && books->lists.entries * sizeof(uint32_t) <= gx_scratch_room(lane);

	if (fits || !gx_stream_allowed(lane))
		gx_count_books_whole(device, triangles, books);
	else
		sweep_books(device, lane, triangles, *books);
}
