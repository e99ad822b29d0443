# Immediate stops at random moments of builds, inserts, merges and VACUUM. Long runs spread
# their crashes over a cluster for every two processors.
use strict;
use warnings;

use GpuIndex::Test qw(new_node scale seed eventually);
use GpuIndex::Workload qw(create_tables start_writers stop_writers verify processors $SETTINGS);
use List::Util qw(max min);
use POSIX qw(ceil);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);

my $crashes = max(6, 2 * scale());
my $clusters = max(1, min(int(processors() / 2), int($crashes / 6)));
my $each = ceil($crashes / $clusters);
my @mixes = (
	[qw(commit savepoint prepare rollback)], [qw(commit vacuum)],
	[qw(commit build vacuum)], [qw(commit reindex vacuum)]);

# Returns 'ok' if the indexes are sound after each of the node's crashes.
sub crash_repeatedly
{
	my ($node, $seed) = @_;

	srand($seed);
	$node->start;
	for my $round (1 .. $each)
	{
		my $xid = $node->safe_psql('postgres', 'SELECT pg_current_xact_id()');
		my $writers = start_writers($node, $seed + $round, 3, @{ $mixes[ $round % @mixes ] });

		eventually(
			sub {
				$node->safe_psql('postgres',
					"SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint > $xid + 5") eq 't';
			}) or return 'the writers did not start';
		sleep(rand(0.15));
		$node->safe_psql('postgres', 'CHECKPOINT') if rand() < 0.3;
		sleep(rand(0.05));
		$node->stop('immediate');
		$node->start;

		my $outcome = stop_writers($writers) || verify($node);
		return "after crash $round: $outcome" if $outcome ne 'ok';
	}
	return 'ok';
}

sub start_cluster
{
	my ($number) = @_;
	my $node = new_node("crash$number", conf => "${SETTINGS}wal_consistency_checking = generic");

	create_tables($node, seed() + $number);
	$node->stop;
	my $child = fork // die "could not fork: $!";
	return [ $node, $child ] if $child;

	my $outcome = eval { crash_repeatedly($node, 1000 * seed() + 300 * $number) } // $@;
	append_to_file($node->basedir . '/outcome', $outcome);
	$node->stop('immediate', fail_ok => 1);
	return POSIX::_exit(0);
}

my @runs = map { start_cluster($_) } 1 .. $clusters;
for my $run (@runs)
{
	my ($node, $child) = @$run;

	waitpid($child, 0);
	is(slurp_file($node->basedir . '/outcome'), 'ok', "every row is found after each of $each crashes");
}

# A crash empties unlogged tables, and must leave their indexes empty and usable.
my $node = $runs[0][0];
my $counts = <<'END';
SELECT (SELECT cardinality(ids) FROM gpu_postings('loose_body', '{word}')),
       gpu_count('loose', '(a)->(b)'), gpu_index_check('loose_body'), gpu_index_check('loose_graph')
END
$node->start;
$node->safe_psql('postgres', <<'END');
CREATE UNLOGGED TABLE loose AS SELECT n AS id, n + 1 AS next, 'word' AS body FROM generate_series(1, 500) n;
CREATE INDEX loose_body ON loose USING gpu (body) INCLUDE (id);
CREATE INDEX loose_graph ON loose USING gpu_graph (id, next);
END
is($node->safe_psql('postgres', $counts), '500|500|t|t', 'unlogged indexes answer');
$node->stop('immediate');
$node->start;
is($node->safe_psql('postgres', "INSERT INTO loose VALUES (1, 2, 'word'); $counts"),
	'1|1|t|t', 'a crash resets unlogged indexes');

done_testing();
