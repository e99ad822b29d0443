# FOR UPDATE waits for a writer, and then tests the new version of the row.

setup
{
	CREATE TABLE t (id int, next int, body text, note int) WITH (autovacuum_enabled = off);
	INSERT INTO t SELECT n, n + 1, 'word w' || n FROM generate_series(1, 3) n;
	CREATE INDEX t_body ON t USING gpu (body) INCLUDE (id);
	CREATE INDEX t_graph ON t USING gpu_graph (id, next);
}
setup { VACUUM (FREEZE, ANALYZE) t; }
teardown { DROP TABLE t; }

session locker
setup { SET enable_seqscan = off; }
step search { SELECT id, body, note FROM t WHERE body @@@ 'word' ORDER BY id FOR UPDATE; }
step rank
{
	SELECT id, body, note FROM t WHERE body @@@ 'word' ORDER BY body <#> 'w1', id LIMIT 2 FOR UPDATE;
}
step paths
{
	SELECT a.id, b.note FROM t a JOIN t b ON b.id = a.next JOIN t c ON c.id = b.next FOR UPDATE;
}
step skip { SELECT id FROM t WHERE body @@@ 'word' ORDER BY id FOR UPDATE SKIP LOCKED; }
step mark { UPDATE t SET note = 9 WHERE body @@@ 'word' RETURNING id; }

session writer
setup { BEGIN; }
step unmatch { UPDATE t SET body = 'other', next = 7 WHERE id = 1; }
step touch { UPDATE t SET note = 1 WHERE id = 2; }
step commit { COMMIT; }

permutation unmatch touch search commit
permutation unmatch touch rank commit
permutation unmatch paths commit
permutation touch paths commit
permutation touch skip commit
permutation unmatch touch mark commit
