
CREATE FUNCTION gpu_batch_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_batch_support' LANGUAGE c STRICT;
COMMENT ON FUNCTION gpu_batch_support IS 'planner support for gpu_search and functions like it';

CREATE FUNCTION gpu_search(index regclass, queries text[], k integer DEFAULT 10,
	filter jsonb DEFAULT NULL, weights double precision[] DEFAULT NULL)
	RETURNS TABLE (query_no integer, rank integer, id bigint, ctid tid, score real)
	AS 'MODULE_PATHNAME', 'gx_search' LANGUAGE c STABLE PARALLEL RESTRICTED COST 1000
	SUPPORT gpu_batch_support;
COMMENT ON FUNCTION gpu_search IS 'the k rows with the best BM25 score for each query';

CREATE FUNCTION gpu_arguments_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_arguments_support' LANGUAGE c STRICT;
COMMENT ON FUNCTION gpu_arguments_support IS 'planner support for gpu_arguments';

CREATE FUNCTION gpu_arguments() RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'gx_arguments' LANGUAGE c STABLE PARALLEL SAFE ROWS 1
	SUPPORT gpu_arguments_support;
COMMENT ON FUNCTION gpu_arguments IS
	'one row of the values that WHERE gives its columns, for a view that takes arguments';
