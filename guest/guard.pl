# The part of process 1 that decides, in a live workspace, whether a call that names a file goes on. The mounts do the
# containing, but one can go at any instant. So a call that a pin forbids is refused here and never reaches the kernel, and
# a pinned file is opened here, where its mount can be checked afterwards.

our (%calls, %pins, %in_flight, %is_pinned_name, $revision);
my %ERROR = (missing => 2, denied => 13, busy => 16, exists => 17, not_folder => 20, read_only => 30, unimplemented => 38);
my ($WRITE_ONLY, $ACCESS_MODE, $CREATE, $EXCLUSIVE, $TRUNCATE, $NO_WAITING) = (1, 3, 0100, 0200, 01000, 04000);
my ($KEEP_LINK, $RMDIR, $OPENAT2, $RENAMEAT2) = map { 0 + one($_) } qw(noFollow rmdir syscall.openat2 syscall.renameat2);
my ($CLOSE_ON_EXEC, $ONLY_FOLDER) = (02000000, 0 + one('onlyFolder'));

# Each `guard_` function gives one of these: an error number or 0 to end the call with, a function that answers it, or
# what in_flight.pl should know of it as it goes on. With nothing, it just goes on.

# The path as the thread gave it, made absolute. `$folder` is the place of its descriptor among the arguments, or -1.
sub path_given {
    my ($thread, $arguments, $folder, $name) = @_;
    my $text = read_name($thread, $arguments->[$name]);
    return defined $text && $text ne '' ? absolute_path($thread, $folder < 0 ? undef : $arguments->[$folder], $text) : undef;
}

