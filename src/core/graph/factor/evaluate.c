/*
 * evaluate.c
 *	  Computes a formula's factors on a device, each once, and adds up its terms.
 *
 * Values stay in scratch until the formula is done. What a sum needs only for itself is allocated
 * after them, and released at once. Nothing waits for the device until the totals are fetched.
 */
#include "core/graph/factor/device.h"

/* A thread's items wait for each other's searches, so it has one until the teams fill a GPU. */
#define MANY_TEAMS 1024
#define ITEMS_PER_THREAD 4

#define MAX_KEPT 512
#define KEPT_ALIGNMENT 256

typedef enum Form
{
	BY_VERTEX,
	BY_ENTRY,
	AS_TABLE,
	AS_TYPES,
	AS_TYPES_BOTH_WAYS
} Form;

/* It has no padding, so that memcmp compares it. */
typedef struct Name
{
	const uint32_t *neighbours;
	GxFactor factors[GX_LOCAL_PLANES];
	uint64_t form;
} Name;

typedef struct GxKeptProduct
{
	Name name;
	void *values;
} GxKeptProduct;

static void compute(GxFormula *formula, GxFactor factor);

static GxTeams
teams_for(uint32_t items)
{
	uint32_t most = GX_CEIL_DIV(items, GX_TEAM_THREADS);

	return (GxTeams){GX_MIN(most, GX_MAX(most / ITEMS_PER_THREAD, MANY_TEAMS)), GX_TEAM_THREADS};
}

static uint64_t *
new_values(const GxFormula *formula, size_t count)
{
	return gx_csr_zeros(gx_formula_device(formula), count * sizeof(uint64_t));
}

/* Room for a product, which may be known to be there already. */
static void *
space_for(GxFormula *formula, Name name, size_t size, bool *known)
{
	void *space = formula->space;

	*known = true;
	for (const GxKeptProduct *kept = formula->kept; kept < formula->kept + formula->nkept; kept++)
		if (memcmp(&kept->name, &name, sizeof(name)) == 0)
			return kept->values;
	*known = false;
	size = GX_ROUND_UP(size, KEPT_ALIGNMENT);
	if (size > formula->space_left || formula->nkept == MAX_KEPT)
		return GX_SCRATCH(gx_formula_device(formula), uint8_t, size);
	formula->kept[formula->nkept++] = (GxKeptProduct){name, space};
	formula->space += size;
	formula->space_left -= size;
	return space;
}

bool
gx_is_plain(const GxFactorGraph *graph)
{
	gx_for_each_vertex(a, graph->vertices)
		gx_for_each_vertex(b, graph->vertices)
			if ((a == b ? graph->vertex[a] : graph->edge[a][b]) > GX_ONE)
				return false;
	return true;
}

/* The counter of cliques is faster than the general sum, where it serves. */
static bool
is_plain_triangle(const GxFactorNode *node, int arity)
{
	return node->kind == GX_SUM_CLIQUE && node->arity == arity &&
		   gx_popcount(node->graph->vertices) == 3 && gx_is_plain(node->graph);
}

static const GxAdjacency *
lists_without_loops(const GxFormula *formula, int number)
{
	GxEdgeRoute route = formula->run->query.routes[number];

	route.edges.loops = false;
	return gx_csr_adjacency(formula->run->csr, route.edges, route.direction);
}

static GxCheck
check_of(const GxFormula *formula, const GxFactorNode *node)
{
	GxCheck check = {.absent = node->link == GX_LINK_ABSENT};

	if (node->kind == GX_FACTOR_TEST)
		return formula->tests[node->argument];
	check.lists = formula->lists[node->argument];
	if (node->link == GX_LINK_MULTIPLIES)
		check.multiplies =
			gx_lists_count_rows(&check.lists, formula->run->adjacencies[node->argument]);
	return check;
}

static void
pass_vertices(const GxFormula *formula, GxVertexPass pass, GxFactor factor)
{
	const GxFactorNode *node = &formula->nodes[factor];

	pass.vertices = formula->vertices;
	for (; pass.nparts < node->nparts; pass.nparts++)
		pass.parts[pass.nparts] = formula->values[node->parts[pass.nparts]];
	gx_run_teams(formula, GX_STEP_pass_vertices, &pass, teams_for(pass.vertices));
}

