/*
 * graph_csr_test.c
 *	  Compares the Level-CSR, on each device, with lists made directly from the visible rows.
 */
#include "core/graph/csr/settled.h"
#include "csr_fixture.h"
#include "graph_rows.h"
#include "unit.h"

#define LABELS 3

typedef struct Case
{
	Fixture fixture;
	GxKey *cpu_ids; /* by vertex, as the CPU numbered them */
	uint32_t nvertices;
	int more_snapshots;
} Case;

/* How many overlays have been checked that had each kind of layer, and several added ones. */
static int layers_checked[GX_LAYER_FLIPPED + 1];
static int tiers_checked;

static void *
fetch(GxCsr *csr, const void *array, size_t size)
{
	void *copy = gx_alloc(size);

	csr->device->fetch(csr->device, copy, array, size);
	return copy;
}

static void
fetch_table(GxCsr *csr, GxVertexTable *table)
{
	table->keys = fetch(csr, table->keys, table->count * sizeof(GxKey));
	table->numbers = fetch(csr, table->numbers, table->count * sizeof(uint32_t));
	table->positions = fetch(csr, table->positions, table->count * sizeof(uint32_t));
	for (GxIdDirectory *side = table->sides; side < table->sides + 2; side++)
		if (side->buckets > 0)
			side->slots = fetch(csr, side->slots, (side->buckets + 1) * sizeof(uint32_t));
}

static GxVertices
fetch_vertices(GxCsr *csr)
{
	GxVertices vertices = csr->vertices;
	GxVertexTable *added = fetch(csr, vertices.added, vertices.nadded * sizeof(GxVertexTable));

	fetch_table(csr, &vertices.base);
	for (uint32_t i = 0; i < vertices.nadded; i++)
		fetch_table(csr, &added[i]);
	vertices.added = added;
	return vertices;
}

/* The job's key for a value of a column. */
static GxKey
key_of(const GxCsr *csr, const FixtureRelation *relation, int column, GxKey value)
{
	if ((relation->schema.strings >> column & 1) == 0)
		return value;
	return gx_graph_key_of(&csr->keys, unit_graph_string(value));
}

static bool
row_belongs(const GxCsr *csr, const FixtureRelation *relation, uint32_t number, GxEdgeSet edges)
{
	const GxGraphRow *row = &relation->rows[number];
	int label = relation->vertices ? GX_TARGET : GX_LABEL;
	bool labelled = edges.nlabels == 0;

	for (uint32_t i = 0; i < edges.nlabels; i++)
		labelled |= label < relation->schema.columns && (row->nulls >> label & 1) == 0 &&
					key_of(csr, relation, label, row->key[label]) == edges.labels[i];
	return labelled && !relation->hidden[number] &&
		   (row->nulls & (relation->vertices ? 1 << GX_SOURCE : GX_GRAPH_ENDS)) == 0;
}

/* Lists vertex << 32 | neighbour once for each row behind it, in order. Returns how many. */
static uint32_t
expect_pairs(const GxCsr *csr, const GxVertices *vertices, const Fixture *fixture, GxEdgeSet edges,
			 GxDirection direction, uint64_t *pairs)
{
	const FixtureRelation *relation = &fixture->relations[edges.relation];
	int second = relation->vertices ? GX_SOURCE : GX_TARGET;
	uint32_t count = 0;

	for (uint32_t i = 0; i < relation->count; i++)
	{
		const GxKey *keys = relation->rows[i].key;
		uint64_t a;
		uint64_t b;

		if (!row_belongs(csr, relation, i, edges))
			continue;
		a = gx_vertex_find(vertices, 0, key_of(csr, relation, GX_SOURCE, keys[GX_SOURCE]));
		b = gx_vertex_find(vertices, fixture->flags != 0,
						   key_of(csr, relation, second, keys[second]));
		CHECK(a < vertices->count && b < vertices->count, "an id has no vertex");
		if (relation->vertices && a != b)
		{
			pairs[count++] = a << 32 | a;
			pairs[count++] = b << 32 | b;
		}
		else if (a == b && (direction >= GX_LOOPS || (edges.loops && direction != GX_ORIENTED)))
			pairs[count++] = a << 32 | a;
		else if (a != b)
		{
			if (direction == GX_OUT || direction == GX_EITHER ||
				(direction == GX_ORIENTED && a > b))
				pairs[count++] = a << 32 | b;
			if (direction == GX_IN || direction == GX_EITHER || (direction == GX_ORIENTED && a < b))
				pairs[count++] = b << 32 | a;
		}
	}
	gx_keys_sort((GxKey *) pairs, count);
	return count;
}

