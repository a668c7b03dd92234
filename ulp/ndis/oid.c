/* Answers NDIS's queries and sets, each at once. NDIS answers the rest from the attributes. */
#include "adapter.h"

#define NO_VENDOR 0xffffff /* the code for a vendor without an OUI */
#define DESCRIPTION "IBAL IP over InfiniBand adapter"
#define ALL_STATISTICS_VALID 0x003f87ff

union answer {
	ULONG number;
	ULONG64 counter;
	struct ipoib_mac mac;
	char description[sizeof(DESCRIPTION)];
	NDIS_STATISTICS_INFO statistics;
	NDIS_INTERRUPT_MODERATION_PARAMETERS moderation;
};

static void get_statistics(struct adapter *adapter, NDIS_STATISTICS_INFO *info)
{
	struct ipoib_statistics engine;
	const uint64_t *results = engine.send_results;

	ipoib_get_statistics(adapter->engine, &engine);
	*info = (NDIS_STATISTICS_INFO){
		.Header = NDIS_HEADER(DEFAULT, 1, NDIS_STATISTICS_INFO, ifHCOutBroadcastOctets),
		.SupportedStatistics = ALL_STATISTICS_VALID,
		.ifInDiscards = engine.receive_discarded + adapter->unreceived,
		.ifInErrors = engine.receive_errors + engine.receive_malformed,
		.ifHCInOctets = ipoib_total(engine.received_bytes),
		.ifHCInUcastPkts = engine.received_frames[IPOIB_UNICAST],
		.ifHCInMulticastPkts = engine.received_frames[IPOIB_MULTICAST],
		.ifHCInBroadcastPkts = engine.received_frames[IPOIB_BROADCAST],
		.ifHCInUcastOctets = engine.received_bytes[IPOIB_UNICAST],
		.ifHCInMulticastOctets = engine.received_bytes[IPOIB_MULTICAST],
		.ifHCInBroadcastOctets = engine.received_bytes[IPOIB_BROADCAST],
		.ifOutDiscards = adapter->unsent + results[IPOIB_SEND_PAUSED] +
				 results[IPOIB_SEND_NO_LINK] + results[IPOIB_SEND_CANCELLED] +
				 results[IPOIB_SEND_QUEUE_FULL],
		.ifOutErrors = results[IPOIB_SEND_MALFORMED] + results[IPOIB_SEND_TOO_LONG] +
			       results[IPOIB_SEND_UNREACHABLE] + results[IPOIB_SEND_FAILED],
		.ifHCOutOctets = ipoib_total(engine.sent_bytes),
		.ifHCOutUcastPkts = engine.sent_frames[IPOIB_UNICAST],
		.ifHCOutMulticastPkts = engine.sent_frames[IPOIB_MULTICAST],
		.ifHCOutBroadcastPkts = engine.sent_frames[IPOIB_BROADCAST],
		.ifHCOutUcastOctets = engine.sent_bytes[IPOIB_UNICAST],
		.ifHCOutMulticastOctets = engine.sent_bytes[IPOIB_MULTICAST],
		.ifHCOutBroadcastOctets = engine.sent_bytes[IPOIB_BROADCAST],
	};
}

static void query_statistics(struct adapter *adapter, NDIS_OID oid, union answer *answer)
{
	const NDIS_STATISTICS_INFO *info = &answer->statistics;

	get_statistics(adapter, &answer->statistics);
	if (oid == OID_GEN_XMIT_OK)
		answer->counter = info->ifHCOutUcastPkts + info->ifHCOutMulticastPkts +
				  info->ifHCOutBroadcastPkts;
	else if (oid == OID_GEN_RCV_OK)
		answer->counter = info->ifHCInUcastPkts + info->ifHCInMulticastPkts +
				  info->ifHCInBroadcastPkts;
}

