/*
 * citus.c
 *	  Prepares <#> on a Citus table for its shards, each of which binds it to its own index.
 *
 * Citus writes the shards' SQL while it plans. So that is when the search's statistics are
 * gathered, and written into the operand. Such a plan holds what was true at one moment, and runs
 * only once.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
#include "utils/syscache.h"

#include "inverted/plan/bind.h"
#include "inverted/plan/citus.h"
#include "inverted/plan/operand.h"
#include "inverted/plan/origin.h"
#include "inverted/rank/gather.h"
#include "store/citus/catalog.h"

/* Not InvalidOid, whose hash is 0 and so stands for all functions. */
#define NO_FUNCTION 1

static ExecutorStart_hook_type next_start_hook;

bool
gx_has_sharded_origin(List *origins)
{
	ListCell *cell;

	foreach(cell, origins)
		if (gx_sharding_of(((GxOrigin *) lfirst(cell))->table) != GX_UNSHARDED)
			return true;
	return false;
}

/* A sole shard has the table's statistics by itself. */
static bool
gathers(List *origins)
{
	return gx_gathers_statistics &&
		   (list_length(origins) > 1 ||
			gx_sharding_of(((GxOrigin *) linitial(origins))->table) == GX_MANY_SHARDS);
}

static bool
depends_on_rows(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return IsA(node, Var) || IsA(node, PlaceHolderVar) || IsA(node, SubLink) ||
		   IsA(node, SubPlan) || IsA(node, Aggref) || IsA(node, WindowFunc) ||
		   IsA(node, GroupingFunc) ||
		   (IsA(node, Param) && ((Param *) node)->paramkind != PARAM_EXTERN) ||
		   expression_tree_walker(node, depends_on_rows, context);
}

static Const *
evaluate(Expr *operand)
{
	EState *estate = CreateExecutorState();
	Const *value = makeNullConst(exprType((Node *) operand), -1, InvalidOid);

	estate->es_param_list_info = gx_binding->parameters;
	value->constvalue = ExecEvalExprSwitchContext(
		ExecPrepareExpr(operand, estate), GetPerTupleExprContext(estate), &value->constisnull);
	if (!value->constisnull)
		value->constvalue = PointerGetDatum(PG_DETOAST_DATUM_COPY(value->constvalue));
	FreeExecutorState(estate);
	gx_binding->single_use = true;
	return value;
}

static __attribute__((noreturn)) void
refuse_gathering(const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot gather the statistics for operator <#> from the shards"),
			errdetail_internal("%s", detail),
			errhint("Set gpu_index.gather_statistics to off for each shard to use its own."));
}

Const *
gx_sharded_operand(List *origins, Expr *operand, Oid query_type)
{
	const char *obstacle = NULL;

	/* Only a gpu_query can name an index, which on a worker would be an empty one. */
	if (!gathers(origins) && exprType((Node *) operand) != query_type)
		return NULL;
	if (gx_binding == NULL)
		obstacle = "That needs gpu_index in shared_preload_libraries.";
	else if (depends_on_rows((Node *) operand, NULL) || expression_returns_set((Node *) operand) ||
			 contain_volatile_functions((Node *) operand))
		obstacle = "The search must be known before the statement runs.";
	else if (gx_binding->parameters != NULL || !gx_has_parameters((Node *) operand))
		return IsA(operand, Const) ? (Const *) operand : evaluate(operand);
	else if (plan_cache_mode == PLAN_CACHE_MODE_FORCE_GENERIC_PLAN)
		obstacle = "A generic plan does not know the search.";
	else
		gx_binding->needs_values = true;
	if (obstacle != NULL && gathers(origins))
		refuse_gathering(obstacle);
	return NULL;
}

static GxGiven
gather(const GxTextQuery *bound, const Const *search)
{
	ArrayType *searches = construct_array(unconstify(Datum *, &search->constvalue), 1,
										  search->consttype, -1, false, TYPALIGN_INT);
	int count;
	const GxStatisticsSource *sources = gx_text_query_sources(bound, &count);
	GxGiven sum = {0};

	for (int i = 0; i < count; i++)
	{
		if (sources[i].column == 0 || gx_sharding_of(sources[i].index) == GX_UNSHARDED)
			refuse_gathering("It ranks by an index that is not distributed.");
		gx_gather_statistics(sources[i].index, sources[i].column - 1,
							 get_array_type(search->consttype), PointerGetDatum(searches), &sum);
	}
	return sum;
}

Const *
gx_sharded_query(List *origins, const Const *bound)
{
	const GxTextQuery *query = gx_constant_query((const Node *) bound);
	const GxPackedSearch *search = gx_text_query_search(query);
	Const *result = copyObject(unconstify(Const *, bound));

	result->constvalue = PointerGetDatum(gx_text_query_make(query->config, NULL, search));
	if (!gathers(origins) || gx_search_given(search).numbers != NULL)
		return result;

	/* Equal calls must stay equal, whatever is committed between them. */
	for (int i = 0; i < list_length(gx_binding->gathered); i += 2)
		if (equal(list_nth(gx_binding->gathered, i), bound))
			return copyObject((Const *) list_nth(gx_binding->gathered, i + 1));
	search = gx_search_with_given(search, gather(query, result));
	result->constvalue = PointerGetDatum(gx_text_query_make(query->config, NULL, search));
	gx_binding->gathered =
		lappend(lappend(gx_binding->gathered, unconstify(Const *, bound)), result);
	gx_binding->single_use = true;
	return copyObject(result);
}

/*
 * PostgreSQL has no way to say that a plan may not be cached. So it depends on a function that does
 * not exist, and is told when it starts that this function has changed.
 */
static uint32
single_use_hash(void)
{
	return GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum(NO_FUNCTION));
}

static void
start_executor(QueryDesc *description, int flags)
{
	ListCell *cell;

	foreach(cell, description->plannedstmt->invalItems)
	{
		const PlanInvalItem *item = lfirst(cell);

		if (item->cacheId == PROCOID && item->hashValue == single_use_hash())
			CallSyscacheCallbacks(PROCOID, item->hashValue);
	}
	(next_start_hook != NULL ? next_start_hook : standard_ExecutorStart)(description, flags);
}

void
gx_plan_for_single_use(PlannedStmt *plan)
{
	static bool hooked = false;
	PlanInvalItem *item = makeNode(PlanInvalItem);

	if (!hooked)
	{
		next_start_hook = ExecutorStart_hook;
		ExecutorStart_hook = start_executor;
	}
	hooked = true;
	item->cacheId = PROCOID;
	item->hashValue = single_use_hash();
	plan->invalItems = lappend(plan->invalItems, item);
}
