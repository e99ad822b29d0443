-- No result, error or figure of EXPLAIN changes when the hidden rows do.
CREATE SCHEMA row_security_figures;
SET search_path = row_security_figures, public;
SET jit = off;
SET enable_seqscan = off;
SET client_min_messages = warning;
CREATE EXTENSION pg_trgm SCHEMA row_security_figures;
CREATE ROLE regress_watcher;
GRANT USAGE ON SCHEMA row_security_figures TO regress_watcher;

CREATE TABLE docs WITH (autovacuum_enabled = off) AS
SELECT id, 1 AS tenant, 1 AS secret, 'name ' || id % 91 AS title, 'tag' || id % 7 AS tag, id % 11 AS category,
	(ARRAY['connected cats', 'running dogs', 'cat food'])[1 + id % 3] || repeat(' pad', id % 4) AS body,
	id::bigint * 7919 % 1000 AS pay, id % 13 * 1.5 AS price, id % 17 / 3::float8 AS share, ARRAY[id % 5] AS tags,
	ARRAY[id % 10, id % 7, 1]::real[] AS point, id % 97 AS src, id * 7 % 101 AS dst
FROM generate_series(1, 1500) id;
CREATE TABLE labels WITH (autovacuum_enabled = off) AS SELECT tenant, secret, tag FROM docs;
CREATE INDEX docs_text ON docs USING gpu (body, tenant, tag gpu_value_ops, category, pay, price, share, tags)
	INCLUDE (id);
CREATE INDEX ON docs USING gpu (title gpu_trgm_ops, tenant) INCLUDE (id);
CREATE INDEX docs_points ON docs USING gpu (point gpu_euclidean_ops, tenant) INCLUDE (id);
CREATE INDEX ON docs USING gpu_graph (src, dst) INCLUDE (share);
CREATE INDEX ON labels USING gpu (tag gpu_value_ops, tenant);
VACUUM ANALYZE docs, labels;
ALTER TABLE docs ENABLE ROW LEVEL SECURITY;
ALTER TABLE labels ENABLE ROW LEVEL SECURITY;
CREATE POLICY reading ON docs USING (true);
CREATE POLICY reading ON labels USING (tenant = 1);
GRANT SELECT ON docs, labels TO regress_watcher;