/* The tasks cover every entry once, in order within each level, at the level of its list. */
static void
check_tasks(const GxAdjacency *lists)
{
	uint32_t next[GX_LEVELS];
	uint64_t squares = 0;
	uint32_t max = 0;

	memcpy(next, lists->level_start, sizeof(next));
	for (uint32_t vertex = 0; vertex < lists->vertices; vertex++)
	{
		uint32_t degree = gx_degree(lists, vertex);
		int level = degree > GX_WARP_TASK ? 0 : degree > GX_THREAD_TASK ? 1 : 2;

		for (uint32_t entry = lists->offsets[vertex]; entry < lists->offsets[vertex + 1];)
		{
			GxTask task = lists->tasks[next[level]++];

			CHECK(task.vertex == vertex && task.begin == entry, "a task is out of place");
			entry = gx_task_end(lists, task);
			CHECK(entry - task.begin <= GX_BLOCK_TASK, "a task is too large");
		}
		squares += (uint64_t) degree * degree;
		max = GX_MAX(max, degree);
	}
	CHECK(memcmp(next, lists->level_start + 1, sizeof(next)) == 0, "some tasks are left over");
	CHECK(squares == lists->degree_squares && max == lists->max_degree, "wrong statistics");
}

/* Checks that the lists of so many vertices hold just some pairs. */
static void
check_lists(const GxLists *lists, uint32_t vertices, const uint64_t *pairs, uint32_t expected)
{
	uint32_t seen = 0;

	for (uint64_t vertex = 0; vertex < vertices; vertex++)
	{
		GxRange range = gx_lists_range(lists, vertex);

		for (uint32_t entry = range.begin; entry < range.end; entry++)
		{
			uint32_t first = seen;

			while (seen < expected && pairs[seen] == (vertex << 32 | gx_lists_entry(lists, entry)))
				seen++;
			CHECK(seen > first && seen - first == gx_lists_weight(lists, entry, entry + 1),
				  "entry %u of vertex %lu is wrong", entry - range.begin, vertex);
		}
	}
	CHECK(seen == expected, "the lists lack entries");
}

static void
check_overlay(GxCsr *csr, GxEdgeSet edges, GxDirection direction, const uint64_t *pairs,
			  uint32_t expected)
{
	const GxChanges *changes = gx_csr_changes(csr);
	GxGraphTuning usual = gx_graph_tuning;
	GxSettledGraph *settled = NULL;
	const GxAdjacency *base;
	GxLists lists = {0};

	if (changes == NULL)
		return;
	base = direction == GX_LOOPS ? gx_csr_members(gx_csr_base(csr), edges)
								 : gx_csr_adjacency(gx_csr_base(csr), edges, direction);
	if (direction == GX_MEMBERS)
	{
		CHECK(base->rows + gx_changed_loops(changes, edges) == expected, "wrong number of loops");
		return;
	}
	lists.neighbours = base->neighbours;
	lists.overlay = gx_overlay_open(changes, base, edges, direction);

	/* Half of the overlays lie on a copy that has some of the tiers. */
	gx_graph_tuning.settled_rows = unit_random(3) * unit_random(100);
	gx_graph_tuning.settling_work = 0;
	if (direction < GX_ORIENTED && unit_random(2) == 0 && (settled = gx_settled_open(csr)) != NULL)
		gx_settled_underlay(settled, base, edges, direction, &lists);
	gx_graph_tuning = usual;
	changes = settled != NULL && settled->since != NULL ? settled->since : changes;
	gx_lists_count_rows(&lists, base);

	/* The second time, the merged lists are found again. */
	for (int time = 0; time < 2; time++)
		check_lists(&lists, csr->vertices.count, pairs, expected);
	for (int i = 0; i < changes->nlayers; i++)
		layers_checked[changes->layers[i].kind]++;
	tiers_checked += csr->vertices.nadded > 1;
}

