/* Describes a trigger's settings for people. */
#pragma once
#include "config/triggers.h"
#include "proto/common/base/buffer.h"

/* Such as "50 events within 1s where event == "Process/Start"". */
void trigger_append_condition(struct buffer *out, const struct trigger_spec *trigger);
/* Such as "saves 30s before and 5s after; cooldown 2m". */
void trigger_append_action(struct buffer *out, const struct trigger_spec *trigger);
