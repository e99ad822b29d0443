# Random settings for the indexed side, none of which may change an answer.
package GpuIndex::Statements::Settings;

use strict;
use warnings;

use Exporter qw(import);
use GpuIndex::Random qw(chance);
use GpuIndex::Test qw(device);

our @EXPORT_OK = qw(random_settings);

# Each has its probability. The tables are small, so most of them push the planner toward an index.
my @SETTINGS = (
	[ 0.6, 'enable_seqscan = off' ],
	[ 0.4, 'enable_bitmapscan = off' ],
	[ 0.05, 'enable_indexscan = off' ],
	[ 0.4, 'enable_nestloop = off', 'enable_hashjoin = off', 'enable_mergejoin = off' ],
	(   map { [ 0.1, "enable_$_ = off" ] }
		  qw(nestloop hashjoin mergejoin hashagg sort material memoize incremental_sort partition_pruning)),
	[ 0.15, 'enable_partitionwise_join = on', 'enable_partitionwise_aggregate = on' ],
	[ 0.3, 'constraint_exclusion = on' ],
	[ 0.15, 'random_page_cost = 100000' ],
	[ 0.25, 'seq_page_cost = 10000000' ],
	[ 0.35, 'cpu_operator_cost = 100' ],
	[ 0.15, 'cpu_tuple_cost = 100' ],
	[ 0.05, 'join_collapse_limit = 1', 'from_collapse_limit = 1' ],
	[ 0.03, 'geqo_threshold = 2', 'geqo_effort = 1' ],
	[ 0.1, "work_mem = '64kB'" ],
	[ 0.3, "gpu_index.pending_limit = '1kB'" ],
	[ 0.1, 'gpu_index.backend_cache = 0' ],
	[ 0.1, 'gpu_index.enable_refinement = off' ],
	[ 0.1, 'gpu_index.enable_levels = off' ],
	(map { [ 0.5, "gpu_index.recursion_rows = $_" ] } 0, 2),
	[ 0.7, 'gpu_index.head_start = 0' ],
	(map { [ 0.1, "gpu_index.head_start = $_" ] } 1000, 100, 10, 2),
	[ device() eq 'auto' ? 0.2 : 0, 'gpu_index.device = cpu' ],

	# auto_explain shows which nodes ran. Nodes that are watched do extra work, so half are not.
	[ 0.5, 'auto_explain.log_min_duration = 0' ],
	[ 0.2, 'auto_explain.log_verbose = on' ]);

my @PARALLEL = (
	'max_parallel_workers_per_gather = 2', 'parallel_setup_cost = 0', 'parallel_tuple_cost = 0',
	'min_parallel_table_scan_size = 0', 'min_parallel_index_scan_size = 0');

sub random_settings
{
	my ($version) = @_;
	my @settings = map { @$_[ 1 .. $#$_ ] } grep { chance($_->[0]) } @SETTINGS;
	my $in_worker = ($version >= 16 ? 'debug_parallel_query' : 'force_parallel_mode') . ' = on';

	push @settings, @PARALLEL, chance(0.3) ? $in_worker : () if chance(0.03);
	return join '; ', map { "SET $_" } @settings;
}

1;
