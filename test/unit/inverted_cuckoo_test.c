/*
 * inverted_cuckoo_test.c
 *	  Looks terms up through the GPU's cuckoo table, with terms chosen to make it clash.
 *
 * A table's first hash functions follow from its segment's id. Terms that have no bucket but one
 * under them must fill it, then the stash, and past that force a rebuild.
 */
#include <stdio.h>
#include <stdlib.h>

#include "core/cuckoo.h"
#include "core/inverted/reply.h"
#include "unit.h"

#define TERM_ROOM 48

typedef struct Term
{
	uint64_t words[TERM_ROOM / 8];
	uint32_t size;
} Term;

/* Every segment gets a new id, because the engine caches by id. */
static GxId
new_id(void)
{
	return (GxId){2, unit_random(UINT64_MAX)};
}

/* A term that no other number gives, of at least size bytes. */
static Term
spell(uint32_t number, int size)
{
	Term term = {{0}};

	term.size = snprintf((char *) term.words, TERM_ROOM, "%0*x", size, number);
	return term;
}

static GxCuckooHome
first_home(GxId id, uint32_t count, const Term *term)
{
	GxCuckoo table = {.seed = gx_cuckoo_seed(id.low, 0), .buckets = gx_cuckoo_bucket_count(count)};

	return gx_cuckoo_home(&table, (GxCuckooKey){(const uint8_t *) term->words, term->size});
}

/* A segment in which row i holds term i alone. */
static GxSegment
build_segment(GxId id, const Term *terms, uint32_t count)
{
	GxInvSchema schema = {1, {GX_INV_TERMS}};
	void *builder = gx_inverted_format.begin(&schema);
	GxSegment segment = {.rows = count};
	GxBuffer buffer;

	for (uint32_t i = 0; i < count; i++)
	{
		uint8_t record[TERM_ROOM + 4 * GX_RECORD_ROOM];
		uint8_t *end = gx_record_present(gx_record_null(record));

		end = gx_record_length(gx_record_token(end, terms[i].words, terms[i].size, 1, 0), 1);
		gx_inverted_format.add(builder, GX_TID(i, 1), record, end - record);
	}
	gx_buffer_init(&buffer);
	gx_inverted_format.finish(builder, &buffer.sink);
	segment.data = unit_blob(&buffer);
	segment.data.id = id;
	return segment;
}

/* Indexes the first present terms, and checks that just those of the count are found. */
static void
check_lookups(GxId id, const Term *terms, uint32_t present, uint32_t count)
{
	GxSegment segment = build_segment(id, terms, present);
	GxJob job = {GX_SERVICE_INVERTED, &segment, 1};
	GxJob *jobs = &job;
	const GxInvPostings *reply;
	GxInvWriter writer;

	gx_inv_writer_init(&writer, GX_INV_POSTINGS, 0);
	writer.header.budget = count;
	for (uint32_t i = 0; i < count; i++)
		gx_inv_write_list(&writer, 0, terms[i].words, terms[i].size);
	job.request = gx_inv_writer_finish(&writer, NULL, &job.request_size);
	CHECK(unit_execute(unit_stream(), &jobs, 1) == GX_OK, "%s", unit_message);

	reply = (const GxInvPostings *) job.reply.bytes;
	CHECK(reply->nlists == count, "some terms were not answered");
	for (uint32_t i = 0; i < count; i++)
	{
		CHECK(gx_inv_postings_ends(reply)[i] == GX_MIN(i + 1, present),
			  "term %u of %u has the wrong number of rows", i, present);
		CHECK(i >= present || gx_inv_postings_keys(reply)[i] == (int64_t) GX_TID(i, 1),
			  "term %u has another's row", i);
	}
}

/* Indexes terms that all have bucket 0 alone, and also seeks as many such that are absent. */
static void
check_clash(uint32_t present)
{
	GxId id = new_id();
	Term *terms = GX_NEW(Term, 2 * present);

	for (uint32_t count = 0, number = 0; count < 2 * present; number++)
	{
		GxCuckooHome home;

		terms[count] = spell(number, number % 2 == 0 ? 1 : 20);
		home = first_home(id, present, &terms[count]);
		count += home.first == 0 && home.second == 0;
	}
	check_lookups(id, terms, present, 2 * present);
}

static void
terms_of_every_size_are_found(void)
{
	uint32_t count = 20000 * unit_scale();
	Term *terms = GX_NEW(Term, count);

	terms[0] = (Term){{0}, 0};
	for (uint32_t i = 1; i < count; i++)
		terms[i] = spell(i, (int) unit_random(TERM_ROOM));
	check_lookups(new_id(), terms, count / 2, count);
}

static void
trailing_zeros_make_another_term(void)
{
	Term terms[TERM_ROOM] = {0};

	for (uint32_t i = 0; i < TERM_ROOM; i++)
		terms[i].size = i < TERM_ROOM / 2 ? 2 * i : 2 * i - TERM_ROOM + 1;
	check_lookups(new_id(), terms, TERM_ROOM / 2, TERM_ROOM);
}

static void
the_stash_takes_what_a_bucket_cannot(void)
{
	for (uint32_t stashed = 0; stashed <= GX_CUCKOO_STASH; stashed++)
		check_clash(GX_CUCKOO_WAYS + stashed);
}

static void
a_full_stash_forces_a_rebuild(void)
{
	check_clash(GX_CUCKOO_WAYS + GX_CUCKOO_STASH + 1);
	check_clash(100);
}

static int
compare_numbers(const void *a, const void *b)
{
	return (*(const uint64_t *) a > *(const uint64_t *) b) -
		   (*(const uint64_t *) a < *(const uint64_t *) b);
}

/* Two long terms whose slots hold the same size and hash, in a table of one bucket. */
static void
equal_hashes_are_not_equal_terms(void)
{
	GxId id = new_id();
	uint32_t count = 50000;
	uint64_t *labels = GX_NEW(uint64_t, count);
	uint32_t i = 0;
	Term terms[2];

	for (uint32_t number = 0; number < count; number++)
	{
		terms[0] = spell(number, 20);
		labels[number] = first_home(id, 1, &terms[0]).slot.head | number;
	}
	qsort(labels, count, sizeof(uint64_t), compare_numbers);
	while (i + 1 < count && (labels[i] ^ labels[i + 1]) > GX_CUCKOO_OFFSET_MASK)
		i++;
	CHECK(i + 1 < count, "no two hashes are equal");
	terms[0] = spell((uint32_t) labels[i], 20);
	terms[1] = spell((uint32_t) labels[i + 1], 20);
	check_lookups(id, terms, 1, 2);
}

int
main(void)
{
	RUN(terms_of_every_size_are_found);
	RUN(trailing_zeros_make_another_term);
	RUN(the_stash_takes_what_a_bucket_cannot);
	RUN(a_full_stash_forces_a_rebuild);
	RUN(equal_hashes_are_not_equal_terms);
	return unit_finish();
}
