# Forms of gpu_highlight, which must find its column's configuration wherever it stands.
package GpuIndex::Statements::Highlights;

use strict;
use warnings;

use GpuIndex::Random qw(pick);
use GpuIndex::Statements::Grammar qw(form both);
use GpuIndex::Statements::Scope qw(column constant);

form value => 'highlight', 3, sub {
	my ($scope) = @_;
	my $document = column($scope, sub { $_->{config} }) or return;
	my $search = constant('search');
	my $call = pick(
		'gpu_highlight(%1$s, %2$s)',
		'gpu_highlight(words => 3, query => %2$s, document => %1$s)',
		'gpu_highlight_positions(%1$s, %2$s)::text');
	my @sides = map { sprintf $call, $document->{sql}, $_ } $search, "gpu_websearch('$document->{config}', $search)";

	return { sql => both(@sides), type => 'tag' };
};

1;
