/* Parses and formats human-readable numbers, sizes and durations. */
#pragma once
#include "proto/common/base/error.h"

/* Decimal or 0x hexadecimal, exact up to 2^64 - 1. */
bool number_parse(const char *text, uint64_t *number, struct error *err);
/* "4096", "64 MB", "1.5GiB". KB, MB and GB mean KiB, MiB and GiB, as they do in Windows. */
bool size_parse(const char *text, uint64_t *bytes, struct error *err);
/* "20ms", "1.5 s", "90 minutes", "1h30m", "14d". Only 0 needs no unit. */
bool duration_parse(const char *text, int64_t *ns, struct error *err);

struct unit_text {
    char text[32];
};

struct unit_text size_format(uint64_t bytes);  /* "16MiB", "1.5GiB" */
struct unit_text duration_format(int64_t ns);  /* "50ms", "17.2s" */
struct unit_text count_format(uint64_t count); /* "505,715" */
