/*
 * configs.c
 *	  The ties between a gpu index and its text search configurations.
 *
 * The config option, of the index or of a column, is a name, because that is what a dump must
 * carry. It is resolved without search_path, which differs between sessions, restores and
 * maintenance commands. A new index also gets a dependency for each name, which prevents a DROP and
 * survives a RENAME. An event trigger then keeps the names true, for dumps and for the commands
 * that make an index anew from its definition. A hook would not do, since the library may not be
 * loaded.
 *
 * An index without the option depends on the default of its day. When an update changes the
 * default, the same trigger therefore writes the old one into the option.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_ts_config.h"
#include "commands/defrem.h"
#include "commands/extension.h"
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
#include "inverted/configs.h"
#include "inverted/options.h"
#include "inverted/rivals.h"
#include "store/store.h"

#define DEFAULT_CONFIG "gpu_english"

/* The default until ALTER EXTENSION UPDATE has created that. */
#define FORMER_DEFAULT_CONFIG "english"

/* The config options of an index, at 0, and of its columns, from 1. */
typedef struct Ties
{
	const char *names[1 + INDEX_MAX_KEYS]; /* NULL for a column without the option */
	Oid configs[1 + INDEX_MAX_KEYS];
} Ties;

#define foreach_tie(i, ties)                                                                       \
	for (int i = 0; i <= INDEX_MAX_KEYS; i++)                                                      \
		if ((ties)->names[i] != NULL)

static object_access_hook_type next_access_hook;

/* Whether a configuration is the server's or the extension's, which no other can hide. */
static bool
is_built_in(const FormData_pg_ts_config *row)
{
	return row->cfgnamespace == PG_CATALOG_NAMESPACE ||
		   (strncmp(NameStr(row->cfgname), "gpu_", 4) == 0 &&
			getExtensionOfObject(TSConfigRelationId, row->oid) ==
				get_extension_oid("gpu_index", false));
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
		if (rows->n_members > 1 && is_built_in(row))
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

static const char *
default_name(void)
{
	return configs_named(DEFAULT_CONFIG) != NIL ? DEFAULT_CONFIG : FORMER_DEFAULT_CONFIG;
}

Oid
gx_default_config(void)
{
	return find_config(default_name());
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
 * The configurations that an index depends on by its options, which leaves out pinned ones. Its
 * expressions and its predicate each add a dependency for every configuration that they name.
 */
static List *
configs_depended_on(Oid index)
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
	return configs;
}

/* The config option in an array of options, or NULL. */
static const char *
config_option(Relation catalog, HeapTuple tuple, int column)
{
	bool isnull;
	Datum options = heap_getattr(tuple, column, RelationGetDescr(catalog), &isnull);
	ListCell *cell;

	foreach(cell, isnull ? NIL : untransformRelOptions(options))
		if (strcmp(lfirst_node(DefElem, cell)->defname, "config") == 0)
			return defGetString(lfirst(cell));
	return NULL;
}

static void
read_column_names(Oid index, Snapshot snapshot, Ties *ties)
{
	Relation catalog = table_open(AttributeRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_attribute_attrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(index));
	scan = systable_beginscan(catalog, AttributeRelidNumIndexId, true, snapshot, 1, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
		ties->names[((Form_pg_attribute) GETSTRUCT(tuple))->attnum] =
			config_option(catalog, tuple, Anum_pg_attribute_attoptions);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

/*
 * Returns false unless the relation is a gpu index. The snapshot is NULL, or SnapshotSelf to see
 * what this command has just written.
 */
static bool
read_names(Oid relation, Snapshot snapshot, Ties *ties)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	Oid method;
	bool ours;

	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relation));
	scan = systable_beginscan(catalog, ClassOidIndexId, true, snapshot, 1, &key);
	tuple = systable_getnext(scan);
	method = tuple != NULL ? ((Form_pg_class) GETSTRUCT(tuple))->relam : InvalidOid;
	ours = OidIsValid(method) && method == get_index_am_oid("gpu", true);
	*ties = (Ties){{ours ? config_option(catalog, tuple, Anum_pg_class_reloptions) : NULL}};
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	if (!ours)
		return false;
	if (ties->names[0] == NULL)
		ties->names[0] = default_name();
	read_column_names(relation, snapshot, ties);
	return true;
}

/* How sure it is that a name was written for a configuration, the surest first. */
typedef enum Evidence
{
	SAME_NAME,
	SAME_BUT_FOR_SCHEMA,
	LEFT_OVER
} Evidence;

static bool
may_stand_for(const char *name, Oid config, Evidence evidence)
{
	List *parts = textToQualifiedNameList(cstring_to_text(name));

	if (evidence == LEFT_OVER)
		return true;
	return list_member_oid(
		configs_named(evidence == SAME_NAME ? name : quote_identifier(strVal(llast(parts)))),
		config);
}