static void query_property(struct adapter *adapter, NDIS_OID oid, union answer *answer)
{
	ULONG frame = adapter->settings.mtu + IPOIB_ETHERNET_HEADER;
	struct ipoib_link link;

	ipoib_get_link(adapter->engine, &link);
	switch (oid) {
	case OID_GEN_HARDWARE_STATUS:
		answer->number = link.state == IPOIB_LINK_REMOVED ? NdisHardwareStatusNotReady
								  : NdisHardwareStatusReady;
		break;
	case OID_GEN_TRANSMIT_BUFFER_SPACE:
	case OID_GEN_RECEIVE_BUFFER_SPACE:
		answer->number = frame * adapter->settings.receive_buffers;
		break;
	case OID_GEN_VENDOR_ID:
		answer->number = NO_VENDOR;
		break;
	case OID_GEN_VENDOR_DESCRIPTION:
		cl_memcpy(answer->description, DESCRIPTION, sizeof(DESCRIPTION));
		break;
	case OID_GEN_VENDOR_DRIVER_VERSION:
		answer->number = DRIVER_MAJOR_VERSION << 16 | DRIVER_MINOR_VERSION;
		break;
	case OID_GEN_CURRENT_PACKET_FILTER:
		answer->number = adapter->packet_filter;
		break;
	case OID_GEN_CURRENT_LOOKAHEAD:
		answer->number = adapter->lookahead;
		break;
	case OID_GEN_INTERRUPT_MODERATION:
		answer->moderation = (NDIS_INTERRUPT_MODERATION_PARAMETERS){
			.Header = NDIS_HEADER(DEFAULT, 1, NDIS_INTERRUPT_MODERATION_PARAMETERS,
					      InterruptModeration),
			.InterruptModeration = NdisInterruptModerationNotSupported,
		};
		break;
	case OID_802_3_PERMANENT_ADDRESS:
	case OID_802_3_CURRENT_ADDRESS:
		answer->mac = link.mac;
		break;
	case OID_802_3_MAXIMUM_LIST_SIZE:
		answer->number = IPOIB_MAX_MULTICAST;
		break;
	default: /* the block sizes and the total size */
		answer->number = frame;
	}
}

static NDIS_STATUS set_packet_filter(struct adapter *adapter, const void *buffer, ULONG size)
{
	uint32_t filter = 0;
	ULONG asked;

	cl_memcpy(&asked, buffer, size);
	if (asked & ~PACKET_FILTERS)
		return NDIS_STATUS_NOT_SUPPORTED;
	if (asked & (NDIS_PACKET_TYPE_DIRECTED | NDIS_PACKET_TYPE_PROMISCUOUS))
		filter |= IPOIB_FILTER_UNICAST;
	if (asked & NDIS_PACKET_TYPE_MULTICAST)
		filter |= IPOIB_FILTER_MULTICAST;
	if (asked & (NDIS_PACKET_TYPE_ALL_MULTICAST | NDIS_PACKET_TYPE_PROMISCUOUS))
		filter |= IPOIB_FILTER_ALL_MULTICAST;
	if (asked & (NDIS_PACKET_TYPE_BROADCAST | NDIS_PACKET_TYPE_PROMISCUOUS))
		filter |= IPOIB_FILTER_BROADCAST;
	ipoib_set_filter(adapter->engine, filter);
	adapter->packet_filter = asked;
	return NDIS_STATUS_SUCCESS;
}

/* Frames are always indicated whole. */
static NDIS_STATUS set_lookahead(struct adapter *adapter, const void *buffer, ULONG size)
{
	ULONG asked;

	cl_memcpy(&asked, buffer, size);
	if (asked > adapter->settings.mtu)
		return NDIS_STATUS_INVALID_DATA;
	adapter->lookahead = asked;
	return NDIS_STATUS_SUCCESS;
}

static NDIS_STATUS set_multicast_list(struct adapter *adapter, const void *buffer, ULONG size)
{
	const struct ipoib_mac *macs = buffer;
	uint32_t count = size / sizeof(*macs);

	if (count > IPOIB_MAX_MULTICAST)
		return NDIS_STATUS_MULTICAST_FULL;
	for (uint32_t i = 0; i < count; i++)
		if (!(macs[i].bytes[0] & 1))
			return NDIS_STATUS_INVALID_DATA;
	return ipoib_set_multicast(adapter->engine, macs, count) == IB_SUCCESS
		       ? NDIS_STATUS_SUCCESS
		       : NDIS_STATUS_RESOURCES;
}

/* The HCA driver moderates interrupts, and the subnet manager sets up the link. */
static NDIS_STATUS refuse_change(struct adapter *adapter, const void *buffer, ULONG size)
{
	(void)adapter;
	(void)buffer;
	(void)size;
	return NDIS_STATUS_INVALID_DATA;
}

