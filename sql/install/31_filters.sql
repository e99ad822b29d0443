
-- Operator classes for filter columns. Strategies are a B-tree's, and 6 is <>.

CREATE FUNCTION gpu_scalar_class(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_scalar_class_support' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION gpu_key_class(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_key_class_support' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION gpu_reduced_key_class(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'gx_reduced_key_class_support' LANGUAGE c IMMUTABLE PARALLEL SAFE;

COMMENT ON FUNCTION gpu_scalar_class IS 'support function of filter columns of up to 64 bits';
COMMENT ON FUNCTION gpu_key_class IS 'support function of text and uuid filter columns';
COMMENT ON FUNCTION gpu_reduced_key_class IS 'support function of numeric and char filter columns';

CREATE OPERATOR CLASS gpu_value_ops FOR TYPE text USING gpu AS
	OPERATOR 3 =,
	OPERATOR 6 <>,
	FUNCTION 1 gpu_key_class(internal);

CREATE OPERATOR CLASS gpu_bpchar_ops DEFAULT FOR TYPE bpchar USING gpu AS
	OPERATOR 3 =,
	OPERATOR 6 <>,
	FUNCTION 1 gpu_reduced_key_class(internal);

CREATE OPERATOR CLASS gpu_enum_ops DEFAULT FOR TYPE anyenum USING gpu AS
	OPERATOR 3 =,
	OPERATOR 6 <>,
	FUNCTION 1 gpu_scalar_class(internal);

CREATE OPERATOR FAMILY gpu_integer_ops USING gpu;

CREATE OPERATOR CLASS gpu_int2_ops DEFAULT FOR TYPE int2 USING gpu
	FAMILY gpu_integer_ops AS
	OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, OPERATOR 6 <>,
	FUNCTION 1 gpu_scalar_class(internal);

CREATE OPERATOR CLASS gpu_int4_ops DEFAULT FOR TYPE int4 USING gpu
	FAMILY gpu_integer_ops AS
	OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, OPERATOR 6 <>,
	FUNCTION 1 gpu_scalar_class(internal);

CREATE OPERATOR CLASS gpu_int8_ops DEFAULT FOR TYPE int8 USING gpu
	FAMILY gpu_integer_ops AS
	OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, OPERATOR 6 <>,
	FUNCTION 1 gpu_scalar_class(internal);

ALTER OPERATOR FAMILY gpu_integer_ops USING gpu ADD
	OPERATOR 1 < (int2, int4), OPERATOR 2 <= (int2, int4),
	OPERATOR 3 = (int2, int4), OPERATOR 4 >= (int2, int4),
	OPERATOR 5 > (int2, int4), OPERATOR 6 <> (int2, int4),
	OPERATOR 1 < (int2, int8), OPERATOR 2 <= (int2, int8),
	OPERATOR 3 = (int2, int8), OPERATOR 4 >= (int2, int8),
	OPERATOR 5 > (int2, int8), OPERATOR 6 <> (int2, int8),
	OPERATOR 1 < (int4, int2), OPERATOR 2 <= (int4, int2),
	OPERATOR 3 = (int4, int2), OPERATOR 4 >= (int4, int2),
	OPERATOR 5 > (int4, int2), OPERATOR 6 <> (int4, int2),
	OPERATOR 1 < (int4, int8), OPERATOR 2 <= (int4, int8),
	OPERATOR 3 = (int4, int8), OPERATOR 4 >= (int4, int8),
	OPERATOR 5 > (int4, int8), OPERATOR 6 <> (int4, int8),
	OPERATOR 1 < (int8, int2), OPERATOR 2 <= (int8, int2),
	OPERATOR 3 = (int8, int2), OPERATOR 4 >= (int8, int2),
	OPERATOR 5 > (int8, int2), OPERATOR 6 <> (int8, int2),
	OPERATOR 1 < (int8, int4), OPERATOR 2 <= (int8, int4),
	OPERATOR 3 = (int8, int4), OPERATOR 4 >= (int8, int4),
	OPERATOR 5 > (int8, int4), OPERATOR 6 <> (int8, int4);

CREATE OPERATOR FAMILY gpu_float_ops USING gpu;

CREATE OPERATOR CLASS gpu_float4_ops DEFAULT FOR TYPE float4 USING gpu
	FAMILY gpu_float_ops AS
	OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, OPERATOR 6 <>,
	FUNCTION 1 gpu_scalar_class(internal);

CREATE OPERATOR CLASS gpu_float8_ops DEFAULT FOR TYPE float8 USING gpu
	FAMILY gpu_float_ops AS
	OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, OPERATOR 6 <>,
	FUNCTION 1 gpu_scalar_class(internal);

ALTER OPERATOR FAMILY gpu_float_ops USING gpu ADD
	OPERATOR 1 < (float4, float8), OPERATOR 2 <= (float4, float8),
	OPERATOR 3 = (float4, float8), OPERATOR 4 >= (float4, float8),
	OPERATOR 5 > (float4, float8), OPERATOR 6 <> (float4, float8),
	OPERATOR 1 < (float8, float4), OPERATOR 2 <= (float8, float4),
	OPERATOR 3 = (float8, float4), OPERATOR 4 >= (float8, float4),
	OPERATOR 5 > (float8, float4), OPERATOR 6 <> (float8, float4);

CREATE OPERATOR FAMILY gpu_datetime_ops USING gpu;

CREATE OPERATOR CLASS gpu_date_ops DEFAULT FOR TYPE date USING gpu
	FAMILY gpu_datetime_ops AS
	OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, OPERATOR 6 <>,
	FUNCTION 1 gpu_scalar_class(internal);

CREATE OPERATOR CLASS gpu_timestamp_ops DEFAULT FOR TYPE timestamp USING gpu
	FAMILY gpu_datetime_ops AS
	OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, OPERATOR 6 <>,
	FUNCTION 1 gpu_scalar_class(internal);

CREATE OPERATOR CLASS gpu_timestamptz_ops DEFAULT FOR TYPE timestamptz USING gpu
	FAMILY gpu_datetime_ops AS
	OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, OPERATOR 6 <>,
	FUNCTION 1 gpu_scalar_class(internal);

ALTER OPERATOR FAMILY gpu_datetime_ops USING gpu ADD
	OPERATOR 1 < (date, timestamp), OPERATOR 2 <= (date, timestamp),
	OPERATOR 3 = (date, timestamp), OPERATOR 4 >= (date, timestamp),
	OPERATOR 5 > (date, timestamp), OPERATOR 6 <> (date, timestamp),
	OPERATOR 1 < (date, timestamptz), OPERATOR 2 <= (date, timestamptz),
	OPERATOR 3 = (date, timestamptz), OPERATOR 4 >= (date, timestamptz),
	OPERATOR 5 > (date, timestamptz), OPERATOR 6 <> (date, timestamptz),
	OPERATOR 1 < (timestamp, date), OPERATOR 2 <= (timestamp, date),
	OPERATOR 3 = (timestamp, date), OPERATOR 4 >= (timestamp, date),
	OPERATOR 5 > (timestamp, date), OPERATOR 6 <> (timestamp, date),
	OPERATOR 1 < (timestamp, timestamptz), OPERATOR 2 <= (timestamp, timestamptz),
	OPERATOR 3 = (timestamp, timestamptz), OPERATOR 4 >= (timestamp, timestamptz),
	OPERATOR 5 > (timestamp, timestamptz), OPERATOR 6 <> (timestamp, timestamptz),
	OPERATOR 1 < (timestamptz, date), OPERATOR 2 <= (timestamptz, date),
	OPERATOR 3 = (timestamptz, date), OPERATOR 4 >= (timestamptz, date),
	OPERATOR 5 > (timestamptz, date), OPERATOR 6 <> (timestamptz, date),
	OPERATOR 1 < (timestamptz, timestamp), OPERATOR 2 <= (timestamptz, timestamp),
	OPERATOR 3 = (timestamptz, timestamp), OPERATOR 4 >= (timestamptz, timestamp),
	OPERATOR 5 > (timestamptz, timestamp), OPERATOR 6 <> (timestamptz, timestamp);

CREATE OPERATOR CLASS gpu_time_ops DEFAULT FOR TYPE time USING gpu AS
	OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, OPERATOR 6 <>,
	FUNCTION 1 gpu_scalar_class(internal);

CREATE OPERATOR CLASS gpu_bool_ops DEFAULT FOR TYPE bool USING gpu AS
	OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, OPERATOR 6 <>,
	FUNCTION 1 gpu_scalar_class(internal);

CREATE OPERATOR CLASS gpu_oid_ops DEFAULT FOR TYPE oid USING gpu AS
	OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, OPERATOR 6 <>,
	FUNCTION 1 gpu_scalar_class(internal);

CREATE OPERATOR CLASS gpu_uuid_ops DEFAULT FOR TYPE uuid USING gpu AS
	OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, OPERATOR 6 <>,
	FUNCTION 1 gpu_key_class(internal);

CREATE OPERATOR CLASS gpu_numeric_ops DEFAULT FOR TYPE numeric USING gpu AS
	OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, OPERATOR 6 <>,
	FUNCTION 1 gpu_reduced_key_class(internal);
