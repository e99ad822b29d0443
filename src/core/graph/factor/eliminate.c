/*
 * eliminate.c
 *	  Sums the vertices of a factor graph out (variable elimination).
 *
 * A clique that hangs on one vertex or one edge becomes a factor of that, as in ESCAPE (Pinar,
 * Seshadhri and Vishal). No factor is ever larger than the graph. What is left may be a shape that
 * one of the sums of formula.h takes whole. Failing that, cycles that share a vertex go next.
 */
#include "core/graph/factor/planes.h"
#include "core/graph/factor/walks.h"

typedef struct Piece
{
	GxVertexSet vertices; /* a clique */
	GxVertexSet kept;	  /* the one or two that it hangs on, or none */
	int price;
} Piece;

static void
add_term(GxFactorSum *sum, GxFactor factor, int64_t times)
{
	for (int i = 0; i < sum->nterms; i++)
		if (sum->terms[i].factor == factor)
		{
			sum->terms[i].coefficient += times;
			if (sum->terms[i].coefficient == 0)
				sum->terms[i] = sum->terms[--sum->nterms];
			return;
		}
	sum->terms = gx_realloc(sum->terms, GX_ROUND_UP(sum->nterms + 1, 16) * sizeof(GxFactorTerm));
	sum->terms[sum->nterms++] = (GxFactorTerm){factor, times};
}

/* The clique of a vertex and its neighbours. Its price is 0 if it is none, or hangs on too much. */
static Piece
piece_around(const GxFormula *formula, const GxFactorGraph *graph, int vertex)
{
	Piece piece = {gx_factor_neighbours(graph, vertex) | GX_ONLY(vertex)};
	int size = gx_popcount(piece.vertices);
	GxVertexSet weighted = 0;

	gx_for_each_vertex(a, piece.vertices)
	{
		GxVertexSet around = gx_factor_neighbours(graph, (int) a) | GX_ONLY(a);

		if ((piece.vertices & ~around) != 0)
			return piece;
		if (around != piece.vertices || (graph->nmarked > 0 && graph->marked[0] == a))
			piece.kept |= GX_ONLY(a);
		gx_for_each_vertex(b, piece.vertices)
			if (!gx_factor_is_boolean(formula, a == b ? graph->vertex[a] : graph->edge[a][b]))
				weighted |= GX_ONLY(a);
	}

	/* Bits are counted much faster than weights are summed, so weights stay outside if they can. */
	if (size > 2 && gx_popcount(piece.kept | weighted) <= 2)
		piece.kept |= weighted;
	if (size == 2 && piece.kept == 0)
		piece.kept = piece.vertices & ~GX_ONLY(vertex);
	if (gx_popcount(piece.kept) <= GX_MIN(size - 1, 2) && size <= GX_LOCAL_DEPTH + 2)
		piece.price = 16 * size + gx_popcount(weighted & ~piece.kept);
	return piece;
}

static GxFactor
sum_piece(GxFormula *formula, GxFactorGraph graph, Piece piece)
{
	graph.vertices = piece.vertices;
	graph.nmarked = 0;
	gx_for_each_vertex(a, piece.kept)
	{
		graph.marked[graph.nmarked++] = (uint8_t) a;
		graph.vertex[a] = GX_ONE;
		gx_for_each_vertex(b, piece.kept & ~GX_ONLY(a))
			graph.edge[a][b] = GX_ONE;
	}
	return gx_factor_sum(formula, gx_popcount(piece.vertices) == 2 ? GX_SUM_EDGE : GX_SUM_CLIQUE,
						 &graph);
}

/* Turns the cheapest clique that hangs on the rest into a factor. Returns false if none does. */
static bool
eliminate_piece(GxFormula *formula, GxFactorGraph *graph)
{
	Piece best = {0};
	GxFactor factor;
	int first;

	gx_for_each_vertex(vertex, graph->vertices)
	{
		Piece piece = piece_around(formula, graph, (int) vertex);

		if (piece.price > 0 && piece.kept != 0 && (best.price == 0 || piece.price < best.price))
			best = piece;
	}
	if (best.price == 0)
		return false;
	factor = sum_piece(formula, *graph, best);
	first = gx_lowest_bit(best.kept);
	graph->vertices &= ~best.vertices | best.kept;
	if (best.kept == GX_ONLY(first))
		graph->vertex[first] = gx_factor_multiply(formula, graph->vertex[first], factor);
	else
		gx_factor_link(formula, graph, first, gx_lowest_bit(best.kept & ~GX_ONLY(first)), factor);
	return true;
}

static GxFactorGraph
with_marks(GxFactorGraph graph, int count, int first, int second)
{
	graph.nmarked = count;
	graph.marked[0] = (uint8_t) first;
	graph.marked[1] = (uint8_t) second;
	return graph;
}

