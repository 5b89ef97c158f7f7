/* Adds to this machine's records what `xperf -merge` would, so that they can be read elsewhere: the
 * drive letters, each image's identity, and the schemas that are installed here. It reads the
 * images' files and asks TDH, so it may block for a long time. One thread. */
#pragma once
#include "daemon/engine/cut/cut_request.h"

struct record_supplement *merger_create(void); /* NULL: out of memory */
