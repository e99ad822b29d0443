/*
 * vectors_test.c
 *	  The search for the nearest vectors, against sums in single precision and in several orders.
 *
 * Whichever order a SQL function sums in, its best rows must be among a reply's candidates, within
 * their bounds. The GPU's reply must equal the CPU's.
 */
#include <stdlib.h>

#include "core/inverted/vectors/search.h"
#include "gpu.h"
#include "unit.h"

enum
{
	VECTOR,
	TENANT
};

#define TENANTS 40
#define POSITIONS (GX_VEC_SPARSE + 1) /* a type of table: floats in a column of GX_INV_VECTOR */
#define MOST_SEGMENTS 3

typedef enum Shape
{
	EVEN,
	OFF_CENTER, /* a large common part, and dimensions of uneven scales */
	NEAR_TIES,
	EXTREME, /* rows that are zero, NULL, or of any scale from denormal to overflowing */
	SHAPES
} Shape;

typedef struct Vector
{
	uint32_t count;
	uint32_t *indices;
	float *elements; /* NULL for NULL */
	uint16_t *halves;
} Vector;

typedef struct Table
{
	GxVecSpace space;
	bool positions;
	Shape shape;
	uint32_t nrows;
	Vector *rows; /* row r has the TID r + 1, and the tenant r % TENANTS */
	bool *dead;
	GxSegment segments[MOST_SEGMENTS];
	int nsegments;
	bool unfiltered; /* every job admits all tenants */
} Table;

typedef struct Scored
{
	double score;
	GxTid tid;
} Scored;

static float
uniform(void)
{
	return (float) unit_random(1 << 24) / (1 << 23) - 1;
}

static float
draw_element(Shape shape, uint32_t d, float scale)
{
	if (shape == OFF_CENTER)
		return (d % 7 == 0 ? 30 : 1) + uniform() / (float) (d + 1);
	if (shape == NEAR_TIES)
		return (float) (d % 3) - 0.7f + (float) unit_random(2) * 0x1p-21f;
	return uniform() * scale;
}

/* The half that lies next to a float towards zero. */
static uint16_t
to_half(float number)
{
	float scaled = fminf(fabsf(number), 65504) * 0x1p-112f;
	uint32_t bits;

	memcpy(&bits, &scaled, sizeof(bits));
	return (uint16_t) (bits >> 13 | (number < 0 ? 0x8000 : 0));
}

static Vector
draw_vector(const Table *table)
{
	static const float scales[] = {0, 1e-44f, 1e-25f, 1e-13f, 1e-6f, 1e9f, 3e17f, 1e19f, 3e38f};
	bool sparse = table->space.type == GX_VEC_SPARSE;
	uint32_t dimensions = table->space.dimensions;
	uint32_t count = sparse ? (uint32_t) unit_random(GX_MIN(dimensions, 12) + 1) : dimensions;
	float scale = table->shape == EXTREME && unit_random(8) == 0 ? scales[unit_random(9)] : 1;
	Vector vector = {count, GX_NEW(uint32_t, count), GX_NEW(float, count + 1),
					 GX_NEW(uint16_t, count)};

	for (uint32_t i = 0; i < count; i++)
	{
		vector.indices[i] =
			i * (dimensions / count) + (uint32_t) unit_random(GX_MIN(dimensions / count, 300));
		vector.elements[i] = draw_element(table->shape, i, scale);
		vector.halves[i] = to_half(vector.elements[i]);
		if (table->space.type == GX_VEC_HALF)
			vector.elements[i] = gx_vec_half(vector.halves[i]);
	}
	return vector;
}

static uint32_t
stored_size(GxVecSpace space, const Vector *vector)
{
	return vector->count * gx_vec_element_size(space.type) + (space.type == GX_VEC_SPARSE ? 4 : 0);
}

