/*
 * match.c
 *	  Checks the arguments of gpu_match and gpu_count against each other and the indexes.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "graph/match.h"
#include "graph/method.h"

int
gx_match_errposition(const GxMatch *match, uint32 position)
{
	internalerrquery(match->text);
	return internalerrposition(pg_mbstrlen_with_len(match->text, (int) position) + 1);
}

static void
parse_pattern(GxMatch *match, Datum argument, bool cypher)
{
	const GxParsedPattern *pattern = &match->pattern;
	GxError error;

	match->text = TextDatumGetCString(argument);
	error = gx_pattern_parse(match->text, strlen(match->text), GetDatabaseEncoding() == PG_UTF8,
							 cypher, &match->pattern);
	if (error == GX_ERROR_LIMIT)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("%s", pattern->error),
				pattern->error_position > 0 ? gx_match_errposition(match, pattern->error_position)
											: 0);
	if (error != GX_OK)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("invalid pattern: %s", pattern->error),
				gx_match_errposition(match, pattern->error_position));
}

static GxMatchMode
parse_mode(Datum argument)
{
	const char *name = TextDatumGetCString(argument);

	if (pg_strcasecmp(name, "embeddings") == 0)
		return GX_MODE_EMBEDDINGS;
	if (pg_strcasecmp(name, "subgraphs") == 0)
		return GX_MODE_SUBGRAPHS;
	if (pg_strcasecmp(name, "homomorphisms") != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unrecognized mode \"%s\"", name),
				errhint("The modes are embeddings, subgraphs, homomorphisms and cypher."));
	return GX_MODE_HOMOMORPHISMS;
}

static Relation
input_index(const GxMatch *match, int input)
{
	return match->inputs[input].tree->index;
}

/* The first label that the pattern gives an edge, or NULL. */
static const GxParsedWord *
first_edge_label(const GxParsedPattern *pattern)
{
	for (int i = 0; i < pattern->nedges; i++)
		if (pattern->edges[i].labels.count > 0)
			return &pattern->labels[pattern->edges[i].labels.first];
	return NULL;
}

static void
open_edges(GxMatch *match, Oid relation)
{
	const GxParsedWord *label = first_edge_label(&match->pattern);
	Relation index;

	match->inputs[GX_MATCH_EDGES].tree = gx_graph_index_open(relation, label != NULL ? 3 : 2, NULL);
	match->query.ninputs++;
	index = input_index(match, GX_MATCH_EDGES);
	if (gx_graph_column_kind(index, GX_TARGET) == GX_VALUE_NONE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("index \"%s\" has only one column", RelationGetRelationName(index)),
				errhint("Index edges on (source, target)."));
	if (label != NULL && gx_graph_column_kind(index, GX_LABEL) == GX_VALUE_NONE)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("index \"%s\" has no edge labels", RelationGetRelationName(index)),
				errhint("Index the edges on (source, target, label)."),
				gx_match_errposition(match, label->position));
}

static void
open_vertices(GxMatch *match, NullableDatum relation)
{
	const GxParsedPattern *pattern = &match->pattern;
	uint32 position =
		pattern->ntests > 0 ? pattern->labels[pattern->tests[0].labels.first].position : 0;
	Relation index;

	if (relation.isnull && pattern->ntests > 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("vertex labels need the vertices argument"),
				errhint("Pass vertices => a table with a gpu_graph index on (id, label)."),
				gx_match_errposition(match, position));
	if (relation.isnull)
		return;
	match->inputs[GX_MATCH_VERTICES].vertices = true;
	match->inputs[GX_MATCH_VERTICES].tree =
		gx_graph_index_open(DatumGetObjectId(relation.value), pattern->ntests > 0 ? 2 : 1, NULL);
	match->query.ninputs++;
	index = input_index(match, GX_MATCH_VERTICES);
	if (gx_graph_column_kind(index, GX_LABEL) != GX_VALUE_NONE ||
		(pattern->ntests > 0 && gx_graph_column_kind(index, GX_TARGET) == GX_VALUE_NONE))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("index \"%s\" does not hold vertex labels", RelationGetRelationName(index)),
				errhint("Index vertices on (id, label)."));
}

