# Masks follow a table's changes. Every answer is compared with a sequential scan under the same
# snapshot, and the heap pages that it took show whether the feed served or a sweep was made.
# store_masks.spec has the cases of a table too small for the feed.
use strict;
use warnings;

use GpuIndex::Test qw(new_node scale seed);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

# Nothing but a commit or a reader writes the WAL out.
my $node = new_node('primary', allows_streaming => 'logical', conf => <<'END');
autovacuum = off
max_prepared_transactions = 8
shared_buffers = 64MB
wal_buffers = 16MB
wal_writer_delay = 10s
wal_writer_flush_after = 1GB
bgwriter_lru_maxpages = 0
hot_standby_feedback = on
wal_keep_size = 1GB
statement_timeout = 60s
max_connections = 30
jit = off
END

$node->safe_psql('postgres', <<'END');
CREATE EXTENSION dblink;
CREATE EXTENSION pg_freespacemap;
CREATE EXTENSION pg_visibility;
CREATE TABLE other (n int, filling text);
ALTER TABLE other ALTER filling SET STORAGE plain;
CREATE SEQUENCE ids START 100000;

-- A table of 1,200 pages, with 10 rows on each and room for more.
CREATE PROCEDURE make_t(kind text = 'TABLE') LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE %s t (id int, next int, body text, note int, filling char(290), '
                   'tag text GENERATED ALWAYS AS (nullif(id %% 5000, 0)::text) STORED) '
                   'WITH (fillfactor = 43)', kind);
    INSERT INTO t SELECT n, n + 1, 'word', 0, '' FROM generate_series(1, 12000) n;
    CREATE INDEX t_body ON t USING gpu (body, id, tag gpu_value_ops);
    CREATE INDEX t_graph ON t USING gpu_graph (id, next);
    CREATE INDEX ON t (id);
