# What the TAP tests share.
package GpuIndex::Test;

use strict;
use warnings;

use Exporter qw(import);
use PostgreSQL::Test::Cluster;
use Time::HiRes qw(time usleep);

our @EXPORT_OK = qw(new_node device scale seed eventually restart_engine);

# A started node with the extension in its postgres database. Options are those of
# PostgreSQL::Test::Cluster's init, and conf: more lines for postgresql.conf.
sub new_node
{
	my ($name, %options) = @_;
	my $conf = delete $options{conf} // '';
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init(extra => [ '--encoding=UTF8', '--locale=C.UTF-8' ], %options);
	$node->append_conf('postgresql.conf', "log_statement = none\n$conf");
	$node->start;
	$node->safe_psql('postgres', 'CREATE EXTENSION gpu_index');
	return $node;
}

# The gpu_index.device that every node starts with.
sub device
{
	return $ENV{GPU_INDEX_DEVICE} || 'auto';
}

# How many times longer than usual the seeded tests run.
sub scale
{
	return $ENV{GPU_INDEX_TEST_SCALE} || 1;
}

sub seed
{
	return $ENV{GPU_INDEX_TEST_SEED} || 1;
}

# Whether a condition comes true within two minutes.
sub eventually
{
	my ($condition) = @_;
	my $deadline = time + 120;

	until ($condition->())
	{
		return 0 if time > $deadline;
		usleep(20_000);
	}
	return 1;
}

# Kills a node's engine, and waits for the next one.
sub restart_engine
{
	my ($node) = @_;
	my $find = sub { $node->safe_psql('postgres', 'SELECT engine_pid FROM gpu_index_status') };
	my $engine;

	eventually(sub { $engine = $find->() }) or die 'no engine';
	kill 'KILL', $engine;
	eventually(sub { ($find->() || $engine) != $engine }) or die 'no new engine';
	return;
}

1;
