// SPDX-License-Identifier: GPL-2.0-only
#include <Zydis/Zydis.h>
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "child.h"

#define OPCODE_INT3 0xcc
#define SYSCALL_STOP (SIGTRAP | 0x80)

/* Returns the number of the system call that it is in, if any. */
static u64 read_regs(struct child *child)
{
	struct user_regs_struct raw;

	if (ptrace(PTRACE_GETREGS, child->pid, 0, &raw))
		err(2, "cannot read the child's registers");
	child->regs = (struct regs){
		{ raw.rax, raw.rdx, raw.rcx, raw.rbx, raw.rsi, raw.rdi, raw.rbp, raw.rsp, raw.r8,
		  raw.r9, raw.r10, raw.r11, raw.r12, raw.r13, raw.r14, raw.r15, raw.rip },
		GENERAL_REGS | BIT(REG_IP),
	};
	return raw.orig_rax;
}

/* Returns the signal that has stopped it, or 0 if it has exited. */
static int resume(struct child *child, enum __ptrace_request request, int signal)
{
	int status;

	if (ptrace(request, child->pid, 0, signal) || waitpid(child->pid, &status, 0) < 0)
		err(2, "cannot resume the child");
	if (WIFSTOPPED(status))
		return WSTOPSIG(status);
	child->pid = 0;
	return 0;
}

static void skip_writes(struct child *child, int writes)
{
	int signal = 0;

	/* Each system call stops it twice. */
	for (int stops = 2 * writes; stops;) {
		signal = resume(child, PTRACE_SYSCALL, signal == SYSCALL_STOP ? 0 : signal);
		if (!signal)
			errx(2, "the program wrote fewer than %d times; lower --after-writes",
			     writes);
		stops -= signal == SYSCALL_STOP && read_regs(child) == SYS_write;
	}
}

/* The loader takes longer to step through than most programs, and leaves no frame behind. */
static void skip_loader(struct child *child)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/auxv", child->pid);
	g_autofree Elf64_auxv_t *vector = NULL;
	const Elf64_auxv_t *entry;
	u64 code;

	if (!g_file_get_contents(path, (char **)&vector, NULL, NULL))
		errx(2, "cannot read %s", path);
	for (entry = vector; entry->a_type != AT_ENTRY;)
		entry++;
	code = child_word(child, entry->a_un.a_val);
	if (ptrace(PTRACE_POKETEXT, child->pid, entry->a_un.a_val,
		   (code & ~0xffUL) | OPCODE_INT3) ||
	    resume(child, PTRACE_CONT, 0) != SIGTRAP ||
	    ptrace(PTRACE_POKETEXT, child->pid, entry->a_un.a_val, code) ||
	    ptrace(PTRACE_POKEUSER, child->pid, offsetof(struct user, regs.rip), entry->a_un.a_val))
		errx(2, "the program did not reach its entry point");
}

void child_start(struct child *child, char **argv, bool with_loader, int writes)
{
	int status;

	*child = (struct child){ .pid = fork(), .remapped = true };
	if (!child->pid) {
		/* Every run has the same addresses and the same environment. */
		personality(ADDR_NO_RANDOMIZE);
		dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
		if (!ptrace(PTRACE_TRACEME, 0, 0, 0))
			execvpe(argv[0], argv,
				(char *[]){ "PYTHONHASHSEED=0",
					    with_loader ? NULL : "LD_BIND_NOW=1", NULL });
		err(2, "cannot trace %s", argv[0]);
	}
	if (child->pid < 0 || waitpid(child->pid, &status, 0) < 0 || !WIFSTOPPED(status))
		errx(2, "the program did not start");
	ptrace(PTRACE_SETOPTIONS, child->pid, 0, PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD);
	if (!with_loader)
		skip_loader(child);
	skip_writes(child, writes);
	read_regs(child);
}

void child_kill(struct child *child)
{
	if (child->pid && !kill(child->pid, SIGKILL))
		waitpid(child->pid, NULL, 0);
}

