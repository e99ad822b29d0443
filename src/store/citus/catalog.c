/*
 * catalog.c
 *	  Tells the tables whose rows Citus keeps in shards, by its documented catalog.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/index.h"
#include "catalog/pg_namespace.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "store/citus/catalog.h"

/* The columns of pg_dist_partition. */
#define TABLE_COLUMN 1
#define METHOD_COLUMN 2

#define NO_DISTRIBUTION_COLUMN 'n'

static Oid
catalog_named(const char *name)
{
	return get_relname_relid(name, PG_CATALOG_NAMESPACE);
}

bool
gx_has_citus(void)
{
	return OidIsValid(catalog_named("pg_dist_partition"));
}

Oid
gx_table_of(Oid relation)
{
	Oid table = IndexGetRelation(relation, true);

	return OidIsValid(table) ? table : relation;
}

GxSharding
gx_sharding_of(Oid relation)
{
	GxSharding sharding = GX_UNSHARDED;
	Relation catalog;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	if (!gx_has_citus())
		return GX_UNSHARDED;
	catalog = table_open(catalog_named("pg_dist_partition"), AccessShareLock);
	ScanKeyInit(&key, TABLE_COLUMN, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(gx_table_of(relation)));
	scan = systable_beginscan(catalog, catalog_named("pg_dist_partition_logical_relid_index"), true,
							  NULL, 1, &key);
	if ((tuple = systable_getnext(scan)) != NULL)
	{
		Datum method = heap_getattr(tuple, METHOD_COLUMN, RelationGetDescr(catalog), &(bool){0});

		sharding = DatumGetChar(method) == NO_DISTRIBUTION_COLUMN ? GX_ONE_SHARD : GX_MANY_SHARDS;
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return sharding;
}

void
gx_refuse_sharded(Oid relation)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot answer this for distributed table \"%s\"",
				   get_rel_name(gx_table_of(relation))),
			errdetail("Citus keeps its rows in shards, and none of them has the whole answer."),
			errhint("Use the operators or plain joins on the table's own columns."));
}
