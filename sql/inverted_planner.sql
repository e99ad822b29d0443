-- Queries that only look like what a gpu index answers: other operators, collations and row sources.
CREATE SCHEMA inverted_planner;
SET search_path = inverted_planner, public;
SET client_min_messages = warning;
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/sql/support/ranking.sql
\set ECHO all
CREATE EXTENSION citext;

CREATE TABLE docs WITH (autovacuum_enabled = off) AS TABLE made_up;
CREATE INDEX docs_text ON docs USING gpu (body, category) INCLUDE (id);
CREATE INDEX ON docs USING gpu (title gpu_trgm_ops);
VACUUM ANALYZE docs;
SET enable_seqscan = off;

-- A branch of UNION ALL has a computed column, which an outer join or a grouping set makes NULL.
CREATE VIEW texts AS SELECT 'doc' AS origin, 1.5::float8 AS boost, * FROM docs
	UNION ALL SELECT 'copy', 2, * FROM docs;
SELECT try.* FROM unnest(ARRAY[
	$$SELECT n, origin, 2 * boost FROM generate_series(1, 30) n
		LEFT JOIN texts ON id = n AND title LIKE '%cat%' ORDER BY 1, 2$$,
	$$SELECT origin, -boost, count(*) FROM texts WHERE title LIKE '%cat%'
		GROUP BY ROLLUP (origin, boost) ORDER BY 1, 2$$,
	$$SELECT origin, boost * sum(body <#> 'cat') < 0 FROM texts WHERE body @@@ 'cat'
		GROUP BY ROLLUP (origin, boost) ORDER BY 1, 2$$
]) statement, try(statement);

-- A volatile subquery runs once for each row, not once for each facet.
CREATE SEQUENCE calls;
SELECT count(*) = (SELECT count(*) / 2 FROM docs WHERE body @@@ 'cat' AND category IS NOT NULL) AS half
FROM docs WHERE body @@@ 'cat' AND category IS NOT NULL AND (SELECT nextval('calls') + 2 * category) % 2 = 0;
SELECT max(count) FROM (
	SELECT count(*) FROM docs WHERE body @@@ 'cat' GROUP BY (SELECT nextval('calls') + 0 * coalesce(category, 0))
) groups;
SELECT * FROM try($$SELECT count(*) FROM docs WHERE body @@@ 'cat' AND (SELECT 2 * category) > 5$$);

-- The estimator and the support functions, on operators and functions that are not theirs
CREATE FUNCTION longer(text, int) RETURNS boolean LANGUAGE plpgsql AS 'BEGIN RETURN length($1) > $2; END';
CREATE OPERATOR >>> (LEFTARG = text, RIGHTARG = int, FUNCTION = longer, RESTRICT = gpu_text_selectivity);
SELECT count(*) = (SELECT count(*) FROM docs WHERE length(body) > 1) FROM docs WHERE body >>> 1;
CREATE FUNCTION batch(int, int) RETURNS SETOF int LANGUAGE plpgsql STABLE SUPPORT gpu_batch_support
	AS 'BEGIN RETURN NEXT $1 + $2; END';
CREATE FUNCTION matches() RETURNS SETOF int LANGUAGE plpgsql STABLE SUPPORT gpu_match_support
	AS 'BEGIN RETURN NEXT 4; END';
SELECT * FROM batch(1, 2), matches();
CREATE FUNCTION filled(text) RETURNS boolean LANGUAGE plpgsql SUPPORT gpu_text_matches_support
	AS 'BEGIN RETURN true; END';
CREATE FUNCTION seven(text, text) RETURNS int LANGUAGE plpgsql SUPPORT gpu_text_rank_support
	AS 'BEGIN RETURN 7; END';
CREATE FUNCTION twice(int) RETURNS int LANGUAGE plpgsql SUPPORT gpu_relation_support
	AS 'BEGIN RETURN 2 * $1; END';
SELECT DISTINCT filled(body), seven(body, 'x'), twice(4) FROM docs;

-- An operator class on a column that only casts to its type
CREATE TABLE casts (number int, word text);
INSERT INTO casts VALUES (-1, 'a '), (1, 'a'), (7, 'b'), (NULL, NULL);
CREATE INDEX ON casts USING gpu (number gpu_oid_ops, word gpu_bpchar_ops);
SELECT condition, try.*
FROM unnest(ARRAY['number::oid > 5::oid', $$word::bpchar = 'a'$$, $$word::bpchar <> 'a'$$]) condition,
	try(format('SELECT * FROM casts WHERE %s ORDER BY 1', condition));

-- A filter means what SQL means by its operator, also where that ignores case.
CREATE TABLE mail (id int, body text, owner citext, subject citext) PARTITION BY HASH (id);
CREATE TABLE mail_even PARTITION OF mail FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE mail_odd PARTITION OF mail FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO mail SELECT n, 'invoice', ('{Sales,sales,SALES,Legal,legal,hr}'::text[])[1 + n % 7], 'Due'
FROM generate_series(1, 30) n;
CREATE INDEX mail_body ON mail USING gpu (body, owner gpu_value_ops, subject gpu_trgm_ops) INCLUDE (id);
CREATE FUNCTION filtered(index regclass, filter jsonb) RETURNS text[] LANGUAGE sql
RETURN ARRAY(SELECT ROW(id)::text FROM gpu_search(index, '{invoice}', 100, filter) ORDER BY id);
SELECT filter, cardinality(found),
	found = rows_without_index(format('SELECT id FROM mail WHERE %s ORDER BY 1', condition)) AS same
FROM (VALUES
	('{"owner": "sales"}'::jsonb, $$owner = 'sales'$$),
	('{"owner": ["LEGAL", "Hr", "it"]}', $$owner IN ('LEGAL', 'Hr', 'it')$$),
	('{"owner": {"<>": ["sales", "HR"]}}', $$owner NOT IN ('sales', 'HR')$$),
	('{"owner": "it"}', $$owner = 'it'$$),
	('{"owner": null}', 'owner IS NULL')) filters(filter, condition), filtered('mail_body', filter) found;
SELECT filtered('mail_body', '{"subject": {"~~": "due%"}}');

-- The same for a collation, where the server has ICU.
DO $$
BEGIN
	IF NOT EXISTS (SELECT FROM pg_collation WHERE collprovider = 'i' AND collname = 'und-x-icu') THEN
		RETURN;
	END IF;
	CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
	CREATE TABLE items (id int, body text, shelf text COLLATE caseless, tags text[]);
	INSERT INTO items VALUES (1, 'invoice', 'top', '{b}'), (2, 'invoice', 'Top', '{A}'), (3, 'invoice', 'low', '{}');
	CREATE INDEX items_body ON items USING gpu (body, shelf COLLATE "C" gpu_value_ops, tags) INCLUDE (id);
	ASSERT filtered('items_body', '{"shelf": "TOP"}') = '{(1),(2)}';
	ASSERT rows_of($q$SELECT id, tags <#> '{a}'::text[] COLLATE caseless FROM items ORDER BY 2 LIMIT 1$q$) = '{"(2,-1)"}';
	ASSERT scans($q$SELECT id FROM items ORDER BY tags <#> '{a}'::text[] COLLATE "POSIX" LIMIT 1$q$) = 'GpuIndexRank';
END $$;

DROP SCHEMA inverted_planner CASCADE;
