-- An index on an array serves the built-in operators, as GIN does, and ranks by shared elements.
CREATE SCHEMA inverted_arrays;
SET search_path = inverted_arrays, public;
SET client_min_messages = warning;
\getenv source PG_ABS_SRCDIR
\i :source/sql/support/inverted.sql
SELECT setseed(0.5);

CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE TYPE pair AS (a int, b text);

-- The later types have equal values with different bytes, or no hash function at all.
CREATE FUNCTION try_type(type regtype, literals text[]) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
	choices text[] := literals || literals || NULL::text;
	found bigint;
BEGIN
	EXECUTE format('CREATE TABLE sets AS SELECT picks($1, n %% 5)::%s[] AS v
					FROM generate_series(1, 100) n', type) USING choices;
	CREATE INDEX ON sets USING gpu (v);
	INSERT INTO sets SELECT ARRAY[v, v] FROM sets WHERE cardinality(v) = 2 UNION ALL SELECT NULL;
	SELECT sum(checked_count('sets', format('v %s %L', op, picks(choices, n % 5)))) INTO found
	FROM unnest('{&&,@>,<@,=}'::text[]) op, generate_series(1, 10) n;
	DROP TABLE sets;
	RETURN found > 500;
END
$$;
SELECT type, try_type(type, literals) FROM (VALUES
	('int'::regtype, '{-1,0,1,256,2147483647}'::text[]),
	('int8', '{-9223372036854775808,0,4294967296}'),
	('text', '{"",a,"a ",A,é}'),
	('varchar', '{a,b,c}'),
	('uuid', '{00000000-0000-0000-0000-000000000000,00000000-0000-0000-0000-000000000001}'),
	('mood', '{sad,fine,glad}'),
	('bpchar', '{a,"a ",b}'),
	('float8', '{0,-0,NaN,1.5}'),
	('numeric', '{1,1.0,10,NaN}'),
	('interval', '{1 day,24 hours,1 hour}'),
	('jsonb', '{1,1.0,[],true}'),
	('pair', '{"(1,a)","(1,)","(2,a)"}'),
	('varbit', '{0,00,1}')) cases (type, literals);

CREATE TABLE shapes (corners point[]);
CREATE INDEX ON shapes USING gpu (corners);

SELECT '{1,2,2,3,NULL}'::int[] <#> '{2,3,3,4,NULL}' AS integers, '{}'::text[] <#> '{a}' AS empty,
	'{1 day,24 hours}'::interval[] <#> '{1440 minutes}' AS intervals, NULL <#> '{1}'::int[] AS null;

CREATE TABLE items (id int, tags int[]);
INSERT INTO items SELECT n, picks(ARRAY(SELECT generate_series(1, 30)), n % 9)
FROM generate_series(1, 1000) n;
CREATE INDEX ON items USING gpu (tags) INCLUDE (id);
INSERT INTO items VALUES (0, NULL);
DELETE FROM items WHERE id % 10 = 3;
SET enable_seqscan = off;
SELECT k, ARRAY(SELECT id FROM items ORDER BY tags <#> '{3,5,8,13,21,21}', id LIMIT k)
	= ARRAY(SELECT id FROM items ORDER BY tags IS NULL,
			(SELECT count(*) FROM unnest('{3,5,8,13,21}'::int[]) t WHERE t = ANY (tags)) DESC, id LIMIT k)
	AS same
FROM unnest('{1,10,2000}'::int[]) k;

-- An exclusion constraint searches with a snapshot that sees uncommitted rows.
CREATE TABLE seats (taken int[], EXCLUDE USING gpu (taken WITH &&));
INSERT INTO seats VALUES ('{1,2}'), ('{3}');
INSERT INTO seats VALUES ('{4}'), ('{5,4}');

DROP SCHEMA inverted_arrays CASCADE;
