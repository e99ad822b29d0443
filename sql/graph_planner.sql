-- What the planner may have concluded about a join, and what a pattern must therefore leave alone.
CREATE SCHEMA graph_planner;
SET search_path = graph_planner, public;
SET client_min_messages = warning;
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/sql/support/ranking.sql
\set ECHO all

CREATE FUNCTION as_pattern(statement text, OUT pattern boolean, OUT found text[]) LANGUAGE sql
SET enable_nestloop = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
AS $$ SELECT scans(statement) ~ 'Gpu(Row)?Join', rows_of(statement) $$;

CREATE FUNCTION as_joins(statement text) RETURNS text[] LANGUAGE sql
SET gpu_index.enable_join = off RETURN rows_of(statement);

CREATE FUNCTION compare(statement text, OUT pattern boolean, OUT first text, OUT same boolean)
LANGUAGE sql AS $$ SELECT pattern, found[1], found = as_joins(statement) FROM as_pattern(statement) $$;

CREATE TABLE edges (src int NOT NULL, dst int NOT NULL, weight int NOT NULL CHECK (weight >= 0));
INSERT INTO edges SELECT n % 20, n % 19, n % 3 FROM generate_series(1, 100) n;
CREATE INDEX ON edges USING gpu_graph (src, dst);
CREATE TABLE parts (LIKE edges INCLUDING CONSTRAINTS) PARTITION BY LIST (weight);
CREATE TABLE light PARTITION OF parts FOR VALUES IN (0);
CREATE TABLE heavy PARTITION OF parts FOR VALUES IN (1, 2);
INSERT INTO parts TABLE edges;
CREATE INDEX ON parts USING gpu_graph (src, dst);
CREATE VIEW twice AS TABLE edges UNION ALL TABLE heavy;
ANALYZE edges, parts;

-- A side that is proved empty joins nothing, though its index has rows.
SET constraint_exclusion = on;
SELECT count(*), bool_and(same) AS same, string_agg(DISTINCT first, ' ') AS counts
FROM unnest('{edges,parts,ONLY parts,twice}'::text[]) side,
	unnest('{x.weight < 0,x.weight IS NULL,x.src = 1 AND x.src = 2,x.src < 1 AND x.src > 2,false}'::text[]) never,
	unnest(ARRAY['WHERE NOT EXISTS (SELECT FROM %s x WHERE x.src = b.dst AND %s)',
		'LEFT JOIN %s x ON x.src = b.dst AND %s',
		'LEFT JOIN %s x ON x.src = b.dst AND %s WHERE x.src IS NULL',
		'WHERE EXISTS (SELECT FROM %s x WHERE x.src = b.dst AND %s)']) form,
	compare('SELECT count(*) FROM edges a JOIN edges b ON b.src = a.dst ' || format(form, side, never));
RESET constraint_exclusion;

-- A volatile subquery runs once for each row, not once for each distinct match.
CREATE SEQUENCE calls;
CREATE TABLE repeats AS SELECT 1 AS src, 1 AS dst FROM generate_series(1, 10);
CREATE INDEX ON repeats USING gpu_graph (src, dst);
SELECT * FROM as_pattern($$SELECT count(*) FROM repeats a JOIN repeats b ON b.src = a.dst
	WHERE (SELECT nextval('calls') + a.src + b.dst) % 4 = 0$$);
SELECT * FROM as_pattern($$SELECT count(DISTINCT (SELECT nextval('calls') + a.src))
	FROM repeats a JOIN repeats b ON b.src = a.dst$$);
SELECT * FROM compare($$SELECT count(*) FROM edges a JOIN edges b ON b.src = a.dst
	WHERE (SELECT a.src + b.dst) % 4 = 0$$);

-- The genetic search frees the joins of each tour, and the next tour's take their addresses.
SET geqo_threshold = 2;
SELECT * FROM compare($$SELECT count(*) FROM edges a, edges b, parts c, twice d, generate_series(1, 2) n
	WHERE b.src = a.dst AND c.src = b.dst AND d.src = c.dst AND d.dst = a.src AND a.weight = n$$);
RESET geqo_threshold;

-- Later versions remove self-joins on a key, and join the distinct or partly aggregated rows of a table.
CREATE TABLE keyed AS SELECT n AS src, n * 7 % 1000 AS dst, n % 5 AS weight FROM generate_series(1, 6000) n;
CREATE UNIQUE INDEX ON keyed (src);
CREATE INDEX ON keyed USING gpu_graph (src, dst);
ANALYZE keyed;
SELECT count(set_config(name, '0', false)) < 2 AS eager FROM pg_settings WHERE name = 'min_eager_agg_group_size';
SELECT first, same, rows_of(statement) = as_joins(statement) AS by_cost FROM unnest(ARRAY[
	$$SELECT count(*), sum(b.weight) FROM keyed a, keyed b, edges c WHERE b.src = a.src AND c.src = b.dst$$,
	$$SELECT count(*) FROM edges a, edges b WHERE b.src = a.dst AND b.dst IN (SELECT dst FROM keyed)$$,
	$$SELECT a.src, sum(c.weight) FROM edges a, edges b, keyed c
		WHERE b.src = a.dst AND c.dst = b.dst GROUP BY 1 ORDER BY 1$$,
	$$SELECT d.weight, sum(a.weight) FROM keyed a, keyed b, keyed c, keyed d
		WHERE b.src = a.dst AND c.src = b.dst AND d.src = c.dst GROUP BY 1 ORDER BY 1$$,
	$$SELECT d.weight, sum(a.weight) FROM keyed a, keyed b, keyed c, keyed d
		WHERE b.src = a.dst AND c.src = b.dst AND d.src = c.dst AND a.src = d.dst GROUP BY 1 ORDER BY 1$$
]) statement, compare(statement);

