/* Compresses to the plain LZ77 "Xpress" format of MS-XCA, which xpress.h expands. */
#pragma once
#include "proto/common/base/buffer.h"

/* Appends one whole stream. */
void xpress_compress(const uint8_t *bytes, size_t size, struct buffer *out);
