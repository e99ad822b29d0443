/*
 * join.c
 *	  Writes a pattern as a union of joins.
 *
 * A variant is a choice of a length for each edge, and of a table and a direction for each step. It
 * is a plain join, which the engine can run whole. Where the variants would be too many, an edge's
 * lengths are left to a search (walk.h), and then its tables and directions to a union.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/paths.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "graph/cypher/writer.h"

#define MAX_VARIANTS 32
#define MAX_STEPS 8 /* of one edge in a variant */
#define MAX_CHOICES (GX_CYPHER_MAX_EDGES * (MAX_STEPS + 1))

typedef enum Expansion
{
	EXPAND_NOTHING,
	EXPAND_ARMS,
	EXPAND_LENGTHS /* and arms */
} Expansion;

/* Goes through the variants, like the digits of a counter. */
typedef struct Choices
{
	Expansion expansion;
	int count;
	int made; /* in this variant */
	int chosen[MAX_CHOICES];
	int options[MAX_CHOICES];
} Choices;

/* What an edge has become. */
typedef struct Placed
{
	List *steps;		/* their aliases */
	const char *search; /* or the alias of its paths */
} Placed;

typedef struct Variant
{
	const GxCypher *cypher;
	Choices *choices;
	List *from; /* each item with its alias */
	StringInfoData where;
	const char *ids[GX_PATTERN_MAX_VERTICES]; /* NULL until something gives the vertex */
	List *unjoined;							  /* ends that may be NULL, since nothing equals them */
	Placed placed[GX_CYPHER_MAX_EDGES];
} Variant;

static int
choose(Choices *choices, int options)
{
	if (choices->made == choices->count)
	{
		choices->chosen[choices->count] = 0;
		choices->options[choices->count++] = options;
	}
	return choices->chosen[choices->made++];
}

static bool
next_choices(Choices *choices)
{
	choices->made = 0;
	while (choices->count > 0 &&
		   ++choices->chosen[choices->count - 1] == choices->options[choices->count - 1])
		choices->count--;
	return choices->count > 0;
}

/* Returns its alias. */
static char *
add_from(Variant *variant, const char *item)
{
	char *alias = psprintf("s%d", list_length(variant->from) + 1);

	variant->from = lappend(variant->from, psprintf("%s %s", item, alias));
	return alias;
}

/*
 * The tests that two steps are different rows relate every item to every other, so the genetic
 * search would settle for cross products. JOIN has the planner take a few items at a time instead,
 * in the order in which they were placed.
 */
static void
append_from(StringInfo text, List *items)
{
	const char *separator = list_length(items) >= geqo_threshold ? " CROSS JOIN " : ", ";
	ListCell *cell;

	foreach(cell, items)
		appendStringInfo(text, "%s%s", cell == list_head(items) ? " FROM " : separator,
						 (char *) lfirst(cell));
}

#define REQUIRE(variant, format, ...)                                                              \
	appendStringInfo(&(variant)->where, " AND " format, __VA_ARGS__)

/* Makes an expression the id at some place, or equal to the one that is there. */
static void
meet(Variant *variant, const char **place, const char *id, bool nullable)
{
	if (*place == NULL)
	{
		*place = id;
		if (nullable)
			variant->unjoined = lappend(variant->unjoined, unconstify(char *, id));
		return;
	}
	REQUIRE(variant, "%s = %s", *place, id);
	variant->unjoined = list_delete_ptr(variant->unjoined, unconstify(char *, *place));
}

/* A subquery for the rows of the table of vertices that pass a condition, by id. */
static char *
vertex_rows(const GxCypher *cypher, const char *more, const char *condition)
{
	const GxCypherTable *table = cypher->vertices;

	return psprintf("(SELECT %s AS id%s FROM %s v WHERE %s%s)", table->columns[GX_SOURCE], more,
					table->name, table->predicate != NULL ? table->predicate : "true", condition);
}

static char *
rows_of_map(const GxCypher *cypher, const GxParsedMap *map)
{
	return vertex_rows(cypher, "", gx_cypher_properties(cypher, cypher->vertices, map->properties));
}

/* A vertex's first map of properties, or NULL. */
static const GxParsedMap *
map_of(const GxCypher *cypher, int vertex)
{
	const GxParsedPattern *pattern = &cypher->match->pattern;

	for (const GxParsedMap *map = pattern->maps; map < pattern->maps + pattern->nmaps; map++)
		if ((int) map->vertex == vertex && map->properties.count > 0)
			return map;
	return NULL;
}

