-- Both access methods keep up with their table through every kind of change.
CREATE SCHEMA store;
SET search_path = store, public;
SET client_min_messages = warning;

CREATE FUNCTION rows_from(first int, last int) RETURNS TABLE (id int, next int, body text)
    LANGUAGE sql AS $$ SELECT n, n + 1, 'word w' || n % 10 FROM generate_series(first, last) n $$;

-- Checks the indexes t_body and t_graph, and counts the rows that the table and each of them has.
CREATE FUNCTION counts(OUT sound boolean, OUT in_table bigint, OUT in_text int, OUT in_graph bigint)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE $q$SELECT gpu_index_check('t_body') AND gpu_index_check('t_graph'),
        (SELECT count(*) FROM t), (SELECT cardinality(ids) FROM gpu_postings('t_body', '{word}')),
        gpu_count('t_graph', '(a)->(b)')$q$ INTO sound, in_table, in_text, in_graph;
END $$;
CREATE PROCEDURE create_indexes(predicate text DEFAULT '') LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'CREATE INDEX t_body ON t USING gpu (body) INCLUDE (id) ' || predicate;
    EXECUTE 'CREATE INDEX t_graph ON t USING gpu_graph (id, next) ' || predicate;
END $$;
CREATE FUNCTION shape(index regclass, OUT stored bigint, OUT dead numeric, OUT pending numeric)
LANGUAGE sql AS $$
    SELECT count(*) FILTER (WHERE NOT pending), sum(dead_rows), sum(rows) FILTER (WHERE pending)
    FROM gpu_index_segments(index) $$;

-- A temporary table's dead rows are held back by no other session.
CREATE TEMP TABLE t (id int, next int, body text, note int) WITH (fillfactor = 50);
CALL create_indexes();
SELECT * FROM counts();
INSERT INTO t SELECT * FROM rows_from(1, 1000);
SELECT * FROM counts(), shape('t_body');
VACUUM t;
SELECT * FROM counts(), shape('t_body');

-- Entries point at the roots of HOT chains, before and after pruning.
UPDATE t SET note = 1 WHERE id % 4 = 0;
UPDATE t SET note = 2 WHERE id % 8 = 0;
SELECT * FROM counts(), shape('t_body');
VACUUM t;
SELECT * FROM counts();
SELECT count(*) FROM gpu_posting_tids('t_body', '{word}') p JOIN t ON t.ctid = ANY (p.ctids);

-- New rows take the TIDs of vacuumed ones, and nothing of theirs.
CREATE TEMP TABLE gone AS SELECT ctid AS tid FROM t WHERE id % 10 = 1;
DELETE FROM t WHERE id % 10 = 1;
SELECT * FROM counts();
VACUUM t;
SELECT * FROM counts(), shape('t_graph');
INSERT INTO t SELECT n, NULL, 'fresh' FROM generate_series(2001, 2400) n;
SELECT count(*) > 0 AS reused FROM t JOIN gone ON t.ctid = gone.tid;
SELECT * FROM counts();
SELECT term, cardinality(ids) FROM gpu_postings('t_body', '{w1, fresh}');

-- A segment with many dead rows is rewritten, and one with none alive is dropped.
DELETE FROM t WHERE id > 500;
VACUUM t;
SELECT * FROM counts(), shape('t_body');
DELETE FROM t;
VACUUM t;
SELECT * FROM counts(), shape('t_body');
DROP TABLE t, gone;

-- Rollbacks, savepoints and a transaction's own rows, across flushes and merges.
SET gpu_index.pending_limit = '1kB';
CREATE TABLE t WITH (autovacuum_enabled = off) AS SELECT * FROM rows_from(1, 100);
CALL create_indexes();
BEGIN;
INSERT INTO t SELECT * FROM rows_from(101, 1000);
SAVEPOINT s;
DELETE FROM t WHERE id % 2 = 0;
SELECT * FROM counts();
ROLLBACK TO s;
SELECT * FROM counts();
ROLLBACK;
SELECT * FROM counts();

-- TRUNCATE keeps the file of a table that is new in its transaction.
BEGIN;
TRUNCATE t;
INSERT INTO t SELECT * FROM rows_from(1, 5);
SELECT * FROM counts();
SELECT pg_relation_filenode('t_body') AS file \gset
TRUNCATE t;
INSERT INTO t SELECT id, NULL, 'ward w1' FROM rows_from(1, 5);
SELECT pg_relation_filenode('t_body') = :file AS same_file, * FROM counts();
ROLLBACK;
SELECT * FROM counts();

