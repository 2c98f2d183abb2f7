# The part of process 1 that guards a live workspace's mounts. A mount covers a file or a folder and not its name, so it
# is gone once the user replaces that entry, as an editor does when it saves. The sandbox then ends at once.

my ($notices, $mount_table, %is_pinned, %folders_of);

# With pins, no burst of calls goes on without a look at the notices before each.
sub has_pins { defined $notices }

sub read_mounts {
    open(my $table, '<', '/proc/self/mountinfo') or die "mounts: $!\n";
    my (%by_id, %by_path);
    while (my $line = <$table>) {
        my %mount;
        @mount{qw(id parent device source path options)} = map { s/\\([0-7]{3})/chr oct $1/ger } split / /, $line;
        $by_id{ $mount{id} } = $by_path{ $mount{path} } = \%mount;
    }
    return (\%by_id, \%by_path);
}

# Whether a mount shows the entry that was at its own path. Another live sandbox could have put a link in bubblewrap's way.
sub is_in_place {
    my ($mount, $parent) = @_;
    my $wanted = ($parent->{source} =~ s{/\z}{}r) . substr($mount->{path}, length $parent->{path});
    return $mount->{device} eq $parent->{device} && $mount->{source} eq ($wanted || '/');
}

# Watches the folder above each pinned path, and then checks that every pin holds. Returns two descriptors:
# one becomes readable when a name in those folders changes, and one has an exception when a mount does.
sub guard_pins {
    my @pins = map { [split ' ', $_, 2] } all('pin') or return;
    my ($NO_WAITING_OR_INHERITING, $MOVED_OR_DELETED) = (0x80800, 0x2c0);
    open($notices, '<&=', try('inotify_init1', $NO_WAITING_OR_INHERITING)) or die "watching the workspace: $!\n";
    for my $path (map { $_->[1] } @pins) {
        my $folder = $path =~ s{/[^/]*\z}{}r;
        my $watch  = try('inotify_add_watch', fileno $notices, "$folder", $MOVED_OR_DELETED);
        die "watching $folder: $!\n" if $watch < 0;
        $folders_of{$watch}{$folder} = $is_pinned{$path} = 1;
    }
    open($mount_table, '<', '/proc/self/mountinfo') or die "mounts: $!\n";
    my ($by_id, $by_path) = read_mounts();
    for (@pins) {
        my ($kind, $path) = @$_;
        my $mount = $by_path->{$path};
        my $holds = $mount && ($kind eq 'covered' || is_in_place($mount, $by_id->{ $mount->{parent} }));
        die "$path changed while the sandbox was starting\n" if !$holds || $kind eq 'readOnly' && $mount->{options} !~ /^ro/;
    }
    return (fileno $notices, fileno $mount_table);
}

sub end_unpinned {
    kill 'KILL', -1;
    report('{"event":"unpinned","hex":"' . unpack('H*', $_[0]) . '"}');
}

# A rename takes the mount away some milliseconds before its notice comes, and the old file is open to view in between.
sub check_mounts {
    my (undef, $by_path) = read_mounts();
    my ($lost) = grep { !$by_path->{$_} } sort keys %is_pinned;
    end_unpinned($lost) if defined $lost;
}

# A mount follows an entry that is moved away, which only these notices show. So many may come that some are dropped.
sub check_notices {
    my $OVERFLOW = 0x4000;
    while (sysread($notices, my $events, 65536)) {
        my @fields = unpack '(l L x4 L/a)*', $events;
        while (my ($watch, $mask, $name) = splice @fields, 0, 3) {
            $name =~ s/\0+\z//;
            my ($path) = grep { $is_pinned{$_} } map { "$_/$name" } keys %{ $folders_of{$watch} || {} };
            return end_unpinned($path // '') if defined $path || $mask & $OVERFLOW;
        }
    }
}

1;
