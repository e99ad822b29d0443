/*
 * options.c
 *	  The options of a gpu index, and its tie to a text search configuration.
 *
 * The config option is a name, because that is what a dump must carry. It is resolved without
 * search_path, which differs between sessions, restores and maintenance commands. A new index
 * also gets a dependency on its configuration, which prevents a DROP and survives a RENAME. An
 * event trigger then keeps the name true, for dumps and for the commands that make an index anew
 * from its definition. A hook would not do, since the library may not be loaded.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_ts_config.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "compat.h"
#include "inverted/options.h"
#include "inverted/rivals.h"
#include "store/store.h"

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
		{"b", RELOPT_TYPE_REAL, offsetof(GxOptions, b)},
		{"generation", RELOPT_TYPE_INT, offsetof(GxOptions, generation)}};

	return build_reloptions(options, validate, option_kind, sizeof(GxOptions), fields,
							lengthof(fields));
}

/* The rows of pg_depend by which relations depend on configurations: of one, or else of all. */
static List *
config_dependencies(Oid relation)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	bool one = OidIsValid(relation);
	List *rows = NIL;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], one ? Anum_pg_depend_classid : Anum_pg_depend_refclassid,
				BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(one ? RelationRelationId : TSConfigRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_objid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relation));
	scan = systable_beginscan(catalog, one ? DependDependerIndexId : DependReferenceIndexId, true,
							  NULL, one ? 2 : 1, keys);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_depend row = (Form_pg_depend) GETSTRUCT(tuple);

		if (row->classid == RelationRelationId && row->refclassid == TSConfigRelationId)
			rows = lappend(rows, memcpy(palloc(sizeof(*row)), row, sizeof(*row)));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return rows;
}

static bool
collect_configs(Node *node, void *configs)
{
	const Const *constant = (const Const *) node;

	if (node == NULL)
		return false;
	if (IsA(node, Const) && constant->consttype == REGCONFIGOID && !constant->constisnull)
		*(List **) configs =
			list_append_unique_oid(*(List **) configs, DatumGetObjectId(constant->constvalue));
	return expression_tree_walker(node, collect_configs, configs);
}

/*
 * The configuration that an index depends on by its option, or InvalidOid for a pinned one. Its
 * expressions and its predicate each add a dependency for every configuration that they name.
 */
static Oid
config_depended_on(Oid index)
{
	static const AttrNumber trees[] = {Anum_pg_index_indexprs, Anum_pg_index_indpred};
	List *configs = NIL;
	ListCell *cell;

	foreach(cell, config_dependencies(index))
		configs = lappend_oid(configs, ((Form_pg_depend) lfirst(cell))->refobjid);
	for (size_t i = 0; i < lengthof(trees); i++)
	{
		List *named = NIL;

		(void) collect_configs(gx_index_stored_tree(index, trees[i]), &named);
		foreach(cell, named)
			configs = list_delete_oid(configs, lfirst_oid(cell));
	}
	return configs != NIL ? linitial_oid(configs) : InvalidOid;
}

Oid
gx_options_config(Relation index)
{
	Oid config = config_depended_on(RelationGetRelid(index));

	return OidIsValid(config) ? config : find_config(pstrdup(config_name(index->rd_options)));
}

/* The config option in a row of pg_class, or NULL unless the relation is a gpu index. */
static const char *
config_in_row(Relation catalog, HeapTuple tuple)
{
	Oid method = tuple != NULL ? ((Form_pg_class) GETSTRUCT(tuple))->relam : InvalidOid;

	if (!OidIsValid(method) || method != get_index_am_oid("gpu", true))
		return NULL;
	return config_name(extractRelOptions(tuple, RelationGetDescr(catalog), gx_options_parse));
}

