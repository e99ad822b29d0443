# Forms of searches and scores on the documents that are no plain text: arrays of texts, and tsvectors.
package GpuIndex::Statements::Documents;

use strict;
use warnings;

use GpuIndex::Statements::Expressions qw(match score search_for);
use GpuIndex::Statements::Grammar qw(form $script);
use GpuIndex::Statements::Scope qw(column);

sub document
{
	my ($scope, $types) = @_;
	my $column = column($scope, sub { $_->{ranked} && $_->{type} =~ $types }) or return;
	return { sql => $column->{sql}, %{ $column->{ranked} } };
}

form search => 'match in an array of texts', 4, sub {
	my ($scope) = @_;
	my $document = document($scope, qr/lines/) or return;
	return match($document, search_for($scope));
};

form measure => 'score of an array of texts or a tsvector', 8, sub {
	my ($scope) = @_;
	my $document = $script->{scores} && document($scope, qr/lines|tsvector/) or return;
	return { sql => score($document, search_for($scope)), type => 'score' };
};

1;
