/*
 * method.c
 *	  The gpu_graph access method: its options, its records and its handler.
 *
 * The index has no operators and cannot be scanned. Patterns read it through query.c.
 */
#include "postgres.h"

#include "access/reloptions.h"
#include "commands/defrem.h"
#include "fmgr.h"
#include "optimizer/cost.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "graph/included.h"
#include "graph/method.h"
#include "graph/query.h"
#include "init.h"

typedef struct GraphOptions
{
	int32 vl_len_;
	bool bipartite;
} GraphOptions;

static relopt_kind option_kind;

static bytea *
parse_options(Datum options, bool validate)
{
	static const relopt_parse_elt table[] = {
		{"bipartite", RELOPT_TYPE_BOOL, offsetof(GraphOptions, bipartite)}};

	return build_reloptions(options, validate, option_kind, sizeof(GraphOptions), table,
							lengthof(table));
}

Oid
gx_graph_method_oid(void)
{
	return get_index_am_oid("gpu_graph", true);
}

bool
gx_graph_is_bipartite(Relation index)
{
	return index->rd_options != NULL && ((GraphOptions *) index->rd_options)->bipartite;
}

GxValueKind
gx_graph_column_kind(Relation index, GxGraphColumn column)
{
	if ((int) column >= IndexRelationGetNumberOfKeyAttributes(index))
		return GX_VALUE_NONE;
	return gx_value_kind(index->rd_opcintype[column]);
}

static void
check_column(Relation index, int column)
{
	Oid collation = index->rd_indcollation[column];

	if (gx_graph_column_kind(index, column) == GX_VALUE_NONE)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("a gpu_graph index cannot hold values of type %s",
					   format_type_be(index->rd_opcintype[column])),
				errhint("Ids and labels are integers, text or uuid."));
	if (OidIsValid(collation) && !get_collation_isdeterministic(collation))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a gpu_graph index cannot use a nondeterministic collation"),
				errdetail("Ids and labels are compared byte by byte."),
				errhint("Index the column, or lower(column), with COLLATE \"C\"."));
}

/* An index on one column is stored as if its second were always 0. */
static const void *
describe_columns(Relation index)
{
	static GxGraphLayout layout;
	GxGraphSchema schema;
	int columns = IndexRelationGetNumberOfKeyAttributes(index);

	if (columns > GX_GRAPH_COLUMNS)
		ereport(ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS),
				errmsg("a gpu_graph index has at most %d columns", GX_GRAPH_COLUMNS),
				errhint("Index edges on (source, target) or (source, target, label), and vertices "
						"on (id, label)."));
	schema = (GxGraphSchema){.columns = (uint8) Max(columns, 2)};
	for (int column = 0; column < columns; column++)
	{
		check_column(index, column);
		schema.strings |= (gx_graph_column_kind(index, column) != GX_VALUE_INTEGER) << column;
	}
	layout = (GxGraphLayout){schema, gx_included_schema(index)};
	return &layout;
}

static void
append_integer(StringInfo record, int64 value)
{
	if (record->maxlen - record->len <= (int) sizeof(value))
		enlargeStringInfo(record, sizeof(value));
	memcpy(record->data + record->len, &value, sizeof(value));
	record->len += sizeof(value);
}

static void
append_string(StringInfo record, GxGraphString string)
{
	appendBinaryStringInfo(record, (const char *) &string.length, sizeof(string.length));
	appendBinaryStringInfo(record, string.bytes, (int) string.length);
}

static char
null_set(const bool *isnull, int count)
{
	int nulls = 0;

	for (int column = 0; column < count; column++)
		nulls |= isnull[column] << column;
	return (char) nulls;
}

static void
encode_included(Relation index, Datum *values, bool *isnull, StringInfo record)
{
	int first = IndexRelationGetNumberOfKeyAttributes(index);
	int end = IndexRelationGetNumberOfAttributes(index);

	appendStringInfoCharMacro(record, null_set(isnull + first, end - first));
	for (int column = first; column < end; column++)
	{
		GxStoredType type = gx_stored_type_of(TupleDescAttr(RelationGetDescr(index), column));

		if (isnull[column])
			continue;
		if (gx_is_stored_as_string(type))
			append_string(record, gx_included_string(type, values[column]));
		else
			append_integer(record, gx_included_integer(type, values[column]));
	}
}

static void
encode_row(Relation index, Datum *values, bool *isnull, StringInfo record)
{
	int columns = IndexRelationGetNumberOfKeyAttributes(index);

	appendStringInfoCharMacro(record, null_set(isnull, columns));
	for (int column = 0; column < columns; column++)
	{
		Oid type = index->rd_opcintype[column];

		if (isnull[column])
			continue;
		if (gx_value_kind(type) == GX_VALUE_INTEGER)
			append_integer(record, gx_value_integer(type, values[column]));
		else
			append_string(record, gx_value_string(type, values[column]));
	}
	if (columns == 1)
		append_integer(record, 0);
	if (IndexRelationGetNumberOfAttributes(index) > columns)
		encode_included(index, values, isnull, record);
}

const GxStoreMethod gx_graph_method = {
	.format = &gx_graph_format,
	.schema = describe_columns,
	.encode = encode_row,
};

static void
build_empty(Relation index)
{
	gx_store_build_empty(index);
}

static bool
validate_class(Oid opclass)
{
	Oid type = get_opclass_input_type(opclass);

	if (gx_value_kind(type) == GX_VALUE_NONE)
		ereport(INFO, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				errmsg("a gpu_graph index cannot hold values of type %s", format_type_be(type)));
	return gx_value_kind(type) != GX_VALUE_NONE;
}

/* The planner insists on this function, though it never makes a path to call it for. */
static void
estimate_cost(PlannerInfo *root, IndexPath *path, double loops, Cost *startup, Cost *total,
			  Selectivity *selectivity, double *correlation, double *pages)
{
	*startup = *total = disable_cost;
	*selectivity = 1;
	*correlation = *pages = 0;
}

bool
gx_graph_is_planned_index(const IndexOptInfo *index)
{
	return (amcostestimate_function) index->amcostestimate == estimate_cost;
}

PG_FUNCTION_INFO_V1(gpu_graph_handler);

Datum
gpu_graph_handler(PG_FUNCTION_ARGS)
{
	IndexAmRoutine *routine = gx_store_routine();

	routine->amcanmulticol = true;
	routine->amcaninclude = true;
	routine->amoptionalkey = false;
	routine->ambuildempty = build_empty;
	routine->amoptions = parse_options;
	routine->amvalidate = validate_class;
	routine->amcostestimate = estimate_cost;
	PG_RETURN_POINTER(routine);
}

void
gx_graph_init(void)
{
	option_kind = add_reloption_kind();
	add_bool_reloption(option_kind, "bipartite",
					   "A source and a target with the same id are different vertices", false,
					   AccessExclusiveLock);
	gx_store_register(&gx_graph_method, build_empty);
	gx_prewarm_register(&gx_graph_method, gx_query_prewarm);
	gx_query_init();
}
