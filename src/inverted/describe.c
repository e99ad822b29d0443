/*
 * describe.c
 *	  Works out what an index holds, and encodes its rows.
 */
#include "postgres.h"

#include "access/genam.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "inverted/analysis/files.h"
#include "inverted/analysis/fingerprint.h"
#include "inverted/class/trigram.h"
#include "inverted/configs.h"
#include "inverted/describe.h"
#include "inverted/field.h"
#include "inverted/options.h"
#include "inverted/similar/similarity.h"

StaticAssertDecl(INDEX_MAX_KEYS <= GX_INV_MAX_COLUMNS, "a segment has room for every column");

static size_t
description_size(uint32 ncolumns)
{
	return offsetof(GxDescription, columns) + ncolumns * sizeof(GxColumn);
}

static void
describe_column(Relation index, int number, GxColumn *column)
{
	Oid support = index_getprocid(index, number + 1, GX_CLASS_PROC);
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(index), number);
	int32 typmod = attribute->atttypmod;
	Oid type = getBaseTypeAndTypmod(attribute->atttypid, &typmod);
	Oid element = get_element_type(type);

	if (!OidIsValid(support))
		ereport(ERROR, (errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
						errmsg("an operator class of index \"%s\" lacks its support function",
							   RelationGetRelationName(index))));
	column->class = (const GxClass *) DatumGetPointer(OidFunctionCall1(support, (Datum) 0));
	column->number = column->source = number;
	column->type = OidIsValid(element) ? getBaseType(element) : type;
	column->typmod = typmod;
	column->is_array = OidIsValid(element);
	column->collation = index->rd_indcollation[number];
	get_typlenbyvalalign(column->type, &column->typlen, &column->typbyval, &column->typalign);
	if (column->class->describe != NULL)
		column->class->describe(column);
}

static void
describe_config(GxDescription *description, GxColumn *column, Oid config)
{
	column->config = config;
	if (!OidIsValid(description->config))
		description->config = config;

	/* A REINDEX leads here in every session, and may be there for the sake of a changed file. */
	gx_config_reread_files(config);
}

/* Returns the number of a new column like another, or 0 if there is no room for one. */
static int
add_companion(GxDescription *description, GxColumn like, const GxClass *class)
{
	if (description->schema.ncolumns == GX_INV_MAX_COLUMNS)
		return 0;
	like.class = class;
	like.number = (int) description->schema.ncolumns++;
	description->schema.kinds[like.number] = class->kind;
	description->columns[like.number] = like;
	return like.number;
}

static void
describe_id(Relation index, GxDescription *description)
{
	int included = IndexRelationGetNumberOfAttributes(index) - description->ncolumns;
	GxColumn id = {.source = description->ncolumns};

	if (included == 0)
		return;
	if (included > 1)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a gpu index can include only one column"),
				errhint("List columns to filter on as key columns."));
	id.type = getBaseType(TupleDescAttr(RelationGetDescr(index), id.source)->atttypid);
	get_typlenbyvalalign(id.type, &id.typlen, &id.typbyval, &id.typalign);
	if (id.type == INT2OID || id.type == INT4OID || id.type == INT8OID)
		description->id_type = id.type;
	else
		description->id_column = add_companion(description, id, &gx_stored_id_class);
}

static void
add_companions(Relation index, GxDescription *description)
{
	for (GxColumn *column = description->columns;
		 column < description->columns + description->ncolumns; column++)
	{
		const GxClass *class =
			column->class->companion != NULL ? column->class->companion(index, column) : NULL;

		if (class != NULL && !gx_store_has_first_records(index))
			column->companion = add_companion(description, *column, class);
	}
}

static GxDescription *
make_description(Relation index)
{
	GxDescription *description = palloc0(description_size(GX_INV_MAX_COLUMNS));
	const GxOptions *options = (const GxOptions *) index->rd_options;
	Oid configs[INDEX_MAX_KEYS];

	gx_index_configs(index, configs);
	description->k1 = options != NULL ? options->k1 : GX_DEFAULT_K1;
	description->b = options != NULL ? options->b : GX_DEFAULT_B;
	description->ncolumns = IndexRelationGetNumberOfKeyAttributes(index);
	description->schema.ncolumns = description->ncolumns;
	for (int i = 0; i < description->ncolumns; i++)
	{
		GxColumn *column = &description->columns[i];

		describe_column(index, i, column);
		description->schema.kinds[i] = column->class->kind;
		if (column->class == &gx_text_class)
			describe_config(description, column, configs[i]);
		else if (column->class == &gx_tsvector_class)
			column->config = configs[i];
	}
	describe_id(index, description);
	add_companions(index, description);
	return description;
}

