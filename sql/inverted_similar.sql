-- gpu_similar against the equivalent SQL, the probe helpers, and signatures.
CREATE SCHEMA inverted_similar;
SET search_path = inverted_similar, public;
SET client_min_messages = warning;
SELECT setseed(0.5);

CREATE TABLE homes (id int, rooms int2, area real, price numeric, built date, sold timestamptz,
	garden boolean, town text, vector float8[]) WITH (autovacuum_enabled = off);
CREATE FUNCTION add_homes(first int, last int) RETURNS void LANGUAGE sql AS $$
	INSERT INTO homes SELECT n, nullif(floor(random() * 8), 0), random() * 10 - 2,
		round((random() * 10 - 2)::numeric, 1), date '1970-01-01' + (random() * 9)::int,
		to_timestamp(floor(random() * 36) / 4), random() < 0.3, 'town ' || n % 4
	FROM generate_series(first, last) n;
	UPDATE homes SET vector = (ARRAY[rooms, area, price, extract(epoch FROM built),
									 extract(epoch FROM sold), garden::int]::float8[])
	WHERE id BETWEEN first AND last;
$$;
SELECT add_homes(1, 1000);
CREATE INDEX homes_columns ON homes USING gpu (rooms, area, price, built, sold, garden, town gpu_value_ops)
	INCLUDE (id);
CREATE INDEX homes_vector ON homes USING gpu (town gpu_value_ops, vector gpu_position_ops) INCLUDE (id);
SELECT gpu_prewarm('homes_vector') > 0 AS loaded;
SELECT add_homes(1001, 1100);
DELETE FROM homes WHERE id % 9 = 0;

-- Queries in no order, with several probes on a dimension and weights that sum exactly.
CREATE TABLE probes OF gpu_probe;
INSERT INTO probes
SELECT n % 12 - 3, dim, lo * scale, (lo + floor(random() * 4) / 2) * scale, floor(random() * 8) / 4 - 0.25
FROM (SELECT n, 1 + floor(random() * 6)::int AS dim, floor(random() * 16) / 2 - 1 AS lo
	  FROM generate_series(1, 90) n) p, LATERAL (SELECT CASE dim WHEN 4 THEN 86400 ELSE 1 END) s (scale);
INSERT INTO probes VALUES (20, 1, '-Infinity', 2, 1), (20, 2, 5, 'Infinity', 2), (21, 1, 99, 99, 1);

CREATE VIEW trial AS
SELECT index, k, filter,
	ARRAY(SELECT (query_no, rank, id, ctid, score)
		  FROM gpu_similar(index, ARRAY(SELECT p::gpu_probe FROM probes p), k, filter))::text
	= ARRAY(SELECT (query_no, rank, id, ctid, score) FROM (
				SELECT query_no, id, h.ctid, sum(weight) AS score,
					row_number() OVER (PARTITION BY query_no ORDER BY sum(weight) DESC, h.ctid) AS rank
				FROM homes h JOIN probes ON vector[dim] BETWEEN lo AND hi
				WHERE filter IS NULL OR town = 'town 1' GROUP BY 1, 2, 3 HAVING sum(weight) <> 0) scores
			WHERE rank <= k ORDER BY query_no, rank)::text AS same
FROM unnest('{homes_columns,homes_vector}'::regclass[]) index,
	(VALUES (1, NULL::jsonb), (25, '{"town": "town 1"}'), (5000, NULL)) cases (k, filter)
ORDER BY index::text, k;
TABLE trial;
VACUUM homes;
TABLE trial;

-- Arrays of several lengths, with NULLs, in a partitioned table.
CREATE TABLE codes (id int, code int[]) PARTITION BY RANGE (id);
CREATE TABLE codes_low PARTITION OF codes FOR VALUES FROM (0) TO (3);
CREATE TABLE codes_high PARTITION OF codes DEFAULT;
CREATE INDEX codes_code ON codes USING gpu (code gpu_position_ops) INCLUDE (id);
INSERT INTO codes VALUES (1, '{1,2}'), (2, '{9,NULL,3}'), (3, '{1,2,3}'), (4, '{}'), (5, NULL);
SELECT rank, id, score FROM gpu_similar('codes_code', gpu_probes('{1,2,3}'), 10);
SELECT * FROM gpu_similar('codes_code', gpu_probes('{1,2,3,4}'), 10);
SELECT * FROM gpu_similar('codes_code', '{}', 10);

