# SPDX-License-Identifier: GPL-2.0-or-later
# make install, in the three parts that make deb packages apart.

PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/.*define UNSKEW_VERSION "\(.*\)"/\1/p' user/base/base.h)

prefix := $(DESTDIR)$(PREFIX)
man_dir := $(prefix)/share/man/man1
doc_dir := $(prefix)/share/doc/unskew
lab_dir := $(prefix)/share/unskew
# DKMS looks in /usr/src only, but an install under a user's own prefix cannot write there.
DKMS_PREFIX ?= $(if $(filter /usr/local /usr/local/,$(PREFIX)),/usr,$(PREFIX))
dkms_dir := $(DESTDIR)$(DKMS_PREFIX)/src/unskew-$(VERSION)

manual := README.md $(wildcard $(addprefix Documentation/,*.md *.png walk-throughs/* examples/*))
module_files := Kbuild include/uapi/unskew.h $(filter-out %.mod.c,$(wildcard kmod/*.[ch]))
lab_programs := $(addprefix selftests/lab/,run gate setup perf build-module build-kernel guest/init)
lab_files := $(wildcard $(addprefix selftests/lab/,Makefile lab/*.py pmu/*.[ch] guest/*.c load/*.[ch] config/*))

# $(call copy_tree,MODE,FILES,DIRECTORY)
copy_tree = for file in $2; do install -D -m $1 $$file "$3/$$file" || exit; done

.PHONY: install install-tool install-dkms install-lab deb

install: install-tool install-dkms install-lab

install-tool: $(BUILD)/unskew
	install -D -t "$(prefix)/bin" $<
	install -D -m 644 -t "$(prefix)/include" include/uapi/unskew.h
	install -D -m 644 .packaging/completion.bash "$(prefix)/share/bash-completion/completions/unskew"
	@$(call copy_tree,644,$(manual),$(doc_dir))
	chmod 755 "$(doc_dir)/Documentation/examples/fp-unwinder"
	install -D -m 644 -t "$(man_dir)" Documentation/man/unskew.1
	.packaging/command-pages $< "$(man_dir)"

install-dkms:
	@$(call copy_tree,644,$(module_files),$(dkms_dir))
	sed 's/@VERSION@/$(VERSION)/' .packaging/dkms.conf >"$(dkms_dir)/dkms.conf"

# With -B, Python leaves nothing beside the installed files.
install-lab:
	@$(call copy_tree,644,$(module_files) $(lab_files),$(lab_dir))
	@$(call copy_tree,755,$(lab_programs),$(lab_dir))
	@cd "$(lab_dir)" && sed -i '1s|/usr/bin/env python3|/usr/bin/python3 -B|' $(lab_programs)
	install -d "$(prefix)/bin"
	ln -sf ../share/unskew/selftests/lab/run "$(prefix)/bin/unskew-lab"
	ln -sf ../share/unskew/selftests/lab/build-kernel "$(prefix)/bin/unskew-lab-kernel"
	ln -sf ../share/unskew/selftests/lab/perf "$(prefix)/bin/unskew-lab-perf"
	ln -sf ../share/unskew/selftests/lab/gate "$(prefix)/bin/unskew-lab-gate"
	install -D -m 644 -t "$(man_dir)" Documentation/man/unskew-lab.1
	ln -sf unskew-lab.1 "$(man_dir)/unskew-lab-perf.1"
	ln -sf unskew-lab.1 "$(man_dir)/unskew-lab-kernel.1"
	ln -sf unskew-lab.1 "$(man_dir)/unskew-lab-gate.1"

deb:
	selftests/install-packages deb
	$(MAKE) all
	.packaging/make-deb $(VERSION) $(BUILD)
