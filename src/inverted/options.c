/*
 * options.c
 *	  The options of a gpu index, and its tie to a text search configuration.
 *
 * The config option is a name, because that is what a dump must carry. It is resolved without
 * search_path, which differs between sessions, restores and maintenance commands. A new index
 * also gets a dependency on its configuration, which prevents a DROP and survives a RENAME.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_ts_config.h"
#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "inverted/options.h"

#define DEFAULT_CONFIG "english"

static relopt_kind option_kind;
static object_access_hook_type next_access_hook;

static const char *
config_name(const bytea *options)
{
	int offset = options != NULL ? ((const GxOptions *) options)->config_name : 0;

	return offset != 0 ? (const char *) options + offset : DEFAULT_CONFIG;
}

/* An unqualified name is the built-in configuration, or else the only one in any schema. */
static List *
configs_named(const char *name)
{
	List *configs = NIL;
	char *schema, *own;
	CatCList *rows;

	DeconstructQualifiedName(textToQualifiedNameList(cstring_to_text(name)), &schema, &own);
	rows = SearchSysCacheList1(TSCONFIGNAMENSP, CStringGetDatum(own));
	for (int i = 0; i < rows->n_members; i++)
	{
		Form_pg_ts_config row = (Form_pg_ts_config) GETSTRUCT(&rows->members[i]->tuple);

		if (isAnyTempNamespace(row->cfgnamespace) ||
			(schema != NULL && row->cfgnamespace != get_namespace_oid(schema, true)))
			continue;
		configs = lappend_oid(configs, row->oid);
		if (row->cfgnamespace == PG_CATALOG_NAMESPACE)
		{
			configs = list_make1_oid(row->oid);
			break;
		}
	}
	ReleaseSysCacheList(rows);
	return configs;
}

static Oid
find_config(const char *name)
{
	List *configs = configs_named(name);

	if (configs == NIL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("text search configuration \"%s\" does not exist", name)));
	if (list_length(configs) > 1)
		ereport(ERROR, (errcode(ERRCODE_AMBIGUOUS_PARAMETER),
						errmsg("several schemas have a text search configuration \"%s\"", name),
						errhint("Put the schema in the config option.")));
	return linitial_oid(configs);
}

bytea *
gx_options_parse(Datum options, bool validate)
{
	static const relopt_parse_elt fields[] = {
		{"config", RELOPT_TYPE_STRING, offsetof(GxOptions, config_name)},
		{"k1", RELOPT_TYPE_REAL, offsetof(GxOptions, k1)},
		{"b", RELOPT_TYPE_REAL, offsetof(GxOptions, b)}};

	return build_reloptions(options, validate, option_kind, sizeof(GxOptions), fields,
							lengthof(fields));
}

/* The configurations that an index depends on: by its option, its expressions or its predicate. */
static List *
configs_depended_on(Oid index)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	List *configs = NIL;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_depend_classid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_objid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(index));
	scan = systable_beginscan(catalog, DependDependerIndexId, true, NULL, 2, keys);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_depend row = (Form_pg_depend) GETSTRUCT(tuple);

		if (row->refclassid == TSConfigRelationId)
			configs = list_append_unique_oid(configs, row->refobjid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return configs;
}

/*
 * After a RENAME the name may stand for nothing, or for something else, so the dependency comes
 * first. The server records none on a pinned configuration.
 */
Oid
gx_options_config(Relation index)
{
	const char *name = pstrdup(config_name(index->rd_options));
	List *configs = configs_depended_on(RelationGetRelid(index));
	List *named = configs_named(name);

	if (list_length(configs) == 1 &&
		(named == NIL || !IsPinnedObject(TSConfigRelationId, linitial_oid(named))))
		return linitial_oid(configs);
	return find_config(name);
}

/* The config option as this command just wrote it, or NULL unless the relation is a gpu index. */
static const char *
config_just_written(Oid relation)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	const char *name = NULL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relation));
	scan = systable_beginscan(catalog, ClassOidIndexId, true, SnapshotSelf, 1, &key);
	tuple = systable_getnext(scan);
	if (tuple != NULL && OidIsValid(((Form_pg_class) GETSTRUCT(tuple))->relam) &&
		((Form_pg_class) GETSTRUCT(tuple))->relam == get_index_am_oid("gpu", true))
		name = config_name(extractRelOptions(tuple, RelationGetDescr(catalog), gx_options_parse));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return name;
}

static void
depend_on_config(Oid index, Oid config)
{
	ObjectAddress depender = {RelationRelationId, index, 0};
	ObjectAddress referenced = {TSConfigRelationId, config, 0};

	recordDependencyOn(&depender, &referenced, DEPENDENCY_NORMAL);
}

/* Rows indexed with one configuration cannot be searched with another. */
static void
refuse_other_config(Oid relation, const char *name)
{
	Relation index = RelationIdGetRelation(relation);

	if (strcmp(name, config_name(index->rd_options)) != 0 &&
		find_config(name) != gx_options_config(index))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot change the text search configuration of index \"%s\"",
							   RelationGetRelationName(index)),
						errhint("Create a new index with that configuration, and drop this one.")));
	RelationClose(index);
}

static void
watch_indexes(ObjectAccessType access, Oid class, Oid object, int column, void *arg)
{
	const char *name;

	if (next_access_hook != NULL)
		next_access_hook(access, class, object, column, arg);
	if (class != RelationRelationId || column != 0 ||
		(access != OAT_POST_CREATE && access != OAT_POST_ALTER))
		return;
	name = config_just_written(object);
	if (name != NULL && access == OAT_POST_CREATE)
		depend_on_config(object, find_config(name));
	else if (name != NULL)
		refuse_other_config(object, name);
}

void
gx_options_init(void)
{
	option_kind = add_reloption_kind();
	add_string_reloption(option_kind, "config", "Text search configuration", DEFAULT_CONFIG, NULL,
						 AccessExclusiveLock);
	add_real_reloption(option_kind, "k1", "BM25 term frequency saturation", GX_DEFAULT_K1, 0, 1000,
					   AccessExclusiveLock);
	add_real_reloption(option_kind, "b", "BM25 length normalization", GX_DEFAULT_B, 0, 1,
					   AccessExclusiveLock);
	next_access_hook = object_access_hook;
	object_access_hook = watch_indexes;
}
