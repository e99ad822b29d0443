/*
 * inverted_pruning_test.c
 *	  Ranks a table large enough for the CPU executor to skip most of it, against brute force.
 */
#include "core/inverted/cpu/floor.h"
#include "core/inverted/cpu/schedule.h"
#include "inverted_model.h"

#define ROWS 150000
#define SEGMENTS 2
#define WORDS 20000
#define MOST_TOKENS 24
#define MOST_TERMS 400
#define ELEMENTS 12
#define QUERIES 8

enum
{
	TEXT,
	TIME, /* rises with the TID */
	TUPLE
};

typedef struct Row
{
	uint16_t words[MOST_TOKENS]; /* distinct */
	uint8_t frequencies[MOST_TOKENS];
	uint32_t nwords;
	uint32_t length;
	uint64_t time; /* 0 for NULL */
	uint8_t tuple[ELEMENTS];
} Row;

typedef struct Query
{
	GxInvPart part;
	float weights[WORDS]; /* 0 if a word does not score */
	uint32_t nprobes;
	float probe_weights[ELEMENTS];
	GxInvRange probes[ELEMENTS];
	GxInvRange times; /* no filter if low is 0 */
	uint64_t limit;
} Query;

static Row *rows;
static GxSegment segments[SEGMENTS];

/* Word n is about as frequent as 1/n. */
static uint16_t
random_word(void)
{
	return (uint16_t) (pow(WORDS, (double) unit_random(1 << 20) / (1 << 20)) - 1);
}

static void
make_row(Row *row, uint32_t number)
{
	for (uint64_t left = 1 + unit_random(1 + unit_random(MOST_TOKENS)); left > 0; left--)
	{
		uint16_t word = random_word();
		uint32_t at = 0;

		while (at < row->nwords && row->words[at] != word)
			at++;
		row->nwords += at == row->nwords;
		row->words[at] = word;
		row->frequencies[at] += model_chance(50) ? 1 + unit_random(9) : 1;
	}
	for (uint32_t i = 0; i < row->nwords; i++)
		row->length += row->frequencies[i];
	row->length += model_chance(100) ? unit_random(1000) : 0;
	row->time = number % 50000 > 45000 && model_chance(2) ? 0 : 1 + number + unit_random(300);
	for (int i = 0; i < ELEMENTS; i++)
		row->tuple[i] = (uint8_t) unit_random(20);
}

static uint8_t *
write_row(const Row *row, uint8_t *at)
{
	at = gx_record_present(gx_record_null(at));
	for (uint32_t i = 0; i < row->nwords; i++)
	{
		for (int repeat = 0; repeat < row->frequencies[i]; repeat++)
			at = gx_record_token(at, &row->words[i], sizeof(uint16_t), 0, 0);
	}
	at = gx_record_length(at, row->length);
	at = row->time == 0 ? gx_record_null(at) : gx_record_scalar(gx_record_present(at), row->time);
	at = gx_record_number(gx_record_present(at), ELEMENTS);
	for (int i = 0; i < ELEMENTS; i++)
		at = gx_record_scalar(gx_record_present(at), row->tuple[i]);
	return at;
}

/* A row's TID is its number. The second segment's rows lie among the first's. */
static void
make_table(void)
{
	GxInvSchema schema = {3, {GX_INV_TERMS, GX_INV_SCALAR, GX_INV_VECTOR}};
	void *builders[SEGMENTS] = {gx_inverted_format.begin(&schema),
								gx_inverted_format.begin(&schema)};
	uint8_t record[4096];

	rows = GX_NEW_ZERO(Row, ROWS);
	memset(segments, 0, sizeof(segments));
	for (uint32_t i = 0; i < ROWS; i++)
	{
		int segment = model_chance(5);

		make_row(&rows[i], i);
		gx_inverted_format.add(builders[segment], i, record, write_row(&rows[i], record) - record);
		segments[segment].rows++;
	}
	for (int i = 0; i < SEGMENTS; i++)
	{
		GxBuffer bytes;

		gx_buffer_init(&bytes);
		gx_inverted_format.finish(builders[i], &bytes.sink);
		segments[i].data = unit_blob(&bytes);
	}
}

