# Forms for joins that read the columns of their edges: rings in time, totals and best rows.
package GpuIndex::Statements::RowJoins;

use strict;
use warnings;

use GpuIndex::Random qw(chance pick);
use GpuIndex::Statements::Expressions qw(comparison);
use GpuIndex::Statements::Grammar qw(form both expand some $script);
use GpuIndex::Statements::Graphs qw(edge_join);
use GpuIndex::Statements::Groups qw(grouping measure);
use GpuIndex::Statements::Queries qw(from_relation select_from sorted limited);
use GpuIndex::Statements::Scope qw(affordable column constant local_scope with_from);
use GpuIndex::Statements::Types qw(literal);
use List::Util qw(shuffle);

# A condition between a table and the one before it, or on that table alone.
sub step_condition
{
	my ($one, $other, $type) = @_;
	my $vertex = sub { literal($script->{schema}{vertex}, 0) };
	return pick(
		"$other.at > $one.at", "$other.at <= $one.at + " . constant('small'),
		"$other.at - $one.at BETWEEN 0 AND 3", "$other.label <> $one.label",
		"$other.x " . comparison() . " $one.x", "$other.x " . comparison() . ' ' . constant($type),
		"$other.at " . comparison() . ' ' . constant('small'), "($other.at < 2 OR $one.x IS NULL)",
		"($other.x = " . constant($type) . " OR $one.x " . comparison() . ' ' . constant($type) . ')',
		"$one.src = " . $vertex->(), "$one.src IN (" . join(', ', some(3, $vertex)) . ')',
		"$other.dst <> " . $vertex->(), "$other.dst IN (SELECT vertex FROM people WHERE at < 5)",
		"NOT EXISTS (SELECT FROM links n WHERE n.src = $other.dst AND n.at > $other.at)");
}

# A path or a ring over one relation, which may be a CTE. Returns the item of FROM and the WITH.
sub chain
{
	my ($name, $length) = @_;
	my $relation = $script->{schema}{named}{ $name // pick(qw(edges edges links wide roads trips both_ways)) };
	my ($x) = grep { $_->{name} eq 'x' } @{ $relation->{columns} };
	my $with = chance(0.15) ? "WITH few AS (SELECT * FROM $relation->{name} WHERE at <> 1) " : '';
	my @tables = some($length // pick(2, 2, 3, 3, 4), sub { from_relation($relation, $with ? 'few' : undef) });
	my @names = map { $_->{alias} } @tables;
	my @where = map { "$names[$_].src = $names[$_ - 1].dst" } (chance(0.4) ? 0 : 1) .. $#names;

	push @where, some(pick(1, 1, 2, 3), sub { step_condition((shuffle @names)[ 0, 1 ], $x->{type}) });
	return (
		{ sql => join(', ', map { $_->{sql} } @tables), columns => [ map { @{ $_->{columns} } } @tables ],
			rows => 100, where => \@where },
		$with);
}

form query => 'join that reads its edges', 30, sub {
	my ($outer) = @_;
	return if $script->{theme} ne 'graph' || !affordable($outer, 100);
	my ($from, $with) = chance(0.6) ? chain() : (edge_join(), '');
	my $scope = with_from($outer, $from);
	my $own = local_scope($scope);
	my @where = ('true', @{ $from->{where} // [] }, chance(0.3) ? expand(condition => $scope) : ());
	my $rest = "FROM $from->{sql} WHERE " . join ' AND ', @where;
	my @values = some(pick(0, 1, 1, 2), sub { chance(0.8) ? column($own) : expand(value => $own) });
	my %seen;

	if (@values && chance(0.4))
	{
		push @values, { sql => join(' + ', map { $_->{sql} } (grep { $_->{name} eq 'at' } @{ $from->{columns} })[ 0, 1 ]), type => 'small' };
	}
	else
	{
		@values = grep { $_->{name} && !$seen{ $_->{sql} }++ } @values;
		my ($groups, @grouping) = grouping(@values);
		push @values, @grouping, some(pick(1, 1, 2), sub { measure($own) });
		$rest .= $groups;
		$script->{merges} = 1;
	}
	my $query = select_from(\@values, $rest, 100);
	$query = limited(sorted($query, scalar @values)) if chance(0.5);
	return $with ? { %$query, ordered => 0, sql => "SELECT * FROM ($with$query->{sql}) AS whole" } : $query;
};

# Any rows may meet a LIMIT, so this counts them, and those among them that the join does not have.
sub first_rows
{
	my ($limit, $from, $with) = @_;
	my @ends = map { $_->{sql} } grep { $_->{end} } @{ $from->{columns} };
	my $join = "(${with}SELECT " . join(', ', @ends) . " FROM $from->{sql} WHERE " . join(' AND ', @{ $from->{where} }) . ')';

	return { sql => "WITH first AS MATERIALIZED ($join LIMIT $limit)"
		  . " SELECT count(*), (SELECT count(*) FROM (TABLE first EXCEPT ALL $join) AS strays) FROM first" };
}

# Tables that seem large, and nothing but nested loops over all of them to join them.
form read => 'first rows of nested scans', 2, sub {
	return if $script->{theme} ne 'graph';
	my $name = pick(qw(edges links wide));
	my $gamble = join '; ',
	  "UPDATE pg_class SET relpages = 1, reltuples = 1000000 WHERE oid = '$name'::regclass",
	  map { "SET LOCAL $_" } 'enable_seqscan = on', 'enable_nestloop = on', 'enable_hashjoin = off',
	  'enable_mergejoin = off', 'gpu_index.trace_join = on';

	return [
		'BEGIN; ' . both("$gamble; ", '') . 'SELECT 1',
		first_rows(pick(1, 3, 50), chain($name, pick(3, 4))), 'ROLLBACK' ];
};

1;
