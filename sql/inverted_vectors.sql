-- Rows in order of distance from a vector, against a sequential scan.
CREATE SCHEMA inverted_vectors;
SET search_path = inverted_vectors, public;
SET client_min_messages = warning;
SELECT setseed(0.5);

-- The dimensions are wide, constant, narrow and denormal. Some rows are alike, zero or NULL.
CREATE TABLE points (id int, kind int, v real[]) WITH (autovacuum_enabled = off);
CREATE FUNCTION add_points(first int, last int) RETURNS void LANGUAGE sql AS $$
	INSERT INTO points SELECT n, n % 20, CASE n % 97
		WHEN 0 THEN NULL WHEN 1 THEN '{0,-0,0,0,0}' WHEN 2 THEN '{1,2,1,0,3e38}'
		ELSE ARRAY[random() * 8 - 4, 2, 1 + random() / 1e5, floor(random() * 3) * 1e-44, -random()]::real[] END
	FROM generate_series(first, last) n;
$$;
SELECT add_points(1, 3000);
CREATE INDEX points_v ON points USING gpu (v gpu_position_ops, kind) INCLUDE (id);
SELECT add_points(3001, 3100);
DELETE FROM points WHERE id % 9 = 0;
ANALYZE points;

EXPLAIN (COSTS OFF)
SELECT id FROM points WHERE kind < 3 ORDER BY gpu_euclidean_distance(v, '{1,2,1,0,0}') LIMIT 3;

-- To read on until the few rows that pass a filter would cost more than a scan, but a guess is not trusted.
EXPLAIN (COSTS OFF)
SELECT id FROM points WHERE id < 40 ORDER BY gpu_euclidean_distance(v, '{1,2,1,0,0}') LIMIT 5;
EXPLAIN (COSTS OFF)
SELECT id FROM points WHERE id % 2 = 0 ORDER BY gpu_euclidean_distance(v, '{1,2,1,0,0}') LIMIT 5;

-- The number of rows, if the index gives those that sorting gives, with the same bits.
CREATE FUNCTION checked(key text, direction text, condition text, k int) RETURNS int LANGUAGE plpgsql
SET enable_seqscan = off SET enable_indexscan = on SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
	query text := format('SELECT ARRAY(SELECT (id, float8send(key))::text FROM ('
		'SELECT id, %s AS key FROM points WHERE %s ORDER BY 2 %s, id LIMIT %s) nearest)',
		key, condition, direction, k);
	plan json;
	found text[];
	expected text[];
BEGIN
	EXECUTE 'EXPLAIN (FORMAT json) ' || query INTO plan;
	EXECUTE query INTO found;
	SET LOCAL enable_seqscan = on;
	SET LOCAL enable_indexscan = off;
	EXECUTE query INTO expected;
	RETURN CASE WHEN plan::text ~ 'GpuIndexRank' AND found = expected THEN cardinality(found) END;
END
$$;

CREATE VIEW trial AS
SELECT key, direction, checked(key, direction, 'true', 10) AS ten,
	checked(key, direction, 'true', 5000) AS every, checked(key, direction, 'kind = 7', 40) AS filtered,
	checked(key, direction, key || ' < 0.3 AND id % 2 = 0', 5) AS near
FROM (VALUES ($$gpu_euclidean_distance(v, '{1,2,1,0,-0.5}')$$, 'ASC'),
			 ($$gpu_euclidean_distance('{0,0,0,0,0}', v)$$, 'NULLS FIRST'),
			 ($$gpu_cosine_distance(v, '{-3,2,1,1e-40,-0.5}')$$, 'ASC'),
			 ($$1 - gpu_cosine_distance(v, '{3,2,1,0,1}')$$, 'DESC'),
			 ($$gpu_cosine_distance(v, '{0,0,0,0,0}')$$, 'ASC')) keys (key, direction);
TABLE trial;
VACUUM points;
TABLE trial;

