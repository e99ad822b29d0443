-- An error's hint, when followed, makes the statement work.
CREATE SCHEMA hints;
CREATE SCHEMA "Else where";
SET search_path = hints, public;
SET client_min_messages = warning;

-- The hint of a statement's error; NULL if it succeeds.
CREATE FUNCTION hint_of(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	hint text;
BEGIN
	EXECUTE statement;
	RETURN NULL;
EXCEPTION WHEN OTHERS THEN
	GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
	RETURN coalesce(nullif(hint, ''), 'no hint: ' || SQLERRM);
END $$;

-- Follows a hint that holds SQL: a command to run, an operand, or a name to use.
CREATE FUNCTION follow(statement text, OUT hint text, OUT works boolean) LANGUAGE plpgsql AS $$
BEGIN
	hint := hint_of(statement);
	IF hint ~ 'CREATE INDEX' THEN
		EXECUTE substring(hint FROM 'CREATE INDEX.*(?=;| for edges)');
	ELSIF hint ~ '@@@|<#>' THEN
		statement := regexp_replace(statement, '(@@@|<#>) ''cat''',
			replace(substring(hint FROM '(?:@@@|<#>).*\)'), '''index''', '''known_body'''));
	ELSE
		statement := regexp_replace(statement, '''[^'']*''', substring(hint FROM '''[^'']*'''));
	END IF;
	works := hint IS NOT NULL AND hint_of(statement) IS NULL;
END $$;

CREATE DOMAIN prose AS text;
CREATE TYPE mood AS ENUM ('calm');
CREATE TEXT SEARCH CONFIGURATION "Else where".english (COPY = simple);
CREATE TABLE "Else where"."My docs" ("The body" text, fixed char(9), short varchar(9), owner name,
	told prose, other text, felt mood, data jsonb);
INSERT INTO "Else where"."My docs" VALUES ('cat', 'cat', 'cat', 'cat', 'cat', 'cat', 'calm', '{}');
CREATE VIEW docs AS TABLE "Else where"."My docs";
CREATE TABLE known AS SELECT 1 AS id, 'cat' AS body;
CREATE INDEX known_body ON known USING gpu (body);
CREATE TABLE "Else where".split AS TABLE known;
CREATE INDEX ON "Else where".split USING gpu (body) WHERE id < 0;
CREATE INDEX ON "Else where".split USING gpu (body) WITH (config = 'simple') WHERE id > 0;
CREATE TEMP TABLE parent AS TABLE known;
CREATE INDEX "parent USING" ON parent USING gpu (body, id) WITH (config = 'simple') WHERE id > 0;
CREATE TEMP TABLE "The child" () INHERITS (parent);
CREATE TABLE "Else where".edges (source int, target int);
CREATE TABLE "Else where".few (LIKE "Else where".edges);
CREATE INDEX ON "Else where".few USING gpu_graph (source, target) WHERE source > 0;
CREATE TABLE "Else where".twice (LIKE "Else where".edges);
CREATE INDEX ON "Else where".twice USING gpu_graph (source, target);
CREATE INDEX ON "Else where".twice USING gpu_graph (target, (-source));

\pset format unaligned
SELECT works, hint FROM unnest(ARRAY[
	$$SELECT "The body" @@@ 'cat' FROM docs$$,
	$$SELECT fixed @@@ 'cat' FROM docs$$,
	$$SELECT short @@@ 'cat' FROM docs$$,
	$$SELECT owner @@@ 'cat' FROM docs$$,
	$$SELECT told <#> 'cat' FROM docs$$,
	$$SELECT (fixed || short) @@@ ANY ('{cat}') FROM docs$$,
	$$SELECT (data ->> 'title') COLLATE "C" @@@ 'cat' FROM docs$$,
	$$SELECT lower(short COLLATE "C") @@@ 'cat' FROM docs$$,
	$$SELECT upper(t) @@@ 'cat' FROM (SELECT other FROM docs UNION ALL SELECT other COLLATE "C" FROM docs) u(t)$$,
	$$SELECT other <#> gpu_websearch('"Else where".english', 'cat') FROM docs$$,
	$$SELECT concat(short, other) @@@ 'cat' FROM docs$$,
	$$SELECT felt::text <#> 'cat' FROM docs$$,
	$$SELECT description @@@ 'cat' FROM pg_description LIMIT 1$$,
	$$SELECT max(body) @@@ 'cat' FROM known$$,
	$$SELECT max(body) <#> 'cat' FROM known$$,
	$$SELECT body @@@ 'cat' FROM "Else where".split$$,
	$$SELECT body <#> 'cat' FROM "Else where".split$$,
	$$SELECT body <#> 'cat' FROM parent$$,
	$$SELECT gpu_count('"Else where".edges', '(a)->(b)')$$,
	$$SELECT gpu_count('"Else where".few', '(a)->(b)')$$,
	$$SELECT gpu_count('"Else where".twice', '(a)->(b)')$$]) statement, follow(statement);

-- Hints in words, each with the commands that it describes.
CREATE TABLE people (id int, friend int, note text, tags text[], marks int[]);
CREATE INDEX people_note ON people USING gpu (note);
CREATE INDEX people_tags ON people USING gpu (tags);
CREATE INDEX people_ids ON people USING gpu_graph (id);
CREATE TABLE parts (LIKE known) PARTITION BY LIST (id);
CREATE TABLE part_1 PARTITION OF parts FOR VALUES IN (1);
CREATE INDEX parts_body ON ONLY parts USING gpu (body);
CREATE TABLE part_2 (LIKE known);
CREATE INDEX part_2_body ON part_2 USING gpu (body) WITH (config = 'simple');
CREATE MATERIALIZED VIEW unfilled AS TABLE known WITH NO DATA;
CREATE INDEX unfilled_body ON unfilled USING gpu (body);
SELECT hint_of(statement) AS hint, coalesce(hint_of(remedy), 'works') AS remedy FROM (VALUES
	($$CREATE INDEX ON people USING gpu (note) INCLUDE (id, friend)$$,
	 $$CREATE INDEX ON people USING gpu (note, friend) INCLUDE (id)$$),
	($$CREATE INDEX ON people USING gpu (tags gpu_position_ops)$$,
	 $$CREATE INDEX ON people USING gpu (marks gpu_position_ops)$$),
	($$ALTER INDEX known_body SET (config = 'simple')$$,
	 $$CREATE INDEX ON known USING gpu (body) WITH (config = 'simple'); DROP INDEX known_body$$),
	($$SELECT gpu_postings('people_note', '{cat}')$$,
	 $$SELECT gpu_posting_tids('people_note', '{cat}')$$),
	($$SELECT gpu_fuzzy('people_note', '{cat}', 1)$$,
	 $$CREATE INDEX fuzzy ON people USING gpu (note gpu_trgm_ops); SELECT gpu_fuzzy('fuzzy', '{cat}', 1)$$),
	($$SELECT gpu_count('people_ids', '(a)->(b)')$$,
	 $$CREATE INDEX knows ON people USING gpu_graph (id, friend); SELECT gpu_count('knows', '(a)->(b)')$$),
	($$SELECT gpu_count('knows', '(a)-[:1]->(b)')$$,
	 $$CREATE INDEX likes ON people USING gpu_graph (id, friend, id); SELECT gpu_count('likes', '(a)-[:1]->(b)')$$),
	($$SELECT gpu_count('knows', '(a:1)->(b)')$$,
	 $$CREATE INDEX kinds ON people USING gpu_graph (id, friend);
	   SELECT gpu_count('knows', '(a:1)->(b)', vertices => 'kinds')$$),
	($$SELECT gpu_search('unfilled_body', '{cat}')$$,
	 $$REFRESH MATERIALIZED VIEW unfilled; SELECT gpu_search('unfilled_body', '{cat}')$$),
	($$SELECT gpu_search('parts_body', '{cat}')$$,
	 $$CREATE INDEX part_1_body ON part_1 USING gpu (body); ALTER INDEX parts_body ATTACH PARTITION part_1_body;
	   SELECT gpu_search('parts_body', '{cat}'); ALTER TABLE parts ATTACH PARTITION part_2 DEFAULT$$),
	($$SELECT gpu_search('parts_body', '{cat}')$$,
	 $$ALTER TABLE parts DETACH PARTITION part_2; DROP INDEX part_2_body;
	   ALTER TABLE parts ATTACH PARTITION part_2 DEFAULT; SELECT gpu_search('parts_body', '{cat}')$$)
) v(statement, remedy);

-- Only ICU has nondeterministic collations.
DO $do$
BEGIN
	IF NOT EXISTS (SELECT FROM pg_collation WHERE collname = 'und-x-icu') THEN
		RETURN;
	END IF;
	CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
	CREATE TABLE names (name text COLLATE caseless);
	ASSERT hint_of('CREATE INDEX ON names USING gpu_graph (name)') ~ 'lower.*with COLLATE "C"';
	CREATE INDEX ON names USING gpu_graph (name COLLATE "C", lower(name) COLLATE "C");
	ASSERT hint_of('CREATE INDEX ON names USING gpu (name gpu_value_ops)') ~ 'COLLATE "C"';
	CREATE INDEX ON names USING gpu (name COLLATE "C" gpu_value_ops);
END $do$;

DROP SCHEMA hints, "Else where" CASCADE;
