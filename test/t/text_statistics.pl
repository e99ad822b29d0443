# BM25's statistics are those of the rows that a snapshot sees. The tables are large enough for
# counts to be shared and corrected, and every score is compared with the formula over a scan.
use strict;
use warnings;

use GpuIndex::Test qw(eventually new_node restart_engine scale seed);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_node('primary', allows_streaming => 1, conf => <<'END');
autovacuum = off
max_prepared_transactions = 8
max_connections = 20
wal_writer_delay = 10s
wal_writer_flush_after = 1GB
hot_standby_feedback = on
gpu_index.pending_limit = 8kB
statement_timeout = 60s
jit = off
END

$node->safe_psql('postgres', <<'END');
CREATE EXTENSION dblink;
CREATE SEQUENCE ids START 100000;

-- A row has word number n if bit n of its code is set. The later words are the rarer.
CREATE FUNCTION code(seed int) RETURNS int LANGUAGE sql IMMUTABLE
RETURN (SELECT sum(((hashint4(seed * 8 + n) & 255) < 128 >> n)::int << n) FROM generate_series(0, 7) n);
CREATE FUNCTION words(code int) RETURNS text LANGUAGE sql IMMUTABLE
RETURN CASE WHEN code <> 2 THEN concat_ws(' ', VARIADIC ARRAY(
    SELECT 'w' || n FROM generate_series(0, 7) n WHERE code >> n & 1 = 1)) END;

-- Row 0 has every word, and never changes.
CREATE TABLE plain (id int, part int, code int, body text) WITH (fillfactor = 60);
INSERT INTO plain SELECT id, id % 5, code, words(code)
FROM generate_series(0, 12000) id, LATERAL (SELECT CASE id WHEN 0 THEN 255 ELSE code(id) END) _(code);
CREATE TABLE parted (LIKE plain) PARTITION BY LIST (part);
CREATE TABLE parted_0 PARTITION OF parted FOR VALUES IN (0);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES IN (1, 2);
CREATE TABLE parted_rest PARTITION OF parted DEFAULT PARTITION BY LIST (part);
CREATE TABLE parted_3 PARTITION OF parted_rest FOR VALUES IN (3);
CREATE TABLE parted_4 PARTITION OF parted_rest FOR VALUES IN (4);
INSERT INTO parted TABLE plain;
CREATE INDEX ON plain USING gpu (body, part, code);
CREATE INDEX ON parted USING gpu (body, part, code);
CREATE INDEX ON plain (id);
CREATE INDEX ON parted (id);

CREATE FUNCTION score(name text, word int) RETURNS float8 STABLE LANGUAGE plpgsql AS $$
DECLARE
    score float8;
BEGIN
    EXECUTE format('SELECT body <#> %L FROM %I WHERE part = 0 AND id = 0', 'w' || word, name) INTO score;
    RETURN score;
END $$;

-- One row more or less changes the idf or avgdl by more than this tolerates.
CREATE FUNCTION agree(name text, word int = 0) RETURNS boolean STABLE LANGUAGE plpgsql AS $$
DECLARE
    found float8 := score(name, word);
    expected float8;
BEGIN
    EXECUTE format($sql$
        SELECT -ln(1 + (n - df + 0.5) / (df + 0.5)) * 2.2 / (1 + 1.2 * (0.25 + 0.75 * 8 * n / length))
        FROM (SELECT count(*)::float8, sum(code >> $1 & 1), sum(bit_count(code::bit(8)))
              FROM (TABLE %I OFFSET 0) scanned WHERE body IS NOT NULL) _(n, df, length)$sql$, name) INTO expected USING word;
    IF NOT abs(found / expected - 1) < 1e-6 THEN
        RAISE 'word % of % scores %, not %', word, name, found, expected;
    END IF;
    RETURN true;
END $$;

-- Searches of each kind, whose rows may be loose, against the codes and the scores of a scan.
CREATE FUNCTION finds(choice int) RETURNS boolean STABLE LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    form text := (ARRAY[
        'SELECT count(*) FROM %2$s WHERE %1$s',
        'SELECT id FROM %2$s WHERE %1$s AND part = 1 AND code > 20 ORDER BY 1',
        'SELECT part, count(*), sum(code) FROM %2$s WHERE %1$s GROUP BY 1 ORDER BY 1',
        'SELECT code FROM %2$s WHERE %1$s ORDER BY code DESC LIMIT 20',
        'SELECT body <#> %3$L FROM %2$s ORDER BY 1 LIMIT 300',
        'SELECT body <#> gpu_any(%3$L || ''x'', typos => 1) FROM %2$s WHERE part = 1 ORDER BY 1 LIMIT 30'])[1 + choice / 8];
    listing text := 'SELECT array_agg(q)::text FROM (' || form || ') q';
    search text := 'w' || choice % 8;
    found text;
    expected text;
