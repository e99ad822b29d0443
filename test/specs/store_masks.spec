# A session remembers which rows it found visible. What it remembers never outlives its truth.
#
# The indexes are older than the rows, so no page is all-visible. Changes to the unlogged table
# leave its pages' LSNs as they are. Tables this small are swept; store_visibility.pl tests the feed.

setup
{
	CREATE TABLE logged (id int UNIQUE, next int, body text, note int)
		WITH (autovacuum_enabled = off, fillfactor = 80);
	CREATE INDEX ON logged USING gpu (body);
	CREATE INDEX ON logged USING gpu_graph (id, next);
	CREATE UNLOGGED TABLE unlogged (LIKE logged INCLUDING ALL) WITH (autovacuum_enabled = off);
	CREATE TABLE other (n int);

	CREATE PROCEDURE in_both(statement text) LANGUAGE plpgsql AS $$
	BEGIN
		EXECUTE format(statement, 'logged');
		EXECUTE format(statement, 'unlogged');
	END $$;
	CREATE PROCEDURE add(first int, last int) LANGUAGE sql AS $$
		INSERT INTO logged SELECT n, n + 1, 'word' FROM generate_series(first, last) n;
		INSERT INTO unlogged SELECT n, n + 1, 'word' FROM generate_series(first, last) n;
	$$;
	CALL add(1, 1000);

	CREATE VIEW counts AS SELECT
		(SELECT sum(1) FROM logged) AS in_table,
		(SELECT count(*) FROM logged WHERE body @@@ 'word') AS matches,
		gpu_count('logged', '(a)->(b)') AS edges,
		(SELECT count(*) FROM unlogged WHERE body @@@ 'word') AS unlogged_matches,
		gpu_count('unlogged', '(a)->(b)') AS unlogged_edges;
}
teardown { DROP VIEW counts; DROP PROCEDURE add, in_both; DROP TABLE logged, unlogged, other; }

session reader
setup { SET enable_seqscan = off; SET jit = off; }
step count { TABLE counts; }
step begin { BEGIN; }
step declare { DECLARE early CURSOR FOR TABLE counts; }
step fetch { FETCH early; }
step savepoint { SAVEPOINT s; }
step own_insert { CALL add(2001, 2010); }
step own_insert_more { CALL add(2011, 2030); }
step own_delete { CALL in_both('DELETE FROM %s WHERE id %% 7 = 0'); }
step undo { ROLLBACK TO s; }
step end { COMMIT; }

session writer
step start { BEGIN; }
step delete { CALL in_both('DELETE FROM %s WHERE id %% 3 = 0 AND id < 500'); }
step delete_more { CALL in_both('DELETE FROM %s WHERE id > 900'); }
step insert { CALL add(1001, 1010); }
step update { CALL in_both('UPDATE %s SET note = 1, next = next + 1 WHERE id %% 100 = 0'); }
step update_hot { CALL in_both('UPDATE %s SET note = 2 WHERE id %% 100 = 0'); }
step vacuum { VACUUM logged, unlogged; }
step truncate { TRUNCATE logged, unlogged; }
step commit { COMMIT; }
step rollback { ROLLBACK; }

# Its commit puts the XIDs of running transactions below the next snapshot's xmax.
session bystander
step write { INSERT INTO other VALUES (1); }
step lock { BEGIN; CALL in_both('SELECT FROM %s WHERE id %% 100 = 0 FOR KEY SHARE'); }
step unlock { COMMIT; }

# Pages change.
permutation count count delete count write count delete_more count update_hot count vacuum insert count truncate insert count

# A transaction ends, and its pages do not change.
permutation start delete insert count commit count
permutation start delete insert write count commit count
permutation start delete insert write count rollback count
permutation lock start update write count commit count unlock count

# The index gains rows, and the snapshot stays the same.
permutation count start insert count commit count

# An earlier snapshot comes after a later one.
permutation begin declare delete insert count fetch count end
permutation start delete write begin declare commit count fetch count end

# The session's own writes.
permutation begin count savepoint own_delete write count undo count own_delete count end count
permutation begin own_insert declare own_insert_more write count fetch end count
