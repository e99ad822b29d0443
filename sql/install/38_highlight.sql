
-- The planner rewrites the text and tsquery forms into the gpu_query form, as for @@@.

CREATE FUNCTION gpu_highlight_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_highlight_support' LANGUAGE c STRICT;

CREATE FUNCTION gpu_highlight(document text, query gpu_query, words integer DEFAULT 30,
		fragments integer DEFAULT 1, before text DEFAULT '<b>', after text DEFAULT '</b>',
		escape boolean DEFAULT true, separator text DEFAULT ' ... ') RETURNS text
	AS 'MODULE_PATHNAME', 'gx_highlight_query' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
CREATE FUNCTION gpu_highlight(document text, query text, words integer DEFAULT 30,
		fragments integer DEFAULT 1, before text DEFAULT '<b>', after text DEFAULT '</b>',
		escape boolean DEFAULT true, separator text DEFAULT ' ... ') RETURNS text
	AS 'MODULE_PATHNAME', 'gx_highlight_text' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 100
	SUPPORT gpu_highlight_support;
CREATE FUNCTION gpu_highlight(document text, query tsquery, words integer DEFAULT 30,
		fragments integer DEFAULT 1, before text DEFAULT '<b>', after text DEFAULT '</b>',
		escape boolean DEFAULT true, separator text DEFAULT ' ... ') RETURNS text
	AS 'MODULE_PATHNAME', 'gx_highlight_tree' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 100
	SUPPORT gpu_highlight_support;

CREATE FUNCTION gpu_highlight_positions(document text, query gpu_query) RETURNS integer[]
	AS 'MODULE_PATHNAME', 'gx_highlight_query' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
CREATE FUNCTION gpu_highlight_positions(document text, query text) RETURNS integer[]
	AS 'MODULE_PATHNAME', 'gx_highlight_text' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 100
	SUPPORT gpu_highlight_support;
CREATE FUNCTION gpu_highlight_positions(document text, query tsquery) RETURNS integer[]
	AS 'MODULE_PATHNAME', 'gx_highlight_tree' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 100
	SUPPORT gpu_highlight_support;

COMMENT ON FUNCTION gpu_highlight_support IS 'planner support for gpu_highlight';
COMMENT ON FUNCTION gpu_highlight(text, gpu_query, integer, integer, text, text, boolean, text) IS
	'the best fragments of a text as HTML, with the words that match marked';
COMMENT ON FUNCTION gpu_highlight(text, text, integer, integer, text, text, boolean, text) IS
	'the best fragments of a text as HTML, with the words that match marked';
COMMENT ON FUNCTION gpu_highlight(text, tsquery, integer, integer, text, text, boolean, text) IS
	'the best fragments of a text as HTML, with the words that match marked';
COMMENT ON FUNCTION gpu_highlight_positions(text, gpu_query) IS
	'where each match in a text starts and ends, in characters from 0';
COMMENT ON FUNCTION gpu_highlight_positions(text, text) IS
	'where each match in a text starts and ends, in characters from 0';
COMMENT ON FUNCTION gpu_highlight_positions(text, tsquery) IS
	'where each match in a text starts and ends, in characters from 0';
