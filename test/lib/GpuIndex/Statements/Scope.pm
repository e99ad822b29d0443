# What an expression may refer to, and how much work it may still cause.
#
# An expression is {sql, type}, with the traits of Schema.pm if it is a column. A scope has:
#   columns   those of this query level's FROM
#   outer     those of the levels around it
#   rows      about how many rows that FROM has
#   loops     about how often this level runs
#   depth     how many levels are around it
#   ctes      the WITH queries in sight, as relations
package GpuIndex::Statements::Scope;

use strict;
use warnings;

use Exporter qw(import);
use GpuIndex::Random qw(chance pick);
use GpuIndex::Statements::Grammar qw(both $script);
use GpuIndex::Statements::Types qw(type literal);

our @EXPORT_OK = qw(top_scope inner_scope with_from local_scope affordable may_nest may_correlate
  column column_of comparable parameter constant);

# The rows that one query level may handle in all its loops, which keeps statements quick.
my $MOST_ROWS = 700;

sub top_scope
{
	return { columns => [], outer => [], rows => 1, loops => 1, depth => 0, ctes => [] };
}

# The scope of a subquery. A correlated one sees this level's columns, and runs for each row.
sub inner_scope
{
	my ($scope, $correlated) = @_;
	my $inner = { %$scope, columns => [], rows => 1, depth => $scope->{depth} + 1 };

	return { %$inner, outer => [] } unless $correlated;
	return { %$inner, outer => [ @{ $scope->{outer} }, @{ $scope->{columns} } ],
		loops => $scope->{loops} * $scope->{rows} };
}

sub with_from
{
	my ($scope, $from) = @_;
	return { %$scope, columns => $from->{columns}, rows => $from->{rows} };
}

# For an aggregate's arguments: one that reads only outer columns belongs to the outer query.
sub local_scope
{
	my ($scope) = @_;
	return { %$scope, outer => [], depth => 9 };
}

sub affordable
{
	my ($scope, $rows) = @_;
	return $scope->{loops} * $rows <= $MOST_ROWS;
}

sub may_nest
{
	my ($scope) = @_;
	return $scope->{depth} < 3 && $script->{subqueries}-- > 0;
}

sub may_correlate
{
	my ($scope) = @_;
	return affordable($scope, 8 * $scope->{rows});
}

# A column that passes a test, mostly one of this level.
sub column
{
	my ($scope, $test) = @_;
	my @columns = (@{ $scope->{columns} }, chance(0.1) ? @{ $scope->{outer} } : ());
	return pick($test ? grep { $test->() } @columns : @columns);
}

sub column_of
{
	my ($scope, @types) = @_;
	my %wanted = map { $_ => 1 } @types;
	return column($scope, sub { $wanted{ $_->{type} } });
}

# Those of some columns that an expression can be compared with, and may well equal.
sub comparable
{
	my ($expression, $columns) = @_;
	my $family = type($expression->{type})->{family};
	my @same = grep { $_->{type} eq $expression->{type} } @$columns;

	return @same if @same && chance(0.8);
	return grep { type($_->{type})->{family} eq $family } @$columns;
}

# A value that a function draws: a literal, a parameter, or the result of a subquery.
sub parameter
{
	my ($sql_type, $draw) = @_;

	if ($script->{parameters} && chance(0.6))
	{
		push @{ $script->{parameters} }, { type => $sql_type, draw => $draw };
		return '$' . @{ $script->{parameters} };
	}
	my $literal = $draw->();
	return chance(0.06) ? both("(SELECT $literal)::$sql_type", $literal) : $literal;
}

sub constant
{
	my ($name) = @_;
	return parameter(type($name)->{sql}, sub { literal($name, 0.02) });
}

1;
