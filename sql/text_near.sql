-- gpu_near, regular expressions, patterns in phrases, and gpu_more_like.
CREATE SCHEMA text_near;
SET search_path = text_near, public;
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/sql/support/ranking.sql
\i :source/sql/support/typos.sql
\set ECHO all

CREATE TABLE docs WITH (autovacuum_enabled = off) AS SELECT id, body FROM made_up WHERE id <= 600;
INSERT INTO docs VALUES (601, 'водопад вода c++ 3.14'), (602, 'The cat runs, and the dog ran');
CREATE INDEX docs_text ON docs USING gpu (body) INCLUDE (id);
VACUUM ANALYZE docs;
CREATE TABLE tokens AS
SELECT id, word, position
FROM docs, unnest(to_tsvector('gpu_simple', body)) t(word, positions), unnest(positions) position
WHERE stem(word) IS NOT NULL;
ANALYZE tokens;

-- The number of matches, and whether both plans give the rows of another statement.
CREATE FUNCTION agrees(search text, expected text, OUT rows int, OUT same boolean)
LANGUAGE sql SET enable_seqscan = off AS $$
	SELECT rows, same AND rows_of(statement) = rows_of(expected || ' ORDER BY 1')
	FROM format('SELECT id FROM docs WHERE body @@@ %L ORDER BY 1', search) statement, try(statement)
$$;

-- PostgreSQL's own regular expressions say what is right.
SELECT expression, agrees.*
FROM unnest('{cats, CAT, ind.*, .*(es|go), w1\\d, "w[1-3]{2,3}", "w[^12]7?", "(?:ru|n)+ing", "(w|)(d|o|g)*", "w(1{2}|2{1,})",
		"вод[а-н]", "\\w{6}", c\\+\\+, 3\\.1., "t.e", "(a{0}|r)an"}'::text[]) expression,
	agrees(gpu_all(expression, regex => true),
		format($$SELECT DISTINCT id FROM tokens WHERE word ~* '^(?:%s)$'$$, expression));

-- Three words, each given by the spellings for which it stands, with a condition on their positions.
SELECT substr(search, 2) AS search, agrees.*
FROM (VALUES
	(gpu_near('cat dog running', 1), 'cats?', 'dog', 'running|runs', 'span <= 3'),
	(gpu_near('cat the dog running', 0), 'cats?', 'dog', 'running|runs', 'span <= 3'),
	(gpu_near('cat dog cat', 2), 'cats?', 'dog', 'cats?', 'span <= 4'),
	(gpu_near('cat dog running', 3, ordered => true), 'cats?', 'dog', 'running|runs', 'a < b AND b < c AND span <= 5'),
	(gpu_near('cat cat dog', 0, ordered => true), 'cats?', 'cats?', 'dog', 'b = a + 1 AND c = b + 1'),
	(gpu_near('hahs tabels indexe', 6, typos => 1), 'hash', 'tables', 'index(es)?', 'span <= 8'),
	(gpu_near('cats hash|fast w1.*', 2, regex => true), 'cats', 'hash|fast', 'w1.*', 'span <= 4'),
	(gpu_phrase('cats dog w', prefix => true), 'cats?', 'dog', 'w.*', 'b = a + 1 AND c = b + 1'),
	(gpu_phrase('catz the catz runn', typos => 1, prefix => true), 'cats?', 'cats?', 'runn.*|runs', 'b = a + 2 AND c = b + 1'),
	(gpu_phrase('cat .* cats', regex => true), 'cat', '.*', 'cats', 'b = a + 1 AND c = b + 1')
	) q(search, first, second, third, condition),
	agrees(search, format($$
		SELECT DISTINCT id
		FROM (SELECT id, position AS a FROM tokens WHERE word ~ '^(%s)$') a
			JOIN (SELECT id, position AS b FROM tokens WHERE word ~ '^(%s)$') b USING (id)
			JOIN (SELECT id, position AS c FROM tokens WHERE word ~ '^(%s)$') c USING (id),
			LATERAL (SELECT greatest(a, b, c) - least(a, b, c) AS span) s
		WHERE a <> b AND b <> c AND a <> c AND %s$$, first, second, third, condition));

SET enable_seqscan = off;
SELECT search, try.*
FROM unnest(ARRAY[$$gpu_any('ind.* w\d\d', regex => true)$$, $$gpu_phrase('dog ca', prefix => true)$$,
	$$gpu_near('dog', 3)$$]) search,
	try(format('SELECT id, body <#> %1$s FROM docs WHERE body @@@ %1$s ORDER BY 2, 1 LIMIT 20', search));
SELECT gpu_highlight(body, gpu_near('r.n dog', 0, regex => true)),
	gpu_highlight(body, gpu_phrase('cat ru', prefix => true))
FROM docs WHERE id = 602;

-- The words of a text by frequency times rarity, but for those that too few rows have.
SELECT gpu_more_like('docs_text', 'The dog, dog, dog and водопад of w25, w2 and w1 unheard', 3) = gpu_any((
		SELECT string_agg(word, ' ') FROM (
			SELECT word FROM tokens WHERE word IN ('dog', 'w25', 'w2', 'w1') GROUP BY word
			ORDER BY ln(1 + ((SELECT count(body) FROM docs) - count(DISTINCT id) + 0.5) / (count(DISTINCT id) + 0.5))
				* CASE word WHEN 'dog' THEN 3 ELSE 1 END DESC LIMIT 3) best)) AS three,
	gpu_more_like('docs_text', 'водопад cat', least_rows => 1) = gpu_any('водопад cat') AS rare,
	gpu_more_like('docs_text', '') = gpu_any('') AS none;
SELECT * FROM try($$SELECT id FROM docs
	ORDER BY body <#> gpu_more_like('docs_text', (SELECT body FROM docs WHERE id = 7)), id LIMIT 3$$);

CREATE FUNCTION refusal(search text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('SELECT count(*) FROM docs WHERE body @@@ %s', search);
	RETURN 'none';
EXCEPTION WHEN OTHERS THEN
	RETURN SQLSTATE || ' ' || SQLERRM;
END $$;
SELECT left(expression, 20), refusal(format('gpu_any(%L, regex => true)', expression))
FROM unnest(ARRAY['(a', 'a)', '[a', '*a', 'a**', '^a', 'a\', '\s', '[z-a]', '[[:alpha:]]', 'a{2,1}', 'a{', 'a{64}',
	'(a{9}){9}', '((((){60}){60}){60}){60}', repeat('(', 99), '(?=a)', repeat('a ', 65)]) expression;
SELECT refusal(search) FROM unnest(ARRAY[$$gpu_near('a b', -1)$$, $$gpu_near('cat dog', 255)$$,
	$$gpu_all('a', 1, regex => true)$$, $$gpu_more_like('docs_text', 'cat', 0)$$]) search;

SET client_min_messages = warning;
DROP SCHEMA text_near CASCADE;
