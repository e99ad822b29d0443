/*
 * symmetry.c
 *	  Finds isomorphisms by individualization and color refinement.
 *
 * Refined colors are hashes and only prune the search: every map is verified pair by pair.
 */
#include "core/graph/plan/symmetry.h"

/* The bits of a pair's color. Links on the first routes take the rest, two to a route. */
#define COLOR_LESS 2
#define COLOR_AT_MOST 4
#define COLOR_SAME 8
#define COLOR_FIRST_ROUTE_BIT 4

typedef struct Colors
{
	uint64_t of[GX_PATTERN_MAX_VERTICES];
} Colors;

/* The bit of its own that a link has, or 0. A link with a bit means the same once or twice. */
static uint64_t
link_bit(const GxLink *link, int route)
{
	int bit = COLOR_FIRST_ROUTE_BIT + 2 * route + (link->kind == GX_LINK_ABSENT);

	return link->kind == GX_LINK_MULTIPLIES || bit >= 64 ? 0 : (uint64_t) 1 << bit;
}

/* Sets the bits of links that have one, or else adds a hash of each link that has none. */
static void
color_links(GxColoring *coloring, const GxPatternQuery *query, const uint8_t *merged_into,
			bool hashes)
{
	for (int i = 0; i < 2 * query->nlinks; i++)
	{
		const GxLink *link = &query->links[i / 2];
		bool backward = i % 2;
		uint64_t *color = &coloring->pair[merged_into[backward ? link->to : link->from]]
										 [merged_into[backward ? link->from : link->to]];

		if (link->kind <= GX_LINK_ABSENT)
		{
			int route = gx_link_route(query, link, backward);
			uint64_t bit = link_bit(link, route);

			if (!hashes)
				*color |= bit;
			else if (bit == 0)
				*color += gx_mix((uint64_t) (route + 1) << 8 | link->kind) << 1;
		}
		else if (!hashes && !backward)
			*color |= link->kind == GX_LINK_LESS	  ? COLOR_LESS
					  : link->kind == GX_LINK_AT_MOST ? COLOR_AT_MOST
													  : COLOR_SAME;
	}
}

void
gx_color_query(GxColoring *coloring, const GxPatternQuery *query, const uint8_t *merged_into,
			   const GxVertexSet *domains)
{
	coloring->vertices = 0;
	memset(coloring->vertex, 0, sizeof(coloring->vertex));
	memset(coloring->pair, 0, query->nvertices * sizeof(coloring->pair[0]));
	for (int vertex = 0; vertex < query->nvertices; vertex++)
	{
		GX_ASSERT(merged_into[vertex] <= vertex &&
				  merged_into[merged_into[vertex]] == merged_into[vertex]);
		coloring->vertices |= GX_ONLY(merged_into[vertex]);
		coloring->vertex[merged_into[vertex]] |= domains[vertex];
	}

	/* Bits first: one that was set after a sum would depend on the order of the links. */
	color_links(coloring, query, merged_into, false);
	color_links(coloring, query, merged_into, true);
}

void
gx_color_apart(GxColoring *coloring, const GxVertexSet *apart)
{
	gx_for_each_vertex(a, coloring->vertices)
		gx_for_each_vertex(b, coloring->vertices)
			coloring->pair[a][b] =
				(coloring->pair[a][b] & ~(uint64_t) GX_COLOR_APART) | GX_HAS(apart[a], b);
}

bool
gx_are_twins(const GxColoring *coloring, int a, int b)
{
	if (coloring->vertex[a] != coloring->vertex[b] || coloring->pair[a][b] != coloring->pair[b][a])
		return false;
	gx_for_each_vertex(other, coloring->vertices & ~GX_ONLY(a) & ~GX_ONLY(b))
		if (coloring->pair[a][other] != coloring->pair[b][other] ||
			coloring->pair[other][a] != coloring->pair[other][b])
			return false;
	return true;
}

static GxVertexSet
with_color(const GxColoring *coloring, const Colors *colors, uint64_t color)
{
	GxVertexSet vertices = 0;

	gx_for_each_vertex(vertex, coloring->vertices)
		vertices |= (GxVertexSet) (colors->of[vertex] == color) << vertex;
	return vertices;
}

