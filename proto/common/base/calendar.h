/* Formats and parses UTC times as ISO 8601 text, and converts FILETIMEs to Unix time. */
#pragma once
#include "proto/common/base/error.h"
#include "proto/common/base/macros.h"

#define TIME_TEXT_BYTES 31 /* "2026-03-01T09:30:00.576288200Z" and its NUL */

/* `seconds` count from 1970. Times outside the years 0 to 9999 are clamped. */
void calendar_format(int64_t seconds, uint32_t nanoseconds, char text[TIME_TEXT_BYTES]);
void calendar_format_ns(int64_t utc_ns, char text[TIME_TEXT_BYTES]);
/* For a file's name: "20260301T093000.576Z", with up to 9 decimals. Stored names rely on it. */
void calendar_format_for_name(int64_t utc_ns, int decimals, char text[TIME_TEXT_BYTES]);
void calendar_format_filetime(uint64_t filetime, char text[TIME_TEXT_BYTES]);

/* "2026-03-01T09:30:00.5Z", or as much of it as a date. A space may stand for the T. The time is
 * UTC unless it ends in an offset such as +02:00. `*step_ns` gets what its last digit is worth. */
bool calendar_parse(const char *text, int64_t *utc_ns, int64_t *step_ns, struct error *err);
/* The same, or a duration such as "2.5s" that counts from `first_utc_ns`, a trace's first event. */
bool calendar_parse_or_offset(const char *text, int64_t first_utc_ns, int64_t *utc_ns,
                              struct error *err);

/* Nanoseconds since 1970, clamped to what 64 bits hold: the years 1678 to 2262. */
int64_t filetime_to_utc_ns(uint64_t filetime);

/* A FILETIME counts 100 ns units from 1601. */
#define FILETIME_NS 100
#define FILETIME_HZ 10000000
#define SECONDS_FROM_1601_TO_1970 INT64_C(11644473600)
#define FILETIME_OF_1970 (SECONDS_FROM_1601_TO_1970 * FILETIME_HZ)
