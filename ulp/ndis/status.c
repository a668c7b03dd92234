/* Tells NDIS what the adapter is, and when its link or settings change. */
#include "adapter.h"

#include <ipifcons.h>

#define NEGOTIATED                                                                                 \
	(NDIS_LINK_STATE_XMIT_LINK_SPEED_AUTO_NEGOTIATED |                                         \
	 NDIS_LINK_STATE_RCV_LINK_SPEED_AUTO_NEGOTIATED)

/* Twelve lanes of NDR. */
#define MAX_BITS_PER_SECOND 1200000000000ULL

static NDIS_STATUS declare_registration(struct adapter *adapter)
{
	NDIS_MINIPORT_ADAPTER_REGISTRATION_ATTRIBUTES attributes = {
		.Header = NDIS_HEADER(MINIPORT_ADAPTER_REGISTRATION_ATTRIBUTES, 1,
				      NDIS_MINIPORT_ADAPTER_REGISTRATION_ATTRIBUTES, InterfaceType),
		.MiniportAdapterContext = adapter,
		.AttributeFlags = NDIS_MINIPORT_ATTRIBUTES_NDIS_WDM |
				  NDIS_MINIPORT_ATTRIBUTES_SURPRISE_REMOVE_OK,
	};

	return NdisMSetMiniportAttributes(adapter->ndis, &attributes.Header);
}

/* With no power capabilities, NDIS halts the adapter before a sleep, which ends the HCA. */
static NDIS_STATUS declare_general(struct adapter *adapter)
{
	NDIS_OID oids[MAX_OIDS];
	NDIS_MINIPORT_ADAPTER_GENERAL_ATTRIBUTES attributes = {
		.Header = NDIS_HEADER(MINIPORT_ADAPTER_GENERAL_ATTRIBUTES, 2,
				      NDIS_MINIPORT_ADAPTER_GENERAL_ATTRIBUTES,
				      PowerManagementCapabilitiesEx),
		.MediaType = NdisMedium802_3,
		.PhysicalMediumType = NdisPhysicalMediumInfiniband,
		.MtuSize = adapter->settings.mtu,
		.MaxXmitLinkSpeed = MAX_BITS_PER_SECOND,
		.XmitLinkSpeed = NDIS_LINK_SPEED_UNKNOWN,
		.MaxRcvLinkSpeed = MAX_BITS_PER_SECOND,
		.RcvLinkSpeed = NDIS_LINK_SPEED_UNKNOWN,
		.MediaConnectState = MediaConnectStateDisconnected,
		.MediaDuplexState = MediaDuplexStateFull,
		.LookaheadSize = adapter->settings.mtu,
		.MacOptions = NDIS_MAC_OPTION_COPY_LOOKAHEAD_DATA |
			      NDIS_MAC_OPTION_TRANSFERS_NOT_PEND | NDIS_MAC_OPTION_NO_LOOPBACK,
		.SupportedPacketFilters = PACKET_FILTERS,
		.MaxMulticastListSize = IPOIB_MAX_MULTICAST,
		.MacAddressLength = IPOIB_MAC_SIZE,
		.AccessType = NET_IF_ACCESS_BROADCAST,
		.DirectionType = NET_IF_DIRECTION_SENDRECEIVE,
		.ConnectionType = NET_IF_CONNECTION_DEDICATED,
		.IfType = IF_TYPE_ETHERNET_CSMACD,
		.IfConnectorPresent = TRUE,
		.SupportedStatistics = NDIS_STATISTICS_SUPPORTED_BY_MINIPORT,
		.SupportedPauseFunctions = NdisPauseFunctionsUnsupported,
		.SupportedOidList = oids,
		.SupportedOidListLength = oid_list(oids) * sizeof(*oids),
		.AutoNegotiationFlags = NEGOTIATED,
	};
	struct ipoib_link link;

	ipoib_get_link(adapter->engine, &link);
	cl_memcpy(attributes.PermanentMacAddress, &link.mac, sizeof(link.mac));
	cl_memcpy(attributes.CurrentMacAddress, &link.mac, sizeof(link.mac));
	return NdisMSetMiniportAttributes(adapter->ndis, &attributes.Header);
}

NDIS_STATUS status_declare(struct adapter *adapter)
{
	NDIS_STATUS status = declare_registration(adapter);

	return status == NDIS_STATUS_SUCCESS ? declare_general(adapter) : status;
}

void status_indicate(struct adapter *adapter, NDIS_STATUS code, void *buffer, ULONG size)
{
	NDIS_STATUS_INDICATION indication = {
		.Header = NDIS_HEADER(STATUS_INDICATION, 1, NDIS_STATUS_INDICATION, NdisReserved),
		.SourceHandle = adapter->ndis,
		.StatusCode = code,
		.StatusBuffer = buffer,
		.StatusBufferSize = size,
	};

	cl_mutex_acquire(&adapter->indicating);
	if (adapter->may_indicate)
		NdisMIndicateStatusEx(adapter->ndis, &indication);
	cl_mutex_release(&adapter->indicating);
}

void status_link_changed(void *context, const struct ipoib_link *link)
{
	bool is_up = link->state == IPOIB_LINK_UP;
	ULONG64 speed = is_up ? link->bits_per_second : NDIS_LINK_SPEED_UNKNOWN;
	NDIS_LINK_STATE state = {
		.Header = NDIS_HEADER(DEFAULT, 1, NDIS_LINK_STATE, AutoNegotiationFlags),
		.MediaConnectState =
			is_up ? MediaConnectStateConnected : MediaConnectStateDisconnected,
		.MediaDuplexState = MediaDuplexStateFull,
		.XmitLinkSpeed = speed,
		.RcvLinkSpeed = speed,
		.PauseFunctions = NdisPauseFunctionsUnsupported,
		.AutoNegotiationFlags = NEGOTIATED,
	};

	status_indicate(context, NDIS_STATUS_LINK_STATE, &state, sizeof(state));
}

/* The link may have come up unheard. The mutex recurses, and keeps later news behind this. */
void status_start(struct adapter *adapter)
{
	struct ipoib_link link;

	cl_mutex_acquire(&adapter->indicating);
	adapter->may_indicate = true;
	ipoib_get_link(adapter->engine, &link);
	status_link_changed(adapter, &link);
	cl_mutex_release(&adapter->indicating);
}

void status_stop(struct adapter *adapter)
{
	cl_mutex_acquire(&adapter->indicating);
	adapter->may_indicate = false;
	cl_mutex_release(&adapter->indicating);
}
