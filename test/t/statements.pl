# Generated statements give the same answers on indexed tables as on twins that have no gpu index.
# docs/development.md says how to run it at length, and how to extend its grammar.
use strict;
use warnings;

use GpuIndex::Rounds qw(spread_rounds);
use GpuIndex::Statements::Round qw(run_round $ROUND_STATEMENTS);
use GpuIndex::Statements::Schema qw(database_sql);
use GpuIndex::Test qw(device new_node scale seed);
use GpuIndex::Workload qw(processors);
use List::Util qw(min);
use POSIX qw(ceil);
use PostgreSQL::Test::Utils;
use Test::More;

my @NODES = (
	qw(GpuIndexRows GpuIndexRank GpuIndexSort GpuIndexCount GpuIndexGroups GpuIndexBatch),
	qw(GpuJoin GpuRowJoin GpuMatch GpuCount GpuAlgorithm GpuRecursion),
	'Index Scan', 'Bitmap Index Scan', 'Gather', 'a rival that gambles', 'Switched While Cold', 'Switched Back',
	'Switched For Speed', device() eq 'gpu' ? 'GPU' : ());
my $MOST_FAILURES = 20;

my $statements = $ENV{GPU_INDEX_TEST_STATEMENTS} || 12_000 * scale();
my @rounds =
  $ENV{GPU_INDEX_TEST_ROUND} ? split(/,/, $ENV{GPU_INDEX_TEST_ROUND}) : (1 .. ceil($statements / $ROUND_STATEMENTS));
my $workers = min(scalar @rounds, $ENV{GPU_INDEX_TEST_JOBS} || processors());

my $node = new_node('statements', conf => <<"CONF");
max_connections = @{[ 20 + 8 * $workers ]}
max_worker_processes = @{[ 8 + 2 * $workers ]}
max_parallel_workers = @{[ 2 * $workers ]}
max_parallel_workers_per_gather = 0
max_locks_per_transaction = 256
shared_buffers = @{[ 32 * $workers ]}MB
autovacuum = off
jit = off
restart_after_crash = on
statement_timeout = 2min
log_min_error_statement = fatal
session_preload_libraries = auto_explain
auto_explain.log_analyze = on
auto_explain.log_timing = off
auto_explain.log_nested_statements = on
auto_explain.log_level = notice
CONF
my $version = $node->safe_psql('postgres', "SELECT current_setting('server_version_num')::int / 10000");
$node->safe_psql('template1', database_sql());

# Where pgvector is installed, one round in ten is about its types.
my $pgvector = $node->safe_psql('template1', "SELECT count(*) FROM pg_extension WHERE extname = 'vector'");
my %about_vectors = map { $_ => 1 } grep { $pgvector && $_ % 10 == 0 } @rounds;

# A worker that has found enough failures skips its other rounds.
my $found = 0;

sub tally_round
{
	my ($database, $number) = @_;
	my $tally = { failures => [] };

	return if $found >= $MOST_FAILURES;
	run_round(node => $node, database => $database, version => $version, number => $number,
		pgvector => $about_vectors{$number}, tally => $tally);
	$found += @{ $tally->{failures} };
	return $tally;
}

my (%counts, %nodes, %refusals, @failures);
for my $tally (spread_rounds($node, \@rounds, \&tally_round, workers => $workers, template => 'template1'))
{
	$counts{$_} += $tally->{counts}{$_} for keys %{ $tally->{counts} };
	$nodes{$_} += $tally->{nodes}{$_} for keys %{ $tally->{nodes} };
	%refusals = (%refusals, %{ $tally->{refusals} // {} });
	push @failures, @{ $tally->{failures} };
}

# The shortest statements are the easiest to understand.
@failures = sort { length $a->{statement} <=> length $b->{statement} } @failures;
for my $number (1 .. @failures)
{
	my $failure = $failures[ $number - 1 ];
	my $text =
		'GPU_INDEX_TEST_SEED='
	  . seed()
	  . " GPU_INDEX_TEST_ROUND=$failure->{round}\n$failure->{statement}\n$failure->{difference}\n";

	append_to_file("$PostgreSQL::Test::Utils::log_path/failure_$number.sql",
		($text =~ s/^/-- /gmr) . $failure->{reproduction});
	diag("${text}To repeat it, run the log's failure_$number.sql with psql in an empty database.\n\n")
	  if $number <= 8;
}
note("Both sides refused: $_\n$refusals{$_}") for sort keys %refusals;

is(scalar @failures, 0, 'no statement differs');
unlike(slurp_file($node->logfile) =~ s/^(?!.*(terminated by|TRAP:|PANIC)).*\n//gmr, qr/./,
	'no process crashed');
is(($node->psql('postgres', 'SELECT restarts FROM gpu_index_status'))[1], 0, 'the engine never restarted');
cmp_ok($counts{refused} // 0, '<', 0.02 * $counts{statements}, 'few statements are refused by both sides');
cmp_ok($counts{'with rows'}, '>', 0.5 * $counts{statements}, 'most statements return rows');
ok($nodes{$_}, "$_ ran") for $ENV{GPU_INDEX_TEST_ROUND} ? () : @NODES;
ok($nodes{pgvector}, 'a distance of pgvector was ranked') if %about_vectors;

done_testing();
note(   "Summary: $counts{statements} statements compared, "
	  . @failures
	  . ' differ. Of the half that were watched: '
	  . join ', ', map { "$_ $nodes{$_}" } sort keys %nodes);
