/* Prints a MAD's headers, by the names that the standard uses. */
#include "json.h"
#include "seen_mad.h"

#include <inttypes.h>
#include <stdio.h>

#define EVERY_CLASS 0

struct name {
	uint8_t mgmt_class;
	uint16_t value;
	const char *text;
};

/* clang-format off */
static const struct name classes[] = {
	{ 0, IB_MCLASS_SUBN_LID, "Subn" }, { 0, IB_MCLASS_SUBN_DIR, "SubnDirected" },
	{ 0, IB_MCLASS_SUBN_ADM, "SubnAdm" }, { 0, IB_MCLASS_PERF, "Perf" }, { 0, IB_MCLASS_BM, "BM" },
	{ 0, IB_MCLASS_DEV_MGMT, "DevMgt" }, { 0, IB_MCLASS_COMM_MGMT, "ComMgt" },
	{ 0, IB_MCLASS_SNMP, "SNMP" }, { 0, IB_MCLASS_DEV_ADM, "DevAdm" }, { 0, IB_MCLASS_BIS, "BIS" },
	{ 0, IB_MCLASS_CC, "CongestionMgt" }, { 0 },
};

static const struct name methods[] = {
	{ 0, 0x01, "Get" }, { 0, 0x02, "Set" }, { 0, 0x81, "GetResp" }, { 0, 0x03, "Send" },
	{ 0, 0x05, "Trap" }, { 0, 0x06, "Report" }, { 0, 0x86, "ReportResp" }, { 0, 0x07, "TrapRepress" },
	{ 3, 0x12, "GetTable" }, { 3, 0x92, "GetTableResp" }, { 3, 0x13, "GetTraceTable" },
	{ 3, 0x14, "GetMulti" }, { 3, 0x94, "GetMultiResp" }, { 3, 0x15, "Delete" },
	{ 3, 0x95, "DeleteResp" }, { 0 },
};

static const struct name attributes[] = {
	{ 0, 0x01, "ClassPortInfo" }, { 0, 0x02, "Notice" }, { 0, 0x03, "InformInfo" },

	{ 1, 0x10, "NodeDescription" }, { 1, 0x11, "NodeInfo" }, { 1, 0x12, "SwitchInfo" },
	{ 1, 0x14, "GUIDInfo" }, { 1, 0x15, "PortInfo" }, { 1, 0x16, "P_KeyTable" },
	{ 1, 0x17, "SLtoVLMappingTable" }, { 1, 0x18, "VLArbitrationTable" },
	{ 1, 0x19, "LinearForwardingTable" }, { 1, 0x1a, "RandomForwardingTable" },
	{ 1, 0x1b, "MulticastForwardingTable" }, { 1, 0x20, "SMInfo" }, { 1, 0x30, "VendorDiag" },
	{ 1, 0x31, "LedInfo" },

	{ 3, 0x11, "NodeRecord" }, { 3, 0x12, "PortInfoRecord" }, { 3, 0x13, "SLtoVLMappingTableRecord" },
	{ 3, 0x14, "SwitchInfoRecord" }, { 3, 0x15, "LinearForwardingTableRecord" },
	{ 3, 0x17, "MulticastForwardingTableRecord" }, { 3, 0x18, "SMInfoRecord" },
	{ 3, 0x20, "LinkRecord" }, { 3, 0x30, "GuidInfoRecord" }, { 3, 0x31, "ServiceRecord" },
	{ 3, 0x33, "P_KeyTableRecord" }, { 3, 0x35, "PathRecord" },
	{ 3, 0x36, "VLArbitrationTableRecord" }, { 3, 0x38, "MCMemberRecord" },
	{ 3, 0x39, "TraceRecord" }, { 3, 0x3a, "MultiPathRecord" },
	{ 3, 0x3b, "ServiceAssociationRecord" }, { 3, 0xf3, "InformInfoRecord" },

	{ 4, 0x12, "PortCounters" }, { 4, 0x1d, "PortCountersExtended" },

	{ 7, 0x10, "REQ" }, { 7, 0x11, "MRA" }, { 7, 0x12, "REJ" }, { 7, 0x13, "REP" }, { 7, 0x14, "RTU" },
	{ 7, 0x15, "DREQ" }, { 7, 0x16, "DREP" }, { 7, 0x17, "SIDR_REQ" }, { 7, 0x18, "SIDR_REP" },
	{ 7, 0x19, "LAP" }, { 7, 0x1a, "APR" }, { 0 },
};

static const struct name rmpp_types[] = {
	{ 0, IB_RMPP_TYPE_DATA, "DATA" }, { 0, IB_RMPP_TYPE_ACK, "ACK" },
	{ 0, IB_RMPP_TYPE_STOP, "STOP" }, { 0, IB_RMPP_TYPE_ABORT, "ABORT" }, { 0 },
};

static const struct name rmpp_statuses[] = {
	{ 0, 0, "Normal" }, { 0, IB_RMPP_STATUS_RESX, "ResourcesExhausted" },
	{ 0, IB_RMPP_STATUS_T2L, "TotalTimeTooLong" }, { 0, IB_RMPP_STATUS_BAD_LEN, "InconsistentLength" },
	{ 0, IB_RMPP_STATUS_BAD_SEG, "InconsistentSegment" }, { 0, IB_RMPP_STATUS_BADT, "BadType" },
	{ 0, IB_RMPP_STATUS_W2S, "WindowTooSmall" }, { 0, IB_RMPP_STATUS_S2B, "SegmentTooBig" },
	{ 0, IB_RMPP_STATUS_BAD_STATUS, "IllegalStatus" }, { 0, IB_RMPP_STATUS_UNV, "UnsupportedVersion" },
	{ 0, IB_RMPP_STATUS_TMR, "TooManyRetries" }, { 0, IB_RMPP_STATUS_UNSPEC, "Unspecified" }, { 0 },
};
/* clang-format on */

