
-- A text column can have a configuration of its own: gpu_text_ops (config = ...).

CREATE FUNCTION gpu_text_options(internal) RETURNS void
	AS 'MODULE_PATHNAME', 'gx_text_options' LANGUAGE c IMMUTABLE PARALLEL SAFE;
ALTER OPERATOR FAMILY gpu_text_ops USING gpu
	ADD FUNCTION 2 (text, text) gpu_text_options(internal);

COMMENT ON FUNCTION gpu_text_options IS 'support function of gpu_text_ops';

CREATE FUNCTION gpu_query(index text, query text, column_name text) RETURNS gpu_query
	AS 'MODULE_PATHNAME', 'gx_text_query_named_text' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpu_query(index text, query tsquery, column_name text) RETURNS gpu_query
	AS 'MODULE_PATHNAME', 'gx_text_query_named_tree' LANGUAGE c STABLE STRICT PARALLEL SAFE;

COMMENT ON FUNCTION gpu_query(text, text, text) IS
	'a search with the statistics of the named index, and the configuration of one column';
COMMENT ON FUNCTION gpu_query(text, tsquery, text) IS
	'a tsquery with the statistics of the named index, and the configuration of one column';
