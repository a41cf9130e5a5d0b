// Draws the line of progress, while a thread counts the photos for it.
#include "job/progress.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "job/photo_walk.h"

enum { BAR_WIDTH = 20 };
static const double seconds_between_draws = 0.1;

// A pipe can be read only once.
static bool can_count(const struct arguments *arguments)
{
    for (size_t i = 0; i < arguments->photo_count; i++) {
        const struct operand *operand = &arguments->photos[i];
        struct stat status;
        if (operand->kind == OPERAND_LIST && (strcmp(operand->path, "-") == 0 ||
                                              stat(operand->path, &status) != 0 || !S_ISREG(status.st_mode)))
            return false;
    }
    return true;
}

static void *count_photos(void *argument)
{
    struct progress *progress = argument;
    struct photo_walk walk = {.arguments = progress->arguments};
    size_t count = 0;
    for (char *path; !progress->over && (path = photo_walk_next(&walk, true)); free(path))
        count++;
    photo_walk_close(&walk);
    progress->total = count;
    return NULL;
}

void progress_start(struct progress *progress, const struct arguments *arguments)
{
    const char *terminal = getenv("TERM");
    progress->arguments = arguments;
    progress->start = seconds_now();
    progress->on_terminal = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    progress->is_counting = progress->on_terminal && can_count(arguments) &&
                            pthread_create(&progress->counter, NULL, count_photos, progress) == 0;
}

static void write_progress(FILE *stream, const struct progress *progress, double now)
{
    size_t total = progress->total, finished = progress->done + progress->resumed;
    double rate = (double)progress->done / (now - progress->start);
    bool has_total = total && total >= finished;
    if (has_total) {
        for (size_t i = 0; i < BAR_WIDTH; i++)
            fputc(i < finished * BAR_WIDTH / total ? '#' : '.', stream);
        fprintf(stream, " %zu of %zu", finished, total);
    } else {
        fprintf(stream, "%zu photos", finished);
    }
    if (progress->failed)
        fprintf(stream, ", %zu failed", progress->failed);
    fprintf(stream, ", %.1f a second", rate);
    long left = has_total && rate > 0 ? (long)((double)(total - finished) / rate) : -1;
    if (left >= 0)
        fprintf(stream, ", %ld:%02ld:%02ld left", left / 3600, left / 60 % 60, left % 60);
}

void progress_draw(struct progress *progress)
{
    double now = seconds_now();
    if (!progress->on_terminal || (is_status_shown() && now < progress->drawn_at + seconds_between_draws))
        return;
    struct text text;
    write_progress(text_start(&text), progress, now);
    AUTO_FREE char *line = text_finish(&text);
    show_status(line);
    progress->drawn_at = now;
}

void progress_end(struct progress *progress)
{
    erase_status();
    progress->over = true;
    if (progress->is_counting)
        pthread_join(progress->counter, NULL);
}
