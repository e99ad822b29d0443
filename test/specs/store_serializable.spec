# Write skew is caught under SERIALIZABLE, though the readers never visit the heap.

setup
{
	CREATE TABLE t (id int, next int, body text, note int) WITH (autovacuum_enabled = off);
	INSERT INTO t SELECT n, n + 1, 'word w' || n FROM generate_series(1, 100) n;
	CREATE INDEX t_body ON t USING gpu (body) INCLUDE (id);
	CREATE INDEX t_graph ON t USING gpu_graph (id, next);
}
setup { VACUUM (FREEZE, ANALYZE) t; }
teardown { DROP TABLE t; }

session a
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL enable_seqscan = off; }
step a_count { SELECT count(*) FROM t WHERE body @@@ 'word'; }
step a_rank { SELECT id FROM t ORDER BY body <#> 'w1 or w2 or new', id LIMIT 2; }
step a_postings { SELECT cardinality(ids) FROM gpu_postings('t_body', ARRAY['word']); }
step a_edges { SELECT gpu_count('t', '(a)->(b)'); }
step a_insert { INSERT INTO t VALUES (1001, 1, 'new word'); }
step a_delete { DELETE FROM t WHERE ctid = '(0,1)'; }
step a_commit { COMMIT; }

session b
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL enable_seqscan = off; }
step b_count { SELECT count(*) FROM t WHERE body @@@ 'word'; }
step b_rank { SELECT id FROM t ORDER BY body <#> 'w1 or w2 or new', id LIMIT 2; }
step b_postings { SELECT cardinality(ids) FROM gpu_postings('t_body', ARRAY['word']); }
step b_edges { SELECT gpu_count('t', '(a)->(b)'); }
step b_insert { INSERT INTO t VALUES (1002, 1, 'new word'); }
step b_delete { DELETE FROM t WHERE ctid = '(0,2)'; }
step b_commit { COMMIT; }

# Both read before either writes.
permutation a_count b_count a_insert b_insert a_commit b_commit
permutation a_rank b_rank a_insert b_insert a_commit b_commit
permutation a_postings b_postings a_insert b_insert a_commit b_commit
permutation a_edges b_edges a_insert b_insert a_commit b_commit
permutation a_count b_count a_delete b_delete a_commit b_commit
permutation a_rank b_rank a_delete b_delete a_commit b_commit
permutation a_postings b_postings a_delete b_delete a_commit b_commit
permutation a_edges b_edges a_delete b_delete a_commit b_commit

# The second reads after the first has written.
permutation a_count a_insert b_count b_insert a_commit b_commit
permutation a_rank a_insert b_rank b_insert a_commit b_commit
permutation a_postings a_insert b_postings b_insert a_commit b_commit
permutation a_edges a_insert b_edges b_insert a_commit b_commit
permutation a_count a_delete b_count b_delete a_commit b_commit
permutation a_rank a_delete b_rank b_delete a_commit b_commit
permutation a_postings a_delete b_postings b_delete a_commit b_commit
permutation a_edges a_delete b_edges b_delete a_commit b_commit

# One after the other is no conflict.
permutation a_count a_insert a_commit b_edges b_delete b_commit
