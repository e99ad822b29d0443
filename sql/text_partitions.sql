-- A table in several parts is searched and scored as if it were one table.
CREATE SCHEMA text_partitions;
SET search_path = text_partitions, public;
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/sql/support/ranking.sql
\set ECHO all

CREATE TABLE whole AS TABLE made_up;
CREATE INDEX whole_text ON whole USING gpu (body, category, day) INCLUDE (id);

-- Two levels, an empty partition, and one whose columns lie in another order.
CREATE TABLE docs (LIKE whole) PARTITION BY RANGE (day);
CREATE TABLE winter PARTITION OF docs FOR VALUES FROM ('2024-01-01') TO ('2024-04-01')
	PARTITION BY LIST (tag);
CREATE TABLE winter_0 PARTITION OF winter FOR VALUES IN ('tag0');
CREATE TABLE winter_rest PARTITION OF winter DEFAULT;
CREATE TABLE later AS SELECT day, flag, tag, category, body, title, id FROM whole LIMIT 0;
ALTER TABLE docs ATTACH PARTITION later FOR VALUES FROM ('2024-04-01') TO ('2025-01-01');
CREATE TABLE future PARTITION OF docs FOR VALUES FROM ('2025-01-01') TO (MAXVALUE);
SELECT count(*) FROM docs WHERE body @@@ 'cat';
CREATE INDEX docs_text ON docs USING gpu (body, category, day) INCLUDE (id);
INSERT INTO docs TABLE whole;
VACUUM ANALYZE whole, docs;