/* The value in hex, if it has no name. */
static struct text name_of(const struct name *names, uint8_t mgmt_class, uint16_t value)
{
	struct text result;

	if (mgmt_class == IB_MCLASS_SUBN_DIR)
		mgmt_class = IB_MCLASS_SUBN_LID;
	while (names->text && (names->value != value || (names->mgmt_class != EVERY_CLASS &&
							 names->mgmt_class != mgmt_class)))
		names++;
	if (names->text)
		snprintf(result.text, sizeof(result.text), "%s", names->text);
	else
		snprintf(result.text, sizeof(result.text), "0x%02x", value);
	return result;
}

static bool has_rmpp(const struct seen_mad *seen)
{
	return ib_class_is_rmpp(seen->mad.header.mgmt_class) &&
	       ib_rmpp_is_flag_set(&seen->mad.rmpp, IB_RMPP_FLAG_ACTIVE);
}

/* A directed route keeps its direction in the top bit. */
static uint16_t status_of(const ib_mad_t *mad)
{
	return cl_ntoh16(mad->status) & (mad->mgmt_class == IB_MCLASS_SUBN_DIR ? 0x7fff : 0xffff);
}

static void print_rmpp_json(const ib_rmpp_mad_t *rmpp)
{
	json_object("rmpp");
	json_uint("version", rmpp->rmpp_version);
	json_text("type", name_of(rmpp_types, 0, rmpp->rmpp_type).text);
	json_uint("flags", rmpp->rmpp_flags & IB_RMPP_FLAG_MASK);
	json_uint("response_time", rmpp->rmpp_flags >> 3);
	json_text("status", name_of(rmpp_statuses, 0, rmpp->rmpp_status).text);
	json_uint("segment", cl_ntoh32(rmpp->seg_num));
	json_uint(rmpp->rmpp_type == IB_RMPP_TYPE_ACK ? "new_window_last" : "payload_length",
		  cl_ntoh32(rmpp->paylen_newwin));
	json_object_end();
}

static void print_json(const struct seen_mad *seen)
{
	const ib_mad_t *mad = &seen->mad.header;
	char tid[19];

	snprintf(tid, sizeof(tid), "0x%016" PRIx64, cl_ntoh64(mad->trans_id));
	json_begin();
	json_uint("packet", seen->number);
	json_text("source", seen->source.text);
	json_uint("source_qp", seen->source_qp);
	json_text("dest", seen->dest.text);
	json_uint("dest_qp", seen->dest_qp);
	json_text("class", name_of(classes, 0, mad->mgmt_class).text);
	json_uint("class_id", mad->mgmt_class);
	json_uint("class_version", mad->class_ver);
	json_text("method", name_of(methods, mad->mgmt_class, mad->method).text);
	json_uint("method_id", mad->method);
	json_text("attribute", name_of(attributes, mad->mgmt_class, cl_ntoh16(mad->attr_id)).text);
	json_uint("attribute_id", cl_ntoh16(mad->attr_id));
	json_uint("attribute_modifier", cl_ntoh32(mad->attr_mod));
	json_uint("status", status_of(mad));
	json_text("tid", tid);
	if (has_rmpp(seen))
		print_rmpp_json(&seen->mad.rmpp);
	json_end();
}

static void print_rmpp(const ib_rmpp_mad_t *rmpp)
{
	printf("  RMPP %s", name_of(rmpp_types, 0, rmpp->rmpp_type).text);
	if (rmpp->rmpp_type == IB_RMPP_TYPE_DATA)
		printf(" segment %u%s%s, PayloadLength 0x%x", cl_ntoh32(rmpp->seg_num),
		       ib_rmpp_is_flag_set(rmpp, IB_RMPP_FLAG_FIRST) ? " First" : "",
		       ib_rmpp_is_flag_set(rmpp, IB_RMPP_FLAG_LAST) ? " Last" : "",
		       cl_ntoh32(rmpp->paylen_newwin));
	else if (rmpp->rmpp_type == IB_RMPP_TYPE_ACK)
		printf(" segment %u, NewWindowLast 0x%x", cl_ntoh32(rmpp->seg_num),
		       cl_ntoh32(rmpp->paylen_newwin));
	else
		printf(" %s", name_of(rmpp_statuses, 0, rmpp->rmpp_status).text);
}

void mad_print(const struct seen_mad *seen, bool json)
{
	const ib_mad_t *mad = &seen->mad.header;

	if (json) {
		print_json(seen);
		return;
	}
	printf("%5" PRIu64 "  %s QP%u -> %s QP%u  %s v%u %s(%s)  TID 0x%" PRIx64, seen->number,
	       seen->source.text, seen->source_qp, seen->dest.text, seen->dest_qp,
	       name_of(classes, 0, mad->mgmt_class).text, mad->class_ver,
	       name_of(methods, mad->mgmt_class, mad->method).text,
	       name_of(attributes, mad->mgmt_class, cl_ntoh16(mad->attr_id)).text,
	       cl_ntoh64(mad->trans_id));
	if (mad->attr_mod)
		printf("  modifier 0x%x", cl_ntoh32(mad->attr_mod));
	if (status_of(mad))
		printf("  status 0x%04x", status_of(mad));
	if (has_rmpp(seen))
		print_rmpp(&seen->mad.rmpp);
	putchar('\n');
}
