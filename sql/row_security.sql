-- Under a policy, every statement gives what it gives on a copy that has only the permitted rows.
CREATE SCHEMA row_security;
SET search_path = row_security, public;
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/sql/support/ranking.sql
\set ECHO all
SET jit = off;
SET client_min_messages = warning;
CREATE ROLE regress_tenant;
CREATE SCHEMA permitted AUTHORIZATION regress_tenant;
GRANT USAGE ON SCHEMA row_security TO regress_tenant;
ALTER DEFAULT PRIVILEGES IN SCHEMA row_security GRANT ALL ON TABLES TO regress_tenant;

-- Enough rows for a segment whose counts are shared. Only tenant 3 has the word "indiscreet".
CREATE TABLE docs WITH (fillfactor = 80, autovacuum_enabled = off) AS
SELECT id + 1000 * copy AS id, title, (id + copy) % 5 AS tenant, category, tag, flag,
	body || CASE (id + copy) % 5 WHEN 3 THEN ' indiscreet' ELSE '' END AS body,
	ARRAY[id % 7, copy] AS readers, id % 13 AS secret, id % 97 AS src, (id * 7 + copy) % 201 AS dst,
	ARRAY[chance(id, copy), chance(copy, id), 1]::real[] AS point
FROM made_up, generate_series(0, 4) copy;
CREATE TABLE parts (LIKE docs) PARTITION BY RANGE (id);
CREATE TABLE early PARTITION OF parts FOR VALUES FROM (0) TO (400);
CREATE TABLE late (point real[], dst int, src int, secret int, readers int[], body text, flag boolean, tag text,
	category int, tenant int, title text, id int);
ALTER TABLE parts ATTACH PARTITION late DEFAULT;
INSERT INTO parts SELECT * FROM docs WHERE id < 900;
CREATE TABLE members AS SELECT * FROM (VALUES ('ann', 1), ('ann', 2), ('bob', 3)) _(name, tenant);
CREATE FUNCTION is_admin() RETURNS boolean STABLE LANGUAGE plpgsql AS
	$$BEGIN RETURN current_setting('app.name') = 'root'; END$$;

CREATE FUNCTION is_member(int) RETURNS boolean STABLE LANGUAGE plpgsql AS
	$$BEGIN RETURN EXISTS (SELECT FROM members WHERE tenant = $1 AND name = current_setting('app.name')); END$$;

CREATE PROCEDURE add_indexes() LANGUAGE sql AS $$
	CREATE INDEX docs_text ON docs USING gpu (body, tenant, category, tag gpu_value_ops, flag, readers) INCLUDE (id);
	CREATE INDEX docs_title ON docs USING gpu (title, tenant) INCLUDE (id);
	CREATE INDEX docs_names ON docs USING gpu (title gpu_trgm_ops, tenant) INCLUDE (id);
	CREATE INDEX docs_values ON docs USING gpu (category, tenant);
	CREATE INDEX docs_points ON docs USING gpu (point gpu_euclidean_ops, tenant) INCLUDE (id);
	CREATE INDEX docs_graph ON docs USING gpu_graph (src, dst, tag) INCLUDE (tenant, category, flag);
	CREATE INDEX parts_text ON parts USING gpu (body, tenant, category, tag gpu_value_ops, flag, readers) INCLUDE (id);
	CREATE INDEX parts_graph ON parts USING gpu_graph (src, dst) INCLUDE (tag, tenant, category, flag);
$$;
CALL add_indexes();
VACUUM ANALYZE docs, parts, members;
ALTER TABLE docs ENABLE ROW LEVEL SECURITY;
ALTER TABLE parts ENABLE ROW LEVEL SECURITY;
CREATE POLICY reading ON docs FOR SELECT USING (true);
CREATE POLICY reading ON parts FOR SELECT USING (true);