/* Very many terms are rare ones, as the completions of a prefix mostly are. */
static void
write_terms(Query *query, GxInvWriter *writer)
{
	static const uint32_t counts[] = {1, 2, 3, 5, 30, MOST_TERMS};
	const GxInvReader *readers = gx_inv_open(segments, SEGMENTS);
	uint32_t count = counts[unit_random(6)];
	bool ties = model_chance(4);
	uint16_t words[MOST_TERMS];
	double idfs[MOST_TERMS];
	float weights[MOST_TERMS];

	for (uint32_t i = 0; i < count; i++)
	{
		do
			words[i] =
				count == MOST_TERMS && i > 0 ? 200 + unit_random(WORDS - 200) : random_word();
		while (query->weights[words[i]] != 0);
		query->weights[words[i]] = 1;
		idfs[i] = ties ? 1 : gx_inv_idf(ROWS, gx_inv_df(readers, SEGMENTS, TEXT, &words[i], 2));
	}
	gx_inv_part_init(&query->part, TEXT, ties ? 0 : 1.2, 0.75, 12, idfs, count, weights);
	query->part.factor = model_chance(4) ? 0.3 : 1;
	gx_inv_write_part(writer, &query->part);
	for (uint32_t i = 0; i < count; i++)
		gx_inv_write_scored(writer, &words[i], 2, query->weights[words[i]] = weights[i]);
}

static void
write_probes(Query *query, GxInvWriter *writer)
{
	bool ties = model_chance(2);
	double weights[ELEMENTS];

	query->nprobes = ELEMENTS;
	for (int i = 0; i < ELEMENTS; i++)
		weights[i] = ties ? 1 : (double) unit_random(1000) / 100 - 1;
	gx_inv_part_init(&query->part, TUPLE, 0, 0, 1, weights, ELEMENTS, query->probe_weights);
	gx_inv_write_part(writer, &query->part);
	for (int i = 0; i < ELEMENTS; i++)
	{
		query->probes[i].low = unit_random(20);
		query->probes[i].high = query->probes[i].low + unit_random(5);
		gx_inv_write_probe(writer, TUPLE, i + 1, query->probe_weights[i]);
		gx_inv_write_range(writer, query->probes[i].low, query->probes[i].high);
	}
}

static void
write_query(Query *query, bool probes, GxInvWriter *writer)
{
	memset(query, 0, sizeof(*query));
	gx_inv_query_begin(writer);
	writer->query.limit = query->limit =
		model_chance(15) ? 32 + unit_random(500) : 1 + unit_random(10);
	if (model_chance(3))
	{
		query->times.low = 1 + unit_random(ROWS);
		query->times.high = query->times.low + unit_random(ROWS >> unit_random(10));
		gx_inv_write_filter(writer, TIME, GX_INV_IN);
		gx_inv_write_range(writer, query->times.low, query->times.high);
	}
	if (probes)
		write_probes(query, writer);
	else
		write_terms(query, writer);
	gx_inv_query_end(writer);
}

/* 0 for a row that is left out. */
static double
score_row(const Query *query, const Row *row)
{
	int64_t points = 0;

	if (query->times.low > 0 && !gx_inv_in_ranges(&query->times, 1, row->time))
		return 0;
	for (uint32_t i = 0; query->nprobes == 0 && i < row->nwords; i++)
		points += gx_inv_points(&query->part, query->weights[row->words[i]], row->frequencies[i],
								row->length);
	for (uint32_t i = 0; i < query->nprobes; i++)
		points += gx_inv_in_ranges(&query->probes[i], 1, row->tuple[i]) *
				  (int64_t) query->probe_weights[i];
	return gx_inv_score_add(0, &query->part, points);
}