BEGIN
    EXECUTE format(listing, format('body @@@ %L', search), 'plain', search) INTO found;
    PERFORM set_config('enable_seqscan', 'on', true);
    EXECUTE format(listing, format('body IS NOT NULL AND code >> %s & 1 = 1', choice % 8),
                   '(TABLE plain OFFSET 0) _', search) INTO expected;
    IF found IS DISTINCT FROM expected THEN
        RAISE '% gives %, not %', format(form, search, 'plain', search), found, expected;
    END IF;
    RETURN true;
END $$;

-- Scores under row security. The policy of tenant 1 is a filter, that of 2 a program, and that of 3 a mask.
CREATE ROLE tenant;
GRANT SELECT ON plain, parted TO tenant;
CREATE FUNCTION tenant() RETURNS int STABLE RETURN current_setting('app.tenant')::int;
ALTER TABLE plain ENABLE ROW LEVEL SECURITY;
ALTER TABLE parted ENABLE ROW LEVEL SECURITY;
SELECT format('CREATE POLICY own ON %I USING (%s)', name, 'tenant() = 1 AND part < 3 OR '
    'tenant() = 2 AND (part = 0 OR code < 9) OR tenant() = 3 AND id % 3 < 2')
FROM unnest('{plain,parted}'::text[]) name \gexec
CREATE FUNCTION agree_as(tenant int, word int) RETURNS boolean LANGUAGE plpgsql SET role = tenant AS $$
BEGIN
    PERFORM set_config('app.tenant', tenant::text, true);
    RETURN agree('plain', word) AND agree('parted', word);
END $$;

-- Clients keep to rows of their own, so they never wait for each other.
CREATE FUNCTION change(first int, client int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    gone int := first % 2999 * 4 + 4 + client;
    changed int := first * 7 % 2999 * 4 + 4 + client;
    new int := nextval('ids');
BEGIN
    DELETE FROM plain WHERE id = gone;
    DELETE FROM parted WHERE id = gone;
    UPDATE plain SET code = code(new), body = words(code(new)) WHERE id IN (changed, (new - 9) / 4 * 4 + client);
    UPDATE parted SET code = code(new), body = words(code(new)) WHERE id = changed AND first % 3 = 0;
    INSERT INTO plain VALUES (new, 1, code(first), words(code(first)));
END $$;

CREATE FUNCTION locked() RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_locks JOIN pg_class ON oid = relation
        WHERE pid = pg_backend_pid() AND relname ~ '^parted_\d$');
CREATE FUNCTION blocks_of(name regclass) RETURNS bigint LANGUAGE sql
RETURN (SELECT pg_stat_get_xact_blocks_fetched(name) + sum(pg_stat_get_xact_blocks_fetched(indexrelid))
        FROM pg_index WHERE indrelid = name);

-- The partitions, other than the first, that a ranking in the first reads.
CREATE FUNCTION others_read() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    names regclass[] := ARRAY(SELECT oid FROM pg_class WHERE relname ~ '^parted_[1-9]$' ORDER BY relname);
    before bigint[] := ARRAY(SELECT blocks_of(name) FROM unnest(names) name);
BEGIN
    PERFORM score('parted', 0);
    RETURN (SELECT coalesce(string_agg(name::text, ' '), 'none') FROM unnest(names, before) _(name, blocks)
            WHERE blocks_of(name) > blocks);
END $$;
END
$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;