# The real path of the entry itself, even if it is a link.
sub entry_named {
    my ($thread) = @_;
    my ($above, $last) = (&path_given // return) =~ m{^(.*?)((?:/[^/]+)?)/*\z}s;
    return $last =~ m{^/\.\.?\z} ? real_path($thread, "$above$last") : real_path($thread, $above) . $last;
}

sub is_missing { !lstat($_[0] || '/') && $! == $ERROR{missing} }

# The error for a call that would remove, replace or make the entry at a real path, if a pin forbids that.
sub refusal_of {
    my ($pin, $is_exact) = pin_over($_[0]);
    return $ERROR{busy} if $is_exact && $pin->{kind} ne '' && !is_missing($_[0]);
    return $is_exact && $pin->{kind} ne '' || $pin->{kind} eq 'readOnly' || is_secret($pin) ? $ERROR{read_only} : undef;
}

sub is_plainly_readable { !$is_pinned_name{ substr $_[0], rindex($_[0], '/') + 1 } && (-d _ || -f _ && is_familiar($_[0])) }

# Gives the thread a descriptor of process 1's as the result of its call, and closes that here.
sub hand_in {
    my ($call, $fd, $flags) = @_;
    give_descriptor($call, $fd, $flags & $CLOSE_ON_EXEC);
    try('close', $fd);
    return 1;
}

# A descriptor that is for a mount stays so, whatever happens to the name.
sub open_pinned {
    my ($call, $path, $flags) = @_;
    my $entry = open_entry($path) // return 0;
    my $facts = facts_of('', $entry);
    my $is_covered = $facts->{is_mount} && $facts->{type} eq 'file';
    my $fd = $is_covered ? try('openat', -1, "/proc/1/fd/$entry", $CLOSE_ON_EXEC, 0) : -1;
    my $error = 0 + $!;
    try('close', $entry);
    return $fd >= 0 ? hand_in($call, $fd, $flags) : $is_covered && (end_call($call, $error), 1);
}

# Opening a file that is there leaves no trace by which the call could be accounted for, so it is done here.
sub open_for_writing {
    my ($call, $thread, $path, $flags) = @_;
    my ($SET_FLAGS, $own_flags) = (4, $flags & ~($CREATE | $EXCLUSIVE) & 0xffffffff);
    my $fd = open_exactly($path, $own_flags | $NO_WAITING);
    if (!defined $fd) {
        return end_call($call, 0 + $!), 1 if $! == $ERROR{denied} || $! == $ERROR{read_only};
        return go_on($call, $thread, { kind => 'write' });
    }
    try('fcntl', $fd, $SET_FLAGS, $own_flags);
    mark_own(facts_of('', $fd));
    return hand_in($call, $fd, $flags);
}

sub guard_read {
    my ($call, $thread, $path, $flags) = @_;
    my ($pin, $is_exact) = pin_over($path);
    return $ERROR{missing} if is_missing($path) && is_in_workspace($path);
    return $ERROR{denied} if $pin->{kind} =~ /^(hidden|forGit)\z/ && !(-f $path && is_git($thread)) && !-d $path;
    check_newcomer($path);
    return { kind => 'read' } if !$is_exact || $pin->{kind} !~ /^(readOnly|standIn|forGit)\z/ || !-f $path;
    # `mv` and `cp` open their target in this way to learn whether it is a folder.
    return $ERROR{not_folder} if $flags & $ONLY_FOLDER;
    return sub { open_pinned($call, $path, $flags) };
}

sub guard_open {
    my ($call, $thread, $arguments, $folder, $name, $at) = @_;
    my ($flags, $mode) = $at < 0 ? ($CREATE | $WRITE_ONLY | $TRUNCATE, $arguments->[1]) : @$arguments[$at, $at + 1];
    my $writes = $flags & ($ACCESS_MODE | $CREATE | $TRUNCATE);
    my $given  = path_given($thread, $arguments, $folder, $name) // return { kind => $writes ? 'write' : 'read' };
    if (!$writes && is_git_only_asked($thread)) {
        return $_ for read_for_git($call, real_path($thread, $given), $flags) // ();
    }
    return { kind => 'read' } if !$writes && index($given, '/proc/') < 0 && stat $given && is_plainly_readable($given);
    my $is_exclusive = $flags & $CREATE && $flags & $EXCLUSIVE;
    my $path = $flags & $KEEP_LINK || $is_exclusive ? entry_named($thread, $arguments, $folder, $name) : real_path($thread, $given);
    return guard_read($call, $thread, $path // $given, $flags) if !$writes;
    defined $path or return { kind => 'write' };

    my ($pin, $is_exact) = pin_over($path);
    if ($pin->{kind} eq 'readOnly' || is_secret($pin)) {
        return git_writes($call, $path, $flags, $mode) if $is_exclusive && may_git_replace($thread, $path);
        return $is_exclusive && lstat $path ? $ERROR{exists} : $pin->{kind} eq 'hidden' ? $ERROR{denied} : $ERROR{read_only};
    }
    if (is_missing($path)) {
        return $ERROR{read_only} if $is_exact && $pin->{kind} eq 'folder';
        return $ERROR{missing}   if index($given, '/proc/') < 0 && is_missing($given) && (!($flags & $CREATE) || is_missing(parent_of($path)));
        return git_adds($call, $thread, $path, $flags, $mode) if $is_exclusive && may_be_protected($path) && is_git($thread);
        return { kind => 'write', path => $path, leaves => 'new', makes => 1 };
    }
    return $ERROR{exists} if $is_exclusive && lstat $given;
    check_newcomer($path);
    my $is_plain = lstat $path && (-f _ && $path !~ m{^/proc/} || $path eq '/dev/null');
    return { kind => 'write' } if !$is_plain || join(' ', (lstat _)[0, 1]) ne join(' ', (stat $given)[0, 1]);
    return sub { open_for_writing($call, $thread, $path, $flags) };
}

sub guard_remove {
    my ($call, $thread, $arguments, $folder, $name, undef, $number) = @_;
    my $REMOVE_FOLDER = 0x200;
    my $is_folder     = $number == $RMDIR || $folder >= 0 && $arguments->[2] & $REMOVE_FOLDER;
    return $_ for remove_git_only($thread, $arguments, $folder, $name, $is_folder) // ();
    # Only an empty folder can go in this way.
    return if $is_folder;
    my $path = entry_named($thread, $arguments, $folder, $name) // return { kind => 'name' };
    return $ERROR{missing} if is_missing($path);
    my $IS_A_FOLDER = 21;
    return $IS_A_FOLDER if -d _;
    my $error = refusal_of($path) // return { kind => 'name', path => $path, leaves => 'none' };
    return may_git_replace($thread, $path) ? git_removes($call, $path) : $error;
}

# A folder that holds a pin is a mount of its own, and the kernel renames nothing from one mount to another.
sub crosses_pinned_folder {
    my @over = grep { $_->{kind} ne '' } map { (pin_over(parent_of($_)))[0] } @_;
    return 0 if !@over || $over[0] == $over[1] || grep { $_->{kind} ne 'folder' } @over;
    return !grep { !is_in_workspace($_) || !may_write(parent_of($_)) } @_;
}

# The host sees no mount there, so it renames these very paths. If it cannot, the call fails as it would have.
sub rename_by_host {
    my ($call, $thread, $from, $account) = @_;
    my ($CROSS_DEVICE, $before) = (18, $revision);
    return sub {
        wait_for_calls();
        settle();
        return 0 if $revision != $before || (facts_of($from) // {})->{id} ne $account->{leaves};
        my ($answer) = ask_host('rename', "$from\0$account->{path}");
        begin_call($thread, $account), finish_call($thread) if $answer eq 'saved';
        end_call($call, $answer eq 'saved' ? 0 : $CROSS_DEVICE);
        return 1;
    };
}

# For a call that gives an entry another name, in place of its own or besides it.
sub guard_naming {
    my ($call, $thread, $arguments, $folder, $name, undef, $number) = @_;
    my $from = entry_named($thread, $arguments, $folder, $name);
    my $to   = entry_named($thread, $arguments, $folder < 0 ? (-1, 1) : (2, 3));
    return { kind => 'name' } if !defined $from || !defined $to;
    return $ERROR{missing}    if is_missing($from) || is_missing(parent_of($to));
    my $is_rename = $calls{$number}[0] eq 'rename';
    return $ERROR{exists} if !$is_rename && lstat $to;
    check_newcomer($_) for $from, $to;
    return git_saves_settings($call, $to) if $is_rename && are_git_settings($from, $to);
    my ($source, $target) = map { scalar facts_of($_) } $from, $to;
    my $moves_folder = grep { $_ && $_->{type} eq 'folder' } $source, $target;
    my $CROSS_DEVICE = 18;
    return $is_rename ? $_ : $CROSS_DEVICE for refusal_of($from) // ();
    return $_ for refusal_of($to) // ();
    return $ERROR{busy} if $moves_folder && grep { index($_, "$from/") == 0 || index($_, "$to/") == 0 } keys %pins;
    mark_own($_) for grep { $_ } $source, $target;
    rename_git_only($from, $to) if $is_rename;
    my $account  = { kind => 'name', path => $to, leaves => $source && $source->{id}, moves_folder => $moves_folder };
    # The host must not replace a mount either, which a disk that ignores case lets a run name in other letters.
    my $has_mount = grep { $_ && $_->{is_mount} } $source, $target;
    my $is_plain  = $is_rename && $source && !$has_mount && !($number == $RENAMEAT2 && $arguments->[4] & 0xffffffff);
    return $is_plain && crosses_pinned_folder($from, $to) ? rename_by_host($call, $thread, $from, $account) : $account;
}

# For a call that makes a link or a special file.
sub guard_make {
    my (undef, $thread, $arguments, $folder, $name) = @_;
    my $path = entry_named($thread, $arguments, $folder, $name) // return { kind => 'name' };
    return $ERROR{exists} if lstat $path;
    return refusal_of($path) // { kind => 'name', path => $path, leaves => 'new', makes => 1 };
}

# An empty folder does no harm under any name, so the call need not be accounted for.
sub guard_mkdir {
    my (undef, $thread, $arguments, $folder, $name) = @_;
    my $path = entry_named($thread, $arguments, $folder, $name) // return;
    return if lstat $path || (pin_over($path))[0]{kind} eq 'folder';
    my $error = refusal_of($path) // return;
    return may_git_replace($thread, $path) ? 0 : $error;
}

# For a call that changes a file's mode or length.
sub guard_alter {
    my (undef, $thread, $arguments, $folder, $name, undef, $number) = @_;
    my $path = real_path($thread, path_given($thread, $arguments, $folder, $name) // return { kind => 'name' });
    my ($pin) = pin_over($path);
    return is_missing($path) ? $ERROR{missing} : $ERROR{read_only} if $pin->{kind} eq 'readOnly' || is_secret($pin);
    check_newcomer($path);
    return $calls{$number}[0] eq 'truncate' ? { kind => 'name' } : undef;
}

sub guard_connect {
    my (undef, $thread, $arguments) = @_;
    my $UNIX = 1;
    my ($family, $name) = unpack 'S Z*', read_memory($thread, $arguments->[1], $arguments->[2] & 0xff) // return;
    return if $family != $UNIX || $name eq '';
    my $path = real_path($thread, absolute_path($thread, undef, $name) // return);
    return $ERROR{missing} if is_missing($path) && is_in_workspace($path);
    check_newcomer($path);
    return is_secret((pin_over($path))[0]) ? $ERROR{denied} : undef;
}

my %GUARDS = (
    (map { $_ => \&guard_open } qw(open write)),
    (map { $_ => \&guard_naming } qw(rename link)),
    (map { $_ => \&guard_alter } qw(chmod truncate)),
    (map { $_ => \&guard_stat } qw(stat lstat)),
    remove  => \&guard_remove,
    make    => \&guard_make,
    mkdir   => \&guard_mkdir,
    connect => \&guard_connect,
);

sub go_on {
    my ($call, $thread, $account) = @_;
    begin_call($thread, $account) if $account;
    continue_call($call);
    return 1;
}

# The pins are looked at after the decision, which is made again if they have changed.
sub guard_call {
    my ($call, $thread, $number, @arguments) = @_;
    my ($action, @places) = @{ $calls{$number} };
    # Its flags are in memory, where they could change.
    return end_call($call, $ERROR{unimplemented}) if $number == $OPENAT2;
    my ($guard, $MAX_TRIES) = ($GUARDS{$action}, 1000);
    for (1 .. $MAX_TRIES) {
        my $before  = $revision;
        my $verdict = $guard && $guard->($call, $thread, \@arguments, @places, $number);
        settle();
        if ($revision == $before) {
            return go_on($call, $thread, $verdict) if !defined $verdict || ref $verdict eq 'HASH';
            return end_call($call, $verdict)       if !ref $verdict;
            return                                 if $verdict->();
        }
        forget_paths();
    }
    end_call($call, $ERROR{busy});
}

# The short way, for a call that reads a file which is there. `$path` has just been given to `stat`, unless it is a library's.
sub may_pass_read {
    my ($thread, $path, $opens) = @_;
    my $before = $revision;
    return 0 if $opens && defined $path && !is_plainly_readable($path);
    finish_call($thread);
    settle();
    return 0 if $revision != $before;
    $in_flight{$thread} = { kind => 'read' } if $opens;
    return 1;
}

1;
