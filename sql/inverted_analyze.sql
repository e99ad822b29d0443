-- The analyzer gives to_tsvector's lexemes and positions, and websearch_to_tsquery's trees.
CREATE SCHEMA inverted_analyze;
SET search_path = inverted_analyze, public;
SET client_min_messages = warning;
\getenv source PG_ABS_SRCDIR
\i :source/sql/support/inverted.sql

SELECT * FROM gpu_lexemes('english', 'The fat-free cats ate 2 cats'' {Rats}, at http://a.org/x.');

-- A search as it would be typed on a typewriter, without the dashes that stand alone.
CREATE FUNCTION plain(search text) RETURNS text LANGUAGE sql AS $$
	SELECT regexp_replace(translate(search, chr(160) || '’', ' '''), '(?<=^|[\s"])[-—]+(?=\s|$)', '', 'g')
$$;

CREATE FUNCTION differs(config regconfig, document text) RETURNS boolean LANGUAGE sql AS $$
	SELECT (SELECT array_agg((lexeme, positions)::text ORDER BY lexeme)
			FROM gpu_lexemes(config, document))
		IS DISTINCT FROM (SELECT array_agg((lexeme, positions)::text ORDER BY lexeme)
						  FROM unnest(to_tsvector(config, document)))
		OR gpu_websearch(config, document)::text
			<> gpu_bind(gpu_websearch(config, ''), websearch_to_tsquery(config, plain(document)))::text
$$;

-- Random runs of pieces that lead the parser into each of its states.
SELECT setseed(0.25);
CREATE TABLE documents AS
SELECT splice(pieces, 1 + n % 14) AS body
FROM generate_series(1, 4000) n, (
	SELECT string_to_array(
		'a|I|the|or|cats|Running|e|com|x1|0|42|1.5|été|Straße|İ|привет|東京|—|’|'
		'http://|www.|a@b.org|<b>|</b>|<script>|</script>|<a href="x y">|<!--|-->|&amp;|&#65;|'
		'one|two|three|supernovae|stars|booking|tickets|footballklubber|postgres|indices|skies|'
		'.|.|..|-|-|--|+|:|/|@|_|~|&|<|>|,|;|!|?|"|''|(|)|[|]|{|}|*|`|\|^|=|$|%|#', '|')
		|| ARRAY['|', chr(769), chr(160), chr(1), E'\n', E'\t'] || array_fill(' '::text, '{24}')
) p (pieces);
INSERT INTO documents
SELECT splice('{"",the,Or,nor,cats,one,two,supernovae,stars,indices,footballklubber}', n % 5, ' ')
FROM generate_series(1, 500) n;
INSERT INTO documents VALUES (''), ('one two three'), ('one two'), ('one, two one'),
	('supernovae stars'), ('booking the tickets'), ('booking tickets one two 3 three'),
	(repeat('x', 2046) || ' b'), (repeat('x', 2047) || ' b'), (repeat('é', 1500) || '-b c');

-- Dictionaries that split words, replace phrases, or ask for prefixes.
CREATE TEXT SEARCH DICTIONARY spelling
	(TEMPLATE = ispell, DictFile = ispell_sample, AffFile = ispell_sample);
CREATE TEXT SEARCH DICTIONARY synonyms (TEMPLATE = synonym, Synonyms = synonym_sample);
CREATE TEXT SEARCH DICTIONARY phrases
	(TEMPLATE = thesaurus, DictFile = thesaurus_sample, Dictionary = english_stem);
CREATE TEXT SEARCH CONFIGURATION rich (PARSER = default);
ALTER TEXT SEARCH CONFIGURATION rich ADD MAPPING FOR asciiword, hword_asciipart, asciihword, word
	WITH synonyms, phrases, spelling, english_stem;

-- Another parser, whose blanks and tags count too.
CREATE TEXT SEARCH PARSER own_parser
	(START = prsd_start, GETTOKEN = prsd_nexttoken, END = prsd_end, LEXTYPES = prsd_lextype);
CREATE TEXT SEARCH CONFIGURATION blanks (PARSER = own_parser);
ALTER TEXT SEARCH CONFIGURATION blanks ADD MAPPING FOR asciiword, word, blank, tag WITH simple;

SELECT config, count(*) FILTER (WHERE differs(config, body)) AS differences
FROM documents, unnest('{english,simple,russian,rich,blanks}'::regconfig[]) config
GROUP BY 1 ORDER BY config::text;

-- @@@ looks only at the places where a word is spelled. It finds each lexeme of a text and each
-- prefix of one, and those of another text only where @@ does.
INSERT INTO documents VALUES ('dying'), ('SKIES'), ('possibility'), ('hoping'), ('happy'),
	(U&'\212Aing'), (U&'\0130f'), (repeat('catalog ', 20) || 'cat'), ('a ./cat ~/b'), ('<a cat b>');
SELECT config, count(*) > 10000 AS enough, count(*) FILTER (
	WHERE (body @@@ gpu_bind(gpu_websearch(config, ''), query)) <> (vector @@ query)) AS differences
FROM unnest('{english,simple}'::regconfig[]) config,
	(SELECT body, lag(body, 1, '') OVER () AS other FROM documents) pairs,
	to_tsvector(config, body) vector,
	unnest(tsvector_to_array(vector || to_tsvector('simple', other))) lexeme,
	LATERAL (VALUES (lexeme, ''), (left(lexeme, greatest(length(lexeme) - 1, 1)), ':*')) words (word, mark),
	CAST(array_to_tsvector(ARRAY[word])::text || mark AS tsquery) query
GROUP BY 1 ORDER BY config::text;

-- A token that the thesaurus does not handle ends its phrase. Random text stays clear of this,
-- since to_tsvector then mixes the abandoned phrase up with the next one that fails.
ALTER TEXT SEARCH CONFIGURATION rich ADD MAPPING FOR uint WITH simple;
SELECT differs('rich', 'one two 3 three'), differs('rich', 'booking 2 tickets');

-- The cache follows changes to a configuration and to a dictionary.
CREATE TEXT SEARCH DICTIONARY plain (TEMPLATE = simple);
SELECT * FROM gpu_lexemes('rich', 'the cats');
ALTER TEXT SEARCH CONFIGURATION rich ALTER MAPPING FOR asciiword WITH plain;
SELECT * FROM gpu_lexemes('rich', 'the cats');
BEGIN;
ALTER TEXT SEARCH DICTIONARY plain (StopWords = english);
SELECT * FROM gpu_lexemes('rich', 'the cats');
ROLLBACK;
SELECT * FROM gpu_lexemes('rich', 'the cats');

-- A 10 MB document keeps every position, with a cache that is emptied on the way.
SET maintenance_work_mem = '1MB';
SELECT lexeme, cardinality(positions), positions[1], positions[cardinality(positions)]
FROM gpu_lexemes('english', repeat('the quick-witted foxes, ', 440000) || 'end');
SELECT count(*) FILTER (WHERE differs('english', md5(n::text) || ' the ' || n)) AS differences
FROM generate_series(1, 5000) n;

SELECT gpu_websearch('english', repeat('water ', 50000));

DROP SCHEMA inverted_analyze CASCADE;