-- A search for each row of another table, and for no vector.
SELECT count(*) FROM points q
WHERE id < 30 AND id = (SELECT id FROM points ORDER BY gpu_euclidean_distance(v, q.v) LIMIT 1);
SELECT gpu_euclidean_distance(v, (SELECT NULL::real[])) AS distance FROM points ORDER BY 1 LIMIT 1;

-- A query that the function refuses is refused.
SELECT id FROM points ORDER BY gpu_euclidean_distance(v, '{1,2}') LIMIT 1;
SELECT id FROM points ORDER BY gpu_euclidean_distance(v, '{1,2,3,4,NaN}') LIMIT 1;
SELECT id FROM points ORDER BY gpu_cosine_distance(v, '{1,2,3,4,NULL}') LIMIT 1;

-- A row that it refuses raises its error when the scan gets there, unless a condition leaves it out.
INSERT INTO points VALUES (-1, 99, '{1,2,1}'), (-2, 99, '{1,2,1,0,0,0}'), (-3, 99, '{1,2,1,NULL,0}'),
	(-4, 99, '{1,2,1,0,NaN}'), (-5, 99, '{1,2,1,0,-Infinity}'), (-6, 99, '{}'), (-7, 99, '{1,2,1,3,4}');
SET enable_seqscan = off;
SET enable_sort = off;
SELECT id, gpu_euclidean_distance(v, '{1,2,1,0,0}') AS distance FROM points WHERE kind = 99 ORDER BY 2 LIMIT 1;
CREATE FUNCTION outcome(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	result text;
BEGIN
	EXECUTE format('SELECT ARRAY(%s)', query) INTO result;
	RETURN result;
EXCEPTION WHEN invalid_parameter_value THEN
	RETURN SQLERRM;
END
$$;
SELECT id, outcome(format('SELECT id FROM points WHERE kind = 99 AND id = %s ORDER BY %s(v, %L) %s',
						  id, distance, '{1,2,1,0,0}', nulls)), count(*)
FROM generate_series(-7, -1) id, unnest('{gpu_euclidean_distance,gpu_cosine_distance}'::text[]) distance,
	 unnest('{NULLS FIRST,NULLS LAST}'::text[]) nulls
GROUP BY 1, 2 ORDER BY 1, 2;
SELECT id FROM points WHERE kind = 99 AND gpu_euclidean_distance(v, '{1,2,1,0,0}') < 9
ORDER BY gpu_euclidean_distance(v, '{1,2,1,0,0}');
SELECT id FROM points WHERE cardinality(v) = 9 ORDER BY gpu_cosine_distance(v, '{1,1,1,1,1,1,1,1,1}');
SELECT id FROM points WHERE cardinality(v) = 3 ORDER BY gpu_cosine_distance(v, '{1,1,1}') LIMIT 5;

-- A join leaves such rows out as a condition does, and fails on those that it keeps.
CREATE TABLE wanted AS SELECT -7 AS id;
ANALYZE wanted;
SELECT $$SELECT points.id FROM points JOIN wanted ON points.id + wanted.id < -13
	WHERE kind = 99 ORDER BY gpu_euclidean_distance(v, '{1,2,1,0,0}')$$ AS joined \gset
SELECT outcome(:'joined');
UPDATE wanted SET id = -8;
SELECT outcome(:'joined');

-- The shape of an array does not matter.
INSERT INTO points VALUES (-8, 98, '{{1,2},{3,4}}');
SELECT gpu_euclidean_distance(v, '{1,2,0,0}') AS by_index FROM points WHERE kind = 98 ORDER BY 1;
SELECT gpu_euclidean_distance('{{1,2},{3,4}}', '{1,2,0,0}') AS by_function;

-- A locked row, which is read from the table.
SELECT id, gpu_euclidean_distance(v, '{1,2,1,3,4}') AS distance FROM points ORDER BY 2 LIMIT 1 FOR UPDATE;

DROP SCHEMA inverted_vectors CASCADE;
