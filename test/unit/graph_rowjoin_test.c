/*
 * graph_rowjoin_test.c
 *	  Random row joins against nested loops: their rows, groups and best ones, on every device.
 */
#include <stdio.h>
#include <stdlib.h>

#include "core/graph/rowjoin/request.h"
#include "csr_fixture.h"
#include "graph_case.h"
#include "unit.h"

#define MAX_TABLES 5
#define RELATIONS 2
#define GIVEN RELATIONS /* the source after them */

/* A table's inputs are its source, its target, an amount and its place. */
#define AMOUNT GX_LABEL
#define PLACE GX_COLUMN_PLACE
#define COLUMNS 4
#define MAX_AMOUNT 20

/* The program fails on a product beyond this, which makes the match doubtful. */
#define MAX_PRODUCT 200

/* A join that takes nested loops longer is passed over. */
#define MAX_LOOPS 400000
#define MAX_MATCHES 10000

/* A cell's head, two keys, and its number of rows and three measures. */
#define CELL_WORDS 7

typedef enum Relationship
{
	EQUAL,
	LESS,
	NOT_LESS,
	NOT_EQUAL,
	PRODUCT_LESS /* left * right < offset */
} Relationship;

/* Compares left with right + offset. right may be GX_NO_INPUT. */
typedef struct Condition
{
	Relationship how;
	uint8_t left;
	uint8_t right;
	uint8_t owner;
	GxKey offset;
} Condition;

typedef struct Join
{
	Fixture fixture;
	FixtureRelation given;
	GxKey spacing; /* of the ids */
	uint32_t nids;
	bool reversed[RELATIONS][FIXTURE_PARTS];
	GxRowTableRef tables[MAX_TABLES]; /* the inner ones come first */
	uint32_t ntables;
	uint32_t ninner;
	Condition conditions[4 * MAX_TABLES];
	uint32_t nconditions;
	uint8_t outputs[MAX_TABLES * COLUMNS];
	uint32_t noutputs;
	uint8_t values[3]; /* the outputs that are an amount, and two keys */

	/* The nested loops. */
	GxGroupValue at[MAX_TABLES * COLUMNS];
	uint64_t loops;
	CaseRows matches; /* as a reply has them */
} Join;

static GxKey
random_id(const Join *join)
{
	return ((GxKey) unit_random(1 + unit_random(join->nids)) - 3) * join->spacing;
}

static GxKey
random_amount(void)
{
	return (GxKey) unit_random(2 * MAX_AMOUNT + 1) - MAX_AMOUNT;
}

static void
fill(const Join *join, FixtureRelation *relation, uint64_t count, bool hides)
{
	uint64_t nullable = unit_random(8);

	for (uint64_t i = 0; i < count; i++)
	{
		GxGraphRow *row;

		fixture_add(relation, random_id(join), random_id(join), hides && unit_random(7) == 0);
		row = &relation->rows[i];
		row->key[AMOUNT] = random_amount();
		row->nulls = unit_random(6) == 0 ? unit_random(8) & nullable : 0;
		for (int column = 0; column < GX_GRAPH_COLUMNS; column++)
			row->key[column] = row->nulls >> column & 1 ? 0 : row->key[column];
	}
	relation->schema.columns = GX_GRAPH_COLUMNS;
	relation->includes_label = true;
}

static Join *
random_tables(uint32_t rows, GxKey spacing, bool rings)
{
	Join *join = GX_NEW_ZERO(Join, 1);

	join->spacing = spacing;
	join->nids = 4 + rows / (rings ? 12 : 1 + (uint32_t) unit_random(5));
	join->fixture.nrelations = RELATIONS;
	fill(join, &join->fixture.relations[0], rows, unit_random(3) > 0);
	fill(join, &join->fixture.relations[1], unit_random(rows), unit_random(2) > 0);
	fill(join, &join->given, unit_random(30), false);
	fixture_finish(&join->fixture);
	for (int i = 0; i < RELATIONS * FIXTURE_PARTS; i++)
		join->reversed[i / FIXTURE_PARTS][i % FIXTURE_PARTS] = unit_random(5) == 0;
	return join;
}

