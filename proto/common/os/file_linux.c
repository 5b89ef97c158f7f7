#include "proto/common/os/file.h"

#include "proto/common/os/system.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct file {
    int descriptor;
    char path[];
};

/* `descriptor` comes straight from the call that opened it, so errno is still valid. */
static struct file *wrap(int descriptor, const char *path, struct error *err)
{
    if (descriptor < 0) {
        fail_system(err, errno, "%s", path);
        return NULL;
    }
    size_t size = strlen(path) + 1;
    struct file *file = malloc(sizeof *file + size);
    if (!file) {
        close(descriptor);
        fail_no_memory(err);
        return NULL;
    }
    file->descriptor = descriptor;
    memcpy(file->path, path, size);
    return file;
}

struct file *file_open(const char *path, struct error *err)
{
    /* Without O_NONBLOCK, opening a FIFO would wait for its writer. */
    struct file *file = wrap(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), path, err);
    struct stat about;
    if (file && fstat(file->descriptor, &about) == 0 && !S_ISREG(about.st_mode)) {
        fail(err, STATUS_INVALID_ARGUMENT, "%s: this is %s, not a file", path,
             S_ISDIR(about.st_mode) ? "a folder" : "a pipe or a device");
        file_close(file);
        return NULL;
    }
    return file;
}

struct file *file_create(const char *path, enum file_mode mode, bool is_private, struct error *err)
{
    int flags = mode == FILE_REPLACE ? O_TRUNC : mode == FILE_APPEND ? O_APPEND : O_EXCL;
    mode_t rights = !is_private ? 0666 : mode == FILE_SECRET ? 0600 : 0640;
    return wrap(open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, rights), path, err);
}

struct file *file_create_temporary(const char *folder, struct error *err)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s/etwd-XXXXXX", folder);
    struct file *file = NULL;
    if (!*buffer_text(&path)) {
        fail_no_memory(err);
    } else {
        int descriptor = mkostemp(path.data, O_CLOEXEC);
        if (descriptor >= 0)
            unlink(path.data);
        file = wrap(descriptor, folder, err);
    }
    buffer_release(&path);
    return file;
}

void folder_for_temporaries(struct buffer *folder)
{
    if (!system_environment("TMPDIR", folder))
        buffer_append_text(folder, "/tmp");
}

struct file *file_standard_output(struct error *err)
{
    return wrap(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3), "standard output", err);
}

void file_close(struct file *file)
{
    if (file)
        close(file->descriptor);
    free(file);
}

uint64_t file_size(const struct file *file)
{
    struct stat about;
    return fstat(file->descriptor, &about) == 0 ? (uint64_t)about.st_size : 0;
}

bool file_read_at(struct file *file, uint64_t offset, void *bytes, size_t size, size_t *got,
                  struct error *err)
{
    for (*got = 0; *got < size;) {
        ssize_t count =
            pread(file->descriptor, (char *)bytes + *got, size - *got, (off_t)(offset + *got));
        if (count == 0)
            break;
        if (count > 0)
            *got += (size_t)count;
        else if (errno != EINTR)
            return fail_system(err, errno, "cannot read %s", file->path);
    }
    return true;
}

bool file_write(struct file *file, const void *bytes, size_t size, struct error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(file->descriptor, (const char *)bytes + done, size - done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return fail_system(err, errno, "cannot write to %s", file->path);
    }
    return true;
}

bool file_write_at(struct file *file, uint64_t offset, const void *bytes, size_t size,
                   struct error *err)
{
    if (lseek(file->descriptor, (off_t)offset, SEEK_SET) < 0)
        return fail_system(err, errno, "cannot write to %s", file->path);
    return file_write(file, bytes, size, err);
}

enum path_kind path_kind(const char *path)
{
    struct stat about;
    if (stat(path, &about) != 0)
        return PATH_MISSING;
    return S_ISREG(about.st_mode) ? PATH_FILE : S_ISDIR(about.st_mode) ? PATH_FOLDER : PATH_OTHER;
}

bool path_is_absolute(const char *path)
{
    return path[0] == '/';
}

bool path_is_separator(char c)
{
    return c == '/';
}

bool path_remove(const char *path, struct error *err)
{
    return remove(path) == 0 || fail_system(err, errno, "cannot remove %s", path);
}

bool path_rename(const char *from, const char *to, struct error *err)
{
    return rename(from, to) == 0 || fail_system(err, errno, "cannot rename %s to %s", from, to);
}

bool folder_list(const char *folder,
                 bool (*visit)(void *context, const char *name, struct error *err), void *context,
                 struct error *err)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return fail_system(err, errno, "%s", folder);
    bool ok = true;
    for (struct dirent *entry; ok && (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            ok = visit(context, entry->d_name, err);
    closedir(listing);
    return ok;
}