/* Returns a copy, because any invalidation may free what the relation cache holds. */
const GxDescription *
gx_describe(Relation index)
{
	GxDescription *description =
		index->rd_amcache != NULL ? index->rd_amcache : make_description(index);
	size_t size = description_size(description->schema.ncolumns);

	if (description == index->rd_amcache)
		return memcpy(palloc(size), description, size);
	if (index->rd_rel->relkind == RELKIND_INDEX)
		index->rd_amcache = memcpy(MemoryContextAlloc(index->rd_indexcxt, size), description, size);
	return description;
}

bool
gx_same_configs(const GxDescription *one, const GxDescription *other)
{
	Assert(one->ncolumns == other->ncolumns);
	for (int i = 0; i < one->ncolumns; i++)
		if (one->columns[i].class == &gx_text_class &&
			one->columns[i].config != other->columns[i].config)
			return false;
	return true;
}

/* PostgreSQL attaches a partition's index without comparing its options. */
void
gx_check_part(Relation part, Oid parent, const GxDescription *description)
{
	gx_analysis_verify(part);
	if (RelationGetRelid(part) != parent && !gx_same_configs(gx_describe(part), description))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("index \"%s\" has another text search configuration than its parent \"%s\"",
					   RelationGetRelationName(part), get_rel_name(parent)),
				errhint("Detach the partition, drop that index, and attach the partition again."));
}

const GxDescription *
gx_describe_tree(const GxIndexTree *tree)
{
	const GxDescription *description = gx_describe(tree->index);

	for (const GxLeaf *leaf = tree->leaves; leaf < tree->leaves + tree->nleaves; leaf++)
		gx_check_part(leaf->index, RelationGetRelid(tree->index), description);
	return description;
}

const GxColumn *
gx_column_named(Relation index, const GxDescription *description, const char *name)
{
	Form_pg_index definition = index->rd_index;

	for (int i = 0; i < description->ncolumns; i++)
	{
		AttrNumber attribute = definition->indkey.values[i];
		const char *own = attribute != 0
							  ? get_attname(definition->indrelid, attribute, false)
							  : NameStr(TupleDescAttr(RelationGetDescr(index), i)->attname);

		if (strcmp(own, name) == 0)
			return &description->columns[i];
	}
	ereport(
		ERROR,
		(errcode(ERRCODE_UNDEFINED_COLUMN),
		 errmsg("\"%s\" is not a key column of index \"%s\"", name, RelationGetRelationName(index)),
		 errhint(
			 "Name a column that the index lists, or the index's own name for an expression.")));
}

int
gx_find_column(const GxDescription *description, const GxClass *class)
{
	for (int i = 0; i < description->ncolumns; i++)
		if (description->columns[i].class == class)
			return i;
	return -1;
}

static const void *
index_schema(Relation index)
{
	return &gx_describe(index)->schema;
}

static void
encode_row(Relation index, Datum *values, bool *isnull, StringInfo record)
{
	const GxDescription *description = gx_describe(index);
	int id = description->ncolumns;

	if (gx_field_begin(record, !OidIsValid(description->id_type) || isnull[id]))
		gx_field_scalar(record, gx_inv_from_signed(gx_integer(description->id_type, values[id])));
	for (uint32 i = 0; i < description->schema.ncolumns; i++)
	{
		const GxColumn *column = &description->columns[i];

		if (gx_field_begin(record, isnull[column->source]))
			column->class->encode(column, values[column->source], record);
	}
}

/*
 * Searchable text depends on its configuration, and trigrams on a collation's case rules. Elements
 * of citext, or with a nondeterministic collation, are hashed by way of the locale too.
 */
static uint64
fingerprint(Relation index, GxFingerprintKind kind)
{
	const GxDescription *description = gx_describe(index);
	uint64 hash = 0;

	for (uint32 i = 0; i < description->schema.ncolumns; i++)
	{
		const GxColumn *column = &description->columns[i];

		if (column->class == &gx_text_class)
			hash = gx_mix(hash + gx_config_fingerprint(column->config, kind));
		else if (column->class == &gx_trigram_class && OidIsValid(column->collation))
			hash = gx_mix(hash + gx_case_fingerprint(column->collation));
		else if (column->class == &gx_word_trigram_class)
			hash = gx_mix(hash + gx_word_trigram_fingerprint());
		else if (column->hashed && OidIsValid(column->collation))
			hash = gx_mix(hash + gx_hashing_fingerprint(column->type, column->collation));
	}
	pfree(unconstify(GxDescription *, description));
	return hash;
}

const GxStoreMethod gx_inverted_method = {.format = &gx_inverted_format,
										  .schema = index_schema,
										  .encode = encode_row,
										  .fingerprint = fingerprint};
