/*
 * filter.c
 *	  Reads the jsonb filter of gpu_search, gpu_fuzzy and gpu_similar.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_oper.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "inverted/analyze.h"
#include "inverted/class/json.h"
#include "inverted/class/value.h"
#include "inverted/predicate.h"
#include "inverted/rank/query.h"

typedef struct Filter
{
	const GxIndexTree *tree;
	Relation index;
	const GxDescription *description;
	const GxColumn *column; /* being read */
	const char *name;		/* of that column */
	ScanKeyData *keys;
	int nkeys;
} Filter;

static void
refuse(const Filter *filter, const char *detail)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("invalid filter on column \"%s\"", filter->name),
					errdetail_internal("%s", detail)));
}

static char *
string_of(const JsonbValue *value)
{
	return pnstrdup(value->val.string.val, value->val.string.len);
}

static bool
is_array(const JsonbValue *value)
{
	return value->type == jbvBinary && JsonContainerIsArray(value->val.binary.data);
}

/* How SQL compares a column with a value. */
typedef struct Comparison
{
	Oid opno;
	Oid collation;
	Oid type; /* of the value; for an array operator, of its elements */
	bool wants_array;
} Comparison;

/* The operator with this name in the column's operator family, if there is one. */
static Oid
class_operator(const Filter *filter, const char *name)
{
	int number = filter->column->number;
	Oid type = type_is_enum(filter->column->type) && filter->column->class == &gx_scalar_class
				   ? ANYENUMOID
				   : filter->index->rd_opcintype[number];
	CatCList *members =
		SearchSysCacheList1(AMOPSTRATEGY, ObjectIdGetDatum(filter->index->rd_opfamily[number]));
	Oid found = InvalidOid;

	for (int i = 0; i < members->n_members && !OidIsValid(found); i++)
	{
		Form_pg_amop member = (Form_pg_amop) GETSTRUCT(&members->members[i]->tuple);

		if (member->amoplefttype == type && strcmp(get_opname(member->amopopr), name) == 0)
			found = member->amopopr;
	}
	ReleaseSysCacheList(members);
	return found;
}

/* The operator with this name between two values of a type in a schema, if there is one. */
static Oid
type_operator(Oid schema, const char *name, Oid type)
{
	return compatible_oper_opid(
		list_make2(makeString(get_namespace_name(schema)), makeString(pstrdup(name))), type, type,
		true);
}

/* A type such as citext has operators of its own, which its operator class may not know. */
static Oid
own_operator(const GxColumn *column, const char *name)
{
	if (column->type < FirstNormalObjectId || column->class == &gx_array_class ||
		column->class == &gx_scalar_class || column->class == &gx_text_class)
		return InvalidOid;
	return type_operator(
		GetSysCacheOid1(TYPEOID, Anum_pg_type_typnamespace, ObjectIdGetDatum(column->type)), name,
		column->type);
}

/* The collation of the table's column, which may ignore case though the index's does not. */
static Oid
own_collation(const Filter *filter)
{
	AttrNumber attribute = filter->index->rd_index->indkey.values[filter->column->number];
	Oid collation = filter->column->collation;
	int32 typmod;
	Oid type;

	if (attribute != InvalidAttrNumber && filter->column->class != &gx_text_class)
		get_atttypetypmodcoll(filter->index->rd_index->indrelid, attribute, &type, &typmod,
							  &collation);
	return collation;
}

static Comparison
find_comparison(const Filter *filter, const char *name)
{
	const GxColumn *column = filter->column;
	Comparison meant = {own_operator(column, name), own_collation(filter), column->type,
						column->class == &gx_array_class};
	Oid left, right;

	if (!OidIsValid(meant.opno))
		meant.opno = column->class->kind == GX_INV_KEY
						 ? type_operator(PG_CATALOG_NAMESPACE, name, column->type)
						 : class_operator(filter, name);
	if (!OidIsValid(meant.opno) || get_op_rettype(meant.opno) != BOOLOID)
		refuse(filter, psprintf("The index has no operator %s for this column.", name));
	op_input_types(meant.opno, &left, &right);
	if (column->class == &gx_json_class || column->class == &gx_tsvector_class)
	{
		meant.wants_array = right == TEXTARRAYOID;
		meant.type = meant.wants_array ? TEXTOID : right;
	}
	return meant;
}

