/* Notices of events on a subnet, and the InformInfo that subscribes to them. */
#pragma once

#include <iba/ib_gid.h>
#include <iba/ib_sa_mad.h>

#ifdef __cplusplus
extern "C" {
#endif

/* generic_type is a type, with this bit unless the notice is a vendor's. */
#define IB_NOTICE_GENERIC 0x80
#define IB_NOTICE_TYPE_FATAL 0
#define IB_NOTICE_TYPE_URGENT 1
#define IB_NOTICE_TYPE_SECURITY 2
#define IB_NOTICE_TYPE_SUBN_MGMT 3
#define IB_NOTICE_TYPE_INFO 4
#define IB_NOTICE_TYPE_EMPTY 0x7f

#define IB_NOTICE_PRODUCER_TYPE_CA CL_HTON32(1)
#define IB_NOTICE_PRODUCER_TYPE_SWITCH CL_HTON32(2)
#define IB_NOTICE_PRODUCER_TYPE_ROUTER CL_HTON32(3)
#define IB_NOTICE_PRODUCER_TYPE_CLASS_MGR CL_HTON32(4)

/* Trap numbers whose details are ntc_64_67. */
#define IB_TRAP_GID_IN_SERVICE CL_HTON16(64)
#define IB_TRAP_GID_OUT_OF_SERVICE CL_HTON16(65)
#define IB_TRAP_MCAST_GROUP_CREATED CL_HTON16(66)
#define IB_TRAP_MCAST_GROUP_DELETED CL_HTON16(67)

/* In an InformInfo: any lid_range_begin, trap_type or trap_num; and any producer. */
#define IB_INFORM_ANY 0xffff
#define IB_INFORM_ANY_PRODUCER CL_HTON32(0xffffff)

#define IB_IIR_COMPMASK_SUBSCRIBERGID IB_SA_COMPMASK(0)
#define IB_IIR_COMPMASK_ENUM IB_SA_COMPMASK(1)
#define IB_IIR_COMPMASK_GID IB_SA_COMPMASK(3)
#define IB_IIR_COMPMASK_LIDRANGEBEGIN IB_SA_COMPMASK(4)
#define IB_IIR_COMPMASK_LIDRANGEEND IB_SA_COMPMASK(5)
#define IB_IIR_COMPMASK_ISGENERIC IB_SA_COMPMASK(7)
#define IB_IIR_COMPMASK_SUBSCRIBE IB_SA_COMPMASK(8)
#define IB_IIR_COMPMASK_TYPE IB_SA_COMPMASK(9)
#define IB_IIR_COMPMASK_TRAPNUMB IB_SA_COMPMASK(10)
#define IB_IIR_COMPMASK_QPN IB_SA_COMPMASK(11)
#define IB_IIR_COMPMASK_RESPTIME IB_SA_COMPMASK(13)
#define IB_IIR_COMPMASK_PRODTYPE IB_SA_COMPMASK(15)

#pragma pack(push, 1)

typedef struct _ib_mad_notice_attr {
	uint8_t generic_type;
	union _notice_g_or_v {
		struct _notice_generic {
			uint8_t prod_type_msb;
			ib_net16_t prod_type_lsb;
			ib_net16_t trap_num;
		} generic;
		struct _notice_vend {
			uint8_t vend_id_msb;
			ib_net16_t vend_id_lsb;
			ib_net16_t dev_id;
		} vend;
	} g_or_v;
	ib_net16_t issuer_lid;
	ib_net16_t toggle_count;
	union _data_details {
		struct _raw_data {
			uint8_t details[54];
		} raw_data;
		struct _ntc_64_67 {
			uint8_t res[6];
			ib_gid_t gid;
		} ntc_64_67;
		struct _ntc_128 {
			ib_net16_t sw_lid;
		} ntc_128;
		struct _ntc_129_131 {
			ib_net16_t pad;
			ib_net16_t lid;
			uint8_t port_num;
		} ntc_129_131;
		struct _ntc_144 {
			ib_net16_t pad1;
			ib_net16_t lid;
			uint8_t pad2;
			uint8_t local_changes;
			ib_net32_t new_cap_mask;
			ib_net16_t change_flgs;
		} ntc_144;
		struct _ntc_145 {
			ib_net16_t pad1;
			ib_net16_t lid;
			ib_net16_t pad2;
			ib_net64_t new_sys_guid;
		} ntc_145;
		struct _ntc_256 {
			ib_net16_t pad1;
			ib_net16_t lid;
			ib_net16_t pad2;
			uint8_t method;
			uint8_t pad3;
			ib_net16_t attr_id;
			ib_net32_t attr_mod;
			ib_net64_t mkey;
			uint8_t dr_slid;
			uint8_t dr_trunc_hop;
			uint8_t dr_rtn_path[30];
		} ntc_256;
		struct _ntc_257_258 {
			ib_net16_t pad1;
			ib_net16_t lid1;
			ib_net16_t lid2;
			ib_net32_t key;
			uint8_t sl;
			ib_net32_t qp1;
			ib_net32_t qp2;
			ib_gid_t gid1;
			ib_gid_t gid2;
		} ntc_257_258;
		struct _ntc_259 {
			ib_net16_t data_valid;
			ib_net16_t lid1;
			ib_net16_t lid2;
			ib_net16_t pkey;
			ib_net32_t sl_qp1;
			ib_net32_t qp2;
			ib_gid_t gid1;
			ib_gid_t gid2;
			ib_net16_t sw_lid;
			uint8_t port_no;
		} ntc_259;
		struct _ntc_bkey_259 {
			ib_net16_t lidaddr;
			uint8_t method;
			uint8_t reserved;
			ib_net16_t attribute_id;
			ib_net32_t attribute_modifier;
			ib_net32_t qp;
			ib_net64_t bkey;
			ib_gid_t gid;
		} ntc_bkey_259;
		struct _ntc_cckey_0 {
			ib_net16_t slid;
			uint8_t method;
			uint8_t resv0;
			ib_net16_t attribute_id;
			ib_net16_t resv1;
			ib_net32_t attribute_modifier;
			ib_net32_t qp;
			ib_net64_t cc_key;
			ib_gid_t source_gid;
			uint8_t padding[14];
		} ntc_cckey_0;
	} data_details;
	ib_gid_t issuer_gid;
} ib_mad_notice_attr_t;

typedef struct _ib_inform_info {
	ib_gid_t gid; /* what to hear about; if zero, the LID range says */
	ib_net16_t lid_range_begin;
	ib_net16_t lid_range_end;
	ib_net16_t reserved1;
	uint8_t is_generic;
	uint8_t subscribe;
	ib_net16_t trap_type;
	union _inform_g_or_v {
		struct _inform_generic {
			ib_net16_t trap_num;
			ib_net32_t qpn_resp_time_val;
			uint8_t reserved2;
			uint8_t node_type_msb;
			ib_net16_t node_type_lsb;
		} generic;
		struct _inform_vend {
			ib_net16_t dev_id;
			ib_net32_t qpn_resp_time_val;
			uint8_t reserved2;
			uint8_t vendor_id_msb;
			ib_net16_t vendor_id_lsb;
		} vend;
	} g_or_v;
} ib_inform_info_t;

typedef struct _ib_inform_info_record {
	ib_gid_t subscriber_gid;
	ib_net16_t subscriber_enum;
	uint8_t reserved[6];
	ib_inform_info_t inform_info;
	uint8_t pad[4];
} ib_inform_info_record_t;

#pragma pack(pop)

IB_STATIC_ASSERT(sizeof(ib_mad_notice_attr_t) == 80);
IB_STATIC_ASSERT(sizeof(ib_inform_info_t) == 36);
IB_STATIC_ASSERT(sizeof(ib_inform_info_record_t) == 64);

AL_INLINE boolean_t AL_API ib_notice_is_generic(const ib_mad_notice_attr_t *p_notice)
{
	return !!(p_notice->generic_type & IB_NOTICE_GENERIC);
}

AL_INLINE uint8_t AL_API ib_notice_get_type(const ib_mad_notice_attr_t *p_notice)
{
	return p_notice->generic_type & 0x7f;
}

/* Of a vendor's notice, the vendor's ID. */
AL_INLINE ib_net32_t AL_API ib_notice_get_prod_type(const ib_mad_notice_attr_t *p_notice)
{
	return cl_hton32((uint32_t)p_notice->g_or_v.generic.prod_type_msb << 16 |
			 cl_ntoh16(p_notice->g_or_v.generic.prod_type_lsb));
}

AL_INLINE ib_net32_t AL_API ib_inform_info_get_prod_type(const ib_inform_info_t *p_info)
{
	return cl_hton32((uint32_t)p_info->g_or_v.generic.node_type_msb << 16 |
			 cl_ntoh16(p_info->g_or_v.generic.node_type_lsb));
}

AL_INLINE ib_net32_t AL_API ib_inform_info_get_qpn(const ib_inform_info_t *p_info)
{
	return cl_hton32(cl_ntoh32(p_info->g_or_v.generic.qpn_resp_time_val) >> 8);
}

AL_INLINE void AL_API ib_notice_set_prod_type(ib_mad_notice_attr_t *p_notice, ib_net32_t prod_type)
{
	p_notice->g_or_v.generic.prod_type_msb = (uint8_t)(cl_ntoh32(prod_type) >> 16);
	p_notice->g_or_v.generic.prod_type_lsb = cl_hton16((uint16_t)cl_ntoh32(prod_type));
}

AL_INLINE void AL_API ib_inform_info_set_prod_type(ib_inform_info_t *p_info, ib_net32_t prod_type)
{
	p_info->g_or_v.generic.node_type_msb = (uint8_t)(cl_ntoh32(prod_type) >> 16);
	p_info->g_or_v.generic.node_type_lsb = cl_hton16((uint16_t)cl_ntoh32(prod_type));
}

/* The subscriber's QP, and the exponent of the time that it takes to answer a report. */
AL_INLINE void AL_API ib_inform_info_set_qpn_resp_time(ib_inform_info_t *p_info, ib_net32_t qpn,
						       uint8_t resp_time)
{
	p_info->g_or_v.generic.qpn_resp_time_val =
		cl_hton32(cl_ntoh32(qpn) << 8 | (resp_time & 0x1f));
}

/* Whether a subscription's kind, type, trap and producer take in a notice. Not its addresses. */
AL_INLINE boolean_t AL_API ib_inform_info_covers(const ib_inform_info_t *p_info,
						 const ib_mad_notice_attr_t *p_notice)
{
	ib_net32_t producer = ib_inform_info_get_prod_type(p_info);
	ib_net16_t trap = p_info->g_or_v.generic.trap_num;

	return !p_info->is_generic == !ib_notice_is_generic(p_notice) &&
	       (p_info->trap_type == IB_INFORM_ANY ||
		cl_ntoh16(p_info->trap_type) == ib_notice_get_type(p_notice)) &&
	       (trap == IB_INFORM_ANY || trap == p_notice->g_or_v.generic.trap_num) &&
	       (producer == IB_INFORM_ANY_PRODUCER ||
		producer == ib_notice_get_prod_type(p_notice));
}

#ifdef __cplusplus
}
#endif
