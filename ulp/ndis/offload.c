/* Which checksum and large-send offloads are on. The engine does what the HCA cannot. */
#include "adapter.h"

/* With the longest IP and TCP headers, this still fits the engine's longest frame. */
#define MAX_LARGE_SEND 64000

static const struct offloads everything = {
	.checksum = { OFFLOAD_BOTH, OFFLOAD_BOTH, OFFLOAD_BOTH, OFFLOAD_BOTH, OFFLOAD_BOTH },
	.large_send = { true, true },
};

static enum family family_of(enum checksum checksum)
{
	return checksum < CHECKSUM_TCP_IPV6 ? IPV4 : IPV6;
}

static bool is_on(const struct offloads *offloads, enum checksum checksum, uint8_t direction)
{
	return !offloads->is_suspended[family_of(checksum)] &&
	       (offloads->checksum[checksum] & direction);
}

#define DESCRIBE_IPV4(direction)                                                                   \
	{                                                                                          \
		.Encapsulation = NDIS_ENCAPSULATION_IEEE_802_3, .IpOptionsSupported = true,        \
		.TcpOptionsSupported = true,                                                       \
		.TcpChecksum = is_on(offloads, CHECKSUM_TCP_IPV4, direction),                      \
		.UdpChecksum = is_on(offloads, CHECKSUM_UDP_IPV4, direction),                      \
		.IpChecksum = is_on(offloads, CHECKSUM_IPV4, direction),                           \
	}

/* Without extension headers: a routing header would change the pseudo-header. */
#define DESCRIBE_IPV6(direction)                                                                   \
	{                                                                                          \
		.Encapsulation = NDIS_ENCAPSULATION_IEEE_802_3, .TcpOptionsSupported = true,       \
		.TcpChecksum = is_on(offloads, CHECKSUM_TCP_IPV6, direction),                      \
		.UdpChecksum = is_on(offloads, CHECKSUM_UDP_IPV6, direction),                      \
	}

static void describe(const struct offloads *offloads, NDIS_OFFLOAD *record)
{
	NDIS_TCP_LARGE_SEND_OFFLOAD_V2 *large = &record->LsoV2;

	*record = (NDIS_OFFLOAD){
		.Header = NDIS_HEADER(OFFLOAD, 2, NDIS_OFFLOAD, IPsecV2),
		.Checksum = { .IPv4Transmit = DESCRIBE_IPV4(OFFLOAD_SEND),
			      .IPv4Receive = DESCRIBE_IPV4(OFFLOAD_RECEIVE),
			      .IPv6Transmit = DESCRIBE_IPV6(OFFLOAD_SEND),
			      .IPv6Receive = DESCRIBE_IPV6(OFFLOAD_RECEIVE) },
	};
	if (offloads->large_send[IPV4] && !offloads->is_suspended[IPV4]) {
		large->IPv4.Encapsulation = NDIS_ENCAPSULATION_IEEE_802_3;
		large->IPv4.MaxOffLoadSize = MAX_LARGE_SEND;
		large->IPv4.MinSegmentCount = 2;
	}
	if (offloads->large_send[IPV6] && !offloads->is_suspended[IPV6]) {
		large->IPv6.Encapsulation = NDIS_ENCAPSULATION_IEEE_802_3;
		large->IPv6.MaxOffLoadSize = MAX_LARGE_SEND;
		large->IPv6.MinSegmentCount = 2;
		large->IPv6.TcpOptionsSupported = true;
	}
}

/* A setting can only hide a verdict, which leaves the check to the stack. */
static void choose_reported_checksums(struct adapter *adapter)
{
	static const uint8_t verdicts[CHECKSUMS] = {
		[CHECKSUM_IPV4] = IB_WC_CSUM_IP_GOOD | IB_WC_CSUM_IP_BAD,
		[CHECKSUM_TCP_IPV4] = IB_WC_CSUM_TCP_GOOD | IB_WC_CSUM_TCP_BAD,
		[CHECKSUM_UDP_IPV4] = IB_WC_CSUM_UDP_GOOD | IB_WC_CSUM_UDP_BAD,
		[CHECKSUM_TCP_IPV6] = IB_WC_CSUM_TCP_GOOD | IB_WC_CSUM_TCP_BAD,
		[CHECKSUM_UDP_IPV6] = IB_WC_CSUM_UDP_GOOD | IB_WC_CSUM_UDP_BAD,
	};
	uint8_t reported[FAMILIES] = { 0 };

	for (enum checksum i = 0; i < CHECKSUMS; i++)
		if (is_on(&adapter->settings.offloads, i, OFFLOAD_RECEIVE))
			reported[family_of(i)] |= verdicts[i];
	adapter->reported_checksums[IPV4] = reported[IPV4];
	adapter->reported_checksums[IPV6] = reported[IPV6];
}

