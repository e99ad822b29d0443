/*
 * formula.c
 *	  Keeps a formula's factors, each once (hash consing).
 */
#include "core/graph/factor/formula.h"

#include <math.h>

#define MAX_NODES 4000
#define NODES_AT_ONCE 64

/* What it takes to refine a coloring, for each pair of its vertices. */
#define PAIR_MICROSECONDS 0.03

void
gx_formula_init(GxFormula *formula)
{
	formula->nodes = GX_NEW_ZERO(GxFactorNode, NODES_AT_ONCE);
	formula->nodes[GX_ONE] = (GxFactorNode){.reverse = GX_ONE, .largest = 1};
	formula->nnodes = GX_ONE + 1;
}

static GxFactor
add_node(GxFormula *formula, GxFactorNode node)
{
	GxFactor factor = (GxFactor) formula->nnodes;

	formula->failed |= factor == MAX_NODES;
	if (formula->failed)
		return GX_ONE;
	if (factor % NODES_AT_ONCE == 0)
		formula->nodes = gx_realloc(formula->nodes, (factor + NODES_AT_ONCE) * sizeof(node));
	if (node.kind != GX_FACTOR_PRODUCT)
	{
		node.parts[node.nparts++] = factor;
		node.reverse = factor;
	}
	formula->nodes[formula->nnodes++] = node;
	return factor;
}

/* Adds the reverse of a factor that is not symmetric. */
static void
add_reverse(GxFormula *formula, GxFactor factor, GxFactorNode node)
{
	GxFactor reverse = add_node(formula, node);

	formula->nodes[factor].reverse = reverse;
	formula->nodes[reverse].reverse = factor;
}

GxFactor
gx_factor_atom(GxFormula *formula, GxFactorKind kind, int argument, GxLinkKind link)
{
	GxFactorNode node = {.kind = kind, .arity = kind < GX_FACTOR_ROUTE ? 1 : 2, .largest = 1};
	bool counts_rows =
		kind == GX_FACTOR_TEST ? formula->tests[argument].multiplies : link == GX_LINK_MULTIPLIES;
	GxFactor factor;

	for (int known = GX_ONE; known < formula->nnodes; known++)
		if (formula->nodes[known].kind == kind && formula->nodes[known].argument == argument &&
			formula->nodes[known].link == link && !formula->nodes[known].flipped)
			return (GxFactor) known;
	node.argument = argument;
	node.link = link;
	if (counts_rows)
		node.largest = 2.0 * (double) formula->run->csr->rows + 2;
	factor = add_node(formula, node);
	if (kind == GX_FACTOR_ROUTE)
		node.argument = formula->run->query.routes[argument].reverse;
	else
		node.flipped = node.arity == 2;
	if (node.flipped || node.argument != argument)
		add_reverse(formula, factor, node);
	return factor;
}

static void
add_part(GxFormula *formula, GxFactorNode *product, GxFactor part)
{
	int place = product->nparts;

	/* A factor that is 0 or 1 is its own square. */
	for (int i = 0; i < product->nparts && gx_factor_is_boolean(formula, part); i++)
		if (product->parts[i] == part)
			return;
	formula->failed |= place == GX_MAX_PARTS;
	if (formula->failed)
		return;
	for (; place > 0 && product->parts[place - 1] > part; place--)
		product->parts[place] = product->parts[place - 1];
	product->parts[place] = part;
	product->nparts++;
	product->hash += gx_mix(part);
	product->largest *= formula->nodes[part].largest;
	product->arity = formula->nodes[part].arity;
}

static GxFactor
find_product(GxFormula *formula, const GxFactorNode *product)
{
	if (product->nparts <= 1)
		return product->nparts == 0 ? GX_ONE : product->parts[0];
	for (int factor = GX_ONE; factor < formula->nnodes; factor++)
		if (formula->nodes[factor].hash == product->hash &&
			memcmp(formula->nodes[factor].parts, product->parts, sizeof(product->parts)) == 0)
			return (GxFactor) factor;
	return add_node(formula, *product);
}

GxFactor
gx_factor_multiply(GxFormula *formula, GxFactor a, GxFactor b)
{
	GxFactorNode product = {.largest = 1};

	for (int i = 0; i < formula->nodes[a].nparts; i++)
		add_part(formula, &product, formula->nodes[a].parts[i]);
	for (int i = 0; i < formula->nodes[b].nparts; i++)
		add_part(formula, &product, formula->nodes[b].parts[i]);
	return find_product(formula, &product);
}

