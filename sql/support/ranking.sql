-- Made-up documents, an independent BM25, and helpers that compare plans.

-- A repeatable number in [0, 1).
CREATE FUNCTION chance(a int, b int) RETURNS float8 LANGUAGE sql IMMUTABLE
RETURN ('x' || substr(md5(a || ':' || b), 1, 7))::bit(28)::int / 268435456.0;

-- Up to so many words: some English, then w1, w2 and so on, the early ones far more often.
CREATE FUNCTION prose(seed int, most int) RETURNS text LANGUAGE sql IMMUTABLE
RETURN (
	SELECT string_agg(coalesce((ARRAY['the', 'cats', 'dog', 'running', 'hash', 'tables', 'cat',
		'joins', 'fast', 'index', 'indexes', 'indigo'])[n], 'w' || n - 12), ' ' ORDER BY i)
	FROM generate_series(1, 1 + floor(most * chance(seed, 0))::int) i,
		LATERAL (SELECT floor(power(300, chance(seed, i)))::int) word(n));

CREATE VIEW made_up AS
SELECT id,
	CASE WHEN id % 53 <> 0 THEN prose(-id, 4) END AS title,
	CASE WHEN id % 97 = 0 THEN NULL WHEN id % 89 = 0 THEN '' ELSE prose(id, 20) END AS body,
	nullif(id % 11, 10) AS category,
	'tag' || id % 3 AS tag,
	id % 4 = 0 AS flag,
	date '2024-01-01' + id % 300 AS day
FROM generate_series(1, 1000) id;

-- BM25 from to_tsvector alone. documents is a query for (id, text).
CREATE FUNCTION bm25(documents text, lexemes text[], k1 float8 = 1.2, b float8 = 0.75,
	config regconfig = 'english')
RETURNS TABLE (id int, score float8) LANGUAGE plpgsql AS $$
BEGIN
	RETURN QUERY EXECUTE format($query$
		WITH document(id, body) AS (%s),
		posting AS (
			SELECT id, lexeme, cardinality(positions) AS tf,
				sum(cardinality(positions)) OVER (PARTITION BY id) AS dl,
				count(*) OVER (PARTITION BY lexeme) AS df
			FROM document, unnest(to_tsvector($4, body))),
		corpus AS (
			SELECT count(body) AS n, (SELECT sum(tf) FROM posting) / count(body)::float8 AS avgdl
			FROM document),
		scored AS (
			SELECT id, sum(ln(1 + (n - df + 0.5) / (df + 0.5)) * tf * ($2 + 1) /
				(tf + $2 * (1 - $3 + $3 * dl / avgdl))) AS score
			FROM posting, corpus WHERE lexeme = ANY ($1) GROUP BY id)
		SELECT id, CASE WHEN body IS NOT NULL THEN coalesce(score, 0) END
		FROM document LEFT JOIN scored USING (id)$query$, documents)
	USING lexemes, k1, b, config;
END $$;

CREATE FUNCTION near(a float8, b float8) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN coalesce(abs(a - b) <= 1e-5 * abs(b), a IS NULL AND b IS NULL);

CREATE FUNCTION plan_of(statement text, options text = '') RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
	plan json;
BEGIN
	EXECUTE format('EXPLAIN (FORMAT JSON %s) %s', options, statement) INTO plan;
	RETURN plan -> 0;
END $$;

-- The distinct scans in a statement's plan.
CREATE FUNCTION scans(statement text) RETURNS text LANGUAGE sql
RETURN (
	SELECT string_agg(DISTINCT coalesce(node ->> 'Custom Plan Provider', node ->> 'Node Type'), ', ')
	FROM jsonb_path_query(plan_of(statement), 'strict $.** ? (exists (@."Node Type"))') node
	WHERE node ? 'Relation Name' AND node ->> 'Node Type' <> 'ModifyTable'
		OR node ->> 'Custom Plan Provider' <> 'GpuIndexGroups');

-- The sum of a figure over the nodes of an executed plan.
CREATE FUNCTION measured(statement text, figure text) RETURNS numeric LANGUAGE sql
RETURN (
	SELECT sum((node -> figure)::numeric)
	FROM jsonb_path_query(plan_of(statement, ', ANALYZE'), 'strict $.** ? (exists (@."Node Type"))')
		node);

CREATE FUNCTION rows_of(statement text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
	found text[] := '{}';
	row record;
BEGIN
	FOR row IN EXECUTE statement LOOP
		found := found || row::text;
	END LOOP;
	RETURN found;
END $$;

CREATE FUNCTION rows_without_index(statement text) RETURNS text[] LANGUAGE sql
SET enable_seqscan = on SET enable_indexscan = off SET enable_bitmapscan = off
RETURN rows_of(statement);

-- A statement's scans and row count, and whether a sequential scan gives the very same rows.
CREATE FUNCTION try(statement text, OUT scans text, OUT rows int, OUT same boolean)
LANGUAGE sql AS $$
	SELECT scans(statement), cardinality(found), found = rows_without_index(statement)
	FROM rows_of(statement) found
$$;
