/* The names of enumerators, for programs to print. */
#include "compiler.h"

#include <iba/ib_pnp.h>
#include <iba/ib_types.h>

#define NAME(enumerator) [enumerator] = #enumerator

#define NAME_OF(value, names, otherwise)                                                           \
	name_of((uint32_t)(value), names, ARRAY_SIZE(names), otherwise)

static const char *name_of(uint32_t value, const char *const *names, size_t count,
			   const char *otherwise)
{
	return value < count && names[value] ? names[value] : otherwise;
}

const char *AL_API ib_get_err_str(ib_api_status_t status)
{
	static const char *const names[] = {
		NAME(IB_SUCCESS),
		NAME(IB_INSUFFICIENT_RESOURCES),
		NAME(IB_INSUFFICIENT_MEMORY),
		NAME(IB_INVALID_PARAMETER),
		NAME(IB_INVALID_SETTING),
		NAME(IB_NOT_FOUND),
		NAME(IB_TIMEOUT),
		NAME(IB_CANCELED),
		NAME(IB_INTERRUPTED),
		NAME(IB_INVALID_PERMISSION),
		NAME(IB_UNSUPPORTED),
		NAME(IB_OVERFLOW),
		NAME(IB_MAX_MCAST_QPS_REACHED),
		NAME(IB_INVALID_QP_STATE),
		NAME(IB_INVALID_APM_STATE),
		NAME(IB_INVALID_PORT_STATE),
		NAME(IB_INVALID_STATE),
		NAME(IB_RESOURCE_BUSY),
		NAME(IB_INVALID_PKEY),
		NAME(IB_INVALID_LKEY),
		NAME(IB_INVALID_RKEY),
		NAME(IB_INVALID_MAX_WRS),
		NAME(IB_INVALID_MAX_SGE),
		NAME(IB_INVALID_CQ_SIZE),
		NAME(IB_INVALID_SRQ_SIZE),
		NAME(IB_INVALID_SERVICE_TYPE),
		NAME(IB_INVALID_GID),
		NAME(IB_INVALID_LID),
		NAME(IB_INVALID_GUID),
		NAME(IB_INVALID_GUID_MASK),
		NAME(IB_INVALID_CA_HANDLE),
		NAME(IB_INVALID_AV_HANDLE),
		NAME(IB_INVALID_CQ_HANDLE),
		NAME(IB_INVALID_QP_HANDLE),
		NAME(IB_INVALID_SRQ_HANDLE),
		NAME(IB_INVALID_PD_HANDLE),
		NAME(IB_INVALID_MR_HANDLE),
		NAME(IB_INVALID_FMR_HANDLE),
		NAME(IB_INVALID_MW_HANDLE),
		NAME(IB_INVALID_MCAST_HANDLE),
		NAME(IB_INVALID_CALLBACK),
		NAME(IB_INVALID_AL_HANDLE),
		NAME(IB_INVALID_HANDLE),
		NAME(IB_ERROR),
		NAME(IB_REMOTE_ERROR),
		NAME(IB_VERBS_PROCESSING_DONE),
		NAME(IB_INVALID_WR_TYPE),
		NAME(IB_QP_IN_TIMEWAIT),
		NAME(IB_EE_IN_TIMEWAIT),
		NAME(IB_INVALID_PORT),
		NAME(IB_NOT_DONE),
		NAME(IB_INVALID_INDEX),
		NAME(IB_NO_MATCH),
		NAME(IB_PENDING),
	};

	return NAME_OF(status, names, "IB_UNKNOWN_ERROR");
}

const char *AL_API ib_get_async_event_str(ib_async_event_t event)
{
	static const char *const names[] = {
		NAME(IB_AE_SQ_ERROR),
		NAME(IB_AE_SQ_DRAINED),
		NAME(IB_AE_RQ_ERROR),
		NAME(IB_AE_CQ_ERROR),
		NAME(IB_AE_QP_FATAL),
		NAME(IB_AE_QP_COMM),
		NAME(IB_AE_QP_APM),
		NAME(IB_AE_LOCAL_FATAL),
		NAME(IB_AE_PKEY_TRAP),
		NAME(IB_AE_QKEY_TRAP),
		NAME(IB_AE_MKEY_TRAP),
		NAME(IB_AE_PORT_TRAP),
		NAME(IB_AE_SYSIMG_GUID_TRAP),
		NAME(IB_AE_BUF_OVERRUN),
		NAME(IB_AE_LINK_INTEGRITY),
		NAME(IB_AE_FLOW_CTRL_ERROR),
		NAME(IB_AE_BKEY_TRAP),
		NAME(IB_AE_QP_APM_ERROR),
		NAME(IB_AE_WQ_REQ_ERROR),
		NAME(IB_AE_WQ_ACCESS_ERROR),
		NAME(IB_AE_PORT_ACTIVE),
		NAME(IB_AE_PORT_DOWN),
		NAME(IB_AE_CLIENT_REREGISTER),
		NAME(IB_AE_SRQ_LIMIT_REACHED),
		NAME(IB_AE_SRQ_CATAS_ERROR),
		NAME(IB_AE_SRQ_QP_LAST_WQE_REACHED),
		NAME(IB_AE_RESET_DRIVER),
		NAME(IB_AE_RESET_CLIENT),
		NAME(IB_AE_RESET_END),
		NAME(IB_AE_RESET_FAILED),
		NAME(IB_AE_LID_CHANGE),
		NAME(IB_AE_PKEY_CHANGE),
		NAME(IB_AE_SM_CHANGE),
		NAME(IB_AE_GID_CHANGE),
		NAME(IB_AE_RESET_4_RMV),
		NAME(IB_AE_CQ_OVERFLOW),
	};

	return NAME_OF(event, names, "IB_AE_UNKNOWN");
}

