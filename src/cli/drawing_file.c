// Writes a drawing, through Graphviz's dot when a picture is wanted.
#include "drawing_file.h"

#include <errno.h>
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

// Closes `source`. The path of the picture is never among dot's arguments, so it cannot be taken for an
// option.
static FILE *render(FILE *source, enum drawing_format format)
{
    FILE *picture = temporary_file("");
    char *words[] = {"dot", "-T", (char *)endings[format], NULL};
    posix_spawn_file_actions_t files;
    pid_t process = 0;
    int status = 0;
    int problem = posix_spawn_file_actions_init(&files)
                      ?: posix_spawn_file_actions_adddup2(&files, fileno(source), STDIN_FILENO)
                      ?: posix_spawn_file_actions_adddup2(&files, fileno(picture), STDOUT_FILENO)
                      ?: posix_spawnp(&process, words[0], &files, NULL, words, environ);
    if (problem)
        stop(EXIT_BAD_DATA,
             "a .%s needs Graphviz's 'dot', which cannot be started: %s; install graphviz, or write a .dot "
             "file",
             endings[format], strerror(problem));
    posix_spawn_file_actions_destroy(&files);
    if (waitpid(process, &status, 0) < 0 || !WIFEXITED(status) || WEXITSTATUS(status) != 0)
        stop(EXIT_BAD_DATA, "Graphviz's 'dot' failed; --fold or --around gives it a smaller graph");
    fclose(source);
    rewind(picture);
    return picture;
}

void save_drawing(const char *path, const char *text)
{
    enum drawing_format format = drawing_format_of(path);
    FILE *picture = format >= FORMAT_SVG ? render(temporary_file(text), format) : NULL;
    FILE *file = fopen(path, "wb");
    bool written = file && (picture || fputs(text, file) != EOF);
    char block[BUFSIZ];
    for (size_t size; written && picture && (size = fread(block, 1, sizeof block, picture));)
        written = fwrite(block, 1, size, file) == size;
    if (!written || fclose(file) != 0)
        stop(EXIT_BAD_DATA, "cannot write '%s': %s", path, strerror(errno));
    if (picture)
        fclose(picture);
}
