-- gpu_highlight marks just what matched, in the fragments that show most of it.
CREATE SCHEMA text_highlight;
SET search_path = text_highlight, public;
SET client_min_messages = warning;
\getenv source PG_ABS_SRCDIR
\i :source/sql/support/inverted.sql
\pset format unaligned

SELECT gpu_highlight(body, query) FROM (VALUES
	('Cats chase a cat', 'cat'), ('cat dog fox', 'cat owl or fox'), ('cat dog', 'cat -dog'),
	('cat dog', 'cat -owl'), ('hash table, table, hash', '"hash table"'),
	('the band The Who', '"the who"'), ('free Wi-Fi, wifi, wi fi, fi', 'wi-fi'), ('Wi-Fi', 'fi'),
	('東京都と京都', '東京都'), ('Cafe' || chr(769) || ' 👍🏽!', 'CAFÉ 👍'), ('C, C++ and C#', 'c++'),
	('  cat  ', 'cat'), ('', 'cat'), ('cat', ''), ('cat', NULL),
	('cat dog fox', gpu_any('cat fox owl', at_least => 2)),
	('cat dog fox', gpu_any('cat elk owl', at_least => 2)),
	('water the plant, then wait a long time for a plant', gpu_phrase('water plant', slop => 1))
) cases (body, query);
SELECT gpu_highlight('catalog cat dog', query)
FROM unnest('{cat:*, !!dog, "!(!cat | owl)", cat:A, "cat <-> !owl", "!owl"}'::tsquery[]) query;
SELECT gpu_highlight('Les chevaux', gpu_websearch('french', 'cheval'));

-- The text is escaped, and the marks are not.
SELECT gpu_highlight('<script>alert("cat''s" & dog)</script>', 'script cat', escape => escape,
	before => '<i class="m">', after => '</i>')
FROM unnest('{t,f}'::boolean[]) escape;

\set text '''a b cat c d e f g cat dog h i j k l m fox n o p q'''
SELECT words, fragments, gpu_highlight(:text, 'cat or dog or fox', words, fragments)
FROM (VALUES (1, 1), (1, 9), (4, 1), (4, 2), (4, 3), (8, 2), (20, 1), (2147483647, 1000))
	cases (words, fragments);
SELECT gpu_highlight(:text, 'owl', 3), gpu_highlight(:text, 'q', 3),
	gpu_highlight(separator => '…', fragments => 2, words => 1, query => 'b q', document => :text);
SELECT gpu_highlight(repeat('一二三四', 9) || '東京' || repeat('五六七八', 9), '東京', 6);
SELECT gpu_highlight(:text, 'cat', words => 0);
SELECT gpu_highlight(:text, 'cat', fragments => 0);
SELECT gpu_highlight(:text, 'cat', fragments => 1001);

-- It has the configuration of the column's index, wherever the call stands, or else the default.
CREATE TABLE docs (title text, body varchar, note text);
INSERT INTO docs VALUES ('horse horses', 'cheval chevaux', 'horse horses');
CREATE INDEX ON docs USING gpu (title gpu_text_ops (config = 'gpu_simple'), body)
	WITH (config = 'gpu_french');
CREATE VIEW shown AS SELECT gpu_highlight(query => 'cheval', document => body) FROM docs;
CREATE FUNCTION show(query text) RETURNS SETOF text LANGUAGE sql STABLE
	AS $$ SELECT gpu_highlight(body, query) FROM docs $$;
SELECT gpu_highlight(title, 'horse'), gpu_highlight(body, 'cheval'::tsquery),
	gpu_highlight(note, 'horse')
FROM (SELECT * FROM docs LIMIT 1) first;
SELECT * FROM shown, show('cheval');
SELECT gpu_highlight_positions(title, 'horse'), gpu_highlight_positions(body, 'cheval'::tsquery),
	gpu_highlight_positions(query => 'owl', document => note)
FROM docs;
UPDATE docs SET note = gpu_highlight(body, 'cheval') RETURNING note, gpu_highlight(title, 'horse');
\connect
SELECT gpu_highlight(body, 'cheval') FROM text_highlight.docs;
SET search_path = text_highlight, public;
SET client_min_messages = warning;

SELECT setseed(0.5);
CREATE TABLE texts AS
SELECT splice('{cat,dog,fox,cattle,owl,the,yak,elk,emu}', 1 + n % 40, ' ') AS body
FROM generate_series(1, 120) n;

-- The numbers of the words that are marked in a whole text.
CREATE FUNCTION marked(body text, query gpu_query) RETURNS bigint[] LANGUAGE sql AS $$
	SELECT ARRAY(SELECT n FROM string_to_table(gpu_highlight(body, query, 99), ' ')
		WITH ORDINALITY words (word, n) WHERE word LIKE '<b>%')
