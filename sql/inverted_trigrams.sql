-- gpu_trgm_ops against sequential scans, and gpu_fuzzy against levenshtein().
CREATE SCHEMA inverted_trigrams;
SET search_path = inverted_trigrams, public;
SET client_min_messages = warning;
CREATE EXTENSION fuzzystrmatch;
CREATE EXTENSION pg_trgm;
\getenv source PG_ABS_SRCDIR
\i :source/sql/support/inverted.sql
SELECT setseed(0.5);

\set pieces 'ARRAY[''a'', ''b'', ''ab'', ''abc'', ''AB'', ''é'', ''東京'', '' '', ''%'', ''_'', ''.'', chr(92)]'
CREATE TABLE names (id int, name varchar, kind int) WITH (autovacuum_enabled = off);
INSERT INTO names SELECT n, splice(:pieces, n % 7), n % 3 FROM generate_series(1, 800) n;
CREATE INDEX names_name ON names USING gpu (name gpu_trgm_ops, kind) INCLUDE (id);
SET gpu_index.pending_limit = '2kB';
INSERT INTO names SELECT n, splice(:pieces, n % 40), n % 3 FROM generate_series(801, 900) n;
INSERT INTO names VALUES (0, NULL, 0);
UPDATE names SET name = splice(:pieces, 4) WHERE id % 8 = 1;
DELETE FROM names WHERE id % 11 = 1;

CREATE FUNCTION random_regex(depth int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	atoms text[] := ARRAY['a', 'b', 'ab', 'abc', 'AB', 'é', '東京', ' ', '\.', '\\', '.', '[ab]',
		'[]a|(]', '[^[:alpha:]]', '\w', '\x61', '(?:)', '(a|bc|)', '[é ]'];
	repeats text[] := '{"","","","","","",*,+,?,+?,"{2}","{0,1}"}';
	result text := pick('{"","","","",^,"\\m",(?=ab),(?!abc)}'::text[]);
BEGIN
	FOR i IN 1..1 + floor(random() * 3) LOOP
		result := result || CASE WHEN depth > 0 AND random() < 0.3
			THEN '(' || random_regex(depth - 1) || ')' ELSE pick(atoms) END || pick(repeats);
	END LOOP;
	RETURN result || CASE WHEN random() < 0.15 THEN '$' ELSE '' END
		|| CASE WHEN depth > 0 AND random() < 0.2 THEN '|' || random_regex(depth - 1) ELSE '' END;
END
$$;

CREATE VIEW trial AS
SELECT op, count(*) FILTER (WHERE checked_count('names', format('name %s %L', op, CASE
	WHEN op = '=' THEN splice(:pieces, n % 3)
	WHEN op LIKE '%LIKE' THEN splice(ARRAY['%', '%', '%', '_', 'a', 'ab', 'abc', 'B', 'é', '東京', '\%', '\\'], n % 6)
	ELSE random_regex(2) END)) > 0) > 15 AS often_found
FROM unnest('{=,LIKE,ILIKE,~,~*}'::text[]) op, generate_series(1, 40) n GROUP BY 1 ORDER BY 1;
TABLE trial;

CREATE VIEW fuzzy_trial AS
WITH queries AS (SELECT array_agg(splice(:pieces, n * n % 37)) AS queries FROM generate_series(0, 15) n)
SELECT k, filter,
	ARRAY(SELECT (query_no, rank, id, ctid, distance) FROM gpu_fuzzy('names_name', queries, k, filter))::text
	= ARRAY(SELECT (query_no, row_number() OVER (PARTITION BY query_no ORDER BY distance, ctid), id, ctid, distance)
			FROM unnest(queries) WITH ORDINALITY q (query, query_no), LATERAL (
				SELECT id, ctid, levenshtein(name, query) AS distance FROM names
				WHERE name IS NOT NULL AND (filter IS NULL OR kind = 1) ORDER BY 3, 2 LIMIT k) best
			ORDER BY query_no, distance, ctid)::text AS same
FROM queries, (VALUES (1, NULL::jsonb), (10, NULL), (10, '{"kind": 1}'), (2000, NULL)) cases (k, filter);
TABLE fuzzy_trial;
VACUUM names;
TABLE trial;
TABLE fuzzy_trial;

SELECT condition, checked_count('names', condition) FROM unnest(ARRAY[
	$$name LIKE ANY ('{abc%,%東京}')$$, $$name LIKE '%abc%' AND kind = 1$$, $$name ~ '^$'$$,
	$$name ~ '(?x) a b c'$$, $$name ~ '***=a.'$$, $$name ~ '(ab)c\1'$$, $$name ~ '(?i)^abab'$$,
	$$name LIKE '%a#%%' ESCAPE '#'$$, $$name SIMILAR TO '%(abc|éé)_'$$]) condition;

-- ILIKE is decided in the index, also for the two capitals that lower to ASCII in some locales.
CREATE TABLE cases AS
SELECT splice(ARRAY['i', 'I', U&'\0130', U&'\0131', 'k', 'K', U&'\212A', 'a', 'A', '!', chr(1), '%'], n % 6) AS name
FROM generate_series(1, 600) n;
CREATE INDEX ON cases USING gpu (name gpu_trgm_ops, name COLLATE "C" gpu_trgm_ops);
SELECT collated, count(*) FILTER (WHERE checked_count('cases', format('name %s ILIKE %L', collated,
	splice(ARRAY['%', '%', '%', '_', 'i', 'K', 'a', '\A', '!', '\%', U&'\0130'], 1 + n % 5))) > 0) > 20
	AS often_found
FROM unnest(ARRAY['', 'COLLATE "C"']) collated, generate_series(1, 80) n GROUP BY 1 ORDER BY 1;

-- Regular expressions use their trigrams: few candidates need a recheck.
CREATE FUNCTION candidates(condition text) RETURNS int LANGUAGE plpgsql
SET enable_seqscan = off SET enable_indexscan = off AS $$
DECLARE
	plan jsonb;
BEGIN
	EXECUTE 'EXPLAIN (ANALYZE, FORMAT json) SELECT * FROM names WHERE ' || condition INTO plan;
	RETURN jsonb_path_query_first(plan, '$[0].Plan.Plans[0]."Actual Rows"')::numeric;
END
$$;
SELECT candidates($$name ~ '(東京é|éé東京)+[ab]*'$$) < 100 AS regex,
	candidates($$name ~ 'é[ab]é'$$) < 15 AS class, candidates($$name ~ 'é(a|b)é'$$) < 15 AS choice,
	candidates($$name ILIKE '%é東京%'$$) < 100 AS ilike,
	candidates($$name ILIKE '%東%'$$) = checked_count('names', $$name LIKE '%東%'$$) AS one_character;

SET enable_seqscan = off;
SELECT * FROM names WHERE name ~ 'zzz(';
SELECT * FROM names WHERE name LIKE 'a\';
SELECT query_no, rank, distance FROM gpu_fuzzy('names_name', ARRAY[NULL, 'abc'], 1);
SELECT * FROM gpu_fuzzy('names_name', '{abc}', -1);
CREATE INDEX names_kind ON names USING gpu (kind);
SELECT * FROM gpu_fuzzy('names_kind', '{abc}', 1);

DROP SCHEMA inverted_trigrams CASCADE;
