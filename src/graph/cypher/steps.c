/*
 * steps.c
 *	  Writes the subqueries for one edge of a pattern: its single steps, and its paths.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "graph/cypher/writer.h"

List *
gx_cypher_arms(const GxCypherEdge *edge)
{
	List *arms = NIL;
	ListCell *cell;

	foreach(cell, edge->tables)
		for (int backward = 0; backward < 2; backward++)
			if (!edge->parsed->directed || backward == edge->parsed->leftward)
			{
				arms = lappend(arms, palloc(sizeof(GxArm)));
				*(GxArm *) llast(arms) = (GxArm){lfirst(cell), backward};
			}
	return arms;
}

static void
append_arm(StringInfo text, const GxCypher *cypher, const GxCypherEdge *edge, const GxArm *arm)
{
	const GxCypherTable *table = arm->table;
	const char *const *columns = table->columns;

	appendStringInfo(text, "SELECT %s AS l, %s AS r, %s AS k", columns[arm->backward],
					 columns[!arm->backward],
					 cypher->tids_suffice ? "ctid" : "tableoid::text || ctid::text");
	if (edge->time != NULL)
		appendStringInfo(text, ", %s::%s AS t", edge->time, edge->time_type);
	if (edge->gives_rows)
		appendStringInfo(text, ", e.*::%s AS x", format_type_be(get_rel_type_id(table->oid)));
	appendStringInfo(text, " FROM %s e WHERE %s%s", table->name,
					 table->predicate != NULL ? table->predicate : "true",
					 gx_cypher_properties(cypher, table, edge->parsed->properties));
	if (edge->labels != NULL)
		appendStringInfo(text, " AND %s IN (%s)", columns[GX_LABEL], edge->labels);

	/* A loop is one step, whichever way it is read. */
	if (arm->backward && !edge->parsed->directed)
		appendStringInfo(text, " AND %s <> %s", columns[GX_SOURCE], columns[GX_TARGET]);
}

char *
gx_cypher_steps(const GxCypher *cypher, const GxCypherEdge *edge, List *arms)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	foreach(cell, arms)
	{
		appendStringInfoString(&text, text.len == 0 ? "(" : " UNION ALL ");
		append_arm(&text, cypher, edge, lfirst(cell));
	}
	appendStringInfoChar(&text, ')');
	return text.data;
}

/* A recursive query w that grows paths by the step e, toward one side. */
typedef struct Walk
{
	const GxCypher *cypher;
	const GxCypherEdge *edge;
	bool leftward;
	const char *steps;
	const char *near; /* the ends of e */
	const char *far;
} Walk;

static Walk
walk_toward(const GxCypher *cypher, const GxCypherEdge *edge, bool leftward)
{
	return (Walk){cypher,
				  edge,
				  leftward,
				  gx_cypher_steps(cypher, edge, gx_cypher_arms(edge)),
				  leftward ? "e.r" : "e.l",
				  leftward ? "e.l" : "e.r"};
}

/* The columns of a path without edges. Its head is the end at which it grows. */
static char *
first_columns(const Walk *walk, const char *start)
{
	const GxCypherTable *table = linitial(walk->edge->tables);

	return psprintf("%s AS head, ARRAY[%s] AS ids, '{}'::%s[] AS ks%s", start, start,
					walk->cypher->tids_suffice ? "tid" : "text",
					walk->edge->gives_rows ? psprintf(", '{}'::%s[] AS xs",
													  format_type_be(get_rel_type_id(table->oid)))
										   : "");
}

static char *
grown(const Walk *walk, const char *array, const char *element)
{
	return walk->leftward ? psprintf("array_prepend(%s, %s)", element, array)
						  : psprintf("array_append(%s, %s)", array, element);
}

static char *
next_columns(const Walk *walk)
{
	const char *head = gx_cypher_id(walk->cypher, walk->far);

	return psprintf("%s, %s, %s%s", head, grown(walk, "w.ids", head), grown(walk, "w.ks", "e.k"),
					walk->edge->gives_rows ? psprintf(", %s", grown(walk, "w.xs", "e.x")) : "");
}

static int
most_steps(const GxCypherEdge *edge)
{
	return edge->parsed->max_length == GX_PATH_UNBOUNDED ? PG_INT32_MAX : edge->parsed->max_length;
}

/* Times rise along the arrows, so they fall in a walk against those. */
static char *
time_condition(const Walk *walk)
{
	const GxCypherEdge *edge = walk->edge;
	bool rising = walk->leftward == edge->parsed->leftward;
	const char *window = edge->window == NULL ? ""
											  : psprintf(rising ? " AND e.t <= w.first + %s"
																: " AND w.first <= e.t + %s",
														 edge->window);

	return psprintf("e.t IS NOT NULL AND (w.first IS NULL OR e.t %s w.latest%s)",
					rising ? ">" : "<", window);
}