CREATE TABLE statements AS SELECT * FROM unnest(ARRAY[
	$$SELECT id, body <#> 'fast w9' FROM %s ORDER BY 2, 1 LIMIT 25$$,
	$$SELECT id, title, -(body <#> 'ind:*'::tsquery) FROM %s ORDER BY 3 DESC, 1 LIMIT 25$$,
	$$SELECT id, body <#> 'cat' FROM %s WHERE day >= '2024-06-01' ORDER BY 2, 1 LIMIT 9$$,
	$$SELECT count(*) FROM %s WHERE body @@@ 'cat or dog'$$,
	$$SELECT category, count(*) FROM %s WHERE body @@@ 'cat' AND day < '2024-05-01' GROUP BY 1 ORDER BY 1$$,
	$$SELECT count(*) FROM %s WHERE body @@@ 'cat' AND day < '2023-01-01'$$,
	$$SELECT query_no, rank, score FROM gpu_search('%s_text', '{cat,fast w9}', 30)$$,
	$$SELECT id, score FROM gpu_search('%s_text', '{w9}', 999, '{"category": 2}') ORDER BY 1$$,
	$$SELECT id, body <#> 'w9' FROM %s WHERE body @@@ ANY ('{w9,w70}'::text[]) ORDER BY 1$$,
	$$SELECT id FROM %s ORDER BY body @@@ ANY ('{w9,w70}') DESC, id LIMIT 200$$
]) WITH ORDINALITY s(statement, number);
CREATE VIEW compared AS
SELECT number, scans(format(statement, 'docs')) LIKE '%Gpu%' AS custom_scan, cardinality(found) AS rows,
	found = rows_without_index(format(statement, 'whole')) AS same
FROM statements, rows_of(format(statement, 'docs')) found;
TABLE compared;

-- Pruning, when planning and when running, leaves the statistics whole.
EXPLAIN (COSTS OFF)
SELECT id FROM docs WHERE day < '2024-02-01' ORDER BY body <#> 'cat' LIMIT 3;
SET plan_cache_mode = force_generic_plan;
PREPARE on_day AS SELECT count(*) FROM docs WHERE body @@@ 'cat' AND day = $1;
SELECT measured($$EXECUTE on_day('2024-05-05')$$, 'Subplans Removed');
EXECUTE on_day('2024-05-05');
SELECT count(*) FROM whole WHERE body @@@ 'cat' AND day = '2024-05-05';
PREPARE best AS SELECT id, body <#> $1 FROM docs ORDER BY 2, 1 LIMIT 5;
CREATE VIEW prepared_agrees AS SELECT rows_of($$EXECUTE best('cat')$$) =
	rows_of($$SELECT id, body <#> 'cat' FROM whole ORDER BY 2, 1 LIMIT 5$$) AS same;
TABLE prepared_agrees;

-- A partition that is named outright has its own statistics.
SELECT bool_and(near(-(body <#> 'cat'), score))
FROM later JOIN bm25('SELECT id, body FROM later', '{cat}') USING (id);

ALTER TABLE docs DETACH PARTITION later;
DELETE FROM whole WHERE day >= '2024-04-01';
VACUUM whole;
SELECT bool_and(same) FROM (SELECT same FROM compared UNION ALL TABLE prepared_agrees) c;
ALTER TABLE docs ATTACH PARTITION later FOR VALUES FROM ('2024-04-01') TO ('2025-01-01');
INSERT INTO whole SELECT * FROM made_up WHERE day >= '2024-04-01';
SELECT bool_and(same) FROM (SELECT same FROM compared UNION ALL TABLE prepared_agrees) c;

SET enable_partitionwise_aggregate = on;
SELECT bool_and(same) FROM compared;
SELECT rows, same FROM try($$SELECT day, count(*) FROM docs WHERE body @@@ 'w40' GROUP BY 1 ORDER BY 1$$);

-- A partition whose index has another configuration still matches, but cannot be ranked.
CREATE TABLE past AS SELECT id, title, 'cats' AS body, category, tag, flag, day - 999 AS day FROM whole LIMIT 5;
CREATE INDEX past_text ON past USING gpu (body, category, day) INCLUDE (id) WITH (config = 'simple');
ALTER TABLE docs ATTACH PARTITION past FOR VALUES FROM (MINVALUE) TO ('2024-01-01');
SELECT count(*) FROM docs WHERE body @@@ 'cat' AND day < '2024-01-01';
SELECT id FROM docs ORDER BY body <#> 'cat' LIMIT 1;

-- No partitions at all.
CREATE TABLE nothing (body text) PARTITION BY HASH (body);
CREATE INDEX nothing_text ON nothing USING gpu (body);
SELECT count(*) FROM nothing WHERE body @@@ 'cat';
SELECT count(*) FROM gpu_search('nothing_text', '{cat}');
SELECT 'cat' <#> gpu_query('nothing_text', 'cat') < 0;

-- An inheritance parent and a UNION ALL are scored as one table too.
CREATE TABLE logs (LIKE whole);
CREATE TABLE logs_1 () INHERITS (logs);
CREATE TABLE logs_2 AS SELECT day, flag, tag, category, body, title, id FROM whole WHERE id > 100;
ALTER TABLE logs_2 INHERIT logs_1;
INSERT INTO logs_1 SELECT * FROM whole WHERE id <= 100;
CREATE INDEX logs_text ON logs USING gpu (body, category, day) INCLUDE (id);
CREATE INDEX logs_1_text ON logs_1 USING gpu (body, category, day) INCLUDE (id);
CREATE INDEX logs_2_other ON logs_2 USING gpu (body, category, day) INCLUDE (id) WITH (config = 'simple');

-- Matching needs only the parent's index, but statistics and functions need each child's.
SELECT (SELECT count(*) FROM logs WHERE body @@@ 'cat') = count(*) AS same
FROM whole WHERE to_tsvector('english', body) @@ 'cat';
SELECT id FROM logs ORDER BY body <#> 'cat' LIMIT 1;
SELECT id FROM gpu_search('logs_text', '{cat}');
SELECT bool_and(near(-(body <#> 'cat'), score))
FROM ONLY logs_1 JOIN bm25('SELECT id, body FROM ONLY logs_1', '{cat}') USING (id);
CREATE INDEX ON logs_2 USING gpu (body, category, day) INCLUDE (id);
SELECT bool_and(rows_of(format(statement, 'logs')) = rows_of(format(statement, 'whole'))) FROM statements;
SELECT rows_of($$SELECT * FROM gpu_postings('logs_text', '{w9}')$$) = rows_of($$SELECT * FROM gpu_postings('whole_text', '{w9}')$$);

-- The arms' indexes may hold the text in different columns. Naming one brings in the others.
CREATE TABLE live AS SELECT * FROM whole WHERE id <= 50;
CREATE TABLE archive AS SELECT * FROM whole WHERE id > 50;
CREATE INDEX live_text ON live USING gpu (body);
CREATE INDEX archive_text ON archive USING gpu (title, day, body);
CREATE VIEW everything AS TABLE live UNION ALL TABLE archive;
SELECT bool_and(rows_of(format(statement, 'everything')) = rows_of(format(statement, 'whole')))
FROM statements WHERE statement NOT LIKE '%gpu_search%';
SELECT bool_and(near(-(body <#> gpu_query(name, 'cat w9')), score))
FROM everything JOIN bm25('SELECT id, body FROM whole', '{cat,w9}') USING (id),
	unnest('{live_text,archive_text}'::text[]) name;

-- A statement's own writes, to any part, move none of its scores.
BEGIN;
CREATE TABLE before AS SELECT id, body <#> 'cat' AS score FROM logs;
WITH written AS (UPDATE logs SET body = body || '', day = day + 1 RETURNING id, body <#> 'cat' AS score)
SELECT bool_and(written.score IS NOT DISTINCT FROM before.score) FROM written JOIN before USING (id);
ROLLBACK;

SET client_min_messages = warning;
DROP SCHEMA text_partitions CASCADE;
