// SPDX-License-Identifier: GPL-2.0
/*
 * Reports about QPs. A reason travels through the engine as a constant string, and is often
 * reported long after it arose: a wrong PSN only when the retries have run out. So whoever finds
 * it leaves its values with the QP, and a report adds them if they go with its reason.
 *
 * A responder's values are its keys, addresses and PSNs. The requester gets them only if both
 * QPs are of one user, and those of a kernel's QP are never written down.
 */
#include <linux/cred.h>
#include <linux/seq_buf.h>
#include <softhca/charge.h>

#include "debug.h"

/* Well above the time for which a program that keeps up leaves its receive queue empty. */
#define LONG_RNR_WAIT_MS	250

#define VALUES_SIZE	192

#define DECLARE_REPORT(name) DECLARE_SEQ_BUF(name, sizeof_field(struct softhca_report, text))

static const struct softhca_name opcodes[] = { SOFTHCA_OPCODES(SOFTHCA_NAMED) {} };

static void report(struct softhca_qp *qp, const char *rule, u32 wr, u32 code, const char *text)
{
	ib_report(IB_INCIDENT(qp->ib.device, rule, qp->creator, qp->ib.qp_num, wr, code),
		  "QP %#x: %s", qp->ib.qp_num, text);
}

void softhca_wr_report(struct softhca_qp *qp, const char *rule, u32 wr, const char *fmt, ...)
{
	va_list args;
	struct va_format text = { fmt, &args };

	va_start(args, fmt);
	ib_report(IB_INCIDENT(qp->ib.device, rule, qp->creator, qp->ib.qp_num, wr), "QP %#x: %pV",
		  qp->ib.qp_num, &text);
	va_end(args);
}
EXPORT_SYMBOL_GPL(softhca_wr_report);

/* Values */

/* Most QPs never have any. Without memory for them, a report gives the reason alone. */
static void keep(struct softhca_qp *qp, struct softhca_values *values, const char *why,
		 const char *text)
{
	values->why = why;
	if (!values->text && *text)
		values->text = softhca_kmalloc_for(qp->memcg, VALUES_SIZE, GFP_ATOMIC);
	if (values->text)
		strscpy(values->text, text, VALUES_SIZE);
}

static void keep_for_sender(const struct softhca_fragment *fragment, const char *why,
			    const char *text)
{
	struct softhca_qp *sender = fragment->sender;
	bool served = softhca_is_rd_atomic(fragment->request->opcode) && !fragment->first;

	softhca_assert_sq_owned(sender);
	keep(sender, &sender->sq.values, why, text);
	sender->sq.values.wr = served ? softhca_sq_oldest(sender) : softhca_sq_issuing(sender);
}

static bool of_one_user(const struct softhca_qp *a, const struct softhca_qp *b)
{
	return a->creator && b->creator &&
	       uid_eq(task_cred_xxx(a->creator, euid), task_cred_xxx(b->creator, euid));
}

const char *softhca_explain(struct softhca_qp *qp, const struct softhca_fragment *fragment,
			    const char *why, const char *fmt, ...)
{
	char text[VALUES_SIZE] = "";
	va_list args;

	lockdep_assert_held(&qp->lock);
	if (qp->creator) {
		va_start(args, fmt);
		vsnprintf(text, sizeof(text), fmt, args);
		va_end(args);
		keep(qp, &qp->rq.values, why, text);
		qp->rq.values.key = 0;
	}
	if (fragment->sender)
		keep_for_sender(fragment, why, of_one_user(qp, fragment->sender) ? text : "");
	return why;
}

const char *softhca_explain_path(const struct softhca_fragment *fragment, const char *why,
				 const char *fmt, ...)
{
	char text[VALUES_SIZE];
	va_list args;

	if (!fragment->sender)
		return why;
	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	keep_for_sender(fragment, why, text);
	return why;
}

static void put_reason(struct seq_buf *out, const char *why, const struct softhca_values *values)
{
	seq_buf_printf(out, "%s", why);
	if (values->why == why && values->text && *values->text)
		seq_buf_printf(out, " (%s)", values->text);
}

static void put_access(struct seq_buf *out, u32 access)
{
	static const struct softhca_name rights[] = {
		{ IB_ACCESS_LOCAL_WRITE, "LOCAL_WRITE" },
		{ IB_ACCESS_REMOTE_WRITE, "REMOTE_WRITE" },
		{ IB_ACCESS_REMOTE_READ, "REMOTE_READ" },
		{ IB_ACCESS_REMOTE_ATOMIC, "REMOTE_ATOMIC" },
		{}
	};
	const char *separator = "";

	for (const struct softhca_name *right = rights; right->text; right++) {
		if (access & right->value) {
			seq_buf_printf(out, "%s%s", separator, right->text);
			separator = "|";
		}
	}
	if (!*separator)
		seq_buf_puts(out, "local read");
}

