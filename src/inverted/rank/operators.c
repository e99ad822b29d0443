/*
 * operators.c
 *	  The operators @@@ and <#>, applied to one document.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/plancache.h"
#include "utils/typcache.h"

#include "inverted/analysis/across.h"
#include "inverted/rank/ranking.h"

PG_FUNCTION_INFO_V1(gx_text_matches);
PG_FUNCTION_INFO_V1(gx_text_matches_across);
PG_FUNCTION_INFO_V1(gx_text_rank);
PG_FUNCTION_INFO_V1(gx_text_unbound);

/* What a call site of either operator used last. */
typedef struct Site
{
	Oid type; /* of its left operand */
	MemoryContext context;
	GxTextQuery *query; /* NULL if there is none */
	GxAcross *across;
	GxStatementStamp stamp;
	Oid user;	   /* whose privileges were checked */
	GxId settings; /* if the ranking follows them */
	GxRanking ranking;
} Site;

static Site *
site_of(FmgrInfo *function)
{
	Site *site = function->fn_extra;
	Oid *types;
	int count;

	if (site != NULL)
		return site;
	site = MemoryContextAllocZero(function->fn_mcxt, sizeof(Site));
	(void) get_func_signature(function->fn_oid, &types, &count);
	site->type = types[0];
	site->context =
		AllocSetContextCreate(function->fn_mcxt, "gpu_index search", ALLOCSET_SMALL_SIZES);
	return function->fn_extra = site;
}

static bool
has_query(const Site *site, const GxTextQuery *query)
{
	return site->query != NULL && VARSIZE(site->query) == VARSIZE(query) &&
		   memcmp(site->query, query, VARSIZE(query)) == 0;
}

/* Forgets a site's query, and returns a copy of another in its memory. */
static GxTextQuery *
replace_query(Site *site, const GxTextQuery *query)
{
	site->query = NULL;
	MemoryContextReset(site->context);
	return memcpy(MemoryContextAlloc(site->context, VARSIZE(query)), query, VARSIZE(query));
}

/* text @@@ gpu_query, and the same for text[] */
Datum
gx_text_matches(PG_FUNCTION_ARGS)
{
	const GxTextQuery *query = DatumGetGxTextQuery(PG_GETARG_DATUM(1));
	GxParsed search = gx_text_query_parsed(query);
	text *body;
	bool matches;

	if (site_of(fcinfo->flinfo)->type == TEXTARRAYOID)
		PG_RETURN_BOOL(gx_lexemes_match(
			gx_value_lexemes(query->config, TEXTARRAYOID, PG_GETARG_DATUM(0)), &search));
	body = PG_GETARG_TEXT_PP(0);
	matches = gx_matches(query->config, VARDATA_ANY(body), VARSIZE_ANY_EXHDR(body), &search);

	/* ANY calls this for each element, and nothing resets the row's memory in between. */
	PG_FREE_IF_COPY(body, 0);
	PG_RETURN_BOOL(matches);
}

static GxAcross *
across_at(Site *site, const GxTextQuery *query, int ncolumns)
{
	MemoryContext caller;
	GxTextQuery *copy;

	if (has_query(site, query) && site->across->ncolumns == ncolumns)
		return site->across;
	copy = replace_query(site, query);
	caller = MemoryContextSwitchTo(site->context);
	site->across = gx_across(copy->config, gx_text_query_search(copy), ncolumns);
	MemoryContextSwitchTo(caller);
	site->query = copy;
	return site->across;
}

static Oid
searchable_type(Oid type)
{
	Oid base = getBaseType(type);

	if (base != TEXTOID && base != VARCHAROID && base != BPCHAROID && base != TEXTARRAYOID)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("cannot search a column of type %s for words", format_type_be(type)));
	return base;
}

/* record @@@ gpu_query, which is NULL if all the columns are */
Datum
gx_text_matches_across(PG_FUNCTION_ARGS)
{
	HeapTupleHeader row = PG_GETARG_HEAPTUPLEHEADER(0);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(row), .t_data = row};
	TupleDesc columns =
		lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(row), HeapTupleHeaderGetTypMod(row));
	GxAcross *across =
		across_at(site_of(fcinfo->flinfo), DatumGetGxTextQuery(PG_GETARG_DATUM(1)), columns->natts);
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];

	heap_deform_tuple(&tuple, columns, values, nulls);
	gx_across_begin(across);
	fcinfo->isnull = true;
	for (int i = 0; i < columns->natts; i++)
	{
		if (nulls[i])
			continue;
		fcinfo->isnull = false;
		gx_across_look(across, i,
					   gx_value_lexemes(across->configs[i],
										searchable_type(TupleDescAttr(columns, i)->atttypid),
										values[i]));
	}
	ReleaseTupleDesc(columns);
	PG_RETURN_BOOL(gx_across_matches(across));
}

static const GxRanking *
ranking_at(FmgrInfo *site, const GxTextQuery *query)
{
	Site *last = site_of(site);
	GxStatementStamp stamp = gx_statement_stamp();
	MemoryContext caller;
	GxTextQuery *copy;

	if (has_query(last, query) && gx_same_statement(last->stamp, stamp) &&
		last->user == GetUserId() &&
		(!last->ranking.follows_settings || gx_id_equal(last->settings, gx_settings_id())))
		return &last->ranking;

	copy = replace_query(last, query);
	caller = MemoryContextSwitchTo(last->context);
	gx_ranking_of_query(&last->ranking, copy, site->fn_mcxt);
	MemoryContextSwitchTo(caller);
	last->query = copy;
	last->stamp = stamp;

	/* A call on a column belongs to one statement, unlike an expression of PL/pgSQL. */
	last->ranking.follows_settings &= !contain_var_clause(site->fn_expr);
	if (last->ranking.follows_settings)
		last->settings = gx_settings_id();
	last->user = GetUserId();
	return &last->ranking;
}

/* text <#> gpu_query, and the same for text[] and tsvector */
Datum
gx_text_rank(PG_FUNCTION_ARGS)
{
	const GxTextQuery *query = DatumGetGxTextQuery(PG_GETARG_DATUM(1));
	const GxRanking *ranking = ranking_at(fcinfo->flinfo, query);
	Oid type = site_of(fcinfo->flinfo)->type;

	/* Subtracting, unlike negating, gives 0 and not -0. */
	PG_RETURN_FLOAT8(0.0 - gx_ranking_score(ranking, query->config, type, PG_GETARG_DATUM(0)));
}

/* The other forms of both operators, which run only if the planner could not rewrite them. */
Datum
gx_text_unbound(PG_FUNCTION_ARGS)
{
	bool ranks = get_func_rettype(fcinfo->flinfo->fn_oid) != BOOLOID;

	/* A plan that was made before the library was loaded must not go on failing. */
	ResetPlanCache();
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("could not determine which gpu index to take the configuration from"),
			errdetail("The planner could not trace the left operand to an indexed column."),
			ranks ? errhint("Name the index: <#> gpu_query('index', 'words').")
				  : errhint("Name the index: @@@ gpu_query('index', 'words')."));
	PG_RETURN_VOID();
}
