/*
 * shards.c
 *	  Runs a query, or a call of one of the extension's functions, on the shards of a Citus table.
 *
 * Citus sends a shard only queries on its table, but does so in parallel, over pooled connections
 * and within the transaction. So the way there is such a query:
 *
 *	SELECT gpu_on_shard(tableoid, 'docs_text', 'SELECT ... $1 ...') FROM docs
 *
 * On a shard, the planner's hook has that call the function just once, and read no row.
 */
#include "postgres.h"

#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planner.h"
#include "optimizer/tlist.h"
#include "parser/parse_func.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/sortsupport.h"
#include "utils/syscache.h"
#include "utils/typcache.h"
#include "utils/varlena.h"

#include "compat.h"
#include "init.h"
#include "store/citus/shards.h"

PG_FUNCTION_INFO_V1(gx_on_shard);

#define FETCHED_ROWS 10000

/* The columns of the functions that return the k best rows, and their argument k. */
enum
{
	QUERY_COLUMN,
	RANK_COLUMN,
	ID_COLUMN,
	CTID_COLUMN,
	VALUE_COLUMN,
	BEST_COLUMNS
};
#define K_ARGUMENT 2

static create_upper_paths_hook_type next_upper_hook;

/* Has values written as text that any session reads back exactly, until AtEOXact_GUC. */
static int
begin_exact_text(void)
{
	int level = NewGUCNestLevel();
	const char *settings[][2] = {
		{"extra_float_digits", "3"}, {"datestyle", "ISO"}, {"intervalstyle", "postgres"}};

	for (size_t i = 0; i < lengthof(settings); i++)
		set_config_option(settings[i][0], settings[i][1], PGC_USERSET, PGC_S_SESSION,
						  GUC_ACTION_SAVE, true, 0, false);
	return level;
}

/* The callback runs in a context that is reset after each batch of rows. */
static void
run_query(const char *query, Oid relation, GxTakeText take, void *arg)
{
	MemoryContext batch;
	Portal portal;

	SPI_connect();
	batch = AllocSetContextCreate(CurrentMemoryContext, "gpu_index rows", ALLOCSET_DEFAULT_SIZES);
	portal = SPI_cursor_open_with_args(NULL, query, OidIsValid(relation), &(Oid){REGCLASSOID},
									   &(Datum){ObjectIdGetDatum(relation)}, NULL, true,
									   CURSOR_OPT_NO_SCROLL);
	for (uint64 count = FETCHED_ROWS; count == FETCHED_ROWS; MemoryContextReset(batch))
	{
		SPITupleTable *rows;
		MemoryContext caller;
		int level;

		SPI_cursor_fetch(portal, true, FETCHED_ROWS);
		rows = SPI_tuptable;
		count = SPI_processed;
		caller = MemoryContextSwitchTo(batch);
		level = begin_exact_text();
		for (uint64 i = 0; i < count; i++)
			take(SPI_getvalue(rows->vals[i], rows->tupdesc, 1), arg);
		AtEOXact_GUC(true, level);
		MemoryContextSwitchTo(caller);
		SPI_freetuptable(rows);
	}
	SPI_cursor_close(portal);
	SPI_finish();
}

static char *
qualified_name(Oid relation)
{
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relation)),
									  get_rel_name(relation));
}

char *
gx_own_function(const char *name)
{
	HeapTuple method = SearchSysCacheCopy1(AMOID, ObjectIdGetDatum(get_am_oid("gpu", false)));
	Oid schema = get_func_namespace(((Form_pg_am) GETSTRUCT(method))->amhandler);

	return quote_qualified_identifier(get_namespace_name(schema), name);
}

char *
gx_typed_literal(Oid type, NullableDatum value)
{
	int level = begin_exact_text();
	Oid output;
	const char *literal;

	getTypeOutputInfo(type, &output, &(bool){0});
	literal =
		value.isnull ? "NULL" : quote_literal_cstr(OidOutputFunctionCall(output, value.value));
	AtEOXact_GUC(true, level);
	return psprintf(
		"%s::%s", literal,
		format_type_extended(type, -1, FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY));
}

