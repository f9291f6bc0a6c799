// SPDX-License-Identifier: GPL-2.0-only
/*
 * softpmu: a Skylake or Ice Lake PMU (counters, PEBS, 32-deep LBR, Intel PT) as
 * a TCG plugin for unpatched QEMU. Prototype; NOTES.md explains each trick.
 *
 * All state changes happen at the start of a translation block, the only place
 * where QEMU's lazy flags are consistent. When an event is due inside a block,
 * the block is cut there (see cut_block).
 */
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <x86intrin.h>
#include <qemu-plugin.h>

QEMU_PLUGIN_EXPORT int qemu_plugin_version = QEMU_PLUGIN_VERSION;

typedef uint64_t u64;
typedef uint32_t u32;
typedef uint8_t u8;
#define BIT(n) (1ULL << (n))
#define NEVER (~0ULL)
#define IS_KERNEL(a) ((a) >> 63)

enum { NGP = 8, NFIXED = 4, NCTR = NGP + NFIXED, NLBR = 32, MAXCPU = 16, DEPTH = 512 };
#define CTR_WRAP BIT(48)
#define ST_TOPA BIT(55)
#define ST_LBR_FROZEN BIT(58)
#define ST_CTR_FROZEN BIT(59)
#define ST_PEBS BIT(62)
#define LAPIC 0xfee00000ULL
#define CONTROL_LEAF 0x4fff0001u /* Linux probes 0x4000xx00 */

/* The first sixteen are in PEBS record order. */
enum { AX, BX, CX, DX, SI, DI, BP, SP, R8, IP = 16, FLAGS, CR3, FSBASE, NREG };
static const char *const reg_names[NREG] = {
    "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10",
    "r11", "r12", "r13", "r14", "r15", "rip", "eflags", "cr3", "fs_base" };

enum kind { PLAIN, JCC, JMP, CALL, IJMP, ICALL, RET, FAR, ASYNC };
enum hook { H_NONE, H_CPUID, H_RDMSR, H_WRMSR, H_RDPMC, H_RDTSC };
enum land { LAND_CUT, LAND_BLOCK };

/* Offsets only: one block can run at many virtual addresses. */
typedef struct { u8 *host; u32 n, kind; int32_t rel; uint16_t off[]; } Block;
typedef struct { u32 n; struct { u64 slot, ret; } f[DEPTH]; } Shadow;
typedef struct { _Atomic u64 wake; u64 want_tsc; } Score;
/* The state at an instruction boundary; sp is 0 while it is still in rsp. */
typedef struct { u64 pc, sp, flags; } Where;

typedef struct {
    unsigned index;
    struct qemu_plugin_register *reg[NREG];
    GByteArray *buf;
    bool on, faulted, in_kernel, in_rdpmc;
    _Atomic bool running; /* may be executing guest instructions; see stop_others */
    const Block *cur;
    u64 cur_pc, rng, ud_entry;
    enum hook post;
    enum kind last_kind;
    u32 post_ax, post_bx, post_cx, post_dx;
    Shadow *shadow;

    u64 ctr[NCTR], evtsel[NGP], fixed_ctrl, global_ctrl, status;
    u64 pebs_enable, pebs_cfg, ds_area, debugctl;
    u32 insn_ctrs[2], branch_ctrs[2]; /* running counters, by IS_KERNEL */
    u64 pmi_in, pmi_armed_at, pmi_pc;

    u64 lbr_select, lbr_tos, lbr_from[NLBR], lbr_to[NLBR], lbr_info[NLBR], lbr_at;

    struct {
        u64 ctl, status, base, mask, last_ip, since_psb, since_ovf, room;
        u64 ret[64];
        u32 ret_top, ret_n, tnt, staged, dropping;
        bool enabled, full_ip;
        u8 stage[2048 + 256];
    } pt;

    u64 insns[2], pebs, pmis, mislanded, cuts, uncut, deferred, tsc_seen;
} Cpu;

static Cpu cpus[MAXCPU];
static struct qemu_plugin_scoreboard *score;
static FILE *truth;
static u64 skid_min = 10, skid_max = 10, seed = 1, ovf_every;
static bool log_branches, icelake, irq_race;
static enum land land = LAND_CUT;
static int64_t tsc_offset = INT64_MIN;
static GHashTable *shadows;
static GPtrArray *blocks;
static GMutex lock;
/* The one place where guest code is patched right now; see cut_block. */
static struct { Cpu *_Atomic owner; u8 *_Atomic host; u64 va; u8 bytes[2]; } patch;
static __thread bool cutting;

/* ---- guest access ---- */

static Score *sc(Cpu *c) { return qemu_plugin_scoreboard_find(score, c->index); }

static u64 get(Cpu *c, int r)
{
    c->buf->len = 0;
    qemu_plugin_read_register(c->reg[r], c->buf);
    return r == FLAGS ? *(u32 *)c->buf->data : *(u64 *)c->buf->data;
}

static GByteArray *bytes(Cpu *c, const void *p, size_t n)
{
    c->buf->len = 0;
    return g_byte_array_append(c->buf, p, n);
}

static void set(Cpu *c, int r, u64 v) { qemu_plugin_write_register(c->reg[r], bytes(c, &v, 8)); }
static void set_pair(Cpu *c, u64 v) { set(c, AX, (u32)v); set(c, DX, v >> 32); }

static bool vread(Cpu *c, u64 a, void *p, size_t n)
{
    return qemu_plugin_read_memory_vaddr(a, c->buf, n) && memcpy(p, c->buf->data, n);
}

