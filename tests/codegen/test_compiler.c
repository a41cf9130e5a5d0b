// Compilers that misbehave, and host programs with habits of their own. After each test, leave_folder()
// checks that no child, descriptor or temporary file is left.
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "builds.h"
#include "testing.h"

static void assert_script_fails(const char *commands, const char *reason)
{
    use_compiler_script(commands);
    assert_fails("1", 0, reason);
}

TEST(a_broken_compiler_gives_its_reason_and_is_not_remembered)
{
    setenv("INGOT_CC", path_of("missing"), 1);
    assert_fails("1", 0, "missing': No such file");
    setenv("INGOT_CC", path_of("tmp"), 1);
    assert_fails("1", 0, "tmp': Permission denied");
    assert_script_fails("printf 'no\\033such\\nluck\\n' >&2; exit 3", "failed with status 3: no such luck");
    assert_script_fails("ulimit -c 0; kill -SEGV $$", "was ended by signal 11");
    assert_script_fails("exec yes", "printed more than 1 MiB: y y y");
    assert_script_fails("exit 0", "made no library");
    assert_script_fails("echo rubbish >\"$3\"", "not a whole shared library");
    assert_script_fails("cc \"$@\"; truncate -s 5000 \"$3\"", "not a whole shared library");
    assert_script_fails("mkdir \"$3\"", "it is a folder");
    assert_script_fails("mkfifo \"$3\"", "it is not a regular file");
    assert_script_fails("echo 'int other;' >\"$1\"; cc \"$@\"", "a function is missing");
    unsetenv("INGOT_CC");
    assert_null(assert_builds("1", 1, 0).result.cache_problem);
}

// A subreaper inherits orphans, as the first process of a container does, so leave_folder() would find them.
TEST(a_compiler_is_stopped_with_its_children)
{
    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    assert_script_fails("sleep 100 & exit 1", "failed with status 1");
    setenv("INGOT_CC_SECONDS", "0.2", 1);
    assert_script_fails("trap '' TERM; mktemp; sleep 100 & sleep 100", "did not finish in 0.2 seconds");
    assert_script_fails("exec >&- 2>&-; sleep 100", "did not finish");
}

TEST(no_shell_reads_the_command)
{
    setenv("INGOT_CC", arena_format(&test_arena, "true; touch %s", path_of("ran")), 1);
    assert_fails("1", 0, "cannot start the C compiler");
    write_text(path_of("compiler"), arena_format(&test_arena, "touch %s\n", path_of("ran")));
    assert_int_equal(chmod(path_of("compiler"), 0700), 0);
    setenv("INGOT_CC", path_of("compiler"), 1);
    assert_fails("1", 0, "Exec format error");
    assert_int_not_equal(access(path_of("ran"), F_OK), 0);
}

TEST(paths_that_look_like_options_stay_paths)
{
    assert_int_equal(chdir(path_of("")), 0);
    setenv("TMPDIR", path_of("missing"), 1);
    const char *folders[] = {"-o", "@x", "\"$(y) ${LIB}'"};
    for (int i = 0; i < COUNT_OF(folders); i++) {
        setenv("INGOT_CACHE_DIR", folders[i], 1);
        assert_builds("1", 1, 0);
        assert_builds("1", 0, 1);
    }
    assert_int_equal(chdir("/"), 0);
}

// A shell would clear the signal mask by itself, so awk is the script's interpreter.
TEST(a_compiler_inherits_no_descriptor_or_signal_state)
{
    use_compiler_script("");
    write_text(path_of("compiler"),
               "#!/usr/bin/awk -f\n"
               "BEGIN { while ((getline <\"/proc/self/status\") > 0)\n"
               "            if (/^SigBlk/) print $2; else if (/^SigIgn/) print substr($2, 10)\n"
               "        print (getline <\"/proc/self/fd/50\"); exit 1 }\n");
    assert_int_equal(chmod(path_of("compiler"), 0700), 0);
    int file = open(path_of("compiler"), O_RDONLY);
    assert_int_equal(dup2(file, 50), 50);
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    signal(SIGPIPE, SIG_IGN);
    struct report report = build("1");
    signal(SIGPIPE, SIG_DFL);
    sigprocmask(SIG_SETMASK, &before, NULL);
    close(file);
    close(50);
    assert_mentions(report.result.failure, "status 1: 0000000000000000 0000000 -1");
}

TEST(a_host_may_ignore_its_children)
{
    signal(SIGCHLD, SIG_IGN);
    struct report good = build("1");
    use_compiler_script("cc \"$@\"; truncate -s 5000 \"$3\"; exit 1");
    struct report bad = build("2");
    signal(SIGCHLD, SIG_DFL);
    assert_int_equal(good.working, 1);
    assert_mentions(bad.result.failure, "not a whole shared library");
}

static int status_of(pid_t child)
{
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

// With no cache, the pipe from the compiler gets the first descriptors.
TEST(a_host_may_close_its_standard_streams)
{
    use_compiler_script("echo out && echo error >&2 && cat && cc \"$@\"");
    setenv("INGOT_CACHE_DIR", "/dev/null", 1);
    const unsigned closed_sets[] = {1, 3, 5, 7};
    for (int i = 0; i < COUNT_OF(closed_sets); i++) {
        pid_t child = fork();
        for (int stream = 0; stream < 3 && child == 0; stream++)
            if (closed_sets[i] >> stream & 1)
                close(stream);
        if (child == 0)
            _exit(build("1").working != 1);
        assert_int_equal(status_of(child), 0);
    }
}

TEST(an_interrupt_ends_the_host_once_it_has_cleaned_up)
{
    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    use_compiler_script("kill -INT $PPID; sleep 100");
    pid_t child = fork();
    if (child == 0) {
        signal(SIGINT, SIG_DFL);
        prctl(PR_SET_CHILD_SUBREAPER, 1);
        _exit(build("1").working);
    }
    int status = status_of(child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGINT);
    unsetenv("INGOT_CC");
    assert_builds("1", 1, 0);
}

static volatile sig_atomic_t interruptions;

static void count_interruption(int signal_number)
{
    interruptions += signal_number == SIGINT;
}

TEST(an_interrupt_that_the_host_handles_does_not_count_against_the_compiler)
{
    use_compiler_script("if mkdir once; then kill -INT $PPID $$; fi; cc \"$@\"");
    signal(SIGINT, count_interruption);
    struct report report = build("1");
    signal(SIGINT, SIG_DFL);
    assert_int_equal(interruptions, 1);
    assert_int_equal(report.working, 1);
    use_compiler_script("kill -INT $$");
    assert_fails("2", 0, "was ended by signal 2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_broken_compiler_gives_its_reason_and_is_not_remembered),
        IN_FOLDER(a_compiler_is_stopped_with_its_children),
        IN_FOLDER(no_shell_reads_the_command),
        IN_FOLDER(paths_that_look_like_options_stay_paths),
        IN_FOLDER(a_compiler_inherits_no_descriptor_or_signal_state),
        IN_FOLDER(a_host_may_ignore_its_children),
        IN_FOLDER(a_host_may_close_its_standard_streams),
        IN_FOLDER(an_interrupt_ends_the_host_once_it_has_cleaned_up),
        IN_FOLDER(an_interrupt_that_the_host_handles_does_not_count_against_the_compiler),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
