/*
 * upkeep.c
 *	  The functions behind gpu_index_status and gpu_index_resident, and gpu_prewarm.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"

#include "core/clock.h"
#include "store/access.h"
#include "store/citus/shards.h"
#include "worker/call.h"
#include "worker/client.h"

PG_FUNCTION_INFO_V1(gx_engine_status);
PG_FUNCTION_INFO_V1(gx_engine_cache);
PG_FUNCTION_INFO_V1(gx_prewarm);

/* How long the status view waits for an engine that is starting. */
#define STATUS_PATIENCE (3 * GX_SECOND)

static struct
{
	const GxStoreMethod *method;
	GxPrewarm prewarm;
} warmers[2];

/* A row under construction. */
typedef struct Row
{
	Datum values[12];
	bool nulls[12];
	int count;
} Row;

static void
add(Row *row, bool known, Datum value)
{
	row->nulls[row->count] = !known;
	row->values[row->count++] = value;
}

/* Text that another process may be rewriting. */
static Datum
control_text(const char *text)
{
	return CStringGetTextDatum(pnstrdup(text, GX_TEXT_LENGTH - 1));
}

/* The cache's entries. Listing them also brings the control block's memory figures up to date. */
static size_t
list_resident(const GxResidentRow **rows)
{
	GxRequestHead *head;
	GxAnswer answer;
	size_t size;

	if (!gx_client_connect(STATUS_PATIENCE) || (head = gx_client_prepare(sizeof *head)) == NULL)
		return 0;
	*head = (GxRequestHead){.service = GX_LIST_RESIDENT};
	gx_client_post(GX_QUEUE_CPU_SEARCH);
	if (!gx_client_await(gx_now() + STATUS_PATIENCE, &answer, (void **) rows, &size,
						 &(bool){false}) ||
		answer.outcome != GX_OUTCOME_DONE)
		return 0;
	return size / sizeof **rows;
}

Datum
gx_engine_status(PG_FUNCTION_ARGS)
{
	static const GxControlBlock no_control;
	const GxResidentRow *rows;
	const GxControlBlock *control;
	TupleDesc columns;
	Row row = {0};
	bool monitor = has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
	bool ready;
	bool gpu;

	get_call_result_type(fcinfo, NULL, &columns);
	list_resident(&rows);
	control = gx_client_control() != NULL ? gx_client_control() : &no_control;
	ready = control->engine_seen != 0;
	gpu = ready && control->has_gpu;

	add(&row, ready, Int32GetDatum(control->engine_pid));
	add(&row, true, control_text(gpu ? control->device : "cpu"));
	add(&row, gpu, Int64GetDatum((int64) control->device_allowed));
	add(&row, gpu && monitor, Int64GetDatum((int64) control->device_used));
	add(&row, gpu && monitor, Int64GetDatum((int64) control->device_peak));
	add(&row, monitor, Int64GetDatum((int64) control->host_used));
	add(&row, true, Int64GetDatum((int64) control->gpu_queries));
	add(&row, true, Int64GetDatum((int64) control->gpu_batches));
	add(&row, true, Int64GetDatum((int64) control->cpu_queries));
	add(&row, true, Int64GetDatum(control->restarts));
	add(&row, control->last_error[0] != '\0', control_text(control->last_error));
	add(&row, !gpu,
		ready ? control_text(control->device) : CStringGetTextDatum(gx_client_trouble()));
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(columns, row.values, row.nulls)));
}

Datum
gx_engine_cache(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	const GxResidentRow *rows;
	size_t count = list_resident(&rows);

	InitMaterializedSRF(fcinfo, 0);
	for (size_t i = 0; i < count; i++)
	{
		Row row = {0};

		if (rows[i].database != MyDatabaseId || !gx_may_know_size(rows[i].index))
			continue;
		add(&row, true, ObjectIdGetDatum(rows[i].index));
		add(&row, true, CStringGetTextDatum(pnstrdup(rows[i].kind, sizeof rows[i].kind)));
		add(&row, true, Int64GetDatum((int64) rows[i].device_bytes));
		add(&row, true, Int64GetDatum((int64) rows[i].host_bytes));
		add(&row, true, Int64GetDatum((int64) rows[i].traffic.migrated_bytes));
		add(&row, true, Int64GetDatum((int64) rows[i].traffic.zero_copy_bytes));
		tuplestore_putvalues(result->setResult, result->setDesc, row.values, row.nulls);
	}
	return (Datum) 0;
}

void
gx_prewarm_register(const GxStoreMethod *method, GxPrewarm prewarm)
{
	int slot = warmers[0].method != NULL && warmers[0].method != method;

	warmers[slot].method = method;
	warmers[slot].prewarm = prewarm;
}

/* Returns the bytes of the index's segments. */
static int64
prewarm_leaf(Relation index, Relation heap)
{
	GxView *view = gx_view_open(index);
	int64 bytes = 0;

	for (size_t i = 0; i < lengthof(warmers); i++)
		if (warmers[i].method == gx_store_method(index))
			warmers[i].prewarm(view, heap);
	for (int i = 0; i < view->nsegments; i++)
		bytes += (int64) (view->segments[i].data.size + view->segments[i].tombstones.size);
	gx_view_close(view);
	return bytes;
}

Datum
gx_prewarm(PG_FUNCTION_ARGS)
{
	GxIndexTree *tree;
	int64 bytes = 0;

	if (gx_call_is_sharded(fcinfo))
		return gx_call_on_shards(fcinfo, GX_MERGE_SUM);
	tree = gx_index_tree_open(PG_GETARG_OID(0), NULL, GX_ACCESS_WHOLE);
	for (int i = 0; i < tree->nleaves; i++)
		bytes += prewarm_leaf(tree->leaves[i].index, tree->leaves[i].heap);
	gx_index_tree_close(tree);
	PG_RETURN_INT64(bytes);
}
