/*
 * call.c
 *	  Writes an algorithm's request, and turns its reply into the function's columns.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "core/columns/interval.h"
#include "graph/algorithm/call.h"
#include "graph/method.h"

/* The field that each algorithm gives a column of some name, besides "id". */
static const struct
{
	GxAlgorithmKind kind;
	const char *name;
	GxAlgorithmField field;
} named_fields[] = {{GX_ALGORITHM_COMPONENTS, "component", GX_FIELD_COMPONENT},
					{GX_ALGORITHM_PAGERANK, "rank", GX_FIELD_MEASURE},
					{GX_ALGORITHM_PATHS, "steps", GX_FIELD_STEPS},
					{GX_ALGORITHM_PATHS, "cost", GX_FIELD_MEASURE},
					{GX_ALGORITHM_PATHS, "path", GX_FIELD_ROUTE}};

static GxAlgorithmField
field_of(GxAlgorithmKind kind, const FormData_pg_attribute *column)
{
	const char *name = NameStr(column->attname);
	bool components = kind == GX_ALGORITHM_COMPONENTS;

	if (strcmp(name, "id") == 0)
		return GX_FIELD_ID;
	for (size_t i = 0; i < lengthof(named_fields); i++)
		if (named_fields[i].kind == kind && strcmp(named_fields[i].name, name) == 0)
			return named_fields[i].field;
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("%s has no column \"%s\"", components ? "gpu_components" : "gpu_pagerank", name),
			errhint("Its columns are id and %s.", components ? "component" : "rank"));
}

GxAlgorithmField
gx_algorithm_field(const RangeTblFunction *function, AttrNumber column)
{
	static const GxAlgorithmField of_paths[] = {GX_FIELD_ID, GX_FIELD_STEPS, GX_FIELD_MEASURE,
												GX_FIELD_ROUTE};

	/* Only gpu_shortest_paths has no column definition list. A wrong name is refused later. */
	Assert(column > 0);
	if (function->funccolnames == NIL)
		return of_paths[column - 1];
	for (size_t i = 0; i < lengthof(named_fields); i++)
		if (strcmp(named_fields[i].name, strVal(list_nth(function->funccolnames, column - 1))) == 0)
			return named_fields[i].field;
	return GX_FIELD_ID;
}

Var *
gx_algorithm_column(const RangeTblFunction *function, Index relid, GxAlgorithmField field)
{
	for (int i = 0; i < function->funccolcount; i++)
	{
		AttrNumber number = (AttrNumber) (i + 1);

		if (gx_algorithm_field(function, number) != field)
			continue;
		if (function->funccolnames == NIL)
			return makeVar((int) relid, number, field == GX_FIELD_STEPS ? INT4OID : FLOAT8OID, -1,
						   InvalidOid, 0);
		return makeVar((int) relid, number, list_nth_oid(function->funccoltypes, i),
					   list_nth_int(function->funccoltypmods, i),
					   list_nth_oid(function->funccolcollations, i), 0);
	}
	return NULL;
}

static void
open_column(const GxAlgorithmCall *call, const FormData_pg_attribute *attribute,
			GxAlgorithmColumn *column)
{
	column->field = field_of(call->algorithm.kind, attribute);
	if (column->field == GX_FIELD_MEASURE && attribute->atttypid != FLOAT8OID)
		ereport(
			ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("column \"%s\" must be of type double precision", NameStr(attribute->attname)));
	if (column->field == GX_FIELD_ID || column->field == GX_FIELD_COMPONENT)
		gx_value_writer_init(&column->writer, call->kind, attribute->atttypid,
							 attribute->atttypmod);
	if (column->field == GX_FIELD_ROUTE)
	{
		gx_value_writer_init(&column->writer, call->kind, call->source.type, -1);
		get_typlenbyvalalign(call->source.type, &column->length, &column->by_value,
							 &column->alignment);
	}
}

