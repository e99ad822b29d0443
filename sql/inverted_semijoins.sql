-- A join or subquery that filters a search runs inside it, and changes no answer.
CREATE SCHEMA inverted_semijoins;
SET search_path = inverted_semijoins, public;
SET client_min_messages = warning;
SET jit = off;

CREATE TABLE brands (id int PRIMARY KEY, name varchar UNIQUE, country text);
INSERT INTO brands SELECT n, 'b' || n, (ARRAY['DE', 'FR', NULL])[1 + n % 3] FROM generate_series(1, 30) n;
CREATE TABLE offers (brand bigint, shop int);
INSERT INTO offers SELECT nullif(n % 9, 0), n % 4 FROM generate_series(1, 40) n;
CREATE TABLE goods (id int, body text, brand int, label text, kind int);
INSERT INTO goods SELECT n, repeat('red ', n % 5) || repeat('fox ', n % 7), nullif(n % 37, 0),
	'b' || n % 41, n % 3
FROM generate_series(1, 3000) n;
CREATE INDEX ON goods USING gpu (body, brand, label gpu_value_ops, kind) INCLUDE (id);
VACUUM ANALYZE brands, offers, goods;

-- Whether the index tests a subquery's keys, whether a join remains, and whether the rows are right.
CREATE FUNCTION try(query text, OUT inside boolean, OUT joins boolean, OUT rows int, OUT same boolean)
LANGUAGE plpgsql SET enable_indexscan = on AS $$
DECLARE
	listing text := format('SELECT ARRAY(SELECT q::text FROM (%s) q ORDER BY 1)', query);
	plan json;
	found text[];
	expected text[];
BEGIN
	EXECUTE 'EXPLAIN (FORMAT json) ' || query INTO plan;
	inside := plan::text ~ 'Index Cond": "[^"]*(ANY|ALL) \(';
	joins := plan::text ~ 'Join Type';
	EXECUTE listing INTO found;
	SET LOCAL enable_indexscan = off;
	EXECUTE listing INTO expected;
	rows := cardinality(found);
	same := found = expected;
END
$$;

CREATE TABLE filters (source text);
INSERT INTO filters VALUES
	($$JOIN brands b ON b.id = brand WHERE country = 'DE'$$),
	($$JOIN brands b ON name = label AND b.id < 4 WHERE true$$),
	($$, brands b, brands c WHERE brand = b.id AND c.name = label AND c.country = 'FR'$$),
	($$WHERE brand IN (SELECT brand FROM offers WHERE shop = 1)$$),
	($$WHERE label IN (SELECT name FROM brands WHERE id < 3 UNION SELECT 'b9')$$),
	($$WHERE brand NOT IN (SELECT id FROM brands WHERE country = 'FR')$$),
	($$WHERE EXISTS (SELECT FROM offers o JOIN brands b ON b.id = shop WHERE o.brand = g.brand)$$),
	-- These repeat rows.
	($$JOIN offers o ON o.brand = g.brand WHERE shop = 2$$),
	($$JOIN unnest('{3,3,5}'::int[]) u ON u = brand WHERE true$$),
	-- These are left alone.
	($$LEFT JOIN offers o ON o.brand = g.brand AND shop = 2 WHERE true$$),
	($$WHERE NOT EXISTS (SELECT FROM brands b WHERE b.id = brand AND country = 'DE')$$),
	($$WHERE EXISTS (SELECT FROM offers o WHERE o.brand = g.brand AND shop > kind)$$),
	($$WHERE brand IN (SELECT id FROM brands WHERE random() < 2)$$),
	($$WHERE brand IN (SELECT n FROM generate_series(20, 9000) n)$$);
SELECT source, top.inside, top.joins, top.same AND total.same AND facets.same AS same,
	(total.inside, total.joins) = (top.inside, top.joins) AS counts_alike, top.rows, facets.rows
FROM filters,
	try(format($$SELECT g.id FROM goods g %s ORDER BY body <#> 'red', g.id LIMIT 10$$, source)) top,
	try(format($$SELECT count(*) FROM goods g %s AND body @@@ 'fox'$$, source)) total,
	try(format($$SELECT kind, count(*) FROM goods g %s AND body @@@ 'fox' GROUP BY 1$$, source)) facets;

-- The joined table's columns.
SELECT * FROM try($$SELECT g.id, name FROM goods g JOIN brands b ON b.id = brand
	WHERE country = 'DE' ORDER BY body <#> 'red', g.id LIMIT 10$$);
SELECT * FROM try($$SELECT name, count(*) FROM goods g JOIN brands b ON b.id = brand
	WHERE country = 'DE' AND body @@@ 'red' GROUP BY 1$$);
SELECT * FROM try($$SELECT j FROM (goods g JOIN brands b ON b.id = brand) j WHERE body @@@ 'red'$$);

-- A side that reads a WITH stays in the join.
SELECT t.* FROM unnest(ARRAY['JOIN few b ON b.id = brand WHERE true', 'JOIN (TABLE few) b ON b.id = brand WHERE true',
		'JOIN brands b ON b.id = brand WHERE b.id IN (TABLE few)']) source,
	try(format($$WITH few AS MATERIALIZED (SELECT id FROM brands WHERE id < 4)
		SELECT g.id FROM goods g %s AND body @@@ 'red'$$, source)) t;

-- So does one whose rows depend on its plan. For its keys alone, this one would read the B-tree.
CREATE TABLE makers (id int PRIMARY KEY, notes text);
INSERT INTO makers SELECT n, repeat('x', 900) FROM generate_series(36, 1, -1) n;
VACUUM ANALYZE makers;
SET random_page_cost = 0.1;
SELECT t.* FROM unnest(ARRAY['SELECT * FROM makers LIMIT 5', 'SELECT * FROM makers OFFSET 30',
		'SELECT *, row_number() OVER () AS place FROM makers']) side,
	try(format($$SELECT g.id, notes FROM goods g JOIN (%s) m ON m.id = brand WHERE body @@@ 'red'$$, side)) t;
RESET random_page_cost;

-- Its privileges and policies still apply.
CREATE ROLE regress_semijoins;
GRANT USAGE ON SCHEMA inverted_semijoins TO regress_semijoins;
GRANT SELECT ON goods TO regress_semijoins;
SET ROLE regress_semijoins;
SELECT count(*) FROM goods g JOIN brands b ON b.id = brand WHERE body @@@ 'red';
RESET ROLE;
GRANT SELECT ON brands, offers TO regress_semijoins;
ALTER TABLE brands ENABLE ROW LEVEL SECURITY;
CREATE POLICY offered ON brands USING (EXISTS (SELECT FROM offers WHERE brand = id AND shop = 3));
SET ROLE regress_semijoins;
SELECT * FROM try($$SELECT brand, count(*) FROM goods g JOIN brands b ON b.id = brand
	WHERE body @@@ 'red' GROUP BY 1$$);
RESET ROLE;

-- A plan that relied on a unique index is made anew.
PREPARE joined AS SELECT count(*) FROM goods JOIN brands b ON b.id = brand WHERE body @@@ 'red';
EXECUTE joined;
ALTER TABLE brands DROP CONSTRAINT brands_pkey;
INSERT INTO brands SELECT id FROM brands;
EXECUTE joined;

DROP SCHEMA inverted_semijoins CASCADE;
DROP ROLE regress_semijoins;