/* Ties a table to an earlier inner one, or now and then to itself or to a constant. */
static void
add_condition(Join *join, uint32_t table, bool ends)
{
	bool inner = table < join->ninner;
	uint64_t other = unit_random(12) == 0 ? table : unit_random(GX_MIN(table, join->ninner));
	Condition *condition = &join->conditions[join->nconditions++];

	*condition = (Condition){ends ? EQUAL : (Relationship) unit_random(PRODUCT_LESS + inner),
							 (uint8_t) (table * COLUMNS + (ends ? unit_random(2) : AMOUNT)),
							 (uint8_t) (other * COLUMNS + (ends ? unit_random(2) : AMOUNT)),
							 inner ? GX_NO_TABLE : (uint8_t) table, ends ? 0 : random_amount() / 2};
	if (condition->how != PRODUCT_LESS && (table == 0 || unit_random(ends ? 15 : 4) == 0))
	{
		condition->right = GX_NO_INPUT;
		condition->offset = ends ? random_id(join) : condition->offset;
	}
}

/*
 * Leads from each of three tables to the next, or to an id nearby. The ring may have to pass
 * through one vertex, and to have just the highest or the lowest third of the amounts.
 */
static void
add_ring(Join *join)
{
	static const uint8_t ends[][2] = {{COLUMNS + GX_SOURCE, GX_TARGET},
									  {2 * COLUMNS + GX_SOURCE, COLUMNS + GX_TARGET},
									  {2 * COLUMNS + GX_TARGET, GX_SOURCE}};
	bool narrow = unit_random(2) == 0;

	for (int i = 0; i < 3; i++)
		join->conditions[join->nconditions++] = (Condition){
			EQUAL, ends[i][0], ends[i][1], GX_NO_TABLE, join->spacing == 1 && unit_random(4) == 0};
	for (int table = narrow ? 0 : 3; table < 3; table++)
	{
		bool low = unit_random(2) == 0;

		join->conditions[join->nconditions++] =
			(Condition){low ? LESS : NOT_LESS, (uint8_t) (table * COLUMNS + AMOUNT), GX_NO_INPUT,
						GX_NO_TABLE, (low ? -MAX_AMOUNT : MAX_AMOUNT) / 3};
	}
	if (unit_random(2) == 0)
		join->conditions[join->nconditions++] =
			(Condition){EQUAL, GX_SOURCE, GX_NO_INPUT, GX_NO_TABLE, random_id(join)};
}

/* The inner tables of a ring have few other conditions, so that some rings close. */
static void
random_shape(Join *join, bool ring)
{
	join->ntables = ring ? 3 + (uint32_t) unit_random(2) : 1 + (uint32_t) unit_random(MAX_TABLES);
	join->ninner = ring ? 3 : join->ntables - (uint32_t) unit_random(GX_MIN(join->ntables, 3));
	join->nconditions = join->noutputs = 0;
	if (ring)
		add_ring(join);
	for (uint32_t table = 0; table < join->ntables; table++)
	{
		uint8_t role = table < join->ninner ? GX_ROLE_INNER : (uint8_t) (1 + unit_random(3));
		uint8_t source = (uint8_t) (unit_random(2) * unit_random(GIVEN + 1));

		join->tables[table] = (GxRowTableRef){role, source == GIVEN, source % GIVEN};
		for (int i = ring && role == GX_ROLE_INNER ? 3 : table == 0; i < 4; i++)
			if (unit_random(i == 0 ? 20 : 9) > (i == 0 ? 0 : i == 1 ? 6 : 5))
				add_condition(join, table, i < 2);
		for (int column = 0; column < COLUMNS; column++)
			if (role == GX_ROLE_INNER || role == GX_ROLE_OPTIONAL)
				join->outputs[join->noutputs++] = (uint8_t) (table * COLUMNS + column);
	}
	for (int i = 0; i < 3; i++)
		join->values[i] = (uint8_t) (unit_random(join->noutputs / COLUMNS) * COLUMNS +
									 (i == 0 ? AMOUNT : unit_random(3)));
}

