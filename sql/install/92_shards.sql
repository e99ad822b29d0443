
-- Statistics as values, so that shards score as one table would.

CREATE FUNCTION gpu_statistics(index text, query text, column_name text DEFAULT '')
	RETURNS bigint[]
	AS 'MODULE_PATHNAME', 'gx_statistics_of_search' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED;
CREATE FUNCTION gpu_statistics(index text, query gpu_query, column_name text DEFAULT '')
	RETURNS bigint[]
	AS 'MODULE_PATHNAME', 'gx_statistics_of_search' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED;
CREATE FUNCTION gpu_add_statistics(bigint[], bigint[]) RETURNS bigint[]
	AS 'MODULE_PATHNAME', 'gx_add_statistics' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE AGGREGATE gpu_sum_statistics(bigint[]) (
	SFUNC = gpu_add_statistics, STYPE = bigint[], COMBINEFUNC = gpu_add_statistics, PARALLEL = SAFE);
CREATE FUNCTION gpu_with_statistics(query text, statistics bigint[]) RETURNS text
	AS 'MODULE_PATHNAME', 'gx_with_statistics' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION gpu_on_shard(shard oid, relation text, query text) RETURNS SETOF text
	AS 'MODULE_PATHNAME', 'gx_on_shard' LANGUAGE c STABLE STRICT SUPPORT gpu_arguments_support;

COMMENT ON FUNCTION gpu_statistics(text, text, text) IS
	'the rows of an index, their total length, and the rows that hold each word of a search';
COMMENT ON FUNCTION gpu_statistics(text, gpu_query, text) IS 'gpu_statistics, of a parsed search';
COMMENT ON FUNCTION gpu_add_statistics IS 'the step of gpu_sum_statistics';
COMMENT ON AGGREGATE gpu_sum_statistics(bigint[]) IS 'the statistics of several shards together';
COMMENT ON FUNCTION gpu_with_statistics IS 'a search that is ranked by the given statistics';
COMMENT ON FUNCTION gpu_on_shard IS 'how the extension''s functions reach the shards of a Citus table';
