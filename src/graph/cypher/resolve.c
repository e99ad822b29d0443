/*
 * resolve.c
 *	  Finds the tables, columns and variables that a pattern names, and checks that they fit.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "graph/cypher/nested.h"
#include "graph/cypher/writer.h"
#include "graph/method.h"

#define FAIL_AT(cypher, word, code, ...)                                                           \
	ereport(ERROR, errcode(code), __VA_ARGS__,                                                     \
			gx_match_errposition((cypher)->match, (word).position))

bool
gx_is_cypher_mode(Datum mode)
{
	return pg_strcasecmp(TextDatumGetCString(mode), "cypher") == 0;
}

static void
check_ids(GxCypher *cypher, Relation index, bool of_edges)
{
	GxValueKind source = gx_graph_column_kind(index, GX_SOURCE);
	GxValueKind target = of_edges ? gx_graph_column_kind(index, GX_TARGET) : source;

	if (target == GX_VALUE_NONE ||
		(!of_edges && gx_graph_column_kind(index, GX_LABEL) != GX_VALUE_NONE))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("index \"%s\" does not hold %s", RelationGetRelationName(index),
					   of_edges ? "edges" : "vertices"),
				errhint("Index edges on (source, target), and vertices on (id, label)."));
	if (gx_graph_is_bipartite(index))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("mode \"cypher\" cannot use the bipartite index \"%s\"",
					   RelationGetRelationName(index)));
	if (cypher->kind == GX_VALUE_NONE)
		cypher->kind = source;
	if (source != cypher->kind || target != cypher->kind)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("index \"%s\" has other ids than %s ones", RelationGetRelationName(index),
					   gx_value_kind_name(cypher->kind)));
}

static GxCypherTable *
open_table(GxCypher *cypher, Oid relation, int columns, bool of_edges)
{
	GxIndexTree *tree = gx_graph_index_open(relation, columns, NULL);
	Relation heap = tree->heap;
	GxCypherTable *table = palloc0(sizeof(GxCypherTable));
	List *predicate = RelationGetIndexPredicate(tree->index);

	check_ids(cypher, tree->index, of_edges);
	cypher->schema =
		quote_identifier(get_namespace_name(get_func_namespace(tree->index->rd_amhandler)));
	*table = (GxCypherTable){RelationGetRelid(heap), RelationGetRelid(tree->index),
							 heap->rd_rel->relkind == RELKIND_PARTITIONED_TABLE};
	table->name =
		psprintf("%s%s", table->partitioned ? "" : "ONLY ",
				 quote_qualified_identifier(get_namespace_name(RelationGetNamespace(heap)),
											RelationGetRelationName(heap)));
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(tree->index); i++)
	{
		AttrNumber column = tree->index->rd_index->indkey.values[i];

		table->columns[i] = TextDatumGetCString(
			DirectFunctionCall3(pg_get_indexdef_ext, ObjectIdGetDatum(table->index),
								Int32GetDatum(i + 1), BoolGetDatum(false)));
		table->nullable[i] =
			column <= 0 || !TupleDescAttr(RelationGetDescr(heap), column - 1)->attnotnull;
	}
	if (predicate != NIL)
		table->predicate = deparse_expression(
			(Node *) make_ands_explicit(predicate),
			deparse_context_for(RelationGetRelationName(heap), table->oid), false, false);
	gx_index_tree_close(tree);
	return table;
}

/* SQL folds names, and so does a pattern where no name is spelled exactly alike. */
static AttrNumber
find_column(const GxCypher *cypher, const GxCypherTable *table, GxParsedWord name)
{
	AttrNumber column = get_attnum(table->oid, name.text);

	if (column <= 0)
		column = get_attnum(table->oid,
							downcase_identifier(name.text, (int) strlen(name.text), false, true));
	if (column <= 0)
		FAIL_AT(cypher, name, ERRCODE_UNDEFINED_COLUMN,
				errmsg("table \"%s\" has no column \"%s\"", get_rel_name(table->oid), name.text));
	return column;
}

static const char *
column_name(const GxCypher *cypher, const GxCypherTable *table, GxParsedWord name)
{
	return quote_identifier(get_attname(table->oid, find_column(cypher, table, name), false));
}