/* An array that includes a vertex's id, from bind or from a pin of at least some rank; or NULL. */
static char *
given_ids(const GxCypher *cypher, int vertex, GxCypherRank least)
{
	const GxCypherPin *pin = &cypher->pins[vertex];

	if (cypher->bound[vertex])
		return gx_cypher_bound_ids(cypher, vertex);
	if (pin->ids == NULL || pin->rank < least)
		return NULL;
	return psprintf(type_is_array(exprType(pin->ids)) ? "$%d::%s[]" : "ARRAY[$%d::%s]", vertex + 1,
					gx_cypher_id_type(cypher));
}

/*
 * If the id must be one value, DISTINCT becomes a LIMIT, for which a scan looks cheap. Elsewhere it
 * gives the planner better estimates than GROUP BY does.
 */
static void
append_ids_of(StringInfo text, const GxCypherTable *table, int end, int ends, const char *among,
			  bool bound)
{
	appendStringInfo(text,
					 "%sSELECT %s%s AS id FROM %s WHERE %s IS NOT NULL AND %s IS NOT NULL AND %s",
					 text->len > 0 ? " UNION " : "", bound ? "" : "DISTINCT ", table->columns[end],
					 table->name, table->columns[0], table->columns[ends - 1],
					 table->predicate != NULL ? table->predicate : "true");
	if (among != NULL)
		appendStringInfo(text, " AND %s = ANY (%s)", table->columns[end], among);
	if (bound)
		appendStringInfoString(text, " GROUP BY 1");
}

static bool
is_bound(const GxCypher *cypher, int vertex)
{
	return cypher->bound[vertex] || cypher->pins[vertex].rank == GX_RANK_BOUND;
}

/*
 * Gives a vertex every id that it may have. If an edge must take a step from it, the search itself
 * rejects a given id that has no row, and else the ids are those at that end of the edge's rows.
 * Without such an edge, they must be in the graph.
 */
static void
enumerate(Variant *variant, int vertex, const GxCypherEdge *edge)
{
	const GxCypher *cypher = variant->cypher;
	const GxParsedMap *map = map_of(cypher, vertex);
	const char *given = given_ids(cypher, vertex, map != NULL ? GX_RANK_BOUND : GX_RANK_JOINED);
	bool bound = is_bound(cypher, vertex);
	int32 greatest = cypher->pins[vertex].greatest;
	StringInfoData ids;
	ListCell *cell;

	/* A subquery may give very many ids, and a scan would compare each row with them all. */
	if (edge == NULL && cypher->pins[vertex].rank == GX_RANK_LOOKED_UP)
		given = given_ids(cypher, vertex, GX_RANK_BOUND);
	initStringInfo(&ids);

	/* The caller's conditions may cast an id to its column's type before the search rejects it. */
	if (given != NULL && edge != NULL && greatest > 0)
		appendStringInfo(&ids,
						 "SELECT DISTINCT CASE WHEN id BETWEEN %d AND %d THEN id END AS id "
						 "FROM unnest(%s) id",
						 -greatest - 1, greatest, given);
	else if (given != NULL && edge != NULL)
		appendStringInfo(&ids, "SELECT DISTINCT unnest(%s) AS id", given);
	else if (given == NULL && map != NULL)
		appendStringInfo(&ids, "SELECT DISTINCT id FROM %s v", rows_of_map(cypher, map));
	else if (edge != NULL)
	{
		foreach(cell, gx_cypher_arms(edge))
		{
			const GxArm *arm = lfirst(cell);

			append_ids_of(&ids, arm->table, arm->backward == (vertex == edge->left), 2, NULL,
						  bound);
		}
	}
	else
	{
		foreach(cell, cypher->tables)
			for (int end = 0; end < 2; end++)
				append_ids_of(&ids, lfirst(cell), end, 2, given, bound);
		if (cypher->vertices != NULL)
			append_ids_of(&ids, cypher->vertices, 0, 1, given, bound);
	}
	variant->ids[vertex] = psprintf("%s.id", add_from(variant, psprintf("(%s)", ids.data)));
}

