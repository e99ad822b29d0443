/*
 * cost.c
 *	  Estimates a formula's time and memory from the totals of the graph's lists.
 */
#include "core/graph/factor/device.h"

#include <math.h>

/* The arrays by entry that one sum may make for itself, as a rule. */
#define PASSING_ARRAYS 6

/* The most bytes of those that are kept for other sums. */
#define KEPT_BYTES ((double) (256 << 20))

typedef struct Estimate
{
	const GxFormula *formula;
	bool *seen;		/* by factor */
	double steps;	/* launches */
	double work;	/* in the unit of GxCosts */
	double kept;	/* bytes of values */
	double passing; /* and the most that one sum needs besides */
	double arrays;	/* by entry, that all the sums make */
} Estimate;

static void add_factor(Estimate *estimate, GxFactor factor);

/* The words of a row, for a root that has been reached by an edge. */
static double
row_words(const GxAdjacency *lists)
{
	return 1 + (double) lists->degree_squares / GX_MAX(lists->entries, 1) / 32;
}

/* The planes have a row for each entry of some lists, and a column for each of others. */
static double
plane_bytes(const Estimate *estimate, const GxAdjacency *rows, const GxAdjacency *columns)
{
	int teams = gx_formula_device(estimate->formula)->gpu ? 8 : gx_thread_count();

	return GX_LOCAL_PLANES * (rows->max_degree + 128.0) * (columns->max_degree + 128.0) / 8 * teams;
}

static void
add_local(Estimate *estimate, const GxFactorNode *node)
{
	const GxAdjacency *oriented = estimate->formula->oriented;
	const GxAdjacency *either = estimate->formula->either;
	int size = gx_popcount(gx_dominating_vertices(node->graph));
	bool complete = size == gx_popcount(node->graph->vertices);
	double pairs = (double) oriented->degree_squares / 2;
	double vertices = estimate->formula->vertices;

	/* The more the hubs stand out, the likelier two members are adjacent. */
	double density = GX_MIN(row_words(either) * row_words(either) * 512 / either->entries, 0.4);
	double onward = GX_MAX(density * 8 * row_words(oriented), 0.1);

	estimate->steps += 2;
	estimate->passing = GX_MAX(estimate->passing,
							   plane_bytes(estimate, node->kind == GX_SUM_PAIR ? either : oriented,
										   complete ? oriented : either));
	if (node->kind == GX_SUM_PAIR)
		estimate->work += 2 * pairs + (double) either->degree_squares / 4 + vertices * vertices / 6;
	else
		estimate->work +=
			4.0 * either->entries + (complete ? 0.5 : 3) * pairs +
			pairs * density * 0.2 * row_words(oriented) * pow(onward, size - (complete ? 4 : 3));
}

static void
add_walks(Estimate *estimate, const GxFactorNode *node)
{
	const GxAdjacency *either = estimate->formula->either;
	const GxFactorGraph *graph = node->graph;
	bool anchored = node->kind == GX_SUM_CYCLE;
	int starts = gx_popcount(gx_factor_neighbours(graph, graph->marked[0]));
	int size = gx_popcount(graph->vertices);
	double products = GX_MAX(size - starts - 2, 0.2);
	double vertices = estimate->formula->vertices;
	double mean = either->entries / vertices;
	double wedges = (double) (anchored ? estimate->formula->oriented : either)->degree_squares;

	/* Hubs come first, so the later anchors have few edges left. */
	double left = either->entries * (anchored ? sqrt(mean / (32 * row_words(either))) / 3 : 1);
	double reached =
		GX_MIN(wedges / vertices * pow(GX_MAX(mean, 2), GX_MIN(products, 2)) * 8, left);

	estimate->steps += vertices / GX_GROUP_ROOTS / 8 * (size - 2) / 3;
	estimate->work += vertices * (vertices / GX_GROUP_ROOTS + reached * products / 16) +
					  (anchored ? 4 : starts) * wedges;
	estimate->passing =
		GX_MAX(estimate->passing, size * gx_frontier_bytes(estimate->formula->vertices));
}

static void
add_sum(Estimate *estimate, const GxFactorNode *node)
{
	const GxFactorGraph *graph = node->graph;
	const GxAdjacency *oriented = estimate->formula->oriented;

	gx_for_each_vertex(a, graph->vertices)
		gx_for_each_vertex(b, graph->vertices & GX_FIRST_VERTICES(a + 1))
		{
			add_factor(estimate, a == b ? graph->vertex[a] : graph->edge[a][b]);

			/* A sum with more than one edge multiplies each one's factor out, by searches. */
			if (graph->edge[a][b] > GX_ONE && node->kind != GX_SUM_EDGE)
			{
				estimate->arrays++;
				estimate->steps += 0.3;
				estimate->work += 4.0 * oriented->entries;
			}
		}
	if (node->kind == GX_SUM_EDGE && !gx_is_plain(graph))
		estimate->work += 2.0 * oriented->entries;
	else if (node->kind == GX_SUM_CLIQUE || node->kind == GX_SUM_PAIR)
		add_local(estimate, node);
	else if (node->kind == GX_SUM_CYCLE || node->kind == GX_SUM_TREE)
		add_walks(estimate, node);
	else if (node->kind == GX_SUM_WEDGES)
	{
		estimate->steps += 2;
		estimate->work += 10.0 * oriented->entries + 0.7 * (double) oriented->degree_squares;
	}
}

static void
add_factor(Estimate *estimate, GxFactor factor)
{
	const GxFormula *formula = estimate->formula;

	for (int i = 0; i < formula->nodes[factor].nparts; i++)
	{
		GxFactor part = formula->nodes[factor].parts[i];
		const GxFactorNode *node;

		part = formula->nodes[part].flipped ? formula->nodes[part].reverse : part;
		node = &formula->nodes[part];
		if (estimate->seen[part] || (node->arity == 2 && node->graph == NULL))
			continue;
		estimate->seen[part] = true;
		estimate->steps += 0.4;
		estimate->work += formula->vertices / 4.0;
		estimate->kept += node->arity == 2	 ? 16.0 * formula->oriented->entries
						  : node->arity == 1 ? 8.0 * formula->vertices
											 : sizeof(GxTotal);
		if (node->graph != NULL)
			add_sum(estimate, node);
	}
}

void
gx_formula_estimate(GxFormula *formula)
{
	const GxCosts *costs = &formula->run->device->costs;
	Estimate estimate = {formula, GX_NEW_ZERO(bool, formula->nnodes), .steps = 1};
	double array = 8.0 * formula->either->entries;
	double spare;

	for (int i = 0; i < formula->count.nterms; i++)
		add_factor(&estimate, formula->count.terms[i].factor);
	for (int i = 0; i < formula->bound.nterms; i++)
		add_factor(&estimate, formula->bound.terms[i].factor);
	formula->cost = estimate.steps * costs->step + estimate.work * costs->factor;
	spare = gx_formula_room(formula) - estimate.kept - estimate.passing - PASSING_ARRAYS * array;
	formula->failed |= spare < 0;

	/* Few sizes, so that one job's scratch serves the next. */
	spare = GX_MIN(GX_MIN(spare / 2, KEPT_BYTES), estimate.arrays * array);
	formula->space_left = spare < 1 ? 0 : (size_t) 1 << ilogb(spare);
}