char *
gx_cypher_properties(const GxCypher *cypher, const GxCypherTable *table, GxParsedRange properties)
{
	StringInfoData text;

	initStringInfo(&text);
	for (uint32 i = properties.first; i < properties.first + properties.count; i++)
	{
		const GxParsedProperty *property = &cypher->match->pattern.properties[i];
		const char *value = property->value.word.text;

		appendStringInfo(&text, " AND %s = %s", column_name(cypher, table, property->column),
						 property->value.quoted ? quote_literal_cstr(value) : value);
	}
	return text.data;
}

char *
gx_cypher_labels(const GxCypher *cypher, GxParsedChoice labels)
{
	StringInfoData text;

	initStringInfo(&text);
	for (uint32 i = 0; i < labels.count; i++)
		appendStringInfo(&text, "%s%s", i > 0 ? ", " : "",
						 quote_literal_cstr(cypher->match->pattern.labels[labels.first + i].text));
	return text.data;
}

/* The terms of a recursive query must agree on their collation. */
char *
gx_cypher_id(const GxCypher *cypher, const char *expression)
{
	return psprintf("(%s::%s%s)", expression, gx_cypher_id_type(cypher),
					cypher->kind == GX_VALUE_TEXT ? " COLLATE \"default\"" : "");
}

char *
gx_cypher_bound_ids(const GxCypher *cypher, int vertex)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	foreach(cell, cypher->binds[vertex])
		appendStringInfo(&text, "%s%s", text.len > 0 ? ", " : "", quote_literal_cstr(lfirst(cell)));
	return psprintf("ARRAY[%s]::%s[]", text.data, gx_cypher_id_type(cypher));
}

/* If the graph has no labels, a label names a table beside it. */
static GxCypherTable *
table_of_label(GxCypher *cypher, GxParsedWord label)
{
	Oid schema = get_rel_namespace(cypher->graph->oid);
	Oid relation = get_relname_relid(label.text, schema);
	ListCell *cell;

	if (!OidIsValid(relation))
		relation = get_relname_relid(
			downcase_identifier(label.text, (int) strlen(label.text), false, true), schema);
	if (!OidIsValid(relation))
		FAIL_AT(
			cypher, label, ERRCODE_UNDEFINED_TABLE,
			errmsg("no table \"%s\" stands for this label", label.text),
			errdetail(
				"The graph's index has no labels, so a label names a table in the same schema."));
	foreach(cell, cypher->tables)
		if (((GxCypherTable *) lfirst(cell))->oid == relation)
			return lfirst(cell);
	cypher->tables = lappend(cypher->tables, open_table(cypher, relation, 2, true));
	return llast(cypher->tables);
}

static Oid
time_type_of(const GxCypher *cypher, const GxCypherTable *table, GxParsedWord name)
{
	return getBaseType(get_atttype(table->oid, find_column(cypher, table, name)));
}

/* A month from 30 or 31 January ends on one day, and a day from a repeated hour at one time. */
static const char *
slack_of(const char *window)
{
	const Interval *span = DatumGetIntervalP(DirectFunctionCall3(
		interval_in, CStringGetDatum(window), ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));

	if (span->month != 0)
		return " + interval '26 hours'";
	return span->day != 0 ? " + interval '2 hours'" : NULL;
}

static void
resolve_time(const GxCypher *cypher, GxCypherEdge *edge)
{
	const GxCypherTable *table = linitial(edge->tables);
	const GxParsedEdge *parsed = edge->parsed;
	const char *window = parsed->window.word.text;
	ListCell *cell;

	if (edge->selector != GX_EVERY_PATH)
		FAIL_AT(cypher, parsed->time, ERRCODE_FEATURE_NOT_SUPPORTED,
				errmsg("a shortest path cannot be in time order"));
	edge->time = column_name(cypher, table, parsed->time);
	edge->time_type = format_type_with_typemod(time_type_of(cypher, table, parsed->time), -1);
	foreach(cell, edge->tables)
		if (time_type_of(cypher, lfirst(cell), parsed->time) !=
			time_type_of(cypher, table, parsed->time))
			FAIL_AT(cypher, parsed->time, ERRCODE_DATATYPE_MISMATCH,
					errmsg("column \"%s\" has different types in the tables of one edge",
						   parsed->time.text));
	edge->window = window;
	if (window == NULL || !parsed->window.quoted)
		return;
	edge->window = psprintf("interval %s", quote_literal_cstr(window));
	edge->slack = slack_of(window);

	/* A time of day would wrap around at midnight. */
	if (time_type_of(cypher, table, parsed->time) == TIMEOID)
		edge->time_type = "interval";
}

