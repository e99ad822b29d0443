-- A partitioned table is searched and scored as if it were one table.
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

-- With plain inheritance, the parent's index speaks for its children.
CREATE TABLE heir () INHERITS (whole);
INSERT INTO heir (id, body) VALUES (5000, 'cats cats cats');
SELECT rows, same FROM try($$SELECT id, body <#> 'cat' FROM whole ORDER BY 2, 1 LIMIT 200$$);
SELECT count(*) FROM whole WHERE body @@@ 'cat' AND id > 1000;
SELECT (SELECT count(*) FROM whole WHERE body @@@ 'cat') -
	(SELECT count(*) FROM ONLY whole WHERE body @@@ 'cat') AS inherited;

SET client_min_messages = warning;
DROP SCHEMA text_partitions CASCADE;
