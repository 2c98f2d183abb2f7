# The part of process 1 that keeps a live workspace's mounts in place. A mount covers a file or a folder and not its name,
# so it is gone once the user replaces that entry, as an editor does when it saves. Process 1 looks for that before it lets
# any call go on, and mounts the new entry first. Where it cannot, it ends the sandbox. The host's half is
# src/sandbox/live/guard.ts.

require $0 =~ s/launch\.pl\z/$_/r for qw(covers.pl in_flight.pl guard.pl newcomers.pl live_git.pl git_only.pl);

our (%in_flight, %suspects);
# By path. Each has a `kind`, as `Pin` in src/sandbox/plan.ts describes. One that `lapses` goes with its entry.
our %pins;
# By folder, and by name: whether a file is pinned there, or one of that name anywhere.
our (%has_pinned_file, %is_pinned_name);
# Whether calls are held and mounts put back, and a count that goes up whenever what a path leads to may have changed.
our ($is_guarded, $revision);

my %EVENT = (written => 8, read => 0x10, opened => 0x20, from => 0x40, to => 0x80, made => 0x100, gone => 0x200);
my ($ADD_TO_MASK, $OVERFLOW, $NOT_FOUND) = (0x20000000, 0x4000, 2);
my $RENAMING = $EVENT{from} | $EVENT{to} | $EVENT{made} | $EVENT{gone};
my ($notices, $mount_table, %folders_of, $is_ending);
my ($NOTICE_BIT, $TABLE_BIT) = ('', '');

sub parent_of { $_[0] =~ s{/[^/]*\z}{}r }
sub is_secret { $_[0]{kind} =~ /^(hidden|standIn|forGit)\z/ }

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

# Watches the folder above a pinned path. Returns false if that is there and cannot be watched.
sub watch_pin {
    my ($path) = @_;
    my ($folder, $NOT_A_FOLDER) = (parent_of($path), 20);
    my $mask  = $RENAMING | $EVENT{written} | (is_secret($pins{$path}) ? $EVENT{opened} | $EVENT{read} : 0);
    my $watch = try('inotify_add_watch', fileno $notices, "$folder", $mask | $ADD_TO_MASK);
    return $! == $NOT_FOUND || $! == $NOT_A_FOLDER if $watch < 0;
    $folders_of{$watch}{$folder} = 1;
    $has_pinned_file{$folder} = $is_pinned_name{ substr $path, length($folder) + 1 } = 1
        if $pins{$path}{kind} !~ /^(folder|covered)\z/ && !-d $path;
    return 1;
}

# Watches every pin, and then checks that each holds. Returns two sets of descriptors for `select`: one becomes readable
# when something happens in the pins' folders, and one has an exception when a mount comes or goes.
sub guard_pins {
    my $NO_WAITING_OR_INHERITING = 0x80800;
    %pins = map { my ($kind, $path) = split ' ', $_, 2; ($path => { kind => $kind }) } all('pin');
    open($notices, '<&=', try('inotify_init1', $NO_WAITING_OR_INHERITING)) or die "watching the workspace: $!\n";
    watch_pin($_) or die "watching the folder of $_: $!\n" for keys %pins;
    open($mount_table, '<', '/proc/self/mountinfo') or die "mounts: $!\n";
    my ($by_id, $by_path) = read_mounts();
    for my $path (keys %pins) {
        my ($kind, $mount) = ($pins{$path}{kind}, $by_path->{$path});
        $pins{$path} = { kind => 'readOnly', is_reserved => 1 } if $kind eq 'reserved';
        my $holds =
              $kind eq 'reserved'              ? !lstat $path
            : $kind !~ /^(folder|readOnly)\z/ ? $mount
            :   $mount && is_in_place($mount, $by_id->{ $mount->{parent} }) && ($kind eq 'folder' || $mount->{options} =~ /^ro/);
        die "$path changed while the sandbox was starting\n" if !$holds;
    }
    vec($NOTICE_BIT, fileno $notices, 1) = vec($TABLE_BIT, fileno $mount_table, 1) = 1;
    return ($NOTICE_BIT, $TABLE_BIT);
}

# `$why` is `lost` if a mount cannot be put back, `exposed` if a new secret cannot be hidden, or `reached`.
sub end_run {
    my ($why, $path) = @_;
    kill 'KILL', -1;
    $is_ending = 1;
    report(qq({"event":"unpinned","why":"$why","hex":"${\ unpack 'H*', $path}"}));
    return;
}

