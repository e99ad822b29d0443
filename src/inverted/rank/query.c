/*
 * query.c
 *	  The type gpu_query, and the functions that make its values.
 *
 * Its text form is "config: tsquery", or "config@index: tsquery" when it names an index. A plain
 * search has its text in place of the tsquery.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/pg_ts_config.h"
#include "libpq/pqformat.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "inverted/analyze.h"
#include "inverted/describe.h"
#include "inverted/rank/query.h"
#include "inverted/rank/statistics.h"
#include "store/name.h"

PG_FUNCTION_INFO_V1(gx_text_query_in);
PG_FUNCTION_INFO_V1(gx_text_query_out);
PG_FUNCTION_INFO_V1(gx_text_query_receive);
PG_FUNCTION_INFO_V1(gx_text_query_send);
PG_FUNCTION_INFO_V1(gx_text_query_websearch);
PG_FUNCTION_INFO_V1(gx_text_query_named_text);
PG_FUNCTION_INFO_V1(gx_text_query_named_tree);
PG_FUNCTION_INFO_V1(gx_text_query_bind_text);
PG_FUNCTION_INFO_V1(gx_text_query_bind_tree);
PG_FUNCTION_INFO_V1(gx_text_query_bind_query);

/* Ends a value with GX_QUERY_WITH_NAMES, unaligned. One without an index ends before that field. */
typedef struct Names
{
	uint64 cluster; /* the system identifier under which the configuration's OID holds */
	NameData config_schema;
	NameData config;
	GxRelationName index;
} Names;

/* What a call site did last. A sequential scan asks for the same query at every row. */
typedef struct LastCall
{
	CommandId command; /* PL/pgSQL keeps a call site across commands, and so across DDL */
	text *name;
	text *column;
	Oid named_config; /* the one that names describes */
	Names names;
	text *words;
	Oid config;
	GxPackedSearch *search;
} LastCall;

GxTextQuery *
gx_text_query_make(Oid config, const GxStatisticsSource *source, const GxPackedSearch *search)
{
	Size size = sizeof(GxTextQuery) + (search != NULL ? VARSIZE(search) : HDRSIZETQ);
	GxTextQuery *query = palloc0(size);

	SET_VARSIZE(query, size);
	query->config = config;
	if (source != NULL)
	{
		query->source.index = source->index;
		query->source.column = source->column;
	}
	if (search != NULL)
		memcpy(query + 1, search, VARSIZE(search));
	else
		SET_VARSIZE(query + 1, HDRSIZETQ);
	return query;
}

/* Where the sources begin, or the names. */
static Size
trailer_offset(const GxTextQuery *query)
{
	return sizeof(GxTextQuery) + VARSIZE(gx_text_query_search(query));
}

static GxTextQuery *
append_bytes(GxTextQuery *query, const void *bytes, Size size)
{
	if (size == 0)
		return query;
	query = repalloc(query, VARSIZE(query) + size);
	memcpy((char *) query + VARSIZE(query), bytes, size);
	SET_VARSIZE(query, VARSIZE(query) + size);
	return query;
}

GxTextQuery *
gx_text_query_model(Oid config, const GxStatisticsSource *sources, int count)
{
	return append_bytes(gx_text_query_make(config, sources, NULL), sources,
						count * sizeof(GxStatisticsSource));
}

GxStatisticsSource *
gx_text_query_sources(const GxTextQuery *query, int *count)
{
	Size offset = trailer_offset(query);
	Size size = VARSIZE(query) - offset;
	GxStatisticsSource *sources = palloc(sizeof(GxStatisticsSource) + size);

	*sources = (GxStatisticsSource){query->source.index, query->source.column};
	memcpy(sources, (const char *) query + offset, size);
	*count = (int) Max(size / sizeof(GxStatisticsSource), 1);
	return sources;
}

/* A value with the configuration and sources of the call's first argument, and any names of it. */
static GxTextQuery *
make_like_argument(FunctionCallInfo fcinfo, const GxPackedSearch *search)
{
	const GxTextQuery *model = (GxTextQuery *) PG_DETOAST_DATUM(PG_GETARG_DATUM(0));
	GxStatisticsSource first = {model->source.index, model->source.column};
	Size offset = trailer_offset(model);

	return append_bytes(gx_text_query_make(model->config, &first, search),
						(const char *) model + offset, VARSIZE(model) - offset);
}