/* Whether the conditions that a table completes may hold. Sets *doubtful unless they surely do. */
static bool
passes(const Join *join, uint32_t table, bool *doubtful)
{
	for (const Condition *condition = join->conditions;
		 condition < join->conditions + join->nconditions; condition++)
	{
		GxGroupValue left = join->at[condition->left];
		GxGroupValue right =
			condition->right == GX_NO_INPUT ? (GxGroupValue){0} : join->at[condition->right];
		GxKey bound = right.ordinal + condition->offset;
		GxKey product = condition->how == PRODUCT_LESS ? left.ordinal * right.ordinal : 0;
		const bool truths[] = {left.ordinal == bound, left.ordinal < bound, left.ordinal >= bound,
							   left.ordinal != bound, product < condition->offset};

		if (condition->left / COLUMNS != table)
			continue;
		if (left.null || right.null || (llabs(product) <= MAX_PRODUCT && !truths[condition->how]))
			return false;
		*doubtful |= llabs(product) > MAX_PRODUCT;
	}
	return true;
}

/* A given table has no places, and has the row's number in that column. */
static void
read_row(Join *join, uint32_t table, const FixtureRelation *relation, uint32_t number)
{
	GxRowTableRef ref = join->tables[table];
	const GxGraphRow *row = &relation->rows[number];
	uint64_t part = !ref.given && number >= relation->parts[1].first;
	GxGroupValue *at = join->at + (size_t) table * COLUMNS;

	for (int column = 0; column < GX_GRAPH_COLUMNS; column++)
	{
		int stored = column != AMOUNT && !ref.given && join->reversed[ref.source][part]
						 ? GX_TARGET - column
						 : column;

		at[column] = (GxGroupValue){row->key[stored], (row->nulls >> stored & 1) != 0};
	}
	at[PLACE] = (GxGroupValue){(GxKey) (ref.given ? number : part << 48 | row->tid)};
}

static void
add_match(Join *join, bool doubtful)
{
	GxKey cells[MAX_TABLES * COLUMNS + 1];
	uint64_t flags = doubtful ? GX_ROW_DOUBTFUL : 0;

	for (uint32_t i = 0; i < join->noutputs; i++)
	{
		cells[i] = join->at[join->outputs[i]].ordinal;
		flags |= (uint64_t) join->at[join->outputs[i]].null << i;
	}
	cells[join->noutputs] = (GxKey) flags;
	case_rows_add(&join->matches, cells, 1);
	join->loops += MAX_LOOPS / MAX_MATCHES;
}

static void
loop(Join *join, uint32_t table, bool doubtful)
{
	const GxRowTableRef *ref = &join->tables[table];
	const FixtureRelation *relation;
	bool found = false;

	if (table == join->ntables)
	{
		add_match(join, doubtful);
		return;
	}
	relation = ref->given ? &join->given : &join->fixture.relations[ref->source];
	for (uint32_t row = 0; row < relation->count && ++join->loops < MAX_LOOPS; row++)
	{
		bool unsure = doubtful;

		read_row(join, table, relation, row);
		if (relation->hidden[row] || !passes(join, table, &unsure))
			continue;
		found = true;
		if (ref->role == GX_ROLE_INNER || ref->role == GX_ROLE_OPTIONAL)
			loop(join, table + 1, unsure);
	}
	for (int column = 0; column < COLUMNS; column++)
		join->at[table * COLUMNS + column] = (GxGroupValue){0, true};
	if (ref->role != GX_ROLE_INNER && found == (ref->role == GX_ROLE_EXISTS))
		loop(join, table + 1, doubtful);
}

