
-- The option of gpu_trgm_ops.

CREATE FUNCTION gpu_trgm_options(internal) RETURNS void
	AS 'MODULE_PATHNAME', 'gx_trigram_options' LANGUAGE c IMMUTABLE PARALLEL SAFE;
ALTER OPERATOR FAMILY gpu_trgm_ops USING gpu ADD FUNCTION 2 (text, text) gpu_trgm_options(internal);

COMMENT ON FUNCTION gpu_trgm_options IS 'support function of gpu_trgm_ops';
