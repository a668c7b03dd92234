/* The subnet administrator's MAD: its header, attributes, statuses and selectors. */
#pragma once

#include <iba/ib_mad_wire.h>

#ifdef __cplusplus
extern "C" {
#endif

#define IB_SA_CLASS_VERSION 2

#define IB_MAD_ATTR_NODE_RECORD CL_HTON16(0x0011)
#define IB_MAD_ATTR_PORTINFO_RECORD CL_HTON16(0x0012)
#define IB_MAD_ATTR_SLVL_RECORD CL_HTON16(0x0013)
#define IB_MAD_ATTR_SWITCH_INFO_RECORD CL_HTON16(0x0014)
#define IB_MAD_ATTR_LFT_RECORD CL_HTON16(0x0015)
#define IB_MAD_ATTR_MFT_RECORD CL_HTON16(0x0017)
#define IB_MAD_ATTR_SMINFO_RECORD CL_HTON16(0x0018)
#define IB_MAD_ATTR_LINK_RECORD CL_HTON16(0x0020)
#define IB_MAD_ATTR_GUIDINFO_RECORD CL_HTON16(0x0030)
#define IB_MAD_ATTR_SERVICE_RECORD CL_HTON16(0x0031)
#define IB_MAD_ATTR_PKEY_TBL_RECORD CL_HTON16(0x0033)
#define IB_MAD_ATTR_PATH_RECORD CL_HTON16(0x0035)
#define IB_MAD_ATTR_VLARB_RECORD CL_HTON16(0x0036)
#define IB_MAD_ATTR_MCMEMBER_RECORD CL_HTON16(0x0038)
#define IB_MAD_ATTR_TRACE_RECORD CL_HTON16(0x0039)
#define IB_MAD_ATTR_MULTIPATH_RECORD CL_HTON16(0x003a)
#define IB_MAD_ATTR_SVC_ASSOCIATION_RECORD CL_HTON16(0x003b)
#define IB_MAD_ATTR_INFORM_INFO_RECORD CL_HTON16(0x00f3)

/* The class's own statuses, which take the high byte of a MAD's status. */
#define IB_SA_MAD_STATUS_SUCCESS CL_HTON16(0x0000)
#define IB_SA_MAD_STATUS_NO_RESOURCES CL_HTON16(0x0100)
#define IB_SA_MAD_STATUS_REQ_INVALID CL_HTON16(0x0200)
#define IB_SA_MAD_STATUS_NO_RECORDS CL_HTON16(0x0300)
#define IB_SA_MAD_STATUS_TOO_MANY_RECORDS CL_HTON16(0x0400)
#define IB_SA_MAD_STATUS_INVALID_GID CL_HTON16(0x0500)
#define IB_SA_MAD_STATUS_INSUF_COMPS CL_HTON16(0x0600)
#define IB_SA_MAD_STATUS_DENIED CL_HTON16(0x0700)
#define IB_SA_MAD_STATUS_PRIO_SUGGESTED CL_HTON16(0x0800)

/* In the SA's ClassPortInfo: cap_mask, then the 27 high bits of cap_mask2_resp_time. */
#define IB_SA_CAP_UD_MCAST CL_HTON16(1 << 9)
#define IB_SA_CAP_PORT_CAP_MASK_MATCH CL_HTON16(1 << 13)
#define IB_SA_CAP2_SEND_ONLY_FULL_MEMBER CL_HTON32(1 << 12 << 5)

/* Bit n of comp_mask says that field n of the record, reserved ones counted, is given. */
#define IB_SA_COMPMASK(n) CL_HTON64(CL_CONST64(1) << (n))

/* A record's mtu, rate and pkt_life are a selector over a value of six bits. */
#define IB_PATH_REC_SELECTOR_MASK 0xc0
#define IB_PATH_REC_BASE_MASK 0x3f
#define IB_PATH_SELECTOR_GREATER_THAN 0
#define IB_PATH_SELECTOR_LESS_THAN 1
#define IB_PATH_SELECTOR_EXACTLY 2
#define IB_PATH_SELECTOR_LARGEST 3 /* for a lifetime, the smallest */

#pragma pack(push, 1)

typedef struct _ib_sa_mad {
	uint8_t base_ver;
	uint8_t mgmt_class;
	uint8_t class_ver;
	uint8_t method;
	ib_net16_t status;
	ib_net16_t resv;
	ib_net64_t trans_id;
	ib_net16_t attr_id;
	ib_net16_t resv1;
	ib_net32_t attr_mod;
	uint8_t rmpp_version;
	uint8_t rmpp_type;
	uint8_t rmpp_flags;
	uint8_t rmpp_status;
	ib_net32_t seg_num;
	ib_net32_t paylen_newwin;
	ib_net64_t sm_key;
	ib_net16_t attr_offset; /* from one record to the next, in units of 8 bytes */
	ib_net16_t resv3;
	ib_net64_t comp_mask;
	uint8_t data[IB_SA_DATA_SIZE];
} ib_sa_mad_t;

#pragma pack(pop)

IB_STATIC_ASSERT(sizeof(ib_sa_mad_t) == 256);

/* The bytes from one record to the next. Some SAs leave the offset 0 in answer to a Get. */
AL_INLINE uint32_t AL_API ib_get_attr_size(ib_net16_t attr_offset)
{
	return (uint32_t)cl_ntoh16(attr_offset) * 8;
}

/* The attr_offset for records of this size. */
AL_INLINE ib_net16_t AL_API ib_get_attr_offset(uint32_t attr_size)
{
	return cl_hton16((uint16_t)((attr_size + 7) / 8));
}

AL_INLINE void *AL_API ib_sa_mad_get_payload_ptr(const ib_sa_mad_t *p_sa_mad)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): drops const */
	return (void *)(uintptr_t)p_sa_mad->data;
}

/* A value for a record's mtu, rate or pkt_life. */
AL_INLINE uint8_t AL_API ib_sa_select(uint8_t selector, uint8_t value)
{
	return (uint8_t)(selector << 6 | (value & IB_PATH_REC_BASE_MASK));
}

#ifdef __cplusplus
}
#endif
