/* Portable file and folder operations. Paths are UTF-8 on every OS, and errors name the path. */
#pragma once
#include "proto/common/base/buffer.h"
#include "proto/common/base/error.h"

struct file;

struct file *file_open(const char *path, struct error *err); /* a regular file, for reading */

enum file_mode {
    FILE_REPLACE,
    FILE_NEW,    /* fails with ALREADY_EXISTS if the path exists */
    FILE_APPEND, /* creates it if need be */
    FILE_SECRET, /* as FILE_NEW, and a private file is closed to its group too */
};

/* A private file is inaccessible to other users, whatever the umask. */
struct file *file_create(const char *path, enum file_mode mode, bool is_private, struct error *err);
/* An empty file in `folder`, to write and then to read. No other user can open it, and it is gone
 * once it is closed, even if the process is killed. */
struct file *file_create_temporary(const char *folder, struct error *err);
/* Appends the folder that the environment gives for temporary files. */
void folder_for_temporaries(struct buffer *folder);
struct file *file_standard_output(struct error *err); /* closing it leaves the stream open */
void file_close(struct file *file);                   /* accepts NULL */

uint64_t file_size(const struct file *file);
/* Reads up to `size` bytes. `*got` is less only at the end of the file. */
bool file_read_at(struct file *file, uint64_t offset, void *bytes, size_t size, size_t *got,
                  struct error *err);
/* Writes all the bytes. CANCELLED: the file is a pipe whose reader has closed it. */
bool file_write(struct file *file, const void *bytes, size_t size, struct error *err);

/* Overwrites bytes of a regular file. No file_write may follow. */
bool file_write_at(struct file *file, uint64_t offset, const void *bytes, size_t size,
                   struct error *err);

enum path_kind { PATH_MISSING, PATH_FILE, PATH_FOLDER, PATH_OTHER };
enum path_kind path_kind(const char *path); /* follows links */
bool path_is_absolute(const char *path);
bool path_is_separator(char c);
bool path_remove(const char *path, struct error *err); /* a file or an empty folder */
/* Replaces `to`, if it exists, in one step. On Windows it waits up to two seconds for another
 * program, such as a virus scanner, to let go of either file. */
bool path_rename(const char *from, const char *to, struct error *err);

/* Calls `visit` with each name in the folder, in no order, until it returns false. */
bool folder_list(const char *folder,
                 bool (*visit)(void *context, const char *name, struct error *err), void *context,
                 struct error *err);
