/*
 * filter.c
 *	  Reads the jsonb filter of gpu_search, gpu_fuzzy and gpu_similar.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "inverted/analyze.h"
#include "inverted/condition.h"
#include "inverted/rank/query.h"
#include "inverted/search.h"

typedef struct Filter
{
	const GxIndexTree *tree;
	Relation index;
	const GxDescription *description;
	const GxColumn *column; /* being read */
	const char *name;		/* of that column */
	List *values;			/* Datum: its distinct ones, once they have been needed */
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

/* The operator with this name in the column's operator family. */
static Oid
find_operator(const Filter *filter, const char *name)
{
	int number = filter->column->number;
	CatCList *members =
		SearchSysCacheList1(AMOPSTRATEGY, ObjectIdGetDatum(filter->index->rd_opfamily[number]));
	Oid found = InvalidOid;

	for (int i = 0; i < members->n_members && !OidIsValid(found); i++)
	{
		Form_pg_amop member = (Form_pg_amop) GETSTRUCT(&members->members[i]->tuple);

		if (member->amoplefttype == filter->index->rd_opcintype[number] &&
			strcmp(get_opname(member->amopopr), name) == 0)
			found = member->amopopr;
	}
	ReleaseSysCacheList(members);
	if (!OidIsValid(found))
		refuse(filter, psprintf("The index has no operator %s for this column.", name));
	return found;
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

/* One argument of the column's operators; for an array column, one element. */
static Datum
read_scalar(const Filter *filter, const JsonbValue *value)
{
	const GxColumn *column = filter->column;
	char *text = scalar_text(filter, value);
	Oid input, parameter;

	if (column->class == &gx_text_class)
		return PointerGetDatum(gx_text_query_make(
			column->config, NULL, gx_search_parse(column->config, text, strlen(text))));
	getTypeInputInfo(column->class == &gx_tsvector_class ? TSQUERYOID : column->type, &input,
					 &parameter);
	return OidInputFunctionCall(input, text, parameter, -1);
}

static Datum
read_array(const Filter *filter, const JsonbValue *value)
{
	const GxColumn *column = filter->column;
	int count = (int) JsonContainerSize(value->val.binary.data);
	Datum *elements = palloc(count * sizeof(Datum));

	if (column->class == &gx_text_class || column->class == &gx_tsvector_class)
		refuse(filter, "A search must be one string.");
	for (int i = 0; i < count; i++)
		elements[i] = read_scalar(filter, getIthJsonbValueFromContainer(value->val.binary.data, i));
	return PointerGetDatum(construct_array(elements, count, column->type, column->typlen,
										   column->typbyval, column->typalign));
}

static void
add_key(Filter *filter, const ScanKeyData *key)
{
	GxInvWriter trial;

	gx_inv_writer_init(&trial, GX_INV_ROWS, 0);
	gx_inv_query_begin(&trial);
	if (!gx_conditions_write(&trial, filter->description, key, 1))
		refuse(filter, "The index cannot decide this condition without reading the table.");
	filter->keys = repalloc(filter->keys, (filter->nkeys + 1) * sizeof(ScanKeyData));
	filter->keys[filter->nkeys++] = *key;
}

/* How SQL compares a column with a value. */
typedef struct Comparison
{
	Oid opno;
	Oid collation;
} Comparison;

static Oid
type_schema(Oid type)
{
	return GetSysCacheOid1(TYPEOID, Anum_pg_type_typnamespace, ObjectIdGetDatum(type));
}

/*
 * Whether SQL means another comparison by an operator's name than the index makes, which goes by
 * bytes. A type such as citext has operators of its own, and a column's collation may ignore case.
 */
static bool
compares_otherwise(const Filter *filter, const char *name, Oid indexed, Comparison *meant)
{
	const GxColumn *column = filter->column;
	AttrNumber attribute = filter->index->rd_index->indkey.values[column->number];
	Oid own = InvalidOid;
	int32 typmod;
	Oid type;

	if (column->class == &gx_text_class)
		return false;
	*meant = (Comparison){indexed, column->collation};
	if (attribute != InvalidAttrNumber)
		get_atttypetypmodcoll(filter->index->rd_index->indrelid, attribute, &type, &typmod,
							  &meant->collation);
	if (column->type >= FirstNormalObjectId && column->class != &gx_array_class)
		own = GetSysCacheOid4(OPERNAMENSP, Anum_pg_operator_oid, CStringGetDatum(name),
							  column->type, column->type, type_schema(column->type));
	if (OidIsValid(own))
		meant->opno = own;
	return OidIsValid(own) ||
		   (OidIsValid(meant->collation) && !get_collation_isdeterministic(meant->collation));
}

/* The distinct values of the column in the visible rows. Partitions may repeat them. */
static List *
distinct_values(const Filter *filter)
{
	List *values = NIL;

	for (int i = 0; i < filter->tree->nleaves; i++)
	{
		const GxLeaf *leaf = &filter->tree->leaves[i];
		GxSearcher *searcher = gx_searcher_open(leaf->index, leaf->heap, GetActiveSnapshot());
		GxFacet *facets;
		size_t count = 0;

		(void) gx_search_facets(searcher, NULL, 0, filter->column->number, &facets, &count);
		for (size_t j = 0; j < count; j++)
			if (!facets[j].isnull)
				values = lappend(values, DatumGetPointer(facets[j].value));
		gx_searcher_close(searcher);
	}
	return values;
}

/* Turns a key into an IN list of the column's values that pass it under SQL's comparison. */
static void
enumerate_matches(Filter *filter, Comparison meant, ScanKeyData *key)
{
	const GxColumn *column = filter->column;
	ArrayBuildState *passed = initArrayResult(column->type, CurrentMemoryContext, false);
	GxArguments arguments = gx_key_arguments(key);
	FmgrInfo function;
	ListCell *cell;

	if (column->class->decode == NULL)
		refuse(filter, "The column's type or collation compares otherwise than the index does.");
	fmgr_info(get_opcode(meant.opno), &function);
	if (filter->values == NIL)
		filter->values = distinct_values(filter);
	foreach(cell, filter->values)
		for (int i = 0; i < arguments.count; i++)
		{
			Datum value = PointerGetDatum(lfirst(cell));

			CHECK_FOR_INTERRUPTS();
			if (DatumGetBool(
					FunctionCall2Coll(&function, meant.collation, value, arguments.values[i])))
				accumArrayResult(passed, value, false, column->type, CurrentMemoryContext);
		}
	key->sk_strategy = BTEqualStrategyNumber;
	key->sk_flags = SK_SEARCHARRAY;
	key->sk_argument = makeArrayResult(passed, CurrentMemoryContext);
}

static void
add_condition(Filter *filter, const char *name, const JsonbValue *value)
{
	ScanKeyData key = {.sk_attno = (AttrNumber) (filter->column->number + 1),
					   .sk_collation = filter->column->collation};
	bool unequal = strcmp(name, "<>") == 0;
	bool wants_array = filter->column->class == &gx_array_class;
	Comparison meant;
	Oid indexed;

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
	indexed = find_operator(filter, name);
	key.sk_strategy = (StrategyNumber) get_op_opfamily_strategy(
		indexed, filter->index->rd_opfamily[filter->column->number]);
	if (wants_array && !is_array(value))
		refuse(filter, "An array is expected.");
	key.sk_flags = is_array(value) && !wants_array ? SK_SEARCHARRAY : 0;
	key.sk_argument = is_array(value) ? read_array(filter, value) : read_scalar(filter, value);
	if (compares_otherwise(filter, name, indexed, &meant))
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
	filter->values = NIL;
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
