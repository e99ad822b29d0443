-- gpu_any, gpu_all and gpu_phrase.
CREATE SCHEMA text_plain;
SET search_path = text_plain, public;
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/sql/support/ranking.sql
\set ECHO all

CREATE TABLE docs WITH (autovacuum_enabled = off) AS TABLE made_up;
CREATE INDEX docs_text ON docs USING gpu (body, category) INCLUDE (id) WITH (config = 'english');
VACUUM ANALYZE docs;
CREATE TABLE tokens AS
SELECT id, lexeme, position
FROM docs, unnest(to_tsvector('english', body)), unnest(positions) position;

-- The number of matches, and whether both plans give the rows of another statement.
CREATE FUNCTION agrees(search text, expected text, OUT rows int, OUT same boolean)
LANGUAGE sql SET enable_seqscan = off AS $$
	SELECT rows, same AND rows_of(statement) = rows_of(expected || ' ORDER BY 1')
	FROM format('SELECT id FROM docs WHERE body @@@ %L ORDER BY 1', search) statement, try(statement)
$$;

-- Nothing is an operator, and a repeated word counts once.
SELECT words, least_words, agrees.*
FROM unnest(ARRAY['cats -dog "fast or joins', 'cat cats the w1 w2 w3 w4 cat', 'the', '', 'dog']) words,
	unnest('{1,2,3,5}'::int[]) least_words,
	agrees(gpu_any(words, least_words), format($$
		SELECT id FROM tokens WHERE lexeme = ANY (tsvector_to_array(to_tsvector('english', %L)))
		GROUP BY id HAVING count(DISTINCT lexeme) >= %s$$, words, least_words));
SELECT words, agrees.*
FROM unnest(ARRAY['cats -dog', '"fast or joins', 'cat & !dog:* cat', 'the', '']) words,
	agrees(gpu_all(words), format($$
		SELECT id FROM tokens GROUP BY id HAVING array_agg(lexeme) @> nullif(%L, '{}'::text[])$$,
		tsvector_to_array(to_tsvector('english', words))));

-- The words of a phrase imply starts that lie at most the slop apart.
SELECT words, slop, agrees.*
FROM (VALUES ('cats "dog" -running', '{cat,dog,run}', '{0,1,2}'),
	('dog the cat or cat', '{dog,cat,cat}', '{0,2,4}')) q(words, lexemes, shifts),
	unnest('{0,1,2,4,255}'::int[]) slop,
	agrees(gpu_phrase(words, slop), format($$
		SELECT DISTINCT id FROM tokens a JOIN tokens b USING (id) JOIN tokens c USING (id),
			LATERAL (SELECT max(p - s) - min(p - s) AS spread
				FROM unnest(ARRAY[a.position, b.position, c.position], %L::int[]) u(p, s)) starts
		WHERE ARRAY[a.lexeme, b.lexeme, c.lexeme] = %L AND b.position <> c.position
			AND spread <= %s$$, shifts, lexemes, slop));

