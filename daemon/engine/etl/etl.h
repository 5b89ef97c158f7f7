/* Reads an .etl file's records in time order, in memory that does not grow with the file. Damage is
 * not an error: every intact record is read, and losses are reported in time order between the
 * records. One thread. The calls go in this order:
 *
 *     etl_open, etl_prescan, then etl_peek and etl_take in turn
 */
#pragma once
#include "daemon/engine/etl/etl_prescan.h"

struct etl;

/* Reads only the logfile header. If the file is another known format, such as a 7-Zip archive, the
 * error names that format. */
struct etl *etl_open(const char *path, struct error *err);
/* The same for a file that is open already. It takes ownership of `handle` even if it fails. */
struct etl *etl_open_handle(struct file *handle, const char *name, struct error *err);
void etl_close(struct etl *etl); /* accepts NULL */
const struct etl_file *etl_get_file(const struct etl *etl);

/* Runs the prescan, which passes every record except compact switches to `observer`, in file order.
 * Call it once. The result lasts as long as `etl`. NULL: a read failed, or memory ran out. */
const struct etl_prescan *etl_prescan(struct etl *etl, const struct prescan_observer *observer,
                                      struct error *err);
const struct etl_prescan *etl_get_prescan(const struct etl *etl);
/* Adds a gap that comes after all the file's own. False: out of memory. */
bool etl_add_final_gap(struct etl *etl, struct gap gap);
/* From now on, the context switches outside these times are ETL_NOTHING. */
void etl_limit_switches(struct etl *etl, int64_t from_ticks, int64_t until_ticks);
void etl_rewind(struct etl *etl);
/* From the next rewind on, each record that holds compact switches is an item too. The other items
 * keep their order. */
void etl_give_switch_batches(struct etl *etl);

/* Gives the time of the next item. False: the end of the file, or a failure, which is then in
 * `etl_get_file(etl)->failure`. */
bool etl_peek(struct etl *etl, int64_t *ticks);

enum etl_item {
    ETL_RECORD,       /* it lasts until the next peek */
    ETL_SWITCH_BATCH, /* likewise */
    ETL_LOSS,         /* it lasts as long as `etl` */
    ETL_NOTHING, /* a switch that is left out; or a damaged record, whose loss is another item */
};

/* Takes the item of the last peek. */
enum etl_item etl_take(struct etl *etl, struct record *record, const struct loss **loss);
/* Passes over the records before that time, much faster than taking them, and returns how many
 * were ETL_RECORD. Their losses are still given. Peek again after it. */
uint64_t etl_skip(struct etl *etl, int64_t until_ticks);
