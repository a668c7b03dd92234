/* Reads an adapter's keywords. ipoib.inf states the same defaults and ranges. */
#include "adapter.h"

#include <complib/cl_debug.h>
#include <complib/cl_math.h>

#define MAX_DATAGRAM_MTU 4092
#define GUID_DIGITS 16

struct reader {
	NDIS_HANDLE keys;
	NDIS_STATUS status;
};

static const NDIS_CONFIGURATION_PARAMETER *find(struct reader *reader, const WCHAR *keyword,
						NDIS_PARAMETER_TYPE type)
{
	NDIS_CONFIGURATION_PARAMETER *value;
	UNICODE_STRING name;
	NDIS_STATUS status;

	RtlInitUnicodeString(&name, keyword);
	NdisReadConfiguration(&status, &value, reader->keys, &name, type);
	/* That is no proof that the keyword is absent, and a default could be another partition. */
	if (status == NDIS_STATUS_RESOURCES)
		reader->status = status;
	return status == NDIS_STATUS_SUCCESS ? value : NULL;
}

static void refuse(struct reader *reader, const WCHAR *keyword, const char *rule)
{
	cl_dbg_out("ipoib: the keyword %ls must be %s\n", keyword, rule);
	reader->status = NDIS_STATUS_INVALID_PARAMETER;
}

static uint32_t read_number(struct reader *reader, const WCHAR *keyword, uint32_t least,
			    uint32_t most, uint32_t otherwise)
{
	const NDIS_CONFIGURATION_PARAMETER *value = find(reader, keyword, NdisParameterInteger);

	if (!value)
		return otherwise;
	if (value->IntegerData < least || value->IntegerData > most)
		refuse(reader, keyword, "within the range that ipoib.inf gives");
	return value->IntegerData;
}

static int digit_value(WCHAR letter)
{
	if (letter >= L'0' && letter <= L'9')
		return letter - L'0';
	letter |= L'a' - L'A';
	return letter >= L'a' && letter <= L'f' ? letter - L'a' + 10 : -1;
}

/* Takes a number as tools print it: perhaps after 0x, and with colons, hyphens or spaces. */
static uint64_t read_hex(struct reader *reader, const WCHAR *keyword, uint32_t max_digits)
{
	const NDIS_CONFIGURATION_PARAMETER *value = find(reader, keyword, NdisParameterString);
	size_t length = value ? value->StringData.Length / sizeof(WCHAR) : 0;
	uint32_t digits = 0;
	uint64_t number = 0;

	for (size_t i = 0; i < length; i++) {
		WCHAR letter = value->StringData.Buffer[i];
		int digit = digit_value(letter);

		if (digit >= 0 && digits < max_digits) {
			number = number << 4 | (uint64_t)digit;
			digits++;
		} else if ((letter == L'x' || letter == L'X') && digits == 1 && !number) {
			digits = 0;
		} else if (letter != L':' && letter != L'-' && letter != L' ') {
			refuse(reader, keyword, "hexadecimal, and no longer than its field");
			break;
		}
	}
	return number;
}

static void read_offloads(struct reader *reader, struct offloads *offloads)
{
	static const WCHAR *const checksums[CHECKSUMS] = {
		[CHECKSUM_IPV4] = L"*IPChecksumOffloadIPv4",
		[CHECKSUM_TCP_IPV4] = L"*TCPChecksumOffloadIPv4",
		[CHECKSUM_UDP_IPV4] = L"*UDPChecksumOffloadIPv4",
		[CHECKSUM_TCP_IPV6] = L"*TCPChecksumOffloadIPv6",
		[CHECKSUM_UDP_IPV6] = L"*UDPChecksumOffloadIPv6",
	};

	for (size_t i = 0; i < CHECKSUMS; i++)
		offloads->checksum[i] =
			(uint8_t)read_number(reader, checksums[i], 0, OFFLOAD_BOTH, OFFLOAD_BOTH);
	offloads->large_send[IPV4] = read_number(reader, L"*LsoV2IPv4", 0, 1, 1);
	offloads->large_send[IPV6] = read_number(reader, L"*LsoV2IPv6", 0, 1, 1);
}

NDIS_STATUS settings_read(NDIS_HANDLE ndis, struct settings *settings)
{
	NDIS_CONFIGURATION_OBJECT object = {
		.Header = NDIS_HEADER(CONFIGURATION_OBJECT, 1, NDIS_CONFIGURATION_OBJECT, Flags),
		.NdisHandle = ndis,
	};
	struct reader reader;
	uint32_t frame;

	reader.status = NdisOpenConfigurationEx(&object, &reader.keys);
	if (reader.status != NDIS_STATUS_SUCCESS)
		return reader.status;
	settings->port_guid = cl_hton64(read_hex(&reader, L"PortGuid", GUID_DIGITS));
	settings->pkey = cl_hton16((uint16_t)read_hex(&reader, L"PartitionKey", 4));
	settings->is_connected_mode = read_number(&reader, L"ConnectedMode", 0, 1, 0);
	settings->receive_buffers = read_number(&reader, L"*ReceiveBuffers", 64, 8192, 1024);
	frame = read_number(&reader, L"*JumboPacket", 1294,
			    IPOIB_CONNECTED_MTU + IPOIB_ETHERNET_HEADER, 2058);
	settings->mtu = frame - IPOIB_ETHERNET_HEADER;
	if (!settings->is_connected_mode)
		settings->mtu = MIN(settings->mtu, MAX_DATAGRAM_MTU);
	read_offloads(&reader, &settings->offloads);
	NdisCloseConfiguration(reader.keys);
	return reader.status;
}