/* Another protection domain's key may be anyone's, so nothing is said of what it grants. */
static void put_key(struct seq_buf *out, const struct softhca_cursor *cursor)
{
	const struct ib_sge *sge = cursor->sge;
	const struct softhca_key *key;

	seq_buf_printf(out, "%ckey %#x is used for %u bytes at %#llx with ",
		       cursor->access & SOFTHCA_REMOTE_ACCESS ? 'r' : 'l', sge->lkey, sge->length,
		       sge->addr);
	put_access(out, cursor->access);

	guard(rcu)();
	key = softhca_key_find(cursor->pd->device, sge->lkey);
	if (!key || atomic_read_acquire(&key->users) <= 0 || key->key != sge->lkey ||
	    key->pd != cursor->pd)
		return;
	seq_buf_printf(out, "; it grants %llu bytes at %#llx with ", key->length, key->iova);
	put_access(out, key->access);
}

/* Narrows @cursor to the first of its SGEs that has a fault. */
static bool find_bad_sge(struct softhca_cursor *cursor)
{
	u32 left = cursor->num_sge;

	for (cursor->num_sge = 1; left; left--, cursor->sge++)
		if (softhca_cursor_check(cursor))
			return true;
	return false;
}

const char *softhca_explain_key(struct softhca_qp *qp, const struct softhca_fragment *fragment,
				const char *why, const struct softhca_cursor *cursor)
{
	DECLARE_SEQ_BUF(text, VALUES_SIZE);
	struct softhca_cursor bad = *cursor;

	if (!find_bad_sge(&bad))
		return softhca_explain(qp, fragment, why, "%s", "");
	put_key(&text, &bad);
	softhca_explain(qp, fragment, why, "%s", seq_buf_str(&text));
	qp->rq.values.key = bad.sge->lkey;
	return why;
}

static void put_destination(struct seq_buf *out, struct softhca_qp *qp,
			    const struct softhca_av *av, u32 qpn)
{
	if (qp->ib.device->node_type == RDMA_NODE_RNIC)
		return;
	seq_buf_printf(out, " to QP %#x at ", qpn);
	if (av->global)
		seq_buf_printf(out, "GID %pI6c%s", &av->dgid, av->dlid ? ", " : "");
	if (av->dlid || !av->global)
		seq_buf_printf(out, "LID %u", av->dlid);
}

static void put_request(struct seq_buf *out, const struct softhca_request *request)
{
	const char *name = softhca_name_of(opcodes, request->opcode);

	seq_buf_printf(out, "; %s of %u bytes", name ? name : "an unknown opcode", request->length);
}

static void put_mtus(struct seq_buf *out, struct softhca_qp *qp)
{
	u32 port_mtu = ib_mtu_enum_to_int(READ_ONCE(softhca_qp_port(qp)->active_mtu));

	if (softhca_is_datagram(qp->type))
		seq_buf_printf(out, ", port MTU %u", port_mtu);
	else
		seq_buf_printf(out, ", path MTU %u, port MTU %u", softhca_qp_mtu(qp), port_mtu);
}

/* Reports */

void softhca_report_qp_error(struct softhca_qp *qp, const char *what, const char *why)
{
	DECLARE_REPORT(out);

	lockdep_assert_held(&qp->lock);
	seq_buf_printf(&out, "%s: ", what);
	put_reason(&out, why, &qp->rq.values);
	report(qp, "qp-error", 0, qp->rq.values.why == why ? qp->rq.values.key : 0,
	       seq_buf_str(&out));
}

static void put_local_key(struct seq_buf *out, struct softhca_qp *qp, struct softhca_wr *wr)
{
	u32 access = softhca_is_rd_atomic(wr->request.opcode) ? IB_ACCESS_LOCAL_WRITE : 0;
	struct softhca_cursor bad = softhca_cursor_local(qp, wr, 0, access);

	if (!qp->creator || !find_bad_sge(&bad))
		return;
	seq_buf_puts(out, " (");
	put_key(out, &bad);
	seq_buf_puts(out, ")");
}

