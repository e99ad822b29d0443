-- Typos, and the completion of a word.
CREATE SCHEMA text_typos;
SET search_path = text_typos, public;
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/sql/support/ranking.sql
\i :source/sql/support/typos.sql
\set ECHO all

CREATE TABLE docs WITH (autovacuum_enabled = off) AS SELECT id, body FROM made_up WHERE id <= 400;
INSERT INTO docs VALUES (401, 'Runs, runners and a runway'), (402, 'tablets on the table'),
	(403, 'Cafés in Zürich'), (404, 'водопад'), (405, 'indexing, reindexing and indices');
CREATE INDEX docs_text ON docs USING gpu (body) INCLUDE (id);
INSERT INTO docs VALUES (406, 'a rung of a stable'), (407, 'jointly');
DELETE FROM docs WHERE id % 17 = 0;
CREATE TABLE tokens AS
SELECT id, spelled, stem(spelled), cardinality(positions) AS tf
FROM docs, unnest(to_tsvector('gpu_simple', body)) word(spelled, positions)
WHERE stem(spelled) IS NOT NULL;
CREATE TABLE vocabulary AS SELECT DISTINCT spelled, stem FROM tokens;

-- The tokens for which a word stands, each with its distance.
CREATE FUNCTION near_tokens(word text, typos int, prefix boolean)
RETURNS TABLE (id int, tf int, distance int, exact boolean) LANGUAGE sql AS $$
	WITH near AS MATERIALIZED (
		SELECT spelled, stem = stem(word) AS exact,
			CASE WHEN stem = stem(word) THEN 0 ELSE edits(word, spelled, prefix) END AS distance
		FROM vocabulary)
	SELECT id, tf, distance, exact FROM near JOIN tokens USING (spelled)
	WHERE distance <= least(typos, (length(word) >= 4)::int + (length(word) >= 7)::int)
$$;

SET enable_seqscan = off;
SELECT word, typos, prefix, rows, same AND rows_of(statement) = ARRAY(
	SELECT ROW(id)::text FROM near_tokens(word, typos, prefix) GROUP BY id ORDER BY id) AS same
FROM (VALUES ('runing', 1, false), ('rnuning', 1, false), ('rnuinng', 1, false), ('rnuinng', 2, false),
	('tabels', 2, false), ('cta', 2, false), ('w102', 1, false), ('zurihc', 1, false),
	('вдоопад', 1, false), ('runn', 0, true), ('runnin', 0, true), ('running', 0, true),
	('indexe', 0, true), ('w', 0, true), ('rnun', 1, true), ('riendex', 2, true),
	('unheard', 2, true)) q(word, typos, prefix),
	format('SELECT id FROM docs WHERE body @@@ gpu_all(%L, %s, %L) ORDER BY 1', word, typos, prefix)
		statement, try(statement);