static void
store(GxVecSpace space, const Vector *vector, uint8_t *out)
{
	size_t size = vector->count * sizeof(float);

	if (space.type == GX_VEC_HALF)
		memcpy(out, vector->halves, size / 2);
	else if (space.type == GX_VEC_FLOAT)
		memcpy(out, vector->elements, size);
	else
	{
		memcpy(out, &space.dimensions, 4);
		memcpy(out + 4, vector->indices, size);
		memcpy(out + 4 + size, vector->elements, size);
	}
}

static uint8_t *
record_vector(const Table *table, const Vector *vector, uint8_t *at)
{
	if (vector->elements == NULL)
		return gx_record_null(at);
	at = gx_record_present(at);
	if (!table->positions)
	{
		at = gx_record_number(gx_record_length(at, vector->count),
							  stored_size(table->space, vector));
		store(table->space, vector, at);
		return at + stored_size(table->space, vector);
	}
	at = gx_record_number(at, vector->count);
	for (uint32_t d = 0; d < vector->count; d++)
	{
		int32_t bits;

		memcpy(&bits, &vector->elements[d], sizeof(bits));
		at = gx_record_scalar(gx_record_present(at),
							  gx_inv_from_signed(bits < 0 ? -(bits & INT32_MAX) : bits));
	}
	return at;
}

/* A segment of every step-th row from first on. */
static GxSegment
build_segment(const Table *table, uint32_t first, uint32_t step, bool with_dead)
{
	GxInvSchema schema = {2, {table->positions ? GX_INV_VECTOR : GX_INV_STORED, GX_INV_SCALAR}};
	void *builder = gx_inverted_format.begin(&schema);
	uint8_t *record = gx_alloc(9 * GX_VEC_MAX_ELEMENTS + 64);
	GxSegment segment = {.rows = GX_CEIL_DIV(table->nrows - first, step)};
	uint64_t *dead = GX_NEW_ZERO(uint64_t, GX_BITMAP_WORDS(segment.rows));
	GxBuffer data, tombstones;

	for (uint32_t r = first; r < table->nrows; r += step)
	{
		uint8_t *at = gx_record_scalar(gx_record_present(record), gx_inv_from_signed(r));

		at = gx_record_scalar(gx_record_present(record_vector(table, &table->rows[r], at)),
							  r % TENANTS);
		gx_inverted_format.add(builder, r + 1, record, at - record);
		table->dead[r] = with_dead && unit_random(5) == 0;
		segment.dead += table->dead[r];
		if (table->dead[r])
			gx_bit_set(dead, r / step);
	}
	gx_buffer_init(&data);
	gx_inverted_format.finish(builder, &data.sink);
	segment.data = unit_blob(&data);
	gx_buffer_init(&tombstones);
	gx_sink_write(&tombstones.sink, dead, GX_BITMAP_WORDS(segment.rows) * 8);
	if (segment.dead > 0)
		segment.tombstones = unit_blob(&tombstones);
	return segment;
}

static Table
draw_table(int type, int metric, Shape shape, uint32_t dimensions, uint32_t nrows)
{
	Table table = {{dimensions, VECTOR, type == POSITIONS ? GX_VEC_FLOAT : type,
					type == GX_VEC_SPARSE ? GX_VEC_PRODUCT : metric,
					unit_random(GX_VEC_NAN_FIRST + 1)},
				   type == POSITIONS,
				   shape,
				   nrows,
				   GX_NEW_ZERO(Vector, nrows),
				   GX_NEW(bool, nrows),
				   .nsegments = 1 + (int) unit_random(GX_MIN(nrows, MOST_SEGMENTS))};

	for (uint32_t r = 0; r < nrows; r++)
		if (shape != EXTREME || unit_random(10) > 0)
			table.rows[r] = r > 0 && unit_random(20) == 0 ? table.rows[r / 2] : draw_vector(&table);
	for (int s = 0; s < table.nsegments; s++)
		table.segments[s] = build_segment(&table, s, table.nsegments, unit_random(2));
	return table;
}