static const struct handler {
	NDIS_OID oid;
	ULONG size; /* 0 for a list of MACs */
	void (*query)(struct adapter *adapter, NDIS_OID oid, union answer *answer);
	NDIS_STATUS (*set)(struct adapter *adapter, const void *buffer, ULONG size);
} handlers[] = {
	{ OID_GEN_HARDWARE_STATUS, sizeof(ULONG), query_property, NULL },
	{ OID_GEN_TRANSMIT_BUFFER_SPACE, sizeof(ULONG), query_property, NULL },
	{ OID_GEN_RECEIVE_BUFFER_SPACE, sizeof(ULONG), query_property, NULL },
	{ OID_GEN_TRANSMIT_BLOCK_SIZE, sizeof(ULONG), query_property, NULL },
	{ OID_GEN_RECEIVE_BLOCK_SIZE, sizeof(ULONG), query_property, NULL },
	{ OID_GEN_VENDOR_ID, sizeof(ULONG), query_property, NULL },
	{ OID_GEN_VENDOR_DESCRIPTION, sizeof(DESCRIPTION), query_property, NULL },
	{ OID_GEN_CURRENT_PACKET_FILTER, sizeof(ULONG), query_property, set_packet_filter },
	{ OID_GEN_CURRENT_LOOKAHEAD, sizeof(ULONG), query_property, set_lookahead },
	{ OID_GEN_MAXIMUM_TOTAL_SIZE, sizeof(ULONG), query_property, NULL },
	{ OID_GEN_VENDOR_DRIVER_VERSION, sizeof(ULONG), query_property, NULL },
	{ OID_GEN_LINK_PARAMETERS, sizeof(NDIS_LINK_PARAMETERS), NULL, refuse_change },
	{ OID_GEN_INTERRUPT_MODERATION, sizeof(NDIS_INTERRUPT_MODERATION_PARAMETERS),
	  query_property, refuse_change },
	{ OID_GEN_XMIT_OK, sizeof(ULONG64), query_statistics, NULL },
	{ OID_GEN_RCV_OK, sizeof(ULONG64), query_statistics, NULL },
	{ OID_GEN_STATISTICS, sizeof(NDIS_STATISTICS_INFO), query_statistics, NULL },
	{ OID_802_3_PERMANENT_ADDRESS, IPOIB_MAC_SIZE, query_property, NULL },
	{ OID_802_3_CURRENT_ADDRESS, IPOIB_MAC_SIZE, query_property, NULL },
	{ OID_802_3_MULTICAST_LIST, 0, NULL, set_multicast_list },
	{ OID_802_3_MAXIMUM_LIST_SIZE, sizeof(ULONG), query_property, NULL },
	{ OID_OFFLOAD_ENCAPSULATION, sizeof(NDIS_OFFLOAD_ENCAPSULATION), NULL,
	  offload_set_encapsulation },
	{ OID_TCP_OFFLOAD_PARAMETERS, NDIS_SIZEOF_OFFLOAD_PARAMETERS_REVISION_1, NULL,
	  offload_set_parameters },
};

IB_STATIC_ASSERT(RTL_NUMBER_OF(handlers) <= MAX_OIDS);

uint32_t oid_list(NDIS_OID oids[MAX_OIDS])
{
	for (size_t i = 0; i < RTL_NUMBER_OF(handlers); i++)
		oids[i] = handlers[i].oid;
	return RTL_NUMBER_OF(handlers);
}

static NDIS_STATUS query(struct adapter *adapter, const struct handler *handler,
			 NDIS_OID_REQUEST *request)
{
	ULONG room = request->InformationBufferLength;
	ULONG size = handler->size;
	union answer answer;

	if (room < size) {
		request->BytesNeeded = size;
		/* A counter may be asked for as its lower half. */
		if (size != sizeof(answer.counter) || room < sizeof(ULONG))
			return NDIS_STATUS_BUFFER_TOO_SHORT;
		size = sizeof(ULONG);
	}
	cl_memclr(&answer, sizeof(answer));
	handler->query(adapter, request->Oid, &answer);
	cl_memcpy(request->InformationBuffer, &answer, size);
	request->BytesWritten = size;
	return NDIS_STATUS_SUCCESS;
}

static NDIS_STATUS set(struct adapter *adapter, const struct handler *handler,
		       NDIS_OID_REQUEST *request)
{
	ULONG room = request->InformationBufferLength;
	ULONG size = handler->size;
	NDIS_STATUS status;

	if (!size)
		size = room + (IPOIB_MAC_SIZE - room % IPOIB_MAC_SIZE) % IPOIB_MAC_SIZE;
	if (room < size || room > INT32_MAX) {
		request->BytesNeeded = size;
		return NDIS_STATUS_INVALID_LENGTH;
	}
	status = handler->set(adapter, request->InformationBuffer, size);
	if (status == NDIS_STATUS_SUCCESS) {
		request->BytesRead = size;
		request->SupportedRevision = 1;
	}
	return status;
}

NDIS_STATUS NTAPI oid_request(void *context, NDIS_OID_REQUEST *request)
{
	bool is_set = request->RequestType == NdisRequestSetInformation;

	if (!is_set && request->RequestType != NdisRequestQueryInformation &&
	    request->RequestType != NdisRequestQueryStatistics)
		return NDIS_STATUS_NOT_SUPPORTED;
	request->BytesWritten = request->BytesNeeded = 0;
	for (size_t i = 0; i < RTL_NUMBER_OF(handlers); i++) {
		const struct handler *handler = &handlers[i];

		if (handler->oid == request->Oid && is_set && handler->set)
			return set(context, handler, request);
		if (handler->oid == request->Oid && !is_set && handler->query)
			return query(context, handler, request);
	}
	return NDIS_STATUS_NOT_SUPPORTED;
}
