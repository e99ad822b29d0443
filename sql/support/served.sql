-- Follows inverted.sql, for conditions that only the custom scans serve.
\set ECHO none

-- Counts the rows that pass a condition. Fails unless the index takes all of it, and finds and
-- counts the rows that a sequential scan finds; if exactly, also with no false hit.
CREATE FUNCTION served(tab regclass, condition text, exactly boolean DEFAULT true) RETURNS bigint
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
	expected tid[] := scan('seq', tab, condition);
	query text := format('SELECT ARRAY(SELECT ctid FROM %s WHERE %s)', tab, condition);
	plan json;
	found tid[];
	counted bigint;
BEGIN
	EXECUTE 'EXPLAIN (ANALYZE, FORMAT json) ' || query INTO plan;
	IF plan::text !~ 'Index Cond' OR plan::text ~ '"Filter"'
		OR (exactly AND plan::text ~ 'Removed by Index Recheck": [1-9]') THEN
		RAISE 'not served: %', condition;
	END IF;
	EXECUTE query INTO found;
	EXECUTE format('SELECT count(*) FROM %s WHERE %s', tab, condition) INTO counted;
	IF ARRAY(SELECT unnest(found) ORDER BY 1) <> expected OR counted <> cardinality(expected) THEN
		RAISE 'wrong rows for %', condition;
	END IF;
	RETURN counted;
END
$$;

\set ECHO all