static void
require_time_order(Variant *variant, const GxCypherEdge *edge, List *steps)
{
	bool falls = edge->parsed->leftward;

	if (list_length(steps) == 1)
		REQUIRE(variant, "%s.t IS NOT NULL", (char *) linitial(steps));
	for (int i = 1; i < list_length(steps); i++)
		REQUIRE(variant, "%s.t %s %s.t", (char *) list_nth(steps, i), falls ? "<" : ">",
				(char *) list_nth(steps, i - 1));

	/* The latest step would do, but PostgreSQL's own joins could then not prune by the window. */
	for (int i = 1; i < list_length(steps) && edge->window != NULL; i++)
		REQUIRE(variant, "%s.t <= %s.t + %s", (char *) list_nth(steps, falls ? i - 1 : i),
				(char *) (falls ? llast(steps) : linitial(steps)), edge->window);
}

static List *
place_steps(Variant *variant, const GxCypherEdge *edge, int length)
{
	const char *between[MAX_STEPS] = {0};
	List *steps = NIL;

	for (int i = 0; i < length; i++)
	{
		List *arms = gx_cypher_arms(edge);
		const GxArm *arm;
		bool mixed;

		if (variant->choices->expansion >= EXPAND_ARMS)
			arms = list_make1(list_nth(arms, choose(variant->choices, list_length(arms))));
		arm = linitial(arms);
		mixed = list_length(arms) > 1;
		steps = lappend(steps, add_from(variant, gx_cypher_steps(variant->cypher, edge, arms)));
		meet(variant, i == 0 ? &variant->ids[edge->left] : &between[i - 1],
			 psprintf("%s.l", (char *) llast(steps)), mixed || arm->table->nullable[arm->backward]);
		meet(variant, i == length - 1 ? &variant->ids[edge->right] : &between[i],
			 psprintf("%s.r", (char *) llast(steps)),
			 mixed || arm->table->nullable[!arm->backward]);
	}
	if (edge->time != NULL)
		require_time_order(variant, edge, steps);
	return steps;
}

/* The number of steps that an edge has in this variant, or -1 if it is left to a search. */
static int
choose_length(Variant *variant, const GxCypherEdge *edge)
{
	int least = edge->parsed->min_length;
	int most = edge->parsed->max_length;

	if (edge->selector != GX_EVERY_PATH || most > MAX_STEPS || least > most)
		return -1;
	if (least == most)
		return least;
	return variant->choices->expansion == EXPAND_LENGTHS
			   ? least + choose(variant->choices, most - least + 1)
			   : -1;
}

static GxCypherRank
rank_of(const Variant *variant, int vertex)
{
	const GxCypher *cypher = variant->cypher;
	const GxParsedPattern *pattern = &cypher->match->pattern;
	GxCypherRank rank = cypher->pins[vertex].rank;

	if (is_bound(cypher, vertex))
		return GX_RANK_BOUND;
	if (variant->ids[vertex] != NULL)
		return GX_RANK_PLACED;
	if (map_of(cypher, vertex) != NULL)
		return GX_RANK_LOOKED_UP;
	for (const GxParsedTest *test = pattern->tests; test < pattern->tests + pattern->ntests; test++)
		if ((int) test->vertex == vertex)
			rank = Max(rank, GX_RANK_FILTERED);
	return rank;
}

static const char *
place_search(Variant *variant, const GxCypherEdge *edge, bool stands_still)
{
	const GxCypher *cypher = variant->cypher;
	GxCypherRank right = rank_of(variant, edge->right);
	bool leftward = right > rank_of(variant, edge->left) && right != GX_RANK_FILTERED;
	int near = leftward ? edge->right : edge->left;
	int far = leftward ? edge->left : edge->right;
	const char *ends = given_ids(cypher, far, GX_RANK_LOOKED_UP);
	const char *alias;

	if (variant->ids[near] == NULL)
		enumerate(variant, near, edge->parsed->min_length > 0 ? edge : NULL);
	if (stands_still)
	{
		meet(variant, &variant->ids[far], variant->ids[near], false);
		return NULL;
	}
	if (variant->ids[far] != NULL)
		ends = psprintf("ARRAY[%s]", gx_cypher_id(cypher, variant->ids[far]));
	else if (ends == NULL && map_of(cypher, far) != NULL)
		ends = psprintf("ARRAY%s", rows_of_map(cypher, map_of(cypher, far)));
	alias = add_from(
		variant,
		psprintf("LATERAL %s", gx_cypher_paths(cypher, edge, variant->ids[near], ends, leftward)));
	meet(variant, &variant->ids[far], psprintf("%s.far", alias), false);
	return alias;
}