static GxRowExpression
write_condition(GxBuffer *request, const Condition *condition)
{
	GxRowExpression written = {.inputs = {condition->left, condition->right},
							   1 + (condition->right != GX_NO_INPUT),
							   condition->owner};
	GxInstruction offset = {GX_OP_CONSTANT, GX_MAY_BE_VALUE, condition->offset, condition->offset};
	GxInstruction code[6] = {{GX_OP_INPUT, 0}};
	uint32_t length = 1;

	if (written.ninputs == 2)
		code[length++] = (GxInstruction){GX_OP_INPUT, 1};
	if (condition->how == PRODUCT_LESS)
		code[length++] = (GxInstruction){GX_OP_MULTIPLY, 0, -MAX_PRODUCT, MAX_PRODUCT};
	code[length++] = offset;
	if (written.ninputs == 2 && condition->how != PRODUCT_LESS)
		code[length++] = (GxInstruction){GX_OP_ADD, 0, INT64_MIN, INT64_MAX};
	code[length++] = (GxInstruction){
		condition->how == EQUAL || condition->how == NOT_EQUAL ? GX_OP_EQUAL : GX_OP_LESS};
	if (condition->how == NOT_LESS || condition->how == NOT_EQUAL)
		code[length++] = (GxInstruction){GX_OP_NOT};
	written.code = gx_message_append(request, code, length, sizeof(GxInstruction));
	return written;
}

static GxSpan
write_given(GxBuffer *request, const FixtureRelation *relation)
{
	uint32_t count = relation->count * COLUMNS;
	GxKey *values = GX_NEW(GxKey, count);
	uint8_t *marks = GX_NEW(uint8_t, count);
	GxGivenRows given = {relation->count, COLUMNS};

	for (uint32_t i = 0; i < count; i++)
	{
		const GxGraphRow *row = &relation->rows[i / COLUMNS];

		values[i] = i % COLUMNS == PLACE ? i / COLUMNS : row->key[i % COLUMNS];
		marks[i] = row->nulls >> i % COLUMNS & 1 ? GX_MARK_NULL : 0;
	}
	given.values = gx_message_append(request, values, count, sizeof(GxKey));
	given.marks = gx_message_append(request, marks, count, 1);
	return gx_message_append(request, &given, 1, sizeof(given));
}

static void
write_expressions(GxBuffer *request, const Join *join, GxRowJoin *ask)
{
	GxSpan bare =
		gx_message_append(request, &(GxInstruction){GX_OP_INPUT}, 1, sizeof(GxInstruction));
	GxRowExpression expressions[4 * MAX_TABLES];
	GxRowInput inputs[MAX_TABLES * COLUMNS];

	/* The amount is both the label and an included column. */
	for (uint32_t i = 0; i < join->ntables * COLUMNS; i++)
	{
		bool included =
			i % COLUMNS == AMOUNT && i / COLUMNS != 1 && !join->tables[i / COLUMNS].given;

		inputs[i] =
			(GxRowInput){i / COLUMNS, included ? GX_COLUMN_INCLUDED : i % COLUMNS, GX_AS_STORED};
	}
	ask->inputs =
		gx_message_append(request, inputs, (size_t) join->ntables * COLUMNS, sizeof(*inputs));
	for (uint32_t i = 0; i < join->nconditions; i++)
		expressions[i] = write_condition(request, &join->conditions[i]);
	ask->conditions =
		gx_message_append(request, expressions, join->nconditions, sizeof(*expressions));
	for (int i = 0; i < 3; i++)
		expressions[i] = (GxRowExpression){bare, {join->outputs[join->values[i]]}, 1, GX_NO_TABLE};
	ask->values = gx_message_append(request, expressions, 3, sizeof(*expressions));
}

