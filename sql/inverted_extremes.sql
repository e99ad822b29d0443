-- Facets and filters on the ends of each type's range, beside NULL.
CREATE SCHEMA inverted_extremes;
SET search_path = inverted_extremes, public;
SET client_min_messages = warning;
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/sql/support/ranking.sql
\set ECHO all

CREATE TABLE ranges (name text, type text, ends text[]);
INSERT INTO ranges VALUES
	('small', 'smallint', '{-32768,-1,0,32767}'),
	('middle', 'integer', '{-2147483648,0,2147483647}'),
	('big', 'bigint', '{-9223372036854775808,0,9223372036854775806,9223372036854775807}'),
	('single', 'real', '{-Infinity,-3.4028235e38,1e-45,Infinity,NaN}'),
	('wide', 'float8', '{-Infinity,-5e-324,1.7976931348623157e308,Infinity,NaN}'),
	('day', 'date', '{-infinity,4714-11-24 BC,5874897-12-31,infinity}'),
	('hour', 'time', '{00:00,24:00}'),
	('local', 'timestamp', '{-infinity,4714-11-24 BC,294276-12-31 23:59:59.999999,infinity}'),
	('instant', 'timestamptz', '{-infinity,2000-01-01,infinity}'),
	('object', 'oid', '{0,2147483648,4294967295}'),
	('token', 'uuid', '{00000000-0000-0000-0000-000000000000,ffffffff-ffff-ffff-ffff-ffffffffffff}');
SELECT string_agg(name, ', ') AS columns,
	string_agg(format('(%L::%s[])[1 + n %% %s] AS %s', ends, type, cardinality(ends) + 1, name), ', ') AS targets
FROM ranges \gset
CREATE VIEW source AS SELECT n, (ARRAY['cat', 'dog'])[1 + n / 30 % 2] AS body, :targets FROM generate_series(1, 600) n;
CREATE TABLE docs WITH (autovacuum_enabled = off) AS TABLE source;
CREATE INDEX ON docs USING gpu (body, :columns);
VACUUM ANALYZE docs;
SET enable_seqscan = off;

CREATE VIEW facets AS
SELECT string_agg(DISTINCT scans, ' ') AS scans, bool_and(rows = cardinality(ends) + 1) AS whole, bool_and(same) AS same
FROM ranges, try(format($$SELECT %s, count(*) FROM docs WHERE body @@@ 'cat' GROUP BY 1 ORDER BY 1$$, name));
CREATE VIEW filters AS
SELECT count(*), string_agg(DISTINCT scans, ' ') AS scans, bool_and(same) AS same
FROM ranges, unnest(ends) value, unnest('{<,<=,=,<>,>=,>}'::text[]) comparison,
	try(format('SELECT count(*) FROM docs WHERE %s %s %L::%s', name, comparison, value, type));
SET jit = off;
TABLE facets;
TABLE filters;

-- The same with recent rows, and rows that the snapshot does not see
INSERT INTO docs SELECT * FROM source WHERE n <= 90;
DELETE FROM docs WHERE n % 7 = 0;
TABLE facets;
TABLE filters;

DROP SCHEMA inverted_extremes CASCADE;
