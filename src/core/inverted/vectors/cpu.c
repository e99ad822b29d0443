/*
 * cpu.c
 *	  Finds the nearest vectors on the CPU: shares the rows out, and measures what a screen offers.
 */
#include "core/inverted/vectors/cpu.h"

/* A smaller segment is measured row by row. */
#define LEAST_SCREENED_ROWS 256

/* Microseconds for an element that is measured, and for one that is screened. */
#define MEASURE_COST 0.0004
#define SCREEN_COST 0.00005

/* For one that a backend reads from index pages, as it must in a segment larger than its cache. */
#define READ_COST 0.004
#define CACHED_SEGMENT_SIZE ((uint64_t) 128 << 20)

/* A slice is worth waking a thread for if it takes this many microseconds. */
#define SLICE_COST 200

typedef struct Run
{
	const GxInvRequest *request;
	const GxInvReader *readers;
	int nsegments;
	const GxVecScreen *screen;
	const void **derived; /* for each segment, or NULL where it is not screened */
	const GxInvDerived *zones;
	uint32_t nslices;
	GxBuffer *found; /* for each slice, and each query */
} Run;

/* A dense vector's elements as floats, which are put in spare unless they are that already. */
static inline const float *
as_floats(int type, const GxVecValue *value, float *spare)
{
	const uint16_t *halves = (const uint16_t *) value->bytes;

	if (value->arrays == NULL && type == GX_VEC_FLOAT)
		return (const float *) value->bytes;
	for (size_t d = 0; value->arrays == NULL && d < value->count; d++)
		spare[d] = gx_vec_half(halves[d]);
	for (uint32_t d = 0; value->arrays != NULL && d < value->count; d++)
		spare[d] = gx_vec_element(type, value, d);
	return spare;
}

/* The three kinds of partial sums, each in an array so that they fill vector registers. */
typedef struct Partials
{
	double products[GX_VEC_PARTIALS];
	double magnitudes[GX_VEC_PARTIALS];
	double squares[GX_VEC_PARTIALS];
} Partials;

static inline void
add_element(Partials *sums, size_t i, int metric, float element, float needle)
{
	gx_vec_add(metric, element, needle, &sums->products[i], &sums->magnitudes[i],
			   &sums->squares[i]);
}

static inline void
add_dense(Partials *sums, int metric, const float *row, const float *needle, size_t count)
{
	size_t whole = count - count % GX_VEC_PARTIALS;

	for (size_t first = 0; first < whole; first += GX_VEC_PARTIALS)
		for (size_t i = 0; i < GX_VEC_PARTIALS; i++)
			add_element(sums, i, metric, row[first + i], needle[first + i]);
	for (size_t i = 0; i < count - whole; i++)
		add_element(sums, i, metric, row[whole + i], needle[whole + i]);
}

GX_INV_HOT static GxVecSums
measure(const GxVecSeeker *seeker, int metric, const GxVecValue *value, int type)
{
	const float *needle = (const float *) seeker->needle.bytes;
	const float *row = type == GX_VEC_SPARSE ? NULL : as_floats(type, value, seeker->spare);
	Partials sums = {{0}};

	if (type == GX_VEC_SPARSE)
	{
		for (uint32_t i = 0; i < value->count; i++)
			add_element(&sums, i % GX_VEC_PARTIALS, GX_VEC_PRODUCT, gx_vec_weights(value)[i],
						gx_vec_sparse_element(&seeker->needle, gx_vec_indices(value)[i]));
	}
	else if (metric == GX_VEC_EUCLIDEAN)
		add_dense(&sums, GX_VEC_EUCLIDEAN, row, needle, value->count);
	else if (metric == GX_VEC_PRODUCT)
		add_dense(&sums, GX_VEC_PRODUCT, row, needle, value->count);
	else
		add_dense(&sums, GX_VEC_COSINE, row, needle, value->count);
	for (int half = GX_VEC_PARTIALS / 2; half > 0; half /= 2)
	{
		for (int i = 0; i < half; i++)
		{
			sums.products[i] += sums.products[i + half];
			sums.magnitudes[i] += sums.magnitudes[i + half];
			sums.squares[i] += sums.squares[i + half];
		}
	}
	return (GxVecSums){sums.products[0], sums.magnitudes[0], sums.squares[0]};
}