/* Merges a vertex into another, which is not adjacent to it. */
static GxFactorGraph
merged(GxFormula *formula, GxFactorGraph graph, int into, int vertex)
{
	graph.vertex[into] = gx_factor_multiply(formula, graph.vertex[into], graph.vertex[vertex]);
	gx_for_each_vertex(other, gx_factor_neighbours(&graph, vertex))
		gx_factor_link(formula, &graph, into, (int) other, graph.edge[vertex][other]);
	graph.vertices &= ~GX_ONLY(vertex);
	return graph;
}

static GxFactorGraph
before_neighbours(GxFormula *formula, GxFactorGraph graph, int vertex)
{
	gx_for_each_vertex(other, gx_factor_neighbours(&graph, vertex))
		gx_factor_link(formula, &graph, vertex, (int) other,
					   gx_factor_atom(formula, GX_FACTOR_NUMBER_ORDER, 0, GX_LINK_LESS));
	return graph;
}

/* The closed walks along so many edges of a cycle that pass only later vertices than their start.
 */
static GxFactor
sum_arc(GxFormula *formula, const GxFactorGraph *graph, const uint8_t *cycle, int length)
{
	GxFactorGraph arc = {GX_FIRST_VERTICES(length), .nmarked = 1, .vertex = {GX_ONE}};

	for (int i = 0; i < length; i++)
	{
		arc.vertex[i] = i == 0 ? GX_ONE : graph->vertex[cycle[i]];
		gx_factor_link(formula, &arc, i, (i + 1) % length, graph->edge[cycle[i]][cycle[i + 1]]);
	}
	if (length > 3)
		return gx_factor_sum(formula, GX_SUM_CYCLE, &arc);
	return sum_piece(formula, before_neighbours(formula, arc, 0), (Piece){arc.vertices, 1});
}

/* The matches of a cycle in which just these vertices have the smallest number. */
static GxFactor
sum_anchored(GxFormula *formula, const GxFactorGraph *graph, GxVertexSet anchors)
{
	GxFactorGraph anchor = {.vertices = 1, .vertex = {GX_ONE}};
	uint8_t cycle[GX_FACTOR_VERTICES + 1];
	int length = gx_follow_cycle(graph, gx_lowest_bit(anchors), cycle);

	if (length == 4 && anchors == GX_ONLY(cycle[0]) && gx_wedges_can_tally(formula, graph, cycle))
	{
		anchor = with_marks(*graph, 1, cycle[0], 0);
		return gx_factor_sum(formula, GX_SUM_WEDGES, &anchor);
	}
	for (int begin = 0, end = 1; end <= length; end++)
		if (GX_HAS(anchors, cycle[end]))
		{
			GxFactor arc = sum_arc(formula, graph, cycle + begin, end - begin);

			anchor.vertex[0] =
				gx_factor_multiply(formula, anchor.vertex[0],
								   gx_factor_multiply(formula, arc, graph->vertex[cycle[end]]));
			begin = end;
		}
	return gx_factor_sum(formula, GX_SUM_VERTEX, &anchor);
}

static bool
has_edge_within(const GxFactorGraph *graph, GxVertexSet vertices)
{
	gx_for_each_vertex(vertex, vertices)
		if ((gx_factor_neighbours(graph, (int) vertex) & vertices) != 0)
			return true;
	return false;
}

/* A walk from the cycle's largest hub leads through no larger one (Chiba and Nishizeki). */
static bool
add_cycle(GxFormula *formula, GxFactorSum *sum, const GxFactorGraph *graph, int64_t times)
{
	GxVertexSet all = graph->vertices;

	gx_for_each_vertex(vertex, all)
		if (gx_popcount(gx_factor_neighbours(graph, (int) vertex)) != 2)
			return false;
	if (gx_popcount(all) < 4)
		return false;
	for (GxVertexSet anchors = all; anchors != 0; anchors = (anchors - 1) & all)
		if (!has_edge_within(graph, anchors))
			add_term(sum, sum_anchored(formula, graph, anchors), times);
	return true;
}

static bool
add_clique(GxFormula *formula, GxFactorSum *sum, const GxFactorGraph *graph, int64_t times)
{
	GxVertexSet leaves = graph->vertices & ~gx_dominating_vertices(graph);
	int size = gx_popcount(graph->vertices & ~leaves);

	if (size < 3 || size > GX_LOCAL_DEPTH + (leaves == 0 ? 2 : 1) ||
		gx_popcount(leaves) > GX_LOCAL_LEAVES || has_edge_within(graph, leaves))
		return false;
	add_term(sum, gx_factor_sum(formula, GX_SUM_CLIQUE, graph), times);
	return true;
}