# Runs a script in one session, and checks the scores after each line. A line that starts with "w:"
# goes to another session. One that ends in "=> partitions" makes the next ranking read just those.
sub follows
{
	my ($name, $script) = @_;
	my $sql = sprintf "SELECT FROM dblink_connect(\$c\$%s\$c\$);\n", $node->connstr('postgres');
	my @expected;

	for my $line (split /\n/, $script)
	{
		my ($statement, $read) = split /\s*=> /, $line;

		$sql .= $statement =~ s/^w: (.*)/SELECT FROM dblink_exec(\$w\$$1\$w\$)/r . ";\n";
		$sql .= "SELECT 'read ' || others_read();\n" if defined $read;
		$sql .= "SELECT FROM (SELECT WHERE agree('plain') AND agree('parted')) _;\n";
		push @expected, $read // ();
	}
	my ($status, $output, $error) = $node->psql('postgres', $sql);

	is(join(', ', $output =~ /^read (.*)$/mg) . ($status ? $error : ''), join(', ', @expected), $name);
	return;
}

is($node->safe_psql('postgres', "BEGIN; SELECT score('parted', 0) < 0; SELECT locked()"),
	"t\nparted_0", 'a ranking leaves no lock on the partitions that it prunes');

# The other session never has the mask under which this one counts a word. Both have seen the fold
# of the recent pages that the large delete brings about. A session's jobs show in the status once it has
# met the engine.
my $other = sub { "SELECT FROM dblink(\$o\$SELECT agree('plain', $_[0])\$o\$) _(agrees boolean);" };
my $prewarm = "gpu_prewarm('plain_body_part_code_idx') > 0";
my $jobs = 'SELECT gpu_queries + cpu_queries FROM gpu_index_status;';
my @jobs = $node->safe_psql('postgres', <<"END") =~ /^(\d+)$/mg;
SELECT FROM dblink_connect(\$c\$@{[ $node->connstr('postgres') ]}\$c\$);
SELECT $prewarm;
SELECT FROM dblink(\$o\$SELECT $prewarm\$o\$) _(loaded boolean);
DELETE FROM plain WHERE id = 11001;
SELECT agree('plain'); @{[ $other->(3) ]}
DELETE FROM plain WHERE id % 200 = 199;
SELECT agree('plain'); @{[ $other->(4) ]}
DELETE FROM plain WHERE id BETWEEN 11002 AND 11009;
SELECT agree('plain', 1);
DELETE FROM plain WHERE id BETWEEN 11010 AND 11019;
$jobs @{[ $other->(1) ]} $jobs @{[ $other->(1) ]} $jobs @{[ $other->(2) ]} $jobs
END
is_deeply([ map { $jobs[ $_ + 1 ] - $jobs[$_] - ($jobs[2] - $jobs[1]) } 0, 2 ],
	[ 0, 1 ], 'a word that one session has counted takes another no request, unlike a new word');

follows('only the partitions that have changed are read', <<'END');
=> parted_1 parted_3 parted_4
=> none
w: DELETE FROM plain WHERE id = 1 => none
w: DELETE FROM parted WHERE id = 3 => parted_3
w: BEGIN; DELETE FROM parted WHERE id = 4; PREPARE TRANSACTION 'a'
w: DELETE FROM plain WHERE id = 2 => parted_4
w: COMMIT PREPARED 'a' => parted_4
w: DELETE FROM plain WHERE id = 3 => none
w: SET synchronous_commit = off; DELETE FROM parted WHERE id = 6 => parted_1
BEGIN; DELETE FROM parted WHERE id = 8 => parted_3
SAVEPOINT s; DELETE FROM parted WHERE id = 9 => parted_3 parted_4
ROLLBACK TO s
COMMIT
BEGIN ISOLATION LEVEL SERIALIZABLE => parted_1 parted_3 parted_4
COMMIT
END

follows('a write that began before the partition was last read, under the same snapshot', <<'END');
w: BEGIN; DO 'BEGIN PERFORM pg_current_xact_id(); END'
DELETE FROM plain WHERE id = 4
w: DELETE FROM parted WHERE id = 13
CHECKPOINT; ANALYZE parted
w: COMMIT
END

follows('partitions come, go and get new files', <<'END');
w: ANALYZE parted_1
REINDEX TABLE CONCURRENTLY parted_3
w: DELETE FROM parted WHERE id = 18
w: VACUUM FULL parted_3
w: DELETE FROM parted WHERE id = 23 => parted_3
w: ALTER TABLE parted_rest DETACH PARTITION parted_4
w: ALTER TABLE parted_rest ATTACH PARTITION parted_4 FOR VALUES IN (4)
BEGIN; TRUNCATE parted_4
INSERT INTO parted VALUES (14, 4, 1, words(1))
ROLLBACK
w: ALTER TABLE parted_4 SET UNLOGGED
w: DELETE FROM parted WHERE id = 19 => parted_4
w: DELETE FROM parted WHERE id = 24 => parted_4
w: ALTER TABLE parted_4 SET LOGGED
END

