/* Checksum offload: filling in changes only checksums, once, and spoils no good verdict. */
#include "ip_offload.h"
#include "shape.h"

#include <iba/ib_csum.h>

#define GOOD (IB_WC_CSUM_IP_GOOD | IB_WC_CSUM_TCP_GOOD | IB_WC_CSUM_UDP_GOOD)
#define BOTH (IB_SEND_OPT_TX_IP_CSUM | IB_SEND_OPT_TX_TCP_UDP_CSUM)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input in = { data, size };
	uint8_t shaped[LONGEST_DATAGRAM];
	uint32_t length = shape_datagram(&in, shaped, NULL), changed = 0;
	uint8_t *filled = exact_copy(shaped, length);
	uint8_t verdict = ip_offload_check(filled, length);

	insist(!(verdict & verdict >> 3));
	ib_csum_fill(filled, length, BOTH);
	for (uint32_t i = 0; i < length; i++)
		changed += filled[i] != shaped[i];
	insist(changed <= 4);
	insist(!(verdict & GOOD & ~ip_offload_check(filled, length)));

	memcpy(shaped, filled, length);
	ib_csum_fill(filled, length, BOTH);
	insist(!memcmp(shaped, filled, length));
	free(filled);
	return 0;
}