/* @wr is the oldest, and has failed. */
void softhca_report_wr_error(struct softhca_qp *qp, struct softhca_wr *wr)
{
	DECLARE_REPORT(out);

	softhca_assert_sq_owned(qp);
	seq_buf_printf(&out, "%s: ", ib_wc_status_msg(wr->status));
	if (wr->status == IB_WC_LOC_PROT_ERR) {
		seq_buf_printf(&out, "%s", wr->why);
		put_local_key(&out, qp, wr);
	} else {
		put_reason(&out, wr->why, &qp->sq.values);
	}
	put_request(&out, &wr->request);
	if (softhca_is_datagram(qp->type)) {
		put_mtus(&out, qp);
	} else {
		put_destination(&out, qp, &qp->attrs.av, qp->attrs.dest_qpn);
		if (wr->status == IB_WC_RETRY_EXC_ERR)
			put_mtus(&out, qp);
	}
	report(qp, "send-error", softhca_sq_oldest(qp), wr->status, seq_buf_str(&out));
}

void softhca_report_refused_wr(struct softhca_qp *qp)
{
	const struct softhca_values *values = &qp->sq.values;
	DECLARE_REPORT(out);

	softhca_assert_sq_owned(qp);
	if (!values->why)
		return;
	seq_buf_puts(&out, "the peer refused a request: ");
	put_reason(&out, values->why, values);
	report(qp, "send-error", values->wr, IB_WC_REM_ABORT_ERR, seq_buf_str(&out));
}

/*
 * Whether two values disagree, so that no such message can ever arrive. A sound program can meet
 * the rest: a peer that is not ready, has gone or has no receive posted, and a loss before.
 */
static bool is_mismatch(struct softhca_qp *qp, const struct softhca_fragment *fragment)
{
	if (!softhca_port_carries(softhca_qp_port(qp), min(fragment->length, fragment->mtu)))
		return true;
	return fragment->first && fragment->why == qp->sq.values.why;
}

/* An unreliable sender sees success, so only this tells. It is said once for a run of the like. */
void softhca_report_drop(struct softhca_qp *qp, const struct softhca_fragment *fragment)
{
	softhca_assert_sq_owned(qp);
	if (qp->creator && fragment->why && fragment->why != qp->sq.why) {
		DECLARE_REPORT(out);

		qp->sq.why = fragment->why;
		seq_buf_puts(&out, "a message is dropped: ");
		put_reason(&out, fragment->why, &qp->sq.values);
		put_request(&out, fragment->request);
		put_destination(&out, qp, fragment->av, fragment->dest_qpn);
		put_mtus(&out, qp);
		report(qp, is_mismatch(qp, fragment) ? "undeliverable" : "dropped",
		       softhca_sq_issuing(qp), 0, seq_buf_str(&out));
	}
}

/* The one-copy link answers each read at once, so it would never find this out by failing. */
void softhca_report_read_depth(struct softhca_qp *qp, const struct softhca_qp *responder)
{
	softhca_assert_sq_owned(qp);
	if (qp->sq.reported_depth)
		return;
	qp->sq.reported_depth = true;
	softhca_wr_report(qp, "read-depth", softhca_sq_issuing(qp),
			  "max_rd_atomic %u exceeds the max_dest_rd_atomic %u of its responder, QP %#x",
			  qp->attrs.max_rd_atomic, responder->attrs.max_dest_rd_atomic,
			  responder->ib.qp_num);
}

/* For each RNR NAK of a QP that retries for ever. */
void softhca_report_rnr(struct softhca_qp *qp)
{
	struct softhca_sq *sq = &qp->sq;
	ktime_t now = ktime_get();

	softhca_assert_sq_owned(qp);
	if (!sq->rnr_since)
		sq->rnr_since = now;
	if (ktime_ms_delta(now, sq->rnr_since) < LONG_RNR_WAIT_MS)
		return;
	sq->rnr_since = KTIME_MAX;
	softhca_wr_report(qp, "no-receive", softhca_sq_oldest(qp),
			  "a send has waited %d ms for QP %#x to post a receive, and with rnr_retry 7 it waits for ever",
			  LONG_RNR_WAIT_MS, qp->attrs.dest_qpn);
}

/* For a QP without a timeout, which no error will ever tell. */
void softhca_report_silence(struct softhca_qp *qp)
{
	DECLARE_REPORT(out);

	softhca_assert_sq_owned(qp);
	seq_buf_puts(&out, "a request is not answered, and with timeout 0 it waits for ever: ");
	put_reason(&out, qp->sq.why, &qp->sq.values);
	seq_buf_puts(&out, "; it went");
	put_destination(&out, qp, &qp->attrs.av, qp->attrs.dest_qpn);
	report(qp, "no-answer", softhca_sq_issuing(qp), 0, seq_buf_str(&out));
}