END $$;
CREATE FUNCTION add(count int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO t SELECT nextval('ids'), 0, 'word', 0, '' FROM generate_series(1, count);
END $$;

CREATE FUNCTION by_index() RETURNS text STABLE LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    RETURN concat_ws(' ',
        (SELECT count(*) || ' ' || sum(hashint8(a * 31 + b)) FROM gpu_match('t', '(a)->(b)') AS m(a bigint, b bigint)),
        (SELECT count(*) FROM t WHERE body @@@ 'word'),
        (SELECT sum(hashint4(id) * n) FROM (SELECT id, count(*) n FROM t WHERE body @@@ 'word' GROUP BY id) f),
        (SELECT count(*) || ' ' || sum(hashtext(tag) * n)
         FROM (SELECT tag, count(*) n FROM t WHERE body @@@ 'word' GROUP BY tag) f));
END $$;

-- Says how many heap pages the indexes took, or raises an error if they are wrong.
CREATE FUNCTION pages() RETURNS text STABLE LANGUAGE plpgsql AS $$
DECLARE
    pages bigint := -pg_stat_get_xact_blocks_fetched('t'::regclass);
    found text := by_index();
    expected text;
BEGIN
    pages := pages + pg_stat_get_xact_blocks_fetched('t'::regclass);
    SELECT concat_ws(' ', count(*), sum(hashint8(id * 31::bigint + next)), count(*), sum(hashint4(id)),
                     count(DISTINCT coalesce(tag, '')), sum(hashtext(tag)))
        INTO expected FROM t;
    IF found <> expected THEN
        RAISE 'found %, not %', found, expected;
    END IF;
    RETURN CASE WHEN pages = 0 THEN 'none' WHEN pages < 500 THEN 'few' ELSE 'all' END;
END $$;

-- Runs statements over the open connection, and on a standby waits for what they flushed.
CREATE PROCEDURE writer(statements text) LANGUAGE plpgsql AS $$
DECLARE
    flushed pg_lsn;
BEGIN
    PERFORM dblink_exec(statements || '; DO '' BEGIN END ''');
    SELECT lsn INTO flushed FROM dblink('SELECT pg_current_wal_flush_lsn()') AS remote(lsn pg_lsn);
    WHILE pg_is_in_recovery() AND pg_last_wal_replay_lsn() < flushed LOOP
        PERFORM pg_sleep(0.01);
    END LOOP;
END $$;
END
$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;

# A sweep of t pays for 1.2 MB of WAL, and the feed may be 64 MB behind. A check may prune every page.
my $CATCH_UP = ('SELECT pages();' . "INSERT INTO other SELECT gpu_count('t', '(a)->(b)');" x 30) x 2 . 'SELECT pages()';

# Runs a script in one session of a server. A line that starts with "w:" goes to another session on
# the primary. A line that ends in "=> pages" is followed by a check, which may take those pages.
# "catch up" makes enough sweeps to pay for reading the WAL that earlier steps have left.
sub follows
{
	my ($server, $name, $script) = @_;
	my $sql = sprintf "SELECT FROM dblink_connect(\$c\$%s\$c\$);\n", $node->connstr('postgres');
	my @expected;

	for my $line (split /\n/, $script)
	{
		my ($statement, $pages) = split /\s*=> /, $line;

		$statement = $CATCH_UP if $statement eq 'catch up';
		$statement =~ s/^w: ((?:VACUUM|\w+ PREPARED).*)/SELECT FROM dblink_exec(\$w\$$1\$w\$); CALL writer('')/;
		$statement =~ s/^w: (.*)/CALL writer(\$w\$$1\$w\$)/;
		$sql .= "$statement;\n";
		next unless defined $pages;
		push @expected, scalar(@expected) . ":(?:$pages)";
		$sql .= "SELECT '$#expected:' || pages();\n";
	}
	my ($status, $output, $error) = $server->psql('postgres', $sql);
	my $pattern = join ' ', @expected;

	like(join(' ', $output =~ /^(\d+:\w+)$/mg) . ($status ? $error : ''), qr/^$pattern$/, $server->name . ": $name");
	return;
}

sub new_table
{
	$node->safe_psql('postgres', 'DROP TABLE IF EXISTS t; CALL make_t()');
	$node->wait_for_catchup($standby);
	return;
}

for my $server ($node, $standby)
{
	new_table();
	follows($server, 'a table that was never vacuumed is read once', "=> all\n=> none");
	follows($server, 'and not again by a new connection', '=> none|few');

	follows($server, 'commits are followed', <<'END');
w: DELETE FROM t WHERE id % 1000 = 0 => few
w: UPDATE t SET next = next + 1 WHERE id % 1000 = 1 => few
w: UPDATE t SET note = 1 WHERE id % 1000 = 2 => few
w: SELECT add(30) => few
w: INSERT INTO other VALUES (1) => none|few
w: DELETE FROM t WHERE id % 100 = 3 => few
w: DELETE FROM t WHERE id % 10 = 4 => all
w: DELETE FROM t WHERE id = 5 => few
END
	follows($server, 'a new connection starts from what was folded', '=> few');

	follows($server, 'a transaction ends and its pages do not change', <<'END');
w: BEGIN; DELETE FROM t WHERE id % 1000 = 6; SELECT add(5); PREPARE TRANSACTION 'a' => few
w: BEGIN; DELETE FROM t WHERE id % 2000 = 7; SELECT add(5); PREPARE TRANSACTION 'b' => few
w: INSERT INTO other VALUES (1) => few
w: COMMIT PREPARED 'a' => few
w: ROLLBACK PREPARED 'b' => few
w: BEGIN; SAVEPOINT s; DELETE FROM t WHERE id % 1000 = 8; RELEASE s; SAVEPOINT s; SELECT add(5); ROLLBACK TO s => none|few
w: PREPARE TRANSACTION 'c' => none|few
w: COMMIT PREPARED 'c' => few
END

	follows($server, 'an old snapshot keeps its rows', <<'END');
BEGIN ISOLATION LEVEL REPEATABLE READ => none|few
w: DELETE FROM t WHERE id % 100 = 9; SELECT add(5) => few
SELECT FROM dblink(format('host=%s port=%s dbname=postgres', current_setting('unix_socket_directories'), current_setting('port')), 'SELECT pages()') AS r(pages text) => none
w: SELECT add(5) => few
COMMIT => few
BEGIN; DECLARE early CURSOR FOR SELECT pages()
w: DELETE FROM t WHERE id % 100 = 11 => few
FETCH early => none|few
COMMIT => none|few
END

	follows($server, 'VACUUM frees TIDs, which are used again, and cuts the table short', <<'END');
w: DELETE FROM t WHERE id > 11000 OR id % 500 = 12 => few
w: VACUUM t => none|few|all
w: SELECT add(300) => few|all
w: DELETE FROM t WHERE id % 100 = 13 => few|all
w: SELECT add(2000) => few|all
w: TRUNCATE t; SELECT add(1000) => few
w: DELETE FROM t WHERE id % 100 = 15 => few
w: REINDEX TABLE t; DELETE FROM t WHERE id % 100 = 16 => few
END

	new_table();
	follows($server, 'a load of another table is read past, and much WAL is skipped', <<'END');
w: DELETE FROM t WHERE id = 1 => all
w: DELETE FROM t WHERE id = 100; SELECT pg_logical_emit_message(false, '', ''), pg_switch_wal() FROM generate_series(1, 5) => all
w: INSERT INTO other SELECT n FROM generate_series(1, 5000) n; DELETE FROM t WHERE id = 200 => few
w: DELETE FROM t WHERE id = 300; SELECT pg_logical_emit_message(false, '', repeat('x', 3000000)) => all
w: DELETE FROM t WHERE id = 400 => few
END
}

follows($node, 'writes that are not flushed', <<'END');
catch up
w: SET synchronous_commit = off
w: DELETE FROM t WHERE id = 1001 => few
w: UPDATE t SET next = 0 WHERE id = 2001 => few
w: BEGIN; SELECT add(1) => few
w: SELECT add(40) => few
w: SET LOCAL gpu_index.pending_limit = '1kB'; SELECT add(100) => few
w: DELETE FROM t WHERE id = 3001 => none|few
w: COMMIT => few
w: BEGIN; DELETE FROM t WHERE id = 4001; SELECT add(1) => few
INSERT INTO other VALUES (1) => few
w: DELETE FROM t WHERE id = 5001; COMMIT => few
END

follows($node, "a transaction's own writes", <<'END');
SET synchronous_commit = off => none|few
BEGIN; DELETE FROM t WHERE id = 6001 => few
SAVEPOINT s; DELETE FROM t WHERE id % 300 = 17; SELECT add(5) => few
w: SELECT pages() => few
ROLLBACK TO s => few
DECLARE early CURSOR FOR SELECT pages(); DELETE FROM t WHERE id = 7001 => few
FETCH early => few
DELETE FROM t WHERE id = 8001; COMMIT => few
BEGIN; DELETE FROM t WHERE id % 10 = 8 => all
w: SELECT pages() => all
ROLLBACK => all
BEGIN; DELETE FROM t WHERE id = 9001 => few
PREPARE TRANSACTION 'own' => few
w: COMMIT PREPARED 'own' => few
END

follows($node, "an index's file that was rolled back", <<'END');
SET allow_in_place_tablespaces = on; CREATE TABLESPACE elsewhere LOCATION ''
BEGIN; ALTER INDEX t_graph SET TABLESPACE elsewhere; SELECT add(50) => all
ROLLBACK => few|all
w: BEGIN; SELECT add(1); SELECT add(30) => few
w: COMMIT => few
END

follows($node, 'pages with more rows widen a settled part, and pruned ones leave it', <<'END');
w: INSERT INTO t SELECT nextval('ids'), 0, 'word' FROM generate_series(1, 8000) => \w+
w: DELETE FROM t WHERE id > 100000 AND id % 30 = 0 => \w+
w: DELETE FROM t WHERE id % 100 = 19 => \w+
w: VACUUM (INDEX_CLEANUP on) t => \w+
w: DELETE FROM t WHERE id % 100 = 21 => \w+
END

follows($node, 'SERIALIZABLE visits every page', <<'END');
w: DELETE FROM t WHERE id = 10001
BEGIN ISOLATION LEVEL SERIALIZABLE => all
COMMIT => none|few
END

sub new_unlogged_table
{
	$node->safe_psql('postgres', "DROP TABLE IF EXISTS t; CALL make_t('UNLOGGED TABLE')");
	return;
}

sub restart_with
{
	my ($libraries) = @_;

	$node->append_conf('postgresql.conf', "shared_preload_libraries = '$libraries'");
	$node->restart;
	return;
}

# This writer neither opens an index nor counts its deletion.
new_unlogged_table();
follows($node, 'unless the library is preloaded, an unlogged table is swept', <<'END');
CREATE EXTENSION pg_surgery => all
=> none
w: DO $$ BEGIN PERFORM heap_force_kill('t', '{"(7,1)"}'); PERFORM pg_current_xact_id(); END $$ => all
END

for my $kind ('TEMP TABLE', 'UNLOGGED TABLE')
{
	restart_with('gpu_index') if $kind eq 'UNLOGGED TABLE';
	follows($node, "a session follows its own writes to a new $kind", <<"END");
DROP TABLE IF EXISTS t; CALL make_t('$kind') => all
=> none
w: INSERT INTO other VALUES (1) => none
DELETE FROM t WHERE id % 100 = 0 => few
BEGIN; SELECT add(5) => few
DELETE FROM t WHERE id = 1001 => few
SAVEPOINT s; UPDATE t SET next = 0 WHERE id = 2001 => few
SAVEPOINT s; DELETE FROM t WHERE id = 3001; RELEASE s => few
ROLLBACK TO s => few
DECLARE early CURSOR FOR SELECT pages(); DELETE FROM t WHERE id = 4001 => few
FETCH early => few
ROLLBACK => few
w: BEGIN ISOLATION LEVEL REPEATABLE READ
SELECT exported FROM dblink('SELECT pg_export_snapshot()') _(exported text) \\gset \\\\ DELETE FROM t WHERE id = 5001
BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT :'exported' => none
COMMIT => few
BEGIN; SET LOCAL track_counts = off; DELETE FROM t WHERE id = 6001; RESET track_counts => all
COMMIT => all
BEGIN; DELETE FROM t WHERE id % 10 = 7 => all
ROLLBACK => all
BEGIN; DELETE FROM t WHERE id > 11900; DELETE FROM t WHERE id > 6000; CLUSTER t USING t_id_idx; COMMIT => all
END
}

new_unlogged_table();
$node->safe_psql('postgres', <<'END');
CREATE UNIQUE INDEX t_key ON t (id);
CREATE TABLE owners AS SELECT id FROM t;
ALTER TABLE owners ADD PRIMARY KEY (id);
ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES owners ON DELETE CASCADE;
CREATE TABLE whole (LIKE t INCLUDING GENERATED) PARTITION BY RANGE (id);
CREATE TABLE below PARTITION OF whole FOR VALUES FROM (MINVALUE) TO (0);
ALTER TABLE whole ATTACH PARTITION t DEFAULT;
ALTER TABLE whole ADD UNIQUE (id);
CREATE RULE purge AS ON INSERT TO owners DO ALSO DELETE FROM t WHERE id = -new.id;
CREATE FUNCTION uncounted_size() RETURNS bigint LANGUAGE plpgsql SET track_counts = off AS
    $$ BEGIN RETURN pg_relation_size('t'); END $$;
END
for my $write (
	'DELETE FROM t WHERE id % 1000 = 1',
	'UPDATE t SET next = 0 WHERE id % 1000 = 2',
	'UPDATE t SET note = 1 WHERE id % 1000 = 3',
	'WITH gone AS (DELETE FROM t WHERE id = 1004 RETURNING id) UPDATE t SET next = 0 FROM gone WHERE t.id = 2 * gone.id',
	'MERGE INTO t USING (VALUES (1005), (2005), (1001)) v(n) ON id = n WHEN MATCHED AND n = 1005 THEN DELETE '
	. "WHEN MATCHED THEN UPDATE SET next = 0 WHEN NOT MATCHED THEN INSERT VALUES (n, 0, 'word')",
	"INSERT INTO t VALUES (1006, 0, 'word'), (2001, 0, 'word'), (3006, 0, 'word') ON CONFLICT (id) DO UPDATE SET next = 0",
	'DELETE FROM owners WHERE id % 1000 = 7',
	'INSERT INTO owners VALUES (-1015), (-2015)',
	'DO $d$ BEGIN EXECUTE $e$EXPLAIN ANALYZE DELETE FROM t WHERE id % 1000 = 16$e$; END $d$',
	'UPDATE whole SET id = -id WHERE id % 1000 = 8',
	'BEGIN; SAVEPOINT s; DELETE FROM t WHERE id = 1009; RELEASE s; SAVEPOINT s; DELETE FROM t WHERE id = 2009; ROLLBACK TO s; COMMIT')
{
	follows($node, "an unlogged table: $write", "=> \\w+\nw: $write => few");
}
follows($node, 'deletions from an unlogged table that are not counted', <<'END');
=> \w+
w: BEGIN; SET LOCAL track_counts = off; INSERT INTO whole VALUES (1017, 0, 'word') ON CONFLICT (id) DO UPDATE SET next = 0; RESET track_counts; COMMIT => all
w: DELETE FROM t WHERE id = 2017 AND uncounted_size() > 0 => all
END
$node->safe_psql('postgres', 'ALTER TABLE whole DETACH PARTITION t; DROP TABLE whole, owners CASCADE');

follows($node, 'writers of an unlogged table that are slow, or cannot tell their pages', <<'END');
=> \w+
w: BEGIN; DELETE FROM t WHERE id % 1000 = 10; SELECT add(5) => few
w: DELETE FROM t WHERE id % 1000 = 11; PREPARE TRANSACTION 'a' => none
w: COMMIT PREPARED 'a' => few
w: BEGIN; SET LOCAL gpu_index.pending_limit = '1kB'; SELECT add(100) => few
w: ROLLBACK => few
w: BEGIN; SET LOCAL track_counts = off; DELETE FROM t WHERE id = 1012; RESET track_counts; COMMIT => all
w: DELETE FROM t WHERE id % 10 = 3 => all
w: DELETE FROM t WHERE id = 1014 => few
w: VACUUM (INDEX_CLEANUP on) t => \w+
w: SELECT add(2000) => few|all
END

new_unlogged_table();
follows($node, 'a row of an unlogged table that is too large for the pending log', <<'END');
=> all
w: BEGIN; INSERT INTO t SELECT 0, 0, 'word ' || string_agg(md5(n::text), ' ') FROM generate_series(1, 10000) n => few
w: ROLLBACK => few
END

# The second writer is given the row's first version, and goes on to one on another page.
follows($node, 'a row of an unlogged table that moves under a writer', <<'END');
=> \w+
w: SELECT pg_advisory_lock(1)
SELECT FROM dblink_connect('second', format('host=%s port=%s dbname=postgres', current_setting('unix_socket_directories'), current_setting('port')))
SELECT FROM dblink_send_query('second', 'DELETE FROM t WHERE id = 5 AND pg_advisory_lock(1 + 0 * id) IS NOT NULL')
DO $$ BEGIN WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted) LOOP PERFORM pg_sleep(0.01); END LOOP; END $$
w: DO $$ BEGIN FOR n IN 1 .. 30 LOOP UPDATE t SET next = n WHERE id = 5; END LOOP; END $$ => few
w: SELECT pg_advisory_unlock(1)
SELECT FROM dblink_get_result('second') _(status text) => all
END

