/* The command-line options that several commands share, and helpers that read their values. */
#pragma once
#include "clients/etwctl/common/command.h"

extern const struct option socket_option;
extern const struct option schemas_option;

/* For the commands that read events. */
extern const struct option event_option;
extern const struct option where_option;
extern const struct option count_option;
extern const struct option recorded_state_option;
extern const struct option event_format_option;
extern const struct option output_option;
const char *output_path(const struct arguments *arguments); /* NULL for standard output */
const struct format *output_format(const struct arguments *arguments);

/* For the commands that print a report, as text or JSON. */
extern const struct option report_format_option;
bool wants_json(const struct arguments *arguments);

/* Fails, with the option's name and then `why`, if any of a list that ends with NULL was given. */
bool refuse_options(const struct arguments *arguments, const struct option *const *options,
                    const char *why, struct error *err);

#define ETL_FORMAT "etl"
/* An .etl is made of records and not of events, so it is no format, and etl_output.h writes it. */
bool output_is_etl(const struct arguments *arguments);
