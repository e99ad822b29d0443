# Sessions share an index's mask. What one of them leaves or holds must not make another wrong,
# fail, or read much more of the table than it needs.
use strict;
use warnings;

use GpuIndex::Test qw(new_node);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_node('main', conf => <<'END');
autovacuum = off
allow_in_place_tablespaces = on
max_prepared_transactions = 2
max_connections = 20
shared_buffers = 64MB
jit = off
END

$node->safe_psql('postgres', <<'END');
CREATE TABLE t (id int, next int, body text, filling char(300)) WITH (fillfactor = 43);
INSERT INTO t SELECT n, n + 1, CASE WHEN n <= 300 THEN 'rare' ELSE 'word' END, '' FROM generate_series(1, 12000) n;
CREATE INDEX t_body ON t USING gpu (body);
CREATE INDEX t_graph ON t USING gpu_graph (id, next);
CREATE TABLE other (n bigint);
ANALYZE t;

CREATE FUNCTION matches(word text) RETURNS bigint STABLE PARALLEL SAFE LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    RETURN (SELECT count(*) FROM t WHERE body @@@ word);
END $$;

-- A count, and whether it took fewer than a tenth of the table's 1,200 pages.
CREATE FUNCTION cheaply(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    before bigint := pg_stat_get_xact_blocks_fetched('t'::regclass);
    result bigint;
BEGIN
    EXECUTE query INTO result;
    RETURN result || ' ' || (pg_stat_get_xact_blocks_fetched('t'::regclass) - before < 120);
END $$;

CREATE TABLESPACE elsewhere LOCATION '';
CREATE DATABASE original TEMPLATE postgres;
END

my $edges = "SELECT gpu_count('t', '(a)->(b)')";

sub last_line
{
	my ($database, $sql) = @_;

	return (split /\n/, $node->safe_psql($database, $sql))[-1];
}

my $copy = 'CREATE DATABASE copy TEMPLATE original OID 50000 STRATEGY file_copy';
$node->safe_psql('postgres', $copy);
is(last_line('copy', "DELETE FROM t WHERE id % 2 = 0; $edges"), 6000, 'a copy of a database loses rows');
$node->safe_psql('postgres', "DROP DATABASE copy; $copy");
is(last_line('copy', $edges), 12000, 'and has them when it is made again under its OID');

# Readers of another database keep the feed at the end of the WAL.
my $catch_up = "INSERT INTO other $edges;" x 16;
$node->safe_psql('original', $edges);
$node->safe_psql('postgres', 'ALTER DATABASE original SET TABLESPACE elsewhere');
$node->safe_psql('original', 'DELETE FROM t WHERE id % 1000 = 0');
$node->safe_psql('postgres', "ALTER DATABASE original SET TABLESPACE pg_default; $catch_up");
is(last_line('original', $edges), 11988, 'a database changes while it is in another tablespace');

is(last_line('postgres', <<"END"), '300 true', "a small query does not read its transaction's writes again");
BEGIN; SELECT matches('word'); DELETE FROM t WHERE id > 300 AND id % 10 = 0; $catch_up SELECT matches('word');
SELECT cheaply('SELECT matches(''rare'')'); ROLLBACK
END

$node->safe_psql('postgres', <<'END');
BEGIN;
SAVEPOINT s; DELETE FROM t WHERE id % 10 = 1; RELEASE s;
SAVEPOINT s; DELETE FROM t WHERE id % 10 = 2; RELEASE s;
SAVEPOINT s; DELETE FROM t WHERE id % 10 = 3; ROLLBACK TO s;
PREPARE TRANSACTION 'savepoints';
END
is( last_line('postgres', "$catch_up SELECT cheaply(\$q\$$edges\$q\$)"),
	'12000 true', 'nor the pages of a running transaction with savepoints');
is(last_line('postgres', "$edges; COMMIT PREPARED 'savepoints'; $edges"), 9600, 'until it commits');

# Each round gives the readers a table to sweep and a log to build, at the same moment.
my $script = $node->basedir . '/count.pgbench';
append_to_file($script, "SET lock_timeout = 1;\nSELECT 1 / (gpu_count('dense', '(a)->(b)') = 250000)::int;\n");
$node->safe_psql('postgres', 'CREATE TABLE dense (a int, b int); CREATE INDEX ON dense USING gpu_graph (a, b)');
for my $round (1 .. 2)
{
	$node->safe_psql('postgres', 'TRUNCATE dense; INSERT INTO dense SELECT n, n + 1 FROM generate_series(1, 250000) n');
	command_ok(
		[ 'pgbench', '--no-vacuum', '--client=4', '--transactions=1', "--file=$script", $node->connstr('postgres') ],
		"readers that wait for each other do not reach lock_timeout, round $round");
}

# The processes of a parallel query share their locks, so they may all publish at once.
is($node->safe_psql('postgres', <<'END'), '9360|9360', 'parallel workers make and publish a mask');
REINDEX INDEX t_body;
SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0; SET max_parallel_workers_per_gather = 3;
SELECT min(n), max(n) FROM (SELECT matches(body) n FROM t WHERE id > 300 AND id % 500 = 0) counts;
END
is(last_line('postgres', q{SELECT cheaply('SELECT matches(''word'')')}), '9360 true', 'which the next session uses');

# Nearly every round completes a large piece of the log, which one builds while the others go on.
my $rounds = $node->basedir . '/pieces.pgbench';
append_to_file($rounds, <<'END');
INSERT INTO wide SELECT 'word ' || string_agg(md5(random()::text), ' ') FROM generate_series(1, 100);
SELECT 1 / ((SELECT count(*) FROM wide WHERE body @@@ 'word') = (SELECT count(*) FROM wide WHERE body > ''))::int;
END
$node->safe_psql('postgres', 'CREATE TABLE wide (body text); CREATE INDEX ON wide USING gpu (body)');
{
	local $ENV{PGOPTIONS} = '-c enable_seqscan=off';
	command_ok([ 'pgbench', '--no-vacuum', '--client=4', '--transactions=150', "--file=$rounds", $node->connstr('postgres') ],
		'readers have each row of the log once, however they cut it');
}

SKIP:
{
	skip 'old_snapshot_threshold is gone', 1
	  unless $node->safe_psql('postgres', "SELECT current_setting('old_snapshot_threshold', true) IS NOT NULL") eq 't';

	# With a threshold of 0, a snapshot expires at the first VACUUM after 5 seconds.
	$node->append_conf('postgresql.conf', 'old_snapshot_threshold = 0');
	$node->restart;
	my $connection = $node->connstr('postgres');
	my (undef, undef, $errors) = $node->psql('postgres', <<"END", on_error_stop => 0);
CREATE EXTENSION dblink;
SELECT dblink_connect(\$c\$$connection\$c\$);
\\set ON_ERROR_ROLLBACK on
BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT matches('rare');
SELECT dblink_exec('UPDATE t SET next = 0 WHERE id = 4'), pg_sleep(5.5);
SELECT dblink_exec('VACUUM (TRUNCATE off) t');
SELECT matches('absent');
SELECT matches('rare');
$edges;
END
	is(scalar(() = $errors =~ /snapshot too old/g), 3, 'an expired snapshot is refused, as by a B-tree') or diag($errors);
}

done_testing();