const uint64_t *
gx_vertex_weights(GxFormula *formula, GxFactor factor)
{
	uint64_t *products;
	bool known;

	if (formula->nodes[factor].nparts <= 1)
		return formula->values[factor];
	products = space_for(formula, (Name){NULL, {factor}, BY_VERTEX},
						 formula->vertices * sizeof(uint64_t), &known);
	if (!known)
		pass_vertices(formula, (GxVertexPass){.products = products}, factor);
	return products;
}

static void
pass_entries(GxFormula *formula, GxEntryPass *pass, const GxAdjacency *lists, GxFactor edge,
			 GxFactor target)
{
	pass->lists = (GxMatrix){lists->offsets, lists->neighbours};
	pass->entries = lists->entries;
	pass->oriented = (GxMatrix){formula->oriented->offsets, formula->oriented->neighbours};
	pass->vertices = formula->run->csr->vertices;
	pass->targets = gx_vertex_weights(formula, target);
	for (; pass->nparts < formula->nodes[edge].nparts; pass->nparts++)
	{
		GxFactor factor = formula->nodes[edge].parts[pass->nparts];
		const GxFactorNode *node = &formula->nodes[factor];
		GxEdgePart *part = &pass->parts[pass->nparts];

		*part = (GxEdgePart){node->kind, node->link, node->flipped};
		if (node->kind == GX_FACTOR_ROUTE)
			part->check = check_of(formula, node);
		else if (is_plain_triangle(node, 2))
			part->support = formula->values[factor];
		else if (node->kind == GX_SUM_CLIQUE)
			part->table = formula->values[node->flipped ? node->reverse : factor];
	}
	gx_run_teams(formula, GX_STEP_pass_entries, pass, teams_for(lists->entries));
}

const uint64_t *
gx_entry_weights(GxFormula *formula, const GxAdjacency *lists, GxFactor edge, GxFactor target)
{
	Name name = {lists->neighbours, {edge, target}, BY_ENTRY};
	uint64_t *weights;
	bool known;

	if (edge == GX_ONE && target == GX_ONE)
		return NULL;
	weights = space_for(formula, name, (lists->entries + (size_t) 1) * sizeof(uint64_t), &known);
	if (!known)
		pass_entries(formula, &(GxEntryPass){.weights = weights, .stride = 1}, lists, edge, target);
	return weights;
}

const uint64_t *
gx_edge_table(GxFormula *formula, GxFactor edge)
{
	size_t size = gx_table_cell(formula->oriented->entries, false) * sizeof(uint64_t);
	bool known;
	uint64_t *table = space_for(formula, (Name){NULL, {edge}, AS_TABLE}, size, &known);

	for (int from_earlier = 0; from_earlier <= 1 && !known; from_earlier++)
		pass_entries(formula, &(GxEntryPass){.weights = table + from_earlier, .stride = 2},
					 formula->oriented, from_earlier ? gx_factor_reverse(formula, edge) : edge,
					 GX_ONE);
	return table;
}

const uint8_t *
gx_entry_types(GxFormula *formula, const GxAdjacency *lists, const GxFactor *planes, uint32_t count,
			   bool both_ways)
{
	Name name = {lists->neighbours, .form = both_ways ? AS_TYPES_BOTH_WAYS : AS_TYPES};
	GxCsrDevice *device = gx_formula_device(formula);
	bool plain = true;
	uint8_t *types;
	bool known;

	for (uint32_t plane = 0; plane < count; plane++)
		plain &= (name.factors[plane] = planes[plane]) == GX_ONE;
	if (plain)
		return NULL;
	types = space_for(formula, name, lists->entries, &known);
	if (!known)
		device->zero(device, types, lists->entries);
	for (uint32_t plane = 0; plane < count && !known; plane++)
		for (int back = 0; back <= both_ways; back++)
			pass_entries(
				formula,
				&(GxEntryPass){.types = types, .bit = 1 << (plane + back * GX_LOCAL_PLANES)}, lists,
				back ? gx_factor_reverse(formula, planes[plane]) : planes[plane], GX_ONE);
	return types;
}

const GxAdjacency *
gx_lists_of_factor(GxFormula *formula, GxFactor *edge)
{
	const GxFactorNode whole = formula->nodes[*edge];
	const GxAdjacency *shortest = formula->either;
	int chosen = -1;

	for (int i = 0; i < whole.nparts; i++)
	{
		const GxFactorNode *part = &formula->nodes[whole.parts[i]];
		const GxAdjacency *lists = part->kind == GX_FACTOR_ROUTE && part->link == GX_LINK_PRESENT
									   ? lists_without_loops(formula, part->argument)
									   : NULL;

		if (lists != NULL && lists->entries <= shortest->entries && !lists->spilled)
		{
			shortest = lists;
			chosen = i;
		}
	}
	*edge = GX_ONE;
	for (int i = 0; i < whole.nparts; i++)
		if (i != chosen)
			*edge = gx_factor_multiply(formula, *edge, whole.parts[i]);
	return shortest;
}