void
gx_query_shards(Oid relation, const char *query, GxTakeText take, void *arg)
{
	run_query(psprintf("SELECT %s(tableoid, %s, %s) FROM %s", gx_own_function("gpu_on_shard"),
					   quote_literal_cstr(qualified_name(relation)), quote_literal_cstr(query),
					   qualified_name(gx_table_of(relation))),
			  InvalidOid, take, arg);
}

/* The name that Citus gives a table or an index in one shard, which is in the same schema. */
static char *
name_in_shard(Oid relation, int64 shard)
{
	Oid function = LookupFuncName(list_make2(makeString("pg_catalog"), makeString("shard_name")),
								  -1, NULL, false);

	/* Later releases have a third parameter, which only decides whether "public" is spelled out. */
	Datum name = OidFunctionCall3(function, ObjectIdGetDatum(relation), Int64GetDatum(shard),
								  BoolGetDatum(true));

	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relation)),
									  strVal(llast(textToQualifiedNameList(DatumGetTextPP(name)))));
}

static Oid
relation_named(const char *name)
{
	return DatumGetObjectId(DirectFunctionCall1(regclassin, CStringGetDatum(name)));
}

static void
store_text(char *value, void *arg)
{
	const ReturnSetInfo *result = arg;
	Datum datum = value != NULL ? CStringGetTextDatum(value) : (Datum) 0;

	tuplestore_putvalues(result->setResult, result->setDesc, &datum, &(bool){value == NULL});
}

/* gpu_on_shard(shard, relation, query). A shard's name ends in its number. */
Datum
gx_on_shard(PG_FUNCTION_ARGS)
{
	const char *shard = get_rel_name(PG_GETARG_OID(0));
	const char *number = shard != NULL ? strrchr(shard, '_') : NULL;
	Oid relation = relation_named(TextDatumGetCString(PG_GETARG_DATUM(1)));

	if (number == NULL || !isdigit((unsigned char) number[1]) ||
		gx_sharding_of(relation) == GX_UNSHARDED)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("gpu_on_shard must be called on a shard of a Citus table"));
	relation = relation_named(name_in_shard(relation, pg_strtoint64(number + 1)));
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	run_query(TextDatumGetCString(PG_GETARG_DATUM(2)), relation, store_text, fcinfo->resultinfo);
	PG_RETURN_VOID();
}

static void
add_number(char *value, void *sum)
{
	NullableDatum *number = sum;

	if (value != NULL)
		*number =
			(NullableDatum){Int64GetDatum(DatumGetInt64(number->value) + pg_strtoint64(value))};
}

static void
take_truth(char *value, void *truth)
{
	*(NullableDatum *) truth = (NullableDatum){BoolGetDatum(value && *value == 't'), value == NULL};
}

/* A further relation of a call, such as its vertices. Only a sole shard has all of its rows. */
static char *
sole_shard_literal(Oid relation)
{
	NullableDatum shard = {0};

	if (gx_sharding_of(relation) != GX_ONE_SHARD)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("table \"%s\" is not on the shard that has the graph",
					   get_rel_name(gx_table_of(relation))),
				errhint("Make it a reference table."));
	run_query("SELECT shardid FROM pg_catalog.pg_dist_shard "
			  "WHERE logicalrelid OPERATOR(pg_catalog.=) $1",
			  gx_table_of(relation), add_number, &shard);
	return psprintf("%s::pg_catalog.regclass",
					quote_literal_cstr(name_in_shard(relation, DatumGetInt64(shard.value))));
}

static char *
call_text(FunctionCallInfo fcinfo)
{
	StringInfo call = makeStringInfo();

	appendStringInfo(call, "%s($1", gx_own_function(get_func_name(fcinfo->flinfo->fn_oid)));
	for (int i = 1; i < PG_NARGS(); i++)
	{
		Oid type = get_fn_expr_argtype(fcinfo->flinfo, i);

		appendStringInfo(call, ", %s",
						 type == REGCLASSOID && !PG_ARGISNULL(i)
							 ? sole_shard_literal(PG_GETARG_OID(i))
							 : gx_typed_literal(type, fcinfo->args[i]));
	}
	appendStringInfoChar(call, ')');
	return call->data;
}