SELECT * FROM gpu_similar('homes_columns', ARRAY[(1, 8, 0, 1, 1)::gpu_probe], 1);
SELECT * FROM gpu_similar('homes_vector', ARRAY[(1, 0, 0, 1, 1)::gpu_probe], 1);
SELECT * FROM gpu_similar('homes_columns', ARRAY[(1, 7, 0, 1, 1)::gpu_probe], 1);
SELECT * FROM gpu_similar('homes_columns', ARRAY[(1, 1, 2, 1, 1)::gpu_probe], 1);
SELECT * FROM gpu_similar('homes_columns', ARRAY[(1, 1, 'NaN', 1, 1)::gpu_probe], 1);
SELECT * FROM gpu_similar('homes_columns', ARRAY[(1, 1, 0, 1, 'NaN')::gpu_probe], 1);
SELECT * FROM gpu_similar('homes_columns', ARRAY[(1, 1, NULL, 1, 1)::gpu_probe], 1);
SELECT * FROM gpu_similar('homes_columns', gpu_probes('{1}'), -1);
CREATE INDEX ON homes USING gpu ((ARRAY[town]) gpu_position_ops);
INSERT INTO codes VALUES (6, array_fill(0, '{5000}'));

SELECT gpu_probes('{1,NULL,3.5}', radius => 0.5, query_no => 7, weight => 2);
SELECT gpu_probes('{1}', -1);
SELECT gpu_probes('{NaN}');

-- Each range covers about its share of the rows, on skewed columns larger than the sample.
CREATE TABLE skewed AS
SELECT random() ^ 4 AS a, (1e6 * random() ^ 2)::int AS b, (-1 / random())::numeric AS c
FROM generate_series(1, 20000);
CREATE INDEX skewed_all ON skewed USING gpu (a, b, c);
SELECT share, bool_and(abs(covered / share - 1) < 0.2) AS covers
FROM unnest('{0.05,0.3,1}'::float8[]) share, unnest(gpu_probes_covering('skewed_all', '{0.5,1000,-3}', share)),
	LATERAL (SELECT avg(((ARRAY[a, b, c]::float8[])[dim] BETWEEN lo AND hi)::int) FROM skewed) c (covered)
GROUP BY 1 ORDER BY 1;
SELECT gpu_probes_covering('skewed_all', '{1}', 0);
SELECT gpu_probes_covering('skewed_all', '{1,2,3,4}', 0.1);

-- Indexes store signatures, so these values must never change.
SELECT gpu_lsh_euclidean('{1,2,3}', 0.5, 6), gpu_lsh_cosine('{1,2,3}', 6, seed => 1);
SELECT gpu_minhash('{a,b,c}'::text[], 3), gpu_minhash('{}'::int[]) IS NULL AS empty;
SELECT gpu_bands('{1,2,3}', 2), gpu_bands('{1,2,3,4,5,6}', 2) <#> gpu_bands('{1,2,5,6,3,4}', 2) AS shared;
SELECT gpu_shingles('One, two three: four'), gpu_shingles('one two', 5), gpu_shingles('');

-- The share of equal hashes follows the theory of each family.
CREATE FUNCTION agreement(a int[], b int[]) RETURNS float8 LANGUAGE sql AS $$
	SELECT avg((x = y)::int) FROM unnest(a, b) pairs (x, y)
$$;
SELECT degrees, abs(agreement(gpu_lsh_cosine('{5,0}', 4096, 1),
	gpu_lsh_cosine(ARRAY[cosd(degrees), sind(degrees)]::real[], 4096, 1)) - (1 - degrees / 180.0)) < 0.03 AS near
FROM unnest('{0,30,90,160}'::int[]) degrees;
SELECT distance, abs(agreement(gpu_lsh_euclidean('{7,7}', 4, 4096),
	gpu_lsh_euclidean(ARRAY[7 + 0.6 * distance, 7 - 0.8 * distance]::real[], 4, 4096)) - expected) < 0.03 AS near
FROM (VALUES (1, 0.8005), (4, 0.3687), (16, 0.0992)) cases (distance, expected);
SELECT shift, abs(agreement(gpu_minhash(ARRAY(SELECT generate_series(1, 100)), 4096),
	gpu_minhash(ARRAY(SELECT generate_series(1 + shift, 100 + shift)), 4096))
	- (100.0 - shift) / (100 + shift)) < 0.03 AS near
FROM unnest('{0,20,60,100}'::int[]) shift;

SELECT gpu_euclidean_distance('{1,2}', '{4,6}') AS euclidean,
	gpu_cosine_distance('{2,0}', '{0,3}') AS square, gpu_cosine_distance('{1,2}', '{-2,-4}') AS opposite,
	gpu_cosine_distance('{0,0}', '{1,1}') AS zero;

SELECT gpu_euclidean_distance('{1}', '{1,2}');
SELECT gpu_lsh_cosine('{1,NULL}');
SELECT gpu_lsh_cosine('{1}', bits => 17);
SELECT gpu_lsh_euclidean('{1}', 0);
SELECT gpu_minhash('{1}'::int[], 0);
SELECT gpu_bands('{1,NULL}');

DROP SCHEMA inverted_similar CASCADE;