$node->safe_psql('postgres', 'CREATE DATABASE source');
$node->safe_psql('source', <<'END');
CREATE TABLE t AS SELECT generate_series(1, 12000) id;
ALTER TABLE t ADD PRIMARY KEY (id);
CREATE PUBLICATION source FOR TABLE t;
SELECT pg_create_logical_replication_slot('source', 'pgoutput');
END
my $source = $node->connstr('source');
follows($node, 'logical replication deletes from an unlogged table', <<"END");
ALTER TABLE t ADD PRIMARY KEY (id)
CREATE SUBSCRIPTION source CONNECTION \$c\$$source\$c\$ PUBLICATION source WITH (create_slot = off, copy_data = off) => \\w+
SELECT FROM dblink_exec(\$c\$$source\$c\$, 'DELETE FROM t WHERE id = 5000')
DO \$\$ BEGIN WHILE EXISTS (SELECT FROM t WHERE id = 5000) LOOP PERFORM pg_sleep(0.01); END LOOP; END \$\$ => all
DROP SUBSCRIPTION source
END

# VACUUM skips all-visible pages, so a build that marked any would hide their free space and keep
# their rows from being frozen.
my %after_vacuum = map { $_ => $node->safe_psql('postgres', <<"END") } qw(btree gpu);
CREATE TEMP TABLE t (body text, note text) WITH (fillfactor = 90);
INSERT INTO t SELECT 'word', repeat('x', 1000) FROM generate_series(1, 1400);
UPDATE t SET note = '';
SELECT count(*) FROM t;
CREATE INDEX ON t USING $_ (body);
SET vacuum_freeze_min_age = 0;
VACUUM t;
SELECT (SELECT sum(avail) FROM pg_freespace('t')), * FROM pg_visibility_map_summary('t');
END
is($after_vacuum{gpu}, $after_vacuum{btree}, 'VACUUM finds the same free space and frozen pages as beside a B-tree');