/* The fixture's request with the join, which ends as ask says. */
static GxBuffer
write_request(const Join *join, GxRowJoin ask)
{
	GxBuffer request;
	GxGraphRequest *header;
	GxSpan span;

	gx_buffer_init(&request);
	gx_sink_write(&request.sink, join->fixture.job.request, join->fixture.job.request_size);
	ask.tables = gx_message_append(&request, join->tables, join->ntables, sizeof(GxRowTableRef));
	ask.given = write_given(&request, &join->given);
	ask.outputs = gx_message_append(&request, join->outputs, join->noutputs, 1);
	write_expressions(&request, join, &ask);
	span = gx_message_append(&request, &ask, 1, sizeof(ask));
	header = gx_graph_request(&request);
	header->row_join = span;
	header->action = GX_GRAPH_LIST;
	header->max_rows = 1 + (uint32_t) unit_random(1000);
	for (int i = 0; i < RELATIONS * FIXTURE_PARTS; i++)
	{
		GxSpan parts = GX_SPAN(GxRelation, header, header->relations)[i / FIXTURE_PARTS].parts;

		((GxRelationPart *) (request.bytes + parts.offset))[i % FIXTURE_PARTS].reversed =
			join->reversed[i / FIXTURE_PARTS][i % FIXTURE_PARTS];
	}
	return request;
}

static const GxGraphReply *
answer(const Join *join, const GxBuffer *request, bool gpu)
{
	GxJob job = {GX_SERVICE_GRAPH,
				 join->fixture.job.segments,
				 join->fixture.job.nsegments,
				 .request = request->bytes,
				 .request_size = request->sink.size,
				 .masks = join->fixture.job.masks,
				 .nmasks = join->fixture.job.nmasks};
	GxJob *jobs = &job;

	gx_buffer_init(&job.reply);
	CHECK(unit_execute(gpu ? unit_stream() : NULL, &jobs, 1) == GX_OK, "%s", unit_message);
	return (const GxGraphReply *) job.reply.bytes;
}

/* Lists the rows, and changes device after each piece. */
static CaseRows
list_rows(const Join *join, GxRowJoin ask, bool gpu)
{
	GxBuffer request = write_request(join, ask);
	GxGraphRequest *header = gx_graph_request(&request);
	CaseRows rows;

	case_rows_init(&rows, (int) join->noutputs + 1);
	for (; !header->cursor.finished; gpu = !gpu)
	{
		const GxGraphReply *reply = answer(join, &request, gpu);

		CHECK(gx_row_verdict(reply) == GX_ROW_ANSWERED, "verdict %d", gx_row_verdict(reply));
		for (size_t row = 0; row < reply->count; row++)
			case_rows_add(&rows, GX_SPAN(GxKey, reply, reply->cells) + row * rows.columns, 1);
		CHECK(rows.count <= join->matches.count && (reply->count > 0 || reply->cursor.finished),
			  "the listing does not end");
		header->cursor = reply->cursor;
	}
	return rows;
}

static GxKey *
row_at(const CaseRows *rows, size_t number)
{
	return (GxKey *) rows->buffer.bytes + number * (rows->columns + 1);
}

static GxGroupValue
value_in(const Join *join, const GxKey *match, int value)
{
	return (GxGroupValue){match[join->values[value]],
						  (match[join->noutputs] >> join->values[value] & 1) != 0};
}

static bool
is_doubtful(const Join *join, const GxKey *match)
{
	return ((uint64_t) match[join->noutputs] & GX_ROW_DOUBTFUL) != 0;
}

/* Greater ones come first. One that is not known is INT64_MAX. */
typedef GxKey (*Ranking)(const Join *join, GxRowBest best, const GxKey *row);

static GxKey
rank_match(const Join *join, GxRowBest best, const GxKey *match)
{
	GxGroupValue value = value_in(join, match, 0);

	if (is_doubtful(join, match))
		return INT64_MAX;
	if (value.null)
		return best.nulls_first ? INT32_MAX : INT32_MIN;
	return best.descending ? value.ordinal : -value.ordinal;
}

