# Forms of the pages that an index can sort by itself: of one table, by its key columns and scores.
#   sort_key   a column, an expression of one, or a formula with scores
package GpuIndex::Statements::Sorts;

use strict;
use warnings;

use GpuIndex::Random qw(chance pick);
use GpuIndex::Statements::Grammar qw(form expand some $script);
use GpuIndex::Statements::Queries qw(from_relation from_query select_from sorted limited);
use GpuIndex::Statements::Scope qw(with_from local_scope affordable column column_of constant);
use GpuIndex::Statements::Types qw(type);

my @BOOSTS = ('%s * ln(2 + abs(%s))', '%s * sqrt(abs(%s))', '%s - %s', 'least(%s, -%s)', '%s * exp(%s / 100.0)',
	'coalesce(%s, 0) * power(2, %s %% 5)', '%s * CASE WHEN %s > 2 THEN 3 ELSE 1 END', '-%s / (1 + abs(%s))');

sub orderable
{
	my ($scope) = @_;
	return column($scope, sub { type($_->{type})->{few} || $_->{unique} }) // column($scope);
}

form sort_key => 'column', 5, \&orderable;

form sort_key => 'image of a column', 1, sub {
	my $column = orderable(@_);
	my $image = pick(@{ type($column->{type})->{images} // [] }) or return;
	return { sql => sprintf("($image->[0])", $column->{sql}), type => $image->[1] };
};

form sort_key => 'score', 1, sub { expand(rank => @_) };

# A distance may raise an error, which a formula must not move to other rows.
form sort_key => 'boosted score', 4, sub {
	my $score = expand(measure => @_);
	my $column = column_of(@_, 'small') or return;
	return if $score->{type} ne 'score' || $score->{sql} =~ /distance/;
	return { sql => '(' . sprintf(pick(@BOOSTS), $score->{sql}, $column->{sql}) . ')', type => 'score' };
};

# A scope of one table, its keys, and its FROM and WHERE. A page may start after some keys.
sub page_source
{
	my ($outer) = @_;
	my @tables = grep { $_->{keys} && $_->{theme} eq $script->{theme} } @{ $script->{schema}{relations} };
	my $table = pick(@tables) or return;
	return unless affordable($outer, $table->{rows});

	my $from = from_relation($table);
	my $scope = with_from($outer, $from);
	my @keys = some(pick(1, 1, 2, 2, 3), sub { expand(sort_key => local_scope($scope)) });
	my @conditions =
	  ('true', chance(0.7) ? expand(search => $scope) : (), chance(0.2) ? expand(condition => $scope) : ());

	push @conditions, sprintf '(%s) %s (%s)', join(', ', map { $_->{sql} } @keys), pick(qw(< <= > >=)),
	  join(', ', map { constant($_->{type}) } @keys)
	  if chance(0.3) && !grep { $_->{sql} =~ /distance/ } @keys;
	return ($scope, \@keys, "FROM $from->{sql} WHERE " . join ' AND ', @conditions);
}

form query => 'page', 8, sub {
	my ($scope, $keys, $source) = page_source(@_) or return;
	my @others = (chance(0.5) ? expand(value => $scope) : (),
		chance(0.25) ? { sql => 'count(*) OVER ()', type => 'int8' } : ());
	return limited(sorted(select_from([ @$keys, @others ], $source, $scope->{rows})));
};

form query => 'best groups', 4, sub {
	my ($scope, $keys, $source) = page_source(@_) or return;
	my @groups = some(pick(1, 1, 1, 2), sub { orderable(local_scope($scope)) });
	my $distinct = 'DISTINCT ON (' . join(', ', 1 .. @groups) . ') ';
	my $best = sorted(select_from([ @groups, @$keys ], $source, $scope->{rows}, $distinct));
	return $best if chance(0.3);

	# The outer query sorts as the inner one does within a group.
	my $from = from_query($best);
	my ($order) = $best->{sql} =~ /.* ORDER BY (.*)/s;
	my @order = split /, /, $order;
	my $query = select_from($from->{columns}, "FROM $from->{sql}", $scope->{rows});
	my @group_order = splice @order, 0, scalar @groups;

	# Without the groups as the last keys, rows that tie look alike only if the groups are not shown.
	if (chance(0.5)) { push @order, @group_order }
	else
	{
		$query = select_from([ @{ $from->{columns} }[ @groups .. $#{ $from->{columns} } ] ], "FROM $from->{sql}",
			$scope->{rows});
		s/^(\d+)/$1 - @groups/e for @order;
	}
	return limited({ %$query, sql => "$query->{sql} ORDER BY " . join(', ', @order), ordered => 1 });
};

1;
