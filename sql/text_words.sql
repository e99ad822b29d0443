-- The extension's own configurations find words as people write and type them.
CREATE SCHEMA text_words;
SET search_path = text_words, public;
SET client_min_messages = warning;
\getenv source PG_ABS_SRCDIR
\i :source/sql/support/inverted.sql
\pset format unaligned

SELECT cfgname FROM pg_ts_config WHERE cfgnamespace = 'pg_catalog'::regnamespace
EXCEPT SELECT substr(cfgname, 5) FROM pg_ts_config WHERE cfgname LIKE 'gpu\_%';
SELECT alias, token, lexemes FROM ts_debug('gpu_english', 'Wi-Fi 東京 C++ 🎉é 1.5');

CREATE TABLE cases (config regconfig, body text, found text[], missed text[]);
INSERT INTO cases SELECT ('gpu_' || language)::regconfig, body, string_to_array(found, '|'),
	string_to_array(missed, '|')
FROM (VALUES
	('english', 'a hash table', '“hash table”|«hash table»|hash - table|hash – table', '“table hash”|hash -table'),
	('english', normalize('Café', NFD), 'café|CAFE|cafés', 'caf'),
	('english', 'ＦＵＬＬ ｶﾞｽ oﬃce Straße 5 ㎏', 'kg|full|ガス|office|STRASSE', 'カス'),
	('english', U&'hy\00ADphen zero\200Bwidth \200Eleft', 'hyphen|width|left', 'phen'),
	('english', 'Søren Łódź Æon', 'soren|lodz|aeon', ''),
	('english', '東京都に住む。大阪', '東京|京都|都|に住む|"東京都に"|大阪', '京東|東都|む大'),
	('english', normalize('학교에서', NFD) || ' ภาษาไทย', '학교|에서|ไทย', '교학|하'),
	('english', 'iPhone手机壳', 'iphone|手机|iPhone手机', '机手'),
	('english', 'C++ developer', 'c++|C＋＋', 'c|C#'),
	('english', 'C# developer', 'c#', 'c|C++'),
	('english', 'info@example.org', 'info|example.org|INFO@example.org', 'org.example'),
	('english', 'https://a.org/docs/read_me.txt?id=7', 'docs|read_me|readme|txt|a.org/docs', 'docs/org'),
	('english', 'List<String> read/write', 'List<String>|string|write|read/write', ''),
	('english', 'part ABC-1234', '1234|abc|abc1234|ABC-1234|"part abc 1234"', '123|1234-abc'),
	('english', 'part ABC1234', 'abc-1234', 'abc'),
	('english', U&'free Wi\2011Fi here', 'wifi|wi-fi|"free wifi"|"free wi fi"|"free wi-fi"', 'fi-wi'),
	('english', 'dress shirt', 'shirt', 't-shirt'),
	('english', 'AT&T T-shirts, U.S.A.', 'at&t|att|tshirt|t-shirt|shirt|usa|U.S.A', ''),
	('english', 'O’Brien’s, we’ll', 'obrien|O''Brien|brien', 'well'),
	('english', '3.14 1,000 10-20 555-1234', '3.14|1000|20|5551234', '14|1020'),
	('english', 'Acme® shoes™', '"acme shoes"', ''),
	('english', 'party🎉 👍🏽 ❤️ 🇩🇪🇸🇪 🫠', '🎉|party|👍|👍🏿|❤|🇸🇪|🫠', '🇪🇸|👎'),
	('english', 'The Who, let it be', '"The Who"|"let it be"|let the', '"who the"|"let it go"|"let us be"|the who'),
	('simple', 'The Horses don’t', 'the|horses|dont|don''t', 'horse'),
	('german', 'Häuser für Äpfel', 'haus|HAUSER|apfel|fur apfel', ''),
	('french', 'l’arc-en-ciel aimée', 'arc-en-ciel|arcenciel|aimer|aimee', 'larc'),
	('spanish', 'año información', 'AÑO|informaciones|informacion', 'ano'),
	('swedish', 'hår café', 'HÅR|cafe', 'här'),
	('turkish', 'ILIK İzmir', 'ılık|izmir', 'ilik'),
	('russian', 'Ёлки мой зайка', 'елка|ЗАЙКА', 'заика'),
	('greek', 'οδός', 'ΟΔΟΣ', ''),
	('simple', 'كَتَبَ שָׁלוֹם हिन्दी', 'كتب|שלום|हिन्दी', 'हनद')
) cases (language, body, found, missed);

