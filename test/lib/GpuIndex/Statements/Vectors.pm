# Forms for pgvector's types, which only the tables of some rounds have. The twin runs the same SQL.
package GpuIndex::Statements::Vectors;

use strict;
use warnings;

use GpuIndex::Random qw(chance pick);
use GpuIndex::Statements::Batches qw(best_rows queries);
use GpuIndex::Statements::Expressions qw(value_of);
use GpuIndex::Statements::Grammar qw(form $script);
use GpuIndex::Statements::Queries qw(conditions from_relation limited select_from);
use GpuIndex::Statements::Scope qw(affordable column_of constant with_from);

my @TYPES = qw(dense half sparse);
my %OPERATORS = (l2 => '<->', ip => '<#>', cosine => '<=>');

# With %1$s for the column. No index serves the last two.
my @DISTANCES = (
	(map { ("(%1\$s $_ %2\$s)", "(%1\$s $_ %2\$s)", "(%2\$s $_ %1\$s)") } sort values %OPERATORS),
	(map { "$_(%1\$s, %2\$s)" } qw(l2_distance cosine_distance inner_product)), '(%1$s <+> %2$s)');

sub embedded_table
{
	my ($scope) = @_;
	my $table = pick(grep { $_->{nearest} } @{ $script->{schema}{relations} }) or return;
	return affordable($scope, 2 * $table->{rows}) ? $table : undef;
}

form measure => 'distance of pgvector', 60, sub {
	my ($scope) = @_;
	my $vector = $script->{theme} eq 'vectors' && column_of($scope, @TYPES) or return;
	my $outer = pick(grep { $_->{type} eq $vector->{type} } @{ $scope->{outer} });
	my $other = $outer // (chance(0.1) ? value_of($scope, $vector->{type}) : undef);
	my $needle = $other ? $other->{sql} : constant($vector->{type});

	return { sql => sprintf(pick(@DISTANCES), $vector->{sql}, $needle), type => 'score' };
};

# A scan that shows no distance computes few. Rows may tie, so an outer query looks theirs up.
form query => 'nearest rows, without distances', 12, sub {
	my ($outer) = @_;
	my $table = $script->{theme} eq 'vectors' && embedded_table($outer) or return;
	my $from = from_relation($table);
	my $scope = with_from($outer, $from);
	my ($type, $alias) = (pick(@TYPES), $from->{alias});
	my $distance = sprintf pick(@DISTANCES), "$alias.$type", constant($type);
	my $where = join ' AND ', 'true', chance(0.4) ? conditions($scope) : ();
	my $near = limited(
		{   sql => "SELECT $alias.tableoid, $alias.ctid FROM $from->{sql} WHERE $where ORDER BY $distance",
			rows => $table->{rows} });
	my $lookup = "(SELECT $distance FROM $from->{sql} WHERE tableoid = near.tableoid AND ctid = near.ctid)";

	$script->{merges} = 1;
	return select_from([ { sql => $lookup, type => 'score' } ], "FROM ($near->{sql}) near", $near->{rows});
};

form from => 'gpu_nearest of pgvector', 5, sub {
	my ($scope) = @_;
	my $table = $script->{theme} eq 'vectors' && embedded_table($scope) or return;
	my ($type, $metric) = @{ $table->{nearest} };
	my ($array, $queries) = queries($scope, $type);

	$script->{merges} = 1;
	return best_rows(
		$table, call => "gpu_nearest('$table->{name}_all', $array", queries => $queries,
		measure => [qw(distance score ASC)], sql => "$type $OPERATORS{$metric} query",
		keep => 'distance IS NOT NULL');
};

1;
