/* ibal cqe: explains completion entries that were pasted from a log. */
#include "commands.h"
#include "completion.h"
#include "cqe_dump.h"
#include "json.h"
#include "message.h"
#include "options.h"

#include <errno.h>
#include <iba/ib_cqe.h>
#include <stdlib.h>
#include <string.h>

#define NAME_COLUMN "  %-11s"

static const char help[] =
	"Usage: ibal cqe [OPTION...] [FILE]\n"
	"\n"
	"Explains the completion entries of Mellanox cards that a log holds as hexadecimal dumps:\n"
	"operation, QP, status, the usual cause, checksums. Other lines are passed over. Without\n"
	"FILE, or with -, it reads standard input.\n"
	"\n"
	"  --format FAMILY    mlx5, mlx4 or mthca. 64 bytes are taken for mlx5; 32 need this\n"
	"  --json             one object an entry\n"
	"\n"
	"Example:\n"
	"  dmesg | ibal cqe\n";

static const char *const formats[] = {
	[IB_CQE_MLX5] = "mlx5", [IB_CQE_MLX4] = "mlx4", [IB_CQE_MTHCA] = "mthca", NULL
};

static const char *const causes[IB_WCS_UNKNOWN + 1] = {
	[IB_WCS_LOCAL_LEN_ERR] =
		"The message is longer than the receive buffer (on UD that needs 40 "
		"bytes more, for the GRH), or a send is longer than the port allows.",
	[IB_WCS_LOCAL_OP_ERR] = "The request is malformed or does not suit this QP: a wrong "
				"operation for its type, or too many segments.",
	[IB_WCS_LOCAL_PROTECTION_ERR] =
		"A local buffer is not covered by its lkey: the key is wrong or of another PD, the "
		"range is outside the region, the region is gone, or it lacks local write access.",
	[IB_WCS_WR_FLUSHED_ERR] =
		"The QP was already in the error state, so this request never ran. "
		"Look for the first failure on the QP, or for a disconnect.",
	[IB_WCS_MEM_WINDOW_BIND_ERR] =
		"A window bind or key update was refused: the region lacks the "
		"bind right or the range, or the key is in the wrong state.",
	[IB_WCS_REM_ACCESS_ERR] =
		"The peer refused the remote address or rkey: the key is wrong or stale, the range "
		"is outside its region, or the region lacks the right for this operation.",
	[IB_WCS_REM_OP_ERR] =
		"The peer failed for a reason of its own, most often a bad lkey in the "
		"receive that it had posted. Look at its completions.",
	[IB_WCS_RNR_RETRY_ERR] =
		"The peer had no receive posted, and the RNR retries ran out. Post "
		"receives earlier, or raise the RNR retry count.",
	[IB_WCS_TIMEOUT_RETRY_ERR] = "The peer never answered: it is gone or its QP is not ready, "
				     "the address, QP number or "
				     "PSN is wrong, or the network drops packets.",
	[IB_WCS_REM_INVALID_REQ_ERR] =
		"The peer found the request invalid: a message longer than its receive buffer, an "
		"operation that its QP does not allow, too many reads at once, or an unaligned "
		"atomic.",
	[IB_WCS_BAD_RESP_ERR] =
		"The peer answered with a packet of the wrong kind. Suspect a QP number "
		"that was reused, or a fault in the peer or the network.",
	[IB_WCS_LOCAL_ACCESS_ERR] =
		"An incoming RDMA write with immediate data named a key or range "
		"here that it may not write to.",
	[IB_WCS_GENERAL_ERR] =
		"The opcode or syndrome has no known meaning. Check --format, and that "
		"the dump is whole.",
	[IB_WCS_REM_ABORT_ERR] =
		"The peer gave up in the middle of the operation, as when its QP is "
		"reset or destroyed.",
};

struct job {
	bool json, format_given;
	ib_cqe_format_t format;
	unsigned long entries, explained;
	bool refused, needs_format;
};

