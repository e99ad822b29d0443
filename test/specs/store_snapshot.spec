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

session writer
setup { SET gpu_index.pending_limit = '1kB'; }
step delete { DELETE FROM t WHERE id % 3 = 0; }
step update { UPDATE t SET body = 'other', next = NULL WHERE id % 3 = 1; }
step insert { INSERT INTO t SELECT n, n + 1, 'word w' || n FROM generate_series(5001, 7000) n; }
step vacuum { VACUUM (INDEX_CLEANUP on, TRUNCATE off) t; }
step start { BEGIN; }
step rollback { ROLLBACK; }

permutation begin count delete update insert vacuum count commit count
permutation start delete insert count rollback count vacuum count

# VACUUM marks the pages of the deleted rows all-visible under the cursors, and then their TIDs
# and the index's blocks are wanted again.
permutation delete begin open vacuum drain commit
permutation delete begin open vacuum insert vacuum drain count commit
