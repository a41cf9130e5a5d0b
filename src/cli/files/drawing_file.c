// Writes a drawing, through Graphviz's dot when a picture is wanted.
#include "files/drawing_file.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *const endings[] = {
    [FORMAT_DOT] = "dot", [FORMAT_TEXT] = "txt", [FORMAT_SVG] = "svg", [FORMAT_PNG] = "png"};

enum drawing_format drawing_format_of(const char *path)
{
    const char *period = strrchr(path, '.');
    for (size_t i = 0; period && i < COUNT_OF(endings); i++)
        if (strcasecmp(period + 1, endings[i]) == 0)
            return (enum drawing_format)i;
    stop(EXIT_BAD_USAGE, "-o expects a name that ends in .dot, .svg, .png or .txt, but got '%s'", path);
}

static FILE *temporary_file(const char *text)
{
    FILE *file = tmpfile();
    if (!file || fputs(text, file) == EOF || fseek(file, 0, SEEK_SET) != 0)
        stop(EXIT_BAD_DATA, "cannot write a temporary file: %s", strerror(errno));
    return file;
}

// No path is among dot's arguments, so none can be taken for an option.
static pid_t start_dot(enum drawing_format format, int source, int picture, int messages)
{
    char *words[] = {"dot", "-T", (char *)endings[format], NULL};
    posix_spawn_file_actions_t files;
    pid_t process = 0;
    int problem = posix_spawn_file_actions_init(&files)
                      ?: posix_spawn_file_actions_adddup2(&files, source, STDIN_FILENO)
                      ?: posix_spawn_file_actions_adddup2(&files, picture, STDOUT_FILENO)
                      ?: posix_spawn_file_actions_adddup2(&files, messages, STDERR_FILENO)
                      ?: posix_spawnp(&process, words[0], &files, NULL, words, environ);
    if (problem)
        stop(EXIT_BAD_DATA,
             "a .%s needs Graphviz's 'dot', which cannot be started: %s; install graphviz, or write a .dot "
             "file",
             endings[format], strerror(problem));
    posix_spawn_file_actions_destroy(&files);
    return process;
}

static void copy_all(int descriptor, FILE *to)
{
    char block[BUFSIZ];
    for (ssize_t count; (count = TEMP_FAILURE_RETRY(read(descriptor, block, sizeof block)));)
        if (count < 0 || fwrite(block, (size_t)count, 1, to) != 1)
            stop(EXIT_BAD_DATA, "cannot take the picture from Graphviz's 'dot': %s", strerror(errno));
}

// They may quote the model's names.
static void relay_messages(FILE *messages)
{
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    rewind(messages);
    while (getline(&line, &capacity, messages) > 0)
        if (line[0] != '\n')
            note("dot: %.*s", (int)strcspn(line, "\n"), line);
}

// The picture comes through a pipe, so that a full disk cannot cut it short unnoticed.
static void render(const char *text, enum drawing_format format, FILE *picture)
{
    FILE *source = temporary_file(text), *messages = temporary_file("");
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        stop(EXIT_BAD_DATA, "cannot make a pipe: %s", strerror(errno));
    pid_t process = start_dot(format, fileno(source), ends[1], fileno(messages));
    close(ends[1]);
    copy_all(ends[0], picture);
    close(ends[0]);
    int status = 0;
    bool done = waitpid(process, &status, 0) == process && WIFEXITED(status) && WEXITSTATUS(status) == 0;
    relay_messages(messages);
    if (!done)
        stop(EXIT_BAD_DATA, "Graphviz's 'dot' failed; --fold or --around gives it a smaller graph");
    fclose(messages);
    fclose(source);
}

void save_drawing(const char *path, const char *text)
{
    enum drawing_format format = drawing_format_of(path);
    if (format == FORMAT_DOT || format == FORMAT_TEXT) {
        check(ingot_file_write(path, text, strlen(text)));
        return;
    }
    struct text picture;
    render(text, format, text_start(&picture));
    AUTO_FREE char *bytes = text_finish(&picture);
    check(ingot_file_write(path, bytes, picture.length));
}