NDIS_STATUS offload_declare(struct adapter *adapter)
{
	NDIS_OFFLOAD current, possible;
	NDIS_MINIPORT_ADAPTER_OFFLOAD_ATTRIBUTES attributes = {
		.Header = NDIS_HEADER(MINIPORT_ADAPTER_OFFLOAD_ATTRIBUTES, 1,
				      NDIS_MINIPORT_ADAPTER_OFFLOAD_ATTRIBUTES, ConnectionOffload),
		.DefaultOffloadConfiguration = &current,
		.HardwareOffloadCapabilities = &possible,
	};

	choose_reported_checksums(adapter);
	describe(&adapter->settings.offloads, &current);
	describe(&everything, &possible);
	return NdisMSetMiniportAttributes(adapter->ndis, &attributes.Header);
}

static NDIS_STATUS change(struct adapter *adapter, const struct offloads *offloads)
{
	NDIS_OFFLOAD current;

	adapter->settings.offloads = *offloads;
	choose_reported_checksums(adapter);
	describe(offloads, &current);
	status_indicate(adapter, NDIS_STATUS_TASK_OFFLOAD_CURRENT_CONFIG, &current,
			sizeof(current));
	return NDIS_STATUS_SUCCESS;
}

/* In a request, 0 is "no change", and any other value is one more than the keyword's. */
NDIS_STATUS offload_set_parameters(struct adapter *adapter, const void *buffer, ULONG size)
{
	const NDIS_OFFLOAD_PARAMETERS *asked = buffer;
	const UCHAR checksums[CHECKSUMS] = { asked->IPv4Checksum, asked->TCPIPv4Checksum,
					     asked->UDPIPv4Checksum, asked->TCPIPv6Checksum,
					     asked->UDPIPv6Checksum };
	const UCHAR large_sends[FAMILIES] = { asked->LsoV2IPv4, asked->LsoV2IPv6 };
	struct offloads offloads = adapter->settings.offloads;

	(void)size;
	if (asked->Header.Type != NDIS_OBJECT_TYPE_DEFAULT ||
	    asked->LsoV1 > NDIS_OFFLOAD_PARAMETERS_LSOV1_DISABLED ||
	    asked->IPsecV1 > NDIS_OFFLOAD_PARAMETERS_IPSECV1_DISABLED)
		return NDIS_STATUS_INVALID_PARAMETER;
	for (size_t i = 0; i < CHECKSUMS; i++) {
		if (checksums[i] > NDIS_OFFLOAD_PARAMETERS_TX_RX_ENABLED)
			return NDIS_STATUS_INVALID_PARAMETER;
		if (checksums[i])
			offloads.checksum[i] = checksums[i] - 1;
	}
	for (size_t i = 0; i < FAMILIES; i++) {
		if (large_sends[i] > NDIS_OFFLOAD_PARAMETERS_LSOV2_ENABLED)
			return NDIS_STATUS_INVALID_PARAMETER;
		if (large_sends[i])
			offloads.large_send[i] = large_sends[i] - 1;
	}
	return change(adapter, &offloads);
}

static bool encapsulate(const struct ndis_encapsulation *asked, bool *is_suspended)
{
	if (asked->Enabled != NDIS_OFFLOAD_SET_NO_CHANGE)
		*is_suspended = asked->Enabled == NDIS_OFFLOAD_SET_OFF;
	if (asked->Enabled != NDIS_OFFLOAD_SET_ON)
		return asked->Enabled <= NDIS_OFFLOAD_SET_OFF;
	return asked->EncapsulationType == NDIS_ENCAPSULATION_IEEE_802_3 &&
	       asked->HeaderSize == IPOIB_ETHERNET_HEADER;
}

NDIS_STATUS offload_set_encapsulation(struct adapter *adapter, const void *buffer, ULONG size)
{
	const NDIS_OFFLOAD_ENCAPSULATION *asked = buffer;
	struct offloads offloads = adapter->settings.offloads;

	(void)size;
	if (asked->Header.Type != NDIS_OBJECT_TYPE_OFFLOAD_ENCAPSULATION ||
	    !encapsulate(&asked->IPv4, &offloads.is_suspended[IPV4]) ||
	    !encapsulate(&asked->IPv6, &offloads.is_suspended[IPV6]))
		return NDIS_STATUS_INVALID_PARAMETER;
	return change(adapter, &offloads);
}
