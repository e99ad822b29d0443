# Divides the rounds of a seeded test among processes. They share one node, and so one engine,
# since several engines would have to take turns on a GPU.
package GpuIndex::Rounds;

use strict;
use warnings;

use Exporter qw(import);
use GpuIndex::Test qw(scale seed);
use GpuIndex::Workload qw(processors);
use List::Util qw(min);
use POSIX qw(_exit);
use PostgreSQL::Test::Utils;
use Storable qw(retrieve store);

our @EXPORT_OK = qw(spread_rounds);

sub run_worker
{
	my ($folder, $database, $numbers, $round) = @_;

	for my $number (@$numbers)
	{
		# Whoever makes this folder first runs the round.
		next unless mkdir "$folder/$number";
		srand seed() * 1_000_003 + $number;
		my $results = eval { [ $round->($database, $number) ] };
		store({ results => $results, error => $@ }, "$folder/$number/outcome");
		last unless $results;
	}
	return;
}

# Calls $round with a database and each of the numbers, and returns all its results, in order. It
# runs in another process, so it must leave assertions to the caller. Options are the most workers,
# and the template of their databases.
sub spread_rounds
{
	my ($node, $numbers, $round, %options) = @_;
	my $folder = PostgreSQL::Test::Utils::tempdir();
	my $workers = min(scalar @$numbers, $options{workers} // min(scale(), processors()));
	my @databases = map { "worker_$_" } 1 .. $workers;
	my @processes;

	# With a database of its own, no other worker's snapshot keeps VACUUM from a round's rows.
	$node->safe_psql('postgres', "CREATE DATABASE $_ TEMPLATE " . ($options{template} // 'postgres')) for @databases;
	for my $database (@databases)
	{
		push @processes, fork // die "fork: $!";
		next if $processes[-1];

		# _exit skips the END block that stops the node.
		eval { run_worker($folder, $database, $numbers, $round); 1 } or warn $@;
		_exit(0);
	}
	waitpid $_, 0 for @processes;
	return map {
		my $outcome = retrieve("$folder/$_/outcome");
		@{ $outcome->{results} // die "round $_: $outcome->{error}" }
	} @$numbers;
}

1;
