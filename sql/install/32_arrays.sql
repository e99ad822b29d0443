
-- Arrays as sets.

CREATE FUNCTION gpu_array_class(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_array_class_support' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION gpu_array_rank(anyarray, anyarray) RETURNS double precision
	AS 'MODULE_PATHNAME', 'gx_array_rank' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 20;

CREATE OPERATOR <#> (LEFTARG = anyarray, RIGHTARG = anyarray, FUNCTION = gpu_array_rank);

CREATE OPERATOR CLASS gpu_array_ops DEFAULT FOR TYPE anyarray USING gpu AS
	OPERATOR 1 pg_catalog.&&,
	OPERATOR 2 pg_catalog.@>,
	OPERATOR 3 pg_catalog.<@,
	OPERATOR 4 pg_catalog.=,
	FUNCTION 1 gpu_array_class(internal);

COMMENT ON FUNCTION gpu_array_class IS 'support function of gpu_array_ops';
COMMENT ON FUNCTION gpu_array_rank IS 'implementation of the <#> operator on arrays';
COMMENT ON OPERATOR <#> (anyarray, anyarray) IS 'minus the number of distinct shared elements';