/* The hits are in order and rightly scored, and every other row ranks after a full list of them. */
static void
check_hits(const Query *query, const GxInvHit *hits, uint32_t count)
{
	uint32_t before = 0;

	for (uint32_t i = 0; i < count; i++)
		CHECK(hits[i].score == score_row(query, &rows[hits[i].tagged]) &&
				  (i == 0 || gx_inv_ranks_before(hits[i - 1].score, hits[i - 1].tagged,
												 hits[i].score, hits[i].tagged)),
			  "hit %u is wrong", i);
	for (uint32_t i = 0; i < ROWS; i++)
	{
		double score = score_row(query, &rows[i]);

		before += score != 0 &&
				  (count < query->limit ||
				   !gx_inv_ranks_before(hits[count - 1].score, hits[count - 1].tagged, score, i));
	}
	CHECK(before == count, "%u hits, of %u rows that rank as high", count, before);
}

/* Runs a batch on the schedule that the executor chooses, and on a random one. */
static void
check_batch(Query *queries, bool probes)
{
	GxInvSchedule schedule = {1 + (uint32_t) unit_random(5), 1 + (uint32_t) unit_random(4),
							  1 + (uint32_t) unit_random(2)};
	GxJob job = {GX_SERVICE_INVERTED, segments, SEGMENTS};
	const GxInvReply *reply;
	GxInvWriter writer;
	GxBuffer first;

	gx_inv_writer_init(&writer, GX_INV_TOP, 0);
	for (int i = 0; i < QUERIES; i++)
		write_query(&queries[i], probes, &writer);
	job.request = gx_inv_writer_finish(&writer, NULL, &job.request_size);
	gx_buffer_init(&job.reply);
	gx_inverted_run(&job);
	first = job.reply;
	reply = (const GxInvReply *) first.bytes;
	for (int i = 0; i < QUERIES; i++)
		check_hits(&queries[i], gx_inv_reply_hits(reply) + gx_inv_reply_results(reply)[i].first_hit,
				   gx_inv_reply_results(reply)[i].nhits);

	gx_buffer_init(&job.reply);
	gx_inv_run_scheduled(&job, &schedule);
	CHECK(job.reply.sink.size == first.sink.size &&
			  memcmp(job.reply.bytes, reply, first.sink.size) == 0,
		  "the schedule changes the reply");
}

static void
nothing_better_is_skipped(void)
{
	Query *queries = GX_NEW(Query, QUERIES);

	make_table();
	for (int round = 0; round < 30 * unit_scale(); round++)
		check_batch(queries, round % 6 == 0);
}

static void
the_floor_is_the_last_of_the_best(void)
{
	for (int round = 0; round < 20 * unit_scale(); round++)
	{
		uint32_t limit = 32 + (uint32_t) unit_random(100);
		GxInvFloor floor = gx_inv_floor(limit, 2);
		double *scores = GX_NEW(double, 20 * limit);

		for (uint32_t count = limit; count <= 20 * limit; count += limit)
		{
			uint32_t above = 0, level = 0;
			double found;

			for (uint32_t i = count - limit; i < count; i++)
				scores[i] = (double) unit_random(100000) - 90000;
			gx_inv_floor_pool(&floor, scores + count - limit, limit);
			found = gx_inv_floor_raise(&floor, GX_INV_NULL_SCORE);
			for (uint32_t i = 0; i < GX_MIN(count, floor.room); i++)
			{
				above += scores[i] > found;
				level += scores[i] == found;
			}
			CHECK(above < limit && above + level >= limit, "%u of the best %u are above the floor",
				  above, limit);
		}
	}
}

int
main(void)
{
	RUN(the_floor_is_the_last_of_the_best);
	RUN(nothing_better_is_skipped);
	return unit_finish();
}
