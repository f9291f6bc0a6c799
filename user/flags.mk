# SPDX-License-Identifier: GPL-2.0-or-later
# How the tool, and the tests that link to it, are compiled.

USER_DIR := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
USER_PACKAGES := glib-2.0 libdw libelf libzstd liblzma zlib json-c

CFLAGS ?= -O2 -g
USER_CFLAGS = -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Werror -Wshadow -Wmissing-prototypes \
	-I$(USER_DIR) -I$(USER_DIR)/../include \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(USER_PACKAGES))) $(CPPFLAGS) $(CFLAGS)
USER_LIBS = $(LDFLAGS) $(shell pkg-config --libs $(USER_PACKAGES)) -lZydis -lipt -liberty -lm
