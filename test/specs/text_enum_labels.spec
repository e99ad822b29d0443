# A prepared statement finds the rows of an enum's label that was added after its transaction began.

setup
{
	CREATE TYPE priority AS ENUM ('low', 'high');
	CREATE TABLE tickets (id int, body text, priority priority);
	INSERT INTO tickets SELECT n, 'cat', (enum_range(NULL::priority))[1 + n % 2] FROM generate_series(1, 200) n;
	CREATE INDEX ON tickets USING gpu (body, priority) INCLUDE (id);
	ANALYZE tickets;
}

teardown
{
	DROP TABLE tickets;
	DROP TYPE priority;
}

session writer
step add_label { ALTER TYPE priority ADD VALUE 'none' BEFORE 'low'; }
step add_row { INSERT INTO tickets VALUES (201, 'cat', 'none'); }

session reader
setup
{
	SET enable_seqscan = off;
	PREPARE below AS SELECT count(*) FROM tickets WHERE body @@@ 'cat' AND priority < 'high';
	PREPARE lowest AS SELECT id, priority FROM tickets WHERE body @@@ 'cat' ORDER BY priority, id LIMIT 1;
	BEGIN;
}
step below { EXECUTE below; }
step lowest { EXECUTE lowest; }
teardown { COMMIT; DEALLOCATE ALL; }

permutation below add_label add_row below
permutation lowest add_label add_row lowest
