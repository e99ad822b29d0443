# A hot standby answers correctly during replay, with and without feedback, and after promotion.
use strict;
use warnings;

use GpuIndex::Test qw(new_node scale seed);
use GpuIndex::Workload
  qw(create_tables start_writers stop_writers compare_concurrently verify processors $SETTINGS);
use List::Util qw(max min);
use PostgreSQL::Test::Cluster;
use Test::More;

my $primary = new_node(
	'primary',
	allows_streaming => 1,
	conf => $SETTINGS . <<'END');
wal_consistency_checking = generic
max_standby_streaming_delay = -1
wal_receiver_status_interval = 1s
wal_keep_size = 1GB
log_recovery_conflict_waits = on
END
create_tables($primary, seed());
$primary->safe_psql('postgres', <<'END');
CREATE UNLOGGED TABLE loose (src int, dst int, body text);
CREATE INDEX loose_body ON loose USING gpu (body);
CREATE INDEX loose_graph ON loose USING gpu_graph (src, dst);
END

# The base backup is taken under writes.
my @kinds = qw(commit asynchronous rollback savepoint prepare vacuum);
my $writers = start_writers($primary, seed(), 2, @kinds);
$primary->backup('base');
is(stop_writers($writers), '', 'writers run during a base backup');

my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;
is(verify($standby), 'ok', 'the base backup has working indexes');

for my $call ("gpu_posting_tids('loose_body', '{a}')", "gpu_count('loose_graph', '(a)->(b)')")
{
	my (undef, undef, $error) = $standby->psql('postgres', "SELECT $call");
	like($error, qr/unlogged relations during recovery/, "$call is refused in recovery");
}

sub set_feedback
{
	my ($setting) = @_;
	my $test = $setting eq 'on' ? 'IS NOT NULL' : 'IS NULL';

	$standby->safe_psql('postgres', "ALTER SYSTEM SET hot_standby_feedback = $setting");
	$standby->reload;
	$primary->poll_query_until('postgres', "SELECT backend_xmin $test FROM pg_stat_replication")
	  or die "feedback did not turn $setting";
	$primary->wait_for_catchup($standby);
	return;
}

# Replay waits for ever rather than cancel a query here. So while a snapshot is open without
# feedback, no autovacuum may remove a row that it sees, not even one of the catalogs.
sub set_autovacuum
{
	my ($setting) = @_;

	$primary->safe_psql('postgres', "ALTER SYSTEM SET autovacuum = $setting");
	$primary->reload;
	return if $setting eq 'on';
	$primary->poll_query_until('postgres',
		"SELECT count(*) = 0 FROM pg_stat_activity WHERE backend_type LIKE 'autovacuum%'")
	  or die 'autovacuum did not stop';
	return;
}

# Reads the first row of two cursors, replays merges that replace their segment, and returns how
# the rest of each ends. Inserts conflict with nothing in the heap, so only the index can stand in
# their way. A search can go on with a new view, but a statement's statistics are fixed.
sub read_across_merges
{
	my ($table) = @_;
	my $rows = <<"END";
INSERT INTO $table SELECT n, (SELECT string_agg('x' || md5(n || ' ' || k), ' ') FROM generate_series(1, 30) k)
END
	my $word = q{('x' || md5(n || ' 1'))};
	my $session = $standby->background_psql('postgres', on_error_stop => 0);

	set_autovacuum('off');
	$primary->safe_psql('postgres', <<"END");
CREATE TABLE $table (id int, body text) WITH (autovacuum_enabled = off);
$rows FROM generate_series(1, 1500) n;
CREATE INDEX ${table}_body ON $table USING gpu (body) INCLUDE (id) WITH (config = 'simple');
END
	$primary->wait_for_catchup($standby);
	$session->query_safe(<<"END");
BEGIN;
SET LOCAL enable_seqscan = off;
DECLARE probed CURSOR FOR SELECT id FROM generate_series(1, 100) n,
    LATERAL (SELECT id FROM $table WHERE body @@@ $word OFFSET 0) found;
DECLARE scored CURSOR FOR SELECT n FROM generate_series(101, 200) n
    WHERE $word <#> gpu_query('${table}_body', $word) < 0;
MOVE probed;
MOVE scored;
END
	$primary->safe_psql('postgres', <<"END");
SET wal_consistency_checking = '';
SET gpu_index.pending_limit = '512kB';
$rows FROM generate_series(1501, 10000) n;
END
	$primary->wait_for_catchup($standby);

	my @outcomes = map { scalar $session->query("MOVE ALL $_; \\echo :SQLSTATE :ROW_COUNT") } qw(probed scored);
	$session->quit;
	set_autovacuum('on');
	return join ', ', @outcomes;
}

for my $feedback (qw(off on))
{
	my $wanted = 200 * scale();

	set_feedback($feedback);
	$writers = start_writers($primary, seed(), 2, @kinds);
	my ($compared, $errors) = compare_concurrently($standby, seed(), max(2, min(16, processors() - 4)),
		$wanted, '--max-tries=' . ($feedback eq 'on' ? 1 : 100));
	is(stop_writers($writers), '', "feedback $feedback: no writer fails");
	is($errors, '', "feedback $feedback: no answer differs during replay");
	cmp_ok($compared, '>=', $wanted, "feedback $feedback: every query is answered");

	is(read_across_merges("wide_$feedback"), '00000 99, 00000 99',
		"feedback $feedback: a cursor reads no reused page");
}

$writers = start_writers($primary, seed(), 2, @kinds);
compare_concurrently($standby, seed(), 1, 20);
$standby->promote;
stop_writers($writers);
$primary->stop('immediate');
$standby->safe_psql('postgres', 'SELECT format($$ROLLBACK PREPARED %L$$, gid) FROM pg_prepared_xacts \gexec');
is(verify($standby), 'ok', 'the indexes are sound after promotion');

$writers = start_writers($standby, seed(), 2, @kinds);
my (undef, $errors) = compare_concurrently($standby, seed(), 2, 100);
is(stop_writers($writers) . $errors, '', 'the promoted standby takes writes');
is(verify($standby), 'ok', 'and keeps its indexes sound');

done_testing();