/* The score by sums in single precision, with so many partial sums. */
static double
true_score(GxVecSpace space, const Vector *row, const Vector *needle, uint32_t ways)
{
	float sums[4][16] = {{0}};
	double cosine;

	if (row->elements == NULL)
		return GX_INV_NULL_SCORE;
	for (uint32_t i = 0, j = 0; i < row->count; i++)
	{
		while (j < needle->count && needle->indices[j] < row->indices[i])
			j++;
		if (j == needle->count || needle->indices[j] != row->indices[i])
			continue;

		float a = row->elements[i], b = needle->elements[j];
		float terms[4] = {(a - b) * (a - b), a * b, a * a, b * b};

		for (int k = 0; k < 4; k++)
			sums[k][i % ways] += terms[k];
	}
	for (uint32_t i = 4; i < 4 * ways; i++)
		sums[i % 4][0] += sums[i % 4][i / 4];
	if (space.metric != GX_VEC_COSINE)
		return gx_vec_score_of(space, space.metric == GX_VEC_PRODUCT ? -sums[1][0]
																	 : sqrt((double) sums[0][0]));
	cosine = sums[1][0] / sqrt((double) sums[2][0] * sums[3][0]);
	return gx_vec_score_of(space, 1 - (cosine > 1 ? 1 : cosine < -1 ? -1 : cosine));
}

static int
compare_scored(const void *one, const void *other)
{
	const Scored *a = one, *b = other;

	return gx_inv_ranks_before(a->score, a->tid, b->score, b->tid) ? -1 : 1;
}

/* A job, and for each query all the rows that it admits, best first. */
typedef struct Trial
{
	GxJob job;
	uint32_t nqueries;
	Scored **expected;
	uint32_t nadmitted;
} Trial;

static Scored *
rank_rows(const Table *table, const Vector *needle, uint32_t tenants, uint32_t *count)
{
	Scored *scored = GX_NEW(Scored, table->nrows);
	uint32_t ways = 1 << unit_random(5);

	*count = 0;
	for (uint32_t r = 0; r < table->nrows; r++)
		if (!table->dead[r] && r % TENANTS < tenants)
			scored[(*count)++] =
				(Scored){true_score(table->space, &table->rows[r], needle, ways), r + 1};
	qsort(scored, *count, sizeof(Scored), compare_scored);
	return scored;
}

static Trial
draw_trial(const Table *table, uint32_t nqueries)
{
	static const uint64_t limits[] = {1, 3, 10, 10, 70, UINT64_MAX};
	uint32_t tenants =
		unit_random(2) || table->unfiltered ? TENANTS : 1 + (uint32_t) unit_random(3);
	Trial trial = {{GX_SERVICE_INVERTED, table->segments, table->nsegments},
				   nqueries,
				   GX_NEW(Scored *, nqueries)};
	GxInvWriter writer;

	gx_inv_writer_init(&writer, GX_INV_DISTANCES,
					   GX_INV_WANT_IDS | (unit_random(2) ? GX_VEC_ORDER_ONLY : 0));
	for (uint32_t q = 0; q < nqueries; q++)
	{
		Vector needle = table->rows[unit_random(table->nrows)];

		if (needle.elements == NULL || unit_random(2))
			needle = draw_vector(table);
		trial.expected[q] = rank_rows(table, &needle, tenants, &trial.nadmitted);
		gx_inv_query_begin(&writer);
		writer.query.limit = limits[unit_random(nqueries > 3 ? 4 : 6)];
		if (trial.nadmitted > 0 && unit_random(4) == 0)
		{
			Scored last = trial.expected[q][unit_random(1 + unit_random(trial.nadmitted))];

			writer.query.flags = GX_INV_RESUME;
			writer.query.after_score = last.score;
			writer.query.after_tid = last.tid;
		}
		if (tenants < TENANTS)
		{
			gx_inv_write_filter(&writer, TENANT, GX_INV_IN);
			gx_inv_write_range(&writer, 0, tenants - 1);
		}
		store(table->space, &needle,
			  gx_vec_write_needle(&writer, table->space, stored_size(table->space, &needle)));
		gx_inv_query_end(&writer);
	}
	trial.job.request = gx_inv_writer_finish(&writer, NULL, &trial.job.request_size);
	return trial;
}