static bool vwrite(Cpu *c, u64 a, const void *p, size_t n)
{
    return qemu_plugin_write_memory_vaddr(a, bytes(c, p, n));
}

static u64 pread_n(Cpu *c, u64 a, size_t n)
{
    u64 v = 0;
    if (qemu_plugin_read_memory_hwaddr(a, c->buf, n) == QEMU_PLUGIN_HWADDR_OPERATION_OK)
        memcpy(&v, c->buf->data, n);
    return v;
}

static void pwrite_n(Cpu *c, u64 a, const void *p, size_t n)
{
    qemu_plugin_write_memory_hwaddr(a, bytes(c, p, n));
}

static u64 sp_at(Cpu *c, const Where *w) { return w->sp ? w->sp : get(c, SP); }
static u64 guest_tsc(void) { return __rdtsc() + tsc_offset; }
static u64 retired(Cpu *c) { return c->insns[0] + c->insns[1]; }

static u64 random64(Cpu *c)
{
    c->rng = c->rng * 6364136223846793005ULL + 1442695040888963407ULL;
    return c->rng >> 24;
}

/* ---- ground truth ---- */

static void shadow_select(Cpu *c)
{
    /* Bit 12 of CR3 is the KPTI half; the FS base tells threads apart. */
    gpointer key = (gpointer)((get(c, CR3) >> 13) * 0x9e3779b97f4a7c15ULL ^ get(c, FSBASE));
    g_mutex_lock(&lock);
    if (!(c->shadow = g_hash_table_lookup(shadows, key)))
        g_hash_table_insert(shadows, key, c->shadow = g_new0(Shadow, 1));
    g_mutex_unlock(&lock);
}

static void shadow_update(Shadow *s, bool call, u64 sp, u64 ret)
{
    while (s->n && s->f[s->n - 1].slot < sp + call)
        s->n--;
    if (call && s->n < DEPTH) {
        s->f[s->n].slot = sp;
        s->f[s->n++].ret = ret;
    }
}

/* tag cpu extra ip sp bp ax kind-of-last-instruction : return addresses, innermost first */
static void log_state(Cpu *c, char tag, u64 extra, const Where *w)
{
    if (!truth)
        return;
    flockfile(truth);
    fprintf(truth, "%c %u %lx %lx %lx %lx %lx %c :", tag, c->index, extra, w->pc,
            sp_at(c, w), get(c, BP), get(c, AX), "-jjcjcrf"[c->last_kind]);
    for (u32 i = c->shadow ? c->shadow->n : 0; i--;)
        fprintf(truth, " %lx", c->shadow->f[i].ret);
    fputc('\n', truth);
    funlockfile(truth);
}

/* ---- counters, PEBS, PMI ---- */

static u64 status_bit(int i) { return BIT(i < NGP ? i : 32 + i - NGP); }

static void recompute(Cpu *c)
{
    memset(c->insn_ctrs, 0, sizeof c->insn_ctrs);
    memset(c->branch_ctrs, 0, sizeof c->branch_ctrs);
    for (int i = 0; i < NCTR && !(c->status & ST_CTR_FROZEN); i++) {
        u32 *set = c->insn_ctrs;
        bool usr, os;
        if (!(c->global_ctrl & status_bit(i)))
            continue;
        if (i < NGP) {
            u8 event = c->evtsel[i];
            if (!(c->evtsel[i] & BIT(22)))
                continue;
            if (event == 0xc4)
                set = c->branch_ctrs;
            else if (event != 0x3c && event != 0xc0 && event != 0xc2)
                continue;
            usr = c->evtsel[i] & BIT(16);
            os = c->evtsel[i] & BIT(17);
        } else {
            os = c->fixed_ctrl >> 4 * (i - NGP) & 1;
            usr = c->fixed_ctrl >> 4 * (i - NGP) & 2;
        }
        set[0] |= usr << i;
        set[1] |= os << i;
    }
    c->on = c->insn_ctrs[0] || c->insn_ctrs[1] || c->branch_ctrs[0] || c->branch_ctrs[1] ||
            (c->debugctl & 1) || (c->pt.ctl & 1) || c->pmi_in != NEVER;
}

static void arm_pmi(Cpu *c, u64 bit)
{
    c->status |= bit;
    if (c->pmi_in == NEVER) {
        c->pmi_in = skid_min + random64(c) % (skid_max - skid_min + 1);
        c->pmi_armed_at = retired(c);
    }
}

/* Builds a format 3 or (Ice Lake) adaptive record; returns its length in words. */
static size_t pebs_record(Cpu *c, int i, u64 eventing_ip, const Where *w, u64 *r)
{
    static const u8 adaptive_order[8] = { AX, CX, DX, BX, SP, BP, SI, DI };
    bool adaptive = i < NGP ? c->evtsel[i] & BIT(34) : c->fixed_ctrl & BIT(32 + 4 * (i - NGP));
    u64 cfg = adaptive ? c->pebs_cfg : 0;
    size_t n = !icelake ? 0 : cfg & 1 ? 8 : 4;

    if (!icelake || (cfg & 2)) {
        r[n++] = w->sp ? w->flags : get(c, FLAGS);
        r[n++] = w->pc;
        for (int k = 0; k < 16; k++) {
            int reg = icelake && k < 8 ? adaptive_order[k] : k;
            r[n++] = reg == SP ? sp_at(c, w) : get(c, reg);
        }
    }
    if (!icelake) {
        r[18] = status_bit(i);
        r[22] = eventing_ip;
        r[24] = guest_tsc();
        return 25;
    }
    n += cfg & 4 ? 32 : 0; /* XMM registers, left zero */
    for (u64 k = 0; (cfg & 8) && k <= (cfg >> 24 & (NLBR - 1)); k++) {
        u64 at = (c->lbr_tos - k) % NLBR;
        r[n++] = c->lbr_from[at];
        r[n++] = c->lbr_to[at];
        r[n++] = c->lbr_info[at];
    }
    r[0] = (u64)n * 8 << 48 | cfg;
    r[1] = eventing_ip;
    r[2] = status_bit(i);
    r[3] = guest_tsc();
    return n;
}

