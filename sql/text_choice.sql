-- Which of several indexes @@@ and <#> use.
CREATE SCHEMA text_choice;
SET search_path = text_choice, public;
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/sql/support/ranking.sql
\set ECHO all

-- Only French stems "chevaux" to "cheval", and only English "running" to "run".
CREATE TABLE pages (id int, lang text, body text);
INSERT INTO pages VALUES (1, 'en', 'running horses'), (2, 'fr', 'les chevaux courent'),
	(3, 'en', 'chevaux'), (4, 'fr', 'running'), (5, 'fr', 'un chat');
CREATE TABLE french AS
SELECT * FROM bm25($$SELECT id, body FROM pages WHERE lang = 'fr'$$, '{cheval}', config => 'french');

-- An index for each language, as partial indexes, on partitions, and on the arms of a view.
CREATE INDEX pages_en ON pages USING gpu (body) WITH (config = 'english') WHERE lang = 'en';
CREATE INDEX pages_fr ON pages USING gpu (body) WITH (config = 'french') WHERE lang = 'fr';
CREATE TABLE sheets (LIKE pages) PARTITION BY LIST (lang);
CREATE TABLE sheets_en PARTITION OF sheets FOR VALUES IN ('en');
CREATE TABLE sheets_fr PARTITION OF sheets FOR VALUES IN ('fr') PARTITION BY RANGE (id);
CREATE TABLE sheets_fr_1 PARTITION OF sheets_fr FOR VALUES FROM (0) TO (3);
CREATE TABLE sheets_fr_2 (body text, lang text, id int);
ALTER TABLE sheets_fr ATTACH PARTITION sheets_fr_2 DEFAULT;
INSERT INTO sheets TABLE pages;
CREATE INDEX sheets_en_body ON sheets_en USING gpu (body) WITH (config = 'english');
CREATE INDEX sheets_fr_1_body ON sheets_fr_1 USING gpu (body) WITH (config = 'french');
CREATE INDEX sheets_fr_2_body ON sheets_fr_2 USING gpu (body) WITH (config = 'french');
CREATE VIEW leaves AS
SELECT id, 'en' AS lang, body FROM sheets_en UNION ALL SELECT id, 'fr', body FROM sheets_fr;
CREATE VIEW fenced AS SELECT * FROM pages OFFSET 0;

