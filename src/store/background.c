/*
 * background.c
 *	  Background workers that do one thing to an index, and never wait for DDL.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/lmgr.h"
#include "storage/lock.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/syscache.h"

#include "store/background.h"

bool
gx_worker_register(const char *name, const char *function, Datum arg)
{
	BackgroundWorker worker = {.bgw_flags =
								   BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
							   .bgw_start_time = BgWorkerStart_ConsistentState,
							   .bgw_restart_time = BGW_NEVER_RESTART,
							   .bgw_library_name = "gpu_index",
							   .bgw_main_arg = arg};

	strlcpy(worker.bgw_name, name, BGW_MAXLEN);
	strlcpy(worker.bgw_type, name, BGW_MAXLEN);
	strlcpy(worker.bgw_function_name, function, BGW_MAXLEN);
	return RegisterDynamicBackgroundWorker(&worker, NULL);
}

bool
gx_background_is_free(Relation index, BlockNumber lock)
{
	if (RelationUsesLocalBuffers(index) || index->rd_createSubid != InvalidSubTransactionId ||
		!ConditionalLockPage(index, lock, ExclusiveLock))
		return false;
	UnlockPage(index, lock, ExclusiveLock);
	return true;
}

bool
gx_background_begin(Oid database)
{
	LOCKTAG tag;

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
	SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);
	StartTransactionCommand();

	/*
	 * DROP DATABASE and its like wait for this lock, as DROP INDEX does for that on the index. For
	 * a mere connection they would wait 5 s, and then fail.
	 */
	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	return LockAcquire(&tag, RowExclusiveLock, false, true) != LOCKACQUIRE_NOT_AVAIL;
}

bool
gx_background_lock(Oid index, LOCKMODE mode)
{
	Oid table = IndexGetRelation(index, true);

	return OidIsValid(table) && ConditionalLockRelationOid(table, mode) &&
		   ConditionalLockRelationOid(index, mode) &&
		   SearchSysCacheExists1(RELOID, ObjectIdGetDatum(index));
}
