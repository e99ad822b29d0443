# Counts spare the heap of a table that was never vacuumed: a session remembers what it saw
# of each page. store_masks.spec tests when it must forget them.
use strict;
use warnings;

use GpuIndex::Test qw(new_node);
use PostgreSQL::Test::Cluster;
use Test::More;

my $node = new_node('primary', allows_streaming => 1, conf => <<'END');
autovacuum = off
max_prepared_transactions = 1
END

$node->safe_psql('postgres', <<'END');
CREATE EXTENSION pg_freespacemap;
CREATE EXTENSION pg_visibility;
CREATE TABLE model (id int, next int, body text);
CREATE FUNCTION rows_from(first int, last int) RETURNS TABLE (id int, next int, body text)
    LANGUAGE sql AS $$ SELECT n, n + 1, 'word' FROM generate_series(first, last) n $$;

-- The edges and matches of t, and whether counting them read more than its visibility map.
CREATE FUNCTION counts() RETURNS text STABLE LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    before bigint := pg_stat_get_xact_blocks_fetched('t'::regclass);
    found text;
BEGIN
    found := gpu_count('t', '(a)->(b)') || ' ' || (SELECT count(*) FROM t WHERE body @@@ 'word');
    RETURN found || CASE WHEN pg_stat_get_xact_blocks_fetched('t'::regclass) <= before + 2
                    THEN ' spared' ELSE ' read' END;
END $$;
CREATE PROCEDURE create_indexes() LANGUAGE sql AS $$
    CREATE INDEX ON t USING gpu (body);
    CREATE INDEX ON t USING gpu_graph (id, next);
$$;

-- Runs statements over the open connection, and waits until this standby has replayed them.
CREATE EXTENSION dblink;
CREATE PROCEDURE on_primary(statements text) LANGUAGE plpgsql AS $$
DECLARE
    written pg_lsn;
BEGIN
    PERFORM dblink_exec(statements);
    SELECT lsn INTO written FROM dblink('SELECT pg_current_wal_flush_lsn()') AS remote(lsn pg_lsn);
    WHILE pg_last_wal_replay_lsn() < written LOOP
        PERFORM pg_sleep(0.01);
    END LOOP;
END $$;
END
$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;

for my $kind ('TABLE', 'UNLOGGED TABLE', 'TEMP TABLE')
{
	is( $node->safe_psql('postgres', <<"END"), "20000 20000 read\n20000 20000 spared", "a new $kind is read once");
CREATE $kind t (LIKE model) WITH (parallel_workers = 2);
INSERT INTO t SELECT * FROM rows_from(1, 20000);
CALL create_indexes();
SELECT counts(); SELECT counts();
DROP TABLE t;
END
}

# VACUUM skips all-visible pages, so a build that marked any would hide their free space and keep
# their rows from being frozen.
my %after_vacuum = map { $_ => $node->safe_psql('postgres', <<"END") } qw(btree gpu);
CREATE TABLE t (body text, note text) WITH (fillfactor = 90);
INSERT INTO t SELECT 'word', repeat('x', 1000) FROM generate_series(1, 1400);
UPDATE t SET note = '';
SELECT count(*) FROM t;
CREATE INDEX ON t USING $_ (body);
SET vacuum_freeze_min_age = 0;
VACUUM t;
SELECT (SELECT sum(avail) FROM pg_freespace('t')), * FROM pg_visibility_map_summary('t');
DROP TABLE t;
END
is($after_vacuum{gpu}, $after_vacuum{btree}, 'VACUUM finds the same free space and frozen pages as beside a B-tree');

# Page 1 has a dead line pointer, 2 a deleted row, 3 a lock, and the last a row that was rolled back.
$node->safe_psql('postgres', <<'END');
CREATE TABLE t (LIKE model);
INSERT INTO t SELECT * FROM rows_from(1, 1000);
CREATE INDEX ON t (id);
DELETE FROM t WHERE ctid = '(1,1)';
VACUUM (INDEX_CLEANUP off) t;
DO $$ BEGIN PERFORM pg_truncate_visibility_map('t'); END $$;
DELETE FROM t WHERE ctid = '(2,1)';
SELECT FROM t WHERE ctid = '(3,1)' FOR UPDATE;
BEGIN; INSERT INTO t VALUES (0, 1, repeat('word ', 200)); ROLLBACK;
CREATE INDEX CONCURRENTLY ON t USING gpu (body);
CREATE INDEX CONCURRENTLY ON t USING gpu_graph (id, next);
END
$node->wait_for_catchup($standby);
for my $server ($node, $standby)
{
	is($server->safe_psql('postgres', 'SELECT counts(); SELECT counts();'),
		"998 998 read\n998 998 spared",
		$server->name . ': pages with dead rows are read once');
}

$node->safe_psql('postgres', <<'END');
TRUNCATE t;
INSERT INTO t SELECT * FROM rows_from(1, 1000);
END

# A remembered page is found in its old buffer, which does not count as fetching it.
$node->wait_for_catchup($standby);
my $primary = $node->connstr('postgres');
is( $standby->safe_psql('postgres', <<"END"), <<'END' =~ s/\n$//r, "a standby's session follows a writer");
SELECT dblink_connect(\$\$$primary\$\$);
SELECT counts();
CALL on_primary(\$\$BEGIN; DELETE FROM t WHERE id <= 10; PREPARE TRANSACTION 'writer'\$\$);
CALL on_primary('CREATE TABLE other ()');
SELECT counts();
SELECT counts();
CALL on_primary(\$\$COMMIT PREPARED 'writer'\$\$);
SELECT counts();
CALL on_primary('DELETE FROM t WHERE id > 900');
SELECT counts();
END
OK
1000 1000 read
1000 1000 spared
1000 1000 spared
990 990 spared
890 890 spared
END

done_testing();
