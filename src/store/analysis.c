/*
 * analysis.c
 *	  Keeps an index from being searched under another analysis than its rows had.
 *
 * Dictionaries, their files and the server's own stemmers can all change under an index. So its
 * first row records a fingerprint of the analysis in the metapage, and searches compare theirs with
 * it. Writes go on under any analysis, but leave a mark that outlasts a return to the first one.
 * Neither the record nor a mark counts once all the rows that it stands for have been rolled back.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"

#include "store/analysis.h"
#include "store/pages/meta.h"

/* The mark of rows that no rollback can take back. It counts as committed. */
#define MIXED_FOR_GOOD ((uint64) FrozenTransactionId)

typedef enum Fate
{
	FATE_ABORTED,
	FATE_RUNNING, /* in another transaction, so no snapshot of ours sees its rows */
	FATE_OURS,
	FATE_COMMITTED /* or too old to tell */
} Fate;

static uint64
fingerprint(Relation index, GxFingerprintKind kind)
{
	const GxStoreMethod *method = gx_store_method(index);

	return method->fingerprint != NULL ? method->fingerprint(index, kind) : 0;
}

/* The full fingerprint comes first, because working it out may reload dictionaries. */
static GxAnalysis
current_analysis(Relation index, uint64 mixed, uint64 founder)
{
	uint64 full = fingerprint(index, GX_FINGERPRINT_FULL);

	return (GxAnalysis){fingerprint(index, GX_FINGERPRINT_QUICK), full, mixed, founder};
}

static Fate
fate_of(uint64 xid)
{
	LOCAL_FCINFO(call, 1);
	Datum status;

	if (xid == 0)
		return FATE_ABORTED;
	InitFunctionCallInfoData(*call, NULL, 1, InvalidOid, NULL, NULL);
	call->args[0] = (NullableDatum){UInt64GetDatum(xid), false};
	status = pg_xact_status(call);
	if (call->isnull || strcmp(TextDatumGetCString(status), "committed") == 0)
		return FATE_COMMITTED;
	if (strcmp(TextDatumGetCString(status), "aborted") == 0)
		return FATE_ABORTED;
	return TransactionIdIsCurrentTransactionId((TransactionId) xid) ? FATE_OURS : FATE_RUNNING;
}

static uint64
own_xid(void)
{
	return U64FromFullTransactionId(GetCurrentFullTransactionIdIfAny());
}

/* The mark once this transaction too has added rows under another analysis. */
static uint64
mark_mixed(uint64 mark)
{
	uint64 own = own_xid();
	Fate fate = fate_of(mark);

	/* Whatever rolls back an earlier subtransaction of ours now rolls back this one too. */
	if (fate == FATE_OURS)
		return mark;
	return fate == FATE_ABORTED && own != 0 ? own : MIXED_FOR_GOOD;
}

/* A record without the transactions that have ended. */
static GxAnalysis
settled(GxAnalysis record)
{
	Fate founder = fate_of(record.founder);

	if (record.founder != 0 && founder == FATE_ABORTED)
		return (GxAnalysis){0};
	if (founder == FATE_COMMITTED)
		record.founder = 0;
	if (fate_of(record.mixed) == FATE_ABORTED)
		record.mixed = 0;
	return record;
}

/* A record once this transaction too has added rows. */
static GxAnalysis
with_own_rows(Relation index, GxAnalysis old, uint64 quick)
{
	GxAnalysis new;

	if (old.full == 0)
		return current_analysis(index, 0, own_xid());
	if (fate_of(old.founder) != FATE_OURS)
		old.founder = 0;
	if (old.quick == quick)
		return old;
	new = current_analysis(index, old.mixed, old.founder);
	if (new.full == old.full)
		return new;
	old.mixed = mark_mixed(old.mixed);
	return old;
}

void
gx_analysis_note_rows(Relation index)
{
	uint64 quick = fingerprint(index, GX_FINGERPRINT_QUICK);
	GxAnalysis old, new;

	while (quick != 0 && gx_meta_analysis(index, &old) &&
		   (old.quick != quick || (old.founder != 0 && old.founder != own_xid())))
	{
		new = with_own_rows(index, settled(old), quick);
		if (gx_meta_replace_analysis(index, &old, &new))
			return;
	}
}

static void
report_changed(Relation index, const char *detail)
{
	GxMeta meta;

	/* A damaged record would differ too, and this reports it. */
	gx_meta_read(index, &meta);

	/* The next attempt describes the index anew, and so sees files that have been put back. */
	if (index->rd_amcache != NULL)
		pfree(index->rd_amcache);
	index->rd_amcache = NULL;
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("index \"%s\" needs REINDEX, because the analysis of its text has changed",
				   RelationGetRelationName(index)),
			errdetail_internal("%s", detail),
			errhint("Please REINDEX it. With CONCURRENTLY, writes go on meanwhile."));
}

/* How the analysis differs from that of the index's rows, or NULL. */
static const char *
find_change(Relation index)
{
	uint64 quick = fingerprint(index, GX_FINGERPRINT_QUICK);
	GxAnalysis old, new;
	Fate fate;

	if (quick == 0 || !gx_meta_analysis(index, &old) || old.full == 0 ||
		(old.quick == quick && old.mixed == 0))
		return NULL;

	/* The rows of a founder that has not committed are the only ones, and we see none of them. */
	if (old.founder != 0 && fate_of(old.founder) < FATE_OURS)
		return NULL;
	new = old.quick == quick ? old : current_analysis(index, old.mixed, old.founder);
	if (new.full != old.full)
		return "Its text search configuration, a dictionary, a stemmer or the case rules of a "
			   "collation are not what its rows were indexed with.";
	fate = fate_of(old.mixed);
	if (fate >= FATE_OURS)
		return "Some of its rows were indexed under another analysis.";

	/* Spares later sessions the full fingerprint, and drops a mark while its fate is known. */
	if (fate == FATE_ABORTED)
		new.mixed = 0;
	if (!RecoveryInProgress())
		(void) gx_meta_replace_analysis(index, &old, &new);
	return NULL;
}

bool
gx_analysis_holds(Relation index)
{
	return find_change(index) == NULL;
}

void
gx_analysis_verify(Relation index)
{
	const char *change = find_change(index);

	if (change != NULL)
		report_changed(index, change);
}

void
gx_analysis_settle(Relation index)
{
	GxAnalysis old, new;

	if (!gx_meta_analysis(index, &old))
		return;
	new = settled(old);
	(void) gx_meta_replace_analysis(index, &old, &new);
}

void
gx_analysis_adopt(Relation index, bool rows_agree)
{
	GxAnalysis old, new;

	if (RecoveryInProgress() || gx_meta_analysis(index, &old))
		return;
	new = current_analysis(index, rows_agree ? 0 : MIXED_FOR_GOOD, 0);
	(void) gx_meta_replace_analysis(index, &old, &new);
}
