# A snapshot keeps its rows, and gains none, across writes, merges and VACUUM.

setup
{
	CREATE TABLE t (id int, next int, body text, note int) WITH (autovacuum_enabled = off);
	INSERT INTO t SELECT n, n + 1, 'word w' || n FROM generate_series(1, 3000) n;
	CREATE INDEX t_body ON t USING gpu (body) INCLUDE (id);
	CREATE INDEX t_graph ON t USING gpu_graph (id, next);
}
setup { VACUUM (FREEZE, ANALYZE) t; }
teardown { DROP TABLE t; }

session reader
setup { SET enable_seqscan = off; }
step begin { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step count
{
	SELECT (SELECT count(*) FROM t WHERE body @@@ 'word') AS matches,
	       (SELECT cardinality(ids) FROM gpu_postings('t_body', ARRAY['word'])) AS postings,
	       (SELECT count(*) FROM gpu_search('t_body', ARRAY['word'], 10000)) AS ranked,
	       gpu_count('t', '(a)->(b)') AS edges;
}

# These cursors open their views while the deleted rows are still in the index.
step open
{
	DECLARE ranked CURSOR FOR SELECT id FROM t WHERE body @@@ 'word' ORDER BY body <#> 'word';
	DECLARE listed CURSOR FOR SELECT id FROM t WHERE body @@@ 'word';
	DECLARE matched CURSOR FOR SELECT * FROM gpu_match('t', '(a)->(b)') AS m(a bigint);
	DECLARE probed CURSOR FOR SELECT id FROM generate_series(1, 3000) n,
		LATERAL (SELECT id FROM t WHERE body @@@ ('w' || n) OFFSET 0) found;
	DECLARE scored CURSOR FOR SELECT n FROM generate_series(1, 3000) n
		WHERE ('w' || n) <#> gpu_query('t_body', 'w' || n) < 0;
	MOVE probed;
	MOVE scored;
	MOVE ranked;
	MOVE listed;
	MOVE matched;
}
step drain
{
	DO $$
	DECLARE
		remaining bigint;
		name refcursor;
	BEGIN
		FOREACH name IN ARRAY ARRAY['ranked', 'listed', 'matched', 'probed', 'scored']::refcursor[] LOOP
			MOVE FORWARD ALL FROM name;
			GET DIAGNOSTICS remaining = ROW_COUNT;
			RAISE NOTICE '%: % rows', name, remaining + 1;
		END LOOP;
	END $$;
}
step commit { COMMIT; }

# Unlike cursors, these may skip the heap. Each stops at its first row until the gate opens.
step probe
{
	SELECT count(*) FROM (SELECT id FROM generate_series(1, 3000) n,
		LATERAL (SELECT id FROM t WHERE body @@@ ('w' || n) OFFSET 0) found OFFSET 0) gated
	WHERE pg_advisory_xact_lock_shared(1 + 0 * id) IS NOT NULL;
}
step rank
{
	SELECT count(*) FROM (SELECT id FROM t ORDER BY body <#> 'word' LIMIT 10000) gated
	WHERE pg_advisory_xact_lock_shared(1 + 0 * id) IS NOT NULL;
}
step hop
{
	SELECT count(*) FROM (SELECT b FROM generate_series(1, 3000) n,
		gpu_match('t', '(a)->(b)', bind => jsonb_build_object('a', n)) AS m(b bigint) OFFSET 0) gated
	WHERE pg_advisory_xact_lock_shared(1 + 0 * b) IS NOT NULL;
}

session writer
setup { SET gpu_index.pending_limit = '1kB'; }
step delete { DELETE FROM t WHERE id % 3 = 0; }
step update { UPDATE t SET body = 'other', next = NULL WHERE id % 3 = 1; }
step insert { INSERT INTO t SELECT n, n + 1, 'word w' || n FROM generate_series(5001, 7000) n; }
step vacuum { VACUUM (INDEX_CLEANUP on, TRUNCATE off) t; }
step shut_gate { SELECT pg_advisory_lock(1); }
step open_gate { SELECT pg_advisory_unlock(1); }
step start { BEGIN; }
step rollback { ROLLBACK; }

permutation begin count delete update insert vacuum count commit count
permutation start delete insert count rollback count vacuum count

# VACUUM marks the pages of the deleted rows all-visible while a view still has them.
permutation delete shut_gate probe vacuum open_gate
permutation delete shut_gate rank vacuum open_gate
permutation delete shut_gate hop vacuum open_gate

# Their TIDs, and the index's blocks, are then wanted again.
permutation delete begin open vacuum insert vacuum drain count commit
