# Forms of the groups that an index can make by itself: of one table, by its key columns.
#   total   an aggregate of key columns
#
# A sum of floats depends on the order of the rows, so these sum only small whole numbers.
package GpuIndex::Statements::Groups;

use strict;
use warnings;

use Exporter qw(import);
use GpuIndex::Random qw(chance pick);
use GpuIndex::Statements::Expressions qw(comparison);
use GpuIndex::Statements::Grammar qw(form expand alias some $script);
use GpuIndex::Statements::Queries qw(from_relation select_from sorted limited);
use GpuIndex::Statements::Scope qw(with_from local_scope affordable column column_of constant);
use GpuIndex::Statements::Types qw(type);

our @EXPORT_OK = qw(grouping measure);

my @EXACT = qw(small int2 int4 int8 numeric);
my %ELEMENTS = (tags => 'tag', numbers => 'int8');

# A column that the index may hold the values of, or an expression of one.
sub key
{
	my ($scope) = @_;
	my $column = column($scope, sub { type($_->{type})->{few} }) or return { sql => '1', type => 'small' };
	my $image = chance(0.3) && pick(@{ type($column->{type})->{images} // [] });

	return $image ? { sql => sprintf("($image->[0])", $column->{sql}), type => $image->[1] } : $column;
}

sub test
{
	my $key = key(@_);
	return "$key->{sql} " . pick('IS NULL', 'IS NOT NULL', (comparison() . ' ' . constant($key->{type})) x 3);
}

form total => 'count', 5, sub {
	return { sql => 'count(' . pick('*', key(@_)->{sql}, column(@_)->{sql}) . ')', type => 'int8' };
};

form total => 'count of distinct values', 2,
  sub { +{ sql => 'count(DISTINCT ' . key(@_)->{sql} . ')', type => 'int8' } };

form total => 'sum', 6, sub {
	my $column = column_of(@_, @EXACT) or return;
	my $function = pick(qw(sum avg));
	my $distinct = pick(('') x 5, 'DISTINCT ');

	# DISTINCT keeps either of 1 and 1.00, and that decides how a mean is rounded.
	$distinct = '' if $function eq 'avg' && $column->{type} eq 'numeric';
	return { sql => "$function($distinct$column->{sql})",
		type => $function eq 'sum' && $column->{type} =~ /^(small|int[24])$/ ? 'int8' : 'numeric' };
};

form total => 'sum of floats', 1, sub {
	my $column = column_of(@_, 'small') or return;
	my ($function, $type) = (pick(qw(sum avg)), pick(qw(float4 float8)));
	my $sign = pick('', '', '-', '0 * -');
	return { sql => "$function($sign$column->{sql}::$type)", type => $function eq 'sum' ? $type : 'float8' };
};

form total => 'extreme', 5, sub {
	my $key = key(@_);
	return if $key->{type} =~ /^(uuid|char|ltree|numrange)$/;
	my @functions = $key->{type} eq 'bool' ? qw(bool_and bool_or) : qw(min max);
	return { sql => pick(@functions) . "($key->{sql})", type => $key->{type} };
};

form total => 'statistic', 1, sub {
	my $column = column_of(@_, qw(small int2 int4)) or return;
	return pick(
		{ sql => "var_pop($column->{sql})", type => 'numeric' },
		{ sql => "bit_xor($column->{sql})", type => $column->{type} },
		{ sql => "percentile_disc(0.5) WITHIN GROUP (ORDER BY $column->{sql})", type => $column->{type} });
};

sub measure
{
	my ($scope) = @_;
	my $measure = expand(total => $scope);
	return chance(0.2) ? { %$measure, sql => "$measure->{sql} FILTER (WHERE " . test($scope) . ')' } : $measure;
}

# Repeats a table's rows for each element of one of its arrays, if it has any.
sub unnested
{
	my ($from) = @_;
	my $array = pick(grep { $ELEMENTS{ $_->{type} } } @{ $from->{columns} }) or return $from;
	my $element = { sql => alias(), type => $ELEMENTS{ $array->{type} } };

	return { %$from, sql => "$from->{sql}, unnest($array->{sql}) $element->{sql}",
		columns => [ @{ $from->{columns} }, ($element) x 4 ] };
}

sub keys_of
{
	my ($scope) = @_;
	my $array = chance(0.3) && column_of($scope, sort keys %ELEMENTS);
	my %seen;

	return grep { !$seen{ $_->{sql} }++ } some(pick(0, 1, 1, 1, 2, 2, 3), sub { key($scope) }),
	  $array ? { sql => "unnest($array->{sql})", type => $ELEMENTS{ $array->{type} } } : ();
}

# The GROUP BY for the first so many columns, and a call of GROUPING where that tells sets apart.
sub grouping
{
	my (@keys) = @_;
	my $all = join ', ', 1 .. @keys;
	return '' unless @keys;
	return " GROUP BY $all" if chance(0.65) || grep { $_->{sql} =~ /^(unnest|1$)/ } @keys;

	my $sets = pick("ROLLUP ($all)", "CUBE ($all)", "GROUPING SETS ($all)", "GROUPING SETS (($all), (), 1, 1)");
	return (" GROUP BY $sets",
		chance(0.5) ? { sql => 'GROUPING(' . join(', ', map { $_->{sql} } @keys) . ')', type => 'small' } : ());
}

form query => 'groups of key columns', 10, sub {
	my ($outer) = @_;
	my @tables = grep { $_->{keys} && $_->{theme} eq $script->{theme} } @{ $script->{schema}{relations} };
	my $table = pick(@tables) or return;
	return unless affordable($outer, $table->{rows});

	my $from = chance(0.5) ? from_relation($table) : unnested(from_relation($table));
	my $scope = with_from($outer, $from);
	my $own = local_scope($scope);
	my @conditions = ('true', chance(0.6) ? expand(search => $scope) : (), chance(0.3) ? test($own) : ());
	my @keys = keys_of($own);
	my ($groups, @grouping) = grouping(@keys);
	my @measures = some(pick(1, 1, 2, 3), sub { measure($own) });
	push @measures, { sql => 'count(*)', type => 'int8' } if chance(0.3);
	my $limit = measure($own);
	my $having = chance(0.2) ? " HAVING $limit->{sql} " . comparison() . ' ' . constant($limit->{type}) : '';
	my $rest = "FROM $from->{sql} WHERE " . join(' AND ', @conditions) . $groups . $having;
	my $query = select_from([ @keys, @grouping, @measures ], $rest, 2 * $table->{rows});

	$script->{merges} = 1;
	return $query if chance(0.7);
	$query->{columns}[-1]{descending} = 1;

	# The best groups by their last aggregate.
	return limited(sorted($query, scalar @{ $query->{columns} }));
};

1;