static void
name_config(Names *names, Oid config)
{
	HeapTuple tuple = SearchSysCache1(TSCONFIGOID, ObjectIdGetDatum(config));
	Form_pg_ts_config row;

	if (!HeapTupleIsValid(tuple))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("text search configuration with OID %u does not exist", config));
	row = (Form_pg_ts_config) GETSTRUCT(tuple);
	names->cluster = GetSystemIdentifier();
	names->config = row->cfgname;
	namestrcpy(&names->config_schema, get_namespace_name(row->cfgnamespace));
	ReleaseSysCache(tuple);
}

static Size
names_size(Oid index)
{
	return offsetof(Names, index) + (OidIsValid(index) ? sizeof(GxRelationName) : 0);
}

static GxTextQuery *
make_with_names(Oid config, const Names *names, const GxPackedSearch *search)
{
	GxStatisticsSource source = {.index = names->index.oid, .column = GX_QUERY_WITH_NAMES};

	return append_bytes(gx_text_query_make(config, &source, search), names,
						names_size(source.index));
}

GxTextQuery *
gx_text_query_resolve(const GxTextQuery *query)
{
	GxStatisticsSource source = {0};
	Oid config = query->config;
	Names names;

	memcpy(&names, (const char *) query + trailer_offset(query), names_size(query->source.index));
	if (names.cluster != GetSystemIdentifier() ||
		!SearchSysCacheExists1(TSCONFIGOID, ObjectIdGetDatum(config)))
		config = GetSysCacheOid2(
			TSCONFIGNAMENSP, Anum_pg_ts_config_oid, NameGetDatum(&names.config),
			ObjectIdGetDatum(get_namespace_oid(NameStr(names.config_schema), true)));
	if (!OidIsValid(config))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("text search configuration \"%s.%s\" does not exist",
					   NameStr(names.config_schema), NameStr(names.config)));
	if (OidIsValid(query->source.index))
		source.index = gx_relation_find(&names.index);
	return gx_text_query_make(config, &source, gx_text_query_search(query));
}

/* Cuts a string at the first mark outside double quotes, and returns what follows, or NULL. */
static char *
cut_at(char *string, char mark)
{
	bool quoted = false;

	for (char *c = string; *c != '\0'; c++)
	{
		if (*c == '"')
			quoted = !quoted;
		else if (*c == mark && !quoted)
		{
			*c = '\0';
			return c + 1;
		}
	}
	return NULL;
}

static const GxPackedSearch *
read_search(Oid config, const char *form)
{
	size_t size = strlen(form);
	GxGiven given = gx_given_read(&form, &size);

	return gx_search_with_given(size == 0 || gx_search_is_plain(form, size)
									? gx_search_parse(config, form, size)
									: gx_search_of_tree(DatumGetTSQuery(
										  DirectFunctionCall1(tsqueryin, CStringGetDatum(form)))),
								given);
}

/* Reads the text form. */
static GxTextQuery *
parse_query(const char *input)
{
	char *config = pstrdup(input);
	char *tree = cut_at(config, ':');
	char *index = cut_at(config, '@');
	Names names = {0};
	Oid config_oid;

	if (tree == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg("invalid input syntax for type %s: \"%s\"", "gpu_query", input),
				errhint("Make the value with gpu_query(index, text) or "
						"gpu_websearch(config, text)."));
	config_oid = DatumGetObjectId(DirectFunctionCall1(regconfigin, CStringGetDatum(config)));
	name_config(&names, config_oid);

	/* A dump restores values before indexes. Without one, <#> takes the column's own. */
	if (index != NULL)
		names.index = gx_relation_identify(RangeVarGetRelid(
			makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(index))), NoLock,
			true));
	return make_with_names(config_oid, &names, read_search(config_oid, tree + strspn(tree, " ")));
}

