-- ORDER BY columns and formulas, keyset paging, DISTINCT ON and count(*) OVER ().
CREATE SCHEMA text_sorting;
SET search_path = text_sorting, public;
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/sql/support/ranking.sql
\set ECHO all
SET enable_seqscan = off;

CREATE TABLE shop WITH (autovacuum_enabled = off) AS
SELECT *, CASE WHEN id % 41 <> 0 THEN (floor(chance(id, 1001) * 300) / 4)::numeric(8, 2) END AS price,
	(id * 7919 % 1000)::int8 AS stock, md5((id % 150)::text)::uuid AS maker,
	'https://example.com/' || id * 31 % 500 AS address, id % 7 AS shelf
FROM made_up;
CREATE INDEX ON shop USING gpu (title, body, category, tag gpu_value_ops, flag, day, price, stock,
	maker, address gpu_value_ops) INCLUDE (id);
VACUUM ANALYZE shop;

EXPLAIN (COSTS OFF)
SELECT id FROM shop WHERE body @@@ 'cat' ORDER BY day DESC, price NULLS FIRST, shelf LIMIT 5;

CREATE TABLE orders (key text);
INSERT INTO orders VALUES ('day DESC'), ('price'), ('price DESC'), ('price DESC NULLS LAST'),
	('category NULLS FIRST, flag DESC, day'), ('maker'), ('address COLLATE "C" DESC'),
	('flag, shelf, title'), ('price * stock'), ('abs(day - date ''2024-06-01'')'),
	('(body <#> ''cat dog'') * ln(2 + stock)'), ('-(body <#> ''cat dog'') * sqrt(price) DESC'),
	('(body <#> ''cat'') * exp((day - date ''2025-01-01'') / 100.0)'),
	('(2 * (title <#> ''cat'') + (body <#> ''dog'')) * power(1 + stock, 0.1)'),
	('least(title <#> ''cat'', body <#> ''cat''), stock'),
	('CASE WHEN flag THEN 2 ELSE 1 END * coalesce(body <#> ''cat'', 0)'),
	('(body <#> ''ind:*''::tsquery) * stock'), ('least(title <#> ''cat'', body <#> ''cat'') * shelf'),
	('category, body <#> ''hash'''), ('category DESC, (body <#> ''hash'') DESC');
CREATE TABLE conditions (condition text);
INSERT INTO conditions VALUES ('body @@@ ''cat or dog'''), ('title @@@ ''cat'' OR body @@@ ''cat'''),
	('body @@@ ''w2'' AND shelf < 2 AND stock + category > 300'), ('true');
CREATE VIEW every_order AS
SELECT count(*), avg((scans = 'GpuIndexSort')::int) > 0.75 AS mostly_served, bool_and(same) AS same,
	array_agg(key) FILTER (WHERE NOT same) AS wrong
FROM orders, conditions, unnest('{LIMIT 3, LIMIT 20 OFFSET 60}'::text[]) page,
	try(format('SELECT id, title <#> ''dog'' FROM shop WHERE %s ORDER BY %s, id %s', condition, key, page));
TABLE every_order;

-- Only the rows of the page are read, and a few more.
SELECT measured(format('SELECT id FROM shop WHERE %s LIMIT 10', rest), 'Heap Fetches') AS fetched, rest
FROM (VALUES ('body @@@ ''cat'' ORDER BY day DESC, id'),
	('body @@@ ''cat'' ORDER BY (body <#> ''cat'') * ln(2 + stock)'),
	('title @@@ ''cat'' OR body @@@ ''cat'' ORDER BY (coalesce(title <#> ''cat'', 0) + (body <#> ''cat'')) * stock'),
	('(day, id) < (''2024-03-01'', 500) ORDER BY day DESC, id DESC'),
	('(flag, stock) > (true, 500) ORDER BY flag, stock'),
	('(price, maker) > (40, md5(''7'')::uuid) ORDER BY price, maker'),
	('body @@@ ''cat'' AND (body <#> ''cat'', id) > (-1.2, 5) ORDER BY body <#> ''cat'', id')) t(rest);