/* Works outward from the bound vertices. Plain steps come first, so a search can start from them.
 */
static void
place_edges(Variant *variant)
{
	const GxCypherEdge *edges = variant->cypher->edges;
	int count = variant->cypher->match->pattern.nedges;
	int lengths[GX_CYPHER_MAX_EDGES];
	bool done[GX_CYPHER_MAX_EDGES] = {0};

	for (int i = 0; i < count; i++)
		lengths[i] = choose_length(variant, &edges[i]);
	for (int left = count; left > 0; left--)
	{
		int best = 0;
		int best_rank = -1;

		for (int i = 0; i < count; i++)
		{
			int rank = (lengths[i] > 0 ? GX_RANK_BOUND + 1 : 0) +
					   (int) Max(rank_of(variant, edges[i].left), rank_of(variant, edges[i].right));

			if (!done[i] && rank > best_rank)
				best = i, best_rank = rank;
		}
		if (lengths[best] > 0)
			variant->placed[best].steps = place_steps(variant, &edges[best], lengths[best]);
		else
			variant->placed[best].search = place_search(variant, &edges[best], lengths[best] == 0);
		done[best] = true;
	}
}

/* A shortest path is found by itself, and may share rows with the rest. */
static void
require_other_rows(Variant *variant, int one, int other)
{
	const GxCypherEdge *edges = variant->cypher->edges;
	const Placed *a = &variant->placed[one];
	const Placed *b = &variant->placed[other];
	bool share = false;
	ListCell *cell;

	foreach(cell, edges[one].tables)
		share |= list_member_ptr(edges[other].tables, lfirst(cell));
	if (!share || edges[one].selector != GX_EVERY_PATH || edges[other].selector != GX_EVERY_PATH ||
		(one == other && edges[one].time != NULL))
		return;
	foreach(cell, a->steps)
	{
		for (int i = one == other ? foreach_current_index(cell) + 1 : 0;
			 i < list_length(b->steps) && one <= other; i++)
			REQUIRE(variant, "%s.k <> %s.k", (char *) lfirst(cell), (char *) list_nth(b->steps, i));
		if (b->search != NULL)
			REQUIRE(variant, "%s.k <> ALL (%s.ks)", (char *) lfirst(cell), b->search);
	}
	if (a->search != NULL && b->search != NULL && one < other)
		REQUIRE(variant, "NOT %s.ks && %s.ks", a->search, b->search);
}

static void
require_vertices(Variant *variant)
{
	const GxCypher *cypher = variant->cypher;
	const GxParsedPattern *pattern = &cypher->match->pattern;
	ListCell *cell;

	for (int vertex = 0; vertex < pattern->nvertices; vertex++)
	{
		const char *given = given_ids(cypher, vertex, GX_RANK_BOUND);

		if (variant->ids[vertex] == NULL)
			enumerate(variant, vertex, NULL);
		if (list_length(cypher->binds[vertex]) == 1)
			meet(variant, &variant->ids[vertex],
				 psprintf("%s::%s", quote_literal_cstr(linitial(cypher->binds[vertex])),
						  gx_cypher_id_type(cypher)),
				 false);
		else if (given != NULL && (cypher->bound[vertex] || cypher->pins[vertex].behind_cast))
			REQUIRE(variant, "%s = ANY (%s)", variant->ids[vertex], given);
	}
	for (const GxParsedTest *test = pattern->tests; test < pattern->tests + pattern->ntests; test++)
		REQUIRE(variant, "%s IN %s", variant->ids[test->vertex],
				vertex_rows(cypher, "",
							psprintf(" AND %s IN (%s)", cypher->vertices->columns[GX_TARGET],
									 gx_cypher_labels(cypher, test->labels))));
	for (const GxParsedMap *map = pattern->maps; map < pattern->maps + pattern->nmaps; map++)
		REQUIRE(variant, "%s IN %s", variant->ids[map->vertex], rows_of_map(cypher, map));
	foreach(cell, variant->unjoined)
		REQUIRE(variant, "%s IS NOT NULL", (char *) lfirst(cell));
}

