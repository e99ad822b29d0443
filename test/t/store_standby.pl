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
END
create_tables($primary, seed());
$primary->safe_psql('postgres', <<'END');
CREATE UNLOGGED TABLE loose (src int, dst int, body text);
CREATE INDEX loose_body ON loose USING gpu (body);
CREATE INDEX loose_graph ON loose USING gpu_graph (src, dst);
END

# The base backup is taken under writes.
my @kinds = qw(commit rollback savepoint prepare vacuum);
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

# Reads a cursor's first row, replays merges that replace its segment, and reads the rest.
# Inserts conflict with nothing in the heap, so only the index can stand in the cursor's way.
sub read_across_merges
{
	my ($table) = @_;
	my $rows = <<"END";
INSERT INTO $table SELECT n, 'common ' || (SELECT string_agg('x' || n * k, ' ') FROM generate_series(1001, 1030) k)
END
	my $session = $standby->background_psql('postgres', on_error_stop => 0);

	$primary->safe_psql('postgres', <<"END");
CREATE TABLE $table (id int, body text) WITH (autovacuum_enabled = off);
$rows FROM generate_series(1, 8000) n;
CREATE INDEX ON $table USING gpu (body) INCLUDE (id) WITH (config = 'simple');
END
	$primary->wait_for_catchup($standby);
	$session->query_safe(<<"END");
BEGIN;
SET LOCAL enable_seqscan = off;
DECLARE c CURSOR FOR SELECT id FROM $table WHERE body @@@ 'common' ORDER BY body <#> 'common';
FETCH c;
END
	$primary->safe_psql('postgres', <<"END");
SET wal_consistency_checking = '';
SET gpu_index.pending_limit = '512kB';
$rows FROM generate_series(8001, 50000) n;
END
	$primary->wait_for_catchup($standby);

	my $outcome = $session->query('MOVE ALL c; \echo :SQLSTATE :ROW_COUNT');
	$session->quit;
	return $outcome;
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

	like(
		read_across_merges("wide_$feedback"),
		$feedback eq 'on' ? qr/^00000 7999$/ : qr/^(00000 7999|40001 0)$/,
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
