#include "proto/common/os/file.h"

#include "proto/common/base/utf.h"
#include "proto/common/os/clock.h"
#include "proto/common/os/security.h"
#include "proto/common/os/system.h"

#include <stdlib.h>

/* As on Linux, an open file can be read, written, renamed and removed by others. */
#define SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)
#define TRANSFER_MAX_BYTES (16 * MIB)
#define RENAME_TIMEOUT_NS (2 * NS_PER_S)
#define RENAME_RETRY_MS 20

struct file {
    HANDLE handle;
    char path[];
};

static HANDLE open_path(const char *path, DWORD access, SECURITY_ATTRIBUTES *security,
                        DWORD disposition, DWORD flags)
{
    wchar_t *wide = wide_path(path);
    if (!wide)
        return INVALID_HANDLE_VALUE;
    /* The path may name another user's pipe, whose server must not be able to impersonate us. */
    flags |= SECURITY_SQOS_PRESENT | SECURITY_IDENTIFICATION;
    HANDLE handle = CreateFileW(wide, access, SHARE_ALL, security, disposition, flags, NULL);
    DWORD code = GetLastError();
    free(wide);
    SetLastError(code);
    return handle;
}

/* `handle` comes straight from the call that opened it, so GetLastError is still valid. */
static struct file *wrap(HANDLE handle, const char *path, struct error *err)
{
    if (handle == INVALID_HANDLE_VALUE) {
        fail_last_error(err, "%s", path);
        if (path_kind(path) == PATH_FOLDER) /* Windows says only that access is denied */
            fail(err, STATUS_INVALID_ARGUMENT, "%s: this is a folder, not a file", path);
        return NULL;
    }
    size_t size = strlen(path) + 1;
    struct file *file = malloc(sizeof *file + size);
    if (!file) {
        CloseHandle(handle);
        fail_no_memory(err);
        return NULL;
    }
    file->handle = handle;
    memcpy(file->path, path, size);
    return file;
}

struct file *file_open(const char *path, struct error *err)
{
    struct file *file = wrap(open_path(path, GENERIC_READ, NULL, OPEN_EXISTING, 0), path, err);
    if (file && GetFileType(file->handle) != FILE_TYPE_DISK) {
        fail(err, STATUS_INVALID_ARGUMENT, "%s: this is a pipe or a device, not a file", path);
        file_close(file);
        return NULL;
    }
    return file;
}

struct file *file_create(const char *path, enum file_mode mode, bool is_private, struct error *err)
{
    static const DWORD dispositions[] = {[FILE_REPLACE] = CREATE_ALWAYS,
                                         [FILE_NEW] = CREATE_NEW,
                                         [FILE_APPEND] = OPEN_ALWAYS,
                                         [FILE_SECRET] = CREATE_NEW};
    SECURITY_ATTRIBUTES security = {.nLength = sizeof security};
    if (is_private && !security_describe("", &security, err))
        return NULL;
    DWORD access = mode == FILE_APPEND ? FILE_APPEND_DATA | SYNCHRONIZE : GENERIC_WRITE;
    struct file *file = wrap(open_path(path, access, &security, dispositions[mode], 0), path, err);
    LocalFree(security.lpSecurityDescriptor);
    if (!file && dispositions[mode] == CREATE_NEW && path_kind(path) != PATH_MISSING)
        fail_system(err, ERROR_FILE_EXISTS, "%s", path);
    return file;
}

struct file *file_create_temporary(const char *folder, struct error *err)
{
    uint64_t name;
    if (!system_random(&name, sizeof name, err))
        return NULL;
    struct buffer path = {0};
    buffer_printf(&path, "%s\\etwd-%016llx.tmp", folder, (unsigned long long)name);
    wchar_t *wide = *buffer_text(&path) ? wide_path(path.data) : NULL;
    buffer_release(&path);
    if (!wide) {
        fail_no_memory(err);
        return NULL;
    }
    /* It is shared with nobody. */
    DWORD flags = FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE | SECURITY_SQOS_PRESENT |
                  SECURITY_IDENTIFICATION;
    HANDLE handle =
        CreateFileW(wide, GENERIC_READ | GENERIC_WRITE, 0, NULL, CREATE_NEW, flags, NULL);
    if (handle == INVALID_HANDLE_VALUE)
        fail_last_error(err, "%s", folder);
    free(wide);
    return handle == INVALID_HANDLE_VALUE ? NULL : wrap(handle, folder, err);
}

void folder_for_temporaries(struct buffer *folder)
{
    wchar_t wide[MAX_PATH + 1];
    DWORD length = GetTempPathW(COUNT(wide), wide);
    char text[COUNT(wide) * UTF8_MAX_GROWTH];
    if (length && length < COUNT(wide)) /* it ends in a backslash */
        buffer_append(folder, text, utf8_from_utf16(text, wide, length - 1));
    else
        buffer_append_char(folder, '.');
}

struct file *file_standard_output(struct error *err)
{
    HANDLE copy;
    if (DuplicateHandle(GetCurrentProcess(), GetStdHandle(STD_OUTPUT_HANDLE), GetCurrentProcess(),
                        &copy, 0, FALSE, DUPLICATE_SAME_ACCESS))
        return wrap(copy, "standard output", err);
    fail_last_error(err, "standard output");
    return NULL;
}

void file_close(struct file *file)
{
    if (file)
        CloseHandle(file->handle);
    free(file);
}

uint64_t file_size(const struct file *file)
{
    LARGE_INTEGER size;
    return GetFileSizeEx(file->handle, &size) ? (uint64_t)size.QuadPart : 0;
}