static void
check_query(const Table *table, const Trial *trial, uint32_t q)
{
	const GxVecReply *reply = (const GxVecReply *) trial->job.reply.bytes;
	const GxInvQuery *query = gx_inv_request_queries((void *) trial->job.request) + q;
	const GxVecCandidate **by_row = GX_NEW_ZERO(const GxVecCandidate *, table->nrows);
	uint64_t left = query->limit;

	for (uint64_t i = q == 0 ? 0 : reply->ends[q - 1]; i < reply->ends[q]; i++)
	{
		const GxVecCandidate *candidate = gx_vec_reply_candidates(reply) + i;
		int64_t r = candidate->hit.id;

		CHECK(gx_inv_tid(candidate->hit.tagged) == (GxTid) r + 1 && by_row[r] == NULL &&
				  !table->dead[r],
			  "query %u has a wrong candidate", q);
		by_row[r] = candidate;
		CHECK(candidate->vector.size == 0 ||
				  candidate->vector.size == stored_size(table->space, &table->rows[r]),
			  "query %u encloses a wrong vector", q);
	}
	for (const Scored *row = trial->expected[q]; row < trial->expected[q] + trial->nadmitted; row++)
	{
		const GxVecCandidate *candidate = by_row[row->tid - 1];
		bool wanted = left > 0 && gx_vec_is_new(query, row->score, row->tid);

		left -= wanted;
		CHECK(candidate != NULL || !wanted, "query %u lacks row %d, of score %.17g", q,
			  (int) row->tid, row->score);
		CHECK(candidate == NULL ||
				  (candidate->bounds.low <= row->score && row->score <= candidate->bounds.high),
			  "query %u: %.17g is not from %.17g to %.17g", q, row->score, candidate->bounds.low,
			  candidate->bounds.high);
	}
	gx_free(by_row);
}

/* Runs some jobs one by one on the CPU, and together on the GPU. */
static void
try_table(const Table *table, int njobs, uint32_t nqueries)
{
	Trial *trials = GX_NEW(Trial, njobs);
	GxBuffer *replies = GX_NEW(GxBuffer, njobs);
	GxJob **jobs = GX_NEW(GxJob *, njobs);

	for (int j = 0; j < njobs; j++)
	{
		trials[j] = draw_trial(table, nqueries);
		jobs[j] = &trials[j].job;
		CHECK(unit_execute(NULL, &jobs[j], 1) == GX_OK, "%s", unit_message);
		for (uint32_t q = 0; q < nqueries; q++)
			check_query(table, &trials[j], q);
		replies[j] = jobs[j]->reply;
	}
	if (unit_stream() == NULL)
		return;
	CHECK(unit_execute(unit_stream(), jobs, njobs) == GX_OK, "%s", unit_message);
	for (int j = 0; j < njobs; j++)
		CHECK(jobs[j]->reply.sink.size == replies[j].sink.size &&
				  memcmp(jobs[j]->reply.bytes, replies[j].bytes, replies[j].sink.size) == 0,
			  "the GPU's reply differs: type %d, metric %d, shape %d, %u rows of %u, job %d",
			  table->space.type, table->space.metric, table->shape, table->nrows,
			  table->space.dimensions, j);
}

static void
try_drawn_table(void *arg)
{
	static const uint32_t dense[] = {1, 3, 33, 64, 130};
	static const uint32_t sparse[] = {5, 400, 1000000000};
	int round = *(int *) arg;
	int type = round % 4;
	Table table = draw_table(type, (int) unit_random(GX_VEC_METRICS), (Shape) (round / 4 % SHAPES),
							 type == GX_VEC_SPARSE ? sparse[unit_random(3)] : dense[unit_random(5)],
							 1 + (uint32_t) unit_random(unit_random(4) ? 1200 : 40));

	try_table(&table, 2, 1 + (uint32_t) unit_random(2));
}