static char *
scalar_text(const Filter *filter, const JsonbValue *value)
{
	if (value->type == jbvNumeric)
		return DatumGetCString(
			DirectFunctionCall1(numeric_out, NumericGetDatum(value->val.numeric)));
	if (value->type == jbvBool)
		return pstrdup(value->val.boolean ? "true" : "false");
	if (value->type != jbvString)
		refuse(filter, "A string, a number or a boolean is expected.");
	return string_of(value);
}

/* One argument of an operator, or one element of its array. */
static Datum
read_scalar(const Filter *filter, Oid type, const JsonbValue *value)
{
	const GxColumn *column = filter->column;
	Oid input, parameter;
	char *text;

	if (type == JSONBOID)
		return JsonbPGetDatum(JsonbValueToJsonb(unconstify(JsonbValue *, value)));
	text = scalar_text(filter, value);
	if (column->class == &gx_text_class)
		return PointerGetDatum(gx_text_query_make(
			column->config, NULL, gx_search_parse(column->config, text, strlen(text))));
	getTypeInputInfo(type, &input, &parameter);
	return OidInputFunctionCall(input, text, parameter, -1);
}

static Datum
read_array(const Filter *filter, Oid type, const JsonbValue *value)
{
	ArrayBuildState *array = initArrayResult(type, CurrentMemoryContext, false);
	JsonbContainer *elements = value->val.binary.data;

	if (filter->column->class == &gx_text_class || filter->column->class == &gx_tsvector_class)
		refuse(filter, "A search must be one string.");
	for (uint32 i = 0; i < JsonContainerSize(elements); i++)
		accumArrayResult(array,
						 read_scalar(filter, type, getIthJsonbValueFromContainer(elements, i)),
						 false, type, CurrentMemoryContext);
	return makeArrayResult(array, CurrentMemoryContext);
}

static void
refuse_inexact(const Filter *filter)
{
	refuse(filter, "The index cannot decide this condition without reading the table.");
}

static void
add_key(Filter *filter, const ScanKeyData *key)
{
	GxInvWriter trial;

	gx_inv_writer_init(&trial, GX_INV_ROWS, 0);
	gx_inv_query_begin(&trial);
	if (!gx_conditions_write(&trial, filter->description, key, 1))
		refuse_inexact(filter);
	filter->keys = repalloc(filter->keys, (filter->nkeys + 1) * sizeof(ScanKeyData));
	filter->keys[filter->nkeys++] = *key;
}

/* "$1 operator ANY (arguments)". */
static GxPredicate
make_predicate(const GxColumn *column, Comparison meant, GxArguments arguments)
{
	GxPredicate predicate = {column, {"", 0}, NULL, makeParamList(1)};
	List *alternatives = NIL;

	predicate.parameters->params[0] = (ParamExternData){.ptype = column->type};
	for (int i = 0; i < arguments.count; i++)
		alternatives = lappend(
			alternatives,
			make_opclause(meant.opno, BOOLOID, false,
						  (Expr *) gx_predicate_parameter(1, column->type, meant.collation),
						  (Expr *) makeConst(column->type, -1, meant.collation, column->typlen,
											 arguments.values[i], false, column->typbyval),
						  InvalidOid, meant.collation));
	predicate.expression =
		(Expr *) eval_const_expressions(NULL, (Node *) make_orclause(alternatives));
	return predicate;
}

/* Turns a key into an IN list of the column's values that pass it under SQL's comparison. */
static void
enumerate_matches(const Filter *filter, Comparison meant, ScanKeyData *key)
{
	const GxColumn *column = filter->column;
	GxPredicate predicate = make_predicate(column, meant, gx_key_arguments(key));
	ArrayBuildState *passed = initArrayResult(column->type, CurrentMemoryContext, false);

	if (!gx_predicate_may_call(get_opcode(meant.opno), meant.opno) ||
		!gx_predicate_may_read(column, meant.opno))
		refuse_inexact(filter);
	for (int i = 0; i < filter->tree->nleaves; i++)
	{
		const GxLeaf *leaf = &filter->tree->leaves[i];
		GxSearcher *searcher = gx_searcher_open(*leaf, GetActiveSnapshot());
		size_t count;
		const GxJudgedTerm *terms = gx_predicate_judge(&predicate, searcher, &count);

		for (const GxJudgedTerm *term = terms; term < terms + count; term++)
			if (term->verdict == GX_TERM_UNDECIDED)
				refuse_inexact(filter);
			else if (term->verdict == GX_TERM_PASSES)
				accumArrayResult(passed, gx_key_value(column, term->term), false, column->type,
								 CurrentMemoryContext);
		gx_searcher_close(searcher);
	}
	key->sk_strategy = BTEqualStrategyNumber;
	key->sk_flags = SK_SEARCHARRAY;
	key->sk_argument = makeArrayResult(passed, CurrentMemoryContext);
}