CREATE VIEW statements AS SELECT * FROM unnest(ARRAY['tenant = 1', 'tenant % 2 = 1', 'secret = 1']) policy,
unnest(ARRAY[
	$$SELECT * FROM gpu_suggest('docs_text', 'connectoins')$$,
	$$SELECT id FROM docs WHERE body @@@ gpu_all('connectoins', typos => 1)$$,
	$$SELECT id, body <#> gpu_any('runnr cat', typos => 1, prefix => true) FROM docs ORDER BY 2, 1 LIMIT 5$$,
	$$SELECT gpu_statistics('docs_text', 'cat runner')$$,
	$$SELECT id FROM docs WHERE (category, pay) > (3, 500) ORDER BY category, pay, id LIMIT 5$$,
	$$SELECT id FROM docs
	  ORDER BY category, CASE WHEN pay > 5000 THEN pay ELSE 0 END, id LIMIT 5$$,
	$$SELECT id FROM docs ORDER BY tenant, tag COLLATE "C" DESC, id LIMIT 5$$,
	$$SELECT id FROM docs ORDER BY category * 1000, price, id LIMIT 5$$,
	$$SELECT id FROM docs ORDER BY -(body <#> 'cat') DESC, id LIMIT 5$$,
	$$SELECT DISTINCT ON (category) id FROM docs WHERE body @@@ 'cat' ORDER BY category, body <#> 'cat', pay, id$$,
	$$SELECT price, sum(pay * 1000), max(share), count(DISTINCT tag) FROM docs GROUP BY 1$$,
	$$SELECT element, count(*) FROM docs, unnest(tags) element GROUP BY 1$$,
	$$SELECT count(*) FROM labels WHERE tag IS NULL OR tag > 'tag3'$$,
	format('SELECT id FROM docs ORDER BY title <-> %L LIMIT 5',
		(SELECT 'name ' || string_agg(sha256(n::text::bytea)::text, ' ') FROM generate_series(1, 8) n)),
	$$SELECT id, distance FROM gpu_nearest('docs_points', '{{0,0,0}}'::real[], 6)$$,
	$$SELECT id, distance FROM gpu_nearest('docs_points', '{{0,0}}'::real[], 6)$$,
	$$SELECT * FROM gpu_shortest_paths('docs', 1, weight => 'share')$$,
	$$SELECT * FROM gpu_pagerank('docs', seeds => '[1, 300]') AS r(id int, rank float8)$$]) statement;

CREATE FUNCTION outcome(policy text, statement text, OUT result text, OUT plan text) LANGUAGE plpgsql
SET role = none AS $$
BEGIN
	EXECUTE format('ALTER POLICY reading ON docs USING (%s)', policy);
	SET LOCAL ROLE regress_watcher;
	EXECUTE format('SELECT string_agg(r::text, $1 ORDER BY r::text) FROM (%s) r', statement) INTO result USING ' ';
	EXECUTE 'EXPLAIN (ANALYZE, BUFFERS off, COSTS off, TIMING off, SUMMARY off, FORMAT json) ' || statement INTO plan;
END $$;
CREATE TABLE earlier AS SELECT * FROM statements, outcome(policy, statement);

-- The keys rank closely enough that few rows are read.
SELECT policy, max(substring(plan FROM '"Heap Fetches": (\d+)')::int) < 50 AS few
FROM earlier WHERE statement ~ 'pay, id LIMIT|<->' GROUP BY 1 ORDER BY 1;

INSERT INTO docs
SELECT -n, 2, 2, (SELECT string_agg(sha256(m::text::bytea)::text, ' ') FROM generate_series(1, 1000) m WHERE n = 1),
	'a' || n, (n - 30) * 70000000, CASE WHEN n % 9 > 0 THEN 'connections runner catamaran' END,
	(n - 30) * 300000000000000000, (ARRAY['NaN', 1.50000, 1e300])[n % 4],
	('{NaN,-0,-1,1e308}'::float8[])[n % 5], ARRAY[1, NULL], array_fill(n::real, ARRAY[2 + n % 2]), n + 270, n
FROM generate_series(1, 60) n;
INSERT INTO labels SELECT 2, 2, 'a' || n FROM generate_series(1, 66000) n;
VACUUM docs, labels;
SELECT policy, statement, later.* FROM earlier, outcome(policy, statement) later
WHERE (earlier.result, earlier.plan) IS DISTINCT FROM (later.result, later.plan);

-- Nor does a cost or an estimate, but for the table's size and what ANALYZE has sampled. Those two
-- steer the plans of a B-tree alike. The owner's estimates do follow the index.
CREATE FUNCTION estimates(reader text) RETURNS TABLE (policy text, statement text, plan text)
LANGUAGE plpgsql SET role = none AS $$
BEGIN
	FOR policy, statement IN SELECT * FROM statements UNION ALL SELECT DISTINCT s.policy, unnest(ARRAY[
		'SELECT id FROM docs WHERE body @@@ ''rat'' ORDER BY body <#> ''rat'' LIMIT 5',
		'SELECT tag, count(*) FROM docs WHERE body @@@ gpu_any(''ra'', prefix => true) GROUP BY 1',
		'SELECT count(*) FROM docs a JOIN docs b ON a.dst = b.src WHERE a.body @@@ ''rat''',
		'SELECT id FROM docs WHERE title LIKE ''%rat%'' AND upper(tag) = ''RAT'' '])
		FROM statements s
	LOOP
		RESET ROLE;
		EXECUTE format('ALTER POLICY reading ON docs USING (%s)', policy);
		PERFORM set_config('role', reader, true);
		EXECUTE 'EXPLAIN (FORMAT json) ' || statement INTO plan;
		RETURN NEXT;
	END LOOP;
END $$;
CREATE TABLE visible AS SELECT * FROM docs WHERE tenant = 1;
CREATE PROCEDURE hide(word text, kinds int) LANGUAGE sql AS $$
	TRUNCATE docs;
	INSERT INTO docs TABLE visible;
	INSERT INTO docs (id, tenant, secret, title, tag, body, src, dst)
	SELECT -n, 2, 2, word, to_hex(256 + n % kinds), word, n % kinds, 1 FROM generate_series(1, 3000) n;
	REINDEX TABLE docs;
$$;
CALL hide('owl', 1);
CREATE TABLE estimated AS SELECT * FROM unnest('{regress_watcher,none}'::text[]) reader, estimates(reader);
CALL hide('rat', 3000);
SELECT reader, bool_or(estimated.plan <> later.plan) AS differ
FROM estimated JOIN (SELECT * FROM unnest('{regress_watcher,none}'::text[]) reader, estimates(reader)) later
	USING (reader, policy, statement)
GROUP BY 1 ORDER BY 1;

DROP SCHEMA row_security_figures CASCADE;
DROP ROLE regress_watcher;
