
-- A parsed search with its configuration, and the index whose statistics rank it.

CREATE TYPE gpu_query;

CREATE FUNCTION gpu_query_in(cstring) RETURNS gpu_query
	AS 'MODULE_PATHNAME', 'gx_text_query_in' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpu_query_out(gpu_query) RETURNS cstring
	AS 'MODULE_PATHNAME', 'gx_text_query_out' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpu_query_receive(internal) RETURNS gpu_query
	AS 'MODULE_PATHNAME', 'gx_text_query_receive' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpu_query_send(gpu_query) RETURNS bytea
	AS 'MODULE_PATHNAME', 'gx_text_query_send' LANGUAGE c STABLE STRICT PARALLEL SAFE;

CREATE TYPE gpu_query (
	INPUT = gpu_query_in, OUTPUT = gpu_query_out,
	RECEIVE = gpu_query_receive, SEND = gpu_query_send,
	ALIGNMENT = int4, STORAGE = extended
);

CREATE FUNCTION gpu_query(index text, query text) RETURNS gpu_query
	AS 'MODULE_PATHNAME', 'gx_text_query_named_text' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpu_query(index text, query tsquery) RETURNS gpu_query
	AS 'MODULE_PATHNAME', 'gx_text_query_named_tree' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpu_websearch(config regconfig, query text) RETURNS gpu_query
	AS 'MODULE_PATHNAME', 'gx_text_query_websearch' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION gpu_bind(model gpu_query, query text) RETURNS gpu_query
	AS 'MODULE_PATHNAME', 'gx_text_query_bind_text' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpu_bind(model gpu_query, query tsquery) RETURNS gpu_query
	AS 'MODULE_PATHNAME', 'gx_text_query_bind_tree' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpu_bind(model gpu_query, query gpu_query) RETURNS gpu_query
	AS 'MODULE_PATHNAME', 'gx_text_query_bind_query' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

COMMENT ON TYPE gpu_query IS 'a parsed search with its text search configuration';
COMMENT ON FUNCTION gpu_query_in IS 'I/O';
COMMENT ON FUNCTION gpu_query_out IS 'I/O';
COMMENT ON FUNCTION gpu_query_receive IS 'I/O';
COMMENT ON FUNCTION gpu_query_send IS 'I/O';
COMMENT ON FUNCTION gpu_query(text, text) IS
	'a search in websearch syntax, with the configuration and statistics of the named index';
COMMENT ON FUNCTION gpu_query(text, tsquery) IS
	'a tsquery with the configuration and statistics of the named index';
COMMENT ON FUNCTION gpu_websearch IS 'a search in websearch syntax that needs no index';
COMMENT ON FUNCTION gpu_bind(gpu_query, text) IS
	'a search in websearch syntax, with the configuration and index of the model';
COMMENT ON FUNCTION gpu_bind(gpu_query, tsquery) IS
	'a tsquery with the configuration and index of the model';
COMMENT ON FUNCTION gpu_bind(gpu_query, gpu_query) IS
	'the query, with the index of the model unless it has another index or configuration';
