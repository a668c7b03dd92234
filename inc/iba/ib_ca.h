/* Channel adapters: their limits, and opening one. */
#pragma once

#include <iba/ib_event.h>
#include <iba/ib_port.h>
#include <iba/ib_status.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum _ib_atomic_t {
	IB_ATOMIC_NONE,
	IB_ATOMIC_LOCAL,
	IB_ATOMIC_GLOBAL
} ib_atomic_t;

/*
 * The head of one block of `size` bytes. Page sizes, ports, GID tables and P_Key tables follow it,
 * and the last IB_CA_VENDOR_SIZE bytes start with the board's name, a string of at most 64 bytes.
 */
typedef struct _ib_ca_attr {
	ib_net64_t ca_guid;
	uint32_t vend_id;
	uint16_t dev_id;
	uint16_t revision;
	uint64_t fw_ver;
	uint32_t size;
	uint32_t max_qps, max_wrs, max_sges, max_rd_sges, max_cqs, max_cqes, max_pds;
	uint32_t init_regions;
	uint64_t init_region_size;
	uint32_t init_windows;
	uint64_t max_addr_handles;
	uint32_t max_partitions;
	ib_atomic_t atomicity;
	uint8_t max_qp_resp_res, max_resp_res, max_qp_init_depth;
	uint32_t max_ipv6_qps, max_ether_qps;
	uint32_t max_mcast_grps, max_mcast_qps, max_qps_per_mcast_grp;
	uint32_t max_fmr, max_map_per_fmr;
	uint32_t max_srq, max_srq_wrs, max_srq_sges;
	uint32_t bf_reg_size, bf_regs_per_page, max_sq_desc_sz;
	uint8_t local_ack_delay;
	boolean_t bad_pkey_ctr_support, bad_qkey_ctr_support, raw_mcast_support, apm_support;
	boolean_t av_port_check, change_primary_port, modify_wr_depth, modify_srq_depth;
	boolean_t current_qp_state_support, shutdown_port_capability, init_type_support;
	boolean_t port_active_event_support, system_image_guid_support, hw_agents;
	boolean_t ipoib_csum; /* receive completions carry checksum results */
	ib_net64_t system_image_guid;
	uint32_t num_page_sizes;
	uint8_t num_ports;
	TO_LONG_PTR(uint32_t *, p_page_size);
	TO_LONG_PTR(ib_port_attr_t *, p_port_attr); /* [0] is port 1 */
} ib_ca_attr_t;

#define IB_CA_VENDOR_SIZE 104

#define IB_CA_FEATURE_SHARED_MEM 0x01  /* peers can map what ib_alloc_mem() gives */
#define IB_CA_FEATURE_TX_CSUM 0x02     /* the IB_SEND_OPT_TX_*_CSUM flags work */
#define IB_CA_FEATURE_RESIZE_CQ 0x04   /* ib_modify_cq() works */
#define IB_CA_FEATURE_UC 0x08	       /* IB_QPT_UNRELIABLE_CONN */
#define IB_CA_FEATURE_SQD 0x10	       /* IB_QPS_SQD */
#define IB_CA_FEATURE_NOP 0x20	       /* WR_NOP */
#define IB_CA_FEATURE_IOVA 0x40	       /* ib_reg_mem_iova() */
#define IB_CA_FEATURE_MW 0x80	       /* windows of type 1 */
#define IB_CA_FEATURE_MW_TYPE2 0x100   /* those of type 2, WR_LOCAL_INV, IB_SEND_OPT_INVALIDATE */
#define IB_CA_FEATURE_MODIFY_CA 0x200  /* ib_modify_ca() works */
#define IB_CA_FEATURE_SQERR 0x400      /* a failed UD or UC send gives SQERR, and not ERROR */
#define IB_CA_FEATURE_COMM_EVENT 0x800 /* the first message in RTR raises IB_AE_QP_COMM */

/* What ib_ca_attr_t has no member for. */
typedef struct _ib_ca_info {
	char adapter[16]; /* such as "soft" or "verbs" */
	char device[64];
	uint32_t max_inline; /* the limit of sq_max_inline */
	uint32_t features;   /* IB_CA_FEATURE_* */
} ib_ca_info_t;

typedef struct _ib_ci_op {
	uint32_t command, buf_size, buf_info;
	int32_t status;
	TO_LONG_PTR(void *, p_buf);
	uint32_t num_bytes_ret;
} ib_ci_op_t;

/*
 * Opens a CA, which may be open any number of times. pfn_ca_event_cb, which may be NULL, hears of
 * the CA and its ports. IB_INVALID_GUID if there is no such CA.
 */
AL_EXPORT ib_api_status_t AL_API ib_open_ca(ib_al_handle_t h_al, ib_net64_t ca_guid,
					    ib_pfn_event_cb_t pfn_ca_event_cb,
					    const void *ca_context, ib_ca_handle_t *ph_ca);

/* Destroys the handle with its PDs, CQs and memory. See ib_pfn_destroy_cb_t. */
AL_EXPORT ib_api_status_t AL_API ib_close_ca(ib_ca_handle_t h_ca,
					     ib_pfn_destroy_cb_t pfn_destroy_cb);

/*
 * Fills a buffer of *p_size bytes with the present attributes, and sets *p_size to their size. If
 * the buffer is NULL or short it only sets *p_size, and returns IB_INSUFFICIENT_MEMORY.
 */
AL_EXPORT ib_api_status_t AL_API ib_query_ca(ib_ca_handle_t h_ca, ib_ca_attr_t *p_ca_attr,
					     uint32_t *p_size);

/* As ib_query_ca(), for a CA that need not be open. IB_INVALID_GUID if there is none. */
AL_EXPORT ib_api_status_t AL_API ib_query_ca_by_guid(ib_al_handle_t h_al, ib_net64_t ca_guid,
						     ib_ca_attr_t *p_ca_attr, uint32_t *p_size);

/* Tells which adapter drives a CA, and what it offers. IB_INVALID_GUID if there is no such CA. */
AL_EXPORT ib_api_status_t AL_API ib_query_ca_info(ib_al_handle_t h_al, ib_net64_t ca_guid,
						  ib_ca_info_t *p_info);

/*
 * Sets the members of *p_port_attr_mod that ca_mod names, for every user of the port. Needs
 * IB_CA_FEATURE_MODIFY_CA. IB_UNSUPPORTED also for a setting that the CA's attributes do not offer.
 */
AL_EXPORT ib_api_status_t AL_API ib_modify_ca(ib_ca_handle_t h_ca, uint8_t port_num,
					      ib_ca_mod_t ca_mod,
					      const ib_port_attr_mod_t *p_port_attr_mod);

/*
 * Passes the adapter a command of its own, with handles of objects under h_ca. Any other handle,
 * or a QP for MADs, is IB_INVALID_HANDLE. A command that it lacks is IB_INVALID_PARAMETER.
 */
AL_EXPORT ib_api_status_t AL_API ib_ci_call(ib_ca_handle_t h_ca, const void **handle_array,
					    uint32_t num_handles, ib_ci_op_t *p_ci_op);

/* Copies a whole block into p_src->size bytes, aims the pointers inside it, and returns p_dest. */
AL_EXPORT ib_ca_attr_t *AL_API ib_copy_ca_attr(ib_ca_attr_t *p_dest, const ib_ca_attr_t *p_src);

#ifdef __cplusplus
}
#endif