void
gx_vec_offer(GxVecSeeker *seeker, uint32_t row)
{
	const GxInvScope *scope = &seeker->scope;
	GxVecSpace space = seeker->space;
	GxVecCandidate candidate = {.bounds = gx_vec_known(GX_INV_NULL_SCORE),
								.segment = (uint32_t) (scope->reader - scope->readers),
								.row = row};
	GxVecValue value;
	size_t count;

	if (!gx_inv_hit(scope->request, scope->reader, row, &candidate.hit))
		return;
	value = gx_vec_read(scope->reader, space, row);
	if (value.present)
		candidate.bounds = gx_vec_bounds(space, measure(seeker, space.metric, &value, space.type),
										 seeker->needle_square, seeker->needle.count);
	if (candidate.bounds.high < seeker->floor)
		return;
	gx_sink_write(&seeker->found->sink, &candidate, sizeof(candidate));
	count = seeker->found->sink.size / sizeof(candidate);
	if (count < seeker->prune_at)
		return;
	count =
		gx_vec_prune((GxVecCandidate *) seeker->found->bytes, count, scope->query, &seeker->floor);
	seeker->found->sink.size = count * sizeof(candidate);
	seeker->prune_at = GX_MAX(count + count / 2 + 1, scope->query->limit);
}

static void
open_seeker(GxVecSeeker *seeker, const Run *run, uint32_t number, uint32_t slice)
{
	const GxInvQuery *query = &run->request->queries[number];
	GxVecSpace space = gx_vec_space(run->request);
	GxVecValue needle = gx_vec_needle(run->request, query);

	*seeker = (GxVecSeeker){.scope = {.request = run->request,
									  .query = query,
									  .readers = run->readers,
									  .nsegments = run->nsegments,
									  .derived = run->zones},
							.space = space,
							.needle = needle,
							.found = &run->found[(size_t) slice * run->request->nqueries + number],
							.prune_at = query->limit,
							.floor = GX_INV_NULL_SCORE};
	if (space.type == GX_VEC_SPARSE)
		return;
	seeker->spare = GX_NEW(float, 2 * needle.count);
	seeker->needle.bytes =
		(const uint8_t *) as_floats(space.type, &needle, seeker->spare + needle.count);
	seeker->needle_square = measure(seeker, GX_VEC_COSINE, &seeker->needle, GX_VEC_FLOAT).square;
}

static void
search_window(const Run *run, GxVecSeeker *seeker, const void *derived, uint32_t first)
{
	GxInvWindow window = gx_inv_window(&seeker->scope, first, run->screen->window_rows);
	uint64_t bits[GX_VEC_TILE_ROWS / 64];

	if (gx_inv_match_next(&seeker->matcher, first) >= window.end)
		return;
	gx_inv_window_fill(&window, bits);
	gx_inv_match_window(&seeker->matcher, &window, bits);
	if (derived != NULL)
	{
		run->screen->screen(seeker, derived, &window, bits);
		return;
	}
	GX_INV_EACH_BIT(offset, &window, bits)
	{
		gx_vec_offer(seeker, first + (uint32_t) offset);
	}
}

/* Puts a band of queries to a slice's share of a segment's windows. */
static void
search_segment(const Run *run, GxVecSeeker *seekers, uint32_t count, int segment, uint32_t slice)
{
	const GxInvReader *reader = &run->readers[segment];
	uint32_t span = run->screen->window_rows;
	uint64_t windows = GX_CEIL_DIV(reader->segment->rows, span);
	uint32_t turn = (slice + segment) % run->nslices; /* small segments go to different slices */
	uint32_t begin = (uint32_t) (windows * turn / run->nslices) * span;
	uint32_t end = (uint32_t) (windows * (turn + 1) / run->nslices) * span;
	GxInvArena arena = {0};

	for (GxVecSeeker *seeker = seekers; begin < end && seeker < seekers + count; seeker++)
	{
		seeker->scope.arena = &arena;
		seeker->scope.reader = reader;
		seeker->scope.begin = begin;
		seeker->scope.end = GX_MIN(end, reader->segment->rows);
		gx_inv_matcher_init(&seeker->matcher, &seeker->scope);
		if (run->derived[segment] != NULL && run->screen->enter != NULL)
			run->screen->enter(seeker, run->derived[segment]);
	}
	for (uint32_t first = begin, kept = begin; first < end; first += span)
	{
		gx_check_cancel();
		for (uint32_t i = 0; i < count; i++)
			search_window(run, &seekers[i], run->derived[segment], first);
		kept = gx_vec_release(reader, seekers->space, kept,
							  GX_MIN(first + span, reader->segment->rows));
	}
	gx_inv_arena_reset(&arena);
	gx_free(arena.chunk);
}

