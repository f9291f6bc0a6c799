# SPDX-License-Identifier: GPL-2.0-or-later
# How the tool, and the tests that link to it, are compiled.
#
#   BUILD=DIR    build there; a relative path starts at the top of the checkout
#   V=1          show each command
#   WERROR=1     make warnings errors

USER_DIR := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
USER_PACKAGES := glib-2.0 libdw libelf libzstd liblzma zlib json-c

# The tests and the lab find what was built by this variable.
BUILD ?= $(or $(UNSKEW_BUILD),build)
export UNSKEW_BUILD := $(abspath $(if $(filter /%,$(BUILD)),,$(USER_DIR)/../)$(BUILD))
ifneq ($(filter $(UNSKEW_BUILD:/=)/%,$(abspath $(USER_DIR)/flags.mk)),)
$(error BUILD=$(BUILD) holds the sources, which make clean would remove; name another directory)
endif

# $(call step,NAME,FILE) goes in front of a command, and shows one short line in its place.
Q := $(if $(filter 1,$(V)),,@)
silent := $(findstring s,$(firstword -$(MAKEFLAGS)))
step = $(Q)$(if $(Q),$(if $(silent),,printf '  %-7s %s\n' $1 $2; ))

PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra $(if $(filter 1,$(WERROR)),-Werror)
USER_CFLAGS = -std=gnu11 -pthread -D_GNU_SOURCE $(WARNINGS) -Wshadow -Wmissing-prototypes \
	-I$(USER_DIR) -I$(USER_DIR)/../include \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(USER_PACKAGES))) $(CPPFLAGS) $(CFLAGS)
USER_LIBS = $(LDFLAGS) $(shell $(PKG_CONFIG) --libs $(USER_PACKAGES)) -lZydis -lipt -liberty -lm -pthread
