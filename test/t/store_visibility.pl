# Counts spare the heap of a table that was never vacuumed: a build marks the pages that everyone
# sees, and a session remembers the others. store_masks.spec tests when it must forget them.
use strict;
use warnings;

use GpuIndex::Test qw(new_node);
use PostgreSQL::Test::Cluster;
use Test::More;

my $node = new_node('primary', allows_streaming => 1, conf => <<'END');
autovacuum = off
max_prepared_transactions = 1
wal_consistency_checking = 'heap2'
END

$node->safe_psql('postgres', <<'END');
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

my $UNMARKED = "SELECT string_agg(blkno::text, ' ') FROM pg_visibility('t') WHERE NOT all_visible;";
my $WRONG = "SELECT count(*) FROM pg_check_visible('t');";

for my $kind ('TABLE', 'UNLOGGED TABLE', 'TEMP TABLE')
{
	is( $node->safe_psql('postgres', <<"END"), "20000 20000 spared\n\n0", "a build marks a $kind");
CREATE $kind t (LIKE model) WITH (parallel_workers = 2);
INSERT INTO t SELECT * FROM rows_from(1, 20000);
CALL create_indexes();
SELECT counts(); $UNMARKED $WRONG
DROP TABLE t;
END
}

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
	is($server->safe_psql('postgres', "$UNMARKED SELECT counts(); SELECT counts();"),
		"1 2 5\n998 998 read\n998 998 spared",
		$server->name . ': pages with dead rows stay unmarked, and are read once');
}
is($node->safe_psql('postgres', $WRONG), 0, 'no page is marked wrongly');

is( $node->safe_psql('postgres', <<"END"), "0 1 2 3 4 5\n0 1 2 3 4 5", 'rows that a snapshot may not see are not marked');
DROP TABLE t;
BEGIN;
CREATE TABLE t (LIKE model);
INSERT INTO t SELECT * FROM rows_from(1, 1000);
CALL create_indexes();
COMMIT;
$UNMARKED
TRUNCATE t;
BEGIN; CREATE TABLE older (); PREPARE TRANSACTION 'older';
INSERT INTO t SELECT * FROM rows_from(1, 1000);
REINDEX TABLE t;
$UNMARKED
COMMIT PREPARED 'older';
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