static void
check_adjacency(GxCsr *csr, const GxVertices *vertices, const Fixture *fixture, GxEdgeSet edges,
				GxDirection direction)
{
	GxAdjacency lists = *gx_csr_adjacency(csr, edges, direction);
	uint64_t *pairs = GX_NEW(uint64_t, 2 * fixture->relations[edges.relation].count);
	uint32_t expected = expect_pairs(csr, vertices, fixture, edges, direction, pairs);

	for (uint32_t i = 0; i < expected && direction == GX_MEMBERS; i++)
		pairs[i] &= UINT32_MAX;
	CHECK(lists.vertices == (direction == GX_MEMBERS ? 1 : vertices->count) &&
			  lists.rows == expected,
		  "direction %d has %u rows, not %u", direction, lists.rows, expected);
	lists.offsets = fetch(csr, lists.offsets, (lists.vertices + 1) * sizeof(uint32_t));
	lists.neighbours = fetch(csr, lists.neighbours, lists.entries * sizeof(uint32_t));
	lists.tasks = fetch(csr, lists.tasks, lists.level_start[GX_LEVELS] * sizeof(GxTask));
	if (lists.rows_before != NULL)
		lists.rows_before = fetch(csr, lists.rows_before, (lists.entries + 1) * sizeof(uint32_t));
	CHECK(lists.offsets[0] == 0 && lists.offsets[lists.vertices] == lists.entries, "bad offsets");
	check_lists(&(GxLists){lists.offsets, NULL, lists.neighbours, NULL, lists.rows_before},
				lists.vertices, pairs, expected);
	check_tasks(&lists);
	if (!csr->device->gpu && gx_csr_has_changes(csr) && direction != GX_ORIENTED &&
		!(direction == GX_MEMBERS && fixture->relations[edges.relation].vertices))
		check_overlay(csr, edges, direction, pairs, expected);
}

static void
check_vertices(const GxCsr *csr, const GxVertices *vertices, Case *test)
{
	if (!csr->device->gpu)
		test->nvertices = vertices->count;
	CHECK(vertices->count == test->nvertices, "the devices differ in their number of vertices");
	for (uint32_t vertex = 0; vertex < vertices->count; vertex++)
	{
		GxKey id = gx_vertex_id(vertices, vertex);
		int side = gx_vertex_side(vertices, vertex);
		uint32_t near = gx_vertex_find(vertices, side, (GxKey) ((uint64_t) id + 1));

		CHECK(gx_vertex_find(vertices, side, id) == vertex, "vertex %u is not found", vertex);
		CHECK(near == GX_NO_VERTEX || (uint64_t) gx_vertex_id(vertices, near) == (uint64_t) id + 1,
			  "an absent id is found");
		if (!csr->device->gpu)
			test->cpu_ids[vertex] = id;
		CHECK(test->cpu_ids[vertex] == id, "the devices number vertex %u differently", vertex);
	}
}

static void
check_graph(GxCsr *csr, void *arg)
{
	Case *test = arg;
	const Fixture *fixture = &test->fixture;
	GxVertices vertices = fetch_vertices(csr);

	csr->counts_rows = true;
	check_vertices(csr, &vertices, test);
	if (unit_brief())
	{
		check_adjacency(csr, &vertices, fixture, (GxEdgeSet){0}, GX_EITHER);
		return;
	}
	for (uint32_t r = 0; r < fixture->nrelations; r++)
	{
		const FixtureRelation *relation = &fixture->relations[r];

		for (int direction = relation->vertices ? GX_LOOPS : 0; direction <= GX_MEMBERS;
			 direction++)
		{
			GxKey labels[2];
			GxEdgeSet edges = {r, unit_random(2) * unit_random(3), labels, unit_random(2)};

			for (int i = 0; i < 2; i++)
				labels[i] = key_of(csr, relation, relation->vertices ? GX_TARGET : GX_LABEL,
								   unit_random(LABELS + 1));
			edges.nlabels = gx_keys_sort_unique(labels, edges.nlabels);
			check_adjacency(csr, &vertices, fixture, edges, direction);
		}
	}
}

static void
run_case(Case *test)
{
	size_t ends = 0;

	for (uint32_t r = 0; r < test->fixture.nrelations; r++)
		ends += 2 * test->fixture.relations[r].count;
	test->cpu_ids = GX_NEW(GxKey, ends);
	fixture_finish(&test->fixture);
	fixture_run(&test->fixture, check_graph, test);
	for (int i = 0; i < test->more_snapshots; i++)
	{
		fixture_next_snapshot(&test->fixture);
		fixture_run(&test->fixture, check_graph, test);
	}
}

