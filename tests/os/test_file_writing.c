// Saving a file that the user names.
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/file_writing.h"
#include "testing.h"

static char folder[] = "/tmp/ingot-test-XXXXXX";
static struct error problem;

static int enter_folder(void **state)
{
    (void)state;
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_folder(void **state)
{
    (void)state;
    error_clear(&problem);
    return rmdir(folder);
}

static int remove_files(void)
{
    int count = 0;
    DIR *listing = opendir(".");
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        count += unlink(entry->d_name) == 0;
    return listing && closedir(listing) == 0 ? count : -1;
}

static bool save(const char *path, const char *text)
{
    return file_save(path, &(struct bytes){text, strlen(text)}, 1, &problem);
}

static void assert_holds(int descriptor, const char *text)
{
    char found[64] = "";
    assert_int_equal(read(descriptor, found, sizeof found - 1), strlen(text));
    assert_string_equal(found, text);
    close(descriptor);
}

TEST(keeps_the_mode_and_the_link)
{
    struct stat status;
    assert_int_equal(symlink("file", "link"), 0);
    assert_true(save("link", "old"));
    assert_int_equal(chmod("file", 0640), 0);
    int reader = open("file", O_RDONLY);
    assert_true(save("link", "new"));
    assert_holds(reader, "old");
    assert_holds(open("file", O_RDONLY), "new");
    assert_true(stat("file", &status) == 0 && (status.st_mode & ALLPERMS) == 0640);
    assert_true(lstat("link", &status) == 0 && S_ISLNK(status.st_mode));
    assert_int_equal(remove_files(), 2);
}

TEST(a_failed_write_leaves_the_old_file)
{
    struct rlimit before;
    assert_true(save("file", "old"));
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, before.rlim_max});
    bool saved = save("file", "more than four bytes");
    setrlimit(RLIMIT_FSIZE, &before);
    assert_false(saved);
    assert_string_equal(error_message(&problem), "cannot write 'file': File too large");
    assert_holds(open("file", O_RDONLY), "old");
    assert_int_equal(remove_files(), 1);
}

TEST(a_staged_file_replaces_nothing_until_it_is_committed)
{
    struct staged_file kept = {0}, dropped = {0};
    assert_true(save("file", "old"));
    assert_true(file_stage(&kept, "file", &(struct bytes){"kept", 4}, 1, &problem));
    assert_true(file_stage(&dropped, "file", &(struct bytes){"dropped", 7}, 1, &problem));
    assert_holds(open("file", O_RDONLY), "old");
    assert_true(file_commit(&kept, &problem));
    file_discard(&kept);
    file_discard(&dropped);
    assert_holds(open("file", O_RDONLY), "kept");
    assert_int_equal(remove_files(), 1);
}

TEST(streams_are_written_to)
{
    assert_int_equal(mkfifo("pipe", 0600), 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    assert_true(save("pipe", "piped"));
    assert_holds(reader, "piped");

    char path[32];
    assert_true(save("log", "first, "));
    int log = open("log", O_RDWR);
    snprintf(path, sizeof path, "/dev/fd/%d", log);
    assert_true(save(path, "second"));
    assert_holds(log, "first, second");
    assert_int_equal(remove_files(), 2);
}

TEST(odd_names_are_saved_or_refused)
{
    char longest[NAME_MAX + 1] = "";
    assert_true(save(memset(longest, 'n', NAME_MAX), "text"));
    assert_false(save(".", "text"));
    assert_string_equal(error_message(&problem), "cannot write '.': Is a directory");
    assert_int_equal(symlink("loop", "loop"), 0);
    assert_false(save("loop", "text"));
    assert_int_equal(remove_files(), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_the_mode_and_the_link), cmocka_unit_test(a_failed_write_leaves_the_old_file),
        cmocka_unit_test(a_staged_file_replaces_nothing_until_it_is_committed),
        cmocka_unit_test(streams_are_written_to), cmocka_unit_test(odd_names_are_saved_or_refused)};
    return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
