-- An index on tsvector serves the built-in operators, as GIN does.
CREATE SCHEMA inverted_tsvector;
SET search_path = inverted_tsvector, public;
SET client_min_messages = warning;
\getenv source PG_ABS_SRCDIR
\i :source/sql/support/inverted.sql

-- Weights, repeated positions, and lexemes without positions.
SELECT setseed(0.5);
CREATE FUNCTION random_tsvector(count int) RETURNS tsvector LANGUAGE sql AS $$
	SELECT array_to_string(ARRAY(
		SELECT pick('{a,ab,abc,b,c,d}'::text[])
			|| CASE WHEN random() < 0.9 THEN ':' || pick('{1,2,3,4,5,16383}'::text[])
				|| pick('{"","",A,B,C}'::text[]) ELSE '' END
		FROM generate_series(1, count)), ' ')::tsvector
$$;
CREATE TABLE vectors (id int, v tsvector) WITH (autovacuum_enabled = off);
INSERT INTO vectors SELECT n, random_tsvector(n % 8) FROM generate_series(1, 600) n;
CREATE INDEX ON vectors USING gpu (v);
INSERT INTO vectors SELECT n, strip(random_tsvector(3)) FROM generate_series(601, 620) n;
INSERT INTO vectors VALUES (0, NULL);
UPDATE vectors SET v = random_tsvector(6) WHERE id % 9 = 1;

CREATE VIEW trial AS
SELECT count(*) FILTER (WHERE checked_count('vectors', format('v @@ %L',
	random_tsquery('{a,ab,b,c,d,e,a:*,a:A,b:BC,c:D,a:*AB}', 1 + n % 3))) > 0) > 200 AS mostly_found
FROM generate_series(1, 400) n;
TABLE trial;
VACUUM vectors;
TABLE trial;
SELECT condition, checked_count('vectors', condition) FROM unnest(ARRAY[
	$$v @@ ''$$, $$'a & b'::tsquery @@ v$$, $$v @@@ 'a:A'::tsquery$$,
	$$v @@ ANY ('{a:A,b:B,NULL}'::tsquery[])$$]) condition;

-- The statements that web frameworks generate.
CREATE TABLE entry (id int, headline varchar(255), body_text text, search_vector tsvector);
INSERT INTO entry
SELECT n, splice('{cheese,toast,on,recipes,Pizza}', 3, ' '),
	nullif(splice('{cheese,red,tomato,tomatoes,pasta,with}', n % 6, ' '), '')
FROM generate_series(1, 300) n;
UPDATE entry SET search_vector = setweight(to_tsvector('english', coalesce(headline, '')), 'A')
	|| setweight(to_tsvector('english', coalesce(body_text, '')), 'B');
CREATE INDEX ON entry USING gpu (search_vector);
CREATE INDEX ON entry USING gpu (to_tsvector('english', body_text));
CREATE INDEX ON entry USING gpu ((to_tsvector('english'::regconfig,
	COALESCE("headline", '') || ' ' || COALESCE("body_text", ''))));
SET default_text_search_config = english;

SELECT source, checked_count('entry', condition) FROM (VALUES
	('Django: SearchVectorField', $$"entry"."search_vector" @@ (plainto_tsquery('Cheeses'))$$),
	('Django: phrase', $$"entry"."search_vector" @@ (phraseto_tsquery('english'::regconfig, 'red tomato'))$$),
	('Django: raw', $$"entry"."search_vector" @@ (to_tsquery('''tomato'' & (''red'':B | ''piz'':*A)'))$$),
	('Django: websearch', $$"entry"."search_vector" @@ (websearch_to_tsquery('"red tomato" -toast'))$$),
	('Django: combined', $$"entry"."search_vector" @@ ((plainto_tsquery('pasta') && !!(plainto_tsquery('red'))))$$),
	('Django: SearchVector', $$to_tsvector('english'::regconfig, COALESCE("entry"."headline", '') || ' '
		|| COALESCE("entry"."body_text", '')) @@ (plainto_tsquery('english'::regconfig, 'toast pasta'))$$),
	('Django: SearchRank', $$"entry"."search_vector" @@ (plainto_tsquery('cheese'))
		AND ts_rank("entry"."search_vector", plainto_tsquery('cheese')) >= 0.3$$),
	('SQLAlchemy: match', $$entry.search_vector @@ plainto_tsquery('red pasta'::VARCHAR)$$),
	('SQLAlchemy: bool_op', $$to_tsvector('english'::REGCONFIG, entry.body_text)
		@@ to_tsquery('english'::REGCONFIG, 'tomato <-> red'::VARCHAR)$$)) cases (source, condition);

DROP SCHEMA inverted_tsvector CASCADE;