static void pebs_assist(Cpu *c, int i, u64 eventing_ip, const Where *w)
{
    struct { u64 bts[4], base, index, max, threshold, reset[NCTR]; } ds;
    u64 record[8 + 18 + 32 + 3 * NLBR] = { 0 };
    size_t size = 8 * pebs_record(c, i, eventing_ip, w, record);

    if (!vread(c, c->ds_area, &ds, sizeof ds))
        return;
    c->ctr[i] = ds.reset[i] % CTR_WRAP;
    if (ds.index + size <= ds.max) {
        vwrite(c, ds.index, record, size);
        ds.index += size;
        vwrite(c, c->ds_area + offsetof(typeof(ds), index), &ds.index, 8);
        c->pebs++;
        log_state(c, 'P', eventing_ip, w);
    }
    if (ds.index >= ds.threshold)
        arm_pmi(c, ST_PEBS);
}

static void count(Cpu *c, u32 ctrs, u64 n, u64 last_ip, const Where *w)
{
    for (; ctrs; ctrs &= ctrs - 1) {
        int i = __builtin_ctz(ctrs);
        if ((c->ctr[i] += n) < CTR_WRAP)
            continue;
        if (w->sp && !irq_race) {
            /*
             * QEMU has already entered an interrupt handler here, so the PMI could only
             * land in it. Overflow on the next event instead.
             */
            c->ctr[i] = CTR_WRAP - 1;
            c->deferred++;
            continue;
        }
        c->ctr[i] -= CTR_WRAP;
        if ((i < NGP || icelake) && (c->pebs_enable & status_bit(i))) {
            pebs_assist(c, i, last_ip, w);
        } else if (i < NGP ? c->evtsel[i] & BIT(20) : c->fixed_ctrl >> 4 * (i - NGP) & 8) {
            log_state(c, 'O', last_ip, w);
            arm_pmi(c, status_bit(i));
        } else {
            c->status |= status_bit(i);
        }
    }
}

/* Does not return when it raises the interrupt. */
static void deliver_pmi(Cpu *c, const Where *w)
{
    u32 lvt = pread_n(c, LAPIC + 0x340, 4), masked = lvt | BIT(16), msi = lvt & 0x7ff;

    c->pmi_in = NEVER;
    if (!(c->status & ~(ST_LBR_FROZEN | ST_CTR_FROZEN)))
        return;
    if (lvt == masked) {
        c->pmi_in = 64;
        return;
    }
    if (c->debugctl & BIT(11))
        c->status |= ST_LBR_FROZEN;
    if (c->debugctl & BIT(12))
        c->status |= ST_CTR_FROZEN;
    recompute(c);
    log_state(c, 'N', retired(c) - c->pmi_armed_at, w);
    c->pmis++;
    c->pmi_pc = w->pc;
    pwrite_n(c, LAPIC + 0x340, &masked, 4);
    pwrite_n(c, LAPIC | pread_n(c, LAPIC + 0x20, 4) >> 24 << 12, &msi, 4);
    qemu_plugin_set_pc(w->pc);
}

/* ---- LBR ---- */

static void lbr_branch(Cpu *c, enum kind k, u64 from, u64 to, u64 next)
{
    static const u8 filter[] = { [JCC] = 2, [CALL] = 3, [ICALL] = 4, [RET] = 5,
                                 [IJMP] = 6, [JMP] = 7, [FAR] = 8, [ASYNC] = 8 };
    if ((c->status & ST_LBR_FROZEN) || (c->lbr_select & (BIT(filter[k]) | BIT(!IS_KERNEL(to)))))
        return;
    if (c->lbr_select & BIT(9)) {
        if (k == CALL && to == next)
            return;
        if (k == RET) {
            c->lbr_from[c->lbr_tos] = c->lbr_to[c->lbr_tos] = 0;
            c->lbr_tos = (c->lbr_tos - 1) % NLBR;
            return;
        }
    }
    c->lbr_tos = (c->lbr_tos + 1) % NLBR;
    c->lbr_from[c->lbr_tos] = from;
    c->lbr_to[c->lbr_tos] = to;
    c->lbr_info[c->lbr_tos] = MIN(retired(c) - c->lbr_at, 0xffff);
    c->lbr_at = retired(c);
}

/* ---- Intel PT ---- */

enum { TIP = 0x0d, TIP_PGE = 0x11, TIP_PGD = 0x01, FUP = 0x1d };
#define PT_STOPPED BIT(5)

static bool pt_running(Cpu *c) { return (c->pt.ctl & 1) && !(c->pt.status & PT_STOPPED); }

static bool pt_traces(Cpu *c, u64 ip)
{
    return pt_running(c) && (c->pt.ctl & BIT(13)) && (c->pt.ctl & BIT(IS_KERNEL(ip) ? 2 : 3));
}

