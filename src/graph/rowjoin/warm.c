/*
 * warm.c
 *	  Builds a row join's lists in the background, while its queries run PostgreSQL's plan.
 *
 * Only a backend can read an index for the engine, so a short-lived worker sends the query's
 * request again, as one that builds and stops. It returns nothing, and so needs no privileges.
 */
#include "postgres.h"

#include <float.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/dsm.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"

#include "core/clock.h"
#include "graph/rowjoin/scan.h"
#include "store/background.h"
#include "store/pages/meta.h"
#include "worker/client.h"

/* The pause between a backend's workers doubles while they do not help, as when memory is short. */
#define SHORTEST_PAUSE (20 * GX_MILLISECOND)
#define LONGEST_PAUSE (600 * GX_SECOND)

/* Followed by the request, and by the relations as a string. */
typedef struct Order
{
	Oid database;
	int device;
	size_t size;
} Order;

/* When this backend may start another worker. */
static int64 next_start;

PGDLLEXPORT void gx_warm_main(Datum handle);

/* Whether another process can read an input, and none is warming it. */
static bool
may_warm(const GxIndexTree *tree)
{
	for (const GxLeaf *leaf = tree->leaves; leaf < tree->leaves + tree->nleaves; leaf++)
		if (!gx_background_is_free(leaf->index, GX_LOCK_WARMING))
			return false;
	return true;
}

/* Does nothing if the server has no shared memory segment, or no process, to spare. */
static void
send_order(const GxRowJoinScan *scan)
{
	const char *relations = nodeToString(gx_row_item(scan, GX_ROW_RELATIONS));
	dsm_segment *segment = dsm_create(sizeof(Order) + scan->described + strlen(relations) + 1,
									  DSM_CREATE_NULL_IF_MAXSEGMENTS);
	dsm_handle handle;
	Order *order;

	if (segment == NULL)
		return;
	order = dsm_segment_address(segment);
	*order = (Order){MyDatabaseId, gx_device, scan->described};
	memcpy(order + 1, scan->query->request.bytes, order->size);
	memcpy((char *) (order + 1) + order->size, relations, strlen(relations) + 1);

	/* This session may end before the worker starts, so the order stays until that unpins it. */
	handle = dsm_segment_handle(segment);
	dsm_pin_segment(segment);
	if (!gx_worker_register("gpu_index warm-up", "gx_warm_main", UInt32GetDatum(handle)))
		dsm_unpin_segment(handle);
	dsm_detach(segment);
}

void
gx_row_warm_up(const GxRowJoinScan *scan)
{
	static int64 pause;
	int64 now = gx_now();

	/* A worker would wait for an engine that is not running, and hold up DDL meanwhile. */
	if (now < next_start || scan->spec->nrelations == 0 || !gx_client_connect(0))
		return;
	for (int i = 0; i < scan->spec->nrelations; i++)
		if (!may_warm(scan->inputs[i].tree))
			return;
	pause = now - next_start > Max(2 * pause, 10 * GX_SECOND) ? SHORTEST_PAUSE
															  : Min(2 * pause, LONGEST_PAUSE);
	next_start = now + pause;
	send_order(scan);
}

void
gx_row_note_warmth(void)
{
	next_start = 0;
}

static bool
lock_relations(List *relations)
{
	ListCell *relation;
	ListCell *cell;

	foreach(relation, relations)
		foreach(cell, (List *) linitial(lfirst(relation)))
			if (!gx_background_lock(lfirst_oid(cell), AccessShareLock))
				return false;
	return true;
}

static void
copy_request(GxQuery *query, void *arg)
{
	const Order *order = arg;

	query->request.sink.size = 0;
	gx_sink_write(&query->request.sink, order + 1, order->size);
}

static void
warm(Order *order)
{
	List *relations = stringToNode((char *) (order + 1) + order->size);
	GxQueryInput inputs[GX_ROW_MAX_TABLES];
	GxQuery query = {.inputs = inputs,
					 .ninputs = list_length(relations),
					 .snapshot = GetActiveSnapshot(),
					 .action = GX_GRAPH_PREWARM,
					 .patience = DBL_MAX, /* so that it never runs in this process */
					 .describe = copy_request,
					 .arg = order};
	List *opened;
	ListCell *cell;

	if (!lock_relations(relations))
		return;
	opened = gx_row_open_inputs(relations, inputs);
	if (ConditionalLockPage(inputs->tree->leaves->index, GX_LOCK_WARMING, ExclusiveLock))
	{
		gx_device = order->device;
		gx_query_start(&query);
		gx_query_end(&query);
	}
	foreach(cell, opened)
		gx_index_tree_close(lfirst(cell));
}

void
gx_warm_main(Datum handle)
{
	dsm_segment *segment = dsm_attach(DatumGetUInt32(handle));
	Order *order;

	if (segment == NULL)
		return;
	dsm_unpin_segment(DatumGetUInt32(handle));
	order = dsm_segment_address(segment);
	if (gx_background_begin(order->database))
	{
		PushActiveSnapshot(GetTransactionSnapshot());
		warm(order);
		PopActiveSnapshot();
	}
	CommitTransactionCommand();
}
