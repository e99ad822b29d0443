-- Filter columns of every type, and the fields of jsonb, decide conditions as PostgreSQL does.
CREATE SCHEMA inverted_types;
SET search_path = inverted_types, public;
SET client_min_messages = warning;
\getenv source PG_ABS_SRCDIR
\i :source/sql/support/inverted.sql
\i :source/sql/support/served.sql
CREATE EXTENSION ltree SCHEMA inverted_types;
CREATE EXTENSION citext SCHEMA inverted_types;
SELECT setseed(0.25) \gset

CREATE TYPE size AS ENUM ('small', 'large');
ALTER TYPE size ADD VALUE 'medium' BEFORE 'large';
ALTER TYPE size ADD VALUE 'tiny' BEFORE 'small';
CREATE TYPE pair AS (a int, b text);
CREATE DOMAIN address AS inet;

CREATE TABLE samples (type regtype, class text, operators text[], literals text[]);
INSERT INTO samples VALUES
	('size', '', '{}', '{tiny,small,medium,large}'),
	('size', 'gpu_enum_ops', '{}', '{tiny,medium,large}'),
	('address', '', '{<<,>>=,&&}',
		'{0.0.0.0/0,10.0.0.0/8,10.0.0.0/9,10.0.0.1/8,10.128.0.0/9,10.0.0.1,::/0,::1,ffff::1/16}'),
	('cidr', '', '{<<=}', '{10/8,10.1/16,::/0}'),
	('interval', '', '{}', '{-178000000 years,-1 day,-24:00,-0:00:01,0,1 day -1 sec,1 mon,30 days}'),
	('money', '', '{}', '{-5,0,0.01,3}'),
	('bytea', '', '{}', '{"","\\x00","\\x0000","\\x01","\\xff","\\xffff"}'),
	('macaddr', '', '{}', '{00:00:00:00:00:01,ff:00:00:00:00:00}'),
	('pg_lsn', '', '{}', '{0/1,0/100,FFFFFFFF/0}'),
	('timetz', '', '{}', '{12:00+00,13:00+01,23:00-05}'),
	('"char"', '', '{}', '{a,"\\377"}'),
	('name', '', '{}', '{"",a,ab}'),
	('tid', '', '{}', '{"(0,1)","(256,0)","(1,2)"}'),
	('varbit', '', '{}', '{"",0,00,1,101}'),
	('numrange', '', '{&&,@>}', '{empty,"[1,2)","[1.0,2.00)","(,5]"}'),
	('pair', '', '{}', '{"(1,a)","(1,)","(0,b)"}'),
	('ltree', '', '{<@,@>}', '{"",a,a.b,a.b.c,ab,b.a}'),
	('citext', 'gpu_value_ops', '{}', '{a,A,b,Ba}'),
	('bpchar', '', '{}', '{"",a,"a ",ab,B}'),
	('varchar', 'gpu_value_ops', '{^@}', '{"",a,"a ",ab,B,é}');

CREATE FUNCTION try_type(sample samples) RETURNS TABLE (conditions bigint, found numeric)
LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('CREATE TABLE things AS SELECT v::%s FROM unnest($1[2:] || NULL::text) v',
		sample.type) USING sample.literals;
	EXECUTE format('CREATE INDEX ON things USING gpu (v %s)', sample.class);
	EXECUTE format('INSERT INTO things SELECT v::%s FROM unnest($1) v', sample.type)
		USING sample.literals;
	RETURN QUERY SELECT count(*), sum(served('things', condition)) FROM (
		SELECT format('v %s %L::%s', op, literal, sample.type)
		FROM unnest('{=,<>,<,<=,>,>=}' || sample.operators) op, unnest(sample.literals) literal
		UNION ALL
		SELECT format('v %s (%L::%s[])', op, list, sample.type)
		FROM unnest('{= ANY,> ANY,<> ALL}'::text[]) op,
			(VALUES (sample.literals[1:2]), (sample.literals[2:2] || NULL::text)) lists (list)
	) c (condition);
	DROP TABLE things;
END
$$;
SELECT type, t.* FROM samples, try_type(samples) t;

-- Any expression of one column is evaluated on its dictionary.
CREATE TABLE shops (id int, body text, code text, path ltree, kind int, meta jsonb);
INSERT INTO shops
SELECT n, (ARRAY['red fox', 'grey owl'])[1 + n % 2], (ARRAY['10', '9', 'DE', 'de', NULL])[1 + n % 5],
	(ARRAY['a.b', 'a.c', 'b'])[1 + n % 3]::ltree, nullif(n % 7, 0),
	jsonb_build_object('lang', (ARRAY['en', 'de', 'fr'])[1 + n % 3], 'size', n % 4)
