-- Scores and estimates tell nothing about text that the user may not read.
CREATE SCHEMA text_privileges;
SET search_path = text_privileges, public;
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/sql/support/ranking.sql
\set ECHO all

CREATE TABLE docs AS TABLE made_up;
CREATE INDEX docs_text ON docs USING gpu (title, body, category) INCLUDE (id);
VACUUM ANALYZE docs;
CREATE VIEW plain AS SELECT id, body FROM docs;
CREATE VIEW barrier WITH (security_barrier) AS SELECT id, body FROM docs WHERE flag;
CREATE VIEW scored AS SELECT id, body <#> gpu_query('text_privileges.docs_text', 'cat') AS score FROM docs;
CREATE ROLE regress_text_reader;
GRANT USAGE ON SCHEMA text_privileges TO regress_text_reader;
GRANT SELECT ON plain, barrier, scored TO regress_text_reader;

-- A view lends its owner's rights, but a security barrier does not lend the statistics.
SET ROLE regress_text_reader;
SELECT count(*) FROM docs WHERE body @@@ 'cat';
SELECT id FROM plain ORDER BY body <#> 'cat', id LIMIT 1;
SELECT id FROM scored ORDER BY score, id LIMIT 1;
SELECT count(*) FROM barrier WHERE body @@@ 'cat';
\set VERBOSITY sqlstate
SELECT id FROM barrier ORDER BY body <#> 'cat' LIMIT 1;
SELECT 'cat' <#> gpu_query('docs_text', 'cat');
SELECT 'cat' <#> 'english@docs_text: cat'::gpu_query;
SELECT body <#> 'cat', 'cat' <#> gpu_query('docs_text', 'cat') FROM plain LIMIT 1;
SELECT * FROM gpu_search('docs_text', '{cat}');