static GxKey
rank_cell(const Join *join, GxRowBest best, const GxKey *cell)
{
	GxKey total = cell[3 + best.total];

	/* The sum is NULL if it skipped every row. */
	if (best.total > 0 && cell[5] == cell[3])
		return best.nulls_first ? INT32_MAX : INT32_MIN;
	return best.descending ? total : -total;
}

static int
descending(const void *a, const void *b)
{
	return (*(const GxKey *) a < *(const GxKey *) b) - (*(const GxKey *) a > *(const GxKey *) b);
}

/* Those of some rows that reach a rank, in order. */
static CaseRows
reaching(const Join *join, const CaseRows *rows, GxRowBest best, Ranking rank, GxKey least)
{
	CaseRows kept;

	case_rows_init(&kept, rows->columns);
	for (size_t i = 0; i < rows->count; i++)
		if (rank(join, best, row_at(rows, i)) >= least)
			case_rows_add(&kept, row_at(rows, i), 1);
	case_rows_normalize(&kept);
	return kept;
}

/* The rows must be the same, down to those that tie with the last of the best. */
static void
check_same(const Join *join, CaseRows found, CaseRows expected, GxRowBest best, Ranking rank)
{
	GxKey *ranks = GX_NEW(GxKey, expected.count + 1);
	GxKey least = INT64_MIN;
	size_t known = 0;

	for (size_t i = 0; i < expected.count; i++)
		if ((ranks[known] = rank(join, best, row_at(&expected, i))) != INT64_MAX)
			known++;
	qsort(ranks, known, sizeof(GxKey), descending);
	if (best.count > 0 && known >= best.count)
		least = ranks[best.count - 1];
	found = reaching(join, &found, best, rank, least);
	expected = reaching(join, &expected, best, rank, least);
	CHECK(found.count == expected.count, "%zu rows, not %zu", found.count, expected.count);
	CHECK(found.count == 0 ||
			  memcmp(found.buffer.bytes, expected.buffer.bytes, found.buffer.sink.size) == 0,
		  "the rows differ");
}

/* The cells of the sure matches. Their measures are a sum, the rows that it skips and a maximum. */
static CaseRows
group_matches(const Join *join)
{
	CaseRows each, cells;

	case_rows_init(&each, 5);
	case_rows_init(&cells, CELL_WORDS);
	for (size_t i = 0; i < join->matches.count; i++)
	{
		const GxKey *match = row_at(&join->matches, i);
		GxGroupValue amount = value_in(join, match, 0);
		GxGroupValue one = value_in(join, match, 1), other = value_in(join, match, 2);

		if (!is_doubtful(join, match))
			case_rows_add(&each,
						  (GxKey[]){one.null | other.null << 1, one.ordinal, other.ordinal,
									amount.null, amount.ordinal},
						  1);
	}
	case_rows_normalize(&each);
	for (size_t i = 0; i < each.count; i++)
	{
		const GxKey *row = row_at(&each, i);
		GxKey *cell;

		if (i == 0 || memcmp(row, row_at(&each, i - 1), 3 * sizeof(GxKey)) != 0)
			case_rows_add(&cells, (GxKey[CELL_WORDS]){row[0], row[1], row[2]}, 1);
		cell = row_at(&cells, cells.count - 1);
		cell[3] += row[5];
		cell[4] += row[4] * row[5];
		cell[5] += row[3] * row[5];
		if (!row[3])
			cell[6] = (GxKey) GX_MAX((uint64_t) cell[6],
									 gx_measure_extreme(GX_MEASURE_MAX, (uint64_t) row[4]));
	}
	return cells;
}