static char *
edge_value(const Variant *variant, int number)
{
	const Placed *placed = &variant->placed[number];
	StringInfoData rows;
	ListCell *cell;

	if (placed->search != NULL)
		return psprintf("%s.xs", placed->search);
	initStringInfo(&rows);
	foreach(cell, placed->steps)
		appendStringInfo(&rows, "%s%s.x", rows.len > 0 ? ", " : "", (char *) lfirst(cell));
	return variant->cypher->edges[number].parsed->repeated ? psprintf("ARRAY[%s]", rows.data)
														   : rows.data;
}

static char *
path_value(const Variant *variant, const GxParsedPath *path)
{
	const GxCypher *cypher = variant->cypher;
	StringInfoData ids;
	ListCell *cell;

	initStringInfo(&ids);
	appendStringInfo(&ids, "ARRAY[%s", gx_cypher_id(cypher, variant->ids[path->start]));
	for (uint32 i = path->edges.first; i < path->edges.first + path->edges.count; i++)
	{
		foreach(cell, variant->placed[i].steps)
			appendStringInfo(&ids, ", %s",
							 gx_cypher_id(cypher, psprintf("%s.r", (char *) lfirst(cell))));
		if (variant->placed[i].search != NULL)
			appendStringInfo(&ids, "] || %s.ids[2:] || ARRAY[NULL::%s", variant->placed[i].search,
							 gx_cypher_id_type(cypher));
	}
	appendStringInfoChar(&ids, ']');
	return strstr(ids.data, "NULL::") != NULL ? psprintf("array_remove(%s, NULL)", ids.data)
											  : ids.data;
}

/* A column of the type of the table of vertices gets the vertex's row. */
static const char *
vertex_value(Variant *variant, const GxCypherColumn *column)
{
	const GxCypher *cypher = variant->cypher;
	Oid type = column->definition->atttypid;
	char *alias;

	if (cypher->vertices == NULL || type != get_rel_type_id(cypher->vertices->oid))
		return variant->ids[column->number];
	alias = add_from(variant,
					 vertex_rows(cypher, psprintf(", v.*::%s AS x", format_type_be(type)), ""));
	meet(variant, &variant->ids[column->number], psprintf("%s.id", alias), false);
	return psprintf("%s.x", alias);
}

static void
append_column(StringInfo list, Variant *variant, const GxCypherColumn *column)
{
	const FormData_pg_attribute *definition = column->definition;
	const char *value =
		column->kind == GX_VARIABLE_VERTEX ? vertex_value(variant, column)
		: column->kind == GX_VARIABLE_EDGE
			? edge_value(variant, column->number)
			: path_value(variant, &variant->cypher->match->pattern.paths[column->number]);

	appendStringInfo(list, "%sCAST(%s AS %s)", list->len > 0 ? ", " : "", value,
					 format_type_with_typemod(definition->atttypid, definition->atttypmod));
	if (OidIsValid(definition->attcollation))
		appendStringInfo(list, " COLLATE %s", generate_collation_name(definition->attcollation));
}

static void
append_variant(StringInfo text, const GxCypher *cypher, Choices *choices, bool counts)
{
	Variant variant = {cypher, choices};
	int nedges = cypher->match->pattern.nedges;
	StringInfoData list;

	initStringInfo(&variant.where);
	initStringInfo(&list);
	place_edges(&variant);
	for (int i = 0; i < nedges * nedges; i++)
		require_other_rows(&variant, i / nedges, i % nedges);
	require_vertices(&variant);
	for (int i = 0; i < cypher->ncolumns && !counts; i++)
		append_column(&list, &variant, &cypher->columns[i]);
	if (text->len > 0)
		appendStringInfoString(text, counts ? " + " : " UNION ALL ");
	appendStringInfo(text, "(SELECT %s", counts ? "count(*)" : list.data);
	append_from(text, variant.from);
	appendStringInfo(text, " WHERE true%s)", variant.where.data);
}

char *
gx_cypher_statement(const GxCypher *cypher, bool counts)
{
	Choices *choices = palloc(sizeof(Choices));
	StringInfoData text;

	initStringInfo(&text);
	for (Expansion expansion = EXPAND_LENGTHS;; expansion--)
	{
		*choices = (Choices){expansion};
		resetStringInfo(&text);
		for (int variants = 0; variants < MAX_VARIANTS; variants++)
		{
			CHECK_FOR_INTERRUPTS();
			append_variant(&text, cypher, choices, counts);
			if (!next_choices(choices))
				return counts ? psprintf("SELECT %s", text.data) : text.data;
		}
		Assert(expansion > EXPAND_NOTHING);
	}
}