/* What follows the alias of a function whose caller names its columns. */
static char *
column_definitions(Oid function, TupleDesc columns)
{
	StringInfo list = makeStringInfo();

	if (get_func_result_type(function, NULL, NULL) != TYPEFUNC_RECORD)
		return list->data;
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		appendStringInfo(
			list, "%s%s %s", i == 0 ? "(" : ", ", quote_identifier(NameStr(column->attname)),
			format_type_extended(column->atttypid, column->atttypmod,
								 FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY));
	}
	appendStringInfoChar(list, ')');
	return list->data;
}

/* The rows that the shards return for a call. */
typedef struct Rows
{
	const ReturnSetInfo *result;
	FmgrInfo input;
	MemoryContext context;
	bool ranked;
	List *best; /* of BestRow, if they are ranked */
	SortSupportData order;
} Rows;

typedef struct BestRow
{
	Datum values[BEST_COLUMNS];
	bool nulls[BEST_COLUMNS];
	char *text;
	SortSupport order;
} BestRow;

static void
take_row(char *value, void *arg)
{
	Rows *rows = arg;
	TupleDesc columns = rows->result->setDesc;
	MemoryContext caller =
		MemoryContextSwitchTo(rows->ranked ? rows->context : CurrentMemoryContext);
	HeapTupleHeader header = DatumGetHeapTupleHeader(
		InputFunctionCall(&rows->input, value, RECORDOID, columns->tdtypmod));
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};

	if (rows->ranked)
	{
		BestRow *row = palloc(sizeof(BestRow));

		*row = (BestRow){.text = pstrdup(value), .order = &rows->order};
		heap_deform_tuple(&tuple, columns, row->values, row->nulls);
		rows->best = lappend(rows->best, row);
	}
	else
		tuplestore_puttuple(rows->result->setResult, &tuple);
	MemoryContextSwitchTo(caller);
}

/* Their text breaks ties, so that it does not matter which shard answered first. */
static int
compare_rows(const ListCell *one, const ListCell *other)
{
	const BestRow *a = lfirst(one);
	const BestRow *b = lfirst(other);
	int order = DatumGetInt32(a->values[QUERY_COLUMN]) - DatumGetInt32(b->values[QUERY_COLUMN]);

	if (order == 0)
		order = ApplySortComparator(a->values[VALUE_COLUMN], a->nulls[VALUE_COLUMN],
									b->values[VALUE_COLUMN], b->nulls[VALUE_COLUMN], a->order);
	return order != 0 ? order : strcmp(a->text, b->text);
}