static void
sum_edge(GxFormula *formula, const GxFactorGraph *graph, uint64_t *values)
{
	int leaf = gx_lowest_bit(graph->vertices & ~GX_ONLY(graph->marked[0]));
	GxFactor edge = graph->edge[graph->marked[0]][leaf];
	const GxAdjacency *lists = gx_lists_of_factor(formula, &edge);

	if (edge == GX_ONE && graph->vertex[leaf] == GX_ONE)
		pass_vertices(formula, (GxVertexPass){.offsets = lists->offsets, .products = values},
					  GX_ONE);
	else
		pass_entries(formula, &(GxEntryPass){.sums = values}, lists, edge, graph->vertex[leaf]);
}

static void
compute_parts(GxFormula *formula, GxFactor factor)
{
	for (int i = 0; i < formula->nodes[factor].nparts; i++)
		compute(formula, formula->nodes[factor].parts[i]);
}

static void
compute_inputs(GxFormula *formula, const GxFactorGraph *graph)
{
	gx_for_each_vertex(a, graph->vertices)
		gx_for_each_vertex(b, graph->vertices & GX_FIRST_VERTICES(a + 1))
			compute_parts(formula, a == b ? graph->vertex[a] : graph->edge[a][b]);
}

/* Adds a sum to a total, or else to zeroed values. */
static void
run_sum(GxFormula *formula, GxFactor factor, GxTotal *total, uint64_t *values)
{
	const GxFactorGraph *graph = formula->nodes[factor].graph;
	GxFactorKind kind = formula->nodes[factor].kind;
	GxCsrDevice *device = gx_formula_device(formula);
	size_t mark;

	compute_inputs(formula, graph);
	mark = device->mark(device);
	if (kind == GX_SUM_VERTEX)
		pass_vertices(formula, (GxVertexPass){.total = total},
					  graph->vertex[gx_lowest_bit(graph->vertices)]);
	else if (kind == GX_SUM_EDGE)
		sum_edge(formula, graph, values);
	else if (kind == GX_SUM_WEDGES)
		gx_sum_wedges(formula, graph, total);
	else if (kind == GX_SUM_CYCLE || kind == GX_SUM_TREE)
		gx_sum_walks(formula, graph, kind == GX_SUM_CYCLE, values);
	else if (is_plain_triangle(&formula->nodes[factor], 1))
		pass_vertices(
			formula,
			(GxVertexPass){.counts = gx_count_support(formula->run->csr, formula->oriented, true),
						   .coefficient = 2,
						   .products = values},
			GX_ONE);
	else
		gx_sum_locally(formula, factor, total, values, NULL);
	device->release(device, mark);
}

/* Computes a factor of a vertex or an edge, if it is one that has values. */
static void
compute(GxFormula *formula, GxFactor factor)
{
	const GxFactorNode node = formula->nodes[factor];
	const GxAdjacency *lists = formula->oriented;
	uint64_t *values;

	if (node.flipped)
		compute(formula, node.reverse);
	if (node.flipped || (node.arity == 2 && node.graph == NULL) || formula->values[factor] != NULL)
		return;
	if (is_plain_triangle(&node, 2))
	{
		formula->values[factor] = gx_count_support(formula->run->csr, lists, false);
		return;
	}
	values =
		new_values(formula, node.arity == 1 ? formula->vertices : gx_table_cell(lists->entries, 0));
	if (node.graph != NULL)
		run_sum(formula, factor, NULL, values);
	else
		pass_vertices(
			formula,
			(GxVertexPass){.tests = true, .check = check_of(formula, &node), .products = values},
			GX_ONE);
	formula->values[factor] = values;
}

/* The homomorphisms of a plain clique, from their own counter. Returns false for any other sum. */
static bool
count_clique(const GxFormula *formula, const GxFactorNode *node, uint64_t *count)
{
	GxShape shape = {GX_SHAPE_CLIQUE, (uint32_t) gx_popcount(node->graph->vertices)};

	if (node->kind != GX_SUM_CLIQUE || !gx_is_plain(node->graph) ||
		gx_dominating_vertices(node->graph) != node->graph->vertices ||
		!gx_count_shape(formula->run->csr, formula->edges, &shape, count))
		return false;
	*count *= gx_shape_automorphisms(&shape);
	return true;
}