CREATE TABLE statements AS
SELECT replace(statement, 'TABLE', name) AS statement FROM unnest('{docs,parts}'::text[]) name, unnest(ARRAY[
	$$SELECT id FROM TABLE WHERE body @@@ 'cat or indiscreet'$$,
	$$SELECT id, title FROM TABLE WHERE body @@@ 'hash -dog' AND secret > 3$$,
	$$SELECT count(*) FROM TABLE WHERE body @@@ 'cat or dog'$$,
	$$SELECT count(*) FROM TABLE$$,
	$$SELECT category, count(*), max(id) FROM TABLE WHERE body @@@ 'dog' AND tenant <> 2 GROUP BY 1$$,
	$$SELECT count(*) FROM TABLE WHERE body @@@ 'dog' AND upper(tag) = 'TAG1'$$,
	$$SELECT id, body <#> 'cat joins indiscreet' FROM TABLE ORDER BY 2, 1 LIMIT 12$$,
	$$SELECT id, body <#> 'indi:*'::tsquery FROM TABLE WHERE flag ORDER BY 2, 1 LIMIT 12$$,
	$$SELECT id, body <#> gpu_all('indiscret fas', typos => 1, prefix => true) FROM TABLE ORDER BY 2, 1 LIMIT 5$$,
	$$SELECT id FROM TABLE WHERE body @@@ 'fast' ORDER BY category DESC, id LIMIT 7$$,
	$$SELECT id, count(*) OVER () FROM TABLE WHERE body @@@ 'dog' ORDER BY (body <#> 'dog') * (2 + tenant), id LIMIT 4$$,
	$$SELECT DISTINCT ON (category) category, id FROM TABLE WHERE body @@@ 'dog' ORDER BY 1, body <#> 'dog', id$$,
	$$SELECT id, body <#> 'w250' FROM TABLE ORDER BY 2, 1 LIMIT 90$$,
	$$SELECT id, body <#> 'hash cat' FROM TABLE WHERE id + 0 BETWEEN 390 AND 420$$,
	$$SELECT 'cat and dog' <#> gpu_query('TABLE_text', 'cat indiscreet')$$,
	$$SELECT word, (SELECT count(*) FROM TABLE WHERE body @@@ word) FROM unnest('{hash,indiscreet}'::text[]) word$$,
	$$SELECT query_no, score FROM gpu_search('TABLE_text', '{cat dog,indiscreet}', 9, '{"category": [1, 2]}')$$,
	$$SELECT s.* FROM unnest('{indiscret,indexs,w25}'::text[]) typed, gpu_suggest('TABLE_text', typed, 4) s$$,
	$$SELECT id FROM TABLE ORDER BY body <#> gpu_more_like('TABLE_text', 'indiscreet cats join w7 w90 w200', 3), id LIMIT 5$$,
	$$SELECT * FROM gpu_postings('TABLE_text', '{cat,indiscreet,"hash tables"}')$$,
	$$SELECT gpu_count('TABLE', '(a)->(b)->(c)->(a)'), gpu_count('TABLE', '(a)-[*]->(b)', bind => '{"a": 3}')$$,
	$$SELECT * FROM gpu_match('TABLE', '(a)->(b)<-(c)', bind => '{"a": 11}') AS m(b int, c int)$$,
	$$SELECT * FROM gpu_match('TABLE', '(a)-[*0..1]->(b)', bind => '{"a": [4, 153, 180]}') AS m(a int, b int)$$,
	$$SELECT b, (r).id FROM gpu_match('TABLE', '(a)-[r]->(b)', mode => 'cypher', bind => '{"a": 11}') AS m(b int, r TABLE)$$,
	$$WITH RECURSIVE r(n) AS (SELECT 3 UNION SELECT dst FROM r JOIN TABLE ON src = n) SELECT count(*) FROM r$$,
	$$SELECT count(*) FROM TABLE a JOIN TABLE b ON b.src = a.dst AND b.dst = a.src$$,
	$$SELECT * FROM gpu_components('TABLE') AS c(id int, component int)$$]) statement
UNION ALL VALUES
	($$SELECT id, (body <#> 'cat') + (title <#> 'dog') FROM docs ORDER BY 2, 1 LIMIT 10$$),
	($$SELECT id, (title, body) <#> 'dog indiscreet' FROM docs WHERE (title, body) @@@ 'dog cat' ORDER BY 2, 1 LIMIT 9$$),
	($$SELECT id FROM docs WHERE title LIKE '%ash tab%'$$),
	($$SELECT id FROM docs ORDER BY gpu_euclidean_distance(point, '{0.5,0.5,1}') LIMIT 8$$),
	($$SELECT id, distance FROM gpu_nearest('docs_points', '{{0,0,0},{1,1,1}}'::real[], 6)$$),
	($$SELECT distance FROM gpu_fuzzy('docs_names', '{hash tobles dog}', 20)$$),
	($$SELECT id, score FROM gpu_similar('docs_text', ARRAY[(1, 2, 3, 3, 1), (1, 3, 4, 4, 2)]::gpu_probe[], 5000)$$),
	($$SELECT gpu_probes_covering('docs_values', '{5,3}', 0.3)$$);

CREATE FUNCTION result(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	result text;
BEGIN
	EXECUTE format('SELECT string_agg(r::text, $1 ORDER BY r::text) FROM (%s) r', statement) INTO result USING ' ';
	RETURN result;
END $$;

CREATE FUNCTION method(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	plan jsonb;
BEGIN
	EXECUTE 'EXPLAIN (ANALYZE, FORMAT json) ' || statement INTO plan;
	RETURN (SELECT string_agg(DISTINCT format('%s, %s', node ->> 'Custom Plan Provider', node ->> 'Row Security'), '; ')
		FROM jsonb_path_query(plan, 'strict $.** ? (exists (@."Row Security"))') node);
END $$;

-- Sets a policy, and tells how many rows it passes, how it is applied, and which statements differ.
CREATE FUNCTION under(policy text, OUT rows bigint, OUT method text, OUT differing text) LANGUAGE plpgsql
SET search_path = row_security, public SET role = none AS $$
DECLARE
	queries text[] := ARRAY(TABLE statements);
	found text[];
BEGIN
	EXECUTE format('ALTER POLICY reading ON docs USING (%s)', replace(policy, 'TABLE', 'docs'));
	EXECUTE format('ALTER POLICY reading ON parts USING (%s)', replace(policy, 'TABLE', 'parts'));
	SET LOCAL ROLE regress_tenant;
	method := method($q$SELECT id FROM docs ORDER BY body <#> 'cat' LIMIT 5$q$);
	found := ARRAY(SELECT result(query) FROM unnest(queries) query);
	CREATE TABLE permitted.docs AS TABLE docs;
	CREATE TABLE permitted.parts AS TABLE parts;
	SET LOCAL search_path = permitted, row_security, public;
	CALL add_indexes();
	SELECT count(*) INTO rows FROM docs;
	SELECT string_agg(query, E'\n') INTO differing
	FROM unnest(queries, found) _(query, result) WHERE result(query) IS DISTINCT FROM result;
	DROP TABLE permitted.docs, permitted.parts;
END $$;

SET app.tenant = 1;
SET app.name = 'ann';
SELECT policy, (under).* FROM unnest(ARRAY[
	$$false$$,
	$$tenant = current_setting('app.tenant')::int$$,
	$$tenant = current_setting('app.missing', true)::int$$,
	$$is_admin() OR (flag AND category IS NOT NULL AND tag <> 'tag0')$$,
	$$tenant IN (SELECT tenant FROM members WHERE name = current_setting('app.name'))$$,
	$$readers && '{5,6}' AND NOT flag$$,
	$$tenant = 2 OR (flag AND category = 1)$$,
	$$6 = ANY (readers) OR (tag = 'tag1' AND (category IS NULL OR flag IS TRUE)) OR tenant = NULL$$,
	$$is_member(tenant)$$,
	$$flag OR (is_member(tenant) AND tag = 'tag1')$$,
	$$coalesce(category, 1) % 3 = 1 AND (upper(tag) = 'TAG1' OR length(tag) > 9)$$,
	$$tenant = 0 OR 2 / tenant = 1$$,
	$$is_member(tenant) OR category % 2 = 0$$,
	$$tenant = 2 OR secret < 3$$,
	$$id % 701 < 3$$,
	$$secret < 0$$,
	$$EXISTS (SELECT FROM members WHERE members.tenant = TABLE.tenant AND name = 'bob')$$,
	$$EXISTS (SELECT FROM members WHERE true AND (name = 'bob' AND TABLE.tenant = members.tenant))$$,
	$$EXISTS (SELECT FROM members WHERE TABLE.category > members.tenant * 3)$$,
	$$EXISTS (SELECT FROM members WHERE members.tenant = TABLE.tenant AND TABLE.flag)$$]) policy, under(policy);
SET app.name = 'root';
SELECT * FROM under($$is_admin() OR tenant = 0$$);
SET app.name = 'ann';

-- Counts that were made for one tenant are corrected for that tenant's changes, and serve no other.
CREATE FUNCTION change(seed int, policy text) RETURNS text LANGUAGE sql AS $$
	UPDATE docs SET tenant = (tenant + 1) % 5 WHERE id % 211 = seed;
	UPDATE docs SET secret = secret + 1 WHERE id % 97 = seed;
	DELETE FROM docs WHERE id % 223 = seed;
	INSERT INTO docs SELECT id + 10000 * seed, title, tenant, category, tag, flag, 'cat ' || body, readers, secret, dst, src
	FROM docs WHERE id % 199 = seed AND id < 10000;
	UPDATE parts SET id = id + 5000, body = 'cat joins' WHERE id % 67 = seed AND id < 400;
	SELECT policy;
$$;
SELECT policy, (under).*
FROM unnest(ARRAY['tenant = 1', 'tenant = 1', 'tenant = 1 OR flag', 'tenant = 1 OR flag', 'secret < 3',
	'is_member(tenant)'])
	WITH ORDINALITY _(policy, seed), under(change(seed::int, policy));
SELECT under($$tenant = 2$$), under($$tenant = current_setting('app.tenant')::int$$);

-- With so long a list, a batch and the count of its words each take several requests.
\set batch 'SELECT result($$SELECT * FROM gpu_search(''docs_text'', ''{cat dog fast,hash,w7}'', 3)$$)'
ALTER POLICY reading ON docs USING (tenant IN (0, 1));
SET ROLE regress_tenant;
:batch \gset
RESET ROLE;
ALTER POLICY reading ON docs USING (tenant IN (SELECT generate_series(-140000, 1)));
SET ROLE regress_tenant;
:batch = :'result' AS alike;
RESET ROLE;

-- A condition that is tested once for each value does not meet those of dead rows.
INSERT INTO docs (id, tenant) VALUES (0, 9);
DELETE FROM docs WHERE id = 0;
SELECT * FROM under($$is_member(tenant * 9 / (9 - tenant))$$);
ALTER POLICY reading ON docs USING (tenant = current_setting('app.tenant')::int);
ALTER POLICY reading ON parts USING (tenant = current_setting('app.tenant')::int);

-- The index finds, counts and groups under the policy, and a prepared plan follows the setting.
SET ROLE regress_tenant;
SELECT method(statement) FROM unnest(ARRAY[
	$$SELECT id FROM docs WHERE body @@@ 'hash'$$,
	$$SELECT count(*) FROM docs$$,
	$$SELECT category, count(*) FROM parts WHERE body @@@ 'hash' GROUP BY 1$$]) statement;
SET plan_cache_mode = force_generic_plan;
PREPARE counted(text) AS
SELECT count(*), (SELECT count(*) FROM docs WHERE body ~ $1) AS expected FROM docs WHERE body @@@ $1;
SET app.tenant = 3;
EXECUTE counted('indiscreet');
SET app.tenant = 0;
EXECUTE counted('indiscreet');
RESET plan_cache_mode;

-- So do expressions of PL/pgSQL, which keep their state while a setting changes.
CREATE FUNCTION permitted.each_tenant() RETURNS SETOF boolean LANGUAGE plpgsql AS $$
DECLARE
	edges bigint;
	score float8;
BEGIN
	FOR t IN 1 .. 3 LOOP
		PERFORM set_config('app.tenant', t::text, true);
		edges := gpu_count('docs', '(a)->(b)');
		score := 'cat'::text <#> gpu_query('docs_text', 'cat');
		RETURN NEXT edges = (SELECT count(DISTINCT (src, dst)) FROM docs WHERE src <> dst)
			AND score = (SELECT 'cat'::text <#> gpu_query('docs_text', 'cat'));
	END LOOP;
END $$;
SELECT permitted.each_tenant();

-- No figure or error tells a hidden word from one that no row has.
CREATE FUNCTION permitted.explained(statement text, word text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	plan jsonb;
BEGIN
	EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, TIMING off, SUMMARY off, FORMAT json) ' || format(statement, word) INTO plan;
	RETURN replace((plan -> 0 -> 'Plan')::text, word, '');
END $$;
RESET ROLE;
INSERT INTO docs (id, tenant, body, tag, src, dst)
SELECT -n, 3, 'xylophon', 'a hidden &', 777, n FROM generate_series(1, 3000) n;
VACUUM docs;
SET ROLE regress_tenant;
SELECT count(permitted.explained(statement, unheard)),
	bool_and(permitted.explained(statement, hidden) = permitted.explained(statement, unheard)) AS alike
FROM (VALUES
	($$SELECT title FROM docs WHERE body @@@ '%s' AND secret = 99$$, 'xylophon', 'xylograf'),
	($$SELECT tag, count(*) FROM docs WHERE body @@@ '%s' GROUP BY 1$$, 'xylophon', 'xylograf'),
	($$SELECT id FROM docs ORDER BY body <#> '%s' LIMIT 3$$, 'xylophon', 'xylograf'),
	($$SELECT * FROM gpu_search('docs_text', '{%s}')$$, 'xylophon', 'xylograf'),
	($$SELECT * FROM gpu_match('docs', '(a)->(b)', bind => '{"a": %s}') AS m(b int)$$, '777', '778')
) _(statement, hidden, unheard);
SELECT count(*) FROM docs WHERE body @@@ 'cat' AND to_tsquery('simple', tag) = 'none';
\set VERBOSITY terse
SELECT * FROM gpu_index_segments('docs_text');

-- Writes and row locks obey their own policies too.
RESET ROLE;
CREATE POLICY writing ON docs FOR UPDATE USING (flag);
SET ROLE regress_tenant;
SELECT count(*) FILTER (WHERE flag) AS writable FROM docs WHERE to_tsvector('english', body) @@ 'hash' \gset
SELECT count(*) = :writable AS locked FROM (SELECT FROM docs WHERE body @@@ 'hash' FOR UPDATE) _;
WITH changed AS (UPDATE docs SET secret = 0 WHERE body @@@ 'hash' RETURNING 1)
SELECT count(*) = :writable AS changed FROM changed;

-- A view is read under its owner's policy, and a parent's covers the indexes of its partitions.
RESET ROLE;
CREATE VIEW everything AS TABLE docs;
CREATE VIEW lent AS TABLE docs;
ALTER VIEW lent OWNER TO regress_tenant;
\set best 'SELECT min(body <#> ''cat'') FROM'
:best docs \gset whole_
:best lent \gset lent_
DROP INDEX parts_text;
CREATE INDEX ON early USING gpu (body, tenant);
CREATE INDEX ON late USING gpu (body);
SET ROLE regress_tenant;
SELECT (:best everything) = :whole_min AS whole, (:best docs) = :lent_min AS lent, :whole_min <> :lent_min AS differ;
SELECT abs((:best parts) + (SELECT max(score) FROM bm25('SELECT id, body FROM parts', '{cat}'))) < 1e-5 AS parent;

-- Ranking neither reads nor locks the partitions that the policy rules out.
RESET ROLE;
CREATE INDEX ON parts USING gpu (body, id);
ALTER POLICY reading ON parts USING (id BETWEEN 0 AND (SELECT 100 + current_setting('app.tenant')::int));
SET ROLE regress_tenant;
SELECT abs((:best parts) + (SELECT max(score) FROM bm25('SELECT id, body FROM parts', '{cat}'))) < 1e-5 AS pruned;
BEGIN;
SELECT (:best parts WHERE id BETWEEN 0 AND 399) < 0 AS scored;
SELECT relname FROM pg_locks JOIN pg_class ON oid = relation
WHERE pid = pg_backend_pid() AND relname IN ('early', 'late');
COMMIT;

-- A policy cannot rank its own table, since the statistics would depend on it.
RESET ROLE;
ALTER POLICY reading ON docs USING (body <#> 'cat' < 0);
SET ROLE regress_tenant;
SELECT count(*) FROM docs;

RESET ROLE;
DROP SCHEMA row_security CASCADE;
DROP OWNED BY regress_tenant;
DROP ROLE regress_tenant;