# By pinned path, what has happened to it since the notices were last judged. `opens` has the turn of each opening.
my (%seen, %turn_made, %turn_by_cookie, $turn);

sub note_event {
    my ($path, $mask, $cookie, $counts_opens) = @_;
    $turn_made{$path}        = ++$turn           if $mask & ($EVENT{made} | $EVENT{written});
    $turn_by_cookie{$cookie} = $turn_made{$path} if $mask & $EVENT{from};
    return if !$pins{$path};
    my $seen = $seen{$path} //= { mask => 0, opens => [] };
    # Whoever makes a file opens it, and that counts as its being made.
    my $is_making = delete $seen->{is_making};
    $seen->{is_making} = 1 if $mask & $EVENT{made};
    push @{ $seen->{opens} }, ++$turn
        if $counts_opens && ($mask & $EVENT{opened} && !$is_making || $mask & $EVENT{read} && $seen->{mask} & $EVENT{made});
    # An editor has read a file before it finishes the one that replaces it. A file that is moved away takes its mount along.
    @{ $seen->{opens} } = grep { $_ > $turn_by_cookie{$cookie} } @{ $seen->{opens} } if $mask & $EVENT{to};
    @{ $seen->{opens} } = () if $mask & $EVENT{from} && !($seen->{mask} & $RENAMING);
    $seen->{mask} |= $mask;
}

# With `$are_late`, every call had ended before the last reading, so whoever has opened a file since is not the run.
sub read_notices {
    my ($are_late) = @_;
    while (sysread($notices, my $events, 65536)) {
        my @fields = unpack '(l L L L/a)*', $events;
        while (my ($watch, $mask, $cookie, $name) = splice @fields, 0, 4) {
            $name =~ s/\0+\z//;
            note_event("$_/$name", $mask, $cookie, !$are_late) for keys %{ $folders_of{$watch} || {} };
            $seen{$_} = { mask => $RENAMING | $EVENT{written}, opens => [1] } for $mask & $OVERFLOW ? keys %pins : ();
        }
    }
}

# Whether a call that was in flight may have got at a pinned path while it had no mount.
sub may_have_reached {
    my ($path) = @_;
    my ($mask, $opens) = @{ $seen{$path} }{qw(mask opens)};
    return 0 if !($mask & $RENAMING);
    return $suspects{name}
        || $suspects{write} && $mask & ($EVENT{made} | $EVENT{written}) && $pins{$path}{kind} ne 'folder'
        || %suspects && @$opens && is_secret($pins{$path});
}

# Mounts what the host says that the run may have of a file. Returns false, with the reason in `$!`, if it could not.
sub cover_as_told {
    my ($path, $entry, $is_mounted) = @_;
    my $pin = $pins{$path};
    my ($kind, $text) = facts_of('', $entry)->{type} eq 'file' && $pin->{kind} ne 'hidden'
        ? ask_host($pin->{kind}, $path)
        : is_secret($pin) ? 'hidden' : 'readOnly';
    return cover_as($path, $entry, $kind, $text) if $kind ne 'readOnly';
    return $is_mounted || cover_with_itself($entry);
}

sub cover_as {
    my ($path, $entry, $kind, $text) = @_;
    $pins{$path}{kind} = $kind;
    mark_hidden($path) if $kind ne 'standIn';
    return watch_pin($path) && ($kind eq 'hidden' ? cover_with_nothing($entry) : cover_with_text($entry, $text));
}

sub restore_pin {
    my ($path, $was_written) = @_;
    my $pin = $pins{$path};
    drop_shadow($path) if $was_written;
    # A hidden draft brings its mount along when it is renamed.
    uncover($path) if $was_written && $pin->{kind} !~ /^(hidden|covered)\z/ && -c $path;
    my $entry = open_entry($path);
    if (!defined $entry) {
        return end_run('lost', $path) if $pin->{kind} eq 'covered';
        delete $pins{$path}           if $pin->{lapses};
        return;
    }
    my ($type, $is_mounted) = @{ facts_of('', $entry) }{qw(type is_mount)};
    if    ($is_mounted && (!$was_written || $pin->{kind} =~ /^(hidden|covered)\z/)) { }
    elsif ($pin->{kind} eq 'covered' || $type eq 'link')                             { end_run('lost', $path) }
    elsif ($pin->{kind} eq 'folder')                                                 { }
    elsif (!$is_mounted && is_held_open($entry, !is_secret($pin)))                   { end_run('reached', $path) }
    # An entry that has been replaced again cannot be mounted on, and its notice is on the way.
    elsif (cover_as_told($path, $entry, $is_mounted) || $! == $NOT_FOUND) { $pin->{is_users} ||= !$is_mounted }
    else                                                                  { end_run('lost', $path) }
    try('close', $entry);
}