# Clients write in every way, and compare answers in and between their transactions.
my $check = 'SELECT pages();';
my $change = <<'END';
\set first random(1, 12000)
SELECT change(:first, :client_id);
END
my %scripts = (
	commit => [ 20, $change ],
	asynchronous => [ 20, "BEGIN;\nSET LOCAL synchronous_commit = off;\n${change}COMMIT;" ],
	slow => [ 4, "BEGIN;\n$change\\sleep 20 ms\n${change}COMMIT;" ],
	rollback => [ 4, "BEGIN;\n$change\\sleep 5 ms\nROLLBACK;" ],
	savepoint => [ 1, "BEGIN;\n${change}SAVEPOINT s;\n$change$check\nROLLBACK TO s;\n$check\nCOMMIT;" ],
	prepare => [
		4, "BEGIN;\n${change}PREPARE TRANSACTION 'p:client_id';\n\\sleep 5 ms\nCOMMIT PREPARED 'p:client_id';" ],
	vacuum => [ 1, 'VACUUM (SKIP_LOCKED, INDEX_CLEANUP on, TRUNCATE off) t;' ],
	read => [ 8, $check ],
	repeat => [ 1, "BEGIN ISOLATION LEVEL REPEATABLE READ;\n$check\n\\sleep 50 ms\n$check\nCOMMIT;" ]);