-- The ends of each type's range, as ids and as compared values
CREATE TABLE extremes AS
SELECT ids[1 + n % 5] AS src, ids[1 + n / 5 % 5] AS dst, ids[1 + n % 7] AS number,
	('{-Infinity,-0,0,Infinity,NaN}'::float8[])[1 + n % 6] AS measure,
	('{-infinity,infinity,2000-01-01}'::timestamptz[])[1 + n % 4] AS at,
	('{-Infinity,1.0,1.00,Infinity,NaN}'::numeric[])[1 + n % 6] AS amount
FROM generate_series(1, 50) n, CAST('{-9223372036854775808,-1,0,9223372036854775807}' AS bigint[]) ids;
CREATE INDEX ON extremes USING gpu_graph (src, dst);
ANALYZE extremes;
SET random_page_cost = 100000;
SELECT count(*), bool_and(pattern) AS pattern, bool_and(same) AS same
FROM unnest('{src,number,measure,at,amount}'::text[]) compared, unnest('{<,<=,<>}'::text[]) comparison,
	compare(format('SELECT b.dst, count(*) FROM extremes a JOIN extremes b ON b.src = a.dst
		WHERE a.%1$s %2$s b.%1$s GROUP BY 1 ORDER BY 1', compared, comparison));
RESET random_page_cost;

-- An INSERT may store a trigger's row in the scan's own tuple.
CREATE TABLE pairs (a int, b int) PARTITION BY RANGE (a);
CREATE TABLE all_pairs PARTITION OF pairs DEFAULT;
CREATE FUNCTION hide_threes() RETURNS trigger LANGUAGE plpgsql AS
	'BEGIN NEW.b := nullif(NEW.b, 3); RETURN NEW; END';
CREATE TRIGGER hide BEFORE INSERT ON pairs FOR EACH ROW EXECUTE FUNCTION hide_threes();
CREATE FUNCTION stored(source text) RETURNS text[] LANGUAGE plpgsql AS $$
BEGIN
	DELETE FROM pairs;
	EXECUTE 'INSERT INTO pairs ' || source;
	RETURN rows_of('TABLE pairs ORDER BY 1, 2');
END $$;
CREATE TABLE notes AS SELECT n AS id, n % 5 AS kind, 'cat' AS body FROM generate_series(1, 30) n;
CREATE INDEX notes_body ON notes USING gpu (body) INCLUDE (id);
SET enable_nestloop = off;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET enable_seqscan = off;
SET jit = off;
SELECT scans('INSERT INTO pairs ' || source),
	stored(source) = rows_of(format('SELECT a, nullif(b, 3) FROM (%s) rows(a, b) ORDER BY 1, 2', source)) AS same
FROM unnest(ARRAY[
	$$SELECT * FROM gpu_match('edges', '(a)->(b)') AS m(a int, b int)$$,
	$$SELECT a.src, b.dst FROM edges a JOIN edges b ON b.src = a.dst$$,
	$$SELECT id, kind FROM notes WHERE body @@@ 'cat'$$,
	$$SELECT query_no, rank FROM gpu_search('notes_body', '{cat,cats}')$$
]) source;
RESET enable_nestloop;
RESET enable_hashjoin;
RESET enable_mergejoin;
RESET enable_seqscan;

-- Matches abound, so nested scans seem to meet a LIMIT at once. If their first row has none, they never do.
CREATE TABLE skewed AS SELECT 1000 / (n % 997 + 1) AS src, 1000 / (n % 991 + 1) AS dst FROM generate_series(1, 12000) n;
CREATE INDEX ON skewed USING gpu_graph (src, dst);
ANALYZE skewed;
SELECT scans(statement) ~ 'Gpu(Row)?Join' AS engine, rows_of(statement)
FROM unnest(ARRAY[
	$$SELECT a FROM gpu_match('skewed', '(a)-[*4]->()', mode => 'cypher') AS m(a int) WHERE a = 5 LIMIT 2$$,
	$$SELECT a.src FROM skewed a JOIN skewed b ON b.src = a.dst JOIN skewed c ON c.src = b.dst WHERE a.src = 5 LIMIT 2$$
]) statement;

DROP SCHEMA graph_planner CASCADE;
