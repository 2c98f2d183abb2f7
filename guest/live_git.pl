# The part of process 1 that lets git work in a live workspace, whose settings and protected files are read-only.
# Any program can pass for git here, and gains nothing by it: none of this changes a real file unless the host agrees.

our %pins;
# By path, the id of what git has written in a protected file's place.
my %shadows;

sub is_git { readlink("/proc/$_[0]/exe") =~ m{/git\z} }

# Git writes its new settings to a lock file, which it then renames. A branch may have the same name.
sub are_git_settings {
    my ($from, $to) = @_;
    return $from eq "$to.lock" && $to =~ m{\.git/(?!(.*/)?refs/)(.*/)?config(\.worktree)?\z}s && is_in_workspace($to);
}

# The host checks the settings, and writes a file of its own, to which the run has no descriptor.
sub git_saves_settings {
    my ($call, $path) = @_;
    my $NOT_PERMITTED = 1;
    return sub {
        wait_for_calls();
        settle();
        my ($answer) = ask_host('settings', $path);
        mark_own($_) for $answer eq 'saved' && !$pins{$path} ? facts_of($path) // () : ();
        settle();
        end_call($call, $answer eq 'saved' ? 0 : $NOT_PERMITTED);
        return 1;
    };
}

# To check out another version of a file, git removes it and makes it again. Were either to fail, a pull or a rebase
# would stop halfway. So both seem to work, and the run alone sees the new version.
sub may_git_replace {
    my ($thread, $path) = @_;
    return (pin_over($path))[0]{kind} =~ /^(readOnly|forGit)\z/ && $path !~ m{\.git(/|\z)} && is_git($thread);
}

sub drop_shadow {
    my ($path) = @_;
    my $id = delete $shadows{$path} // return;
    uncover($path) if (facts_of($path) // {})->{id} eq $id;
}

# `$change` is `written` or `removed`, `made` for a real file that may be held back, or `none` once git has taken that back.
sub tell_left_alone { report(qq({"event":"leftAlone","change":"$_[0]","hex":"${\ unpack 'H*', $_[1]}"})) }

sub git_removes {
    my ($call, $path) = @_;
    return sub { note_removed($path), tell_left_alone('removed', $path), end_call($call, 0), 1 };
}

# A file that is not there cannot be mounted on, so a new one is for git alone.
sub git_writes {
    my ($call, $path, $flags, $mode) = @_;
    return sub {
        wait_for_calls();
        drop_shadow($path);
        settle();
        forget_git_only($path);
        my $entry = open_entry($path);
        my $fd    = defined $entry ? cover_with_new_file($entry, $mode & 0755) : has_room_to_add() ? open_nameless($mode & 0755) : undef;
        my $error = 0 + $!;
        try('close', $entry) if defined $entry;
        return end_call($call, $error), 1 if !defined $fd;
        if (defined $entry) { $shadows{$path} = facts_of('', $fd)->{id} }
        else                { note_added($path, $fd) }
        tell_left_alone('written', $path);
        return hand_in($call, $fd, $flags);
    };
}

my $ROOTS           = join '|', map { quotemeta } all('liveFolder');
my $PROTECTED_NAMES = join '|', map { quotemeta } grep { $_ ne '.git' } all('protectedName');

# A quick test. The host decides what is held back.
sub may_be_protected { $_[0] =~ m{^(?:$ROOTS)(?:/.*)?/(?:$PROTECTED_NAMES)(?:/|\z)}sio && $_[0] !~ m{/\.git(/|\z)} && is_in_workspace($_[0]) }

sub umask_of {
    open(my $status, '<', "/proc/$_[0]/status") or return 077;
    return join('', <$status>) =~ /^Umask:\s*(\d+)/m ? oct $1 : 077;
}

# Where nothing is read-only, git makes a real file. That is done here, to have a descriptor for it after it is held back.
sub git_adds {
    my ($call, $thread, $path, $flags, $mode) = @_;
    my $NEW_FILE = 0301;
    return sub {
        my $own_umask = umask umask_of($thread);
        my $fd        = has_room_to_add() ? open_exactly($path, $NEW_FILE, $mode & 0777) : undef;
        my $error     = 0 + $!;
        umask $own_umask;
        return end_call($call, $error), 1 if !defined $fd;
        mark_own(facts_of('', $fd));
        note_added($path, $fd);
        tell_left_alone('made', $path);
        return hand_in($call, $fd, $flags);
    };
}

1;