/* Moves staged bytes to guest memory and learns the room left in the region. */
static void pt_drain(Cpu *c)
{
    u32 done = 0, hops = 0;
    while (pt_running(c)) {
        u64 off = c->pt.mask >> 32, idx = (u32)c->pt.mask >> 7;
        u64 entry = 0, start = c->pt.base, size = (idx + 1) << 7;
        bool topa = c->pt.ctl & BIT(8);
        if (topa) {
            entry = pread_n(c, c->pt.base + 8 * idx, 8);
            start = entry & 0x000ffffffffff000ULL;
            size = 4096ULL << (entry >> 6 & 15);
            if (entry & 1) {
                c->pt.base = start;
                c->pt.mask = 0x7f;
                if (++hops > 64)
                    c->pt.status |= BIT(4) | PT_STOPPED;
                continue;
            }
        }
        u64 n = MIN(c->pt.staged - done, size - off);
        if (n)
            pwrite_n(c, start + off, c->pt.stage + done, n);
        done += n;
        c->pt.mask += n << 32;
        if ((c->pt.room = size - off - n))
            break;
        if (entry & BIT(2))
            arm_pmi(c, ST_TOPA);
        if (entry & BIT(4))
            c->pt.status |= PT_STOPPED;
        else
            c->pt.mask = (idx + topa) << 7 | 0x7f;
    }
    c->pt.staged = 0;
}

static void pt_put(Cpu *c, u64 v, int n)
{
    memcpy(c->pt.stage + c->pt.staged, &v, 8);
    c->pt.staged += n;
    c->pt.since_psb += n;
    c->pt.since_ovf += n;
}

static void pt_flush_tnt(Cpu *c)
{
    if (c->pt.tnt > 1)
        pt_put(c, c->pt.tnt << 1, 1);
    c->pt.tnt = 1;
}

static void pt_tnt(Cpu *c, bool taken)
{
    if ((c->pt.tnt = c->pt.tnt << 1 | taken) >= 64)
        pt_flush_tnt(c);
}

static void pt_ip(Cpu *c, u8 type, u64 ip)
{
    u64 diff = c->pt.full_ip ? NEVER : ip ^ c->pt.last_ip;
    int form = diff >> 32 ? 3 : diff >> 16 ? 2 : 1;
    pt_flush_tnt(c);
    pt_put(c, type | form << 5 | ip << 8, 1 + 2 * form);
    c->pt.last_ip = ip;
    c->pt.full_ip = false;
}

static void pt_tsc(Cpu *c)
{
    if (c->pt.ctl & BIT(10))
        pt_put(c, 0x19 | guest_tsc() << 8, 8);
}

static void pt_psb(Cpu *c, u64 ip)
{
    pt_flush_tnt(c);
    pt_put(c, 0x8202820282028202ULL, 8);
    pt_put(c, 0x8202820282028202ULL, 8);
    pt_tsc(c);
    pt_put(c, 0x001e0302, 4); /* CBR */
    c->pt.full_ip = true;
    if (c->pt.enabled) {
        pt_put(c, 0x0199, 2); /* MODE.Exec, 64-bit */
        pt_ip(c, FUP, ip);
    }
    pt_put(c, 0x2302, 2); /* PSBEND */
    c->pt.since_psb = c->pt.ret_n = 0;
}

static void pt_enable(Cpu *c, u64 ip)
{
    pt_tsc(c);
    pt_put(c, 0x0199, 2);
    pt_ip(c, TIP_PGE, ip);
}

static void pt_branch(Cpu *c, enum kind k, u64 from, u64 to, u64 next)
{
    bool was = c->pt.enabled, now = c->pt.enabled = pt_traces(c, to);

    if (c->pt.dropping) {
        if (--c->pt.dropping)
            return;
        pt_put(c, 0xf302, 2); /* OVF */
        pt_tsc(c);
        c->pt.full_ip = true;
        c->pt.ret_n = c->pt.since_ovf = 0;
        if (now)
            pt_ip(c, FUP, to);
    } else if (!was) {
        if (!now)
            return;
        pt_enable(c, to);
    } else {
        bool compress = false;
        if (k == ASYNC)
            pt_ip(c, FUP, from);
        if (k == ICALL || (k == CALL && to != next)) {
            c->pt.ret[c->pt.ret_top++ % 64] = next;
            c->pt.ret_n = MIN(c->pt.ret_n + 1, 64);
        } else if (k == RET && c->pt.ret_n) {
            c->pt.ret_n--;
            compress = c->pt.ret[--c->pt.ret_top % 64] == to && !(c->pt.ctl & BIT(11));
        }
        if (!now) {
            pt_flush_tnt(c);
            pt_put(c, TIP_PGD, 1);
        } else if (k == JCC || compress) {
            pt_tnt(c, compress || to != next);
        } else if (k != JMP && k != CALL) {
            pt_ip(c, TIP, to);
        }
        if (c->pt.since_psb >= 2048ULL << (c->pt.ctl >> 24 & 15)) {
            pt_psb(c, to);
        } else if (ovf_every && now && c->pt.since_ovf >= ovf_every) {
            pt_flush_tnt(c);
            c->pt.dropping = 1 + random64(c) % 200;
        }
    }
    if (c->pt.staged >= MIN(c->pt.room, 2048))
        pt_drain(c);
}

static void pt_write_ctl(Cpu *c, u64 v, u64 pc)
{
    bool was_on = c->pt.ctl & 1;
    if (was_on && !(v & 1)) {
        if (c->pt.enabled && !c->pt.dropping) {
            pt_ip(c, FUP, pc);
            pt_put(c, TIP_PGD, 1);
        }
        pt_drain(c);
        c->pt.enabled = false;
    }
    c->pt.ctl = v;
    if (!was_on && (v & 1)) {
        c->pt.tnt = 1;
        pt_psb(c, pc);
        if ((c->pt.enabled = pt_traces(c, pc)) && !c->pt.dropping)
            pt_enable(c, pc);
        pt_drain(c);
    }
}