static void
resolve_edge(GxCypher *cypher, const GxParsedPath *path, int number)
{
	const GxParsedPattern *pattern = &cypher->match->pattern;
	const GxParsedEdge *parsed = &pattern->edges[number];
	GxCypherEdge *edge = &cypher->edges[number];
	bool labelled = cypher->graph->columns[GX_LABEL] != NULL;

	*edge = (GxCypherEdge){parsed, parsed->leftward ? parsed->to : parsed->from,
						   parsed->leftward ? parsed->from : parsed->to, path->selector};
	if (path->selector != GX_EVERY_PATH && (path->edges.count != 1 || parsed->min_length > 1))
		FAIL_AT(cypher, pattern->vertices[path->start], ERRCODE_FEATURE_NOT_SUPPORTED,
				errmsg("a shortest path must be one edge, with a least length of 0 or 1"));
	for (uint32 i = 0; i < parsed->labels.count && !labelled; i++)
		edge->tables = list_append_unique_ptr(
			edge->tables, table_of_label(cypher, pattern->labels[parsed->labels.first + i]));
	if (edge->tables == NIL)
		edge->tables = list_make1(cypher->graph);
	if (labelled && parsed->labels.count > 0)
		edge->labels = gx_cypher_labels(cypher, parsed->labels);
	if (parsed->time.text != NULL)
		resolve_time(cypher, edge);
	cypher->tids_suffice &=
		list_length(edge->tables) == 1 && !((GxCypherTable *) linitial(edge->tables))->partitioned;
}

static GxParsedWord
name_of(const GxParsedPattern *pattern, GxVariableKind kind, int number)
{
	if (kind == GX_VARIABLE_VERTEX)
		return pattern->vertices[number];
	return kind == GX_VARIABLE_EDGE ? pattern->edges[number].name : pattern->paths[number].name;
}

/* Counts the variables with a name, and gives the last. Unless exact, names compare as SQL's do. */
static int
find_variables(const GxParsedPattern *pattern, const char *name, bool exact, GxCypherColumn *found)
{
	const int counts[] = {pattern->nvertices, pattern->nedges, pattern->npaths};
	int count = 0;

	for (GxVariableKind kind = 0; kind <= GX_VARIABLE_PATH; kind++)
		for (int number = 0; number < counts[kind]; number++)
		{
			const char *other = name_of(pattern, kind, number).text;

			if (other == NULL ||
				(exact ? strcmp(other, name) : pg_strncasecmp(other, name, NAMEDATALEN - 1)) != 0)
				continue;
			*found = (GxCypherColumn){kind, number};
			count++;
		}
	return count;
}

static void
check_name(const GxCypher *cypher, GxParsedWord name)
{
	if (name.text != NULL &&
		find_variables(&cypher->match->pattern, name.text, true, &(GxCypherColumn){0}) > 1)
		FAIL_AT(cypher, name, ERRCODE_DUPLICATE_ALIAS,
				errmsg("variable \"%s\" stands for two things", name.text));
}

static void
resolve_paths(GxCypher *cypher)
{
	const GxParsedPattern *pattern = &cypher->match->pattern;

	if (Max(pattern->nedges, pattern->npaths) > GX_CYPHER_MAX_EDGES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("in mode \"cypher\" a pattern may have at most %d edges and as many paths",
					   GX_CYPHER_MAX_EDGES));
	cypher->edges = palloc(pattern->nedges * sizeof(GxCypherEdge));
	for (const GxParsedPath *path = pattern->paths; path < pattern->paths + pattern->npaths; path++)
	{
		check_name(cypher, path->name);
		for (uint32 i = path->edges.first; i < path->edges.first + path->edges.count; i++)
		{
			check_name(cypher, pattern->edges[i].name);
			resolve_edge(cypher, path, (int) i);
		}
	}
}