/* Whether all other vertices are adjacent to both of two, and all their edges meet in one. */
static bool
spans_star(const GxFormula *formula, const GxFactorGraph *graph, int a, int b)
{
	GxVertexSet rest = graph->vertices & ~GX_ONLY(a) & ~GX_ONLY(b);
	bool star = false;

	if (gx_factor_neighbours(graph, a) != rest || gx_factor_neighbours(graph, b) != rest)
		return false;
	gx_for_each_vertex(vertex, rest)
	{
		if (!gx_factor_is_boolean(formula, graph->edge[a][vertex]) ||
			!gx_factor_is_boolean(formula, graph->edge[b][vertex]))
			return false;
		star |= !has_edge_within(graph, rest & ~GX_ONLY(vertex));
	}
	return star && gx_popcount(rest) <= GX_LOCAL_LEAVES + 1;
}

static bool
add_pair(GxFormula *formula, GxFactorSum *sum, const GxFactorGraph *graph, int64_t times)
{
	gx_for_each_vertex(a, graph->vertices)
		gx_for_each_vertex(b, graph->vertices & GX_FIRST_VERTICES(a))
		{
			GxFactorGraph orders[2];

			if (!spans_star(formula, graph, (int) a, (int) b))
				continue;
			orders[0] = with_marks(*graph, 2, (int) a, (int) b);
			orders[1] = with_marks(*graph, 2, (int) b, (int) a);
			for (int i = 0; i < 2; i++)
				add_term(sum, gx_factor_sum(formula, GX_SUM_PAIR, &orders[i]), times);
			formula->failed |=
				!gx_eliminate(formula, sum, merged(formula, *graph, (int) a, (int) b), times);
			return true;
		}
	return false;
}

/* The vertices that one reaches within a set. */
static GxVertexSet
component_of(const GxFactorGraph *graph, int vertex, GxVertexSet within)
{
	GxVertexSet reached = GX_ONLY(vertex);

	for (GxVertexSet before = 0; before != reached;)
	{
		before = reached;
		gx_for_each_vertex(member, before)
			reached |= gx_factor_neighbours(graph, (int) member) & within;
	}
	return reached;
}

static bool
is_tree(const GxFactorGraph *graph, GxVertexSet component)
{
	int ends = 0;

	gx_for_each_vertex(vertex, component)
		ends += gx_popcount(gx_factor_neighbours(graph, (int) vertex) & component);
	return ends == 2 * (gx_popcount(component) - 1);
}

/*
 * Turns a tree whose every cycle passes one vertex into a factor of that. The more of the tree is
 * adjacent to the vertex, the fewer bindings the walks reach. Returns false if there is none.
 */
static bool
eliminate_tree(GxFormula *formula, GxFactorGraph *graph)
{
	GxVertexSet marked = graph->nmarked > 0 ? GX_ONLY(graph->marked[0]) : 0;
	GxFactorGraph best = {0};
	int least = INT32_MAX;

	gx_for_each_vertex(root, graph->vertices)
		gx_for_each_vertex(vertex, gx_factor_neighbours(graph, (int) root))
		{
			GxVertexSet tree = component_of(graph, (int) vertex, graph->vertices & ~GX_ONLY(root));
			int distant = gx_popcount(tree & ~gx_factor_neighbours(graph, (int) root));

			if ((tree & marked) != 0 || distant >= least || !is_tree(graph, tree))
				continue;
			least = distant;
			best = with_marks(*graph, 1, (int) root, 0);
			best.vertices = tree | GX_ONLY(root);
			best.vertex[root] = GX_ONE;
		}
	if (best.vertices == 0)
		return false;
	graph->vertices &= ~best.vertices | GX_ONLY(best.marked[0]);
	graph->vertex[best.marked[0]] = gx_factor_multiply(formula, graph->vertex[best.marked[0]],
													   gx_factor_sum(formula, GX_SUM_TREE, &best));
	return true;
}

bool
gx_eliminate(GxFormula *formula, GxFactorSum *sum, GxFactorGraph graph, int64_t times)
{
	while (!formula->failed && gx_popcount(graph.vertices) > 1)
	{
		if (eliminate_piece(formula, &graph))
			continue;
		if (graph.nmarked == 0 &&
			(add_cycle(formula, sum, &graph, times) || add_clique(formula, sum, &graph, times) ||
			 add_pair(formula, sum, &graph, times)))
			return true;
		if (!eliminate_tree(formula, &graph))
			return false;
	}
	if (!formula->failed)
		add_term(sum,
				 graph.nmarked > 0 ? graph.vertex[graph.marked[0]]
								   : gx_factor_sum(formula, GX_SUM_VERTEX, &graph),
				 times);
	return true;
}