follows('an old snapshot keeps its statistics, beside a new one', <<'END');
BEGIN; DECLARE early CURSOR FOR SELECT agree('plain', n), agree('parted', n) FROM generate_series(0, 3) n
w: DELETE FROM plain WHERE id % 50 = 7; DELETE FROM parted WHERE id % 50 = 7
FETCH early
w: DELETE FROM plain WHERE id % 9 = 8; DELETE FROM parted WHERE id % 9 = 8
FETCH early
w: VACUUM (INDEX_CLEANUP on) plain, parted
FETCH early; COMMIT
w: VACUUM (INDEX_CLEANUP on) plain, parted
END

# The standby needs the WAL that the next steps remove.
$node->wait_for_catchup($standby);
my $check = "\\set word random(0, 7)\nSELECT agree('plain', :word), agree('parted', :word);";
my $search = "\\set choice random(0, 47)\nSELECT finds(:choice);";
my $change = "\\set first random(1, 12000)\nSELECT change(:first, :client_id);\n";
my %scripts = (
	commit => [ 20, $change ],
	asynchronous => [ 10, "BEGIN;\nSET LOCAL synchronous_commit = off;\n${change}COMMIT;" ],
	rollback => [ 4, "BEGIN;\n$change\\sleep 5 ms\nROLLBACK;" ],
	savepoint => [ 2, "BEGIN;\n${change}SAVEPOINT s;\n$change$check\n$search\nROLLBACK TO s;\n$search\n$check\nCOMMIT;" ],
	prepare => [
		4, "BEGIN;\n${change}PREPARE TRANSACTION 'p:client_id';\n\\sleep 5 ms\nCOMMIT PREPARED 'p:client_id';" ],
	vacuum => [ 1, 'VACUUM (SKIP_LOCKED, INDEX_CLEANUP on, TRUNCATE off) plain, parted;' ],
	read => [ 30, $check ],
	search => [ 30, $search ],
	tenant => [ 20, "\\set word random(0, 3)\n\\set tenant random(1, 3)\nSELECT agree_as(:tenant, :word);" ],
	repeat => [ 2, "BEGIN ISOLATION LEVEL REPEATABLE READ;\n$check\n\\sleep 30 ms\n$search\n$check\nCOMMIT;" ]);

sub pgbench_command
{
	my ($server, $transactions, @names) = @_;
	my $file = sub { $node->basedir . "/$_[0].pgbench" };

	-e $file->($_) or append_to_file($file->($_), $scripts{$_}[1]) for @names;
	return [
		qw(pgbench --no-vacuum --client=4), '--random-seed=' . seed(), '--transactions=' . $transactions * scale(),
		(map { '--file=' . $file->($_) . "\@$scripts{$_}[0]" } @names), $server->connstr('postgres') ];
}

# Runs every script on the primary, and those that read on the standby. Some servers lose their engines.
sub run_clients
{
	my ($when, @disturbed) = @_;
	my $written = sub { $node->safe_psql('postgres', 'SELECT last_value FROM ids') };
	my $before = $written->();
	my ($output, @errors) = ('', '', '');
	my @runs = (
		IPC::Run::start(pgbench_command($node, 120, sort keys %scripts), '>', \$output, '2>', \$errors[0]),
		IPC::Run::start(pgbench_command($standby, 30, qw(read search repeat tenant)), '>', \$output, '2>', \$errors[1]));

	eventually(sub { $written->() > $before + 20 || ($runs[0]->pump_nb && $errors[0]) });
	restart_engine($_) for @disturbed;
	ok($runs[0]->finish, "concurrent writers and readers agree with the table $when") or diag($errors[0]);
	ok($runs[1]->finish, 'as do readers on a standby') or diag($errors[1]);
	return;
}

run_clients('while the log is often flushed');
{
	# Only auto promises that no query fails with the engine.
	local $ENV{PGOPTIONS} = '-c gpu_index.pending_limit=512kB -c gpu_index.device=auto';
	run_clients('while it grows and the engines restart', $node, $standby);
}
$standby->stop;

done_testing();