static void
describe(GxQuery *query, void *arg)
{
	GxAlgorithmCall *call = arg;
	GxAlgorithm algorithm = call->algorithm;
	GxBuffer *request = &query->request;
	GxGraphRequest head = {0};
	uint8 fields[GX_ALGORITHM_FIELDS];

	if (OidIsValid(call->source.type))
		algorithm.sources =
			gx_values_append_as(request, &query->keys, call->kind, call->source, &call->unknown);
	if (call->seeds != NULL)
	{
		JsonbValue seeds = {jbvBinary, {.binary = {.data = &call->seeds->root}}};

		algorithm.flags |= GX_ALGORITHM_SEEDED;
		algorithm.sources =
			gx_json_append(request, &query->keys, call->kind, &seeds, &call->unknown);
	}
	if (OidIsValid(call->targets.type))
	{
		algorithm.flags |= GX_ALGORITHM_TARGETED;
		algorithm.targets =
			gx_values_append_as(request, &query->keys, call->kind, call->targets, &call->unknown);
	}
	if (OidIsValid(call->labels.type))
		gx_algorithm_set_labels(
			&algorithm, request,
			gx_values_append_as(request, &query->keys,
								gx_graph_column_kind(call->input.tree->index, GX_LABEL),
								call->labels, &call->unknown));
	for (int i = 0; i < call->ncolumns; i++)
		fields[i] = (uint8) call->columns[i].field;
	head.outputs = gx_message_append(request, fields, call->ncolumns, 1);
	head.algorithm = gx_message_append(request, &algorithm, 1, sizeof(algorithm));
	*gx_graph_request(request) = head;
}

GxAlgorithmCall *
gx_algorithm_open(GxAlgorithmKind kind, const NullableDatum *arguments, TupleDesc columns,
				  Snapshot snapshot)
{
	GxAlgorithmCall *call = palloc0(sizeof(GxAlgorithmCall));

	call->algorithm.kind = kind;
	if (kind == GX_ALGORITHM_PATHS)
		call->source.type = TupleDescAttr(columns, 0)->atttypid;
	if (!gx_algorithm_read_arguments(call, arguments))
		return NULL;
	call->query =
		(GxQuery){&call->input, 1, snapshot, GX_GRAPH_LIST, .describe = describe, .arg = call};

	/* Columns have different names, so no field comes twice. */
	call->ncolumns = columns->natts;
	call->columns = palloc0(columns->natts * sizeof(GxAlgorithmColumn));
	for (int i = 0; i < columns->natts; i++)
		open_column(call, TupleDescAttr(columns, i), &call->columns[i]);
	return call;
}

void
gx_algorithm_close(GxAlgorithmCall *call)
{
	gx_query_end(&call->query);
	gx_index_tree_close(call->input.tree);
}

void
gx_algorithm_pin(GxAlgorithmCall *call, int column, GxValues ids)
{
	const GxAlgorithmColumn *pinned = &call->columns[column];

	if (pinned->field == GX_FIELD_ID && !OidIsValid(call->targets.type) &&
		call->kind == gx_value_kind(ids.type) && call->kind == gx_value_kind(pinned->writer.type) &&
		pinned->writer.typmod < 0)
		call->targets = ids;
}

static void
take_choice(GxAlgorithmCall *call, const List *choice)
{
	GxAlgorithm *algorithm = &call->algorithm;
	int column = intVal(list_nth(choice, GX_BEST_COLUMN));
	GxAlgorithmField field = column >= 0 ? call->columns[column].field : GX_FIELD_ID;
	bool descending = boolVal(list_nth(choice, GX_BEST_DESCENDING));

	if (column >= 0 && field != GX_FIELD_STEPS && field != GX_FIELD_MEASURE)
		return;
	algorithm->best = intVal(list_nth(choice, GX_BEST_ROWS));
	algorithm->order = field;
	algorithm->bound = DatumGetInt64(list_nth_node(Const, choice, GX_BEST_BOUND)->constvalue);
	algorithm->flags &= ~GX_ALGORITHM_DESCENDING;
	algorithm->flags |= (descending ? GX_ALGORITHM_DESCENDING : 0) |
						(algorithm->best == 0 ? GX_ALGORITHM_BOUNDED : 0);

	/* With weights, a limit on the steps would choose other paths. */
	if (algorithm->best == 0 && field == GX_FIELD_STEPS && !descending &&
		!gx_algorithm_is_weighted(algorithm))
		algorithm->rounds = (uint32) Min(algorithm->rounds, algorithm->bound);
}