/* In a bipartite graph with two kinds of id, a vertex's side follows from the plain edges. */
static void
infer_sides(GxMatch *match, GxValueKind source, GxValueKind target)
{
	const GxParsedPattern *pattern = &match->pattern;
	GxValueKind *kinds = match->kinds;

	for (int round = 0; round < pattern->nvertices; round++)
		for (const GxParsedEdge *edge = pattern->edges; edge < pattern->edges + pattern->nedges;
			 edge++)
		{
			if (edge->min_length != 1 || edge->max_length != 1)
				continue;
			if (edge->directed || kinds[edge->from] == source || kinds[edge->to] == target)
			{
				kinds[edge->from] = source;
				kinds[edge->to] = target;
			}
			else if (kinds[edge->from] == target || kinds[edge->to] == source)
			{
				kinds[edge->from] = target;
				kinds[edge->to] = source;
			}
		}
}

static void
settle_kinds(GxMatch *match)
{
	Relation index = input_index(match, GX_MATCH_EDGES);
	GxValueKind source = gx_graph_column_kind(index, GX_SOURCE);
	GxValueKind target = gx_graph_column_kind(index, GX_TARGET);

	if (source == target)
		for (int vertex = 0; vertex < match->pattern.nvertices; vertex++)
			match->kinds[vertex] = source;
	else if (gx_graph_is_bipartite(index))
		infer_sides(match, source, target);
	else
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("index \"%s\" has %s sources and %s targets", RelationGetRelationName(index),
					   gx_value_kind_name(source), gx_value_kind_name(target)),
				errhint("Create it WITH (bipartite = true), or pass it as the vertices argument."));
}

GxValueKind
gx_match_vertex_kind(const GxMatch *match, int vertex)
{
	if (match->kinds[vertex] == GX_VALUE_NONE)
		ereport(ERROR, errcode(ERRCODE_INDETERMINATE_DATATYPE),
				errmsg("the pattern does not say on which side of the graph a vertex lies"),
				errdetail("The two sides have ids of different types."),
				errhint("Give one of its edges a direction."),
				gx_match_errposition(match, match->pattern.vertices[vertex].position));
	return match->kinds[vertex];
}

/* Checks that the vertex index has the same kind of id as the vertices that it applies to. */
static void
check_vertex_ids(const GxMatch *match)
{
	Relation index = input_index(match, GX_MATCH_VERTICES);
	GxValueKind ids = gx_graph_column_kind(index, GX_SOURCE);
	const GxParsedPattern *pattern = &match->pattern;

	for (int i = 0; i < Max(pattern->ntests, 1); i++)
	{
		GxValueKind kind =
			gx_match_vertex_kind(match, pattern->ntests > 0 ? pattern->tests[i].vertex : 0);

		if (kind != ids)
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("index \"%s\" has %s ids, but the edges have %s ids",
						   RelationGetRelationName(index), gx_value_kind_name(ids),
						   gx_value_kind_name(kind)));
	}
}

int
gx_match_find_vertex(const GxMatch *match, const char *name, int length)
{
	for (int vertex = 0; vertex < match->pattern.nvertices; vertex++)
	{
		const char *text = match->pattern.vertices[vertex].text;

		if (text != NULL && strncmp(text, name, length) == 0 && text[length] == '\0')
			return vertex;
	}
	return -1;
}

/* SQL folds and truncates column names, so a column also matches the one vertex named alike. */
static int
vertex_of_column(const GxMatch *match, const char *name)
{
	int found = gx_match_find_vertex(match, name, (int) strlen(name));
	int alike = 0;

	if (found >= 0)
		return found;
	for (int vertex = 0; vertex < match->pattern.nvertices; vertex++)
		if (match->pattern.vertices[vertex].text != NULL &&
			pg_strncasecmp(match->pattern.vertices[vertex].text, name, NAMEDATALEN - 1) == 0)
		{
			found = vertex;
			alike++;
		}
	if (alike != 1)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("the pattern has no vertex named \"%s\"", name),
				errhint("Name each column of the column definition list after a vertex."));
	return found;
}

static void
choose_outputs(GxMatch *match, TupleDesc columns)
{
	match->ncolumns = columns->natts;
	match->outputs = palloc(columns->natts);
	match->writers = palloc(columns->natts * sizeof(GxValueWriter));
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		match->outputs[i] = (uint8) vertex_of_column(match, NameStr(column->attname));
		gx_value_writer_init(&match->writers[i], gx_match_vertex_kind(match, match->outputs[i]),
							 column->atttypid, column->atttypmod);
	}
}

/* A bind would change which matches stand for their classes. */
void
gx_match_pin(GxMatch *match, int column, GxValues ids)
{
	const GxValueWriter *writer = match->cypher == NULL ? &match->writers[column] : NULL;

	if (writer != NULL && match->mode != GX_MODE_SUBGRAPHS && match->npins < GX_MATCH_MAX_PINS &&
		writer->kind == gx_value_kind(ids.type) && writer->kind == gx_value_kind(writer->type))
		match->pins[match->npins++] = (GxMatchPin){match->outputs[column], ids};
}

