/*
 * method.c
 *	  Connects access methods to the store, and defines its settings.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "postmaster/autovacuum.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/syscache.h"

#include "compat.h"
#include "init.h"
#include "store/build/build.h"
#include "store/settings.h"
#include "store/write/write.h"

typedef struct Registration
{
	const GxStoreMethod *method;
	ambuildempty_function buildempty;
} Registration;

int gx_pending_limit = 512;
int gx_backend_cache = 128 * 1024;

static Registration registrations[2];
static int nregistrations = 0;

void
gx_store_init(void)
{
	DefineCustomIntVariable("gpu_index.pending_limit",
							"Sets the size at which an index's pending log becomes a segment.",
							NULL, &gx_pending_limit, gx_pending_limit, 1, 1024, PGC_USERSET,
							GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomIntVariable("gpu_index.backend_cache",
							"Sets how much index data a session keeps between statements.", NULL,
							&gx_backend_cache, gx_backend_cache, 0, MAX_KILOBYTES, PGC_USERSET,
							GUC_UNIT_KB, NULL, NULL, NULL);
}

void
gx_store_register(const GxStoreMethod *method, ambuildempty_function buildempty)
{
	Assert(nregistrations < lengthof(registrations));
	registrations[nregistrations++] = (Registration){method, buildempty};
}

const GxStoreMethod *
gx_store_method(Relation index)
{
	for (int i = 0; i < nregistrations && index->rd_indam != NULL; i++)
		if (index->rd_indam->ambuildempty == registrations[i].buildempty)
			return registrations[i].method;
	return NULL;
}

void *
gx_index_stored_tree(Oid index, AttrNumber column)
{
	HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));
	void *tree = NULL;
	bool isnull;
	Datum value;

	if (!HeapTupleIsValid(tuple))
		return NULL;
	value = SysCacheGetAttr(INDEXRELID, tuple, column, &isnull);
	if (!isnull)
		tree = stringToNode(TextDatumGetCString(value));
	ReleaseSysCache(tuple);
	return tree;
}

IndexAmRoutine *
gx_store_routine(void)
{
	IndexAmRoutine *routine = makeNode(IndexAmRoutine);

	routine->ambuild = gx_build;
	routine->aminsert = gx_insert;
	routine->ambulkdelete = gx_bulk_delete;
	routine->amvacuumcleanup = gx_vacuum_cleanup;
	routine->ambuildphasename = gx_build_phase_name;
	routine->amusemaintenanceworkmem = true;
	routine->amparallelvacuumoptions =
		VACUUM_OPTION_PARALLEL_BULKDEL | VACUUM_OPTION_PARALLEL_CLEANUP;
	gx_allow_parallel_build(routine);
	return routine;
}

bool
gx_in_autovacuum(void)
{
	return MyBackendType == B_AUTOVAC_WORKER;
}

/* The bytes that a merge or a check may use. */
size_t
gx_maintenance_memory(void)
{
	bool own_setting = gx_in_autovacuum() && autovacuum_work_mem != -1;

	return (size_t) (own_setting ? autovacuum_work_mem : maintenance_work_mem) * 1024;
}
