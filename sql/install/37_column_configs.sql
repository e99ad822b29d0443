
-- A text column can have a configuration of its own: gpu_text_ops (config = ...).

CREATE FUNCTION gpu_text_options(internal) RETURNS void
	AS 'MODULE_PATHNAME', 'gx_text_options' LANGUAGE c IMMUTABLE PARALLEL SAFE;
ALTER OPERATOR FAMILY gpu_text_ops USING gpu
	ADD FUNCTION 2 (text, text) gpu_text_options(internal);

COMMENT ON FUNCTION gpu_text_options IS 'support function of gpu_text_ops';