bool file_read_at(struct file *file, uint64_t offset, void *bytes, size_t size, size_t *got,
                  struct error *err)
{
    DWORD count = 1;
    for (*got = 0; *got < size && count; *got += count) {
        uint64_t at = offset + *got;
        OVERLAPPED place = {.Offset = (DWORD)at, .OffsetHigh = (DWORD)(at >> 32)};
        DWORD wanted = (DWORD)MIN(size - *got, TRANSFER_MAX_BYTES);
        if (!ReadFile(file->handle, (char *)bytes + *got, wanted, &count, &place))
            return GetLastError() == ERROR_HANDLE_EOF ||
                   fail_last_error(err, "cannot read %s", file->path);
    }
    return true;
}

bool file_write(struct file *file, const void *bytes, size_t size, struct error *err)
{
    DWORD count;
    for (size_t done = 0; done < size; done += count)
        if (!WriteFile(file->handle, (const char *)bytes + done,
                       (DWORD)MIN(size - done, TRANSFER_MAX_BYTES), &count, NULL))
            return fail_last_error(err, "cannot write to %s", file->path);
    return true;
}

bool file_write_at(struct file *file, uint64_t offset, const void *bytes, size_t size,
                   struct error *err)
{
    if (!SetFilePointerEx(file->handle, (LARGE_INTEGER){.QuadPart = (LONGLONG)offset}, NULL,
                          FILE_BEGIN))
        return fail_last_error(err, "cannot write to %s", file->path);
    return file_write(file, bytes, size, err);
}

enum path_kind path_kind(const char *path)
{
    if (ascii_starts_with(path, PIPE_PREFIX)) /* opening it would use up a pipe instance */
        return PATH_OTHER;
    HANDLE handle =
        open_path(path, FILE_READ_ATTRIBUTES, NULL, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
    if (handle == INVALID_HANDLE_VALUE)
        return PATH_MISSING;
    BY_HANDLE_FILE_INFORMATION about;
    enum path_kind kind = PATH_OTHER;
    if (GetFileType(handle) == FILE_TYPE_DISK && GetFileInformationByHandle(handle, &about))
        kind = about.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? PATH_FOLDER : PATH_FILE;
    CloseHandle(handle);
    return kind;
}

/* `\name` and `C:name` count too: no folder can be put in front of them. */
bool path_is_absolute(const char *path)
{
    char drive = ascii_lower(path[0]);
    return path_is_separator(path[0]) || (drive >= 'a' && drive <= 'z' && path[1] == ':');
}

bool path_is_separator(char c)
{
    return c == '/' || c == '\\';
}

bool path_remove(const char *path, struct error *err)
{
    bool is_folder = path_kind(path) == PATH_FOLDER;
    wchar_t *wide = wide_path(path);
    bool ok = (wide && (is_folder ? RemoveDirectoryW(wide) : DeleteFileW(wide))) ||
              fail_last_error(err, "cannot remove %s", path);
    free(wide);
    return ok;
}

/* Virus scanners and indexers open a file as soon as it is closed. While they hold the source the
 * error is a sharing violation, and while they hold the target it is that access is denied. */
static bool move_with_retries(const wchar_t *from, const wchar_t *to)
{
    int64_t deadline_ns = clock_now_ns() + RENAME_TIMEOUT_NS;
    while (!MoveFileExW(from, to, MOVEFILE_REPLACE_EXISTING)) {
        DWORD code = GetLastError();
        bool may_be_held = code == ERROR_SHARING_VIOLATION || code == ERROR_ACCESS_DENIED;
        if (!may_be_held || clock_now_ns() >= deadline_ns) {
            SetLastError(code);
            return false;
        }
        Sleep(RENAME_RETRY_MS);
    }
    return true;
}

bool path_rename(const char *from, const char *to, struct error *err)
{
    wchar_t *wide_from = wide_path(from);
    wchar_t *wide_to = wide_path(to);
    bool ok = (wide_from && wide_to && move_with_retries(wide_from, wide_to)) ||
              fail_last_error(err, "cannot rename %s to %s", from, to);
    free(wide_from);
    free(wide_to);
    return ok;
}

static HANDLE find_first(const char *folder, WIN32_FIND_DATAW *entry, struct error *err)
{
    struct buffer pattern = {0};
    buffer_printf(&pattern, "%s\\*", folder);
    wchar_t *wide = wide_path(*folder ? buffer_text(&pattern) : "");
    HANDLE listing = wide ? FindFirstFileW(wide, entry) : INVALID_HANDLE_VALUE;
    if (listing == INVALID_HANDLE_VALUE)
        fail_last_error(err, "%s", folder);
    free(wide);
    buffer_release(&pattern);
    return listing;
}

bool folder_list(const char *folder,
                 bool (*visit)(void *context, const char *name, struct error *err), void *context,
                 struct error *err)
{
    WIN32_FIND_DATAW entry;
    HANDLE listing = find_first(folder, &entry, err);
    if (listing == INVALID_HANDLE_VALUE) /* an empty drive's root has no "." entry */
        return err->status == STATUS_NOT_FOUND && path_kind(folder) == PATH_FOLDER;
    bool ok = true;
    do {
        char name[MAX_PATH * UTF8_MAX_GROWTH];
        name[utf8_from_utf16(name, entry.cFileName, wcslen(entry.cFileName))] = '\0';
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            ok = visit(context, name, err);
    } while (ok && FindNextFileW(listing, &entry));
    if (ok && GetLastError() != ERROR_NO_MORE_FILES)
        ok = fail_last_error(err, "cannot list %s", folder);
    FindClose(listing);
    return ok;
}