/* Writes the text form. */
static char *
format_query(const GxTextQuery *query)
{
	Datum config = DirectFunctionCall1(regconfigout, ObjectIdGetDatum(query->config));
	GxParsed parsed = gx_text_query_parsed(query);
	Datum tree = parsed.plain != NULL
					 ? CStringGetDatum(parsed.plain)
					 : DirectFunctionCall1(tsqueryout, PointerGetDatum(parsed.tree));
	GxGiven given = gx_search_given(gx_text_query_search(query));
	Datum index;

	if (given.numbers != NULL)
		tree = CStringGetDatum(gx_given_write(given, DatumGetCString(tree)));
	if (!OidIsValid(query->source.index))
		return psprintf("%s: %s", DatumGetCString(config), DatumGetCString(tree));
	index = DirectFunctionCall1(regclassout, ObjectIdGetDatum(query->source.index));
	return psprintf("%s@%s: %s", DatumGetCString(config), DatumGetCString(index),
					DatumGetCString(tree));
}

Datum
gx_text_query_in(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(parse_query(PG_GETARG_CSTRING(0)));
}

Datum
gx_text_query_out(PG_FUNCTION_ARGS)
{
	PG_RETURN_CSTRING(format_query(DatumGetGxTextQuery(PG_GETARG_DATUM(0))));
}

/* The binary form is the text form, since OIDs mean nothing to another database. */
Datum
gx_text_query_receive(PG_FUNCTION_ARGS)
{
	StringInfo message = (StringInfo) PG_GETARG_POINTER(0);
	int size;

	PG_RETURN_POINTER(parse_query(pq_getmsgtext(message, message->len - message->cursor, &size)));
}

Datum
gx_text_query_send(PG_FUNCTION_ARGS)
{
	char *form = format_query(DatumGetGxTextQuery(PG_GETARG_DATUM(0)));
	StringInfoData message;

	pq_begintypsend(&message);
	pq_sendtext(&message, form, (int) strlen(form));
	PG_RETURN_BYTEA_P(pq_endtypsend(&message));
}

/* Replaces what a call site remembers with a copy of a varlena, or with NULL. */
static void *
remember(FunctionCallInfo fcinfo, void *old, const void *value)
{
	if (old != NULL)
		pfree(old);
	if (value == NULL)
		return NULL;
	return memcpy(MemoryContextAlloc(fcinfo->flinfo->fn_mcxt, VARSIZE_ANY(value)), value,
				  VARSIZE_ANY(value));
}

static LastCall *
last_call(FunctionCallInfo fcinfo)
{
	LastCall *last = fcinfo->flinfo->fn_extra;

	if (last == NULL)
		last = fcinfo->flinfo->fn_extra =
			MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof(LastCall));
	if (last->command != GetCurrentCommandId(false))
	{
		last->command = GetCurrentCommandId(false);
		last->name = remember(fcinfo, last->name, NULL);
		last->words = remember(fcinfo, last->words, NULL);
		last->named_config = InvalidOid;
	}
	return last;
}

static bool
same_text(const text *remembered, const text *value)
{
	return remembered != NULL && VARSIZE_ANY_EXHDR(remembered) == VARSIZE_ANY_EXHDR(value) &&
		   memcmp(VARDATA_ANY(remembered), VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)) == 0;
}

/* The search whose text is the call's second argument. */
static const GxPackedSearch *
search_argument(FunctionCallInfo fcinfo, Oid config)
{
	LastCall *last = last_call(fcinfo);
	text *words = PG_GETARG_TEXT_PP(1);
	const GxPackedSearch *search;

	if (last->config == config && same_text(last->words, words))
		return last->search;
	search = gx_search_parse(config, VARDATA_ANY(words), VARSIZE_ANY_EXHDR(words));
	last->words = remember(fcinfo, last->words, NULL);
	last->config = config;
	last->search = remember(fcinfo, last->search, search);
	last->words = remember(fcinfo, NULL, words);
	return search;
}

