
-- Strings by trigram.

CREATE FUNCTION gpu_trgm_class(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_trigram_class_support' LANGUAGE c IMMUTABLE PARALLEL SAFE;

CREATE OPERATOR CLASS gpu_trgm_ops FOR TYPE text USING gpu AS
	OPERATOR 1 pg_catalog.~~,
	OPERATOR 2 pg_catalog.~~*,
	OPERATOR 3 pg_catalog.=,
	OPERATOR 4 pg_catalog.~,
	OPERATOR 5 pg_catalog.~*,
	FUNCTION 1 gpu_trgm_class(internal);

CREATE FUNCTION gpu_fuzzy(index regclass, queries text[], k integer, filter jsonb DEFAULT NULL)
	RETURNS TABLE (query_no integer, rank integer, id bigint, ctid tid, distance integer)
	AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED SUPPORT gpu_batch_support;

COMMENT ON FUNCTION gpu_fuzzy IS 'for each query, the k nearest strings by edit distance';
COMMENT ON FUNCTION gpu_trgm_class IS 'support function of gpu_trgm_ops';