/* ---- MSRs and CPUID ---- */

static u64 *msr_cell(Cpu *c, u32 m)
{
    switch (m) {
    case 0x0c1 ... 0x0c1 + NGP - 1: return &c->ctr[m - 0x0c1];
    case 0x4c1 ... 0x4c1 + NGP - 1: return &c->ctr[m - 0x4c1];
    case 0x186 ... 0x186 + NGP - 1: return &c->evtsel[m - 0x186];
    case 0x309 ... 0x309 + NFIXED - 1: return &c->ctr[NGP + m - 0x309];
    case 0x680 ... 0x680 + NLBR - 1: return &c->lbr_from[m - 0x680];
    case 0x6c0 ... 0x6c0 + NLBR - 1: return &c->lbr_to[m - 0x6c0];
    case 0xdc0 ... 0xdc0 + NLBR - 1: return &c->lbr_info[m - 0xdc0];
    case 0x1c8: return &c->lbr_select;
    case 0x1c9: return &c->lbr_tos;
    case 0x1d9: return &c->debugctl;
    case 0x38d: return &c->fixed_ctrl;
    case 0x38e: return &c->status;
    case 0x38f: return &c->global_ctrl;
    case 0x3f1: return &c->pebs_enable;
    case 0x3f2: return &c->pebs_cfg;
    case 0x560: return &c->pt.base;
    case 0x561: return &c->pt.mask;
    case 0x570: return &c->pt.ctl;
    case 0x571: return &c->pt.status;
    case 0x600: return &c->ds_area;
    }
    return NULL;
}

static void finish_wrmsr(Cpu *c, u64 pc)
{
    u32 m = c->post_cx;
    u64 v = (u64)c->post_dx << 32 | c->post_ax, *cell = msr_cell(c, m);

    c->post = H_NONE;
    if (m == 0x390)
        c->status &= ~v;
    else if (m == 0x570)
        pt_write_ctl(c, v, pc);
    else if (cell >= c->ctr && cell < c->ctr + NCTR)
        *cell = (m < 0x100 ? (u64)(int32_t)v : v) % CTR_WRAP;
    else if (m != 0x38e)
        *cell = m == 0x1c9 ? v % NLBR : v;
    recompute(c);
}

static void finish_rdmsr(Cpu *c)
{
    u64 *cell = msr_cell(c, c->post_cx);
    if (cell)
        set_pair(c, *cell);
    else if (c->post_cx == 0x345) /* LBR 5, PEBS trap and registers, wide writes, PEBS format */
        set_pair(c, 5 | BIT(6) | BIT(7) | BIT(13) | (icelake ? 4 << 8 | BIT(14) : 3 << 8));
    else if (c->post_cx == 0x1a0) /* perfmon available, no BTS */
        set(c, AX, get(c, AX) | BIT(7) | BIT(11));
    else if (c->post_cx == 0xce) /* non-turbo ratio, as in CBR */
        set_pair(c, 0x1e << 8);
}

static void report(u64 mark)
{
    for (int i = 0; truth && i < qemu_plugin_num_vcpus(); i++) {
        Cpu *c = &cpus[i];
        fprintf(truth, "M %d %lu us=%ld user=%lu kernel=%lu pebs=%lu pmi=%lu mislanded=%lu cuts=%lu uncut=%lu deferred=%lu\n",
                i, mark, g_get_monotonic_time(), c->insns[0], c->insns[1], c->pebs,
                c->pmis, c->mislanded, c->cuts, c->uncut, c->deferred);
        fflush(truth);
    }
}

static void control(u32 op, u32 a, u32 b)
{
    switch (op) {
    case 4: report(a); break;
    case 1: skid_min = a; skid_max = MAX(a, b); break;
    case 2: ovf_every = a; break;
    case 3: log_branches = a; break;
    }
}

static void set_leaf(Cpu *c, u32 a, u32 b, u32 cx, u32 d)
{
    set(c, AX, a); set(c, BX, b); set(c, CX, cx); set(c, DX, d);
}

static void finish_cpuid(Cpu *c)
{
    switch (c->post_ax) {
    case 1: /* DTES64, PDCM, DS */
        set(c, CX, get(c, CX) | BIT(2) | BIT(15));
        set(c, DX, get(c, DX) | BIT(21));
        break;
    case 7:
        if (!c->post_cx)
            set(c, BX, get(c, BX) | BIT(25));
        break;
    case 0xa:
        if (icelake)
            set_leaf(c, 5 | 8 << 8 | 48 << 16 | 8 << 24, 0, 0xf, 4 | 48 << 5);
        else
            set_leaf(c, 4 | 4 << 8 | 48 << 16 | 7 << 24, 0, 0, 3 | 48 << 5);
        break;
    case 0x14: /* PSB periods; ToPA with many entries, single range */
        if (c->post_cx == 0)
            set_leaf(c, 1, BIT(1), 7, 0);
        else if (c->post_cx == 1)
            set_leaf(c, 0, 0x003f0001, 0, 0);
        break;
    case 0x80000007: /* invariant TSC */
        set(c, DX, get(c, DX) | BIT(8));
        break;
    case CONTROL_LEAF:
        control(c->post_cx, c->post_bx, c->post_dx);
        set(c, AX, 0x656e6f64u);
        break;
    }
}