/* A trail is a path that uses no row twice, which one in time order cannot. */
static char *
trails(const GxCypher *cypher, const GxCypherEdge *edge, const char *start, bool leftward)
{
	Walk walk = walk_toward(cypher, edge, leftward);
	bool timed = edge->time != NULL;

	return psprintf(
		"(WITH RECURSIVE w AS (SELECT %s%s UNION ALL SELECT %s%s FROM w JOIN %s e ON %s = w.head "
		"WHERE %s IS NOT NULL AND cardinality(w.ks) < %d AND %s) "
		"SELECT head AS far, * FROM w WHERE cardinality(ks) >= %d)",
		first_columns(&walk, start),
		timed
			? psprintf(", NULL::%s AS first, NULL::%s AS latest", edge->time_type, edge->time_type)
			: "",
		next_columns(&walk), timed ? ", coalesce(w.first, e.t), e.t" : "", walk.steps, walk.near,
		walk.far, most_steps(edge), timed ? time_condition(&walk) : "e.k <> ALL (w.ks)",
		edge->parsed->min_length);
}

/* A search for the fewest steps. In the engine it is a function; else a recursive query b of
 * levels. */
typedef struct Search
{
	Walk walk;
	const char *start;
	bool in_engine;
} Search;

/* A query for the vertices among some, or any, within so many steps: their id, and those steps. */
static char *
distances(const Search *search, const char *among, const char *steps)
{
	const GxCypherEdge *edge = search->walk.edge;
	const char *direction = !edge->parsed->directed							  ? "both"
							: search->walk.leftward == edge->parsed->leftward ? "out"
																			  : "in";

	if (!search->in_engine)
		return psprintf("SELECT id, steps FROM b, unnest(level) id WHERE steps <= %s%s", steps,
						among != NULL ? psprintf(" AND id = ANY (%s)", among) : "");
	return psprintf(
		"SELECT * FROM %s.gpu_shortest_paths('%u'::regclass, %s, %s::%s[], NULL, '%s', %s, %s)",
		search->walk.cypher->schema, ((GxCypherTable *) linitial(edge->tables))->index,
		search->start, among != NULL ? among : "NULL", gx_cypher_id_type(search->walk.cypher),
		direction, steps, edge->labels != NULL ? psprintf("ARRAY[%s]", edge->labels) : "NULL");
}

/* OFFSET keeps the planner from computing a level once for each use. */
static char *
levels(const Search *search, const char *ends)
{
	const Walk *walk = &search->walk;

	return psprintf(
		"b AS (SELECT 0 AS steps, ARRAY[%s] AS level, ARRAY[%s] AS seen UNION ALL "
		"SELECT b.steps + 1, n.level, b.seen || n.level FROM b, LATERAL (SELECT ARRAY("
		"SELECT %s FROM unnest(b.level) id JOIN %s e ON %s = id WHERE %s IS NOT NULL EXCEPT SELECT unnest(b.seen)) AS level OFFSET 0) n "
		"WHERE b.steps < %d AND cardinality(b.level) > 0%s), ",
		search->start, search->start, gx_cypher_id(walk->cypher, walk->far), walk->steps,
		walk->near, walk->far, most_steps(walk->edge),
		ends != NULL ? psprintf(" AND NOT %s <@ b.seen", ends) : "");
}

/* Walks back from each end, by the steps that bring it closer to the start. */
static char *
shortest_paths(const GxCypher *cypher, const GxCypherEdge *edge, const char *start,
			   const char *ends, bool leftward)
{
	Search search = {walk_toward(cypher, edge, leftward), start,
					 list_length(edge->tables) == 1 && edge->parsed->properties.count == 0};
	Walk back = walk_toward(cypher, edge, !leftward);
	const char *found = distances(&search, ends, psprintf("%d", most_steps(edge)));
	const char *previous = gx_cypher_id(cypher, back.far);
	const char *entering = psprintf("FROM %s e WHERE %s = w.head", back.steps, back.near);
	const char *closer =
		distances(&search, psprintf("ARRAY(SELECT %s %s)", previous, entering), "w.rest - 1");

	if (search.in_engine && edge->selector == GX_ONE_SHORTEST && !edge->gives_rows && !leftward)
		return psprintf("(SELECT id AS far, path AS ids FROM (%s) d WHERE steps >= %d)", found,
						edge->parsed->min_length);

	/* Of equal paths, this picks the one that gpu_shortest_paths would. */
	return psprintf(
		"(WITH RECURSIVE %sw AS (SELECT %s, %s AS far, steps AS rest FROM (%s) d WHERE steps >= %d UNION ALL "
		"SELECT %s, w.far, w.rest - 1 FROM w, LATERAL (SELECT * %s AND w.rest > 0 AND %s = ANY (ARRAY(SELECT id FROM (%s) d)) %s) e) "
		"SELECT * FROM w WHERE rest = 0)",
		search.in_engine ? "" : levels(&search, ends),
		first_columns(&back, gx_cypher_id(cypher, "id")), gx_cypher_id(cypher, "id"), found,
		edge->parsed->min_length, next_columns(&back), entering, back.far, closer,
		edge->selector == GX_ALL_SHORTEST
			? "OFFSET 0"
			: psprintf("ORDER BY %s%s, e.k LIMIT 1", back.far,
					   cypher->kind == GX_VALUE_TEXT ? " COLLATE \"C\"" : ""));
}

char *
gx_cypher_paths(const GxCypher *cypher, const GxCypherEdge *edge, const char *start,
				const char *ends, bool leftward)
{
	start = gx_cypher_id(cypher, start);
	return edge->selector == GX_EVERY_PATH ? trails(cypher, edge, start, leftward)
										   : shortest_paths(cypher, edge, start, ends, leftward);
}