-- A word scores as often as it stands.
SELECT count(*) FILTER (WHERE NOT near(ours.score, 3 * cat.score + dog.score)) AS wrong
FROM (SELECT id, -(body <#> gpu_any('cat -dog cats "cat"')) AS score FROM docs
	ORDER BY 2 DESC LIMIT 5000) ours
	JOIN bm25('SELECT id, body FROM docs', '{cat}') cat USING (id)
	JOIN bm25('SELECT id, body FROM docs', '{dog}') dog USING (id);
SELECT search, try.*
FROM unnest(ARRAY[$$gpu_any('w9 w3 w9 cat', 2)$$, $$gpu_all('dog dog cat')$$,
	$$gpu_phrase('cat dog', 2)$$]) search,
	try(format('SELECT id, body <#> %1$s FROM docs WHERE body @@@ %1$s ORDER BY 2, 1 LIMIT 20', search));

-- They go wherever a search does.
SELECT array_agg(id ORDER BY rank) = ARRAY(
	SELECT id::bigint FROM docs WHERE body @@@ gpu_all('hash -fast')
	ORDER BY body <#> gpu_any('w9 -cat cat'), id LIMIT 10) AS batch
FROM gpu_search('docs_text', ARRAY[gpu_any('w9 -cat cat')], 10,
	jsonb_build_object('body', jsonb_build_object('@@@', gpu_all('hash -fast'))));
SELECT cardinality(ids) = (SELECT count(*) FROM docs WHERE body @@@ 'w9 or w10') AS postings
FROM gpu_postings('docs_text', ARRAY[gpu_any('w9 -w10')]);
SELECT * FROM try($$SELECT id FROM docs
	WHERE body @@@ ANY (ARRAY[gpu_any('w9 w10 w11', 2), gpu_phrase('dog cat', 1), 'w90']) ORDER BY 1$$);
SELECT 'dog and cats' @@@ gpu_query('docs_text', gpu_phrase('cat dog', 3))::text::gpu_query AS named,
	'dog and cats' @@@ gpu_websearch('english', gpu_phrase('cat dog', 2)) AS too_far;
SET plan_cache_mode = force_generic_plan;
PREPARE counted(text, int) AS SELECT count(*) FROM docs WHERE body @@@ gpu_any($1, $2);
EXECUTE counted('w1 w2 w3', 2);
EXECUTE counted(NULL, 2);
RESET plan_cache_mode;

-- The words cannot change the header, and what is nearly a header is ordinary text.
SELECT 'cat' @@@ gpu_websearch('english', gpu_all(gpu_any('cat dog'))) AS nested,
	gpu_websearch('english', E'\001any 0:cat dog') AS out_of_range,
	gpu_websearch('simple', E'\001any') AS cut_short;

-- The default configuration: compounds, stop words and scripts without spaces.
SELECT document, search, document @@@ gpu_websearch('gpu_english', CASE kind
	WHEN 'all' THEN gpu_all(search) WHEN 'any' THEN gpu_any(search)
	WHEN 'phrase' THEN gpu_phrase(search) ELSE gpu_phrase(search, 2) END) AS matches
FROM (VALUES ('wifi router', 'all', 'Wi-Fi — router'), ('a Wi-Fi router', 'all', 'wifi'),
	('wi only', 'all', 'Wi-Fi'), ('the layer', 'any', 'boundary-layer'),
	('to be or not to be', 'phrase', '“not to be”'), ('to be', 'phrase', 'not to be'),
	('cat in a red hat', 'sloppy', 'cat in the hat'), ('東京大学の本', 'all', '東京大学'),
	('京都の大学', 'all', '東京大学')) q(document, kind, search);

SELECT gpu_any('cat', 0);
SELECT gpu_any('cat', 256);
SELECT gpu_phrase('cat', -1);
SELECT count(*) FROM docs WHERE body @@@ gpu_any(repeat('cat ', 10001));
SELECT count(*) FROM docs WHERE body @@@ gpu_any(repeat('x', 300000));
SELECT count(*) FROM docs WHERE body @@@ gpu_phrase(repeat('cat ', 2000));
SELECT count(*) FROM docs WHERE body @@@ gpu_phrase('cat ' || repeat('a ', 17000) || 'dog');
SELECT count(*) FROM docs
WHERE body @@@ (SELECT gpu_any(string_agg('w' || i, ' '), 12) FROM generate_series(1, 10000) i);
SELECT gpu_websearch('english', repeat('"', 200001));
SELECT gpu_websearch('gpu_english', '"' || repeat('a ', 60000));

-- Any row of dashes negates as a short one does, also where websearch_to_tsquery fails.
SELECT dashes, bool_and((body @@@ gpu_websearch('english', 'dog ' || repeat(dash, dashes) || 'cat'))
	= (body @@@ gpu_websearch('english', 'dog ' || repeat(dash, dashes % 2) || 'cat'))) AS alike
FROM docs, unnest('{16,17,18,33,70,1001}'::int[]) dashes, unnest('{-,-(}'::text[]) dash GROUP BY 1 ORDER BY 1;

SET client_min_messages = warning;
DROP SCHEMA text_plain CASCADE;