sub pgbench_command
{
	my ($server, $transactions, @names) = @_;
	my @files;

	for my $name (@names)
	{
		my $file = $node->basedir . "/$name.pgbench";

		append_to_file($file, $scripts{$name}[1]) unless -e $file;
		push @files, "--file=$file\@$scripts{$name}[0]";
	}
	return [
		'pgbench', '--no-vacuum', '--random-seed=' . seed(), '--client=4',
		'--transactions=' . $transactions * scale(), @files, $server->connstr('postgres') ];
}

$node->safe_psql('postgres', <<'END');
-- Clients keep to rows of their own, so they never wait for each other.
CREATE FUNCTION change(first int, client int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    chosen int[] := ARRAY(SELECT (first + n * 997) % 3000 * 4 + client FROM generate_series(1, 4) n);
BEGIN
    DELETE FROM t WHERE id = chosen[1];
    UPDATE t SET next = next + 1 WHERE id = chosen[2] OR id = chosen[3];
    UPDATE t SET note = note + 1 WHERE id = chosen[4];
    PERFORM add(1);
END $$;

-- For later steps, which cannot know what rows the clients have left.
CREATE FUNCTION delete_next(first int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM t WHERE id = (SELECT min(id) FROM t WHERE id >= first);
END $$;
END
new_unlogged_table();
command_ok(pgbench_command($node, 100, sort keys %scripts), 'concurrent writers and readers agree with an unlogged table');
restart_with('');
new_table();
my $errors = '';
my $readers = IPC::Run::start(pgbench_command($standby, 12, qw(read repeat)), '>', \my $ignored, '2>', \$errors);
command_ok(pgbench_command($node, 100, sort keys %scripts), 'concurrent writers and readers agree with the table');
ok($readers->finish, 'as do readers on a standby') or diag($errors);

# What was published before a crash may tell of writes that the crash lost.
follows($node, 'before a crash', "=> \\w+\nw: SET synchronous_commit = off; DELETE FROM t WHERE id % 10 = 1 => all");
$node->stop('immediate');
$node->append_conf('postgresql.conf', 'fsync = on');
$node->start;
follows($node, 'a crash starts afresh, and a sweep can spare an fsync', <<'END');
=> all
catch up
w: SELECT delete_next(2) => few
w: SET synchronous_commit = off; SELECT delete_next(1002) => all
w: RESET synchronous_commit; SELECT delete_next(2002) => few
END

$node->wait_for_catchup($standby);
follows($standby, 'a session outlives promotion', <<'END');
w: SELECT delete_next(3002) => \w+
SELECT pg_promote()
SELECT delete_next(4002) => all
catch up
SELECT delete_next(5002) => few
END
$standby->stop;

$node->append_conf('postgresql.conf', "fsync = off\nwal_level = minimal\nmax_wal_senders = 0");
$node->restart;
follows($node, 'a table whose first writes are not logged', <<'END');
DROP TABLE t; BEGIN; CALL make_t() => all
DELETE FROM t WHERE id % 100 = 0 => all
DELETE FROM t WHERE id % 100 = 1; COMMIT => all
catch up
w: DELETE FROM t WHERE id = 2 => few
END

done_testing();
