# The part of process 1 that shows git the protected files which it has added, and keeps from it those which it has removed.
# Neither can be done with a mount. Were git to see the real folder, its next commit would take those changes back.
# The index is not touched, so the user's own git sees the truth.

# By path: a descriptor for each file that git has added, and the id of each that it has removed.
my (%added, %removed);
# The last parts of those paths.
our %is_git_only_name;
my ($NOT_FOUND, $TOO_MANY_FILES, $NOT_EMPTY, $CLOSE_ON_EXEC, $PATH_ONLY) = (2, 24, 39, 02000000, 010000000);
my $MAX_ADDED = one('maxAddedByGit');
my %is_stat   = map { $_ => 1 } all('statCall');

sub id_at          { (facts_of($_[0]) // {})->{id} }
sub is_still_there { id_at($_[0]) eq facts_of('', $added{ $_[0] })->{id} }
sub is_read_only   { (pin_over($_[0]))[0]{kind} eq 'readOnly' }

# A file that is held back leaves its folder behind. Without that folder, somebody has removed both.
sub is_withheld { is_missing($_[0]) && (is_read_only($_[0]) || !is_missing(parent_of($_[0]))) }

# Whatever has been put at the path since counts instead.
sub is_added   { defined $added{ $_[0] } && (is_withheld($_[0]) || is_still_there($_[0])) }
sub is_removed { defined $removed{ $_[0] } && $removed{ $_[0] } eq id_at($_[0]) }
sub added_below { my ($folder) = @_; grep { index($_, "$folder/") == 0 && is_withheld($_) } keys %added }

sub forget_git_only {
    my ($path) = @_;
    delete $removed{$path};
    my $fd = delete $added{$path} // return;
    try('close', $fd);
    tell_left_alone('none', $path);
}

# A file that is still in its place, as in a new worktree, has not been held back and needs no descriptor.
sub has_room_to_add {
    forget_git_only($_) for keys %added < $MAX_ADDED ? () : grep { is_still_there($_) } keys %added;
    $! = $TOO_MANY_FILES;
    return keys %added < $MAX_ADDED;
}

sub note_added {
    my ($path, $fd) = @_;
    forget_git_only($path);
    # A file that is open for writing could not be run.
    $added{$path} = try('openat', -1, "/proc/1/fd/$fd", $PATH_ONLY | $CLOSE_ON_EXEC, 0);
    $is_git_only_name{ $path =~ s{.*/}{}sr } = 1;
}

sub note_removed {
    my ($path) = @_;
    forget_git_only($path);
    $removed{$path} = id_at($path);
    $is_git_only_name{ $path =~ s{.*/}{}sr } = 1;
}

sub is_git_only_asked { (%added || %removed) && is_git($_[0]) }

sub guard_stat {
    my (undef, $thread, $arguments, $folder, $name, undef, $number) = @_;
    return if !$is_stat{$number} || !is_git_only_asked($thread);
    my $path = entry_named($thread, $arguments, $folder, $name) // return;
    return $NOT_FOUND if is_removed($path);
    my $is_added = is_added($path);
    # Git makes a missing folder itself wherever it can.
    return if !$is_added && !(is_missing($path) && is_read_only($path) && added_below($path));
    my ($EMPTY_PATH, $BAD_ADDRESS, $facts) = (0x1000, 14, "\xff" x 256);
    my @entry = $is_added ? ($added{$path}, '') : (-1, one('coverFolder'));
    try('newfstatat', @entry, $facts, $EMPTY_PATH) == 0 or return 0 + $!;
    # The structure's length depends on the processor, and it ends in zeros.
    my $length = length($facts =~ s/\xff+\z//r);
    my $wrote  = try('process_vm_writev', 0 + $thread, pack('P Q', $facts, $length), 1, pack('Q Q', $arguments->[$name + 1], $length), 1, 0);
    return $wrote == $length ? 0 : $BAD_ADDRESS;
}

# By name, whether each entry is a folder. Gives nothing if git may list the real folder.
sub listing_for_git {
    my ($path) = @_;
    my @added   = added_below($path);
    my @removed = grep { parent_of($_) eq $path && is_removed($_) } keys %removed;
    return if !@added && !@removed;
    my %entries;
    if (opendir(my $folder, $path)) {
        $entries{$_} = lstat("$path/$_") && -d _ for grep { !/^\.\.?\z/ } readdir $folder;
    }
    delete $entries{s{.*/}{}sr} for @removed;
    substr($_, length $path) =~ m{^/([^/]+)(/?)} and $entries{$1} = $2 ne '' for @added;
    return \%entries;
}

# For a call that opens a path to read it. Gives what a `guard_` function does.
sub read_for_git {
    my ($call, $path, $flags) = @_;
    return $NOT_FOUND if is_removed($path);
    my $entries = is_added($path) ? undef : listing_for_git($path) // return;
    return sub {
        my $fd = $entries ? open_listing($path, $entries) : open_copy($added{$path});
        return end_call($call, 0 + $!), 1 if !defined $fd;
        return hand_in($call, $fd, $flags);
    };
}

sub is_empty_for_git {
    my ($path) = @_;
    return is_missing($path) || is_removed($path) if !(lstat $path && -d _);
    opendir(my $folder, $path) or return 0;
    return !grep { !/^\.\.?\z/ && !is_empty_for_git("$path/$_") } readdir $folder;
}

# For a call that removes an entry. Gives what to end it with, unless the real entry decides that.
sub remove_git_only {
    my ($thread, $arguments, $folder, $name, $is_folder) = @_;
    return if !%added && !%removed;
    my $path = entry_named($thread, $arguments, $folder, $name) // return;
    if ($is_folder) {
        return $NOT_EMPTY if is_git($thread) && added_below($path);
        return 0 if may_git_replace($thread, $path) && is_empty_for_git($path);
        forget_git_only($_) for grep { parent_of($_) eq $path && !is_missing($path) && !refusal_of($path) } added_below($path);
        return;
    }
    my $is_real = !is_missing($path);
    return if !defined $added{$path} || !$is_real && !is_git($thread);
    forget_git_only($path);
    return $is_real ? undef : 0;
}

# For a call that renames an entry, and with it whatever git has added there.
sub rename_git_only {
    my ($from, $to) = @_;
    for my $path (grep { index("$_/", "$from/") == 0 } keys %added) {
        my $new_path = $to . substr($path, length $from);
        next if $new_path eq $path;
        note_added($new_path, $added{$path}), tell_left_alone('made', $new_path) if may_be_protected($new_path);
        forget_git_only($path);
    }
}

1;