/* Whether copies take their changes from layers. The CPU goes first, so the GPU finds those. */
static void
use_layers(bool wanted)
{
	gx_graph_tuning.layered_rows = wanted ? 0 : UINT64_MAX;
}

/* Ids that are dense, spaced, scattered over all of int64, or at both of its ends. */
static GxKey
random_id(int spread, uint64_t ids)
{
	uint64_t n = unit_random(unit_random(ids) + 1);

	if (spread < 2)
		return (GxKey) (spread == 0 ? n : n * 1000) - 5;
	return (GxKey) (spread == 2 ? gx_mix(n) : (uint64_t) INT64_MAX - ids / 4 + n);
}

static void
fill_relation(FixtureRelation *relation, int spread, uint64_t ids, bool strings)
{
	uint64_t count = unit_random(unit_random(3) == 0 ? 12 : 900);
	uint64_t hidden = unit_random(3) * unit_random(50);
	int label = relation->vertices ? GX_TARGET : GX_LABEL;

	relation->schema.columns = relation->vertices ? 2 : 2 + unit_random(2);
	relation->schema.strings = strings ? (1 << relation->schema.columns) - 1 : 0;
	for (uint64_t i = 0; i < count; i++)
	{
		GxGraphRow *row;

		fixture_add(relation, random_id(spread, ids + i / 8), random_id(spread, ids + i / 8),
					unit_random(100) < hidden);
		row = &relation->rows[i];
		if (label < relation->schema.columns)
			row->key[label] = unit_random(LABELS);
		if (unit_random(20) == 0)
			row->nulls = unit_random(1 << relation->schema.columns);
	}
}

static void
random_graphs(void)
{
	int rounds = (unit_stream() == NULL ? 400 : 60) * unit_scale();

	for (int round = 0; round < rounds; round++)
	{
		Case test = {{.nrelations = 1 + unit_random(FIXTURE_RELATIONS)}};
		uint64_t ids = 1 + unit_random(unit_random(300));
		int spread = unit_random(4);
		bool strings = unit_random(5) == 0;

		test.fixture.flags = unit_random(4) == 0 ? GX_GRAPH_BIPARTITE : 0;
		use_layers(round % 3 != 2);
		test.more_snapshots = round % 4 == 0 ? 6 + round % 16 : 0;
		for (uint32_t r = 0; r < test.fixture.nrelations; r++)
		{
			test.fixture.relations[r].vertices = r == 1;
			fill_relation(&test.fixture.relations[r], spread, ids, strings);
		}
		run_case(&test);
	}
	for (int kind = 0; kind <= GX_LAYER_FLIPPED; kind++)
		CHECK(layers_checked[kind] > 0, "no overlay had a layer of kind %d", kind);
}

/* Each small segment brings vertices of its own, in a tier of its own. */
static void
vertices_in_tiers(void)
{
	for (int round = 0; round < 40 && tiers_checked < 12; round++)
	{
		Case test = {{.nrelations = 1}, .more_snapshots = 2};
		FixtureRelation *relation = test.fixture.relations;

		for (int i = 0; i < 3000; i++)
			fixture_add(relation, unit_random(i / 3 + 1), i / 3, unit_random(50) == 0);
		relation->schema.strings = round % 2 * GX_GRAPH_ENDS;
		run_case(&test);
	}
	CHECK(tiers_checked > 0, "no graph had several tiers of vertices");
}

/*
 * Several runs and pieces of ids, of a first build and of a patch, from rows that come in slices.
 */
static void
graphs_in_pieces(void)
{
	for (int round = 0; round < (unit_brief() ? 2 : 8 * unit_scale()); round++)
	{
		Case test = {{.nrelations = 1, .flags = round % 3 == 2 ? GX_GRAPH_BIPARTITE : 0}};
		int spread = (round + 1) % 4;
		uint64_t ids = 1 + unit_random(2000);

		use_layers(round % 2 == 0);
		for (int i = 0; i < (unit_brief() ? 400 : 4000); i++)
			fixture_add(test.fixture.relations, random_id(spread, i % 3 == 0 ? 2 : ids),
						random_id(spread, ids), unit_random(2) == 0);
		run_case(&test);
	}
}

static void
beyond_the_memory_limit(void)
{
	fixture_under_limit(4096, graphs_in_pieces);
}

