/*
 * Connecting by IP address and port, as Linux's rdma_cm does. An address is held in a GID, as RoCE
 * holds it: IPv6 as it is, and IPv4 as ::ffff:a.b.c.d.
 */
#pragma once

#include <iba/ib_path_rec.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Port spaces. TCP's is for connections, and UDP's for SIDR. */
#define IB_CM_IP_TCP 0x06
#define IB_CM_IP_UDP 0x11
#define IB_CM_IP_IB 0x3f

/* A request to an IP-based service starts its private data with this. */
typedef struct _ib_cm_ip_hdr {
	uint8_t version;    /* 0 */
	uint8_t ip_version; /* 4 or 6, in the upper four bits */
	ib_net16_t src_port;
	uint8_t src_addr[16], dst_addr[16]; /* IPv4: twelve zeros, then the address */
} ib_cm_ip_hdr_t;

IB_STATIC_ASSERT(sizeof(ib_cm_ip_hdr_t) == 36);

/* `port` is in host order. */
AL_INLINE ib_net64_t AL_API ib_cm_ip_service_id(uint8_t port_space, uint16_t port)
{
	return cl_hton64(0x1000000U | (uint32_t)port_space << 16 | port);
}

AL_INLINE boolean_t AL_API ib_cm_is_ip_service(ib_net64_t svc_id)
{
	return cl_ntoh64(svc_id) >> 24 == 1;
}

AL_INLINE void AL_API ib_gid_set_ipv4(ib_gid_t *p_gid, ib_net32_t address)
{
	p_gid->unicast.prefix = 0;
	p_gid->unicast.interface_id = cl_hton64(CL_CONST64(0xffff00000000) | cl_ntoh32(address));
}

AL_INLINE boolean_t AL_API ib_gid_is_ipv4(const ib_gid_t *p_gid)
{
	return !p_gid->unicast.prefix && cl_ntoh64(p_gid->unicast.interface_id) >> 32 == 0xffff;
}

/* src_port is in host order. */
AL_INLINE void AL_API ib_cm_ip_hdr_init(ib_cm_ip_hdr_t *p_hdr, const ib_gid_t *p_src,
					uint16_t src_port, const ib_gid_t *p_dst)
{
	size_t skip = ib_gid_is_ipv4(p_dst) ? 12 : 0;

	cl_memclr(p_hdr, sizeof(*p_hdr));
	p_hdr->ip_version = skip ? 0x40 : 0x60;
	p_hdr->src_port = cl_hton16(src_port);
	cl_memcpy(p_hdr->src_addr + skip, p_src->raw + skip, 16 - skip);
	cl_memcpy(p_hdr->dst_addr + skip, p_dst->raw + skip, 16 - skip);
}

/* Reads the header that starts a request's private data. FALSE if it is of an unknown version. */
AL_INLINE boolean_t AL_API ib_cm_ip_hdr_parse(const uint8_t *p_pdata, ib_gid_t *p_src,
					      uint16_t *p_src_port, ib_gid_t *p_dst)
{
	ib_cm_ip_hdr_t hdr;

	cl_memcpy(&hdr, p_pdata, sizeof(hdr));
	if (hdr.version >> 4 || (hdr.ip_version >> 4 != 4 && hdr.ip_version >> 4 != 6))
		return FALSE;
	if (hdr.ip_version >> 4 == 4) {
		cl_memclr(hdr.src_addr, 10);
		cl_memclr(hdr.dst_addr, 10);
		cl_memset(hdr.src_addr + 10, 0xff, 2);
		cl_memset(hdr.dst_addr + 10, 0xff, 2);
	}
	cl_memcpy(p_src, hdr.src_addr, sizeof(*p_src));
	cl_memcpy(p_dst, hdr.dst_addr, sizeof(*p_dst));
	*p_src_port = cl_ntoh16(hdr.src_port);
	return TRUE;
}

/* Makes a path for RoCE, which has no SA to ask. `mtu` is an IB_MTU_LEN_* that both ports take. */
AL_INLINE void AL_API ib_path_rec_init_roce(ib_path_rec_t *p_rec, const ib_gid_t *p_sgid,
					    const ib_gid_t *p_dgid, uint8_t mtu)
{
	cl_memclr(p_rec, sizeof(*p_rec));
	p_rec->sgid = *p_sgid;
	p_rec->dgid = *p_dgid;
	ib_path_rec_set_hop_flow_raw(p_rec, 64, 0, FALSE);
	p_rec->num_path = IB_PATH_REC_REVERSIBLE | 1;
	p_rec->pkey = IB_DEFAULT_PKEY;
	p_rec->mtu = ib_sa_select(IB_PATH_SELECTOR_EXACTLY, mtu);
	p_rec->rate = ib_sa_select(IB_PATH_SELECTOR_EXACTLY, IB_PATH_RECORD_RATE_10_GBS);
	p_rec->pkt_life = ib_sa_select(IB_PATH_SELECTOR_EXACTLY, 14); /* 67 ms */
}

#ifdef __cplusplus
}
#endif