-- Pages that each start after the one before make up the whole order.
CREATE FUNCTION paged(keys text, OUT pages int, OUT same boolean) LANGUAGE plpgsql AS $$
DECLARE
	query text := format('SELECT ROW(%s)::text FROM shop WHERE body @@@ ''cat'' AND price >= 0', keys);
	found text[] := '{}';
	page text[] := rows_of(format('%s ORDER BY %s LIMIT 50', query, keys));
BEGIN
	FOR n IN 0..100 LOOP
		pages := n;
		EXIT WHEN page = '{}';
		found := found || page;
		page := rows_of(format('%s AND (%s) > (%s) ORDER BY %2$s LIMIT 50', query, keys,
			(SELECT string_agg(quote_literal(v), ',')
			FROM string_to_table(btrim(page[cardinality(page)], '()"'), ',') v)));
	END LOOP;
	same := found = rows_without_index(format('%s ORDER BY %s', query, keys));
END $$;
SELECT keys, paged.* FROM (VALUES ('day, id'), ('price, maker, id'), ('flag, shelf, id'),
	('body <#> ''cat'', id'), ('(body <#> ''cat'') * ln(2 + stock), id')) t(keys), paged(keys);

-- An error is raised if the key of any matching row has it, however far down that row would be.
SELECT id FROM shop ORDER BY stock, 1 / (stock - 999) LIMIT 1;
SELECT id FROM shop ORDER BY ln(stock) DESC LIMIT 1;
SELECT id FROM shop ORDER BY stock * 9300000000000000 LIMIT 1;
SELECT id FROM shop WHERE stock > 0 ORDER BY ln(stock) DESC LIMIT 1;
SELECT id FROM shop WHERE shelf <> 6 ORDER BY ln(stock) DESC LIMIT 1;
BEGIN;
DELETE FROM shop WHERE stock = 0;
SELECT id FROM shop ORDER BY ln(stock) DESC LIMIT 1;
ROLLBACK;

-- But not for a row that a join drops.
CREATE TABLE stocked AS SELECT id, stock AS amount FROM shop WHERE stock > 0;
CREATE UNIQUE INDEX ON stocked (id);
ANALYZE stocked;
SET enable_sort = off;
SELECT keys, scans(statement) ~ 'GpuIndexSort' AS sorted, rows_of(statement) = rows_without_index(statement) AS same
FROM unnest(ARRAY['ln(stock) DESC', '(body <#> ''cat'') / stock', 'flag, 1 / stock',
		'day, length(title) / stock']) keys,
	format('SELECT id, amount FROM shop JOIN stocked USING (id) ORDER BY %s, id LIMIT 5', keys) statement;
SELECT id, amount FROM shop JOIN stocked USING (id) ORDER BY ln(stock - 1) DESC LIMIT 1;
RESET enable_sort;