/* QEMU has executed the instruction; overwrite its results. */
static void after_insn(unsigned v, void *unused)
{
    Cpu *c = &cpus[v];
    if (c->post == H_WRMSR)
        return;
    if (c->post == H_CPUID) {
        finish_cpuid(c);
    } else if (c->post == H_RDMSR) {
        finish_rdmsr(c);
    } else if (c->post == H_RDTSC) {
        int64_t d = (get(c, DX) << 32 | (u32)get(c, AX)) - __rdtsc();
        tsc_offset = MAX(tsc_offset, d);
        sc(c)->want_tsc = ++c->tsc_seen < 2000;
    }
    c->post = H_NONE;
}

static void before_insn(unsigned v, void *hook)
{
    Cpu *c = &cpus[v];
    enum hook h = (uintptr_t)hook;

    c->post_cx = get(c, CX);
    if (h == H_WRMSR && !msr_cell(c, c->post_cx) && c->post_cx != 0x390)
        return;
    c->post_ax = get(c, AX);
    c->post_bx = get(c, BX);
    c->post_dx = get(c, DX);
    if (h == H_RDPMC)
        c->in_rdpmc = IS_KERNEL(get(c, IP));
    else
        c->post = h;
    sc(c)->wake = 1;
}

/* TCG raises #UD for rdpmc. At the handler's door, take the exception back. */
static void undo_rdpmc_fault(Cpu *c)
{
    struct { u64 ip, cs, flags, sp; } f;
    uint16_t op;
    if (!vread(c, get(c, SP), &f, sizeof f) || (f.cs & 3) || !vread(c, f.ip, &op, 2) || op != 0x330f)
        return;
    u32 n = get(c, CX), i = n & BIT(30) ? NGP + (n & 0xff) : n;
    set_pair(c, i < NCTR ? c->ctr[i] : 0);
    set(c, SP, f.sp);
    set(c, FLAGS, f.flags & ~0x10cd5ULL); /* arithmetic flags and DF live elsewhere; drop RF */
    qemu_plugin_set_pc(f.ip + 2);
}

/* ---- execution ---- */

static void branch(Cpu *c, enum kind k, u64 from, u64 next, const Where *w)
{
    bool taken = k != JCC || w->pc != next;
    if (c->shadow && !IS_KERNEL(from) && (k == CALL || k == ICALL || k == RET))
        shadow_update(c->shadow, k != RET, sp_at(c, w), next);
    if (taken && (c->debugctl & 1))
        lbr_branch(c, k, from, w->pc, next);
    if (c->pt.ctl & 1)
        pt_branch(c, k, from, w->pc, next);
    if (log_branches && truth && taken && !IS_KERNEL(from | w->pc))
        fprintf(truth, "B %u %lx %lx\n", c->index, from, w->pc);
}

/* Accounts for the previous block, now that we know where it ended. */
static void retire(Cpu *c, const Where *w, bool fault)
{
    const Block *b = c->cur;
    u64 start = c->cur_pc, next = start + b->off[b->n], at = w->pc - start;
    bool direct = b->kind == JCC || b->kind == JMP || b->kind == CALL;
    u32 n = b->n;

    c->cur = NULL;
    /* Faults, rep prefixes and MMIO leave a block early. */
    if (at < b->off[n] && (fault || !(direct && w->pc == next + b->rel)))
        for (n = 0; b->off[n] < at; n++)
            ;
    if (!n)
        return;
    u64 last = start + b->off[n - 1];
    bool branched = n == b->n && b->kind != PLAIN;
    c->insns[IS_KERNEL(start)] += n;
    c->last_kind = branched ? b->kind : PLAIN;
    if (c->pmi_in != NEVER)
        c->pmi_in -= MIN(c->pmi_in, n);
    if (branched) {
        branch(c, b->kind, last, next, w);
        count(c, c->branch_ctrs[IS_KERNEL(start)], 1, last, w);
    }
    count(c, c->insn_ctrs[IS_KERNEL(start)], n, last, w);
}

static bool unpatch(Cpu *c)
{
    if (patch.owner != c)
        return false;
    vwrite(c, patch.va, patch.bytes, 2);
    patch.host = NULL;
    patch.owner = NULL;
    cutting = false;
    return true;
}

/*
 * No other vCPU may execute while a patch is in: it could read the patched bytes
 * (they are page cache or kernel text), or write bytes that unpatch then undoes.
 * The caller owns the patch, so each of them stops in wait_for_patch. This gives
 * up rather than wait long: that vCPU may itself be waiting for us inside QEMU.
 */
static bool stop_others(Cpu *c)
{
    for (int v = 0; v < qemu_plugin_num_vcpus(); v++) {
        if (&cpus[v] == c)
            continue;
        sc(&cpus[v])->wake = 1;
        for (int tries = 0; cpus[v].running; tries++) {
            if (tries == 200)
                return false;
            sc(&cpus[v])->wake = 1;
            sched_yield();
        }
    }
    return true;
}

/* Waits through QEMU's main loop, where requests from other threads are served. */
static void wait_for_patch(Cpu *c, u64 pc)
{
    c->running = true; /* before the test: stop_others does the two in the other order */
    if (!patch.owner)
        return;
    c->running = false;
    sched_yield();
    qemu_plugin_set_pc(pc);
}

static void on_idle(unsigned v, void *unused)
{
    sc(&cpus[v])->wake = 1; /* so that its next block passes wait_for_patch */
    cpus[v].running = false;
}

/*
 * Makes QEMU translate the block at pc again with "jmp ." at offset off. The
 * original bytes are back before it runs, so the jump only starts a new block.
 */