static void
test_every_type_and_shape(void)
{
	for (int round = 0; round < (unit_brief() ? 4 : 32 * unit_scale()); round++)
		CHECK(unit_try(try_drawn_table, &round) == GX_OK, "in round %d", round);
}

static void
test_teams_of_every_size(void)
{
	Table table = draw_table(GX_VEC_FLOAT, GX_VEC_COSINE, EVEN, 200, 300);

	for (uint32_t count = 9; count < 100; count *= 2)
		try_table(&table, 2, count);
}

/* Panels of needles come in three widths, by how many fit in shared memory. */
static void
test_large_batches(void)
{
	static const uint32_t dimensions[] = {70, 768, 1000, 2000};

	for (int i = 0; i < (unit_brief() ? 1 : 4); i++)
	{
		Table table = draw_table(GX_VEC_FLOAT, i % GX_VEC_METRICS, (Shape) ((i + 3) % SHAPES),
								 dimensions[i], 300);

		table.unfiltered = true;
		try_table(&table, 1, i == 0 ? 300 : 130);
	}
}

static void
test_most_dimensions(void)
{
	Table table = draw_table(GX_VEC_HALF, GX_VEC_PRODUCT, OFF_CENTER, GX_VEC_MAX_ELEMENTS, 40);

	try_table(&table, 1, 1);
}

/* So many rows pass the screen that a search must be run again. */
static void
test_more_entries_than_room(void)
{
	Table dense = draw_table(GX_VEC_FLOAT, GX_VEC_COSINE, NEAR_TIES, 2, 20000);
	Table sparse = draw_table(GX_VEC_SPARSE, GX_VEC_PRODUCT, EVEN, 3000, 20000);

	try_table(&dense, 1, 1);
	try_table(&sparse, 2, 2);
}

/* A warp then packs the rows of several tiles. */
static void
test_many_rows(void)
{
	Table table = draw_table(GX_VEC_FLOAT, GX_VEC_EUCLIDEAN, EVEN, 4, 150000);

	for (int round = 0; round < 4; round++)
		try_table(&table, 1 + round / 2, 1);
}

static void
test_beyond_memory(void)
{
	Table table = draw_table(GX_VEC_FLOAT, GX_VEC_EUCLIDEAN, EVEN, 1000, 2500);

	gx_gpu_set_limit(2 << 20);
	try_table(&table, 2, 1);
	gx_gpu_set_limit(0);
}

/* Between a 1 and the last product, single precision loses as much as it can of each other one. */
static void
test_worst_rounding(void)
{
	GxVecSpace space = {GX_VEC_MAX_ELEMENTS, .type = GX_VEC_FLOAT, GX_VEC_PRODUCT};

	for (int last = -2; last <= 2; last++)
	{
		GxVecSums sums = {0};
		GxVecBounds bounds;
		float sum = 0;

		for (uint32_t d = 0; d < space.dimensions; d++)
		{
			float element = d == 0 ? 1 : d + 1 == space.dimensions ? (float) last : 0x1p-24f;

			sum += element;
			gx_vec_add(space.metric, element, 1, &sums.product, &sums.magnitude, &sums.square);
		}
		bounds = gx_vec_bounds(space, sums, space.dimensions, space.dimensions);
		CHECK(sum == (float) (1 + last) && bounds.low <= sum && sum <= bounds.high,
			  "%g is not between %g and %g", sum, bounds.low, bounds.high);
	}
}

int
main(void)
{
	RUN(test_worst_rounding);
	RUN(test_every_type_and_shape);
	RUN(test_teams_of_every_size);
	RUN(test_large_batches);
	if (!unit_brief())
	{
		RUN(test_most_dimensions);
		RUN(test_more_entries_than_room);
	}
	if (!unit_brief() && unit_stream() != NULL)
	{
		RUN(test_many_rows);
		RUN(test_beyond_memory);
	}
	return unit_finish();
}