GxFactor
gx_factor_reverse(GxFormula *formula, GxFactor factor)
{
	GxFactorNode product = {.largest = 1};

	for (int i = 0; i < formula->nodes[factor].nparts; i++)
		add_part(formula, &product, formula->nodes[formula->nodes[factor].parts[i]].reverse);
	return find_product(formula, &product);
}

GxFactor
gx_factor_support(GxFormula *formula, GxFactor factor)
{
	GxFactorNode product = {.largest = 1};

	for (int i = 0; i < formula->nodes[factor].nparts; i++)
		if (gx_factor_is_boolean(formula, formula->nodes[factor].parts[i]))
			add_part(formula, &product, formula->nodes[factor].parts[i]);
	return find_product(formula, &product);
}

void
gx_factor_link(GxFormula *formula, GxFactorGraph *graph, int from, int to, GxFactor factor)
{
	graph->edge[from][to] = gx_factor_multiply(formula, graph->edge[from][to], factor);
	graph->edge[to][from] = gx_factor_reverse(formula, graph->edge[from][to]);
}

void
gx_color_factors(GxColoring *coloring, const GxFactorGraph *graph)
{
	coloring->vertices = graph->vertices;
	gx_for_each_vertex(a, graph->vertices)
	{
		coloring->vertex[a] = graph->vertex[a];
		gx_for_each_vertex(b, graph->vertices)
			coloring->pair[a][b] = gx_mix(graph->edge[a][b]);
	}
	for (int i = 0; i < graph->nmarked; i++)
		coloring->vertex[graph->marked[i]] += (uint64_t) (i + 1) << 32;
}

static void
spend_on(GxFormula *formula, const GxFactorGraph *graph, int colorings)
{
	int count = gx_popcount(graph->vertices);

	formula->allowed -= PAIR_MICROSECONDS * count * count * colorings;
	formula->failed |= formula->allowed < 0;
}

uint64_t
gx_factor_fingerprint(GxFormula *formula, const GxFactorGraph *graph)
{
	GxColoring coloring;

	spend_on(formula, graph, 2);
	gx_color_factors(&coloring, graph);
	return gx_fingerprint(&coloring);
}

bool
gx_factor_isomorphic(GxFormula *formula, const GxFactorGraph *a, const GxFactorGraph *b)
{
	GxColoring colorings[2];

	spend_on(formula, a, 2);
	gx_color_factors(&colorings[0], a);
	gx_color_factors(&colorings[1], b);
	return gx_isomorphic(&colorings[0], &colorings[1]);
}

/* Each vertex that is summed out is in some list. */
static double
largest_sum(const GxFormula *formula, const GxFactorGraph *graph, int arity)
{
	double largest = pow(formula->either->max_degree + 1.0, gx_popcount(graph->vertices) - arity);

	gx_for_each_vertex(a, graph->vertices)
	{
		largest *= formula->nodes[graph->vertex[a]].largest;
		gx_for_each_vertex(b, gx_factor_neighbours(graph, (int) a) & GX_FIRST_VERTICES(a))
			largest *= formula->nodes[graph->edge[a][b]].largest;
	}
	return GX_MAX(largest, 2);
}

static GxFactorNode
sum_node(GxFormula *formula, GxFactorKind kind, const GxFactorGraph *graph)
{
	GxFactorNode node = {.kind = kind, .hash = gx_factor_fingerprint(formula, graph)};

	node.arity = kind == GX_SUM_PAIR || kind == GX_SUM_WEDGES ? 0 : graph->nmarked;
	node.largest = largest_sum(formula, graph, node.arity);
	return node;
}

GxFactor
gx_factor_sum(GxFormula *formula, GxFactorKind kind, const GxFactorGraph *graph)
{
	GxFactorNode node = sum_node(formula, kind, graph);
	GxFactorGraph *graphs;
	GxFactor factor;

	for (int known = GX_ONE; known < formula->nnodes; known++)
		if (formula->nodes[known].hash == node.hash && formula->nodes[known].kind == kind &&
			gx_factor_isomorphic(formula, formula->nodes[known].graph, graph))
			return (GxFactor) known;
	node.graph = graphs = GX_NEW(GxFactorGraph, 2);
	graphs[0] = graphs[1] = *graph;
	factor = add_node(formula, node);
	graphs[1].marked[0] = graph->marked[1];
	graphs[1].marked[1] = graph->marked[0];
	if (node.arity == 2 && !gx_factor_isomorphic(formula, &graphs[0], &graphs[1]))
	{
		node = sum_node(formula, kind, &graphs[1]);
		node.graph = &graphs[1];
		node.flipped = true;
		add_reverse(formula, factor, node);
	}
	return factor;
}