-- Arguments that are known only at run time: NULL, negative, and failing where there is a row.
SET plan_cache_mode = force_generic_plan;
PREPARE boosted (text, float8, int) AS
SELECT id FROM shop WHERE body @@@ $1 ORDER BY $2 * (title <#> $1) + stock * (10 / $3), id LIMIT 3;
EXPLAIN (COSTS OFF) EXECUTE boosted ('cat', 1, 1);
SELECT arguments, rows_of(statement) = rows_without_index(format(
	'SELECT id FROM shop WHERE body @@@ ''cat'' ORDER BY %s * (title <#> ''cat'') + stock * 5, id LIMIT 3',
	arguments)) AS same
FROM unnest('{500, -500, 0, "NULL::int"}'::text[]) arguments,
	format('EXECUTE boosted (''cat'', %s, 2)', arguments) statement;
EXECUTE boosted ('absent', 1, 0);
EXECUTE boosted ('cat', 1, 0);
PREPARE unscored (text) AS SELECT id FROM shop ORDER BY coalesce((body <#> $1) * stock, -id) LIMIT 2;
EXECUTE unscored (NULL);
RESET plan_cache_mode;

-- Enums, text in a collation and other types whose stored form is not in their order.
CREATE TYPE size AS ENUM ('small', 'large');
ALTER TYPE size ADD VALUE 'medium' BEFORE 'large';
DO $$
BEGIN
	CREATE COLLATION letters (provider = icu, locale = 'und');
	CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
EXCEPTION WHEN feature_not_supported THEN -- a server without ICU
	CREATE COLLATION letters FROM "C";
	CREATE COLLATION caseless FROM "POSIX";
END $$;
CREATE TABLE labels AS
SELECT id, (enum_range(NULL::size))[id % 4] AS size, int4range(id % 5, 300 - id % 3) AS span,
	(ARRAY['Aardvark', 'Banana', 'banana', 'Äpfel', 'cherry pie', 'cherry Tart', 'cherry jam', '', 'Zoo'])[id % 10]
		COLLATE letters AS name
FROM generate_series(1, 2000) id;
CREATE INDEX ON labels USING gpu (size, name gpu_value_ops, span) INCLUDE (id);
VACUUM ANALYZE labels;
SELECT key, try.*, measured(statement, 'Heap Fetches') AS fetched
FROM unnest(ARRAY['size', 'size DESC NULLS LAST', 'name', 'name DESC NULLS LAST', 'name COLLATE caseless DESC',
	'name, size DESC', 'span DESC']) key,
	format('SELECT id FROM labels ORDER BY %s, id DESC LIMIT 10', key) statement, try(statement);
SELECT key, try.* FROM unnest('{size, name, name COLLATE caseless}'::text[]) key,
	try(format('SELECT id FROM labels ORDER BY %s, id LIMIT 1900', key));

-- A plan outlives the number of values for which it was made.
PREPARE by_name AS SELECT name FROM labels ORDER BY name LIMIT 2 OFFSET 199;
EXECUTE by_name;
INSERT INTO labels (name) SELECT 'A' || n FROM generate_series(1, 5000) n;
EXECUTE by_name;

-- A rescan for each outer row, and a cursor that updates.
SELECT * FROM try($$SELECT n, id FROM generate_series(1, 5) n, LATERAL (SELECT id FROM shop
	WHERE body @@@ ('w' || n) ORDER BY abs(stock - 100 * n), id LIMIT 2) nearest$$);
BEGIN;
DECLARE cheapest CURSOR FOR SELECT id FROM shop WHERE body @@@ 'cat' ORDER BY price, id LIMIT 2 FOR UPDATE;
FETCH cheapest;
UPDATE shop SET shelf = 9 WHERE CURRENT OF cheapest RETURNING id;
ROLLBACK;

-- The total beside a page.
SELECT t.* FROM unnest(ARRAY[
	'count(*) OVER () FROM shop WHERE body @@@ ''cat'' ORDER BY body <#> ''cat'', id LIMIT 3 OFFSET 5',
	'count(*) OVER () FROM shop WHERE body @@@ ''absent'' LIMIT 3',
	'count(*) OVER w + 1 FROM shop WHERE body @@@ ''cat'' AND shelf = 1 WINDOW w AS () ORDER BY id LIMIT 3',
	'(SELECT count(*) OVER () FROM shop WHERE category = s.id AND body @@@ ''cat'' LIMIT 1) FROM shop s ORDER BY id LIMIT 3',
	'count(*) OVER () FROM (TABLE shop) s, to_tsquery(''english'', ''cat'') q WHERE body @@@ q ORDER BY day, id LIMIT 3',
	'count(*) OVER () FROM shop WHERE body @@@ ''cat'' AND random() < 2 ORDER BY day, id LIMIT 3',
	'count(*) OVER (ORDER BY day) FROM shop WHERE body @@@ ''cat'' ORDER BY day, id LIMIT 3',
	'count(price) OVER () FROM shop WHERE body @@@ ''cat'' ORDER BY id LIMIT 3',
	'count(*) OVER () FROM shop WHERE body @@@ ''cat'' GROUP BY id ORDER BY id LIMIT 3']) rest,
	try('SELECT id, ' || rest) t;

-- The best row of each group, and the best groups.
EXPLAIN (COSTS OFF)
SELECT * FROM (SELECT DISTINCT ON (maker) id, body <#> 'cat' AS score FROM shop WHERE body @@@ 'cat'
	ORDER BY maker, score) best ORDER BY score LIMIT 10;
CREATE VIEW every_grouping AS
SELECT count(*), avg((scans = 'GpuIndexSort')::int) > 0.75 AS mostly_served, bool_and(same) AS same,
	array_agg(groups) FILTER (WHERE NOT same) AS wrong
FROM unnest('{category, tag, maker, price, stock, address, shelf, "flag, category", "day - 1"}'::text[]) groups,
	unnest(ARRAY['body <#> ''cat dog''', 'price', '(body <#> ''cat'') * ln(2 + stock)']) key,
	unnest(ARRAY['%s', 'SELECT * FROM (%s) best ORDER BY key, id LIMIT 12']) form,
	try(format(form, format('SELECT DISTINCT ON (%s) id, %s AS key FROM shop WHERE body @@@ ''cat or dog''
		ORDER BY %1$s, key, id', groups, key)));
TABLE every_grouping;

-- Groups that are done are not read again, even while the group of NULLs is yet to come.
SELECT measured(format('SELECT * FROM (SELECT DISTINCT ON (%s) id, day FROM shop ORDER BY %1$s, day) best
	ORDER BY day LIMIT 20', groups), 'Heap Fetches') < 100 AS few
FROM unnest('{tag, flag, category}'::text[]) groups;

-- The same for groups of each type.
CREATE TABLE kinds AS
SELECT id, (enum_range(NULL::size))[n] AS a, ('{NaN,-0,0,Infinity}'::real[])[n] AS b,
	('{infinity,2024-03-10 02:30,epoch}'::timestamptz[])[n] AS c, ('{1.0,1.00,NaN,-1e300}'::numeric[])[n] AS d,
	('{a,"a ",b}'::char(3)[])[n] AS e, ('{1 mon,30 days,-1}'::interval[])[n] AS f, int4range(0, n) AS g,
	('{4294967295,0}'::oid[])[n] AS h, ('{-9223372036854775808,9223372036854775807}'::int8[])[n] AS i
FROM generate_series(1, 1000) id, LATERAL (SELECT 1 + id / 240 AS n) step;
CREATE INDEX ON kinds USING gpu (a, b, c, d, e, f, g, h, i) INCLUDE (id);
VACUUM ANALYZE kinds;
SELECT groups, try.*, measured(statement, 'Heap Fetches') < 700 AS skips
FROM string_to_table('abcdefghi', NULL) groups,
	format('SELECT * FROM (SELECT DISTINCT ON (%s) id FROM kinds ORDER BY %1$s, id) best ORDER BY id LIMIT 9',
		groups) statement, try(statement);

-- Each partition gives its best groups, of which a LIMIT on just their order needs few.
CREATE TABLE parted (LIKE shop) PARTITION BY LIST (flag);
CREATE TABLE flagged PARTITION OF parted FOR VALUES IN (true);
CREATE TABLE unflagged PARTITION OF parted DEFAULT PARTITION BY RANGE (id);
CREATE TABLE early PARTITION OF unflagged FOR VALUES FROM (0) TO (500);
CREATE TABLE late PARTITION OF unflagged DEFAULT;
INSERT INTO parted TABLE shop;
CREATE INDEX ON parted USING gpu (body, category, maker, stock) INCLUDE (id);
VACUUM ANALYZE parted;
SELECT groups, rest, try.rows, try.same, measured(statement, 'Heap Fetches') < 80 AS few
FROM unnest('{maker, category}'::text[]) groups,
	unnest(ARRAY['ORDER BY key, id LIMIT 3 OFFSET 2', 'WHERE id % 3 = 0 ORDER BY key, id LIMIT 3',
		'ORDER BY key, id DESC LIMIT 3']) rest,
	format('SELECT * FROM (SELECT DISTINCT ON (%s) id, (body <#> ''cat'') * stock AS key FROM parted
		WHERE body @@@ ''cat'' ORDER BY %1$s, key, id) best %s', groups, rest) statement, try(statement);
SELECT * FROM try('SELECT DISTINCT ON (category) * FROM parted ORDER BY category DESC, stock');

-- Rows that tie, and groups, beyond work_mem.
SET work_mem = 64;
SET hash_mem_multiplier = 1;
SELECT * FROM try('SELECT * FROM shop ORDER BY address COLLATE "C", id LIMIT 900');
SELECT * FROM try('SELECT * FROM (SELECT DISTINCT ON (address, flag, shelf % 2) id, day FROM shop
	ORDER BY address, flag, shelf % 2, day, id) best ORDER BY day, id LIMIT 5000');
RESET work_mem;

-- Changed rows, in the pending log and in a further segment.
UPDATE shop SET price = price + 1, stock = 999 - stock, day = day + 100 WHERE id % 9 = 0;
DELETE FROM shop WHERE id % 13 = 0;
TABLE every_order;
TABLE every_grouping;
RESET enable_seqscan;

-- A B-tree on the date is not walked if each row would have to be analyzed, but is without a search.
CREATE INDEX ON shop (day);
CREATE INDEX ON shop USING gpu (to_tsvector('english', body), day);
VACUUM ANALYZE shop;
SELECT condition, scans(format('SELECT id FROM shop WHERE %s ORDER BY day DESC LIMIT 1', condition))
FROM (VALUES ('body @@@ ''cat or dog or hash'''), ('body @@@ ''cat'' AND shelf > 0'),
	('to_tsvector(''english'', body) @@ ''cat | dog'''), ('flag')) t(condition);

-- Scores come from the index under an OR too, with a LIMIT or without.
SELECT scans(format('SELECT id FROM shop WHERE title @@@ ''cat'' OR body @@@ ''cat'' ORDER BY %s', rest))
FROM (VALUES ('(2 * (title <#> ''cat'') + (body <#> ''cat'')) * ln(2 + shelf) LIMIT 10'),
	('((title <#> ''cat'') + (body <#> ''cat'')) * stock'),
	('least(title <#> ''cat'', body <#> ''cat'')'),
	('least(title <#> ''cat'', body <#> ''cat'') * shelf LIMIT 10')) t(rest);

SET enable_bitmapscan = off;
SELECT scans($$SELECT (title <#> 'cat') + (body <#> 'cat') FROM shop
	WHERE (title @@@ 'cat' OR body @@@ 'cat') AND shelf > 0$$);
RESET enable_bitmapscan;

-- Both scores pass through a join.
SELECT plan_of($$SELECT id, title <#> 'cat' FROM shop JOIN labels USING (id) WHERE body @@@ 'cat'
	ORDER BY (body <#> 'cat') * stock LIMIT 1$$, ', VERBOSE') @? '$.** ? (@."Custom Plan Provider" ==
	"GpuIndexSort").Output ? (@ like_regex "title <#>")' AS passed;

-- Among rows that await VACUUM, the first search still finds the whole page.
CREATE TABLE revised WITH (autovacuum_enabled = off) AS
SELECT id, id * 7919 % 3001 AS price FROM generate_series(1, 3000) id;
CREATE INDEX ON revised USING gpu (price) INCLUDE (id);
UPDATE revised SET price = price + 1 WHERE id % 6 = 0;
SELECT try.*, measured(statement, 'Heap Fetches') < 200 AS few
FROM format('SELECT id FROM revised ORDER BY price, id LIMIT 100') statement, try(statement);

-- An extreme is one row, whatever the query does with ties.
SELECT * FROM try($$SELECT max(category) FROM shop WHERE shelf < 5 ORDER BY 1 FETCH FIRST 1 ROW WITH TIES$$);

-- A branch that is sorted by a constant of its own reads no column.
SET enable_seqscan = off;
SET enable_sort = off;
SELECT part FROM (SELECT 2 AS part FROM shop UNION ALL SELECT 1 FROM shop) parts ORDER BY 1 LIMIT 2;

SET client_min_messages = warning;
DROP SCHEMA text_sorting CASCADE;