void
gx_match_keep_columns(GxMatch *match, const int *columns, int count)
{
	uint8 *outputs = palloc(count);
	GxValueWriter *writers = palloc(count * sizeof(GxValueWriter));

	if (match->cypher != NULL)
		gx_cypher_keep_columns(match->cypher, columns, count);
	for (int i = 0; i < count && match->cypher == NULL; i++)
	{
		outputs[i] = match->outputs[columns[i]];
		writers[i] = match->writers[columns[i]];
	}
	match->ncolumns = count;
	match->outputs = outputs;
	match->writers = writers;
}

/* Which vertex of a subgraph an id is depends on the whole match. A bound pattern may be a walk. */
void
gx_match_group(GxMatch *match)
{
	if (match->cypher == NULL && match->ncolumns == 1 && match->mode != GX_MODE_SUBGRAPHS &&
		match->bind == NULL && match->npins == 0 &&
		!gx_graph_is_bipartite(input_index(match, GX_MATCH_EDGES)))
		match->query.action = GX_GRAPH_COUNT_GROUPS;
}

/* Only with integers is it sure that no two ids are one value, whose counts would add up. */
void
gx_match_keep_best(GxMatch *match, int groups)
{
	const GxValueWriter *writer = match->writers;

	if (writer->kind == GX_VALUE_INTEGER && (writer->type == INT8OID || writer->type == INT4OID))
		match->query.best_groups = groups;
}

GxMatch *
gx_match_open(const NullableDatum *arguments, TupleDesc columns, Snapshot snapshot)
{
	GxMatch *match;

	for (int i = 0; i < GX_MATCH_ARGUMENTS; i++)
		if (arguments[i].isnull && i != GX_ARGUMENT_VERTICES && i != GX_ARGUMENT_BIND)
			return NULL;
	match = palloc0(sizeof(GxMatch));
	match->query.inputs = match->inputs;
	match->query.snapshot = snapshot;
	match->query.action = columns != NULL ? GX_GRAPH_LIST : GX_GRAPH_COUNT;
	match->query.describe = gx_match_describe;
	match->query.arg = match;
	parse_pattern(match, arguments[GX_ARGUMENT_PATTERN].value,
				  gx_is_cypher_mode(arguments[GX_ARGUMENT_MODE].value));
	match->induced = DatumGetBool(arguments[GX_ARGUMENT_INDUCED].value);
	if (!arguments[GX_ARGUMENT_BIND].isnull)
		match->bind = DatumGetJsonbP(arguments[GX_ARGUMENT_BIND].value);
	if (gx_is_cypher_mode(arguments[GX_ARGUMENT_MODE].value))
	{
		match->cypher = gx_cypher_open(match, arguments, columns);
		return match;
	}
	match->mode = parse_mode(arguments[GX_ARGUMENT_MODE].value);
	match->zero_length = gx_zero_length_open(&match->pattern);
	open_edges(match, DatumGetObjectId(arguments[GX_ARGUMENT_GRAPH].value));
	open_vertices(match, arguments[GX_ARGUMENT_VERTICES]);
	settle_kinds(match);
	if (match->query.ninputs > GX_MATCH_VERTICES)
		check_vertex_ids(match);
	if (columns != NULL)
		choose_outputs(match, columns);
	return match;
}

void
gx_match_start(GxMatch *match)
{
	if (match->cypher != NULL)
		gx_cypher_start(match->cypher);
	else if (match->zero_length != NULL)
		gx_zero_length_start(match);
	else
		gx_query_start(&match->query);
}

int64
gx_match_count(GxMatch *match)
{
	Datum count = 0;

	if (match->cypher != NULL && gx_cypher_next(match->cypher, &count))
		return DatumGetInt64(count);
	return match->zero_length != NULL ? gx_zero_length_count(match)
									  : (int64) match->query.reply->count;
}

void
gx_match_close(GxMatch *match)
{
	if (match->cypher != NULL)
		gx_cypher_close(match->cypher);
	gx_query_end(&match->query);
	for (int i = 0; i < match->query.ninputs; i++)
		gx_index_tree_close(match->inputs[i].tree);
}

char **
gx_match_names(const GxMatch *match)
{
	char **names = palloc(match->pattern.nvertices * sizeof(char *));

	for (int vertex = 0; vertex < match->pattern.nvertices; vertex++)
	{
		const char *name = match->pattern.vertices[vertex].text;

		names[vertex] = name != NULL ? pstrdup(name) : psprintf("#%d", vertex + 1);
	}
	return names;
}