/* Changes an option in the catalog, since ALTER INDEX refuses a partitioned index. */
static void
write_option(Relation catalog, HeapTuple tuple, char *name, char *value)
{
	List *change = list_make1(makeDefElem(name, (Node *) makeString(value), -1));
	int column = Anum_pg_class_reloptions;
	bool isnull;
	Datum options = heap_getattr(tuple, column, RelationGetDescr(catalog), &isnull);

	options = transformRelOptions(isnull ? (Datum) 0 : options, change, NULL, NULL, false, false);
	tuple = heap_modify_tuple_by_cols(tuple, RelationGetDescr(catalog), 1, &column, &options,
									  &(bool){false});
	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	CommandCounterIncrement();
}

int
gx_options_generation(Relation index)
{
	const GxOptions *options = (const GxOptions *) index->rd_options;

	return options != NULL ? options->generation : GX_NO_GENERATION;
}

void
gx_options_set_generation(Oid index, int generation)
{
	Relation catalog = table_open(RelationRelationId, RowExclusiveLock);
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(index));

	if (tuple == NULL)
		elog(ERROR, "cache lookup failed for relation %u", index);

	/* Keeps out updates of the row in place. CREATE INDEX's lock on the table is too weak. */
	LockTuple(catalog, &tuple->t_self, ExclusiveLock);
	write_option(catalog, tuple, "generation", psprintf("%d", generation));
	UnlockTuple(catalog, &tuple->t_self, ExclusiveLock);
	table_close(catalog, RowExclusiveLock);
}

/* A copy of an index's row of pg_class if its option no longer names its configuration. */
static HeapTuple
row_if_misnamed(Relation catalog, Oid index)
{
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(index));
	const char *name = config_in_row(catalog, tuple);
	Oid config = name != NULL ? config_depended_on(index) : InvalidOid;

	return OidIsValid(config) && !equal(configs_named(name), list_make1_oid(config)) ? tuple : NULL;
}

PG_FUNCTION_INFO_V1(gx_follow_configs);

/* The event trigger for commands that may change what a configuration's name stands for. */
Datum
gx_follow_configs(PG_FUNCTION_ARGS)
{
	Relation catalog = table_open(RelationRelationId, RowExclusiveLock);
	ListCell *cell;

	foreach(cell, config_dependencies(InvalidOid))
	{
		Oid index = ((Form_pg_depend) lfirst(cell))->objid;
		HeapTuple tuple;

		if (row_if_misnamed(catalog, index) == NULL)
			continue;

		/* Keeps out REINDEX CONCURRENTLY, and VACUUM's updates of the row in place. */
		LockRelationOid(IndexGetRelation(index, true), ShareUpdateExclusiveLock);
		if ((tuple = row_if_misnamed(catalog, index)) != NULL)
			write_option(
				catalog, tuple, "config",
				getObjectIdentity(&(ObjectAddress){TSConfigRelationId, config_depended_on(index)},
								  false));
	}
	table_close(catalog, RowExclusiveLock);
	PG_RETURN_VOID();
}

/* The config option as this command just wrote it, or NULL unless the relation is a gpu index. */
static const char *
config_just_written(Oid relation)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	const char *name;
	ScanKeyData key;
	SysScanDesc scan;

	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relation));
	scan = systable_beginscan(catalog, ClassOidIndexId, true, SnapshotSelf, 1, &key);
	name = config_in_row(catalog, systable_getnext(scan));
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
	if (name == NULL)
		return;
	if (access == OAT_POST_ALTER)
	{
		refuse_other_config(object, name);

		/* Another index may serve now, and plans that only match depend on the table alone. */
		CacheInvalidateRelcacheByRelid(IndexGetRelation(object, false));
		return;
	}
	depend_on_config(object, find_config(name));

	/* REINDEX CONCURRENTLY's copy is internal. */
	if (!((ObjectAccessPostCreate *) arg)->is_internal)
		gx_note_new_index(object);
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
	add_int_reloption(option_kind, "generation", "Of several indexes, the lowest serves operators",
					  GX_NO_GENERATION, 0, GX_NO_GENERATION, ShareUpdateExclusiveLock);
	next_access_hook = object_access_hook;
	object_access_hook = watch_indexes;
}
