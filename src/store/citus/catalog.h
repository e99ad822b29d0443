/*
 * catalog.h
 *	  Tells the tables whose rows Citus keeps in shards. Their own indexes are empty, or stale.
 */
#ifndef GX_CITUS_CATALOG_H
#define GX_CITUS_CATALOG_H

typedef enum GxSharding
{
	GX_UNSHARDED,
	GX_ONE_SHARD, /* as a reference table has, or one of a distributed schema */
	GX_MANY_SHARDS
} GxSharding;

extern bool gx_has_citus(void);

/* An index's table, or any other relation itself. */
extern Oid gx_table_of(Oid relation);

/* Of a table, or of an index's table. */
extern GxSharding gx_sharding_of(Oid relation);

/* Raises the error for reading such a table's own index. */
extern __attribute__((noreturn)) void gx_refuse_sharded(Oid relation);

#endif
