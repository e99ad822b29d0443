-- Functions that read an index make the checks that a query on its table would get.
CREATE SCHEMA store_access;
SET search_path = store_access, public;
SET client_min_messages = warning;
CREATE ROLE regress_gpu_reader;
GRANT USAGE ON SCHEMA store_access TO regress_gpu_reader;

CREATE TABLE t (id int, next int, body text, name text, secret int);
INSERT INTO t SELECT n, n % 10 + 1, 'word w' || n, 'name' || n, n % 2 FROM generate_series(1, 10) n;
CREATE INDEX t_body ON t USING gpu (body) INCLUDE (id);
CREATE INDEX t_name ON t USING gpu (name gpu_trgm_ops);
CREATE INDEX t_values ON t USING gpu (id, next);
CREATE INDEX t_graph ON t USING gpu_graph (id, next);
CREATE TABLE open_edges AS SELECT id, next FROM t;
CREATE INDEX ON open_edges USING gpu_graph (id, next);
GRANT SELECT ON open_edges TO regress_gpu_reader;

CREATE FUNCTION outcome(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE 'SELECT count(*) FROM ' || query INTO result;
    RETURN result;
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;
CREATE VIEW calls AS SELECT split_part(call, '(', 1) AS function, outcome(call) FROM unnest(ARRAY[
    $$gpu_postings('t_body', '{word}')$$,
    $$gpu_posting_tids('t_body', '{word}')$$,
    $$gpu_search('t_body', '{word}', 20)$$,
    $$gpu_fuzzy('t_name', '{name1}', 1)$$,
    $$gpu_similar('t_values', ARRAY[(1, 1, 1, 3, 1)::gpu_probe], 20)$$,
    $$gpu_match('t_graph', '(a)->(b)') AS m(a bigint)$$,
    $$gpu_count('t', '(a)->(b)')$$,
    $$gpu_count('open_edges', '(a:2)->(b)', vertices => 't')$$,
    $$gpu_prewarm('t_body')$$,
    $$gpu_index_check('t_graph')$$,
    $$gpu_index_segments('t_body')$$]) call;
GRANT SELECT ON calls TO regress_gpu_reader;

-- The cache shows an index only to those who may read all of its table.
CREATE VIEW cached AS
    SELECT count(*) > 0 AS shown FROM gpu_index_resident WHERE index = 't_body'::regclass;
GRANT SELECT ON cached TO regress_gpu_reader;
SELECT gpu_prewarm('t_body') > 0 AS loaded;
TABLE cached;

-- No privilege, some of the columns, all of them.
SET ROLE regress_gpu_reader;
TABLE cached;
TABLE calls;
SELECT outcome($$(SELECT 'word'::text <#> gpu_query('t_body', 'word') AS s) x WHERE s < 0$$);
RESET ROLE;
GRANT SELECT (next, body, name) ON t TO regress_gpu_reader;
SET ROLE regress_gpu_reader;
TABLE calls;
SELECT outcome($$t WHERE body @@@ 'word'$$),
       outcome($$(SELECT body FROM t ORDER BY body <#> 'word' LIMIT 3) x$$);
RESET ROLE;
GRANT SELECT (id) ON t TO regress_gpu_reader;
SET ROLE regress_gpu_reader;
TABLE calls;
RESET ROLE;

-- An expression or a predicate reveals its columns too.
CREATE INDEX t_partial ON t USING gpu (body) WHERE secret = 1;
CREATE INDEX t_expression ON t USING gpu_graph (id, (secret + 1));
SET ROLE regress_gpu_reader;
SELECT outcome($$gpu_posting_tids('t_partial', '{word}')$$),
       outcome($$gpu_count('t_expression', '(a)->(b)')$$);
RESET ROLE;
DROP INDEX t_partial, t_expression;

-- Under row security all obey the policy, but for the functions that tell of the whole index.
GRANT SELECT ON t TO regress_gpu_reader;
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
CREATE POLICY low ON t USING (id <= 4);
PREPARE ranked AS SELECT count(*) FROM (SELECT id FROM t ORDER BY body <#> 'word' LIMIT 8) x;
PREPARE counted AS SELECT gpu_count('t', '(a)->(b)');
EXECUTE ranked;
EXECUTE counted;
SET ROLE regress_gpu_reader;
SET enable_seqscan = off;
TABLE cached;
TABLE calls;
EXECUTE ranked;
EXECUTE counted;
SELECT outcome($$(SELECT 'word'::text <#> gpu_query('t_body', 'word') AS s) x WHERE s < 0$$);
SELECT outcome($$t WHERE body @@@ 'word'$$) AS matching,
       outcome($$t WHERE name LIKE '%name%'$$) AS alike,
       outcome($$t a JOIN t b ON b.id = a.next JOIN t c ON c.id = b.next$$) AS paths;
SELECT id FROM t WHERE body @@@ 'w2 or w9';
RESET ROLE;
RESET enable_seqscan;

-- The owner is exempt unless row security is forced.
ALTER TABLE t OWNER TO regress_gpu_reader;
SET ROLE regress_gpu_reader;
SELECT outcome($$gpu_search('t_body', '{word}', 20)$$);
ALTER TABLE t FORCE ROW LEVEL SECURITY;
SELECT outcome($$gpu_search('t_body', '{word}', 20)$$);
RESET ROLE;

-- gpu_index_check evaluates expressions as the table's owner.
CREATE FUNCTION whose(body text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    RETURN body || (current_user = 'regress_gpu_reader');
END $$;
CREATE INDEX t_whose ON t USING gpu (whose(body));
SELECT gpu_index_check('t_whose');

-- The caller's search_path cannot choose what runs as the owner.
CREATE FUNCTION folded(body text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    RETURN lower(body);
END $$;
CREATE INDEX t_folded ON t USING gpu (folded(body));
CREATE FUNCTION lower(text) RETURNS text IMMUTABLE LANGUAGE sql RETURN 'other';
SET search_path = store_access, pg_catalog, public;
SELECT gpu_index_check('t_folded');
SET search_path = store_access, public;

-- A partitioned index has its parent's privileges.
CREATE TABLE parts (id int, body text) PARTITION BY HASH (id);
CREATE TABLE part0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE part1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parts SELECT id, body FROM t;
CREATE INDEX parts_body ON parts USING gpu (body);
GRANT SELECT ON parts TO regress_gpu_reader;
SET ROLE regress_gpu_reader;
SELECT leaf, rows FROM gpu_index_segments('parts_body');
SELECT gpu_index_check('parts_body');
SELECT gpu_index_check('part0_body_idx');
RESET ROLE;

-- Relations that cannot be read.
CREATE INDEX t_btree ON t (id);
CREATE INDEX parts_unfinished ON ONLY parts USING gpu (lower(body));
CREATE MATERIALIZED VIEW unfilled AS SELECT body FROM t WITH NO DATA;
CREATE INDEX unfilled_body ON unfilled USING gpu (body);
\set VERBOSITY sqlstate
CREATE INDEX CONCURRENTLY t_failed ON t USING gpu_graph (id, (1 / secret));
\set VERBOSITY default
SELECT name, outcome(format('gpu_index_check(%L)', name))
FROM unnest('{t, calls, t_btree, 1, t_failed, parts_unfinished, unfilled_body}'::text[]) name;
SELECT outcome($$gpu_postings('t_graph', '{word}')$$);
SELECT outcome($$gpu_count('t_failed', '(a)->(b)')$$);

-- An index on a parent does not hold the rows of its children.
CREATE TABLE child () INHERITS (open_edges);
INSERT INTO child VALUES (100, 101);
SELECT outcome($$gpu_match('open_edges', '(a)->(b)') AS m(a bigint)$$);
SELECT outcome($$gpu_match('open_edges_id_next_idx', '(a)->(b)') AS m(a bigint)$$);

DROP SCHEMA store_access CASCADE;
DROP ROLE regress_gpu_reader;
