/*
 * arguments.c
 *	  Checks the arguments of an algorithm against each other and the index.
 */
#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"

#include "graph/algorithm/call.h"
#include "graph/included.h"
#include "graph/method.h"

#define MAX_ITERATIONS 100000

/* Each function takes the graph first. */
enum
{
	RANK_DAMPING = 1,
	RANK_ITERATIONS,
	RANK_SEEDS,
	RANK_DIRECTION
};

enum
{
	PATH_SOURCE = 1,
	PATH_TARGETS,
	PATH_WEIGHT,
	PATH_DIRECTION,
	PATH_MAX_STEPS,
	PATH_LABELS
};

static GxHeading
parse_direction(Datum argument)
{
	const char *name = TextDatumGetCString(argument);

	if (pg_strcasecmp(name, "out") == 0)
		return GX_HEADING_OUT;
	if (pg_strcasecmp(name, "in") == 0)
		return GX_HEADING_IN;
	if (pg_strcasecmp(name, "both") != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unrecognized direction \"%s\"", name),
				errhint("The directions are out, in and both."));
	return GX_HEADING_BOTH;
}

static bool
read_pagerank(GxAlgorithmCall *call, const NullableDatum *arguments)
{
	GxAlgorithm *algorithm = &call->algorithm;

	if (arguments[RANK_DAMPING].isnull || arguments[RANK_ITERATIONS].isnull ||
		arguments[RANK_DIRECTION].isnull)
		return false;
	algorithm->heading = parse_direction(arguments[RANK_DIRECTION].value);
	algorithm->damping = DatumGetFloat8(arguments[RANK_DAMPING].value);
	if (!(algorithm->damping >= 0 && algorithm->damping <= 1))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("damping must be between 0 and 1"));
	algorithm->rounds = (uint32) DatumGetInt32(arguments[RANK_ITERATIONS].value);
	if (algorithm->rounds > MAX_ITERATIONS)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("iterations must be between 0 and %d", MAX_ITERATIONS));
	if (!arguments[RANK_SEEDS].isnull)
		call->seeds = DatumGetJsonbP(arguments[RANK_SEEDS].value);
	return true;
}

/* The source and the targets have the type of the first column. */
static bool
read_paths(GxAlgorithmCall *call, const NullableDatum *arguments)
{
	GxAlgorithm *algorithm = &call->algorithm;
	NullableDatum steps = arguments[PATH_MAX_STEPS];

	if (arguments[PATH_SOURCE].isnull || arguments[PATH_DIRECTION].isnull)
		return false;
	algorithm->heading = parse_direction(arguments[PATH_DIRECTION].value);
	if (!steps.isnull && DatumGetInt32(steps.value) < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("max_steps must not be negative"));
	algorithm->rounds = steps.isnull ? GX_ANY_STEPS : (uint32) DatumGetInt32(steps.value);
	if (!arguments[PATH_LABELS].isnull)
		call->labels = (GxValues){TEXTOID, true, false, arguments[PATH_LABELS].value};
	call->source.datum = arguments[PATH_SOURCE].value;
	if (!arguments[PATH_TARGETS].isnull)
		call->targets = (GxValues){call->source.type, true, false, arguments[PATH_TARGETS].value};
	return true;
}

static void
check_index(GxAlgorithmCall *call)
{
	Relation index = call->input.tree->index;
	GxValueKind target = gx_graph_column_kind(index, GX_TARGET);

	call->kind = gx_graph_column_kind(index, GX_SOURCE);
	if (target == GX_VALUE_NONE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("index \"%s\" has only one column", RelationGetRelationName(index)),
				errhint("Index edges on (source, target)."));
	if (OidIsValid(call->labels.type) && gx_graph_column_kind(index, GX_LABEL) == GX_VALUE_NONE)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("index \"%s\" has no edge labels", RelationGetRelationName(index)),
				errhint("Index the edges on (source, target, label)."));
	if (target != call->kind || gx_graph_is_bipartite(index))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the sources and targets of index \"%s\" are different kinds of vertex",
					   RelationGetRelationName(index)),
				errdetail("An id alone would not say which vertex a row is about."),
				errhint("Index expressions that give them different ids of one type, such as "
						"(2 * account) and (2 * device + 1)."));
}

static GxWeightKind
weight_kind(GxStoredType type)
{
	if (gx_value_kind(type.base) == GX_VALUE_INTEGER)
		return GX_WEIGHT_INTEGER;
	if (type.base == NUMERICOID && type.scale >= 0)
		return GX_WEIGHT_DECIMAL;
	if (type.base == FLOAT4OID)
		return GX_WEIGHT_FLOAT4;
	return type.base == FLOAT8OID ? GX_WEIGHT_FLOAT8 : GX_WEIGHT_NONE;
}

static GxWeightColumn
find_weight(Relation index, const char *name)
{
	int column = gx_graph_included_column(index, name);
	Form_pg_attribute attribute;
	GxStoredType type;

	if (column < 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("index \"%s\" does not include a column \"%s\"",
					   RelationGetRelationName(index), name),
				errhint("Create it with INCLUDE (%s).", quote_identifier(name)));
	attribute = TupleDescAttr(RelationGetDescr(index),
							  IndexRelationGetNumberOfKeyAttributes(index) + column);
	type = gx_stored_type_of(attribute);
	if (weight_kind(type) == GX_WEIGHT_NONE)
		ereport(
			ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("a weight cannot be of type %s",
				   format_type_with_typemod(attribute->atttypid, attribute->atttypmod)),
			errhint(
				"Use an integer, a float, or a numeric that is declared with at most %d digits.",
				GX_NUMERIC_DIGITS));
	return (GxWeightColumn){weight_kind(type), column, pow(10, type.scale)};
}

bool
gx_algorithm_read_arguments(GxAlgorithmCall *call, const NullableDatum *arguments)
{
	GxAlgorithmKind kind = call->algorithm.kind;
	const char *weight = NULL;

	if (arguments[0].isnull || (kind == GX_ALGORITHM_PAGERANK && !read_pagerank(call, arguments)) ||
		(kind == GX_ALGORITHM_PATHS && !read_paths(call, arguments)))
		return false;
	if (kind == GX_ALGORITHM_PATHS && !arguments[PATH_WEIGHT].isnull)
		weight = TextDatumGetCString(arguments[PATH_WEIGHT].value);
	call->input.tree = gx_graph_index_open(DatumGetObjectId(arguments[0].value),
										   OidIsValid(call->labels.type) ? 3 : 2, weight);
	check_index(call);
	if (weight != NULL)
		call->algorithm.weight = find_weight(call->input.tree->index, weight);
	return true;
}