-- Nor does it lend them to a statement that writes through it.
RESET ROLE;
GRANT INSERT, UPDATE, DELETE ON plain, barrier TO regress_text_reader;
SET ROLE regress_text_reader;
INSERT INTO barrier VALUES (0, 'cat') RETURNING body <#> body;
INSERT INTO barrier VALUES (0, 'cat') RETURNING (SELECT body <#> gpu_query('docs_text', body));
WITH added AS (INSERT INTO barrier VALUES (0, 'cat') RETURNING body) SELECT body <#> body FROM added;
UPDATE barrier SET id = id RETURNING body <#> 'cat';
DELETE FROM barrier WHERE body <#> 'cat' < 0;
BEGIN;
INSERT INTO plain VALUES (0, 'cat') RETURNING body <#> body < 0 AS scored;
ROLLBACK;

-- Nor do its rules.
RESET ROLE;
BEGIN;
CREATE RULE adding AS ON INSERT TO barrier DO INSTEAD
INSERT INTO docs (id, body) SELECT new.id, new.body RETURNING docs.id, docs.body;
CREATE RULE removing AS ON DELETE TO barrier DO INSTEAD
INSERT INTO docs (id, body) SELECT -old.id, old.body RETURNING docs.id, docs.body;
CREATE RULE changing AS ON UPDATE TO barrier DO INSTEAD
UPDATE docs SET flag = true FROM (TABLE docs) d WHERE docs.id = old.id AND d.id = old.id RETURNING d.id, d.body;
SET ROLE regress_text_reader;
\set ON_ERROR_ROLLBACK on
INSERT INTO barrier VALUES (0, 'cat') RETURNING body @@@ 'cat';
INSERT INTO barrier VALUES (-1, 'cat') RETURNING body <#> body;
DELETE FROM barrier RETURNING body <#> 'cat';
UPDATE barrier SET id = id RETURNING body <#> 'cat';
ROLLBACK;
SET ROLE regress_text_reader;

-- Each arm of a UNION ALL is judged by itself.
SELECT count(body <#> 'cat') FROM (TABLE plain UNION ALL TABLE barrier) u;

-- The planner runs before privileges are checked, and can be asked to print its estimates.
RESET ROLE;
CREATE FUNCTION estimated_rows(words text) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('PREPARE probe AS SELECT FROM docs WHERE body @@@ %L', words);
	BEGIN
		EXECUTE 'EXECUTE probe';
	EXCEPTION WHEN insufficient_privilege THEN
	END;
	RESET ROLE;
	RETURN plan_of('EXECUTE probe') -> 'Plan' -> 'Plan Rows';
END $$;
SET ROLE regress_text_reader;
SELECT estimated_rows('cat') AS common \gset
DEALLOCATE probe;
SET ROLE regress_text_reader;
SELECT estimated_rows('unheard') = :'common' AS same_without_privilege;
DEALLOCATE probe;
SELECT estimated_rows('cat') = :'common' AS same_with_privilege;

-- The right to one column is enough to rank that column, and no other.
RESET ROLE;
GRANT SELECT (id, body) ON docs TO regress_text_reader;
SET ROLE regress_text_reader;
SELECT id FROM docs ORDER BY body <#> 'cat', id LIMIT 1;
SELECT id FROM docs ORDER BY title <#> 'cat', id LIMIT 1;
SELECT category, count(*) FROM docs WHERE body @@@ 'cat' GROUP BY 1;
SELECT 'cat' <#> gpu_query('docs_text', 'cat');
SELECT * FROM gpu_search('docs_text', '{cat}');

-- A partial index's statistics tell which rows satisfy its predicate. A view may lend them.
RESET ROLE;
CREATE TABLE notes AS TABLE docs;
CREATE INDEX notes_flagged ON notes USING gpu (body) WHERE flag;
CREATE VIEW flagged_notes AS SELECT id, body FROM notes WHERE flag;
GRANT SELECT (id, body) ON notes TO regress_text_reader;
GRANT SELECT ON flagged_notes TO regress_text_reader;
SET ROLE regress_text_reader;
SELECT count(body <#> 'cat') FROM notes;
SELECT count(body <#> gpu_query('notes_flagged', body)) FROM notes;
SELECT count(body <#> 'cat') FROM flagged_notes;

-- A computed column lends them only if it tells as much as the predicate does.
RESET ROLE;
CREATE VIEW marked_notes AS SELECT id, body, flag AND id < 9 AS early FROM notes;
GRANT SELECT ON marked_notes TO regress_text_reader;
CREATE TABLE drafts AS TABLE notes;
CREATE INDEX ON drafts USING gpu (body) WHERE id % 2 = 0;
CREATE VIEW sided AS SELECT body, id % 2 AS side, id % 2 = 0 AND id < 9 AS early FROM drafts;
CREATE VIEW known AS SELECT * FROM sided WHERE side IS NOT NULL;
CREATE VIEW numbered AS SELECT body, id % 2 = 0 AND id < 9 AS early FROM drafts WHERE id > 0;
GRANT SELECT, DELETE ON sided, known, numbered TO regress_text_reader;
SET ROLE regress_text_reader;
SELECT count(body <#> 'cat') FROM marked_notes WHERE early;
SELECT count(body <#> gpu_query('notes_flagged', body)) FROM (SELECT body, early FROM marked_notes) m WHERE early;
SELECT count(body <#> 'cat') FROM sided WHERE early;
SELECT count(body <#> 'cat') = count(body) AS scored FROM sided WHERE side = 0;
SELECT count(body <#> 'cat') = count(body) AS scored FROM known WHERE side = 0;
SELECT count(body <#> 'cat') FROM numbered WHERE early;
DELETE FROM sided WHERE early AND body <#> 'cat' > 0;
CREATE TEMP VIEW own AS SELECT body FROM sided WHERE early;
SELECT count(body <#> 'cat') FROM own;
DROP VIEW own;
RESET ROLE;
CREATE INDEX notes_wider ON notes USING gpu (body) WHERE id < 9 OR flag;
SET ROLE regress_text_reader;
SELECT count(body <#> 'cat') FROM notes WHERE id < 9;
\set VERBOSITY default

-- Under row security matching and ranking work on the permitted rows.
RESET ROLE;
GRANT SELECT, INSERT ON docs TO regress_text_reader;
CREATE POLICY flagged ON docs USING (flag);
ALTER TABLE docs ENABLE ROW LEVEL SECURITY;
SET plan_cache_mode = force_generic_plan;
PREPARE best AS SELECT id FROM docs ORDER BY body <#> $1, id LIMIT 1;
EXECUTE best('cat');
SELECT count(*) FROM docs WHERE flag AND to_tsvector('english', body) @@ 'cat';
SET ROLE regress_text_reader;
SELECT count(*) FROM docs WHERE body @@@ 'cat';
SELECT count(id) FROM (SELECT id FROM docs WHERE body @@@ 'cat' OFFSET 0) found;
SELECT count(DISTINCT plan_of(format('SELECT * FROM docs WHERE body @@@ %L', word)) -> 'Plan' -> 'Plan Rows')
	AS distinct_estimates FROM unnest('{cat,w9,unheard}'::text[]) word;
EXECUTE best('cat');
\set VERBOSITY terse
SELECT -max(score) AS best FROM bm25('SELECT id, body FROM docs', '{cat}') \gset
SELECT abs(min(body <#> gpu_query('docs_text', 'cat')) - :best) < 1e-5 AS named FROM docs;
WITH c AS MATERIALIZED (TABLE docs) SELECT abs(min(body <#> 'cat') - :best) < 1e-5 AS through_with FROM c;
BEGIN;
INSERT INTO docs (body, flag) SELECT body, true FROM docs ORDER BY body <#> 'cat' LIMIT 1
RETURNING abs((body <#> 'cat') - :best) < 1e-5 AS returned;
ROLLBACK;
\set VERBOSITY default

-- A policy may itself search.
RESET ROLE;
BEGIN;
SELECT count(*) FROM docs WHERE body @@@ 'cat or dog';
ALTER POLICY flagged ON docs USING (body @@@ ANY (ARRAY['cat', 'dog']));
SET LOCAL ROLE regress_text_reader;
SELECT count(*) FROM docs;
ROLLBACK;

-- Other tables of the same query are ranked as usual. The policies of a parent cover its partitions.
RESET ROLE;
CREATE TABLE parts (LIKE docs) PARTITION BY LIST (flag);
CREATE TABLE part PARTITION OF parts DEFAULT;
INSERT INTO parts TABLE docs;
CREATE INDEX ON parts USING gpu (body);
CREATE INDEX ON docs (id);
ANALYZE parts;
GRANT SELECT ON parts TO regress_text_reader;
SET ROLE regress_text_reader;
SELECT scans($$SELECT id FROM parts JOIN docs USING (id) ORDER BY parts.body <#> 'cat' LIMIT 1$$);
RESET ROLE;
CREATE POLICY flagged ON parts USING (flag);
ALTER TABLE parts ENABLE ROW LEVEL SECURITY;
SET ROLE regress_text_reader;
SELECT count(*), scans($$SELECT count(*) FROM parts WHERE body @@@ 'cat' AND flag IS NOT NULL$$)
FROM parts WHERE body @@@ 'cat';
SELECT count(*) FROM parts WHERE body <#> 'english@part_body_idx: cat'::gpu_query < 0;

RESET ROLE;
DROP OWNED BY regress_text_reader;
DROP ROLE regress_text_reader;

SET client_min_messages = warning;
DROP SCHEMA text_privileges CASCADE;