/* Hubs on both sides of each level's bound. */
static void
hubs_cross_every_level(void)
{
	static const int degrees[] = {8, 9, 64, 65, 2048, 2049, 4096, 5000};
	Case test = {{.nrelations = 1}};

	for (int hub = 0; hub < 8; hub++)
		for (int i = 0; i < degrees[hub]; i++)
			fixture_add(test.fixture.relations, -1 - hub, i, false);
	run_case(&test);
}

/* More changes than the first scan for them has room for. */
static void
most_rows_hidden(void)
{
	Case test = {{.nrelations = 1}};

	for (int i = 0; i < 300000; i++)
		fixture_add(test.fixture.relations, unit_random(3000), unit_random(3000), i % 8 > 0);
	run_case(&test);
}

static void
check_order(GxCsr *csr, void *arg)
{
	const GxAdjacency *lists = gx_csr_adjacency(csr, (GxEdgeSet){0}, GX_EITHER);
	const uint32_t *offsets = fetch(csr, lists->offsets, (lists->vertices + 1) * sizeof(uint32_t));

	for (uint32_t v = 2; v <= lists->vertices; v++)
		CHECK(offsets[v] - offsets[v - 1] <= offsets[v - 1] - offsets[v - 2], "degrees rise at %u",
			  v);
}

static void
remember_base(GxCsr *csr, void *arg)
{
	const GxKey **keys = (const GxKey **) arg + csr->device->gpu;

	CHECK(*keys == NULL || *keys == csr->vertices.base.keys, "the base was built again");
	*keys = csr->vertices.base.keys;
}

/* A job with one more small segment finds the numbering of the job before it. */
static void
writes_keep_the_base(void)
{
	Fixture fixture = {.nrelations = 1};
	const GxKey *keys[2] = {NULL, NULL};
	const GxGraphRequest *request;
	GxRelationPart *part;

	for (int a = 0; a < 60; a++)
		for (int b = 0; b < a / 2; b++)
			fixture_add(fixture.relations, a, b, false);
	fixture.large = fixture.relations[0].count - 40;
	fixture_finish(&fixture);
	request = fixture.job.request;
	part = (GxRelationPart *) GX_SPAN(GxRelationPart, request,
									  GX_SPAN(GxRelation, request, request->relations)->parts);
	fixture_run(&fixture, remember_base, keys);
	part->nsegments = 1;
	fixture_run(&fixture, remember_base, keys);
	fixture_run(&fixture, check_order, NULL);
}

static void
read_all(GxCsr *csr, void *arg)
{
	uint64_t count;

	if (!csr->device->gpu && gx_csr_has_changes(csr))
		gx_csr_changes(csr);
	gx_count_shape(csr, (GxEdgeSet){0}, &(GxShape){GX_SHAPE_BICLIQUE, 2}, &count);
}

static void
damage_is_survived(void)
{
	int noticed = 0;

	for (int round = 0; round < 60 * unit_scale(); round++)
	{
		Fixture fixture = {.nrelations = 1};
		const GxBlob *blob;
		GxError error;

		for (int i = 0; i < 200; i++)
			fixture_add(fixture.relations, random_id(round % 4, 40), random_id(round % 4, 40),
						i % 9 == 0);
		fixture_finish(&fixture);
		blob = &fixture.job.segments[0].data;
		for (int i = 0; i < 3; i++)
			((uint8_t *) blob->bytes)[unit_random(blob->size)] ^= 1 << unit_random(8);
		error = fixture_try(&fixture, round % 3 == 0 ? unit_stream() : NULL, read_all, NULL);
		CHECK(error == GX_OK || error == GX_ERROR_CORRUPT, "damage gave error %d", error);
		noticed += error == GX_ERROR_CORRUPT;
	}
	CHECK(noticed > 0, "no damage was noticed");
}

static void
damage_is_survived_in_slices(void)
{
	fixture_under_limit(4096, damage_is_survived);
}

int
main(void)
{
	if (unit_stream() != NULL)
		RUN(beyond_the_memory_limit);
	if (unit_brief())
		return unit_finish();
	RUN(random_graphs);
	RUN(vertices_in_tiers);
	RUN(hubs_cross_every_level);
	RUN(most_rows_hidden);
	RUN(writes_keep_the_base);
	RUN(damage_is_survived);
	if (unit_stream() != NULL)
		RUN(damage_is_survived_in_slices);
	return unit_finish();
}