size_t child_read(const struct child *child, u64 address, void *buffer, size_t size)
{
	struct iovec here = { buffer, size }, there = { (void *)address, size };
	ssize_t count = process_vm_readv(child->pid, &here, 1, &there, 1, 0);

	return MAX(count, 0);
}

u64 child_word(const struct child *child, u64 address)
{
	u64 word = 0;

	child_read(child, address, &word, sizeof(word));
	return word;
}

/* The truth must not share the decoder's idea of an instruction, so this asks Zydis itself. */
static enum motion motion_of(const struct child *child, const ZydisDecodedInstruction *insn,
			     const ZydisDecodedOperand *first)
{
	const u64 pause_lfence = 0xe8ae0f90f3;
	bool direct = first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;

	switch (insn->mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
		return direct && (!first->imm.value.s ||
				  child_word(child, child->behind) % BIT(40) == pause_lfence) ?
			       MOTION_THUNK_CALL :
			       MOTION_CALL;
	case ZYDIS_MNEMONIC_RET:
		return MOTION_RETURN;
	case ZYDIS_MNEMONIC_JMP:
		return direct ? MOTION_JUMP : MOTION_INDIRECT_JUMP;
	case ZYDIS_MNEMONIC_SYSCALL:
		return child->regs.value[REG_AX] == SYS_rt_sigreturn ? MOTION_SIGRETURN :
								       MOTION_SYSCALL;
	case ZYDIS_MNEMONIC_CMP:
	case ZYDIS_MNEMONIC_TEST:
		return MOTION_COMPARE;
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_XCHG:
		return first[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE &&
				       first->type == ZYDIS_OPERAND_TYPE_REGISTER &&
				       first->reg.value == ZYDIS_REGISTER_RSP ?
			       MOTION_LOAD_SP :
			       MOTION_PLAIN;
	default:
		return insn->meta.category == ZYDIS_CATEGORY_COND_BR ? MOTION_BRANCH : MOTION_PLAIN;
	}
}

static void decode(struct child *child)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	u8 code[ZYDIS_MAX_INSTRUCTION_LENGTH];
	ZydisDecodedInstruction insn;
	ZydisDecoder decoder;

	child->from = child->regs.value[REG_IP];
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code,
						 child_read(child, child->from, code, sizeof(code)),
						 &insn, operands)))
		errx(2, "no instruction at %#" PRIx64, child->from);
	child->behind = child->from + insn.length;
	child->motion = motion_of(child, &insn, &operands[0]);
}

static bool has_handler(const struct child *child, int signal)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/status", child->pid);
	g_autofree char *status = NULL;

	return g_file_get_contents(path, &status, NULL, NULL) &&
	       (g_ascii_strtoull(strstr(status, "SigCgt:") + strlen("SigCgt:"), NULL, 16) &
		BIT(signal - 1));
}

bool child_step(struct child *child)
{
	u64 number = child->regs.value[REG_AX];
	int signal = 0;

	decode(child);
	/* A signal stops it before the instruction. Passed on, it stops it again in the handler. */
	while ((signal = resume(child, PTRACE_SINGLESTEP, signal)) && signal != SIGTRAP)
		if (has_handler(child, signal))
			child->motion = MOTION_SIGNAL;
	if (!signal)
		return false;
	read_regs(child);
	child->remapped |= child->motion == MOTION_SYSCALL &&
			   (number == SYS_mmap || number == SYS_mprotect);
	return true;
}

void child_mappings(const struct child *child, GArray *mappings)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/maps", child->pid);
	g_autofree char *text = NULL;
	char *rest, *line;

	if (!g_file_get_contents(path, &text, NULL, NULL))
		errx(2, "cannot read %s", path);
	for (rest = text; (line = strsep(&rest, "\n"));) {
		struct mapping_record mapping = { 0 };
		char access[5];
		int name = 0;
		u64 end;

		if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %n",
			   &mapping.start, &end, access, &mapping.offset, &name) != 4 ||
		    access[2] != 'x' || is_kernel_address(end))
			continue;
		mapping.size = end - mapping.start;
		mapping.path = g_intern_string(line + name);
		g_array_append_val(mappings, mapping);
	}
}