SELECT source,
	rows_of(format($$SELECT id FROM %s WHERE lang = 'fr' AND body @@@ 'cheval'$$, source)) AS french,
	rows_of(format($$SELECT id FROM %s WHERE lang = 'en' AND body @@@ ANY ('{run}')$$, source)) AS english,
	rows_of(format($$SELECT s.id FROM french LEFT JOIN %s s ON s.id = french.id AND lang IN ('fr', 'de')
		WHERE body @@@ 'cheval'$$, source)) AS joined,
	rows_of(format($$SELECT bool_and(near(-(body <#> 'cheval'), score)) FROM %s JOIN french USING (id)
		WHERE lang = 'fr' AND id < 3$$, source)) AS scored
FROM unnest('{pages,sheets,leaves,fenced}'::text[]) source;
SELECT id FROM pages WHERE body @@@ 'cheval';
SELECT id FROM sheets ORDER BY body <#> 'cheval';
SELECT pages.id FROM pages LEFT JOIN french ON lang = 'fr' WHERE body @@@ 'cheval';

-- Where no row is left, any index will do.
SELECT count(body <#> 'cheval') FROM sheets WHERE lang = 'de';
SELECT count(body <#> 'cheval') FROM pages WHERE lang = 'fr' AND lang = 'en';

-- The arms' own types differ from the columns', and an arm's constant may be in no row.
SELECT id FROM (SELECT id, 1 AS weight, body::varchar FROM sheets_en UNION ALL SELECT id, 2.5, body FROM sheets_fr) u
WHERE weight = 2.5 AND body @@@ 'cheval';
WITH u AS MATERIALIZED (SELECT id, 0 AS n, body FROM sheets_fr WHERE id < 0 UNION ALL SELECT id, 1, body FROM sheets_fr)
SELECT id FROM u WHERE 1 / n = 1 AND body @@@ 'cheval';

-- Conditions that do not hold for the table's own rows choose nothing. Each finds row 2 alone.
CREATE FUNCTION unpaired() RETURNS SETOF int LANGUAGE sql STABLE AS $$
	SELECT id FROM sheets LEFT JOIN (SELECT 1 AS one, id FROM french WHERE id < 0) f USING (id)
	WHERE one IS NULL AND lang = 'fr' AND body @@@ 'cheval'$$;
SELECT rows_of(statement) FROM unnest(ARRAY[
	$$SELECT * FROM unpaired()$$,
	$$SELECT n FROM unnest('{2,4}'::int[]) n
	  LEFT JOIN sheets ON id = n AND lang = 'fr' AND NOT body @@@ 'cheval' WHERE lang IS NULL$$,
	$$SELECT n FROM sheets RIGHT JOIN unnest('{2,4}'::int[]) n
	  ON id = n AND lang = 'fr' AND NOT body @@@ 'cheval' WHERE lang IS NULL$$,
	$$SELECT id FROM (SELECT id, lang, body FROM sheets WHERE lang = 'fr' GROUP BY id, body, ROLLUP (lang)) s
	  WHERE lang IS NULL AND body @@@ 'cheval'$$,
	$$SELECT id FROM (SELECT id, GROUPING(id) AS g, body FROM leaves WHERE lang = 'fr' GROUP BY id, body) s
	  WHERE g = 0 AND body @@@ 'cheval'$$,
	$$WITH RECURSIVE r AS (SELECT 0 AS n, id, body FROM sheets WHERE lang = 'fr'
		UNION ALL SELECT n + 1, id, body FROM r WHERE n < 2)
	  SELECT id FROM r WHERE n = 2 AND body @@@ 'cheval'$$]) statement;

-- WHERE speaks for a written row only in the columns that stay as they were.
CREATE FUNCTION written(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	RAISE '%', rows_of(statement);
EXCEPTION WHEN OTHERS THEN
	RETURN CASE SQLSTATE WHEN 'P0001' THEN SQLERRM ELSE SQLSTATE END;
END $$;
SELECT written(format(statement, 'pages')) AS pages, written(format(statement, 'sheets')) AS sheets FROM unnest(ARRAY[
	$$UPDATE %s SET lang = 'en' WHERE lang = 'fr' AND id = 2 RETURNING body @@@ 'cheval'$$,
	$$UPDATE %s SET lang = 'en' WHERE lang = 'fr' AND id = 2 RETURNING (SELECT body <#> 'cheval')$$,
	$$WITH moved AS (UPDATE %s SET lang = 'en' WHERE lang = 'fr' RETURNING *)
	  SELECT id FROM moved WHERE body @@@ 'cheval'$$,
	$$UPDATE %s SET lang = 'en' WHERE lang = 'fr' AND body @@@ 'cheval' RETURNING id$$,
	$$UPDATE %s SET id = 9 WHERE lang = 'fr' AND id = 2 RETURNING body @@@ 'cheval'$$,
	$$DELETE FROM %s WHERE lang = 'fr' AND id = 2 RETURNING body @@@ 'cheval'$$]) statement;
BEGIN;
ALTER TABLE pages ADD UNIQUE (id);
SELECT written($$INSERT INTO pages VALUES (2) ON CONFLICT (id) DO UPDATE SET lang = 'en' WHERE pages.lang = 'fr'
	RETURNING body @@@ 'cheval'$$);
CREATE FUNCTION translate_row() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN new.lang := 'en'; RETURN new; END$$;
CREATE TRIGGER translate_row BEFORE UPDATE ON sheets_fr_1 FOR EACH ROW EXECUTE FUNCTION translate_row();
SELECT written($$UPDATE sheets SET id = 1 WHERE lang = 'fr' AND id = 2 RETURNING body @@@ 'cheval'$$);

-- A view's check goes by its own condition.
CREATE VIEW horses AS SELECT * FROM pages WHERE body @@@ 'cheval' WITH CHECK OPTION;
CREATE VIEW french_horses AS SELECT * FROM pages WHERE lang = 'fr' AND body @@@ 'cheval' WITH CHECK OPTION;
SELECT written(statement) FROM unnest(ARRAY[
	$$UPDATE horses SET lang = 'en' WHERE lang = 'fr' RETURNING id$$,
	$$UPDATE french_horses SET lang = 'en' RETURNING id$$,
	$$UPDATE french_horses SET lang = 'fr' RETURNING id$$,
	$$INSERT INTO french_horses VALUES (6, 'fr', 'chevaux') RETURNING id$$]) statement;
ROLLBACK;
VACUUM pages, sheets;

-- A MERGE also uses the rows that fail its condition.
MERGE INTO french USING sheets ON lang = 'en' AND french.id = sheets.id
WHEN NOT MATCHED AND body @@@ 'cheval' THEN INSERT VALUES (sheets.id);

-- A query that names no index gets the same one, whether or not the planner can see it.
CREATE TABLE notes AS SELECT id, id / 3 AS owner, body FROM pages;
CREATE INDEX notes_0 ON notes USING gpu (body) WITH (config = 'french') WHERE owner = 0;
CREATE INDEX notes_1 ON notes USING gpu (body) WITH (config = 'french') WHERE owner = 1;
CREATE TABLE owned AS
SELECT * FROM bm25('SELECT id, body FROM notes WHERE owner = 1', '{cheval}', config => 'french');
PREPARE rank(int, gpu_query) AS
SELECT bool_and(near(-(body <#> $2), score)) FROM notes JOIN owned USING (id) WHERE owner = $1;
SELECT DISTINCT rows_of(format($$EXECUTE rank(1, %s) -- %s$$, query, n))
FROM generate_series(1, 8) n,
	unnest(ARRAY[$$gpu_websearch('french', 'cheval')$$, $$gpu_query('notes_1', 'cheval')$$]) query;
SELECT body <#> (SELECT gpu_websearch('french', 'cheval')) FROM notes;
SELECT near(-(body <#> (SELECT gpu_query('notes_1', 'cheval'))), score) FROM notes JOIN owned USING (id) WHERE id = 3;

-- An index on the parent would speak for partitions that it does not understand.
CREATE INDEX sheets_body ON sheets USING gpu (body) WITH (config = 'english');

-- ATTACH PARTITION adopts such an index. Matches go by the parent's, and scores are refused.
BEGIN;
CREATE TABLE books (LIKE pages) PARTITION BY LIST (lang);
CREATE TABLE books_en PARTITION OF books FOR VALUES IN ('en');
CREATE INDEX books_body ON books USING gpu (body) INCLUDE (id) WITH (config = 'english');
CREATE TABLE books_fr (LIKE pages);
CREATE INDEX ON books_fr USING gpu (body) INCLUDE (id) WITH (config = 'french');
ALTER TABLE books ATTACH PARTITION books_fr FOR VALUES IN ('fr');
INSERT INTO books TABLE pages;
SET LOCAL enable_seqscan = off;
SELECT array_agg(id ORDER BY id) FROM books WHERE to_tsvector('english', body) @@ 'run';
SELECT written(statement) FROM unnest(ARRAY[
	$$SELECT id FROM books WHERE body @@@ 'run' ORDER BY id$$,
	$$SELECT id FROM books WHERE lang = 'fr' AND body @@@ ANY ('{run}')$$,
	$$SELECT id FROM books WHERE body @@@ (SELECT gpu_query('books_body', 'run')) ORDER BY id$$,
	$$SELECT count(*) FROM books WHERE body @@@ 'run'$$,
	$$SELECT b.id FROM unnest('{run}'::text[]) w, books b WHERE body @@@ w ORDER BY 1$$,
	$$SELECT id FROM books ORDER BY body <#> 'run' LIMIT 2$$,
	$$SELECT id FROM books WHERE lang = 'fr' ORDER BY body <#> 'run' LIMIT 1$$,
	$$SELECT id FROM gpu_search('books_body', '{run}')$$,
	$$SELECT ids FROM gpu_postings('books_body', '{run}')$$]) statement;
ROLLBACK;

-- A named index brings its fellows' statistics, however it is named and when another takes its name.
PREPARE named AS SELECT bool_and(near(-(body <#> gpu_query('Text_Choice."sheets_fr_1_body"', 'cheval')), score))
FROM sheets_fr JOIN french USING (id);
EXECUTE named;
BEGIN;
ALTER INDEX sheets_fr_1_body RENAME TO spare;
ALTER INDEX sheets_fr_2_body RENAME TO sheets_fr_1_body;
EXECUTE named;
ROLLBACK;
SELECT rows_of(format($$SELECT bool_and(near(-(body <#> %s), score)) FROM sheets_fr JOIN french USING (id)$$, query))
FROM unnest(ARRAY[format($$gpu_query('%s', 'cheval')$$, 'sheets_fr_2_body'::regclass::oid),
	$$'french@sheets_fr_2_body: cheval'::gpu_query$$]) query;
SELECT regexp_count(plan_of($$SELECT body <#> gpu_query('sheets_fr_2_body', body) FROM sheets WHERE id = 1 AND lang = 'fr'$$,
	', VERBOSE')::text, 'gpu_bind') AS models;

-- A parameter chooses too, however often the statement runs. A generic plan could not.
PREPARE search AS SELECT id FROM sheets WHERE lang = $1 AND body @@@ $2;
SELECT DISTINCT lang, rows_of(format('EXECUTE search(%L, %L)', lang, words))
FROM generate_series(1, 8), (VALUES ('fr', 'cheval'), ('en', 'run')) v(lang, words) ORDER BY 1;
SET plan_cache_mode = force_generic_plan;
EXECUTE search('fr', 'cheval');
RESET plan_cache_mode;

-- A replacement takes over when the old index is dropped, and on a view when all arms agree.
CREATE INDEX pages_plain ON pages USING gpu (body) WITH (config = 'simple') WHERE lang = 'fr';
SELECT count(*) FROM pages WHERE lang = 'fr' AND body @@@ 'cheval';
DROP INDEX pages_fr;
SELECT count(*) FROM pages WHERE lang = 'fr' AND body @@@ 'cheval';
CREATE INDEX ON sheets_fr_1 USING gpu (body) WITH (config = 'simple');
CREATE INDEX ON sheets_fr_2 USING gpu (body) WITH (config = 'simple');
SELECT count(*) FROM sheets_fr WHERE body @@@ 'cheval';
DROP INDEX sheets_fr_2_body;
SELECT count(*) FROM sheets_fr WHERE body @@@ 'cheval';

-- The older of two rivals serves, also after it is rebuilt, and until it is told to yield.
CREATE INDEX pages_old ON pages USING gpu (body) WITH (config = 'french');
CREATE INDEX CONCURRENTLY pages_new ON pages USING gpu (id, body) WITH (config = 'simple');
CREATE INDEX pages_lang ON pages USING gpu (lang);
REINDEX INDEX CONCURRENTLY pages_old;
SELECT relname, reloptions FROM pg_class WHERE relname IN ('pages_old', 'pages_new', 'pages_lang') ORDER BY 1;
PREPARE horses AS SELECT count(*) FROM pages WHERE body @@@ 'cheval';
EXECUTE horses;
ALTER INDEX pages_old SET (generation = 3);
EXECUTE horses;

-- A restore creates them in any order.
SELECT pg_get_indexdef('pages_new'::regclass) AS serving, pg_get_indexdef('pages_old'::regclass) AS waiting \gset
DROP INDEX pages_old, pages_new;
:waiting;
:serving;
EXECUTE horses;
DROP INDEX pages_new;
EXECUTE horses;

SET client_min_messages = warning;
DROP SCHEMA text_choice CASCADE;