static void cut_block(Cpu *c, const Block *b, u64 pc, u64 off)
{
    Cpu *nobody = NULL;

    if (land == LAND_BLOCK || !b->host || ((pc + off) & 0xfff) == 0xfff) {
        c->uncut++;
        return;
    }
    if (atomic_compare_exchange_strong(&patch.owner, &nobody, c)) {
        patch.va = pc + off;
        if (!stop_others(c)) {
            patch.owner = NULL;
            qemu_plugin_set_pc(pc);
        }
        if (!vread(c, patch.va, patch.bytes, 2)) {
            patch.owner = NULL;
            c->uncut++;
            return;
        }
        patch.host = b->host + off;
        cutting = true;
        vwrite(c, patch.va, "\xeb\xfe", 2);
        c->cuts++;
    }
    qemu_plugin_set_pc(pc); /* or try again, when another vCPU has a patch in */
}

/* Translated across another vCPU's patch, so it must never run: rewrite a byte to drop it. */
static void on_torn_block(unsigned v, void *unused)
{
    Cpu *c = &cpus[v], *nobody = NULL;
    u64 pc = get(c, IP);
    u8 byte;

    unpatch(c);
    if (atomic_compare_exchange_strong(&patch.owner, &nobody, c)) {
        if (vread(c, pc, &byte, 1))
            vwrite(c, pc, &byte, 1);
        patch.owner = NULL;
    }
    qemu_plugin_set_pc(pc);
}

static void on_block(unsigned v, void *block)
{
    Cpu *c = &cpus[v];
    const Block *b = block;

    if (c->post)
        after_insn(v, NULL);
    bool just_cut = unpatch(c);
    Where w = { get(c, IP) };
    if (c->cur)
        retire(c, &w, false);
    if (c->post)
        finish_wrmsr(c, w.pc);
    if (w.pc == c->ud_entry)
        undo_rdpmc_fault(c);
    if (c->on) {
        if (c->in_kernel && !IS_KERNEL(w.pc) && truth)
            shadow_select(c);
        c->in_kernel = IS_KERNEL(w.pc);
        if (!c->pmi_in)
            deliver_pmi(c, &w);
    }
    /* After the PMI, because waiting lets other interrupts in. */
    if (!just_cut && (patch.owner || !c->running))
        wait_for_patch(c, w.pc);
    if (!c->on) {
        sc(c)->wake = 0;
        return;
    }

    u64 due = c->pmi_in;
    for (u32 m = c->insn_ctrs[c->in_kernel]; m; m &= m - 1)
        due = MIN(due, CTR_WRAP - c->ctr[__builtin_ctz(m)]);
    if (due < b->n && !just_cut)
        cut_block(c, b, w.pc, b->off[due]);
    c->cur = b->n ? b : NULL;
    c->cur_pc = w.pc;
}

/* An exception reports twice: when raised (stale pc), then when delivered. */
static void on_discon(unsigned v, enum qemu_plugin_discon_type type, u64 from, u64 to, void *unused)
{
    Cpu *c = &cpus[v];
    struct { u64 ip, cs, flags, sp; } f = { 0 };

    if (type == QEMU_PLUGIN_DISCON_EXCEPTION) {
        c->faulted = true;
        return;
    }
    bool fault = c->faulted, rdpmc = c->in_rdpmc;
    c->faulted = c->in_rdpmc = false;
    after_insn(v, NULL);
    unpatch(c);
    if (rdpmc)
        c->ud_entry = to;
    if (c->on) {
        vread(c, get(c, SP) | 8, &f, sizeof f); /* "| 8" skips an error code */
        if (c->cur)
            retire(c, &(Where){ from, f.sp, f.flags }, fault);
    }
    if (c->post)
        finish_wrmsr(c, from);
    c->mislanded += c->pmi_pc && c->pmi_pc != from;
    c->pmi_pc = 0;
    if (c->on && !rdpmc)
        branch(c, ASYNC, from, 0, &(Where){ to });
}

/* ---- translation ---- */

static enum kind classify(const u8 *p, size_t len, enum hook *hook, int32_t *rel)
{
    const u8 *end = p + len;
    *hook = H_NONE;
    while (p + 1 < end && ((*p & 0xf0) == 0x40 || memchr("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3", *p, 11)))
        p++;
    if (end - p >= 5)
        memcpy(rel, end - 4, 4);
    else
        *rel = (int8_t)end[-1];
    switch (p[0]) {
    case 0x70 ... 0x7f: case 0xe0 ... 0xe3: return JCC;
    case 0xe9: case 0xeb: return JMP;
    case 0xe8: return CALL;
    case 0xc2: case 0xc3: return RET;
    case 0xca: case 0xcb: case 0xcf: return FAR;
    case 0xff: return (const u8[8]){ [2] = ICALL, [3] = FAR, [4] = IJMP, [5] = FAR }[p[1] >> 3 & 7];
    case 0x0f:
        switch (p[1]) {
        case 0x80 ... 0x8f: return JCC;
        case 0x05: case 0x07: case 0x34: case 0x35: return FAR;
        case 0x30: *hook = H_WRMSR; break;
        case 0x31: *hook = H_RDTSC; break;
        case 0x32: *hook = H_RDMSR; break;
        case 0x33: *hook = H_RDPMC; break;
        case 0xa2: *hook = H_CPUID; break;
        }
    }
    return PLAIN;
}

