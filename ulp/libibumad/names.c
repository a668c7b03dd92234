/* The names of classes, methods, attributes and statuses. */
#include "internal.h"

#include <infiniband/umad_str.h>

#define UNKNOWN "<unknown>"
#define STATUS_CODE_MASK 0x1c
#define NAME_IN(table, number, otherwise) name_in(table, COUNT_OF(table), number, otherwise)

struct name {
	uint16_t number;
	const char *text;
};

static const struct name classes[] = {
	{ 0x01, "Subn" },    { 0x81, "Subn" }, { 0x03, "SubnAdm" },
	{ 0x04, "Perf" },    { 0x05, "BM" },   { 0x06, "DevMgt" },
	{ 0x07, "ComMgt" },  { 0x08, "SNMP" }, { 0x10, "DevAdm" },
	{ 0x11, "BootMgt" }, { 0x12, "BIS" },  { 0x21, "CongestionManagement" },
};

static const struct name methods[] = {
	{ 0x01, "Get" },  { 0x02, "Set" },    { 0x81, "GetResp" },    { 0x03, "Send" },
	{ 0x05, "Trap" }, { 0x06, "Report" }, { 0x86, "ReportResp" }, { 0x07, "TrapRepress" },
};

static const struct name sa_methods[] = {
	{ 0x12, "GetTable" },	{ 0x92, "GetTableResp" }, { 0x13, "GetTraceTable" },
	{ 0x14, "GetMulti" },	{ 0x94, "GetMultiResp" }, { 0x15, "Delete" },
	{ 0x95, "DeleteResp" },
};

static const struct name common_attributes[] = {
	{ 0x01, "Class Port Info" },
	{ 0x02, "Notice" },
	{ 0x03, "Inform Info" },
};

static const struct name sm_attributes[] = {
	{ 0x10, "NodeDescription" },
	{ 0x11, "NodeInfo" },
	{ 0x12, "SwitchInfo" },
	{ 0x14, "GUIDInfo" },
	{ 0x15, "PortInfo" },
	{ 0x16, "P_KeyTable" },
	{ 0x17, "SLtoVLMappingTable" },
	{ 0x18, "VLArbitrationTable" },
	{ 0x19, "LinearForwardingTable" },
	{ 0x1a, "RandomForwardingTable" },
	{ 0x1b, "MulticastForwardingTable" },
	{ 0x1c, "LinkSpeedWidthPairsTable" },
	{ 0x1d, "VendorSpecificMadsTable" },
	{ 0x1e, "HierarchyInfo" },
	{ 0x20, "SMInfo" },
	{ 0x30, "VendorDiag" },
	{ 0x31, "LedInfo" },
	{ 0x32, "CableInfo" },
	{ 0x33, "PortInfoExtended" },
};

static const struct name sa_attributes[] = {
	{ 0x11, "NodeRecord" },
	{ 0x12, "PortInfoRecord" },
	{ 0x13, "SLtoVLMappingTableRecord" },
	{ 0x14, "SwitchInfoRecord" },
	{ 0x15, "LinearForwardingTableRecord" },
	{ 0x16, "RandomForwardingTableRecord" },
	{ 0x17, "MulticastForwardingTableRecord" },
	{ 0x18, "SMInfoRecord" },
	{ 0x20, "LinkRecord" },
	{ 0x30, "GuidInfoRecord" },
	{ 0x31, "ServiceRecord" },
	{ 0x33, "PKeyTableRecord" },
	{ 0x35, "PathRecord" },
	{ 0x36, "VLArbitrationTableRecord" },
	{ 0x38, "MCMemberRecord" },
	{ 0x39, "TraceRecord" },
	{ 0x3a, "MultiPathRecord" },
	{ 0x3b, "ServiceAssociationRecord" },
	{ 0xf3, "InformInfoRecord" },
};

static const struct name cm_attributes[] = {
	{ 0x10, "ConnectRequest" },
	{ 0x11, "MsgRcptAck" },
	{ 0x12, "ConnectReject" },
	{ 0x13, "ConnectReply" },
	{ 0x14, "ReadyToUse" },
	{ 0x15, "DisconnectRequest" },
	{ 0x16, "DisconnectReply" },
	{ 0x17, "ServiceIDResReq" },
	{ 0x18, "ServiceIDResReqResp" },
	{ 0x19, "LoadAlternatePath" },
	{ 0x1a, "AlternatePathResponse" },
};

static const struct name statuses[] = {
	{ 0x00, "Success" },
	{ 0x04, "Bad Version" },
	{ 0x08, "Method not supported" },
	{ 0x0c, "Method/Attribute combo not supported" },
	{ 0x1c, "Invalid attribute/modifier field" },
};

static const struct name sa_statuses[] = {
	{ 0x00, "Success" },
	{ 0x01, "No Resources" },
	{ 0x02, "Request Invalid" },
	{ 0x03, "No Records" },
	{ 0x04, "Too Many Records" },
	{ 0x05, "Invalid GID" },
	{ 0x06, "Insufficient Components" },
	{ 0x07, "Request Denied" },
	{ 0x08, "Priority Suggested" },
};

static const char *name_in(const struct name *table, size_t count, uint16_t number,
			   const char *otherwise)
{
	for (size_t i = 0; i < count; i++)
		if (table[i].number == number)
			return table[i].text;
	return otherwise;
}

const char *umad_class_str(uint8_t mgmt_class)
{
	bool is_application = mgmt_class > IB_MCLASS_VENDOR_LOW_RANGE_MAX &&
			      mgmt_class < IB_MCLASS_VENDOR_HIGH_RANGE_MIN;

	if (ib_class_is_vendor_specific_high(mgmt_class) ||
	    (mgmt_class >= IB_MCLASS_VENDOR_LOW_RANGE_MIN &&
	     mgmt_class <= IB_MCLASS_VENDOR_LOW_RANGE_MAX))
		return "Vendor";
	return NAME_IN(classes, mgmt_class, is_application ? "Application" : UNKNOWN);
}

const char *umad_method_str(uint8_t mgmt_class, uint8_t method)
{
	const char *common = NAME_IN(methods, method, UNKNOWN);

	return mgmt_class == IB_MCLASS_SUBN_ADM ? NAME_IN(sa_methods, method, common) : common;
}

const char *umad_attribute_str(uint8_t mgmt_class, __be16 attr_id)
{
	uint16_t id = cl_ntoh16(attr_id);
	const char *common = NAME_IN(common_attributes, id, UNKNOWN);

	if (ib_class_is_smp(mgmt_class))
		return NAME_IN(sm_attributes, id, common);
	if (mgmt_class == IB_MCLASS_SUBN_ADM)
		return NAME_IN(sa_attributes, id, common);
	return mgmt_class == IB_MCLASS_COMM_MGMT ? NAME_IN(cm_attributes, id, common) : common;
}

const char *umad_common_mad_status_str(__be16 status)
{
	if (status & IB_MAD_STATUS_BUSY)
		return "Busy";
	if (status & IB_MAD_STATUS_REDIRECT)
		return "Redirection required";
	return NAME_IN(statuses, cl_ntoh16(status) & STATUS_CODE_MASK, UNKNOWN);
}

const char *umad_sa_mad_status_str(__be16 status)
{
	return NAME_IN(sa_statuses, cl_ntoh16(status) >> 8, UNKNOWN);
}