static int
count_colors(const GxColoring *coloring, const Colors *colors)
{
	int count = 0;

	for (GxVertexSet rest = coloring->vertices; rest != 0; count++)
		rest &= ~with_color(coloring, colors, colors->of[gx_lowest_bit(rest)]);
	return count;
}

/* Mixes each vertex's surroundings into its color until that tells no more vertices apart. */
static void
refine(const GxColoring *coloring, Colors *colors)
{
	int before;
	int after = count_colors(coloring, colors);

	do
	{
		Colors old = *colors;

		gx_for_each_vertex(vertex, coloring->vertices)
		{
			uint64_t sum = gx_mix(old.of[vertex] + 1);

			gx_for_each_vertex(other, coloring->vertices)
				sum +=
					gx_mix(old.of[other] * 0x9E3779B97F4A7C15ull + coloring->pair[vertex][other] +
						   coloring->pair[other][vertex] * 0xD1B54A32D192ED03ull);
			colors->of[vertex] = gx_mix(sum);
		}
		before = after;
		after = count_colors(coloring, colors);
	} while (after > before);
}

static Colors
first_colors(const GxColoring *coloring, GxVertexSet fixed)
{
	Colors colors = {{0}};

	gx_for_each_vertex(vertex, coloring->vertices)
		colors.of[vertex] =
			gx_mix(coloring->vertex[vertex]) + (GX_HAS(fixed, vertex) ? vertex + 1 : 0);
	refine(coloring, &colors);
	return colors;
}

static Colors
single_out(const GxColoring *coloring, Colors colors, int vertex)
{
	colors.of[vertex] = gx_mix(~colors.of[vertex]);
	refine(coloring, &colors);
	return colors;
}

static bool
keeps_colors(const GxColoring *a, const GxColoring *b, const uint8_t *map)
{
	gx_for_each_vertex(vertex, a->vertices)
	{
		if (a->vertex[vertex] != b->vertex[map[vertex]])
			return false;
		gx_for_each_vertex(other, a->vertices)
			if (a->pair[vertex][other] != b->pair[map[vertex]][map[other]])
				return false;
	}
	return true;
}

/* Looks for an isomorphism that keeps colors. Pairing equal colors in order usually is one. */
static bool
find_map(const GxColoring *a, const Colors *of_a, const GxColoring *b, const Colors *of_b,
		 uint8_t *map)
{
	GxVertexSet unused = b->vertices;
	int open = -1;
	Colors next_a;

	gx_check_cancel();
	gx_for_each_vertex(vertex, a->vertices)
	{
		GxVertexSet images = with_color(b, of_b, of_a->of[vertex]) & unused;

		if (images == 0)
			return false;
		if (open < 0 && gx_popcount(images) > 1)
			open = (int) vertex;
		map[vertex] = (uint8_t) gx_lowest_bit(images);
		unused &= ~GX_ONLY(map[vertex]);
	}
	if (keeps_colors(a, b, map))
		return true;
	if (open < 0)
		return false;

	/* Give one ambiguous vertex a color of its own, and try each image for it. */
	next_a = single_out(a, *of_a, open);
	gx_for_each_vertex(image, with_color(b, of_b, of_a->of[open]))
	{
		Colors next_b = single_out(b, *of_b, (int) image);

		if (find_map(a, &next_a, b, &next_b, map))
			return true;
	}
	return false;
}

static void
exchange(uint8_t *map, int a, int b)
{
	for (int vertex = 0; vertex < GX_PATTERN_MAX_VERTICES; vertex++)
		map[vertex] = (uint8_t) (vertex == a ? b : vertex == b ? a : vertex);
}