static void on_translate(struct qemu_plugin_tb *tb, void *unused)
{
    size_t n = qemu_plugin_tb_n_insns(tb);
    struct qemu_plugin_insn *last = qemu_plugin_tb_get_insn(tb, n - 1);
    u8 *host = qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(tb, 0)), *patched = patch.host;
    size_t size = qemu_plugin_insn_vaddr(last) + qemu_plugin_insn_size(last) - qemu_plugin_tb_vaddr(tb);

    if (patched && host && patched + 2 > host && patched < host + size && (!cutting || patched < host)) {
        qemu_plugin_register_vcpu_tb_exec_cb(tb, on_torn_block, QEMU_PLUGIN_CB_RW_REGS_PC, NULL);
        return;
    }

    Block *b = g_malloc0(sizeof *b + (n + 1) * sizeof b->off[0]);
    enum hook hook = H_NONE;

    b->host = host;
    for (size_t i = 0; i < n; i++) {
        struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(tb, i);
        u64 va = qemu_plugin_insn_vaddr(insn);
        u8 code[16] = { 0 };
        size_t len = qemu_plugin_insn_data(insn, code, 15);

        if (hook)
            qemu_plugin_register_vcpu_insn_exec_cb(insn, after_insn, QEMU_PLUGIN_CB_RW_REGS, NULL);
        if (len == 2 && code[0] == 0xeb && code[1] == 0xfe)
            break; /* a cut, not an instruction */
        b->kind = classify(code, MAX(len, 1), &hook, &b->rel);
        b->off[i + 1] = b->off[i] + len;
        b->n++;
        if (hook == H_RDTSC && !IS_KERNEL(va))
            hook = H_NONE;
        if (hook)
            qemu_plugin_register_vcpu_insn_exec_cond_cb(insn, before_insn, QEMU_PLUGIN_CB_R_REGS,
                hook == H_RDTSC ? QEMU_PLUGIN_COND_NE : QEMU_PLUGIN_COND_ALWAYS,
                qemu_plugin_scoreboard_u64_in_struct(score, Score, want_tsc), 0, (void *)(uintptr_t)hook);
    }
    qemu_plugin_register_vcpu_tb_exec_cond_cb(tb, on_block, QEMU_PLUGIN_CB_RW_REGS_PC, QEMU_PLUGIN_COND_NE,
        qemu_plugin_scoreboard_u64_in_struct(score, Score, wake), 0, b);
    g_mutex_lock(&lock);
    g_ptr_array_add(blocks, b);
    g_mutex_unlock(&lock);
}

/* A vCPU may still point at its last block, so those outlive the flush. */
static void on_flush(void *unused)
{
    for (guint i = blocks->len; i--;) {
        bool live = false;
        for (int v = 0; v < MAXCPU; v++)
            live |= cpus[v].cur == blocks->pdata[i];
        if (!live)
            g_ptr_array_remove_index_fast(blocks, i);
    }
}

static void on_vcpu_init(unsigned v, void *unused)
{
    Cpu *c = &cpus[v];
    g_autoptr(GArray) regs = qemu_plugin_get_registers();

    for (guint i = 0; i < regs->len; i++) {
        qemu_plugin_reg_descriptor *d = &g_array_index(regs, qemu_plugin_reg_descriptor, i);
        for (int r = 0; r < NREG; r++)
            if (!strcmp(d->name, reg_names[r]))
                c->reg[r] = d->handle;
    }
    c->index = v;
    c->buf = g_byte_array_sized_new(4096);
    c->rng = seed + v;
    c->pmi_in = c->ud_entry = NEVER;
    c->global_ctrl = icelake ? 0xff : 0xf;
    sc(c)->want_tsc = v == 0;
    sc(c)->wake = 1;
}

static void on_exit_qemu(void *unused)
{
    if (truth)
        fflush(truth);
}

QEMU_PLUGIN_EXPORT int qemu_plugin_install(qemu_plugin_id_t id, const qemu_info_t *info, int argc, char **argv)
{
    if (!info->system_emulation || strcmp(info->target_name, "x86_64") || info->system.max_vcpus > MAXCPU) {
        fprintf(stderr, "softpmu: needs qemu-system-x86_64 with at most %d CPUs\n", MAXCPU);
        return 1;
    }
    for (int i = 0; i < argc; i++) {
        const char *a = argv[i];
        if (!strncmp(a, "truth=", 6) && (truth = fopen(a + 6, "w")))
            continue;
        if (sscanf(a, "window=%lu:%lu", &skid_min, &skid_max) == 2 && skid_min <= skid_max)
            continue;
        if (sscanf(a, "seed=%lu", &seed) == 1 || sscanf(a, "pt-loss=%lu", &ovf_every) == 1)
            continue;
        if (!strcmp(a, "model=icelake"))
            icelake = true;
        else if (!strcmp(a, "model=skylake"))
            icelake = false;
        else if (!strcmp(a, "land=cut"))
            land = LAND_CUT;
        else if (!strcmp(a, "land=block"))
            land = LAND_BLOCK;
        else
            return fprintf(stderr, "softpmu: bad option %s\n", a), 1;
    }
    score = qemu_plugin_scoreboard_new(sizeof(Score));
    shadows = g_hash_table_new(NULL, NULL);
    blocks = g_ptr_array_new_with_free_func(g_free);
    qemu_plugin_register_vcpu_init_cb(id, on_vcpu_init, NULL);
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate, NULL);
    qemu_plugin_register_vcpu_discon_cb(id, QEMU_PLUGIN_DISCON_INTERRUPT | QEMU_PLUGIN_DISCON_EXCEPTION, on_discon, NULL);
    qemu_plugin_register_vcpu_idle_cb(id, on_idle, NULL);
    qemu_plugin_register_flush_cb(id, on_flush, NULL);
    qemu_plugin_register_atexit_cb(id, on_exit_qemu, NULL);
    return 0;
}