-- A word scores as one, with the rows of all that it stands for. Half of that is for the word itself.
SELECT word, count(*) FILTER (WHERE NOT near(ours.score, theirs.score)) AS wrong
FROM (VALUES ('tablet', 1, false), ('runing', 1, false), ('index', 0, true), ('w1', 0, true))
		q(word, typos, prefix),
	LATERAL (SELECT id, -(body <#> gpu_any(word, 1, typos, prefix)) AS score FROM docs
		ORDER BY 2 DESC LIMIT 500) ours
	LEFT JOIN LATERAL (
		SELECT id, ln(1 + (n - count(*) OVER () + 0.5) / (count(*) OVER () + 0.5)) * 2.2
			* (loose / (loose + norm) + exact / (exact + norm)) / 2 AS score
		FROM (SELECT id, sum(tf)::float8 AS loose, sum(tf * exact::int)::float8 AS exact
				FROM near_tokens(word, typos, prefix) GROUP BY id) found
			JOIN (SELECT id, sum(tf) AS dl FROM tokens GROUP BY id) lengths USING (id),
			(SELECT count(body) AS n FROM docs) corpus,
			LATERAL (SELECT 1.2 * (0.25 + 0.75 * dl * n / (SELECT sum(tf) FROM tokens)::float8) AS norm) k
		) theirs USING (id)
WHERE ours.score > 0 OR theirs.score > 0 GROUP BY word ORDER BY word;

-- Every plan gives the same bits.
SELECT search, try.*
FROM unnest(ARRAY[$$gpu_any('runing tabels w1', typos => 1, prefix => true)$$,
	$$gpu_any('indxees runing cats cats', at_least => 2, typos => 2)$$, $$gpu_all('hahs j', 1, true)$$,
	$$gpu_all('dog in', prefix => true)$$, $$gpu_any('in', prefix => true)$$,
	$$'w1:* & !w2:* | ind:*'::tsquery$$]) search,
	try(format('SELECT id, body <#> %1$s FROM docs WHERE body @@@ %1$s ORDER BY 2, 1 LIMIT 30', search));
SELECT count(*) FROM docs WHERE body @@@ gpu_all('runing hahs', typos => 1);
SELECT array_agg(id ORDER BY rank) = ARRAY(
	SELECT id::bigint FROM docs ORDER BY body <#> gpu_any('tabels ru', 1, 1, true), id LIMIT 3) AS batch
FROM gpu_search('docs_text', ARRAY[gpu_any('tabels ru', 1, 1, true)], 3);
SELECT gpu_highlight(body, gpu_any('tabels runn', typos => 1, prefix => true))
FROM docs WHERE id IN (401, 402) ORDER BY id;

-- The word as typed comes before longer and rarer ones.
CREATE TABLE goods AS SELECT 'cat food' AS name FROM generate_series(1, 50);
INSERT INTO goods VALUES ('catamaran catalogue'), ('catheter holder for hospital beds'), ('coat food');
CREATE INDEX ON goods USING gpu (name);
SELECT DISTINCT name, round(-(name <#> 'cat:*'::tsquery)::numeric, 3) AS score FROM goods ORDER BY 2 DESC;
SELECT name FROM goods ORDER BY name <#> gpu_any('coat', typos => 1) LIMIT 2;

-- Each keystroke finds the row, except within a stop word.
SELECT document, array_agg(typed) FILTER (
	WHERE NOT document @@@ gpu_websearch('gpu_english', gpu_all(typed, prefix => true))) AS misses
FROM unnest('{Running shoes for the theatre, Wi-Fi router, 東京大学, studies of happiness}'::text[]) document,
	generate_series(1, length(document)) size, left(document, size) typed
GROUP BY document ORDER BY document;
SELECT 'shoes for theatres' @@@ gpu_websearch('gpu_english', gpu_phrase('shoes for the', prefix => true));

SELECT * FROM gpu_postings('docs_text', ARRAY[gpu_any('cats', typos => 1)]);
SELECT gpu_any('cat', typos => 3);
SELECT gpu_all('cat', typos => -1);
SELECT count(*) FROM docs
WHERE body @@@ (SELECT gpu_any(string_agg('word' || i, ' '), typos => 1) FROM generate_series(1, 65) i);
SELECT count(*) FROM docs WHERE body @@@ gpu_any(repeat('x', 41) || ' ' || repeat('y', 1500), 1, 2, true);

SET client_min_messages = warning;
-- Among enough words for the engine's table, the longest that may have a typo still finds its own.
CREATE TABLE codes AS
SELECT md5(n::text) || left(md5((-n)::text), 7 + n % 4) AS code FROM generate_series(1, 20000) n;
CREATE INDEX ON codes USING gpu (code);
SELECT gpu_prewarm('codes_code_idx') > 0 AS warm;
SELECT length(typed), length(own), (SELECT count(*) FROM codes WHERE code @@@ gpu_any(typed, typos => 1))
FROM (SELECT * FROM codes LIMIT 4) first (own), unnest(ARRAY[substr(own, 2), 'z' || own]) typed
ORDER BY 1, 2;

DROP SCHEMA text_typos CASCADE;
