-- Functions for the tests of the gpu access method, created in the test's own schema.
\set ECHO none

CREATE FUNCTION pick(choices anyarray) RETURNS anyelement LANGUAGE sql AS $$
	SELECT choices[1 + floor(random() * cardinality(choices))::int]
$$;

-- So many random choices.
CREATE FUNCTION picks(choices anyarray, count int) RETURNS anyarray LANGUAGE sql AS $$
	SELECT ARRAY(SELECT pick(choices) FROM generate_series(1, count))
$$;

CREATE FUNCTION splice(choices text[], count int, separator text DEFAULT '') RETURNS text
LANGUAGE sql AS $$
	SELECT array_to_string(picks(choices, count), separator)
$$;

-- A tsquery with every operator.
CREATE FUNCTION random_tsquery(words text[], depth int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	IF depth = 0 OR random() < 0.2 THEN
		RETURN pick('{"","","","",!}'::text[]) || pick(words);
	END IF;
	RETURN format('%s(%s %s %s)', pick('{"","","","","",!}'::text[]),
		random_tsquery(words, depth - 1), pick('{&,|,|,<->,<->,<2>,<0>}'::text[]),
		random_tsquery(words, depth - 1));
END
$$;

-- The rows that pass a condition under one kind of scan: seq, index or bitmap.
CREATE FUNCTION scan(kind text, tab regclass, condition text) RETURNS tid[] LANGUAGE plpgsql
SET enable_seqscan = off SET enable_indexscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
	query text := format('SELECT ARRAY(SELECT ctid FROM %s WHERE %s)', tab, condition);
	plan json;
	found tid[];
BEGIN
	PERFORM set_config(format('enable_%sscan', kind), 'on', true);
	EXECUTE 'EXPLAIN (FORMAT json) ' || query INTO plan;
	IF (plan::text ~ 'Index Cond|Custom Scan') = (kind = 'seq') THEN
		RAISE 'no % scan for %', kind, condition;
	END IF;
	EXECUTE query INTO found;
	RETURN ARRAY(SELECT unnest(found) ORDER BY 1);
END
$$;

-- Counts the rows that pass a condition. Fails unless both kinds of index scan find the rows that
-- a sequential scan finds, by that condition or by another that should mean the same.
CREATE FUNCTION checked_count(tab regclass, condition text, oracle text DEFAULT NULL) RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
	expected tid[] := scan('seq', tab, coalesce(oracle, condition));
BEGIN
	IF scan('index', tab, condition) <> expected OR scan('bitmap', tab, condition) <> expected THEN
		RAISE 'wrong rows for %', condition;
	END IF;
	RETURN cardinality(expected);
END
$$;

\set ECHO all