-- Rewrites and rebuilds. Rows without terms or edges are rows all the same.
INSERT INTO t VALUES (NULL, NULL, NULL), (0, NULL, ''), (0, NULL, 'the');
REINDEX TABLE CONCURRENTLY t;
SELECT * FROM counts(), shape('t_body');
VACUUM FULL t;
ALTER TABLE t SET UNLOGGED;
INSERT INTO t SELECT * FROM rows_from(101, 200);
SELECT * FROM counts();
ALTER TABLE t SET LOGGED, ALTER id TYPE bigint;
SELECT * FROM counts();
RESET gpu_index.pending_limit;

-- Rows of many pages, and one too large for the log.
INSERT INTO t SELECT size, 1, 'word ' || (SELECT string_agg('x' || n, ' ') FROM generate_series(1, size) n)
FROM unnest(ARRAY[3000, 10000, 100000]) size;
SELECT * FROM counts(), shape('t_body');
SELECT * FROM gpu_postings('t_body', '{x3000, x10000, x100000}');
DROP TABLE t;

-- Partial and expression indexes.
CREATE TABLE t AS SELECT * FROM rows_from(1, 100);
CALL create_indexes('WHERE id % 2 = 0');
CREATE INDEX t_reversed ON t USING gpu (reverse(body)) INCLUDE (id);
CREATE INDEX t_folded ON t USING gpu_graph ((id % 10), (next % 10));
UPDATE t SET id = id + 1001 WHERE id <= 11;
SELECT * FROM counts();
SELECT gpu_index_check('t_reversed'), cardinality(ids) FROM gpu_postings('t_reversed', '{drow}');
SELECT gpu_index_check('t_folded'), gpu_count('t_folded', '(a)->(b)');
DROP TABLE t;

-- Builds that spill, alone and with workers, end in one segment and no spare block.
CREATE TABLE t WITH (autovacuum_enabled = off) AS
    SELECT id, next, body || ' x' || id AS body FROM rows_from(1, 60000);
SET maintenance_work_mem = '1MB';
SET max_parallel_maintenance_workers = 0;
CALL create_indexes();
SELECT * FROM counts(), shape('t_body');
SET maintenance_work_mem = '6MB';
SET max_parallel_maintenance_workers = 2;
ALTER TABLE t SET (parallel_workers = 2);
REINDEX INDEX t_body;
REINDEX INDEX CONCURRENTLY t_graph;
SET gpu_index.backend_cache = 0;
SELECT * FROM counts(), shape('t_graph');
-- A segment that several processes write may need a third other block, for its extents.
SELECT pg_relation_size(leaf) / 8192 - ceil(bytes / 8144.0) IN (2, 3) AS wastes_no_block
FROM gpu_index_segments('t_body');

-- Merges in parts: by workers, and by one process with the least memory and hundreds of runs.
CREATE TABLE links AS SELECT md5(n::text)::uuid AS src, md5(nullif(n % 997, 0)::text)::uuid AS dst,
    ARRAY[n % 7, n] AS tags FROM generate_series(1, 150000) n;
ALTER TABLE links SET (parallel_workers = 2);
CREATE INDEX links_shared ON links USING gpu_graph (src, dst);
CREATE INDEX links_tags ON links USING gpu (tags);
SELECT min_val AS least_memory FROM pg_settings WHERE name = 'maintenance_work_mem' \gset
SET maintenance_work_mem = :least_memory;
CREATE INDEX links_alone ON links USING gpu_graph (src, dst);
RESET maintenance_work_mem;
SELECT index, gpu_index_check(index), stored
FROM unnest('{links_shared, links_tags, links_alone}'::regclass[]) index, shape(index);

-- One process fails while the others wait for it, and then no worker is to be had.
\set VERBOSITY terse
CREATE INDEX ON links USING gpu_graph ((1 / (tags[2] - 149999)), (tags[1]));
\set VERBOSITY default
SET max_parallel_workers = 0;
REINDEX INDEX links_tags;
RESET max_parallel_workers;
SELECT gpu_index_check('links_tags');

-- A build shows its progress.
CREATE FUNCTION spy(body text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
DECLARE
    progress record;
BEGIN
    IF body = 'word w0 x60000' THEN
        SELECT * INTO progress FROM pg_catalog.pg_stat_progress_create_index
        WHERE pid = pg_catalog.pg_backend_pid();
        RAISE WARNING '%, under way: %', progress.phase,
            progress.blocks_done BETWEEN 1 AND progress.blocks_total - 1;
    END IF;
    RETURN '';
END $$;
CREATE INDEX ON t USING gpu (spy(body));

DROP SCHEMA store CASCADE;