/* The vertices that agree with one in color, and in how they pair with the fixed ones. */
static GxVertexSet
possible_images(const GxColoring *coloring, GxVertexSet fixed, int vertex)
{
	GxVertexSet found = 0;

	gx_for_each_vertex(image, coloring->vertices & ~fixed)
	{
		uint64_t difference = coloring->vertex[image] ^ coloring->vertex[vertex];
		uint64_t sum = 0;

		gx_for_each_vertex(other, difference == 0 ? coloring->vertices : 0)
		{
			sum += coloring->pair[image][other] - coloring->pair[vertex][other];
			if (GX_HAS(fixed, other))
				difference |= coloring->pair[image][other] ^ coloring->pair[vertex][other];
		}
		if (difference == 0 && sum == 0)
			found |= GX_ONLY(image);
	}
	return found;
}

GxVertexSet
gx_orbit(const GxColoring *coloring, GxVertexSet fixed, int vertex, GxPermutation *maps)
{
	GxVertexSet open = possible_images(coloring, fixed, vertex);
	GxVertexSet orbit = 0;
	GxPermutation unwanted;
	Colors colors;
	Colors from;

	/* Twins need no search, and in cliques and stars they are the whole orbit. */
	gx_for_each_vertex(image, open)
		if (gx_are_twins(coloring, vertex, (int) image))
		{
			orbit |= GX_ONLY(image);
			exchange(maps != NULL ? maps[image] : unwanted, vertex, (int) image);
		}
	if (orbit == open)
		return orbit;
	colors = first_colors(coloring, fixed);
	open &= ~orbit & with_color(coloring, &colors, colors.of[vertex]);
	if (open == 0)
		return orbit;
	from = single_out(coloring, colors, vertex);
	gx_for_each_vertex(image, open)
	{
		Colors to = single_out(coloring, colors, (int) image);

		if (find_map(coloring, &from, coloring, &to, maps != NULL ? maps[image] : unwanted))
			orbit |= GX_ONLY(image);
	}
	return orbit;
}

uint64_t
gx_fingerprint(const GxColoring *coloring)
{
	Colors colors = first_colors(coloring, 0);
	uint64_t sum = 0;

	gx_for_each_vertex(vertex, coloring->vertices)
		sum += colors.of[vertex];
	return sum;
}

bool
gx_isomorphic(const GxColoring *a, const GxColoring *b)
{
	Colors of_a = first_colors(a, 0);
	Colors of_b = first_colors(b, 0);
	GxPermutation map;

	return gx_popcount(a->vertices) == gx_popcount(b->vertices) &&
		   find_map(a, &of_a, b, &of_b, map);
}

/* Joins the classes of all vertices that an automorphism exchanges. */
static void
join_classes(GxGroup *group, const uint8_t *map)
{
	for (int vertex = 0; vertex < group->nvertices; vertex++)
	{
		GxVertexSet joined = group->classes[vertex] | group->classes[map[vertex]];

		gx_for_each_vertex(member, joined == group->classes[vertex] ? 0 : joined)
			group->classes[member] = joined;
	}
}

void
gx_color_pattern(GxColoring *coloring, const GxPatternQuery *query)
{
	GxPermutation identity;

	/* Exchanging a vertex with itself writes the identity. */
	exchange(identity, 0, 0);
	gx_color_query(coloring, query, identity, query->alike);
	gx_color_apart(coloring, query->apart);
}

void
gx_group_of(GxGroup *group, const GxPatternQuery *query)
{
	int count = query->nvertices;
	GxColoring coloring;

	memset(group, 0, sizeof(*group));
	group->nvertices = count;
	group->trivial = true;
	group->maps = GX_NEW_ZERO(GxPermutation, count * count);
	for (int vertex = 0; vertex < count; vertex++)
		group->classes[vertex] = GX_ONLY(vertex);
	gx_color_pattern(&coloring, query);
	for (int vertex = 0; vertex < count; vertex++)
	{
		GxPermutation maps[GX_PATTERN_MAX_VERTICES];

		group->orbits[vertex] = gx_orbit(&coloring, GX_FIRST_VERTICES(vertex), vertex, maps);
		gx_for_each_vertex(image, group->orbits[vertex] & ~GX_ONLY(vertex))
		{
			group->trivial = false;
			memcpy(group->maps[vertex * count + image], maps[image], count);
			join_classes(group, maps[image]);
		}
	}
}
