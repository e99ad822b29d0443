# Builds beside other transactions.

setup
{
	CREATE TABLE t (id int, next int, body text) WITH (autovacuum_enabled = off, fillfactor = 50);
	INSERT INTO t SELECT n, n + 1, 'word' FROM generate_series(1, 10) n;
	INSERT INTO t VALUES (NULL, NULL, NULL), (0, NULL, 'the');
	CREATE TABLE other (id int);
	CREATE TABLE names (name gpu_relation);

	-- Stops a build in its scan for as long as the lock is held elsewhere.
	CREATE FUNCTION gate(id int) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS $$
	BEGIN
		IF id = 5 THEN
			PERFORM pg_catalog.pg_advisory_xact_lock_shared(1);
		END IF;
		RETURN true;
	END $$;
}
teardown { DROP TABLE t, other, names; DROP FUNCTION gate; }

session builder
step text_concurrently { CREATE INDEX CONCURRENTLY i ON t USING gpu (body) WHERE gate(id); }
step graph_concurrently { CREATE INDEX CONCURRENTLY i ON t USING gpu_graph (id, next) WHERE gate(id); }
step check { SELECT gpu_index_check('i'), sum(rows - dead_rows) AS rows FROM gpu_index_segments('i'); }
step replace { UPDATE t SET body = 'new' WHERE id = 1; }
step text { CREATE INDEX i ON t USING gpu (body) INCLUDE (id); }
step new_lookup { SELECT term, cardinality(ids) FROM gpu_postings('i', ARRAY['word', 'new']); }
step reindex { REINDEX INDEX CONCURRENTLY i; }
step drop { DROP INDEX i; }
step temporary
{
	CREATE TEMP TABLE own AS TABLE t;
	CREATE INDEX own_body ON own USING gpu (body);
}
step forget { DROP TABLE own; }

session writer
step close { SELECT pg_advisory_lock(1); }
step early { INSERT INTO t VALUES (20, 21, 'early'), (NULL, NULL, NULL); }
step unfinished { SELECT gpu_index_check('i'); }
step open { SELECT pg_advisory_unlock(1); }
step late { INSERT INTO t VALUES (30, 31, 'late'), (NULL, NULL, NULL); }

session holder
step hold { BEGIN; LOCK t IN ROW EXCLUSIVE MODE; }
step release { COMMIT; }
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM other; }
step old_lookup { SELECT term, cardinality(ids) FROM gpu_postings('i', ARRAY['word', 'new']); }
step name { BEGIN; INSERT INTO names VALUES ('i'); }
step call { SELECT cardinality(ids) FROM names, gpu_postings(name, ARRAY['word']); }
step intrude { SELECT gpu_index_check(oid) FROM pg_class WHERE relname = 'own_body'; }

# Early rows are missed by the scan and added by validation. Late ones are in the pending log by
# then, and like the rows without terms must not be added again.
permutation close text_concurrently early unfinished hold open late release check
permutation close graph_concurrently early unfinished hold open late release check

# An index built over a HOT chain lacks the version that an older snapshot sees.
permutation snapshot replace text new_lookup old_lookup release old_lookup

# A call follows an index that was replaced after its name was looked up.
permutation text name reindex call release
permutation text name drop text call release

permutation temporary intrude forget