-- Lists the wrong answers, of an index and of the operator alone.
CREATE TABLE bodies AS SELECT body FROM cases;
CREATE FUNCTION wrong_answers(config regconfig) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('CREATE INDEX probe ON bodies USING gpu (body) WITH (config = %s)', config);
	RETURN QUERY SELECT body || ': ' || query FROM cases c, unnest(c.found || missed) query
	WHERE c.config = $1 AND (query = ANY (c.found))::int <>
		checked_count('bodies', format('body @@@ %L AND body = %L', query, body));
	DROP INDEX probe;
END
$$;
SELECT wrong_answers(config) FROM unnest(ARRAY(SELECT DISTINCT config FROM cases)) config;

-- Pasted text, in the server's configurations too.
SELECT config, gpu_websearch(config, 'Garden - Lanterns –' || chr(160) || '„red light“ -blue --')
FROM unnest('{english,simple,gpu_english}'::regconfig[]) config;

SELECT ts_headline('gpu_english', 'free Wi-Fi in 東京都', websearch_to_tsquery('gpu_english', 'wi-fi 東京'));

-- On random text, the analyzer agrees with to_tsvector, and a skim with @@. A text finds itself.
SELECT setseed(0.25);
CREATE TABLE documents AS
SELECT splice(pieces, 1 + n % 24) AS body
FROM generate_series(1, 1500) n, (
	SELECT string_to_array(
		'a|I|the|of|cats|Running|dying|c|x1|0|42|000|1.5|été|Straße|İ|привет|東|京|ｶ|ﾞ|🎉|🏽|🇩|ﷺ|—|’|'
		'++|#|.|.|-|-|+|:|/|@|_|~|&|<|>|,|;|''|(|*|\', '|')
		|| ARRAY[chr(769), chr(160), chr(173), chr(1), E'\n'] || array_fill(' '::text, '{16}')
) p (pieces);
INSERT INTO documents VALUES (repeat('x', 2046) || ' b'), (repeat('x', 2048) || ' b'),
	(repeat('ﷺ', 300) || ' b'), (repeat('.', 5000) || 'b'), (repeat('a-', 500) || 'b');

CREATE TEXT SEARCH DICTIONARY synonyms (TEMPLATE = synonym, Synonyms = synonym_sample);
CREATE TEXT SEARCH DICTIONARY spelling
	(TEMPLATE = ispell, DictFile = ispell_sample, AffFile = ispell_sample);
CREATE TEXT SEARCH DICTIONARY folded (TEMPLATE = gpu_folding, dictionary = text_words.spelling);
CREATE TEXT SEARCH CONFIGURATION rich (COPY = gpu_english);
ALTER TEXT SEARCH CONFIGURATION rich ALTER MAPPING FOR asciiword, word, compound
	WITH synonyms, folded, gpu_english;
SELECT to_tsvector('rich', 'Postgres ＢＯＯＫＩＮＧ-cats running');
CREATE TEXT SEARCH DICTIONARY lost (TEMPLATE = gpu_folding, dictionary = spelling);
CREATE TEXT SEARCH DICTIONARY lost (TEMPLATE = gpu_folding, accents = no);

SELECT config, count(*) FILTER (
	WHERE ARRAY(SELECT (lexeme, positions)::text FROM gpu_lexemes(config, body) ORDER BY 1)
		<> ARRAY(SELECT (lexeme, positions)::text FROM unnest(to_tsvector(config, body)) ORDER BY 1)
	) AS differences,
	count(*) FILTER (WHERE to_tsvector(config, body) <> ''
		AND NOT body @@@ gpu_websearch(config, '"' || body || '"')) AS lost
FROM documents, unnest('{gpu_english,gpu_simple,gpu_french,gpu_turkish,rich}'::regconfig[]) config
WHERE length(body) < 999 OR body LIKE 'x%'
GROUP BY 1 ORDER BY config::text;

SELECT config, count(*) FILTER (WHERE vector @@ query) > 5000 AS enough, count(*) FILTER (
	WHERE (body @@@ gpu_bind(gpu_websearch(config, ''), query)) <> (vector @@ query)) AS differences
FROM unnest('{gpu_english,gpu_simple,english}'::regconfig[]) config,
	(SELECT body, lag(body, 1, '') OVER () AS other FROM documents) pairs,
	to_tsvector(config, body) vector, tsvector_to_array(vector || to_tsvector(config, other)) lexemes,
	unnest(lexemes) lexeme, CAST(array_to_tsvector(ARRAY[lexeme]) AS text) word,
	unnest(ARRAY[word, word || ':*', format('%s <%s> %s', word, length(body) % 7,
											array_to_tsvector(lexemes[:1]))]::tsquery[]) query
GROUP BY 1 ORDER BY config::text;

-- On plain words, a default index ranks as english does, and serves its tsqueries.
CREATE TABLE twins AS
SELECT body, body AS twin FROM (
	SELECT splice('{the,of,a,Cats,cat,running,dogs,owl}', n % 12, ' ') FROM generate_series(1, 300) n
) texts (body);
CREATE INDEX twins_both ON twins USING gpu (body, twin gpu_text_ops (config = english));
SELECT count(*) FILTER (WHERE (body <#> 'the cats run') <> (twin <#> 'the cats run')) AS differences,
	checked_count('twins', $$body @@@ phraseto_tsquery('english', 'cats of dogs')$$,
		$$to_tsvector('english', body) @@ 'cat <2> dog'$$) > 0 AS found,
	checked_count('twins', $$body @@@ '"of the a"'$$, $$body ~ '\mof the a\M'$$) > 0 AS stop_words,
	gpu_index_check('twins_both')
FROM twins;
SELECT body ~ '\mof the\M' AS holds, count(*) > 0 FROM (
	SELECT body FROM twins ORDER BY body <#> '"of the"' LIMIT 5) best GROUP BY 1;

-- A text's length is its positions that hold more than a lone ASCII character.
CREATE TABLE lengths AS
SELECT body, (SELECT count(DISTINCT place) FROM unnest(to_tsvector('gpu_english', body)) words,
	unnest(positions) place WHERE octet_length(lexeme) > 1) AS dl
FROM (SELECT 'q ' || splice('{the,of,7,x-ray,Wi-Fi,on-line,U.S.A.,dogs,東京都,я,I''d}', n % 9, ' ')
	  FROM generate_series(1, 300) n) texts (body);
CREATE INDEX ON lengths USING gpu (body);
SELECT count(*) FILTER (WHERE abs(score / expected - 1) > 1e-5) AS wrong_in_index,
	count(*) FILTER (WHERE (body || '' <#> gpu_query('lengths_body_idx', 'q')) <> score) AS wrong_alone
FROM (SELECT *, body <#> 'q' AS score FROM lengths ORDER BY score LIMIT 300) ranked,
	LATERAL (SELECT -ln(1 + 0.5 / 300.5) * 2.2 / (1 + 1.2 * (0.25 + 0.75 * ranked.dl / avg(dl)))
			 FROM lengths) formula (expected);

-- Each column keeps its own configuration, through renaming and rebuilding.
CREATE SCHEMA text_words_old;
CREATE TEXT SEARCH CONFIGURATION text_words_old.one (COPY = gpu_french);
CREATE TEXT SEARCH CONFIGURATION text_words_old.two (COPY = gpu_german);
CREATE TABLE goods (a text, b text, c text, d text) PARTITION BY LIST (a);
CREATE TABLE goods_rest PARTITION OF goods DEFAULT;
INSERT INTO goods VALUES ('chevaux', 'Häuser', 'horses', 'horses');
CREATE INDEX goods_text ON goods USING gpu (a gpu_text_ops (config = 'text_words_old.one'),
	b gpu_text_ops (config = 'text_words_old.two'), c gpu_text_ops (config = simple), d);
CREATE VIEW answers AS
SELECT a @@@ 'cheval' AS a, b @@@ 'haus' AS b, c @@@ 'horse' AS c, d @@@ 'horse' AS d,
	checked_count('goods', $$a @@@ 'cheval' AND b @@@ 'haus' AND c @@@ 'horses'$$)
FROM goods;
TABLE answers;
SELECT score > 0 AS found FROM gpu_search('goods_text', '{Häuser, horse}');
SELECT (b <#> gpu_query('goods_text', 'haus', 'b')) = (b <#> 'haus') AS same,
	('Haus' <#> gpu_query('goods_text', 'haus', 'b')) = (b <#> 'haus') AS same,
	c @@@ gpu_query('goods_text', 'horses'::tsquery, 'c') AS found
FROM goods;
SELECT gpu_query('goods_text', 'haus');
ALTER SCHEMA text_words_old RENAME TO text_words_new;
ALTER TEXT SEARCH CONFIGURATION text_words_new.two RENAME TO three;
CREATE TEXT SEARCH CONFIGURATION text_words_new.two (COPY = simple);
REINDEX INDEX CONCURRENTLY goods_text;
SELECT indexdef FROM pg_indexes WHERE tablename LIKE 'goods%' AND schemaname = 'text_words' ORDER BY 1;
TABLE answers;
DROP TEXT SEARCH CONFIGURATION text_words_new.three;
CREATE INDEX ON goods USING gpu (a gpu_text_ops (config = nonesuch));
CREATE INDEX ON goods USING gpu (a gpu_text_ops (language = english));
CREATE INDEX goods_plain ON goods_rest USING gpu (d, a gpu_text_ops (config = simple));
CREATE INDEX goods_other ON goods USING gpu (d, a);

DROP SCHEMA text_words, text_words_new CASCADE;