static StrategyNumber
find_strategy(const Filter *filter, Comparison meant)
{
	const GxColumn *column = filter->column;
	int strategy;

	if (column->class->kind == GX_INV_KEY)
		return gx_key_strategy(column->type, meant.opno, meant.collation);
	strategy = get_op_opfamily_strategy(meant.opno, filter->index->rd_opfamily[column->number]);
	if (strategy == InvalidStrategy ||
		(OidIsValid(meant.collation) && column->class != &gx_text_class &&
		 !get_collation_isdeterministic(meant.collation)))
		refuse(filter, "The column's type or collation compares otherwise than the index does.");
	return (StrategyNumber) strategy;
}

static void
add_condition(Filter *filter, const char *name, const JsonbValue *value)
{
	ScanKeyData key = {.sk_attno = (AttrNumber) (filter->column->number + 1),
					   .sk_collation = filter->column->collation};
	bool unequal = strcmp(name, "<>") == 0;
	Comparison meant;
	bool list;

	check_stack_depth();
	if (value->type == jbvNull && (unequal || strcmp(name, "=") == 0))
	{
		key.sk_flags = SK_ISNULL | (unequal ? SK_SEARCHNOTNULL : SK_SEARCHNULL);
		add_key(filter, &key);
		return;
	}
	if (unequal && is_array(value))
	{
		/* A list after <> means NOT IN. */
		for (uint32 i = 0; i < JsonContainerSize(value->val.binary.data); i++)
			add_condition(filter, name, getIthJsonbValueFromContainer(value->val.binary.data, i));
		return;
	}
	meant = find_comparison(filter, name);
	list = is_array(value) && meant.type != JSONBOID;
	if (meant.wants_array && !list)
		refuse(filter, "An array is expected.");
	key.sk_flags = list && !meant.wants_array ? SK_SEARCHARRAY : 0;
	key.sk_argument = (list ? read_array : read_scalar)(filter, meant.type, value);
	key.sk_strategy = find_strategy(filter, meant);
	if (key.sk_strategy == InvalidStrategy)
		enumerate_matches(filter, meant, &key);
	add_key(filter, &key);
}

/* Calls add for each key and value of an object. */
static void
read_object(Filter *filter, JsonbContainer *object,
			void (*add)(Filter *, const char *, const JsonbValue *))
{
	JsonbIterator *iterator = JsonbIteratorInit(object);
	JsonbValue key, value;

	(void) JsonbIteratorNext(&iterator, &key, true);
	while (JsonbIteratorNext(&iterator, &key, true) == WJB_KEY)
	{
		(void) JsonbIteratorNext(&iterator, &value, true);
		add(filter, string_of(&key), &value);
	}
}

static void
add_column(Filter *filter, const char *name, const JsonbValue *value)
{
	filter->name = name;
	filter->column = gx_column_named(filter->index, filter->description, name);
	if (value->type == jbvBinary && !is_array(value))
		read_object(filter, value->val.binary.data, add_condition);
	else
		add_condition(filter, "=", value);
}

ScanKeyData *
gx_filter_keys(const GxIndexTree *tree, Jsonb *object, int *nkeys)
{
	Filter filter = {.tree = tree,
					 .index = tree->index,
					 .description = gx_describe(tree->index),
					 .keys = palloc(0)};

	if (!JB_ROOT_IS_OBJECT(object))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("filter must be a JSON object"),
				 errhint("Write it like {\"category\": \"news\", \"year\": {\">=\": 2020}}.")));
	read_object(&filter, &object->root, add_column);
	*nkeys = filter.nkeys;
	return filter.keys;
}
