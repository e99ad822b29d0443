/*
 * highlight.c
 *	  gpu_highlight and gpu_highlight_positions, for each type of search.
 */
#include "postgres.h"

#include "tsearch/ts_utils.h"
#include "utils/builtins.h"

#include "inverted/configs.h"
#include "inverted/highlight/highlight.h"
#include "inverted/highlight/marks.h"
#include "inverted/rank/query.h"

/* Each fragment takes a pass over the marks. */
#define MAX_FRAGMENTS 1000

PG_FUNCTION_INFO_V1(gx_highlight_query);
PG_FUNCTION_INFO_V1(gx_highlight_text);
PG_FUNCTION_INFO_V1(gx_highlight_tree);

static GxHighlightStyle
read_style(FunctionCallInfo fcinfo)
{
	GxHighlightStyle style = {.words = PG_GETARG_INT32(2),
							  .fragments = PG_GETARG_INT32(3),
							  .before = text_to_cstring(PG_GETARG_TEXT_PP(4)),
							  .after = text_to_cstring(PG_GETARG_TEXT_PP(5)),
							  .escape = PG_GETARG_BOOL(6),
							  .separator = text_to_cstring(PG_GETARG_TEXT_PP(7))};

	if (style.words < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("words must be at least 1"));
	if (style.fragments < 1 || style.fragments > MAX_FRAGMENTS)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("fragments must be between 1 and %d", MAX_FRAGMENTS),
				errhint("For the whole text, give a large number of words."));
	return style;
}

static Datum
highlight(FunctionCallInfo fcinfo, Oid config, const GxPackedSearch *packed)
{
	GxParsed search = gx_search_unpack(packed);
	const text *document = PG_GETARG_TEXT_PP(0);
	const char *bytes = VARDATA_ANY(document);
	size_t size = VARSIZE_ANY_EXHDR(document);
	GxMarks marks = gx_find_marks(config, bytes, size, &search);
	GxHighlightStyle style;
	StringInfoData result;

	/* gpu_highlight_positions has no style. */
	if (PG_NARGS() == 2)
		PG_RETURN_ARRAYTYPE_P(gx_mark_positions(bytes, size, marks));
	style = read_style(fcinfo);
	initStringInfo(&result);
	appendStringInfoSpaces(&result, VARHDRSZ);
	gx_write_fragments(&result, bytes, size, marks, &style);
	SET_VARSIZE(result.data, result.len);
	PG_RETURN_TEXT_P(result.data);
}

Datum
gx_highlight_query(PG_FUNCTION_ARGS)
{
	const GxTextQuery *query = DatumGetGxTextQuery(PG_GETARG_DATUM(1));

	return highlight(fcinfo, query->config, gx_text_query_search(query));
}

/* This and the next run only on text that no index holds. */
Datum
gx_highlight_text(PG_FUNCTION_ARGS)
{
	const text *words = PG_GETARG_TEXT_PP(1);
	Oid config = gx_default_config();

	return highlight(fcinfo, config,
					 gx_search_parse(config, VARDATA_ANY(words), VARSIZE_ANY_EXHDR(words)));
}

Datum
gx_highlight_tree(PG_FUNCTION_ARGS)
{
	return highlight(fcinfo, gx_default_config(),
					 gx_search_of_tree((TSQuery) PG_DETOAST_DATUM(PG_GETARG_DATUM(1))));
}