const char *AL_API ib_get_qp_type_str(uint8_t qp_type)
{
	static const char *const names[] = {
		NAME(IB_QPT_RELIABLE_CONN), NAME(IB_QPT_UNRELIABLE_CONN),
		NAME(IB_QPT_RELIABLE_DGRM), NAME(IB_QPT_UNRELIABLE_DGRM),
		NAME(IB_QPT_QP0),	    NAME(IB_QPT_QP1),
		NAME(IB_QPT_RAW_IPV6),	    NAME(IB_QPT_RAW_ETHER),
		NAME(IB_QPT_MAD),	    NAME(IB_QPT_QP0_ALIAS),
		NAME(IB_QPT_QP1_ALIAS),
	};

	return NAME_OF(qp_type, names, "IB_QPT_UNKNOWN");
}

const char *AL_API ib_get_wr_type_str(uint8_t wr_type)
{
	static const char *const names[] = {
		NAME(WR_SEND),	       NAME(WR_RDMA_WRITE), NAME(WR_RDMA_READ),
		NAME(WR_COMPARE_SWAP), NAME(WR_FETCH_ADD),  NAME(WR_LSO),
		NAME(WR_NOP),	       NAME(WR_LOCAL_INV),  NAME(WR_FAST_REG_MR),
	};

	return NAME_OF(wr_type, names, "WR_UNKNOWN");
}

const char *AL_API ib_get_wc_status_str(ib_wc_status_t wc_status)
{
	static const char *const names[] = {
		NAME(IB_WCS_SUCCESS),
		NAME(IB_WCS_LOCAL_LEN_ERR),
		NAME(IB_WCS_LOCAL_OP_ERR),
		NAME(IB_WCS_LOCAL_PROTECTION_ERR),
		NAME(IB_WCS_WR_FLUSHED_ERR),
		NAME(IB_WCS_MEM_WINDOW_BIND_ERR),
		NAME(IB_WCS_REM_ACCESS_ERR),
		NAME(IB_WCS_REM_OP_ERR),
		NAME(IB_WCS_RNR_RETRY_ERR),
		NAME(IB_WCS_TIMEOUT_RETRY_ERR),
		NAME(IB_WCS_REM_INVALID_REQ_ERR),
		NAME(IB_WCS_BAD_RESP_ERR),
		NAME(IB_WCS_LOCAL_ACCESS_ERR),
		NAME(IB_WCS_GENERAL_ERR),
		NAME(IB_WCS_UNMATCHED_RESPONSE),
		NAME(IB_WCS_CANCELED),
		NAME(IB_WCS_REM_ABORT_ERR),
	};

	return NAME_OF(wc_status, names, "IB_WCS_UNKNOWN");
}

const char *AL_API ib_get_wc_type_str(ib_wc_type_t wc_type)
{
	static const char *const names[] = {
		NAME(IB_WC_SEND),	 NAME(IB_WC_RDMA_WRITE),
		NAME(IB_WC_RDMA_READ),	 NAME(IB_WC_COMPARE_SWAP),
		NAME(IB_WC_FETCH_ADD),	 NAME(IB_WC_MW_BIND),
		NAME(IB_WC_NOP),	 NAME(IB_WC_UNKNOWN1),
		NAME(IB_WC_RECV),	 NAME(IB_WC_RECV_RDMA_WRITE),
		NAME(IB_WC_LSO),	 NAME(IB_WC_LOCAL_INV),
		NAME(IB_WC_FAST_REG_MR), NAME(IB_WC_UNKNOWN2),
	};

	return NAME_OF(wc_type, names, "IB_WC_UNKNOWN");
}

#define NAMED(event)                                                                               \
	{                                                                                          \
		event, #event                                                                      \
	}

const char *AL_API ib_get_pnp_event_str(ib_pnp_event_t event)
{
	static const struct {
		ib_pnp_event_t event;
		const char *name;
	} names[] = {
		NAMED(IB_PNP_CA_ADD),
		NAMED(IB_PNP_CA_REMOVE),
		NAMED(IB_PNP_PORT_ADD),
		NAMED(IB_PNP_PORT_REMOVE),
		NAMED(IB_PNP_PORT_INIT),
		NAMED(IB_PNP_PORT_ARMED),
		NAMED(IB_PNP_PORT_ACTIVE),
		NAMED(IB_PNP_PORT_DOWN),
		NAMED(IB_PNP_PKEY_CHANGE),
		NAMED(IB_PNP_SM_CHANGE),
		NAMED(IB_PNP_GID_CHANGE),
		NAMED(IB_PNP_LID_CHANGE),
		NAMED(IB_PNP_SUBNET_TIMEOUT_CHANGE),
		NAMED(IB_PNP_IOU_ADD),
		NAMED(IB_PNP_IOU_REMOVE),
		NAMED(IB_PNP_IOC_ADD),
		NAMED(IB_PNP_IOC_REMOVE),
		NAMED(IB_PNP_IOC_PATH_ADD),
		NAMED(IB_PNP_IOC_PATH_REMOVE),
		NAMED(IB_PNP_REG_COMPLETE),
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (names[i].event == event)
			return names[i].name;
	return "Unknown";
}
