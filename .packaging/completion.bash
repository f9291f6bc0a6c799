# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
# Commands and options come from --help. All else completes as a file's name.

_unskew() {
	local current=$2 previous=$3 words=

	# Bash makes a word of the = in --option=value.
	[ "$previous" != = ] || previous=${COMP_WORDS[COMP_CWORD - 2]}=
	[ "${COMP_WORDS[COMP_CWORD]}" != = ] || previous+="="

	if [ "$COMP_CWORD" = 1 ] || [ "$COMP_CWORD $previous" = "2 help" ]; then
		words=$("$1" --help | sed -n 's/^  \([a-z]\+\).*/\1/p')
	elif [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
		[ "$previous" != -- ] || words=$(compgen -c -- "$current")
	elif [[ $current == -* ]]; then
		words=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null |
			sed -n 's/^ \+\(-., \)\?\(--[a-z-]\+\).*/\2/p')
	else
		case ${previous%=} in
		--stacks) words="best naive pmi splice pebs fp lbr pt kernel orc sframe" ;;
		--to) words="folded perf timeline" ;;
		--lbr) words="any call-stack" ;;
		--call-graph) [ "${COMP_WORDS[1]}" = report ] || words="dwarf fp lbr" ;;
		--only) words="kernel user" ;;
		--pt-timing) words="tsc mtc cyc" ;;
		--pt) [ "$previous" = --pt ] || words="full snapshot" ;;
		esac
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _unskew unskew
