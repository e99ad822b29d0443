
-- Operator classes for jsonb, and for every type that has none of its own.

CREATE FUNCTION gpu_jsonb_class(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_json_class_support' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION gpu_any_class(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_any_class_support' LANGUAGE c IMMUTABLE PARALLEL SAFE;

COMMENT ON FUNCTION gpu_jsonb_class IS 'support function of gpu_jsonb_ops';
COMMENT ON FUNCTION gpu_any_class IS 'support function of gpu_any_ops';

CREATE OPERATOR CLASS gpu_jsonb_ops DEFAULT FOR TYPE jsonb USING gpu AS
	OPERATOR 1 pg_catalog.@>,
	OPERATOR 2 pg_catalog.? (jsonb, text),
	OPERATOR 3 pg_catalog.?| (jsonb, text[]),
	OPERATOR 4 pg_catalog.?& (jsonb, text[]),
	FUNCTION 1 gpu_jsonb_class(internal);

ALTER OPERATOR FAMILY gpu_enum_ops USING gpu RENAME TO gpu_any_ops;
ALTER OPERATOR FAMILY gpu_any_ops USING gpu ADD
	OPERATOR 1 < (anyenum, anyenum), OPERATOR 2 <= (anyenum, anyenum),
	OPERATOR 4 >= (anyenum, anyenum), OPERATOR 5 > (anyenum, anyenum);

CREATE OPERATOR CLASS gpu_any_ops DEFAULT FOR TYPE anynonarray USING gpu FAMILY gpu_any_ops AS
	FUNCTION 1 gpu_any_class(internal);

-- An enum fits both classes, and a type with two defaults has none. No command changes this flag.
UPDATE pg_catalog.pg_opclass SET opcdefault = false
WHERE opcname = 'gpu_enum_ops'
	AND opcmethod = (SELECT oid FROM pg_catalog.pg_am WHERE amname = 'gpu');