$$;

-- A phrase's words are marked where it occurs, and nowhere else.
SELECT count(*) FILTER (WHERE expected <> '{}') > 50 AS enough, count(*) FILTER (
	WHERE expected <> marked(body, gpu_bind(gpu_websearch(config, ''), query))) AS differences
FROM texts, string_to_array(body, ' ') w, unnest('{english,gpu_english,german}'::regconfig[]) config,
	generate_series(1, 6) gap, CAST(format('(cat | fox) <%s> dog', gap) AS tsquery) query,
	LATERAL (SELECT ARRAY(
		SELECT DISTINCT unnest(ARRAY[n, n + gap])::bigint FROM generate_subscripts(w, 1) n
		WHERE w[n] IN ('cat', 'fox') AND w[n + gap] = 'dog' ORDER BY 1)) e (expected);

-- For any search, a text has marks only if it matches. Without NOT, it matches by them alone.
SELECT count(*) FILTER (WHERE marks <> '{}') > 500 AS enough,
	count(*) FILTER (WHERE marks <> '{}' AND NOT to_tsvector('gpu_english', body) @@ query) AS wrong,
	count(*) FILTER (WHERE query::text !~ '!' AND (to_tsvector('gpu_english', body) @@ query) <>
		(to_tsvector('gpu_english', kept) @@ query)) AS missing
FROM texts, (SELECT random_tsquery('{cat,dog,fox,cat:*,owl,bat}', 2)::tsquery
			 FROM generate_series(1, 60)) queries (query),
	marked(body, gpu_bind(gpu_websearch('gpu_english', ''), query)) marks,
	LATERAL (SELECT string_agg(CASE WHEN n = ANY (marks) THEN word ELSE 'x' END, ' ' ORDER BY n)
			 FROM string_to_table(body, ' ') WITH ORDINALITY words (word, n)) k (kept);

-- A fragment is as long as it may be, and has as many of the search's words as any of its length.
SELECT count(*) FILTER (WHERE strpos(body, array_to_string(shown, ' ')) = 0
	OR cardinality(shown) <> least(words, cardinality(w))
	OR (SELECT count(*) FROM unnest(terms) term WHERE term = ANY (shown)) <> (
		SELECT max((SELECT count(*) FROM unnest(terms) term WHERE term = ANY (w[n : n + words - 1])))
		FROM generate_subscripts(w, 1) n)) AS differences
FROM texts, string_to_array(body, ' ') w, generate_series(1, 12) words,
	CAST('{cat,dog,fox}' AS text[]) terms,
	string_to_array(gpu_highlight(body, 'cat or dog or fox', words, 1, '', ''), ' ') shown;

-- Enough fragments show each mark once, in any text.
SELECT count(*) FILTER (WHERE regexp_count(gpu_highlight(body, query, words, 1000), '<b>')
	<> regexp_count(gpu_highlight(body, query, 1000), '<b>')) AS differences
FROM (SELECT splice(ARRAY['cat', 'dog', '東', '五', '-', ' ', ' ', E'\n', chr(160), chr(769), '&'], n % 60)
	  FROM generate_series(1, 400) n) texts (body),
	generate_series(1, 5) words, CAST('cat | dog' AS tsquery) query;

-- The positions are those of the marks in the whole text.
SELECT count(*) FILTER (WHERE gpu_highlight_positions(body, query) <> ARRAY(
	SELECT ARRAY[(stop - length(piece)), stop]::int[]
	FROM (SELECT n, piece, sum(length(piece)) OVER (ORDER BY n) AS stop
		  FROM string_to_table(gpu_highlight(body, query, 1000, 1, '|', '|', false), '|')
			WITH ORDINALITY pieces (piece, n)) ends
	WHERE n % 2 = 0 ORDER BY n)) AS differences
FROM (SELECT splice(ARRAY['cat', 'CÄT', '東京', '五', '-', ' ', ' ', '👍', chr(769), '&'], n % 60)
	  FROM generate_series(1, 400) n) texts (body),
	gpu_any('cat 東京 👍 cat-cat') query;

SELECT gpu_highlight(repeat('cat dog ', 200000) || 'fox owl', '"dog fox" cat', 4);
SELECT length(gpu_highlight(repeat('cat,', 100000), 'cat'));
SELECT gpu_highlight(repeat('cat ', 20000), '"' || repeat('cat ', 500) || '"');

DROP SCHEMA text_highlight CASCADE;
