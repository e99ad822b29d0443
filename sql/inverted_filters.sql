-- Filter columns decide every comparison as PostgreSQL's operators do.
CREATE SCHEMA inverted_filters;
SET search_path = inverted_filters, public;
SET client_min_messages = warning;
SET timezone = 'America/New_York';
\getenv source PG_ABS_SRCDIR
\i :source/sql/support/inverted.sql

CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE DOMAIN quantity AS int;

-- Values at and around every edge. Columns are compared with constants of their whole family.
CREATE TABLE samples (type regtype, family text, literals text[]);
INSERT INTO samples VALUES
	('int2', 'integer', '{-32768,0,7,32767}'),
	('quantity', 'integer', '{-2147483648,-1,7,32768}'),
	('int8', 'integer', '{-9223372036854775808,7,4294967303,9223372036854775807}'),
	('float4', 'float', '{-Infinity,-0.1,-0,1e-45,0.1,0.5,3e38,Infinity,NaN}'),
	('float8', 'float', '{-1e300,-0.1,-1e-300,0,0.1,0.5,1e300,Infinity,NaN}'),
	('date', 'time', '{-infinity,1999-12-31,2021-03-14,2021-07-01,300000-01-01,infinity}'),
	('timestamp', 'time', '{-infinity,1999-12-31 12:00,2021-03-14 02:30,2021-03-14 03:10,
		2021-07-01,2021-11-07 01:30,294276-12-31 23:00,infinity}'),
	('timestamptz', 'time', '{1999-12-31 12:00,2021-03-14 03:15,2021-07-01,2021-07-01 00:00+00,
		2021-11-07 01:30-04,2021-11-07 01:30-05,infinity}'),
	('time', 'clock', '{00:00,12:30,24:00}'),
	('bool', 'bool', '{false,true}'),
	('oid', 'oid', '{0,4000000000}'),
	('uuid', 'uuid', '{00000000-0000-0000-0000-000000000000,00000000-0000-0000-0000-000000000100,
		80000000-0000-0000-0000-0000000000ff,ffffffff-ffff-ffff-ffff-ffffffffffff}'),
	('numeric', 'numeric',
		'{-Infinity,-100,-10.5,-10,-0.01,0.00,0.001,0.01,1.0,1,10,10.01,100,1e300,Infinity,NaN}'),
	('mood', 'mood', '{sad,glad}'),
	('bpchar', 'bpchar', '{"",a,"a ",ab}'),
	('text', 'text', '{"",a,"a ",A,é}');

CREATE FUNCTION try_type(sample samples) RETURNS TABLE (conditions bigint, found bigint)
LANGUAGE plpgsql AS $$
DECLARE
	ordered boolean := sample.family NOT IN ('mood', 'bpchar', 'text');
BEGIN
	EXECUTE format('CREATE TABLE things AS SELECT v::%s FROM unnest($1 || NULL::text) v', sample.type)
		USING sample.literals;
	EXECUTE format('CREATE INDEX ON things USING gpu (v %s)',
		CASE sample.family WHEN 'text' THEN 'gpu_value_ops' END);
	INSERT INTO things SELECT * FROM things;
	RETURN QUERY SELECT count(*), sum(checked_count('things', condition)) FROM (
		SELECT format('v %s %s', op, argument)
		FROM samples other, unnest('{=,<>,<,<=,>,>=}'::text[]) op,
			LATERAL (SELECT format('%L::%s', literal, other.type) FROM unnest(other.literals) literal
					 UNION ALL
					 SELECT format('ANY (%L::%s[])', other.literals[1:2] || NULL::text, other.type))
				arguments (argument)
		WHERE other.family = sample.family AND (ordered OR op IN ('=', '<>'))
			-- The planner turns these into a bare column, which only PostgreSQL 16 and later match.
			AND NOT (sample.family = 'bool' AND op IN ('=', '<>') AND argument NOT LIKE 'ANY%')
		UNION ALL VALUES ('v IS NULL'), ('v IS NOT NULL')) c (condition);
	DROP TABLE things;
END
$$;
SELECT type, t.* FROM samples, try_type(samples) t;

-- Filters beside a search.
CREATE TABLE posts (id int, body text, kind varchar, day date, score real, tags int[]);
INSERT INTO posts SELECT n, (ARRAY['red fox', 'red owl', 'grey fox'])[1 + n % 3],
	(ARRAY['news', 'blog', NULL, 'wiki'])[1 + n % 4], date '2020-01-01' + n, n % 10, ARRAY[n % 5]
FROM generate_series(1, 600) n;
CREATE INDEX posts_all ON posts USING gpu (body, kind gpu_value_ops, day, score, tags) INCLUDE (id);
SELECT condition, checked_count('posts', $$body @@@ 'red' AND $$ || condition) FROM unnest(ARRAY[
	$$kind = 'news'$$, $$kind IN ('news', 'wiki') AND score < 3$$, $$kind = ANY ('{}')$$,
	$$day BETWEEN '2020-02-01' AND '2020-03-01' AND kind IS NULL$$, $$score > 5 AND score < 2$$,
	$$day < now() AND tags && '{1,2}'$$, $$kind = (SELECT NULL::text)$$]) condition;

-- The same as the filter of a batch function.
SELECT filter, (SELECT array_agg(id ORDER BY id) FROM gpu_search('posts_all', '{red}', 600, filter))
	IS NOT DISTINCT FROM (SELECT array_agg(id::int8 ORDER BY id) FROM posts
						  WHERE ctid = ANY (scan('seq', 'posts', $$body @@@ 'red' AND $$ || condition)))
	AS same
FROM (VALUES
	('{}'::jsonb, 'true'),
	('{"kind": "news"}', $$kind = 'news'$$),
	('{"kind": ["news", "wiki"], "score": {"<": 3}}', $$kind IN ('news', 'wiki') AND score < 3$$),
	('{"kind": {"<>": ["news", "wiki"]}}', $$kind NOT IN ('news', 'wiki')$$),
	('{"kind": null, "day": {">=": "2020-06-01"}}', $$kind IS NULL AND day >= '2020-06-01'$$),
	('{"kind": {"<>": null}, "score": []}', 'false'),
	('{"tags": {"&&": [1, 2]}, "body": {"@@@": "-owl"}}', $$tags && '{1,2}' AND body ~ 'fox'$$)
) cases (filter, condition);

SELECT * FROM gpu_search('posts_all', '{red}', 1, '[1]');
SELECT * FROM gpu_search('posts_all', '{red}', 1, '{"id": 1}');
SELECT * FROM gpu_search('posts_all', '{red}', 1, '{"kind": {"&&": "a"}}');
SELECT * FROM gpu_search('posts_all', '{red}', 1, '{"score": {"=": {"a": 1}}}');
SELECT * FROM gpu_search('posts_all', '{red}', 1, '{"day": "soon"}');
SELECT * FROM gpu_search('posts_all', '{red}', 1, '{"tags": [1]}');
SELECT * FROM gpu_search('posts_all', '{red}', 1, '{"tags": {"@>": 1}}');
INSERT INTO posts (kind) VALUES (repeat('x', 2000000));

DROP SCHEMA inverted_filters CASCADE;
