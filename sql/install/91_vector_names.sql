
CREATE FUNCTION gpu_nearest(index gpu_relation, vectors anyarray, k integer,
	filter jsonb DEFAULT NULL)
	RETURNS TABLE (query_no integer, rank integer, id bigint, ctid tid, distance double precision)
	AS 'MODULE_PATHNAME', 'gx_relation_unplanned' LANGUAGE c STABLE PARALLEL RESTRICTED
	SUPPORT gpu_relation_support;
COMMENT ON FUNCTION gpu_nearest(gpu_relation, anyarray, integer, jsonb) IS 'gpu_nearest, by name';

CREATE FUNCTION gpu_nearest(index gpu_relation, vectors text, k integer, filter jsonb DEFAULT NULL)
	RETURNS TABLE (query_no integer, rank integer, id bigint, ctid tid, distance double precision)
	AS 'MODULE_PATHNAME', 'gx_relation_unplanned' LANGUAGE c STABLE PARALLEL RESTRICTED
	SUPPORT gpu_relation_support;
COMMENT ON FUNCTION gpu_nearest(gpu_relation, text, integer, jsonb) IS 'gpu_nearest, by name';