static void print_receive(const ib_wc_t *wc)
{
	const struct _wc_ud *from = &wc->recv.ud;

	if (wc->valid & (IB_WC_VALID_IMMEDIATE | IB_WC_VALID_INVALIDATE))
		printf(NAME_COLUMN "0x%08x\n",
		       wc->valid & IB_WC_VALID_IMMEDIATE ? "immediate" : "key",
		       (unsigned int)cl_ntoh32(from->immediate_data));
	if (wc->valid & IB_WC_VALID_REMOTE_QP)
		printf(NAME_COLUMN "QP 0x%x, LID %u, SL %u, %s GRH (on a UD QP only)\n", "sender",
		       (unsigned int)cl_ntoh32(from->remote_qp), cl_ntoh16(from->remote_lid),
		       from->remote_sl, from->recv_opt & IB_RECV_OPT_GRH_VALID ? "with" : "no");
	if (wc->valid & IB_WC_VALID_CSUM)
		printf(NAME_COLUMN "IP %s, TCP %s, UDP %s\n", "checksums",
		       csum_name(ib_wc_ip_csum(wc)), csum_name(ib_wc_tcp_csum(wc)),
		       csum_name(ib_wc_udp_csum(wc)));
}

static void print_entry(const struct job *job, const ib_cqe_info_t *info)
{
	const ib_wc_t *wc = &info->wc;

	printf(NAME_COLUMN "%s (%s)\n", "operation", info->p_operation,
	       ib_get_wc_type_str(wc->wc_type));
	printf(NAME_COLUMN "0x%x (%u), at %s 0x%x of its %s queue\n", "QP",
	       (unsigned int)cl_ntoh32(wc->local_qp), (unsigned int)cl_ntoh32(wc->local_qp),
	       job->format == IB_CQE_MTHCA ? "offset" : "position", (unsigned int)info->position,
	       ib_wc_is_recv(wc) ? "receive" : "send");
	printf(NAME_COLUMN "%s", "status", ib_get_wc_status_str(wc->status));
	if (wc->valid & IB_WC_VALID_VENDOR)
		printf(" (syndrome 0x%02x, vendor syndrome 0x%02x)", info->syndrome,
		       wc->vendor_specific);
	putchar('\n');
	if (wc->valid & IB_WC_VALID_LENGTH)
		printf(NAME_COLUMN "%u bytes%s\n", "length", (unsigned int)wc->length,
		       info->carries_data ? ", in the entry itself" : "");
	print_receive(wc);
	if (causes[wc->status])
		printf(NAME_COLUMN "%s\n", "cause", causes[wc->status]);
}

static void entry_json(const ib_cqe_info_t *info)
{
	const ib_wc_t *wc = &info->wc;
	const struct _wc_ud *from = &wc->recv.ud;

	json_text("operation", info->p_operation);
	json_text("wc_type", ib_get_wc_type_str(wc->wc_type));
	json_text("status", ib_get_wc_status_str(wc->status));
	json_uint("local_qp", cl_ntoh32(wc->local_qp));
	json_uint("position", info->position);
	json_uint("syndrome", info->syndrome);
	json_uint("vendor_specific", wc->vendor_specific);
	if (wc->valid & IB_WC_VALID_LENGTH)
		json_uint("length", wc->length);
	if (wc->valid & (IB_WC_VALID_IMMEDIATE | IB_WC_VALID_INVALIDATE))
		json_uint("immediate_data", cl_ntoh32(from->immediate_data));
	if (wc->valid & IB_WC_VALID_REMOTE_QP) {
		json_uint("remote_qp", cl_ntoh32(from->remote_qp));
		json_uint("remote_lid", cl_ntoh16(from->remote_lid));
		json_uint("remote_sl", from->remote_sl);
		json_bool("grh", from->recv_opt & IB_RECV_OPT_GRH_VALID);
	}
	if (wc->valid & IB_WC_VALID_CSUM) {
		json_text("ip", csum_name(ib_wc_ip_csum(wc)));
		json_text("tcp", csum_name(ib_wc_tcp_csum(wc)));
		json_text("udp", csum_name(ib_wc_udp_csum(wc)));
	}
	if (causes[wc->status])
		json_text("cause", causes[wc->status]);
}

