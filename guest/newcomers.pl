# The part of process 1 that deals with the files which the user makes or changes in a live workspace while the run is up.
# Before the run gets at one, the host says whether it is a secret. A protected one stays if it cannot be the run's.

our (%pins, %is_own, %has_pinned_file, $last_doubt, $is_guarded, $revision);
my ($STARTED, $YOUNG_SECONDS, $MAX_PINS, $MAX_CHECKED) = map { one($_) } qw(started youngSeconds maxPins maxOwnFiles);
my $ROOTS = join '|', map { quotemeta "$_/" } all('liveFolder');
# Nothing is hidden among installed packages, and of git's own files only settings and credentials.
my $UNSEARCHED = join '|', (map { quotemeta "/$_/" } all('packageFolder')), '/\.git/(?!.*(?:config|credentials|/keys/)[^/]*\z)';
# By id, when a file that may be shown was last changed.
my %checked;

# The innermost pin at or above a path, and whether it is at that path.
sub pin_over {
    my ($path) = my ($at) = @_;
    $at = substr($at, 0, rindex $at, '/') while $at ne '' && !$pins{$at};
    return ($pins{$at} // { kind => '' }, $at eq $path);
}

sub is_in_workspace { $_[0] =~ /^(?:$ROOTS)/o && (pin_over($_[0]))[0]{kind} ne 'covered' }
sub is_cleared      { $is_own{ $_[0]{id} } || $checked{ $_[0]{id} } == $_[0]{changed} }

# Whether a file needs no check. The last `stat` must have been of it.
sub is_familiar {
    my ($inode, $changed) = (stat _)[1, 10];
    return 1 if $changed < $STARTED - 1;
    my $facts = facts_of($_[0]);
    return $facts && $facts->{inode} == $inode && is_cleared($facts);
}

# A file that has only just been made may be an editor's next version of a pinned one, or may not have its content yet.
sub is_too_young {
    my ($path, $facts) = @_;
    my $age = now() - ($facts->{born} || $facts->{changed});
    return $facts->{type} eq 'file' && $age >= 0 && $age < $YOUNG_SECONDS && ($has_pinned_file{ parent_of($path) } || !$facts->{size});
}

sub is_by_user { !$is_own{ $_[0]{id} } && $_[0]{born} > $last_doubt }

sub hide_newcomer {
    my ($path, $kind, $text) = @_;
    my $entry = open_entry($path) // return;
    my $NOT_FOUND = 2;
    $pins{$path} = { kind => $kind, lapses => 1, is_users => is_by_user(facts_of('', $entry)) };
    keys %pins <= $MAX_PINS && !is_held_open($entry) && (cover_as($path, $entry, $kind, $text) || $! == $NOT_FOUND)
        or end_run('exposed', $path);
    try('close', $entry);
    settle('mounts have changed');
}

# Hides the entry at a real path if it is a secret that has come since the start, or with `$whenever`, at any time.
sub check_newcomer {
    my ($path, $whenever) = @_;
    my $facts = facts_of($path);
    return if !$facts || $facts->{type} =~ /^(folder|link)\z/ || $facts->{is_mount} || $pins{$path} || is_cleared($facts);
    if (($whenever || $facts->{changed} >= $STARTED) && is_in_workspace($path) && $path !~ /$UNSEARCHED/o) {
        # A call of the run's that is still in flight may have made it.
        wait_for_calls();
        my $until = now() + $YOUNG_SECONDS;
        while (settle(), $facts = facts_of($path)) {
            return if $is_own{ $facts->{id} };
            last   if !is_too_young($path, $facts) || now() > $until;
            $revision++;
            select(undef, undef, undef, 0.002);
        }
        $facts or $revision++, return;
        my ($kind, $text) = ask_host('newcomer', $path);
        return hide_newcomer($path, $kind, $text) if $kind ne 'shown';
    }
    %checked = () if keys %checked >= $MAX_CHECKED;
    $checked{ $facts->{id} } = $facts->{changed};
}

# Makes a new protected file read-only, if the run cannot have had a hand in it.
sub pin_if_users {
    my ($path) = @_;
    wait_for_calls();
    check_newcomer($path, 'whenever');
    if (!$pins{$path}) {
        my $entry    = open_entry($path) // return 0;
        my $facts    = facts_of('', $entry);
        my $is_users = $facts->{type} eq 'file' && is_by_user($facts) && keys %pins < $MAX_PINS && !is_held_open($entry, 'to write');
        try('close', $entry);
        $is_users or return 0;
        $pins{$path} = { kind => 'readOnly', is_users => 1 };
    }
    $pins{$path}{is_users} or return 0;
    delete $pins{$path}{lapses};
    for (my $folder = parent_of($path); $folder =~ /^(?:$ROOTS)/o; $folder = parent_of($folder)) {
        $pins{$folder} //= { kind => 'folder' };
    }
    settle('mounts have changed');
    return 1;
}

# The host is about to move a new protected file out of the workspace, and asks whether it is the user's.
sub answer_claim {
    my ($path) = @_;
    my $answer = $is_guarded && pin_if_users($path) ? 'true' : 'false';
    report(qq({"event":"claimed","isUsers":$answer,"hex":"${\ unpack 'H*', $path}"}));
}

1;
