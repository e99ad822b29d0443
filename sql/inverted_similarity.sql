-- The operators of pg_trgm and intarray are served, with those extensions' answers.
CREATE SCHEMA inverted_similarity;
SET search_path = inverted_similarity, public;
SET client_min_messages = warning;
\getenv source PG_ABS_SRCDIR
\i :source/sql/support/inverted.sql
\i :source/sql/support/served.sql
SELECT setseed(0.5) \gset

CREATE FUNCTION random_name() RETURNS text LANGUAGE sql AS $$
	SELECT splice('{an,na,An,ller,mi,Mü,ü,I,İ,東京,ος,7," "," ",-,%}', pick('{0,1,2,3,4,5,6,9}'::int[]))
$$;
CREATE TABLE names AS SELECT n AS id, CASE WHEN n % 50 > 0 THEN random_name() END AS name, n % 3 AS kind
FROM generate_series(1, 700) n;
CREATE INDEX names_all ON names USING gpu (name gpu_trgm_ops, kind) INCLUDE (id);
INSERT INTO names SELECT n, random_name(), 0 FROM generate_series(701, 760) n;
CREATE TABLE sought AS SELECT random_name() AS query FROM generate_series(1, 9)
UNION ALL VALUES (''), ('anna miller');
ANALYZE names;

-- The index is older than the extension.
CREATE EXTENSION pg_trgm SCHEMA inverted_similarity;

CREATE FUNCTION try_thresholds(threshold text) RETURNS boolean LANGUAGE sql AS $$
	SELECT set_config(format('pg_trgm.%ssimilarity_threshold', kind), threshold, true)
	FROM unnest('{"",word_,strict_word_}'::text[]) kind;
	SELECT sum(served('names', format(form, query), exactly => form ~ ' %% ')) > 0
	FROM sought, unnest(ARRAY['name %% %L', '%L %% name AND kind = 1', 'NOT name %% %L', '%L <%% name',
		'name %%>> %L', 'name <%% %L', '%L %%>> name']) form
$$;
SELECT threshold, try_thresholds(threshold)
FROM unnest('{0,0.3,0.33333334,0.33333335,1}'::text[]) threshold;

-- Whether the index gives the order, and whether the values come as from a sort.
CREATE FUNCTION try_order(key text, direction text, rest text, OUT ranked boolean, OUT same boolean)
LANGUAGE plpgsql SET enable_indexscan = on SET enable_sort = off SET jit = off AS $$
DECLARE
	query text := format('SELECT ARRAY(SELECT %s FROM names %s)', key, format(rest, direction));
	plan json;
	found real[];
	expected real[];
BEGIN
	EXECUTE 'EXPLAIN (FORMAT json) ' || query INTO plan;
	ranked := plan::text ~ 'GpuIndexRank';
	EXECUTE query INTO found;
	SET LOCAL enable_indexscan = off;
	EXECUTE query INTO expected;
	same := found = expected;
END
$$;
SELECT key, direction, bool_and(ranked) AS ranked, bool_and(same) AS same
FROM (VALUES ('name <-> %L', ''), ('%L <-> name', 'NULLS FIRST'), ('%L <<-> name', ''),
		('name <->> %L', 'NULLS FIRST'), ('%L <<<-> name', ''), ('name <->>> %L', ''),
		('similarity(name, %L)', 'DESC'), ('word_similarity(%L, name)', 'DESC NULLS LAST'),
		('strict_word_similarity(%L, name)', 'DESC'), ('name <-> %L', 'DESC'), ('name <<-> %L', '')
	) keys (key, direction),
	(TABLE sought UNION ALL SELECT string_agg(md5(n::text), ' ') FROM generate_series(1, 60) n) s,
	unnest(ARRAY['ORDER BY 1 %s LIMIT 30', $$WHERE kind = 1 AND name ~ 'a' ORDER BY 1 %s$$]) rest,
	try_order(format(key, query), direction, rest)
GROUP BY 1, 2 ORDER BY 1, 2;
EXPLAIN (COSTS OFF) SELECT id FROM names WHERE name % 'anna' ORDER BY name <-> 'anna' LIMIT 3;
SELECT (name <-> 'anna')::float8 AS wide, name <-> NULL AS none FROM names ORDER BY name <-> 'anna' LIMIT 1;

-- A join looks up each outer row. IS TRUE keeps the condition from the index.
CREATE FUNCTION try_join(source text, test text, OUT inside boolean, OUT rows int, OUT same boolean)
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
	query text := 'SELECT ARRAY(SELECT (a, b) FROM ' || source || ' ON %s ORDER BY 1)::text[]';
	plan json;
	found text[];
	expected text[];
BEGIN
	EXECUTE 'EXPLAIN (FORMAT json) ' || format(query, test) INTO plan;
	inside := plan::text ~ 'Index Cond';
	EXECUTE format(query, test) INTO found;
	EXECUTE format(query, '(' || test || ') IS TRUE') INTO expected;
	rows := cardinality(found);
	same := found = expected;
END
$$;
SELECT test, t.* FROM unnest(ARRAY['sought a JOIN names b', 'sought a LEFT JOIN names b']) source,
	unnest(ARRAY['query % name', 'query <% name AND kind = 1']) test, try_join(source, test) t;

-- A column may do without.
DROP INDEX names_all;
CREATE INDEX ON names USING gpu (name gpu_trgm_ops (similarity = false));
EXPLAIN (COSTS OFF) SELECT id FROM names WHERE name % 'anna';
SELECT checked_count('names', $$name LIKE '%anna%'$$) > 0 AS found;

CREATE TABLE sets AS SELECT CASE WHEN n % 40 > 0 THEN picks('{-1,0,1,2,3,256}'::int[], n % 5) END AS v
FROM generate_series(1, 300) n;
CREATE INDEX ON sets USING gpu (v);
CREATE EXTENSION intarray SCHEMA inverted_similarity;
SELECT count(*), sum(served('sets', format(form, list))) > 1000 AS found
FROM unnest(ARRAY['v && %L', 'v @> %L', 'v <@ %L', '%L @> v', 'NOT v && %L']) form,
	unnest('{"{}","{1}","{256,-1,1,1}"}'::text[]) list;
SELECT count(*), sum(served('sets', format(form, query))) > 1000 AS found
FROM unnest(ARRAY['v @@ %L', '%L::query_int ~~ v']) form,
	unnest('{1,!1,-1&256,1|2|3,!(0|1)&2,!!3|!2,9}'::text[]) query;
SELECT * FROM try_join($$(VALUES ('{1}'::int[]), ('{2,256}'), (NULL)) a (w) JOIN sets b$$, 'w && v');
SET enable_seqscan = off;
SELECT count(*) FROM sets WHERE v && '{1,NULL}';

DROP SCHEMA inverted_similarity CASCADE;