FROM generate_series(1, 210) n;
CREATE INDEX shops_all ON shops USING gpu (body, code gpu_value_ops, path, kind, meta) INCLUDE (id);
SELECT condition, served('shops', $$body @@@ 'red' AND ($$ || condition || ')') FROM unnest(ARRAY[
	$$lower(code) = 'de'$$, $$code LIKE '_' OR code IS NULL$$, $$coalesce(code, 'x') > 'Z'$$,
	$$code IS DISTINCT FROM 'DE'$$, $$code >= (SELECT '9'::text) COLLATE "POSIX"$$,
	$$path ~ '*.c' AND length(code) = 2$$, $$code IS DISTINCT FROM (SELECT NULL::text)$$,
	$$kind NOT IN (1, 2)$$, $$kind <> ALL ('{}')$$, $$kind <> ALL (ARRAY(SELECT NULL::int))$$,
	$$code ~ '^\d' AND code::int > 9$$]) condition;

-- An error is raised only for a row that the query reaches.
SET enable_seqscan = off;
SELECT count(*) FROM shops WHERE body @@@ 'red' AND code::int > 9;
BEGIN;
DELETE FROM shops WHERE lower(code) = 'de';
SELECT count(*) FROM shops WHERE body @@@ 'red' AND code::int > 9;
ROLLBACK;
BEGIN;
UPDATE shops SET code = CASE WHEN body = 'red fox' THEN '7' ELSE 'NaN' END;
SELECT count(*) FROM shops WHERE body @@@ 'red' AND code::numeric::int = 7;
UPDATE shops SET code = 'a b' WHERE code = 'NaN';
SELECT count(*) FROM shops WHERE body @@@ 'red' AND numnode(to_tsquery('simple', code)) = 1;
ROLLBACK;

-- Nor does an operand raise one that an OR passes over.
SET plan_cache_mode = force_generic_plan;
PREPARE optional (text) AS
SELECT count(*) FROM shops WHERE body @@@ 'red' AND ($1 = '' OR (meta ->> 'size')::int > $1::int);
EXECUTE optional ('');
EXECUTE optional ('1');
EXECUTE optional ('x');
RESET plan_cache_mode;
RESET enable_seqscan;

-- The filter of a batch function.
SELECT filter, (SELECT count(*) FROM gpu_search('shops_all', '{red}', 210, filter)) AS found,
	served('shops', $$body @@@ 'red' AND $$ || condition)
FROM (VALUES
	('{"code": {">": "9", "<>": "de"}}'::jsonb, $$code > '9' AND code <> 'de'$$),
	('{"code": {"~~": ["1%", "D_"]}}', $$code LIKE ANY ('{1%,D_}')$$),
	('{"path": {"<@": "a"}}', $$path <@ 'a'$$),
	('{"path": []}', $$path = ANY ('{}')$$),
	('{"meta": {"@>": {"lang": "de"}, "?": "size"}}', $$meta @> '{"lang": "de"}'$$),
	('{"meta": {"?&": ["lang", "colour"]}}', $$meta ?& '{lang,colour}'$$)
) cases (filter, condition);
CREATE INDEX shops_padded ON shops USING gpu (body, CAST(code AS char(4)));
SELECT count(*) FROM gpu_search('shops_padded', '{red}', 210, '{"code": {"<>": "de "}}');
DROP INDEX shops_padded;
SELECT * FROM gpu_search('shops_all', '{red}', 1, '{"meta": {"@>": [{"a": 1, "b": 2}]}}');
SELECT * FROM gpu_search('shops_all', '{red}', 1, '{"path": {"||": "a"}}');

-- jsonb.
CREATE FUNCTION random_json(depth int) RETURNS jsonb LANGUAGE sql AS $$
	SELECT CASE WHEN depth = 0 OR random() < 0.3 THEN
		pick(ARRAY['1', '1.0', '1.50', '-2', '0.00', 'true', 'null', '"a"', '"b"', '"1"', '"true"',
			'""', '"[]"', '1e300', format('"%s"', repeat('x', 300))])::jsonb
	WHEN random() < 0.4 THEN
		(SELECT coalesce(jsonb_agg(random_json(depth - 1)), '[]')
		 FROM generate_series(1, pick('{0,1,2,3}'::int[])))
	ELSE
		(SELECT coalesce(jsonb_object_agg(pick(ARRAY['a', 'a', 'b', '0', '', repeat('k', 600)]),
										  random_json(depth - 1)), '{}')
		 FROM generate_series(1, pick('{0,1,2,3}'::int[])))
	END
$$;
CREATE TABLE documents AS SELECT random_json(3) AS j FROM generate_series(1, 500) UNION ALL SELECT NULL;
CREATE INDEX ON documents USING gpu (j);
INSERT INTO documents SELECT random_json(3) FROM generate_series(1, 100);

SELECT count(*), sum(checked_count('documents', format('j @> %L', part))) > 2000 AS found
FROM (SELECT random_json(n % 3) FROM generate_series(1, 100) n
	  UNION ALL (SELECT j FROM documents WHERE j IS NOT NULL LIMIT 40)) parts (part);
SELECT count(*), sum(checked_count('documents', condition)) > 500 AS found FROM unnest(ARRAY[
	$$j ? 'a'$$, $$j ? ''$$, $$j ? '1'$$, $$j ? repeat('k', 600)$$, $$j ?| '{b,0,NULL}'$$,
	$$j ?| '{}'$$, $$j ?& '{a,b,NULL}'$$, $$j ?& '{}'$$, $$'{"a": 1}' <@ j$$]) condition;
SELECT count(*), sum(served('documents', format(test, field), exactly => false)) > 3000 AS found
FROM unnest(ARRAY[$$j ->> 'a'$$, $$j ->> '0'$$, $$j -> 'a' ->> 'b'$$, $$j #>> '{a,a}'$$,
		$$j['b'] #>> '{}'$$]) field,
	unnest(ARRAY[$$%s = '1'$$, $$%s = '1.50'$$, $$%s = '1.5'$$, $$%s = '0.00'$$, $$'true' = %s$$,
		$$%s = 'null'$$, $$%s IN ('', '[]', '{}', 'a')$$, $$%s = repeat('x', 300)$$, $$%s <> 'a'$$,
		$$%s > '1'$$, $$%s IS NULL$$, $$%s NOT LIKE '1%%'$$]) test;
SELECT count(*), sum(served('documents', condition, exactly => false)) > 500 AS found
FROM unnest(ARRAY[$$j -> 'a' = '1'$$, $$j -> 'a' IS NULL$$, $$j['a'] > '"a"'$$, $$NOT j @> '{"a": 1}'$$,
	$$j ? 'b' OR j ->> 'a' = 'a' OR j @> '[1]'$$, $$NOT j ? 'a'$$,
	$$jsonb_typeof(j -> 'b') = 'number'$$]) condition;
SELECT condition, served('shops', condition) FROM unnest(ARRAY[
	$$meta ->> 'lang' = 'de'$$, $$meta ->> 'lang' < 'f'$$, $$(meta ->> 'size')::int BETWEEN 1 AND 2$$,
	$$(meta -> 'size')::numeric > 2.5$$, $$meta @> '{"size": 3.0, "lang": "en"}'$$]) condition;

-- An included column of any type comes from the index, both from a segment and from the log.
CREATE FUNCTION try_id(id text, OUT from_index boolean, OUT same boolean) LANGUAGE plpgsql AS $$
DECLARE
	source text := format($q$SELECT CASE WHEN n %% 7 > 0 THEN %s END AS id, repeat('fox ', n %% 5) AS body,
		ARRAY[n]::real[] AS point FROM generate_series($1, $2) n$q$, id);
	query text;
	plan json;
	found text[];
	expected text[];
BEGIN
	EXECUTE 'CREATE TABLE keyed AS ' || source USING 1, 2500;
	CREATE INDEX keyed_all ON keyed USING gpu (body, point gpu_position_ops) INCLUDE (id);
	EXECUTE 'INSERT INTO keyed ' || source USING 2501, 2700;
	SELECT true, gpu_index_check('keyed_all') INTO from_index, same;
	FOREACH query IN ARRAY ARRAY[$q$WHERE body @@@ 'fox'$q$, $q$ORDER BY body <#> 'fox' LIMIT 540$q$,
		$q$ORDER BY gpu_euclidean_distance(point, '{2500.2}') LIMIT 9$q$] LOOP
		query := format('SELECT ARRAY(SELECT id::text FROM (SELECT id FROM keyed %s) k ORDER BY 1)', query);
		SET LOCAL enable_seqscan = off;
		SET LOCAL enable_indexscan = on;
		EXECUTE 'EXPLAIN (ANALYZE, FORMAT json) ' || query INTO plan;
		from_index := from_index AND (plan::text ~ '"Heap Fetches": 0' OR query ~ 'distance');
		EXECUTE query INTO found;
		SET LOCAL enable_indexscan = off;
		EXECUTE query INTO expected;
		same := same AND found = expected;
	END LOOP;
	DROP TABLE keyed;
END
$$;
SELECT id, t.* FROM unnest(ARRAY['md5(n::text)::uuid', $$repeat('é', n % 11)$$, 'n / 8.0', '-n::real',
	$$date '2020-01-01' + n$$, $$n * interval '1 day'$$, 'ARRAY[n, NULL]', $$(n, 'a')::pair$$]) id,
	try_id(id) t;
SELECT try_id($$repeat('x', n)$$);

-- What cannot be indexed.
CREATE TABLE others (j json, p point);
CREATE INDEX ON others USING gpu (j);
CREATE INDEX ON others USING gpu (p);

DROP SCHEMA inverted_types CASCADE;