static void
run_task(void *arg, uint64_t task, uint64_t end, int thread)
{
	const Run *run = arg;
	uint32_t first = (uint32_t) (task / run->nslices) * GX_VEC_BAND;
	uint32_t count = GX_MIN(run->request->nqueries - first, GX_VEC_BAND);
	uint32_t slice = (uint32_t) (task % run->nslices);
	GxVecSeeker *seekers = GX_NEW(GxVecSeeker, count);

	for (uint32_t i = 0; i < count; i++)
		open_seeker(&seekers[i], run, first + i, slice);
	for (int segment = 0; segment < run->nsegments; segment++)
		search_segment(run, seekers, count, segment, slice);
	for (uint32_t i = 0; i < count; i++)
		gx_free(seekers[i].spare);
	gx_free(seekers);
}

/* A backend reads a stored segment from its pages, and could not keep what it derived. */
static bool
is_screened(const GxInvReader *reader)
{
	return reader->segment->data.fill == NULL && reader->segment->rows >= LEAST_SCREENED_ROWS;
}

/* The elements of a row, on average. */
static double
row_elements(GxVecSpace space, const GxInvReader *reader)
{
	if (space.type != GX_VEC_SPARSE || space.column >= reader->directory->ncolumns)
		return space.dimensions;
	return (double) reader->columns[space.column].stored_ends.max_code / reader->segment->rows;
}

double
gx_vec_cost(const GxInvRequest *request, const GxInvReader *reader, double rows)
{
	const GxBlob *data = &reader->segment->data;
	double each = is_screened(reader) ? SCREEN_COST : MEASURE_COST;

	if (data->fill != NULL && data->size > CACHED_SEGMENT_SIZE)
		each += READ_COST / GX_MIN(request->nqueries, GX_VEC_BAND);
	return rows * (row_elements(gx_vec_space(request), reader) + GX_VEC_PARTIALS) * each;
}

static uint32_t
count_slices(const Run *run, uint32_t nbands)
{
	double cost = gx_vec_cost(run->request, run->readers, run->readers->segment->rows) *
				  run->request->nqueries / nbands;
	uint32_t threads = GX_CEIL_DIV(gx_thread_count(), nbands);

	return (uint32_t) fmax(fmin(cost / SLICE_COST, threads), 1);
}

static void
search(GxJob *job, Run *run)
{
	uint32_t nqueries = run->request->nqueries;
	uint32_t nbands = GX_CEIL_DIV(nqueries, GX_VEC_BAND);
	GxVecSpace space = gx_vec_space(run->request);

	run->screen = space.type == GX_VEC_SPARSE ? &gx_vec_sparse_screen : &gx_vec_dense_screen;
	run->zones = gx_inv_derive(job, run->request, run->readers);
	run->derived = GX_NEW_ZERO(const void *, run->nsegments);
	for (int i = 0; i < run->nsegments; i++)
		if (is_screened(&run->readers[i]))
			run->derived[i] = run->screen->derive(job, &run->readers[i], space);
	gx_parallel_for((uint64_t) nbands * run->nslices, 1, run_task, run);
	for (size_t i = nqueries; i < (size_t) nqueries * run->nslices; i++)
		gx_sink_write(&run->found[i % nqueries].sink, run->found[i].bytes, run->found[i].sink.size);
}

void
gx_vec_run(GxJob *job, const GxInvRequest *request, const GxInvReader *readers)
{
	bool empty = request->nqueries == 0 || job->nsegments == 0;
	Run run = {request, readers, job->nsegments, .nslices = 1};

	if (!empty)
		run.nslices = count_slices(&run, GX_CEIL_DIV(request->nqueries, GX_VEC_BAND));
	run.found = GX_NEW(GxBuffer, (size_t) request->nqueries * run.nslices);
	for (size_t i = 0; i < (size_t) request->nqueries * run.nslices; i++)
		gx_buffer_init(&run.found[i]);
	if (!empty)
		search(job, &run);
	gx_vec_reply_write(job, request, readers, run.found);
}
