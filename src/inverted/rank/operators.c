/*
 * operators.c
 *	  The operators @@@ and <#>, applied to one document.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/plancache.h"

#include "inverted/field.h"
#include "inverted/rank/ranking.h"

PG_FUNCTION_INFO_V1(gx_text_matches);
PG_FUNCTION_INFO_V1(gx_text_rank);
PG_FUNCTION_INFO_V1(gx_text_unbound);

/* The ranking that a call site of <#> used last. */
typedef struct LastRanking
{
	MemoryContext context;
	GxTextQuery *query; /* NULL if there is none */
	GxStatementStamp stamp;
	Oid user;	   /* whose privileges were checked */
	GxId settings; /* if the ranking follows them */
	GxRanking ranking;
} LastRanking;

/* text @@@ gpu_query */
Datum
gx_text_matches(PG_FUNCTION_ARGS)
{
	const GxTextQuery *query = DatumGetGxTextQuery(PG_GETARG_DATUM(1));
	text *body = PG_GETARG_TEXT_PP(0);
	GxParsed search = gx_text_query_parsed(query);
	bool matches = gx_matches(query->config, VARDATA_ANY(body), VARSIZE_ANY_EXHDR(body), &search);

	/* ANY calls this for each element, and nothing resets the row's memory in between. */
	PG_FREE_IF_COPY(body, 0);
	PG_RETURN_BOOL(matches);
}

static const GxRanking *
ranking_at(FmgrInfo *site, const GxTextQuery *query)
{
	LastRanking *last = site->fn_extra;
	GxStatementStamp stamp = gx_statement_stamp();
	MemoryContext caller;
	GxTextQuery *copy;

	if (last == NULL)
	{
		last = MemoryContextAllocZero(site->fn_mcxt, sizeof(LastRanking));
		last->context =
			AllocSetContextCreate(site->fn_mcxt, "gpu_index ranking", ALLOCSET_SMALL_SIZES);
		site->fn_extra = last;
	}
	if (last->query != NULL && gx_same_statement(last->stamp, stamp) && last->user == GetUserId() &&
		VARSIZE(last->query) == VARSIZE(query) && memcmp(last->query, query, VARSIZE(query)) == 0 &&
		(!last->ranking.follows_settings || gx_id_equal(last->settings, gx_settings_id())))
		return &last->ranking;

	last->query = NULL;
	MemoryContextReset(last->context);
	caller = MemoryContextSwitchTo(last->context);
	copy = memcpy(palloc(VARSIZE(query)), query, VARSIZE(query));
	gx_ranking_of_query(&last->ranking, copy, site->fn_mcxt);
	MemoryContextSwitchTo(caller);
	last->query = copy;
	last->stamp = stamp;
	if (last->ranking.follows_settings)
		last->settings = gx_settings_id();
	last->user = GetUserId();
	return &last->ranking;
}

/* text <#> gpu_query */
Datum
gx_text_rank(PG_FUNCTION_ARGS)
{
	const GxTextQuery *query = DatumGetGxTextQuery(PG_GETARG_DATUM(1));
	const GxRanking *ranking = ranking_at(fcinfo->flinfo, query);
	GxTermBytes body = gx_varlena_key(PG_GETARG_DATUM(0));

	/* Subtracting, unlike negating, gives 0 and not -0. */
	PG_RETURN_FLOAT8(0.0 - gx_ranking_score(ranking, query->config, body.bytes, body.size));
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