/* The edges among the three other vertices of a plain pair, or -1 for any other sum. */
static int
edges_between_pair(const GxFactorNode *node)
{
	int ends = 0;

	if (node->kind != GX_SUM_PAIR || gx_popcount(node->graph->vertices) != 5 ||
		!gx_is_plain(node->graph))
		return -1;
	gx_for_each_vertex(vertex, node->graph->vertices)
		ends += gx_popcount(gx_factor_neighbours(node->graph, (int) vertex));
	return ends / 2 - 6;
}

/* The value of each of a sum's terms, without its coefficient. */
static uint64_t *
count_terms(GxFormula *formula, const GxFactorSum *sum)
{
	GxCsrDevice *device = gx_formula_device(formula);
	size_t size = (sum->nterms + 1) * sizeof(GxTotal);
	GxTotal *totals = gx_csr_zeros(device, size);
	GxTotal *fetched = gx_alloc(size);
	uint64_t *counts = GX_NEW_ZERO(uint64_t, sum->nterms + 1);
	GxTotal *pairs[3] = {NULL};

	/* The pair with one such edge yields those with none and two as well. */
	for (int i = 0; i < sum->nterms; i++)
		if (edges_between_pair(&formula->nodes[sum->terms[i].factor]) >= 0)
			pairs[edges_between_pair(&formula->nodes[sum->terms[i].factor])] = &totals[i];
	for (int i = 0; i < sum->nterms; i++)
	{
		GxFactor factor = sum->terms[i].factor;

		if (pairs[1] == &totals[i])
			gx_sum_locally(formula, factor, pairs[1], NULL, (GxTotal *[]){pairs[0], pairs[2]});
		else if ((pairs[1] == NULL || edges_between_pair(&formula->nodes[factor]) < 0) &&
				 !count_clique(formula, &formula->nodes[factor], &counts[i]))
			run_sum(formula, factor, &totals[i], NULL);
	}
	device->fetch(device, fetched, totals, size);
	for (int i = 0; i < sum->nterms; i++)
		counts[i] += gx_total_sum(&fetched[i]);
	return counts;
}

static bool
start(GxFormula *formula)
{
	const GxFactorSum *sum = &formula->bound;
	uint64_t bound = 0;
	uint64_t *counts;

	/* Only products are added from here on, and those have no values. */
	formula->values = GX_NEW_ZERO(const void *, formula->nnodes);
	formula->kept = GX_NEW(GxKeptProduct, MAX_KEPT);
	formula->space = GX_SCRATCH(gx_formula_device(formula), uint8_t, formula->space_left);
	if (sum->nterms == 0)
		return true;
	counts = count_terms(formula, sum);
	for (int i = 0; i < sum->nterms; i++)
		bound = gx_saturating_add(
			bound, gx_saturating_multiply(counts[i], (uint64_t) sum->terms[i].coefficient));
	return bound != GX_SATURATED;
}

bool
gx_formula_count(GxFormula *formula, uint64_t *count)
{
	uint64_t *counts;

	if (!start(formula))
		return false;
	counts = count_terms(formula, &formula->count);
	for (int i = 0; i < formula->count.nterms; i++)
		*count += counts[i] * (uint64_t) formula->count.terms[i].coefficient;
	*count /= formula->divisor;
	return !formula->failed;
}

bool
gx_formula_count_groups(GxFormula *formula, uint64_t *by_root)
{
	const GxFactorSum *sum = &formula->count;

	if (!start(formula))
		return false;
	for (const GxFactorTerm *term = sum->terms; term < sum->terms + sum->nterms; term++)
	{
		compute_parts(formula, term->factor);
		pass_vertices(
			formula,
			(GxVertexPass){.products = by_root, .coefficient = (uint64_t) term->coefficient},
			term->factor);
	}
	if (formula->divisor > 1)
		pass_vertices(formula, (GxVertexPass){.products = by_root, .divisor = formula->divisor},
					  GX_ONE);
	return !formula->failed;
}

uint32_t
gx_formula_last_group(GxFormula *formula, const uint64_t *by_root, uint64_t least)
{
	GxCsrDevice *device = gx_formula_device(formula);
	GxVertexPass pass = {formula->vertices, 1, {by_root}, .least = least};

	pass.end = gx_csr_zeros(device, sizeof(uint32_t));
	gx_run_teams(formula, GX_STEP_pass_vertices, &pass, teams_for(pass.vertices));
	return gx_csr_fetch(device, pass.end);
}