sub restore_pins {
    wait_for_calls();
    read_notices();
    my @lost = grep { !(facts_of($_) // {})->{is_mount} } keys %pins;
    for my $path (@lost) {
        # A rename takes the mount away some milliseconds before it is done. Listing the folder waits for it.
        my $folder;
        opendir($folder, parent_of($path)) and readdir $folder;
        watch_pin($path) or end_run('lost', $path);
    }
    read_notices('late');
    end_run('reached', $_) for grep { $pins{$_} && may_have_reached($_) } keys %seen;
    my %was_written = map { $_ => $seen{$_}{mask} & ($EVENT{written} | $EVENT{to}) } keys %seen;
    my %is_due      = map { $_ => 1 } @lost, grep { $seen{$_}{mask} & ($RENAMING | $EVENT{written}) } keys %seen;
    %seen = ();
    # Parents come first.
    $pins{$_} && !$is_ending and restore_pin($_, $was_written{$_}) for sort keys %is_due;
    $revision++;
}

# For a sandbox whose calls cannot be held, or in which nothing can be mounted.
sub end_if_unpinned {
    my ($table_has_changed) = @_;
    my (undef, $by_path) = $table_has_changed ? read_mounts() : ();
    my @lost  = $by_path ? grep { !$by_path->{$_} && !$pins{$_}{is_reserved} } keys %pins : ();
    my ($path) = sort @lost, grep { $seen{$_}{mask} & $RENAMING } keys %seen;
    end_run('lost', $path) if defined $path;
}

# Returns once every pin holds. The kernel tells of a change of mounts only once, so a caller that was told passes it on.
sub settle {
    my ($table_has_changed) = @_;
    my $is_due = $table_has_changed;
    while (!$is_ending) {
        my $found = select(my $readable = $NOTICE_BIT, undef, my $raised = $TABLE_BIT, 0);
        next if $found < 0;
        last if !$found && !$is_due;
        $table_has_changed ||= $raised =~ /[^\0]/;
        if ($readable =~ /[^\0]/) {
            read_notices();
            # A mount may have gone since it was asked, and before the last of those notices.
            $table_has_changed ||= select(undef, undef, $raised = $TABLE_BIT, 0) > 0;
        }
        $is_due = $table_has_changed || grep { $_->{mask} & ($RENAMING | $EVENT{written}) } values %seen;
        if ($is_due) { $is_guarded ? restore_pins() : end_if_unpinned($table_has_changed) }
        %seen = %turn_made = %turn_by_cookie = ();
        last if !$is_due;
        $is_due = $table_has_changed = %suspects = ();
    }
    %suspects = ();
}

my ($reply, @requests);

# These wait for the main loop, since the host is also heard in the middle of other work.
sub serve_live {
    local ($_) = @_;
    $reply = [$1, pack 'H*', $2] if /^\{"reply":"(\w+)","hex":"([0-9a-f]*)"\}$/;
    push @requests, [$1, pack('H*', $2), pack('H*', $3)] if /^\{"(check|claim|rewrite)":"([0-9a-f]+)"(?:,"hex":"([0-9a-f]*)")?\}$/;
}

# No call goes on until the host has answered.
sub ask_host {
    my ($about, $path) = @_;
    undef $reply;
    report(qq({"event":"question","about":"$about","hex":"${\ unpack 'H*', $path}"}));
    hear_host(1) until $reply;
    return @$reply;
}

# Called at each turn of the main loop. Gives how long that may wait.
sub tend_pins {
    check_calls();
    settle();
    while (my $request = shift @requests) {
        my ($what, $path, $text) = @$request;
        if    ($what eq 'claim') { answer_claim($path) }
        elsif ($what eq 'check') { $is_guarded ? check_newcomer($path, 'whenever') : end_run('exposed', $path) }
        elsif ($is_guarded && defined(my $entry = open_entry($path))) { cover_with_text($entry, $text), try('close', $entry) }
        settle();
    }
    return %in_flight ? 0.005 : 0.1;
}

1;