void
gx_algorithm_keep_best(GxAlgorithmCall *call, const List *choices)
{
	ListCell *cell;

	foreach(cell, choices)
		if (lfirst(cell) != NIL)
			take_choice(call, lfirst(cell));
}

void
gx_algorithm_keep_columns(GxAlgorithmCall *call, const int *columns, int count)
{
	GxAlgorithmColumn *kept = palloc(count * sizeof(GxAlgorithmColumn));

	Assert(count <= call->ncolumns);
	for (int i = 0; i < count; i++)
		kept[i] = call->columns[columns[i]];
	call->columns = kept;
	call->ncolumns = count;
}

void
gx_algorithm_group(GxAlgorithmCall *call)
{
	if (call->ncolumns == 1 && call->algorithm.best == 0 &&
		(call->columns->field == GX_FIELD_COMPONENT || call->columns->field == GX_FIELD_STEPS))
		call->query.action = GX_GRAPH_COUNT_GROUPS;
}

/* The source of a path has a row even if no segment holds its string. */
static inline Datum
write_id(GxAlgorithmCall *call, GxValueWriter *writer, GxKey key)
{
	if (unlikely(key < 0 && call->kind != GX_VALUE_INTEGER))
		return gx_value_read(writer,
							 gx_value_text(&call->query.keys, call->kind, key, &call->unknown));
	return gx_value_write(writer, &call->query.keys, key);
}

static Datum
write_route(GxAlgorithmCall *call, GxAlgorithmColumn *column, uint32 last)
{
	const GxGraphReply *reply = call->query.reply;
	const GxKey *ids = GX_SPAN(GxKey, reply, reply->link_ids);
	const uint32 *previous = GX_SPAN(uint32, reply, reply->link_previous);
	Datum *elements;
	int count = 0;

	for (uint32 link = last; link != GX_NO_LINK; link = previous[link])
		count++;
	elements = GX_NEW(Datum, count);
	for (uint32 link = last, place = count; link != GX_NO_LINK; link = previous[link])
		elements[--place] =
			datumCopy(write_id(call, &column->writer, ids[link]), column->by_value, column->length);
	return PointerGetDatum(construct_array(elements, count, column->writer.type, column->length,
										   column->by_value, column->alignment));
}

bool
gx_algorithm_next(GxAlgorithmCall *call, Datum *values)
{
	const GxKey *cells = call->repeats ? call->latest : gx_query_next(&call->query, &call->weight);

	call->latest = cells;
	for (int i = 0; cells != NULL && i < call->ncolumns; i++)
	{
		GxAlgorithmColumn *column = &call->columns[i];

		if (column->field == GX_FIELD_STEPS)
			values[i] = Int32GetDatum((int32) cells[i]);
		else if (column->field == GX_FIELD_MEASURE)
			values[i] = Float8GetDatum(gx_float8_of(cells[i]));
		else if (column->field == GX_FIELD_ROUTE)
			values[i] = write_route(call, column, (uint32) cells[i]);
		else
			values[i] = write_id(call, &column->writer, cells[i]);
	}
	return cells != NULL;
}

bool
gx_algorithm_total(GxAlgorithmCall *call, const GxGroupSet *set, GxCell *cell)
{
	GxQuery *query = &call->query;
	GxKey least = PG_INT64_MAX;
	GxKey greatest = 0;
	double sum = 0;

	Assert(query->width == 1 && query->reply->cursor.finished);
	for (uint64 i = 0; i < query->rows_left; i++)
	{
		least = Min(least, query->cells[i]);
		greatest = Max(greatest, query->cells[i]);
		sum += gx_float8_of(query->cells[i]);
	}
	if (gx_float8_of(greatest) > gx_greatest_addend(FLOAT8OID))
		return false;
	*cell = (GxCell){.rows = query->rows_left};
	for (int i = 0; i < set->nmeasures; i++)
	{
		GxMeasureKind kind = set->measures[i].kind;

		if (gx_measure_is_extreme(kind))
			cell->measures[i] =
				Float8GetDatum(gx_float8_of(kind == GX_MEASURE_MIN ? least : greatest));
		else if (kind != GX_MEASURE_SKIPPED)
			cell->measures[i] = UInt64GetDatum(gx_float_total(sum));
	}
	query->rows_left = 0;
	return true;
}