static void
store_best(Rows *rows, GxShardMerge merge, int32 k)
{
	TupleDesc columns = rows->result->setDesc;
	const TypeCacheEntry *type = lookup_type_cache(TupleDescAttr(columns, VALUE_COLUMN)->atttypid,
												   TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
	int32 query = 0;
	int32 rank = 0;
	ListCell *cell;

	rows->order.ssup_cxt = CurrentMemoryContext;
	PrepareSortSupportFromOrderingOp(merge == GX_MERGE_LEAST ? type->lt_opr : type->gt_opr,
									 &rows->order);
	list_sort(rows->best, compare_rows);
	foreach(cell, rows->best)
	{
		BestRow *row = lfirst(cell);

		rank = DatumGetInt32(row->values[QUERY_COLUMN]) == query ? rank + 1 : 1;
		query = DatumGetInt32(row->values[QUERY_COLUMN]);
		row->values[RANK_COLUMN] = Int32GetDatum(rank);
		row->nulls[CTID_COLUMN] = true; /* it does not tell the shard */
		if (rank <= k)
			tuplestore_putvalues(rows->result->setResult, columns, row->values, row->nulls);
	}
}

static void
return_rows(FunctionCallInfo fcinfo, GxShardMerge merge)
{
	Rows rows = {(ReturnSetInfo *) fcinfo->resultinfo, .context = CurrentMemoryContext,
				 .ranked = merge >= GX_MERGE_GREATEST};

	InitMaterializedSRF(fcinfo, MAT_SRF_BLESS);
	fmgr_info(F_RECORD_IN, &rows.input);
	gx_query_shards(PG_GETARG_OID(0),
					psprintf("SELECT ROW(f.*) FROM %s f%s", call_text(fcinfo),
							 column_definitions(fcinfo->flinfo->fn_oid, rows.result->setDesc)),
					take_row, &rows);
	if (rows.best != NIL)
		store_best(&rows, merge, PG_GETARG_INT32(K_ARGUMENT));
}

Datum
gx_call_on_shards(FunctionCallInfo fcinfo, GxShardMerge merge)
{
	Oid relation = PG_GETARG_OID(0);
	NullableDatum result = {.isnull = true};

	if ((merge == GX_MERGE_NEVER && gx_sharding_of(relation) == GX_MANY_SHARDS) ||
		(fcinfo->flinfo->fn_retset && !IsA(fcinfo->resultinfo, ReturnSetInfo)))
		gx_refuse_sharded(relation);
	if (fcinfo->flinfo->fn_retset)
	{
		return_rows(fcinfo, merge);
		PG_RETURN_VOID();
	}
	gx_query_shards(relation, psprintf("SELECT %s", call_text(fcinfo)),
					merge == GX_MERGE_ANY ? take_truth : add_number, &result);
	fcinfo->isnull = result.isnull;
	return result.value;
}

bool
gx_call_may_be_sharded(PlannerInfo *root, const FuncExpr *call)
{
	const Const *relation;

	if (!gx_has_citus() || call->args == NIL || exprType(linitial(call->args)) != REGCLASSOID)
		return false;
	relation = (Const *) estimate_expression_value(root, linitial(call->args));
	return !IsA(relation, Const) ||
		   (!relation->constisnull &&
			gx_sharding_of(DatumGetObjectId(relation->constvalue)) != GX_UNSHARDED);
}

/* The call of gpu_on_shard, if the query is just that on the tableoid of a shard. */
static FuncExpr *
lone_call(const PlannerInfo *root)
{
	const Query *query = root->parse;
	FuncExpr *call;
	FmgrInfo function;

	if (!query->hasTargetSRFs || list_length(query->targetList) != 1 ||
		bms_num_members(root->all_baserels) != 1 || query->commandType != CMD_SELECT ||
		query->jointree->quals != NULL || query->limitCount != NULL || query->limitOffset != NULL)
		return NULL;
	call = (FuncExpr *) linitial_node(TargetEntry, query->targetList)->expr;
	if (!IsA(call, FuncExpr) || list_length(call->args) != 3 || !IsA(linitial(call->args), Var) ||
		linitial_node(Var, call->args)->varattno != TableOidAttributeNumber ||
		!IsA(lsecond(call->args), Const) || !IsA(lthird(call->args), Const))
		return NULL;
	fmgr_info(call->funcid, &function);
	return function.fn_addr == gx_on_shard ? call : NULL;
}

static void
plan_upper(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
		   void *extra)
{
	FuncExpr *call = stage == UPPERREL_FINAL ? copyObject(lone_call(root)) : NULL;
	Oid table;
	PathTarget *target;
	Path *one_row;

	if (next_upper_hook != NULL)
		next_upper_hook(root, stage, input, output, extra);
	if (call == NULL)
		return;
	table = planner_rt_fetch(linitial_node(Var, call->args)->varno, root)->relid;
	if (gx_sharding_of(table) != GX_UNSHARDED)
		return;
	linitial(call->args) =
		makeConst(OIDOID, -1, InvalidOid, sizeof(Oid), ObjectIdGetDatum(table), false, true);
	target = create_empty_pathtarget();
	add_column_to_pathtarget(target, &call->xpr, 0);
	one_row = &create_group_result_path(root, output, create_empty_pathtarget(), NIL)->path;
	output->pathlist = list_make1(create_set_projection_path(root, output, one_row, target));
	output->partial_pathlist = NIL;
}

void
gx_shards_init(void)
{
	next_upper_hook = create_upper_paths_hook;
	create_upper_paths_hook = plan_upper;
}
