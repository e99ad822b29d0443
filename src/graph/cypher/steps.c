/*
 * steps.c
 *	  Writes the subqueries for one edge of a pattern: its single steps, and its paths.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "graph/cypher/walk.h"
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
		appendStringInfo(text, ", ROW(e.*)::%s AS x", format_type_be(get_rel_type_id(table->oid)));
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

static int
most_steps(const GxCypherEdge *edge)
{
	return edge->parsed->max_length == GX_PATH_UNBOUNDED ? PG_INT32_MAX : edge->parsed->max_length;
}

static bool
searches_in_engine(const GxCypherEdge *edge)
{
	return list_length(edge->tables) == 1 && edge->parsed->properties.count == 0;
}

/* Where a search for the fewest steps starts, the vertices that it may give, and how far it goes.
 */
typedef struct Search
{
	const char *start;
	const char *among; /* an array; or one that is NULL, for any */
	const char *steps;
} Search;

static char *
search_in_engine(const GxCypher *cypher, const GxCypherEdge *edge, Search search, bool leftward)
{
	const char *direction = !edge->parsed->directed				 ? "both"
							: leftward == edge->parsed->leftward ? "out"
																 : "in";

	return psprintf("%s.gpu_shortest_paths('%u'::regclass, %s, %s, NULL, '%s', %s, %s)",
					cypher->schema, ((GxCypherTable *) linitial(edge->tables))->index, search.start,
					search.among, direction, search.steps,
					edge->labels != NULL ? psprintf("ARRAY[%s]", edge->labels) : "NULL");
}

/*
 * OFFSET keeps the planner from computing a level once for each use. <@ compares every pair, so the
 * search stops early only for a few vertices.
 */
static char *
search_by_levels(const GxCypher *cypher, const GxCypherEdge *edge, Search search, bool leftward)
{
	const char *far = leftward ? "e.l" : "e.r";

	return psprintf(
		"(WITH RECURSIVE b AS (SELECT 0 AS steps, ARRAY[%s] AS level, ARRAY[%s] AS seen UNION ALL "
		"SELECT b.steps + 1, n.level, b.seen || n.level FROM b, LATERAL (SELECT ARRAY("
		"SELECT %s FROM unnest(b.level) id JOIN %s e ON %s = id WHERE %s IS NOT NULL "
		"EXCEPT SELECT unnest(b.seen)) AS level OFFSET 0) n "
		"WHERE b.steps < %s AND cardinality(b.level) > 0 AND (%s IS NULL OR cardinality(%s) > 8 OR NOT %s <@ b.seen)) "
		"SELECT id, steps FROM b, unnest(level) id WHERE %s IS NULL OR id IN (SELECT unnest(%s)))",
		search.start, search.start, gx_cypher_id(cypher, far),
		gx_cypher_steps(cypher, edge, gx_cypher_arms(edge)), leftward ? "e.r" : "e.l", far,
		search.steps, search.among, search.among, search.among, search.among, search.among);
}

/* An item of FROM for the vertices that a search finds: their id, and steps. */
static char *
distances(const GxCypher *cypher, const GxCypherEdge *edge, Search search, bool leftward)
{
	return (searches_in_engine(edge) ? search_in_engine : search_by_levels)(cypher, edge, search,
																			leftward);
}

/* A step's time, deadline and horizon. The branches that are never taken give them one type. */
static char *
step_times(const GxCypherEdge *edge, int options)
{
	const char *time = edge->time != NULL ? "e.t" : "NULL::int";
	char *deadline = edge->window != NULL ? psprintf("e.t + %s", edge->window)
										  : psprintf("CASE WHEN false THEN %s END", time);

	return psprintf("CASE WHEN true THEN %s ELSE %s END, %s, CASE WHEN %s THEN %s%s END", time,
					deadline, deadline, (options & GX_WALK_FALLING) != 0 ? "true" : "false",
					deadline, edge->slack != NULL ? edge->slack : "");
}

/* A literal for the query of all steps toward one side, whose columns GxStepColumn describes. */
static char *
all_steps(const GxCypher *cypher, const GxCypherEdge *edge, bool leftward, int options)
{
	const char *near = leftward ? "e.r" : "e.l";
	const char *far = leftward ? "e.l" : "e.r";

	/* Without the keys, the index can answer. */
	bool keyed = (options & GX_WALK_GIVES_KEYS) != 0 ||
				 (edge->selector == GX_EVERY_PATH && edge->time == NULL && !edge->parsed->directed);

	return quote_literal_cstr(
		psprintf("SELECT %s, %s, %s, %s, %s, %s AS indexed, %s AS onward FROM %s e "
				 "WHERE e.l IS NOT NULL AND e.r IS NOT NULL",
				 keyed ? "e.k" : "NULL::tid", step_times(edge, options),
				 edge->gives_rows ? "e.x" : "NULL::int", gx_cypher_id(cypher, far),
				 gx_cypher_id(cypher, near), near, far,
				 gx_cypher_steps(cypher, edge, gx_cypher_arms(edge))));
}

