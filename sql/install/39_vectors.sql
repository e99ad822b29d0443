
-- Vectors as real[]. The extension gpu_index_vector has the classes for pgvector's types.

CREATE FUNCTION gpu_euclidean_class(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_array_l2_class_support' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION gpu_cosine_class(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_array_cosine_class_support' LANGUAGE c IMMUTABLE PARALLEL SAFE;

CREATE OPERATOR CLASS gpu_euclidean_ops FOR TYPE real[] USING gpu AS
	FUNCTION 1 gpu_euclidean_class(internal);
CREATE OPERATOR CLASS gpu_cosine_ops FOR TYPE real[] USING gpu AS
	FUNCTION 1 gpu_cosine_class(internal);

-- The forms on text take a literal, or a parameter that a driver has given no type.
CREATE FUNCTION gpu_nearest(index regclass, vectors anyarray, k integer, filter jsonb DEFAULT NULL)
	RETURNS TABLE (query_no integer, rank integer, id bigint, ctid tid, distance double precision)
	AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED SUPPORT gpu_batch_support;
CREATE FUNCTION gpu_nearest(index regclass, vectors text, k integer, filter jsonb DEFAULT NULL)
	RETURNS TABLE (query_no integer, rank integer, id bigint, ctid tid, distance double precision)
	AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED SUPPORT gpu_batch_support;

COMMENT ON FUNCTION gpu_euclidean_class IS 'support function of gpu_euclidean_ops';
COMMENT ON FUNCTION gpu_cosine_class IS 'support function of gpu_cosine_ops';
COMMENT ON FUNCTION gpu_nearest(regclass, anyarray, integer, jsonb) IS
	'for each vector, the k rows that are nearest to it';
COMMENT ON FUNCTION gpu_nearest(regclass, text, integer, jsonb) IS
	'gpu_nearest, for an array written as text';