static void explain(struct job *job, const uint8_t *entry, size_t size, unsigned long line)
{
	ib_cqe_info_t info;
	bool is_completion = ib_cqe_explain(job->format, entry, size, &info) == IB_SUCCESS;

	job->entries++;
	job->explained += is_completion;
	if (job->json) {
		json_begin();
		json_uint("entry", job->entries);
		json_text("format", formats[job->format]);
		if (is_completion)
			entry_json(&info);
		else
			json_text("skipped", info.p_operation);
		json_end();
		return;
	}
	printf("%sEntry %lu (%s, in the dump at line %lu)\n", job->entries > 1 ? "\n" : "",
	       job->entries, formats[job->format], line);
	if (is_completion)
		print_entry(job, &info);
	else
		printf("  no completion: a %s\n", info.p_operation);
}

static size_t entry_size(const struct job *job)
{
	return job->format == IB_CQE_MLX5 ? 64 : 32;
}

static bool is_whole(struct job *job, const struct dump *dump)
{
	unsigned long first = dump->first_line, last = dump->last_line;

	if (!dump->has_gap && dump->size % entry_size(job) == 0)
		return true;
	job->refused = true;
	if (dump->has_gap) {
		note("lines %lu to %lu: rows are missing or folded; paste all of them", first,
		     last);
	} else if (!job->format_given && dump->size == 32) {
		note("lines %lu to %lu hold 32 bytes: say whose with --format mlx4 or --format "
		     "mthca (an mlx5 entry has 64)",
		     first, last);
		job->needs_format = true;
	} else {
		note("lines %lu to %lu hold %lu bytes, but an %s entry has %lu; paste all of its "
		     "rows%s",
		     first, last, (unsigned long)dump->size, formats[job->format],
		     (unsigned long)entry_size(job), job->format_given ? "" : ", or give --format");
	}
	return false;
}

static void take_dump(const struct dump *dump, void *context)
{
	static const uint8_t zeros[64];
	struct job *job = context;
	size_t size = entry_size(job);

	if (dump->is_requests) {
		note("lines %lu to %lu are work requests, not completions", dump->first_line,
		     dump->last_line);
		return;
	}
	if (!is_whole(job, dump))
		return;
	/* The unused half of a wide slot is zero, as no entry is. */
	for (size_t at = 0; at < dump->size; at += size)
		if (memcmp(dump->bytes + at, zeros, size) != 0)
			explain(job, dump->bytes + at, size, dump->first_line);
}

void cqe_main(int argc, char **argv)
{
	static const struct option options[] = { COMMON_OPTIONS,
						 { "format", required_argument, NULL, OPTION_OWN },
						 { 0 } };
	struct job job = { .format = IB_CQE_MLX5 };
	const char *path;
	FILE *log = stdin;

	for (int option; (option = option_next(argc, argv, options, help)) != -1;) {
		job.json |= option == OPTION_JSON;
		job.format_given |= option == OPTION_OWN;
		if (option == OPTION_OWN)
			job.format = (ib_cqe_format_t)option_choice(optarg, formats);
	}
	path = option_operand(argc, argv);
	if (path && strcmp(path, "-") != 0)
		log = fopen(path, "rb");
	else
		path = "standard input";
	if (!log || !find_dumps(log, job.format_given ? entry_size(&job) : 0, take_dump, &job))
		die("cannot read %s: %s", path, strerror(errno));
	fclose(log);
	flush_results();
	if (job.needs_format)
		exit(EXIT_USAGE);
	if (job.refused)
		die_quietly();
	if (!job.explained)
		die("%s holds no completion entry: expected rows of hexadecimal words or bytes, "
		    "not all zero",
		    path);
}