static void
check_groups(const Join *join, GxRowBest best, bool gpu)
{
	GxRowJoin ask = {.end = GX_END_GROUPS,
					 .max_groups = MAX_MATCHES,
					 .best = best,
					 .set = {2,
							 3,
							 {1, 2},
							 {{GX_MEASURE_SUM, 0, GX_NO_INPUT},
							  {GX_MEASURE_SKIPPED, 0, GX_NO_INPUT},
							  {GX_MEASURE_MAX, 0, GX_NO_INPUT}}}};
	GxBuffer request = write_request(join, ask);
	const GxGraphReply *reply = answer(join, &request, gpu);
	CaseRows doubtful = reaching(join, &join->matches, best, rank_match, INT64_MAX);
	CaseRows cells;

	/* Two keys that are so far apart may not fit one number. */
	if (gx_row_verdict(reply) == GX_GROUPS_TOO_MANY && join->spacing > INT32_MAX)
		return;
	CHECK(gx_row_verdict(reply) == (doubtful.count > 0 ? GX_GROUPS_DOUBTFUL : GX_ROW_ANSWERED),
		  "verdict %d", gx_row_verdict(reply));
	case_rows_init(&cells, CELL_WORDS);
	for (size_t i = 0; i < reply->count; i++)
		case_rows_add(&cells, GX_SPAN(GxKey, reply, reply->cells) + i * CELL_WORDS, 1);
	best.count = doubtful.count > 0 ? 0 : best.count;
	check_same(join, cells, group_matches(join), best, rank_cell);
	ask.end = GX_END_DOUBTFUL_ROWS;
	if (doubtful.count > 0)
		check_same(join, list_rows(join, ask, gpu), doubtful, best, rank_match);
}

/* Returns whether the join had matches, and not too many to check. */
static bool
check_join(Join *join, bool on_gpu)
{
	GxRowBest best = {1 + (uint32_t) unit_random(8), (uint8_t) unit_random(2),
					  (uint8_t) unit_random(2), (uint8_t) unit_random(2)};

	join->loops = 0;
	case_rows_init(&join->matches, (int) join->noutputs + 1);
	loop(join, 0, false);
	for (int gpu = 0; gpu <= (on_gpu && unit_stream() != NULL) && join->loops < MAX_LOOPS; gpu++)
		for (int ranked = 0; ranked < 2; ranked++)
		{
			GxRowJoin ask = {.end = GX_END_ROWS, .best = ranked ? best : (GxRowBest){0}};

			check_same(join, list_rows(join, ask, gpu), join->matches, ask.best, rank_match);
			check_groups(join, ask.best, gpu);
		}
	return join->loops < MAX_LOOPS && join->matches.count > 0;
}

/* Each set of tables serves several joins and snapshots. The first on_gpu also run there. */
static void
check_joins(int count, uint32_t rows, GxKey spacing, int on_gpu, bool rings)
{
	for (int checked = 0; checked < count;)
	{
		Join *join = random_tables(rows / 2 + (uint32_t) unit_random(rows / 2), spacing, rings);

		for (int i = 0; i < 4 && checked < count; i++)
		{
			random_shape(join, rings || unit_random(4) == 0);
			checked += check_join(join, checked < on_gpu);
			fixture_next_snapshot(&join->fixture);
		}
	}
}

static void
small_tables(void)
{
	int count = unit_brief() ? 4 : 150 * unit_scale();

	check_joins(count, 80, 1, count, false);
}

/* They have several runs. */
static void
larger_tables(void)
{
	int count = unit_brief() ? 1 : 40 * unit_scale();

	check_joins(count, 1200, 1, count, false);
}

/* They have enough candidates for a filter. */
static void
dense_rings(void)
{
	int count = unit_brief() ? 2 : 400 * unit_scale();

	check_joins(count, 160, 1, GX_MAX(count / 10, 2), true);
}

/* Their lists have buckets of several ids. Their groups are hashed, which is slow to emulate. */
static void
sparse_ids(void)
{
	int count = unit_brief() ? 1 : 20 * unit_scale();

	check_joins(count, 100, 10007, 3, false);
	check_joins(count, 100, INT64_MAX / 128, 3, false);
}

int
main(void)
{
	RUN(small_tables);
	RUN(larger_tables);
	RUN(dense_rings);
	RUN(sparse_ids);
	return unit_finish();
}