/* Looks up the index that the call's first argument names, and the column of any third. */
static const LastCall *
index_argument(FunctionCallInfo fcinfo)
{
	LastCall *last = last_call(fcinfo);
	text *name = PG_GETARG_TEXT_PP(0);
	text *column = PG_NARGS() > 2 ? PG_GETARG_TEXT_PP(2) : NULL;

	if (!same_text(last->name, name) || (column != NULL && !same_text(last->column, column)))
	{
		last->name = remember(fcinfo, last->name, NULL);
		last->names.index = gx_relation_parse(text_to_cstring(name));
		last->names.index.oid = gx_relation_lock(&last->names.index);
		last->named_config =
			gx_text_index_config(last->names.index.oid, column ? text_to_cstring(column) : NULL);
		last->column = remember(fcinfo, last->column, column);
		name_config(&last->names, last->named_config);
		last->name = remember(fcinfo, NULL, name);
	}
	return last;
}

/* gpu_websearch(regconfig, text) */
Datum
gx_text_query_websearch(PG_FUNCTION_ARGS)
{
	Oid config = PG_GETARG_OID(0);
	LastCall *last = last_call(fcinfo);

	if (last->named_config != config || !OidIsValid(config))
		name_config(&last->names, config);
	last->named_config = config;
	PG_RETURN_POINTER(make_with_names(config, &last->names, search_argument(fcinfo, config)));
}

/* gpu_query(text, text) */
Datum
gx_text_query_named_text(PG_FUNCTION_ARGS)
{
	const LastCall *last = index_argument(fcinfo);
	Oid config = last->named_config;

	PG_RETURN_POINTER(make_with_names(config, &last->names, search_argument(fcinfo, config)));
}

/* gpu_query(text, tsquery) */
Datum
gx_text_query_named_tree(PG_FUNCTION_ARGS)
{
	const LastCall *last = index_argument(fcinfo);

	PG_RETURN_POINTER(
		make_with_names(last->named_config, &last->names, gx_search_of_tree(PG_GETARG_TSQUERY(1))));
}

/* gpu_bind(gpu_query, text) */
Datum
gx_text_query_bind_text(PG_FUNCTION_ARGS)
{
	const GxTextQuery *model = DatumGetGxTextQuery(PG_GETARG_DATUM(0));
	GxParsed columns = gx_text_query_parsed(model);
	const text *words = PG_GETARG_TEXT_PP(1);

	PG_RETURN_POINTER(make_like_argument(
		fcinfo, columns.nconfigs == 0
					? search_argument(fcinfo, model->config)
					: gx_search_across(columns.configs, columns.nconfigs, VARDATA_ANY(words),
									   VARSIZE_ANY_EXHDR(words), NULL)));
}

/* gpu_bind(gpu_query, tsquery) */
Datum
gx_text_query_bind_tree(PG_FUNCTION_ARGS)
{
	GxParsed columns = gx_text_query_parsed(DatumGetGxTextQuery(PG_GETARG_DATUM(0)));
	TSQuery tree = PG_GETARG_TSQUERY(1);

	PG_RETURN_POINTER(make_like_argument(
		fcinfo, columns.nconfigs == 0
					? gx_search_of_tree(tree)
					: gx_search_across(columns.configs, columns.nconfigs, NULL, 0, tree)));
}

/*
 * gpu_bind(gpu_query, gpu_query): a query keeps another configuration or index if it has one. A
 * model without a configuration, which only the planner makes, is for queries that name its index.
 */
Datum
gx_text_query_bind_query(PG_FUNCTION_ARGS)
{
	const GxTextQuery *model = DatumGetGxTextQuery(PG_GETARG_DATUM(0));
	GxTextQuery *query = DatumGetGxTextQuery(PG_GETARG_DATUM(1));
	bool named = OidIsValid(query->source.index);
	GxTextQuery *bound;

	if ((named && query->source.index != model->source.index) ||
		(OidIsValid(model->config) ? query->config != model->config : !named))
		PG_RETURN_DATUM(PG_GETARG_DATUM(1));
	bound = make_like_argument(fcinfo, gx_text_query_search(query));
	if (!OidIsValid(model->config))
		bound->config = query->config;
	PG_RETURN_POINTER(bound);
}
