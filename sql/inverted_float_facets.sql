-- Counts for each value of a float column, whose two zeros the index keeps as one.
CREATE SCHEMA inverted_float_facets;
SET search_path = inverted_float_facets, public;
SET client_min_messages = warning;

CREATE TABLE changes (body text, small real, large float8) WITH (autovacuum_enabled = off);
CREATE INDEX ON changes USING gpu (body, small, large);
INSERT INTO changes
SELECT (ARRAY['cat', 'dog'])[1 + n % 2], (ARRAY['-0', '0', '1.5', 'NaN', NULL]::real[])[1 + n % 5],
	(ARRAY['-0', '-Infinity', '-2.5']::float8[])[1 + n % 3]
FROM generate_series(1, 300) n;
UPDATE changes SET small = '-0' WHERE small = 1.5 AND large = 0;
SET enable_seqscan = off;

EXPLAIN (COSTS OFF) SELECT small::text, count(*) FROM changes WHERE body @@@ 'cat' GROUP BY 1;
SELECT small::text, count(*) FROM changes WHERE body @@@ 'cat' GROUP BY 1 ORDER BY 2, 1;
SELECT large, count(*) FROM changes GROUP BY 1 ORDER BY 1;
SELECT floor(small), count(*) FROM changes WHERE small > 0 GROUP BY 1 ORDER BY 1;

-- A sum is -0 if all that it adds are. A mean never is.
CREATE TABLE sums AS SELECT 'cat' AS body, kind, amount, amount::real AS small
FROM (VALUES (1, '{-0,-0,NULL}'::float8[]), (2, '{-0,0}'), (3, '{-0,1,-1}'), (4, '{-0,2}'), (5, '{NULL}'), (6, '{0}')) v (kind, amounts),
	unnest(amounts) amount;
CREATE INDEX ON sums USING gpu (body, kind, amount, small);
EXPLAIN (COSTS OFF) SELECT kind, sum(amount) FROM sums WHERE body @@@ 'cat' GROUP BY 1;
SELECT kind, sum(amount), sum(small), sum(-amount) AS negated, sum(kind * -0.0::float8) AS product, avg(amount)
FROM sums WHERE body @@@ 'cat' GROUP BY 1 ORDER BY 1;
SELECT sum(amount) FILTER (WHERE kind = 1), sum(amount) FILTER (WHERE kind = 5), sum(amount) FROM sums WHERE body @@@ 'cat';

DROP SCHEMA inverted_float_facets CASCADE;
