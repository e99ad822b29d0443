-- A shop's search page on 20,000 generated products: psql -f shop.sql [-v words='red kettle']
\set ON_ERROR_STOP on
\if :{?words} \else \set words 'steel kettles - for the café' \endif
CREATE EXTENSION IF NOT EXISTS gpu_index;
BEGIN;

CREATE FUNCTION pg_temp.one_of(choices text[], seed bigint) RETURNS text
    RETURN choices[1 + abs(hashint8(seed) % cardinality(choices))];

CREATE TABLE products AS
SELECT id, initcap(colour || ' ' || thing) AS title,
       format('A %s %s of %s, made for the %s.', colour, thing, material, place) AS body,
       place AS category, 5 + abs(hashint8(-id) % 200) AS price,
       jsonb_build_object('in_stock', id % 5 > 0) AS meta
FROM generate_series(1, 20000) id,
     pg_temp.one_of('{red,green,blue,black,white}', 4 * id) colour,
     pg_temp.one_of('{kettle,lamp,chair,table,shelf,mug,tray,clock}', 4 * id + 1) thing,
     pg_temp.one_of('{steel,oak,glass,brass,recycled steel}', 4 * id + 2) material,
     pg_temp.one_of('{kitchen,garden,office,cafe}', 4 * id + 3) place;

-- One index holds what the page searches, filters, sorts and counts by.
CREATE INDEX ON products USING gpu (title, body, category gpu_value_ops, price, meta) INCLUDE (id);
ANALYZE products;

\echo The best matches in stock, where a word in the title counts twice, and how many there are
SELECT id, title, price, gpu_highlight(body, gpu_any(:'words')) AS snippet, count(*) OVER () AS total
FROM products
WHERE body @@@ gpu_any(:'words') AND meta @> '{"in_stock": true}'
ORDER BY 2 * (title <#> gpu_any(:'words')) + (body <#> gpu_any(:'words')), id LIMIT 5;

\echo The cheapest that have every word
SELECT id, title, price FROM products WHERE body @@@ gpu_all(:'words') ORDER BY price, id LIMIT 5;

\echo Two facets
SELECT category, price / 50 * 50 AS price_from, count(*)
FROM products
WHERE body @@@ gpu_any(:'words') AND meta @> '{"in_stock": true}'
GROUP BY GROUPING SETS (category, price / 50 * 50) ORDER BY 1, 2;

ROLLBACK;