/*
 * Matches the names with the dependencies. Since the trigger last ran, one command may have renamed
 * a configuration or a schema, or made a name ambiguous.
 */
static void
find_configs(Oid index, Ties *ties)
{
	List *left = configs_depended_on(index);
	ListCell *cell;

	foreach_tie(i, ties)
	{
		List *named = configs_named(ties->names[i]);

		if (named != NIL && IsPinnedObject(TSConfigRelationId, linitial_oid(named)))
			ties->configs[i] = linitial_oid(named);
	}
	for (Evidence evidence = SAME_NAME; evidence <= LEFT_OVER; evidence++)
		foreach_tie(i, ties)
			foreach(cell, left)
				if (!OidIsValid(ties->configs[i]) &&
					may_stand_for(ties->names[i], lfirst_oid(cell), evidence))
				{
					ties->configs[i] = lfirst_oid(cell);
					left = foreach_delete_current(left, cell);
				}
}

void
gx_index_configs(Relation index, Oid *configs)
{
	Ties ties;

	if (!read_names(RelationGetRelid(index), NULL, &ties))
		elog(ERROR, "cache lookup failed for index %u", RelationGetRelid(index));
	find_configs(RelationGetRelid(index), &ties);
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		int tie = ties.names[i + 1] != NULL ? i + 1 : 0;

		configs[i] =
			OidIsValid(ties.configs[tie]) ? ties.configs[tie] : find_config(ties.names[tie]);
	}
}

/* Leaves in ties the names that no longer mean their configurations. Returns whether any do. */
static bool
find_misnamed(Oid index, Ties *ties)
{
	bool any = false;

	if (!read_names(index, NULL, ties))
		return false;
	find_configs(index, ties);
	foreach_tie(i, ties)
	{
		if (!OidIsValid(ties->configs[i]) ||
			equal(configs_named(ties->names[i]), list_make1_oid(ties->configs[i])))
			ties->names[i] = NULL;
		else
			any = true;
	}
	return any;
}

PG_FUNCTION_INFO_V1(gx_follow_configs);

/* The event trigger for commands that may change what a configuration's name stands for. */
Datum
gx_follow_configs(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	foreach(cell, config_dependencies(InvalidOid))
	{
		Oid index = ((Form_pg_depend) lfirst(cell))->objid;
		Ties ties;

		if (!find_misnamed(index, &ties))
			continue;

		/* Keeps out REINDEX CONCURRENTLY, and VACUUM's updates of the row in place. */
		LockRelationOid(IndexGetRelation(index, true), ShareUpdateExclusiveLock);
		if (!find_misnamed(index, &ties))
			continue;
		foreach_tie(i, &ties)
			gx_options_write(
				index, i, "config",
				getObjectIdentity(&(ObjectAddress){TSConfigRelationId, ties.configs[i]}, false));
	}
	PG_RETURN_VOID();
}

/* Rows indexed with one configuration cannot be searched with another. */
static void
refuse_other_config(Oid index, const Ties *written)
{
	Ties before;

	if (!read_names(index, NULL, &before) || strcmp(written->names[0], before.names[0]) == 0)
		return;
	find_configs(index, &before);
	if (find_config(written->names[0]) != before.configs[0])
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot change the text search configuration of index \"%s\"",
							   get_rel_name(index)),
						errhint("Create a new index with that configuration, and drop this one.")));
}

static void
watch_indexes(ObjectAccessType access, Oid class, Oid object, int column, void *arg)
{
	Ties ties;

	if (next_access_hook != NULL)
		next_access_hook(access, class, object, column, arg);
	if (class != RelationRelationId || column != 0 ||
		(access != OAT_POST_CREATE && access != OAT_POST_ALTER) ||
		!read_names(object, SnapshotSelf, &ties))
		return;
	if (access == OAT_POST_ALTER)
	{
		refuse_other_config(object, &ties);

		/* Another index may serve now, and plans that only match depend on the table alone. */
		CacheInvalidateRelcacheByRelid(IndexGetRelation(object, false));
		return;
	}
	foreach_tie(i, &ties)
		recordDependencyOn(&(ObjectAddress){RelationRelationId, object},
						   &(ObjectAddress){TSConfigRelationId, find_config(ties.names[i])},
						   DEPENDENCY_NORMAL);

	/* REINDEX CONCURRENTLY's copy is internal. */
	if (!((ObjectAccessPostCreate *) arg)->is_internal)
		gx_note_new_index(object);
}

void
gx_configs_init(void)
{
	next_access_hook = object_access_hook;
	object_access_hook = watch_indexes;
}