static int
walk_options(const GxCypher *cypher, const GxCypherEdge *edge, bool leftward)
{
	int options = (leftward ? GX_WALK_LEFTWARD : 0) | (edge->gives_ids ? GX_WALK_GIVES_IDS : 0) |
				  (edge->gives_rows ? GX_WALK_GIVES_ROWS : 0) |
				  (edge->selector == GX_ONE_SHORTEST ? GX_WALK_ONE_STEP : 0);

	if (edge->selector == GX_EVERY_PATH && cypher->match->pattern.nedges > 1)
		options |= GX_WALK_GIVES_KEYS;

	/* Times rise along the arrows, so they fall in a walk against those. */
	if (edge->time != NULL)
		options |= leftward == edge->parsed->leftward ? GX_WALK_RISING : GX_WALK_FALLING;
	return options;
}

/*
 * A subquery with a column w for each path. ends are the function's last four arguments. In FROM,
 * the executor would store all of its rows before it gave the first.
 */
static char *
walk(const GxCypher *cypher, const GxCypherEdge *edge, bool leftward, const char *search,
	 const char *ends)
{
	const GxCypherTable *table = linitial(edge->tables);
	int options = walk_options(cypher, edge, leftward);

	return psprintf("(SELECT %s.gpu_cypher_paths(%s, %s, %d, NULL::%s, %s) AS w)", cypher->schema,
					all_steps(cypher, edge, leftward, options), search, options,
					edge->gives_rows ? format_type_be(get_rel_type_id(table->oid)) : "int", ends);
}

/* A trail is a path that uses no row twice. */
static char *
trails(const GxCypher *cypher, const GxCypherEdge *edge, const char *start, bool leftward)
{
	return psprintf(
		"(SELECT (w).far, (w).ids, (w).%s AS ks, (w).edges AS xs FROM %s w)",
		cypher->tids_suffice ? "tids" : "keys",
		walk(cypher, edge, leftward, "NULL",
			 psprintf("%s, NULL, %d, %d", start, edge->parsed->min_length, most_steps(edge))));
}

/* Finds the ends first, so that the caller's conditions on them spare the others' paths. */
static char *
shortest_paths(const GxCypher *cypher, const GxCypherEdge *edge, const char *start,
			   const char *ends, bool leftward)
{
	Search whole = {start,
					psprintf("%s::%s[]", ends != NULL ? ends : "NULL", gx_cypher_id_type(cypher)),
					psprintf("%d", most_steps(edge))};
	Search part = {gx_cypher_id(cypher, "p.start"), "p.among", "p.steps"};
	const char *found = distances(cypher, edge, whole, leftward);
	int least = edge->parsed->min_length;

	if (edge->selector == GX_ONE_SHORTEST && !edge->gives_rows && !edge->gives_ids)
		return psprintf("(SELECT id AS far FROM %s d WHERE steps >= %d)", found, least);
	if (edge->selector == GX_ONE_SHORTEST && !edge->gives_rows && searches_in_engine(edge))
		return psprintf("(SELECT id AS far, %s AS ids FROM %s d WHERE steps >= %d)",
						leftward ? "ARRAY(SELECT path[i] FROM generate_subscripts(path, 1, true) i)"
								 : "path",
						found, least);

	/* Walks back from each end, by the steps that bring it closer to the start. */
	return psprintf(
		"(SELECT d.id AS far, (w).ids, (w).edges AS xs FROM %s d, LATERAL %s w WHERE d.steps >= %d)",
		found,
		walk(cypher, edge, !leftward,
			 quote_literal_cstr(psprintf("SELECT id, steps FROM %s d WHERE NOT p.outward UNION ALL "
										 "SELECT id, steps FROM %s d WHERE p.outward",
										 distances(cypher, edge, part, leftward),
										 distances(cypher, edge, part, !leftward))),
			 psprintf("%s, %s, d.steps, d.steps", gx_cypher_id(cypher, "d.id"), start)),
		least);
}

char *
gx_cypher_paths(const GxCypher *cypher, const GxCypherEdge *edge, const char *start,
				const char *ends, bool leftward)
{
	start = gx_cypher_id(cypher, start);
	return edge->selector == GX_EVERY_PATH ? trails(cypher, edge, start, leftward)
										   : shortest_paths(cypher, edge, start, ends, leftward);
}
