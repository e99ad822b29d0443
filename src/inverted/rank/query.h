/*
 * query.h
 *	  The type gpu_query: a parsed search, its configuration, and where its statistics come from.
 *
 * The planner turns the right operand of every @@@ and <#> into this type (plan/bind.c),
 * so that the operators mean the same in every plan.
 */
#ifndef GX_RANK_QUERY_H
#define GX_RANK_QUERY_H

#include "fmgr.h"

#include "inverted/analysis/parsed.h"

/* Whose statistics a ranking uses. */
typedef struct GxStatisticsSource
{
	Oid index;	  /* invalid if none was named; may be partitioned */
	int16 column; /* of the index, from 1; 0 for the first with the configuration */

	/*
	 * The statement itself reads this column of the index's table, so the executor has checked the
	 * privileges. Only the planner sets this; no input syntax does.
	 */
	bool granted;
	bool only; /* without the inheritance children of the index's table */

	/* If granted, whose policies apply, and to whom. Otherwise the index's table's do, to the user.
	 */
	Oid table;
	Oid reader;
} GxStatisticsSource;

/*
 * Followed by a search. A value in a plan, but none that a user can store, ends in its sources in
 * full. It has several for the arms of a UNION ALL, for example.
 */
typedef struct GxTextQuery
{
	int32 vl_len_;
	Oid config;
	struct
	{
		Oid index;
		int16 column;
	} source; /* the first */
} GxTextQuery;

StaticAssertDecl(sizeof(GxTextQuery) == 16, "gpu_query values may be stored in tables");

/*
 * The source.column of a value that a user made, and so may store. It ends in the names behind its
 * OIDs, which pg_upgrade and REINDEX CONCURRENTLY change. Only query.c sees such a value.
 */
#define GX_QUERY_WITH_NAMES (-1)

/* A copy of such a value without the names, and with the OIDs that they have now. */
extern GxTextQuery *gx_text_query_resolve(const GxTextQuery *query);

static inline GxTextQuery *
DatumGetGxTextQuery(Datum datum)
{
	GxTextQuery *query = (GxTextQuery *) PG_DETOAST_DATUM(datum);

	return query->source.column == GX_QUERY_WITH_NAMES ? gx_text_query_resolve(query) : query;
}

static inline const GxPackedSearch *
gx_text_query_search(const GxTextQuery *query)
{
	return (const GxPackedSearch *) (query + 1);
}

static inline GxParsed
gx_text_query_parsed(const GxTextQuery *query)
{
	return gx_search_unpack(gx_text_query_search(query));
}

/* A value with this search, or an empty one if that is NULL. source may be NULL too. */
extern GxTextQuery *gx_text_query_make(Oid config, const GxStatisticsSource *source,
									   const GxPackedSearch *search);

/* A value with no search, whose statistics span several sources. */
extern GxTextQuery *gx_text_query_model(Oid config, const GxStatisticsSource *sources, int count);

/* A new array of all the sources of a value. */
extern GxStatisticsSource *gx_text_query_sources(const GxTextQuery *query, int *count);

/* The functions behind gpu_websearch, gpu_query and gpu_bind, which the planner looks into. */
extern PGDLLEXPORT Datum gx_text_query_websearch(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum gx_text_query_named_text(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum gx_text_query_named_tree(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum gx_text_query_bind_text(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum gx_text_query_bind_tree(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum gx_text_query_bind_query(PG_FUNCTION_ARGS);

#endif