static void
resolve_vertices(GxCypher *cypher, NullableDatum relation)
{
	const GxParsedPattern *pattern = &cypher->match->pattern;

	if (!relation.isnull)
		cypher->vertices = open_table(cypher, DatumGetObjectId(relation.value),
									  pattern->ntests > 0 ? 2 : 1, false);
	if ((pattern->ntests > 0 || pattern->nmaps > 0) &&
		(relation.isnull || (pattern->ntests > 0 && cypher->vertices->columns[GX_TARGET] == NULL)))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("the labels and properties of vertices need a table of them"),
			errhint(
				"Pass vertices => a table with a gpu_graph index on (id, label). To pin a vertex to an id, use bind."));
}

static void
resolve_column(GxCypher *cypher, const FormData_pg_attribute *definition, GxCypherColumn *column)
{
	const char *name = NameStr(definition->attname);
	GxCypherEdge *edge;
	Oid type;

	if (find_variables(&cypher->match->pattern, name, true, column) != 1 &&
		find_variables(&cypher->match->pattern, name, false, column) != 1)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("the pattern has no variable named \"%s\"", name));
	column->definition = definition;
	if (column->kind != GX_VARIABLE_EDGE)
		return;
	edge = &cypher->edges[column->number];
	if (list_length(edge->tables) > 1)
		FAIL_AT(cypher, edge->parsed->name, ERRCODE_DATATYPE_MISMATCH,
				errmsg("the rows of edge \"%s\" are those of several tables", name));
	type = get_rel_type_id(((GxCypherTable *) linitial(edge->tables))->oid);
	type = edge->parsed->repeated ? get_array_type(type) : type;
	if (definition->atttypid != type)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" must be of type %s", name, format_type_be(type)));
}

static void
note_bind(GxMatch *match, int vertex, const JsonbValue *ids, void *arg)
{
	GxCypher *cypher = arg;

	cypher->bound[vertex] = true;
	cypher->binds[vertex] = gx_json_id_texts(ids, cypher->kind);
}

GxCypher *
gx_cypher_open(GxMatch *match, const NullableDatum *arguments, TupleDesc columns)
{
	GxCypher *cypher = palloc0(sizeof(GxCypher));
	int level = gx_restrict_search_path();
	bool labelled = false;

	if (match->induced)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("mode \"cypher\" has no induced matches"));
	for (int i = 0; i < match->pattern.nedges; i++)
		labelled |= match->pattern.edges[i].labels.count > 0;
	*cypher =
		(GxCypher){match, .tids_suffice = true, .ncolumns = columns != NULL ? columns->natts : 0};
	cypher->graph = open_table(cypher, DatumGetObjectId(arguments[GX_ARGUMENT_GRAPH].value),
							   labelled ? 3 : 2, true);
	cypher->tables = list_make1(cypher->graph);
	resolve_vertices(cypher, arguments[GX_ARGUMENT_VERTICES]);
	resolve_paths(cypher);
	gx_match_each_bind(match, note_bind, cypher);
	cypher->columns = palloc(cypher->ncolumns * sizeof(GxCypherColumn));
	for (int i = 0; i < cypher->ncolumns; i++)
		resolve_column(cypher, TupleDescAttr(columns, i), &cypher->columns[i]);
	AtEOXact_GUC(true, level);
	return cypher;
}

static void
note_wanted(GxCypher *cypher, const GxCypherColumn *column)
{
	GxParsedRange edges;

	if (column->kind == GX_VARIABLE_EDGE)
		cypher->edges[column->number].gives_rows = true;
	if (column->kind != GX_VARIABLE_PATH)
		return;
	edges = cypher->match->pattern.paths[column->number].edges;
	for (uint32 i = edges.first; i < edges.first + edges.count; i++)
		cypher->edges[i].gives_ids = true;
}

Query *
gx_cypher_query(GxCypher *cypher, bool counts)
{
	int level = gx_restrict_search_path();
	Oid types[GX_PATTERN_MAX_VERTICES];
	const char *text;

	for (int i = 0; i < GX_PATTERN_MAX_VERTICES; i++)
		types[i] = exprType(cypher->pins[i].ids);
	for (int i = 0; i < cypher->ncolumns && !counts; i++)
		note_wanted(cypher, &cypher->columns[i]);
	text = gx_cypher_statement(cypher, counts);
	AtEOXact_GUC(true, level);
	return gx_nested_analyze(text, types, lengthof(types));
}
